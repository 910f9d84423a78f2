//! Sorts names eight bytes at a time.
//!
//! Mangled names share long prefixes and lie all over the inputs. A comparison sort would fetch each one about twenty
//! times; this fetches it once for each eight bytes that it shares with another.

use rayon::prelude::*;

/// Fewer names than this are sorted on one thread.
const SHARED: usize = 1 << 12;
/// Past this many bytes in common, the rest of the names are compared whole, which bounds the recursion.
const DEEPEST: usize = 512;

/// Sorts `numbers` by `name(number)`. No name may contain a zero byte.
pub fn order<'n>(numbers: impl Iterator<Item = u32>, name: impl Fn(u32) -> &'n [u8] + Sync) -> Vec<u32> {
    let mut keyed: Vec<_> = numbers.map(|number| (0, number)).collect();
    sort(&mut keyed, 0, &name);
    keyed.into_iter().map(|(_, index)| index).collect()
}

fn sort<'n>(keyed: &mut [(u64, u32)], depth: usize, name: &(impl Fn(u32) -> &'n [u8] + Sync)) {
    let rest = |index: u32| name(index).get(depth..).unwrap_or_default();
    if depth >= DEEPEST {
        return keyed.sort_unstable_by_key(|&(_, index)| (rest(index), index));
    }
    let load = |(key, index): &mut (u64, u32)| *key = first_word(rest(*index));
    let descend = |equal: &mut [(u64, u32)]| match equal {
        [(key, _), _, ..] if *key as u8 == 0 => equal.sort_unstable(),
        [_, _, ..] => sort(equal, depth + 8, name),
        _ => {}
    };
    if keyed.len() < SHARED {
        keyed.iter_mut().for_each(load);
        keyed.sort_unstable_by_key(|&(key, _)| key);
        keyed.chunk_by_mut(|a, b| a.0 == b.0).for_each(descend);
    } else {
        keyed.par_iter_mut().with_min_len(SHARED).for_each(load);
        keyed.par_sort_unstable_by_key(|&(key, _)| key);
        keyed.par_chunk_by_mut(|a, b| a.0 == b.0).for_each(descend);
    }
}

#[inline]
fn first_word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&word) => u64::from_be_bytes(word),
        None => bytes.iter().zip((0..8).rev()).fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_a_stable_sort() {
        let name = |n: usize| format!("{}{}", "x".repeat(n * n % 7 * 150), n * 7919 % 9001).into_bytes();
        let names: Vec<_> = (0..5 * SHARED).map(name).chain([vec![], vec![]]).collect();
        let mut expected: Vec<_> = (0..names.len() as u32).collect();
        expected.sort_by_key(|&index| &names[index as usize]);
        assert!(order(0..names.len() as u32, |index| &names[index as usize]) == expected);
    }
}
