//! Order files, which list the functions and variables that are to lie first in their output sections.
//!
//! A program starts faster if the code that it runs first lies on few pages. Such a list comes from a profile of an
//! earlier build, so some of its names may be stale, and those only draw a warning.

use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;

use super::icf::folds::Folds;
use super::ids::AtomId;
use super::inputs::File;
use super::job::Job;
use crate::lowering::plan::size::OrderSyntax;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::text::decode;

/// The architectures that a line for ld64 may start with.
const ARCHS: [&str; 8] = ["arm64", "x86_64", "arm64e", "x86_64h", "arm", "i386", "ppc", "ppc64"];

/// The rank of each listed atom, for `Member::order`.
pub type Ranks = HashMap<AtomId, u32>;

/// What the format calls things.
#[derive(Clone, Copy, Default)]
pub struct Naming {
    /// What a symbol has before its C name.
    pub prefix: &'static str,
    /// The architecture, as ld64 spells it.
    pub arch: &'static str,
}

struct Line<'a> {
    path: &'a Path,
    number: usize,
    /// The name as it is written.
    name: &'a str,
    /// An object's file name, which is empty for any object, and a symbol.
    wanted: (&'a [u8], &'a [u8]),
}

/// Reads the plan's order files. `definitions` gives an object's file, and the name and atom of each of its symbols,
/// local ones too. A folded atom passes its rank to the twin that is kept.
pub fn ranks<'o, 'a: 'o, O: Sync, I: Iterator<Item = (&'a [u8], AtomId)>>(
    job: &mut Job<'_>,
    naming: Naming,
    folds: &Folds,
    objects: &'o [O],
    definitions: impl Fn(&'o O) -> (File<'a>, I) + Sync,
) -> Result<Ranks> {
    let (lines, mut ranks) = (read(job, naming)?, Ranks::default());
    if lines.is_empty() {
        return Ok(ranks);
    }
    let first_lines: HashMap<_, _> = lines.iter().enumerate().rev().map(|(rank, line)| (line.wanted, rank)).collect();
    let names_files = lines.iter().any(|line| !line.wanted.0.is_empty());
    let listed = |object: &'o O| {
        let ((file, symbols), mut found) = (definitions(object), Vec::new());
        let file = file.member.unwrap_or(file.path.file_name().unwrap_or_default().as_encoded_bytes());
        for (name, atom) in symbols {
            let files = [&b""[..]].into_iter().chain(names_files.then_some(file));
            found.extend(files.filter_map(|file| Some((atom, *first_lines.get(&(file, name))?))));
        }
        found
    };
    let mut is_found = vec![false; lines.len()];
    for (atom, rank) in objects.par_iter().flat_map_iter(listed).collect::<Vec<_>>() {
        let least = ranks.entry(folds.kept(atom)).or_insert(rank as u32);
        (*least, is_found[rank]) = ((*least).min(rank as u32), true);
    }
    let is_stale = |&(rank, line): &(usize, &Line<'_>)| !is_found[rank] && first_lines[&line.wanted] == rank;
    report(job, &Vec::from_iter(lines.iter().enumerate().filter(is_stale).map(|(_, line)| line)))?;
    Ok(ranks)
}

fn read<'a>(job: &Job<'a>, naming: Naming) -> Result<Vec<Line<'a>>> {
    let mut lines = Vec::new();
    for (path, syntax) in &job.plan.size.order_files {
        let text = job.store.keep_text(decode(job.store.open(path)?.1).into_owned());
        let comment: &[char] = if *syntax == OrderSyntax::LinkExe { &['#', ';'] } else { &['#'] };
        for (line, number) in text.lines().map(|line| line.split(comment).next().unwrap_or_default().trim()).zip(1..) {
            let parts = if *syntax == OrderSyntax::Ld64 { split(line, naming.arch) } else { Some(("", line)) };
            let Some((file, name)) = parts.filter(|_| !line.is_empty()) else { continue };
            let symbol = match syntax {
                OrderSyntax::CNames if !naming.prefix.is_empty() => job.store.keep_text([naming.prefix, name].concat()),
                _ => name,
            };
            let file = Path::new(file).file_name().unwrap_or_default().as_encoded_bytes();
            let line = lines.push_mut(Line { path, number, name, wanted: (file, symbol.as_bytes()) });
            if name.is_empty() {
                return Err(line.malformed("the line names no symbol"));
            } else if name.contains(|letter: char| letter.is_control() && letter != '\t') {
                return Err(line.malformed("the line is not text"));
            }
        }
    }
    Ok(lines)
}

/// Splits `[ARCH:][OBJECT:]SYMBOL` into the object and the symbol. A line for another architecture gives `None`.
fn split<'t>(line: &'t str, arch: &str) -> Option<(&'t str, &'t str)> {
    let line = match line.split_once(':').filter(|(first, _)| ARCHS.contains(first)) {
        Some((first, rest)) => (first == arch).then_some(rest)?,
        None => line,
    };
    // A member is written alone, or as `libx.a(member.o)`.
    let member =
        line.split_once(".o):").and_then(|(head, name)| Some((&line[head.rfind('(')? + 1..head.len() + 2], name)));
    let (file, name) = member.or(line.find(".o:").map(|at| (&line[..at + 2], &line[at + 3..]))).unwrap_or(("", line));
    Some((file.trim(), name.trim()))
}

/// Refuses a line that names nothing because it is no name at all, and warns of the others.
fn report(job: &mut Job<'_>, stale: &[&Line<'_>]) -> Result<()> {
    for line in stale {
        // The symbols of Objective-C and Go may hold blanks, but only between brackets.
        if line.name.contains(char::is_whitespace) && !line.name.contains(['[', '(', '{', '<']) {
            return Err(line.malformed("the line holds more than one name"));
        } else if line.name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(line.malformed("the line is not UTF-8"));
        }
    }
    if job.plan.size.allow_stale_order {
        return Ok(());
    }
    let limit = if job.plan.wording.error_limit == 0 { usize::MAX } else { job.plan.wording.error_limit };
    for line in stale.iter().take(limit) {
        let problem = Problem::new(format!("no object defines {}", line.name), "remove the line");
        job.warn(DiagnosticKind::NoEffect, problem.at(line.place()));
    }
    if let Some(line) = stale.get(limit) {
        let problem = format!("no object defines {} more of the names to be ordered", stale.len() - limit);
        job.warn(DiagnosticKind::NoEffect, Problem::new(problem, "make the list again").at(line.place()));
    }
    Ok(())
}

impl Line<'_> {
    fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.number)
    }

    fn malformed(&self, what: &str) -> Error {
        Error::input(self.place(), problem!("{what}", "an order file lists one name a line"))
    }
}
