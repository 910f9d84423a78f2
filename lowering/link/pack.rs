//! Lays atoms end to end in an output section.

use super::ids::AtomId;
use crate::model::error::{Error, Result};
use crate::model::limits::MAX_IMAGE_SIZE;

/// An atom in its output section.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub atom: AtomId,
    pub size: u64,
    /// Set by `pack`.
    pub offset: u64,
    /// The sort key. Members with equal keys keep their order.
    pub order: u32,
    pub align: Align,
    /// How far past a multiple of its alignment it has to start.
    pub skew: u16,
}

impl Member {
    /// The `order` of an atom that nothing ranks, which puts it after the atoms with a rank or a priority.
    pub const UNRANKED: u32 = 1 << 30;
    /// The `order` of an atom whose strings or constants may be merged. Merging gives each pool an order from here up.
    pub const MERGEABLE: u32 = 1 << 31;

    pub fn new(atom: AtomId, size: u64, align: Align) -> Self {
        Self { atom, size, offset: 0, order: Self::UNRANKED, align, skew: 0 }
    }

    pub fn end(&self) -> u64 {
        self.offset + self.size
    }
}

/// An alignment, held as its logarithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    pub const BYTE: Self = Self(0);

    /// The largest power of two that divides `number`. 0 gives an alignment of one byte.
    pub fn of(number: u64) -> Self {
        Self(number.max(1).trailing_zeros() as u8)
    }

    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    /// Rounds an offset up. It saturates, so that a caller can check a limit once, at the end.
    #[inline]
    pub fn up(self, offset: u64) -> u64 {
        offset.saturating_add(self.bytes() - 1) & !(self.bytes() - 1)
    }
}

/// Sets each member's offset, and returns the size and alignment of the whole.
pub fn pack(section: &str, members: &mut [Member]) -> Result<(u64, Align)> {
    if !members.is_sorted_by_key(|member| member.order) {
        members.sort_by_key(|member| member.order);
    }
    let (mut end, mut align) = (0u64, Align::BYTE);
    for member in members {
        let skew = member.skew.into();
        member.offset = member.align.up(end.saturating_sub(skew)).saturating_add(skew);
        end = member.offset.saturating_add(member.size);
        align = align.max(member.align);
    }
    within_limit(section, end)?;
    Ok((end, align))
}

pub fn within_limit(what: &str, size: u64) -> Result<()> {
    if size > MAX_IMAGE_SIZE {
        let limit = MAX_IMAGE_SIZE >> 30;
        return Err(Error::limit(format!("{what} would take {size} bytes, past the limit of {limit} GiB on an image")));
    }
    Ok(())
}

/// Some consecutive members, with the padding before each: the work of one task, when a section is written.
#[derive(Clone, Copy)]
pub struct Run<'m> {
    pub start: u64,
    pub end: u64,
    pub members: &'m [Member],
}

/// Cuts packed members into runs of about this many bytes. The cuts depend on the inputs alone.
pub fn runs(members: &[Member], length: u64) -> impl Iterator<Item = Run<'_>> {
    runs_from(0, members, length)
}

/// Like `runs`, for members whose padding begins at `start`.
pub fn runs_from(mut start: u64, mut members: &[Member], length: u64) -> impl Iterator<Item = Run<'_>> {
    std::iter::from_fn(move || {
        let count = members.partition_point(|member| member.end() <= start + length).max(1);
        let members = members.split_off(..count)?;
        let end = members.last()?.end();
        Some(Run { start: std::mem::replace(&mut start, end), end, members })
    })
}
