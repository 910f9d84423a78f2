//! Relocations: each kind is an operand in a field.

use wasm_encoder::Encode;
use wasmparser::BinaryReader;

use super::{Parsed, damaged};
use crate::lowering::wasm::machine::Space;

/// A symbol's value in one sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Function,
    /// A function's place in the table: its address, to C.
    TableIndex,
    /// The same, from `__table_base`.
    TableIndexFromBase,
    Address,
    /// The same from `__memory_base`, which is 0 without dynamic linking.
    AddressFromBase,
    /// From `__tls_base`.
    DtpOff,
    /// From the field itself.
    Distance,
    /// Of the object's own type, and no symbol's.
    Type,
    /// A global, or one that the link makes to hold the address of a function or a variable.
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

/// The kinds of wasm32, by their numbers.
const KINDS: [Option<(Operand, Field)>; 27] = {
    use {Field::*, Operand::*};
    let mut kinds = [None; 27];
    kinds[0] = Some((Function, Unsigned));
    kinds[1] = Some((TableIndex, Signed));
    kinds[2] = Some((TableIndex, Word));
    kinds[3] = Some((Address, Unsigned));
    kinds[4] = Some((Address, Signed));
    kinds[5] = Some((Address, Word));
    kinds[6] = Some((Type, Unsigned));
    kinds[7] = Some((Global, Unsigned));
    kinds[8] = Some((CodeOffset, Word));
    kinds[9] = Some((SectionOffset, Word));
    kinds[10] = Some((Tag, Unsigned));
    kinds[11] = Some((AddressFromBase, Signed));
    kinds[12] = Some((TableIndexFromBase, Signed));
    kinds[13] = Some((Global, Word));
    kinds[20] = Some((Table, Unsigned));
    kinds[21] = Some((DtpOff, Signed));
    kinds[23] = Some((Distance, Word));
    kinds[26] = Some((Function, Word));
    kinds
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    /// Of a symbol or a type.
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

    /// An operand that no kind puts in this field gets a number that no reader takes.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(
            KINDS.iter().position(|&kind| kind == Some((self.operand, self.field))).map_or(u8::MAX, |it| it as u8),
        );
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
