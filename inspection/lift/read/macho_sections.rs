//! What each of a Mach-O object's sections is, and how it divides into atoms.

use std::ops::Range;

use object::macho::{self, Nlist64, Section64, SectionFlags};
use object::read::macho::Section as _;
use object::{LittleEndian, LittleEndian as LE};

use super::shared::{debug_role, read_record, section_name};
use crate::inspection::lift::faults::{Omissions, damaged, refused};
use crate::inspection::lift::input::{Home, Hooks, Input, Role, Section};
use crate::lowering::constant_time::MARK;
use crate::lowering::macho::read::atoms::{is_code, is_zeroed};
use crate::lowering::macho::read::dwarf::SECTIONS;
use crate::lowering::macho::read::object::RECORD;
use crate::model::error::Result;
use crate::model::object::section::Merge;
use crate::model::object::symbol::SectionKind;
use crate::model::target::{System, Target};

/// A section of the file.
pub struct Divided<'a> {
    /// It has the bytes and the addresses of all its atoms.
    pub whole: Section<'a>,
    pub relocations: &'a [macho::Relocation<LittleEndian>],
    /// Whether it holds the descriptors of thread-locals.
    pub holds_descriptors: bool,
    /// Its atoms in `Input::sections`. There is at least one.
    pub atoms: Range<usize>,
}

impl Divided<'_> {
    pub fn address(&self) -> u64 {
        self.whole.address.unwrap_or(0)
    }

    /// The atom that holds an address, or else the nearest, and the address's offset from its start.
    pub fn locate(&self, input: &Input<'_>, address: u64) -> (usize, i64) {
        let atoms = &input.sections[self.atoms.clone()];
        let start = |atom: &Section<'_>| atom.address.unwrap_or(0);
        let index = atoms.partition_point(|atom| start(atom) as i64 <= address as i64).saturating_sub(1);
        (self.atoms.start + index, address.wrapping_sub(start(&atoms[index])) as i64)
    }

    pub fn home_of(&self, input: &Input<'_>, address: u64) -> Option<Home> {
        let (section, offset) = self.locate(input, address);
        (address.checked_sub(self.address())? <= self.whole.size).then_some(Home::At { section, offset: offset as u64 })
    }
}

/// Adds a section's atoms to the input. `symbols` are those in it, if it may be cut at them.
pub fn read<'a>(
    input: &mut Input<'a>,
    header: &'a Section64<LittleEndian>,
    file: &'a [u8],
    symbols: &[&Nlist64<LittleEndian>],
    to: Option<Target>,
    omitted: &mut Omissions,
) -> Result<Divided<'a>> {
    let (segment, name) = (section_name(header.segment_name())?, section_name(header.name())?);
    let (flags, address, size) = (header.flags.get(LE), header.addr.get(LE), header.size.get(LE));
    let wrong = |problem: &str| damaged(format_args!("the section {segment},{name} {problem}"));
    if size > u32::MAX.into() || address > 1 << 48 {
        return Err(wrong("lies past the limit of 4 GiB"));
    }
    let contents = file.get(header.offset.get(LE) as usize..).and_then(|rest| rest.get(..size as usize));
    let bytes =
        if is_zeroed(flags) || size == 0 { &[] } else { contents.ok_or_else(|| wrong("lies past the file's end"))? };
    if name == RECORD {
        read_record(input, bytes, System::Darwin, to)?;
    }
    let mut whole = describe(segment, name, flags, bytes, omitted)?;
    (whole.address, whole.size) = (Some(address), size);
    whole.align = 1u64.checked_shl(header.align.get(LE)).ok_or_else(|| wrong("has no valid alignment"))?;

    let starts = symbols.iter().filter(|sym| !sym.n_desc.get(LE).contains(macho::N_ALT_ENTRY));
    // A program walks a section of its own from end to end. It is cut only where a link has to choose among copies.
    let has_copies = symbols.iter().any(|sym| sym.n_desc.get(LE).contains(macho::N_WEAK_DEF));
    let mut cuts: Vec<_> = match () {
        () if whole.hooks.is_some() => (0..size).step_by(8).collect(),
        () if !whole.is_content() || whole.merge.is_some() || whole.own_name.is_some() && !has_copies => Vec::new(),
        () => starts.map(|sym| sym.n_value.get(LE).wrapping_sub(address)).filter(|&at| at < size).collect(),
    };
    cuts.push(0);
    cuts.sort_unstable();
    cuts.dedup();
    let first = input.sections.len();
    for (&start, &end) in cuts.iter().zip(cuts[1..].iter().chain([&size])) {
        let bytes = bytes.get(start as usize..end as usize).unwrap_or_default().into();
        let align = 1 << (start | whole.align).trailing_zeros();
        input.sections.push(Section {
            address: Some(address + start),
            size: end - start,
            align,
            bytes,
            ..whole.clone()
        });
    }
    let relocations = header.relocations(LE, file).map_err(|_| wrong("has relocations past the file's end"))?;
    let holds_descriptors = flags.typ() == macho::S_THREAD_LOCAL_VARIABLES;
    Ok(Divided { whole, relocations, holds_descriptors, atoms: first..input.sections.len() })
}

fn describe<'a>(
    segment: &str,
    name: &'a str,
    flags: SectionFlags,
    bytes: &'a [u8],
    omitted: &mut Omissions,
) -> Result<Section<'a>> {
    let role = match (segment, name) {
        ("__DWARF", _) => {
            let known = SECTIONS.iter().find(|(_, own)| *own == name);
            known.and_then(|(id, _)| debug_role(id.name(), omitted)).unwrap_or(Role::Dropped)
        }
        ("__LD", "__compact_unwind") | ("__TEXT", "__eh_frame") => Role::Unwind,
        ("__LD" | "__LLVM", _) | (_, "__llvm_addrsig" | MARK) => Role::Dropped,
        _ if flags.contains(macho::S_ATTR_DEBUG) || flags.typ() == macho::S_THREAD_LOCAL_VARIABLES => Role::Dropped,
        ("__TEXT", "__gcc_except_tab") => Role::OnDemand,
        _ => Role::Stated,
    };
    let kind = match flags.typ() {
        macho::S_THREAD_LOCAL_REGULAR => SectionKind::ThreadData,
        macho::S_THREAD_LOCAL_ZEROFILL => SectionKind::ThreadZeroed,
        _ if is_zeroed(flags) => SectionKind::Zeroed,
        _ if is_code(flags) || (segment, name) == ("__TEXT", "__text") => SectionKind::Code,
        _ if segment == "__TEXT" || name == "__const" => SectionKind::Rodata,
        _ => SectionKind::Data,
    };
    let mut section = Section::new(name, role, kind, bytes);
    if role != Role::Stated {
        return Ok(section);
    }
    let list = |are_destructors| Some(Hooks { are_destructors, priority: None, is_reversed: false });
    let (spelling, merge, hooks) = match flags.typ() {
        macho::S_REGULAR | macho::S_COALESCED => ("regular", None, None),
        macho::S_ZEROFILL => ("zerofill", None, None),
        macho::S_THREAD_LOCAL_REGULAR | macho::S_THREAD_LOCAL_ZEROFILL => return Ok(section),
        macho::S_CSTRING_LITERALS => ("cstring_literals", Some(Merge::Strings(1)), None),
        macho::S_4BYTE_LITERALS => ("4byte_literals", Some(Merge::Constants(4)), None),
        macho::S_8BYTE_LITERALS => ("8byte_literals", Some(Merge::Constants(8)), None),
        macho::S_16BYTE_LITERALS => ("16byte_literals", Some(Merge::Constants(16)), None),
        macho::S_LITERAL_POINTERS => ("literal_pointers", None, None),
        macho::S_INTERPOSING => ("interposing", None, None),
        macho::S_MOD_INIT_FUNC_POINTERS => ("mod_init_funcs", None, list(false)),
        macho::S_MOD_TERM_FUNC_POINTERS => ("mod_term_funcs", None, list(true)),
        other => {
            return Err(refused(format_args!("{segment},{name} is of the type {other:?}, which cannot be stated")));
        }
    };
    (section.merge, section.hooks) = (merge.filter(|_| kind == SectionKind::Rodata), hooks);
    section.kept = flags.contains(macho::S_ATTR_NO_DEAD_STRIP);
    let is_identifier =
        !name.starts_with("__") && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    section.own_name = match (segment, name) {
        ("__TEXT" | "__DATA" | "__DATA_CONST", _) if ORDINARY.contains(&name) => None,
        ("__DATA", _) if is_identifier && spelling == "regular" && kind == SectionKind::Data => Some(name.into()),
        _ => Some(format!("{segment},{name},{spelling}")),
    };
    Ok(section)
}

/// The names that say no more than a section's kind does.
const ORDINARY: &[&str] = &[
    "__text",
    "__StaticInit",
    "__text_startup",
    "__text_cold",
    "__text_hot",
    "__text_exit",
    "__textcoal_nt",
    "__const",
    "__const_coal",
    "__cstring",
    "__literal4",
    "__literal8",
    "__literal16",
    "__data",
    "__datacoal_nt",
    "__static_data",
    "__bss",
    "__common",
];
