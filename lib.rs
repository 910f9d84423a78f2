//! A linker, and a library that turns a compiler's machine code into a library that loads, unwinds and debugs.
//!
//! A compiler states its exports, lines, types, frames and thread-locals once, in no format's terms. downhaul lowers
//! them into an ELF shared object, a Mach-O dylib, a PE DLL or a wasm module, linked with ordinary objects from any
//! compiler. It does so in the caller's process, with no other linker and no C library on disk.
//!
//! ```
//! # mod example { pub fn run() { main().unwrap() }
//! use downhaul::{Definition, Encoding, Frame, Library, Link, Location, Object};
//! use downhaul::{Register, Reloc, SymbolKind, Type, Variable};
//!
//! fn main() -> downhaul::Result<()> {
//!     let mut object = Object::new("linux-x86_64".parse()?);
//!     let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
//!     let abs = object.import(Library::C, "abs", SymbolKind::Function)?;
//!     // push rbx; mov ebx, edi; call abs; add eax, ebx; pop rbx; ret
//!     let code = [0x53, 0x89, 0xfb, 0xe8, 0, 0, 0, 0, 0x01, 0xd8, 0x5b, 0xc3];
//!     let ramp = Definition::function("ramp", code)
//!         .relocation(4, Reloc::Call, abs, 0)
//!         .lines("ramp.toy", [(0, 1), (3, 2), (8, 3)])
//!         .frame(Frame::new().push(1, Register::RBX))
//!         .variable(Variable::parameter("x", int).during(3..11, Location::Register(Register::RBX)))
//!         .returns(int);
//!     object.define(ramp.export())?;
//!     Link::shared("ramp").object(object).run()?.write_to(".") // libramp.so
//! }
//! # }
//! # let folder = tempfile::tempdir().unwrap();
//! # std::env::set_current_dir(&folder).unwrap();
//! # example::run();
//! # assert!(folder.path().join("libramp.so").exists());
//! ```
//!
//! With `darwin-x86_64` for the target, the same code gives `libramp.dylib`. `docs/producers.md`, in the
//! package, goes through each part.
//!
//! # The types
//!
//! | To | Start from | With |
//! |---|---|---|
//! | name a target | [`Target`] | [`System`], [`Arch`], [`Env`] |
//! | hold code and data | [`Object`], [`Definition`] | [`SymbolId`], [`SymbolKind`], [`Binding`], [`Reloc`], [`ValueType`] |
//! | place, merge and alias them | [`Definition::section`], [`Object::add_alias`] | [`Merge`], [`Selection`], [`Width`] |
//! | reach other libraries, and be reached | [`Library`], [`Export`] | |
//! | let a stack be walked | [`Frame`] | [`Register`], [`Rule`], [`Column`] |
//! | clean up after an exception, or catch it | [`CallSite`] | |
//! | map code to lines | [`Line`], [`Unit`] | [`UnitId`], [`Language`] |
//! | show values in a debugger | [`Type`], [`Variable`] | [`TypeId`], [`Encoding`], [`Member`], [`Variant`], [`Convention`], [`Scope`] |
//! | say where a value is | [`Location`], [`Storage`] | [`Operation`], [`DebugCall`] |
//! | find a thread-local | [`TlsAccess`] | [`TlsModel`] |
//! | link | [`Link`], [`Linked`] | [`Dialect`], to take another linker's arguments; [`Mapping`], to map large inputs |
//! | adjust a link | [`Settings`] | [`Kind`], [`Format`], [`Linkage`], [`CodeModel`], [`Compression`], [`TlsPolicy`], [`ExportScope`] |
//! | make a release | [`Settings`] | [`BuildId`], [`Strip`], [`Icf`] |
//! | learn what went wrong | [`Error`] | [`Warning`], [`Diagnostic`], [`DiagnosticKind`] |
//! | look into a finished file | [`inspect`] | |
//!
//! # What holds throughout
//!
//! - The library never prints, exits, panics or starts a program, and keeps no global state.
//! - Work runs on the caller's rayon pool. The same inputs give the same bytes, on any number of threads.
//! - Every type is `Send` and `Sync`.
//! - An enum of plain choices prints and parses as the command line and JSON spell it. Any enum may gain variants.
//! - A type that JSON spells has serde's traits, which give that spelling. No other crate shows in the API.
//! - The default feature `cli` only builds the program. A compiler sets `default-features = false`.

mod api;
mod codeview;
mod dwarf;
mod exports;
mod files;
mod inspection;
mod lowering;
mod model;
mod tls;

pub use crate::api::dialect::Dialect;
pub use crate::api::link::Link;
pub use crate::api::linked::Linked;
pub use crate::api::settings::{BuildId, Settings, TlsPolicy};
pub use crate::dwarf::compress::Compression;
pub use crate::files::Mapping;
pub use crate::lowering::plan::Strip;
pub use crate::lowering::plan::size::Icf;
pub use crate::model::error::{Diagnostic, DiagnosticKind, Error, Result, Warning};
pub use crate::model::export::{Export, ExportScope};
pub use crate::model::object::Object;
pub use crate::model::object::call::DebugCall;
pub use crate::model::object::definition::Definition;
pub use crate::model::object::encoding::Encoding;
pub use crate::model::object::exceptions::CallSite;
pub use crate::model::object::frame::Frame;
pub use crate::model::object::ids::{SymbolId, TypeId, UnitId};
pub use crate::model::object::member::{Member, Variant};
pub use crate::model::object::operation::Operation;
pub use crate::model::object::register::Register;
pub use crate::model::object::reloc::Reloc;
pub use crate::model::object::rule::{Column, Rule};
pub use crate::model::object::scope::{Scope, Variable};
pub use crate::model::object::section::{Merge, Selection, Width};
pub use crate::model::object::signature::ValueType;
pub use crate::model::object::source::{Language, Line, Unit};
pub use crate::model::object::storage::{Location, Storage};
pub use crate::model::object::symbol::{Binding, Library, SymbolKind, TlsModel};
pub use crate::model::object::types::{Convention, Type};
pub use crate::model::target::{Arch, CodeModel, Env, Format, Kind, Linkage, System, Target};
pub use crate::tls::access::TlsAccess;

pub mod inspect {
    //! Questions about a finished file, of any format and from any linker. A compiler needs none of this to link.
    //!
    //! | To learn | Start from | Which gives |
    //! |---|---|---|
    //! | what a library offers, and what has changed | [`Interface`] | [`Exports`], [`Header`], [`Delta`] |
    //! | whether a link's inputs give its outputs again | [`Carrier`] | |
    //! | what a file holds, table by table | [`Dump`] | text, JSON, or the same bytes back |
    //! | how a neutral object states what a compiler wrote | [`Lift`] | [`Lifted`] |

    pub use crate::api::carrier::Carrier;
    pub use crate::api::delta::Delta;
    pub use crate::api::delta::difference::{Change, Changes, Difference, Part};
    pub use crate::api::delta::gate::Gate;
    pub use crate::api::interface::Interface;
    pub use crate::api::lift::{Lift, Lifted};
    pub use crate::inspection::dump::Dump;
    pub use crate::inspection::exports::list::{ExportRow, Exports};
    pub use crate::inspection::header::{Header, HeaderRow};
    pub use crate::model::interface::{Exclusion, ExportKind, Verdict};
    pub use crate::model::timing::Timing;
}

/// Runs the guide's code.
#[cfg(doctest)]
#[doc = include_str!("docs/producers.md")]
struct Guide;

/// Runs the code on the page for programs.
#[cfg(doctest)]
#[doc = include_str!("docs/programs.md")]
struct Programs;

/// Runs the code on wasm's page.
#[cfg(doctest)]
#[doc = include_str!("docs/wasm.md")]
struct WasmGuide;

#[cfg(doctest)]
#[doc = include_str!("docs/producers/frames.md")]
struct FramesGuide;

#[cfg(doctest)]
#[doc = include_str!("docs/producers/exceptions.md")]
struct ExceptionsGuide;

#[cfg(doctest)]
#[doc = include_str!("docs/producers/sections-and-symbols.md")]
struct SectionsAndSymbols;

#[cfg(doctest)]
#[doc = include_str!("docs/producers/debug-information.md")]
struct DebugGuide;

#[cfg(doctest)]
#[doc = include_str!("docs/producers/cranelift.md")]
struct CraneliftGuide;
