//! The public way to ask about a finished library.

use std::path::PathBuf;

use super::carrier::{Carrier, is_carrier};
use super::delta::Delta;
use super::delta::gate::Gate;
use crate::files::Mapping;
use crate::inspection::exports::debug_file::{DebugLink, Search};
use crate::inspection::exports::image::Image;
use crate::inspection::exports::list::Exports;
use crate::inspection::exports::public::PublicFiles;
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
    debug_file: Option<Subject>,
    public: Vec<String>,
}

impl Interface {
    /// The interface of the library at a path.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { subject: Subject::new(path.into(), None), debug_file: None, public: Vec::new() }
    }

    /// The interface of a library in memory, with the name that messages give it.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { subject: Subject::new(name.into().into(), Some(bytes.into())), debug_file: None, public: Vec::new() }
    }

    /// Maps the library's file, in place of reading it.
    pub fn mapped(mut self, mapping: Mapping) -> Self {
        self.subject.mapping = Some(mapping);
        self
    }

    /// Names the library's debug file, PDB or `.dSYM` bundle, where it does not lie beside the library.
    ///
    /// Another build's is refused.
    pub fn debug_file(self, path: impl Into<PathBuf>) -> Self {
        Self { debug_file: Some(Subject::new(path.into(), None)), ..self }
    }

    /// Like [`debug_file`](Self::debug_file), for a file in memory, with the name that messages give it. Of a bundle,
    /// give the file that holds the DWARF.
    pub fn debug_bytes(self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { debug_file: Some(Subject::new(name.into().into(), Some(bytes.into()))), ..self }
    }

    /// Names public source files, by a glob of their paths or names. It may be called several times.
    ///
    /// The structs and typedefs of the library's other files are then private, and the types and constants of the
    /// public ones belong to the interface. A comparison applies the globs of either library to both.
    pub fn public(mut self, glob: impl Into<String>) -> Self {
        self.public.push(glob.into());
        self
    }

    /// Lists what it exports. This needs no debug information.
    pub fn exports(&self) -> Result<Exports> {
        self.with_bytes(|file, bytes| {
            Image::read(file, bytes).map(|image| Exports::of(image.exports, image.identity.timing))
        })
    }

    /// Makes a C header from its debug information. For a library at a path, that may lie in a debug file or a PDB
    /// beside it, or in the objects of a debug map.
    pub fn header(&self) -> Result<Header> {
        let public = PublicFiles::new(&self.public);
        let (surface, inputs) = self.surface(public.as_ref())?;
        public.iter().try_for_each(|public| public.check(&[(&self.name(), &surface)]))?;
        let mut header = Header::of(&surface);
        header.inputs = inputs;
        let blind = |lack| {
            let problem = Problem::new("no export has a type in DWARF, so none is declared", lack);
            Warning::new(DiagnosticKind::DebugInfo, problem.at(self.name()))
        };
        header.warnings.extend(surface.lacks_types().map(blind));
        header.warnings.extend(surface.gap.map(|gap| Warning::new(DiagnosticKind::DebugInfo, gap)));
        Ok(header)
    }

    /// Compares it with a newer library, which may be of another format.
    ///
    /// Both may instead be carriers, which are verified first.
    pub fn diff(&self, new: &Self) -> Result<Delta> {
        self.diff_with(new, &Gate::new())
    }

    /// Compares it with a newer library as [`diff`](Self::diff) does, and judges the differences on a gate's terms.
    pub fn diff_with(&self, new: &Self, gate: &Gate) -> Result<Delta> {
        let (public, accepted) = (PublicFiles::new(self.public.iter().chain(&new.public)), gate.accepted()?);
        let public = public.as_ref();
        let compare = |a: Surface, b: Surface| {
            public.iter().try_for_each(|public| public.check(&[(&self.name(), &a), (&new.name(), &b)]))?;
            Delta::of_libraries(&a, &b, gate, &accepted)
        };
        let is_carrier = |interface: &Self| interface.with_bytes(|_, bytes| Ok(is_carrier(bytes)));
        match (is_carrier(self)?, is_carrier(new)?) {
            (true, true) if self.debug_file.is_some() || new.debug_file.is_some() => {
                Err(Error::usage(problem!("a carrier holds its own debug file", "leave out --debug-file")))
            }
            (true, true) => {
                let (old, new) = (self.with_bytes(Carrier::open)?, new.with_bytes(Carrier::open)?);
                Ok(compare(old.surface(public)?, new.surface(public)?)?.with_carriers(&old, &new))
            }
            (false, false) => {
                let (old, new) = rayon::join(|| self.surface(public), || new.surface(public));
                compare(old?.0, new?.0)
            }
            (is_old, _) => {
                let (carrier, other) = if is_old { (self.name(), new.name()) } else { (new.name(), self.name()) };
                let problem = problem!("it is not a carrier, as {carrier} is", "name two carriers or two libraries");
                Err(Error::input(other, problem))
            }
        }
    }

    /// The library's exports with their types, and the paths of the files that were read.
    fn surface(&self, public: Option<&PublicFiles>) -> Result<(Surface, Vec<PathBuf>)> {
        let file = &self.name();
        self.subject.read(|bytes, store| {
            let mut image = Image::read(file, bytes)?;
            let library = self.subject.path_on_disk().zip(Some(store));
            let search = match &self.debug_file {
                Some(stated) => Search::Found(DebugLink::read(bytes).open(file, stated, store)?),
                None => DebugLink::read(bytes).find(library, image.has_dwarf())?,
            };
            match search {
                Search::Found((path, bytes)) => image.join(&path.display().to_string(), bytes)?,
                Search::Failed(lack) => image.lack = Some(lack),
                Search::Needless => {}
            }
            if let Some(map) = image.debug_map.take() {
                image.objects = map.follow(library);
            }
            Ok((image.describe(file, public)?, store.paths().into_iter().map(PathBuf::from).collect()))
        })
    }

    fn with_bytes<T>(&self, then: impl FnOnce(&str, &[u8]) -> Result<T>) -> Result<T> {
        self.subject.read(|bytes, _| then(&self.name(), bytes))
    }

    fn name(&self) -> String {
        self.subject.name.display().to_string()
    }
}
