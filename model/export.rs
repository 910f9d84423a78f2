//! The export directive: one statement of an export, for every format.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::error::{Error, Result, problem};

/// Asks for a symbol to be offered to other images. Whether it is code or data follows from its definition.
///
/// [`Object::export`](crate::Object::export) and [`Link::export`](crate::Link::export) take one. It prints and parses
/// as `NAME[=SYMBOL][,@ORDINAL][,NONAME][,PRIVATE][,FORWARD=LIBRARY.NAME]`.
///
/// ```
/// use downhaul::Export;
///
/// assert_eq!(Export::new("run").symbol("demo_run").ordinal(3), "run=demo_run,@3".parse()?);
/// assert_eq!(Export::new("nap").forward("kernel32", "Sleep").to_string(), "nap,FORWARD=kernel32.Sleep");
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Export {
    /// The name that clients see.
    pub(crate) name: String,
    pub(crate) source: Exported,
    pub(crate) ordinal: Option<u16>,
    pub(crate) noname: bool,
    pub(crate) private: bool,
}

/// What stands behind an exported name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exported {
    /// A symbol of this link, by its C name.
    Symbol(String),
    /// An export of another library, as `LIBRARY.NAME`.
    Forward(String),
}

impl Export {
    /// The symbol that is exported. `None` for a forwarder.
    pub(crate) fn symbol_name(&self) -> Option<&str> {
        match &self.source {
            Exported::Symbol(symbol) => Some(symbol),
            Exported::Forward(_) => None,
        }
    }

    /// Exports the symbol of this name. It is a C name: lowering adds Mach-O's underscore.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self { source: Exported::Symbol(name.clone()), name, ordinal: None, noname: false, private: false }
    }

    /// Makes the name stand for a symbol that has another.
    pub fn symbol(self, symbol: impl Into<String>) -> Self {
        Self { source: Exported::Symbol(symbol.into()), ..self }
    }

    /// Makes the name stand for an export of another library, which is given by its file name less the extension.
    /// Only PE and Mach-O can.
    pub fn forward(self, library: &str, name: &str) -> Self {
        Self { source: Exported::Forward(format!("{library}.{name}")), ..self }
    }

    /// Gives it a number in a DLL, from 1. Other formats have none.
    pub fn ordinal(self, ordinal: u16) -> Self {
        Self { ordinal: Some(ordinal), ..self }
    }

    /// Has a DLL export it by its [`ordinal`](Self::ordinal) alone.
    pub fn noname(self) -> Self {
        Self { noname: true, ..self }
    }

    /// Leaves it out of a DLL's import library.
    pub fn private(self) -> Self {
        Self { private: true, ..self }
    }

    /// Refuses what no format can state.
    pub(crate) fn check(&self) -> Result<(), String> {
        let (Exported::Symbol(source) | Exported::Forward(source)) = &self.source;
        if self.name.is_empty() || source.is_empty() {
            Err("a name is empty".into())
        } else if self.name.contains('\0') || source.contains('\0') {
            Err("a name holds a NUL, which no format can state".into())
        } else if self.ordinal == Some(0) {
            Err("ordinals start at 1".into())
        } else if matches!(self.source, Exported::Forward(_)) && !is_forwarder(source) {
            Err(format!("it forwards to {source:?}, which is not LIBRARY.NAME"))
        } else {
            Ok(())
        }
    }
}

/// Parses an ordinal, from 1 to 65535.
pub fn parse_ordinal(digits: &str) -> Result<u16, String> {
    let number = digits.parse().ok().or_else(|| super::text::c_number(digits)?.try_into().ok());
    number.filter(|&ordinal| ordinal != 0).ok_or_else(|| format!("the ordinal `{digits}` is not from 1 to 65535"))
}

/// Whether a forwarder's text names both a library and one of its exports.
pub fn is_forwarder(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(library, name)| !library.is_empty() && !name.is_empty())
}

super::words::as_text!(Export);

impl FromStr for Export {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = |problem: &str| {
            let syntax = "NAME[=SYMBOL][,@ORDINAL][,NONAME][,PRIVATE][,FORWARD=LIBRARY.NAME]";
            Error::usage(problem!("the export `{text}`: {problem}", "write {syntax}"))
        };
        let mut parts = text.split(',').map(str::trim);
        let head = parts.next().unwrap_or_default();
        let (name, symbol) = head.split_once('=').map_or((head, head), |(name, symbol)| (name.trim(), symbol.trim()));
        if name.is_empty() || symbol.is_empty() {
            return Err(wrong("a name is missing"));
        }
        let mut export = Self::new(name).symbol(symbol);
        for part in parts {
            let (key, value) = part.split_once('=').map_or((part, None), |(key, value)| (key, Some(value)));
            match (key.to_ascii_uppercase().as_str(), value) {
                ("NONAME", None) => export.noname = true,
                ("PRIVATE", None) => export.private = true,
                ("FORWARD", _) if head != name || matches!(export.source, Exported::Forward(_)) => {
                    return Err(wrong("it stands for two things"));
                }
                ("FORWARD", Some(to)) if is_forwarder(to) => export.source = Exported::Forward(to.into()),
                (_, None) if key.starts_with('@') && export.ordinal.is_none() => {
                    export.ordinal = Some(parse_ordinal(&key[1..]).map_err(|problem| wrong(&problem))?);
                }
                _ => return Err(wrong(&format!("`{part}` has no place in it"))),
            }
        }
        Ok(export)
    }
}

impl Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        match &self.source {
            Exported::Symbol(symbol) if *symbol == self.name => {}
            Exported::Symbol(symbol) => write!(f, "={symbol}")?,
            Exported::Forward(to) => write!(f, ",FORWARD={to}")?,
        }
        if let Some(ordinal) = self.ordinal {
            write!(f, ",@{ordinal}")?;
        }
        f.write_str(if self.noname { ",NONAME" } else { "" })?;
        f.write_str(if self.private { ",PRIVATE" } else { "" })
    }
}
