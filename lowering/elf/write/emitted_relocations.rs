//! Emitted relocations, and groups: what relocatable output (`-r`) and `--emit-relocs` keep for a later tool.

use indexmap::IndexMap;
use object::elf;
use object::read::elf::SectionHeader as _;
use object::write::elf::Rel;

use super::apply::is_lost_copy;
use super::symtab::Symtab;
use crate::dwarf::names;
use crate::dwarf::tombstone::tombstone;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::relocations::refusal::Refusal;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::output::Chunk;
use crate::lowering::link::placement::SectionId;
use crate::model::error::Result;

/// Some relocations of one atom, and the amount to add to their offsets.
type Span<'a> = (AtomId, &'a [Rela], u64);

pub struct Emitted<'c, 'i, 'a> {
    image: &'c Image<'i, 'a>,
    /// The output sections that have relocations. Their relocation sections have consecutive indexes.
    pub spans: IndexMap<SectionId, Vec<Span<'a>>>,
    first_index: u32,
    symbols: Vec<u32>,
    nowhere: u32,
}

impl<'c, 'i, 'a> Emitted<'c, 'i, 'a> {
    pub fn gather(image: &'c Image<'i, 'a>, symtab: &Symtab<'_, '_, '_>, first_index: u32) -> Self {
        let program = image.program;
        let of_section = |&id: &SectionId| {
            let start = image.layout[id].address;
            let members = image.sections[id].members.iter();
            let mut spans: Vec<_> =
                members.map(|it| (it.atom, program.atom(it.atom).relocations, start + it.offset)).collect();
            for object in if id == Synthetic::EhFrame.id() { &program.objects[..] } else { &[] } {
                spans.extend(image.frames.records(object).map(|record| {
                    let shift = (start + record.offset).wrapping_sub(record.span.start.into());
                    (object.atom_id(record.span.atom), record.span.relocations, shift)
                }));
            }
            spans.retain(|(_, relocations, _)| !relocations.is_empty());
            (!spans.is_empty()).then_some((id, spans))
        };
        Self {
            image,
            spans: image.layout.order.iter().filter_map(of_section).collect(),
            first_index,
            symbols: symtab.indexes(),
            nowhere: symtab.nowhere,
        }
    }

    pub fn size(&self, spans: &[Span<'_>]) -> u64 {
        let count: usize = spans.iter().map(|(_, relocations, _)| relocations.len()).sum();
        count as u64 * self.image.program.machine.encoder().rel_size(true)
    }

    pub fn chunks(&self, id: SectionId, mut offset: u64) -> Vec<Chunk<'_>> {
        let chunk = |&(atom, relocations, shift): &Span<'a>| {
            let size = self.size(&[(atom, relocations, shift)]);
            offset += size;
            Chunk::new(offset - size, size, move |out| {
                relocations.iter().try_for_each(|it| self.write(atom, it, shift, out))
            })
        };
        self.spans[&id].iter().map(chunk).collect()
    }

    fn write(&self, id: AtomId, relocation: &Rela, shift: u64, out: &mut Vec<u8>) -> Result<()> {
        let (program, index) = (self.image.program, relocation.r_sym(LE, false) as usize);
        let (object, atom) = (program.object(id), program.atom(id));
        if index >= object.syms.len().max(1) {
            return Err(Refusal::NoSuchSymbol.explain(program, id, relocation));
        }
        let (kind, addend) = (relocation.r_type(LE, false), relocation.r_addend.get(LE));
        let is_lost = atom.name == names::SECTION && is_lost_copy(self.image, object, index);
        let (r_sym, r_type, r_addend) = match self.symbol(object, index, addend).filter(|_| !is_lost) {
            Some((symbol, addend)) => (symbol, kind, addend),
            None if !atom.is(elf::SHF_ALLOC) => {
                let stated = program.plan.elf.stated_tombstone(atom.name);
                (self.nowhere, kind, stated.unwrap_or(tombstone(atom.name, false)) as i64)
            }
            None if matches!(atom.name, b".eh_frame" | b".sframe") || atom.name.starts_with(b".gcc_except_table") => {
                Default::default()
            }
            None => return Err(Refusal::Dropped.explain(program, id, relocation)),
        };
        let r_offset = relocation.r_offset.get(LE).wrapping_add(shift);
        program.machine.encoder().relocation(out, true, &Rel { r_offset, r_sym, r_type, r_addend });
        Ok(())
    }

    /// The output symbol index and addend for an object's symbol and addend, or `None` if the target was dropped.
    fn symbol(&self, object: &Object<'a>, index: usize, addend: i64) -> Option<(u32, i64)> {
        let image = self.image;
        let (Some((id, symbol)), 1..) = (image.program.referent(object, index), index) else {
            return Some((0, addend));
        };
        match symbol.place {
            Place::Atom(atom) if symbol.kind() == elf::STT_SECTION && image.sections.has(atom) => {
                let spot = image.layout[image.sections.placement(atom).section];
                let start = image.layout[*image.layout.order.get(spot.index as usize - 1)?].address;
                Some((spot.index, image.target(&symbol).at(addend).wrapping_sub(start) as i64))
            }
            _ => Some((self.symbols[id.index()], addend)).filter(|&(index, _)| index != 0),
        }
    }

    /// The output section that holds the object's section with this header index.
    fn counterpart(&self, object: &Object<'a>, section: u32) -> Option<SectionId> {
        let atom = object.atom_id(object.contents.atom_of(section as usize)?);
        self.image.sections.has(atom).then(|| self.image.sections.placement(atom).section)
    }

    /// A group's signature symbol, and its contents.
    pub fn group(&self, id: AtomId) -> (u32, Vec<u8>) {
        let (object, atom) = (self.image.program.object(id), self.image.program.atom(id));
        let signature = self.symbol(object, object.headers[atom.section as usize].sh_info(LE) as usize, 0);
        let (words, _) = atom.bytes.as_chunks::<4>();
        let members = words.iter().skip(1).filter_map(|&word| self.counterpart(object, u32::from_le_bytes(word)));
        let indexes = members.flat_map(|id| {
            let relocations = self.spans.get_index_of(&id).map(|at| self.first_index + at as u32);
            [self.image.layout[id].index].into_iter().chain(relocations)
        });
        let words = words.first().copied().into_iter().chain(indexes.map(u32::to_le_bytes));
        (signature.map_or(0, |(index, _)| index), words.flatten().collect())
    }
}
