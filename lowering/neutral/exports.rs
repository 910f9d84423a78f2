//! Exports for formats whose objects can state them only through symbols.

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
}

/// An object's exports as symbols: the other definitions are hidden, and a renamed export is a second symbol.
pub struct Stated {
    /// By symbol: whether it is exported under its own name.
    pub visible: Vec<bool>,
    pub aliases: Vec<(String, SymbolId)>,
    /// Exports that some other object is to define.
    pub foreign: Vec<String>,
}

impl Stated {
    /// With `Directed` exports, every definition is hidden.
    pub fn new(object: &Object, style: ExportStyle, format: Format) -> Result<Self> {
        let mut stated = Self { visible: vec![false; object.symbols.len()], aliases: Vec::new(), foreign: Vec::new() };
        if style == ExportStyle::Stated {
            directive::merge(object.exports.clone())?
                .into_iter()
                .try_for_each(|export| stated.add(object, export, format))?;
        }
        Ok(stated)
    }

    /// The exports for the record section, which links need where a visible symbol is not exported by default.
    pub fn directives<'s>(&'s self, object: &'s Object) -> impl Iterator<Item = Export> + 's {
        let own = object.symbols().filter(|(id, _)| self.visible[id.index()]).map(|(_, symbol)| &symbol.name);
        // If another object's definition may win, export by the original name: an alias would keep the losing copy.
        let renamed = self.aliases.iter().map(|(name, id)| match may_give_way(object, *id) {
            true => Export::new(name).symbol(&object.symbol(*id).name),
            false => Export::new(name),
        });
        own.map(Export::new).chain(renamed).chain(self.foreign.iter().map(Export::new))
    }

    /// The exports whose symbols another object may end up defining: undefined, weak or in a COMDAT group.
    pub fn doubtful(object: &Object) -> impl Iterator<Item = Export> {
        let is_certain = |id| object.symbol(id).place.is_some() && !may_give_way(object, id);
        let exports = object.exports.iter();
        exports.filter(move |it| !it.symbol_name().and_then(|name| object.find(name)).is_some_and(is_certain)).cloned()
    }

    fn add(&mut self, object: &Object, Export { name, source, .. }: Export, format: Format) -> Result<()> {
        let cannot =
            |why: String| Error::unsupported(format!("the export {name} {why}, which no {format} object can state"));
        let symbol = match source {
            Exported::Symbol(symbol) => symbol,
            Exported::Forward(to) => return Err(cannot(format!("is a forwarder to {to}"))),
        };
        match object.find(&symbol) {
            Some(id) if name == symbol => self.visible[id.index()] = true,
            None if name == symbol => self.foreign.push(name),
            Some(id) if object.symbol(id).place.is_some() => {
                if object.find(&name).is_some_and(|other| object.symbol(other).binding != Binding::Local) {
                    return Err(cannot(format!("stands for {symbol} beside a symbol of its own name")));
                }
                self.aliases.push((name, id));
            }
            _ => return Err(cannot(format!("renames another object's {symbol}"))),
        }
        Ok(())
    }
}

fn may_give_way(object: &Object, id: SymbolId) -> bool {
    let symbol = object.symbol(id);
    symbol.binding == Binding::Weak || symbol.place.is_some_and(|place| object.sections[place.section].comdat.is_some())
}
