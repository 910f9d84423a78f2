//! What lies first in its section: the symbols that order files list, and the constructors that have a priority.

use std::collections::HashMap;
use std::path::Path;

use crate::exports::macho::list::lines;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::{DiagnosticKind, Problem, Result};
use crate::model::names::text;
use crate::model::text::decode;

const ARCHS: [&str; 8] = ["arm64", "x86_64", "arm64e", "x86_64h", "arm", "i386", "ppc", "ppc64"];

/// A line of an order file: an object's file name, which is empty for any object, and a symbol.
type Line<'a> = (&'a [u8], &'a [u8]);

/// The rank of each atom that is listed or has a priority. Lower ranks lie first.
pub fn ranks(job: &mut Job<'_>, program: &Program<'_>) -> Result<HashMap<AtomId, u32>> {
    let mut listed = Vec::new();
    for path in &program.options.order_files {
        let text = job.store.keep_text(decode(job.store.open(path)?.1).into_owned());
        listed.extend(lines(text).filter_map(|(number, line)| Some((parse(line, program.shape.cpu)?, path, number))));
    }
    let ranks: HashMap<_, _> = listed.iter().enumerate().rev().map(|(rank, &(line, ..))| (line, rank)).collect();
    let (mut order, mut is_found) = (HashMap::new(), vec![false; listed.len()]);
    for object in &program.objects {
        order.extend(object.priorities.iter().map(|&(atom, rank)| (object.atom_id(atom), rank)));
        if ranks.is_empty() {
            continue;
        }
        let file = file_name(object);
        for (index, (atom, _)) in (0..object.syms.len()).filter_map(|index| Some((index, object.home(index)?))) {
            for &rank in [file, b""].iter().filter_map(|&file| ranks.get(&(file, object.name(index)))) {
                let least = order.entry(object.atom_id(atom)).or_insert(rank as u32);
                (*least, is_found[rank]) = ((*least).min(rank as u32), true);
            }
        }
    }
    if program.options.checks.warn_unordered {
        for (line, path, number) in listed.into_iter().filter(|(line, ..)| !is_found[ranks[line]]) {
            let problem = Problem::from(format!("no object defines {}", text(line.1)));
            job.warn(DiagnosticKind::NoEffect, problem.at(format_args!("{}:{number}", path.display())));
        }
    }
    Ok(order)
}

/// Reads `[ARCH:][OBJECT:]SYMBOL`. A line for another architecture gives `None`.
fn parse(line: &str, cpu: Cpu) -> Option<Line<'_>> {
    let line = match line.split_once(':').filter(|(first, _)| ARCHS.contains(first)) {
        Some((first, rest)) => (first == cpu.name()).then_some(rest)?,
        None => line,
    };
    // A member is written alone, or as `libx.a(member.o)`.
    let member =
        line.split_once(".o):").and_then(|(head, name)| Some((&line[head.rfind('(')? + 1..head.len() + 2], name)));
    let (file, name) = member.or(line.find(".o:").map(|at| (&line[..at + 2], &line[at + 3..]))).unwrap_or(("", line));
    Some((Path::new(file.trim()).file_name().unwrap_or_default().as_encoded_bytes(), name.trim().as_bytes()))
}

fn file_name<'a>(object: &Object<'a>) -> &'a [u8] {
    object.file.member.unwrap_or(object.file.path.file_name().unwrap_or_default().as_encoded_bytes())
}
