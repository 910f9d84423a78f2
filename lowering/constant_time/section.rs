//! Adds the mark's section to an object that a compiler made, and changes nothing else in it.
//!
//! The section comes last, so that no other changes its number. The offsets here are those of each format's headers.

use std::borrow::Cow;

use object::{FileKind, Object as _, elf, macho, pe};

use super::MARK;
use crate::lowering::link::inputs::File;
use crate::model::error::{Error, Result, problem};

/// GNU's strip takes a section with `IMAGE_SCN_LNK_INFO` for debug information.
pub const COFF_FLAGS: pe::SectionFlags =
    pe::IMAGE_SCN_LNK_REMOVE.with(pe::IMAGE_SCN_CNT_INITIALIZED_DATA).with(pe::IMAGE_SCN_MEM_READ);

/// What is no object, such as an import library's member, has no code and stays as it is.
pub fn with_mark(file: File<'_>) -> Result<Cow<'_, [u8]>> {
    let has_it = object::File::parse(file.bytes).is_ok_and(|object| object.section_by_name(MARK).is_some());
    let mut bytes = Bytes(file.bytes.to_vec());
    let outcome = match FileKind::parse(file.bytes) {
        _ if has_it => Some(()),
        Ok(FileKind::Elf32) => add_to_elf(&mut bytes, 4),
        Ok(FileKind::Elf64) => add_to_elf(&mut bytes, 8),
        Ok(FileKind::Coff) => add_to_coff(&mut bytes, false),
        Ok(FileKind::CoffBig) => add_to_coff(&mut bytes, true),
        Ok(FileKind::MachO64) => add_to_macho(&mut bytes),
        Ok(FileKind::Wasm) => {
            bytes.append(&[&[0, MARK.len() as u8 + 1, MARK.len() as u8], MARK.as_bytes()].concat(), 1);
            Some(())
        }
        _ => return Ok(file.bytes.into()),
    };
    let problem = || problem!("it is damaged, or has no room for the section {MARK}", "define that in its source");
    outcome.map(|()| bytes.0.into()).ok_or_else(|| Error::input(file, problem()))
}

/// A field's offset and size.
type Field = (usize, usize);

struct Bytes(Vec<u8>);

impl Bytes {
    fn part(&self, at: usize, size: usize) -> Option<&[u8]> {
        self.0.get(at..)?.get(..size)
    }

    fn get(&self, (at, size): Field) -> Option<usize> {
        Some(self.part(at, size)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn put(&mut self, (at, size): Field, number: usize) -> Option<()> {
        let bytes = (number as u64).to_le_bytes();
        let (low, high) = bytes.split_at(size);
        self.0.get_mut(at..)?.get_mut(..size)?.copy_from_slice(low);
        high.iter().all(|&byte| byte == 0).then_some(())
    }

    fn add(&mut self, field: Field, number: usize) -> Option<()> {
        self.put(field, self.get(field)?.checked_add(number)?)
    }

    /// Adds to a file offset, unless it is 0 and so stands for nothing.
    fn shift(&mut self, field: Field, distance: usize) -> Option<()> {
        if self.get(field)? == 0 { Some(()) } else { self.add(field, distance) }
    }

    /// Returns where the bytes start.
    fn append(&mut self, bytes: &[u8], align: usize) -> usize {
        self.0.resize(self.0.len().next_multiple_of(align), 0);
        self.0.extend_from_slice(bytes);
        self.0.len() - bytes.len()
    }

    fn insert(&mut self, at: usize, bytes: &[u8]) -> Option<()> {
        (at <= self.0.len()).then(|| drop(self.0.splice(at..at, bytes.iter().copied())))
    }
}

/// Appends longer copies of the sections' names and headers.
fn add_to_elf(file: &mut Bytes, word: usize) -> Option<()> {
    let (e_shoff, e_shnum, e_shstrndx) = ((24 + 2 * word, word), (36 + 3 * word, 2), (38 + 3 * word, 2));
    let [sh_flags, sh_offset, sh_size, sh_addralign] = [8, 8 + 2 * word, 8 + 3 * word, 16 + 4 * word];
    let (sh_link, width, old) = (8 + 4 * word, 16 + 6 * word, file.get(e_shoff)?);
    file.part(old, width)?;
    // The first header holds the numbers that are too large for the file's.
    let count = Some(file.get(e_shnum)?).filter(|&count| count != 0).or(file.get((old + sh_size, word)))?;
    let strings = Some(file.get(e_shstrndx)?).filter(|&index| index != 0xffff).or(file.get((old + sh_link, 4)))?;
    let mut headers = Bytes(file.part(old, count.checked_mul(width)?)?.to_vec());
    let [names_at, names_size] = [sh_offset, sh_size].map(|field| (strings * width + field, word));
    let name = headers.get(names_size)?;
    let names = [file.part(headers.get(names_at)?, name)?, MARK.as_bytes(), b"\0"].concat();
    headers.put(names_at, file.append(&names, 1))?;
    headers.put(names_size, names.len())?;

    let new = headers.append(&vec![0; width], 1);
    headers.put((new, 4), name)?;
    headers.put((new + 4, 4), elf::SHT_PROGBITS.0 as usize)?;
    let contents = file.append(&[1], 1);
    for (field, number) in
        [(sh_flags, elf::SHF_EXCLUDE.0 as usize), (sh_offset, contents), (sh_size, 1), (sh_addralign, 1)]
    {
        headers.put((new + field, word), number)?;
    }
    let is_wide = count + 1 >= elf::SHN_LORESERVE.into();
    file.put(e_shnum, if is_wide { 0 } else { count + 1 })?;
    headers.put((sh_size, word), if is_wide { count + 1 } else { 0 })?;
    let table = file.append(&headers.0, word);
    file.put(e_shoff, table)
}

/// Inserts a header, and ends the file with the symbols and longer strings.
fn add_to_coff(file: &mut Bytes, is_big: bool) -> Option<()> {
    const WIDTH: usize = pe::IMAGE_SIZEOF_SECTION_HEADER;
    let (count_at, symbols_at, row, first) =
        if is_big { ((44, 4), 48, 20, 56) } else { ((2, 2), 8, 18, 20 + file.get((16, 2))?) };
    let (count, symbols, rows) =
        (file.get(count_at)?, file.get((symbols_at, 4))?, file.get((symbols_at + 4, 4))? * row);
    let name = if symbols == 0 { 4 } else { file.get((symbols + rows, 4))?.max(4) };
    let mut table = Bytes(if symbols == 0 { vec![0; 4] } else { file.part(symbols, rows + name)?.to_vec() });
    if symbols != 0 && symbols + rows + name == file.0.len() {
        file.0.truncate(symbols);
    }
    table.append(&[MARK.as_bytes(), b"\0"].concat(), 1);
    table.put((rows, 4), name + MARK.len() + 1)?;

    for header in (0..count).map(|index| first + index * WIDTH) {
        [20, 24, 28].into_iter().try_for_each(|pointer| file.shift((header + pointer, 4), WIDTH))?;
    }
    let mut header = Bytes(format!("/{name}").into_bytes());
    (header.0.len() <= pe::IMAGE_SIZEOF_SHORT_NAME && (is_big || count < 0xfeff)).then(|| header.0.resize(WIDTH, 0))?;
    header.put((16, 4), 1)?;
    header.put((20, 4), file.append(&[1], 1) + WIDTH)?;
    header.put((36, 4), COFF_FLAGS.0 as usize)?;
    file.insert(first + count * WIDTH, &header.0)?;
    let symbols = file.append(&table.0, 1);
    file.put((symbols_at, 4), symbols)?;
    file.add(count_at, 1)
}

/// Inserts the header of an empty section, at the end of the one segment.
fn add_to_macho(file: &mut Bytes) -> Option<()> {
    const WIDTH: usize = 80;
    let (mut at, mut segment) = (32, None);
    for _ in 0..file.get((16, 4))? {
        let size = file.get((at + 4, 4)).filter(|&size| size >= 8)?;
        let offsets: &[usize] = match macho::LoadCommandType(file.get((at, 4))? as u32) {
            macho::LC_SEGMENT_64 => {
                for header in (at + 72..at + size).step_by(WIDTH) {
                    [48, 56].into_iter().try_for_each(|offset| file.shift((header + offset, 4), WIDTH))?;
                }
                segment = Some((at, size));
                &[40]
            }
            macho::LC_SYMTAB => &[8, 16],
            macho::LC_DYSYMTAB => &[32, 40, 48, 56, 64, 72],
            macho::LC_DATA_IN_CODE | macho::LC_LINKER_OPTIMIZATION_HINT | macho::LC_FUNCTION_STARTS => &[8],
            _ => &[],
        };
        offsets.iter().try_for_each(|offset| file.shift((at + offset, 4), WIDTH))?;
        at += size;
    }
    let (segment, size) = segment.filter(|&(at, _)| file.get((at + 64, 4)) < Some(macho::MAX_SECT.into()))?;
    let end = |start: usize| file.get((segment + start, 8))?.checked_add(file.get((segment + start + 8, 8))?);
    let mut header = Bytes([MARK.as_bytes(), b"__DATA"].concat());
    header.0.resize(WIDTH, 0);
    header.put((32, 8), end(24)?)?;
    header.put((48, 4), end(40)?)?;
    file.insert(segment + size, &header.0)?;
    [(20, WIDTH), (segment + 4, WIDTH), (segment + 64, 1)]
        .into_iter()
        .try_for_each(|(at, more)| file.add((at, 4), more))
}
