//! Joins atoms into a data segment or a custom section, and shares their strings.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::lowering::link::ids::AtomId;
use crate::lowering::link::merge::{Merged, Unit, merge};
use crate::lowering::link::pack::{Align, Member, pack};
use crate::lowering::link::parallel::try_map;
use crate::lowering::wasm::encode::within_limit;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object, Traits};
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::Result;

pub struct Joined<'a> {
    pub name: &'a str,
    /// The pool of strings comes last.
    pub members: Vec<Member>,
    pub size: u32,
    pub align: Align,
    /// What became of the pool's members, until `place` hands it to the program.
    pool: Vec<Merged<'a>>,
}

impl<'a> Joined<'a> {
    /// Joins the kept atoms of a space by the names that `name` gives them, in order of first use.
    pub fn all(program: &Program<'a>, space: Space, name: impl Fn(&Atom<'a>) -> &'a str + Sync) -> Result<Vec<Self>> {
        let named = |object: &Object<'a>| -> Vec<_> {
            let atoms = object.kept().filter(|(_, atom)| atom.space == space && !atom.is(Traits::MARKER));
            atoms.map(|(id, atom)| (name(atom), id)).collect()
        };
        let mut groups = IndexMap::<_, Vec<_>, RandomState>::default();
        for (name, id) in program.objects.par_iter().map(named).collect::<Vec<_>>().into_iter().flatten() {
            groups.entry(name).or_default().push(id);
        }
        try_map(Vec::from_iter(groups), |(name, atoms)| Self::new(program, name, &atoms))
    }

    pub fn new(program: &Program<'a>, name: &'a str, atoms: &[AtomId]) -> Result<Self> {
        let member = |&id: &AtomId| {
            let atom = program.atom(id);
            let order = atom.is(Traits::STRINGS).into();
            Member { atom: id, size: atom.bytes.len() as u64, offset: 0, order, align: atom.align }
        };
        let mut members: Vec<_> = atoms.iter().map(member).collect();
        let mut strings: Vec<_> = members.iter_mut().filter(|member| member.order == 1).collect();
        let contents: Vec<_> = strings.iter().map(|member| program.atom(member.atom).bytes).collect();
        let pool = if contents.is_empty() { Vec::new() } else { merge(&contents, Unit::Strings(1), 1)? };
        strings.iter_mut().zip(&pool).for_each(|(member, merged)| member.size = merged.size.into());
        let (size, align) = pack(name, &mut members)?;
        Ok(Self { name, members, size: within_limit(name, size)?, align, pool })
    }

    /// Tells each atom where it lies, given where the whole does. Its end has to fit in 32 bits.
    pub fn place(&mut self, program: &mut Program<'a>, start: u32) {
        let (plain, pooled) = self.members.split_at(self.members.len() - self.pool.len());
        plain.iter().for_each(|member| program.atom_mut(member.atom).place = start + member.offset as u32);
        for (member, index) in pooled.iter().zip(program.merged.len() as u32..) {
            let atom = program.atom_mut(member.atom);
            (atom.place, atom.merged) = (start + pooled[0].offset as u32, Some(index));
        }
        program.merged.append(&mut self.pool);
    }
}
