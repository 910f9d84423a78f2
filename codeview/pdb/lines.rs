//! A module's source files, its tables of lines, and the first lines of its inlined functions.

use super::merge::Map;
use crate::codeview::kinds::{DEBUG_S_FILECHKSMS, DEBUG_S_STRINGTABLE};
use crate::codeview::record::{Damage, Put, Subsection, half, set_word, string, word};
use crate::codeview::references::Space;
use crate::model::names::text;

const HAS_COLUMNS: u16 = 1;
const HAS_EXTRA_FILES: u32 = 1;

/// An object's list of source files, and the strings that name them. All of its sections share these.
#[derive(Default)]
pub struct Files<'a> {
    strings: Option<&'a [u8]>,
    checksums: Option<Subsection<'a>>,
    /// The offset of each file's entry among the checksums, which is how lines refer to it.
    entries: Vec<u32>,
}

impl<'a> Files<'a> {
    /// Takes note of a subsection, if it is one of the two.
    pub fn note(&mut self, subsection: Subsection<'a>) -> Result<(), Damage> {
        let is_second = match subsection.kind {
            DEBUG_S_STRINGTABLE => self.strings.replace(subsection.bytes).is_some(),
            DEBUG_S_FILECHKSMS => self.checksums.replace(subsection).is_some(),
            _ => false,
        };
        if is_second {
            return Err(Damage(format!("the subsection at {:#x} is a second table of files", subsection.offset - 8)));
        }
        Ok(())
    }

    pub fn string(&self, offset: u32) -> Option<&'a [u8]> {
        string(self.strings?, offset as usize)
    }

    /// Appends the checksums. Returns each file's name, with the place in `out` of the field that is to lead to it.
    pub fn write(&mut self, out: &mut Vec<u8>) -> Result<Vec<(usize, &'a [u8])>, Damage> {
        let Some(checksums) = self.checksums else { return Ok(Vec::new()) };
        let (start, bytes, mut names, mut at) = (copy(checksums, out), checksums.bytes, Vec::new(), 0);
        while at < bytes.len() {
            let damage = |what: &str| Damage(format!("the file record at {:#x} {what}", checksums.offset + at));
            let name = word(bytes, at).and_then(|name| self.string(name)).ok_or_else(|| damage("has no name"))?;
            let end = bytes.get(at + 4).map(|&size| at + 6 + usize::from(size)).filter(|&end| end <= bytes.len());
            let end = end.ok_or_else(|| damage(&format!("for {} is cut short", text(name))))?;
            names.push((start + at, name));
            self.entries.push(at as u32);
            at = end.next_multiple_of(4);
        }
        Ok(names)
    }

    fn check(&self, bytes: &[u8], at: usize) -> Result<(), &'static str> {
        let file = word(bytes, at).ok_or(CUT)?;
        self.entries.binary_search(&file).map(drop).map_err(|_| "names a file that is not listed")
    }

    /// Appends the lines of one range of code, which come in a block for each file.
    pub fn copy_lines(&self, subsection: Subsection<'_>, out: &mut Vec<u8>) -> Result<(), Damage> {
        let (bytes, mut at) = (subsection.bytes, 12);
        let damage = |at: usize, what: &str| Damage(format!("the line record at {:#x} {what}", subsection.offset + at));
        let flags = word(bytes, 8).and(half(bytes, 6)).ok_or_else(|| damage(0, CUT))?;
        let line_size = if flags & HAS_COLUMNS == 0 { 8 } else { 12 };
        while at < bytes.len() {
            self.check(bytes, at).map_err(|what| damage(at, what))?;
            let fits = |&(count, size): &(u32, u32)| {
                12 + line_size * u64::from(count) <= size.into() && size as usize <= bytes.len() - at
            };
            let (_, size) = word(bytes, at + 4).zip(word(bytes, at + 8)).filter(fits).ok_or_else(|| damage(at, CUT))?;
            at += size as usize;
        }
        copy(subsection, out);
        Ok(())
    }

    /// Appends the list of where each inlined function starts, with the functions' new ids.
    pub fn copy_inlinees(&self, subsection: Subsection<'_>, map: Map<'_>, out: &mut Vec<u8>) -> Result<(), Damage> {
        let (start, bytes, mut at) = (copy(subsection, out), subsection.bytes, 4);
        let has_extra_files = word(bytes, 0) == Some(HAS_EXTRA_FILES);
        let mut entry = |at: usize| {
            let id = word(bytes, at + 8).and(word(bytes, at)).ok_or(CUT)?;
            set_word(out, start + at, map.index(id, Space::Id).ok_or("names a function that does not exist")?);
            self.check(bytes, at + 4)?;
            if !has_extra_files {
                return Ok(at + 12);
            }
            let count = word(bytes, at + 12).ok_or(CUT)? as usize;
            (0..count).try_for_each(|index| self.check(bytes, at + 16 + 4 * index)).map(|()| at + 16 + 4 * count)
        };
        while at < bytes.len() {
            at = entry(at)
                .map_err(|what| Damage(format!("the inlinee record at {:#x} {what}", subsection.offset + at)))?;
        }
        Ok(())
    }
}

const CUT: &str = "is cut short";

/// Appends a subsection, and returns where its contents start.
fn copy(Subsection { kind, bytes, .. }: Subsection<'_>, out: &mut Vec<u8>) -> usize {
    let start = out.words([kind, bytes.len().next_multiple_of(4) as u32]).len();
    out.put(bytes).align();
    start
}
