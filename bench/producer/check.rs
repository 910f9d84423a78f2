//! The two ways must give the same exports, functions, lines and frames.

use std::collections::BTreeSet;
use std::path::Path;

use downhaul::inspect::Dump;
use serde::Deserialize;
use serde_json::Value;

use crate::Result;

/// The parts of a file's dump that do not depend on where things lie.
#[derive(Deserialize)]
pub struct Contents {
    exports: Vec<Named>,
    symbols: Vec<Named>,
    pub lines: Vec<Value>,
    frames: Vec<Value>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Contents {
    pub fn of(path: &Path) -> Result<Self> {
        let mut json = Vec::new();
        Dump::file(path).decode(true).write_json(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// Both hold `count` functions, each with its lines and its frame, and export every tenth.
    pub fn compare(&self, other: &Self, count: usize) -> Result<()> {
        let (ours, theirs) = (self.texts(), other.texts());
        let wanted = [("exports", count / 10), ("functions", count), ("lines", count), ("frames", count)];
        for (((what, count), ours), theirs) in wanted.into_iter().zip(ours).zip(theirs) {
            if let Some(odd) = ours.symmetric_difference(&theirs).next() {
                return Err(format!("among the {what}, only one library has {odd}").into());
            } else if ours.len() != count {
                return Err(format!("the libraries have {} {what}, not {count}", ours.len()).into());
            }
        }
        Ok(())
    }

    fn texts(&self) -> [BTreeSet<String>; 4] {
        let names = |list: &[Named]| {
            list.iter().map(|it| it.name.clone()).filter(|name| name.contains("generated_function")).collect()
        };
        let records = |list: &[Value]| list.iter().map(Value::to_string).collect();
        [names(&self.exports), names(&self.symbols), records(&self.lines), records(&self.frames)]
    }
}
