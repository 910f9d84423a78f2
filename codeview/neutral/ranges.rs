//! Things that hold over ranges of a function's code.

use std::ops::Range;

/// The list is in rising order, and no two of its ranges overlap.
pub type Ranged<T> = Vec<(Range<u32>, T)>;

/// The entries that have code in `range`, each cut to it.
pub fn within<'l, T>(
    list: &'l [(Range<u32>, T)],
    range: &Range<u32>,
) -> impl Iterator<Item = (Range<u32>, &'l T)> + use<'l, T> {
    let Range { start, end } = *range;
    let rest = list[list.partition_point(|(own, _)| own.end <= start)..].iter();
    let cut = rest
        .take_while(move |(own, _)| own.start < end)
        .map(move |(own, it)| (own.start.max(start)..own.end.min(end), it));
    cut.filter(|(own, _)| !own.is_empty())
}

/// Appends an entry, or lengthens the last if that is the same and ends where this starts.
pub fn extend<T: PartialEq>(list: &mut Ranged<T>, range: Range<u32>, value: T) {
    match list.last_mut() {
        Some((last, same)) if last.end == range.start && *same == value => last.end = range.end,
        _ => list.push((range, value)),
    }
}

/// Gives each value, of a list in rising order of offset, the code up to the next one or up to `end`.
pub fn until_next<T>(starts: impl IntoIterator<Item = (u32, T)>, end: u32) -> Ranged<T> {
    let mut list = Ranged::new();
    for (start, value) in starts {
        list.pop_if(|(last, _)| last.start == start);
        list.last_mut().into_iter().for_each(|(last, _)| last.end = start);
        list.push((start..end, value));
    }
    list
}
