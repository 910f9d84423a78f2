//! Why a link failed, or deserves a second look.

use std::fmt::{self, Display};
use std::io;
use std::path::PathBuf;

use super::names::printable;

/// The result of anything that downhaul does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed.
///
/// It displays as a whole message, which names the place and the way out. The wording is for people and may change,
/// so match on the variant. A message is safe to print: what an input names has its control characters escaped.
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
    },
    /// An input is missing, damaged, past a limit, or made for another target.
    #[error("{file}: {message}")]
    #[non_exhaustive]
    Input {
        /// The file, with the archive member or the line where there is one.
        file: String,
        /// What is wrong.
        message: String,
    },
    /// The records of a neutral object contradict each other.
    #[error("{place}: {message}")]
    #[non_exhaustive]
    Record {
        /// The function, variable or record at fault.
        place: String,
        /// What is wrong.
        message: String,
    },
    /// Nothing defines some symbols that the output needs.
    #[error("{message}")]
    #[non_exhaustive]
    Undefined {
        /// Their names as a neutral object gives them: C names or mangled ones, less Mach-O's underscore.
        symbols: Vec<String>,
        /// Where each is used.
        message: String,
    },
    /// Some symbols have two definitions, and neither gives way.
    #[error("{message}")]
    #[non_exhaustive]
    Duplicate {
        /// Their names as a neutral object gives them: C names or mangled ones, less Mach-O's underscore.
        symbols: Vec<String>,
        /// Where each is defined.
        message: String,
    },
    /// A reference cannot be expressed in this output.
    #[error("{site}: {message}")]
    #[non_exhaustive]
    Relocation {
        /// The object, the function and, where it is known, the source line.
        site: String,
        /// What is wrong, and what to recompile.
        message: String,
    },
    /// The request is valid, but downhaul does not build it.
    #[error("{message}")]
    #[non_exhaustive]
    Unsupported {
        /// What was asked for.
        message: String,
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
    },
}

impl Error {
    /// The status with which the `downhaul` program exits: 1 for a wrong request or input, 2 for what is not
    /// built or a fault of its own, and 3 when the machine refused.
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

    /// Escapes whatever was put into a message after it was made, or without the functions below.
    pub(crate) fn escaped(mut self) -> Self {
        match &mut self {
            Self::Relocation { site, message } => (*site, *message) = (line(&site), line(&message)),
            Self::Usage { message }
            | Self::Input { message, .. }
            | Self::Record { message, .. }
            | Self::Undefined { message, .. }
            | Self::Duplicate { message, .. }
            | Self::Unsupported { message }
            | Self::Internal { message } => *message = lines(message.split('\n')),
            Self::Io { .. } => {}
        }
        self
    }

    /// This error, unless its cause is that a compressor ran out of memory. zstd says so only in words.
    pub(crate) fn unless_out_of_memory(self, cause: &io::Error) -> Self {
        if cause.kind() == io::ErrorKind::OutOfMemory || cause.to_string().starts_with("Allocation error") {
            return Self::Io { path: "a compressed section".into(), source: io::ErrorKind::OutOfMemory.into() };
        }
        self
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::Usage { message: line(message) }
    }

    pub(crate) fn input(file: impl Display, message: impl Display) -> Self {
        Self::Input { file: line(file), message: line(message) }
    }

    pub(crate) fn record(place: impl Display, message: impl Display) -> Self {
        Self::Record { place: line(place), message: line(message) }
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::Unsupported { message: line(message) }
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::Internal { message: line(message) }
    }
}

/// Every message passes through here, so that no name in it can steer a terminal or pass for a line of its own.
fn line(text: impl Display) -> String {
    printable(text.to_string())
}

fn lines(lines: impl IntoIterator<Item = impl Display>) -> String {
    lines.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Something that a link did as asked, but that may not be what was meant. It displays as its message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    message: String,
}

impl Warning {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: line(message) }
    }

    pub(crate) fn lines(all: impl IntoIterator<Item = impl Display>) -> Self {
        Self { message: lines(all) }
    }
}

/// What a link can warn of. Plain text is one line; an error or a warning keeps the lines that it has.
pub(crate) trait IntoWarning: Display + Sized {
    fn into_warning(self) -> Warning {
        Warning::new(self)
    }
}

impl IntoWarning for &str {}
impl IntoWarning for String {}
impl IntoWarning for &String {}
impl IntoWarning for fmt::Arguments<'_> {}

impl IntoWarning for Error {
    fn into_warning(self) -> Warning {
        Warning { message: self.escaped().to_string() }
    }
}

impl IntoWarning for Warning {
    fn into_warning(self) -> Warning {
        self
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
