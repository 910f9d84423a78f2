//! Numbers the module's types, functions, tables, globals, tags and table slots.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::order::Ranks;
use crate::lowering::link::slots::Slots;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object, Target, Traits};
use crate::lowering::wasm::relocations::scan::Needs;
use crate::lowering::wasm::symbols::linker_defined::LinkerDefined;
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::{Error, Result, problem};

/// The GOT: for each function or variable, the index of the global from which position-independent code takes its
/// address.
pub type Got = IndexMap<Target, u32, RandomState>;

pub struct Numbering<'a> {
    pub types: IndexSet<&'a [u8], RandomState>,
    /// By object and by its type index: the type's index in the output, if it is used.
    type_indices: Vec<Vec<Option<u32>>>,
    /// Each index space, imports first.
    spaces: [Vec<AtomId>; 4],
    imported: [usize; 4],
    /// The slots of the function table. Its "symbols" are function indexes.
    slots: Slots<1>,
    table_base: u32,
}

impl<'a> Numbering<'a> {
    pub fn new(program: &mut Program<'a>, needs: &[Needs], ranks: &Ranks) -> Result<Self> {
        let assumer = program.objects.iter().find(|it| it.assumes_table && it.is_present).map(|object| object.file);
        if assumer.is_some() || program.options.import_table || needs.iter().any(|needs| !needs.slots.is_empty()) {
            program.atom_mut(LinkerDefined::Table.atom()).traits |= Traits::KEPT;
        }
        let (mut spaces, imported) = number_atoms(&mut program.objects);
        if !program.folds.is_empty() || !ranks.is_empty() {
            rearrange(program, &mut spaces[Space::Function as usize], imported[Space::Function as usize], ranks);
        }
        if let Some(file) = assumer
            && program.atom(LinkerDefined::Table.atom()).place != 0
        {
            let problem = "it takes the function table to be the first, but another is imported";
            return Err(Error::input(file, problem!("{problem}", "compile it with -mreference-types")));
        }

        let mut types = IndexSet::default();
        let mut number = |(&ty, &is_used): (&&'a [u8], &bool)| is_used.then(|| types.insert_full(ty).0 as u32);
        let of_object =
            |(object, needs): (&Object<'a>, &Needs)| object.types.iter().zip(&needs.types).map(&mut number).collect();
        let type_indices = program.objects.iter().zip(needs).map(of_object).collect();

        let requests = needs.iter().flat_map(|needs| &needs.slots).map(|&it| (SymbolId(program.atom(it).place), 0));
        let slots = Slots::allocate(spaces[Space::Function as usize].len(), requests);
        let table_base = program.options.table_base;
        if u32::try_from(u64::from(table_base) + slots.table(0).len() as u64).is_err() {
            return Err(Error::usage(problem!("--table-base={table_base} leaves no room for the table", "lower it")));
        }
        Ok(Self { types, type_indices, spaces, imported, slots, table_base })
    }

    pub fn all(&self, space: Space) -> &[AtomId] {
        &self.spaces[space as usize]
    }

    pub fn imported(&self, space: Space) -> &[AtomId] {
        &self.all(space)[..self.imported[space as usize]]
    }

    pub fn defined(&self, space: Space) -> &[AtomId] {
        &self.all(space)[self.imported[space as usize]..]
    }

    /// The output's index for one of an object's types.
    #[inline]
    pub fn type_index(&self, object: &Object<'_>, ty: u32) -> Option<u32> {
        self.type_indices[object.id.index()][ty as usize]
    }

    /// The table slot of the function with this index, which is C's pointer to it.
    #[inline]
    pub fn table_index(&self, function: u32) -> Option<u32> {
        self.slots.index(SymbolId(function), 0).map(|slot| self.table_base + slot as u32)
    }

    /// The functions in the table, from its base.
    pub fn table(&self) -> impl ExactSizeIterator<Item = u32> {
        self.slots.table(0).iter().map(|function| function.0)
    }

    /// Adds a synthetic atom to the linker's own object, at the end of its index space.
    pub fn add(&mut self, own: &mut Object<'a>, atom: Atom<'a>) -> AtomId {
        let space = &mut self.spaces[atom.space as usize];
        let atom = Atom { place: space.len() as u32, traits: Traits::KEPT, ..atom };
        *space.push_mut(own.add_atom(atom))
    }

    pub fn add_function(&mut self, own: &mut Object<'a>, name: &'a str, ty: &'a [u8], body: &'a [u8]) -> AtomId {
        let signature = own.types.len() as u32;
        own.types.push(ty);
        self.type_indices[0].push(Some(self.types.insert_full(ty).0 as u32));
        let mut atom = Atom { signature, ..Atom::new(Space::Function, name, &[]) };
        atom.set_body(body);
        self.add(own, atom)
    }
}

/// Numbers the functions again, with the listed ones first after the imports. A folded one takes its twin's index.
fn rearrange(program: &mut Program<'_>, functions: &mut Vec<AtomId>, imported: usize, ranks: &Ranks) {
    functions.retain(|&atom| program.folds.folded_into(atom).is_none());
    functions[imported..].sort_by_cached_key(|atom| ranks.get(atom).copied().unwrap_or(u32::MAX));
    functions.iter().zip(0..).for_each(|(&atom, index)| program.atom_mut(atom).place = index);
    for (folded, kept) in Vec::from_iter(program.folds.iter()) {
        program.atom_mut(folded).place = program.atom(kept).place;
    }
}

/// Gives each kept atom its index. Returns each index space's atoms, and how many of them are imports.
fn number_atoms(objects: &mut [Object<'_>]) -> ([Vec<AtomId>; 4], [usize; 4]) {
    // A class is a space's imports, or its definitions.
    let class = |atom: &Atom<'_>| {
        let is_indexed = atom.is(Traits::KEPT) && (atom.space as usize) < Space::INDEXED.len();
        is_indexed.then(|| 2 * atom.space as usize + usize::from(!atom.is(Traits::IMPORT)))
    };
    let sort = |object: &Object<'_>| {
        let mut classes = [const { Vec::new() }; 8];
        object.atoms().for_each(|(id, atom)| class(atom).into_iter().for_each(|class| classes[class].push(id)));
        classes
    };
    let sorted: Vec<_> = objects.par_iter().map(sort).collect();
    let (mut spaces, mut imported) = ([const { Vec::new() }; 4], [0; 4]);
    let mut firsts = vec![[0; 8]; objects.len()];
    for class in 0..8 {
        let space = &mut spaces[class / 2];
        imported[class / 2] = space.len();
        for (firsts, classes) in firsts.iter_mut().zip(&sorted) {
            firsts[class] = space.len() as u32;
            space.extend_from_slice(&classes[class]);
        }
    }
    objects.par_iter_mut().zip(sorted).zip(firsts).for_each(|((object, classes), firsts)| {
        let numbered = classes.iter().zip(firsts).flat_map(|(atoms, first)| atoms.iter().zip(first..));
        numbered.for_each(|(atom, index)| object.atoms[atom.index as usize].place = index);
    });
    (spaces, imported)
}
