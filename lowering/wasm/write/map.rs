//! What a link tells about itself on request: the map, and traces of files, symbols and garbage collection.

use wasmparser::SymbolFlags;

use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::link::trace::{self, Order};
use crate::lowering::wasm::layout::image::Image;
use crate::lowering::wasm::layout::sections::Joined;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::Traits;
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::Result;

pub fn trace(job: &mut Job<'_>, program: &Program<'_>) {
    let objects = || program.inputs().iter();
    trace::files(job, objects().map(|object| object.file));
    let symbols =
        objects().flat_map(|object| object.symbols.iter().filter(|it| it.is_global()).map(|it| (object.file, it)));
    let mentions = symbols.map(|(file, symbol)| (symbol.name, file, symbol.is(SymbolFlags::UNDEFINED)));
    trace::symbols(job, Order::ByFile, Some, mentions);
    let atoms = objects().flat_map(|object| object.atoms.iter().map(|atom| (object.file, atom)));
    let removed = atoms.filter(|(_, atom)| !atom.is(Traits::KEPT | Traits::IMPORT | Traits::DISCARDED));
    trace::removed(job, removed.map(|(file, atom)| (file, atom.space, atom.name)));
}

/// Code is listed by its offsets in the code section, and data by its addresses.
pub fn map(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let Some(mut map) = Map::wanted(job) else { return Ok(()) };
    let program = image.program;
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
                map.define(program.folds.kept(atom), (start.into(), size.into(), symbol.name.as_bytes()));
            }
        }
    }
    let mut list = |start: u32, joined: &Joined<'_>| {
        map.section(start.into(), joined.size, joined.name);
        for member in &joined.members {
            let (file, name) = (program.object(member.atom).file, program.atom(member.atom).name);
            map.member(start.into(), member, file, name.as_bytes());
        }
    };
    list(image.code_start, &image.code);
    image.memory.segments.iter().for_each(|segment| list(segment.address, &segment.contents));
    image.sections.iter().for_each(|section| list(0, section));
    map.finish(job)
}
