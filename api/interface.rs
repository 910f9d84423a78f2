//! The public way to ask about a finished library.

use std::path::PathBuf;

use super::carrier::{Carrier, is_carrier};
use super::delta::Delta;
use crate::files::Mapping;
use crate::inspection::exports::debug_file::Search;
use crate::inspection::exports::image::Image;
use crate::inspection::exports::list::Exports;
use crate::inspection::header::Header;
use crate::inspection::subject::Subject;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, Warning, problem};
use crate::model::interface::Surface;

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
        self.with_bytes(|file, bytes| Ok(Exports::of(Image::read(file, bytes)?.exports)))
    }

    /// Makes a C header from its DWARF. For a library at a path, that may lie in the file that `.gnu_debuglink` names.
    pub fn header(&self) -> Result<Header> {
        let (surface, debug_file) = self.surface()?;
        let mut header = Header::of(&surface);
        header.inputs.extend(self.subject.path_on_disk().map(PathBuf::from).into_iter().chain(debug_file));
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
                let (carrier, other) = if is_old { (self.name(), new.name()) } else { (new.name(), self.name()) };
                let problem = problem!("it is not a carrier, as {carrier} is", "name two carriers or two libraries");
                Err(Error::input(other, problem))
            }
        }
    }

    /// The library's exports with their types, and the path of its separate debug file if one was read.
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
