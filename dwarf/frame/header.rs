//! `.eh_frame_hdr`: the sorted table by which an unwinder finds a function's FDE.
//!
//! The records of `.eh_frame` differ in length and are in no order, so finding the FDE for an address would mean
//! reading them all, for each frame of each exception. Only the linker knows every function's address, so it adds an
//! index. Section headers are not loaded, and so the index has a program header of its own, `PT_GNU_EH_FRAME`, which
//! the unwinder finds through `dl_iterate_phdr`. The layout is in the Linux Standard Base Core Specification 2.1,
//! section 7.1:
//!
//! ```text
//! 0   version               1
//! 1   three encodings       0x1b, 0x03, 0x3b: one for each of the fields below
//! 4   where .eh_frame is    signed, from this field
//! 8   number of entries
//! 12  entries of 8 bytes    a function's start and its FDE, signed, from the header's start; sorted by the first
//! ```
//!
//! An encoding's low four bits give a size (3 is unsigned and 0xb signed, of four bytes), and its high bits what the
//! number counts from (0x10 the field, 0x30 the header). The format allows others, but libgcc searches only a table of
//! 0x3b. An entry has no length: the unwinder takes the last one at or below the address, and checks the FDE's range.
//!
//! The table's size is needed before addresses are known, when nothing yet shows that two entries start at one address.
//! Only one entry of such a pair is written, and zeros fill the room left over.

use gimli::constants::{
    DW_EH_PE_datarel, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_sdata8, DW_EH_PE_udata4,
};
use rayon::prelude::*;

const VERSION: u8 = 1;

pub fn size(functions: usize) -> u64 {
    12 + 8 * functions as u64
}

/// Appends the header that lies at `address`. Each entry is a function's address and its FDE's.
pub fn write(address: u64, frames: u64, mut entries: Vec<(u64, u64)>, out: &mut Vec<u8>) {
    let end = out.len() + size(entries.len()) as usize;
    let distance = |to: u64| i32::try_from(to.wrapping_sub(address) as i64).ok();
    let to_frames = frames.wrapping_sub(address.wrapping_add(4));
    if entries.iter().all(|&(function, fde)| distance(function).and(distance(fde)).is_some()) {
        entries.par_sort_unstable();
        entries.dedup_by_key(|&mut (function, _)| function);
        let encodings = [DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4];
        out.push(VERSION);
        out.extend(encodings.map(|encoding| encoding.0));
        out.extend((to_frames as u32).to_le_bytes());
        out.extend((entries.len() as u32).to_le_bytes());
        let addresses = entries.into_iter().flat_map(<[u64; 2]>::from);
        addresses.for_each(|to| out.extend((to.wrapping_sub(address) as u32).to_le_bytes()));
    } else {
        // Unwinders search only tables of 32-bit offsets, so omit the table. They then scan `.eh_frame`, which is
        // slower.
        out.extend([VERSION, (DW_EH_PE_pcrel | DW_EH_PE_sdata8).0, DW_EH_PE_omit.0, DW_EH_PE_omit.0]);
        out.extend(to_frames.to_le_bytes());
    }
    out.resize(end, 0);
}
