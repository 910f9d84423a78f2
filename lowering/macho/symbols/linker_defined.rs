//! Linker-defined symbols: the names of the image's header, the bounds of sections and segments, and aliases.

use std::collections::HashMap;

use object::macho;

use super::program::{Boundary, Program, undefined};
use super::requests::{PROGRAM_HEADER, Requests};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::names::Names;
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::model::error::{Error, Result, problem};
use crate::model::names::text;

/// Defines a name, unless an object does.
pub fn provide(names: &Names<'_>, globals: &mut [Symbol], name: &[u8], symbol: Symbol) -> Option<SymbolId> {
    let id = names.find(name)?;
    let old = &mut globals[id.index()];
    (old.place == Place::Undefined || old.is_import()).then(|| *old = symbol).map(|()| id)
}

/// Defines the symbols for the image's own header. Returns the one that the symbol table lists.
pub fn headers(names: &Names<'_>, globals: &mut [Symbol], file_type: macho::FileType) -> Option<SymbolId> {
    let hidden = Symbol::hidden(Place::Header);
    provide(names, globals, b"___dso_handle", hidden);
    match file_type {
        macho::MH_DYLIB => provide(names, globals, b"__mh_dylib_header", hidden),
        macho::MH_BUNDLE => provide(names, globals, b"__mh_bundle_header", hidden),
        _ => provide(names, globals, PROGRAM_HEADER, Symbol { flags: Flags::REFERENCED_DYNAMICALLY, ..hidden }),
    }
}

/// Defines the boundary symbols in use: `section$start$SEGMENT$SECTION`, `segment$end$SEGMENT` and the like.
pub fn boundaries<'a>(names: &Names<'a>, globals: &mut [Symbol]) -> Result<Vec<Boundary<'a>>> {
    let mut boundaries = Vec::new();
    for (_, name, symbol) in undefined(names, globals) {
        let (side, segment, section) = match name.splitn(4, |&byte| byte == b'$').collect::<Vec<_>>()[..] {
            [b"section", side @ (b"start" | b"end"), segment, section] => (side, segment, Some(section)),
            [b"segment", side @ (b"start" | b"end"), segment] => (side, segment, None),
            _ => continue,
        };
        if segment.len().max(section.map_or(0, <[u8]>::len)) > 16 || matches!(segment, b"__PAGEZERO" | b"__LINKEDIT") {
            let name = text(name);
            return Err(Error::usage(problem!("{name} names a section that no image can have", "rename it")));
        }
        *symbol = Symbol::hidden(Place::Boundary(boundaries.len() as u32));
        boundaries.push(Boundary { segment, section, is_end: side == b"end" });
    }
    Ok(boundaries)
}

/// Defines the aliases that `-alias` and objects' `N_INDR` entries ask for.
pub fn aliases(program: &mut Program<'_>, requests: &Requests<'_>) -> Result<()> {
    let stated =
        requests.aliases.iter().filter_map(|&(old, new)| Some((program.names.find(new)?, program.names.find(old)?)));
    let own = program.objects.iter().flat_map(|it| it.alias_targets().map(|(index, target)| (it.id_of(index), target)));
    let all: Vec<_> = stated.chain(own).collect();
    if let Some(&(alias, _)) = all.iter().find(|(alias, _)| program.symbol(*alias).atom().is_some()) {
        let alias = text(program.name(alias));
        return Err(Error::usage(problem!("the alias {alias} is already defined", "rename it")));
    }
    let mut waiting: HashMap<_, _> = all.iter().copied().collect();
    for &(first, _) in &all {
        // One alias may stand for another.
        let (mut chain, mut target) = (Vec::new(), first);
        while let Some(next) = waiting.remove(&target) {
            chain.push(std::mem::replace(&mut target, next));
        }
        let Symbol { place, flags } = program.symbol(target);
        if let (Some(&alias), Place::Undefined | Place::Library(_)) = (chain.last(), place) {
            let [alias, target] = [alias, target].map(|id| text(program.name(id)));
            let problem = problem!("the alias {alias} stands for {target}, which no object defines", "add one");
            return Err(Error::usage(problem));
        }
        for alias in chain {
            let (new, kind) = (&mut program.globals[alias.index()], Flags::THREAD_LOCAL | Flags::THREAD_DATA);
            *new = Symbol { place, flags: flags & kind | new.flags & Flags::HIDDEN };
            program.linker_defined.push(alias);
        }
    }
    Ok(())
}
