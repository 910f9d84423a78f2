//! What each file says of global names, in the terms that every format shares.

use super::ids::{FileId, SymbolId};

/// What a file has to do with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An undefined symbol, which extracts an archive member if that is the way to a definition.
    Needs,
    /// The same, but a shared library's definition will not do. Only `extract::in_order` tells the two apart.
    NeedsDefined,
    /// Extracts nothing and defines nothing, as a weak reference does.
    Mentions,
    /// Defines it for good: no member is extracted for it.
    Defines,
    /// The same, as a variable with a value.
    DefinesData,
    /// Defines it, and gives way to any other definition.
    DefinesWeakly,
    /// Defines it as a variable that another file may give a value.
    Common,
    /// Defines it as a shared library does: a member that comes earlier may still be extracted for it.
    Provides,
    /// The same, as a variable with a value.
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

/// What decides whether a shared library is needed, besides its symbols.
pub struct SharedLibrary<'a> {
    pub name: &'a [u8],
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

/// A file that has joined the link, named or extracted, as its format read it.
pub struct Taken<T> {
    pub file: FileId,
    pub contents: T,
    /// The id of each of its mentions.
    pub symbols: Vec<SymbolId>,
    pub(super) roles: Vec<Role>,
    /// Whether it is an as-needed shared library that has not been needed.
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
