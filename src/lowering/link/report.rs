//! The wording of errors about symbols.

use std::fmt::Write;

use crate::model::error::Error;
use crate::model::names::{demangled, text};

/// An error describes this many symbols, and this many places for each; it counts the rest.
pub const SYMBOLS_SHOWN: usize = 20;
const PLACES_SHOWN: usize = 3;

/// A symbol, and the places where it is at fault.
pub struct Finding<'a, P> {
    pub name: &'a [u8],
    pub places: Vec<P>,
    pub advice: Option<String>,
}

/// `describe` may be slow: it is called only for the places that are shown.
pub fn undefined<P>(findings: &[Finding<'_, P>], describe: impl Fn(&P) -> String) -> Error {
    let message = list(findings, "undefined symbol", "referenced by", describe)
        + "Add the object or library that defines it to the link.";
    Error::Undefined { symbols: names(findings), message }
}

pub fn duplicate<P>(findings: &[Finding<'_, P>], describe: impl Fn(&P) -> String) -> Error {
    let message = list(findings, "duplicate symbol", "defined in", describe)
        + "Remove one definition, or make it static, inline or weak.";
    Error::Duplicate { symbols: names(findings), message }
}

fn names<P>(findings: &[Finding<'_, P>]) -> Vec<String> {
    findings.iter().map(|finding| text(finding.name).into_owned()).collect()
}

fn list<P>(findings: &[Finding<'_, P>], title: &str, verb: &str, describe: impl Fn(&P) -> String) -> String {
    let mut out = String::new();
    for Finding { name, places, advice } in findings.iter().take(SYMBOLS_SHOWN) {
        _ = writeln!(out, "{title}: {}", demangled(name));
        places.iter().take(PLACES_SHOWN).for_each(|place| _ = writeln!(out, "  {verb} {}", describe(place)));
        if places.len() > PLACES_SHOWN {
            _ = writeln!(out, "  and in {} more places", places.len() - PLACES_SHOWN);
        }
        advice.iter().for_each(|advice| _ = writeln!(out, "  {advice}"));
    }
    if findings.len() > SYMBOLS_SHOWN {
        _ = writeln!(out, "and {} more symbols", findings.len() - SYMBOLS_SHOWN);
    }
    out
}

/// A defined name that the missing one was probably meant to be: the same but for case or for one character, the
/// same function with other parameters, or the same with or without `extern "C"`.
pub fn near_miss<'a>(missing: &[u8], mut defined: impl Iterator<Item = &'a [u8]>) -> Option<String> {
    let function = |name: &[u8]| demangled(name).split('(').next().map(str::to_owned);
    let wanted = function(missing)?;
    // Demangling is slow, so only names that hold the last identifier are tried.
    let identifier = memchr::memmem::Finder::new(wanted.rsplit("::").next()?);
    let found = defined.find(|name| {
        name.eq_ignore_ascii_case(missing)
            || (missing.len() > 4 && one_edit_apart(name, missing))
            || (identifier.find(name).is_some() && function(name).as_ref() == Some(&wanted))
    })?;
    let linkage = if found.starts_with(b"_Z") == missing.starts_with(b"_Z") { "" } else { " (one lacks extern \"C\")" };
    Some(format!("did you mean {}{linkage}?", demangled(found)))
}

fn one_edit_apart(a: &[u8], b: &[u8]) -> bool {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[start..], &b[start..]);
    let end = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
    match (&a[..a.len() - end], &b[..b.len() - end]) {
        ([_], [] | [_]) | ([], [_]) => true,
        ([a, b], [c, d]) => (a, b) == (d, c),
        _ => false,
    }
}
