//! The records of `__eh_frame`.
//!
//! Most of their pointers come with no relocation. Each is given one here, so that from then on a record is an atom
//! like any other.

use gimli::{EndianSlice, LittleEndian, Reader, constants as dw};

use super::Damage;
use super::atoms::{Atom, Section};
use super::object::Object;
use super::relocations::{Kind, Relocation};
use super::unwind::Frame;
use crate::dwarf::frame::compact;
use crate::dwarf::frame::records::{CIE_POINTER, FUNCTION_POINTER, records};

/// What a CIE says of the pointers in itself and in its FDEs.
#[derive(Clone, Copy, Default)]
struct Cie {
    start: usize,
    /// The size of an FDE's fields for the function's address and for its length.
    function: u32,
    /// The size of the address of the language-specific data.
    lsda: Option<u32>,
    personality_at: Option<u32>,
}

impl Object<'_> {
    pub(super) fn read_records(&mut self, index: usize, frames: &mut Vec<Frame>) -> Result<(), Damage> {
        let (section, mut given, mut cies) = (&self.sections[index], Vec::new(), Vec::<Cie>::new());
        self.decode(section, &mut given)?;
        for record in records(section.bytes) {
            let record = record?;
            let (start, bytes) = (record.range.start as u32, &section.bytes[record.range.clone()]);
            let wrong = || self.damaged(section, start, "a frame record is of no known form");
            let atom = |start: usize| self.locate(section, section.address + start as u64).map(|(atom, _)| atom);
            let own = atom(record.range.start).ok_or_else(wrong)?;
            let rows = match record.cie {
                None => {
                    let cie = cies.push_mut(Cie::read(record.range.start, bytes).ok_or_else(wrong)?);
                    let via_got = |at| given_at(&given, start + at).iter().find(|row| row.kind == Kind::Got32).copied();
                    [cie.personality_at.map(|at| via_got(at).ok_or_else(wrong)).transpose()?, None, None]
                }
                Some(at) => {
                    // `ld -r` gives even the FDE's pointer to its CIE a pair of relocations.
                    let at = match given_at(&given, start + CIE_POINTER as u32) {
                        [base, _] => self.own_address(base).ok_or_else(wrong)?.wrapping_sub(section.address) as usize,
                        _ => at,
                    };
                    let cie = cies[cies.binary_search_by_key(&at, |cie| cie.start).map_err(|_| wrong())?];
                    let referent = self.atom_referent(atom(at).ok_or_else(wrong)?);
                    let back = Relocation::new(start + CIE_POINTER as u32, Kind::Backward32, referent, 0);
                    let (frame, function, lsda) =
                        self.read_fde(section, &given, start, bytes, cie).ok_or_else(wrong)?;
                    let word = compact::dwarf_mode(self.cpu.arch());
                    frames.extend(Some(Frame { word, fde: Some(own), ..frame }).filter(|frame| self.has_code(frame)));
                    [Some(back), Some(function), lsda]
                }
            };
            let first = self.relocations.len() as u32;
            self.relocations
                .extend(rows.into_iter().flatten().map(|row| Relocation { offset: row.offset - start, ..row }));
            let Atom { relocations, align, .. } = &mut self.atoms[own as usize];
            // Records are not aligned, since an unwinder would read padding between them as the terminator.
            (*relocations, *align) = (first..self.relocations.len() as u32, Default::default());
        }
        Ok(())
    }

    /// The address that a relocation refers to, in the object's own layout.
    fn own_address(&self, row: &Relocation) -> Option<u64> {
        let (atom, offset) = self.home(row.referent.index())?;
        Some((self.address(&self.atoms[atom as usize]) + u64::from(offset)).wrapping_add_signed(row.addend))
    }

    /// The FDE's frame, and its pointers to the function and to the language-specific data.
    fn read_fde(
        &self,
        section: &Section<'_>,
        given: &[Relocation],
        start: u32,
        bytes: &[u8],
        cie: Cie,
    ) -> Option<(Frame, Relocation, Option<Relocation>)> {
        let reader = &mut EndianSlice::new(bytes.get(FUNCTION_POINTER..)?, LittleEndian);
        let pointer = |reader: &mut EndianSlice<'_, _>, size: u32| {
            let offset = start + (bytes.len() - reader.len()) as u32;
            let value = if size == 8 { reader.read_i64().ok()? } else { reader.read_i32().ok()?.into() };
            let place = section.address + u64::from(offset);
            let (referent, addend) = match given_at(given, offset) {
                [] if value == 0 => return Some(None),
                [] => {
                    let (atom, offset) = self.locate_anywhere(place.wrapping_add_signed(value))?;
                    (self.atom_referent(atom), offset)
                }
                [minus, plus] if minus.kind == Kind::Minus => {
                    (plus.referent, plus.addend.wrapping_add(place.wrapping_sub(self.own_address(minus)?) as i64))
                }
                _ => return None,
            };
            let kind = if size == 8 { Kind::Relative64 } else { Kind::Relative32 };
            Some(Some(Relocation::new(offset, kind, referent, addend)))
        };
        let function = pointer(reader, cie.function)??;
        let frame = Frame { length: reader.read_uint(cie.function as usize).ok()? as u32, ..self.frame_at(function)? };
        let referent = self.atom_referent(frame.atom);
        let lsda = match cie.lsda {
            Some(size) if reader.read_uleb128().ok()? != 0 => pointer(reader, size)?,
            _ => None,
        };
        Some((frame, Relocation { referent, addend: frame.offset.into(), ..function }, lsda))
    }
}

fn given_at(rows: &[Relocation], offset: u32) -> &[Relocation] {
    let rest = &rows[rows.partition_point(|row| row.offset < offset)..];
    &rest[..rest.iter().take_while(|row| row.offset == offset).count()]
}

impl Cie {
    fn read(start: usize, bytes: &[u8]) -> Option<Self> {
        let mut reader = EndianSlice::new(bytes.get(8..)?, LittleEndian);
        let (version, letters) = (reader.read_u8().ok()?, reader.read_null_terminated_slice().ok()?.slice());
        reader.skip_leb128().and_then(|()| reader.skip_leb128()).ok()?;
        if version == 1 { reader.skip(1) } else { reader.skip_leb128() }.ok()?;
        reader.skip_leb128().ok()?;
        let mut cie = Self { start, ..Self::default() };
        for letter in letters.strip_prefix(b"z")? {
            let mut encoding = || reader.read_u8().ok().map(dw::DwEhPe);
            match letter {
                b'R' => cie.function = relative_size(encoding().filter(|it| !it.is_indirect())?)?,
                b'L' => cie.lsda = Some(relative_size(encoding().filter(|it| !it.is_indirect())?)?),
                b'P' => {
                    relative_size(encoding().filter(|it| it.is_indirect())?).filter(|&size| size == 4)?;
                    cie.personality_at = Some((bytes.len() - reader.len()) as u32);
                    reader.skip(4).ok()?;
                }
                b'S' | b'B' | b'G' => {}
                _ => return None,
            }
        }
        (cie.function != 0).then_some(cie)
    }
}

/// The size of a pointer with this encoding, if it is PC-relative. No other kind can lie in a read-only section.
fn relative_size(encoding: dw::DwEhPe) -> Option<u32> {
    match encoding.format() {
        _ if encoding.application() != dw::DW_EH_PE_pcrel => None,
        dw::DW_EH_PE_sdata4 => Some(4),
        dw::DW_EH_PE_absptr | dw::DW_EH_PE_sdata8 | dw::DW_EH_PE_udata8 => Some(8),
        _ => None,
    }
}
