//! The two general tables of a PDB: one of strings, and a map from numbers to values. Both probe linearly.

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use super::hash;
use crate::codeview::record::Put;

/// Distinct strings, end to end. The empty one is at offset 0.
pub struct Strings {
    pub bytes: Vec<u8>,
    offsets: IndexMap<Vec<u8>, u32, FixedState>,
}

impl Default for Strings {
    fn default() -> Self {
        Self { bytes: vec![0], offsets: IndexMap::default() }
    }
}

impl Strings {
    pub fn offset(&mut self, string: &[u8]) -> u32 {
        if let Some(offset) = self.offsets.get(string).copied().or(string.is_empty().then_some(0)) {
            return offset;
        }
        let offset = self.bytes.len() as u32;
        self.offsets.insert(string.into(), offset);
        self.bytes.string(string);
        offset
    }

    /// The strings with their hash table, as `/names` holds them.
    pub fn table(&self) -> Vec<u8> {
        const SIGNATURE: u32 = 0xeffe_effe;
        let slots = place(self.offsets.iter().map(|(string, &offset)| (hash::of_name(string), offset)));
        let mut out = Vec::new();
        out.words([SIGNATURE, 1, self.bytes.len() as u32]).put(&self.bytes).words([slots.len() as u32]);
        out.words(slots.into_iter().map(Option::unwrap_or_default)).words([self.offsets.len() as u32]);
        out
    }
}

/// Appends a map. Each entry is its key's hash, and the bytes of the key and the value.
pub fn write_map(entries: &[(u16, Vec<u8>)], out: &mut Vec<u8>) {
    let slots = place(entries.iter().map(|(hash, bytes)| ((*hash).into(), bytes)));
    let bits = |slots: &[Option<_>]| slots.iter().rfold(0, |bits, slot| bits << 1 | u32::from(slot.is_some()));
    out.words([entries.len(), slots.len(), slots.len().div_ceil(32)].map(|count| count as u32));
    // The bits of the slots that are in use, and then no bits for deleted ones.
    out.words(slots.chunks(32).map(bits)).words([0]);
    slots.into_iter().flatten().for_each(|bytes| out.extend_from_slice(bytes));
}

/// Puts each value in the first free slot from its hash on.
fn place<T: Clone>(entries: impl ExactSizeIterator<Item = (u32, T)>) -> Vec<Option<T>> {
    let size = 2 * entries.len() + 1;
    // The hash of names is weak, and like names crowd together. So each full slot leads to a later one, with only full
    // ones between them, and a search shortens the path that it takes.
    let (mut slots, mut onward) = (vec![None; size], Vec::from_iter((1..size).chain([0])));
    for (hash, value) in entries {
        let (mut passed, mut slot) = (hash as usize % size, hash as usize % size);
        while slots[slot].is_some() {
            slot = onward[slot];
        }
        while passed != slot {
            passed = std::mem::replace(&mut onward[passed], slot);
        }
        slots[slot] = Some(value);
    }
    slots
}
