//! Makes one list of the export directives that a link has gathered.

use std::fmt::Display;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use hashbrown::hash_table::{Entry, HashTable};

use crate::model::error::{Error, Result, problem};
use crate::model::export::{Export, Exported};
use crate::model::target::Format;

/// Joins the directives for each name, in the order of first mention, and refuses those that contradict. A `COMPAT`
/// directive is a definition of its own, and joins only those for the same version.
pub fn merge(mut list: Vec<Export>) -> Result<Vec<Export>> {
    let state = RandomState::default();
    let mut places = HashTable::<usize>::with_capacity(list.len());
    let mut compat = Vec::new();
    for next in 0..list.len() {
        let (wanted, kept) = (key(&list[next]), places.len());
        let is_compat = wanted.1.is_some();
        match places.entry(state.hash_one(wanted), |&at| key(&list[at]) == wanted, |&at| state.hash_one(key(&list[at])))
        {
            Entry::Occupied(place) => {
                let (merged, rest) = list.split_at_mut(next);
                join(&mut merged[*place.get()], &rest[0])?;
            }
            Entry::Vacant(place) => {
                place.insert(kept);
                list.swap(kept, next);
                compat.extend(is_compat.then_some(kept));
            }
        }
    }
    list.truncate(places.len());
    for old in compat.into_iter().map(|at| &list[at]) {
        let wanted = (&*old.name, None);
        if let Some(&at) = places.find(state.hash_one(wanted), |&at| key(&list[at]) == wanted)
            && let Some(version) = version_name(old).filter(|&version| version_name(&list[at]) == Some(version))
        {
            let what = format!("the export `{}` has {version} for both SINCE and COMPAT", old.name);
            return Err(contradiction(&list[at], old, what, "give COMPAT an older version"));
        }
    }
    check_ordinals(&list)?;
    Ok(list)
}

/// Merges the directives, and leaves out those that `format` has no use for.
pub fn merge_for(format: Format, list: Vec<Export>) -> Result<Vec<Export>> {
    let mut list = merge(list)?;
    list.retain(|export| export.applies_to(format));
    Ok(list)
}

/// Notes that an object states these directives. Only those with a version can contradict a script, and need a place.
pub fn note_object(list: &mut [Export], object: impl Display) {
    let mut file = None;
    for export in list.iter_mut().filter(|export| export.version.is_some()) {
        export.stated_at.file = Some(file.get_or_insert_with(|| Arc::new(object.to_string())).clone());
    }
}

/// What tells one export from another: its name, and its version if that is `COMPAT`.
fn key(export: &Export) -> (&str, Option<&str>) {
    (&export.name, version_name(export).filter(|_| export.is_compat()))
}

fn version_name(export: &Export) -> Option<&str> {
    export.version.as_ref().map(|version| &*version.name)
}

/// Merges `second` into `first`. An attribute of either is kept, unless the other contradicts it.
fn join(first: &mut Export, second: &Export) -> Result<()> {
    let refuse = |what: String, way_out| {
        Err(contradiction(first, second, format!("the export `{}` {what}", first.name), way_out))
    };
    if first.source != second.source {
        let (one, other) = (describe(&first.source), describe(&second.source));
        return refuse(format!("stands for both {one} and {other}"), "rename one");
    }
    if let Some((one, other)) = first.ordinal.zip(second.ordinal).filter(|(one, other)| one != other) {
        return refuse(format!("has two ordinals, {one} and {other}"), "keep one");
    }
    if let Some((one, other)) = version_name(first).zip(version_name(second)).filter(|(one, other)| one != other) {
        return refuse(format!("has two default versions, {one} and {other}"), "make the older one COMPAT");
    }
    if first.version.is_none() && second.version.is_some() {
        (first.version, first.stated_at) = (second.version.clone(), second.stated_at.clone());
    }
    first.ordinal = first.ordinal.or(second.ordinal);
    first.noname |= second.noname;
    first.private |= second.private;
    Ok(())
}

/// The error for two directives that cannot both hold, with the places that they have.
fn contradiction(first: &Export, second: &Export, what: String, way_out: &str) -> Error {
    let other = first.stated_at.place().map(|place| format!(" (see {place})")).unwrap_or_default();
    second.stated_at.error(problem!("{what}{other}", "{way_out}"))
}

fn describe(source: &Exported) -> String {
    match source {
        Exported::Symbol(symbol) => format!("the symbol `{symbol}`"),
        Exported::Forward(to) => format!("a forwarder to `{to}`"),
    }
}

fn check_ordinals(exports: &[Export]) -> Result<()> {
    let mut owners = HashMap::new();
    for export @ Export { name, ordinal, noname, .. } in exports {
        match ordinal {
            Some(ordinal) => {
                if let Some(owner) = owners.insert(ordinal, export).filter(|owner| owner.name != *name) {
                    let what = format!("the exports `{}` and `{name}` both have the ordinal {ordinal}", owner.name);
                    return Err(contradiction(owner, export, what, "give one another"));
                }
            }
            None if *noname => {
                let problem = problem!("the export `{name}` is NONAME but has no ordinal", "add one, as in @1");
                return Err(export.stated_at.error(problem));
            }
            None => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::{assert_refused, jumble, seeded};

    fn merged(directives: &[&str]) -> Result<Vec<String>> {
        let exports = directives.iter().map(|text| text.parse()).collect::<Result<_>>()?;
        Ok(merge(exports)?.iter().map(Export::to_string).collect())
    }

    #[test]
    fn directives_for_one_name_join_in_the_order_of_first_mention() {
        let exports = merged(&["b", "a=x", "b,@2", "a=x,private", "b,NONAME", "c,FORWARD=lib.#9"]).unwrap();
        assert_eq!(exports, ["b,@2,NONAME", "a=x,PRIVATE", "c,FORWARD=lib.#9"]);
    }

    #[test]
    fn contradictions_name_both_sides() {
        assert_refused(merged(&["fruit=apple", "fruit=pear"]), 1, &["fruit", "apple", "pear"]);
        assert_refused(merged(&["fruit", "fruit,FORWARD=a.b"]), 1, &["fruit", "a.b"]);
        assert_refused(merged(&["apple,@7", "pear,@7"]), 1, &["apple", "pear", "7"]);
        assert_refused(merged(&["apple,@7", "apple,@8"]), 1, &["apple", "7", "8"]);
        assert_refused(merged(&["pear,NONAME"]), 1, &["pear", "ordinal"]);
    }

    #[test]
    fn a_name_has_one_default_version_and_a_definition_for_each_older_one() {
        let exports = merged(&["a", "a=x,COMPAT=V1", "a,since=V3", "a=y,COMPAT=V2", "a=x,COMPAT=V1"]).unwrap();
        assert_eq!(exports, ["a,SINCE=V3", "a=x,COMPAT=V1", "a=y,COMPAT=V2"]);
        assert_refused(merged(&["a,SINCE=V1", "a,SINCE=V2"]), 1, &["V1", "V2"]);
        assert_refused(merged(&["a=x,COMPAT=V1", "a,SINCE=V1"]), 1, &["V1", "both SINCE and COMPAT"]);
        assert_refused(merged(&["a=apple,COMPAT=V1", "a=pear,COMPAT=V1"]), 1, &["apple", "pear"]);
        for text in ["a,SINCE", "a,SINCE=", "a,SINCE=V 1", "a,COMPAT=V@1", "a,SINCE=V2,COMPAT=V1"] {
            assert_refused(text.parse::<Export>(), 1, &[text, "SINCE=V"]);
        }
    }

    #[test]
    fn a_malformed_directive_is_shown_with_the_syntax() {
        for text in ["", "=a", "a=", "a,", "a,@0", "a,@65536", "a,@1,@2", "a,LOUD", "a,FORWARD=b", "a=b,FORWARD=c.d"] {
            assert_refused(text.parse::<Export>(), 1, &[text, "NAME[=SYMBOL]"]);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_parses_prints_as_the_same_export(tail in jumble(&["=é", ",@7", ",NONAME", ",PRIVATE", ",FORWARD=a.b", ",SINCE=V1", ",COMPAT=é"])) {
            for length in (0..tail.len()).filter(|&length| tail.is_char_boundary(length)) {
                if let Ok(export) = format!("name{}", &tail[..length]).parse::<Export>() {
                    prop_assert_eq!(export.to_string().parse::<Export>().unwrap(), export);
                }
            }
        }
    }
}
