//! Garbage collection: finds the sections that the image needs, and the names that those use but no section defines.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use object::pe;
use rayon::prelude::*;

use super::exports::Exports;
use super::linker_defined::{DELAY_HELPER, LOAD_CONFIG};
use super::program::{Program, Symbol};
use super::requests::Requests;
use crate::lowering::link::gc::{Live, Marker};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::pe::read::number;
use crate::lowering::pe::read::object::{Entry, Object};
use crate::lowering::pe::read::sections::{Class, Hold, InputSection, Relocation, State};
use crate::lowering::pe::read::table::Row;
use crate::tls;

struct Walk<'w, 'a> {
    program: &'w Program<'a>,
    /// By `SymbolId`: whether live code uses the symbol, and no section defines it yet.
    is_pending: Vec<AtomicBool>,
}

/// The symbols that the settings, the exports and the loader need.
pub fn roots(program: &Program<'_>, requests: &Requests, exports: &Exports) -> Vec<SymbolId> {
    let helper = (!program.options.delay_loaded.is_empty()).then_some(DELAY_HELPER);
    let optional = [LOAD_CONFIG, tls::pe::DIRECTORY, tls::pe::INDEX].into_iter().chain(helper);
    let optional = optional.chain(requests.roots.iter().map(|(name, _)| &**name));
    let required = requests.required(&program.names).map(|(id, _)| id).chain(exports.symbols.iter().flatten().copied());
    required.chain(optional.filter_map(|name| program.find_defined(name))).collect()
}

/// Marks the live sections, and returns the names in use that are undefined or have yet to be made.
pub fn mark(program: &mut Program<'_>, roots: &[SymbolId]) -> Vec<SymbolId> {
    let walk = Walk { program, is_pending: program.globals.iter().map(|_| AtomicBool::new(false)).collect() };
    let seed = |index: usize, marker: &mut Marker<'_>| match program.objects.get(index) {
        Some(object) => {
            object.atoms().filter(|(_, atom)| walk.is_root(atom)).for_each(|(id, _)| marker.keep(id));
        }
        None => roots.iter().for_each(|&id| walk.name(id, marker)),
    };
    let seeds = program.objects.len() + 1;
    let live = Live::reachable(program.atom_counts(), seeds, seed, |atom, marker| walk.atom(atom, marker));
    let pending = walk.is_pending.iter().zip(0..).filter(|(is_pending, _)| is_pending.load(Relaxed));
    let pending = pending.map(|(_, id)| SymbolId(id)).collect();
    program.objects.par_iter_mut().for_each(|Object { id, atoms, .. }| {
        for (atom, index) in atoms.iter_mut().zip(0..) {
            if atom.state == State::Unused && live.has(AtomId { object: *id, index }) {
                atom.state = State::Live;
            }
        }
    });
    pending
}

/// The names of an object's symbols whose sections are not live.
pub fn dropped_names<'a>(program: &Program<'a>, object: &Object<'a>) -> impl Iterator<Item = &'a [u8]> {
    let is_dropped = |row: &Row<'_>| {
        let own = match (object.entries[row.index], number::<4>(row.aux, 0)) {
            (Entry::Global(_), Some(default)) if row.class == pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL => default,
            _ => row.index as u32,
        };
        !row.is_section()
            && program
                .symbol(object, object.own_entry(own))
                .atom()
                .is_some_and(|it| it.object == object.id && !program.atom(it).is_live())
    };
    object.table.rows().filter(is_dropped).filter_map(|row| object.table.name(&row))
}

impl Walk<'_, '_> {
    #[inline]
    fn is_root(&self, atom: &InputSection<'_>) -> bool {
        atom.hold == Hold::Always || (atom.hold == Hold::Use && !self.program.plan.gc_sections)
    }

    fn atom(&self, id: AtomId, marker: &mut Marker<'_>) {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        if atom.state == State::Discarded {
            return;
        }
        object.followers(atom).for_each(|follower| marker.keep(object.atom_id(follower)));
        if atom.class == Class::Loaded {
            self.relocations(object, atom.relocations, marker);
        }
        object.frames_of(atom).for_each(|frame| self.relocations(object, frame.relocations, marker));
    }

    #[inline]
    fn relocations(&self, object: &Object<'_>, relocations: &[Relocation], marker: &mut Marker<'_>) {
        for relocation in relocations {
            match object.entry(relocation) {
                Entry::Local { atom, .. } => marker.keep(object.atom_id(atom)),
                Entry::Global(mention) => self.name(object.ids[mention as usize], marker),
                Entry::Absolute(_) | Entry::Nothing => {}
            }
        }
    }

    #[inline]
    fn name(&self, id: SymbolId, marker: &mut Marker<'_>) {
        match self.program.globals[id.index()] {
            Symbol::At(atom, _) => marker.keep(atom),
            Symbol::Absolute(_) | Symbol::Base => {}
            _ if self.is_pending[id.index()].load(Relaxed) => {}
            symbol => {
                self.is_pending[id.index()].store(true, Relaxed);
                if let Symbol::LocalImport(other) | Symbol::AutoImport(other) = symbol {
                    self.name(other, marker);
                }
            }
        }
    }
}
