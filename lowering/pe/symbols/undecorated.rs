//! An export or an entry point may be given by its undecorated name, if exactly one symbol is a decoration of that
//! name.

use hashbrown::HashMap;

use super::requests::Requests;
use crate::lowering::plan::wording::Wording;
use crate::model::error::{Error, Result, problem};
use crate::model::export::{Export, Exported};

/// Replaces each missing name in `requests` with its decorated symbol, and returns those symbols. `candidates` gives
/// the names that are defined or lazy, each with whether it is defined.
pub fn resolve<'a>(
    requests: &mut Requests,
    wording: Wording,
    is_missing: impl Fn(&str) -> bool,
    candidates: impl Iterator<Item = (&'a [u8], bool)>,
) -> Result<Vec<&'a [u8]>> {
    let wanted = requests.exports.iter().filter_map(Export::symbol_name).chain(requests.entry.as_deref());
    let mut matches: HashMap<_, _> =
        wanted.filter(|name| is_missing(name)).map(|name| (name.to_owned(), Vec::new())).collect();
    if matches.is_empty() {
        return Ok(Vec::new());
    }
    for (name, is_defined) in candidates {
        if let Ok(name) = str::from_utf8(name)
            && let Some(found) = source_name(name).and_then(|source| matches.get_mut(source))
        {
            found.push((name, is_defined));
        }
    }
    // Symbols that are defined already are preferred to archives' lazy symbols.
    for found in matches.values_mut().filter(|found| found.iter().any(|&(_, is_defined)| is_defined)) {
        found.retain(|&(_, is_defined)| is_defined);
    }

    let exported = requests.exports.iter_mut().filter_map(|export| match &mut export.source {
        Exported::Symbol(symbol) => Some(symbol),
        Exported::Forward(_) => None,
    });
    let mut decorated = Vec::new();
    for name in exported.chain(&mut requests.entry) {
        match matches.get(name).map_or(&[][..], Vec::as_slice) {
            [] => {}
            &[(only, _)] => {
                *name = only.into();
                decorated.push(only.as_bytes());
            }
            [(one, _), (other, _), ..] => {
                let [one, other] = [one, other].map(|name| wording.symbol(name.as_bytes()));
                return Err(Error::usage(problem!("{name} may mean {one} or {other}", "give the decorated name")));
            }
        }
    }
    Ok(decorated)
}

/// The undecorated name of a C++ function or variable in no namespace or class, or of a `__vectorcall` function.
fn source_name(symbol: &str) -> Option<&str> {
    let (head, tail) = symbol.split_once("@@")?;
    match head.strip_prefix('?') {
        Some(name) => (!name.contains(['?', '@']) && tail.starts_with(['Y', '3'])).then_some(name),
        None => tail.parse::<u32>().is_ok().then_some(head),
    }
}
