//! A relocatable ELF, COFF or Mach-O object, in terms that the three share.

use std::borrow::Cow;

use crate::lowering::neutral::Import;
use crate::model::export::Export;
use crate::model::object::reloc::Reloc;
use crate::model::object::section::{Merge, Selection, Width};
use crate::model::object::symbol::{Binding, SectionKind, SymbolKind};
use crate::model::target::{Arch, Format};

/// Records name each other by index, and the reader has checked every index.
pub struct Input<'a> {
    pub format: Format,
    /// The format that the neutral object is meant for.
    pub to: Format,
    pub arch: Arch,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    pub groups: Vec<Group<'a>>,
    /// The exports that are stated apart from any symbol.
    pub exports: Vec<Export>,
    pub imports: Vec<Import>,
    /// Where the addresses of undefined symbols and of GOT entries start.
    pub table_address: u64,
}

#[derive(Clone)]
pub struct Section<'a> {
    pub name: &'a str,
    /// The name that the neutral section is to have, if it matters to the program.
    pub own_name: Option<String>,
    pub role: Role,
    pub kind: SectionKind,
    /// Mach-O's reader keeps the file's addresses. Other sections are given theirs once all are read.
    pub address: Option<u64>,
    pub size: u64,
    pub align: u64,
    /// Zeros to put before it, so that something inside stays aligned.
    pub skew: u64,
    /// Empty for a section of zeros.
    pub bytes: Cow<'a, [u8]>,
    pub relocations: Vec<Relocation>,
    pub group: Option<usize>,
    pub kept: bool,
    pub merge: Option<Merge>,
    pub hooks: Option<Hooks>,
}

/// What becomes of a section.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It becomes a neutral section.
    Stated,
    /// It does so only if something refers to it, as with an exception table.
    OnDemand,
    /// Its entries become constructors or destructors.
    Hooks,
    /// Its records become frames.
    Unwind,
    /// It is the section of DWARF that ELF gives this name.
    Debug(&'static str),
    /// It holds CodeView's symbols or types.
    CodeView,
    Dropped,
}

/// How a list of constructors or destructors is run.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub are_destructors: bool,
    pub priority: Option<u16>,
    /// Whether its order is the reverse of a neutral object's.
    pub is_reversed: bool,
}

/// A COMDAT group.
pub struct Group<'a> {
    pub signature: Cow<'a, str>,
    pub selection: Selection,
}

#[derive(Clone)]
pub struct Symbol<'a> {
    /// As a neutral object spells it. It is empty for a symbol that stands for a section.
    pub name: Cow<'a, str>,
    pub home: Home,
    /// `None` if the format does not say: it then runs to the next symbol.
    pub size: Option<u64>,
    /// `None` if the format does not say: its section or its uses then do.
    pub kind: Option<SymbolKind>,
    pub binding: Binding,
    pub reach: Reach,
    pub is_indirect: bool,
    pub is_common: bool,
    /// Whether it is the assembler's own, and worth stating only if something refers to it.
    pub is_label: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Undefined,
    At {
        section: usize,
        offset: u64,
    },
    Absolute(u64),
    /// Another name for this undefined symbol.
    Alias(usize),
    /// A function to be made, which returns the address of this thread-local.
    Accessor(usize),
    /// A stand-in to be made for the descriptor of this thread-local.
    Descriptor(usize),
    /// It names nothing that a relocation may refer to.
    Nowhere,
}

/// Who sees a symbol that is not local.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The image alone.
    Hidden,
    /// The image, unless a directive exports it. An undefined symbol may come from anywhere.
    Unstated,
    Exported,
    Protected,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u32,
    pub form: Form,
    pub symbol: usize,
    /// As a neutral object states it, with no bias.
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain(Reloc),
    /// The distance from this other symbol.
    Difference(Width, usize),
}

impl<'a> Input<'a> {
    pub fn new(format: Format, to: Option<Format>, arch: Arch) -> Self {
        Self {
            format,
            to: to.unwrap_or(format),
            arch,
            sections: Vec::new(),
            symbols: Vec::new(),
            groups: Vec::new(),
            exports: Vec::new(),
            imports: Vec::new(),
            table_address: 0,
        }
    }

    /// Whether the code is to move to a system with another format.
    pub fn moves(&self) -> bool {
        self.to != self.format
    }

    pub fn add_symbol(&mut self, symbol: Symbol<'a>) -> usize {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// Makes room for a common symbol.
    pub fn add_common(&mut self, kind: SectionKind, size: u64, align: u64) -> Home {
        self.sections.push(Section { size, align, ..Section::new("a common symbol", Role::Stated, kind, &[]) });
        Home::At { section: self.sections.len() - 1, offset: 0 }
    }

    pub fn address_of(&self, symbol: usize) -> u64 {
        match self.symbols[symbol].home {
            Home::At { section, offset } => self.sections[section].address.unwrap_or(0).wrapping_add(offset),
            Home::Absolute(value) => value,
            _ => self.table_address + TABLE_ENTRY * symbol as u64,
        }
    }

    pub fn got_entry_of(&self, symbol: usize) -> u64 {
        self.table_address + TABLE_ENTRY * symbol as u64 + TABLE_ENTRY / 2
    }

    /// The symbol with no section that was given this address.
    pub fn placeless_at(&self, address: u64) -> Option<usize> {
        let index = usize::try_from(address.checked_sub(self.table_address)? / TABLE_ENTRY).ok()?;
        (index < self.symbols.len() && self.address_of(index) == address).then_some(index)
    }
}

/// Each symbol has this many addresses in the table: one for itself if it is undefined, and one for its GOT entry.
pub const TABLE_ENTRY: u64 = 16;

impl<'a> Section<'a> {
    pub fn new(name: &'a str, role: Role, kind: SectionKind, bytes: &'a [u8]) -> Self {
        Self {
            name,
            own_name: None,
            role,
            kind,
            address: None,
            size: bytes.len() as u64,
            align: 1,
            skew: 0,
            bytes: bytes.into(),
            relocations: Vec::new(),
            group: None,
            kept: false,
            merge: None,
            hooks: None,
        }
    }

    pub fn dropped(name: &'a str) -> Self {
        Self::new(name, Role::Dropped, SectionKind::Unloaded, &[])
    }

    /// Whether it may become a neutral section.
    pub fn is_content(&self) -> bool {
        matches!(self.role, Role::Stated | Role::OnDemand)
    }
}

impl<'a> Symbol<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, home: Home, binding: Binding) -> Self {
        Self {
            name: name.into(),
            home,
            size: None,
            kind: None,
            binding,
            reach: Reach::Unstated,
            is_indirect: false,
            is_common: false,
            is_label: false,
        }
    }

    pub fn label(name: impl Into<Cow<'a, str>>, home: Home) -> Self {
        Self { is_label: true, ..Self::new(name, home, Binding::Local) }
    }

    pub fn section(&self) -> Option<usize> {
        if let Home::At { section, .. } = self.home { Some(section) } else { None }
    }

    pub fn is_exported(&self) -> bool {
        self.binding != Binding::Local
            && self.home != Home::Undefined
            && matches!(self.reach, Reach::Exported | Reach::Protected)
    }
}
