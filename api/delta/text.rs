//! The differences as text.

use std::fmt::{self, Display};

use super::Delta;
use super::difference::{Change, Changes, Difference, Part};
use crate::model::names::printable;

impl Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.differences.chunk_by(|a, b| (a.verdict, a.part) == (b.verdict, b.part)).map(|group| {
            (format!("{} ({})", heading(group[0].part), group[0].verdict), group.iter().flat_map(lines).collect())
        });
        let files = [("Files", &self.files), ("Inputs", &self.inputs)].map(|(name, it)| (name.to_owned(), listed(it)));
        let mut gap = "";
        for (heading, lines) in groups.chain(files).filter(|(_, lines): &(_, Vec<_>)| !lines.is_empty()) {
            writeln!(f, "{}{heading}", std::mem::replace(&mut gap, "\n"))?;
            lines.iter().try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        }
        let uncompared = [&self.uncompared_exports, &self.uncompared_types, &self.uncompared_constants];
        match (gap, self.carrier_changed) {
            ("", true) => writeln!(f, "Only the links' settings, or the order of their inputs, differ."),
            ("", false) if uncompared.iter().all(|names| names.is_empty()) => writeln!(f, "No differences."),
            ("", false) => writeln!(f, "No differences in what could be compared."),
            _ => Ok(()),
        }
    }
}

fn heading(part: Part) -> &'static str {
    match part {
        Part::Library => "Library",
        Part::Export => "Exports",
        Part::Version => "Versions",
        Part::Type => "Types",
        Part::Constant => "Constants",
    }
}

fn lines(Difference { name, change, before, after, through, .. }: &Difference) -> Vec<String> {
    if *change != Change::Changed {
        return [marked("-", before), marked("+", after)].concat();
    }
    let through = through.as_ref().map(|ty| format!(", through {ty}")).unwrap_or_default();
    [vec![format!("~ {name}{through}")], marked("    -", before), marked("    +", after)].concat()
}

fn listed(changes: &Changes) -> Vec<String> {
    [marked("-", &changes.removed), marked("+", &changes.added), marked("~", &changes.changed)].concat()
}

fn marked(mark: &str, lines: &[String]) -> Vec<String> {
    lines.iter().map(|line| format!("{mark} {line}")).collect()
}
