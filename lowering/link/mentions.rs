//! What each file says of global names, in the terms that every format shares.

use super::ids::{FileId, SymbolId};

/// How a file refers to a global name, or defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A strong undefined symbol, which may extract an archive member.
    Needs,
    /// Like `Needs`, but a shared library's definition will not do. Only `extract::in_order` tells the two apart.
    NeedsDefined,
    /// Extracts nothing and defines nothing, as a weak reference does.
    Mentions,
    /// A strong definition: no member is extracted for the name.
    Defines,
    /// A strong definition of a variable, for which a common symbol may extract the member.
    DefinesData,
    /// A weak definition, which gives way to any other.
    DefinesWeakly,
    /// A common symbol: a variable that another file may initialise.
    Common,
    /// A shared library's definition: a member that comes earlier may still be extracted for the name.
    Provides,
    /// A shared library's definition of an initialised variable, which can satisfy a common symbol.
    ProvidesData,
}

impl Role {
    #[inline]
    pub fn is_definition(self) -> bool {
        !matches!(self, Self::Needs | Self::NeedsDefined | Self::Mentions)
    }

    /// Whether a second definition of this kind would be a duplicate.
    #[inline]
    pub fn is_exclusive(self) -> bool {
        matches!(self, Self::Defines | Self::DefinesData)
    }
}

/// Where a name stands once nothing more is extracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Nothing needs it, and nothing has it.
    Unknown,
    /// An archive's member has it, and nothing needs it.
    Lazy,
    /// An object or a setting needs it, and nothing has it.
    Needed,
    /// A shared library has it.
    Shared,
    Defined,
}

impl Standing {
    pub fn is_defined(self) -> bool {
        self >= Self::Shared
    }
}

/// What decides whether a shared library is needed, besides its symbols.
pub struct SharedLibrary<'a> {
    pub name: &'a [u8],
    /// The library's `DT_NEEDED` names.
    pub needs: Vec<&'a [u8]>,
    pub is_as_needed: bool,
}

/// A file's global names.
#[derive(Default)]
pub struct Mentions<'a> {
    pub(super) names: Vec<&'a [u8]>,
    pub(super) roles: Vec<Role>,
    pub library: Option<SharedLibrary<'a>>,
}

impl<'a> Mentions<'a> {
    pub fn with_capacity(count: usize) -> Self {
        Self { names: Vec::with_capacity(count), roles: Vec::with_capacity(count), library: None }
    }

    /// Returns the mention's index.
    #[inline]
    pub fn push(&mut self, name: &'a [u8], role: Role) -> usize {
        self.names.push(name);
        self.roles.push(role);
        self.names.len() - 1
    }

    pub fn rename(&mut self, mention: usize, name: &'a [u8]) {
        self.names[mention] = name;
    }

    /// The names that the file defines.
    pub fn definitions(&self) -> impl Iterator<Item = &'a [u8]> {
        self.names.iter().zip(&self.roles).filter(|(_, role)| role.is_definition()).map(|(name, _)| *name)
    }
}

/// A file that has joined the link, named or extracted, or a dormant library. `contents` is what its format read.
pub struct Taken<T> {
    pub file: FileId,
    pub contents: T,
    /// The id of each of its mentions.
    pub symbols: Vec<SymbolId>,
    pub(super) roles: Vec<Role>,
    /// Whether it is a shared library that is `--as-needed` and not needed, or that only other libraries load.
    pub is_dormant: bool,
}

impl<T> Taken<T> {
    pub fn mentions(&self) -> impl Iterator<Item = (SymbolId, Role)> {
        self.symbols.iter().copied().zip(self.roles.iter().copied())
    }

    pub fn push(&mut self, name: SymbolId, role: Role) {
        self.symbols.push(name);
        self.roles.push(role);
    }
}
