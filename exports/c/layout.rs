//! Finds a C definition that lays a record out as its DWARF says.
//!
//! DWARF gives offsets, but not the packing or the unnamed bit-fields that led to them. So the compiler's rules are
//! run on the members, first plain and then packed, with unnamed bit-fields in the gaps. A definition is written only
//! if every bit lands in its place.

use crate::model::c_types::{DataModel, Member, Quirks, Record};

/// Limits that no real type approaches. They keep sums of sizes in bits from overflowing.
pub const MAX_SIZE: u64 = 1 << 48;
const MAX_ALIGN: u64 = 1 << 28;
const MAX_FILLERS: usize = 256;

/// What is needed of a type to lay out a record or an array that contains it.
#[derive(Clone, Copy)]
pub struct Extent {
    pub size: u64,
    pub align: u64,
    pub has_float: bool,
    /// It ends in a flexible array.
    pub is_open: bool,
    /// Whether the header's definition is passed by value the same way as the library's own type.
    pub is_passable: bool,
}

pub enum Slot {
    /// A member's index, and the value of its `aligned` attribute if it needs one.
    Member(usize, Option<u64>),
    /// An unnamed bit-field: its type's size, and its width.
    Filler(u64, u64),
}

pub struct Arrangement {
    pub slots: Vec<Slot>,
    pub is_packed: bool,
    /// The value of the record's own `aligned` attribute, if it needs one.
    pub align: Option<u64>,
    pub extent: Extent,
    /// Whether the source could have given it another alignment, and left the same DWARF.
    pub is_align_in_doubt: bool,
}

pub fn is_alignment(align: u64) -> bool {
    align.is_power_of_two() && align <= MAX_ALIGN
}

/// Finds the record's definition, if C can state one. `extents` describes each member's type. `most_align` is the
/// greatest alignment that the record's known addresses and offsets allow.
pub fn arrange(record: &Record, extents: &[Extent], most_align: u64, model: DataModel) -> Option<Arrangement> {
    let size = record.size.filter(|&size| size != 0 && size <= MAX_SIZE)?;
    let (last, others) = extents.split_last()?;
    let fits = |(member, extent): (&Member, &Extent)| {
        member.offset <= 8 * size
            && member.align.is_none_or(is_alignment)
            && member.width.is_none_or(|width| (1..=8 * extent.size).contains(&width))
    };
    let is_sound = record.members.iter().zip(extents).all(fits)
        && record.align.is_none_or(is_alignment)
        && !others.iter().any(|extent| extent.is_open)
        && !(last.is_open && (record.is_union || others.is_empty()));
    let widest = extents.iter().map(|extent| extent.align).max()?;
    let attempt = |is_packed| {
        let (cursor, slots, fillers) = Default::default();
        Packer { is_packed, is_windows: model.is_windows, widest, cursor, slots, fillers }.run(record, extents, size)
    };
    let may_be = |&is_packed: &bool| is_sound && (is_packed || !record.quirks.contains(Quirks::PACKED));
    // Packing may leave every offset unchanged, and then only a lower alignment reveals it.
    let is_too_strict = |it: &Arrangement| it.extent.align > record.align.unwrap_or(most_align);
    [false, true].into_iter().filter(may_be).filter_map(attempt).min_by_key(is_too_strict)
}

/// Counts the `#pragma pack` values that give the record's offsets and size. With several, its alignment is unknown.
fn count_packings(record: &Record, extents: &[Extent], widest: u64) -> usize {
    let fits = |&pack: &u64| {
        let (mut next, mut end) = (0_u64, 0);
        let are_placed = record.members.iter().zip(extents).all(|(member, extent)| {
            let is_placed =
                member.width.is_some() || member.offset == next.next_multiple_of(8 * extent.align.min(pack));
            end = end.max(member.offset + member.width.unwrap_or(8 * extent.size));
            next = if record.is_union { 0 } else { end };
            is_placed
        });
        are_placed && record.size == Some(end.div_ceil(8).next_multiple_of(pack))
    };
    (0..=widest.ilog2()).map(|shift| 1 << shift).filter(fits).count()
}

/// How far a struct is filled, in bits.
#[derive(Clone, Copy, Default)]
struct Cursor {
    next: u64,
    /// On Windows: the size in bytes, and the end, of the storage unit that bit-fields of one type size are sharing.
    unit: Option<(u64, u64)>,
}

impl Cursor {
    fn end(self) -> u64 {
        self.unit.map_or(self.next, |(_, end)| end)
    }
}

struct Packer {
    is_packed: bool,
    is_windows: bool,
    /// The greatest alignment among the members' types.
    widest: u64,
    cursor: Cursor,
    slots: Vec<Slot>,
    fillers: usize,
}

impl Packer {
    fn run(mut self, record: &Record, extents: &[Extent], size: u64) -> Option<Arrangement> {
        let (mut align, mut end) = (1, 0);
        for (index, (member, extent)) in record.members.iter().zip(extents).enumerate() {
            if record.is_union {
                self.cursor = (member.offset == 0).then(Cursor::default)?;
            }
            align = align.max(self.member(index, member, extent)?);
            end = end.max(self.cursor.end().div_ceil(8));
        }
        // Under `#pragma pack(N)` a packed record's alignment may be above 1, so find the one that explains its size.
        let least = align.max(record.align.unwrap_or(1));
        let whole = self.alignments(least, self.widest).find(|&whole| end.next_multiple_of(whole) == size);
        let (is_open, is_padded) = (extents.last()?.is_open, whole.is_none());
        if is_padded {
            (end < size && size.is_multiple_of(least) && !record.is_union && !is_open).then_some(())?;
            while self.cursor.end().div_ceil(8).next_multiple_of(least) < size {
                self.fill(8 * size, None)?;
            }
        }
        let (whole, has_float) = (whole.unwrap_or(least), extents.iter().any(|extent| extent.has_float));
        let is_passable = !record.quirks.contains(Quirks::NOT_PASSED_AS_C)
            && extents.iter().all(|extent| extent.is_passable)
            // The unknown contents of a gap decide which registers a small record's floats are passed in.
            && !(self.fillers > 0 && has_float && size <= 64);
        let extent = Extent { size, align: whole, has_float, is_open, is_passable };
        Some(Arrangement {
            slots: self.slots,
            is_packed: self.is_packed,
            align: (whole > align).then_some(whole),
            extent,
            is_align_in_doubt: record.align.is_none()
                && (is_padded || count_packings(record, extents, self.widest) > 1),
        })
    }

    /// Places a member at its DWARF offset, after any fillers. Returns the alignment that it imposes on the record.
    fn member(&mut self, index: usize, member: &Member, extent: &Extent) -> Option<u64> {
        let usual = if self.is_packed { 1 } else { extent.align };
        // C and C++ share no way to align a bit-field or a member with no name.
        let may_state = member.width.is_none() && !member.name.is_empty();
        let stated = member.align.filter(|&align| may_state && member.offset.is_multiple_of(8 * align));
        let least = usual.max(stated.unwrap_or(1));
        loop {
            let most = if may_state { extent.align } else { 1 };
            let placed = |align| (align, self.place(extent.size, align, member.width));
            if let Some((align, (_, after))) =
                self.alignments(least, most).map(placed).find(|(_, (at, _))| *at == member.offset)
            {
                self.cursor = after;
                self.slots.push(Slot::Member(index, (align > usual).then_some(align)));
                return Some(align);
            }
            if placed(least).1.0 > member.offset {
                return None;
            }
            self.fill(member.offset, member.width.map(|_| extent.size))?;
        }
    }

    /// The alignments to try: the powers of two from `least` to `most` in a packed record, and otherwise only `least`.
    fn alignments(&self, least: u64, most: u64) -> impl Iterator<Item = u64> + use<> {
        let most = if self.is_packed { most } else { least };
        std::iter::successors(Some(least), move |&align| (align < most).then_some(2 * align))
    }

    /// Where a compiler puts the next member, and how far the struct is then filled.
    fn place(&self, size: u64, align: u64, width: Option<u64>) -> (u64, Cursor) {
        let Cursor { next, unit } = self.cursor;
        let fresh = self.cursor.end().next_multiple_of(8 * align);
        let (at, unit) = match (width, unit) {
            (None, _) => (fresh, None),
            (Some(width), Some((shared, end))) if shared == size && next + width <= end => (next, unit),
            (Some(_), _) if self.is_windows => (fresh, Some((size, fresh + 8 * size))),
            (Some(width), _) if self.is_packed || next % (8 * align) + width <= 8 * size => (next, None),
            (Some(_), _) => (fresh, None),
        };
        (at, Cursor { next: at + width.unwrap_or(8 * size), unit })
    }

    /// Adds one unnamed bit-field that ends no later than bit `goal`. If the member at `goal` is a bit-field, `coming`
    /// is the size of its type.
    fn fill(&mut self, goal: u64, coming: Option<u64>) -> Option<()> {
        let Cursor { next, unit } = self.cursor;
        let rest_of_unit = unit.map(|(size, end)| (size, end.min(goal).saturating_sub(next)));
        let lead_in = coming.map(|size| (size, goal.saturating_sub(next).min(goal % (8 * size))));
        let lead_in = lead_in.filter(|&(size, width)| self.filler(size, width).is_some_and(|after| after.next == goal));
        let words = [8, 4, 2].into_iter().map(|size| (size, 8 * size));
        let whole = words.filter(|&(size, width)| size <= self.widest && next.is_multiple_of(width));
        let rest_of_byte = (1, goal.saturating_sub(next).min(8 - next % 8));
        let mut choices = rest_of_unit.into_iter().chain(lead_in).chain(whole).chain([rest_of_byte]);
        let (slot, after) = choices.find_map(|(size, width)| {
            Some((Slot::Filler(size, width), self.filler(size, width).filter(|after| after.next <= goal)?))
        })?;
        (self.cursor, self.fillers) = (after, self.fillers + 1);
        self.slots.push(slot);
        (self.fillers <= MAX_FILLERS).then_some(())
    }

    fn filler(&self, size: u64, width: u64) -> Option<Cursor> {
        (width != 0 && size <= 8).then(|| self.place(size, if self.is_packed { 1 } else { size }, Some(width)).1)
    }
}
