//! MinGW's automatic import: a DLL's variable may be used as if it were the image's own.
//!
//! Each such reference is linked to the variable's slot, and listed. At start-up the runtime moves it by the distance
//! from the slot to the address that the slot then holds.

use rayon::prelude::*;

use super::machine::{Base, Row, Shape};
use super::program::{Program, Symbol};
use super::read::LE;
use super::read::atoms::{CONSTANT, Class, State};
use super::report;
use crate::exports::pe::SLOT_PREFIX;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::report::{Finding, undefined};
use crate::model::error::Result;

pub const SECTION: &[u8] = b".rdata_runtime_pseudo_reloc";
const RUNTIME: &str = "_pei386_runtime_relocator";

/// Has a name stand for the variable whose slot this is.
pub fn import(program: &mut Program<'_>, name: SymbolId, slot: SymbolId) {
    program.globals[name.index()] = Symbol::Through(slot);
    // Compilers reach a variable that may be imported through a pointer of their own, and the slot is just that.
    let pointer = program.names.find(&[b".refptr.", program.name(name)].concat());
    if let Some(pointer) = pointer
        && let Symbol::At(atom, 0) = program.globals[pointer.index()]
        && program.atom(atom).relocations.len() == 1
        && program.atom(atom).name.ends_with(program.name(pointer))
    {
        program.globals[pointer.index()] = program.globals[slot.index()];
        program.atom_mut(atom).state = State::Discarded;
    }
}

/// Lists the references, if any of these names is imported so.
pub fn list(program: &mut Program<'_>, pending: &[SymbolId]) -> Result<()> {
    if !pending.iter().any(|id| matches!(program.globals[id.index()], Symbol::Through(_))) {
        return Ok(());
    }
    let (uses, has_runtime) =
        (uses(program), program.find(RUNTIME).atom().is_some() && !program.options.no_pseudo_relocations);
    let mut list = program.draft(SECTION, CONSTANT, 4);
    // The second version of the list starts so.
    list.word(0).word(0).word(1);
    for (atom, offset, row, slot) in uses {
        let bits = match (row.base, row.shape) {
            (Base::Zero, Shape::Long) if has_runtime => 64,
            (Base::Zero | Base::Place(_), Shape::Word(_)) if has_runtime => 32,
            _ => {
                let name = program.name(slot).strip_prefix(SLOT_PREFIX).unwrap_or_default();
                let advice =
                    Some("it is a DLL's variable; declare it dllimport, or load its address from a slot".into());
                let finding = Finding { name, places: vec![(atom, offset)], advice };
                return Err(undefined(program.plan.wording, &[finding], |&(atom, offset)| {
                    report::site(program, atom, offset)
                }));
            }
        };
        list.relative(program.globals[slot.index()]).relative(Symbol::At(atom, offset)).word(bits);
    }
    program.finish(list).map(drop)
}

fn uses(program: &Program<'_>) -> Vec<(AtomId, u32, &'static Row, SymbolId)> {
    let uses = program.objects.par_iter().flat_map_iter(|object| {
        let atoms = object.atoms().filter(|(_, atom)| atom.is_live() && atom.class == Class::Loaded);
        atoms.flat_map(move |(id, atom)| {
            atom.relocations.iter().filter_map(move |relocation| {
                let Symbol::Through(slot) = program.target(object, relocation) else { return None };
                Some((id, relocation.virtual_address.get(LE), program.machine.row(relocation.typ.get(LE))?, slot))
            })
        })
    });
    uses.collect()
}
