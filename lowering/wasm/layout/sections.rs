//! Joins atoms into data segments, custom sections and the code section, and merges their strings.

use super::placement::{segment_name, segment_rank};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::merge::Unit;
use crate::lowering::link::pack::Member;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::sections::{OutputSection, OutputSections, gather};
use crate::lowering::wasm::encode::within_limit;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Traits};
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::Result;

/// A data segment, a custom section or the code section. Its size fits in 32 bits.
pub type Joined<'a> = OutputSection<'a, Space>;

impl<'a> Joined<'a> {
    /// Returns the data segments, in the order of their addresses, and the custom sections. Each atom's `place` becomes
    /// its offset in its segment or section.
    pub fn gather(program: &mut Program<'a>) -> Result<(Vec<Self>, Vec<Self>)> {
        let choose = |(id, atom): (AtomId, &Atom<'a>)| {
            let name = match atom.space {
                Space::Data if !atom.is(Traits::MARKER) => segment_name(atom, &program.options.memory),
                Space::Section => atom.name,
                _ => return None,
            };
            Some(((atom.space, name), (), [member(id, atom)]))
        };
        let groups = gather(&program.objects, |object| object.kept().filter_map(choose), |(), ()| {});
        let list = try_map(groups, |it| Self::build(program, it.key.0, it.key.1, it.members))?;
        let OutputSections { list, placements, .. } = OutputSections::new(list, program.atom_counts());
        for member in list.iter().flat_map(|joined| &joined.members) {
            program.atom_mut(member.atom).place = placements.of(member.atom).offset as u32;
        }
        program.placements = placements;
        let (mut segments, custom): (Vec<_>, _) = list.into_iter().partition(|joined| joined.header == Space::Data);
        segments.sort_by_key(|joined| segment_rank(joined.name));
        Ok((segments, custom))
    }

    /// The code section, with these functions in this order.
    pub fn code(program: &Program<'a>, functions: &[AtomId]) -> Result<Self> {
        let members = functions.iter().map(|&id| member(id, program.atom(id))).collect();
        Self::build(program, Space::Function, "code", members)
    }

    fn build(program: &Program<'a>, space: Space, name: &'a str, members: Vec<Member>) -> Result<Self> {
        let mut joined = Self::new(name.as_bytes(), space, members);
        let unit =
            if program.plan.size.share_tails && space == Space::Data { Unit::Tails(1) } else { Unit::Strings(1) };
        joined.merge(|atom| (unit, program.atom(atom).bytes))?;
        joined.pack()?;
        within_limit(name, joined.size)?;
        Ok(joined)
    }
}

fn member(id: AtomId, atom: &Atom<'_>) -> Member {
    let order = if atom.is(Traits::STRINGS) { Member::MERGEABLE } else { Member::UNRANKED };
    Member { order, ..Member::new(id, atom.bytes.len() as u64, atom.align) }
}
