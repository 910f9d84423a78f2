//! Input sections, and how they divide into the atoms that a link keeps, drops or moves.
//!
//! An ELF compiler gives each function a section, so that a linker can drop it. Mach-O cannot: a symbol names its
//! section in one byte, so an object has at most 255. Instead the assembler's `.subsections_via_symbols` sets a flag in
//! the header, `MH_SUBSECTIONS_VIA_SYMBOLS` (see Apple's `mach-o/loader.h`). It promises that each section may be cut
//! at each of its symbols: no code falls through into the next symbol, and every reference across a cut has a
//! relocation. The stretches between the cuts are *atoms*. A symbol marked `N_ALT_ENTRY` (`.alt_entry`) makes no cut.
//! Without the flag, a whole section is one atom.
//!
//! Some sections are cut by their contents, whatever the symbols say:
//!
//! | Section | Each atom |
//! |---|---|
//! | `S_CSTRING_LITERALS` | a string, with its zero |
//! | `S_4BYTE_LITERALS`, and those of 8 and 16 | a constant |
//! | `__eh_frame` | a CIE or an FDE |
//! | constructors and destructors | a pointer of 8 bytes |
//! | `__thread_vars` | a descriptor of 24 bytes |
//! | `__cfstring` | a string object of 32 bytes |
//!
//! The format records neither a symbol's size nor its alignment. So an atom ends where the next starts, and its
//! alignment has to be inferred from the section's and from where it lay. In a section aligned to 16, an atom from
//! offset 8 to 40 may hold a vector at 16, so it stays 8 past a multiple of 16. That 8 is its *skew*.
//!
//! A relocation may name a section and an address in it, rather than a symbol. `locate` finds the atom at such an
//! address.

use std::ops::Range;

use object::LittleEndian;
use object::macho::{self, SectionFlags};

use super::object::{Entry, NOWHERE, Object};
use super::relocations::{Referent, Relocation};
use super::symbol::Flags;
use super::{Damage, LE, part, table, until_zero};
use crate::dwarf::frame::records::records;
use crate::lowering::constant_time::MARK;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::pack::Align;
use crate::lowering::macho::machine::Cpu;
use crate::model::limits::MAX_ALIGNMENT;
use crate::model::names::text;

/// The greatest alignment that an atom records. It exceeds every page size, so no image could honour more.
const MOST_ALIGNMENT: u64 = 1 << 15;
/// The greatest alignment that a common symbol gets from its size alone.
const MOST_NATURAL_ALIGNMENT: u64 = 1 << 12;
/// The prefix of a label that gives a constructor's pointer its priority: `l_priority$PRIORITY$UNIQUE`.
pub const PRIORITY_LABEL: &str = "l_priority$";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Class {
    /// Divided at its symbols, if the object allows that.
    #[default]
    Plain,
    /// Strings, of which equal ones are stored once.
    Strings,
    /// Constants of this size, of which equal ones are stored once.
    Constants(u32),
    /// `__eh_frame`, divided into its records.
    Frames,
    /// Part of the `__DWARF` segment. It has no atoms.
    Debug,
    /// Read by the linker or by tools, and not copied to the image, such as `__compact_unwind`. It has no atoms.
    Notes,
}

#[derive(Default)]
pub struct Section<'a> {
    pub segment: &'a [u8],
    pub name: &'a [u8],
    pub flags: SectionFlags,
    pub class: Class,
    pub address: u64,
    pub size: u32,
    pub align: Align,
    /// Empty for a section of zeros.
    pub bytes: &'a [u8],
    pub relocations: &'a [macho::Relocation<LittleEndian>],
    pub atoms: Range<u32>,
    /// The flags that each symbol in it gets.
    pub symbol_flags: Flags,
}

#[derive(Default)]
pub struct Atom {
    /// Its offset in its input section.
    pub start: u32,
    pub size: u32,
    pub relocations: Range<u32>,
    /// The index of the atom's first entry in `Object::frames`, or `u32::MAX` if it has none.
    pub first_frame: u32,
    pub section: u32,
    pub align: Align,
    /// How far past a multiple of `align` the atom starts, so that aligned data inside it stays aligned.
    pub skew: u16,
    /// Whether it holds a symbol that garbage collection must keep.
    pub is_kept: bool,
    /// Whether it has to run in constant time, so that no instruction of it is relaxed.
    pub is_constant_time: bool,
}

pub fn is_zeroed(flags: SectionFlags) -> bool {
    matches!(flags.typ(), macho::S_ZEROFILL | macho::S_GB_ZEROFILL | macho::S_THREAD_LOCAL_ZEROFILL)
}

pub fn is_code(flags: SectionFlags) -> bool {
    flags.intersects(macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS) && !is_zeroed(flags)
}

impl<'a> Section<'a> {
    pub fn new(segment: &'a [u8], name: &'a [u8], flags: SectionFlags, align: Align, bytes: &'a [u8]) -> Self {
        let symbol_flags = match flags.typ() {
            macho::S_THREAD_LOCAL_VARIABLES => Flags::THREAD_LOCAL,
            macho::S_THREAD_LOCAL_REGULAR | macho::S_THREAD_LOCAL_ZEROFILL => Flags::THREAD_DATA,
            _ => Flags::empty(),
        };
        Self { segment, name, flags, size: bytes.len() as u32, align, bytes, symbol_flags, ..Self::default() }
    }

    /// Instructions that the linker writes, for a section of `__TEXT`.
    pub fn code(name: &'a [u8], bytes: &'a [u8]) -> Self {
        Self::new(b"__TEXT", name, macho::S_ATTR_PURE_INSTRUCTIONS, Align::of(4), bytes)
    }

    pub(super) fn read(header: &'a macho::Section64<LittleEndian>, file: &'a [u8]) -> Result<Self, Damage> {
        let (segment, name, flags) = (until_zero(&header.segname), until_zero(&header.sectname), header.flags.get(LE));
        let wrong = |problem: &str| Damage::from(format!("the section {},{} {problem}", text(segment), text(name)));
        let (address, size) = (header.addr.get(LE), header.size.get(LE));
        if size > u32::MAX.into() || address.checked_add(size).is_none() {
            return Err(wrong("is past the limit of 4 GiB"));
        }
        let align = 1u64.checked_shl(header.align.get(LE)).filter(|&align| align <= MAX_ALIGNMENT);
        let align = Align::of(align.ok_or_else(|| wrong("is aligned past the limit of 1 GiB"))?);
        let bytes = if is_zeroed(flags) { &[] } else { part(file, header.offset.get(LE), size, "a section")? };
        let relocations = table(file, header.reloff.get(LE), header.nreloc.get(LE), "a list of relocations")?;
        let class = match (segment, name, flags.typ()) {
            _ if name == MARK.as_bytes() => Class::Notes,
            (b"__DWARF", ..) => Class::Debug,
            (b"__LD" | b"__LLVM", ..) | (_, b"__llvm_addrsig" | b"__objc_imageinfo", _) => Class::Notes,
            _ if flags.contains(macho::S_ATTR_DEBUG) => Class::Notes,
            (b"__PAGEZERO" | b"__LINKEDIT", ..) => return Err(wrong("lies in a segment that the linker makes")),
            (b"__TEXT", b"__eh_frame", _) => Class::Frames,
            (.., macho::S_NON_LAZY_SYMBOL_POINTERS | macho::S_LAZY_SYMBOL_POINTERS | macho::S_SYMBOL_STUBS)
            | (.., macho::S_LAZY_DYLIB_SYMBOL_POINTERS | macho::S_THREAD_LOCAL_VARIABLE_POINTERS)
            | (.., macho::S_DTRACE_DOF | macho::SectionType(0x16..)) => {
                return Err(wrong(&format!("is of the type {:?}, which only the linker makes", flags.typ())));
            }
            _ if !relocations.is_empty() => Class::Plain,
            (.., macho::S_CSTRING_LITERALS) => Class::Strings,
            (.., macho::S_4BYTE_LITERALS) => Class::Constants(4),
            (.., macho::S_8BYTE_LITERALS) => Class::Constants(8),
            (.., macho::S_16BYTE_LITERALS) => Class::Constants(16),
            _ => Class::Plain,
        };
        Ok(Self { class, address, size: size as u32, relocations, ..Self::new(segment, name, flags, align, bytes) })
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.class, Class::Strings | Class::Constants(_))
    }

    pub fn holds_cfstrings(&self) -> bool {
        self.name == b"__cfstring" && self.segment.starts_with(b"__DATA")
    }

    /// Whether the section lists constructors or destructors, which dyld calls.
    pub fn holds_hooks(&self) -> bool {
        matches!(self.flags.typ(), macho::S_MOD_INIT_FUNC_POINTERS | macho::S_MOD_TERM_FUNC_POINTERS)
    }

    /// The size of a record, if the section is an array of records. It is then split into those, whatever its symbols
    /// say.
    fn record_size(&self) -> Option<u32> {
        let size = match () {
            () if self.holds_hooks() => 8,
            () if self.symbol_flags == Flags::THREAD_LOCAL => 24,
            () if self.holds_cfstrings() => 32,
            () => return None,
        };
        (self.class == Class::Plain && self.size.is_multiple_of(size)).then_some(size)
    }
}

/// A symbol's section, offset and index, packed so that one sort puts them in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Label(u64);

impl Label {
    fn new(section: usize, offset: u64, index: usize) -> Self {
        Self((section as u64) << 56 | offset << 24 | index as u64)
    }

    fn section(self) -> usize {
        (self.0 >> 56) as usize
    }

    fn offset(self) -> u32 {
        (self.0 >> 24) as u32
    }

    fn index(self) -> usize {
        self.0 as usize % Referent::LIMIT
    }
}

impl<'a> Object<'a> {
    /// Makes the atoms, and finds the one that holds each symbol. `data` and `code` say whether such sections may be
    /// split at symbols.
    pub(super) fn split(&mut self, data: bool, code: bool) -> Result<(), Damage> {
        let labels = self.labels()?;
        self.homes = vec![NOWHERE; self.syms.len()];
        self.atoms.reserve(labels.len() + self.sections.len());
        let mut rest = &labels[..];
        for index in 0..self.sections.len() {
            let own = rest.split_off(..rest.partition_point(|label| label.section() == index)).unwrap_or_default();
            let divisible = if is_code(self.sections[index].flags) { code } else { data };
            self.split_section(index, if divisible { own } else { &[] })?;
            self.assign_labels(index, own);
        }
        self.add_commons()?;
        self.check_referents()
    }

    pub(super) fn check_referents(&self) -> Result<(), Damage> {
        if self.referents() > Referent::LIMIT {
            return Err("it has more symbols and strings than the limit of 2^24".into());
        }
        Ok(())
    }

    fn labels(&self) -> Result<Vec<Label>, Damage> {
        let mut labels = Vec::with_capacity(self.syms.len());
        for (index, sym) in self.syms.iter().enumerate() {
            if sym.n_type.typ() == macho::N_SECT && !sym.n_type.is_stab() {
                let number = usize::from(sym.n_sect).wrapping_sub(1);
                let inside =
                    |it: &Section<'_>| sym.n_value.get(LE).checked_sub(it.address).filter(|&at| at <= it.size.into());
                let outside = || format!("the symbol {} lies outside its section", text(self.name(index)));
                labels.push(Label::new(number, self.sections.get(number).and_then(inside).ok_or_else(outside)?, index));
            }
        }
        labels.sort_unstable();
        Ok(labels)
    }

    fn split_section(&mut self, index: usize, labels: &[Label]) -> Result<(), Damage> {
        let (section, atoms) = (&mut self.sections[index], &mut self.atoms);
        let (first, align, size) = (atoms.len() as u32, section.align.min(Align::of(MOST_ALIGNMENT)), section.size);
        let record_size = section.record_size();
        // arm64's instructions need an alignment of 4, which hand-written assembly may fail to state.
        let is_loose_code = self.cpu == Cpu::Arm64 && is_code(section.flags) && align < Align::of(4);
        let mut add = |start: u32, end: u32| {
            atoms.push(match start {
                _ if record_size.is_some() => Atom::new(index, start..end, Align::of(8)),
                _ if is_loose_code => Atom::new(index, start..end, Align::of(4)),
                0 => Atom::new(index, start..end, align),
                _ if section.class != Class::Plain => Atom::new(index, start..end, align.min(Align::of(start.into()))),
                _ => {
                    // The atom can need no more alignment than the most aligned offset within it had.
                    let align = align.min(Align::of(1 << ((start - 1) ^ (end - 1)).ilog2()));
                    Atom { skew: (u64::from(start) % align.bytes()) as u16, ..Atom::new(index, start..end, align) }
                }
            });
        };
        let mut start = 0;
        let mut cut = |at: u32| {
            if start < at && at < size {
                add(std::mem::replace(&mut start, at), at);
            }
        };
        match section.class {
            Class::Debug | Class::Notes => return Ok(()),
            Class::Strings => memchr::memchr_iter(0, section.bytes).for_each(|at| cut(at as u32 + 1)),
            Class::Constants(width) => (0..size).step_by(width as usize).for_each(cut),
            Class::Frames => {
                for record in records(section.bytes) {
                    let range = record?.range;
                    [range.start, range.end].into_iter().for_each(|at| cut(at as u32));
                }
            }
            Class::Plain if let Some(width) = record_size => (0..size).step_by(width as usize).for_each(cut),
            Class::Plain => {
                let starts =
                    labels.iter().filter(|it| !self.syms[it.index()].n_desc.get(LE).contains(macho::N_ALT_ENTRY));
                starts.for_each(|label| cut(label.offset()));
            }
        }
        add(start, size);
        section.atoms = first..atoms.len() as u32;
        Ok(())
    }

    /// Notes the atom in which each of a section's symbols lies.
    fn assign_labels(&mut self, section: usize, labels: &[Label]) {
        let Range { start: mut atom, end } = self.sections[section].atoms;
        if end == 0 {
            return;
        }
        let holds_constructors = self.sections[section].flags.typ() == macho::S_MOD_INIT_FUNC_POINTERS;
        for label in labels {
            while atom + 1 < end && self.atoms[atom as usize + 1].start <= label.offset() {
                atom += 1;
            }
            self.homes[label.index()] = atom;
            let Atom { start, size, .. } = self.atoms[atom as usize];
            if (start + 1..start + size).contains(&label.offset()) && !self.is_label(label.index()) {
                self.inner.push((atom, label.offset() - start));
            }
            if holds_constructors && let Some(priority) = priority(self.name(label.index())) {
                self.priorities.push((atom, u32::from(priority) + 1));
            }
            let desc = self.syms[label.index()].n_desc.get(LE);
            self.atoms[atom as usize].is_kept |=
                desc.intersects(macho::N_NO_DEAD_STRIP | macho::REFERENCED_DYNAMICALLY);
        }
    }

    /// Gives each common symbol an atom, which is used if the symbol wins.
    fn add_commons(&mut self) -> Result<(), Damage> {
        let (first, section) = (self.atoms.len() as u32, self.sections.len());
        for (index, sym) in self.syms.iter().enumerate().filter(|(_, sym)| Entry::of(sym) == Entry::Common) {
            let too_large = |_| format!("the common symbol {} is past the limit of 4 GiB", text(self.name(index)));
            let size = u32::try_from(sym.n_value.get(LE)).map_err(too_large)?;
            let align = match sym.n_desc.get(LE).common_alignment() {
                0 => u64::from(size).next_power_of_two().min(MOST_NATURAL_ALIGNMENT),
                power => 1 << power,
            };
            self.homes[index] = self.atoms.len() as u32;
            self.atoms.push(Atom::new(section, 0..size, Align::of(align)));
        }
        if self.atoms.len() as u32 > first {
            let commons = Section::new(b"__DATA", b"__common", macho::S_ZEROFILL.into(), Align::BYTE, &[]);
            self.sections.push(Section { atoms: first..self.atoms.len() as u32, ..commons });
        }
        Ok(())
    }

    /// Adds a synthetic section, as one atom.
    pub fn add_section(&mut self, section: Section<'a>, relocations: &[Relocation]) -> AtomId {
        let (index, first) = (self.atoms.len() as u32, self.relocations.len() as u32);
        self.relocations.extend(relocations);
        let relocations = first..self.relocations.len() as u32;
        self.atoms.push(Atom { relocations, ..Atom::new(self.sections.len(), 0..section.size, section.align) });
        self.sections.push(Section { atoms: index..index + 1, ..section });
        self.atom_id(index)
    }

    /// Adds a synthetic section that garbage collection always keeps.
    pub fn add_root(&mut self, segment: &'a [u8], name: &'a [u8], align: Align, bytes: &'a [u8]) -> AtomId {
        self.add_section(Section::new(segment, name, macho::S_ATTR_NO_DEAD_STRIP, align, bytes), &[])
    }

    #[inline]
    pub fn section_of(&self, atom: &Atom) -> &Section<'a> {
        &self.sections[atom.section as usize]
    }

    /// An atom's address in its object file, before the link.
    #[inline]
    pub fn address(&self, atom: &Atom) -> u64 {
        self.section_of(atom).address + u64::from(atom.start)
    }

    /// Empty for an atom of zeros.
    #[inline]
    pub fn bytes(&self, atom: &Atom) -> &'a [u8] {
        self.section_of(atom).bytes.get(atom.start as usize..(atom.start + atom.size) as usize).unwrap_or_default()
    }

    /// The atom in `section` that holds an address, or else the nearest atom, and the address's offset from its start.
    pub fn locate(&self, section: &Section<'_>, address: u64) -> Option<(u32, i64)> {
        let offset = address.wrapping_sub(section.address) as i64;
        let atoms = &self.atoms[section.atoms.start as usize..section.atoms.end as usize];
        let index = atoms.partition_point(|atom| i64::from(atom.start) <= offset).saturating_sub(1);
        Some((section.atoms.start + index as u32, offset.wrapping_sub(atoms.get(index)?.start.into())))
    }

    /// Like `locate`, but first tries the atom `near` and its neighbours, since tables tend to refer to atoms in order.
    #[inline]
    pub fn locate_near(&self, section: &Section<'_>, address: u64, near: u32) -> Option<(u32, i64)> {
        let offset = address.wrapping_sub(section.address);
        let within = |index: u32| {
            let atom = self.atoms.get(index as usize).filter(|_| section.atoms.contains(&index))?;
            let inner = offset.checked_sub(atom.start.into()).filter(|&inner| inner < atom.size.into())?;
            Some((index, inner as i64))
        };
        [near, near.wrapping_sub(1), near + 1].into_iter().find_map(within).or_else(|| self.locate(section, address))
    }

    /// Like `locate`, in whichever section holds the address.
    pub fn locate_anywhere(&self, address: u64) -> Option<(u32, i64)> {
        let holds = |it: &&Section<'_>| address.wrapping_sub(it.address) < it.size.into();
        self.locate(self.sections.iter().find(holds)?, address)
    }
}

fn priority(label: &[u8]) -> Option<u16> {
    str::from_utf8(label).ok()?.strip_prefix(PRIORITY_LABEL)?.split('$').next()?.parse().ok()
}

impl Atom {
    /// How the byte at this offset is aligned.
    #[inline]
    pub fn align_at(&self, offset: u32) -> Align {
        Align::of((u64::from(self.skew) + u64::from(offset)) | self.align.bytes())
    }

    fn new(section: usize, Range { start, end }: Range<u32>, align: Align) -> Self {
        Self { start, size: end - start, first_frame: u32::MAX, section: section as u32, align, ..Self::default() }
    }
}
