//! What stops a lift, and what it leaves out. The driver adds the file's name to each.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::model::error::{DiagnosticKind, Error, Problem, Warning, problem};

/// The object contradicts its format.
pub fn damaged(what: impl Display) -> Error {
    Error::new(DiagnosticKind::Input, problem!("{what}", "the file is damaged or cut short, so build it again"))
}

/// The object is sound, but holds something that would change the program if it were left out, and cannot be stated.
pub fn refused(what: impl Display) -> Error {
    Error::unsupported(problem!("{what}", "link this object as it is"))
}

/// Counts what is left out, where that does not change what the program does.
#[derive(Default)]
pub struct Omissions(BTreeMap<String, (DiagnosticKind, u64)>);

impl Omissions {
    /// Counts what a debugger will miss. `what` is a plural, as in "variable locations with an unknown operation".
    pub fn debug(&mut self, what: &str, count: u64) {
        self.add(DiagnosticKind::DebugInfo, what, count);
    }

    pub fn add(&mut self, kind: DiagnosticKind, what: &str, count: u64) {
        match self.0.get_mut(what) {
            Some((_, total)) => *total = total.saturating_add(count),
            None if count > 0 => _ = self.0.insert(what.into(), (kind, count)),
            None => {}
        }
    }

    pub fn into_warnings(self, file: &str) -> Vec<Warning> {
        let warn =
            |(what, (kind, count))| Warning::new(kind, Problem::from(format!("{what} left out: {count}")).at(file));
        self.0.into_iter().map(warn).collect()
    }
}
