//! Pseudo-relocations, for MinGW's automatic import: a DLL's variable may be used as if it were the image's own.
//!
//! The loader writes an import's address only into its IAT entry. So each such reference is linked to that entry, and
//! listed. At start-up, MinGW's runtime makes the page writable and moves the reference by the distance from the entry
//! to the address that it then holds. The list starts with the words 0, 0 and 1, which mark its second version. Each
//! pseudo-relocation has three words: the RVA of the IAT entry, that of the field, and the field's width in bits.

use rayon::prelude::*;

use super::builder::Builder;
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::report::{Finding, undefined};
use crate::lowering::pe::machine::{Base, Row, Shape};
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::sections::CONSTANT;
use crate::lowering::pe::symbols::linker_defined::PSEUDO_RELOCATIONS;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::lowering::pe::symbols::sites;
use crate::model::error::Result;

const ADVICE: &str = "it is a DLL's variable; declare it dllimport, or load its address from a slot";
const RUNTIME: &str = "_pei386_runtime_relocator";

/// Makes the list of pseudo-relocations, if any symbol in `pending` is imported automatically.
pub fn list(builder: &mut Builder<'_, '_>, pending: &[SymbolId]) -> Result<()> {
    let program = builder.program;
    if !pending.iter().any(|id| matches!(program.globals[id.index()], Symbol::AutoImport(_))) {
        return Ok(());
    }
    let has_runtime = program.find(RUNTIME).atom().is_some() && !program.options.no_pseudo_relocations;
    let mut list = builder.start(PSEUDO_RELOCATIONS, CONSTANT, 4);
    list.word(0).word(0).word(1);
    for (atom, offset, row, entry) in uses(program) {
        let bits = match (row.base, row.shape) {
            (Base::Zero, Shape::Long) if has_runtime => 64,
            (Base::Zero | Base::Place(_), Shape::Word(_)) if has_runtime => 32,
            _ => {
                let name = program.name(entry).strip_prefix(IMP_PREFIX).unwrap_or_default();
                let finding = Finding { name, places: vec![(atom, offset)], advice: Some(ADVICE.into()) };
                return Err(undefined(program.plan.wording, &[finding], |&(atom, offset)| {
                    sites::site(program, atom, offset)
                }));
            }
        };
        list.rva(program.globals[entry.index()]).rva(Symbol::At(atom, offset)).word(bits);
    }
    builder.finish([list]);
    Ok(())
}

fn uses(program: &Program<'_>) -> Vec<(AtomId, u32, &'static Row, SymbolId)> {
    let uses = program.objects.par_iter().flat_map_iter(|object| {
        object.live_relocations().filter_map(move |(id, _, relocation)| {
            let Symbol::AutoImport(entry) = program.target(object, relocation) else { return None };
            Some((id, relocation.virtual_address.get(LE), program.machine.row(relocation.typ.get(LE))?, entry))
        })
    });
    uses.collect()
}
