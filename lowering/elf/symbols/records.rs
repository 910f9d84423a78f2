//! Reads the `.neutral` sections of objects that were lowered earlier, by `-k object` or `-k static`.

use foldhash::{HashMap, HashSet};
use object::elf;

use super::directives::Directed;
use super::program::Program;
use crate::exports::directive;
use crate::exports::version_script::Assignment;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::{Place, Symbol};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::neutral::Import;
use crate::lowering::neutral::record::Record;
use crate::model::error::Result;
use crate::model::export::{Export, Exported};

/// Each record, with its object's place in the program.
pub struct Records(Vec<(usize, Record)>);

impl Records {
    pub fn read(job: &Job<'_>, program: &Program<'_>) -> Result<Self> {
        // An object lowered in this link has handed over its imports and exports directly, and -r only copies records.
        let is_read = |object: &Object<'_>| object.file.origin != Origin::Neutral && !program.shape.relocatable;
        let objects = program.objects.iter().enumerate().filter(|(_, object)| is_read(object));
        let found = objects.filter_map(|(at, object)| Some((at, object.file, object.record?)));
        let records = found.map(|(at, file, bytes)| Ok((at, Record::decode(file, bytes, job.target)?)));
        Ok(Self(records.collect::<Result<_>>()?))
    }

    pub fn imports(&self) -> impl Iterator<Item = &Import> {
        self.0.iter().flat_map(|(_, record)| &record.imports)
    }

    /// Marks the objects as neutral in origin, and adds their recorded exports to the link's.
    ///
    /// Other linkers see these exports as visible symbols, so `--exclude-libs` and version scripts hide them here too.
    /// An export with a version is no more hidden by a script's `local: *` than one in a `.def` file is.
    pub fn adopt(
        self,
        job: &Job<'_>,
        names: &Names<'_>,
        objects: &mut [Object<'_>],
        exports: &mut Vec<Export>,
    ) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (script, mut aliases) = (job.version_script()?, HashSet::default());
        for (at, record) in self.0 {
            let file = &mut objects[at].file;
            if record.is_native {
                aliases.extend(record.exports.iter().filter_map(rename));
            } else {
                file.origin = Origin::Neutral;
            }
            if !file.is_member_of(&job.plan.excluded_archives) {
                // objcopy may have renamed a symbol since, or made it local.
                let is_global =
                    |export: &Export| export.symbol_name().is_some_and(|it| names.find(it.as_bytes()).is_some());
                let is_visible = |export: &Export| {
                    export.version.is_some() || script.assign(export.name.as_bytes()) != Some(Assignment::Local)
                };
                exports.extend(record.exports.into_iter().filter(|export| is_global(export) && is_visible(export)));
            }
        }
        // Among a native object's visible symbols, a rename is already an alias, which has to be the export.
        for export in exports.iter_mut().filter(|it| rename(it).is_some_and(|it| aliases.contains(&it))) {
            export.source = Exported::Symbol(export.name.clone());
        }
        *exports = directive::merge(std::mem::take(exports))?;
        Ok(())
    }
}

/// The name and the symbol of a directive that a relocatable object states as an alias.
fn rename(export: &Export) -> Option<(String, String)> {
    let symbol = export.symbol_name().filter(|_| !export.is_own_name() && !export.is_compat())?;
    Some((export.name.clone(), symbol.into()))
}

/// For other linkers, a renamed export is emitted as an alias symbol, which keeps pointing at a weak definition even if
/// that is overridden. So this hides each such alias, and redirects its uses to the symbol that the directive names.
pub fn retire_second_symbols(
    directed: &[Directed<'_, '_>],
    names: &Names<'_>,
    globals: &mut [Symbol],
    objects: &mut [Object<'_>],
) {
    let is_neutral = |object: &Object<'_>| object.file.origin == Origin::Neutral;
    let is_second = |id: &SymbolId| {
        let symbol = globals[id.index()];
        symbol.visibility() == elf::STV_DEFAULT
            && matches!(symbol.place, Place::Atom(home) if is_neutral(&objects[home.object.index()]))
    };
    let renamed = directed.iter().filter(|it| it.is_renamed && !it.is_compat);
    let sources: HashMap<_, _> =
        renamed.filter_map(|it| Some((names.find(it.name).filter(is_second)?, it.symbol))).collect();
    sources.keys().for_each(|second| globals[second.index()].set_visibility(elf::STV_HIDDEN));
    for object in objects.iter_mut().filter(|object| !sources.is_empty() && is_neutral(object)) {
        object.ids.iter_mut().for_each(|id| *id = sources.get(id).copied().unwrap_or(*id));
    }
}
