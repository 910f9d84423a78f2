//! Walks two libraries' types side by side, and judges each difference.
//!
//! A client that is already built knows no names but those of exports. So a type that is only spelled in another way is
//! compatible, while any change to a layout, a value or a virtual table is breaking.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::accepted::{Accepted, excuse};
use super::show::{show, show_export, show_member, show_virtual, title};
use crate::model::c_types::{
    CType, CTypes, Enum, Function, IN_ANOTHER_FILE, Member, Qualifiers, Quirks, Record, TOO_LARGE, Ty,
};
use crate::model::interface::{Entry, Verdict};

/// The verdict on the worst difference, or `None` if there is no difference.
type Outcome = Option<Verdict>;

const COMPATIBLE: Outcome = Some(Verdict::Compatible);
const BREAKING: Outcome = Some(Verdict::Breaking);

/// Names the export or member that has a type, as a title for a type with no name.
type User<'u> = &'u dyn Fn() -> String;

/// Lines that are gone, and lines that are new.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub verdict: Outcome,
}

impl Edit {
    fn remove(&mut self, line: String, verdict: Outcome) {
        self.before.push(line);
        self.verdict = self.verdict.max(verdict);
    }

    fn add(&mut self, line: String, verdict: Outcome) {
        self.after.push(line);
        self.verdict = self.verdict.max(verdict);
    }

    fn note<T: PartialEq>(&mut self, old: T, new: T, verdict: Outcome, line: impl Fn(T) -> String) {
        if old != new {
            self.remove(line(old), verdict);
            self.add(line(new), verdict);
        }
    }
}

pub struct Walk<'t> {
    old: &'t CTypes,
    new: &'t CTypes,
    accepted: &'t Accepted,
    /// The tags of the old library's records, and of the new one's.
    tags: OnceCell<[HashSet<&'t str>; 2]>,
    /// The (old, new) typedefs, enums and records that have met, each with its title.
    pub pairs: IndexMap<(Ty, Ty), Cow<'t, str>, RandomState>,
    /// The indexes in `pairs` that the latest exports or definitions refer to directly. The caller empties it.
    pub reached: Vec<usize>,
    /// The reached types that one library's DWARF, or both, does not define.
    pub undescribed: BTreeSet<String>,
}

impl<'t> Walk<'t> {
    pub fn new(old: &'t CTypes, new: &'t CTypes, accepted: &'t Accepted) -> Self {
        let (tags, pairs, reached, undescribed) = Default::default();
        Self { old, new, accepted, tags, pairs, reached, undescribed }
    }

    /// How an export's own declaration, size and ordinal differ.
    pub fn export(&mut self, old: &Entry, new: &Entry, are_ordinals_stated: bool) -> Edit {
        let (mut edit, user) = (Edit::default(), || old.0.name.clone());
        let [a, b] = [old, new].map(|(_, described)| described.as_ref().and_then(|described| described.ty));
        let (old_types, new_types) = (self.old, self.new);
        let verdict = match a.zip(b) {
            _ if old.0.kind != new.0.kind => BREAKING,
            Some((a, b)) if let (CType::Function(a), CType::Function(b)) = (&old_types[a], &new_types[b]) => {
                self.functions(a, b, true, &user)
            }
            Some((a, b)) => self.types(a, b, &user),
            None => None,
        };
        if verdict.is_some() {
            edit.remove(show_export(self.old, old), verdict);
            edit.add(show_export(self.new, new), verdict);
        } else if let (None, Some(old_size @ 1..), Some(new_size @ 1..)) = (a.and(b), old.0.size, new.0.size) {
            edit.note(old_size, new_size, BREAKING, |size| format!("size {size}"));
        }
        if let (Some(old), Some(new)) = (old.0.ordinal, new.0.ordinal) {
            let verdict = if are_ordinals_stated { BREAKING } else { COMPATIBLE };
            edit.note(old, new, verdict, |ordinal| format!("ordinal {ordinal}"));
        }
        edit
    }

    /// How two types differ as they are spelled. Named types are queued with `meet`, to compare their contents later.
    fn types(&mut self, a: Ty, b: Ty, user: User) -> Outcome {
        let (old, new) = (self.old, self.new);
        let (x, y) = (Bare::of(old, a, false), Bare::of(new, b, false));
        let is_respelled = match (&old[x.ty], &new[y.ty]) {
            _ if is_unread(&old[x.ty]) || is_unread(&new[y.ty]) => false,
            (CType::Typedef(x), CType::Typedef(y)) => x.label.name != y.label.name,
            (x, y) => matches!(x, CType::Typedef(_)) || matches!(y, CType::Typedef(_)),
        };
        match is_respelled {
            true => self.bare_types(Bare::of(old, a, true), Bare::of(new, b, true), user).max(COMPATIBLE),
            false => self.bare_types(x, y, user),
        }
    }

    fn bare_types(&mut self, a: Bare, b: Bare, user: User) -> Outcome {
        let (old, new) = (self.old, self.new);
        let verdict = match (&old[a.ty], &new[b.ty]) {
            (x, y) if is_unread(x) || is_unread(y) => {
                self.undescribed.insert(format!("a type in {}", user()));
                return None;
            }
            _ if a.alias == Some("va_list") && a.alias == b.alias => None,
            (CType::Void, CType::Void) => None,
            (CType::Scalar(x), CType::Scalar(y)) if x.size == y.size && x.spelling == y.spelling => None,
            (CType::Scalar(x), CType::Scalar(y)) if x.size == y.size && x.class == y.class => {
                // `int64_t` is `long` on one system and `long long` on the next.
                let is_by_width = a.alias.or(b.alias).is_some() || [x, y].iter().any(|it| it.spelling.ends_with("_t"));
                if is_by_width { None } else { COMPATIBLE }
            }
            (CType::Pointer(x), CType::Pointer(y)) => self.types(*x, *y, user),
            (CType::Array(x, x_count), CType::Array(y, y_count)) => {
                self.types(*x, *y, user).max(breaks_if(x_count != y_count))
            }
            (CType::Function(x), CType::Function(y)) => self.functions(x, y, false, user),
            (CType::Foreign(x_kind, x), CType::Foreign(y_kind, y)) => {
                let parts = x.iter().zip(y).map(|(&x, &y)| self.types(x, y, user)).max().flatten();
                parts.max(breaks_if((x_kind, x.len()) != (y_kind, y.len())))
            }
            (CType::Typedef(_), CType::Typedef(_)) => self.meet(a.ty, b.ty, user),
            (CType::Enum(x), CType::Enum(y)) if x.label.name == y.label.name => self.meet(a.ty, b.ty, user),
            (CType::Enum(_), CType::Enum(_)) => self.meet(a.ty, b.ty, user).max(COMPATIBLE),
            (CType::Enum(x), CType::Scalar(y)) | (CType::Scalar(y), CType::Enum(x))
                if y.is_integer() && y.size == x.base.size && (y.size >= 4 || y.class == x.base.class) =>
            {
                COMPATIBLE
            }
            (CType::Record(x), CType::Record(y)) if (&x.label.name, x.is_union) == (&y.label.name, y.is_union) => {
                self.meet(x.defined_as.unwrap_or(a.ty), y.defined_as.unwrap_or(b.ty), user)
            }
            (CType::Record(x), CType::Record(y)) if self.is_private_and_renamed(x, y) => COMPATIBLE,
            (CType::Record(x), CType::Record(y)) if x.is_union == y.is_union && self.is_newly_tagged(x, y) => {
                self.meet(a.ty, y.defined_as.unwrap_or(b.ty), user).max(COMPATIBLE)
            }
            _ => BREAKING,
        };
        verdict.max(breaks_if(a.qualifiers != b.qualifiers))
    }

    /// Tells a new name for a private record from one handle taking the place of another.
    fn is_private_and_renamed(&self, a: &Record, b: &Record) -> bool {
        let is_private = |types: &CTypes, record: &Record| {
            record.defined_as.and_then(|definition| types.label(definition)).unwrap_or(&record.label).is_private
        };
        let [old, new] = self.tags();
        let is_unknown =
            |record: &Record, tags: &HashSet<&str>| record.label.name.is_empty() || !tags.contains(&*record.label.name);
        is_private(self.old, a) && is_private(self.new, b) && is_unknown(a, new) && is_unknown(b, old)
    }

    /// Whether a record that had no tag has one now, which was not another record's.
    fn is_newly_tagged(&self, a: &Record, b: &Record) -> bool {
        a.label.name.is_empty() && !self.tags()[0].contains(&*b.label.name)
    }

    fn tags(&self) -> &[HashSet<&'t str>; 2] {
        let tags = |types: &'t CTypes| types.records().map(|record| &*record.label.name).collect();
        self.tags.get_or_init(|| [self.old, self.new].map(tags))
    }

    /// It does not stop at a difference, so that every pair is queued.
    fn functions(&mut self, a: &Function, b: &Function, is_export: bool, user: User) -> Outcome {
        let shape = |it: &Function| (it.parameters.len(), it.is_variadic, it.convention.other());
        let each = a.types().zip(b.types()).enumerate().map(|(place, (a, b))| match is_export {
            true => self.handed_over(a, b, place > 0, user),
            false => self.types(a, b, user),
        });
        each.max().flatten().max(breaks_if(shape(a) != shape(b)))
    }

    /// Compares an export's argument or result. The library may newly promise not to write through an argument, and
    /// newly let clients write through a result.
    fn handed_over(&mut self, a: Ty, b: Ty, is_argument: bool, user: User) -> Outcome {
        let (old, new) = (self.old, self.new);
        if let (&CType::Pointer(a), &CType::Pointer(b)) = (&old[old.resolve(a)], &new[new.resolve(b)]) {
            let ((giving, given), (taking, taken)) =
                if is_argument { ((old, a), (new, b)) } else { ((new, b), (old, a)) };
            if let CType::Qualified(Qualifiers::CONST, taken) = taking[taken]
                && Bare::of(giving, given, true).qualifiers.is_empty()
            {
                let (a, b) = if is_argument { (given, taken) } else { (taken, given) };
                return self.types(a, b, user).max(COMPATIBLE);
            }
        }
        self.types(a, b, user)
    }

    /// Queues a pair of named types for `definitions` to compare. As they are spelled, they do not differ.
    pub fn meet(&mut self, a: Ty, b: Ty, user: User) -> Outcome {
        let entry = self.pairs.entry((a, b));
        self.reached.push(entry.index());
        entry.or_insert_with(|| title(self.old, a).unwrap_or_else(|| user().into()));
        None
    }

    pub fn definitions(&mut self, a: Ty, b: Ty, title: &str) -> Edit {
        let (old, new, mut edit) = (self.old, self.new, Edit::default());
        match (&old[a], &new[b]) {
            (CType::Typedef(a), CType::Typedef(b)) => {
                if let verdict @ Some(_) = self.types(a.of, b.of, &|| title.into()) {
                    edit.remove(show(old, |c| format!("typedef {};", c.declare(a.of, title))), verdict);
                    edit.add(show(new, |c| format!("typedef {};", c.declare(b.of, title))), verdict);
                }
                edit.note(a.align, b.align, BREAKING, alignment);
            }
            (CType::Enum(a), CType::Enum(b)) => self.enums(a, b, &mut edit),
            // What old clients could see is all that counts, wherever the new library defines it.
            (CType::Record(a), _) if a.label.is_private => {}
            // Compare only if both are defined: whether DWARF holds a definition or a declaration is not an ABI change.
            (CType::Record(a), CType::Record(b)) if a.size.and(b.size).is_some() => {
                self.records(a, b, &mut edit);
                self.members(&a.members, &b.members, title, &mut edit);
                self.virtuals(a, b, title, &mut edit);
            }
            (CType::Record(a), CType::Record(b)) if [a, b].iter().any(|record| is_missed(record)) => {
                self.undescribed.insert(title.into());
            }
            _ => {}
        }
        edit
    }

    fn enums(&self, a: &Enum, b: &Enum, edit: &mut Edit) {
        edit.note(a.base.size, b.base.size, BREAKING, |size| format!("size {size}"));
        if a.values == b.values {
            return;
        }
        let [old, new] = [a, b].map(|enumeration| enumeration.values.iter().collect::<HashSet<_>>());
        let judge = |verdict, name: &str| Some(excuse(verdict, self.accepted.has_constant(&a.full_name(name))));
        for (name, value) in a.values.iter().filter(|value| !new.contains(value)) {
            edit.remove(format!("{name} = {value}"), judge(Verdict::Breaking, name));
        }
        for (name, value) in b.values.iter().filter(|value| !old.contains(value)) {
            edit.add(format!("{name} = {value}"), judge(Verdict::Compatible, name));
        }
    }

    fn records(&self, a: &Record, b: &Record, edit: &mut Edit) {
        edit.note(a.size, b.size, BREAKING, |size| format!("size {}", size.unwrap_or(0)));
        edit.note(a.align, b.align, BREAKING, alignment);
        if self.old.model.is_windows == self.new.model.is_windows {
            let not = |record: &Record, quirk| if record.quirks.contains(quirk) { "not " } else { "" };
            let [x, y] = [a, b].map(|record| not(record, Quirks::NOT_TRIVIAL));
            edit.note(x, y, BREAKING, |not| format!("{not}trivial to copy and destroy"));
            // Only on Windows does any other constructor change how a class is passed.
            let verdict = if self.old.model.is_windows { BREAKING } else { COMPATIBLE };
            let [x, y] = [a, b].map(|record| not(record, Quirks::NOT_PASSED_AS_C));
            edit.note(x, y, verdict, |not| format!("{not}passed as a C struct is"));
        }
    }

    /// Pairs members by name. One whose name has gone is paired with a newly named member in its place.
    fn members(&mut self, a: &[Member], b: &[Member], title: &str, edit: &mut Edit) {
        let mut by_name: HashMap<&str, VecDeque<usize>> = HashMap::default();
        b.iter().enumerate().for_each(|(index, member)| by_name.entry(&member.name).or_default().push_back(index));
        let mut partners: Vec<_> = a.iter().map(|member| by_name.get_mut(&*member.name)?.pop_front()).collect();
        if partners.contains(&None) {
            let mut by_place: HashMap<_, VecDeque<usize>> = HashMap::default();
            let newly_named = by_name.into_values().flatten().filter(|&index| !b[index].name.is_empty());
            for index in newly_named.collect::<BTreeSet<_>>() {
                by_place.entry(b[index].offset).or_default().push_back(index);
            }
            for (member, partner) in a.iter().zip(&mut partners).filter(|(member, _)| !member.name.is_empty()) {
                *partner = partner.or_else(|| by_place.get_mut(&member.offset)?.pop_front());
            }
        }
        let mut verdicts = vec![BREAKING; b.len()];
        for (member, partner) in a.iter().zip(partners) {
            let user = || if member.name.is_empty() { title.into() } else { format!("{title:.200}.{}", member.name) };
            let verdict = partner.map_or(BREAKING, |index| {
                let other = &b[index];
                let is_moved = (member.offset, member.width) != (other.offset, other.width);
                let renamed = if member.name == other.name { None } else { COMPATIBLE };
                verdicts[index] = self.types(member.ty, other.ty, &user).max(breaks_if(is_moved)).max(renamed);
                verdicts[index]
            });
            if verdict.is_some() {
                edit.remove(show_member(self.old, member), verdict);
            }
        }
        for (member, verdict) in b.iter().zip(verdicts).filter(|(_, verdict)| verdict.is_some()) {
            edit.add(show_member(self.new, member), verdict);
        }
    }

    /// Compares vtables. A client calls a virtual function by its slot, so each slot must keep its name and type.
    fn virtuals(&mut self, a: &Record, b: &Record, title: &str, edit: &mut Edit) {
        // On Windows a class may have several vtables, so a (slot, name) pair may occur twice.
        let mut unmatched: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        b.virtuals.iter().for_each(|new| unmatched.entry((new.slot, &new.name)).or_default().push_back(new));
        for old in &a.virtuals {
            let new = unmatched.get_mut(&(old.slot, &old.name)).and_then(VecDeque::pop_front);
            let user = || format!("{title:.200}.{}", old.name);
            let purity = new.and_then(|new| match old.is_pure.zip(new.is_pure)? {
                (false, true) => BREAKING,
                (true, false) => COMPATIBLE,
                _ => None,
            });
            if let verdict @ Some(_) = new.map_or(BREAKING, |new| self.types(old.ty, new.ty, &user)).max(purity) {
                edit.remove(show_virtual(self.old, old), verdict);
                edit.after.extend(new.map(|new| show_virtual(self.new, new)));
            }
        }
        unmatched.values().flatten().for_each(|new| edit.add(show_virtual(self.new, new), BREAKING));
    }
}

fn breaks_if(differs: bool) -> Outcome {
    differs.then_some(Verdict::Breaking)
}

fn is_unread(ty: &CType) -> bool {
    matches!(ty, CType::Foreign(kind, _) if [IN_ANOTHER_FILE, TOO_LARGE].contains(&&**kind))
}

/// For a record that a library only declares: whether a definition probably exists, and so went uncompared.
fn is_missed(Record { label, size, quirks, .. }: &Record) -> bool {
    // A declaration has no source file, so the toolchain's records are recognized by their reserved names.
    let outermost = if label.scope.is_empty() { &label.name } else { &label.scope };
    let is_reserved = matches!(outermost.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..]) || outermost.starts_with("std::");
    !label.is_system && !label.is_private && (size.is_some() || quirks.contains(Quirks::UNDESCRIBED) && !is_reserved)
}

/// A type less its qualifiers and the system's typedefs.
#[derive(Clone, Copy)]
struct Bare<'t> {
    ty: Ty,
    qualifiers: Qualifiers,
    /// The name of the outermost of those typedefs.
    alias: Option<&'t str>,
}

impl<'t> Bare<'t> {
    /// With `strips_all`, the library's own typedefs go too, but for those that set an alignment.
    fn of(types: &'t CTypes, ty: Ty, strips_all: bool) -> Self {
        let mut bare = Self { ty, qualifiers: Qualifiers::empty(), alias: None };
        loop {
            match &types[bare.ty] {
                CType::Qualified(more, of) => (bare.ty, bare.qualifiers) = (*of, bare.qualifiers | *more),
                CType::Typedef(typedef) if typedef.label.is_system => {
                    (bare.ty, bare.alias) = (typedef.of, bare.alias.or(Some(&*typedef.label.name)))
                }
                CType::Typedef(typedef) if strips_all && typedef.align.is_none() => bare.ty = typedef.of,
                _ => return bare,
            }
        }
    }
}

fn alignment(align: Option<u64>) -> String {
    align.map_or("the usual alignment".into(), |align| format!("alignment {align}"))
}
