//! Says where in the inputs something lies: the file, the function and, with DWARF, the line.

use std::collections::HashMap;

use object::elf;

use super::program::Program;
use crate::dwarf::locate;
use crate::lowering::elf::machine::Operand;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::{InputSection, is_debug};
use crate::lowering::elf::read::symbol::{Place, Symbol};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::report::place;
use crate::model::names::text;

/// Of a byte of an atom.
pub fn site(program: &Program<'_>, atom: AtomId, offset: u64) -> String {
    let object = program.object(atom);
    let owner = enclosing(object, atom, offset);
    // A variable's line is found from its start.
    let start = owner.filter(|(_, symbol)| !symbol.is_function()).map_or(offset, |(_, symbol)| symbol.value);
    let place = place(
        program.plan.wording,
        object.file,
        owner.map(|(index, _)| object.symbol_name(index)),
        source(program, object, atom, start),
    );
    format!("{place} ({}+{offset:#x})", text(program.atom(atom).name))
}

pub fn definition(program: &Program<'_>, object: &Object<'_>, symbol: &Symbol) -> String {
    let Place::Atom(atom) = symbol.place else { return object.file.to_string() };
    let place = place(program.plan.wording, object.file, None, source(program, object, atom, symbol.value));
    format!("{place} ({}+{:#x})", text(program.atom(atom).name), symbol.value)
}

/// The symbol that covers the byte or else, as assembly often states no sizes, the last one before it.
fn enclosing(object: &Object<'_>, atom: AtomId, offset: u64) -> Option<(usize, Symbol)> {
    let symbols = (0..object.syms.len()).map(|index| (index, object.own_symbol(index)));
    let is_candidate = |(index, symbol): &(usize, Symbol)| {
        let covers = offset.checked_sub(symbol.value).is_some_and(|inside| inside < symbol.size || symbol.size == 0);
        symbol.place == Place::Atom(atom)
            && covers
            && symbol.kind() != elf::STT_SECTION
            && !matches!(object.symbol_name(*index), [] | [b'$', ..] | [b'.', b'L', ..])
    };
    symbols.filter(is_candidate).max_by_key(|(_, symbol)| (symbol.size != 0, symbol.value))
}

/// Lays the object out alone, with each loaded atom at an address of its own, and asks its debug information.
fn source(program: &Program<'_>, object: &Object<'_>, atom: AtomId, offset: u64) -> Option<String> {
    let mut next = 1u64;
    let place = |atom: &InputSection<'_>| match atom.is(elf::SHF_ALLOC) {
        true => {
            let start = next;
            next = next.wrapping_add(atom.size).wrapping_add(1);
            start
        }
        false => 0,
    };
    let addresses: Vec<_> = object.contents.atoms.iter().map(place).collect();
    let debug =
        object.contents.atoms.iter().filter(|it| is_debug(it.name) && !it.is(elf::SHF_GROUP) && !it.bytes.is_empty());
    let sections: HashMap<_, _> =
        debug.filter_map(|it| Some((it.name, relocated(program, object, it, &addresses)?))).collect();
    let section = |name: &str| sections.get(name.as_bytes()).map_or(&[][..], Vec::as_slice);
    locate::source_of(&section, addresses.get(atom.index as usize)?.wrapping_add(offset))
}

fn relocated(
    program: &Program<'_>,
    object: &Object<'_>,
    atom: &InputSection<'_>,
    addresses: &[u64],
) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    atom.copy(object.file, &mut bytes).ok()?;
    for relocation in atom.relocations {
        let (row, symbol) = (
            (program.machine.row)(relocation.r_type(LE, false))?,
            object.own_symbol(relocation.r_sym(LE, false) as usize),
        );
        let value = match symbol.place {
            Place::Atom(home) if home.object == object.id => addresses[home.index as usize].wrapping_add(symbol.value),
            _ => u64::MAX / 2,
        };
        if matches!(row.operand, Operand::Address | Operand::Term) {
            let value = value.wrapping_add_signed(relocation.r_addend.get(LE));
            row.field.write_truncated(&mut bytes, relocation.r_offset.get(LE), value).ok()?;
        }
    }
    Some(bytes)
}
