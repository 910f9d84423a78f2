//! What a link writes for people: the map, and the lists that options ask for.

use hashbrown::HashMap;

use super::symtab::{Listed, Symtab};
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::layout::thunks;
use crate::lowering::pe::read::object::External;
use crate::lowering::pe::read::sections::{Class, Hold, State};
use crate::lowering::pe::symbols::program::Program;
use crate::lowering::pe::symbols::sites;
use crate::model::error::Result;
use crate::model::names::text;

pub fn trace(job: &mut Job<'_>, program: &Program<'_>) {
    let listings = &job.plan.listings;
    let named = listings.symbols.iter().filter_map(|name| Some((program.names.find(name.as_bytes())?, name)));
    let traced: HashMap<_, _> = named.collect();
    for object in program.inputs().iter().filter(|_| !traced.is_empty()) {
        for (external, name) in object.globals().filter_map(|(_, external, id)| Some((external, traced.get(&id)?))) {
            job.list_mention(object.file, name, external == External::Undefined);
        }
    }
    for object in program.inputs().iter().filter(|_| listings.collected) {
        let collected =
            object.atoms.iter().filter(|it| (it.state, it.class, it.hold) == (State::Unused, Class::Loaded, Hold::Use));
        for atom in collected.filter(|atom| atom.size != 0) {
            job.list_unused(object.file, "section", text(atom.name));
        }
    }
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
            let object = program.object(member.atom);
            map.atom(start + member.offset, member.size, object.file, program.atom(member.atom).name);
            let is_passed = |it: &&Listed<'_>| (it.section, it.offset.into()) < (section.number, member.end());
            let inside = std::iter::from_fn(|| symbols.next_if(is_passed)).filter(|it| it.section == section.number);
            map.symbols(inside.map(|symbol| (start + u64::from(symbol.offset), 0, symbol.name)).collect());
            for branch in
                thunks::short_branches(image, section, member).filter(|_| program.atom(member.atom).is_constant_time)
            {
                let site = sites::site(program, member.atom, (branch.offset - member.offset) as u32);
                map.rewrite(start + branch.offset, site, "the branch goes through a thunk");
            }
        }
    }
    map.finish(job)
}
