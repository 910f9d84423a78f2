//! Reads the streams of a file.

use std::borrow::Cow;

use super::MAGIC;
use crate::codeview::record::{Damage, word};

/// The size of a stream that has been deleted.
const DELETED: u32 = u32::MAX;

pub struct Container<'a> {
    bytes: &'a [u8],
    page_size: usize,
    directory: Cow<'a, [u8]>,
    /// Each stream's size, and where in the directory its pages are listed.
    streams: Vec<(usize, usize)>,
}

impl<'a> Container<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Damage> {
        if !bytes.starts_with(MAGIC) {
            return Err(Damage::new("it does not start as a PDB does"));
        }
        let header = word(bytes, 32).zip(word(bytes, 44)).filter(|&(size, _)| size >= 512 && size.is_power_of_two());
        let (page_size, size) = header.ok_or_else(|| Damage::new("its header is cut short, or has no page size"))?;
        let mut file = Self { bytes, page_size: page_size as usize, directory: Cow::default(), streams: Vec::new() };
        file.read_directory(size as usize).ok_or_else(|| Damage::new("its directory of streams is out of place"))?;
        Ok(file)
    }

    fn read_directory(&mut self, size: usize) -> Option<()> {
        let pages = self.join(self.bytes.get(52..)?, 4 * size.div_ceil(self.page_size))?;
        self.directory = self.join(&pages, size)?;
        let count = word(&self.directory, 0)? as usize;
        let mut pages_at = count.checked_mul(4)?.checked_add(4)?;
        for index in 0..count {
            let size =
                Some(word(&self.directory, 4 + 4 * index)?).filter(|&size| size != DELETED).unwrap_or(0) as usize;
            self.streams.push((size, pages_at));
            pages_at = pages_at.checked_add(4 * size.div_ceil(self.page_size))?;
        }
        (pages_at <= self.directory.len()).then_some(())
    }

    /// A stream's bytes. One that the directory does not list is empty.
    pub fn stream(&self, index: usize) -> Result<Cow<'a, [u8]>, Damage> {
        let Some(&(size, pages_at)) = self.streams.get(index) else { return Ok(Cow::default()) };
        self.join(&self.directory[pages_at..], size).ok_or_else(|| Damage(format!("stream {index} lies outside it")))
    }

    /// The first `size` bytes of the pages that `list` names. They are copied only if the pages are not in a row.
    fn join(&self, list: &[u8], size: usize) -> Option<Cow<'a, [u8]>> {
        if size > self.bytes.len() {
            return None;
        }
        let list = list.as_chunks().0.get(..size.div_ceil(self.page_size))?;
        let pages = list.iter().map(|&page| u32::from_le_bytes(page) as usize);
        let part = |page: usize, size: usize| self.bytes.get(page.checked_mul(self.page_size)?..)?.get(..size);
        let first = pages.clone().next().unwrap_or(0);
        if pages.clone().zip(first..).all(|(page, expected)| page == expected) {
            return part(first, size).map(Cow::Borrowed);
        }
        let mut joined = Vec::with_capacity(size);
        for page in pages {
            joined.extend_from_slice(part(page, self.page_size.min(size - joined.len()))?);
        }
        Some(Cow::Owned(joined))
    }
}
