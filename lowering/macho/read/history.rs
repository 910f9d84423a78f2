//! A library's `$ld$` symbols, such as `$ld$hide$os10.12$_f`, which tell the linker how it differed on older systems.

use std::collections::HashSet;
use std::ops::Range;

use object::macho::Version;

use crate::exports::macho::{Identity, Nature, parse_version};

/// Tests a link's deployment target, `oldest`, against the versions in `$ld$` symbols.
pub struct Era {
    oldest: Version,
    /// The deployment targets for which every test so far would give the same answer. If objects later state a target
    /// outside this range, the library is read again.
    pub same: Range<Version>,
}

impl Era {
    pub fn new(oldest: Version) -> Self {
        Self { oldest, same: Version(0)..Version(u32::MAX) }
    }

    /// Whether `oldest` lies in `range`. Narrows `same` to the targets on the same side of both bounds.
    fn is_within(&mut self, range: Range<Version>) -> bool {
        for bound in [range.start, range.end] {
            if bound <= self.oldest {
                self.same.start = self.same.start.max(bound);
            } else {
                self.same.end = self.same.end.min(bound);
            }
        }
        range.contains(&self.oldest)
    }

    /// Whether the deployment target is the release `system`, such as `os10.12`, or an update of it.
    fn is(&mut self, system: &str) -> bool {
        let release = system.strip_prefix("os").and_then(parse_version).map(|version| version.0 & !0xff);
        release.is_some_and(|release| self.is_within(Version(release)..Version(release.saturating_add(0x100))))
    }
}

/// One library, as it was at the deployment target.
#[derive(Default)]
pub struct History<'a> {
    pub identity: Identity,
    /// The symbols that the library lacked then, or that lay in another library.
    pub hidden: HashSet<&'a [u8]>,
    /// The symbols to add, each with the other library that held it then, if any.
    pub added: Vec<(&'a [u8], Nature, Option<Identity>)>,
    /// The symbols that may be missing, and so become weak imports.
    pub optional: HashSet<&'a [u8]>,
}

impl<'a> History<'a> {
    /// Removes the `$ld$` symbols from `symbols`, and applies those that concern the deployment target.
    pub fn extract(symbols: &mut Vec<(&'a [u8], Nature)>, identity: &Identity, era: &mut Era) -> Self {
        let mut history = Self { identity: identity.clone(), ..Self::default() };
        for (name, nature) in symbols.extract_if(.., |(name, _)| name.starts_with(b"$ld$")) {
            let parts = str::from_utf8(name).unwrap_or_default().splitn(5, '$').skip(2);
            match parts.collect::<Vec<_>>()[..] {
                ["hide", system, symbol] if era.is(system) => drop(history.hidden.insert(symbol.as_bytes())),
                ["add", system, symbol] if era.is(system) => history.added.push((symbol.as_bytes(), nature, None)),
                ["weak", system, symbol] if era.is(system) => drop(history.optional.insert(symbol.as_bytes())),
                ["install_name", system, path] if era.is(system) => history.identity.install_name = path.into(),
                ["compatibility_version", system, version] if era.is(system) => {
                    history.identity.compatibility = parse_version(version).unwrap_or(identity.compatibility);
                }
                ["previous", path, rest] => match previous(path, rest, identity, era) {
                    None => {}
                    Some((former, "")) => history.identity = former,
                    Some((former, symbol)) => {
                        history.hidden.insert(symbol.as_bytes());
                        history.added.push((symbol.as_bytes(), nature, Some(former)));
                    }
                },
                _ => {}
            }
        }
        history
    }
}

/// Reads the end of a `$ld$previous$PATH$` symbol: `COMPATIBILITY$PLATFORM$FROM$UNTIL$SYMBOL$`. With no symbol, the
/// whole library lay at `path`.
fn previous<'t>(path: &str, rest: &'t str, present: &Identity, era: &mut Era) -> Option<(Identity, &'t str)> {
    let [version, "1", from, until, symbol] = rest.strip_suffix('$')?.splitn(5, '$').collect::<Vec<_>>()[..] else {
        return None;
    };
    let compatibility = parse_version(version).unwrap_or(present.compatibility);
    let identity = Identity { install_name: path.into(), compatibility, ..*present };
    era.is_within(parse_version(from)?..parse_version(until)?).then_some((identity, symbol))
}
