//! Resources, from a `.res` file or from the tree in an object that windres or cvtres made.

use std::fmt::{self, Display};

use hashbrown::HashMap;

use super::object::{Entry, Object};
use super::sections::{Class, InputSection};
use super::{LE, number};
use crate::lowering::link::inputs::File;
use crate::lowering::link::report::damaged;
use crate::model::error::Result;

/// In a directory's entry, this bit says that the name is a string, or that the child is another directory.
pub const HIGH_BIT: u32 = 1 << 31;

/// A resource's type, name or language. They sort as a directory lists them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Text(Vec<u16>),
    Number(u32),
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(units) => String::from_utf16_lossy(units).fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

#[derive(Clone)]
pub struct Resource<'a> {
    pub file: File<'a>,
    pub path: [Key; 3],
    pub bytes: &'a [u8],
}

pub fn from_file(file: File<'_>) -> Result<Vec<Resource<'_>>> {
    let (mut rest, mut resources) = (file.bytes, Vec::new());
    while !rest.is_empty() {
        let (resource, size) = entry(file, rest).ok_or_else(|| damaged(file, "a resource is cut short"))?;
        resources.extend(Some(resource).filter(|resource| resource.path[0] != Key::Number(0)));
        rest = rest.get(size.next_multiple_of(4)..).unwrap_or_default();
    }
    Ok(resources)
}

/// The resource at the start of these bytes, and its size with its header.
fn entry<'a>(file: File<'a>, bytes: &'a [u8]) -> Option<(Resource<'a>, usize)> {
    let (header, rest) = bytes.split_at_checked(number::<4>(bytes, 4)? as usize)?;
    let (bytes, mut at) = (rest.get(..number::<4>(bytes, 0)? as usize)?, 8);
    let mut unit = || {
        at += 2;
        number::<2>(header, at - 2)
    };
    let mut key = || match unit()? {
        0xffff => unit().map(Key::Number),
        first => {
            let units = std::iter::successors(Some(first), |&last| (last != 0).then(&mut unit)?);
            Some(Key::Text(units.filter(|&unit| unit != 0).map(|unit| unit as u16).collect()))
        }
    };
    let path = [key()?, key()?, Key::Number(number::<2>(header, at.next_multiple_of(4) + 6)?)];
    Some((Resource { file, path, bytes }, header.len() + bytes.len()))
}

pub fn from_object<'a>(object: &Object<'a>) -> Result<Vec<Resource<'a>>> {
    let mut resources = Vec::new();
    for tree in object.atoms.iter().filter(|it| it.class == Class::Resources && !it.relocations.is_empty()) {
        let rows = tree.relocations.iter().map(|it| (it.virtual_address.get(LE), it.symbol_table_index.get(LE)));
        let mut walk =
            Walk { object, tree, rows: rows.collect(), room: 64 * tree.bytes.len(), resources: &mut resources };
        walk.directory(0, &[]).ok_or_else(|| damaged(object.file, "its resources do not form a tree"))?;
    }
    Ok(resources)
}

struct Walk<'w, 'a> {
    object: &'w Object<'a>,
    tree: &'w InputSection<'a>,
    /// For each leaf not yet visited, by its offset: the symbol table row that its relocation names.
    rows: HashMap<u32, u32>,
    /// The budget of work that is left. Directories that share children or names could otherwise take very long to
    /// walk.
    room: usize,
    resources: &'w mut Vec<Resource<'a>>,
}

impl Walk<'_, '_> {
    fn directory(&mut self, at: usize, above: &[Key]) -> Option<()> {
        let bytes = self.tree.bytes;
        for index in 0..(number::<2>(bytes, at + 12)? + number::<2>(bytes, at + 14)?) as usize {
            let (name, child) = (number::<4>(bytes, at + 16 + 8 * index)?, number::<4>(bytes, at + 20 + 8 * index)?);
            let path = [above, &[self.key(name)?]].concat();
            let length = |key: &Key| if let Key::Text(units) = key { units.len() } else { 8 };
            self.room = self.room.checked_sub(path.iter().map(length).sum::<usize>() + 8)?;
            match <[Key; 3]>::try_from(path) {
                Ok(path) => self.leaf(child, path)?,
                Err(path) => self.directory(child.checked_sub(HIGH_BIT)? as usize, &path)?,
            }
        }
        Some(())
    }

    fn key(&self, name: u32) -> Option<Key> {
        let Some(at) = name.checked_sub(HIGH_BIT).map(|at| at as usize) else { return Some(Key::Number(name)) };
        let unit = |index: usize| number::<2>(self.tree.bytes, at + 2 * index).map(|unit| unit as u16);
        (1..=unit(0)?.into()).map(unit).collect::<Option<_>>().map(Key::Text)
    }

    fn leaf(&mut self, at: u32, path: [Key; 3]) -> Option<()> {
        let Entry::Local { atom, value } = self.object.own_entry(self.rows.remove(&at)?) else { return None };
        let (addend, size) =
            (number::<4>(self.tree.bytes, at as usize)?, number::<4>(self.tree.bytes, at as usize + 4)?);
        let rest = self.object.atoms[atom as usize].bytes.get(value.wrapping_add(addend) as usize..)?;
        self.resources.push(Resource { file: self.object.file, path, bytes: rest.get(..size as usize)? });
        Some(())
    }
}
