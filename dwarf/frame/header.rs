//! `.eh_frame_hdr`: the sorted table by which an unwinder finds a function's FDE.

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
        // Unwinders search only tables of 32 bits. Without one they walk the records, which is slower but right.
        out.extend([VERSION, (DW_EH_PE_pcrel | DW_EH_PE_sdata8).0, DW_EH_PE_omit.0, DW_EH_PE_omit.0]);
        out.extend(to_frames.to_le_bytes());
    }
    out.resize(end, 0);
}
