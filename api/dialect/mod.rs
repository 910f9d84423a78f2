//! The command lines of other linkers. Each dialect is a table of options, and parsing with it yields a `Plan`.

mod darwin;
mod gnu;
pub mod invocation;
mod link;
mod response;
mod table;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::invocation::Invocation;
use crate::model::error::Result;
use crate::model::words::spelled;

/// A linker whose arguments [`Link::from_args`](crate::Link::from_args) takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// GNU ld, and MinGW's with `-m i386pep`.
    Gnu,
    /// Microsoft's link.exe.
    Link,
    /// Apple's ld64.
    Darwin,
    /// wasm-ld.
    Wasm,
}

spelled!(Dialect as "flavor" { Gnu = "gnu", Link = "link", Darwin = "darwin", Wasm = "wasm" });

impl Dialect {
    /// The dialect that a program's name stands for, as `x86_64-linux-gnu-ld`, `ld64.downhaul` and `link.exe` do.
    pub fn of_program(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().file_name()?.to_string_lossy().to_ascii_lowercase();
        let says = |word: &str| name.split(['-', '.']).any(|part| part == word);
        let hints = |word: &str| says("ld") && name.contains(word);
        if says("ld64") || hints("darwin") {
            Some(Self::Darwin)
        } else if hints("wasm") {
            Some(Self::Wasm)
        } else {
            says("ld").then_some(Self::Gnu).or(says("link").then_some(Self::Link))
        }
    }

    /// Replaces each `@file` with the arguments in that file, read by this dialect's rules for quoting.
    pub fn expand(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Vec<OsString>> {
        self.expand_with_paths(args).map(|(args, _)| args)
    }

    /// Like [`expand`](Self::expand), and also gives the path of each `@file` that was read.
    pub fn expand_with_paths(
        self,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<(Vec<OsString>, Vec<PathBuf>)> {
        let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
        match self {
            Self::Link => response::expand(args, link::split),
            Self::Wasm if args.iter().any(|arg| arg == "--rsp-quoting=windows") => response::expand(args, link::split),
            _ => response::expand(args, response::split_gnu),
        }
    }

    pub(crate) fn parse(self, args: Vec<OsString>) -> Result<Invocation> {
        let (args, files) = self.expand_with_paths(args)?;
        let mut invocation = match self {
            Self::Gnu => gnu::parse(&args),
            Self::Wasm => gnu::wasm::parse(&args),
            Self::Darwin => darwin::parse(&args),
            Self::Link => link::parse(&args),
        }?;
        if let Some(plan) = &mut invocation.plan {
            plan.argument_files.extend(files);
        }
        Ok(invocation)
    }
}

#[cfg(test)]
mod tests {
    use super::Dialect;

    #[test]
    fn a_programs_name_picks_its_dialect() {
        for (names, dialect) in [
            ("ld /usr/bin/x86_64-linux-gnu-ld ld.downhaul ld.lld x86_64-w64-mingw32-ld.exe", Some(Dialect::Gnu)),
            ("LINK.EXE downhaul-link", Some(Dialect::Link)),
            ("ld64 ld64.downhaul arm64-apple-darwin23-ld", Some(Dialect::Darwin)),
            ("wasm-ld", Some(Dialect::Wasm)),
            ("downhaul downhaul.exe /opt/ld/downhaul downhaul-x86_64-linux-gnu downhaul-old", None),
        ] {
            names.split(' ').for_each(|name| assert_eq!(Dialect::of_program(name), dialect, "{name}"));
        }
    }
}
