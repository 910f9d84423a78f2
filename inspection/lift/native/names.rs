//! Names for local symbols. An object may repeat one, and a neutral object may not.

use foldhash::{HashMap, HashSet};

use crate::inspection::lift::input::Input;
use crate::model::object::Object;
use crate::model::object::symbol::Binding;

pub struct Names<'a> {
    /// The names that other objects know, which no local may take.
    globals: HashSet<&'a str>,
    /// The last number that was added to each name.
    numbers: HashMap<String, u64>,
}

impl<'a> Names<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        let globals = input.symbols.iter().filter(|symbol| symbol.binding != Binding::Local);
        let unversioned = globals.flat_map(|symbol| [&*symbol.name, symbol.name.split('@').next().unwrap_or_default()]);
        Self { globals: unversioned.collect(), numbers: HashMap::default() }
    }

    /// The name that is wanted, with a number after it if it is taken.
    pub fn fresh(&mut self, object: &Object, wanted: &str) -> String {
        let is_free = |name: &str| !self.globals.contains(name) && object.find(name).is_none();
        if is_free(wanted) {
            return wanted.into();
        }
        let number = self.numbers.entry(wanted.into()).or_default();
        loop {
            *number += 1;
            let name = format!("{wanted}.{number}");
            if is_free(&name) {
                return name;
            }
        }
    }
}
