//! Finds the file that `.gnu_debuglink` names.

use std::path::{Path, PathBuf};

use crate::files::{self, Store};
use crate::model::error::Result;
use crate::model::names::text;

pub struct DebugLink {
    name: String,
    checksum: u32,
}

pub enum Search<'s> {
    Found(&'s Path, &'s [u8]),
    /// Why the file was not found, and what to do, as part of a message.
    Failed(String),
}

impl DebugLink {
    /// The section holds a name, zeros up to a multiple of four bytes, and the file's CRC-32.
    pub fn parse(section: &[u8]) -> Option<Self> {
        let name = section.split(|&byte| byte == 0).next()?;
        let checksum = section.get((name.len() + 1).next_multiple_of(4)..)?.first_chunk()?;
        Some(Self { name: text(name).into(), checksum: u32::from_le_bytes(*checksum) })
    }

    /// Looks where gdb does first: beside the library, and in `.debug` there.
    pub fn find<'s>(&self, library: Option<(&Path, &'s Store)>) -> Result<Search<'s>> {
        let mut problem = "which is not beside it";
        if let (Some((library, store)), Some(name)) = (library, Path::new(&self.name).file_name()) {
            let beside = |path: PathBuf| [path.with_file_name(name), path.with_file_name(".debug").join(name)];
            let places = [library.into(), files::real(library)].into_iter().flat_map(beside);
            for place in places.filter(|place| store.exists(place) && !files::is_same(place, library)) {
                let ((path, bytes), mut sum) = (store.open(&place)?, flate2::Crc::new());
                sum.update(bytes);
                if sum.sum() == self.checksum {
                    return Ok(Search::Found(path, bytes));
                }
                problem = "and the file of that name is another build's";
            }
        }
        Ok(Search::Failed(format!("its DWARF was moved to {}, {problem}; put this build's file there", self.name)))
    }
}
