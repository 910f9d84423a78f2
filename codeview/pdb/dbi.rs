//! The DBI stream, which leads from an address to a module, and from a module to its stream and its source files.

use object::LittleEndian as LE;
use object::pe::{self, ImageSectionHeader};

use super::container::write::Stream;
use super::module::Module;
use super::tables::Strings;
use super::{AGE, NO_STREAM};
use crate::codeview::record::Put;

const VERSION: u32 = 19990903;
const CONTRIBUTIONS_VERSION: u32 = 0xeffe_0000 + 19970605;
/// Version 14.11 of Microsoft's tools, with the bit that marks this form of the number.
const BUILD: u16 = 0x8000 | 14 << 8 | 11;

/// A range of the image that one module supplied.
#[derive(Clone, Copy)]
pub struct Contribution {
    pub section: u16,
    pub offset: u32,
    pub size: u32,
    pub flags: u32,
    /// The module's index, from 0.
    pub module: u16,
}

impl Contribution {
    /// The last two fields are checksums, which only an incremental link needs.
    fn write(self, out: &mut Vec<u8>) {
        out.words([self.section.into(), self.offset, self.size, self.flags, self.module.into(), 0, 0]);
    }
}

pub(super) struct Dbi<'d> {
    pub machine: pe::Machine,
    pub modules: &'d [Module<'d>],
    pub contributions: &'d [Contribution],
    pub sections: &'d [ImageSectionHeader],
    /// The numbers of other streams.
    pub module_streams: &'d [u16],
    pub symbol_streams: [u16; 3],
    pub section_stream: u16,
}

impl Dbi<'_> {
    pub fn stream(&self) -> Stream<'static> {
        let mut contributions = CONTRIBUTIONS_VERSION.to_le_bytes().to_vec();
        self.contributions.iter().for_each(|contribution| contribution.write(&mut contributions));
        // Of the eleven optional streams, only the sixth is there.
        let mut optional = Vec::new();
        optional.halves([NO_STREAM; 5]).halves([self.section_stream]).halves([NO_STREAM; 5]);
        let edit_and_continue = Strings::default().table();
        let parts = [self.module_list(), contributions, self.section_map(), self.files(), edit_and_continue, optional];

        let (mut header, [globals, publics, records]) = (Vec::new(), self.symbol_streams);
        let [modules, contributions, map, files, names, optional] = parts.each_ref().map(|part| part.len() as u32);
        header.words([u32::MAX, VERSION, AGE]).halves([globals, BUILD, publics, 0, records, 0]);
        header.words([modules, contributions, map, files, 0, 0, optional, names]).halves([0, self.machine.0, 0, 0]);
        parts.into_iter().fold(Stream::of(header), Stream::and)
    }

    fn module_list(&self) -> Vec<u8> {
        let none = Contribution { section: u16::MAX, offset: 0, size: u32::MAX, flags: 0, module: u16::MAX };
        let (mut firsts, mut out) = (vec![none; self.modules.len()], Vec::new());
        self.contributions.iter().rev().for_each(|&it| firsts[usize::from(it.module)] = it);
        for ((module, first), &stream) in self.modules.iter().zip(firsts).zip(self.module_streams) {
            first.write(out.words([0]));
            out.halves([0, stream]).words([module.symbols.len() as u32, 0, module.lines.len() as u32]);
            out.words([listed(module).len() as u32, 0, 0, 0]).string(&module.name).string(&module.container).align();
        }
        out
    }

    /// The sections as the segments of 16-bit programs, and a last one for absolute symbols.
    fn section_map(&self) -> Vec<u8> {
        const IS_32_BIT: u16 = 8;
        const IS_SELECTOR: u16 = 0x100;
        const IS_ABSOLUTE: u16 = 0x200;
        let segment = |section: &ImageSectionHeader| {
            let has = |flag| u16::from(section.characteristics.get(LE).contains(flag));
            let access = has(pe::IMAGE_SCN_MEM_READ) | has(pe::IMAGE_SCN_MEM_WRITE) << 1;
            (access | has(pe::IMAGE_SCN_MEM_EXECUTE) << 2 | IS_SELECTOR, section.virtual_size.get(LE))
        };
        let (mut out, count) = (Vec::new(), (self.sections.len() + 1) as u16);
        out.halves([count; 2]);
        for ((flags, size), number) in self.sections.iter().map(segment).chain([(IS_ABSOLUTE, u32::MAX)]).zip(1..=count)
        {
            out.halves([flags | IS_32_BIT, 0, 0, number, u16::MAX, u16::MAX]).words([0, size]);
        }
        out
    }

    /// Each module's source files. The total and the modules' starts wrap, and readers add up the counts instead.
    fn files(&self) -> Vec<u8> {
        let (mut out, mut names) = (Vec::new(), Strings::default());
        let counts = self.modules.iter().map(|module| listed(module).len() as u16);
        out.halves([self.modules.len() as u16, counts.clone().fold(0, u16::wrapping_add)]);
        out.halves(
            counts.clone().scan(0, |next: &mut u16, count| Some(std::mem::replace(next, next.wrapping_add(count)))),
        );
        out.halves(counts).words(self.modules.iter().flat_map(listed).map(|(_, name)| names.offset(name)));
        out.put(&names.bytes).align();
        out
    }
}

/// As many of a module's files as 16 bits can count. Its lines do not depend on this list.
fn listed<'m>(module: &'m Module<'_>) -> &'m [(usize, Vec<u8>)] {
    &module.files[..module.files.len().min(u16::MAX.into())]
}
