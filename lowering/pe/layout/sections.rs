//! PE's output sections: which atoms each holds, and in what order.

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use indexmap::{IndexMap, IndexSet};
use object::pe::{self, SectionFlags};

use super::placement::{apart, merges, rank, section_of};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::merge::Unit;
use crate::lowering::link::order::Ranks;
use crate::lowering::link::pack::{Align, Member};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::sections::{self, OutputSection, OutputSections, end_to_end, gather};
use crate::lowering::pe::read::object::Object;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, Class, DATA, DISCARDABLE, Edge, InputSection};
use crate::lowering::pe::symbols::program::{Program, Symbol, is_mingw};
use crate::lowering::pe::synthetic::imports;
use crate::lowering::plan::pe::SectionRule;
use crate::model::error::Result;
use crate::tls::pe::TEMPLATE;

/// The flags of an input section that an image's section header repeats.
const KEPT: SectionFlags = SectionFlags(0xfe00_00e0);
const ZEROS: SectionFlags = pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA;

/// A thunk leads to a symbol plus an addend.
pub type Thunk = (Symbol, i64);
pub type Section<'a> = OutputSection<'a, Header<'a>, Thunk>;
/// The loaded sections, and then the debug sections.
pub type Sections<'a> = OutputSections<'a, Header<'a>, Thunk>;

pub struct Header<'a> {
    pub flags: SectionFlags,
    pub is_debug: bool,
    pub is_thread_local: bool,
    /// The section's RVA.
    pub address: u64,
    /// The section number, from 1. An empty section has no header, and takes the number of the section before it.
    pub number: u16,
    /// The first and the last atom of each group, bar those of ordinary code and data.
    ends: Vec<(Key<'a>, [AtomId; 2])>,
}

/// Atoms with equal keys form a `Group`. Within an output section, the groups of one stem lie in the keys' order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key<'a> {
    stem: &'a [u8],
    edge: Edge,
    suffix: &'a [u8],
    /// The attributes that set these atoms apart, in a section of their own.
    apart: u32,
    is_debug: bool,
}

/// The atoms with one `Key`, and the union of their flags.
type Group<'a> = sections::Group<Key<'a>, SectionFlags>;

impl<'a> Sections<'a> {
    /// `padding` goes before each function.
    pub fn gather(program: &Program<'a>, ranks: &Ranks, padding: Option<AtomId>) -> Result<Self> {
        let mut rules = HashMap::<_, Vec<_>>::new();
        program.options.section_rules.iter().for_each(|rule| rules.entry(rule.name.as_bytes()).or_default().push(rule));
        let merges = merges(program);
        let mut by_section = IndexMap::<_, Vec<_>, RandomState>::default();
        for group in gather(&program.objects, |object| choose(program, object), |all, flags| *all |= *flags) {
            let Key { stem, is_debug, apart, .. } = group.key;
            let name = if is_debug { stem } else { section_of(&merges, stem)? };
            by_section.entry((name, is_debug, apart)).or_default().push(group);
        }
        by_section.sort_by_key(|&(.., apart), _| apart);
        let mut list = try_map(Vec::from_iter(by_section), |((name, ..), groups)| {
            build(program, name, groups, ranks, padding, rules.get(name).map_or(&[], Vec::as_slice))
        })?;
        list.sort_by_key(|section| (rank(section.name, section.flags, section.is_debug), section.name));
        Ok(Self::new(list, program.atom_counts()))
    }

    /// The first and the last of the atoms with this name.
    pub fn ends(&self, name: &'a [u8]) -> Option<[AtomId; 2]> {
        let name = InputSection::new(name, DATA, 1, &[]).split_name();
        let mut all = self.list.iter().flat_map(|section| &section.ends);
        all.rfind(|(key, _)| (key.stem, key.suffix) == name).map(|&(_, ends)| ends)
    }
}

fn choose<'a>(
    program: &Program<'a>,
    object: &Object<'a>,
) -> impl Iterator<Item = (Key<'a>, SectionFlags, [Member; 1])> {
    let is_mingw = is_mingw(program.plan);
    object.atoms().filter(|(_, atom)| atom.is_placed()).map(move |(id, atom)| {
        let ((stem, suffix), is_debug) = (atom.split_name(), atom.class == Class::Debug);
        // MinGW's compilers name a COMDAT section after its symbol, as in `.text$f`. That suffix implies no order.
        let is_named_for_symbol = is_mingw && atom.is(pe::IMAGE_SCN_LNK_COMDAT) && InputSection::is_ordinary_stem(stem);
        let suffix = if is_debug || is_named_for_symbol { &[] } else { suffix };
        let key = Key { stem, edge: atom.edge, suffix, apart: apart(stem, atom.flags).0, is_debug };
        (key, atom.flags & KEPT, [Member::new(id, atom.size.into(), atom.align)])
    })
}

fn pad_functions(program: &Program<'_>, members: Vec<Member>, atom: AtomId) -> Vec<Member> {
    let padding = Member::new(atom, program.atom(atom).size.into(), Align::BYTE);
    let is_function = |it: &Member| it.size != 0 && it.atom.object != atom.object && program.atom(it.atom).is_code();
    let before = |member: &Member| is_function(member).then_some(Member { order: member.order, ..padding });
    members.into_iter().flat_map(|member| before(&member).into_iter().chain([member])).collect()
}

/// Joins the groups of one output section.
fn build<'a>(
    program: &Program<'a>,
    name: &'a [u8],
    mut groups: Vec<Group<'a>>,
    ranks: &Ranks,
    padding: Option<AtomId>,
    rules: &[&SectionRule],
) -> Result<Section<'a>> {
    groups.sort_by_key(|Group { key, .. }| (key.stem == b".bss", key.stem != name, *key));
    sort_imports(program, &mut groups);
    let listed = groups.iter().filter(|group| !InputSection::is_ordinary_stem(group.key.stem));
    let ends = listed.filter_map(|it| Some((it.key, [it.members.first()?.atom, it.members.last()?.atom]))).collect();
    let (is_debug, flags) = (groups[0].key.is_debug, flags(name, &groups));
    let members = end_to_end(groups.into_iter().map(|group| group.members).collect());

    let header = Header { flags, is_debug, is_thread_local: name == TEMPLATE, address: 0, number: 0, ends };
    let mut section = Section::new(name, header, members);
    section.rearrange(&program.folds, ranks);
    if let Some(padding) = padding.filter(|_| flags.contains(pe::IMAGE_SCN_MEM_EXECUTE)) {
        section.members = pad_functions(program, std::mem::take(&mut section.members), padding);
    }
    let holds_strings = is_debug && matches!(name, b".debug_str" | b".debug_line_str");
    if holds_strings && section.members.iter().all(|member| program.atom(member.atom).relocations.is_empty()) {
        section.members.iter_mut().for_each(|member| member.order = Member::MERGEABLE);
        section.merge(|atom| (Unit::Strings(1), program.atom(atom).bytes))?;
    }
    section.pack()?;
    for rule in rules {
        section.flags = section.flags.without(rule.clear).with(rule.set);
        section.align = section.align.max(Align::of(rule.align.into()));
    }
    Ok(section)
}

/// Sorts each part of the import table by archive, in order of first use, and then by member's name: the members of a
/// long import library are named so that a DLL's head, entries and tail sort in that order.
fn sort_imports(program: &Program<'_>, groups: &mut [Group<'_>]) {
    let parts: Vec<_> = groups.iter_mut().filter(|group| group.key.stem == imports::STEM).collect();
    let mut atoms: Vec<_> = parts.iter().flat_map(|group| &group.members).map(|member| member.atom).collect();
    atoms.sort_unstable();
    let archives: IndexSet<_, RandomState> = atoms.into_iter().map(|atom| program.object(atom).file.path).collect();
    for group in parts {
        group.members.sort_by_cached_key(|member| {
            let file = program.object(member.atom).file;
            (archives.get_index_of(file.path), file.member)
        });
    }
}

/// An output section's flags. Groups that are merged in from other stems do not change its permissions.
fn flags(name: &[u8], groups: &[Group<'_>]) -> SectionFlags {
    let join = |all: SectionFlags, group: &Group<'_>| all | group.header;
    let own = groups.iter().filter(|group| group.key.stem == name).fold(SectionFlags(0), join);
    let flags = match name {
        _ if groups[0].key.is_debug => DISCARDABLE,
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
