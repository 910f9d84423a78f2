//! What a link writes for people: the map, and the lists that options ask for.

use super::symtab::{Listed, Symtab};
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::link::trace::{self, Order};
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::layout::thunks;
use crate::lowering::pe::read::object::External;
use crate::lowering::pe::read::sections::{Class, Hold, State};
use crate::lowering::pe::symbols::program::Program;
use crate::lowering::pe::symbols::sites;
use crate::model::error::Result;
use crate::model::names::text;

pub fn trace(job: &mut Job<'_>, program: &Program<'_>) {
    let mentions = program.inputs().iter().flat_map(|object| {
        object.globals().map(|(_, external, id)| (id, object.file, external == External::Undefined))
    });
    trace::symbols(job, Order::ByFile, |name| program.names.find(name.as_bytes()), mentions);
    let atoms = program.inputs().iter().flat_map(|object| object.atoms.iter().map(|atom| (object.file, atom)));
    let removed = atoms.filter(|(_, it)| (it.state, it.class, it.hold) == (State::Unused, Class::Loaded, Hold::Use));
    trace::removed(job, removed.filter(|(_, it)| it.size != 0).map(|(file, it)| (file, "section", text(it.name))));
}

pub fn map(job: &mut Job<'_>, image: Image<'_, '_>) -> Result<()> {
    let Some(mut map) = Map::wanted(job) else { return Ok(()) };
    let (program, symtab) = (image.program, Symtab::gather(image));
    let mut symbols: Vec<_> = symtab.all().collect();
    symbols.sort_by_key(|symbol| (symbol.section, symbol.offset));
    let mut symbols = symbols.into_iter().peekable();
    for section in image.loaded() {
        let start = image.base + section.address;
        map.section(start, section.size, section.name);
        for member in section.members.iter().filter(|member| member.size != 0) {
            let atom = program.atom(member.atom);
            map.member(start, member, program.object(member.atom).file, atom.name);
            let is_passed = |it: &&Listed<'_>| (it.section, it.offset.into()) < (section.number, member.end());
            let inside = std::iter::from_fn(|| symbols.next_if(is_passed)).filter(|it| it.section == section.number);
            map.symbols(inside.map(|symbol| (start + u64::from(symbol.offset), 0, symbol.name)).collect());
            if !atom.is_constant_time {
                continue;
            }
            for branch in thunks::far_branches(image, member.atom) {
                let site = sites::site(program, member.atom, (branch.offset - member.offset) as u32);
                map.rewrite(start + branch.offset, site, "the branch goes through a thunk");
            }
        }
    }
    map.finish(job)
}
