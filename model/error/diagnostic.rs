//! What an error and a warning have in common: a kind, a place, a problem and a way out.

use std::fmt::{self, Display};

use crate::model::names::printable;

/// An error or a warning in parts, for a caller that sorts them or shows them in its own way.
///
/// It displays as the whole message. Control characters in its texts are escaped, so that no name from an input can
/// steer a terminal.
///
/// ```
/// use downhaul::{DiagnosticKind, Link};
///
/// let link = Link::shared("demo").target("linux-x86_64".parse()?).bytes("demo.o", []);
/// let diagnostic = link.run().unwrap_err().diagnostic();
/// assert_eq!((diagnostic.kind, diagnostic.place.as_deref()), (DiagnosticKind::Input, Some("demo.o")));
/// assert_eq!(diagnostic.problem, "it is empty");
/// assert_eq!(diagnostic.way_out.as_deref(), Some("make it again, or leave it out"));
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Diagnostic {
    /// What it is about.
    pub kind: DiagnosticKind,
    /// The file, record or site at fault, if it is one alone.
    pub place: Option<String>,
    /// What is wrong. A list of symbols takes several lines.
    pub problem: String,
    /// What to do about it.
    pub way_out: Option<String>,
}

/// What a [`Diagnostic`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiagnosticKind {
    /// The settings are wrong, or contradict each other.
    Usage,
    /// A setting or an input changes nothing in this link.
    NoEffect,
    /// An input is missing, damaged or made for another target, or has a warning of its own.
    Input,
    /// The records of a neutral object cannot be true.
    Record,
    /// The link or its output would pass a limit of the format's, or of downhaul's.
    Limit,
    /// Nothing defines a symbol.
    Undefined,
    /// A symbol has several definitions.
    Duplicate,
    /// An export cannot be as it is stated, or described.
    Export,
    /// A reference cannot be expressed in this output.
    Relocation,
    /// A section cannot lie where it has to.
    Placement,
    /// The output may not load, start or stop as it should.
    Loading,
    /// The output lacks a protection, such as a stack that is not executable.
    Hardening,
    /// The constant-time mark or mode is not what it seems meant to be.
    ConstantTime,
    /// A debugger or a tracer will miss something.
    DebugInfo,
    /// The request is valid, but downhaul does not support it.
    Unsupported,
    /// The machine refused a file, an allocation or a write.
    Io,
    /// A fault of downhaul's own.
    Internal,
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.problem.contains('\n') { "\n" } else { "; " };
        self.place.iter().try_for_each(|place| write!(f, "{place}: "))?;
        f.write_str(&self.problem)?;
        self.way_out.iter().try_for_each(|way_out| write!(f, "{separator}{way_out}"))
    }
}

/// A diagnostic whose kind is not yet known: `Error::new` or `Warning::new` supplies that. Plain text converts to one
/// with no way out.
///
/// It does not display, so that its parts cannot be run together by accident.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(Box<Diagnostic>);

/// `problem!("{name} has two ordinals", "keep one")`: what is wrong and the way out, each as for `format!`.
macro_rules! problem {
    ($what:literal, $way_out:literal $(,)?) => {
        $crate::model::error::Problem::new(format_args!($what), format_args!($way_out))
    };
}
pub(crate) use problem;

impl Problem {
    pub fn new(what: impl Display, way_out: impl Display) -> Self {
        Self::from(what).way_out(way_out)
    }

    /// A problem that takes several lines. The kind that it holds means nothing until `of_kind` replaces it.
    pub fn lines(lines: impl IntoIterator<Item = impl Display>) -> Self {
        let problem = lines.into_iter().map(escaped).collect::<Vec<_>>().join("\n");
        Self(Diagnostic { kind: DiagnosticKind::Usage, place: None, problem, way_out: None }.into())
    }

    pub fn way_out(mut self, way_out: impl Display) -> Self {
        self.0.way_out = Some(escaped(way_out));
        self
    }

    /// Sets the place. An earlier place is kept after it, as in `a.o: .text`.
    pub fn at(mut self, place: impl Display) -> Self {
        let inner = self.0.place.take().map(|inner| format!(": {inner}")).unwrap_or_default();
        self.0.place = Some(escaped(place) + &inner);
        self
    }

    /// Prefixes `start` to the message. Any place moves into the message, after `start`.
    pub fn after(mut self, start: impl Display) -> Self {
        let place = self.0.place.take().map(|place| place + ": ").unwrap_or_default();
        self.0.problem.insert_str(0, &(escaped(start) + &place));
        self
    }

    /// Adds a last line to the message: to the way out, if there is one.
    pub fn and(mut self, line: impl Display) -> Self {
        *self.0.way_out.as_mut().unwrap_or(&mut self.0.problem) += &format!("\n{}", escaped(line));
        self
    }

    pub fn of_kind(self, kind: DiagnosticKind) -> Diagnostic {
        Diagnostic { kind, ..*self.0 }
    }

    /// Turns a diagnostic back into a problem, so that it can be amended.
    pub fn of(diagnostic: Diagnostic) -> Self {
        Self(diagnostic.into())
    }

    /// The whole message, for a caller that can pass on only a string.
    pub fn into_text(self) -> String {
        self.0.to_string()
    }
}

impl<T: Display> From<T> for Problem {
    fn from(what: T) -> Self {
        Self::lines([what])
    }
}

/// Every text passes through here, so that no name in it can steer a terminal or pass for a line of its own.
fn escaped(text: impl Display) -> String {
    printable(text.to_string())
}

/// Something that a link did as asked, but that may not be what was meant. It displays as its message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    diagnostic: Diagnostic,
}

impl Warning {
    pub(crate) fn new(kind: DiagnosticKind, problem: impl Into<Problem>) -> Self {
        Self { diagnostic: problem.into().of_kind(kind) }
    }

    /// Its kind, its place and its way out.
    pub fn diagnostic(&self) -> &Diagnostic {
        &self.diagnostic
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(f)
    }
}
