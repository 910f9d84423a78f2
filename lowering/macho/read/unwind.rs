//! An object's unwind data: the entries of `__compact_unwind`, and the records of `__eh_frame` behind them.

use std::collections::HashMap;

use super::Damage;
use super::atoms::{Class, Section, is_code};
use super::object::Object;
use super::relocations::{Kind, Referent, Relocation};
use crate::dwarf::frame::compact::{self, HAS_LSDA, PERSONALITY};
use crate::lowering::plan::macho::MachoOptions;

pub const ENTRY_SIZE: usize = 32;
/// The offsets of the personality's and the LSDA's pointers in an entry of `__compact_unwind`.
pub const PERSONALITY_AT: u32 = 16;
pub const LSDA_AT: u32 = 24;

/// How to unwind from some code.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub atom: u32,
    pub offset: u32,
    pub length: u32,
    /// The compact encoding, without what only the link knows: the personality's number, and the FDE's place.
    pub word: u32,
    pub personality: Option<Referent>,
    pub lsda: Option<(Referent, i32)>,
    /// The atom that is its FDE.
    pub fde: Option<u32>,
}

impl<'a> Object<'a> {
    pub fn frames(&self, index: u32) -> impl Iterator<Item = &Frame> {
        let rest = self.frames.get(self.atoms[index as usize].first_frame as usize..).unwrap_or_default();
        rest.iter().take_while(move |frame| frame.atom == index)
    }

    pub(super) fn read_frames(&mut self, options: &MachoOptions) -> Result<(), Damage> {
        let mut frames = Vec::new();
        for section in &self.sections {
            if (section.segment, section.name) == (b"__LD", b"__compact_unwind") && !options.omit_compact_unwind {
                self.read_entries(section, &mut frames)?;
            }
        }
        for index in 0..self.sections.len() {
            if self.sections[index].class == Class::Frames {
                self.read_records(index, &mut frames)?;
            }
        }
        if frames.is_empty() {
            return Ok(());
        }
        // A compact entry is preferred to an FDE for the same code, unless the entry defers to DWARF.
        frames.sort_by_key(|frame| (frame.atom, frame.offset));
        frames.dedup_by(|later, first| {
            let same = (later.atom, later.offset) == (first.atom, first.offset);
            if same && first.word == 0 {
                *first = *later;
            } else if same && options.keep_dwarf_unwind {
                first.fde = first.fde.or(later.fde);
            }
            same
        });
        self.add_gaps(&mut frames);
        for (index, frame) in frames.iter().enumerate().rev() {
            self.atoms[frame.atom as usize].first_frame = index as u32;
        }
        self.frames = frames;
        Ok(())
    }

    /// Adds a blank frame for each function inside an atom that has no unwind data, or the previous frame would cover
    /// it.
    fn add_gaps(&self, frames: &mut Vec<Frame>) {
        let is_bare = |&(atom, offset): &(u32, u32)| {
            let before = frames[..frames.partition_point(|it| (it.atom, it.offset) <= (atom, offset))].last();
            before.is_some_and(|it| it.atom == atom && offset - it.offset >= it.length.max(1))
        };
        let bare = self.inner.iter().copied().filter(is_bare);
        let gaps: Vec<_> = bare.map(|(atom, offset)| Frame { atom, offset, ..Frame::default() }).collect();
        if !gaps.is_empty() {
            frames.extend(gaps);
            frames.sort_by_key(|frame| (frame.atom, frame.offset));
        }
    }

    /// A blank frame at the place in this object that a relocation refers to.
    pub(super) fn frame_at(&self, Relocation { referent, addend, .. }: Relocation) -> Option<Frame> {
        let (mut atom, offset) = self.home(referent.index())?;
        let (mut offset, home) = (addend.wrapping_add(offset.into()), &self.atoms[atom as usize]);
        if !(0..home.size.into()).contains(&offset) {
            (atom, offset) = self.locate(self.section_of(home), self.address(home).wrapping_add_signed(offset))?;
        }
        let offset = u32::try_from(offset).ok().filter(|&offset| offset <= self.atoms[atom as usize].size)?;
        Some(Frame { atom, offset, ..Frame::default() })
    }

    /// Whether a frame covers any code. The frame of an empty function would pass for that of the next.
    pub(super) fn has_code(&self, frame: &Frame) -> bool {
        let atom = &self.atoms[frame.atom as usize];
        frame.length != 0 && frame.offset < atom.size && is_code(self.section_of(atom).flags)
    }

    fn read_entries(&self, section: &Section<'_>, frames: &mut Vec<Frame>) -> Result<(), Damage> {
        let mut rows = Vec::with_capacity(section.relocations.len());
        self.decode(section, &mut rows)?;
        // `ld64 -r` writes some relocations twice.
        rows.dedup_by_key(|row| row.offset);
        let (mut rows, mut personalities) = (rows.into_iter().peekable(), HashMap::new());
        frames.reserve(section.bytes.len() / ENTRY_SIZE);
        for (entry, at) in section.bytes.as_chunks::<ENTRY_SIZE>().0.iter().zip((0..).step_by(ENTRY_SIZE)) {
            let mut pointer = |field| rows.next_if(|row| row.offset == at + field && row.kind == Kind::Pointer);
            let (function, personality, lsda) = (pointer(0), pointer(PERSONALITY_AT), pointer(LSDA_AT));
            let wrong = || self.damaged(section, at, "an entry names no function");
            let mut frame = function.and_then(|row| self.frame_at(row)).ok_or_else(wrong)?;
            let words = entry.as_chunks().0;
            (frame.length, frame.word) = (u32::from_le_bytes(words[2]), u32::from_le_bytes(words[3]));
            frame.word &= !(HAS_LSDA | PERSONALITY);
            if compact::needs_dwarf(self.cpu.arch(), frame.word) {
                frame.word = 0;
            } else {
                let exact = |row: Relocation| match row.addend {
                    0 => Some(row.referent),
                    addend => {
                        *personalities.entry((row.referent.index(), addend)).or_insert_with(|| self.symbol_at(row))
                    }
                };
                frame.personality = personality.map(exact).map(|referent| referent.ok_or_else(wrong)).transpose()?;
                frame.lsda = lsda.map(|row| (row.referent, row.addend as i32));
                frame.word |= if lsda.is_some() { HAS_LSDA } else { 0 };
            }
            frames.extend(Some(frame).filter(|frame| self.has_code(frame)));
        }
        Ok(())
    }

    /// The symbol that lies exactly where a relocation points, so that no addend is needed.
    fn symbol_at(&self, row: Relocation) -> Option<Referent> {
        let Frame { atom, offset, .. } = self.frame_at(row)?;
        (0..self.syms.len()).find(|&index| self.home(index) == Some((atom, offset))).map(Referent::new)
    }
}
