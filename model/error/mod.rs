//! Why a link failed, or deserves a second look.

mod diagnostic;

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

pub(crate) use self::diagnostic::problem;
pub use self::diagnostic::{Diagnostic, DiagnosticKind, Problem, Warning};
use crate::model::names::printable;

/// The result of anything that downhaul does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed.
///
/// It displays as a whole message, which names the place and the way out. The wording is for people and may change,
/// so match on the variant, or take it apart with [`diagnostic`](Self::diagnostic). A message is safe to print:
/// what an input names has its control characters escaped.
///
/// ```
/// use downhaul::{Definition, Error, Link, Object, Reloc, SymbolKind};
///
/// let mut object = Object::new("darwin-x86_64".parse()?);
/// let absent = object.declare("absent", SymbolKind::Function)?;
/// object.define(Definition::function("main", [0xe9, 0, 0, 0, 0]).relocation(1, Reloc::Call, absent, 0))?;
/// match Link::executable("demo").object(object).run() {
///     Err(Error::Undefined { symbols, .. }) => assert_eq!(symbols, ["absent"]),
///     other => panic!("{other:?}"),
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings are wrong, or contradict each other.
    #[error("{message}")]
    #[non_exhaustive]
    Usage {
        /// What is wrong.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
    /// An input is missing, damaged, past a limit, or made for another target.
    #[error("{file}: {message}")]
    #[non_exhaustive]
    Input {
        /// The file, with the archive member or the line where there is one.
        file: String,
        /// What is wrong.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
    /// The records of a neutral object contradict each other.
    #[error("{place}: {message}")]
    #[non_exhaustive]
    Record {
        /// The function, variable or record at fault.
        place: String,
        /// What is wrong.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
    /// Nothing defines some symbols that the output needs.
    #[error("{message}")]
    #[non_exhaustive]
    Undefined {
        /// Their names as a neutral object gives them: C names or mangled ones, less Mach-O's underscore.
        symbols: Vec<String>,
        /// Where each is used.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
    /// Some symbols have two definitions, and neither gives way.
    #[error("{message}")]
    #[non_exhaustive]
    Duplicate {
        /// Their names as a neutral object gives them: C names or mangled ones, less Mach-O's underscore.
        symbols: Vec<String>,
        /// Where each is defined.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
    /// A reference cannot be expressed in this output.
    #[error("{site}: {message}")]
    #[non_exhaustive]
    Relocation {
        /// The object, the function and, where it is known, the source line.
        site: String,
        /// What is wrong, and what to recompile.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
    /// The request is valid, but downhaul does not support it.
    #[error("{message}")]
    #[non_exhaustive]
    Unsupported {
        /// What was asked for.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
    /// The machine refused a file, an allocation or a write.
    #[error("{}: {source}", printable(path.as_os_str().as_encoded_bytes()))]
    #[non_exhaustive]
    Io {
        /// The file; or, for memory or a caller's writer, what the message calls that.
        path: PathBuf,
        /// The system's answer.
        // Spelled so that it is not the error's `source()`, since the message has it already.
        r#source: io::Error,
    },
    /// A fault of downhaul's own.
    #[error("internal error: {message}; please report it")]
    #[non_exhaustive]
    Internal {
        /// What went wrong.
        message: String,
        #[doc(hidden)]
        parts: Box<Diagnostic>,
    },
}

impl Error {
    /// The status with which the `downhaul` program exits: 1 for a wrong request or input, 2 for what is not
    /// supported or a fault of its own, and 3 when the machine refused.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Unsupported { .. } | Self::Internal { .. } => 2,
            Self::Io { .. } => 3,
            _ => 1,
        }
    }

    /// Takes Mach-O's underscore off the symbols that a caller matches. The message keeps the linker's spelling.
    pub(crate) fn without_underscores(mut self) -> Self {
        if let Self::Undefined { symbols, .. } | Self::Duplicate { symbols, .. } = &mut self {
            symbols.iter_mut().filter(|name| name.starts_with('_')).for_each(|name| _ = name.remove(0));
        }
        self
    }

    /// Its kind, its place and its way out.
    pub fn diagnostic(&self) -> Diagnostic {
        match self {
            Self::Usage { parts, .. }
            | Self::Input { parts, .. }
            | Self::Record { parts, .. }
            | Self::Undefined { parts, .. }
            | Self::Duplicate { parts, .. }
            | Self::Relocation { parts, .. }
            | Self::Unsupported { parts, .. }
            | Self::Internal { parts, .. } => (**parts).clone(),
            Self::Io { path, source } => Problem::from(source).at(path.display()).of_kind(DiagnosticKind::Io),
        }
    }

    pub(crate) fn problem(&self) -> Problem {
        Problem::of(self.diagnostic())
    }

    /// The same kind of error, with its problem changed by `amend`. `Io` and `Internal` errors stay as they are.
    pub(crate) fn amended(self, amend: impl FnOnce(Problem) -> Problem) -> Self {
        let (kind, problem) = (self.diagnostic().kind, amend(self.problem()));
        match self {
            Self::Undefined { symbols, .. } | Self::Duplicate { symbols, .. } => Self::about(kind, symbols, problem),
            Self::Io { .. } | Self::Internal { .. } => self,
            _ => Self::new(kind, problem),
        }
    }

    /// Adds a file's name to an error about something inside it. `Input`'s `file` names one file, so an earlier place
    /// moves into the message.
    pub(crate) fn in_file(self, file: impl Display) -> Self {
        match self {
            Self::Usage { .. } | Self::Input { .. } => self.amended(|problem| problem.after("").at(file)),
            Self::Record { .. } | Self::Unsupported { .. } => self.amended(|problem| problem.at(file)),
            _ => self,
        }
    }

    /// This error, or an `Io` error if `cause` is a compressor's lack of memory. zstd reports that only in its message.
    pub(crate) fn unless_out_of_memory(self, cause: &io::Error) -> Self {
        if cause.kind() == io::ErrorKind::OutOfMemory || cause.to_string().starts_with("Allocation error") {
            return Self::Io { path: "a compressed section".into(), source: io::ErrorKind::OutOfMemory.into() };
        }
        self
    }

    pub(crate) fn new(kind: DiagnosticKind, problem: impl Into<Problem>) -> Self {
        Self::about(kind, Vec::new(), problem.into())
    }

    /// Picks the variant for a kind. A kind with no variant of its own becomes `Input` if it has a place, and else
    /// `Usage`.
    pub(crate) fn about(kind: DiagnosticKind, symbols: Vec<String>, problem: Problem) -> Self {
        let parts = Box::new(problem.of_kind(kind));
        let (whole, message) = (parts.to_string(), Diagnostic { place: None, ..(*parts).clone() }.to_string());
        match (kind, parts.place.clone()) {
            (DiagnosticKind::Undefined, _) => Self::Undefined { symbols, message: whole, parts },
            (DiagnosticKind::Duplicate, _) => Self::Duplicate { symbols, message: whole, parts },
            (DiagnosticKind::Unsupported, _) => Self::Unsupported { message: whole, parts },
            (DiagnosticKind::Internal, _) => Self::Internal { message: parts.problem.clone(), parts },
            (DiagnosticKind::Record, Some(place)) => Self::Record { place, message, parts },
            (DiagnosticKind::Relocation, Some(site)) => Self::Relocation { site, message, parts },
            (_, Some(file)) => Self::Input { file, message, parts },
            (_, None) => Self::Usage { message, parts },
        }
    }

    pub(crate) fn usage(problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Usage, problem)
    }

    pub(crate) fn limit(problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Limit, problem)
    }

    pub(crate) fn export(problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Export, problem)
    }

    pub(crate) fn placement(problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Placement, problem)
    }

    pub(crate) fn unsupported(problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Unsupported, problem)
    }

    pub(crate) fn input(file: impl Display, problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Input, problem.into().at(file))
    }

    /// An [`Error::Record`], for a package that builds neutral objects on a compiler's behalf and must refuse one.
    pub fn in_record(place: impl Display, problem: impl Display) -> Self {
        Self::record(place, problem.to_string())
    }

    pub(crate) fn record(place: impl Display, problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Record, problem.into().at(place))
    }

    pub(crate) fn relocation(site: impl Display, problem: impl Into<Problem>) -> Self {
        Self::new(DiagnosticKind::Relocation, problem.into().at(site))
    }

    pub(crate) fn internal(problem: impl Display) -> Self {
        Self::new(DiagnosticKind::Internal, Problem::new(problem, "please report it"))
    }
}
