//! Changes to objects, archives and libraries.

use std::ops::Range;

use fastrand::Rng;

use super::{awkward_number, blindly};

/// Changes a few bytes and moves none, since tables are found by their offsets.
pub fn field(bytes: &mut [u8], rng: &mut Rng) {
    let size = rng.choice([1, 1, 2, 4, 4, 4, 8, 8]).unwrap();
    let Some(last) = bytes.len().checked_sub(size) else { return };
    // COFF's records and all of DWARF lie at any offset.
    let step = if rng.bool() { size } else { 1 };
    let (at, other) = (rng.usize(..=last) / step * step, rng.usize(..=last) / step * step);
    match rng.u8(..6) {
        0 => bytes.copy_within(other..other + size, at),
        1 => {
            let end = bytes.len().min(at + 64);
            libfuzzer_sys::fuzzer_mutate(&mut bytes[at..end], end - at, end - at);
        }
        _ => {
            let mut old = [0; 8];
            old[..size].copy_from_slice(&bytes[at..at + size]);
            let new = awkward_number(u64::from_le_bytes(old), rng).to_le_bytes();
            bytes[at..at + size].copy_from_slice(&new[..size]);
        }
    }
}

/// Changes one section of a wasm file, and keeps the sizes around the change true.
pub fn section(bytes: &mut Vec<u8>, rng: &mut Rng) {
    match bytes.starts_with(b"\0asm") && rng.bool() {
        true => resize_record(bytes, 8, rng),
        false => field(bytes, rng),
    }
}

/// From `start` on, the bytes are records: a kind, a size and a payload.
fn resize_record(bytes: &mut Vec<u8>, start: usize, rng: &mut Rng) {
    const LINKING: &[u8] = b"\x07linking\x02";
    let Some((size_at, payload)) = rng.choice(records(bytes, start)) else { return };
    let mut new = bytes[payload.clone()].to_vec();
    if new.starts_with(LINKING) {
        resize_record(&mut new, LINKING.len(), rng);
    } else if new.is_empty() || rng.bool() {
        blindly(&mut new);
    } else {
        let at = rng.usize(..new.len());
        let (old, end) = read_leb(&new, at).unwrap_or((0, at));
        new.splice(at..end, leb(awkward_number(old, rng) & u64::from(u32::MAX)));
    }
    bytes.splice(size_at..payload.end, [leb(new.len() as u64), new].concat());
}

/// Where each record's size and its payload lie.
fn records(bytes: &[u8], mut at: usize) -> Vec<(usize, Range<usize>)> {
    let mut records = Vec::new();
    while let Some((size, start)) = read_leb(bytes, at + 1)
        && size <= (bytes.len() - start) as u64
    {
        records.push((at + 1, start..start + size as usize));
        at = start + size as usize;
    }
    records
}

/// The number, and where it ends.
fn read_leb(bytes: &[u8], at: usize) -> Option<(u64, usize)> {
    let end = at + bytes.get(at..)?.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    Some((bytes[at..end].iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)), end))
}

fn leb(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}
