//! What a link tells about itself on request: its files, and the map.

use super::symtab;
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::link::trace;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::layout::thunks;
use crate::lowering::macho::read::symbol::Place;
use crate::lowering::macho::symbols::sites;
use crate::model::error::Result;

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let program = image.program;
    trace::files(job, program.inputs().iter().map(|object| object.file));
    trace::files(job, program.libraries.values().map(|library| &library.file));
    if let Some(path) = &program.options.dependency_info {
        job.stage_bytes(path, &dependency_info(job))?;
    }
    map(job, image)
}

/// The file for `-dependency_info`: records of a tag byte and a string.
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
    let program = image.program;
    for object in &program.objects {
        symtab::each(image, object, |listed| {
            if let Place::Atom(atom, offset) = listed.symbol.place {
                let size = program.object(atom).extent(atom.index, offset).into();
                map.define(program.folds.kept(atom), (image.address(listed.symbol), size, listed.name));
            }
        });
    }
    for &id in &image.layout.order {
        let (output, address) = (&image.sections[id], image.layout[id].address);
        map.section(address, output.size, &[output.segment, output.name].join(&b','));
        for member in &output.members {
            let (object, atom) = program.object_and_atom(member.atom);
            map.member(address, member, object.file, object.section_of(atom).name);
            if atom.is_constant_time {
                for branch in thunks::far_branches(image, member.atom) {
                    let site = sites::site(program, member.atom, (branch.offset - member.offset) as u32);
                    map.rewrite(address + branch.offset, site, "the branch goes through a thunk");
                }
            }
        }
    }
    map.finish(job)
}
