//! The load configuration, and the tables that it points to for Control Flow Guard.
//!
//! A runtime supplies the structure, with references to the linker-defined symbols that are given their values here.

use object::pe;
use rayon::prelude::*;

use super::builder::{Builder, GUARD_ALIGN};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::Align;
use crate::lowering::pe::machine::Shape;
use crate::lowering::pe::read::object::{Entry, Object};
use crate::lowering::pe::read::sections::{CONSTANT, Class};
use crate::lowering::pe::read::{LE, number};
use crate::lowering::pe::symbols::linker_defined::{GUARD_FLAGS, GUARD_TABLES, LOAD_CONFIG};
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{DiagnosticKind, Error, Result, problem};

/// The sections in which objects list their rows for each of `GUARD_TABLES`.
const LISTS: [&[u8]; 4] = [b".gfids", b".giats", b".gljmp", b".gehcont"];

/// In `@feat.00`: the object lists the functions whose address it takes.
const LISTS_ITS_TARGETS: u32 = 0x800;

/// A synthetic section that is to hold these symbols' addresses, in order.
pub type Table = (AtomId, Vec<Symbol>);

/// The load configuration's symbol and size, if a runtime has supplied one. Patches `/DEPENDENTLOADFLAG` into it.
pub fn load_config(job: &mut Job<'_>, builder: &mut Builder<'_, '_>) -> Result<Option<(Symbol, u32)>> {
    let program = builder.program;
    let (symbol, load_flags) = (program.find(LOAD_CONFIG), program.options.header.dependent_load_flags);
    let Symbol::At(atom, start) = symbol else {
        if program.options.guard.calls || load_flags.is_some() {
            let problem = format!("no input defines {LOAD_CONFIG}, so the options that it would state have no effect");
            job.warn(DiagnosticKind::NoEffect, problem);
        }
        return Ok(None);
    };
    let (file, bytes) = (program.object(atom).file, program.atom(atom).bytes);
    let size = number::<4>(bytes, start as usize).filter(|&size| start as usize + size as usize <= bytes.len());
    let cut = || Error::input(file, problem!("{LOAD_CONFIG} is too short", "link a newer runtime"));
    if let Some(flags) = load_flags {
        let offset = std::mem::offset_of!(pe::ImageLoadConfigDirectory64, dependent_load_flags);
        builder.patch(symbol, offset, &flags.to_le_bytes()).ok_or_else(cut)?;
    }
    Ok(Some((symbol, size.ok_or_else(cut)?)))
}

/// Reserves Control Flow Guard's tables. `reached` holds the symbols called from outside: exports and the entry point.
pub fn tables(builder: &mut Builder<'_, '_>, reached: impl Iterator<Item = Symbol>) -> Result<Vec<Table>> {
    let (program, guard) = (builder.program, builder.program.options.guard);
    if !guard.calls {
        return Ok(Vec::new());
    }
    let mut flags = pe::IMAGE_GUARD_CF_INSTRUMENTED | pe::IMAGE_GUARD_CF_FUNCTION_TABLE_PRESENT;
    let mut rows =
        LISTS.map(|list| program.objects.par_iter().flat_map_iter(|it| listed(program, it, list)).collect::<Vec<_>>());
    let unlisted = program.objects.par_iter().filter(|object| object.features & LISTS_ITS_TARGETS == 0);
    rows[0].par_extend(unlisted.flat_map_iter(|object| mentioned(program, object)));
    rows[0].extend(reached);
    rows[0].retain(|&symbol| program.is_code(symbol));
    for symbol in rows.iter_mut().flatten() {
        if let Symbol::At(atom, _) = symbol {
            *atom = program.folds.kept(*atom);
        }
    }
    let align = Align::of(GUARD_ALIGN as u64);
    let misaligned = rows[0].iter().filter_map(|symbol| symbol.atom()).filter(|&it| program.atom(it).align < align);
    misaligned.for_each(|atom| builder.edit(atom).align = align);
    let optional = [
        (guard.long_jumps, pe::IMAGE_GUARD_CF_LONGJUMP_TABLE_PRESENT),
        (guard.continuations, pe::IMAGE_GUARD_EH_CONTINUATION_TABLE_PRESENT),
    ];
    for ((is_wanted, flag), rows) in optional.into_iter().zip(&mut rows[2..]) {
        if is_wanted { flags |= flag } else { rows.clear() }
    }
    builder.define(GUARD_FLAGS, Symbol::Absolute(flags.0));

    let mut tables = Vec::new();
    for (mut rows, [table, count]) in rows.into_iter().zip(GUARD_TABLES) {
        rows.retain(|symbol| symbol.atom().is_some_and(|atom| program.atom(atom).is_live()));
        rows.sort_unstable();
        rows.dedup();
        if !rows.is_empty() {
            let atom = builder.reserve(b".rdata", CONSTANT, 4, 4 * rows.len())?;
            builder.define(table, Symbol::start(atom));
            builder.define(count, Symbol::Absolute(rows.len() as u32));
            tables.push((atom, rows));
        }
    }
    Ok(tables)
}

fn listed(program: &Program<'_>, object: &Object<'_>, list: &[u8]) -> impl Iterator<Item = Symbol> {
    let lists = object.atoms.iter().filter(move |it| it.class == Class::Guard && it.is_live() && it.stem() == list);
    let rows = lists.flat_map(|atom| atom.bytes.as_chunks().0).map(|&row| u32::from_le_bytes(row) as usize);
    rows.map(|row| program.symbol(object, object.entries.get(row).copied().unwrap_or(Entry::Nothing)))
}

/// In an object that was compiled without the guard, any reference but a branch may take a function's address.
fn mentioned(program: &Program<'_>, object: &Object<'_>) -> impl Iterator<Item = Symbol> {
    object.live_relocations().filter_map(move |(_, atom, relocation)| {
        let row = program.machine.row(relocation.typ.get(LE)).filter(|it| !matches!(it.shape, Shape::Branch(_)))?;
        let Symbol::At(home, value) = program.target(object, relocation) else { return None };
        // An assembler may state a static function as an offset in its section.
        let value = value.wrapping_add(row.addend(atom.bytes, relocation.virtual_address.get(LE).into()).ok()? as u32);
        (value < program.atom(home).size).then_some(Symbol::At(home, value))
    })
}
