//! Parallel loops whose outcome does not depend on the threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::model::error::Result;

/// Maps every item, or gives the error of the first that fails. rayon's own `collect` gives whichever it met first.
pub fn try_map<I, T: Send>(
    items: impl IntoParallelIterator<Item = I>,
    map: impl Fn(I) -> Result<T> + Sync + Send,
) -> Result<Vec<T>> {
    items.into_par_iter().map(map).collect::<Vec<_>>().into_iter().collect()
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
