//! Makes a function's scopes nest as the model wants: each within its parent, and apart from its siblings.
//!
//! gcc's do not always. A symbolizer gives an address to the last inlined call that claims it, and to that call's
//! ancestors. So inlined calls take their code first, the last first, and blocks then take what is left of theirs.

use std::collections::BTreeMap;
use std::ops::Range;

use super::tree::Reading;

pub type Code = Vec<Range<u32>>;

/// A scope as its compiler states it. The first stands for the function, and each comes after its parent.
pub struct Claim {
    pub parent: usize,
    pub is_inlined: bool,
    pub code: Code,
}

/// The code of each scope, in rising order. It may be none. `spend` counts the work.
pub fn nest(claims: &[Claim], spend: &dyn Fn(usize) -> Reading<()>) -> Reading<Vec<Code>> {
    // The code of the inlined calls at or within each scope.
    let mut inlined: Vec<Code> =
        claims.iter().map(|it| if it.is_inlined { it.code.clone() } else { Code::new() }).collect();
    let mut children = vec![Vec::new(); claims.len()];
    for (index, claim) in claims.iter().enumerate().skip(1).rev() {
        let (before, rest) = inlined.split_at_mut(index);
        merge(&mut rest[0]);
        spend(rest[0].len())?;
        before[claim.parent].extend_from_slice(&rest[0]);
        children[claim.parent].push(index);
    }
    let mut granted = vec![Code::new(); claims.len()];
    granted[0].clone_from(&claims[0].code);
    for (parent, last_first) in children.iter().enumerate() {
        merge(&mut granted[parent]);
        if last_first.is_empty() {
            continue;
        }
        spend(granted[parent].len())?;
        let mut free = granted[parent].iter().map(|range| (range.start, range.end)).collect();
        let blocks = last_first.iter().rev().filter(|&&child| !claims[child].is_inlined);
        let wanted = last_first.iter().map(|&child| (child, &inlined[child]));
        for (child, code) in wanted.chain(blocks.map(|&child| (child, &claims[child].code))) {
            code.iter().for_each(|range| take(&mut free, range, &mut granted[child]));
        }
    }
    Ok(granted)
}

/// Sorts ranges, and joins those that touch.
fn merge(code: &mut Code) {
    code.sort_unstable_by_key(|range| range.start);
    code.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
}

/// Moves to `taken` whatever of `range` is free. `free` has the end of each free range, by its start.
fn take(free: &mut BTreeMap<u32, u32>, range: &Range<u32>, taken: &mut Code) {
    while let Some((&start, &end)) = free.range(..range.end).next_back().filter(|&(_, &end)| end > range.start) {
        taken.push(start.max(range.start)..end.min(range.end));
        free.remove(&start);
        free.extend([(start, range.start), (range.end, end)].into_iter().filter(|(start, end)| start < end));
    }
}
