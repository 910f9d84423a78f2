//! Finds which exports have changed between two libraries, and what in their types has.
//!
//! The two type graphs are walked side by side. Each (old, new) pair of typedefs, enums or records is compared once,
//! shallowly. A difference is then propagated back to every type and export that reaches the pair.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::spell::Speller;
use crate::model::c_types::{
    CType, CTypes, Enum, IN_ANOTHER_FILE, Member, Qualifiers, Quirks, Record, TOO_LARGE, Ty, Virtual,
};
use crate::model::interface::{Entry, ExportKind, Surface};

/// Bounds the work on damaged DWARF. Real libraries have fewer pairs than types.
const MAX_PAIRS_PER_TYPE: usize = 32;

/// Lines that are gone, and lines that are new.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub before: Vec<String>,
    pub after: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Change {
    /// The export's own declaration, size or ordinal changed.
    Own(Edit),
    /// A type that the export reaches changed. Holds the name of the nearest such type.
    Reaches(String),
}

pub struct Findings {
    /// The change, if any, for each pair of exports given to `compare`.
    pub exports: Vec<Option<Change>>,
    pub types: BTreeSet<(String, Edit)>,
    /// The reached types that one library's DWARF, or both, does not define.
    pub undescribed: BTreeSet<String>,
}

/// Compares each (old, new) pair of exports. Returns `None` if the type pairs exceed `MAX_PAIRS_PER_TYPE`.
pub fn compare(old: &Surface, new: &Surface, exports: &[(&Entry, &Entry)]) -> Option<Findings> {
    let (pairs, reached, undescribed) = Default::default();
    let mut walk = Walk { old: &old.types, new: &new.types, pairs, reached, undescribed };
    let own: Vec<_> =
        exports.iter().map(|(old, new)| (walk.export(old, new), std::mem::take(&mut walk.reached))).collect();
    let (mut types, mut causes, mut waiting) = (BTreeSet::new(), Vec::new(), VecDeque::new());
    while let Some((&(a, b), pair)) = walk.pairs.get_index(causes.len()) {
        let (index, title) = (causes.len(), pair.title.clone());
        (index / MAX_PAIRS_PER_TYPE <= old.types.count() + new.types.count()).then_some(())?;
        let edit = walk.definitions(a, b, &title);
        std::mem::take(&mut walk.reached).into_iter().for_each(|reached| walk.pairs[reached].users.push(index));
        causes.push((edit != Edit::default()).then_some((0, index)));
        if edit != Edit::default() {
            types.insert((title.into_owned(), edit));
            waiting.push_back((0, index, index));
        }
    }
    while let Some((distance, cause, pair)) = waiting.pop_front() {
        for &user in &walk.pairs[pair].users {
            if causes[user].is_none() {
                causes[user] = Some((distance + 1, cause));
                waiting.push_back((distance + 1, cause, user));
            }
        }
    }
    let change = |(edit, reached): (Edit, Vec<usize>)| match reached.iter().filter_map(|&pair| causes[pair]).min() {
        _ if edit != Edit::default() => Some(Change::Own(edit)),
        nearest => nearest.map(|(_, cause)| Change::Reaches(walk.pairs[cause].title.to_string())),
    };
    Some(Findings { exports: own.into_iter().map(change).collect(), types, undescribed: walk.undescribed })
}

/// An export as its source declares it, or its kind and name if that is not known.
pub fn show_export(types: &CTypes, (export, described): &Entry) -> String {
    match described.as_ref().and_then(|described| described.ty) {
        Some(ty) => show(types, |c| c.export(ty, &export.name, export.kind == ExportKind::Tls)),
        None => format!("{} ({})", export.name, export.kind),
    }
}

fn show(types: &CTypes, with: impl FnOnce(&Speller) -> String) -> String {
    let name_of = |ty| Some(title(types, ty).unwrap_or("{...}".into()));
    with(&Speller { types, name_of: &name_of, may_name_parameter: &|_| true })
}

fn title(types: &CTypes, ty: Ty) -> Option<Cow<'_, str>> {
    let (keyword, name) = match &types[ty] {
        CType::Typedef(typedef) => return Some(Cow::Borrowed(&typedef.label.name)),
        CType::Enum(enumeration) => ("enum", &enumeration.label.name),
        CType::Record(record) => (record.keyword(), &record.label.name),
        _ => return None,
    };
    (!name.is_empty()).then(|| format!("{keyword} {name}").into())
}

struct Pair<'t> {
    title: Cow<'t, str>,
    users: Vec<usize>,
}

struct Walk<'t> {
    old: &'t CTypes,
    new: &'t CTypes,
    pairs: IndexMap<(Ty, Ty), Pair<'t>, RandomState>,
    /// The indexes in `pairs` that the current export or pair refers to directly. `compare` empties it after each.
    reached: Vec<usize>,
    undescribed: BTreeSet<String>,
}

impl Edit {
    fn note<T: PartialEq>(&mut self, old: T, new: T, line: impl Fn(T) -> String) {
        if old != new {
            self.before.push(line(old));
            self.after.push(line(new));
        }
    }
}

impl<'t> Walk<'t> {
    fn export(&mut self, old: &Entry, new: &Entry) -> Edit {
        let mut edit = Edit::default();
        let [a, b] = [old, new].map(|(_, described)| described.as_ref().and_then(|described| described.ty));
        if old.0.kind != new.0.kind || a.zip(b).is_some_and(|(a, b)| !self.alike(a, b, &|| old.0.name.clone())) {
            edit = Edit { before: vec![show_export(self.old, old)], after: vec![show_export(self.new, new)] };
        } else if let (None, Some(old_size @ 1..), Some(new_size @ 1..)) = (a.and(b), old.0.size, new.0.size) {
            edit.note(old_size, new_size, |size| format!("size {size}"));
        }
        if let (Some(old), Some(new)) = (old.0.ordinal, new.0.ordinal) {
            edit.note(old, new, |ordinal| format!("ordinal {ordinal}"));
        }
        edit
    }

    /// Whether two types are spelled the same. Named types are queued with `meet`, to compare their contents later.
    /// `user` names the export or member that has the type, as a title for anonymous types.
    fn alike(&mut self, a: Ty, b: Ty, user: &dyn Fn() -> String) -> bool {
        let (old, new) = (self.old, self.new);
        let ((a, a_qualifiers, a_alias), (b, b_qualifiers, b_alias)) = (bare(old, a), bare(new, b));
        let is_alike = match (&old[a], &new[b]) {
            (CType::Foreign(kind, _), _) | (_, CType::Foreign(kind, _))
                if [IN_ANOTHER_FILE, TOO_LARGE].contains(&&**kind) =>
            {
                self.undescribed.insert(format!("a type in {}", user()));
                return true;
            }
            _ if a_alias == Some("va_list") && a_alias == b_alias => true,
            (CType::Void, CType::Void) => true,
            (CType::Scalar(a), CType::Scalar(b)) => {
                // `int64_t` is `long` on one system and `long long` on the next.
                let is_by_width =
                    a_alias.or(b_alias).is_some() || a.spelling.ends_with("_t") || b.spelling.ends_with("_t");
                a.size == b.size && (a.spelling == b.spelling || is_by_width && a.class == b.class)
            }
            (CType::Pointer(a), CType::Pointer(b)) => self.alike(*a, *b, user),
            (CType::Array(a, a_count), CType::Array(b, b_count)) => self.alike(*a, *b, user) && a_count == b_count,
            (CType::Function(a), CType::Function(b)) => {
                self.all_alike(a.types(), b.types(), user)
                    && (a.parameters.len(), a.is_variadic, a.convention.other())
                        == (b.parameters.len(), b.is_variadic, b.convention.other())
            }
            (CType::Foreign(a_kind, a), CType::Foreign(b_kind, b)) => {
                self.all_alike(a.iter().copied(), b.iter().copied(), user) && (a_kind, a.len()) == (b_kind, b.len())
            }
            (CType::Typedef(x), CType::Typedef(y)) => x.label.name == y.label.name && self.meet(a, b, user),
            (CType::Enum(x), CType::Enum(y)) => x.label.name == y.label.name && self.meet(a, b, user),
            (CType::Record(x), CType::Record(y)) => {
                (&x.label.name, x.is_union) == (&y.label.name, y.is_union)
                    && self.meet(x.defined_as.unwrap_or(a), y.defined_as.unwrap_or(b), user)
            }
            _ => false,
        };
        is_alike && a_qualifiers == b_qualifiers
    }

    /// Whether the types are pairwise alike. It does not stop at a difference, so that every pair is queued.
    fn all_alike(
        &mut self,
        a: impl Iterator<Item = Ty>,
        b: impl Iterator<Item = Ty>,
        user: &dyn Fn() -> String,
    ) -> bool {
        a.zip(b).filter(|&(a, b)| !self.alike(a, b, user)).count() == 0
    }

    /// Queues a pair of named types for `definitions` to compare. Always returns true, so that it chains with `&&`.
    fn meet(&mut self, a: Ty, b: Ty, user: &dyn Fn() -> String) -> bool {
        let entry = self.pairs.entry((a, b));
        self.reached.push(entry.index());
        entry.or_insert_with(|| Pair { title: title(self.old, a).unwrap_or_else(|| user().into()), users: Vec::new() });
        true
    }

    fn definitions(&mut self, a: Ty, b: Ty, title: &str) -> Edit {
        let (old, new, mut edit) = (self.old, self.new, Edit::default());
        match (&old[a], &new[b]) {
            (CType::Typedef(a), CType::Typedef(b)) => {
                if !self.alike(a.of, b.of, &|| title.into()) {
                    edit.before.push(show(old, |c| format!("typedef {};", c.declare(a.of, title))));
                    edit.after.push(show(new, |c| format!("typedef {};", c.declare(b.of, title))));
                }
                edit.note(a.align, b.align, alignment);
            }
            (CType::Enum(a), CType::Enum(b)) => {
                edit.note(a.base.size, b.base.size, |size| format!("size {size}"));
                if a.values != b.values {
                    edit.before.extend(enumerators_missing(a, b));
                    edit.after.extend(enumerators_missing(b, a));
                }
            }
            // Compare only if both are defined: whether DWARF holds a definition or a declaration is not an ABI change.
            (CType::Record(a), CType::Record(b)) if a.size.and(b.size).is_some() => {
                self.records(a, b, title, &mut edit);
                self.virtuals(a, b, title, &mut edit);
            }
            (CType::Record(a), CType::Record(b)) if [a, b].iter().any(|record| is_missed(record)) => {
                self.undescribed.insert(title.into());
            }
            _ => {}
        }
        edit
    }

    fn records(&mut self, a: &Record, b: &Record, title: &str, edit: &mut Edit) {
        edit.note(a.size, b.size, |size| format!("size {}", size.unwrap_or(0)));
        edit.note(a.align, b.align, alignment);
        if self.old.model.is_windows == self.new.model.is_windows {
            let not = |record: &Record| if record.quirks.contains(Quirks::NOT_PASSED_AS_C) { "not " } else { "" };
            edit.note(not(a), not(b), |not| format!("{not}passed as a C struct is"));
        }
        let mut by_name: HashMap<&str, VecDeque<usize>> = HashMap::default();
        for (index, member) in b.members.iter().enumerate() {
            by_name.entry(&member.name).or_default().push_back(index);
        }
        let mut is_kept = vec![false; b.members.len()];
        for member in &a.members {
            let user = || if member.name.is_empty() { title.into() } else { format!("{title:.200}.{}", member.name) };
            let same = by_name.get_mut(&*member.name).and_then(VecDeque::pop_front).filter(|&index| {
                let other = &b.members[index];
                self.alike(member.ty, other.ty, &user) && (member.offset, member.width) == (other.offset, other.width)
            });
            match same {
                Some(index) => is_kept[index] = true,
                None => edit.before.push(show_member(self.old, member)),
            }
        }
        let added = b.members.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept);
        edit.after.extend(added.map(|(member, _)| show_member(self.new, member)));
    }

    /// Compares vtables. A client calls a virtual function by its slot, so each slot must keep its name and type.
    fn virtuals(&mut self, a: &Record, b: &Record, title: &str, edit: &mut Edit) {
        // On Windows a class may have several vtables, so a (slot, name) pair may occur twice.
        let mut unmatched: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        b.virtuals.iter().for_each(|new| unmatched.entry((new.slot, &new.name)).or_default().push_back(new));
        for old in &a.virtuals {
            let (same, user) = (unmatched.get_mut(&(old.slot, &old.name)), || format!("{title:.200}.{}", old.name));
            if same.and_then(|same| same.pop_front_if(|new| self.alike(old.ty, new.ty, &user))).is_none() {
                edit.before.push(show_virtual(self.old, old));
            }
        }
        edit.after.extend(unmatched.values().flatten().map(|new| show_virtual(self.new, new)));
    }
}

/// For a record that a library only declares: whether a definition probably exists, and so went uncompared.
fn is_missed(Record { label, size, quirks, .. }: &Record) -> bool {
    // A declaration has no source file, so the toolchain's records are recognized by their reserved names.
    let outermost = if label.scope.is_empty() { &label.name } else { &label.scope };
    let is_reserved = matches!(outermost.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..]) || outermost.starts_with("std::");
    !label.is_system && (size.is_some() || quirks.contains(Quirks::UNDESCRIBED) && !is_reserved)
}

/// Strips qualifiers and system typedefs. Returns the type, the qualifiers, and the outermost such typedef's name.
fn bare(types: &CTypes, mut ty: Ty) -> (Ty, Qualifiers, Option<&str>) {
    let (mut qualifiers, mut alias) = (Qualifiers::empty(), None);
    loop {
        match &types[ty] {
            CType::Qualified(more, of) => (ty, qualifiers) = (*of, qualifiers | *more),
            CType::Typedef(typedef) if typedef.label.is_system => {
                (ty, alias) = (typedef.of, alias.or(Some(&*typedef.label.name)))
            }
            _ => return (ty, qualifiers, alias),
        }
    }
}

fn alignment(align: Option<u64>) -> String {
    align.map_or("the usual alignment".into(), |align| format!("alignment {align}"))
}

fn enumerators_missing(of: &Enum, from: &Enum) -> impl Iterator<Item = String> {
    let kept: foldhash::HashSet<_> = from.values.iter().collect();
    of.values.iter().filter(move |value| !kept.contains(value)).map(|(name, value)| format!("{name} = {value}"))
}

fn show_member(types: &CTypes, member: &Member) -> String {
    let declaration = show(types, |c| c.declare(member.ty, &member.name));
    match member.width {
        Some(width) => format!("{declaration} : {width};  /* at bit {} */", member.offset),
        None => format!("{declaration};  /* at byte {} */", member.offset / 8),
    }
}

fn show_virtual(types: &CTypes, Virtual { name, slot, ty }: &Virtual) -> String {
    let declaration = if *ty == Ty::VOID { name.to_string() } else { show(types, |c| c.declare(*ty, name)) };
    format!("virtual {declaration};{}", slot.map(|slot| format!("  /* in slot {slot} */")).unwrap_or_default())
}
