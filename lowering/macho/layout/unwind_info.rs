//! `__unwind_info`: for each stretch of code, how to unwind from it.
//!
//! An unwinder has a return address, and needs the compact encoding of its function. The table has two levels, so that
//! a look-up touches few pages and an entry can be small. A binary search of the index, at 12 bytes for each page,
//! finds a page of 4 KiB. A second search finds one of that page's entries, of which it has about a thousand. These
//! take only 4 bytes, since they count from the page's first function and name their encoding by number.
//! `dwarf/frame/compact` explains the encodings and lays out the bytes, after Apple's header
//! `mach-o/compact_unwind_encoding.h`.
//!
//! This file makes the rows, and what it does follows from that shape:
//!
//! - An entry has no length, and holds until the next. So neighbours with one encoding share an entry, whereas code
//!   with no unwind data, and the end of each section, need one with the encoding 0.
//! - An encoding names its personality routine in 2 bits, so an image has at most three. The table holds the offset of
//!   each one's GOT entry, so they have to be known before the relocations are scanned.
//! - An encoding that defers to DWARF holds its FDE's offset in `__eh_frame`, in 24 bits.
//! - A page ends early if its functions span 16 MiB, so the table's size depends on addresses. It is therefore made in
//!   each round of the layout, and its section only ever grows.

use object::macho;

use super::image::Image;
use super::sections::Sections;
use crate::dwarf::frame::compact::{self, FDE_OFFSET, MOST_PERSONALITIES, PERSONALITY, Row};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::placement::SectionId;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::unwind::Frame;
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::{Error, Result, problem};

/// A place in the code where the compact encoding changes.
struct Change {
    atom: AtomId,
    word: u32,
    /// Blank for code that no frame describes.
    frame: Frame,
}

pub struct Unwind {
    /// The personality routines, each with the first function that uses it.
    pub personalities: Vec<(SymbolId, AtomId)>,
    pub section: Option<SectionId>,
    /// The changes in each section of code.
    changes: Vec<(SectionId, Vec<Change>)>,
}

impl Unwind {
    pub fn new<'a>(program: &Program<'a>, sections: &mut Sections<'a>) -> Result<Self> {
        let mut unwind = Self { personalities: Vec::new(), section: None, changes: Vec::new() };
        if program.options.omit_compact_unwind || program.objects.iter().all(|object| object.frames.is_empty()) {
            return Ok(unwind);
        }
        let arch = program.shape.cpu.arch();
        for (id, output) in sections.iter().filter(|(_, output)| is_code(output.flags)) {
            let mut changes = Vec::<Change>::new();
            let mut add = |atom, word, frame| {
                if changes.last().is_none_or(|last| last.word != word || !compact::is_shareable(arch, word)) {
                    changes.push(Change { atom, word, frame });
                }
            };
            for member in output.members.iter().filter(|member| member.size != 0) {
                let mut frames = program.object(member.atom).frames(member.atom.index).peekable();
                if frames.peek().is_none_or(|first| first.offset != 0) {
                    add(member.atom, 0, Frame::default());
                }
                for frame in frames {
                    add(member.atom, frame.word | unwind.personality(program, member.atom, frame)?, *frame);
                }
            }
            unwind.changes.push((id, changes));
        }
        if unwind.changes.iter().flat_map(|(_, changes)| changes).any(|change| change.word != 0) {
            unwind.section = Some(sections.add(program, (b"__TEXT", b"__unwind_info"), macho::S_REGULAR.into(), 4, 0));
        }
        Ok(unwind)
    }

    /// The bits of a compact encoding that number the frame's personality routine, which is added to the list if new.
    fn personality(&mut self, program: &Program<'_>, function: AtomId, frame: &Frame) -> Result<u32> {
        let Some(referent) = frame.personality else { return Ok(0) };
        let (id, symbol) = program.resolve(program.object(function), referent);
        // The object that defines a personality may name it by address, and others by symbol, so places are compared
        // too.
        let is_same = |&(other, _): &(SymbolId, _)| {
            other == id || symbol.atom().is_some() && program.symbol(other).place == symbol.place
        };
        let index = self.personalities.iter().position(is_same).unwrap_or_else(|| {
            self.personalities.push((id, function));
            self.personalities.len() - 1
        });
        if index == MOST_PERSONALITIES {
            let names = self.personalities.iter().map(|&(id, _)| program.plan.wording.symbol(program.name(id)));
            let (file, names) = (program.object(function).file, Vec::from_iter(names).join(", "));
            let problem = format!("__unwind_info holds {MOST_PERSONALITIES} personalities, and it adds one: {names}");
            return Err(Error::input(file, problem!("{problem}", "move it to another library")));
        }
        Ok((index as u32 + 1) << PERSONALITY.trailing_zeros())
    }

    /// The section's bytes.
    pub fn table(&self, image: &Image<'_, '_>) -> Result<Vec<u8>> {
        if self.section.is_none() {
            return Ok(Vec::new());
        }
        let too_far =
            || Error::limit(problem!("unwind data can describe only the first 4 GiB of an image", "split it"));
        let offset = |address: u64| u32::try_from(address.wrapping_sub(image.layout.base)).map_err(|_| too_far());
        let (mut rows, mut end) = (Vec::new(), 0);
        for (section, changes) in &self.changes {
            for &Change { atom, word, frame } in changes {
                let object = image.program.object(atom);
                let lsda = frame.lsda.map(|(it, addend)| {
                    image.address(image.program.resolve(object, it).1).wrapping_add_signed(addend.into())
                });
                let fde = if compact::needs_dwarf(object.cpu.arch(), word) { frame.fde } else { None };
                let word = word | fde.map_or(0, |index| fde_hint(image, object.atom_id(index)));
                let start = offset(image.atom_address(atom) + u64::from(frame.offset))?;
                rows.push(Row { start, word, lsda: lsda.map_or(Ok(0), offset)? });
            }
            let start = offset(image.layout[*section].address + image.sections[*section].size)?;
            rows.push(Row { start, word: 0, lsda: 0 });
            end = end.max(start);
        }
        // Where one section ends at the start of the next, the row that describes code wins.
        rows.sort_by_key(|row| (row.start, row.word == 0));
        rows.dedup_by_key(|row| row.start);
        rows.pop_if(|row| row.start == end);
        let got_entries =
            self.personalities.iter().map(|&(id, _)| offset(image.got_entry(id))).collect::<Result<Vec<_>>>()?;
        Ok(compact::table(&rows, end, &got_entries))
    }
}

/// An FDE's offset in `__eh_frame`, or 0 if that does not fit. It is only a hint: without one, the unwinder searches.
fn fde_hint(image: &Image<'_, '_>, fde: AtomId) -> u32 {
    let offset = image.sections.placement(fde).offset;
    if offset <= FDE_OFFSET.into() { offset as u32 } else { 0 }
}
