//! Reads an archive's list of members and its index.

use crate::model::error::{Problem, problem};
use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;

pub struct Archive<'a> {
    pub members: Vec<Member<'a>>,
    /// Each name that a member defines, with that member's place in `members`.
    pub index: Vec<(&'a [u8], usize)>,
}

pub struct Member<'a> {
    pub name: &'a [u8],
    /// `None` in a thin archive, where `name` is the member's path from the archive's folder.
    pub bytes: Option<&'a [u8]>,
    pub date: Option<u64>,
}

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&THIN_MAGIC)
}

impl<'a> Archive<'a> {
    /// The error says what is wrong, and leaves it to the caller to name the file.
    pub fn parse(bytes: &'a [u8], with_index: bool) -> Result<Self, Problem> {
        let damaged = |problem: &dyn std::fmt::Display| problem!("the archive is damaged ({problem})", "rebuild it");
        let archive = ArchiveFile::parse(bytes).map_err(|error| damaged(&error))?;
        let (mut members, mut headers) = (Vec::new(), Vec::new());
        for member in archive.members() {
            let member = member.map_err(|error| damaged(&error))?;
            let contents = (!member.is_thin()).then(|| member.data(bytes)).transpose();
            let contents = contents.map_err(|error| damaged(&error))?;
            members.push(Member { name: member.name(), bytes: contents, date: member.date() });
            headers.push(member.header().and_then(|header| bytes.element_offset(&header.name[0])));
        }
        let symbols = if with_index { archive.symbols().map_err(|error| damaged(&error))? } else { None };
        let mut index = Vec::new();
        for symbol in symbols.into_iter().flatten() {
            let symbol = symbol.map_err(|error| damaged(&error))?;
            let member = headers.binary_search(&Some(symbol.offset().0 as usize));
            index.push((symbol.name(), member.map_err(|_| damaged(&"its index names no member"))?));
        }
        Ok(Self { members, index })
    }
}
