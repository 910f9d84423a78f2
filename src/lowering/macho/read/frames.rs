//! An object's unwind data: the entries of `__compact_unwind`, and the records of `__eh_frame` behind them.
//!
//! Most of `__eh_frame`'s pointers come with no relocation. Each is given one here, so that from then on a record is a
//! piece like any other.

use gimli::{EndianSlice, LittleEndian, Reader, constants as dw};

use super::Damage;
use super::object::Object;
use super::pieces::{Class, Piece, Section, is_code};
use super::relocations::{Kind, Referent, Relocation};
use crate::dwarf::frame::compact::{self, HAS_LSDA, PERSONALITY};
use crate::dwarf::frame::records::{CIE_POINTER, FUNCTION_POINTER, records};

pub const ENTRY_SIZE: usize = 32;
/// Where an entry's further pointers lie.
pub const PERSONALITY_AT: u32 = 16;
pub const LSDA_AT: u32 = 24;

/// How to unwind from some code.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub piece: u32,
    pub offset: u32,
    length: u32,
    /// Less what only the link knows: the personality's number, and the FDE's place.
    pub word: u32,
    pub personality: Option<Referent>,
    pub lsda: Option<(Referent, i32)>,
    /// The piece that is its FDE.
    pub fde: Option<u32>,
}

/// What a CIE says of the pointers in itself and in its FDEs.
#[derive(Clone, Copy, Default)]
struct Cie {
    start: usize,
    /// The size of the function's address and of its length.
    function: u32,
    /// The size of the address of the language-specific data.
    lsda: Option<u32>,
    personality_at: Option<u32>,
}

impl<'a> Object<'a> {
    pub fn frames(&self, index: u32) -> impl Iterator<Item = &Frame> {
        let rest = self.frames.get(self.pieces[index as usize].first_frame as usize..).unwrap_or_default();
        rest.iter().take_while(move |frame| frame.piece == index)
    }

    pub(super) fn read_frames(&mut self) -> Result<(), Damage> {
        let mut frames = Vec::new();
        for section in self.sections.iter().filter(|it| (it.segment, it.name) == (b"__LD", b"__compact_unwind")) {
            self.read_entries(section, &mut frames)?;
        }
        for index in 0..self.sections.len() {
            if self.sections[index].class == Class::Frames {
                self.read_records(index, &mut frames)?;
            }
        }
        if frames.is_empty() {
            return Ok(());
        }
        // An entry is preferred to an FDE, unless it asks for one.
        frames.sort_by_key(|frame| (frame.piece, frame.offset));
        frames.dedup_by(|later, first| {
            let same = (later.piece, later.offset) == (first.piece, first.offset);
            if same && first.word == 0 {
                *first = *later;
            }
            same
        });
        self.add_gaps(&mut frames);
        for (index, frame) in frames.iter().enumerate().rev() {
            self.pieces[frame.piece as usize].first_frame = index as u32;
        }
        self.frames = frames;
        Ok(())
    }

    /// A function with no unwind data must not pass for the end of the one before it.
    fn add_gaps(&self, frames: &mut Vec<Frame>) {
        let is_bare = |&(piece, offset): &(u32, u32)| {
            let before = frames[..frames.partition_point(|it| (it.piece, it.offset) <= (piece, offset))].last();
            before.is_some_and(|it| it.piece == piece && offset - it.offset >= it.length.max(1))
        };
        let gaps: Vec<_> = self
            .inner
            .iter()
            .copied()
            .filter(is_bare)
            .map(|(piece, offset)| Frame { piece, offset, ..Frame::default() })
            .collect();
        if !gaps.is_empty() {
            frames.extend(gaps);
            frames.sort_by_key(|frame| (frame.piece, frame.offset));
        }
    }

    /// A frame for the object's own code at a referent.
    fn frame_at(&self, Relocation { referent, addend, .. }: Relocation) -> Option<Frame> {
        let (mut piece, offset) = self.home(referent.index())?;
        let (mut offset, home) = (addend.wrapping_add(offset.into()), &self.pieces[piece as usize]);
        if !(0..home.size.into()).contains(&offset) {
            (piece, offset) = self.locate(self.section_of(home), self.address(home).wrapping_add_signed(offset))?;
        }
        let offset = u32::try_from(offset).ok().filter(|&offset| offset <= self.pieces[piece as usize].size)?;
        Some(Frame { piece, offset, ..Frame::default() })
    }

    /// Whether a frame is of any code. One of an empty function would pass for the next function's.
    fn has_code(&self, frame: &Frame) -> bool {
        let piece = &self.pieces[frame.piece as usize];
        frame.length != 0 && frame.offset < piece.size && is_code(self.section_of(piece).flags)
    }

    fn read_entries(&self, section: &Section<'_>, frames: &mut Vec<Frame>) -> Result<(), Damage> {
        let mut rows = Vec::with_capacity(section.relocations.len());
        self.decode(section, &mut rows)?;
        let mut rows = rows.into_iter().peekable();
        frames.reserve(section.bytes.len() / ENTRY_SIZE);
        for (entry, at) in section.bytes.as_chunks::<ENTRY_SIZE>().0.iter().zip((0..).step_by(ENTRY_SIZE)) {
            let mut pointer = |field| rows.next_if(|row| row.offset == at + field && row.kind == Kind::Pointer);
            let (function, personality, lsda) = (pointer(0), pointer(PERSONALITY_AT), pointer(LSDA_AT));
            let wrong = || self.damaged(section, at, "an entry names no function");
            let mut frame = function.and_then(|row| self.frame_at(row)).ok_or_else(wrong)?;
            let words = entry.as_chunks().0;
            (frame.length, frame.word) = (u32::from_le_bytes(words[2]), u32::from_le_bytes(words[3]));
            frame.word &= !(HAS_LSDA | PERSONALITY);
            if compact::needs_dwarf(self.arch, frame.word) {
                frame.word = 0;
            } else {
                frame.personality = personality.map(|row| self.exact(row).ok_or_else(wrong)).transpose()?;
                frame.lsda = lsda.map(|row| (row.referent, row.addend as i32));
                frame.word |= if lsda.is_some() { HAS_LSDA } else { 0 };
            }
            frames.extend(Some(frame).filter(|frame| self.has_code(frame)));
        }
        Ok(())
    }

    /// A referent that needs no addend.
    fn exact(&self, row: Relocation) -> Option<Referent> {
        if row.addend == 0 {
            return Some(row.referent);
        }
        let Frame { piece, offset, .. } = self.frame_at(row)?;
        (0..self.syms.len()).find(|&index| self.home(index) == Some((piece, offset))).map(Referent::new)
    }

    fn read_records(&mut self, index: usize, frames: &mut Vec<Frame>) -> Result<(), Damage> {
        let (section, mut given, mut cies) = (&self.sections[index], Vec::new(), Vec::<Cie>::new());
        self.decode(section, &mut given)?;
        for record in records(section.bytes) {
            let record = record?;
            let (start, bytes) = (record.range.start as u32, &section.bytes[record.range.clone()]);
            let wrong = || self.damaged(section, start, "a frame record is of no known form");
            let piece = |start: usize| self.locate(section, section.address + start as u64).map(|(piece, _)| piece);
            let own = piece(record.range.start).ok_or_else(wrong)?;
            let rows = match record.cie {
                None => {
                    let cie = cies.push_mut(Cie::read(record.range.start, bytes).ok_or_else(wrong)?);
                    let is_slot =
                        |at| given_at(&given, start + at).iter().find(|row| row.kind == Kind::Slot32).copied();
                    [cie.personality_at.map(|at| is_slot(at).ok_or_else(wrong)).transpose()?, None, None]
                }
                Some(at) => {
                    let cie = cies[cies.binary_search_by_key(&at, |cie| cie.start).map_err(|_| wrong())?];
                    let referent = Referent::new(self.syms.len() + piece(at).ok_or_else(wrong)? as usize);
                    let back =
                        Relocation { addend: 0, offset: start + CIE_POINTER as u32, referent, kind: Kind::Backward32 };
                    let (frame, function, lsda) =
                        self.read_fde(section, &given, start, bytes, cie).ok_or_else(wrong)?;
                    let word = compact::dwarf_mode(self.arch);
                    frames.extend(Some(Frame { word, fde: Some(own), ..frame }).filter(|frame| self.has_code(frame)));
                    [Some(back), Some(function), lsda]
                }
            };
            let first = self.relocations.len() as u32;
            self.relocations
                .extend(rows.into_iter().flatten().map(|row| Relocation { offset: row.offset - start, ..row }));
            let Piece { relocations, align, .. } = &mut self.pieces[own as usize];
            // A gap between records would end the section for a reader that walks it.
            (*relocations, *align) = (first..self.relocations.len() as u32, Default::default());
        }
        Ok(())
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
                    let (piece, offset) = self.locate_anywhere(place.wrapping_add_signed(value))?;
                    (Referent::new(self.syms.len() + piece as usize), offset)
                }
                [minus, plus] if minus.kind == Kind::Minus => {
                    let (piece, inside) = self.home(minus.referent.index())?;
                    let base = self.address(&self.pieces[piece as usize]) + u64::from(inside);
                    (
                        plus.referent,
                        plus.addend.wrapping_sub(minus.addend).wrapping_add(place.wrapping_sub(base) as i64),
                    )
                }
                _ => return None,
            };
            Some(Some(Relocation {
                addend,
                offset,
                referent,
                kind: if size == 8 { Kind::Relative64 } else { Kind::Relative32 },
            }))
        };
        let function = pointer(reader, cie.function)??;
        let frame = Frame { length: reader.read_uint(cie.function as usize).ok()? as u32, ..self.frame_at(function)? };
        let referent = Referent::new(self.syms.len() + frame.piece as usize);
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

/// The size of a pointer that counts from its own place. No other kind can lie in a read-only section.
fn relative_size(encoding: dw::DwEhPe) -> Option<u32> {
    match encoding.format() {
        _ if encoding.application() != dw::DW_EH_PE_pcrel => None,
        dw::DW_EH_PE_sdata4 => Some(4),
        dw::DW_EH_PE_absptr | dw::DW_EH_PE_sdata8 | dw::DW_EH_PE_udata8 => Some(8),
        _ => None,
    }
}
