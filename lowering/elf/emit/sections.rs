//! The names, headers and groups of the object's own sections.

use std::borrow::Cow;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use object::elf::{self, SectionFlags, SectionType};
use object::write::elf::SectionHeader;

use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::section::Merge;
use crate::model::object::symbol::{Equate, Section, SectionKind, SymbolKind, Visibility};
use crate::model::target::Arch;

/// x86-64's flag for data that only the wider code models reach.
const LARGE: SectionFlags = SectionFlags(0x1000_0000);

pub fn header(sh_type: SectionType, sh_flags: SectionFlags, sh_addralign: u64) -> SectionHeader {
    SectionHeader { sh_type, sh_flags, sh_addralign, ..SectionHeader::default() }
}

/// A section's name, or its start if the producer gave none; and its header.
#[inline]
pub fn describe(section: &Section, arch: Arch) -> (Cow<'_, str>, SectionHeader) {
    let (stem, flags) = match section.kind {
        SectionKind::Code => (".text", elf::SHF_EXECINSTR),
        SectionKind::Data => (".data", elf::SHF_WRITE),
        SectionKind::Rodata if section.holds_addresses() => (".data.rel.ro", elf::SHF_WRITE),
        SectionKind::Rodata | SectionKind::Unloaded | SectionKind::Note => (".rodata", SectionFlags(0)),
        SectionKind::Zeroed => (".bss", elf::SHF_WRITE),
        SectionKind::ThreadData => (".tdata", elf::SHF_WRITE | elf::SHF_TLS),
        SectionKind::ThreadZeroed => (".tbss", elf::SHF_WRITE | elf::SHF_TLS),
    };
    let kind = if section.kind.is_zeroed() { elf::SHT_NOBITS } else { elf::SHT_PROGBITS };
    let usual = SectionHeader { sh_size: section.size(), ..header(kind, elf::SHF_ALLOC | flags, section.align) };
    if section.traits.is_some() { with_traits(section, arch, stem, usual) } else { (stem.into(), usual) }
}

fn with_traits<'s>(
    section: &'s Section,
    arch: Arch,
    stem: &'static str,
    mut header: SectionHeader,
) -> (Cow<'s, str>, SectionHeader) {
    let traits = section.traits();
    if section.kind == SectionKind::Unloaded {
        header.sh_flags = SectionFlags(0);
    } else if section.is_kept() {
        header.sh_flags.insert(elf::SHF_GNU_RETAIN);
    }
    if let Some(merge) = traits.merge {
        let strings = if matches!(merge, Merge::Strings(_)) { elf::SHF_STRINGS } else { SectionFlags(0) };
        (header.sh_flags, header.sh_entsize) = (header.sh_flags | elf::SHF_MERGE | strings, merge.unit().into());
    }
    let Some(name) = &traits.name else {
        let name = match traits.merge {
            Some(Merge::Strings(unit)) => format!("{stem}.str{unit}.{}", section.align).into(),
            Some(Merge::Constants(unit)) => format!("{stem}.cst{unit}").into(),
            None => stem.into(),
        };
        return (name, header);
    };
    // Assemblers take a section's type from its name in the same way.
    let is = |family: &str| name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    header.sh_type = match section.kind {
        SectionKind::Note => elf::SHT_NOTE,
        SectionKind::Unloaded if is(".note") && name != ".note.GNU-stack" => elf::SHT_NOTE,
        SectionKind::Unloaded if is(".riscv.attributes") => elf::SHT_RISCV_ATTRIBUTES,
        SectionKind::Data | SectionKind::Rodata if is(".init_array") => elf::SHT_INIT_ARRAY,
        SectionKind::Data | SectionKind::Rodata if is(".fini_array") => elf::SHT_FINI_ARRAY,
        SectionKind::Data | SectionKind::Rodata if is(".preinit_array") => elf::SHT_PREINIT_ARRAY,
        _ => header.sh_type,
    };
    if arch == Arch::X86_64 && [".ldata", ".lrodata", ".lbss", ".ltext"].into_iter().any(is) {
        header.sh_flags.insert(LARGE);
    }
    (name.into(), header)
}

/// The names whose bounds the object uses, though it puts nothing there. Each gets an empty section, since linkers
/// define `__start_NAME` only for a section that exists.
pub fn only_bounded(object: &Object) -> IndexSet<&str, RandomState> {
    let bounded = object.equates.values().filter_map(|equate| match equate {
        Equate::Start(name) | Equate::End(name) => Some(&**name),
        Equate::Absolute(_) | Equate::Alias(_) => None,
    });
    let mut names: IndexSet<_, _> = bounded.collect();
    if !names.is_empty() {
        object.sections.iter().filter_map(|it| it.traits().name.as_deref()).for_each(|it| _ = names.swap_remove(it));
    }
    names
}

/// The section groups, each known by its signature symbol.
///
/// A section with an interposable function is a group by itself, though no COMDAT. Calls between neutral objects skip
/// the PLT unless their target lies in a group, and any linker's `-r` keeps that mark.
pub struct Groups {
    /// The ELF section numbers of each group's members so far.
    pub members: IndexMap<SymbolId, Vec<u32>, RandomState>,
    interposable: HashMap<usize, SymbolId>,
}

impl Groups {
    pub fn new(object: &Object) -> Self {
        let leaders = object.sections.iter().filter_map(|section| section.comdat);
        let mut groups =
            Self { members: leaders.map(|leader| (leader, Vec::new())).collect(), interposable: HashMap::default() };
        for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.visibility == Visibility::Interposable) {
            if let Some(place) = symbol.place.filter(|place| object.sections[place.section].comdat.is_none())
                && symbol.kind == SymbolKind::Function
            {
                groups.members.insert(*groups.interposable.entry(place.section).or_insert(id), Vec::new());
            }
        }
        groups
    }

    /// The members of the group that a section is in, if any.
    #[inline]
    pub fn of(&mut self, index: usize, section: &Section) -> Option<&mut Vec<u32>> {
        let signature = section.comdat.or_else(|| self.interposable.get(&index).copied())?;
        self.members.get_mut(&signature)
    }
}
