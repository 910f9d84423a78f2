//! The map: where each input and each symbol went, for people to read.

use std::fmt::{Display, Write};

use foldhash::HashMap;

use super::ids::AtomId;
use super::job::Job;
use super::pack::Member;
use crate::lowering::plan::wording::Wording;
use crate::model::error::Result;
use crate::model::names::{is_plain, printable, text};

/// A symbol's address, size and name.
pub type Symbol<'a> = (u64, u64, &'a [u8]);

pub struct Map<'a> {
    text: String,
    rewrites: String,
    wording: Wording,
    /// The symbols of each atom that is yet to be listed.
    symbols: HashMap<AtomId, Vec<Symbol<'a>>>,
}

impl<'a> Map<'a> {
    /// An empty map, if the plan asks for one.
    pub fn wanted(job: &Job<'_>) -> Option<Self> {
        (job.plan.map.is_some() || job.plan.listings.map).then(|| {
            let text = format!("{:>16} {:>10} section / input / symbol\n", "address", "size");
            Self { text, rewrites: String::new(), wording: job.plan.wording, symbols: HashMap::default() }
        })
    }

    /// Keeps a symbol until `member` lists its atom.
    pub fn define(&mut self, atom: AtomId, symbol: Symbol<'a>) {
        self.symbols.entry(atom).or_default().push(symbol);
    }

    pub fn section(&mut self, address: u64, size: u64, name: &[u8]) {
        self.line(address, size, 0, text(name));
    }

    /// Adds an indented line under the last section.
    pub fn note(&mut self, address: u64, size: u64, what: &str) {
        self.line(address, size, 1, what);
    }

    pub fn atom(&mut self, address: u64, size: u64, file: impl Display, name: &[u8]) {
        self.line(address, size, 1, format_args!("{file}:({})", text(name)));
    }

    /// Lists an atom under the last section, whose address is `start`, and then the symbols that the atom defines.
    pub fn member(&mut self, start: u64, member: &Member, file: impl Display, name: &[u8]) {
        self.atom(start + member.offset, member.size, file, name);
        let symbols = self.symbols.remove(&member.atom);
        self.symbols(symbols.unwrap_or_default());
    }

    /// Lists these symbols under the last atom.
    pub fn symbols(&mut self, mut symbols: Vec<Symbol<'_>>) {
        symbols.sort_unstable();
        symbols.into_iter().for_each(|(address, size, name)| self.line(address, size, 2, self.wording.symbol(name)));
    }

    /// Records a change that the link had to make to code marked as constant-time, beyond filling in a field.
    pub fn rewrite(&mut self, address: u64, site: impl Display, what: impl Display) {
        _ = writeln!(self.rewrites, "{address:016x} {}", printable(format!("{site}: {what}")));
    }

    fn line(&mut self, address: u64, size: u64, depth: usize, what: impl Display) {
        let what = what.to_string();
        let what = if is_plain(what.as_bytes()) { what } else { printable(what) };
        _ = writeln!(self.text, "{address:016x} {size:>10x} {:indent$}{what}", "", indent = 4 * depth);
    }

    pub fn finish(mut self, job: &mut Job<'_>) -> Result<()> {
        if !job.marked().is_empty() {
            let (marked, rewrites) = (job.marked().join("\n"), &self.rewrites);
            let rewrites = if rewrites.is_empty() { "none\n" } else { rewrites };
            _ = write!(self.text, "\nmarked as constant-time:\n{marked}\n\nrewritten in marked code:\n{rewrites}");
        }
        if job.plan.listings.map {
            self.text.lines().for_each(|line| job.list(line));
        }
        job.plan.map.as_ref().map_or(Ok(()), |path| job.stage_bytes(path, self.text.as_bytes()))
    }
}
