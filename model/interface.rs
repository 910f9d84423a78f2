//! A finished library's exports, in no format's terms.

use std::collections::{BTreeMap, BTreeSet};

use super::c_types::{CTypes, Integer, Name, Ty};
use super::error::Problem;
use super::timing::Timing;
use super::words::spelled;

/// What stands behind an exported name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExportKind {
    /// Code.
    Function,
    /// A variable or a constant.
    Data,
    /// A thread-local variable.
    Tls,
    /// An export of another library.
    Forwarder,
}

spelled!(ExportKind as "kind of export" { Function = "function", Data = "data", Tls = "tls", Forwarder = "forwarder" });

/// Why a header does not declare an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exclusion {
    /// The library's DWARF does not say which definition it is.
    NoDebugInfo,
    /// It is described, but its parameters or its type are not.
    NoPrototype,
    /// Another library defines it.
    Forwarder,
    /// It has only an ordinal.
    NoName,
    /// Its name is mangled, reserved, or no C identifier.
    NotCName,
    /// It needs a type that C cannot state exactly.
    UnsupportedType,
    /// Its calling convention is not C's.
    UnsupportedConvention,
}

spelled!(Exclusion as "reason" {
    NoDebugInfo = "no_debug_info",
    NoPrototype = "no_prototype",
    Forwarder = "forwarder",
    NoName = "no_name",
    NotCName = "not_c_name",
    UnsupportedType = "unsupported_type",
    UnsupportedConvention = "unsupported_convention",
});

/// Whether a difference can break a client that was built against the old library. The worse is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It cannot.
    Compatible,
    /// It can, but it is listed as meant.
    Accepted,
    /// It can.
    Breaking,
}

spelled!(Verdict as "verdict" { Compatible = "compatible", Accepted = "accepted", Breaking = "breaking" });

/// One export, as the library's own tables state it.
#[derive(Clone, Debug)]
pub struct ImageExport {
    pub name: String,
    pub kind: ExportKind,
    /// The definition's address, in the form in which DWARF states it.
    pub address: Option<u64>,
    pub size: Option<u64>,
    pub ordinal: Option<u16>,
    /// `LIBRARY.NAME`, of a forwarder.
    pub forward: Option<String>,
    pub version: Option<Version>,
    /// Set if C code cannot name the export: it has only an ordinal, or on Mach-O no leading underscore.
    pub unreachable: Option<Exclusion>,
}

/// An ELF symbol's version.
#[derive(Clone, Debug)]
pub struct Version {
    pub name: String,
    /// Whether this is the default version (`@@`), which newly linked clients bind to.
    pub is_default: bool,
}

impl ImageExport {
    /// Whether the export has a non-default version, and so serves only clients linked against an earlier release.
    pub fn is_retired(&self) -> bool {
        self.version.as_ref().is_some_and(|version| !version.is_default)
    }

    pub fn new(name: impl Into<String>, kind: ExportKind, address: Option<u64>) -> Self {
        let (size, ordinal, forward, version, unreachable) = Default::default();
        Self { name: name.into(), kind, address, size, ordinal, forward, version, unreachable }
    }
}

/// The definition behind an export.
#[derive(Clone, Debug)]
pub struct Described {
    pub symbol: Name,
    /// `None` if the DWARF does not state the definition's type.
    pub ty: Option<Ty>,
}

/// What a client records of a library, besides the exports that it uses.
#[derive(Debug, Default)]
pub struct Identity {
    /// The format's term for `name`, such as "soname". Empty if the format has no such name.
    pub term: &'static str,
    pub name: Option<String>,
    /// A dylib's compatibility version.
    pub compatibility: u32,
    /// The ELF version to which the loader binds a client that asks for none.
    pub first_version: Option<String>,
    /// The constant-time cells, if downhaul linked it.
    pub timing: Option<Timing>,
}

/// A file that the debug information names.
pub struct SourceFile {
    /// As whole as it is known, with `/` between its parts.
    pub path: String,
    /// Whether it seems to be the C library's or the compiler's.
    pub is_system: bool,
}

/// Says, of each of a library's source files, whether it is public.
pub type ChoosePublic<'c> = &'c dyn Fn(&[SourceFile]) -> Vec<bool>;

/// What a library's public files declare, whether or not an export reaches it.
#[derive(Debug)]
pub struct Public {
    /// Whether any of the library's files is public.
    pub has_files: bool,
    /// The typedefs, the enums and the records with a tag.
    pub types: Vec<Ty>,
    /// Whether the compiler is known to have left out the types that the code does not use.
    pub omits_unused: bool,
    /// Each macro that has no parameters. `None` if the debug information has no macros.
    pub macros: Option<BTreeMap<String, Macro>>,
}

#[derive(Debug, Default)]
pub struct Macro {
    /// In order. There are none if it is no integer, and several if the units disagree.
    pub values: Vec<Integer>,
    /// Its expansions that may be integers, though they could not be worked out.
    pub unknown: BTreeSet<String>,
}

pub type Entry = (ImageExport, Option<Described>);

/// A library's exports, by name, with what its DWARF says of each.
#[derive(Debug, Default)]
pub struct Surface {
    /// One entry for each name: its default version if it has one. The rest are in `other_versions`.
    pub exports: Vec<Entry>,
    pub other_versions: Vec<Entry>,
    pub types: CTypes,
    pub identity: Identity,
    /// If the library has no DWARF that can be read: why, and what to do.
    pub lack: Option<String>,
    /// If only a part of the DWARF could be read: why.
    pub gap: Option<Problem>,
    /// `None` if no public files were chosen, or the library has no DWARF.
    pub public: Option<Public>,
}

impl Surface {
    /// If the library defines exports but DWARF gives none of them a type: the likely reason, and what to do.
    pub fn lacks_types(&self) -> Option<&str> {
        let is_typed = |(_, described): &Entry| described.as_ref().is_some_and(|described| described.ty.is_some());
        let defines_any = self.exports.iter().any(|(export, _)| export.kind != ExportKind::Forwarder);
        (defines_any && !self.exports.iter().any(is_typed))
            .then(|| self.lack.as_deref().unwrap_or("build it with -g, and without -gsplit-dwarf"))
    }
}
