//! Why a link failed, or deserves a second look.

use std::fmt::{self, Display};
use std::io;
use std::path::PathBuf;

/// The result of anything that downhaul does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. The text of each names the place and the way out.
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
        /// Their names, as the objects spell them.
        symbols: Vec<String>,
        /// Where each is used.
        message: String,
    },
    /// Some symbols have two definitions, and neither gives way.
    #[error("{message}")]
    #[non_exhaustive]
    Duplicate {
        /// Their names, as the objects spell them.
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
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's answer.
        source: io::Error,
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

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::Usage { message: message.to_string() }
    }

    pub(crate) fn input(file: impl Display, message: impl Display) -> Self {
        Self::Input { file: file.to_string(), message: message.to_string() }
    }

    pub(crate) fn record(place: impl Display, message: impl Display) -> Self {
        Self::Record { place: place.to_string(), message: message.to_string() }
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::Unsupported { message: message.to_string() }
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::Internal { message: message.to_string() }
    }
}

/// Something that a link did as asked, but that may not be what was meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    message: String,
}

impl Warning {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string() }
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
