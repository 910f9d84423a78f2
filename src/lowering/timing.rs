//! Constant time: the mark that an object carries, and the two cells that tell a runtime about it.
//!
//! A format passes its definitions through `is_mark` and `refuse_global`, names each marked object to `Job::mark`,
//! and then defines the `cells`. It leaves marked code unrelaxed, and tells `Map::rewrite` of what it had to change.

use std::fmt::Display;

use super::link::job::Job;
use crate::model::error::{Error, Result};
use crate::model::names::text;

/// Spelled so in every format: it takes no underscore where C names do.
pub const MARK: &str = "__mach_needs_dit";

/// Their C names. The first says that an object is marked; the second, that the mode was demanded.
pub const CELLS: [&str; 2] = ["__mach_dit_required", "__mach_timing_mode_required"];

/// One hidden, read-only byte, which is never collected.
pub struct Cell {
    pub name: &'static str,
    pub bytes: &'static [u8; 1],
}

/// A quick test of the bytes that a name starts with.
#[inline]
pub fn may_be_reserved(name: &[u8]) -> bool {
    name.starts_with(b"__mach_")
}

/// Whether a local definition is the mark. `absolute` is its value, if it lies in no section.
pub fn is_mark(file: impl Display, name: &[u8], absolute: Option<u64>) -> Result<bool> {
    if name == MARK.as_bytes() && absolute == Some(1) {
        return Ok(true);
    }
    refuse_global(file, name).map(|()| false)
}

/// Fails if this is a name that no input may define as a global.
pub fn refuse_global(file: impl Display, name: &[u8]) -> Result<()> {
    let problem = if name == MARK.as_bytes() {
        format!("{MARK} has to be a local, absolute symbol of value 1; define it with `.set {MARK}, 1`")
    } else if CELLS.iter().any(|cell| cell.as_bytes() == name) {
        format!("it defines {}, which only the linker may; declare it extern", text(name))
    } else {
        return Ok(());
    };
    Err(Error::input(file, problem))
}

/// The cells that an image defines: those that are 1, and those that an input refers to.
pub fn cells(job: &Job<'_>, is_referred_to: impl Fn(&str) -> bool) -> Vec<Cell> {
    let facts = CELLS.into_iter().zip([!job.marked().is_empty(), job.plan.require_timing_mode]);
    let wanted = facts.filter(|&(name, holds)| holds || is_referred_to(name));
    wanted.map(|(name, holds)| Cell { name, bytes: if holds { &[1] } else { &[0] } }).collect()
}
