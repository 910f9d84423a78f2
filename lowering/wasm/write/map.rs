//! What a link tells about itself on request: the map, and traces of files, symbols and collected atoms.

use foldhash::{HashMap, HashSet};
use wasmparser::SymbolFlags;

use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::wasm::layout::image::Image;
use crate::lowering::wasm::layout::sections::Joined;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::Traits;
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::Result;

pub fn trace(job: &mut Job<'_>, program: &Program<'_>) {
    let (listings, objects) = (&program.plan.listings, program.inputs());
    objects.iter().filter(|_| listings.inputs).for_each(|object| job.list(object.file));
    let traced: HashSet<_> = listings.symbols.iter().map(String::as_str).collect();
    for object in objects.iter().filter(|_| !traced.is_empty()) {
        for symbol in object.symbols.iter().filter(|symbol| symbol.is_global() && traced.contains(symbol.name)) {
            job.list_mention(object.file, symbol.name, symbol.is(SymbolFlags::UNDEFINED));
        }
    }
    for object in objects.iter().filter(|_| listings.collected) {
        for atom in object.atoms.iter().filter(|atom| !atom.is(Traits::KEPT | Traits::IMPORT | Traits::DISCARDED)) {
            job.list_unused(object.file, atom.space, atom.name);
        }
    }
}

/// Code is listed by its offsets in the code section, and data by its addresses.
pub fn map(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let Some(mut map) = Map::wanted(job) else { return Ok(()) };
    let (program, mut symbols) = (image.program, HashMap::<_, Vec<_>>::default());
    for object in &program.objects {
        for symbol in object.symbols.iter().filter(|symbol| object.defines(symbol)) {
            let (target, atom) = (object.own_target(symbol), object.atom_of(symbol));
            let start = match symbol.space {
                Space::Function => atom.and_then(|atom| image.code_offset(atom)),
                Space::Data => program.place(target),
                _ => None,
            };
            let prefix = atom.map_or(0, |atom| atom.size_prefix.into());
            if let (Some(atom), Some(start)) = (target.atom(), start) {
                let size = symbol.size.saturating_sub(prefix);
                symbols.entry(atom).or_default().push((start.into(), size.into(), symbol.name.as_bytes()));
            }
        }
    }
    let mut list = |start: u32, joined: &Joined<'_>| {
        map.section(start.into(), joined.size.into(), joined.name.as_bytes());
        for member in &joined.members {
            let (file, name) = (program.object(member.atom).file, program.atom(member.atom).name);
            map.atom(u64::from(start) + member.offset, member.size, file, name.as_bytes());
            map.symbols(symbols.remove(&member.atom).unwrap_or_default());
        }
    };
    list(image.code_start, &image.code);
    image.memory.segments.iter().for_each(|segment| list(segment.address, &segment.contents));
    image.sections.iter().for_each(|section| list(0, section));
    map.finish(job)
}
