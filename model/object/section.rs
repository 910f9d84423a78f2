//! What a few sections state besides their bytes and relocations.

use serde::{Deserialize, Serialize};

use super::ids::SymbolId;
use crate::model::words::spelled_as_json;

/// The rare properties of a section. Most sections have none, and hold no room for them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// The section's name in the output. [`Spelling`] says which formats take it.
    pub name: Option<String>,
    /// Whether garbage collection is to keep it though nothing refers to it.
    pub kept: bool,
    pub merge: Option<Merge>,
    /// In the section of a COMDAT group's leader: which copy of the group wins.
    pub selection: Selection,
    /// In the section of a COMDAT group's leader: ELF's name for the group, if that is not the leader's.
    pub comdat_name: Option<String>,
    pub differences: Vec<Difference>,
}

/// The pieces of a constant, each of which a link may store once among all that are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Merge {
    /// Strings whose characters have this many bytes. Each ends with a zero character.
    Strings(u32),
    /// Constants of this many bytes.
    Constants(u32),
}

impl Merge {
    /// The size of a character, or of a constant.
    pub(crate) fn unit(self) -> u32 {
        let (Self::Strings(unit) | Self::Constants(unit)) = self;
        unit
    }
}

/// Which of a COMDAT group's copies a link keeps. Only COFF compares them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Selection {
    /// The first.
    #[default]
    Any,
    /// The first. On Windows a copy of another size is an error.
    SameSize,
    /// The first. On Windows a copy with other bytes is an error.
    ExactMatch,
    /// The largest. Only Windows has this.
    Largest,
}

/// The field that holds a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Width {
    /// One byte.
    Bits8,
    /// Two bytes.
    Bits16,
    /// Four bytes.
    Bits32,
    /// Eight bytes.
    Bits64,
    /// A ULEB128 number, as long as the one that the field holds beforehand.
    Uleb128,
}

spelled_as_json!(Selection);
spelled_as_json!(Width);

/// A field that holds `to - from + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Difference {
    /// From the section's start.
    pub offset: u32,
    pub width: Width,
    pub to: SymbolId,
    pub from: SymbolId,
    pub addend: i64,
}

impl Difference {
    /// How many of the section's bytes the field covers. `None` if it runs past their end.
    pub fn size(&self, section: &[u8]) -> Option<u8> {
        const LONGEST_ULEB128: usize = 10;
        let rest = section.get(self.offset as usize..)?;
        let size = match self.width {
            Width::Bits8 => 1,
            Width::Bits16 => 2,
            Width::Bits32 => 4,
            Width::Bits64 => 8,
            Width::Uleb128 => 1 + rest.iter().take(LONGEST_ULEB128).position(|byte| byte & 0x80 == 0)?,
        };
        (size <= rest.len()).then_some(size as u8)
    }
}

/// Whose way of naming a section a name follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// A C identifier. Each format has a form of it, with bounds.
    Portable,
    /// `SEGMENT,section`, perhaps with a type and attributes.
    Macho,
    /// A grouped section, such as `.CRT$XCU`.
    Coff,
    /// A list that ELF's loader runs, such as `.init_array`.
    Elf,
    /// Any other, such as `.mine`. Only Mach-O, which needs a segment, has no use for it.
    Plain,
}

impl Spelling {
    pub fn of(name: &str) -> Self {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_word && !name.starts_with(|first: char| first.is_ascii_digit()) {
            Self::Portable
        } else if name.contains(',') {
            Self::Macho
        } else if name.contains('$') {
            Self::Coff
        } else if [".init_array", ".fini_array", ".preinit_array"].iter().any(|list| name.starts_with(list)) {
            Self::Elf
        } else {
            Self::Plain
        }
    }
}
