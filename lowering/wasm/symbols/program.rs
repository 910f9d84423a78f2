//! The objects and symbols of a link, once names are resolved.

use crate::files::Store;
use crate::lowering::link::icf::folds::Folds;
use crate::lowering::link::ids::{AtomId, SymbolId, atom_accessors};
use crate::lowering::link::merge::Merged;
use crate::lowering::link::names::Names;
use crate::lowering::link::placement::Placements;
use crate::lowering::link::report::near_miss;
use crate::lowering::link::winners::Winners;
use crate::lowering::plan::Plan;
use crate::lowering::plan::wasm::WasmOptions;
use crate::lowering::wasm::read::library::Stubs;
use crate::lowering::wasm::read::object::{Atom, Object, Symbol, Target, Traits};
use crate::model::target::Kind;

pub struct Program<'a> {
    pub plan: &'a Plan,
    pub options: &'a WasmOptions,
    pub store: &'a Store,
    /// The linker's own object, and then the inputs.
    pub objects: Vec<Object<'a>>,
    pub names: Names<'a>,
    /// For each name, the winning definition or, if there is none, the reference that becomes the import.
    pub winners: Winners,
    /// Where data and custom sections' atoms lie in their output sections. It is empty until those are gathered.
    pub placements: Placements<'a>,
    /// Empty until identical code is folded.
    pub folds: Folds,
    pub stubs: Stubs<'a>,
    /// Whether an input or the host runs the constructors, so that the linker need not.
    pub constructors_are_called: bool,
}

impl<'a> Program<'a> {
    atom_accessors!(Object<'a>, Atom<'a>, atoms);

    /// Whether the module is a WASI-style command, where each call from the host is a whole run of the program.
    pub fn is_command(plan: &Plan) -> bool {
        plan.kind == Kind::Bin || plan.wasm.always_command
    }

    pub fn inputs(&self) -> &[Object<'a>] {
        &self.objects[1..]
    }

    pub fn signature(&self, atom: AtomId) -> &'a [u8] {
        self.object(atom).signature(self.atom(atom))
    }

    #[inline]
    pub fn winner(&self, id: SymbolId) -> Option<(&Object<'a>, &Symbol<'a>)> {
        let winner = self.winners.of(id)?;
        Some((&self.objects[winner.file], &self.objects[winner.file].symbols[winner.index]))
    }

    pub fn definition(&self, name: &str) -> Option<(&Object<'a>, &Symbol<'a>)> {
        self.winner(self.names.find(name.as_bytes())?).filter(|(object, symbol)| object.defines(symbol))
    }

    /// Advice about a name that nothing defines.
    pub fn near_miss(&self, name: &[u8]) -> Option<String> {
        let defined = self.objects.iter().flat_map(|object| self.definitions_in(object));
        near_miss(self.plan.wording, name, defined.map(|symbol| symbol.name.as_bytes()))
    }

    /// The symbols of an object that won their names.
    pub fn definitions_in<'o>(&'o self, object: &'o Object<'a>) -> impl Iterator<Item = &'o Symbol<'a>> {
        let won = |symbol: &Symbol<'_>| self.winner(symbol.id).is_some_and(|(_, winner)| std::ptr::eq(winner, symbol));
        object.symbols.iter().filter(move |symbol| symbol.is_global() && object.defines(symbol) && won(symbol))
    }

    pub fn is(&self, target: Target, traits: Traits) -> bool {
        target.atom().is_some_and(|atom| self.atom(atom).is(traits))
    }

    /// Where the atom's strings went, if they were merged.
    #[inline(always)]
    pub fn merged(&self, id: AtomId, atom: &Atom<'_>) -> Option<&Merged<'a>> {
        if atom.is(Traits::STRINGS) { self.placements.merged(self.placements.of(id)) } else { None }
    }

    /// A target's index, address or offset in a section. `None` if it is not in the output.
    #[inline(always)]
    pub fn place(&self, target: Target) -> Option<u32> {
        let (id, offset) = match target {
            Target::Atom(atom, offset) => (atom, offset),
            Target::Absolute(address) => return Some(address),
            Target::Missing => return None,
        };
        let atom = self.atom(id);
        let offset = self.merged(id, atom).map_or(offset, |merged| merged.translate(offset.into()) as u32);
        atom.is(Traits::KEPT).then_some(atom.place.wrapping_add(offset))
    }
}
