//! Which library and version of glibc answers a name, for links that have no glibc on disk.
//!
//! glibc keeps every old behaviour of a function under an old version, and its loader gives a reference that names no
//! version the oldest: a `realpath` that does not allocate, a `pthread_cond_wait` for another layout. A C compiler's
//! link records the default version of the glibc that it finds. This table knows each release's defaults.

use super::table::row;
use crate::lowering::plan::libc::Release;
use crate::model::target::Arch;

const TABLE: &str = include_str!("glibc.tsv");

/// One version of a symbol.
#[derive(Clone, Copy)]
pub struct Version {
    home: &'static str,
    /// What follows `GLIBC_2.`.
    number: &'static str,
}

impl Version {
    pub fn library(self) -> &'static str {
        match self.home {
            "m" => "libm.so.6",
            "pthread" => "libpthread.so.0",
            "dl" => "libdl.so.2",
            "rt" => "librt.so.1",
            "util" => "libutil.so.1",
            "resolv" => "libresolv.so.2",
            "anl" => "libanl.so.1",
            _ => "libc.so.6",
        }
    }

    /// The version's name. The loader's own symbols are imported with no version, through libc.so.6, which loads it.
    pub fn name(self) -> Option<String> {
        (self.home != "ld").then(|| format!("GLIBC_2.{}", self.number))
    }

    pub fn release(self) -> Release {
        Release(self.number.split('.').next().and_then(|minor| minor.parse().ok()).unwrap_or(0))
    }
}

/// Whether this is the soname of glibc's `Library::C` or `Library::Math`.
pub fn is_library(name: &str) -> bool {
    matches!(name, "libc.so.6" | "libm.so.6")
}

/// The versions of a name, oldest first.
pub fn versions(name: &str, arch: Arch) -> impl Iterator<Item = Version> {
    let column = [Arch::X86_64, Arch::Aarch64, Arch::Riscv64].iter().position(|&each| each == arch);
    let cell = column.and_then(|column| row(TABLE, name)?.nth(column));
    cell.unwrap_or("").split(' ').filter_map(|it| it.split_once(':')).map(|(home, number)| Version { home, number })
}

/// What a link against this release would record for the name.
pub fn default(name: &str, arch: Arch, release: Release) -> Option<Version> {
    versions(name, arch).take_while(|version| version.release() <= release).last()
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn a_name_has_the_library_and_the_version_of_the_release_that_is_served() {
        let answer = |name, arch, minor| {
            default(name, arch, Release(minor)).map(|it| format!("{} {}", it.library(), it.name().unwrap_or_default()))
        };
        assert_eq!(answer("realpath", Arch::X86_64, 28).unwrap(), "libc.so.6 GLIBC_2.3");
        assert_eq!(answer("exp", Arch::X86_64, 28).unwrap(), "libm.so.6 GLIBC_2.2.5");
        assert_eq!(answer("exp", Arch::X86_64, 29).unwrap(), "libm.so.6 GLIBC_2.29");
        assert_eq!(answer("dlopen", Arch::Aarch64, 33).unwrap(), "libdl.so.2 GLIBC_2.17");
        assert_eq!(answer("dlopen", Arch::Riscv64, 34).unwrap(), "libc.so.6 GLIBC_2.34");
        for unknown in ["gettid", "realpat", "", "exp\tm:2.5 m:29"] {
            assert_eq!(answer(unknown, Arch::X86_64, 28), None, "{unknown}");
        }
    }
}
