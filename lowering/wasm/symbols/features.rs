//! Target features: the WebAssembly proposals that the objects use, and those that some objects forbid.

use std::collections::BTreeSet;

use wasm_encoder::Encode;

use super::program::Program;
use crate::lowering::wasm::encode::{List, encoded};
use crate::model::error::{Error, Result, problem};

/// The features that a memory shared between threads needs.
pub const FOR_THREADS: [&str; 2] = ["atomics", "bulk-memory"];
/// A compiler forbids one of these once it has turned atomics or thread-locals into plain code.
const AGAINST_THREADS: [&str; 2] = ["atomics", "shared-mem"];

pub struct Features<'a>(BTreeSet<&'a str>);

impl<'a> Features<'a> {
    pub fn combine(program: &Program<'a>) -> Result<Self> {
        let options = program.options;
        let stated =
            program.inputs().iter().flat_map(|object| object.features.iter().map(move |&it| (object.file, it)));
        let used = || stated.clone().filter_map(|(file, (name, is_used))| is_used.then_some((file, name)));
        let mut all: BTreeSet<_> = match &options.features {
            Some(given) => given.iter().map(String::as_str).collect(),
            None => used().map(|(_, name)| name).collect(),
        };
        all.extend(options.extra_features.iter().map(String::as_str));
        if !options.check_features {
            return Ok(Self(all));
        }
        if let Some((file, name)) = used().find(|(_, name)| !all.contains(name)) {
            return Err(Error::input(file, problem!("it uses the feature {name}", "add that to --features")));
        }
        for (file, (name, _)) in stated.clone().filter(|&(_, (_, is_used))| !is_used) {
            if options.memory.shared && AGAINST_THREADS.contains(&name) {
                let problem = format!("it forbids the feature {name}, so it cannot go with --shared-memory");
                return Err(Error::input(file, problem!("{problem}", "compile it with -matomics -mbulk-memory")));
            }
            if let Some((user, _)) = all.contains(name).then(|| used().find(|&(_, other)| other == name)).flatten() {
                let problem = format!("it forbids the feature {name}, which {user} uses");
                let problem = problem!("{problem}", "compile both alike, or pass --no-check-features");
                return Err(Error::input(file, problem));
            }
        }
        match FOR_THREADS.iter().find(|name| options.memory.shared && !all.contains(*name)) {
            Some(name) => {
                Err(Error::usage(problem!("--shared-memory needs the feature {name}", "compile with -m{name}")))
            }
            None => Ok(Self(all)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// The contents of `target_features`, if there are any.
    pub fn section(&self) -> Option<Vec<u8>> {
        (!self.0.is_empty()).then(|| encoded(used(self.0.iter().copied())))
    }
}

/// Encodes features for `target_features`, each marked as used.
pub fn used<'n>(names: impl IntoIterator<Item = &'n str>) -> List {
    List::of(names, |name, out| {
        out.push(b'+');
        name.encode(out);
    })
}
