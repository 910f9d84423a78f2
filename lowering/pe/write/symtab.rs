//! The symbol table. No loader reads it, but MinGW's debuggers and profilers do.

use object::pe::{self, SymbolClass};
use rayon::prelude::*;

use crate::lowering::link::output::Chunk;
use crate::lowering::link::parallel::cut;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::read::object::Object;
use crate::lowering::pe::records::{SHORT_NAME, SymbolRow};
use crate::lowering::pe::symbols::program::Symbol;

/// How many globals one task lists.
const PART: usize = 1 << 12;

#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub name: &'a [u8],
    pub section: u16,
    pub offset: u32,
    is_code: bool,
    class: SymbolClass,
}

pub struct Symtab<'a> {
    /// The symbols in parts, each with the size of its names in the string table.
    parts: Vec<(Vec<Listed<'a>>, u64)>,
}

impl<'a> Symtab<'a> {
    pub fn gather(image: Image<'_, 'a>) -> Self {
        let (program, names) = (image.program, image.program.names.all());
        let locals = program.inputs().par_iter().map(|object| locals(image, object).collect());
        let globals = cut(0..names.len(), PART).collect::<Vec<_>>().into_par_iter().map(|ids| {
            ids.filter_map(|id| list(image, program.globals[id], || Some(names[id]), pe::IMAGE_SYM_CLASS_EXTERNAL))
                .collect()
        });
        let measure = |part: Vec<Listed<'a>>| {
            let size = long_names(&part).map(|name| name.len() as u64 + 1).sum();
            (part, size)
        };
        Self { parts: locals.chain(globals).map(measure).collect() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Listed<'a>> {
        self.parts.iter().flat_map(|(part, _)| part)
    }

    pub fn count(&self) -> u64 {
        self.parts.iter().map(|(part, _)| part.len() as u64).sum()
    }

    pub fn names_size(&self) -> u64 {
        self.parts.iter().map(|(_, size)| size).sum()
    }

    /// `rows_at` is an offset in the file, and `names_at` one in the string table, which follows the rows.
    pub fn chunks(&self, mut rows_at: u64, mut names_at: u64) -> Vec<Chunk<'_>> {
        const ROW_SIZE: u64 = pe::IMAGE_SIZEOF_SYMBOL as u64;
        let (mut chunks, strings) = (Vec::new(), rows_at + self.count() * ROW_SIZE);
        for (part, names_size) in &self.parts {
            chunks.push(Chunk::new(rows_at, part.len() as u64 * ROW_SIZE, move |out| {
                let mut next = names_at as u32;
                for &Listed { name, section, offset, is_code, class } in part {
                    let row =
                        SymbolRow { value: offset, section: section.into(), is_function: is_code, class, aux_count: 0 };
                    row.write(out, name, next, false);
                    next += if name.len() > SHORT_NAME { name.len() as u32 + 1 } else { 0 };
                }
                Ok(())
            }));
            chunks.push(Chunk::new(strings + names_at, *names_size, move |out| {
                long_names(part).flat_map(|name| [name, b"\0"]).for_each(|bytes| out.extend_from_slice(bytes));
                Ok(())
            }));
            (rows_at, names_at) = (rows_at + part.len() as u64 * ROW_SIZE, names_at + names_size);
        }
        chunks
    }
}

fn long_names<'a>(part: &[Listed<'a>]) -> impl Iterator<Item = &'a [u8]> {
    part.iter().map(|listed| listed.name).filter(|name| name.len() > SHORT_NAME)
}

fn locals<'a>(image: Image<'_, 'a>, object: &Object<'a>) -> impl Iterator<Item = Listed<'a>> {
    let rows = object.table.rows().filter(|row| row.class == pe::IMAGE_SYM_CLASS_STATIC && !row.is_section());
    rows.filter_map(move |row| {
        list(image, image.program.symbol(object, object.entries[row.index]), || object.table.name(&row), row.class)
    })
}

#[inline]
fn list<'a>(
    image: Image<'_, 'a>,
    symbol: Symbol,
    name: impl FnOnce() -> Option<&'a [u8]>,
    class: SymbolClass,
) -> Option<Listed<'a>> {
    let Symbol::At(atom, value) = symbol else { return None };
    let (section, offset) = image.sections.locate(atom, value.into()).filter(|(it, _)| !it.is_debug && it.size != 0)?;
    // Names that start with `.` or `$` are compilers' own labels.
    let name = name().filter(|name| !matches!(name, [] | [b'.' | b'$', ..]))?;
    let is_code = section.flags.contains(pe::IMAGE_SCN_MEM_EXECUTE);
    Some(Listed { name, section: section.number, offset: offset as u32, is_code, class })
}
