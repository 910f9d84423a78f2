//! The hash functions that the format prescribes, and the one by which the linker tells records apart.

use crate::codeview::kinds::LF_UDT_SRC_LINE;
use crate::codeview::record::{Record, Tag};

/// Microsoft's `LHashPbCb`. Names that differ only in the case of ASCII letters have the same hash.
pub fn of_name(name: &[u8]) -> u32 {
    let (words, tail) = name.as_chunks();
    let mut hash = words.iter().fold(0, |hash, &word| hash ^ u32::from_le_bytes(word));
    hash ^= match *tail {
        [low] => low.into(),
        [low, high] => u32::from_le_bytes([low, high, 0, 0]),
        [low, high, last] => u32::from_le_bytes([low ^ last, high, 0, 0]),
        _ => 0,
    };
    hash |= 0x2020_2020;
    hash ^= hash >> 11;
    hash ^ hash >> 16
}

/// CRC-32, without its usual inversions.
pub fn checksum(bytes: &[u8]) -> u32 {
    !zlib_rs::crc32::crc32(!0, bytes)
}

/// A definition is hashed by its name, so that a debugger finds it from a declaration, and the record of its source
/// line by its index.
pub fn of_type(record: Record<'_>) -> u32 {
    let key = match record.kind {
        LF_UDT_SRC_LINE => record.bytes.get(4..8),
        _ => record.tag().and_then(lookup_name),
    };
    key.map_or_else(|| checksum(record.bytes), of_name)
}

fn lookup_name(Tag { properties, name, unique_name }: Tag<'_>) -> Option<&[u8]> {
    let is_called = |word: &[u8]| name.strip_suffix(word).is_some_and(|rest| rest.is_empty() || rest.ends_with(b"::"));
    let is_anonymous = unique_name.is_some() && (is_called(b"<unnamed-tag>") || is_called(b"__unnamed"));
    if is_anonymous || properties & Tag::IS_DECLARATION != 0 {
        None
    } else if properties & Tag::IS_SCOPED != 0 {
        unique_name
    } else {
        Some(name)
    }
}

/// A hash that is wide enough to stand for the bytes.
#[inline]
pub fn fingerprint(bytes: &[u8]) -> u128 {
    twox_hash::XxHash3_128::oneshot(bytes)
}
