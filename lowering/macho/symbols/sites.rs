//! Says where in the inputs something lies: the file, the function and, with DWARF, the line.

use super::program::Program;
use crate::dwarf::locate;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::sites;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::Relocation;
use crate::lowering::plan::wording::Wording;
use crate::model::error::{Error, Problem};

/// Describes a byte of an atom: its file, its function and, with DWARF, its line.
pub fn site(program: &Program<'_>, atom: AtomId, offset: u32) -> String {
    let object = program.object(atom);
    let start =
        |index: usize| Some((object.home(index).filter(|home| home.0 == atom.index && home.1 <= offset)?.1, index));
    let owner = (0..object.syms.len()).filter(|&index| !object.is_label(index)).filter_map(start).max();
    let name = owner.map(|(_, index)| object.name(index));
    describe(program.plan.wording, object, name, atom.index, offset, owner.map_or(offset, |(start, _)| start))
}

pub fn definition(wording: Wording, object: &Object<'_>, index: usize) -> String {
    let Some((atom, offset)) = object.home(index) else { return object.file.to_string() };
    describe(wording, object, None, atom, offset, offset)
}

/// An error about what a relocation refers to.
pub fn refusal(program: &Program<'_>, atom: AtomId, relocation: &Relocation, problem: Problem) -> Error {
    let name = match program.object(atom).name(relocation.referent.index()) {
        [] => "a local label".into(),
        name => program.plan.wording.symbol(name),
    };
    Error::relocation(site(program, atom, relocation.offset), problem.after(format!("{name} ")))
}

/// Code's line is looked up at `offset`, and a variable's at its `start`. An object's DWARF needs no relocating for
/// that, since it already holds the object's own addresses.
fn describe(wording: Wording, object: &Object<'_>, owner: Option<&[u8]>, atom: u32, offset: u32, start: u32) -> String {
    let atom = &object.atoms[atom as usize];
    let section = object.section_of(atom);
    let address = object.address(atom) + u64::from(if is_code(section.flags) { offset } else { start });
    let (name, source) =
        ([section.segment, section.name].join(&b','), locate::source_of(&|it| object.dwarf(it), address));
    sites::describe(wording, object.file, owner, source, Some((&name, (atom.start + offset).into())))
}
