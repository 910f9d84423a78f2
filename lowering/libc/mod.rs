//! What each C library makes of a name, for links that have none of its files.
//!
//! A C library is more than the exports of its shared library. Its headers send some names to other symbols, as glibc's
//! send `sscanf` to `__isoc99_sscanf`, and leave the old behaviour under the plain one. Other names exist only as
//! macros, as inline functions or in a static part, as `printf` does in the UCRT. An import has been through no header,
//! so the tables here stand in for them. `lowering/runtime` has the code for the names that need some.
//!
//! `scripts/libc-tables` writes the tables from real headers and libraries. A row is a name and an [`Entry`], and then a
//! second one if AArch64 differs from x86-64. The entry is `+` or nothing for an export, `=NAME` for a redirection,
//! `>NAME` for an alias, `!` and perhaps another name for what only the headers have, and `-` for nothing at all.

pub mod glibc;
mod table;
pub mod variables;

use std::fmt::{self, Display};

use self::table::row;
use crate::lowering::plan::libc::Release;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::object::symbol::Library;
use crate::model::target::{Arch, Env, System, Target};

/// A target's C library.
#[derive(Clone, Copy)]
pub struct Libc {
    pub flavour: Flavour,
    arch: Arch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    Glibc(Release),
    Musl,
    LibSystem,
    /// Microsoft's Universal C Runtime.
    Ucrt,
    /// The older library that every Windows has, and that MinGW uses.
    Msvcrt,
}

/// What a name means to a C program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Exported,
    /// The library exports the name, but the headers lead a program to this other one.
    Redirected(&'static str),
    /// The library has it only under this other name.
    Alias(&'static str),
    /// Only the headers or the static part have it. There may be an export to use in its place.
    Static(Option<&'static str>),
    Absent,
}

/// Under `_GNU_SOURCE`, glibc's headers leave these names alone, and mean other functions by them.
const GNU_NAMESAKES: [&str; 2] = ["strerror_r", "basename"];

impl Libc {
    /// `release` is the oldest glibc to be served, if one is stated.
    pub fn of(target: Target, release: Option<Release>) -> Option<Self> {
        let flavour = match (target.system, target.env) {
            (System::Linux, Env::Musl) => Flavour::Musl,
            (System::Linux, _) => Flavour::Glibc(Release::served(release, target.arch)),
            (System::Darwin, _) => Flavour::LibSystem,
            (System::Windows, Env::Gnu) => Flavour::Msvcrt,
            (System::Windows, _) => Flavour::Ucrt,
            _ => return None,
        };
        Some(Self { flavour, arch: target.arch })
    }

    /// The name by which the loader knows `Library::C` or `Library::Math`.
    pub fn file(self, part: &Library) -> &'static str {
        match self.flavour {
            Flavour::Glibc(_) if *part == Library::Math => "libm.so.6",
            Flavour::Glibc(_) => "libc.so.6",
            Flavour::Musl => "libc.so",
            Flavour::LibSystem => "/usr/lib/libSystem.B.dylib",
            Flavour::Ucrt => "ucrtbase.dll",
            Flavour::Msvcrt => "msvcrt.dll",
        }
    }

    /// Whether the loader knows a part of this library by that name.
    pub fn has_file(self, name: &str) -> bool {
        name == self.file(&Library::C) || name == self.file(&Library::Math)
    }

    pub fn entry(self, name: &str) -> Entry {
        let table = match self.flavour {
            Flavour::Glibc(_) => include_str!("glibc-headers.tsv"),
            Flavour::Musl => include_str!("musl.tsv"),
            Flavour::LibSystem => include_str!("libsystem.tsv"),
            Flavour::Ucrt => include_str!("ucrt.tsv"),
            Flavour::Msvcrt => include_str!("msvcrt.tsv"),
        };
        let entry = row(table, name).map_or(Entry::Absent, |mut cells| {
            let cell = if self.arch == Arch::X86_64 { cells.next() } else { cells.next_back() };
            cell.map_or(Entry::Exported, Entry::parse)
        });
        let Flavour::Glibc(release) = self.flavour else { return entry };
        // Later releases export some of what was once in the headers.
        match entry {
            Entry::Redirected(_) | Entry::Static(Some(_)) => entry,
            _ if glibc::default(name, self.arch, release).is_some() => Entry::Exported,
            _ => entry,
        }
    }

    /// The export that an import of `name` gives to the link's other inputs, if that has another name.
    ///
    /// A compiler's object has been through the headers, so where they can leave a name alone it is taken at its word.
    pub fn export_for(self, name: &str) -> Option<&'static str> {
        match self.entry(name) {
            Entry::Redirected(_) if GNU_NAMESAKES.contains(&name) => None,
            Entry::Redirected(other) | Entry::Alias(other) => Some(other),
            _ => None,
        }
    }

    /// Refuses an import that is sure to fail at load. Returns a warning if the table merely lacks its name.
    pub fn check(self, name: &str) -> Result<Option<Problem>> {
        let is_glibc = matches!(self.flavour, Flavour::Glibc(_));
        let later = if is_glibc { glibc::versions(name, self.arch).next().map(glibc::Version::release) } else { None };
        let way_out = match (self.entry(name), later) {
            (Entry::Exported | Entry::Redirected(_) | Entry::Alias(_), _) => return Ok(None),
            (Entry::Absent, later) => {
                let way_out = later.map_or("check its spelling, or name its library".into(), |first| {
                    format!("it came in {first}, so pass --libc-version {first}, or import it as weak")
                });
                return Ok(Some(problem!("{self} has no {name}, so the output may not load", "{way_out}")));
            }
            (Entry::Static(Some(other)), _) => format!("use {other}"),
            (Entry::Static(None), Some(first)) => format!("pass --libc-version {first}"),
            (Entry::Static(None), None) => "define it in an input, such as one compiled from C".into(),
        };
        Err(Error::usage(problem!("in {self} only the headers or the static part have {name}", "{way_out}")))
    }
}

impl Display for Libc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.flavour {
            Flavour::Glibc(release) => write!(f, "glibc {release}"),
            Flavour::Musl => f.write_str("musl"),
            Flavour::LibSystem => f.write_str("libSystem"),
            Flavour::Ucrt => f.write_str("the UCRT"),
            Flavour::Msvcrt => f.write_str("msvcrt.dll"),
        }
    }
}

impl Entry {
    fn parse(cell: &'static str) -> Self {
        match cell.split_at_checked(1) {
            Some(("=", other)) => Self::Redirected(other),
            Some((">", other)) => Self::Alias(other),
            Some(("!", other)) => Self::Static(Some(other).filter(|other| !other.is_empty())),
            Some(("-", _)) => Self::Absent,
            _ => Self::Exported,
        }
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn every_row_is_found_and_every_other_name_that_it_gives_is_exported() -> Result<()> {
        let tables = [
            (include_str!("glibc-headers.tsv"), "linux-x86_64"),
            (include_str!("musl.tsv"), "linux-x86_64-musl"),
            (include_str!("libsystem.tsv"), "darwin-x86_64"),
            (include_str!("ucrt.tsv"), "windows-x86_64"),
            (include_str!("msvcrt.tsv"), "windows-x86_64-gnu"),
        ];
        for (table, target) in tables {
            let libc = Libc::of(target.parse()?, None).unwrap();
            for name in table.lines().skip(1).filter_map(|line| line.split('\t').next()) {
                assert!(row(table, name).is_some(), "{name} on {target}");
                if let Entry::Redirected(other) | Entry::Static(Some(other)) = libc.entry(name) {
                    assert_eq!(libc.entry(other), Entry::Exported, "{name} on {target}");
                }
            }
            for unknown in ["", "#", "put", "puts\t", "\u{e9}", "zzz"] {
                assert_eq!(libc.entry(unknown), Entry::Absent);
            }
        }
        Ok(())
    }
}
