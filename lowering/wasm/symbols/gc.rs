//! Garbage collection: which atoms the module keeps.
//!
//! Each object gets one extra atom here, `whole`, which stands for the object itself. Any live definition keeps
//! `whole`, and `whole` keeps the object's constructors and retained segments. So an archive member that is extracted
//! but unused runs no constructor.

use foldhash::HashMap;
use rayon::prelude::*;
use wasmparser::SymbolFlags;

use super::exports::Exports;
use super::linker_defined::{self, CALL_DESTRUCTORS, LinkerDefined};
use super::program::Program;
use crate::lowering::link::gc::{Live, Marker};
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object, Symbol, Target, Traits};
use crate::lowering::wasm::read::relocation_types::Operand;

/// Flags the live atoms as kept.
pub fn sweep(objects: &mut [Object<'_>], live: &Live) {
    objects.par_iter_mut().for_each(|object| {
        object.is_present = live.has(whole(object));
        // A dead object's coverage records stay, as all custom sections do, and llvm-cov fails unless their names stay
        // too.
        let has_coverage = !object.is_present && object.atoms.iter().any(|atom| atom.name == "__llvm_covfun");
        let is_names = |atom: &Atom<'_>| {
            atom.name == "__llvm_prf_names" && atom.space == Space::Data && atom.relocations.is_empty()
        };
        for (atom, index) in object.atoms.iter_mut().zip(0..) {
            let is_kept = atom.space == Space::Section
                || has_coverage && is_names(atom)
                || live.has(AtomId { object: object.id, index });
            atom.traits.set(Traits::KEPT, is_kept && !atom.is(Traits::DISCARDED));
        }
    });
}

/// The names of an object's definitions that the module lacks.
pub fn dropped<'o, 'a>(object: &'o Object<'a>) -> impl Iterator<Item = &'a [u8]> + 'o {
    let is_dropped =
        |symbol: &&Symbol<'_>| object.atom_of(symbol).is_some_and(|it| !it.is(Traits::KEPT | Traits::IMPORT));
    object.symbols.iter().filter(is_dropped).map(|symbol| symbol.name.as_bytes())
}

fn whole(object: &Object<'_>) -> AtomId {
    object.atom_id(object.atoms.len() as u32)
}

fn keep(marker: &mut Marker<'_>, target: Target) {
    target.atom().into_iter().for_each(|atom| marker.keep(atom));
}

pub fn mark(program: &Program<'_>, exports: &Exports<'_>, named: &[String]) -> Live {
    let (objects, bounded) = (&program.objects, bounded_segments(program));
    let roots = |seed: usize, marker: &mut Marker<'_>| match objects.get(seed) {
        Some(object) => object_roots(program, object, marker),
        None => {
            // Debuggers and tools that rewrite modules look for `__stack_pointer`.
            marker.keep(LinkerDefined::StackPointer.atom());
            exports.values().for_each(|&target| keep(marker, target));
            let ends_runs = !program.constructors_are_called && Program::is_command(program.plan);
            let names = program.plan.keep.iter().chain(&program.plan.undefined).chain(named).map(String::as_str);
            let definitions =
                names.chain(ends_runs.then_some(CALL_DESTRUCTORS)).filter_map(|it| program.definition(it));
            definitions.for_each(|(object, symbol)| keep(marker, object.own_target(symbol)));
        }
    };
    let edges = |id: AtomId, marker: &mut Marker<'_>| {
        let object = program.object(id);
        let Some(atom) = object.atoms.get(id.index as usize) else { return object_edges(object, marker) };
        atom_edges(object, atom, marker);
        let segments = linker_defined::bounded(atom).and_then(|name| bounded.get(name));
        segments.into_iter().flatten().for_each(|&segment| marker.keep(segment));
    };
    Live::reachable(program.atom_counts().map(|count| count + 1), objects.len() + 1, roots, edges)
}

fn object_roots(program: &Program<'_>, object: &Object<'_>, marker: &mut Marker<'_>) {
    let keeps_all = !program.plan.gc_sections && object.id != ObjectId(0);
    if keeps_all || !object.file.mode.lazy {
        marker.keep(whole(object));
    }
    for (symbol, binding) in object.symbols.iter().zip(&object.bindings) {
        if keeps_all || symbol.is(SymbolFlags::NO_STRIP) {
            keep(marker, binding.target);
        }
    }
    if keeps_all {
        let segments = object.atoms().filter(|(_, atom)| atom.space == Space::Data && !atom.is(Traits::DISCARDED));
        segments.for_each(|(id, _)| marker.keep(id));
    }
}

fn object_edges(object: &Object<'_>, marker: &mut Marker<'_>) {
    for constructor in &object.constructors {
        keep(marker, object.bindings[constructor.symbol_index as usize].target);
    }
    let retained = object.atoms().filter(|(_, atom)| atom.is(Traits::RETAINED) && !atom.is(Traits::DISCARDED));
    retained.for_each(|(id, _)| marker.keep(id));
}

#[inline]
fn atom_edges(object: &Object<'_>, atom: &Atom<'_>, marker: &mut Marker<'_>) {
    if !atom.is(Traits::IMPORT) {
        marker.keep(whole(object));
    }
    for relocation in object.relocations_of(atom) {
        match relocation.operand {
            Operand::Type => {}
            Operand::Function => keep(marker, object.callee(relocation.index)),
            _ => keep(marker, object.bindings[relocation.index as usize].target),
        }
    }
}

/// The segments that lie between each `__start_` and `__stop_`, which a use of either keeps.
fn bounded_segments<'a>(program: &Program<'a>) -> HashMap<&'a str, Vec<AtomId>> {
    let names = program.objects[0].atoms.iter().filter_map(linker_defined::bounded);
    let mut bounded: HashMap<_, _> = names.map(|name| (name, Vec::new())).collect();
    if !bounded.is_empty() {
        let atoms = program.inputs().iter().flat_map(Object::atoms);
        for (id, atom) in atoms.filter(|(_, atom)| atom.space == Space::Data && !atom.is(Traits::DISCARDED)) {
            bounded.get_mut(atom.name).into_iter().for_each(|segments| segments.push(id));
        }
    }
    bounded
}
