//! The export directive: one statement of an export, for every format.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use super::error::{Error, Problem, Result, problem};
use super::target::Format;
use super::words::spelled;

const SYNTAX: &str = "NAME[=SYMBOL][,@ORDINAL][,NONAME][,PRIVATE][,FORWARD=LIBRARY.NAME][,SINCE=V|,COMPAT=V]";

/// Which symbols an image exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExportScope {
    /// Exactly what directives name. All else stays inside, where it cannot be replaced and may be dropped.
    Listed,
    /// Those, and on ELF and Mach-O the visible symbols of native objects.
    Visible,
}

spelled!(ExportScope as "export scope" { Listed = "listed", Visible = "visible" });

/// Asks for a symbol to be offered to other images. Whether it is code or data follows from its definition.
///
/// [`Object::export`](crate::Object::export) and [`Link::export`](crate::Link::export) take one. It prints and parses
/// as `NAME[=SYMBOL][,@ORDINAL][,NONAME][,PRIVATE][,FORWARD=LIBRARY.NAME][,SINCE=V|,COMPAT=V]`.
///
/// ```
/// use downhaul::Export;
///
/// assert_eq!(Export::new("run").symbol("demo_run").ordinal(3), "run=demo_run,@3".parse()?);
/// assert_eq!(Export::new("nap").forward("kernel32", "Sleep").to_string(), "nap,FORWARD=kernel32.Sleep");
/// assert_eq!(Export::new("run").symbol("run_1").compat("DEMO_1.0"), "run=run_1,COMPAT=DEMO_1.0".parse()?);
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
    /// A list has many exports to each version, and they share it.
    pub(crate) version: Option<Arc<SymbolVersion>>,
    pub(crate) stated_at: StatedAt,
}

/// What `SINCE` or `COMPAT` says.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SymbolVersion {
    pub name: String,
    /// Whether the definition serves only the clients that were bound to this version, and new links pass it over.
    pub is_compat: bool,
}

impl SymbolVersion {
    pub fn new(name: impl Into<String>, is_compat: bool) -> Arc<Self> {
        Arc::new(Self { name: name.into(), is_compat })
    }

    /// Whether a version's name may hold this character. The rule is that of version scripts.
    pub fn allows(letter: char) -> bool {
        letter.is_alphanumeric() || matches!(letter, '_' | '.' | '$' | '-' | '+')
    }

    pub fn check(&self) -> Result<(), String> {
        if !self.name.is_empty() && self.name.chars().all(Self::allows) {
            return Ok(());
        }
        Err(format!("the version `{}` is not a name of letters, digits and `_.$-+`", self.name.escape_debug()))
    }
}

/// Where a directive stands, for messages. It is no part of the directive's meaning, so all compare equal.
#[derive(Clone, Debug, Default)]
pub struct StatedAt {
    pub file: Option<Arc<String>>,
    /// From 1. It is 0 in a file that is not a list.
    pub line: u32,
}

impl StatedAt {
    /// `FILE:LINE`, or `FILE`. `None` for a directive from the settings.
    pub fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(if self.line == 0 { file.to_string() } else { format!("{file}:{}", self.line) })
    }

    /// How an error names the export that is stated here, when its symbol is undefined.
    pub fn mention(&self, export: &str) -> String {
        format!("the export {export}{}", self.place().map(|place| format!(" in {place}")).unwrap_or_default())
    }

    pub fn error(&self, problem: Problem) -> Error {
        Error::export(match self.place() {
            Some(place) => problem.at(place),
            None => problem,
        })
    }
}

impl PartialEq for StatedAt {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for StatedAt {}

impl Hash for StatedAt {
    fn hash<H: Hasher>(&self, _: &mut H) {}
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
        Self::of(name.clone(), Exported::Symbol(name))
    }

    /// A directive with no attribute.
    pub(crate) fn of(name: String, source: Exported) -> Self {
        let stated_at = StatedAt::default();
        Self { name, source, ordinal: None, noname: false, private: false, version: None, stated_at }
    }

    /// Whether it exports a symbol under that symbol's own name.
    pub(crate) fn is_own_name(&self) -> bool {
        self.symbol_name() == Some(&self.name)
    }

    /// Whether a link for this format heeds it. Only ELF has room for a second definition of a name.
    pub(crate) fn applies_to(&self, format: Format) -> bool {
        format == Format::Elf || !self.is_compat()
    }

    pub(crate) fn is_compat(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_compat)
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

    /// Makes `version` its default version on ELF: the one that new clients are bound to. Other formats have none.
    ///
    /// A directive has one version, so this replaces any earlier one.
    pub fn since(self, version: impl Into<String>) -> Self {
        Self { version: Some(SymbolVersion::new(version, false)), ..self }
    }

    /// Makes it a further definition of its name on ELF, for the clients that were bound to `version`. Other formats
    /// leave the directive out.
    ///
    /// A directive has one version, so this replaces any earlier one.
    pub fn compat(self, version: impl Into<String>) -> Self {
        Self { version: Some(SymbolVersion::new(version, true)), ..self }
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
            self.version.as_ref().map_or(Ok(()), |version| version.check())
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
        let wrong = |problem: &str| Error::usage(problem!("the export `{text}`: {problem}", "write {SYNTAX}"));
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
                ("SINCE" | "COMPAT", _) if export.version.is_some() => return Err(wrong("it has two versions")),
                (word @ ("SINCE" | "COMPAT"), Some(name)) => {
                    let version = export.version.insert(SymbolVersion::new(name, word == "COMPAT"));
                    version.check().map_err(|problem| wrong(&problem))?;
                }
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
        f.write_str(if self.private { ",PRIVATE" } else { "" })?;
        let Some(version) = &self.version else { return Ok(()) };
        write!(f, ",{}={}", if version.is_compat { "COMPAT" } else { "SINCE" }, version.name)
    }
}

/// The version of a library's release: major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LibraryVersion(pub [u16; 3]);

impl LibraryVersion {
    /// `X[.Y[.Z]]`
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = [0; 3];
        for (index, digits) in text.split('.').enumerate() {
            *numbers.get_mut(index)? = digits.parse().ok().filter(|_| !digits.starts_with('+'))?;
        }
        Some(Self(numbers))
    }
}

impl FromStr for LibraryVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || problem!("--library-version {text} is malformed", "write X.Y or X.Y.Z, each from 0 to 65535");
        Self::parse(text).filter(|_| text.contains('.')).ok_or_else(|| Error::usage(wrong()))
    }
}
