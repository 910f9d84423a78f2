//! Reads a finished library's export table and finds its DWARF, in any format.

use std::ops::Range;

use foldhash::HashMap;
use object::{
    Architecture, BinaryFormat, ExportFlags, ExportTarget, FileKind, NameOrOrdinal, Object, ObjectKind, ObjectSection,
    ObjectSymbol, SectionFlags, elf, macho, pe,
};

use super::debug_map::{DebugMap, Objects};
use super::public::PublicFiles;
use super::{identity, pdb, wasm};
use crate::codeview::read::is_pdb;
use crate::dwarf::prototypes::{DebugFile, SECTIONS, describe};
use crate::exports::c::exposure;
use crate::inspection::errors::{damaged, unsupported};
use crate::inspection::stored::Stored;
use crate::model::c_types::{DataModel, Processor};
use crate::model::error::{Error, Result, problem};
use crate::model::interface::{
    ChoosePublic, Exclusion, ExportKind, Identity, ImageExport, SourceFile, Surface, Version,
};
use crate::model::names::text;

/// The limit on the total length of the exports' names, as a multiple of the file's size. Names can share bytes.
const MAX_EXPANSION: usize = 64;

/// The addresses and the bytes of the sections that hold code, in order.
type Code<'a> = Vec<(Range<u64>, &'a [u8])>;

pub struct Image<'a> {
    /// Sorted by name. Of several with one name, the one that a client would be linked to comes first.
    pub exports: Vec<ImageExport>,
    pub model: DataModel,
    /// The DWARF sections, each under its name in `SECTIONS`.
    pub sections: Vec<(&'static str, Stored<'a>)>,
    pub is_little_endian: bool,
    pub identity: Identity,
    pub code: Code<'a>,
    /// The debug map, if a Mach-O library has one and no DWARF of its own.
    pub debug_map: Option<DebugMap<'a>>,
    /// What following the debug map has found.
    pub objects: Objects<'a>,
    /// The name and the bytes of its PDB.
    pub pdb: Option<(String, &'a [u8])>,
    /// A PDB places a symbol by its section.
    pub section_addresses: Vec<u64>,
    /// Why the library has no DWARF, and what to do about that.
    pub lack: Option<String>,
}

/// A library's exports, with what its DWARF says of each. That lies in its debug file, if one is given.
pub fn surface(file: &str, bytes: &[u8], debug: Option<&[u8]>, public: Option<&PublicFiles>) -> Result<Surface> {
    let mut image = Image::read(file, bytes)?;
    if let Some(debug) = debug {
        image.join(file, debug)?;
    }
    image.describe(file, public)
}

pub fn not_linked(file: &str) -> Error {
    Error::input(file, problem!("it is not an ELF, Mach-O, PE or wasm library", "name a library that has been linked"))
}

impl<'a> Image<'a> {
    pub fn read(file: &str, bytes: &'a [u8]) -> Result<Self> {
        use FileKind::{Elf32, Elf64, MachO32, MachO64, MachOFat32, MachOFat64, Pe32, Pe64};
        let mut image = match FileKind::parse(bytes) {
            _ if bytes.starts_with(b"\0asm") => wasm::read(file, bytes)?,
            Ok(Elf32 | Elf64 | MachO32 | MachO64 | Pe32 | Pe64) => Self::native(file, bytes)?,
            Ok(MachOFat32 | MachOFat64) => {
                let problem = problem!("a universal file is not supported", "take one library with `lipo -thin`");
                return Err(unsupported(file, problem));
            }
            _ => return Err(not_linked(file)),
        };
        let rank = |export: &ImageExport| (export.unreachable.is_some(), export.is_retired());
        image.exports.sort_by(|a, b| (&a.name, rank(a)).cmp(&(&b.name, rank(b))));
        image.exports.dedup_by(|a, b| a.name == b.name && a.version.is_none() && b.version.is_none());
        Ok(image)
    }

    fn native(file: &str, bytes: &'a [u8]) -> Result<Self> {
        let image = object::File::parse(bytes).map_err(|error| damaged(file, error))?;
        check_exports_table(file, &image)?;
        let (sections, code) = (debug_sections(file, &image)?, code_sections(&image));
        let is_bare = !sections.iter().any(|&(name, _)| name == ".debug_info");
        Ok(Self {
            exports: exports(file, &image, &code, bytes.len().saturating_mul(MAX_EXPANSION))?,
            model: data_model(&image),
            sections,
            is_little_endian: image.is_little_endian(),
            identity: identity::read(&image).map_err(|error| damaged(file, error))?,
            code,
            debug_map: if is_bare { DebugMap::read(&image).map_err(|error| damaged(file, error))? } else { None },
            objects: Objects::default(),
            pdb: None,
            section_addresses: image.sections().map(|section| section.address()).collect(),
            lack: is_bare.then(|| lack(&image).into()),
        })
    }

    pub fn has_dwarf(&self) -> bool {
        self.sections.iter().any(|&(name, _)| name == ".debug_info")
    }

    /// Takes the DWARF from the library's debug file. A PDB adds to the library's own DWARF.
    pub fn join(&mut self, file: &str, bytes: &'a [u8]) -> Result<()> {
        if is_pdb(bytes) {
            self.pdb = Some((file.into(), bytes));
            self.lack = Some("its PDB has none either, so compile with /Z7 or -gcodeview, and link with /DEBUG".into());
            return Ok(());
        }
        self.sections = match bytes.starts_with(b"\0asm") {
            true => wasm::read(file, bytes)?.sections,
            false => debug_sections(file, &object::File::parse(bytes).map_err(|error| damaged(file, error))?)?,
        };
        self.debug_map = None;
        self.lack = (!self.has_dwarf()).then(|| "its debug file has no DWARF, so build it with -g".into());
        Ok(())
    }

    /// Adds what the DWARF says of each export.
    pub fn describe(self, file: &str, public: Option<&PublicFiles>) -> Result<Surface> {
        let mut surface = Surface { identity: self.identity, lack: self.lack, ..Surface::default() };
        match self.objects.failure() {
            Some(failure) if self.objects.found.is_empty() => surface.lack = Some(failure.into_text()),
            failure => surface.gap = failure.map(|failure| failure.at(file)),
        }
        if self.exports.is_empty() && public.is_none() {
            return Ok(surface);
        }
        if !self.is_little_endian && !self.sections.is_empty() {
            return Err(unsupported(file, "the DWARF of a big-endian library is not supported"));
        }
        let plain = self.sections.iter().map(|(name, stored)| {
            Ok((*name, stored.contents().map_err(|problem| damaged(file, format!("{name} {}", problem.into_text())))?))
        });
        let plain = plain.collect::<Result<HashMap<_, _>>>()?;
        let code = |address| code_at(&self.code, address).unwrap_or_default();
        let mut files = vec![DebugFile::new(&|name| plain.get(name).map_or(&[], |bytes| bytes), None)];
        files.extend(self.objects.found.iter().map(|it| DebugFile::new(&|name| it.section(name), Some(&it.addresses))));
        let choose = public.map(|public| move |sources: &[SourceFile]| public.choose(sources));
        let choose = choose.as_ref().map(|choose| choose as ChoosePublic);
        let described = describe(&files, &code, self.model, self.exports, choose);
        let entries;
        (entries, surface.types, surface.public) = described.map_err(|fault| Error::input(file, fault))?;
        for entry in entries {
            match surface.exports.last() {
                Some((first, _)) if first.name == entry.0.name => surface.other_versions.push(entry),
                _ => surface.exports.push(entry),
            }
        }
        if let Some((name, bytes)) = self.pdb {
            let outcome = pdb::complete(&mut surface, bytes, &self.section_addresses, choose);
            outcome.map_err(|problem| damaged(&name, problem.into_text()))?;
        }
        exposure::expose_held_records(&mut surface);
        Ok(surface)
    }
}

/// Refuses a file whose exports cannot be found.
fn check_exports_table(file: &str, image: &object::File) -> Result<()> {
    let is_linked = match image.kind() {
        ObjectKind::Dynamic | ObjectKind::Executable => true,
        // A Mach-O bundle is of neither kind.
        kind => kind != ObjectKind::Relocatable && image.format() == BinaryFormat::MachO,
    };
    let problem = if !is_linked {
        return Err(not_linked(file));
    } else if image.format() == BinaryFormat::Elf && image.sections().next().is_none() {
        problem!("its section headers have been removed", "name a copy that has them")
    } else if image.section_by_name(".dynsym").is_some_and(|table| table.file_range().is_none()) {
        problem!("it holds a library's debug information, but not its exports", "join the two with eu-unstrip")
    } else {
        return Ok(());
    };
    Err(Error::input(file, problem))
}

fn lack(image: &object::File) -> &'static str {
    match image.format() {
        BinaryFormat::MachO => "build it with -g, and keep its debug map or put its .dSYM beside it",
        BinaryFormat::Pe => "build it with a PDB, or with -gdwarf and keep the DWARF in the DLL",
        _ => "build it with -g, and do not strip it",
    }
}

fn debug_sections<'a>(file: &str, image: &object::File<'a>) -> Result<Vec<(&'static str, Stored<'a>)>> {
    let stored = SECTIONS.iter().filter_map(|&name| {
        let section = image.section_by_name(name).or_else(|| image.section_by_name(&name.replacen('.', ".z", 1)))?;
        Some(Stored::of(&section).map(|stored| (name, stored)))
    });
    stored.collect::<object::Result<_>>().map_err(|error| damaged(file, error))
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
        processor: match architecture {
            Architecture::I386 => Processor::I386,
            _ if is_x86 => Processor::X86_64,
            _ => Processor::Other,
        },
    }
}

fn exports<'a>(file: &str, image: &object::File<'a>, code: &Code<'a>, mut budget: usize) -> Result<Vec<ImageExport>> {
    let kind_at = |address| if code_at(code, address).is_some() { ExportKind::Function } else { ExportKind::Data };
    let sized = |symbol: object::Symbol<'a, '_>| Some(((symbol.name_bytes().ok()?, symbol.address()), symbol.size()));
    let sizes: HashMap<_, _> = image.dynamic_symbols().filter_map(sized).collect();
    let mut exports = Vec::new();
    for raw in image.exports().map_err(|error| damaged(file, error))? {
        let raw = raw.map_err(|error| damaged(file, error))?;
        let (name, unreachable) = c_name(raw.name(), image.format());
        budget =
            budget.checked_sub(name.len()).ok_or_else(|| damaged(file, "its exports' names overlap without end"))?;
        let mut export = ImageExport { unreachable, ..ImageExport::new(name, ExportKind::Data, None) };
        match raw.target() {
            ExportTarget::Address { address } => (export.kind, export.address) = (kind_at(address), Some(address)),
            ExportTarget::Tls { offset } => (export.kind, export.address) = (ExportKind::Tls, Some(offset)),
            ExportTarget::TlvDescriptor { address } => (export.kind, export.address) = (ExportKind::Tls, Some(address)),
            // The only address is the resolver's, not the function's, so none is recorded.
            ExportTarget::Resolver { .. } => export.kind = ExportKind::Function,
            ExportTarget::Reexport { library, name } => {
                let library = library.rsplit(|&byte| byte == b'/').next().map(text).unwrap_or_default();
                let forward =
                    format!("{:.255}.{:.4096}", library.trim_end_matches(".dylib"), c_name(name, image.format()).0);
                (export.kind, export.forward) = (ExportKind::Forwarder, Some(forward));
            }
            _ => {}
        }
        match raw.flags() {
            ExportFlags::Pe { ordinal } => export.ordinal = Some(ordinal.0),
            ExportFlags::Elf { version, .. } if export.address.is_none() && version == Some(export.name.as_bytes()) => {
                continue;
            }
            ExportFlags::Elf { st_info, version, version_hidden, .. } => {
                match st_info.st_type() {
                    elf::STT_FUNC => export.kind = ExportKind::Function,
                    elf::STT_OBJECT => export.kind = ExportKind::Data,
                    _ => {}
                }
                let size = export.address.and_then(|address| sizes.get(&(export.name.as_bytes(), address)));
                export.size = if export.kind == ExportKind::Function { None } else { size.copied() };
                // The lowest bit of a function's address marks Thumb code.
                if export.kind == ExportKind::Function && image.architecture() == Architecture::Arm {
                    export.address = export.address.map(|address| address & !1);
                }
                let name = version.map(|name| format!("{:.4096}", text(name)));
                export.version = name.map(|name| Version { name, is_default: !version_hidden });
            }
            _ => {}
        }
        exports.push(export);
    }
    Ok(exports)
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

/// The bytes from an address to the end of its section, if that holds code.
fn code_at<'a>(code: &Code<'a>, address: u64) -> Option<&'a [u8]> {
    let (range, bytes) = code[..code.partition_point(|(range, _)| range.start <= address)].last()?;
    range.contains(&address).then(|| bytes.get((address - range.start) as usize..).unwrap_or_default())
}

fn code_sections<'a>(image: &object::File<'a>) -> Code<'a> {
    let holds_code = |section: &object::Section| match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(elf::SHF_EXECINSTR),
        SectionFlags::MachO { flags, .. } => {
            flags.intersects(macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS)
        }
        SectionFlags::Coff { characteristics } => characteristics.contains(pe::IMAGE_SCN_MEM_EXECUTE),
        _ => false,
    };
    let placed = |section: object::Section<'a, '_>| {
        (section.address()..section.address().saturating_add(section.size()), section.data().unwrap_or_default())
    };
    let mut all: Vec<_> =
        image.sections().filter(holds_code).map(placed).filter(|(range, _)| !range.is_empty()).collect();
    all.sort_by_key(|(range, _)| range.start);
    all
}
