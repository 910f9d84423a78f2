//! The GNU hash of a name, and the order that its table imposes on the symbols.
//!
//! The loader looks for each imported name in every loaded image in turn, so most look-ups fail. System V's `.hash`
//! makes a failure dear: it follows a linked chain through `.dynsym`, and compares a string at each step.
//! `.gnu.hash` (`DT_GNU_HASH`) is built to fail fast. No standard describes it; glibc's loader is the reference.
//!
//! ```text
//! header    bucket count, index of the first hashed symbol, Bloom word count, Bloom shift    4 x 4 bytes
//! Bloom     a power of two of address-sized words
//! buckets   for each, the index in .dynsym of its first symbol, or 0                         4 bytes each
//! chains    for each hashed symbol, its hash; bit 0 is set on a bucket's last                4 bytes each
//! ```
//!
//! The hash `h` starts at 5381, and each byte makes it `33 * h + byte`. With words of 64 bits, a look-up goes:
//!
//! 1. Test bits `h % 64` and `(h >> shift) % 64` of Bloom word `h / 64 % count`. If either is clear, the name is not
//!    here. downhaul gives each symbol about 12 bits or more, which lets at most some 3 in 100 absent names through.
//! 2. Take the bucket `h % buckets`. downhaul makes one for every 4 symbols.
//! 3. Run along the chain, which is adjacent words, and compare names only where the upper 31 bits match.
//!
//! A chain has no links, so the table dictates the order of `.dynsym`: first the symbols that no look-up is to find,
//! which are most imports, and then the others, sorted by bucket. Dynamic relocations and `.gnu.version` go by a
//! symbol's index, so they can be written only once this order is known.

const FACTOR: u32 = 33;
const SEED: u32 = 5381;

/// The same as `object::elf::gnu_hash`, but eight bytes at a time: adjacent lanes of a `u64` are combined pairwise.
pub fn gnu_hash(name: &[u8]) -> u32 {
    let (words, rest) = name.as_chunks();
    let step = |hash: u32, word: &[u8; 8]| {
        let combine = |lanes: u64, mask: u64, bits: u32| {
            (lanes & mask) * u64::from(FACTOR.pow(bits / 8)) + (lanes >> bits & mask)
        };
        let pairs = combine(u64::from_le_bytes(*word), 0x00ff_00ff_00ff_00ff, 8);
        let word = combine(combine(pairs, 0x0000_ffff_0000_ffff, 16), 0xffff_ffff, 32);
        hash.wrapping_mul(FACTOR.wrapping_pow(8)).wrapping_add(word as u32)
    };
    rest.iter().fold(words.iter().fold(SEED, step), |hash, &byte| hash.wrapping_mul(FACTOR).wrapping_add(byte.into()))
}

/// A stable counting sort: returns the indexes of `keys` in order of key. Every key is below `limit`.
pub fn order_by(keys: &[u32], limit: u32) -> Vec<u32> {
    let mut next = vec![0u32; limit as usize];
    keys.iter().for_each(|&key| next[key as usize] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut order = vec![0; keys.len()];
    for (&key, index) in keys.iter().zip(0..) {
        order[next[key as usize] as usize] = index;
        next[key as usize] += 1;
    }
    order
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::testing::seeded())]

        #[test]
        fn the_hash_is_the_loaders(name in prop::collection::vec(any::<u8>(), 0..40)) {
            prop_assert_eq!(gnu_hash(&name), object::elf::gnu_hash(&name));
        }

        #[test]
        fn the_order_is_a_stable_sort(keys in prop::collection::vec(0..9u32, 0..40)) {
            let mut expected: Vec<u32> = (0..keys.len() as u32).collect();
            expected.sort_by_key(|&index| keys[index as usize]);
            prop_assert_eq!(order_by(&keys, 9), expected);
        }
    }
}
