//! The custom sections that the linker writes for tools: `name` and `producers`.

use std::borrow::Cow;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;
use wasm_encoder::Encode;

use crate::lowering::link::ids::AtomId;
use crate::lowering::wasm::encode::{List, encoded, heading};
use crate::lowering::wasm::layout::image::Image;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::Result;
use crate::model::names::demangled;

const MODULE_NAME: u8 = 0;
const FUNCTION_NAMES: u8 = 1;
const GLOBAL_NAMES: u8 = 7;
const SEGMENT_NAMES: u8 = 9;
/// How many names one task encodes. Few, since demangling is slow and a library's mangled names lie together.
const BATCH: usize = 256;

/// The contents of `name`, in parts.
pub fn names(image: &Image<'_, '_>) -> Result<Vec<Vec<u8>>> {
    let program = image.program;
    let mut parts = Vec::new();
    if let Some(name) = &program.plan.name {
        parts.push(heading(MODULE_NAME, &encoded(&*name.to_string_lossy()), 0)?);
    }
    let functions: Vec<_> =
        image.numbering.all(Space::Function).par_chunks(BATCH).with_max_len(1).map(|it| list(program, it)).collect();
    let count: u32 = functions.iter().map(|list| list.count).sum();
    if count != 0 {
        let size = functions.iter().map(|list| list.bytes.len() as u64).sum();
        parts.push(heading(FUNCTION_NAMES, &encoded(count), size)?);
        parts.extend(functions.into_iter().map(|list| list.bytes));
    }
    let rest = parts.push_mut(Vec::new());
    list(program, image.numbering.all(Space::Global)).section(GLOBAL_NAMES, rest)?;
    let segments = List::of(image.memory.in_file().enumerate(), |(index, segment), out| {
        index.encode(out);
        segment.contents.name.encode(out);
    });
    segments.section(SEGMENT_NAMES, rest)?;
    Ok(parts)
}

fn list(program: &Program<'_>, atoms: &[AtomId]) -> List {
    let named = atoms.iter().map(|&atom| program.atom(atom)).filter(|atom| !atom.name.is_empty());
    List::of(named, |atom, out| {
        atom.place.encode(out);
        (if program.plan.wording.demangle { source_name(atom.name) } else { atom.name.into() }).encode(out);
    })
}

fn source_name(name: &str) -> Cow<'_, str> {
    match name.as_bytes() {
        // Compilers rename a `main` that has parameters, since a call has to match its signature.
        b"__main_argc_argv" => "main".into(),
        mangled @ [b'_', b'Z' | b'R', ..] => demangled(mangled).into(),
        _ => name.into(),
    }
}

/// The contents of `producers`. A tool may be listed once, so the first version of each stands.
pub fn producers(program: &Program<'_>) -> Vec<u8> {
    let own = ["processed-by", "downhaul", env!("CARGO_PKG_VERSION")];
    let mut fields = IndexMap::<_, IndexMap<_, _, RandomState>, RandomState>::default();
    for &[field, tool, version] in program.objects.iter().flat_map(|object| &object.producers).chain([&own]) {
        fields.entry(field).or_default().entry(tool).or_insert(version);
    }
    encoded(List::of(fields, |(field, tools), out| {
        field.encode(out);
        List::of(tools, |(tool, version), out| [tool, version].iter().for_each(|text| text.encode(out))).encode(out);
    }))
}
