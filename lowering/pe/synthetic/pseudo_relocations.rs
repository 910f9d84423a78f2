//! MinGW's automatic import: a DLL's variable may be used as if it were the image's own.
//!
//! Each such reference is linked to the variable's slot, and listed. At start-up the runtime moves it by the distance
//! from the slot to the address that the slot then holds.

use rayon::prelude::*;

use crate::exports::pe::SLOT_PREFIX;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::report::{Finding, undefined};
use crate::lowering::pe::machine::{Base, Row, Shape};
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::sections::{CONSTANT, Class};
use crate::lowering::pe::symbols::linker_defined::PSEUDO_RELOCATIONS;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::lowering::pe::symbols::sites;
use crate::model::error::Result;

const RUNTIME: &str = "_pei386_runtime_relocator";

/// Lists the references, if any of these names is imported so.
pub fn list(program: &mut Program<'_>, pending: &[SymbolId]) -> Result<()> {
    if !pending.iter().any(|id| matches!(program.globals[id.index()], Symbol::AutoImport(_))) {
        return Ok(());
    }
    let (uses, has_runtime) =
        (uses(program), program.find(RUNTIME).atom().is_some() && !program.options.no_pseudo_relocations);
    let mut list = program.draft(PSEUDO_RELOCATIONS, CONSTANT, 4);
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
                    sites::site(program, atom, offset)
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
                let Symbol::AutoImport(slot) = program.target(object, relocation) else { return None };
                Some((id, relocation.virtual_address.get(LE), program.machine.row(relocation.typ.get(LE))?, slot))
            })
        })
    });
    uses.collect()
}
