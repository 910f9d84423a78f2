//! What a relocatable object cannot say in its format's own terms, in a section that only downhaul reads.
//!
//! No format's object names the library of an import, and most state an export only as a symbol that is not hidden.
//! The section keeps both through `-k object` and `-k static`. It holds lines of JSON, so that the sections of several
//! objects can be joined end to end by any linker's `-r`.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::imports::{Import, lower_import};
use crate::exports::directive;
use crate::model::error::{Error, Result, problem};
use crate::model::export::Export;
use crate::model::object::Object;
use crate::model::object::json::records;
use crate::model::object::symbol::{self, Library, SymbolKind};
use crate::model::target::Target;
use crate::model::words::is_default;

/// The section's name, which fits COFF's eight bytes. Mach-O spells it `__neutral`.
pub const SECTION: &str = ".neutral";

/// What one section says, for the target of the link that reads it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub imports: Vec<Import>,
    pub exports: Vec<Export>,
    /// Symbols in whose names `@` is a plain character, where ELF would take it to start a version.
    pub whole_names: Vec<String>,
    /// Whether the object's symbols are as visible as a compiler left them. Otherwise all but the exports were hidden.
    pub is_native: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    schema: Schema,
    imports: Vec<ImportRow>,
    exports: Vec<ExportRow>,
    whole_names: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    native: bool,
}

impl Line {
    fn encode(&self) -> Result<Vec<u8>> {
        if self.imports.is_empty() && self.exports.is_empty() && self.whole_names.is_empty() {
            return Ok(Vec::new());
        }
        let mut bytes = serde_json::to_vec(self).map_err(Error::internal)?;
        bytes.push(b'\n');
        Ok(bytes)
    }
}

#[derive(Serialize, Deserialize)]
enum Schema {
    #[serde(rename = "downhaul.record.v1")]
    V1,
}

/// The name, the kind, the library and the version.
type ImportRow = (String, SymbolKind, LibraryRow, Option<String>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LibraryRow {
    C,
    Math,
    Named(String),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum ExportRow {
    Plain(String),
    Whole(Box<records::Export>),
}

impl ExportRow {
    fn of(export: Export) -> Self {
        let has_attributes = export.ordinal.is_some() || export.noname || export.private || export.version.is_some();
        if export.is_own_name() && !has_attributes {
            Self::Plain(export.name)
        } else {
            Self::Whole(records::Export::of(&export).into())
        }
    }
}

impl Record {
    /// The section's bytes, with all the object's imports and these exports. Empty if there is nothing to record.
    pub fn encode(object: &Object, exports: impl IntoIterator<Item = Export>) -> Result<Vec<u8>> {
        let imports = object.symbols.iter().filter_map(|symbol| {
            let symbol::Import { library, version } = symbol.import.clone()?;
            let library = match library {
                Library::C => LibraryRow::C,
                Library::Math => LibraryRow::Math,
                Library::Named(name) => LibraryRow::Named(name),
            };
            Some((symbol.name.clone(), symbol.kind, library, version))
        });
        let exports: Vec<_> = exports.into_iter().collect();
        let names = object.symbols.iter().map(|symbol| &symbol.name).chain(exports.iter().map(|export| &export.name));
        let whole_names = names.filter(|name| name.contains('@')).cloned().collect();
        let exports = exports.into_iter().map(ExportRow::of).collect();
        Line { schema: Schema::V1, imports: imports.collect(), exports, whole_names, native: false }.encode()
    }

    /// The section's bytes for the directives of a link that joins objects.
    pub fn encode_joined(exports: impl Iterator<Item = Export>, native: bool) -> Result<Vec<u8>> {
        let exports = exports.map(ExportRow::of).collect();
        Line { schema: Schema::V1, imports: Vec::new(), exports, whole_names: Vec::new(), native }.encode()
    }

    /// Reads the section of this file.
    pub fn decode(file: impl Display, bytes: &[u8], target: Target) -> Result<Self> {
        let damaged = |problem: &dyn Display| {
            Error::input(&file, problem!("its section {SECTION} cannot be read ({problem})", "lower the object again"))
        };
        let (mut record, mut are_native) = (Self::default(), None);
        // A linker that joins sections may pad them with zeros.
        for line in bytes.split(|byte| matches!(byte, b'\n' | 0)).filter(|line| !line.is_empty()) {
            let line: Line = serde_json::from_slice(line).map_err(|error| damaged(&error))?;
            for (name, kind, library, version) in line.imports {
                let library = match library {
                    LibraryRow::C => Library::C,
                    LibraryRow::Math => Library::Math,
                    LibraryRow::Named(name) => Library::Named(name),
                };
                // Where the target has no such library, the name is an ordinary undefined symbol.
                record.imports.extend(lower_import(&name, kind, &symbol::Import { library, version }, target));
            }
            for export in line.exports {
                let export = match export {
                    ExportRow::Plain(name) => Export::new(name),
                    ExportRow::Whole(row) => row.directive().map_err(|problem| damaged(&problem))?,
                };
                export.check().map_err(|problem| damaged(&problem))?;
                record.exports.push(export);
            }
            record.whole_names.extend(line.whole_names);
            *are_native.get_or_insert(true) &= line.native;
        }
        record.is_native = are_native == Some(true);
        directive::note_object(&mut record.exports, &file);
        let is_wrong = |text: &String| text.is_empty() || text.contains('\0');
        if record.imports.iter().flat_map(|it| [&it.name, &it.library].into_iter().chain(&it.version)).any(is_wrong) {
            return Err(damaged(&"an import has a name that is empty or holds a NUL"));
        }
        Ok(record)
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;
    use crate::model::testing::assert_refused;

    #[test]
    fn joined_sections_are_read_for_the_target_of_the_last_link() -> Result<()> {
        let mut object = Object::new("linux-x86_64".parse()?);
        object.import(Library::Math, "cbrt", SymbolKind::Function)?;
        let exports = [
            Export::new("a,b=c"),
            Export::new("f@g").symbol("h").compat("V1"),
            Export::new("nap").forward("libc", "sleep"),
        ];
        let joined = [Record::encode(&object, [])?, vec![0; 3], Record::encode(&object, exports.clone())?].concat();
        let record = Record::decode("joined.o", &joined, "linux-x86_64-musl".parse()?)?;
        assert_eq!(record.imports.iter().map(|import| &*import.library).collect::<Vec<_>>(), ["libc.so"; 2]);
        assert_eq!((record.exports, record.whole_names), (exports.to_vec(), vec!["f@g".to_owned()]));
        assert_refused(Record::decode("cut.o", &joined[..20], "linux-x86_64".parse()?), 1, &["cut.o", SECTION]);
        Ok(())
    }
}
