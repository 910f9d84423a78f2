//! The TLS directory, through which the loader learns of an image's thread-locals and of its TLS callbacks.
//!
//! The `.tls` section is a template, which the loader copies for each thread (PE Format, "The .tls Section"). Code
//! finds its copy by `_tls_index`, which the loader sets, and adds an offset: `tls/mod.rs` compares that with ELF's
//! models. So the loader has to be told where the template and the index lie.
//!
//! The directory, `_tls_used`, has 40 bytes. Its pointers are whole addresses, not RVAs, and so have base relocations:
//!
//! ```text
//!  0  the template's start      16  the address of `_tls_index`    32  a count of zeros to append, here always 0
//!  8  the template's end        24  the list of callbacks          36  the template's alignment, in bits 20 to 23
//! ```
//!
//! The list of callbacks ends with a null. The loader calls each with the arguments of a DLL's entry point, as the
//! process and its threads start and end. Compilers put them in sections from `.CRT$XLB` to `.CRT$XLY`, which sort
//! between the runtime's `.CRT$XLA` and its null in `.CRT$XLZ`. `hooks.rs` turns constructors into callbacks where no
//! runtime would run them.
//!
//! A C runtime brings its own directory, and the link only fills in the alignment, which no one object can know. For an
//! image with no runtime, the link makes the directory, the index, and the ends of the template and of the list.

use rayon::prelude::*;

use super::builder::Builder;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::pe::read::sections::{CONSTANT, Class, DATA, Edge, InputSection, ZEROED};
use crate::lowering::pe::symbols::program::Symbol;
use crate::model::error::{Error, Result, problem};
use crate::tls::pe::{CALLBACKS, DIRECTORY, DIRECTORY_SIZE, Directory, INDEX, TEMPLATE, alignment_field};

/// Returns the directory, if the image has one.
pub fn directory(builder: &mut Builder<'_, '_>, pending: &[SymbolId], has_callbacks: bool) -> Result<Option<Symbol>> {
    let program = builder.program;
    let template = program.objects.par_iter().flat_map_iter(|object| &object.atoms);
    let template = template.filter(|it| it.is_live() && it.class == Class::Loaded && it.is_thread_local());
    let align = template.map(|atom| atom.align.bytes()).max();

    let is_wanted = |name: &str| program.names.find(name.as_bytes()).is_some_and(|id| pending.contains(&id));
    let (offset, field) = alignment_field(align.unwrap_or(1));
    let cut = || problem!("{DIRECTORY} is not the {DIRECTORY_SIZE} bytes of a TLS directory", "rename it");
    match program.find(DIRECTORY) {
        Symbol::Undefined if has_callbacks || align.is_some() || is_wanted(INDEX) || is_wanted(DIRECTORY) => {
            make(builder, offset, field).map(Some)
        }
        Symbol::Undefined => Ok(None),
        found => builder.patch(found, offset, &field).map(|()| Some(found)).ok_or_else(|| Error::usage(cut())),
    }
}

/// `alignment` is the directory's last field, which lies at `offset`.
fn make(builder: &mut Builder<'_, '_>, offset: usize, alignment: [u8; 4]) -> Result<Symbol> {
    let index = match builder.program.find(INDEX) {
        index @ Symbol::At(..) => index,
        _ => Symbol::start(builder.reserve(b".bss", ZEROED, 4, 4)?),
    };
    builder.define(INDEX, index);
    // The template ends with a spare byte: some loaders treat an empty template as absent, and then call no callback.
    let ends = [(Edge::First, &[][..]), (Edge::Last, &[0])];
    let [start, end] =
        ends.map(|(edge, bytes)| builder.add(InputSection { edge, ..InputSection::new(TEMPLATE, DATA, 1, bytes) }));
    let callbacks = Symbol::start(builder.reserve(CALLBACKS, CONSTANT, 8, 0)?);
    builder.reserve(b".CRT$XL~", CONSTANT, 8, 8)?;

    let mut section = builder.start(b".rdata", CONSTANT, 8);
    let directory = section.here();
    let fields = Directory { start: Symbol::start(start), end: Symbol::At(end, 1), index, callbacks };
    fields.addresses().into_iter().for_each(|symbol| _ = section.address(symbol));
    section.bytes.resize(offset, 0);
    section.put(alignment);
    builder.finish([section]);
    builder.define(DIRECTORY, directory);
    Ok(directory)
}
