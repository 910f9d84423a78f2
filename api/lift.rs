//! From a compiler's object to a neutral one.

use std::path::{Path, PathBuf};

use super::link::Link;
use crate::files::{self, Mapping, Staged};
use crate::inspection::lift::lift;
use crate::inspection::subject::Subject;
use crate::model::error::{Error, Result, Warning};
use crate::model::names::printable;
use crate::model::object::Object;
use crate::model::target::{Kind, Target};

/// A relocatable ELF, COFF, Mach-O or wasm object, to turn into a neutral one that behaves and debugs the same.
///
/// ```
/// # use downhaul::{Definition, Kind, Link, Object};
/// # let mut object = Object::new("linux-x86_64".parse()?);
/// # object.define(Definition::function("answer", [0xb8, 42, 0, 0, 0, 0xc3]).export())?;
/// # let native = Link::named("answer", Kind::Object).object(object).run()?;
/// use downhaul::inspect::Lift;
///
/// let lifted = Lift::bytes("answer.o", native.bytes()).to("windows-x86_64".parse()?).run()?;
/// assert!(lifted.warnings().is_empty() && lifted.object().to_json()?.contains("answer"));
/// assert!(Link::shared("answer").object(lifted.into_object()).run()?.bytes().starts_with(b"MZ"));
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Lift {
    subject: Subject,
    to: Option<Target>,
}

impl Lift {
    /// The object at a path.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { subject: Subject::new(path.into(), None), to: None }
    }

    /// An object in memory, with the name that errors and warnings give it.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { subject: Subject::new(name.into().into(), Some(bytes.into())), to: None }
    }

    /// Makes the neutral object for another system on the same architecture. The code keeps its calling conventions.
    pub fn to(self, target: Target) -> Self {
        Self { to: Some(target), ..self }
    }

    /// Maps the file, in place of reading it.
    pub fn mapped(mut self, mapping: Mapping) -> Self {
        self.subject.mapping = Some(mapping);
        self
    }

    /// Reads the object. What would change the program and cannot be stated is [`Error::Unsupported`].
    pub fn run(&self) -> Result<Lifted> {
        let name = printable(self.subject.name.as_os_str().as_encoded_bytes());
        let (object, warnings) = self.subject.read(|bytes, _| lift(&name, bytes, self.to))?;
        if let Some(to) = self.to {
            // Only lowering knows all that a format cannot hold.
            let lowered = Link::named("lifted", Kind::Object).target(to).object(object.clone()).run();
            lowered.map_err(|error| match error {
                Error::Io { .. } | Error::Internal { .. } => error,
                _ => Error::unsupported(error.problem().after(format_args!("it cannot be lifted to {to}: ")).at(&name)),
            })?;
        }
        Ok(Lifted { object, warnings, input: self.subject.path_on_disk().map(Path::to_owned) })
    }
}

/// A neutral object that was lifted, and what it leaves out.
#[derive(Clone, Debug)]
pub struct Lifted {
    object: Object,
    warnings: Vec<Warning>,
    input: Option<PathBuf>,
}

impl Lifted {
    /// The neutral object.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// The neutral object, to add to or to link. Unless the lift was given a target, the link has to name one.
    pub fn into_object(self) -> Object {
        self.object
    }

    /// One for each kind of thing that was left out, with its count. None of those changes what the program does.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Writes the object as JSON to a file, which is replaced in one step. The file that was lifted is refused.
    pub fn write_to(&self, path: impl AsRef<Path>) -> Result<()> {
        let is_input = |path: &Path| self.input.as_ref().is_some_and(|input| files::is_same(input, path));
        files::commit(vec![Staged::whole(path.as_ref(), self.object.to_json()?.as_bytes(), false)?], is_input)
    }
}
