//! Says where in the inputs something lies: the file, the function and, with DWARF, the line.

use std::collections::HashMap;

use object::elf;

use super::program::Program;
use super::read::LE;
use super::read::object::Object;
use super::read::pieces::{Piece, is_debug};
use super::relocations::Operand;
use super::symbol::{Place, Symbol};
use crate::dwarf::locate;
use crate::lowering::link::ids::PieceId;
use crate::lowering::link::report::place;
use crate::model::names::text;

/// Of a byte of a piece.
pub fn site(program: &Program<'_>, piece: PieceId, offset: u64) -> String {
    let object = program.object(piece);
    let owner = enclosing(object, piece, offset);
    // A variable's line is found from its start.
    let start = owner.filter(|(_, symbol)| !symbol.is_function()).map_or(offset, |(_, symbol)| symbol.value);
    let place = place(
        program.plan.wording,
        object.file,
        owner.map(|(index, _)| object.symbol_name(index)),
        source(program, object, piece, start),
    );
    format!("{place} ({}+{offset:#x})", text(program.piece(piece).name))
}

pub fn definition(program: &Program<'_>, object: &Object<'_>, symbol: &Symbol) -> String {
    let Place::Piece(piece) = symbol.place else { return object.file.to_string() };
    let place = place(program.plan.wording, object.file, None, source(program, object, piece, symbol.value));
    format!("{place} ({}+{:#x})", text(program.piece(piece).name), symbol.value)
}

/// The symbol that covers the byte or else, as assembly often states no sizes, the last one before it.
fn enclosing(object: &Object<'_>, piece: PieceId, offset: u64) -> Option<(usize, Symbol)> {
    let symbols = (0..object.syms.len()).map(|index| (index, object.own_symbol(index)));
    let is_candidate = |(index, symbol): &(usize, Symbol)| {
        let covers = offset.checked_sub(symbol.value).is_some_and(|inside| inside < symbol.size || symbol.size == 0);
        symbol.place == Place::Piece(piece)
            && covers
            && symbol.kind() != elf::STT_SECTION
            && !matches!(object.symbol_name(*index), [] | [b'$', ..] | [b'.', b'L', ..])
    };
    symbols.filter(is_candidate).max_by_key(|(_, symbol)| (symbol.size != 0, symbol.value))
}

/// Lays the object out alone, with each loaded piece at an address of its own, and asks its debug information.
fn source(program: &Program<'_>, object: &Object<'_>, piece: PieceId, offset: u64) -> Option<String> {
    let mut next = 1u64;
    let place = |piece: &Piece<'_>| match piece.is(elf::SHF_ALLOC) {
        true => {
            let start = next;
            next = next.wrapping_add(piece.size).wrapping_add(1);
            start
        }
        false => 0,
    };
    let addresses: Vec<_> = object.contents.pieces.iter().map(place).collect();
    let debug =
        object.contents.pieces.iter().filter(|it| is_debug(it.name) && !it.is(elf::SHF_GROUP) && !it.bytes.is_empty());
    let sections: HashMap<_, _> =
        debug.filter_map(|it| Some((it.name, relocated(program, object, it, &addresses)?))).collect();
    let section = |name: &str| sections.get(name.as_bytes()).map_or(&[][..], Vec::as_slice);
    locate::source_of(&section, addresses.get(piece.index as usize)?.wrapping_add(offset))
}

fn relocated(program: &Program<'_>, object: &Object<'_>, piece: &Piece<'_>, addresses: &[u64]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    piece.copy(object.file, &mut bytes).ok()?;
    for relocation in piece.relocations {
        let (row, symbol) = (
            (program.machine.row)(relocation.r_type(LE, false))?,
            object.own_symbol(relocation.r_sym(LE, false) as usize),
        );
        let value = match symbol.place {
            Place::Piece(home) if home.object == object.id => addresses[home.index as usize].wrapping_add(symbol.value),
            _ => u64::MAX / 2,
        };
        if matches!(row.operand, Operand::Address | Operand::Term) {
            let value = value.wrapping_add_signed(relocation.r_addend.get(LE));
            row.field.write_truncated(&mut bytes, relocation.r_offset.get(LE), value).ok()?;
        }
    }
    Some(bytes)
}
