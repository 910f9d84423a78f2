//! The imports that neutral objects state.
//!
//! The first import of a name defines it for the whole link. But dyld binds a name library by library, so an object
//! that imports the same name from another library gets a separate symbol, unless some object defines the name.
//!
//! Where libSystem has a name under another, as it has `stdout` under `__stdoutp`, references go to that.

use foldhash::{HashMap, HashSet};

use crate::files::Store;
use crate::lowering::libc::Libc;
use crate::lowering::link::ids::{FileId, SymbolId};
use crate::lowering::link::names::Names;
use crate::lowering::macho::read::object::Object;
use crate::lowering::neutral::Import;
use crate::model::error::Result;
use crate::model::target::Target;

#[derive(Default)]
pub struct Imports {
    pub all: Vec<Import>,
    /// The object that states each import in `all`.
    importers: Vec<FileId>,
    /// The separate symbols, by the importing object and the id of the name.
    own: HashMap<(FileId, SymbolId), SymbolId>,
    /// The indexes in `all` of each import that libSystem has under another name, and of the import of that.
    aliases: Vec<(usize, usize)>,
    /// The same, by their ids.
    renamed: HashMap<SymbolId, SymbolId>,
}

impl Imports {
    pub fn add(&mut self, importer: FileId, imports: Vec<Import>, target: Target) {
        let libc = Libc::of(target, None);
        for import in imports {
            let export = libc.filter(|libc| libc.has_file(&import.library)).and_then(|it| it.export_for(&import.name));
            let export = export.map(|name| Import { name: name.into(), ..import.clone() });
            self.aliases.extend(export.is_some().then_some((self.all.len(), self.all.len() + 1)));
            self.all.extend([import].into_iter().chain(export));
        }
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
        if rivals.is_empty() && self.aliases.is_empty() {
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
        let aliases = self.aliases.iter().filter(|&&(plain, _)| !defined.contains(spelled[plain]));
        self.renamed = aliases.map(|&(plain, export)| (ids[plain], ids[export])).collect();
        Ok(ids)
    }

    /// Replaces ids among an object's `symbols` with the object's separate symbols, and with libSystem's own names.
    pub fn redirect(&self, file: FileId, symbols: &mut [SymbolId]) {
        if !self.own.is_empty() {
            symbols.iter_mut().for_each(|id| *id = self.own.get(&(file, *id)).copied().unwrap_or(*id));
        }
        if !self.renamed.is_empty() {
            symbols.iter_mut().for_each(|id| *id = self.renamed.get(id).copied().unwrap_or(*id));
        }
    }
}
