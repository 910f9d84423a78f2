//! The wording of the errors that every format has: about a symbol, and about a file that cannot join the link.

use std::fmt::Display;

use indexmap::IndexMap;

use crate::lowering::plan::wording::Wording;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::{demangled, text};

/// An error describes this many places for each symbol; it counts the rest.
const PLACES_SHOWN: usize = 3;
/// Describing a place searches its object's symbols and lines, so symbols past this many are only named.
const SYMBOLS_PLACED: usize = 200;
/// A suggestion searches every name, so only this many symbols get one.
const SYMBOLS_ADVISED: usize = 5;

/// A symbol, and the places where it is at fault.
pub struct Finding<'a, P> {
    pub name: &'a [u8],
    pub places: Vec<P>,
    pub advice: Option<String>,
}

/// Gathers each name's places, in order of first mention.
pub fn gather<'a, P>(places: impl IntoIterator<Item = (&'a [u8], P)>) -> Vec<Finding<'a, P>> {
    let mut by_name = IndexMap::<_, Vec<_>>::new();
    places.into_iter().for_each(|(name, place)| by_name.entry(name).or_default().push(place));
    by_name.into_iter().map(|(name, places)| Finding { name, places, advice: None }).collect()
}

/// Adds advice to the first few findings only, since `advice` may be slow.
pub fn advise<P>(findings: &mut [Finding<'_, P>], advice: impl Fn(&[u8]) -> Option<String>) {
    findings.iter_mut().take(SYMBOLS_ADVISED).for_each(|finding| finding.advice = advice(finding.name));
}

/// Fails if there is any use of an undefined symbol. Each is a name and a place, for `describe` to put into words.
pub fn refuse_undefined<'a, P>(
    wording: Wording,
    uses: impl IntoIterator<Item = (&'a [u8], P)>,
    advice: impl Fn(&[u8]) -> Option<String>,
    describe: impl Fn(&P) -> String,
) -> Result<()> {
    let mut findings = gather(uses);
    advise(&mut findings, advice);
    if findings.is_empty() { Ok(()) } else { Err(undefined(wording, &findings, describe)) }
}

/// Like `refuse_undefined`, for names that settings need. Each name comes with a description of the setting.
pub fn refuse_missing<'a>(
    wording: Wording,
    needs: impl IntoIterator<Item = (&'a [u8], impl Display)>,
    advice: impl Fn(&[u8]) -> Option<String>,
) -> Result<()> {
    refuse_undefined(wording, needs, advice, ToString::to_string)
}

/// Fails if any finding has several places.
pub fn refuse_duplicates<P>(
    wording: Wording,
    mut findings: Vec<Finding<'_, P>>,
    describe: impl Fn(&P) -> String,
) -> Result<()> {
    findings.retain(|finding| finding.places.len() > 1);
    if findings.is_empty() {
        return Ok(());
    }
    let problem = list(wording, &findings, "duplicate symbol", "defined in", describe)
        .way_out("Remove one definition, or make it static, inline or weak.");
    Err(Error::about(DiagnosticKind::Duplicate, names(&findings), problem))
}

/// `describe` may be slow: it is called only for the places that are shown.
pub fn undefined<P>(wording: Wording, findings: &[Finding<'_, P>], describe: impl Fn(&P) -> String) -> Error {
    let problem = list(wording, findings, "undefined symbol", "referenced by", describe)
        .way_out("Add the object or library that defines it to the link.");
    Error::about(DiagnosticKind::Undefined, names(findings), problem)
}

fn names<P>(findings: &[Finding<'_, P>]) -> Vec<String> {
    findings.iter().map(|finding| text(finding.name).into_owned()).collect()
}

fn list<P>(
    wording: Wording,
    findings: &[Finding<'_, P>],
    title: &str,
    verb: &str,
    describe: impl Fn(&P) -> String,
) -> Problem {
    let shown = if wording.error_limit == 0 { findings.len() } else { wording.error_limit };
    let mut lines = Vec::new();
    for (index, Finding { name, places, advice }) in findings.iter().take(shown).enumerate() {
        lines.push(format!("{title}: {}", wording.symbol(name)));
        if index >= SYMBOLS_PLACED {
            continue;
        }
        for place in places.iter().take(PLACES_SHOWN) {
            lines.push(format!("  {verb} {}", describe(place)));
        }
        if places.len() > PLACES_SHOWN {
            lines.push(format!("  and in {} more places", places.len() - PLACES_SHOWN));
        }
        lines.extend(advice.iter().map(|advice| format!("  {advice}")));
    }
    if findings.len() > shown {
        lines.push(format!("and {} more symbols", findings.len() - shown));
    }
    Problem::lines(lines)
}

pub fn damaged(file: impl Display, problem: impl Display) -> Error {
    Error::input(file, problem!("the file is damaged ({problem})", "rebuild it"))
}

/// The error for a file that is for another processor or system.
pub fn foreign(file: impl Display, found: impl Display, wanted: impl Display) -> Error {
    Error::input(file, problem!("it is built for {found}, and the link is for {wanted}", "rebuild it for {wanted}"))
}

/// The error for a file that holds only LTO code. `way_out` says how to compile it instead.
pub fn only_lto(file: impl Display, way_out: &str) -> Error {
    Error::unsupported(problem!(
        "{file} holds only LTO code, and link-time optimisation is not supported",
        "compile it {way_out}"
    ))
}

/// A defined name that the missing one was probably meant to be: the same but for case or for one character, the
/// same function with other parameters, or the same with or without `extern "C"`.
pub fn near_miss<'a>(wording: Wording, missing: &[u8], mut defined: impl Iterator<Item = &'a [u8]>) -> Option<String> {
    let function = |name: &[u8]| demangled(name).split('(').next().map(str::to_owned);
    let wanted = function(missing)?;
    // Demangling is slow, so it is tried only on names that contain the missing function's unqualified name.
    let identifier = memchr::memmem::Finder::new(wanted.rsplit("::").next()?);
    let found = defined.find(|name| {
        name.eq_ignore_ascii_case(missing)
            || is_typo(name, missing)
            || (identifier.find(name).is_some() && function(name).as_ref() == Some(&wanted))
    })?;
    let linkage = if found.starts_with(b"_Z") == missing.starts_with(b"_Z") { "" } else { " (one lacks extern \"C\")" };
    Some(format!("did you mean {}{linkage}?", wording.symbol(found)))
}

/// Whether the names are one edit apart. Long names are skipped, since edit distance takes quadratic time, and so are
/// very short ones, which are near too many others.
fn is_typo(name: &[u8], missing: &[u8]) -> bool {
    (5..=256).contains(&missing.len())
        && name.len().abs_diff(missing.len()) <= 1
        && strsim::osa_distance(&text(name), &text(missing)) == 1
}
