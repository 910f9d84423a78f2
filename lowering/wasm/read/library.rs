//! Stub libraries: text files that list what the host provides, and the exports that it needs for each.
//!
//! After a first line of `#STUB`, each line is `NAME` or `NAME: EXPORT, ...`.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use wasmparser::SymbolFlags;

use super::object::Object;
use crate::files::Store;
use crate::lowering::link::inputs::File;
use crate::model::text::{decode, to_utf8};

pub fn is_stub(bytes: &[u8]) -> bool {
    let text = to_utf8(bytes);
    text.trim_ascii_start().strip_prefix(b"#STUB").is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

/// One line of a stub library: the exports that the host needs in order to provide a symbol.
#[derive(Clone, Copy)]
pub struct Provision<'a> {
    pub file: File<'a>,
    exports: &'a str,
}

impl<'a> Provision<'a> {
    pub fn exports(self) -> impl Iterator<Item = &'a str> {
        self.exports.split(',').map(str::trim).filter(|name| !name.is_empty())
    }
}

#[derive(Default)]
pub struct Stubs<'a> {
    /// The first line for each name.
    lines: HashMap<&'a str, Provision<'a>>,
    defined: HashSet<&'a str>,
    /// The symbols that objects use and a stub provides, unless an object defines them.
    used: IndexMap<&'a str, Provision<'a>, RandomState>,
}

impl<'a> Stubs<'a> {
    pub fn add(&mut self, store: &'a Store, file: File<'a>) {
        let lines = store.keep_text(decode(file.bytes).into_owned()).lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (name, exports) = line.split_once(':').unwrap_or((line, ""));
            self.lines.entry(name.trim_end()).or_insert(Provision { file, exports });
        }
    }

    /// Notes the symbols of newly added objects. Returns the exports that the stubs need for imports not seen before.
    pub fn examine<'o>(&mut self, objects: impl Iterator<Item = &'o Object<'a>>) -> Vec<&'a str>
    where
        'a: 'o,
    {
        if self.lines.is_empty() {
            return Vec::new();
        }
        let known = self.used.len();
        for object in objects {
            for symbol in object.symbols.iter().filter(|symbol| symbol.is_global()) {
                let by_field = || self.lines.get(object.stated_import(symbol)?.1);
                if !symbol.is(SymbolFlags::UNDEFINED) {
                    self.defined.insert(symbol.name);
                } else if let Some(&line) = self.lines.get(symbol.name).or_else(by_field) {
                    self.used.entry(symbol.name).or_insert(line);
                }
            }
        }
        self.imports_from(known).flat_map(|(_, line)| line.exports()).collect()
    }

    /// The symbols that the stubs turn into imports.
    pub fn imports(&self) -> impl Iterator<Item = (&'a str, Provision<'a>)> {
        self.imports_from(0)
    }

    fn imports_from(&self, first: usize) -> impl Iterator<Item = (&'a str, Provision<'a>)> {
        self.used[first..].iter().filter(|(name, _)| !self.defined.contains(*name)).map(|(&name, &line)| (name, line))
    }
}
