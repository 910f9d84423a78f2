//! What a Mach-O library exports: its identity and its names, as a trie or as a text stub.

pub mod list;
pub mod sort;
pub mod tbd;
pub mod trie;
mod yaml;

use std::ffi::OsString;

use object::macho::Version;

pub const SYSTEM_LIBRARY: &str = "/usr/lib/libSystem.B.dylib";

/// What `LC_ID_DYLIB` holds, and each client copies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub install_name: OsString,
    pub current: Version,
    pub compatibility: Version,
}

impl Identity {
    /// An identity with zero versions, which any version of the library satisfies.
    pub fn named(install_name: impl Into<OsString>) -> Self {
        Self { install_name: install_name.into(), ..Self::default() }
    }

    /// Whether the install name is directly in `/usr/lib`, or is a system framework that is not nested in another.
    pub fn is_public(&self) -> bool {
        let path = self.install_name.to_string_lossy();
        let is_framework = |rest: &str| rest.matches(".framework/").count() == 1;
        path.strip_prefix("/usr/lib/").is_some_and(|rest| !rest.contains('/'))
            || path.strip_prefix("/System/Library/Frameworks/").is_some_and(is_framework)
    }
}

/// What a client must know of an export, besides its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nature {
    pub weak: bool,
    pub thread_local: bool,
    /// Whether the symbol may be missing at run time, so that clients import it weakly.
    pub optional: bool,
}

/// Who may link against a library. With no umbrella and no allowed clients, anyone may.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clients {
    /// The umbrella framework that the library is a part of.
    pub umbrella: Option<String>,
    pub allowed: Vec<String>,
}

/// One library, as its clients see it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub identity: Identity,
    pub clients: Clients,
    /// The install names of the libraries that it re-exports.
    pub reexports: Vec<OsString>,
    /// The exports' names, concatenated. They are copied, since neither a trie nor a stub holds every name whole.
    pub names: Vec<u8>,
    /// For each export, the length of its name in `names`, and its nature.
    pub symbols: Vec<(usize, Nature)>,
}

impl Interface {
    pub fn add(&mut self, prefix: &str, name: &[u8], nature: Nature) {
        self.names.extend_from_slice(prefix.as_bytes());
        self.names.extend_from_slice(name);
        self.symbols.push((prefix.len() + name.len(), nature));
    }
}

/// Iterates over an `Interface`'s exports. `names` is a separate argument, since the caller may have moved it out.
pub fn spelled<'n>(mut names: &'n [u8], symbols: &[(usize, Nature)]) -> impl Iterator<Item = (&'n [u8], Nature)> {
    symbols.iter().filter_map(move |&(length, nature)| Some((names.split_off(..length)?, nature)))
}

/// Reads `X[.Y[.Z]]`.
pub fn parse_version(text: &str) -> Option<Version> {
    let mut parts = text.split('.');
    let major = parts.next()?.parse().ok()?;
    let mut small = || parts.next().map_or(Some(0), |part| part.parse().ok());
    let version = Version::new(major, small()?, small()?);
    parts.next().is_none().then_some(version)
}

pub fn version_text(version: Version) -> String {
    format!("{}.{}.{}", version.major(), version.minor(), version.update())
}
