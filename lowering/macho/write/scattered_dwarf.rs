//! The debug sections of compilers' objects whose code was divided, rewritten by `dwarf/scatter`.

use std::ops::Range;

use gimli::SectionId as Id;

use crate::dwarf::scatter::{Rewritten, scatter};
use crate::lowering::link::ids::ObjectId;
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::try_map;
use crate::lowering::macho::layout::sections::Sections;
use crate::lowering::macho::read::Damage;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::dwarf::{Division, section_name};
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Referent, Relocation};
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::{DiagnosticKind, Problem, Result};

/// What takes the place of one of an object's debug sections.
pub struct Replacement {
    id: Id,
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// By object.
#[derive(Default)]
pub struct Replacements(Vec<Vec<Replacement>>);

impl Replacements {
    pub fn new<'a>(job: &mut Job<'_>, program: &Program<'a>, sections: &Sections<'a>) -> Result<Self> {
        let whole = program.objects.iter().filter(|it| it.division == Division::Whole);
        for object in whole.filter(|it| program.plan.size.moves_code() && has_joined_functions(it)) {
            let problem = "its DWARF ties its functions together, so none is folded or ordered by itself";
            let problem = Problem::new(problem, "use DWARF 4 or 5, assemble it without -g, or pass --strip debug");
            job.warn(DiagnosticKind::NoEffect, problem.at(object.file));
        }
        if program.objects.iter().all(|it| it.division != Division::Scattered) {
            return Ok(Self::default());
        }
        let replace = |object: &Object<'a>| match object.division {
            Division::Scattered => replace(program, sections, object).map_err(|damage| damage.of(object.file)),
            Division::Free | Division::Whole => Ok(Vec::new()),
        };
        try_map(&program.objects, replace).map(Self)
    }

    pub fn get(&self, object: ObjectId, id: Id) -> Option<&Replacement> {
        self.0.get(object.index())?.iter().find(|it| it.id == id)
    }
}

fn has_joined_functions(object: &Object<'_>) -> bool {
    object.inner.iter().any(|&(atom, _)| is_code(object.section_of(&object.atoms[atom as usize]).flags))
}

fn replace(program: &Program<'_>, sections: &Sections<'_>, object: &Object<'_>) -> Result<Vec<Replacement>, Damage> {
    let code = object.sections.iter().filter(|section| is_code(section.flags)).flat_map(|it| it.atoms.clone());
    let mut pieces: Vec<(Range<u64>, u32)> = Vec::new();
    for id in code.map(|index| object.atom_id(index)).filter(|&id| sections.has(id)) {
        // The twin that is kept may have less padding.
        let size = program.atom(id).size.min(program.atom(program.folds.kept(id)).size);
        let start = object.address(program.atom(id));
        pieces.extend((size != 0).then_some((start..start + u64::from(size), id.index)));
    }
    pieces.sort_by_key(|(range, _)| range.start);
    if !pieces.is_sorted_by(|a, b| a.0.end <= b.0.start) {
        return Err("its sections of code overlap".into());
    }
    let (pieces, atoms): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
    let referent = |address| {
        let atom = atoms[pieces.partition_point(|piece| piece.start < address)];
        Referent::new(object.syms.len() + atom as usize)
    };
    let rewritten =
        scatter(&|name| object.dwarf(name), &pieces).map_err(|error| format!("its DWARF cannot be read ({error})"))?;
    rewritten.into_iter().map(|section| relocated(object, section, referent)).collect()
}

/// `referent` gives the atom that starts at an address.
fn relocated(object: &Object<'_>, new: Rewritten, referent: impl Fn(u64) -> Referent) -> Result<Replacement, Damage> {
    let mut old = Vec::new();
    if let Some(section) = object.debug(section_name(new.out.id.name()).as_bytes()) {
        object.decode(section, &mut old)?;
    }
    let carried = new.copies.iter().flat_map(|(range, to)| {
        let (start, to) = (range.start as u32, *to);
        let [first, end] = [range.start, range.end].map(|at| old.partition_point(|row| (row.offset as usize) < at));
        old[first..end].iter().map(move |&row| Relocation { offset: (row.offset - start).wrapping_add(to), ..row })
    });
    let added = new.addresses.iter().map(|&(at, address)| Relocation::new(at, Kind::Pointer, referent(address), 0));
    let relocations = carried.chain(added).collect();
    Ok(Replacement { id: new.out.id, bytes: new.out.bytes, relocations })
}
