//! Which output segment an input segment joins, and where that lies.

use crate::lowering::plan::wasm::MemoryOptions;
use crate::lowering::wasm::read::object::{Atom, Traits};

pub const THREAD_DATA: &str = ".tdata";
pub const ZEROS: &str = ".bss";

pub fn segment_name<'a>(atom: &Atom<'a>, options: &MemoryOptions) -> &'a str {
    let within = |stem: &&str| atom.name.strip_prefix(*stem).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    // An object stores the bytes of `.bss` too, and nothing guarantees that they are zeros.
    let is_zeros = || atom.relocations.is_empty() && atom.bytes.iter().fold(0, |all, byte| all | byte) == 0;
    match [".rodata", ".data", ZEROS].into_iter().find(within) {
        _ if atom.is(Traits::THREAD_LOCAL) => THREAD_DATA,
        Some(ZEROS) if is_zeros() => ZEROS,
        Some(ZEROS) => ".data",
        Some(stem) if options.merge_segments => stem,
        _ => atom.name,
    }
}

/// Thread-locals come first and zeros last. Segments of one rank lie in the order in which they were first met.
pub fn segment_rank(name: &[u8]) -> (bool, usize) {
    let rank = [THREAD_DATA, ".rodata", ".data"].iter().position(|stem| name.starts_with(stem.as_bytes()));
    (name == ZEROS.as_bytes(), rank.unwrap_or(usize::MAX))
}
