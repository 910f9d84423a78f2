//! The symbols and sections that the linker supplies, and the further names that symbols are given.

use std::collections::HashMap;

use object::macho;

use super::program::{Boundary, Program};
use super::requests::{PROGRAM_HEADER, Requests};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::text;

pub fn define(program: &mut Program<'_>) -> Result<()> {
    headers(program);
    boundaries(program)
}

/// Defines a name, unless an object does.
pub fn provide(program: &mut Program<'_>, name: &[u8], symbol: Symbol) -> Option<SymbolId> {
    let id = program.names.find(name)?;
    let old = &mut program.globals[id.index()];
    (old.place == Place::Undefined || old.is_import()).then(|| *old = symbol).map(|()| id)
}

fn headers(program: &mut Program<'_>) {
    let hidden = Symbol::hidden(Place::Header);
    provide(program, b"___dso_handle", hidden);
    let listed = match program.shape.file_type {
        macho::MH_DYLIB => provide(program, b"__mh_dylib_header", hidden),
        macho::MH_BUNDLE => provide(program, b"__mh_bundle_header", hidden),
        _ => provide(program, PROGRAM_HEADER, Symbol { place: Place::Header, flags: Flags::REFERENCED_DYNAMICALLY }),
    };
    program.linker_defined.extend(listed);
}

/// `section$start$SEGMENT$SECTION`, `segment$end$SEGMENT` and the like.
fn boundaries(program: &mut Program<'_>) -> Result<()> {
    let all = program.globals.iter_mut().zip(program.names.all());
    for (symbol, name) in all.filter(|(symbol, _)| symbol.place == Place::Undefined && symbol.is(Flags::USED)) {
        let (side, segment, section) = match name.splitn(4, |&byte| byte == b'$').collect::<Vec<_>>()[..] {
            [b"section", side @ (b"start" | b"end"), segment, section] => (side, segment, Some(section)),
            [b"segment", side @ (b"start" | b"end"), segment] => (side, segment, None),
            _ => continue,
        };
        if segment.len().max(section.map_or(0, <[u8]>::len)) > 16 || matches!(segment, b"__PAGEZERO" | b"__LINKEDIT") {
            return Err(Error::usage(Problem::new(
                format!("{} names a section that no image can have", text(name)),
                "rename it",
            )));
        }
        *symbol = Symbol::hidden(Place::Boundary(program.boundaries.len() as u32));
        program.boundaries.push(Boundary { segment, section, is_end: side == b"end" });
    }
    Ok(())
}

pub fn define_aliases(program: &mut Program<'_>, requests: &Requests<'_>) -> Result<()> {
    let stated =
        requests.aliases.iter().filter_map(|&(old, new)| Some((program.names.find(new)?, program.names.find(old)?)));
    let own = program.objects.iter().flat_map(|it| it.alias_targets().map(|(index, target)| (it.id_of(index), target)));
    let all: Vec<_> = stated.chain(own).collect();
    if let Some(&(alias, _)) = all.iter().find(|(alias, _)| program.symbol(*alias).atom().is_some()) {
        return Err(Error::usage(Problem::new(
            format!("the alias {} is already defined", text(program.name(alias))),
            "rename it",
        )));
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
            return Err(Error::usage(problem!(
                "the alias {alias} stands for {target}, which no object defines",
                "add one"
            )));
        }
        for alias in chain {
            let (new, kind) = (&mut program.globals[alias.index()], Flags::THREAD_LOCAL | Flags::THREAD_DATA);
            *new = Symbol { place, flags: flags & kind | new.flags & Flags::HIDDEN };
            program.linker_defined.push(alias);
        }
    }
    Ok(())
}
