//! The GNU hash of a name, and the order that its table imposes on the symbols.

const FACTOR: u32 = 33;
const SEED: u32 = 5381;

/// As `object::elf::gnu_hash`, eight bytes at a step: neighbours are combined in ever wider lanes of one word.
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

/// The indexes of the keys, which are below `limit`, in order of key and then of index.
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
