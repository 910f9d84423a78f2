//! The keys of `downhaul.object.v1`. Their comments are the published schema's descriptions.

use serde::{Deserialize, Serialize};

use crate::model::object::frame::{Epilogue, Step};
use crate::model::object::reloc::Reloc;
use crate::model::object::rule::FrameRow;
use crate::model::object::scope::Description;
use crate::model::object::section::{Merge, Selection, Width};
use crate::model::object::signature::Signature;
use crate::model::object::source::{Line, Unit};
use crate::model::object::symbol::{self, Binding, SectionKind, SymbolKind, TlsModel, Visibility};
use crate::model::object::types::Type;
use crate::model::words::is_default;

/// Code and data with their exports, lines, types, frames and thread-locals, in no format's terms.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, schemars(title = "downhaul.object.v1"))]
pub struct Document {
    pub schema: Schema,
    /// An architecture that `downhaul targets` lists, such as `x86_64`.
    pub arch: String,
    /// Whether the code asks for data-independent timing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_dit: bool,
    /// Whether to state frames in `.debug_frame` too, where the format's own unwind data is not DWARF.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dwarf_frames: bool,
    /// Whether, on ELF and Mach-O, a definition that is exported under its own name with no version is a mere visible
    /// symbol, which a link may hide or drop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exports_as_symbols: bool,
    /// The wasm features that the code uses, by LLVM's names for them, such as `simd128`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    /// The wasm features that no object of the link may use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forbidden_features: Vec<String>,
    /// The only compilation unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<Unit>,
    /// The compilation units, in place of `unit`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<Unit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Type>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symbols: Vec<Symbol>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relocations: Vec<Relocation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<Import>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exports: Vec<Export>,
    /// Functions to call when the image is loaded. Lower priorities run first, and those with none last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub constructors: Vec<Hook>,
    /// Functions to call when the image is unloaded. Lower priorities run last, and those with none first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub destructors: Vec<Hook>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tls_accesses: Vec<TlsAccess>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tls_accessors: Vec<TlsAccessor>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Lines>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Frame>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_sites: Vec<super::call_sites::CallSites>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Schema {
    #[serde(rename = "downhaul.object.v1")]
    V1,
}

/// The text of a source file, to go into the debug information.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub file: String,
    pub text: String,
}

/// Bytes that are kept or collected together. Give each function its own to have it collected on its own.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Section {
    /// Its handle within this object.
    pub name: String,
    pub kind: SectionKind,
    /// A power of two. By default 16 for code, and for data its size rounded up, 16 at most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub align: Option<u64>,
    /// Two hexadecimal digits for each byte.
    #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, schemars(with = "String", pattern("^([0-9a-fA-F]{2})*$")))]
    pub bytes: Vec<u8>,
    /// The size of a zeroed section, in place of `bytes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// The symbol that names this section's COMDAT group, and is defined in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comdat: Option<String>,
    /// In the section of a COMDAT group's own symbol: which copy of the group wins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub selection: Selection,
    /// In the section of a COMDAT group's own symbol: ELF's name for the group, if that is not the symbol's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comdat_name: Option<String>,
    /// Its name in the output. A C identifier serves on every format, and keeps the section. Any other name is one
    /// format's own, such as `__DATA,__mine` or `.CRT$XCU`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_name: Option<String>,
    /// Whether to keep it though nothing refers to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<Merge>,
}

/// A function or a variable. With neither `section` nor `equals` it is defined elsewhere.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Symbol {
    /// The C name, or the mangled one.
    pub name: String,
    pub kind: SymbolKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub binding: Binding,
    /// Whether the link itself must define it. Definitions are hidden already, unless they are exported.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub visibility: Visibility,
    /// Whether the code at its place is a resolver, which returns the function's address as the image is loaded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub indirect: bool,
    /// Whether it is a common symbol. It then fills a zeroed section of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub common: bool,
    /// What defines it, in place of `section`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equals: Option<Equate>,
    /// Of a wasm function that is defined or called, or of a global, a tag or a table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Box<Signature>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debug: Option<Box<Description>>,
}

/// What defines a symbol that has no bytes.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Equate {
    /// A number, wherever the image is loaded.
    Absolute(u64),
    /// Another symbol.
    Alias(String),
    /// The start of the sections with this `link_name`, in all objects. The symbol must be local.
    Start(String),
    /// Their end.
    End(String),
}

/// Makes the field at `offset` hold `to - from + addend`. The object must define `from`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Difference {
    pub section: String,
    pub offset: u32,
    pub width: Width,
    pub to: String,
    pub from: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub addend: i64,
}

/// Makes the field at `offset` refer to exactly `symbol + addend`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Relocation {
    pub section: String,
    pub offset: u32,
    pub kind: Reloc,
    pub symbol: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub addend: i64,
}

/// Says that a shared library provides an undefined symbol at run time. The link needs no file for that library.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub symbol: String,
    pub library: Library,
    /// On ELF, a version such as `GLIBC_2.14`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// On wasm, the name within the module; by default the symbol's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// A shared library that need not be on the machine that links.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Library {
    /// The target's C library.
    C,
    /// The part of the target's C library that holds `<math.h>`.
    Math,
    /// For a library whose own name is `c` or `math`.
    Named(String),
    /// The name that the loader knows: a soname, an install name, a DLL's name or a wasm module.
    #[serde(untagged)]
    Plain(String),
}

impl From<Library> for symbol::Library {
    fn from(library: Library) -> Self {
        match library {
            Library::C => Self::C,
            Library::Math => Self::Math,
            Library::Named(name) | Library::Plain(name) => Self::Named(name),
        }
    }
}

impl From<symbol::Library> for Library {
    fn from(library: symbol::Library) -> Self {
        match library {
            symbol::Library::C => Self::C,
            symbol::Library::Math => Self::Math,
            symbol::Library::Named(name) if name == "c" || name == "math" => Self::Named(name),
            symbol::Library::Named(name) => Self::Plain(name),
        }
    }
}

/// Offers `symbol` to other images, or forwards `name` to another library.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Export {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The name that clients see; by default the symbol's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// `LIBRARY.NAME`, in place of `symbol`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forward: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ordinal: Option<u16>,
    /// Whether a DLL exports it by ordinal alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub noname: bool,
    /// Whether it stays out of the import library.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    /// Its default version on ELF.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// In place of `since`: it is a further definition of its name on ELF, for clients that were bound to this version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compat: Option<String>,
}

/// A function for the loader to call.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub function: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<u16>,
}

/// Room in code that downhaul fills with the target's way to a thread-local's address, padded with no-ops.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TlsAccess {
    pub section: String,
    pub offset: u32,
    pub size: u32,
    pub variable: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: TlsModel,
}

/// Has downhaul define an undefined `function` as `void *function(void)`, which returns the variable's address.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TlsAccessor {
    pub function: String,
    pub variable: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: TlsModel,
}

/// The rows of one function that lie in one file, in rising order of offset. A row holds until the next of any file.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Lines {
    pub function: String,
    pub file: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<Line>,
}

/// How a function builds its frame and takes it down. Offsets count from the function's start.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Frame {
    pub function: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prologue: Vec<Step>,
    /// With none, downhaul states those that it recognises in the code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub epilogues: Vec<Epilogue>,
    /// In place of a prologue and epilogues: the rules that change at each offset, in rising order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<FrameRow>,
    /// Marks the frame of a signal's trampoline: its caller was interrupted, and made no call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signal: bool,
    /// The function that the unwinder calls in this frame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub personality: Option<String>,
    /// The symbol of the personality's language-specific data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lsda: Option<String>,
}
