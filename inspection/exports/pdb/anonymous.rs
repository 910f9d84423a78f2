//! Restores anonymous unions and structs. CodeView lists their members as the outer record's own, so all that is left
//! of a union is that several members start at one offset.

use std::mem::take;

use foldhash::HashMap;

use crate::dwarf::prototypes::size_of;
use crate::model::c_types::{CType, CTypes, Label, Member, Name, Quirks, Record, Ty};
use crate::model::limits::MAX_TYPE_NESTING;

/// Deeper nests are left flat, and C then cannot state their record.
const MAX_DEPTH: usize = 16;

pub fn restore(types: &mut CTypes, records: &[Ty]) {
    let mut alignments = HashMap::default();
    for &ty in records {
        let CType::Record(record) = &mut types[ty] else { continue };
        if record.quirks.contains(Quirks::FOREIGN) {
            continue;
        }
        let (members, is_union, end) =
            (take(&mut record.members), record.is_union, record.size.unwrap_or(0).saturating_mul(8));
        let label = Label { name: Name::default(), ..record.label.clone() };
        let members = Nester { types, alignments: &mut alignments, label }.members(members, is_union, end, 0);
        if let CType::Record(record) = &mut types[ty] {
            record.members = members;
        }
    }
}

/// Offsets are in bits, from the start of the outermost record.
struct Nester<'n> {
    types: &'n mut CTypes,
    alignments: &'n mut HashMap<Ty, u64>,
    label: Label,
}

impl Nester<'_> {
    /// Groups the members of a record that ends at `end`.
    fn members(&mut self, flat: Vec<Member>, is_union: bool, end: u64, depth: usize) -> Vec<Member> {
        if depth > MAX_DEPTH {
            return flat;
        }
        let lengths = if is_union { alternatives(&flat) } else { self.overlaps(&flat) };
        let (mut rest, mut members) = (flat.into_iter().peekable(), Vec::new());
        for length in lengths {
            let group: Vec<_> = rest.by_ref().take(length).collect();
            let end = rest.peek().filter(|_| !is_union).map_or(end, |next| next.offset);
            if length == 1 { members.extend(group) } else { members.push(self.nest(group, !is_union, end, depth)) }
        }
        members
    }

    /// The lengths of the runs of a struct's members that each make one member: a union, or one alone.
    fn overlaps(&self, flat: &[Member]) -> Vec<usize> {
        let last_at: HashMap<_, _> = flat.iter().enumerate().map(|(index, member)| (member.offset, index)).collect();
        let (mut lengths, mut first) = (Vec::new(), 0);
        while let Some(member) = flat.get(first) {
            let mut next = if self.end(member) == member.offset { first } else { last_at[&member.offset] } + 1;
            let mut end = flat[first..next].iter().map(|member| self.end(member)).max().unwrap_or(0);
            // The last alternative goes on as far as the others reach.
            while let Some(inside) = flat.get(next).filter(|it| next > first + 1 && it.offset < end) {
                (next, end) = (next + 1, end.max(self.end(inside)));
            }
            lengths.push(next - first);
            first = next;
        }
        lengths
    }

    /// Makes one anonymous member of a group, which has to end by `limit`.
    fn nest(&mut self, group: Vec<Member>, is_union: bool, limit: u64, depth: usize) -> Member {
        let start = group.first().map_or(0, |first| first.offset) & !7;
        let used = group.iter().map(|member| self.end(member)).max().unwrap_or(0).saturating_sub(start).div_ceil(8);
        let align = group.iter().map(|member| self.alignment(member.ty, 0)).max().unwrap_or(1);
        // If the padding does not fit, the record is packed.
        let size =
            Some(used.next_multiple_of(align)).filter(|&size| size <= limit.saturating_sub(start) / 8).unwrap_or(used);
        let mut members = self.members(group, is_union, start.saturating_add(size.saturating_mul(8)), depth + 1);
        members.iter_mut().for_each(|member| member.offset = member.offset.saturating_sub(start));
        let (label, size, quirks) = (self.label.clone(), Some(size), Quirks::empty());
        let record =
            Record { label, is_union, size, align: None, members, virtuals: Vec::new(), quirks, defined_as: None };
        let ty = self.types.add(CType::Record(record.into()));
        Member { name: Name::default(), ty, offset: start, width: None, align: None }
    }

    fn end(&self, member: &Member) -> u64 {
        let bits = member.width.or_else(|| size_of(self.types, member.ty)?.checked_mul(8));
        member.offset.saturating_add(bits.unwrap_or(0))
    }

    /// In bytes, if nothing is packed.
    fn alignment(&mut self, ty: Ty, depth: usize) -> u64 {
        let ty = self.types.resolve(ty);
        if let Some(&known) = self.alignments.get(&ty) {
            return known;
        }
        let mut parts = Vec::new();
        if matches!(self.types[ty], CType::Record(_) | CType::Array(..)) && depth < MAX_TYPE_NESTING {
            self.types.each_part(ty, |part| parts.push(part));
        }
        let own = size_of(self.types, ty).map_or(1, |size| 1 << size.trailing_zeros().min(3));
        // Noted first, so that a record which holds itself comes to an end.
        self.alignments.insert(ty, own);
        let alignment = parts.into_iter().map(|part| self.alignment(part, depth + 1)).max().unwrap_or(own);
        self.alignments.insert(ty, alignment);
        alignment
    }
}

/// The lengths of a union's alternatives, each of which starts where the union does.
fn alternatives(flat: &[Member]) -> Vec<usize> {
    flat.chunk_by(|_, next| next.offset != flat[0].offset).map(<[Member]>::len).collect()
}
