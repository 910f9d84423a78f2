//! The TLS directory. A C runtime brings its own; for an image without one, the link stands in.

use rayon::prelude::*;

use super::program::{Program, Symbol};
use super::read::object::Object;
use super::read::pieces::{CODE, CONSTANT, Class, DATA, Edge, Piece, State, ZEROED};
use crate::lowering::link::ids::{PieceId, SymbolId};
use crate::lowering::link::inputs::Origin;
use crate::model::error::{Error, Result};
use crate::tls::pe::{
    CALLBACKS, DIRECTORY, DIRECTORY_SIZE, Directory, INDEX, PROCESS_ATTACH, PROCESS_DETACH, TEMPLATE, alignment_field,
};

/// Returns the directory, if the image has one.
pub fn directory(program: &mut Program<'_>, pending: &[SymbolId]) -> Result<Option<Symbol>> {
    let special = program.objects.par_iter().flat_map_iter(|object| {
        let is_special = |piece: &Piece<'_>| matches!(piece.stem(), TEMPLATE | b".CRT" | b".dtors");
        let pieces = object.pieces().filter(move |(_, piece)| piece.is_live() && is_special(piece));
        pieces.filter(|(_, piece)| piece.class == Class::Loaded).map(|(id, _)| id)
    });
    let special: Vec<_> = special.collect();
    let has_hooks = run_hooks(program, &special)?;
    let template = special.iter().map(|&id| program.piece(id)).filter(|piece| piece.stem() == TEMPLATE);
    let align = template.map(|piece| piece.align.bytes()).max();

    let is_wanted = |name: &str| program.names.find(name.as_bytes()).is_some_and(|id| pending.contains(&id));
    let directory = match program.find(DIRECTORY) {
        Symbol::Undefined if has_hooks || align.is_some() || is_wanted(INDEX) || is_wanted(DIRECTORY) => make(program)?,
        Symbol::Undefined => return Ok(None),
        found => found,
    };
    let (offset, field) = alignment_field(align.unwrap_or(1));
    let cut = || Error::usage(format!("{DIRECTORY} is not the {DIRECTORY_SIZE} bytes of a TLS directory; rename it"));
    program.patch(directory, offset, &field).ok_or_else(cut)?;
    Ok(Some(directory))
}

fn make(program: &mut Program<'_>) -> Result<Symbol> {
    if program.find(INDEX).piece().is_none() {
        let index = program.reserve(b".bss", ZEROED, 4, 4)?;
        program.define(INDEX, Symbol::start(index));
    }
    // Some loaders take an empty template for none, and then call no callback.
    let ends = [(Edge::First, &[][..]), (Edge::Last, &[0])];
    let [start, end] = ends.map(|(edge, bytes)| program.add(Piece { edge, ..Piece::new(TEMPLATE, DATA, 1, bytes) }));
    let callbacks = Symbol::start(program.reserve(CALLBACKS, CONSTANT, 8, 0)?);
    program.reserve(b".CRT$XL~", CONSTANT, 8, 8)?;

    let mut draft = program.draft(b".rdata", CONSTANT, 8);
    let directory =
        Directory { start: Symbol::start(start), end: Symbol::At(end, 1), index: program.find(INDEX), callbacks };
    directory.addresses().into_iter().for_each(|symbol| _ = draft.address(symbol));
    draft.bytes.resize(DIRECTORY_SIZE, 0);
    let directory = program.finish(draft)?;
    program.define(DIRECTORY, directory);
    Ok(directory)
}

/// Turns neutral objects' constructors and destructors into callbacks, unless a runtime marks the start of their list.
fn run_hooks(program: &mut Program<'_>, special: &[PieceId]) -> Result<bool> {
    let lists: [(&[u8], &[u8], u8); 3] = [
        (b".CRT$XC", b".CRT$XCA", PROCESS_ATTACH),
        (b".CRT$XT", b".CRT$XTA", PROCESS_DETACH),
        (b".dtors", b".dtors", PROCESS_DETACH),
    ];
    let is_neutral = |object: &Object<'_>| object.file.origin == Origin::Neutral;
    let mut hooks = Vec::new();
    for (list, head, reason) in lists {
        let is_head = |piece: &Piece<'_>| piece.name == head && (head != list || piece.edge == Edge::First);
        if !special.iter().any(|&id| is_head(program.piece(id))) {
            let own = special
                .iter()
                .filter(|&&id| is_neutral(program.object(id)) && program.piece(id).name.starts_with(list));
            hooks.extend(own.map(|&id| (id, reason)));
        }
    }
    if hooks.is_empty() {
        return Ok(false);
    }
    hooks.sort_by_key(|&(id, _)| program.piece(id).name);
    let (mut code, mut callbacks) = (program.draft(b".text", CODE, 16), program.draft(b".CRT$XLM", CONSTANT, 8));
    let (stub, (offset, kind)) = (program.machine.hook_stub, program.machine.hook_field);
    for (id, reason) in hooks {
        for relocation in program.piece(id).relocations {
            callbacks
                .address(code.code(&stub(reason), [(offset, kind, program.target(program.object(id), relocation))]));
        }
        program.piece_mut(id).state = State::Unused;
    }
    program.finish(code)?;
    program.finish(callbacks).map(|_| true)
}
