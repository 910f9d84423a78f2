//! The public way to ask about a finished library.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::carrier::{Carrier, is_carrier};
use super::delta::Delta;
use crate::exports::c::header;
use crate::files::{self, Mapping, Staged};
use crate::inspection::exports::debug_file::Search;
use crate::inspection::exports::image::Image;
use crate::inspection::json::{canonical, schema_name};
use crate::inspection::subject::Subject;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, Warning};
use crate::model::interface::{Exclusion, ExportKind, Surface};
use crate::model::names::printable;

/// What a library offers: its exports, their C header, and what has changed in them.
///
/// The library may be of any format, and from any linker. Each method reads it anew.
///
/// ```
/// # use downhaul::{Definition, Encoding, Link, Object, Type};
/// # let mut object = Object::new("linux-x86_64".parse()?);
/// # let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
/// # object.define(Definition::function("answer", [0xb8, 42, 0, 0, 0, 0xc3]).returns(int).export())?;
/// use downhaul::inspect::Interface;
///
/// let link = Link::shared("demo").object(object);
/// let old = Interface::bytes("old.so", link.run()?.bytes());
/// assert_eq!(old.exports()?.rows[0].name, "answer");
/// assert!(old.header()?.text.contains("int answer(void);"));
///
/// let new = Interface::bytes("new.so", link.export("reply=answer".parse()?).run()?.bytes());
/// assert_eq!(old.diff(&new)?.exports.added, ["reply"]);
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Interface {
    subject: Subject,
}

impl Interface {
    /// The interface of the library at a path.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { subject: Subject::new(path.into(), None) }
    }

    /// The interface of a library in memory, with the name that messages give it.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { subject: Subject::new(name.into().into(), Some(bytes.into())) }
    }

    /// Maps the library's file, in place of reading it.
    pub fn mapped(mut self, mapping: Mapping) -> Self {
        self.subject.mapping = Some(mapping);
        self
    }

    /// Lists what it exports. This needs no debug information.
    pub fn exports(&self) -> Result<Exports> {
        self.with_bytes(|file, bytes| {
            let mut offers = Image::read(file, bytes)?.offers;
            offers.dedup_by(|later, first| later.name == first.name);
            let rows = offers.into_iter().map(|offer| ExportRow {
                name: offer.name,
                kind: offer.kind,
                ordinal: offer.ordinal,
                forward: offer.forward,
            });
            Ok(Exports { schema: ExportsSchema::V1, rows: rows.collect() })
        })
    }

    /// Makes a C header from its DWARF. For a library at a path, that may lie in the file that `.gnu_debuglink` names.
    pub fn header(&self) -> Result<Header> {
        let (surface, debug_file) = self.surface()?;
        let inputs = self.subject.path_on_disk().map(PathBuf::from).into_iter().chain(debug_file).collect();
        let mut header = Header { inputs, ..Header::of(&surface) };
        let blind = |lack| {
            let problem = Problem::new("no export has a type in DWARF, so none is declared", lack);
            Warning::new(DiagnosticKind::DebugInfo, problem.at(self.name()))
        };
        header.warnings.extend(surface.lacks_types().map(blind));
        Ok(header)
    }

    /// Compares it with a newer library, which may be of another format.
    ///
    /// Both may instead be carriers, which are verified first.
    pub fn diff(&self, new: &Self) -> Result<Delta> {
        let is_carrier = |interface: &Self| interface.with_bytes(|_, bytes| Ok(is_carrier(bytes)));
        match (is_carrier(self)?, is_carrier(new)?) {
            (true, true) => Delta::of_carriers(&self.with_bytes(Carrier::open)?, &new.with_bytes(Carrier::open)?),
            (false, false) => Delta::of_libraries(&self.surface()?.0, &new.surface()?.0),
            (is_old, _) => {
                let (carrier, other) = if is_old { (self, new) } else { (new, self) };
                let message = Problem::new(
                    format!("it is not a carrier, as {} is", carrier.name()),
                    "name two carriers or two libraries",
                );
                Err(Error::input(other.name(), message))
            }
        }
    }

    /// With the path of its debug file, if that was read.
    fn surface(&self) -> Result<(Surface, Option<PathBuf>)> {
        let file = &self.name();
        self.subject.read(|bytes, store| {
            let (mut image, mut debug_file) = (Image::read(file, bytes)?, None);
            let library = self.subject.path_on_disk().zip(Some(store));
            match image.debug_link.as_ref().map(|link| link.find(library)).transpose()? {
                Some(Search::Found(path, bytes)) => {
                    image.join(&path.display().to_string(), bytes)?;
                    debug_file = Some(path.into());
                }
                Some(Search::Failed(lack)) => image.lack = Some(lack),
                None => {}
            }
            Ok((image.describe(file)?, debug_file))
        })
    }

    fn with_bytes<T>(&self, then: impl FnOnce(&str, &[u8]) -> Result<T>) -> Result<T> {
        self.subject.read(|bytes, _| then(&self.name(), bytes))
    }

    fn name(&self) -> String {
        self.subject.name.display().to_string()
    }
}

pub(super) fn surface(file: &str, bytes: &[u8]) -> Result<Surface> {
    Image::read(file, bytes)?.describe(file)
}

schema_name!(ExportsSchema = "downhaul.exports.v1");
schema_name!(HeaderSchema = "downhaul.c-header.v1");

/// What a library exports. It displays as a table.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Exports {
    schema: ExportsSchema,
    /// Every export, sorted by name.
    #[serde(rename = "exports")]
    pub rows: Vec<ExportRow>,
}

/// One export of a library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ExportRow {
    /// Its C name; or `@` and its ordinal, if it has no name.
    pub name: String,
    /// What stands behind it.
    pub kind: ExportKind,
    /// Its ordinal, if the library is a DLL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordinal: Option<u16>,
    /// What a forwarder stands for, as `LIBRARY.NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forward: Option<String>,
}

impl Exports {
    /// The list as canonical JSON, in the schema `downhaul.exports.v1`.
    pub fn to_json(&self) -> String {
        canonical(self)
    }
}

impl Display for Exports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_ordinals = self.rows.iter().any(|row| row.ordinal.is_some());
        writeln!(f, "KIND       {}NAME", if has_ordinals { "ORDINAL  " } else { "" })?;
        for ExportRow { name, kind, ordinal, forward } in &self.rows {
            let ordinal = ordinal.map(|ordinal| format!("{ordinal:<9}")).unwrap_or_default();
            let forward = forward.as_ref().map(|to| format!(" -> {}", printable(to))).unwrap_or_default();
            writeln!(f, "{kind:11}{ordinal}{}{forward}", printable(name))?;
        }
        Ok(())
    }
}

/// A C header for a library, and what became of each export.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Header {
    schema: HeaderSchema,
    /// The header itself: C11 that is also C++.
    #[serde(rename = "header")]
    pub text: String,
    /// Every export, sorted by name.
    #[serde(rename = "exports")]
    pub rows: Vec<HeaderRow>,
    /// The files that it was read from.
    #[serde(skip)]
    inputs: Vec<PathBuf>,
    #[serde(skip)]
    warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "snake_case")]
enum Status {
    Admitted,
    Excluded,
}

/// An export that is admitted with its prototype, or excluded with a reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HeaderRow {
    /// Its C name; or `@` and its ordinal, if it has no name.
    pub name: String,
    status: Status,
    /// The definition behind it, if the DWARF tells.
    pub symbol: Option<String>,
    /// Its declaration in the header, if it is admitted.
    pub prototype: Option<String>,
    /// Why it is excluded, if it is.
    pub reason: Option<Exclusion>,
}

impl Header {
    pub(super) fn of(surface: &Surface) -> Self {
        let header::Written { text, rows: verdicts, warnings } = header::write(surface);
        let rows = surface.exports.iter().zip(verdicts).map(|((offer, described), verdict)| HeaderRow {
            name: offer.name.clone(),
            status: if verdict.is_ok() { Status::Admitted } else { Status::Excluded },
            symbol: described.as_ref().map(|described| described.symbol.to_string()),
            reason: verdict.as_ref().err().copied(),
            prototype: verdict.ok(),
        });
        let warnings = warnings.into_iter().map(|it| Warning::new(DiagnosticKind::Export, it)).collect();
        Self { schema: HeaderSchema::V1, text, rows: rows.collect(), inputs: Vec::new(), warnings }
    }

    /// What the library left unsaid, and is worth checking against the source.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The text and the rows as canonical JSON, in the schema `downhaul.c-header.v1`.
    pub fn to_json(&self) -> String {
        canonical(self)
    }

    /// Writes the text to a file, which is replaced in one step. The library and its debug file are refused.
    pub fn write_to(&self, path: impl AsRef<Path>) -> Result<()> {
        let is_input = |path: &Path| self.inputs.iter().any(|input| files::is_same(input, path));
        files::commit(vec![Staged::whole(path.as_ref(), self.text.as_bytes(), false)?], is_input)
    }
}
