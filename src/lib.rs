//! A linker, and a library that lowers a compiler's exports, lines, frames and thread-locals.

mod dwarf;
mod exports;
mod lowering;
mod model;
mod tls;

pub use dwarf::compress::Compression;
pub use lowering::dialect::Dialect;
pub use lowering::dump::Dump;
pub use lowering::interface::carrier::Carrier;
pub use lowering::interface::delta::{Changes, Delta};
pub use lowering::interface::library::{ExportRow, Exports, Header, HeaderRow, Interface};
pub use lowering::outcome::Linked;
pub use lowering::request::Link;
pub use lowering::settings::{Settings, TlsModels};
pub use model::error::{Error, Result, Warning};
pub use model::export::Export;
pub use model::interface::{Exclusion, ExportKind};
pub use model::object::Object;
pub use model::object::definition::Definition;
pub use model::object::frame::Frame;
pub use model::object::ids::{SymbolId, TypeId, UnitId};
pub use model::object::register::Register;
pub use model::object::reloc::Reloc;
pub use model::object::scope::{Location, Scope, Variable};
pub use model::object::signature::ValueType;
pub use model::object::source::{Language, Line, Unit};
pub use model::object::symbol::{Binding, Library, SymbolKind, TlsModel};
pub use model::object::types::{Encoding, Member, Type};
pub use model::target::{Arch, CodeModel, Env, Format, Kind, Linkage, System, Target};
pub use tls::access::TlsAccess;

/// Runs the guide's code.
#[cfg(doctest)]
#[doc = include_str!("../docs/producers.md")]
struct Guide;
