//! The imports that neutral objects state.
//!
//! The first import of a name defines it for the whole link. But dyld binds a name library by library, so an object
//! that imports the same name from another library gets a separate symbol, unless some object defines the name.

use foldhash::{HashMap, HashSet};

use crate::files::Store;
use crate::lowering::link::ids::{FileId, SymbolId};
use crate::lowering::link::names::Names;
use crate::lowering::macho::read::object::Object;
use crate::lowering::neutral::Import;
use crate::model::error::Result;

#[derive(Default)]
pub struct Imports {
    pub all: Vec<Import>,
    /// The object that states each import in `all`.
    importers: Vec<FileId>,
    /// The separate symbols, by the importing object and the id of the name.
    own: HashMap<(FileId, SymbolId), SymbolId>,
}

impl Imports {
    pub fn add(&mut self, importer: FileId, imports: Vec<Import>) {
        self.all.extend(imports);
        self.importers.resize(self.all.len(), importer);
    }

    /// Gives each import its id.
    pub fn name<'o, 'a: 'o>(
        &mut self,
        store: &'a Store,
        names: &mut Names<'a>,
        objects: impl Iterator<Item = &'o Object<'a>>,
    ) -> Result<Vec<SymbolId>> {
        let spelled: Vec<_> = self.all.iter().map(|import| format!("_{}", import.name)).collect();
        let spelled = store.keep_names(spelled.iter().map(String::as_str));
        let (mut ids, mut first) = (names.intern_list(&spelled)?, HashMap::default());
        let library = |at: usize| &*self.all[at].library;
        let mut rivals: Vec<_> =
            (0..ids.len()).filter(|&at| *first.entry(ids[at]).or_insert(library(at)) != library(at)).collect();
        if rivals.is_empty() {
            return Ok(ids);
        }
        let defined: HashSet<_> = objects.flat_map(Object::definitions).collect();
        rivals.retain(|&at| !defined.contains(spelled[at]));

        // A key with a NUL in it cannot collide with a real name.
        let keys: Vec<_> = rivals.iter().map(|&at| format!("{}\0{}", self.all[at].name, library(at))).collect();
        let namesakes = names.intern_list(&store.keep_names(keys.iter().map(String::as_str)))?;
        for (at, namesake) in rivals.into_iter().zip(namesakes) {
            names.respell(namesake, spelled[at]);
            self.own.insert((self.importers[at], std::mem::replace(&mut ids[at], namesake)), namesake);
        }
        Ok(ids)
    }

    /// Replaces ids among an object's `symbols` with the object's separate symbols, if it has any.
    pub fn redirect(&self, file: FileId, symbols: &mut [SymbolId]) {
        if !self.own.is_empty() {
            symbols.iter_mut().for_each(|id| *id = self.own.get(&(file, *id)).copied().unwrap_or(*id));
        }
    }
}
