//! The sections of a relocatable object, and the file around them.

use std::borrow::Cow;

use object::macho::{self, RelocationInfo, SectionFlags};
use object::write::macho as write;

use super::symbols::Symbols;
use super::{Spot, against};
use crate::lowering::constant_time::MARK;
use crate::lowering::link::pack::Align;
use crate::lowering::macho::encode::{ENCODER, Extent, List, padded};
use crate::lowering::macho::machine::{Cpu, USUAL_OLDEST};
use crate::lowering::macho::read::atoms::is_zeroed;
use crate::lowering::macho::read::relocations::Referent;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::field::Field;

/// A section of the Mach-O file, by its index. It holds many neutral sections. Named and debug sections follow the
/// fixed ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Group(usize);

impl Group {
    pub const TEXT: Self = Self(0);
    pub const CONSTANTS: Self = Self(1);
    /// Constants that hold addresses.
    pub const POINTERS: Self = Self(2);
    pub const DATA: Self = Self(3);
    pub const CONSTRUCTORS: Self = Self(4);
    pub const DESCRIPTORS: Self = Self(5);
    pub const THREAD_DATA: Self = Self(6);
    pub const COMPACT_UNWIND: Self = Self(7);
    pub const EH_FRAME: Self = Self(8);
    pub const THREAD_ZEROS: Self = Self(9);
    pub const ZEROS: Self = Self(10);
}

#[derive(Default)]
struct Section {
    segment: Cow<'static, str>,
    name: Cow<'static, str>,
    /// Whether it is written even if it is empty, since symbols may lie in it.
    is_wanted: bool,
    flags: SectionFlags,
    align: Align,
    size: u64,
    bytes: Vec<u8>,
    /// In order of offset, but with each pair's entries swapped, since the list is reversed when it is written.
    relocations: Vec<RelocationInfo>,
    address: u64,
    number: u8,
}

impl Section {
    fn new(segment: impl Into<Cow<'static, str>>, name: impl Into<Cow<'static, str>>, flags: SectionFlags) -> Self {
        Self { segment: segment.into(), name: name.into(), flags, ..Self::default() }
    }
}

pub struct File {
    sections: Vec<Section>,
    /// The indices of the sections that are written, in order.
    order: Vec<usize>,
}

impl File {
    pub fn new() -> Self {
        let records = macho::S_ATTR_NO_TOC | macho::S_ATTR_STRIP_STATIC_SYMS | macho::S_ATTR_LIVE_SUPPORT;
        let fixed = [
            ("__TEXT", "__text", macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS),
            ("__TEXT", "__const", macho::S_REGULAR.into()),
            ("__DATA", "__const", macho::S_REGULAR.into()),
            ("__DATA", "__data", macho::S_REGULAR.into()),
            ("__DATA", "__mod_init_func", macho::S_MOD_INIT_FUNC_POINTERS.into()),
            ("__DATA", "__thread_vars", macho::S_THREAD_LOCAL_VARIABLES.into()),
            ("__DATA", "__thread_data", macho::S_THREAD_LOCAL_REGULAR.into()),
            ("__LD", "__compact_unwind", macho::S_ATTR_DEBUG),
            ("__TEXT", "__eh_frame", macho::S_COALESCED | records),
            ("__DATA", "__thread_bss", macho::S_THREAD_LOCAL_ZEROFILL.into()),
            ("__DATA", "__bss", macho::S_ZEROFILL.into()),
        ];
        let sections = fixed.map(|(segment, name, flags)| Section::new(segment, name, flags));
        Self { sections: sections.into(), order: Vec::new() }
    }

    /// The section of this name, which is added if it is new.
    pub fn named(&mut self, segment: &str, name: &str, flags: SectionFlags) -> Result<Group, Problem> {
        // A symbol names its section in one byte, and the debug sections are still to come.
        const MOST_SECTIONS: usize = 240;
        let found = self.sections.iter().position(|it| it.segment == segment && it.name == name);
        let index = found.unwrap_or(self.sections.len());
        if index == MOST_SECTIONS {
            return Err(problem!("the object has more sections than Mach-O can number", "split it"));
        } else if found.is_none() {
            self.sections.push(Section::new(segment.to_owned(), name.to_owned(), flags));
        }
        let section = &mut self.sections[index];
        if section.flags.typ() != flags.typ() || (Group::DESCRIPTORS.0..=Group::THREAD_ZEROS.0).contains(&index) {
            return Err(problem!("the section {segment},{name} is in use for something else", "rename it"));
        }
        section.flags.insert(flags);
        section.is_wanted = true;
        Ok(Group(index))
    }

    pub fn add(&mut self, group: Group, align: u64, bytes: &[u8]) -> Spot {
        let (section, align) = (&mut self.sections[group.0], Align::of(align));
        let start = align.up(section.size);
        (section.align, section.size) = (section.align.max(align), start.saturating_add(bytes.len() as u64));
        if !bytes.is_empty() && section.size <= u32::MAX.into() {
            section.bytes.resize(start as usize, 0);
            section.bytes.extend_from_slice(bytes);
        }
        (group, start)
    }

    /// Grows a section by `size` zeros.
    pub fn extend(&mut self, group: Group, size: u64) {
        let section = &mut self.sections[group.0];
        section.size = section.size.saturating_add(size);
    }

    pub fn add_debug(&mut self, name: &'static str, bytes: &[u8]) -> Group {
        self.sections.push(Section::new("__DWARF", name, macho::S_ATTR_DEBUG));
        self.add(Group(self.sections.len() - 1), 1, bytes).0
    }

    /// The constant-time mark's section. `strip` would take it from `__DWARF`, and `ld -r` drops an empty one.
    pub fn add_mark(&mut self) {
        self.sections.push(Section::new("__DATA", MARK, macho::S_REGULAR.into()));
        self.add(Group(self.sections.len() - 1), 1, &[1]);
    }

    /// Gives the sections their addresses, zero-fill sections last. Nothing is added after this.
    pub fn lay_out(&mut self) -> Result<()> {
        let is_written =
            |&index: &usize| index == 0 || self.sections[index].size != 0 || self.sections[index].is_wanted;
        self.order = (0..self.sections.len()).filter(is_written).collect();
        self.order.sort_by_key(|&index| is_zeroed(self.sections[index].flags));
        let mut end = 0;
        for (&index, number) in self.order.iter().zip(1..) {
            let section = &mut self.sections[index];
            (section.address, section.number) = (section.align.up(end), number);
            end = section.address.saturating_add(section.size);
            if section.size > u32::MAX.into() {
                return Err(too_large());
            }
        }
        Ok(())
    }

    pub fn address(&self, (group, offset): Spot) -> u64 {
        self.sections[group.0].address + offset
    }

    pub fn number(&self, group: Group) -> u8 {
        self.sections[group.0].number
    }

    pub fn bytes(&mut self, (group, offset): Spot) -> &mut [u8] {
        self.sections[group.0].bytes.get_mut(offset as usize..).unwrap_or_default()
    }

    /// Fills a field. It cannot fail, since the neutral object's checks have shown that the field lies in its section.
    pub fn put(&mut self, at: Spot, size: u8, value: u64) {
        _ = Field::signed(size).write_truncated(self.bytes(at), 0, value);
    }

    /// Adds one relocation entry, or a pair such as `SUBTRACTOR` and `UNSIGNED`.
    pub fn relocate<const N: usize>(&mut self, group: Group, entries: [RelocationInfo; N]) {
        self.sections[group.0].relocations.extend(entries.into_iter().rev());
    }

    pub fn pointer(&mut self, (group, offset): Spot, symbol: u32) {
        self.relocate(group, [against(offset, symbol, macho::RelocationType(0), 3, false)]);
    }

    /// A pointer that is relocated against a section, so it leads to this object's bytes whichever definition wins.
    pub fn local_pointer(&mut self, at: Spot, target: Spot) {
        self.put(at, 8, self.address(target));
        let entry = against(at.1, self.number(target.0).into(), macho::RelocationType(0), 3, false);
        self.relocate(at.0, [RelocationInfo { r_extern: false, ..entry }]);
    }

    pub fn finish(self, cpu: Cpu, symbols: Symbols) -> Result<Vec<u8>> {
        let start = self.header(cpu, &symbols, 0).0.len() as u64;
        let (mut out, relocations_at, size) = self.header(cpu, &symbols, start);
        if size > u32::MAX.into() || symbols.counts.iter().sum::<u32>() as usize >= Referent::LIMIT {
            return Err(too_large());
        }
        out.reserve(size as usize);
        for section in self.written().filter(|section| !section.bytes.is_empty()) {
            out.resize((start + section.address) as usize, 0);
            out.extend_from_slice(&section.bytes);
        }
        out.resize(relocations_at as usize, 0);
        self.written().flat_map(|it| it.relocations.iter().rev()).for_each(|entry| ENCODER.relocation(&mut out, entry));
        out.extend(symbols.entries);
        out.extend(symbols.strings);
        Ok(out)
    }

    fn written(&self) -> impl Iterator<Item = &Section> {
        self.order.iter().map(|&index| &self.sections[index])
    }

    /// Given the contents' file offset, `start`: the header's bytes, the relocations' offset, and the file's size.
    fn header(&self, cpu: Cpu, symbols: &Symbols, start: u64) -> (Vec<u8>, u64, u64) {
        let end = |section: &Section| section.address + section.size;
        let vmsize = self.written().map(end).max().unwrap_or(0);
        let filesize = self.written().filter(|it| !is_zeroed(it.flags)).map(end).max().unwrap_or(0);
        let [maxprot, initprot] = [macho::VM_PROT_READ | macho::VM_PROT_WRITE | macho::VM_PROT_EXECUTE; 2];
        let (segname, nsects, flags) = ([0; 16], self.order.len() as u32, macho::SegmentFlags(0));
        let segment = write::SegmentCommand {
            segname,
            vmaddr: 0,
            vmsize,
            fileoff: start,
            filesize,
            maxprot,
            initprot,
            nsects,
            flags,
        };
        let mut list = List::default();
        ENCODER.segment_command(list.next(), &segment);
        let relocations_at = (start + filesize).next_multiple_of(8);
        let mut next = relocations_at;
        for section in self.written() {
            let header = write::SectionHeader {
                sectname: padded(section.name.as_bytes()),
                segname: padded(section.segment.as_bytes()),
                addr: section.address,
                size: section.size,
                offset: if is_zeroed(section.flags) { 0 } else { (start + section.address) as u32 },
                align: section.align.bytes().trailing_zeros(),
                reloff: if section.relocations.is_empty() { 0 } else { next as u32 },
                nreloc: section.relocations.len() as u32,
                flags: section.flags,
                reserved1: 0,
                reserved2: 0,
                reserved3: 0,
            };
            ENCODER.section_header(&mut list.bytes, &header);
            next += 8 * section.relocations.len() as u64;
        }
        // A neutral object suits any macOS, so this states the oldest version that toolchains for the processor still
        // target.
        let oldest = if cpu == Cpu::X86_64 { macho::Version::new(10, 14, 0) } else { USUAL_OLDEST };
        list.build_version(oldest, macho::Version(0), &[]);
        let strings_at = next + symbols.entries.len() as u64;
        let strings = Extent { offset: strings_at as u32, size: symbols.strings.len() as u32 };
        list.symbols(next as u32, symbols.counts, strings, Extent::default());
        let header = list.finish(cpu, macho::MH_OBJECT, macho::MH_SUBSECTIONS_VIA_SYMBOLS);
        (header, relocations_at, strings_at + symbols.strings.len() as u64)
    }
}

fn too_large() -> Error {
    Error::limit(problem!("it is past the limit on a Mach-O object, of 4 GiB and 2^24 symbols", "split it"))
}
