//! Exports for formats whose objects can state them only through symbols.

use indexmap::IndexSet;

use crate::exports::directive;
use crate::model::error::{Error, Result};
use crate::model::export::{Export, Exported};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::Binding;
use crate::model::target::{Format, Kind};

/// Where an emitted object's exports go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportStyle {
    /// Into the object, in the format's own way, for any linker to read.
    Stated,
    /// Beside the object, as directives for downhaul's own link.
    Directed,
}

impl ExportStyle {
    /// For a link that makes this kind of output.
    pub fn of(kind: Kind) -> Self {
        if matches!(kind, Kind::Static | Kind::Object) { Self::Stated } else { Self::Directed }
    }

    /// The directives that go beside an ELF or Mach-O object.
    pub fn directives(self, object: &Object) -> Vec<Export> {
        let exports = if self == Self::Directed { &object.exports[..] } else { &[] };
        exports.iter().filter(|export| mere_symbol(object, export).is_none()).cloned().collect()
    }
}

/// An object's exports as symbols: the other definitions are hidden, and a renamed export is a second symbol.
///
/// A version, or an export that no symbol can stand for, is only in the object's record, which other linkers ignore.
pub struct Stated {
    /// By symbol: whether it is exported under its own name.
    pub visible: Vec<bool>,
    pub aliases: Vec<(String, SymbolId)>,
    /// The exported symbols that the object does not mention, and some other is to define.
    pub foreign: IndexSet<String>,
    exports: Vec<Export>,
}

impl Stated {
    /// With `Directed` exports, every definition is hidden, unless the object has its exports as symbols.
    pub fn new(object: &Object, style: ExportStyle, format: Format) -> Result<Self> {
        let (visible, (aliases, foreign, exports)) = (vec![false; object.symbols.len()], Default::default());
        let mut stated = Self { visible, aliases, foreign, exports };
        if style == ExportStyle::Stated {
            let exports = directive::merge_for(format, object.exports.clone())?;
            exports.iter().try_for_each(|export| stated.add(object, export, format))?;
            stated.exports = exports;
        }
        if object.exports_as_symbols {
            let symbols = object.exports.iter().filter_map(|export| mere_symbol(object, export));
            symbols.for_each(|id| stated.visible[id.index()] = true);
            stated.exports.retain(|export| mere_symbol(object, export).is_none());
        }
        Ok(stated)
    }

    /// The exports for the record section, which links need where a visible symbol is not exported by default.
    pub fn directives<'s>(&'s self, object: &'s Object) -> impl Iterator<Item = Export> + 's {
        self.exports.iter().map(|export| {
            // If another object's definition may win, export by the original name: an alias would keep the losing copy.
            let source = match aliased(object, export) {
                Some(id) if !may_give_way(object, id) => Exported::Symbol(export.name.clone()),
                _ => export.source.clone(),
            };
            Export { version: export.version.clone(), ..Export::of(export.name.clone(), source) }
        })
    }

    /// For a format with no versions: the exports that no symbol stands for, and those whose symbols another object may
    /// end up defining, since they are undefined, weak or in a COMDAT group.
    pub fn doubtful(object: &Object) -> impl Iterator<Item = Export> {
        let is_certain = |export: &Export| {
            let id = if export.is_own_name() { object.find(&export.name) } else { aliased(object, export) };
            id.is_some_and(|id| object.symbol(id).place.is_some() && !may_give_way(object, id))
        };
        object.exports.iter().filter(move |export| !export.is_compat() && !is_certain(export)).cloned()
    }

    fn add(&mut self, object: &Object, export: &Export, format: Format) -> Result<()> {
        let name = &export.name;
        match &export.source {
            Exported::Forward(_) if format == Format::Macho => {}
            Exported::Forward(to) => {
                return Err(Error::unsupported(format!(
                    "the export {name} forwards to {to}, and {format} has no forwarders"
                )));
            }
            Exported::Symbol(symbol) => match object.find(symbol) {
                None => _ = self.foreign.insert(symbol.clone()),
                Some(id) if name == symbol => self.visible[id.index()] |= !export.is_compat(),
                Some(_) => self.aliases.extend(aliased(object, export).map(|id| (name.clone(), id))),
            },
        }
        Ok(())
    }
}

/// The definition that an export only makes visible, with no directive for the link.
fn mere_symbol(object: &Object, export: &Export) -> Option<SymbolId> {
    if !object.exports_as_symbols || !export.is_own_name() || export.version.is_some() {
        return None;
    }
    let is_defined = |id: SymbolId| object.symbol(id).place.is_some() || object.equated(id).is_some();
    object.find(&export.name).filter(|&id| is_defined(id) && object.symbol(id).binding != Binding::Local)
}

/// The definition to which an export gives a second symbol, if it renames one and the new name is free.
fn aliased(object: &Object, export: &Export) -> Option<SymbolId> {
    let is_taken = || object.find(&export.name).is_some_and(|id| object.symbol(id).binding != Binding::Local);
    if export.is_own_name() || export.is_compat() || is_taken() {
        return None;
    }
    object.find(export.symbol_name()?).filter(|&id| object.symbol(id).place.is_some())
}

fn may_give_way(object: &Object, id: SymbolId) -> bool {
    let symbol = object.symbol(id);
    symbol.binding == Binding::Weak || symbol.place.is_some_and(|place| object.sections[place.section].comdat.is_some())
}
