//! Joins pieces into a data segment or a custom section, and shares their strings.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::encode::within_limit;
use super::object::{Object, Piece, Space, Traits};
use super::program::Program;
use crate::lowering::link::ids::PieceId;
use crate::lowering::link::merge::{Merged, Unit, merge};
use crate::lowering::link::pack::{Align, Member, pack};
use crate::lowering::link::parallel::try_map;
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
    /// Joins the kept pieces of a space by the names that `name` gives them, in order of first use.
    pub fn all(program: &Program<'a>, space: Space, name: impl Fn(&Piece<'a>) -> &'a str + Sync) -> Result<Vec<Self>> {
        let named = |object: &Object<'a>| -> Vec<_> {
            let pieces = object.kept().filter(|(_, piece)| piece.space == space && !piece.is(Traits::MARKER));
            pieces.map(|(id, piece)| (name(piece), id)).collect()
        };
        let mut groups = IndexMap::<_, Vec<_>, RandomState>::default();
        for (name, id) in program.objects.par_iter().map(named).collect::<Vec<_>>().into_iter().flatten() {
            groups.entry(name).or_default().push(id);
        }
        try_map(Vec::from_iter(groups), |(name, pieces)| Self::new(program, name, &pieces))
    }

    pub fn new(program: &Program<'a>, name: &'a str, pieces: &[PieceId]) -> Result<Self> {
        let member = |&id: &PieceId| {
            let piece = program.piece(id);
            let order = piece.is(Traits::STRINGS).into();
            Member { piece: id, size: piece.bytes.len() as u64, offset: 0, order, align: piece.align }
        };
        let mut members: Vec<_> = pieces.iter().map(member).collect();
        let mut strings: Vec<_> = members.iter_mut().filter(|member| member.order == 1).collect();
        let contents: Vec<_> = strings.iter().map(|member| program.piece(member.piece).bytes).collect();
        let pool = if contents.is_empty() { Vec::new() } else { merge(&contents, Unit::Strings(1), 1)? };
        strings.iter_mut().zip(&pool).for_each(|(member, merged)| member.size = merged.size.into());
        let (size, align) = pack(name, &mut members)?;
        Ok(Self { name, members, size: within_limit(name, size)?, align, pool })
    }

    /// Tells each piece where it lies, given where the whole does. Its end has to fit in 32 bits.
    pub fn place(&mut self, program: &mut Program<'a>, start: u32) {
        let (plain, pooled) = self.members.split_at(self.members.len() - self.pool.len());
        plain.iter().for_each(|member| program.piece_mut(member.piece).place = start + member.offset as u32);
        for (member, index) in pooled.iter().zip(program.merged.len() as u32..) {
            let piece = program.piece_mut(member.piece);
            (piece.place, piece.merged) = (start + pooled[0].offset as u32, Some(index));
        }
        program.merged.append(&mut self.pool);
    }
}
