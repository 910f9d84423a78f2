//! The frames of PE and Mach-O, which no crate writes. Every function has the same one.

use object::write::{Object, SectionId};
use object::{RelocationKind, SectionKind};

use super::{Start, relocate};
use crate::{CODE, Result};

/// A prologue of four bytes with rbp for its frame register: `UWOP_SET_FPREG` at 4, and `UWOP_PUSH_NONVOL` at 1.
const UNWIND_INFO: [u8; 8] = [1, 4, 2, 5, 4, 0x03, 1, 0x50];

/// `UNWIND_X86_64_MODE_RBP_FRAME`, with no other register saved.
const RBP_FRAME: u32 = 0x0100_0000;

/// One `.xdata` for all, and for each function a `.pdata` that can be dropped with it.
pub fn windows(starts: &[Start], object: &mut Object<'_>) -> Result<Vec<SectionId>> {
    let data = object.add_section(Vec::new(), b".xdata".into(), SectionKind::ReadOnlyData);
    object.append_section_data(data, &UNWIND_INFO, 4);
    let data = object.section_symbol(data);
    let entry = |&Start { spot: (code, at), .. }: &Start| {
        let entry = object.add_section(Vec::new(), b".pdata".into(), SectionKind::ReadOnlyData);
        object.append_section_data(entry, &[0; 12], 4);
        object.section_symbol(entry);
        for (offset, target) in [(0, (code, at)), (4, (code, at + CODE.len() as i64)), (8, (data, 0))] {
            relocate(object, (entry, offset), RelocationKind::ImageOffset, 4, target)?;
        }
        Ok(entry)
    };
    starts.iter().map(entry).collect()
}

/// An entry of `__compact_unwind` for each function.
pub fn compact(starts: &[Start], object: &mut Object<'_>) -> Result<()> {
    let section = object.add_section(b"__LD".into(), b"__compact_unwind".into(), SectionKind::Debug);
    let entry = [0, 0, CODE.len() as u32, RBP_FRAME, 0, 0, 0, 0].map(u32::to_le_bytes);
    starts.iter().try_for_each(|start| {
        let offset = object.append_section_data(section, entry.as_flattened(), 8);
        relocate(object, (section, offset), RelocationKind::Absolute, 8, start.spot)
    })
}
