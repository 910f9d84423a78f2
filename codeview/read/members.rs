//! The entries of a field list: a class's members, or an enum's values.

use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;

/// Padding bytes start from this one, which starts no entry.
const LF_PAD0: u8 = 0xf0;

pub enum Entry {
    Field {
        ty: u32,
        offset: u64,
        name: String,
    },
    Static {
        ty: u32,
        name: String,
    },
    Base {
        ty: u32,
        offset: u64,
    },
    VirtualBase {
        ty: u32,
        is_direct: bool,
    },
    /// The pointer to the virtual table, which lies first.
    VirtualTable,
    Method(String, Method),
    /// Several methods of one name, in an `LF_METHODLIST`.
    Overloads(String, u32),
    /// The value is `None` if it does not fit 64 bits.
    Enumerator(String, Option<i64>),
    /// The list goes on in this record.
    Continuation(u32),
    /// A nested type or a friend.
    Other,
}

#[derive(Clone, Copy)]
pub struct Method {
    pub attributes: u16,
    pub ty: u32,
    /// Its offset in the virtual table, if it is the first to have that slot.
    pub slot_offset: Option<u32>,
}

impl Entry {
    /// Takes the next entry of a list, if there is one, with its attributes.
    pub fn take(list: &mut Fields<'_>) -> Reading<Option<(Self, u16)>> {
        list.skip(list.0.iter().take_while(|&&byte| byte >= LF_PAD0).count())?;
        if list.is_empty() {
            return Ok(None);
        }
        let (kind, attributes) = (list.u16()?, list.u16()?);
        Ok(Some((Self::read(kind, attributes, list)?, attributes)))
    }

    fn read(kind: u16, attributes: u16, list: &mut Fields<'_>) -> Reading<Self> {
        if kind == LF_ENUMERATE {
            let value = list.number()?;
            return Ok(Self::Enumerator(list.name()?, value));
        }
        let ty = list.u32()?;
        Ok(match kind {
            LF_STMEMBER => Self::Static { ty, name: list.name()? },
            LF_MEMBER => Self::Field { ty, offset: list.size()?, name: list.name()? },
            LF_BCLASS | LF_BINTERFACE => Self::Base { ty, offset: list.size()? },
            LF_VBCLASS | LF_IVBCLASS => {
                list.skip(4)?.number()?;
                list.number()?;
                Self::VirtualBase { ty, is_direct: kind == LF_VBCLASS }
            }
            LF_VFUNCTAB => Self::VirtualTable,
            LF_ONEMETHOD => {
                let method = Method::finish(attributes, ty, list)?;
                Self::Method(list.name()?, method)
            }
            LF_METHOD => Self::Overloads(list.name()?, ty),
            LF_INDEX => Self::Continuation(ty),
            LF_NESTTYPE | LF_NESTTYPEEX | LF_FRIENDFCN | LF_MEMBERMODIFY => list.name().map(|_| Self::Other)?,
            LF_VFUNCOFF => list.u32().map(|_| Self::Other)?,
            LF_FRIENDCLS => Self::Other,
            _ => return Err(format!("a member is of the unknown kind {kind:#x}").into()),
        })
    }
}

impl Method {
    /// Takes the next entry of an `LF_METHODLIST`.
    pub fn take(list: &mut Fields<'_>) -> Reading<Self> {
        let (attributes, ty) = (list.u16()?, list.skip(2)?.u32()?);
        Self::finish(attributes, ty, list)
    }

    fn finish(attributes: u16, ty: u32, list: &mut Fields<'_>) -> Reading<Self> {
        let method = Self { attributes, ty, slot_offset: None };
        Ok(Self { slot_offset: matches!(method.property(), 4 | 6).then(|| list.u32()).transpose()?, ..method })
    }

    /// A `CV_methodprop_e`.
    fn property(self) -> u16 {
        self.attributes >> 2 & 7
    }

    pub fn is_virtual(self) -> bool {
        matches!(self.property(), 1 | 4..=6)
    }

    /// Whether it takes no object: it is static, or a friend.
    pub fn is_static(self) -> bool {
        matches!(self.property(), 2 | 3)
    }

    pub fn is_pure(self) -> bool {
        matches!(self.property(), 5 | 6)
    }

    /// Whether the compiler made it, and the source does not declare it.
    pub fn is_artificial(self) -> bool {
        self.attributes & 0x100 != 0
    }
}
