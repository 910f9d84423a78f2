//! What a neutral object's relocations imply of its declared symbols.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::lowering::wasm::machine::FUNCTION_TABLE;
use crate::model::error::{Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::signature::Signature;

/// The opcodes of `call_indirect` and `return_call_indirect`, whose operands are a type and a table.
const INDIRECT_CALLS: [u8; 2] = [0x11, 0x13];
const OPERAND_SIZE: u32 = 5;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Use: u8 {
        const GLOBAL = 1;
        const TYPE = 1 << 1;
        const OTHER = 1 << 2;
    }
}

pub struct Uses {
    by_symbol: Vec<Use>,
    /// The symbols whose addresses code takes from globals.
    pub got: IndexSet<SymbolId, RandomState>,
    /// Whether an indirect call takes the function table to be table 0, with no relocation to say so.
    pub assumes_table: bool,
}

impl Uses {
    pub fn find(object: &Object, thread_base: Option<SymbolId>) -> Result<Self> {
        let (mut by_symbol, mut got) = (vec![Use::empty(); object.symbols.len()], IndexSet::default());
        let mut assumption = None;
        for (index, section) in object.sections.iter().enumerate() {
            for (at, relocation) in section.relocations.iter().enumerate() {
                by_symbol[relocation.symbol.index()] |= match relocation.kind {
                    Reloc::Global => Use::GLOBAL,
                    Reloc::Signature => Use::TYPE,
                    _ => Use::OTHER,
                };
                if matches!(relocation.kind, Reloc::GotLoad | Reloc::TlsGeneralDynamic) {
                    got.insert(relocation.symbol);
                } else if relocation.kind == Reloc::Signature && assumption.is_none() {
                    let is_call = INDIRECT_CALLS.contains(&section.bytes[relocation.offset as usize - 1]);
                    let next = section.relocations.get(at + 1).map(|it| (it.kind, it.offset));
                    let names_table = next == Some((Reloc::Table, relocation.offset + OPERAND_SIZE));
                    assumption = (is_call && !names_table).then_some((index, relocation.offset));
                }
            }
        }
        // A linker keeps the function table first only for objects that have no symbol for any table.
        if let Some((section, offset)) = assumption
            && object.symbols.iter().any(|symbol| matches!(symbol.signature.as_deref(), Some(Signature::Table(_))))
        {
            let problem = problem!(
                "an indirect call has no relocation for its table, though the object declares tables",
                "add one that names {FUNCTION_TABLE}"
            );
            return Err(object.error_at(section, offset, problem));
        }
        thread_base.into_iter().for_each(|base| by_symbol[base.index()] |= Use::GLOBAL);
        let imported = object.symbols().filter(|(_, symbol)| symbol.import.is_some()).map(|(id, _)| id);
        let exported = object.exports.iter().filter_map(|export| object.find(export.symbol_name()?));
        let constructors = object.constructors.iter().map(|hook| hook.function);
        imported.chain(exported).chain(constructors).for_each(|id| by_symbol[id.index()] |= Use::OTHER);
        Ok(Self { by_symbol, got, assumes_table: assumption.is_some() })
    }

    pub fn is_global(&self, id: SymbolId) -> bool {
        self.by_symbol[id.index()].contains(Use::GLOBAL)
    }

    pub fn only_lends_type(&self, id: SymbolId) -> bool {
        self.by_symbol[id.index()] == Use::TYPE
    }
}
