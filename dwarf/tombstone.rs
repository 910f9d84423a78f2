//! Tombstones: what debug information says in place of the address of code that was dropped.
//!
//! Garbage collection and COMDAT groups drop single functions, but an object's DWARF is one section of each kind, whose
//! entries refer to each other by offset. Cutting a function out would mean parsing and rewriting all of it. So linkers
//! copy the description of dead code, and for its address write a value that readers are to pass over: a *tombstone*.
//! The addend is left out, or the end of a dropped function would be a small address that looks real.
//!
//! DWARF 5 reserves no such value, and readers know two by custom:
//!
//! - **0** is what all are used to. But a reader adds offsets to it, so a dropped function of 0x3000 bytes claims the
//!   addresses up to 0x3000. That is harmless while live code lies higher. In firmware, in wasm, or in a library whose
//!   code starts at 0x1000, a debugger would show the dead function's lines for live code.
//! - **-1** is nobody's address, but offsets from it wrap round into live code. gdb, binutils and elfutils miss that in
//!   one table or another, so there the offsets have to go too: see `erase_offsets`.
//!
//! Both values already mean something in the lists of DWARF 4, `.debug_ranges` and `.debug_loc`. Two zeros end a list,
//! which would hide the live ranges after the dead one, and -1 starts an entry that sets the base address. So:
//!
//! | | Most sections | `.debug_ranges`, `.debug_loc` |
//! |---|---|---|
//! | dropped code would end below all live code | 0 | 1 |
//! | otherwise | -1 | -2 |
//!
//! A neutral object needs none of this where its DWARF is written after collection: `unit` then leaves dead code out.

use std::ops::Range;

use gimli::{Reader as _, constants as dw};

use super::names;
use super::read::{Slice, slice};

/// The tombstone for a section. `zero_is_live` says that dropped code, if placed at address 0, would overlap live code.
pub fn tombstone(section: &[u8], zero_is_live: bool) -> u64 {
    let is_old_list = section.ends_with(b"debug_ranges") || section.ends_with(b"debug_loc");
    match (zero_is_live, is_old_list) {
        // What an index of names loses is a type unit, and 0 is the offset of a live unit.
        _ if section == names::SECTION => u64::MAX,
        (false, false) => 0,
        (false, true) => 1,
        (true, false) => u64::MAX,
        (true, true) => u64::MAX - 1,
    }
}

/// Whether a tombstone of 0 at `at` would make the pair (0, 0), which ends a unit's list in `.debug_aranges`. The
/// length is 0 for an empty function, and for all dropped code where lengths are relocated too.
pub fn zero_would_end_ranges(section: &[u8], bytes: &[u8], at: u64, word: u64) -> bool {
    let length = || bytes.get(at.checked_add(word)? as usize..)?.get(..word as usize);
    section == b".debug_aranges" && length().is_some_and(|length| length.iter().all(|&byte| byte == 0))
}

/// Bytes that are overwritten with no-ops or with zero, at the same length.
enum Blank {
    Instructions(Range<usize>),
    /// A ULEB128 number.
    Number(Range<usize>),
}

/// Empties the line sequences and ranges whose base address is the tombstone -1, in one object's relocated section.
/// Addresses take `word` bytes. What cannot be parsed is left as it is, for its readers to report.
pub fn erase_offsets(section: &[u8], bytes: &mut [u8], word: u8) {
    let find = match section {
        b".debug_line" => Search::lines,
        b".debug_rnglists" => Search::ranges,
        b".debug_ranges" => return erase_old_ranges(bytes, word.into()),
        _ => return,
    };
    let mut search = Search { section: slice(bytes), word, blanks: Vec::new() };
    let mut rest = slice(bytes);
    while let Ok((length, format)) = rest.read_initial_length()
        && let Ok(table) = rest.split(length)
    {
        _ = find(&mut search, table, format);
    }
    for blank in search.blanks {
        match blank {
            Blank::Instructions(range) => bytes[range].fill(dw::DW_LNS_set_basic_block.0),
            Blank::Number(range) => bytes[range].iter_mut().for_each(|byte| *byte &= 0x80),
        }
    }
}

struct Search<'a> {
    section: Slice<'a>,
    word: u8,
    blanks: Vec<Blank>,
}

impl<'a> Search<'a> {
    fn reads_tombstone(&self, rest: &mut Slice<'_>) -> gimli::Result<bool> {
        Ok(rest.split(self.word.into())?.slice().iter().all(|&byte| byte == 0xff))
    }

    /// Finds the instructions of dropped sequences (DWARF 5, 6.2). Each keeps its first `DW_LNE_set_address`, and its
    /// `DW_LNE_end_sequence`, which resets the reader's registers.
    fn lines(&mut self, mut rest: Slice<'a>, format: gimli::Format) -> gimli::Result<()> {
        let version = rest.read_u16()?;
        rest.skip(if version >= 5 { 2 } else { 0 })?;
        let header_length = rest.read_length(format)?;
        let mut header = rest.split(header_length)?;
        header.skip(if version >= 4 { 5 } else { 4 })?;
        let opcode_base = header.read_u8()?;
        let operand_counts = header.split(usize::from(opcode_base.saturating_sub(1)))?.slice();

        let (mut dropped_from, mut has_live_code) = (None, false);
        while opcode_base > dw::DW_LNS_set_basic_block.0 && !rest.is_empty() {
            let start = rest.offset_from(self.section);
            match rest.read_u8()? {
                0 => {
                    let length = rest.read_uleb128_u32()?;
                    let mut extended = rest.split(length as usize)?;
                    match gimli::DwLne(extended.read_u8()?) {
                        dw::DW_LNE_set_address if self.reads_tombstone(&mut extended)? => {
                            dropped_from = dropped_from.or(Some(rest.offset_from(self.section)));
                        }
                        dw::DW_LNE_set_address => has_live_code = true,
                        dw::DW_LNE_end_sequence => {
                            if let (Some(from), false) = (dropped_from, has_live_code) {
                                self.blanks.push(Blank::Instructions(from..start));
                            }
                            (dropped_from, has_live_code) = (None, false);
                        }
                        _ => {}
                    }
                }
                opcode if opcode == dw::DW_LNS_fixed_advance_pc.0 && opcode < opcode_base => rest.skip(2)?,
                opcode => {
                    let count = operand_counts.get(usize::from(opcode) - 1).copied().unwrap_or(0);
                    (0..count).try_for_each(|_| rest.skip_leb128())?;
                }
            }
        }
        Ok(())
    }

    /// Finds the offsets and lengths of dropped ranges in one table of `.debug_rnglists` (DWARF 5, 7.25 and 7.28).
    fn ranges(&mut self, mut rest: Slice<'a>, format: gimli::Format) -> gimli::Result<()> {
        rest.skip(4)?;
        let offset_count = rest.read_u32()?;
        rest.skip(offset_count as usize * usize::from(format.word_size()))?;
        let mut base_is_dropped = false;
        while !rest.is_empty() {
            let (numbers, is_dropped) = match gimli::DwRle(rest.read_u8()?) {
                dw::DW_RLE_offset_pair => (2, base_is_dropped),
                dw::DW_RLE_start_length => (1, self.reads_tombstone(&mut rest)?),
                dw::DW_RLE_startx_endx | dw::DW_RLE_startx_length => (2, false),
                dw::DW_RLE_start_end => rest.skip(2 * usize::from(self.word)).map(|()| (0, false))?,
                dw::DW_RLE_base_address => {
                    base_is_dropped = self.reads_tombstone(&mut rest)?;
                    (0, false)
                }
                kind @ (dw::DW_RLE_end_of_list | dw::DW_RLE_base_addressx) => {
                    base_is_dropped = false;
                    (usize::from(kind == dw::DW_RLE_base_addressx), false)
                }
                _ => break,
            };
            for _ in 0..numbers {
                let start = rest.offset_from(self.section);
                rest.skip_leb128()?;
                if is_dropped {
                    self.blanks.push(Blank::Number(start..rest.offset_from(self.section)));
                }
            }
        }
        Ok(())
    }
}

/// After a base entry that holds the tombstone, each range is made to end where it starts.
fn erase_old_ranges(bytes: &mut [u8], word: usize) {
    let dropped = &tombstone(b"debug_ranges", true).to_le_bytes()[..word];
    let mut base_is_dropped = false;
    for entry in bytes.chunks_exact_mut(2 * word) {
        let (start, end) = entry.split_at_mut(word);
        if start.iter().all(|&byte| byte == 0xff) {
            base_is_dropped = end == dropped;
        } else if start.iter().chain(&*end).all(|&byte| byte == 0) {
            base_is_dropped = false;
        } else if base_is_dropped {
            start.copy_from_slice(&1u64.to_le_bytes()[..word]);
            end.copy_from_slice(start);
        }
    }
}
