//! What sections' names mean: which output section an input section joins, and where that lies in the image.
//!
//! ELF itself gives most names no meaning. By convention, a compiler that puts each function or variable in a section
//! of its own appends its name (`.text.main`), and the linker strips it again. GNU ld keeps these rules in its default
//! linker script. Here they are `STEMS`, for the names, and `Zone`, for the order.

use object::elf::{self, SectionType};

use super::regions;
use super::sections::Section;
use crate::lowering::elf::read::sections::InputSection;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::pack::Member;
use crate::lowering::link::placement::SectionId;

/// An input section joins the first of these that is its name, or that its name starts with before a dot:
/// `.text.main` joins `.text`. So `.data.rel.ro` has to come before `.data`.
///
/// Beside each is its abbreviation, if any, in the names that came before COMDAT groups: `.gnu.linkonce.t.main`.
const STEMS: &[(&str, Option<&str>)] = &[
    (".text", Some("t.")),
    (".rodata", Some("r.")),
    (".data.rel.ro", Some("d.rel.ro.")),
    (".data", Some("d.")),
    (".bss.rel.ro", None),
    (".bss", Some("b.")),
    (".gcc_except_table", None),
    (".tdata", Some("td.")),
    (".tbss", Some("tb.")),
    (".init_array", None),
    (".fini_array", None),
    (".preinit_array", None),
    (".ctors", None),
    (".dtors", None),
    (".ltext", None),
    (".lrodata", Some("lr.")),
    (".ldata", Some("l.")),
    (".lbss", Some("lb.")),
    (".srodata", None),
    (".sdata", Some("s.")),
    (".sbss", Some("sb.")),
];

/// RELRO: the loader relocates these, and then makes them read-only.
const RELRO: &[&str] =
    &[".data.rel.ro", ".bss.rel.ro", ".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors", ".jcr"];

/// The name and type of the input section's output section, and its sort key there (a constructor's priority).
#[inline]
pub fn home<'a>(program: &Program<'_>, atom: &InputSection<'a>) -> (&'a [u8], SectionType, u32) {
    let (name, kind, order) = usual_home(atom);
    match &program.layout_file {
        Some(layout) if atom.is(elf::SHF_ALLOC) => (regions::home(layout, atom, name), kind, order),
        _ => (name, kind, order),
    }
}

pub fn is_stem(name: &[u8]) -> bool {
    STEMS.iter().any(|(stem, _)| stem.as_bytes() == name)
}

/// Like `home`, with no layout file.
#[inline]
pub fn usual_home<'a>(atom: &InputSection<'a>) -> (&'a [u8], SectionType, u32) {
    let split = |&(stem, _): &(&'static str, _)| match atom.name.strip_prefix(stem.as_bytes())? {
        [] => Some((stem, &[][..])),
        [b'.', rest @ ..] => Some((stem, rest)),
        _ => None,
    };
    let Some((stem, rest)) = atom.is(elf::SHF_ALLOC).then(|| STEMS.iter().find_map(split)).flatten() else {
        return (linkonce_home(atom.name).unwrap_or(atom.name), atom.kind, Member::UNRANKED);
    };
    let priority = || str::from_utf8(rest).ok()?.parse::<u16>().ok();
    let (name, kind, priority) = match stem {
        ".init_array" => (stem, elf::SHT_INIT_ARRAY, priority()),
        ".fini_array" => (stem, elf::SHT_FINI_ARRAY, priority()),
        ".preinit_array" => (stem, elf::SHT_PREINIT_ARRAY, None),
        // `.ctors` and `.dtors` run in the opposite direction to the arrays, and so do their priorities.
        ".ctors" if atom.is_old_style_list() => (".init_array", elf::SHT_INIT_ARRAY, priority().map(|it| !it)),
        ".dtors" if atom.is_old_style_list() => (".fini_array", elf::SHT_FINI_ARRAY, priority().map(|it| !it)),
        _ => (stem, atom.kind, None),
    };
    (name.as_bytes(), kind, priority.map_or(Member::UNRANKED, u32::from))
}

fn linkonce_home(name: &[u8]) -> Option<&'static [u8]> {
    let rest = name.strip_prefix(b".gnu.linkonce.")?;
    let mut all = STEMS.iter().chain(&[(".debug_info", Some("wi."))]);
    all.find(|(_, short)| short.is_some_and(|it| rest.starts_with(it.as_bytes()))).map(|(stem, _)| stem.as_bytes())
}

/// The parts of an image, in their usual order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    /// In a relocatable object, a group comes before its members.
    Groups,
    /// `.interp` and the notes lie in the first page, which a core file keeps.
    Interpreter,
    Notes,
    LoaderTables,
    Constants,
    Frames,
    Code,
    ThreadData,
    ThreadZeros,
    Relro,
    RelroZeros,
    RelroPadding,
    Data,
    Zeros,
    /// The large code model's sections come last, so that they push nothing else out of 32-bit reach.
    LargeZeros,
    LargeConstants,
    LargeCode,
    LargeData,
    Unloaded,
}

impl Zone {
    pub fn of(program: &Program<'_>, id: SectionId, section: &Section<'_>) -> Self {
        let pick = |filled, zeroed| if section.is_zeroed() { zeroed } else { filled };
        let is_large = section.is(program.machine.large);
        match Synthetic::of(id) {
            _ if section.kind == elf::SHT_GROUP => Self::Groups,
            _ if !section.is(elf::SHF_ALLOC) => Self::Unloaded,
            _ if section.name == b".interp" => Self::Interpreter,
            Some(Synthetic::GotPlt) if !program.binds_now() => Self::Data,
            Some(synthetic) => Self::of_synthetic(synthetic),
            None if section.is(elf::SHF_TLS) => pick(Self::ThreadData, Self::ThreadZeros),
            None if section.is(elf::SHF_EXECINSTR) && is_large => Self::LargeCode,
            None if section.is(elf::SHF_EXECINSTR) => Self::Code,
            None if section.is(elf::SHF_WRITE) && is_large => pick(Self::LargeData, Self::LargeZeros),
            None if section.is(elf::SHF_WRITE) && RELRO.iter().any(|name| name.as_bytes() == section.name) => {
                pick(Self::Relro, Self::RelroZeros)
            }
            None if section.is(elf::SHF_WRITE) => pick(Self::Data, Self::Zeros),
            None if section.kind == elf::SHT_NOTE => Self::Notes,
            None if is_large => Self::LargeConstants,
            None => Self::Constants,
        }
    }

    fn of_synthetic(section: Synthetic) -> Self {
        use Synthetic::*;
        match section {
            Interpreter => Self::Interpreter,
            Properties | BuildId => Self::Notes,
            SysvHash | GnuHash | DynSym | DynStr | VerSym | VerDef | VerNeed | RelaDyn | RelaPlt | RelrDyn => {
                Self::LoaderTables
            }
            EhFrameHdr | EhFrame | SFrame => Self::Frames,
            Plt | PltSec => Self::Code,
            Dynamic | Got | GotPlt => Self::Relro,
            BssRelRo => Self::RelroZeros,
            RelroPadding => Self::RelroPadding,
            DynBss => Self::Zeros,
            StackNote => Self::Unloaded,
        }
    }

    pub fn is_relro(self) -> bool {
        (Self::ThreadData..=Self::RelroPadding).contains(&self)
    }
}
