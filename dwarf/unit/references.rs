//! Fields that name an entry which may not have been written yet.

use crate::dwarf::output::Output;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::{SymbolId, TypeId};

/// An entry of the same unit that may not have been written yet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Later {
    Type(usize),
    /// A method or a static, by its type and its index there.
    Member(usize, u32),
    /// A tagged union's tag or the tag's enum, and the struct of each variant, by its index.
    Tag(usize),
    Variant(usize, usize),
    /// The types of a slice's two fields.
    PointerTo(TypeId),
    Length,
    /// The base type of a typed operation.
    Number(Encoding, u8),
    Inlined(usize),
    Function(SymbolId),
    /// A function that is called, by its index among the unit's callees.
    Callee(usize),
    /// A variable of a function, by its id.
    Variable(Option<SymbolId>, u32),
    /// What a caller and a callee both name, to agree on an argument that is not passed.
    OmittedArgument(u32),
}

#[derive(Clone, Copy)]
pub enum Field {
    /// Four bytes at this offset, which count from the unit's start.
    Fixed(usize),
    /// The same, as a ULEB128 of `PADDED` bytes.
    Padded(usize),
    /// The fix-up of this index, which counts from the section's start.
    Fixup(usize),
}

pub const PADDED: usize = 5;

pub struct Reference {
    /// Whether the field is in `.debug_loclists`, and not in `.debug_info`.
    pub is_in_list: bool,
    pub field: Field,
    pub entry: Later,
}

impl Field {
    /// Both offsets count from the start of `.debug_info`.
    pub fn fill(self, out: &mut Output, unit: u32, entry: u32) {
        let offset = entry.wrapping_sub(unit);
        match self {
            Self::Fixed(at) => out.patch(at, offset),
            Self::Padded(at) => {
                for (index, byte) in out.bytes[at..][..PADDED].iter_mut().enumerate() {
                    *byte = (offset >> (7 * index)) as u8 & 0x7f | if index + 1 < PADDED { 0x80 } else { 0 };
                }
            }
            Self::Fixup(index) => out.fixups[index].addend = entry,
        }
    }
}
