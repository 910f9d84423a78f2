//! The stream of types or of ids, by index.

use std::borrow::Cow;

use super::Database;
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::FIRST_INDEX;
use crate::codeview::pdb::type_streams::records_in;
use crate::codeview::pdb::{IPI_STREAM, TPI_STREAM};
use crate::codeview::record::{Record, records};

pub struct Records<'a> {
    /// What messages call a record.
    noun: &'static str,
    stream: Cow<'a, [u8]>,
    offsets: Vec<u32>,
}

impl<'a> Database<'a> {
    pub fn types(&self) -> Reading<Records<'a>> {
        Records::read("type", self.file.stream(TPI_STREAM)?)
    }

    pub fn ids(&self) -> Reading<Records<'a>> {
        Records::read("id", self.file.stream(IPI_STREAM)?)
    }
}

impl<'a> Records<'a> {
    fn read(noun: &'static str, stream: Cow<'a, [u8]>) -> Reading<Self> {
        let range = records_in(&stream)?;
        let all = records(&stream[..range.end], range.start).zip(FIRST_INDEX..).map(|(record, index)| match record {
            Ok(record) => Ok(record.offset as u32),
            Err(_) => Err(format!("{noun} record {index:#x} is cut short")),
        });
        let offsets = all.collect::<Result<_, _>>()?;
        Ok(Self { noun, stream, offsets })
    }

    pub fn get(&self, index: u32) -> Reading<Record<'_>> {
        let offset = index.checked_sub(FIRST_INDEX).and_then(|index| self.offsets.get(index as usize));
        let record = offset.and_then(|&offset| Record::at(&self.stream, offset as usize));
        record.ok_or_else(|| format!("there is no {} record {index:#x}", self.noun).into())
    }

    /// The fields of a record that has to be of this kind.
    pub fn fields(&self, index: u32, kind: u16) -> Reading<Fields<'_>> {
        let record = Some(self.get(index)?).filter(|record| record.kind == kind);
        record.map(Fields::of).ok_or_else(|| format!("{} record {index:#x} is of the wrong kind", self.noun).into())
    }

    pub fn all(&self) -> impl Iterator<Item = (u32, Record<'_>)> {
        (FIRST_INDEX..)
            .zip(&self.offsets)
            .filter_map(|(index, &at)| Some((index, Record::at(&self.stream, at as usize)?)))
    }
}
