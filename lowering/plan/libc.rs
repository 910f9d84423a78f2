//! The release of the C library that an output is to run on.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::model::error::{Error, Result, problem};
use crate::model::target::Arch;

/// A release of glibc 2, by its second number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u16);

impl Release {
    pub const USUAL: Self = Self(28);
    /// The oldest release for which `libc/glibc.tsv` says which library holds each symbol.
    const OLDEST: Self = Self(17);

    /// The release to link for: the stated or the usual one, but no older than glibc's port to the architecture.
    pub fn served(stated: Option<Self>, arch: Arch) -> Self {
        stated.unwrap_or(Self::USUAL).max(if arch == Arch::Riscv64 { Self(27) } else { Self::OLDEST })
    }
}

impl FromStr for Release {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let oldest = Self::OLDEST;
        match text.strip_prefix("2.").and_then(|minor| minor.parse().ok()).map(Self) {
            Some(release) if release >= oldest => Ok(release),
            Some(_) => Err(Error::unsupported(problem!("glibc {text} is not supported", "serve {oldest} or later"))),
            None => {
                Err(Error::usage(problem!("--libc-version {text} is no release of glibc", "write one such as 2.28")))
            }
        }
    }
}

impl Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "2.{}", self.0)
    }
}
