//! The exports, types and constants whose changes are meant.

use std::cell::Cell;

use crate::exports::glob::{Glob, GlobSet};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::interface::Verdict;
use crate::model::names::demangled;
use crate::model::text::decode;

#[derive(Default)]
pub struct Accepted {
    /// Each glob, with its place in `lines`.
    globs: GlobSet<usize>,
    lines: Vec<Line>,
}

struct Line {
    glob: String,
    /// The list and the line, if it is from a list.
    place: Option<String>,
    has_matched: Cell<bool>,
}

impl Accepted {
    pub fn add(&mut self, glob: &str, place: Option<String>) {
        self.globs.push(Glob::new(glob), self.lines.len());
        self.lines.push(Line { glob: glob.into(), place, has_matched: false.into() });
    }

    /// Adds a list that has one glob a line. `#` starts a comment.
    pub fn add_list(&mut self, file: &str, bytes: &[u8]) -> Result<()> {
        for (line, number) in decode(bytes).lines().zip(1_u64..) {
            let (glob, place) = (line.split('#').next().unwrap_or_default().trim(), format!("{file}:{number}"));
            if glob.contains(char::is_control) {
                let problem = problem!("it has a control character", "write one glob a line, in UTF-8 or UTF-16");
                return Err(Error::input(place, problem));
            } else if !glob.is_empty() {
                self.add(glob, Some(place));
            }
        }
        Ok(())
    }

    /// Whether a change to the export `NAME` or `NAME@VERSION` is meant. A C++ export has its source's name too.
    pub fn has_export(&self, label: &str) -> bool {
        let name = label.rsplit_once('@').map(|(name, _)| name).filter(|name| !name.is_empty()).unwrap_or(label);
        !self.lines.is_empty() && self.has_any(&[label, name, &demangled(name.as_bytes())])
    }

    /// Whether a change to the type with this title is meant. `struct point` is `point` too, and includes the type of
    /// `point.member` if that has no name.
    pub fn has_type(&self, title: &str) -> bool {
        let name = ["struct ", "union ", "enum "].iter().find_map(|word| title.strip_prefix(word)).unwrap_or(title);
        let [outer_title, outer_name] = [title, name].map(|whole| whole.split('.').next().unwrap_or(whole));
        self.has_any(&[title, name, outer_title, outer_name])
    }

    /// Whether a change to a constant is meant. `Mode::Fast` is `Fast` too.
    pub fn has_constant(&self, name: &str) -> bool {
        self.has_any(&[name, name.rsplit("::").next().unwrap_or(name)])
    }

    /// Notes each glob that matches, so it is only asked of what has changed.
    fn has_any(&self, names: &[&str]) -> bool {
        let matches: Vec<_> = names.iter().flat_map(|name| self.globs.matches(name.as_bytes())).collect();
        matches.iter().for_each(|&&line| self.lines[line].has_matched.set(true));
        !matches.is_empty()
    }

    /// A warning for each glob that has matched nothing.
    pub fn unused(&self) -> impl Iterator<Item = Problem> {
        self.lines.iter().filter(|line| !line.has_matched.get()).map(|Line { glob, place, .. }| {
            let problem = problem!("`{glob}` matches no change", "remove it, or it may hide a later one");
            place.iter().fold(problem, Problem::at)
        })
    }
}

/// The verdict on a change, once it is known whether the change is meant.
pub fn excuse(verdict: Verdict, is_meant: bool) -> Verdict {
    if is_meant { verdict.min(Verdict::Accepted) } else { verdict }
}
