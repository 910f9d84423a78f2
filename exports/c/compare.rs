//! Finds which exports have changed between two libraries, and what in their types has.
//!
//! Each (old, new) pair of typedefs, enums or records is compared once, shallowly. A difference is then propagated back
//! to every type and export that reaches the pair.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};

use super::accepted::{Accepted, excuse};
use super::show::title;
use super::walk::{Edit, Walk};
use crate::model::c_types::{CType, Ty};
use crate::model::interface::{Entry, Exclusion, ImageExport, Surface, Verdict};

/// Bounds the work on damaged DWARF. Real libraries have fewer pairs than types.
const MAX_PAIRS_PER_TYPE: usize = 32;

pub struct ExportChange {
    /// What has changed in the export's own declaration, size or ordinal.
    pub edit: Edit,
    /// The nearest of the worst changed types that it reaches, if that is worse than its own change.
    pub through: Option<String>,
    pub verdict: Verdict,
}

pub struct Findings {
    /// The change, if any, for each pair of exports given to `compare`.
    pub exports: Vec<Option<ExportChange>>,
    /// The verdict on each changed type, by its title and its lines before and after.
    pub types: BTreeMap<(String, Vec<String>, Vec<String>), Verdict>,
    /// The enumerators of the enums whose changes are meant.
    pub accepted_enumerators: HashSet<String>,
    /// The reached types that one library's DWARF, or both, does not define.
    pub undescribed: BTreeSet<String>,
}

/// An (old, new) pair of types, once it has been compared.
struct Pair {
    title: String,
    edit: Edit,
    /// The pairs that it refers to directly.
    parts: Vec<usize>,
}

/// A changed pair that something reaches. The least is the worst, and then the nearest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    verdict: Reverse<Verdict>,
    distance: usize,
    pair: usize,
}

/// Compares each (old, new) pair of exports, and the public types. Returns `None` if the type pairs exceed
/// `MAX_PAIRS_PER_TYPE`.
pub fn compare(old: &Surface, new: &Surface, exports: &[(&Entry, &Entry)], accepted: &Accepted) -> Option<Findings> {
    let mut walk = Walk::new(&old.types, &new.types, accepted);
    let are_stated = has_stated_ordinals(old) || has_stated_ordinals(new);
    let own: Vec<_> = exports
        .iter()
        .map(|(old, new)| (walk.export(old, new, are_stated), std::mem::take(&mut walk.reached)))
        .collect();
    for (a, b) in public_pairs(old, new) {
        walk.meet(a, b, &String::new);
    }
    walk.reached.clear();

    let (mut pairs, mut accepted_enumerators) = (Vec::new(), HashSet::default());
    while let Some((&(a, b), title)) = walk.pairs.get_index(pairs.len()) {
        (pairs.len() / MAX_PAIRS_PER_TYPE <= old.types.count() + new.types.count()).then_some(())?;
        let title = title.to_string();
        let mut edit = walk.definitions(a, b, &title);
        if edit.verdict.is_some() && accepted.has_type(&title) {
            edit.verdict = edit.verdict.map(|verdict| excuse(verdict, true));
            if let CType::Enum(it) = &old.types[a] {
                accepted_enumerators.extend(it.values.iter().map(|(name, _)| it.full_name(name)));
            }
        }
        pairs.push(Pair { title, edit, parts: std::mem::take(&mut walk.reached) });
    }

    let (causes, mut meant, mut others) = (causes(&pairs), Vec::new(), Vec::new());
    let change = |((edit, reached), ((export, _), _)): ((Edit, Vec<usize>), &(&Entry, &Entry))| {
        let cause =
            reached.iter().filter_map(|&pair| causes[pair]).min().filter(|it| Some(it.verdict.0) > edit.verdict);
        let verdict = cause.map(|cause| cause.verdict.0).or(edit.verdict)?;
        let is_meant = accepted.has_export(&versioned_name(export));
        if is_meant { &mut meant } else { &mut others }.extend(reached);
        let through = cause.map(|cause| pairs[cause.pair].title.clone());
        Some(ExportChange { edit, through, verdict: excuse(verdict, is_meant) })
    };
    let exports = own.into_iter().zip(exports).map(change).collect();
    let types = changed_types(&pairs, meant, others);
    Some(Findings { exports, types, accepted_enumerators, undescribed: walk.undescribed })
}

/// `NAME@VERSION`, or the name of an export that has no version.
pub fn versioned_name(ImageExport { name, version, .. }: &ImageExport) -> String {
    version.as_ref().map_or_else(|| name.clone(), |version| format!("{name}@{}", version.name))
}

/// Whether someone chose a DLL's ordinals. A linker that is told none numbers the names in order and leaves no gap.
fn has_stated_ordinals(surface: &Surface) -> bool {
    let exports = || surface.exports.iter().map(|(export, _)| export);
    let taken: HashSet<_> = exports().filter_map(|export| export.ordinal).collect();
    let named = || exports().filter(|it| it.unreachable != Some(Exclusion::NoName)).filter_map(|it| it.ordinal);
    !named().is_sorted() || named().any(|ordinal| ordinal > 1 && !taken.contains(&(ordinal - 1)))
}

/// The named types that both libraries' public files define. Clients may pass one as a `void *`, so that no export
/// reaches it.
fn public_pairs(old: &Surface, new: &Surface) -> Vec<(Ty, Ty)> {
    let [old, new] = [old, new].map(|Surface { types, public, .. }| {
        let all = public.iter().flat_map(|public| &public.types);
        all.filter_map(|&ty| Some(((&types.label(ty)?.scope, title(types, ty)?), ty))).collect::<Vec<_>>()
    });
    let new: HashMap<_, _> = new.into_iter().collect();
    old.iter().filter_map(|(name, ty)| Some((*ty, *new.get(name)?))).collect()
}

/// For each pair, the worst change that it reaches, itself included.
fn causes(pairs: &[Pair]) -> Vec<Option<Cause>> {
    let (mut users, mut causes) = (vec![Vec::new(); pairs.len()], vec![None; pairs.len()]);
    pairs.iter().enumerate().for_each(|(user, pair)| pair.parts.iter().for_each(|&part| users[part].push(user)));
    for verdict in [Verdict::Breaking, Verdict::Accepted, Verdict::Compatible] {
        let changed = (0..pairs.len()).filter(|&pair| pairs[pair].edit.verdict == Some(verdict));
        let mut waiting: VecDeque<_> =
            changed.map(|pair| (pair, Cause { verdict: Reverse(verdict), distance: 0, pair })).collect();
        while let Some((pair, cause)) = waiting.pop_front() {
            if causes[pair].is_none() {
                causes[pair] = Some(cause);
                waiting.extend(users[pair].iter().map(|&user| (user, Cause { distance: cause.distance + 1, ..cause })));
            }
        }
    }
    causes
}

/// Lists each changed type once. `meant` are the pairs that accepted exports refer to, and `others` those of the other
/// changed exports. A type that only accepted exports reach is accepted with them.
fn changed_types(
    pairs: &[Pair],
    meant: Vec<usize>,
    others: Vec<usize>,
) -> BTreeMap<(String, Vec<String>, Vec<String>), Verdict> {
    let [meant, others] = [meant, others].map(|mut waiting| {
        let mut seen = HashSet::default();
        while let Some(pair) = waiting.pop() {
            if seen.insert(pair) {
                waiting.extend(&pairs[pair].parts);
            }
        }
        seen.into_iter().map(|pair| &pairs[pair].title).collect::<HashSet<_>>()
    });
    let judged = pairs.iter().filter_map(|Pair { title, edit, .. }| {
        let verdict = excuse(edit.verdict?, meant.contains(title) && !others.contains(title));
        Some(((title.clone(), edit.before.clone(), edit.after.clone()), verdict))
    });
    judged.collect()
}
