//! The TLS directory. A C runtime brings its own; for an image without one, the link stands in.

use rayon::prelude::*;

use crate::lowering::link::ids::SymbolId;
use crate::lowering::pe::read::sections::{CONSTANT, Class, DATA, Edge, InputSection, ZEROED};
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{Error, Result, problem};
use crate::tls::pe::{CALLBACKS, DIRECTORY, DIRECTORY_SIZE, Directory, INDEX, TEMPLATE, alignment_field};

/// Returns the directory, if the image has one.
pub fn directory(program: &mut Program<'_>, pending: &[SymbolId], has_callbacks: bool) -> Result<Option<Symbol>> {
    let template = program.objects.par_iter().flat_map_iter(|object| &object.atoms);
    let template = template.filter(|it| it.is_live() && it.class == Class::Loaded && it.is_thread_local());
    let align = template.map(|atom| atom.align.bytes()).max();

    let is_wanted = |name: &str| program.names.find(name.as_bytes()).is_some_and(|id| pending.contains(&id));
    let directory = match program.find(DIRECTORY) {
        Symbol::Undefined if has_callbacks || align.is_some() || is_wanted(INDEX) || is_wanted(DIRECTORY) => {
            make(program)?
        }
        Symbol::Undefined => return Ok(None),
        found => found,
    };
    let (offset, field) = alignment_field(align.unwrap_or(1));
    let cut =
        || Error::usage(problem!("{DIRECTORY} is not the {DIRECTORY_SIZE} bytes of a TLS directory", "rename it"));
    program.patch(directory, offset, &field).ok_or_else(cut)?;
    Ok(Some(directory))
}

fn make(program: &mut Program<'_>) -> Result<Symbol> {
    let index = match program.find(INDEX) {
        index @ Symbol::At(..) => index,
        _ => Symbol::start(program.reserve(b".bss", ZEROED, 4, 4)?),
    };
    program.define(INDEX, index);
    // Some loaders take an empty template for none, and then call no callback.
    let ends = [(Edge::First, &[][..]), (Edge::Last, &[0])];
    let [start, end] =
        ends.map(|(edge, bytes)| program.add(InputSection { edge, ..InputSection::new(TEMPLATE, DATA, 1, bytes) }));
    let callbacks = Symbol::start(program.reserve(CALLBACKS, CONSTANT, 8, 0)?);
    program.reserve(b".CRT$XL~", CONSTANT, 8, 8)?;

    let mut draft = program.draft(b".rdata", CONSTANT, 8);
    let directory = Directory { start: Symbol::start(start), end: Symbol::At(end, 1), index, callbacks };
    directory.addresses().into_iter().for_each(|symbol| _ = draft.address(symbol));
    draft.bytes.resize(DIRECTORY_SIZE, 0);
    let directory = program.finish(draft)?;
    program.define(DIRECTORY, directory);
    Ok(directory)
}
