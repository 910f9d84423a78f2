//! Parallel loops whose outcome does not depend on the threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::ids::running_totals;
use crate::model::error::Result;

/// The fewest items that are worth a task, when each takes next to no time.
const GRAIN: usize = 1 << 14;

/// Fills a table on all threads: the first touch of fresh memory costs more than the values do.
pub fn filled<T: Send>(count: usize, value: impl Fn() -> T + Sync) -> Vec<T> {
    (0..count).into_par_iter().with_min_len(GRAIN).map(|_| value()).collect()
}

/// Cuts a range into ranges of at most this length.
pub fn cut(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}

/// Cuts a slice into parts of these lengths.
pub fn split<T>(mut all: &mut [T], lengths: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.filter_map(|length| all.split_off_mut(..length)).collect()
}

/// Collects the `Some` values of `item` over `0..count`, with capacity for `spare` more. rayon's own `collect` would
/// hold the values twice, and join them on one thread.
pub fn gather<T: Default + Send>(count: usize, spare: usize, item: impl Fn(usize) -> Option<T> + Sync) -> Vec<T> {
    let part = |index: usize| (index * GRAIN..count.min((index + 1) * GRAIN)).filter_map(&item);
    let lengths: Vec<_> = (0..count.div_ceil(GRAIN)).into_par_iter().map(|index| part(index).count()).collect();
    let total = lengths.iter().sum();
    let mut all = filled(total + spare, T::default);
    split(&mut all, lengths.into_iter()).into_par_iter().enumerate().for_each(|(index, room)| {
        room.iter_mut().zip(part(index)).for_each(|(room, item)| *room = item);
    });
    all.truncate(total);
    all
}

/// Joins lists end to end.
pub fn concat<T: Copy + Send + Sync>(lists: &[&[T]]) -> Vec<T> {
    let starts = running_totals(lists.iter().map(|list| list.len()));
    let item = |list: &mut usize, number: usize| {
        if !(starts[*list]..starts[*list + 1]).contains(&number) {
            *list = starts.partition_point(|&start| start <= number) - 1;
        }
        lists[*list][number - starts[*list]]
    };
    (0..starts[lists.len()]).into_par_iter().with_min_len(GRAIN).map_with(0, item).collect()
}

/// Maps every item, or gives the error of the first that fails. rayon's own `collect` gives whichever it met first.
pub fn try_map<I, T: Send>(
    items: impl IntoParallelIterator<Item = I, Iter: IndexedParallelIterator>,
    map: impl Fn(I) -> Result<T> + Sync + Send,
) -> Result<Vec<T>> {
    // One item may be most of the work, so each is a task that an idle thread can take.
    items.into_par_iter().with_max_len(1).map(map).collect::<Vec<_>>().into_iter().collect()
}

/// Like `try_map`, for tasks of uneven size that each need scratch space. They are started in order, and each thread
/// keeps one scratch value throughout.
pub fn try_map_with<I: Sync, S: Default, T: Send>(
    items: &[I],
    map: impl Fn(&mut S, &I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = |_| {
        let (mut scratch, mut results) = (S::default(), Vec::new());
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { return results };
            let result = map(&mut scratch, item);
            if result.is_err() {
                // Every earlier task has been started, so the first error is still found.
                next.fetch_max(items.len(), Relaxed);
            }
            results.push((index, result));
        }
    };
    let workers = rayon::current_num_threads().min(items.len());
    let mut results: Vec<_> = (0..workers).into_par_iter().flat_map_iter(work).collect();
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
