//! An export directive to and from its record, which neutral JSON and the section `.neutral` share.

use super::records;
use crate::model::export::{Export, Exported, SymbolVersion};

impl records::Export {
    pub fn of(export: &Export) -> Self {
        let (symbol, forward) = match export.source.clone() {
            Exported::Symbol(symbol) => (Some(symbol), None),
            Exported::Forward(forward) => (None, Some(forward)),
        };
        let name = (!export.is_own_name()).then(|| export.name.clone());
        let version = export.version.as_ref().map(|version| version.name.clone());
        let (since, compat) = if export.is_compat() { (None, version) } else { (version, None) };
        let &Export { ordinal, noname, private, .. } = export;
        Self { symbol, name, forward, ordinal, noname, private, since, compat }
    }

    pub fn directive(self) -> Result<Export, &'static str> {
        let Self { symbol, name, forward, ordinal, noname, private, since, compat } = self;
        let export = match (symbol, name, forward) {
            (Some(symbol), name, None) => Export::of(name.unwrap_or_else(|| symbol.clone()), Exported::Symbol(symbol)),
            (None, Some(name), Some(forward)) => Export::of(name, Exported::Forward(forward)),
            _ => return Err("give either symbol, or name and forward"),
        };
        let version = match (since, compat) {
            (Some(_), Some(_)) => return Err("give either since or compat"),
            (Some(name), None) => Some(SymbolVersion::new(name, false)),
            (None, name) => name.map(|name| SymbolVersion::new(name, true)),
        };
        Ok(Export { ordinal, noname, private, version, ..export })
    }
}
