//! Symbols, and the sections that hold their bytes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::frame::Frame;
use super::ids::SymbolId;
use super::reloc::Relocation;
use super::scope::Description;
use super::section::{Selection, Spelling, Traits};
use super::signature::Signature;
use super::source::Lines;
use crate::model::error::{Error, Problem};
use crate::model::words::spelled_as_json;

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SymbolKind {
    /// Code.
    Function,
    /// A variable or a constant.
    Data,
    /// A variable of which each thread has its own.
    ThreadLocal,
}

impl SymbolKind {
    pub(crate) fn is_thread_local(self) -> bool {
        self == Self::ThreadLocal
    }

    /// What a message calls it.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Data => "variable",
            Self::ThreadLocal => "thread-local",
        }
    }
}

spelled_as_json!(SymbolKind);
spelled_as_json!(Binding);
spelled_as_json!(TlsModel);

/// Which inputs of a link see a symbol. Other images see only what is exported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Binding {
    /// All of them.
    #[default]
    Global,
    /// This object alone.
    Local,
    /// All of them, but a global definition wins, and a reference may go unanswered.
    Weak,
}

/// How the image that exports a definition reaches it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    /// Calls reach this definition. On ELF, its address may be that of another image's.
    #[default]
    Default,
    /// Every reference reaches this definition. The object must export it under its own name.
    Protected,
    /// Another image may replace it, for calls too.
    Interposable,
}

/// What defines a symbol that has no bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Equate {
    Absolute(u64),
    /// A symbol that was undefined when this one was added. Lowering gives both one place, if that has one by then.
    Alias(SymbolId),
    /// The start of the output section of this name.
    Start(String),
    End(String),
}

/// How code finds a thread-local. Formats that have only one way use it for every model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TlsModel {
    /// At an offset that the loader fixes. It suits executables, and libraries whose thread-locals are small.
    #[default]
    InitialExec,
    /// At an offset that the linker fixes, for an executable's own variables.
    LocalExec,
    /// By a call into the loader, for any variable in any image.
    GeneralDynamic,
    /// By a call into the loader, for an image's own variables.
    LocalDynamic,
    /// By a call through a descriptor, which preserves more registers.
    Descriptor,
}

/// A shared library that need not be on the machine that links.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Library {
    /// The target's C library.
    C,
    /// The part of the target's C library that holds `<math.h>`.
    Math,
    /// A library by the name that the loader knows: a soname, an install name, a DLL's name or a wasm module.
    Named(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub library: Library,
    pub version: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    /// The C name, or the mangled one.
    pub name: String,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub hidden: bool,
    pub visibility: Visibility,
    /// Whether its place is that of a resolver, which returns the function's address.
    pub indirect: bool,
    /// Whether its section only gives a size and an alignment, for the link to allocate.
    pub common: bool,
    /// Whether lowering is to supply the definition: it is an accessor, or has an [`Equate`].
    pub generated: bool,
    pub place: Option<Place>,
    pub import: Option<Import>,
    pub signature: Option<Box<Signature>>,
    pub lines: SmallVec<[Lines; 1]>,
    pub frame: Option<Arc<Frame>>,
    pub handler: Option<Handler>,
    pub description: Option<Box<Description>>,
}

impl Symbol {
    pub fn new(name: String, kind: SymbolKind) -> Self {
        Self {
            name,
            kind,
            binding: Binding::Global,
            hidden: false,
            visibility: Visibility::Default,
            indirect: false,
            common: false,
            generated: false,
            place: None,
            import: None,
            signature: None,
            lines: SmallVec::new(),
            frame: None,
            handler: None,
            description: None,
        }
    }

    pub fn size(&self) -> u64 {
        self.place.map_or(0, |place| place.size)
    }

    /// An error that names this symbol.
    pub fn error(&self, problem: impl Into<Problem>) -> Error {
        Error::record(format!("{} {}", self.kind.noun(), self.name.escape_debug()), problem)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub section: usize,
    pub offset: u64,
    pub size: u64,
}

/// What the unwinder calls in a function's frame, and the language-specific data that it passes.
#[derive(Clone, Copy, Debug)]
pub struct Handler {
    pub personality: SymbolId,
    pub data: Option<SymbolId>,
}

/// What a section holds, which picks the format's own section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum SectionKind {
    /// Instructions.
    Code,
    /// Variables.
    Data,
    /// Constants. If they hold addresses, they become read-only once the loader has set those.
    Rodata,
    /// Variables that start as zeros.
    Zeroed,
    /// The first values of thread-locals.
    ThreadData,
    /// Thread-locals that start as zeros.
    ThreadZeroed,
    /// Bytes that stay in the file, and that a program does not see. It needs a `link_name`.
    Unloaded,
    /// Whole ELF notes. It needs a `link_name`.
    Note,
}

impl SectionKind {
    pub fn is_zeroed(self) -> bool {
        matches!(self, Self::Zeroed | Self::ThreadZeroed)
    }

    pub fn is_thread_local(self) -> bool {
        matches!(self, Self::ThreadData | Self::ThreadZeroed)
    }
}

/// Bytes that are kept or collected together.
#[derive(Clone, Debug)]
pub struct Section {
    pub kind: SectionKind,
    pub align: u64,
    pub bytes: Vec<u8>,
    /// The size of a zeroed section.
    pub zeros: u64,
    pub relocations: SmallVec<[Relocation; 2]>,
    pub splices: Vec<Splice>,
    /// The symbol that names the section's COMDAT group, and is defined in it.
    pub comdat: Option<SymbolId>,
    pub traits: Option<Box<Traits>>,
}

impl Section {
    pub fn new(kind: SectionKind, align: u64, bytes: Vec<u8>) -> Self {
        Self {
            kind,
            align,
            bytes,
            zeros: 0,
            relocations: SmallVec::new(),
            splices: Vec::new(),
            comdat: None,
            traits: None,
        }
    }

    #[inline]
    pub fn traits(&self) -> &Traits {
        static NONE: Traits = Traits {
            name: None,
            kept: false,
            merge: None,
            selection: Selection::Any,
            comdat_name: None,
            differences: Vec::new(),
        };
        self.traits.as_deref().unwrap_or(&NONE)
    }

    pub fn traits_mut(&mut self) -> &mut Traits {
        self.traits.get_or_insert_default()
    }

    /// Whether garbage collection keeps it. Formats differ in whether a section's bounds keep its contents, so a
    /// portable name always does.
    #[inline]
    pub fn is_kept(&self) -> bool {
        let is_portable = |name: &str| Spelling::of(name) == Spelling::Portable;
        self.traits.as_ref().is_some_and(|traits| traits.kept || traits.name.as_deref().is_some_and(is_portable))
    }

    /// Whether it holds an address, which the loader may have to set.
    pub fn holds_addresses(&self) -> bool {
        self.relocations.iter().any(|relocation| relocation.kind.is_absolute())
    }

    pub fn size(&self) -> u64 {
        if self.kind.is_zeroed() { self.zeros } else { self.bytes.len() as u64 }
    }
}

/// Room in code that lowering fills with the target's way to a thread-local's address.
#[derive(Clone, Copy, Debug)]
pub struct Splice {
    pub offset: u32,
    pub size: u32,
    pub variable: SymbolId,
    pub model: TlsModel,
}

/// A function that lowering defines, which returns a thread-local's address.
#[derive(Clone, Copy, Debug)]
pub struct Accessor {
    pub function: SymbolId,
    pub variable: SymbolId,
    pub model: TlsModel,
}

/// A constructor or a destructor.
#[derive(Clone, Copy, Debug)]
pub struct Hook {
    pub function: SymbolId,
    pub priority: Option<u16>,
}
