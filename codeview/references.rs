//! Where each kind of record holds the indexes of types and ids, which a linker has to renumber.

use super::flags::member::has_slot;
use super::flags::pointer::{self, Mode};
use super::kinds::*;
use super::record::{Record, half, past_number, past_string, word};

/// What an index counts. An object numbers both in one sequence, and a PDB each by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Type,
    Id,
}

impl Space {
    /// Where a type record of this kind belongs.
    pub fn of(kind: u16) -> Self {
        if matches!(kind, LF_FUNC_ID..=LF_UDT_SRC_LINE) { Self::Id } else { Self::Type }
    }
}

/// A field that holds the index of a record, and not of a built-in type.
#[derive(Clone, Copy)]
pub struct Reference {
    pub at: usize,
    pub index: u32,
    pub space: Space,
}

/// The references of one record. The list is reused from record to record.
#[derive(Default)]
pub struct References(pub Vec<Reference>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Known,
    /// Such a record cannot be carried over, since any field may be an index.
    Unknown,
}

impl References {
    /// Lists a type record's references. Gives `None` if its fields do not fit in it.
    #[inline]
    pub fn of_type(&mut self, record: Record<'_>) -> Option<Layout> {
        let bytes = record.bytes;
        self.0.clear();
        match record.kind {
            LF_VTSHAPE | LF_LABEL => {}
            LF_MODIFIER | LF_MODIFIER_EX | LF_BITFIELD | LF_ALIAS | LF_BARRAY | LF_DEFARG | LF_VECTOR | LF_MATRIX => {
                self.types(bytes, [4])?;
            }
            // A pointer to a member also names the class.
            LF_POINTER if matches!(pointer::mode(word(bytes, 8)?), Some(Mode::Field | Mode::Method)) => {
                self.types(bytes, [4, 12])?
            }
            LF_POINTER => self.types(bytes, [4])?,
            LF_PROCEDURE => self.types(bytes, [4, 12])?,
            LF_MFUNCTION => self.types(bytes, [4, 8, 12, 20])?,
            LF_ARRAY | LF_STRIDED_ARRAY | LF_VFTABLE | LF_MFUNC_ID => self.types(bytes, [4, 8])?,
            LF_CLASS | LF_STRUCTURE | LF_INTERFACE | LF_CLASS2 | LF_STRUCTURE2 | LF_INTERFACE2 => {
                record.tag().and(self.types(bytes, [8, 12, 16]))?;
            }
            LF_UNION | LF_UNION2 => record.tag().and(self.types(bytes, [8]))?,
            LF_ENUM => record.tag().and(self.types(bytes, [8, 12]))?,
            LF_ARGLIST | LF_VFTPATH | LF_DERIVED => self.list(bytes, 8, word(bytes, 4)?, Space::Type)?,
            LF_FIELDLIST => self.members(bytes)?,
            LF_METHODLIST => self.methods(bytes)?,
            LF_FUNC_ID => self.add(bytes, 4, Space::Id).and(self.types(bytes, [8]))?,
            LF_UDT_SRC_LINE => self.types(bytes, [4]).and(self.add(bytes, 8, Space::Id))?,
            LF_STRING_ID => self.add(bytes, 4, Space::Id)?,
            LF_SUBSTR_LIST => self.list(bytes, 8, word(bytes, 4)?, Space::Id)?,
            LF_BUILDINFO => self.list(bytes, 6, half(bytes, 4)?.into(), Space::Id)?,
            _ => return Some(Layout::Unknown),
        }
        Some(Layout::Known)
    }

    /// Lists a symbol's references. Gives `None` if its fields do not fit in it.
    #[inline]
    pub fn of_symbol(&mut self, record: Record<'_>) -> Option<Layout> {
        let bytes = record.bytes;
        self.0.clear();
        match record.kind {
            S_LOCAL | S_UDT | S_CONSTANT | S_GDATA32 | S_LDATA32 | S_GTHREAD32 | S_LTHREAD32 | S_FILESTATIC
            | S_REGISTER | S_MANYREG | S_MANYREG2 => self.types(bytes, [4])?,
            S_BPREL32 | S_REGREL32 | S_BPREL32_INDIR | S_REGREL32_INDIR => self.types(bytes, [8])?,
            S_BPREL32_ENCTMP..=S_REGREL32_INDIR_ENCTMP => self.types(bytes, [8])?,
            S_VFTABLE32 => self.types(bytes, [4, 8])?,
            S_CALLSITEINFO | S_HEAPALLOCSITE => self.types(bytes, [12])?,
            S_GPROC32 | S_LPROC32 => self.types(bytes, [28])?,
            S_GPROC32_ID | S_LPROC32_ID => self.add(bytes, 28, Space::Id)?,
            S_INLINESITE | S_INLINESITE2 => self.add(bytes, 12, Space::Id)?,
            S_BUILDINFO | S_HOTPATCHFUNC => self.add(bytes, 4, Space::Id)?,
            S_CALLEES | S_CALLERS | S_INLINEES => self.list(bytes, 8, word(bytes, 4)?, Space::Id)?,
            S_THUNK32 | S_BLOCK32 | S_WITH32 | S_SEPCODE => _ = word(bytes, 8)?,
            S_OBJNAME | S_ALTOBJNAME | S_COMPILE | S_COMPILE2 | S_COMPILE3 | S_ENVBLOCK | S_UNAMESPACE => {}
            S_FRAMEPROC | S_FRAMECOOKIE | S_FRAMEREG | S_ENDARG | S_RETURN => {}
            S_LABEL32 | S_ANNOTATION | S_ARMSWITCHTABLE | S_POGODATA | S_TRAMPOLINE => {}
            kind if is_range(kind) || closes_scope(kind) => {}
            _ => return Some(Layout::Unknown),
        }
        Some(Layout::Known)
    }

    #[inline]
    fn add(&mut self, bytes: &[u8], at: usize, space: Space) -> Option<()> {
        let index = word(bytes, at)?;
        if index >= FIRST_INDEX {
            self.0.push(Reference { at, index, space });
        }
        Some(())
    }

    #[inline]
    fn types<const N: usize>(&mut self, bytes: &[u8], fields: [usize; N]) -> Option<()> {
        fields.into_iter().try_for_each(|at| self.add(bytes, at, Space::Type))
    }

    fn list(&mut self, bytes: &[u8], start: usize, count: u32, space: Space) -> Option<()> {
        (0..count as usize).try_for_each(|index| self.add(bytes, start + 4 * index, space))
    }

    fn methods(&mut self, bytes: &[u8]) -> Option<()> {
        let mut at = 4;
        while at < bytes.len() {
            self.add(bytes, at + 4, Space::Type)?;
            at += 8 + slot_size(half(bytes, at)?);
        }
        Some(())
    }

    /// A member has no length, so each has to be read to its end to find the next.
    fn members(&mut self, bytes: &[u8]) -> Option<()> {
        let (number, name) = (|at| past_number(bytes, at), |at| past_string(bytes, at));
        let mut at = 4;
        while let Some(&first) = bytes.get(at) {
            if first >= 0xf0 || (first == 0 && bytes.len() - at < 4) {
                at += 1;
                continue;
            }
            let kind = half(bytes, at)?;
            if kind != LF_ENUMERATE {
                self.add(bytes, at + 4, Space::Type)?;
            }
            at = match kind {
                LF_MEMBER => name(number(at + 8)?)?,
                LF_ENUMERATE => name(number(at + 4)?)?,
                LF_STMEMBER | LF_METHOD | LF_NESTTYPE | LF_NESTTYPEEX | LF_FRIENDFCN | LF_MEMBERMODIFY => name(at + 8)?,
                LF_ONEMETHOD => name(at + 8 + slot_size(half(bytes, at + 2)?))?,
                LF_BCLASS | LF_BINTERFACE => number(at + 8)?,
                LF_VBCLASS | LF_IVBCLASS => self.add(bytes, at + 8, Space::Type).and(number(number(at + 12)?))?,
                LF_INDEX | LF_VFUNCTAB | LF_FRIENDCLS => at + 8,
                LF_VFUNCOFF => at + 12,
                _ => return None,
            };
        }
        Some(())
    }
}

fn slot_size(attributes: u16) -> usize {
    if has_slot(attributes) { 4 } else { 0 }
}
