//! Reads a finished PDB, from any linker, and the records that objects have too. It scans, and so needs none of the
//! file's hash tables.

pub mod lines;
pub mod members;
pub mod symbols;
pub mod types;

use std::borrow::Cow;

use super::fields::{Fields, Reading};
use super::pdb::container::read::Container;
use super::pdb::info::{self, Guid};
use super::pdb::{DBI_STREAM, INFO_STREAM, NO_STREAM};
use super::record::{half, string, word};

const DBI_HEADER_SIZE: usize = 64;

pub fn is_pdb(bytes: &[u8]) -> bool {
    bytes.starts_with(b"Microsoft C/C++ MSF")
}

/// The GUID and the age, which a PDB's image repeats.
pub fn identity(bytes: &[u8]) -> Reading<(Guid, u32)> {
    let file = Container::parse(bytes)?;
    // Tools that add streams later raise the information stream's age, but not this one.
    Ok((info::guid(&file)?, word(&file.stream(DBI_STREAM)?, 8).unwrap_or(0)))
}

pub struct Database<'a> {
    file: Container<'a>,
    pub machine: u16,
    pub modules: Vec<Module<'a>>,
    /// The records of the globals and of the publics.
    globals: Cow<'a, [u8]>,
    /// A copy of the image's section headers.
    pub sections: Cow<'a, [u8]>,
    /// The stream `/names`.
    strings: Cow<'a, [u8]>,
}

pub struct Module<'a> {
    /// The object's path, or its name in an archive.
    pub name: String,
    /// The archive's path, or else the object's again.
    pub container: String,
    stream: Cow<'a, [u8]>,
    symbols_end: usize,
    lines: std::ops::Range<usize>,
}

impl<'a> Database<'a> {
    pub fn parse(bytes: &'a [u8]) -> Reading<Self> {
        let file = Container::parse(bytes)?;
        let strings = named_stream(&file.stream(INFO_STREAM)?, b"/names");
        let strings = strings.map_err(|problem| problem.after("the list of named streams: "))?;
        let (strings, dbi) = (optional(&file, strings)?, file.stream(DBI_STREAM)?);
        let (modules, globals, sections) = Default::default();
        let mut database = Self { file, machine: 0, modules, globals, sections, strings };
        // A compiler's type server has no such stream.
        if !dbi.is_empty() {
            database.read_dbi(&dbi, bytes.len()).map_err(|problem| problem.after("the DBI stream: "))?;
        }
        Ok(database)
    }

    fn read_dbi(&mut self, dbi: &[u8], mut room: usize) -> Reading<()> {
        let mut rest = Fields(dbi);
        let header = rest.take(DBI_HEADER_SIZE)?;
        let size = |at| word(header, at).unwrap_or(0) as usize;
        self.machine = half(header, 58).unwrap_or(0);
        self.globals = optional(&self.file, half(header, 20))?;
        let mut list = Fields(rest.take(size(24))?);
        // The contributions, the section map, the files, the type servers, and the names for edit-and-continue.
        [28, 32, 36, 40, 52].into_iter().try_for_each(|at| rest.take(size(at)).map(drop))?;
        self.sections = optional(&self.file, half(rest.take(size(48))?, 10))?;
        while !list.is_empty() {
            let place = self.modules.len();
            let module =
                Module::read(&mut list, &self.file).map_err(|it| it.after(format_args!("module {place}: ")))?;
            room = room.checked_sub(module.stream.len()).ok_or("the modules' streams overlap")?;
            self.modules.push(module);
        }
        Ok(())
    }

    /// The string at an offset in `/names`.
    pub fn string(&self, offset: u32) -> Reading<&[u8]> {
        let all = word(&self.strings, 8).and_then(|size| self.strings[12..].get(..size as usize));
        all.and_then(|all| string(all, offset as usize)).ok_or_else(|| "its file has no name in /names".into())
    }
}

impl<'a> Module<'a> {
    fn read(list: &mut Fields<'_>, file: &Container<'a>) -> Reading<Self> {
        let left = list.0.len();
        let stream = optional(file, Some(list.skip(34)?.u16()?))?;
        let [symbols, old_lines, lines] = [list.u32()?, list.u32()?, list.u32()?].map(|size| size as usize);
        let (name, container) = (list.skip(16)?.name()?, list.name()?);
        list.skip(((left - list.0.len()).wrapping_neg() % 4).min(list.0.len()))?;
        let start = symbols.saturating_add(old_lines);
        let lines = start..start.saturating_add(lines);
        if lines.end > stream.len() {
            return Err("its symbols and lines do not fit in its stream".into());
        }
        Ok(Self { name, container, stream, symbols_end: symbols, lines })
    }
}

fn optional<'a>(file: &Container<'a>, number: Option<u16>) -> Reading<Cow<'a, [u8]>> {
    number.filter(|&number| number != NO_STREAM).map_or(Ok(Cow::default()), |number| Ok(file.stream(number.into())?))
}

/// Finds a stream's number in the information stream's map of names.
fn named_stream(info: &[u8], name: &[u8]) -> Reading<Option<u16>> {
    let mut fields = Fields(info);
    let size = fields.skip(28)?.u32()?;
    let (names, count) = (fields.take(size as usize)?, fields.u32()?);
    fields.skip(4)?;
    // The bits of the slots that are in use, and of those that were deleted.
    for _ in 0..2 {
        let words = fields.u32()? as usize;
        fields.skip(words.saturating_mul(4))?;
    }
    for _ in 0..count {
        let (at, stream) = (fields.u32()? as usize, fields.u32()?);
        if names.get(at..).and_then(|rest| rest.strip_prefix(name)).is_some_and(|rest| rest.starts_with(&[0])) {
            return Ok(stream.try_into().ok());
        }
    }
    Ok(None)
}
