//! The output's `.sframe`: one table of the functions that stay, by address, which a stack tracer searches.

use object::elf::{self, SectionType};

use crate::lowering::elf::read::Rela;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sframe::{Format, Function, HEADER_SIZE, MAGIC, Table};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};

const SORTED: u8 = 1;
const ALL_KEEP_FRAME_POINTER: u8 = 2;
/// A function's address counts from its descriptor, and not from the section.
const FROM_DESCRIPTOR: u8 = 4;

fn tables<'p, 'a>(program: &'p Program<'a>) -> impl Iterator<Item = (&'p Object<'a>, &'p Table<'a>)> {
    program.objects.iter().flat_map(|object| object.contents.sframes.iter().map(move |table| (object, table)))
}

/// The format of the output's table: that of the first input table whose version is supported.
fn format(program: &Program<'_>) -> Option<Format> {
    tables(program).map(|(_, table)| table.format).find(|format| format.descriptor_size().is_some())
}

fn functions<'p, 'a>(
    program: &'p Program<'a>,
    is_kept: impl Fn(AtomId) -> bool,
) -> impl Iterator<Item = (&'p Object<'a>, &'p Function<'a>)> {
    let format = format(program);
    let joined = tables(program).filter(move |(_, table)| Some(table.format) == format);
    let all = joined.flat_map(|(object, table)| table.functions.iter().map(move |function| (object, function)));
    all.filter(move |(_, it)| it.size != 0 && is_kept(it.atom) && program.folds.folded_into(it.atom).is_none())
}

pub fn warn_of_omissions(job: &mut Job<'_>, program: &Program<'_>) {
    let format = format(program);
    for (object, table) in tables(program).filter(|(_, table)| Some(table.format) != format) {
        let version = table.format.version;
        let problem = match table.format.descriptor_size() {
            None => problem!("SFrame version {version} is not supported, and is left out", "use version 1 to 3"),
            Some(_) => problem!(
                "its SFrame table, of version {version}, differs in form from an earlier object's, and is left out",
                "build them with one assembler"
            ),
        };
        job.warn(DiagnosticKind::DebugInfo, problem.at(object.file));
    }
}

/// Newer assemblers give the section a type of its own, which their readers then expect.
pub fn kind(program: &Program<'_>) -> SectionType {
    let first = tables(program).next();
    first.map_or(elf::SHT_PROGBITS, |(object, table)| object.contents.atoms[table.atom as usize].kind)
}

pub fn size(program: &Program<'_>, is_kept: impl Fn(AtomId) -> bool) -> u64 {
    let Some((descriptor, _)) = format(program).and_then(Format::descriptor_size) else { return 0 };
    let size: usize = functions(program, is_kept).map(|(_, function)| descriptor + function.rows.len()).sum();
    if size == 0 { 0 } else { (HEADER_SIZE + size) as u64 }
}

/// Writes the section, which lies at `start`. `address` returns the address of the function that a relocation names.
pub fn write(
    program: &Program<'_>,
    start: u64,
    is_kept: impl Fn(AtomId) -> bool,
    address: impl Fn(&Object<'_>, &Rela) -> u64,
    out: &mut Vec<u8>,
) -> Result<()> {
    let Some(format) = format(program) else { return Ok(()) };
    let Some((_, address_size)) = format.descriptor_size() else { return Ok(()) };
    let stated = || tables(program).filter(|(_, table)| table.format == format).map(|(_, table)| table.flags);
    let flags = SORTED
        | stated().fold(ALL_KEEP_FRAME_POINTER, |all, one| all & one)
        | stated().fold(0, |any, one| any | one & FROM_DESCRIPTOR);

    let mut all: Vec<_> = functions(program, is_kept).map(|(object, it)| (address(object, it.start), it)).collect();
    all.sort_by_key(|&(address, _)| address);
    let (mut descriptors, mut rows) = (Vec::new(), Vec::new());
    let way_out = "place it closer, or assemble without --gsframe";
    let too_far = || Error::placement(Problem::new(".sframe cannot reach all the code", way_out));
    for &(address, function) in &all {
        let from = if flags & FROM_DESCRIPTOR == 0 { 0 } else { HEADER_SIZE + descriptors.len() };
        let distance = address.wrapping_sub(start + from as u64) as i64;
        if address_size == 4 && i32::try_from(distance).is_err() {
            return Err(too_far());
        }
        descriptors.extend_from_slice(&distance.to_le_bytes()[..address_size]);
        descriptors.extend([function.size, rows.len() as u32].map(u32::to_le_bytes).as_flattened());
        descriptors.extend_from_slice(function.details);
        rows.extend_from_slice(function.rows);
    }

    let row_count = all.iter().map(|(_, function)| function.row_count as usize).sum();
    out.extend([&MAGIC.to_le_bytes()[..], &[format.version, flags], &format.abi, &[0]].concat());
    for word in [all.len(), row_count, rows.len(), 0, descriptors.len()] {
        out.extend(u32::try_from(word).map_err(|_| too_far())?.to_le_bytes());
    }
    out.extend([descriptors, rows].concat());
    Ok(())
}
