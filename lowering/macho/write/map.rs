//! What a link tells about itself on request: its files, and the map.

use std::collections::HashMap;

use super::symtab;
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::link::pack::Member;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::layout::sections::SectionId;
use crate::lowering::macho::layout::thunks;
use crate::lowering::macho::read::symbol::Place;
use crate::lowering::macho::symbols::sites;
use crate::model::error::Result;

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let program = image.program;
    if program.plan.listings.inputs {
        program.inputs().iter().for_each(|object| job.list(object.file));
        program.libraries.values().for_each(|library| job.list(&library.file));
    }
    if let Some(path) = &program.options.dependency_info {
        job.stage_bytes(path, &dependency_info(job))?;
    }
    map(job, image)
}

/// Records of a tag and a string.
fn dependency_info(job: &Job<'_>) -> Vec<u8> {
    const VERSION: u8 = 0;
    const INPUT: u8 = 0x10;
    const OUTPUT: u8 = 0x40;
    let files = job.store.paths().into_iter().map(|path| (INPUT, path)).chain([(OUTPUT, &*job.plan.output)]);
    let files = files.map(|(tag, path)| (tag, path.as_os_str().as_encoded_bytes()));
    let records = [(VERSION, concat!("downhaul ", env!("CARGO_PKG_VERSION")).as_bytes())].into_iter().chain(files);
    records.flat_map(|(tag, text)| [&[tag], text, &[0]].concat()).collect()
}

fn map(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let Some(mut map) = Map::wanted(job) else { return Ok(()) };
    let (program, mut symbols) = (image.program, HashMap::<_, Vec<_>>::new());
    for object in &program.objects {
        symtab::each(image, object, |listed| {
            if let Place::Atom(atom, offset) = listed.symbol.place {
                let size = program.object(atom).extent(atom.index, offset).into();
                symbols.entry(atom).or_default().push((image.address(listed.symbol), size, listed.name));
            }
        });
    }
    for &id in &image.layout.order {
        let (output, address) = (&image.sections[id], image.layout[id].address);
        map.section(address, output.size, &[output.segment, output.name].join(&b','));
        for member in &output.members {
            let (object, atom) = program.object_and_atom(member.atom);
            map.atom(address + member.offset, member.size, object.file, object.section_of(atom).name);
            map.symbols(symbols.remove(&member.atom).unwrap_or_default());
            if atom.is_constant_time {
                thunked(&mut map, image, id, member);
            }
        }
    }
    map.finish(job)
}

/// Lists the branches of a member that go through an island.
fn thunked(map: &mut Map, image: &Image<'_, '_>, section: SectionId, member: &Member) {
    for branch in thunks::short_branches(image, section, member) {
        let site = sites::site(image.program, member.atom, (branch.offset - member.offset) as u32);
        map.rewrite(image.layout[section].address + branch.offset, site, "the branch goes through a thunk");
    }
}
