//! Reads a finished library's export table and finds its DWARF, in any format.

use std::fmt::Display;
use std::ops::Range;

use foldhash::HashMap;
use object::{
    Architecture, BinaryFormat, ExportFlags, ExportTarget, FileKind, NameOrOrdinal, Object, ObjectKind, ObjectSection,
    ObjectSymbol, SectionFlags, elf, macho, pe,
};

use super::wasm;
use crate::dwarf::prototypes::{SECTIONS, describe};
use crate::lowering::stored::Stored;
use crate::model::c_types::DataModel;
use crate::model::error::{Error, Result};
use crate::model::interface::{Exclusion, ExportKind, Offer, Surface};
use crate::model::names::text;

/// Names share their bytes in a table, but no real ones take this many times their file's size when spelled out.
const MAX_EXPANSION: usize = 64;

pub struct Image<'a> {
    /// By name, each once.
    pub offers: Vec<Offer>,
    pub model: DataModel,
    /// By their names in `SECTIONS`.
    pub sections: Vec<(&'static str, Stored<'a>)>,
    pub is_little_endian: bool,
}

pub fn damaged(file: &str, problem: impl Display) -> Error {
    Error::input(file, format!("{problem}; the file is damaged or cut short, so build it again"))
}

pub fn not_linked(file: &str) -> Error {
    Error::input(file, "it is not an ELF, Mach-O, PE or wasm library; name a library that has been linked")
}

impl<'a> Image<'a> {
    pub fn read(file: &str, bytes: &'a [u8]) -> Result<Self> {
        use FileKind::{Elf32, Elf64, MachO32, MachO64, MachOFat32, MachOFat64, Pe32, Pe64};
        let mut image = match FileKind::parse(bytes) {
            _ if bytes.starts_with(b"\0asm") => wasm::read(file, bytes)?,
            Ok(Elf32 | Elf64 | MachO32 | MachO64 | Pe32 | Pe64) => Self::native(file, bytes)?,
            Ok(MachOFat32 | MachOFat64) => {
                return Err(Error::unsupported(format!(
                    "{file}: a universal file is not supported; take one library with `lipo -thin`"
                )));
            }
            _ => return Err(not_linked(file)),
        };
        image.offers.sort_by(|a, b| (&a.name, a.unreachable.is_some()).cmp(&(&b.name, b.unreachable.is_some())));
        image.offers.dedup_by(|later, first| later.name == first.name);
        Ok(image)
    }

    fn native(file: &str, bytes: &'a [u8]) -> Result<Self> {
        let image = object::File::parse(bytes).map_err(|error| damaged(file, error))?;
        if !matches!(image.kind(), ObjectKind::Dynamic | ObjectKind::Executable)
            && image.format() != BinaryFormat::MachO
            || image.kind() == ObjectKind::Relocatable
        {
            return Err(not_linked(file));
        }
        if image.format() == BinaryFormat::Elf && image.sections().next().is_none() {
            return Err(Error::input(file, "its section headers have been removed; name a copy that has them"));
        }
        if image.section_by_name(".dynsym").is_some_and(|table| table.file_range().is_none()) {
            return Err(Error::input(
                file,
                "it holds a library's debug information, but not its exports; join the two with eu-unstrip",
            ));
        }
        let sections = SECTIONS.iter().filter_map(|name| debug_section(&image, name).transpose());
        Ok(Self {
            offers: offers(file, &image, bytes.len().saturating_mul(MAX_EXPANSION))?,
            model: data_model(&image),
            sections: sections.collect::<object::Result<_>>().map_err(|error| damaged(file, error))?,
            is_little_endian: image.is_little_endian(),
        })
    }

    /// Adds what the DWARF says of each export.
    pub fn describe(self, file: &str) -> Result<Surface> {
        if self.offers.is_empty() {
            return Ok(Surface::default());
        }
        if !self.is_little_endian && !self.sections.is_empty() {
            return Err(Error::unsupported(format!("{file}: the DWARF of a big-endian library is not supported")));
        }
        let plain = self.sections.iter().map(|(name, stored)| {
            Ok((*name, stored.contents().map_err(|problem| damaged(file, format!("{name} {problem}")))?))
        });
        let plain = plain.collect::<Result<HashMap<_, _>>>()?;
        describe(&|name| plain.get(name).map_or(&[], |bytes| bytes), self.model, self.offers)
            .map_err(|fault| Error::input(file, fault))
    }
}

fn debug_section<'a>(
    image: &object::File<'a>,
    name: &'static str,
) -> object::Result<Option<(&'static str, Stored<'a>)>> {
    let packed = || image.section_by_name(&name.replacen('.', ".z", 1));
    image.section_by_name(name).or_else(packed).map(|section| Ok((name, Stored::of(&section)?))).transpose()
}

fn data_model(image: &object::File) -> DataModel {
    let (is_windows, architecture) = (image.format() == BinaryFormat::Pe, image.architecture());
    let is_x86 = matches!(architecture, Architecture::I386 | Architecture::X86_64 | Architecture::X86_64_X32);
    DataModel {
        pointer: if image.is_64() { 8 } else { 4 },
        wide_align: if architecture == Architecture::I386 && !is_windows { 4 } else { 8 },
        is_windows,
        char_is_signed: is_x86 || image.format() != BinaryFormat::Elf,
        has_float128: is_x86 && image.format() == BinaryFormat::Elf,
    }
}

fn offers(file: &str, image: &object::File, mut budget: usize) -> Result<Vec<Offer>> {
    let code = code_ranges(image);
    let is_code = |address| {
        code[..code.partition_point(|range| range.start <= address)]
            .last()
            .is_some_and(|range| range.contains(&address))
    };
    let sizes = image
        .dynamic_symbols()
        .filter_map(|symbol| Some(((symbol.name_bytes().ok()?, symbol.address()), symbol.size())));
    let sizes: HashMap<_, _> = sizes.collect();
    let (mut offers, mut old_versions) = (Vec::new(), Vec::new());
    for export in image.exports().map_err(|error| damaged(file, error))? {
        let export = export.map_err(|error| damaged(file, error))?;
        let (name, unreachable) = c_name(export.name(), image.format());
        budget =
            budget.checked_sub(name.len()).ok_or_else(|| damaged(file, "its exports' names overlap without end"))?;
        let mut offer = Offer { unreachable, ..Offer::new(name, ExportKind::Data, None) };
        match export.target() {
            ExportTarget::Address { address } if is_code(address) => {
                (offer.kind, offer.address) = (ExportKind::Function, Some(address))
            }
            ExportTarget::Address { address } => offer.address = Some(address),
            ExportTarget::Tls { offset } => (offer.kind, offer.address) = (ExportKind::Tls, Some(offset)),
            ExportTarget::TlvDescriptor { address } => (offer.kind, offer.address) = (ExportKind::Tls, Some(address)),
            // The address is that of the code which picks the function.
            ExportTarget::Resolver { .. } => offer.kind = ExportKind::Function,
            ExportTarget::Reexport { library, name } => {
                let library = library.rsplit(|&byte| byte == b'/').next().map(text).unwrap_or_default();
                let forward =
                    format!("{:.255}.{:.4096}", library.trim_end_matches(".dylib"), c_name(name, image.format()).0);
                (offer.kind, offer.forward) = (ExportKind::Forwarder, Some(forward));
            }
            _ => {}
        }
        match export.flags() {
            ExportFlags::Pe { ordinal } => offer.ordinal = Some(ordinal.0),
            ExportFlags::Elf { version, .. } if offer.address.is_none() && version == Some(offer.name.as_bytes()) => {
                continue;
            }
            ExportFlags::Elf { st_info, version_hidden, .. } => {
                match st_info.st_type() {
                    elf::STT_FUNC => offer.kind = ExportKind::Function,
                    elf::STT_OBJECT => offer.kind = ExportKind::Data,
                    _ => {}
                }
                let size = offer.address.and_then(|address| sizes.get(&(offer.name.as_bytes(), address)));
                offer.size = size.copied().filter(|_| offer.kind != ExportKind::Function);
                // The lowest bit of a function's address marks Thumb code.
                if offer.kind == ExportKind::Function && image.architecture() == Architecture::Arm {
                    offer.address = offer.address.map(|address| address & !1);
                }
                if version_hidden {
                    old_versions.push(offer);
                    continue;
                }
            }
            _ => {}
        }
        offers.push(offer);
    }
    // A name stands for its default version, if it has one.
    offers.extend(old_versions);
    Ok(offers)
}

fn c_name(name: NameOrOrdinal<&[u8]>, format: BinaryFormat) -> (String, Option<Exclusion>) {
    match (name, format) {
        (NameOrOrdinal::Ordinal(ordinal), _) => (format!("@{ordinal}"), Some(Exclusion::NoName)),
        (NameOrOrdinal::Name([b'_', name @ ..]), BinaryFormat::MachO) => (text(name).into(), None),
        (NameOrOrdinal::Name(name), _) => {
            (text(name).into(), (format == BinaryFormat::MachO).then_some(Exclusion::NotCName))
        }
    }
}

fn code_ranges(image: &object::File) -> Vec<Range<u64>> {
    let holds_code = |section: &object::Section| match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(elf::SHF_EXECINSTR),
        SectionFlags::MachO { flags, .. } => {
            flags.intersects(macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS)
        }
        SectionFlags::Coff { characteristics } => characteristics.contains(pe::IMAGE_SCN_MEM_EXECUTE),
        _ => false,
    };
    let ranges = image
        .sections()
        .filter(holds_code)
        .map(|section| section.address()..section.address().saturating_add(section.size()));
    let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}
