//! The types of relocation: each puts an operand in a field.
//!
//! An instruction holds its index or address as a LEB128: 7 bits in each byte, the lowest first, with the top bit set
//! in all but the last. A number that grew in the link would need more bytes, and so would change the size that is
//! stated before its function and before its section, and every offset in the DWARF. But a LEB128 may be longer than it
//! has to be. So an object *pads* each number that has a relocation to 5 bytes, which hold any 32 bits:
//!
//! ```text
//! call 3, shortest   10 03
//! call 3, padded     10 83 80 80 80 00
//! call 300, patched  10 ac 82 80 80 00
//! ```
//!
//! A link then copies code and patches it in place, and never decodes an instruction. The padding stays in the output.
//! The operand of `i32.const` is signed, so its last byte repeats the sign, and an address past 2 GiB is written as a
//! negative number. Data and DWARF hold plain words of 4 bytes.
//!
//! The reference is `Linking.md` of the WebAssembly tool conventions, under "Relocation Sections".

use wasm_encoder::Encode;
use wasmparser::BinaryReader;

use super::{Parsed, damaged};
use crate::lowering::wasm::machine::Space;

/// What a relocation puts in its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Function,
    /// A function's place in the table: its address, to C.
    TableIndex,
    /// Like `TableIndex`, counted from `__table_base`.
    TableIndexFromBase,
    Address,
    /// Like `Address`, counted from `__memory_base`, which is 0 without dynamic linking.
    AddressFromBase,
    /// A thread-local's offset from `__tls_base`.
    DtpOff,
    /// An address, counted from the field itself.
    Distance,
    /// The index of a function type. Its relocation names one of the object's types, and not a symbol.
    Type,
    /// A global's index or, for a function or a variable, that of the GOT entry which holds its address.
    Global,
    Tag,
    Table,
    CodeOffset,
    SectionOffset,
}

impl Operand {
    #[inline]
    fn has_addend(self) -> bool {
        use Operand::*;
        matches!(self, Address | AddressFromBase | DtpOff | Distance | CodeOffset | SectionOffset)
    }

    #[inline]
    pub fn suits(self, space: Space) -> bool {
        use Operand::*;
        match space {
            Space::Function => matches!(self, Function | TableIndex | TableIndexFromBase | CodeOffset | Global),
            Space::Data => matches!(self, Address | AddressFromBase | DtpOff | Distance | Global),
            Space::Global => self == Global,
            Space::Table => self == Table,
            Space::Tag => self == Tag,
            Space::Section => self == SectionOffset,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// LEB128, padded to five bytes.
    Unsigned,
    Signed,
    Word,
}

impl Field {
    #[inline]
    pub fn size(self) -> usize {
        if self == Self::Word { 4 } else { 5 }
    }

    /// `bytes` starts with the field.
    #[inline]
    pub fn write(self, bytes: &mut [u8], value: u32) {
        let top = match self {
            Self::Word => return bytes[..4].copy_from_slice(&value.to_le_bytes()),
            Self::Unsigned => (value >> 28) as u8,
            Self::Signed => (value as i32 >> 28) as u8 & 0x7f,
        };
        let [a, b, c, d] = [0, 7, 14, 21].map(|shift| (value >> shift) as u8 | 0x80);
        bytes[..5].copy_from_slice(&[a, b, c, d, top]);
    }
}

/// The operand and field of each wasm32 relocation type, by its number.
const KINDS: [Option<(Operand, Field)>; 27] = {
    use {Field::*, Operand::*};
    let mut kinds = [None; 27];
    kinds[0] = Some((Function, Unsigned)); // R_WASM_FUNCTION_INDEX_LEB
    kinds[1] = Some((TableIndex, Signed)); // R_WASM_TABLE_INDEX_SLEB
    kinds[2] = Some((TableIndex, Word)); // R_WASM_TABLE_INDEX_I32
    kinds[3] = Some((Address, Unsigned)); // R_WASM_MEMORY_ADDR_LEB
    kinds[4] = Some((Address, Signed)); // R_WASM_MEMORY_ADDR_SLEB
    kinds[5] = Some((Address, Word)); // R_WASM_MEMORY_ADDR_I32
    kinds[6] = Some((Type, Unsigned)); // R_WASM_TYPE_INDEX_LEB
    kinds[7] = Some((Global, Unsigned)); // R_WASM_GLOBAL_INDEX_LEB
    kinds[8] = Some((CodeOffset, Word)); // R_WASM_FUNCTION_OFFSET_I32
    kinds[9] = Some((SectionOffset, Word)); // R_WASM_SECTION_OFFSET_I32
    kinds[10] = Some((Tag, Unsigned)); // R_WASM_TAG_INDEX_LEB
    kinds[11] = Some((AddressFromBase, Signed)); // R_WASM_MEMORY_ADDR_REL_SLEB
    kinds[12] = Some((TableIndexFromBase, Signed)); // R_WASM_TABLE_INDEX_REL_SLEB
    kinds[13] = Some((Global, Word)); // R_WASM_GLOBAL_INDEX_I32
    kinds[20] = Some((Table, Unsigned)); // R_WASM_TABLE_NUMBER_LEB
    kinds[21] = Some((DtpOff, Signed)); // R_WASM_MEMORY_ADDR_TLS_SLEB
    kinds[23] = Some((Distance, Word)); // R_WASM_MEMORY_ADDR_LOCREL_I32
    kinds[26] = Some((Function, Word)); // R_WASM_FUNCTION_INDEX_I32
    kinds
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    /// The index of a symbol or a type in its object.
    pub index: u32,
    pub addend: i32,
    pub operand: Operand,
    pub field: Field,
}

impl Relocation {
    #[inline(always)]
    pub fn read(reader: &mut BinaryReader<'_>) -> Parsed<Self> {
        let kind = reader.read_u8()?;
        let Some(&Some((operand, field))) = KINDS.get(usize::from(kind)) else {
            return Err(damaged(format!("wasm32 has no relocation of type {kind}")));
        };
        let (offset, index) = (reader.read_var_u32()?, reader.read_var_u32()?);
        let addend = if operand.has_addend() { reader.read_var_i32()? } else { 0 };
        Ok(Self { offset, index, addend, operand, field })
    }

    /// Encodes the relocation. If no type has its operand and field, it gets the invalid type 255.
    pub fn write(&self, out: &mut Vec<u8>) {
        let number = KINDS.iter().position(|&kind| kind == Some((self.operand, self.field)));
        out.push(number.map_or(u8::MAX, |number| number as u8));
        self.offset.encode(out);
        self.index.encode(out);
        if self.operand.has_addend() {
            self.addend.encode(out);
        }
    }

    #[inline]
    pub fn end(&self) -> usize {
        (self.offset as usize).saturating_add(self.field.size())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_padded_field_reads_back_whole(value: u32) {
            let mut bytes = [0; 5];
            Field::Unsigned.write(&mut bytes, value);
            let mut reader = BinaryReader::new(&bytes, 0);
            prop_assert_eq!((reader.read_var_u32()?, reader.eof()), (value, true));
            Field::Signed.write(&mut bytes, value);
            let mut reader = BinaryReader::new(&bytes, 0);
            prop_assert_eq!((reader.read_var_i32()?, reader.eof()), (value as i32, true));
        }
    }
}
