//! Refuses records that contradict each other. A problem is a phrase, to which the caller adds the place.

mod debug;
mod frame;
mod linkage;
mod rules;
mod steps;
mod storage;
mod types;
pub mod wasm;

use std::collections::HashSet;

pub use self::debug::{defined, description, global, lines, unit};
pub use self::frame::frame;
pub use self::linkage::{alias, difference, equate};
pub use self::storage::Site;
pub use self::types::{completion, generics, holder, member, ty, value};
pub use self::wasm::signature;
use super::Object;
use super::ids::SymbolId;
use super::instruction::{instruction, x86_immediate};
use super::register::Machine;
use super::reloc::{Refers, Reloc, Relocation};
use super::symbol::{Binding, Import, Library, Place, Section, SectionKind, Splice, Symbol, SymbolKind};
use crate::model::error::{Error, Problem, Result};
use crate::model::export::{Export, Exported};
use crate::model::field::Around;
use crate::model::limits::MAX_ALIGNMENT;
use crate::model::target::Arch;

pub type Checked = Result<(), Problem>;

const MAX_ZEROS: u64 = 1 << 40;

/// Returns the problem unless the condition holds. A second literal is the way out.
macro_rules! require {
    ($condition:expr, $what:literal, $way_out:literal $(,)?) => {
        if !$condition {
            return Err($crate::model::error::problem!($what, $way_out));
        }
    };
    ($condition:expr, $($problem:tt)+) => {
        if !$condition {
            return Err(format!($($problem)+).into());
        }
    };
}
use require;

pub fn text(text: &str) -> Checked {
    require!(!text.contains('\0'), "a name or a text holds a NUL, which no format can state");
    Ok(())
}

pub fn name(name: &str) -> Checked {
    require!(!name.is_empty(), "a name is empty");
    text(name)
}

pub fn source(object: &Object, file: &str, contents: &str) -> Checked {
    name(file)?;
    require!(object.sources.get(file).is_none_or(|old| old == contents), "it has two texts", "keep one");
    text(contents)
}

pub fn least_align(arch: Arch, kind: SectionKind) -> u64 {
    if kind == SectionKind::Code { Machine::of(arch).instruction_align.into() } else { 1 }
}

pub fn undefined(symbol: &Symbol) -> Checked {
    require!(symbol.place.is_none() && !symbol.generated, "it is defined twice", "rename one");
    require!(symbol.import.is_none(), "it is both imported and defined", "rename the definition");
    Ok(())
}

pub fn import(symbol: &Symbol, import: &Import) -> Checked {
    require!(symbol.place.is_none() && !symbol.generated, "it is both imported and defined", "rename the definition");
    require!(symbol.import.as_ref().is_none_or(|old| old == import), "it is imported from two libraries or versions");
    importable(true, symbol.binding, symbol.hidden)?;
    if let Library::Named(library) = &import.library {
        name(library)?;
    }
    import.version.as_deref().map_or(Ok(()), name)
}

pub fn importable(is_imported: bool, binding: Binding, hidden: bool) -> Checked {
    require!(!is_imported || binding != Binding::Local, "it is local, so it cannot be imported");
    require!(!is_imported || !hidden, "it is hidden, so it cannot be imported");
    Ok(())
}

/// A local definition can neither be exported nor name a COMDAT group, and a group's leader has to be in the group.
pub fn visibility(object: &Object, symbol: &Symbol, section: &Section, is_exported: bool, leads: bool) -> Checked {
    let is_local = symbol.binding == Binding::Local;
    require!(!is_local || !is_exported, "it is local, so it cannot be exported", "make it global");
    require!(!is_local || !leads, "it is local, so it cannot name a COMDAT group", "make it global");
    if !leads
        && let Some(id) = section.comdat
        && let Symbol { name, place: Some(place), .. } = object.symbol(id)
    {
        let is_leader = object.sections[place.section].comdat == Some(id);
        require!(is_leader, "{name} names no COMDAT group", "define it with comdat");
    }
    Ok(())
}

pub fn hook(object: &Object, function: SymbolId) -> Checked {
    object.expect(function, SymbolKind::Function)?;
    let Symbol { name, signature, .. } = object.symbol(function);
    let takes_nothing = signature.as_ref().is_none_or(|it| it.parameters().is_empty());
    require!(takes_nothing, "{name} takes parameters, and would get none");
    Ok(())
}

pub fn section(object: &Object, section: &Section) -> Checked {
    let align = section.align;
    let is_allowed = align.is_power_of_two() && align <= MAX_ALIGNMENT;
    require!(is_allowed, "align is {align}, not a power of two up to {MAX_ALIGNMENT}");
    require!(section.zeros <= MAX_ZEROS, "its size is past the limit of {MAX_ZEROS} bytes");
    require!(u32::try_from(section.bytes.len()).is_ok(), "its size is past the limit of {} bytes", u32::MAX);
    section.comdat.map(|leader| object.own(leader)).transpose()?;
    section.relocations.iter().try_for_each(|each| relocation(object, section, each))?;
    section.splices.iter().try_for_each(|each| splice(object, section, each))?;
    if section.traits.is_some() || matches!(section.kind, SectionKind::Unloaded | SectionKind::Note) {
        linkage::traits(object, section)?;
    }
    overlaps(object, section)
}

pub fn relocation(object: &Object, section: &Section, relocation: &Relocation) -> Checked {
    field(object, section, relocation).map_err(|problem| {
        problem.after(format_args!("the {} relocation at offset {}: ", relocation.kind, relocation.offset))
    })
}

fn field(object: &Object, section: &Section, &Relocation { offset, kind, symbol, addend }: &Relocation) -> Checked {
    let (arch, symbol) = (object.arch, object.own(symbol)?);
    let size = kind.size(arch).ok_or_else(|| format!("{arch} has no such kind"))?;
    let (start, length) = (offset as usize, section.bytes.len());
    require!(u64::from(offset) + u64::from(size) <= length as u64, "it runs past the end, at {length} bytes");
    if !kind.is_data() {
        require!(section.kind == SectionKind::Code, "it is for instructions", "data takes abs64, abs32 or rel32");
        require!(offset % u32::from(Machine::of(arch).instruction_align) == 0, "no instruction starts there");
    }
    let (name, refers) = (&symbol.name, kind.refers());
    let thread_local = symbol.kind.is_thread_local();
    if matches!(refers, Refers::ThreadLocal | Refers::ThreadLocalGot) {
        require!(thread_local, "{name} is not a thread-local");
    } else {
        let completes_auipc = matches!(arch, Arch::Riscv64 | Arch::Riscv32) && kind == Reloc::PageOffsetAdd;
        require!(!thread_local || completes_auipc, "{name} is a thread-local", "use tls_access or an accessor");
    }
    let (before, after) = section.bytes.split_at(start);
    if let Err(wanted) = kind.check_instruction(arch, Around { before, after }) {
        require!(arch != Arch::X86_64, "it is for {wanted}, and the code there is not that");
        let found = instruction(&after[..size.into()]);
        return Err(format!("it is for {wanted}, and the code there is {found:#010x}").into());
    }
    if matches!(refers, Refers::Got | Refers::ThreadLocalGot) && !kind.is_data() {
        let immediate = if kind == Reloc::GotPc32 { x86_immediate(before) } else { 0 };
        require!(immediate == 0 || addend == -immediate, "an immediate follows it", "give the addend -{immediate}");
        require!(addend == -immediate, "it takes no addend", "add {addend} to the address once it is loaded");
    }
    let is_wide = size == 8 && kind.is_data();
    require!(is_wide || i32::try_from(addend).is_ok(), "the addend {addend} does not fit its field");
    let is_in_data = |place: Place| object.sections[place.section].kind != SectionKind::Code;
    require!(!kind.is_branch() || !symbol.place.is_some_and(is_in_data), "{name} is a variable, and cannot be called");
    if arch == Arch::Wasm32 {
        require!(!kind.is_data() || section.kind != SectionKind::Code, "it is for data", "code takes i32_const");
        if let Some((instruction, opcodes)) = kind.wasm_opcodes() {
            let follows = section.bytes[..start].last().is_some_and(|opcode| opcodes.contains(opcode));
            require!(follows, "it does not follow the opcode of {instruction}", "give the offset of the operand");
        }
    }
    Ok(())
}

pub fn splice(object: &Object, section: &Section, &Splice { offset, size, variable, .. }: &Splice) -> Checked {
    object.expect(variable, SymbolKind::ThreadLocal)?;
    let length = section.bytes.len() as u64;
    let align = u32::from(Machine::of(object.arch).instruction_align);
    require!(section.kind == SectionKind::Code, "a thread-local access lies in data");
    let end = u64::from(offset) + u64::from(size);
    require!(end <= length, "the thread-local access at offset {offset} runs past the end, at {length} bytes");
    let is_aligned = offset % align == 0 && size % align == 0;
    require!(is_aligned, "the thread-local access at offset {offset} splits an instruction");
    Ok(())
}

/// No two relocations, differences or thread-local accesses cover the same byte.
pub fn overlaps(object: &Object, section: &Section) -> Checked {
    let fields = section.relocations.iter().map(|r| (r.offset, r.kind.size(object.arch).map_or(0, u32::from)));
    let spans = fields.chain(section.splices.iter().map(|splice| (splice.offset, splice.size)));
    let differences = section.traits().differences.iter();
    let spans = spans.chain(differences.map(|it| (it.offset, it.size(&section.bytes).map_or(0, u32::from))));
    let apart = |a: &(u32, u32), b: &(u32, u32)| a.0 + a.1 <= b.0;
    if spans.clone().is_sorted_by(apart) {
        return Ok(());
    }
    let mut spans: Vec<_> = spans.collect();
    spans.sort_unstable();
    match spans.windows(2).find(|pair| !apart(&pair[0], &pair[1])) {
        Some(pair) => Err(format!("the relocations at offsets {} and {} overlap", pair[0].0, pair[1].0).into()),
        None => Ok(()),
    }
}

/// Checks a defined symbol and its records.
pub fn symbol(object: &Object, symbol: &Symbol, section: &Section) -> Checked {
    let (offset, size, length) = (symbol.place.map_or(0, |place| place.offset), symbol.size(), section.size());
    let is_inside = offset.checked_add(size).is_some_and(|end| end <= length);
    require!(is_inside, "its {size} bytes at offset {offset} run past the end of its section, at {length}");
    let fits = match symbol.kind {
        SymbolKind::Function => section.kind == SectionKind::Code,
        SymbolKind::Data => !section.kind.is_thread_local(),
        SymbolKind::ThreadLocal => section.kind.is_thread_local(),
    };
    require!(fits, "a {} cannot lie in a section of that kind", symbol.kind.noun());
    if symbol.kind == SymbolKind::Function {
        require!(offset % least_align(object.arch, section.kind) == 0, "no instruction starts at offset {offset}");
    } else {
        require!(symbol.lines.is_empty() && symbol.frame.is_none(), "only a function has lines or a frame");
    }
    linkage::definition(symbol, section)?;
    symbol.signature.iter().try_for_each(|each| wasm::definition(object.arch, symbol, section, each))?;
    symbol.lines.iter().try_for_each(|each| lines(object.arch, each, size))?;
    if let Some(stated) = &symbol.frame {
        frame(object.arch, stated, size)?;
        steps::steps(object.arch, stated, &section.bytes[offset as usize..][..size as usize])?;
    }
    if let Some(handler) = symbol.handler {
        require!(symbol.frame.is_some(), "a personality needs a frame");
        object.expect(handler.personality, SymbolKind::Function)?;
        handler.data.map(|data| object.expect(data, SymbolKind::Data)).transpose()?;
    }
    symbol.description.iter().try_for_each(|each| description(object, symbol, section, each))
}

pub fn whole(object: &Object) -> Result<()> {
    for (_, symbol) in object.symbols() {
        binding(object, symbol).map_err(|problem| symbol.error(problem))?;
    }
    let leaders: HashSet<_> = object.sections.iter().filter_map(|section| section.comdat).collect();
    for (id, leader) in object.symbols().filter(|(id, _)| !leaders.is_empty() && leaders.contains(id)) {
        let leads = leader.place.is_some_and(|place| object.sections[place.section].comdat == Some(id));
        let is_named = leader.place.is_some_and(|place| object.sections[place.section].traits().comdat_name.is_some());
        if !leads || leader.binding == Binding::Local && !is_named {
            return Err(leader.error("it names a COMDAT group, so it must be defined in that group, and not be local"));
        }
    }
    object.exports.iter().try_for_each(|each| export(object, each))?;
    linkage::whole(object)?;
    types::whole(object)?;
    debug::whole(object)?;
    if object.has_late_types {
        for symbol in object.symbols.iter() {
            let (Some(place), Some(stated)) = (symbol.place, &symbol.description) else { continue };
            description(object, symbol, &object.sections[place.section], stated)
                .map_err(|problem| symbol.error(problem))?;
        }
    }
    Ok(())
}

fn binding(object: &Object, symbol: &Symbol) -> Checked {
    let defined = symbol.place.is_some() || symbol.generated;
    require!(defined || symbol.binding != Binding::Local, "it is local, but this object does not define it");
    if let Some(data) = symbol.handler.and_then(|handler| handler.data).map(|data| object.symbol(data)) {
        require!(data.place.is_some(), "this object does not define its language-specific data, {}", data.name);
    }
    Ok(())
}

pub fn export(object: &Object, export: &Export) -> Result<()> {
    let checked = export.check().map_err(Problem::from).and_then(|()| exported(object, export));
    checked.map_err(|problem| Error::record(format!("export {}", export.name.escape_debug()), problem))
}

fn exported(object: &Object, export: &Export) -> Checked {
    require!(export.ordinal.is_some() || !export.noname, "noname needs an ordinal");
    if let Exported::Symbol(symbol) = &export.source {
        let local = object.find(symbol).is_some_and(|id| object.symbol(id).binding == Binding::Local);
        require!(!local, "{symbol} is local", "make it global");
    }
    Ok(())
}
