//! `--debug-file`: a `.dSYM` bundle, made with no dsymutil.
//!
//! The bundle holds a property list and one Mach-O file of the type `MH_DSYM`. That file repeats the image's segments
//! and sections with none of their bytes, and adds the whole symbol table and a `__DWARF` segment. Debuggers pair it
//! with the image by their UUID. lldb indexes its names by itself, but finds addresses only through `__debug_aranges`.

use std::path::{Path, PathBuf};

use object::macho::{self, FileFlags, VmProt};
use object::write::macho as write;

use super::dwarf::Dwarf;
use super::symtab::{ENTRY_SIZE, Symtab};
use crate::files::{self, DWARF_FOLDER};
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, Chunk};
use crate::lowering::macho::encode::{ENCODER, List, padded};
use crate::lowering::macho::layout::addresses::Segment;
use crate::lowering::macho::layout::image::Image;
use crate::model::error::{Error, Result, problem};
use crate::model::names::printable;

/// `LC_UUID` is the first command, after the file's header and its own.
const UUID_OFFSET: u64 = 32 + 8;
const PAGE: u64 = 4096;

/// A bundle that is written, but for its UUID.
pub struct Dsym {
    /// The path of the file that holds the DWARF.
    path: PathBuf,
    /// A hash of that file, which the UUID is to follow.
    pub digest: [u8; 32],
}

/// A name and a size.
type DebugSection = (&'static str, u64);

/// Where each part lies in the file.
struct Places {
    symbols: u64,
    strings: u64,
    strings_end: u64,
    /// The start of each debug section, and the end of the last.
    dwarf: Vec<u64>,
}

impl Dsym {
    pub fn write<'a>(job: &mut Job<'_>, image: &Image<'_, 'a>, dwarf: &Dwarf<'a>, bundle: &Path) -> Result<Self> {
        let symtab = Symtab::measure_for_dsym(*image);
        let ranges = dwarf.address_ranges(image)?;
        let sections: Vec<_> = dwarf.sections().chain([("__debug_aranges", ranges.len() as u64)]).collect();
        let room = header(image, &sections, &Places::new(0, &symtab, &sections)).len() as u64;
        let places = Places::new(room, &symtab, &sections);
        let size = places.dwarf[places.dwarf.len() - 1];
        if size > u32::MAX.into() {
            return Err(Error::limit(problem!("the .dSYM would be past Mach-O's limit of 4 GiB", "split the link")));
        }
        let mut chunks = symtab.chunks(places.symbols, places.strings);
        chunks.extend(dwarf.chunks_at(image, places.dwarf.iter().copied()));
        chunks.push(Chunk::bytes(size - ranges.len() as u64, ranges));
        chunks.push(Chunk::bytes(0, header(image, &sections, &places)));

        let output = &job.plan.output;
        let name = if files::is_descriptor(output) { bundle.file_stem() } else { output.file_name() };
        let name = name.unwrap_or_default();
        let path = bundle.join(DWARF_FOLDER).join(name);
        let digest = output::write(chunks, job.stage_member(bundle, &path, size)?, true)?.unwrap_or_default();
        let list = property_list(&printable(name.as_encoded_bytes()));
        job.stage_member(bundle, &bundle.join("Contents/Info.plist"), list.len() as u64)?
            .write_at(0, list.as_bytes())?;
        Ok(Self { path, digest })
    }

    pub fn seal(self, job: &Job<'_>, uuid: [u8; 16]) -> Result<()> {
        job.staged(&self.path)?.write_at(UUID_OFFSET, &uuid)
    }
}

impl Places {
    fn new(header_size: u64, symtab: &Symtab<'_, '_>, sections: &[DebugSection]) -> Self {
        let symbols = header_size.next_multiple_of(PAGE);
        let strings = symbols + ENTRY_SIZE * (symtab.total.locals + symtab.total.exports);
        let strings_end = strings + symtab.strings_size();
        let mut starts = vec![strings_end.next_multiple_of(PAGE)];
        sections.iter().for_each(|(_, size)| starts.push(starts[starts.len() - 1] + size));
        Self { symbols, strings, strings_end, dwarf: starts }
    }
}

fn header(image: &Image<'_, '_>, sections: &[DebugSection], places: &Places) -> Vec<u8> {
    let (shape, layout, mut list) = (image.program.shape, image.layout, List::default());
    list.plain(macho::LC_UUID, &[&[0; 16]]);
    list.build_version(shape.oldest, shape.sdk, &[]);
    let table = write::SymtabCommand {
        symoff: places.symbols as u32,
        nsyms: ((places.strings - places.symbols) / ENTRY_SIZE) as u32,
        stroff: places.strings as u32,
        strsize: (places.strings_end - places.strings) as u32,
    };
    ENCODER.symtab_command(list.next(), &table);

    for loaded in &layout.segments[..layout.segments.len() - 1] {
        let ids = &layout.order[loaded.sections.clone()];
        segment(&mut list, &Segment { offset: 0, file_size: 0, ..loaded.clone() }, ids.len());
        for &id in ids {
            let output = &image.sections[id];
            let header = section(loaded.name, output.name, layout[id].address, output.size);
            let (align, flags) = (output.align.bytes().trailing_zeros(), output.flags);
            ENCODER.section_header(&mut list.bytes, &write::SectionHeader { align, flags, ..header });
        }
    }
    let stored = |name: &'static [u8], address: u64, offset: u64, end: u64, protection: VmProt| {
        let (file_size, protection) = (end - offset, [protection; 2]);
        let size = file_size.next_multiple_of(shape.cpu.page_size());
        Segment { name, address, size, offset, file_size, protection, sections: 0..0 }
    };
    let address = layout.linkedit().address;
    let linkedit = stored(b"__LINKEDIT", address, places.symbols, places.strings_end, macho::VM_PROT_READ);
    segment(&mut list, &linkedit, 0);
    let (start, count) = (places.dwarf[0], places.dwarf.len() - 1);
    let debug = stored(b"__DWARF", address + linkedit.size, start, places.dwarf[count], macho::VM_PROT_READ);
    segment(&mut list, &debug, count);
    for (&(name, size), &offset) in sections.iter().zip(&places.dwarf) {
        let header = section(debug.name, name.as_bytes(), debug.address + offset - start, size);
        ENCODER.section_header(&mut list.bytes, &write::SectionHeader { offset: offset as u32, ..header });
    }
    list.finish(shape.cpu, macho::MH_DSYM, FileFlags(0))
}

fn segment(list: &mut List, segment: &Segment<'_>, sections: usize) {
    let command = write::SegmentCommand {
        segname: padded(segment.name),
        vmaddr: segment.address,
        vmsize: segment.size,
        fileoff: segment.offset,
        filesize: segment.file_size,
        maxprot: segment.protection[0],
        initprot: segment.protection[1],
        nsects: sections as u32,
        flags: macho::SegmentFlags(0),
    };
    ENCODER.segment_command(list.next(), &command);
}

/// The header of a section that has no bytes in the file.
fn section(segment: &[u8], name: &[u8], addr: u64, size: u64) -> write::SectionHeader {
    write::SectionHeader {
        sectname: padded(name),
        segname: padded(segment),
        addr,
        size,
        offset: 0,
        align: 0,
        flags: macho::SectionFlags(0),
        reserved1: 0,
        reserved2: 0,
        reserved3: 0,
        reloff: 0,
        nreloc: 0,
    }
}

/// `Info.plist`, by which Spotlight knows the folder for a `.dSYM` bundle.
fn property_list(name: &str) -> String {
    let identifier = format!("com.apple.xcode.dsym.{}", xml::escape::escape_str_pcdata(name));
    let entries = [
        ("CFBundleDevelopmentRegion", "English"),
        ("CFBundleIdentifier", &identifier),
        ("CFBundleInfoDictionaryVersion", "6.0"),
        ("CFBundlePackageType", "dSYM"),
        ("CFBundleShortVersionString", "1.0"),
        ("CFBundleSignature", "????"),
        ("CFBundleVersion", "1"),
    ];
    let entries = entries.map(|(key, value)| format!("  <key>{key}</key>\n  <string>{value}</string>\n")).concat();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n{entries}</dict>\n</plist>\n")
}
