//! What a finished library offers, in no format's terms.

use super::c_types::{CTypes, Name, Ty};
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

/// One export, as the library's own tables state it.
#[derive(Clone, Debug)]
pub struct Offer {
    pub name: String,
    pub kind: ExportKind,
    /// Where the definition lies, as DWARF would say it.
    pub address: Option<u64>,
    pub size: Option<u64>,
    pub ordinal: Option<u16>,
    /// `LIBRARY.NAME`, of a forwarder.
    pub forward: Option<String>,
    /// Why no C name reaches it, where only its format can tell.
    pub unreachable: Option<Exclusion>,
}

impl Offer {
    pub fn new(name: impl Into<String>, kind: ExportKind, address: Option<u64>) -> Self {
        Self { name: name.into(), kind, address, size: None, ordinal: None, forward: None, unreachable: None }
    }
}

/// The definition behind an export.
#[derive(Clone, Debug)]
pub struct Described {
    pub symbol: Name,
    /// There is none if the DWARF does not state it.
    pub ty: Option<Ty>,
}

/// A library's exports, by name, with what its DWARF says of each.
#[derive(Debug, Default)]
pub struct Surface {
    pub exports: Vec<(Offer, Option<Described>)>,
    pub types: CTypes,
}
