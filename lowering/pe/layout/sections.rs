//! Sorts the live atoms into output sections, and packs them.
//!
//! What precedes a `$` in an atom's name picks its section, and the rest its place there. Runtimes rely on that to
//! bracket lists, as `.CRT$XCA` and `.CRT$XCZ` do.

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use indexmap::{IndexMap, IndexSet};
use object::pe::{self, SectionFlags};
use rayon::prelude::*;

use crate::lowering::arch::aarch64::JUMP_SIZE;
use crate::lowering::link::ids::{AtomId, PerAtom};
use crate::lowering::link::merge::{Merged, Unit, merge};
use crate::lowering::link::pack::{Align, Member, pack};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::thunks::Thunks;
use crate::lowering::pe::read::object::Object;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, Class, DATA, DISCARDABLE, Edge, InputSection};
use crate::lowering::pe::symbols::linker_defined;
use crate::lowering::pe::symbols::program::{Program, Symbol, is_mingw};
use crate::lowering::pe::synthetic::imports;
use crate::lowering::plan::pe::SectionRule;
use crate::model::error::{Error, Problem, Result};
use crate::model::limits::MAX_NESTING;
use crate::model::names::text;
use crate::tls::pe::TEMPLATE;

/// What of an atom's flags an image states.
const KEPT: SectionFlags = SectionFlags(0xfe00_00e0);
const ZEROS: SectionFlags = pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA;

/// What says how an atom is mapped, and not what it holds.
const ATTRIBUTES: SectionFlags = SectionFlags(0xfe00_0000);

const TO_CONSTANTS: [&[u8]; 8] = [
    b".xdata",
    b".edata",
    b".CRT",
    b".ctors",
    b".dtors",
    b".gcc_except_table",
    b".00cfg",
    linker_defined::PSEUDO_RELOCATIONS,
];

pub struct Section<'a> {
    pub name: &'a [u8],
    pub flags: SectionFlags,
    pub is_debug: bool,
    pub is_thread_local: bool,
    pub members: Vec<Member>,
    /// By member, if the section is a pool of strings.
    pub pool: Vec<Merged<'a>>,
    pub thunks: Thunks<(Symbol, i64)>,
    pub size: u64,
    pub align: Align,
    /// From the image's base.
    pub address: u64,
    /// Counted from 1. An empty section has no header, and takes the number of the one before.
    pub number: u16,
}

/// Where an atom went.
#[derive(Clone, Copy)]
pub struct Spot {
    /// Out of range if it was dropped.
    pub section: u32,
    /// In a pool, its index.
    pub offset: u32,
}

pub struct Sections<'a> {
    /// Those that are loaded, and then the debug sections.
    pub all: Vec<Section<'a>>,
    pub spots: PerAtom<Spot>,
    /// The first and the last atom of each name.
    ends: HashMap<(&'a [u8], &'a [u8]), [AtomId; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key<'a> {
    stem: &'a [u8],
    edge: Edge,
    suffix: &'a [u8],
    /// The attributes that set these atoms apart, in a section of their own.
    apart: u32,
}

/// One object's atoms of one name.
struct Group<'o, 'a> {
    object: &'o Object<'a>,
    key: Key<'a>,
    flags: SectionFlags,
    is_debug: bool,
    members: Vec<Member>,
}

impl<'a> Sections<'a> {
    /// `padding` goes before each function.
    pub fn gather(program: &Program<'a>, padding: Option<AtomId>) -> Result<Self> {
        let mut rules = HashMap::<_, Vec<_>>::new();
        program.options.section_rules.iter().for_each(|rule| rules.entry(rule.name.as_bytes()).or_default().push(rule));
        let merges = merges(program);
        let mut by_section = IndexMap::<_, Vec<_>, RandomState>::default();
        for group in program.objects.par_iter().flat_map_iter(|it| groups(program, it)).collect::<Vec<_>>() {
            let name = if group.is_debug { group.key.stem } else { section_of(&merges, group.key.stem)? };
            by_section.entry((name, group.is_debug, group.key.apart)).or_default().push(group);
        }
        let mut by_section: Vec<_> = by_section.into_iter().collect();
        by_section.sort_by_key(|&((.., apart), _)| apart);
        let built = try_map(by_section, |((name, ..), groups)| {
            Section::new(program, name, groups, padding, rules.get(name).map_or(&[], Vec::as_slice))
        })?;
        let (mut all, ends): (Vec<_>, Vec<_>) = built.into_iter().unzip();
        all.sort_by_key(|section| (section.rank(), section.name));
        let spots = PerAtom::new(program.atom_counts(), || Spot { section: u32::MAX, offset: 0 });
        let mut sections = Self { all, spots, ends: ends.into_iter().flatten().collect() };
        (0..sections.all.len()).for_each(|index| sections.note_spots(index));
        Ok(sections)
    }

    pub fn note_spots(&mut self, index: usize) {
        let section = &self.all[index];
        for (member, at) in section.members.iter().zip(0..) {
            let offset = if section.pool.is_empty() { member.offset as u32 } else { at };
            self.spots[member.atom] = Spot { section: index as u32, offset };
        }
    }

    /// The section of a byte of an atom, and its offset there.
    #[inline]
    pub fn locate(&self, atom: AtomId, offset: u64) -> Option<(&Section<'a>, u64)> {
        let spot = self.spots[atom];
        let section = self.all.get(spot.section as usize)?;
        Some(match section.pool.get(spot.offset as usize) {
            Some(merged) => (section, merged.translate(offset)),
            None => (section, offset.wrapping_add(spot.offset.into())),
        })
    }

    /// The first and the last of the atoms with this name.
    pub fn ends(&self, name: &'a [u8]) -> Option<[AtomId; 2]> {
        self.ends.get(&InputSection::new(name, DATA, 1, &[]).split_name()).copied()
    }
}

fn groups<'o, 'a>(program: &Program<'a>, object: &'o Object<'a>) -> impl Iterator<Item = Group<'o, 'a>> + use<'o, 'a> {
    let (mut groups, is_mingw) = (IndexMap::<_, Group<'_, '_>, RandomState>::default(), is_mingw(program.plan));
    for (id, atom) in object.atoms().filter(|(_, atom)| atom.is_placed()) {
        let ((stem, suffix), is_debug) = (atom.split_name(), atom.class == Class::Debug);
        // MinGW's compilers name such an atom after its symbol, and mean no order by it.
        let is_unordered =
            is_debug || (is_mingw && atom.is(pe::IMAGE_SCN_LNK_COMDAT) && InputSection::is_ordinary_stem(stem));
        let apart = apart(stem, atom.flags).0;
        let key = Key { stem, edge: atom.edge, suffix: if is_unordered { &[] } else { suffix }, apart };
        let new = || Group { object, key, flags: SectionFlags(0), is_debug, members: Vec::new() };
        let group = groups.entry(key).or_insert_with(new);
        group.flags |= atom.flags & KEPT;
        group.members.push(Member { atom: id, size: atom.size.into(), offset: 0, order: 0, align: atom.align });
    }
    groups.into_values()
}

/// One atom must not make all code writable, or all variables shared. Under any other stem only sharing parts atoms,
/// since a program may walk from one to the next.
#[inline]
fn apart(stem: &[u8], flags: SectionFlags) -> SectionFlags {
    match stem {
        b".text" => (flags & ATTRIBUTES).without(CODE),
        b".rdata" => (flags & ATTRIBUTES).without(CONSTANT),
        b".data" | b".bss" => (flags & ATTRIBUTES).without(DATA),
        _ => flags & pe::IMAGE_SCN_MEM_SHARED,
    }
}

fn pad_functions(program: &Program<'_>, members: Vec<Member>, atom: AtomId) -> Vec<Member> {
    let padding = Member { atom, size: program.atom(atom).size.into(), offset: 0, order: 0, align: Align::BYTE };
    let is_function = |it: &Member| it.size != 0 && it.atom.object != atom.object && program.atom(it.atom).is_code();
    members.into_iter().flat_map(|member| is_function(&member).then_some(padding).into_iter().chain([member])).collect()
}

/// The first word on a section counts.
fn merges<'a>(program: &Program<'a>) -> HashMap<&'a [u8], &'a [u8]> {
    let stated = program.store.keep_names(program.options.merges.iter().flat_map(|(from, to)| [&**from, &**to]));
    let stated = stated.as_chunks().0.iter().map(|&[from, to]| (from, to));
    // GNU dlltool's delay libraries write to their own slots.
    let constants = TO_CONSTANTS.into_iter().chain((!is_mingw(program.plan)).then_some(&b".idata"[..]));
    let usual = constants.map(|from| (from, &b".rdata"[..])).chain([(&b".bss"[..], &b".data"[..])]);
    stated.chain(usual).collect::<Vec<_>>().into_iter().rev().collect()
}

fn section_of<'a>(merges: &HashMap<&'a [u8], &'a [u8]>, stem: &'a [u8]) -> Result<&'a [u8]> {
    let chain = std::iter::successors(Some(stem), |name| merges.get(name).copied().filter(|next| next != name));
    let last = chain.take(MAX_NESTING + 1).enumerate().last().filter(|&(steps, _)| steps < MAX_NESTING);
    last.map(|(_, name)| name)
        .ok_or_else(|| Error::usage(Problem::new(format!("{} is merged in a circle", text(stem)), "remove a /MERGE")))
}

type Ends<'a> = Vec<((&'a [u8], &'a [u8]), [AtomId; 2])>;

impl<'a> Section<'a> {
    fn new(
        program: &Program<'a>,
        name: &'a [u8],
        mut groups: Vec<Group<'_, 'a>>,
        padding: Option<AtomId>,
        rules: &[&SectionRule],
    ) -> Result<(Self, Ends<'a>)> {
        let paths = groups.iter().filter(|it| it.key.stem == imports::STEM).map(|it| it.object.file.path);
        let archives: IndexSet<_, RandomState> = paths.collect();
        groups.sort_by_cached_key(|Group { object, key, .. }| {
            // The members of a long import library are named so that a DLL's head, entries and tail sort in order.
            let import =
                (key.stem == imports::STEM).then(|| (archives.get_index_of(object.file.path), object.file.member));
            (key.stem == b".bss", key.stem != name, *key, import)
        });
        let ends =
            groups.chunk_by(|a, b| a.key == b.key).filter(|same| !InputSection::is_ordinary_stem(same[0].key.stem));
        let ends = ends.filter_map(|same| {
            let (first, last) = (same.first()?, same.last()?);
            Some(((first.key.stem, first.key.suffix), [first.members.first()?.atom, last.members.last()?.atom]))
        });
        let (ends, is_debug, mut flags) = (ends.collect(), groups[0].is_debug, flags(name, &groups));
        let mut members = Vec::with_capacity(groups.iter().map(|group| group.members.len()).sum());
        groups.into_iter().for_each(|group| members.extend(group.members));
        if let Some(padding) = padding.filter(|_| flags.contains(pe::IMAGE_SCN_MEM_EXECUTE)) {
            members = pad_functions(program, members, padding);
        }

        let atoms = || members.iter().map(|member| program.atom(member.atom));
        let is_pool = is_debug && matches!(name, b".debug_str" | b".debug_line_str");
        let pool = match is_pool && atoms().all(|atom| atom.relocations.is_empty()) {
            true => merge(&atoms().map(|atom| atom.bytes).collect::<Vec<_>>(), Unit::Strings(1), 1)?,
            false => Vec::new(),
        };
        members.iter_mut().zip(&pool).for_each(|(member, merged)| member.size = merged.size.into());
        let (size, mut align) = pack(&text(name), &mut members)?;
        for rule in rules {
            (flags, align) = (flags.without(rule.clear).with(rule.set), align.max(Align::of(rule.align.into())));
        }
        let (thunks, is_thread_local) = (Thunks::new(JUMP_SIZE), name == TEMPLATE);
        Ok((
            Self { name, flags, is_debug, is_thread_local, members, pool, thunks, size, align, address: 0, number: 0 },
            ends,
        ))
    }

    fn rank(&self) -> u8 {
        match self.name {
            _ if self.is_debug => 9,
            b".text" => 0,
            _ if self.flags.contains(pe::IMAGE_SCN_MEM_EXECUTE) => 1,
            b".rdata" => 2,
            b".data" => 3,
            b".pdata" => 4,
            linker_defined::LAST_SECTION => 6,
            // Tools that edit resources move whatever follows them.
            b".rsrc" => 7,
            _ if self.flags.contains(pe::IMAGE_SCN_MEM_DISCARDABLE) => 8,
            _ => 5,
        }
    }
}

/// What is merged into a section takes on that section's access.
fn flags(name: &[u8], groups: &[Group<'_, '_>]) -> SectionFlags {
    let join = |all: SectionFlags, group: &Group<'_, '_>| all | group.flags;
    let own = groups.iter().filter(|group| group.key.stem == name).fold(SectionFlags(0), join);
    let flags = match name {
        _ if groups[0].is_debug => DISCARDABLE,
        b".text" => own | CODE,
        b".rdata" => own | CONSTANT,
        b".data" => own | DATA,
        _ if own.0 == 0 => groups.iter().fold(own, join),
        _ => own,
    };
    let flags = flags | SectionFlags(groups[0].key.apart);
    let has_bytes = flags.intersects(pe::IMAGE_SCN_CNT_CODE | pe::IMAGE_SCN_CNT_INITIALIZED_DATA);
    if has_bytes { flags.without(ZEROS) } else { flags }
}
