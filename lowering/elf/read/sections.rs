//! An object's input sections. Each is one atom: a link keeps it or drops it whole.

use std::collections::BTreeMap;

use object::elf::{self, SectionFlags, SectionType};
use object::endian::{I64, U64};
use object::read::elf::SectionHeader as _;
use object::{LittleEndian, pod};

use super::eh_frame::{self, Cie, Fde};
use super::object::{Object, SHT_LLVM_DEPENDENT_LIBRARIES};
use super::properties::Properties;
use super::symbol::Place;
use super::{LE, Rela, SectionHeader, got_loads, has_stem, keep, sframe};
use crate::dwarf::compress::{Compression, check_claim, decompress};
use crate::files::Store;
use crate::lowering::constant_time::MARK;
use crate::lowering::elf::machine::Machine;
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::pack::Align;
use crate::lowering::link::report::damaged;
use crate::model::error::{Error, Result, problem};
use crate::model::limits::MAX_ALIGNMENT;
use crate::model::names::text;
use crate::model::target::Arch;

const NONE: u32 = u32::MAX;
/// In `atom_of`, while it is being built: the section is in a group that lost.
const LOST: u32 = u32::MAX - 1;

#[derive(Default)]
pub struct Contents<'a> {
    pub atoms: Vec<InputSection<'a>>,
    /// By section header, the index in `atoms`.
    atom_of: Vec<u32>,
    /// For each non-allocated section of a discarded COMDAT group, its namesake in the kept group. Sorted by section.
    pub twins: Vec<(u32, AtomId)>,
    /// Linked lists, which start at `InputSection::companions`.
    companions: Vec<(Companion, u32)>,
    pub cies: Vec<Cie<'a>>,
    pub fdes: Vec<Fde<'a>>,
    pub sframes: Vec<sframe::Table<'a>>,
    /// Extra alignment for a symbol inside an atom, by index in `atoms`. See `symbols/alignment.rs`.
    pub skews: BTreeMap<u32, Skew>,
    pub properties: Properties,
    pub attributes: &'a [u8],
    /// The sections that count as constant-time because they won over a constant-time object's copies. Sorted.
    pub marked_copies: Vec<u32>,
    /// Where RISC-V's relaxation took padding out of constant-time code.
    pub trimmed: Vec<(AtomId, u64)>,
    /// On AArch64, the symbols whose GOT loads cannot be relaxed. Sorted.
    split_got_loads: Vec<u32>,
    pub wants_executable_stack: bool,
    /// Whether it was compiled for split stacks, and whether some of its functions are exempt from that.
    pub splits_stack: bool,
    pub has_unsplit_functions: bool,
}

/// Some byte of an atom has to be aligned more strictly than the atom's start.
#[derive(Clone, Copy)]
pub struct Skew {
    pub align: Align,
    pub offset: u64,
}

#[derive(Clone, Copy, Default)]
pub struct InputSection<'a> {
    pub name: &'a [u8],
    /// Still compressed, if `compression` says so.
    pub bytes: &'a [u8],
    pub relocations: &'a [Rela],
    pub size: u64,
    flags: u32,
    pub kind: SectionType,
    pub section: u32,
    pub entry_size: u32,
    companions: u32,
    pub align: Align,
    pub compression: Compression,
    /// Whether it is another section's `Companion`, and so no root for garbage collection.
    pub is_companion: bool,
    /// Whether it is `.eh_frame` or `.sframe`, which are linked record by record and not as a whole.
    pub is_frames: bool,
}

/// What garbage collection keeps whenever it keeps an input section.
#[derive(Clone, Copy)]
pub enum Companion {
    Atom(u32),
    Fde(u32),
}

impl<'a> InputSection<'a> {
    pub fn new(name: &'a [u8], kind: SectionType, flags: SectionFlags, bytes: &'a [u8]) -> Self {
        let (size, flags) = (bytes.len() as u64, flags.0 as u32);
        Self { name, bytes, size, flags, kind, companions: NONE, ..Self::default() }
    }

    #[inline]
    pub fn flags(&self) -> SectionFlags {
        SectionFlags(self.flags.into())
    }

    #[inline]
    pub fn is(&self, flags: SectionFlags) -> bool {
        self.flags().intersects(flags)
    }

    /// Appends its `size` bytes.
    #[inline]
    pub fn copy(&self, file: File<'_>, out: &mut Vec<u8>) -> Result<()> {
        match self.compression {
            Compression::None if self.kind == elf::SHT_NOBITS => out.resize(out.len() + self.size as usize, 0),
            Compression::None => out.extend_from_slice(self.bytes),
            method => decompress(method, self.bytes, self.size, out).map_err(|error| {
                damaged(file, format!("{} does not decompress: {error}", text(self.name))).unless_out_of_memory(&error)
            })?,
        }
        Ok(())
    }

    /// Whether it is a `.ctors` or `.dtors` list, whose order is the reverse of the arrays'. The start files' lists,
    /// which hold only terminators and have no relocations, do not count.
    pub fn is_old_style_list(&self) -> bool {
        (has_stem(self.name, ".ctors") || has_stem(self.name, ".dtors")) && !self.relocations.is_empty()
    }
}

impl Contents<'_> {
    #[inline]
    pub fn atom_of(&self, section: usize) -> Option<u32> {
        self.atom_of.get(section).copied().filter(|&atom| atom < LOST)
    }

    #[inline]
    pub fn place_of(&self, object: ObjectId, section: usize) -> Place {
        if let Some(index) = self.atom_of(section) {
            return Place::Atom(AtomId { object, index });
        }
        let twin = self.twins.binary_search_by_key(&section, |&(section, _)| section as usize);
        twin.map_or(Place::Dropped, |at| Place::Atom(self.twins[at].1))
    }

    /// Whether half of a GOT load of the symbol with this index lies apart from its other half.
    #[inline]
    pub fn splits_got_load(&self, symbol: u32) -> bool {
        self.split_got_loads.binary_search(&symbol).is_ok()
    }

    pub fn add_companion(&mut self, of: u32, companion: Companion) {
        let next = std::mem::replace(&mut self.atoms[of as usize].companions, self.companions.len() as u32);
        self.companions.push((companion, next));
        if let Companion::Atom(atom) = companion {
            self.atoms[atom as usize].is_companion = true;
        }
    }

    #[inline]
    pub fn companions(&self, of: &InputSection<'_>) -> impl Iterator<Item = Companion> {
        let entry = |index: u32| self.companions.get(index as usize);
        std::iter::successors(entry(of.companions), move |&&(_, next)| entry(next)).map(|&(companion, _)| companion)
    }
}

/// What decides how sections are read.
pub struct Reader<'a> {
    pub machine: &'static Machine,
    pub store: &'a Store,
    pub relocatable: bool,
    pub strip_debug: bool,
}

impl<'a> Reader<'a> {
    /// `won` says which of the object's groups are in the link.
    pub fn read(&self, object: &mut Object<'a>, won: impl Fn(usize) -> bool) -> Result<()> {
        let mut contents = Contents { atom_of: vec![NONE; object.headers.len()], ..Contents::default() };
        let lost = object.groups.iter().enumerate().filter(|&(index, _)| !won(index));
        for section in lost.flat_map(|(_, group)| group.members.iter().map(|at| at.get(LE)).chain([group.section])) {
            let entry = contents.atom_of.get_mut(section as usize);
            *entry.ok_or_else(|| damaged(object.file, "a group lists a section that is not there"))? = LOST;
        }
        for (index, header) in object.headers.iter().enumerate() {
            // An `SHF_LINK_ORDER` section is discarded with its target, even if the compiler left it out of the group.
            if header.sh_flags(LE).contains(elf::SHF_LINK_ORDER)
                && contents.atom_of.get(header.sh_link(LE) as usize) == Some(&LOST)
            {
                contents.atom_of[index] = LOST;
            }
            if contents.atom_of[index] != LOST
                && let Some(atom) = self.atom(object, index, header, &mut contents)?
            {
                contents.atom_of[index] = contents.atoms.len() as u32;
                contents.atoms.push(atom);
            }
        }
        contents.atoms.shrink_to_fit();
        for (index, header) in object.headers.iter().enumerate() {
            self.connect(object, index, header, &mut contents)?;
        }
        for group in object.groups.iter().filter(|group| group.members.len() > 1 || self.relocatable) {
            let sections = group.members.iter().map(|at| at.get(LE)).chain([group.section]);
            join_in_a_ring(sections, &mut contents);
        }
        if self.machine.arch == Arch::Aarch64 {
            contents.properties.read_attributes(object.file, contents.attributes)?;
            contents.split_got_loads = got_loads::split_symbols(&contents.atoms);
        }
        object.contents = contents;
        if !self.relocatable {
            eh_frame::read(object, self)?;
        }
        Ok(())
    }

    fn atom(
        &self,
        object: &Object<'a>,
        index: usize,
        header: &SectionHeader,
        contents: &mut Contents<'a>,
    ) -> Result<Option<InputSection<'a>>> {
        let (kind, flags) = (header.sh_type(LE), header.sh_flags(LE));
        match kind {
            elf::SHT_NULL | elf::SHT_SYMTAB | elf::SHT_SYMTAB_SHNDX | elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL => {
                return Ok(None);
            }
            // These hold their own object's symbol indexes, and would be wrong in the output.
            SHT_LLVM_ADDRSIG | SHT_LLVM_CALL_GRAPH_PROFILE => return Ok(None),
            SHT_AARCH64_MEMTAG_GLOBALS_STATIC if self.machine.arch == Arch::Aarch64 => {
                let (feature, flag) = ("memory tagging of variables", "-fsanitize=memtag-globals");
                let problem = problem!("{feature} is not supported", "compile without {flag}");
                return Err(Error::unsupported(problem.at(object.file)));
            }
            SHT_LLVM_DEPENDENT_LIBRARIES if !self.relocatable => return Ok(None),
            SHT_ATTRIBUTES => {
                contents.attributes = object.table(index)?;
                return Ok(None);
            }
            elf::SHT_STRTAB if object.string_tables.contains(&index) => return Ok(None),
            _ if !self.relocatable && (kind == elf::SHT_GROUP || flags.contains(elf::SHF_EXCLUDE)) => return Ok(None),
            _ => {}
        }
        let name = object.section_name(header);
        let name = name.ok_or_else(|| damaged(object.file, format!("section {index} has no name")))?;
        let mut atom = InputSection::new(name, kind, flags.without(elf::SHF_COMPRESSED), object.table(index)?);
        (atom.section, atom.size) = (index as u32, header.sh_size(LE));
        atom.entry_size = header.sh_entsize(LE).try_into().unwrap_or(0);
        atom.align = alignment(object.file, name, header.sh_addralign(LE))?;
        contents.splits_stack |= name == b".note.GNU-split-stack";
        contents.has_unsplit_functions |= name == b".note.GNU-no-split-stack";
        match name {
            b".note.GNU-stack" => contents.wants_executable_stack |= flags.contains(elf::SHF_EXECINSTR),
            b".note.gnu.property" if self.machine.word == 8 => contents.properties.read(object, header)?,
            b".note.gnu.property" | b".note.gnu.build-id" => {}
            _ if name == MARK.as_bytes() => {}
            _ if flags.contains(elf::SHF_ALLOC | elf::SHF_COMPRESSED) => {
                return Err(damaged(object.file, format!("{} is both loaded and compressed", text(name))));
            }
            _ if !self.relocatable && name.starts_with(b".gnu.warning") => {}
            _ if flags.contains(elf::SHF_ALLOC) => {
                // The loader relocates these and then protects them, whatever their own flags say.
                if !atom.is(elf::SHF_WRITE | elf::SHF_EXECINSTR)
                    && (is_hook_list(name) || has_stem(name, ".data.rel.ro"))
                {
                    atom.flags |= elf::SHF_WRITE.0 as u32;
                }
                return Ok(Some(atom));
            }
            _ if self.strip_debug && is_debug(name) => {}
            // It names the object's own debug file, and a debugger would take it for the output's.
            b".gnu_debuglink" if !self.relocatable => {}
            _ if !self.relocatable && name.starts_with(b".note.GNU-") => {}
            _ => return self.unwrap_compressed(object.file, flags, &mut atom).map(|()| Some(atom)),
        }
        Ok(None)
    }

    /// Parses a compressed section's header. Decompression waits until the write, unless the section is to be merged.
    fn unwrap_compressed(&self, file: File<'_>, flags: SectionFlags, atom: &mut InputSection<'a>) -> Result<()> {
        let name = text(atom.name);
        let bad_header = || damaged(file, format!("{name} has no compression header that is known"));
        if flags.contains(elf::SHF_COMPRESSED) {
            let (header, stream) =
                pod::from_bytes::<elf::CompressionHeader64<LittleEndian>>(atom.bytes).map_err(|()| bad_header())?;
            atom.compression = match header.ch_type.get(LE) {
                elf::ELFCOMPRESS_ZLIB => Compression::Zlib,
                elf::ELFCOMPRESS_ZSTD => Compression::Zstd,
                _ => return Err(bad_header()),
            };
            (atom.bytes, atom.size) = (stream, header.ch_size.get(LE));
            atom.align = alignment(file, atom.name, header.ch_addralign.get(LE))?;
        } else if let Some(rest) = atom.name.strip_prefix(b".zdebug") {
            let header = atom.bytes.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk);
            let (&size, stream) = header.ok_or_else(bad_header)?;
            (atom.bytes, atom.size, atom.compression) = (stream, u64::from_be_bytes(size), Compression::Zlib);
            atom.name = self.store.keep([b".debug", rest].concat());
        } else {
            return Ok(());
        }
        check_claim(atom.compression, atom.bytes, atom.size)
            .map_err(|it| Error::input(file, it.after(format!("{name} "))))?;
        if atom.is(elf::SHF_MERGE) {
            let mut plain = Vec::new();
            atom.copy(file, &mut plain)?;
            (atom.bytes, atom.compression) = (self.store.keep(plain), Compression::None);
        }
        Ok(())
    }

    /// Attaches a relocation section to its atom, or makes an `SHF_LINK_ORDER` section a companion of its target.
    fn connect(&self, object: &Object<'a>, index: usize, header: &SectionHeader, to: &mut Contents<'a>) -> Result<()> {
        let kind = header.sh_type(LE);
        if header.sh_flags(LE).contains(elf::SHF_LINK_ORDER) && header.sh_link(LE) != 0 {
            match (to.atom_of(index), to.atom_of(header.sh_link(LE) as usize)) {
                (Some(atom), Some(described)) => to.add_companion(described, Companion::Atom(atom)),
                (Some(atom), None) => to.atoms[atom as usize].is_companion = true,
                (None, _) => {}
            }
        }
        if !matches!(kind, elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL) {
            return Ok(());
        }
        let Some(atom) = to.atom_of(header.sh_info(LE) as usize) else { return Ok(()) };
        let atom = &mut to.atoms[atom as usize];
        if kind == elf::SHT_REL || atom.kind == elf::SHT_NOBITS || !atom.relocations.is_empty() {
            let problem = format!("{} cannot take the relocations in section {index}", text(atom.name));
            return Err(damaged(object.file, problem));
        }
        atom.relocations = match kind {
            elf::SHT_CREL => self.expand(header, object.file).map_err(|error| damaged(object.file, error))?,
            _ => object.table(index)?,
        };
        if self.machine.shrinks_code && atom.is(elf::SHF_ALLOC) {
            self.sort(atom);
        }
        if !self.relocatable && atom.is_old_style_list() {
            self.reverse(atom);
        }
        Ok(())
    }

    fn expand(&self, header: &SectionHeader, file: File<'a>) -> object::Result<&'a [Rela]> {
        let compact = header.crel(LE, file.bytes)?.into_iter().flat_map(|(relocations, _)| relocations);
        // CREL stores deltas, whose running sums wrap at the size of an address.
        let unused = 64 - 8 * self.machine.word;
        let widen = |short: object::read::elf::Crel| Rela {
            r_offset: U64::new(LE, short.r_offset << unused >> unused),
            r_info: Rela::r_info(LE, false, short.r_sym, short.r_type),
            r_addend: I64::new(LE, short.r_addend << unused >> unused),
        };
        Ok(keep(self.store, &compact.map(|short| short.map(widen)).collect::<object::Result<Vec<_>>>()?))
    }

    /// Reverses a `.ctors` or `.dtors` list, to suit the `.init_array` or `.fini_array` that it joins.
    fn reverse(&self, atom: &mut InputSection<'a>) {
        let last = atom.size.wrapping_sub(self.machine.word);
        let mirror = |old: &Rela| Rela { r_offset: U64::new(LE, last.wrapping_sub(old.r_offset.get(LE))), ..*old };
        atom.relocations = keep(self.store, &atom.relocations.iter().rev().map(mirror).collect::<Vec<_>>());
        atom.bytes = self.store.keep(atom.bytes.rchunks(self.machine.word as usize).flatten().copied().collect());
    }

    /// Sorts the atom's relocations by offset.
    pub fn sort(&self, atom: &mut InputSection<'a>) {
        let offset = |relocation: &Rela| relocation.r_offset.get(LE);
        if !atom.relocations.is_sorted_by_key(offset) {
            let mut sorted = atom.relocations.to_vec();
            sorted.sort_by_key(offset);
            atom.relocations = keep(self.store, &sorted);
        }
    }
}

/// AArch64 and RISC-V use the same section type for their attributes.
pub const SHT_ATTRIBUTES: SectionType = elf::SHT_RISCV_ATTRIBUTES;
pub const SHT_LLVM_ADDRSIG: SectionType = SectionType(0x6fff_4c03);
const SHT_LLVM_CALL_GRAPH_PROFILE: SectionType = SectionType(0x6fff_4c09);
const SHT_AARCH64_MEMTAG_GLOBALS_STATIC: SectionType = SectionType(0x7000_0007);

/// Whether a section with this name lists constructors or destructors.
pub fn is_hook_list(name: &[u8]) -> bool {
    [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"].iter().any(|stem| has_stem(name, stem))
}

/// Makes each member of a group the companion of the next, so that garbage collection keeps all or none. A group with
/// no allocated section is left alone, and so is always kept.
fn join_in_a_ring(sections: impl Iterator<Item = u32> + Clone, contents: &mut Contents<'_>) {
    let atoms = sections.filter_map(|section| contents.atom_of(section as usize));
    let is_loaded = |atom: u32| contents.atoms[atom as usize].is(elf::SHF_ALLOC);
    if atoms.clone().nth(1).is_some() && atoms.clone().any(is_loaded) {
        let atoms: Vec<_> = atoms.collect();
        for (&atom, &next) in atoms.iter().zip(atoms.iter().cycle().skip(1)) {
            contents.add_companion(atom, Companion::Atom(next));
        }
    }
}

pub fn is_debug(name: &[u8]) -> bool {
    [&b".debug"[..], b".zdebug", b".stab"].iter().any(|prefix| name.starts_with(prefix))
}

pub fn alignment(file: File<'_>, name: &[u8], bytes: u64) -> Result<Align> {
    if bytes > MAX_ALIGNMENT {
        let (name, limit) = (text(name), MAX_ALIGNMENT >> 30);
        Err(Error::input(file, format!("{name} asks for an alignment of {bytes}, past the limit of {limit} GiB")))
    } else if bytes.count_ones() > 1 {
        Err(damaged(file, format!("the alignment of {} is no power of two", text(name))))
    } else {
        Ok(Align::of(bytes))
    }
}
