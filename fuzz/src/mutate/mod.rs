//! Changes that leave enough of a file whole for the rest of it to be read.

mod binary;
mod json;
mod text;

use fastrand::Rng;

/// What an input is made of.
pub enum Shape {
    /// Fields at fixed offsets.
    Fields,
    /// wasm's sections, each of which starts with its size.
    Sections,
    /// Words, such as these.
    Text(&'static str),
    /// Other linkers' options.
    Arguments,
    /// JSON in this schema, whose strings may be these words.
    Json { schema: &'static str, words: &'static str },
}

impl Shape {
    /// Changes the input that fills `size` bytes of the room, and returns its new size.
    pub fn mutate(&self, room: &mut [u8], size: usize, seed: u32) -> usize {
        let rng = &mut Rng::with_seed(seed.into());
        let (&choice, file) = room[..size].split_last().unwrap_or((&0, &[]));
        let mut file = file.to_vec();
        match self {
            _ if file.is_empty() || rng.u8(..8) == 0 => blindly(&mut file),
            Self::Fields => binary::field(&mut file, rng),
            Self::Sections => binary::section(&mut file, rng),
            Self::Text(words) => text::word(&mut file, words, rng),
            Self::Arguments => text::word(&mut file, &text::OPTIONS, rng),
            Self::Json { schema, words } => json::value(&mut file, schema, words, rng),
        }
        file.truncate(room.len().saturating_sub(1));
        file.push(if rng.u8(..16) == 0 { rng.u8(..) } else { choice });
        room.iter_mut().zip(file).map(|(place, byte)| *place = byte).count()
    }
}

/// libFuzzer's own changes, which follow the comparisons that the code makes.
fn blindly(bytes: &mut Vec<u8>) {
    let size = bytes.len();
    bytes.resize(size + 64, 0);
    let size = libfuzzer_sys::fuzzer_mutate(bytes, size, size + 64);
    bytes.truncate(size);
}

/// A number near `old`, or near the edge of some range.
fn awkward_number(old: u64, rng: &mut Rng) -> u64 {
    let nudge = rng.i64(-2..=2) << rng.choice([0, 0, 2, 3]).unwrap();
    match rng.u8(..8) {
        0 => rng.u64(..64),
        1 | 2 => old.wrapping_add_signed(nudge),
        3 => old ^ 1 << rng.u32(..64),
        4 => 1 << rng.u32(..64),
        5 => nudge.cast_unsigned(),
        _ => (1_u64 << rng.choice([7, 8, 12, 15, 16, 24, 31, 31, 32, 32, 63]).unwrap()).wrapping_add_signed(nudge),
    }
}
