//! Ranks the symbols that claim a name, and refuses a name that is defined twice.

use wasmparser::SymbolFlags;

use super::object::{Object, Symbol, Traits};
use super::options::USUAL_MODULE;
use super::program::Program;
use super::report;
use crate::lowering::link::ids::ObjectId;
use crate::lowering::link::report::{gather, refuse_duplicates};
use crate::lowering::link::winners::{Claim, Rank};
use crate::model::error::Result;

pub fn claims<'o>(object: &'o Object<'_>) -> impl Iterator<Item = Claim> + 'o {
    let globals = object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_global());
    globals.map(|(index, symbol)| Claim { name: symbol.id, rank: rank(object, symbol), index })
}

/// References claim their name too: if nothing defines it, the best of them becomes the import.
fn rank(object: &Object<'_>, symbol: &Symbol<'_>) -> Rank {
    let weak = symbol.is(SymbolFlags::BINDING_WEAK);
    if symbol.is(SymbolFlags::UNDEFINED) {
        let implicit = stated_import(object, symbol).is_none();
        Rank(3 + 4 * u8::from(weak) + 2 * u8::from(implicit) + u8::from(!symbol.called))
    } else if object.is_discarded(symbol) {
        Rank(11)
    } else if object.id == ObjectId(0) {
        Rank(2)
    } else {
        if weak { Rank(1) } else { Rank::EXCLUSIVE }
    }
}

/// The module and field of an undefined symbol whose source says that it is an import.
pub fn stated_import<'a>(object: &Object<'a>, symbol: &Symbol<'_>) -> Option<(&'a str, &'a str)> {
    let piece = object.piece_of(symbol).filter(|piece| piece.is(Traits::IMPORT))?;
    let (module, field) = object.imports[piece.detail as usize];
    (symbol.is(SymbolFlags::EXPLICIT_NAME) || module != USUAL_MODULE).then_some((module, field))
}

pub fn check_conflicts(program: &Program<'_>) -> Result<()> {
    let conflicts = &program.winners.conflicts;
    if conflicts.is_empty() || program.plan.allow_multiple_definition {
        return Ok(());
    }
    let places = program.objects.iter().flat_map(|object| {
        let rivals =
            claims(object).filter(|it| it.rank == Rank::EXCLUSIVE && conflicts.binary_search(&it.name).is_ok());
        rivals.map(move |claim| (object.symbols[claim.index].name.as_bytes(), (object, claim.index)))
    });
    refuse_duplicates(program.plan.wording, gather(places), |&(object, index)| {
        report::definition(program.plan.wording, object, &object.symbols[index])
    })
}
