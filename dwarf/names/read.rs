//! Takes an object's indexes apart, once they are relocated.

use foldhash::HashMap;
use gimli::constants as dw;
use gimli::{DebugNames, DebugStr, Format, NameAttributeValue, NameEntry, NameIndex, NameIndexHeader};

use super::{Entry, Index, Parent, Unit};
use crate::dwarf::read::{Slice, slice};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("is damaged ({0})")]
    Unreadable(#[from] gimli::Error),
    #[error("is damaged (the entry at {0:#x} {1})")]
    Entry(usize, &'static str),
    #[error("has an offset past the merged index's limit of 4 GiB")]
    TooFar,
}

/// The indexes in `section`, as one. `strings` is the image's `.debug_str`.
pub fn read<'a>(section: &[u8], strings: &'a [u8]) -> Result<Index<'a>, Fault> {
    let mut all = Index::default();
    for header in DebugNames::from(slice(section)).headers() {
        all.append(read_one(header?, &DebugStr::from(slice(strings)))?);
    }
    Ok(all)
}

/// What has become of an index's units, by their numbers there. `None` is a unit that the link has dropped, as it does
/// all but one copy of a type unit.
struct Units {
    compilation: Vec<Option<u32>>,
    types: Vec<Option<Unit>>,
}

fn read_one<'a>(header: NameIndexHeader<Slice<'_>>, texts: &DebugStr<Slice<'a>>) -> Result<Index<'a>, Fault> {
    let (format, mut room) = (header.format(), header.length());
    let (input, mut index) = (header.index()?, Index::default());
    let units = Units::read(&input, format, &mut index)?;
    let (mut positions, mut parents) = (HashMap::default(), Vec::new());
    for name in input.names() {
        let offset = input.name_string_offset(name)?;
        let text = texts.get_str(offset)?.slice();
        for entry in input.name_entries(name)? {
            let entry = entry?;
            let fault = |what| Fault::Entry(entry.offset.0, what);
            room = room.checked_sub(1).ok_or_else(|| fault("belongs to too many names"))?;
            let Some(unit) = units.of(&entry).map_err(fault)? else { continue };
            let place = entry.die_offset()?.ok_or_else(|| fault("leads nowhere"))?;
            let parent = entry.parent()?;
            positions.insert(entry.offset, index.entries.len() as u32);
            parents.extend(parent.flatten().map(|parent| (index.entries.len(), parent)));
            let parent = if parent == Some(None) { Parent::None } else { Parent::Unstated };
            index.add(text, narrow(offset.0)?, Entry { tag: entry.tag, unit, offset: narrow(place.0)?, parent });
        }
    }
    for (child, parent) in parents {
        index.entries[child].parent = positions.get(&parent).map_or(Parent::Unstated, |&it| Parent::Entry(it));
    }
    Ok(index)
}

fn narrow(offset: usize) -> Result<u32, Fault> {
    offset.try_into().map_err(|_| Fault::TooFar)
}

impl Units {
    /// Also lists the surviving units in `index`.
    fn read(input: &NameIndex<Slice<'_>>, format: Format, index: &mut Index<'_>) -> Result<Self, Fault> {
        let tombstone = if format == Format::Dwarf32 { u32::MAX.into() } else { u64::MAX };
        let keep = |list: &mut Vec<u32>, offset: usize| -> Result<_, Fault> {
            if offset as u64 == tombstone {
                return Ok(None);
            }
            list.push(narrow(offset)?);
            Ok(Some(list.len() as u32 - 1))
        };
        let mut units = Self { compilation: Vec::new(), types: Vec::new() };
        for number in 0..input.compile_unit_count() {
            units.compilation.push(keep(&mut index.units, input.compile_unit(number)?.0)?);
        }
        for number in 0..input.local_type_unit_count() {
            units.types.push(keep(&mut index.local_types, input.local_type_unit(number)?.0)?.map(Unit::LocalType));
        }
        for number in 0..input.foreign_type_unit_count() {
            let number = index.foreign_types.insert_full(input.foreign_type_unit(number)?.0).0 as u32;
            units.types.push(Some(Unit::ForeignType { number, skeleton: None }));
        }
        Ok(units)
    }

    fn of(&self, entry: &NameEntry<Slice<'_>>) -> Result<Option<Unit>, &'static str> {
        const UNLISTED: &str = "is in no unit that the index lists";
        let number = |name| {
            entry.attrs.iter().find(|it| it.name() == name).map(|it| match *it.value() {
                NameAttributeValue::Unsigned(number) => usize::try_from(number).unwrap_or(usize::MAX),
                _ => usize::MAX,
            })
        };
        // An index of one compilation unit need not name it.
        let own = number(dw::DW_IDX_compile_unit).or((self.compilation.len() == 1).then_some(0));
        let own = own.map(|number| self.compilation.get(number).copied().ok_or(UNLISTED)).transpose()?;
        let Some(number) = number(dw::DW_IDX_type_unit) else { return Ok(own.ok_or(UNLISTED)?.map(Unit::Compilation)) };
        Ok(match *self.types.get(number).ok_or(UNLISTED)? {
            Some(Unit::ForeignType { number, .. }) => Some(Unit::ForeignType { number, skeleton: own.flatten() }),
            local => local,
        })
    }
}
