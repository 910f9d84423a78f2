//! Compilation units and line records.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::words::{is_default, spelled_as_json};

/// A compilation unit: what a debugger takes for one run of the compiler on one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Unit {
    /// The main source file.
    pub(crate) name: String,
    /// The folder from which relative paths start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) directory: String,
    /// The compiler and its version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) producer: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) language: Language,
}

impl Unit {
    /// A unit, by the path of its main source file.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), directory: String::new(), producer: String::new(), language: Language::default() }
    }

    /// Sets the folder from which relative paths start. It is otherwise the debugger's own.
    pub fn directory(mut self, directory: impl Into<String>) -> Self {
        self.directory = directory.into();
        self
    }

    /// Names the compiler and its version.
    pub fn producer(mut self, producer: impl Into<String>) -> Self {
        self.producer = producer.into();
        self
    }

    /// Sets the language, which is otherwise C.
    pub fn language(mut self, language: Language) -> Self {
        self.language = language;
        self
    }
}

/// The language in which a debugger reads expressions and prints values. A new language picks the nearest.
///
/// Swift and Zig are stated as C, since neither gdb nor lldb can read such a unit otherwise. So are Ada, Fortran and Go
/// on Mach-O and wasm, where lldb is the only debugger.
// Assembler is left out: lldb drops the file and line from breakpoints in such a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Language {
    /// C, which every debugger knows.
    #[default]
    C,
    /// C++.
    Cpp,
    /// Objective-C.
    ObjectiveC,
    /// Ada.
    Ada,
    /// D.
    D,
    /// Fortran.
    Fortran,
    /// Go.
    Go,
    /// Pascal.
    Pascal,
    /// Rust.
    Rust,
    /// Swift.
    Swift,
    /// Zig.
    Zig,
}

spelled_as_json!(Language);

/// Says that the code from an offset on comes from a line. `(offset, line)` and `(offset, line, column)` convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Line {
    /// From the function's start.
    pub(crate) offset: u32,
    /// From 1, or 0 for code that no line accounts for.
    pub(crate) line: u32,
    /// From 1, or 0 for the whole line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) column: u32,
    /// Whether a breakpoint or a step may stop here.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub(crate) statement: bool,
    /// Whether a breakpoint on the function stops here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) prologue_end: bool,
    /// Whether the function starts to return here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) epilogue_begin: bool,
}

fn yes() -> bool {
    true
}

impl Line {
    /// The start of a statement. Lines count from 1, and 0 is for code that no line accounts for.
    pub fn new(offset: u32, line: u32) -> Self {
        Self { offset, line, column: 0, statement: true, prologue_end: false, epilogue_begin: false }
    }

    /// Sets the column, from 1.
    pub fn column(self, column: u32) -> Self {
        Self { column, ..self }
    }

    /// Sets whether a breakpoint or a step may stop here.
    pub fn statement(self, statement: bool) -> Self {
        Self { statement, ..self }
    }

    /// Makes a breakpoint on the function stop here. Without one, debuggers take the second row.
    pub fn prologue_end(self) -> Self {
        Self { prologue_end: true, ..self }
    }

    /// Says that the function starts to return here.
    pub fn epilogue_begin(self) -> Self {
        Self { epilogue_begin: true, ..self }
    }
}

impl From<(u32, u32)> for Line {
    fn from((offset, line): (u32, u32)) -> Self {
        Self::new(offset, line)
    }
}

impl From<(u32, u32, u32)> for Line {
    fn from((offset, line, column): (u32, u32, u32)) -> Self {
        Self::new(offset, line).column(column)
    }
}

/// The rows of one function that lie in one file, in rising order of offset.
#[derive(Clone, Debug)]
pub struct Lines {
    pub file: Arc<str>,
    pub rows: Vec<Line>,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Position {
    pub file: String,
    pub line: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub column: u32,
}
