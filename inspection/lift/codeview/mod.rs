//! An object's CodeView, read back into the neutral model: first its types, then its lines, then its symbols.
//!
//! What the model has no words for is counted and left out.

mod lines;
mod members;
mod symbols;
mod types;
mod variables;

use std::cell::Cell;

use self::lines::Rows;
use self::types::Types;
use super::faults::{Omissions, damaged};
use super::image::Image;
use super::places::Places;
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;
use crate::codeview::record::{Record, records, subsections, word};
use crate::codeview::scalars::Scalars;
use crate::model::error::{Problem, Result};
use crate::model::object::Object;
use crate::model::object::source::{Language, Unit};

/// How much work, or how many bytes of names, each byte of CodeView may lead to. Records can share so much that the
/// work would otherwise have no bound.
const STEPS_PER_BYTE: usize = 256;

/// Gives `object` the lines, types and descriptions of the image's CodeView, unless DWARF has given it those.
pub fn lift(image: &Image<'_>, places: &Places, object: &mut Object, omitted: &mut Omissions) -> Result<()> {
    let named = |name: &'static str| image.sections.iter().filter(move |it| it.name == name).map(|it| &*it.bytes);
    let (symbols, types) = (Vec::from_iter(named(".debug$S")), named(".debug$T").chain(named(".debug$P")).next());
    if symbols.is_empty() || !object.units.is_empty() {
        return Ok(());
    }
    let size: usize = symbols.iter().chain(&types).map(|bytes| bytes.len()).sum();
    let (rows, scalars, budget) = (Rows::default(), Scalars::default(), Cell::new(size.saturating_mul(STEPS_PER_BYTE)));
    let lifter = Lifter { places, object, omitted, types: Types::default(), rows, scalars, budget };
    let fault = |problem: Problem| damaged(format_args!("its CodeView cannot be read: {}", problem.into_text()));
    lifter.run(&symbols, types).map_err(fault)
}

struct Lifter<'a, 'o> {
    places: &'o Places,
    object: &'o mut Object,
    omitted: &'o mut Omissions,
    types: Types<'a>,
    rows: Rows,
    scalars: Scalars,
    budget: Cell<usize>,
}

impl<'a> Lifter<'a, '_> {
    fn run(mut self, sections: &[&'a [u8]], types: Option<&'a [u8]>) -> Reading<()> {
        let mut all = Vec::new();
        for section in sections.iter().filter(|section| !section.is_empty()) {
            check_signature(section, ".debug$S")?;
            for subsection in subsections(section, 4) {
                all.push(subsection.map_err(|damage| format!("in .debug$S, {damage}"))?);
            }
        }
        let of_kind = |kind: u32| all.iter().filter(move |it| it.kind == kind).map(|it| it.bytes);
        let symbols = of_kind(DEBUG_S_SYMBOLS).flat_map(|bytes| records(bytes, 0)).collect::<Result<Vec<_>, _>>();
        let symbols = symbols.map_err(|at| format!("the symbol at {at:#x} of a subsection is cut short"))?;
        // Without `-g`, compilers still say who they are.
        if symbols.iter().all(|it| matches!(it.kind, S_OBJNAME | S_COMPILE3)) && of_kind(DEBUG_S_LINES).count() == 0 {
            return Ok(());
        }
        if let Some(types) = types {
            check_signature(types, ".debug$T")?;
            self.all_types(types)?;
        }
        let [checksums, strings] =
            [DEBUG_S_FILECHKSMS, DEBUG_S_STRINGTABLE].map(|it| of_kind(it).next().unwrap_or_default());
        self.files(checksums, strings).map_err(|problem| problem.after("the list of files: "))?;
        for bytes in of_kind(DEBUG_S_INLINEELINES) {
            self.rows
                .add_inlinees(Fields(bytes))
                .map_err(|problem| problem.after("the list of inlined functions: "))?;
        }
        for bytes in of_kind(DEBUG_S_LINES) {
            self.rows.add_table(Fields(bytes)).map_err(|problem| problem.after("a table of lines: "))?;
        }
        let unit = self.unit(&symbols)?;
        self.object.add_unit(unit).map_err(|error| error.problem())?;
        self.symbols(&symbols)?;
        self.state_lines()
    }

    fn unit(&self, symbols: &[Record<'a>]) -> Reading<Unit> {
        let find = |kind: u16| symbols.iter().find(|record| record.kind == kind).map(|&record| Fields::of(record));
        let mut unit = Unit::new(self.rows.first_file().unwrap_or("<unknown>"));
        if let Some(mut compilation) = find(S_COMPILE3) {
            unit.language = match compilation.u8()? {
                1 => Language::Cpp,
                0x15 => Language::Rust,
                _ => Language::C,
            };
            unit.producer = compilation.skip(21)?.name()?;
        }
        let build = find(S_BUILDINFO).map(|mut fields| fields.u32()).transpose()?;
        if let Some(mut build) = build.and_then(|index| self.types.fields(index, LF_BUILDINFO)) {
            unit.directory = self.types.string(build.skip(2)?.u32()?)?;
            unit.name =
                Some(self.types.string(build.skip(4)?.u32()?)?).filter(|it| !it.is_empty()).unwrap_or(unit.name);
        }
        Ok(unit)
    }

    fn spend(&self, steps: usize) -> Reading<()> {
        let left = self.budget.get().checked_sub(steps);
        self.budget.set(left.ok_or("its records share so much that it is far larger than its size")?);
        Ok(())
    }
}

fn check_signature(section: &[u8], name: &str) -> Reading<()> {
    if word(section, 0) == Some(SIGNATURE) { Ok(()) } else { Err(format!("{name} has the wrong signature").into()) }
}
