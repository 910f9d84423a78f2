//! Compilation units and line records.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scope::Variable;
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
    /// Globals that are no definition of their own: constants, parts of symbols, and symbols of other objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) variables: Vec<Variable>,
    /// Absolute paths that DWARF is to hold whole, and not as a folder and a name.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) whole_paths: BTreeSet<String>,
}

impl Unit {
    /// A unit, by the path of its main source file.
    pub fn new(name: impl Into<String>) -> Self {
        let (directory, producer, language, variables, whole_paths) = Default::default();
        Self { name: name.into(), directory, producer, language, variables, whole_paths }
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

    /// Has DWARF hold an absolute path whole, as clang does its main file's, and not as a folder and a name. Some
    /// tools then print all of it, and Go and valgrind misread it.
    pub fn whole_path(mut self, path: impl Into<String>) -> Self {
        self.whole_paths.insert(path.into());
        self
    }
}

/// The language in which a debugger reads expressions and prints values. A new language picks the nearest.
///
/// Ada, Fortran, Go, Swift and Zig are stated as C, since lldb shows no variable of a unit in one of those. gdb still
/// reads Ada's and Fortran's expressions if the unit's name ends as that language's files do, in `.adb` or `.f90`.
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
#[serde(from = "Row", into = "Row")]
#[must_use]
pub struct Line {
    pub(crate) offset: u32,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) discriminator: u16,
    pub(crate) marks: Marks,
}

bitflags::bitflags! {
    /// Packed, since an object holds more rows than anything else.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Marks: u8 {
        const STATEMENT = 1;
        const PROLOGUE_END = 2;
        const EPILOGUE_BEGIN = 4;
    }
}

/// Says that the code from an offset on comes from a line.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Row {
    /// From the function's start.
    offset: u32,
    /// From 1, or 0 for code that no line accounts for.
    line: u32,
    /// From 1, or 0 for the whole line.
    #[serde(default, skip_serializing_if = "is_default")]
    column: u32,
    /// Tells apart the blocks of one line, for profilers.
    #[serde(default, skip_serializing_if = "is_default")]
    discriminator: u16,
    /// Whether a breakpoint or a step may stop here.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    statement: bool,
    /// Whether a breakpoint on the function stops here.
    #[serde(default, skip_serializing_if = "is_default")]
    prologue_end: bool,
    /// Whether the function starts to return here.
    #[serde(default, skip_serializing_if = "is_default")]
    epilogue_begin: bool,
}

fn yes() -> bool {
    true
}

impl From<Row> for Line {
    fn from(Row { offset, line, column, discriminator, statement, prologue_end, epilogue_begin }: Row) -> Self {
        Self { offset, line, column, discriminator, marks: Marks::of(statement, prologue_end, epilogue_begin) }
    }
}

impl From<Line> for Row {
    fn from(Line { offset, line, column, discriminator, marks }: Line) -> Self {
        let [statement, prologue_end, epilogue_begin] =
            [Marks::STATEMENT, Marks::PROLOGUE_END, Marks::EPILOGUE_BEGIN].map(|mark| marks.contains(mark));
        Self { offset, line, column, discriminator, statement, prologue_end, epilogue_begin }
    }
}

#[cfg(test)]
impl schemars::JsonSchema for Line {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Line".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        <Row as schemars::JsonSchema>::json_schema(generator)
    }
}

impl Marks {
    pub fn of(statement: bool, prologue_end: bool, epilogue_begin: bool) -> Self {
        let mut marks = Self::empty();
        marks.set(Self::STATEMENT, statement);
        marks.set(Self::PROLOGUE_END, prologue_end);
        marks.set(Self::EPILOGUE_BEGIN, epilogue_begin);
        marks
    }
}

impl Line {
    /// The start of a statement. Lines count from 1, and 0 is for code that no line accounts for.
    pub fn new(offset: u32, line: u32) -> Self {
        Self { offset, line, column: 0, discriminator: 0, marks: Marks::STATEMENT }
    }

    /// Sets the column, from 1.
    pub fn column(self, column: u32) -> Self {
        Self { column, ..self }
    }

    /// Tells this block from the others of its line, for profilers.
    pub fn discriminator(self, discriminator: u16) -> Self {
        Self { discriminator, ..self }
    }

    /// Sets whether a breakpoint or a step may stop here.
    pub fn statement(mut self, statement: bool) -> Self {
        self.marks.set(Marks::STATEMENT, statement);
        self
    }

    /// Makes a breakpoint on the function stop here. Without one, debuggers take the second row.
    pub fn prologue_end(self) -> Self {
        Self { marks: self.marks | Marks::PROLOGUE_END, ..self }
    }

    /// Says that the function starts to return here.
    pub fn epilogue_begin(self) -> Self {
        Self { marks: self.marks | Marks::EPILOGUE_BEGIN, ..self }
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
