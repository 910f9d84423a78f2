//! Decides which types a header can name, and which it can complete.
//!
//! A struct that cannot be defined exactly stays incomplete. Pointers to it are still exact, so only what needs its
//! contents is lost.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::identity::{Id, Identities};
use super::layout::{Arrangement, Extent, MAX_SIZE, arrange, is_alignment};
use super::names::legal;
use super::standard::{Hidden, hidden, is_standard_integer, tag_header, typedef_header};
use crate::model::c_types::{CType, CTypes, Class, Function, Member, Qualifiers, Quirks, Record, Scalar, Ty};
use crate::model::interface::Exclusion;
use crate::model::limits::MAX_TYPE_NESTING;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Need {
    /// An incomplete type is enough, as behind a pointer.
    Name,
    /// The complete type is needed, as for a member.
    Contents,
}

/// The type's nesting depth, which bounds the recursion that writes it; or why it cannot be written.
type Verdict = Result<usize, Exclusion>;

const UNSUPPORTED: Verdict = Err(Exclusion::UnsupportedType);

pub struct Support<'t> {
    pub types: &'t CTypes,
    pub identities: Identities<'t>,
    arrangements: HashMap<Id, Option<Rc<Arrangement>>>,
    verdicts: HashMap<(Ty, Need), Verdict>,
    records: HashMap<Id, Verdict>,
    /// An upper bound on the alignment of each record that is known to be packed.
    most_aligns: HashMap<Id, u64>,
    /// The records that are misaligned members of another record, where either of the two could be the packed one.
    pub misplaced: HashSet<Id>,
    depth: usize,
}

impl<'t> Support<'t> {
    pub fn new(identities: Identities<'t>) -> Self {
        let (arrangements, verdicts, records, most_aligns, misplaced) = Default::default();
        Self { types: identities.types, identities, arrangements, verdicts, records, most_aligns, misplaced, depth: 0 }
    }

    /// Finds records that are packed although their members have their natural offsets. The only evidence is a
    /// misaligned instance: a member of another record, or one of `variables`, which are (type, address) pairs.
    pub fn find_packed(&mut self, variables: impl Iterator<Item = (Ty, u64)>) {
        let mut places: Vec<_> = variables.filter(|&(ty, address)| self.is_misaligned(ty, address)).collect();
        for ty in self.identities.reached.clone() {
            if let (CType::Record(_), Some(record)) = (&self.types[ty], self.identities.definition(ty)) {
                places.extend(self.packed_members(record).unwrap_or_default());
            }
        }
        for (ty, place) in places {
            let most = self.most_aligns.entry(self.identities.id(self.types.resolve(ty))).or_insert(u64::MAX);
            *most = (1 << place.trailing_zeros()).min(*most);
        }
        if !self.most_aligns.is_empty() {
            self.arrangements.clear();
        }
    }

    fn is_misaligned(&mut self, ty: Ty, place: u64) -> bool {
        self.extent(ty).is_some_and(|extent| !place.is_multiple_of(extent.align))
    }

    /// The misaligned members of `record`, with their offsets. Returns `None` if `record` may itself be packed.
    fn packed_members(&mut self, record: &'t Record) -> Option<Vec<(Ty, u64)>> {
        let (mut misaligned, mut next, mut is_padded) = (Vec::new(), 0, false);
        for member in &record.members {
            if member.width.is_none() && self.is_misaligned(member.ty, member.offset / 8) {
                let is_record = matches!(self.types[self.types.resolve(member.ty)], CType::Record(_));
                (is_record && member.offset == next).then_some(())?;
                misaligned.push((member.ty, member.offset / 8));
            }
            is_padded |= member.offset > next && member.width.is_none();
            next = member.offset.checked_add(member.width.unwrap_or(8 * self.extent(member.ty)?.size))?;
        }
        if is_padded || record.align.is_none() && next.div_ceil(8) < record.size? {
            return Some(misaligned);
        }
        self.misplaced.extend(misaligned.into_iter().map(|(ty, _)| self.identities.id(self.types.resolve(ty))));
        None
    }

    /// Whether a client could use an export of this type.
    pub fn admit(&mut self, ty: Ty) -> Result<(), Exclusion> {
        let types = self.types;
        let CType::Function(function) = &types[ty] else { return self.judge(ty, Need::Contents).map(drop) };
        self.judge(ty, Need::Name)?;
        if function.is_variadic && function.parameters.is_empty() {
            return Err(Exclusion::UnsupportedType);
        }
        let mut passed = function.types().filter(|&ty| types.resolve(ty) != Ty::VOID);
        passed.try_for_each(|ty| self.judge(ty, Need::Contents).map(drop))
    }

    /// The standard header that declares a typedef or a struct.
    pub fn header_of(&self, ty: Ty) -> Option<&'static str> {
        let model = self.types.model;
        let CType::Typedef(typedef) = &self.types[ty] else {
            let label = &self.identities.definition(ty)?.label;
            return label.is_standard().then(|| tag_header(&label.name, model.is_windows))?;
        };
        let is_it = |scalar| is_standard_integer(&typedef.label.name, scalar, model.pointer);
        let is_same = matches!(self.types[self.types.resolve(typedef.of)], CType::Scalar(scalar) if is_it(scalar));
        (is_same || typedef.label.is_standard()).then(|| typedef_header(&typedef.label.name, model.is_windows))?
    }

    /// Looks `ty` up among the C library's typedefs that only some clients see.
    /// The other clients get an incomplete struct.
    pub fn hidden(&self, ty: Ty) -> Option<&'static Hidden> {
        let CType::Typedef(typedef) = &self.types[ty] else { return None };
        let has_no_tag = matches!(&self.types[typedef.of], CType::Record(record) if record.label.name.is_empty());
        if has_no_tag && typedef.label.is_standard() { hidden(&typedef.label.name) } else { None }
    }

    pub fn judge(&mut self, ty: Ty, need: Need) -> Verdict {
        if let Some(&verdict) = self.verdicts.get(&(ty, need)) {
            return verdict;
        }
        let verdict = self.deeper(|support| Some(support.examine(ty, need))).unwrap_or(UNSUPPORTED);
        let verdict = verdict.and_then(|height| if height < MAX_TYPE_NESTING { Ok(height + 1) } else { UNSUPPORTED });
        *self.verdicts.entry((ty, need)).or_insert(verdict)
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = if self.depth <= MAX_TYPE_NESTING { work(self) } else { None };
        self.depth -= 1;
        result
    }

    fn examine(&mut self, ty: Ty, need: Need) -> Verdict {
        let types = self.types;
        let is_word = |ty| matches!(types[types.resolve(ty)], CType::Scalar(_) | CType::Pointer(_) | CType::Enum(_));
        let is_array = matches!(types[ty], CType::Array(..));
        if (need == Need::Contents || is_array) && self.extent(ty).is_none() {
            return UNSUPPORTED;
        }
        match &types[ty] {
            CType::Void | CType::Scalar(_) | CType::Enum(_) => Ok(0),
            CType::Foreign(..) => UNSUPPORTED,
            CType::Pointer(to) => self.judge(*to, Need::Name),
            CType::Qualified(qualifiers, of) if qualifiers.contains(Qualifiers::ATOMIC) && !is_word(*of) => UNSUPPORTED,
            CType::Qualified(_, of) => self.judge(*of, need),
            CType::Array(of, _) => self.judge(*of, Need::Contents),
            CType::Function(function) => self.function(function),
            CType::Typedef(_) | CType::Record(_) if self.header_of(ty).is_some() => Ok(0),
            CType::Typedef(_) if need == Need::Name && self.hidden(ty).is_some() => Ok(0),
            CType::Typedef(typedef) if typedef.align.is_none_or(is_alignment) => self.judge(typedef.of, need),
            CType::Typedef(_) => UNSUPPORTED,
            // An untagged system struct cannot be forward-declared, and redefining its typedef would clash.
            CType::Record(record) if record.label.is_system && record.label.name.is_empty() => UNSUPPORTED,
            CType::Record(_) if need == Need::Name => Ok(0),
            CType::Record(_) => {
                let id = self.identities.id(ty);
                if !self.records.contains_key(&id) {
                    self.records.insert(id, UNSUPPORTED);
                    let verdict = self.record(ty);
                    self.records.insert(id, verdict);
                }
                self.records[&id]
            }
        }
    }

    fn function(&mut self, function: &Function) -> Verdict {
        if function.convention.other().is_some() {
            return Err(Exclusion::UnsupportedConvention);
        }
        if matches!(self.types[self.types.resolve(function.returns)], CType::Array(..) | CType::Function(_)) {
            return UNSUPPORTED;
        }
        function.types().try_fold(0, |height, ty| match self.extent(ty) {
            Some(extent) if !extent.is_passable && self.header_of(ty).is_none() => UNSUPPORTED,
            _ => Ok(height.max(self.judge(ty, Need::Name)?)),
        })
    }

    fn record(&mut self, ty: Ty) -> Verdict {
        let Some(record) = self.identities.definition(ty).filter(|record| !record.label.is_system) else {
            return UNSUPPORTED;
        };
        let mut height = 0;
        for member in &record.members {
            height = height.max(self.judge(member.ty, Need::Contents)?);
            if member.name.is_empty() && self.unnamed_record(member).is_none() {
                return UNSUPPORTED;
            }
        }
        let mut names = HashSet::default();
        let are_distinct = self.fields(record).iter().all(|(member, _)| names.insert(legal(&member.name)));
        if are_distinct { Ok(height) } else { UNSUPPORTED }
    }

    /// The type of `member`, if it is an anonymous struct or union, whose members count as the outer record's.
    pub fn unnamed_record(&self, member: &Member) -> Option<&'t Record> {
        let ty = self.types.resolve(member.ty);
        self.identities.definition(ty).filter(|record| member.name.is_empty() && !record.label.is_system)
    }

    /// A record's named members with their offsets in bits, flattening anonymous structs and unions. `judge` must have
    /// accepted the members' types.
    pub fn fields(&self, record: &'t Record) -> Vec<(&'t Member, u64)> {
        let each = |member: &'t Member| match self.unnamed_record(member) {
            Some(inner) => {
                self.fields(inner).into_iter().map(|(field, offset)| (field, member.offset + offset)).collect()
            }
            None => vec![(member, member.offset)],
        };
        record.members.iter().flat_map(each).collect()
    }

    pub fn arrangement(&mut self, ty: Ty) -> Option<Rc<Arrangement>> {
        let id = self.identities.id(ty);
        if !self.arrangements.contains_key(&id) {
            self.arrangements.insert(id, None);
            let record = self.identities.definition(ty).filter(|record| !record.quirks.contains(Quirks::FOREIGN))?;
            let extents: Option<Vec<_>> = record.members.iter().map(|member| self.member_extent(member)).collect();
            let most_align = self.most_aligns.get(&id).copied().unwrap_or(u64::MAX);
            self.arrangements.insert(id, arrange(record, &extents?, most_align, self.types.model).map(Rc::new));
        }
        self.arrangements[&id].clone()
    }

    fn member_extent(&mut self, member: &Member) -> Option<Extent> {
        let widest = match &self.types[self.types.resolve(member.ty)] {
            CType::Scalar(scalar) if scalar.class == Class::Boolean => 1,
            CType::Scalar(scalar) if scalar.is_integer() => u64::MAX,
            CType::Enum(_) => u64::MAX,
            _ => 0,
        };
        self.extent(member.ty).filter(|_| member.width.is_none_or(|width| width <= widest))
    }

    pub fn extent(&mut self, ty: Ty) -> Option<Extent> {
        let (types, model) = (self.types, self.types.model);
        let of_scalar = |scalar: Scalar| {
            let part = if scalar.class == Class::Complex { scalar.size / 2 } else { scalar.size };
            let align = if matches!(part, 8 | 12) { model.wide_align } else { part };
            Extent { size: scalar.size, align, has_float: !scalar.is_integer(), is_open: false, is_passable: true }
        };
        self.deeper(|support| match &types[ty] {
            CType::Void | CType::Function(_) | CType::Foreign(..) => None,
            CType::Scalar(scalar) => Some(of_scalar(*scalar)),
            CType::Enum(enumeration) => Some(of_scalar(enumeration.base)),
            CType::Pointer(_) => Some(of_scalar(Scalar { spelling: "", class: Class::Unsigned, size: model.pointer })),
            CType::Qualified(qualifiers, of) if qualifiers.contains(Qualifiers::ATOMIC) => {
                support.extent(*of).filter(|of| is_alignment(of.size)).map(|of| Extent { align: of.size, ..of })
            }
            CType::Qualified(_, of) => support.extent(*of),
            CType::Typedef(typedef) => {
                let extent = support.extent(typedef.of)?;
                Some(Extent { align: typedef.align.unwrap_or(extent.align), ..extent })
                    .filter(|extent| is_alignment(extent.align))
            }
            CType::Array(of, count) => {
                let element = support.extent(*of).filter(|of| !of.is_open && of.size.is_multiple_of(of.align))?;
                let size = element.size.max(1).checked_mul(count.unwrap_or(0)).filter(|&size| size <= MAX_SIZE)?;
                Some(Extent { size: if element.size == 0 { 0 } else { size }, is_open: count.is_none(), ..element })
            }
            CType::Record(_) => Some(support.arrangement(ty)?.extent),
        })
    }
}
