//! `ld -r` leaves a debug map in its output, in place of its inputs' DWARF. This copies that map into the image's.

use std::collections::HashMap;

use object::macho::{self, SymbolStab};

use super::debug_map::{Note, spelled};
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::read::LE;
use crate::lowering::macho::read::object::{Entry, Object};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::model::names::os_string;

/// The object's debug map with the image's addresses, without the entries of dropped code and data.
pub fn notes(image: &Image<'_, '_>, object: &Object<'_>) -> Vec<Note> {
    let all = || object.syms.iter().enumerate();
    let definitions = all().filter(|(_, sym)| matches!(Entry::of(sym), Entry::Definition | Entry::Common));
    let by_name: HashMap<_, _> = definitions.map(|(index, _)| (object.name(index), index)).collect();
    let (mut notes, mut is_in_function) = (Vec::new(), false);
    for (index, sym) in all().filter(|(_, sym)| sym.n_type.is_stab()) {
        let (kind, name, value) = (SymbolStab(sym.n_type.0), object.name(index), sym.n_value.get(LE));
        let note = Note { section: sym.n_sect, desc: sym.n_desc.get(LE).0, value, ..Note::new(kind, name.into()) };
        match kind {
            macho::N_SO | macho::N_AST => notes.push(Note { value: 0, ..note }),
            macho::N_OSO => notes.push(match &image.program.options.debug_map {
                Some(options) => {
                    let (name, value) =
                        (spelled(os_string(name).as_ref(), options), if options.omit_times { 0 } else { value });
                    Note { name, value, ..note }
                }
                None => note,
            }),
            // A function's second entry gives its size.
            macho::N_FUN if name.is_empty() => notes.extend(std::mem::take(&mut is_in_function).then_some(note)),
            macho::N_FUN | macho::N_STSYM => {
                let section = object.sections.get(usize::from(sym.n_sect).wrapping_sub(1));
                let home = section.and_then(|section| object.locate(section, value));
                let symbol =
                    home.map(|(atom, offset)| Symbol::hidden(Place::Atom(object.atom_id(atom), offset as u32)));
                let moved = symbol.and_then(|symbol| moved(image, symbol, note));
                is_in_function = kind == macho::N_FUN && moved.is_some();
                notes.extend(moved);
            }
            macho::N_GSYM => notes.extend(by_name.get(name).and_then(|&index| variable(image, object, index, note))),
            _ => {}
        }
    }
    notes
}

fn moved(image: &Image<'_, '_>, symbol: Symbol, note: Note) -> Option<Note> {
    let is_held = image.holds(symbol.atom()?);
    is_held.then(|| Note { section: image.section_number(symbol), value: image.address(symbol), ..note })
}

/// Readers find an exported variable by its name, and any other by its address.
fn variable(image: &Image<'_, '_>, object: &Object<'_>, index: usize, note: Note) -> Option<Note> {
    let symbol = image.program.symbol(object.id_of(index));
    let has_won = symbol.place == object.own_symbol(index).place;
    let note = if has_won { moved(image, symbol, note)? } else { return None };
    Some(if symbol.is(Flags::EXPORTED) {
        Note { section: 0, value: 0, ..note }
    } else {
        Note { kind: macho::N_STSYM, ..note }
    })
}
