//! Makes one list of the export directives that a link has gathered.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use hashbrown::hash_table::{Entry, HashTable};

use crate::model::error::{Error, Result, problem};
use crate::model::export::{Export, Exported};

/// Joins the directives for each name, in the order of first mention, and refuses those that contradict.
pub fn merge(directives: Vec<Export>) -> Result<Vec<Export>> {
    let state = RandomState::default();
    let mut merged: Vec<Export> = Vec::with_capacity(directives.len());
    let mut places = HashTable::<usize>::with_capacity(directives.len());
    for export in directives {
        let same_name = |&at: &usize| merged[at].name == export.name;
        match places.entry(state.hash_one(&export.name), same_name, |&at| state.hash_one(&merged[at].name)) {
            Entry::Occupied(place) => join(&mut merged[*place.get()], &export)?,
            Entry::Vacant(place) => {
                place.insert(merged.len());
                merged.push(export);
            }
        }
    }
    check_ordinals(&merged)?;
    Ok(merged)
}

/// Merges `second` into `first`. An ordinal or a flag on either is kept; conflicting sources or ordinals are errors.
fn join(first: &mut Export, second: &Export) -> Result<()> {
    let name = &first.name;
    if first.source != second.source {
        let (one, other) = (describe(&first.source), describe(&second.source));
        return Err(Error::export(problem!("the export `{name}` stands for both {one} and {other}", "rename one")));
    }
    if let Some((one, other)) = first.ordinal.zip(second.ordinal).filter(|(one, other)| one != other) {
        return Err(Error::export(problem!("the export `{name}` has two ordinals, {one} and {other}", "keep one")));
    }
    first.ordinal = first.ordinal.or(second.ordinal);
    first.noname |= second.noname;
    first.private |= second.private;
    Ok(())
}

fn describe(source: &Exported) -> String {
    match source {
        Exported::Symbol(symbol) => format!("the symbol `{symbol}`"),
        Exported::Forward(to) => format!("a forwarder to `{to}`"),
    }
}

fn check_ordinals(exports: &[Export]) -> Result<()> {
    let mut owners = HashMap::new();
    for Export { name, ordinal, noname, .. } in exports {
        let problem = match ordinal {
            Some(ordinal) if let Some(owner) = owners.insert(ordinal, name) => {
                problem!("the exports `{owner}` and `{name}` both have the ordinal {ordinal}", "give one another")
            }
            None if *noname => problem!("the export `{name}` is NONAME but has no ordinal", "add one, as in @1"),
            _ => continue,
        };
        return Err(Error::export(problem));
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
    fn a_malformed_directive_is_shown_with_the_syntax() {
        for text in ["", "=a", "a=", "a,", "a,@0", "a,@65536", "a,@1,@2", "a,LOUD", "a,FORWARD=b", "a=b,FORWARD=c.d"] {
            assert_refused(text.parse::<Export>(), 1, &[text, "NAME[=SYMBOL]"]);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_parses_prints_as_the_same_export(tail in jumble(&["=é", ",@7", ",NONAME", ",PRIVATE", ",FORWARD=a.b"])) {
            for length in (0..tail.len()).filter(|&length| tail.is_char_boundary(length)) {
                if let Ok(export) = format!("name{}", &tail[..length]).parse::<Export>() {
                    prop_assert_eq!(export.to_string().parse::<Export>().unwrap(), export);
                }
            }
        }
    }
}
