//! Finds a row in a table of ASCII text: a heading, and then sorted lines whose cells are parted by tabs.

use std::cmp::Ordering;
use std::str::Split;

/// The cells that follow `name`.
pub fn row(table: &'static str, name: &str) -> Option<Split<'static, char>> {
    let mut rest = table.split_once('\n')?.1;
    while !rest.is_empty() {
        let start = rest[..rest.len() / 2].rfind('\n').map_or(0, |at| at + 1);
        let (line, after) = rest[start..].split_once('\n')?;
        let mut cells = line.split('\t');
        rest = match name.cmp(cells.next()?) {
            Ordering::Less => &rest[..start],
            Ordering::Equal => return Some(cells),
            Ordering::Greater => after,
        };
    }
    None
}
