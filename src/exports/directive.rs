//! Makes one list of the export directives that a link has gathered.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use hashbrown::hash_table::{Entry, HashTable};

use crate::model::error::{Error, Result};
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

/// A directive that says less, such as a bare name, gives way to one that says more.
fn join(first: &mut Export, second: &Export) -> Result<()> {
    let name = &first.name;
    if first.source != second.source {
        let (one, other) = (describe(&first.source), describe(&second.source));
        return Err(Error::usage(format!("the export `{name}` stands for both {one} and {other}; rename one")));
    }
    if let Some((one, other)) = first.ordinal.zip(second.ordinal).filter(|(one, other)| one != other) {
        return Err(Error::usage(format!("the export `{name}` has two ordinals, {one} and {other}; keep one")));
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
        if let Some(ordinal) = ordinal {
            if let Some(owner) = owners.insert(ordinal, name) {
                let clash = format!("the exports `{owner}` and `{name}` both have the ordinal {ordinal}");
                return Err(Error::usage(format!("{clash}; give one another")));
            }
        } else if *noname {
            return Err(Error::usage(format!("the export `{name}` is NONAME but has no ordinal; add one, as in @1")));
        }
    }
    Ok(())
}
