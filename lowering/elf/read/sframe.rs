//! Cuts an object's `.sframe` into each function's rows. The layouts are those of versions 1 to 3 of binutils' "The
//! SFrame Format".

use gimli::Reader as _;

use super::object::Object;
use super::symbol::Place;
use super::{LE, Rela};
use crate::dwarf::read::{Slice, slice};
use crate::lowering::link::ids::AtomId;
use crate::model::error::Result;

pub const MAGIC: u16 = 0xdee2;
pub const HEADER_SIZE: usize = 28;

/// One input `.sframe` section.
pub struct Table<'a> {
    pub atom: u32,
    pub format: Format,
    pub flags: u8,
    /// Empty if the version is not supported.
    pub functions: Vec<Function<'a>>,
}

/// What tables have to agree on, to be joined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub version: u8,
    /// The ABI, and the fixed offsets of the frame pointer and the return address.
    pub abi: [u8; 3],
}

pub struct Function<'a> {
    /// The atom that it lies in, and the relocation that gives its address.
    pub atom: AtomId,
    pub start: &'a Rela,
    pub size: u32,
    /// What its descriptor holds after the offset of its rows.
    pub details: &'a [u8],
    pub rows: &'a [u8],
    pub row_count: u32,
}

impl Format {
    /// The size of a function descriptor, and that of the address field with which it starts.
    pub fn descriptor_size(self) -> Option<(usize, usize)> {
        match self.version {
            1 => Some((17, 4)),
            2 => Some((20, 4)),
            3 => Some((16, 8)),
            _ => None,
        }
    }
}

/// Parses the `.sframe` atom at `index`, whose relocations must be sorted by offset.
pub fn read<'a>(object: &Object<'a>, index: u32) -> Result<Table<'a>, String> {
    let atom = &object.contents.atoms[index as usize];
    let short = |_: gimli::Error| ".sframe ends inside one of its parts".to_owned();
    let Some(&[low, high, version, flags, abi, frame, link, extra]) = atom.bytes.first_chunk() else {
        return Err(".sframe ends inside its header".into());
    };
    if u16::from_le_bytes([low, high]) != MAGIC {
        return Err(".sframe does not start with its magic number".into());
    }
    let format = Format { version, abi: [abi, frame, link] };
    let mut table = Table { atom: index, format, flags, functions: Vec::new() };
    let Some((size, address_size)) = format.descriptor_size() else { return Ok(table) };

    let word = |at: usize| part(atom.bytes, at).and_then(|mut rest| rest.read_u32()).map(|word| word as usize);
    let body = HEADER_SIZE + usize::from(extra);
    let (count, first) = (word(8).map_err(short)?, body + word(20).map_err(short)?);
    let all_rows = part(atom.bytes, body + word(24).map_err(short)?).map_err(short)?.slice();
    let mut unclaimed = all_rows.len();
    for at in (first..).step_by(size).take(count) {
        let mut descriptor = part(atom.bytes, at).and_then(|mut rest| rest.split(size)).map_err(short)?;
        descriptor.skip(address_size).map_err(short)?;
        let size = descriptor.read_u32().map_err(short)?;
        let rows = descriptor.read_u32().and_then(|offset| part(all_rows, offset as usize)).map_err(short)?;
        let (rows, row_count) = measure_rows(format, descriptor, rows).map_err(short)?;
        unclaimed = unclaimed.checked_sub(rows.len()).ok_or("the functions of .sframe share their rows")?;

        let found = atom.relocations.binary_search_by_key(&(at as u64), |it| it.r_offset.get(LE));
        let Ok(start) = found.map(|found| &atom.relocations[found]) else { continue };
        if let Place::Atom(atom) = object.own_symbol(start.r_sym(LE, false) as usize).place {
            table.functions.push(Function { atom, start, size, details: descriptor.slice(), rows, row_count });
        }
    }
    Ok(table)
}

fn part(bytes: &[u8], at: usize) -> gimli::Result<Slice<'_>> {
    let mut rest = slice(bytes);
    rest.skip(at).map(|()| rest)
}

/// A function's rows and their count. From version 3, the details lie before the rows and not in the descriptor.
fn measure_rows<'a>(format: Format, mut details: Slice<'a>, from: Slice<'a>) -> gimli::Result<(&'a [u8], u32)> {
    let mut rest = from;
    let (count, info) = match format.version {
        1 | 2 => (details.read_u32()?, details.read_u8()?),
        _ => {
            let (count, info) = (rest.read_u16()?.into(), rest.read_u8()?);
            rest.skip(2).map(|()| (count, info))?
        }
    };
    for _ in 0..count {
        rest.skip(1 << (info & 0xf))?;
        let row = rest.read_u8()?;
        rest.skip(usize::from(row >> 1 & 0xf) << (row >> 5 & 3))?;
    }
    Ok((&from.slice()[..from.len() - rest.len()], count))
}
