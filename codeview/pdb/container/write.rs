//! Lays streams out in a file.
//!
//! Every stream's size is known before its bytes are made, so the streams lie end to end and any thread can write any
//! part. A *position* counts bytes as if the free page maps were not there, and `Layout::spans` steps over them.

use std::sync::Arc;

use super::MAGIC;
use crate::codeview::record::Put;
use crate::model::error::{Error, Result, problem};

pub const PAGE_SIZES: [u32; 4] = [4096, 8192, 16384, 32768];

/// Microsoft's reader takes no more pages than this, so a file past 4 GiB needs larger ones.
const MOST_PAGES: u64 = 1 << 20;

/// A good size for a part: its bytes stay in a core's own cache.
pub const PART_SIZE: usize = 256 << 10;

type Fill<'a> = Box<dyn Fn(&mut Vec<u8>) + Send + Sync + 'a>;

/// Some of a stream's bytes.
pub struct Part<'a> {
    pub size: usize,
    /// Appends exactly `size` bytes.
    pub fill: Fill<'a>,
}

#[derive(Default)]
pub struct Stream<'a> {
    pub parts: Vec<Part<'a>>,
    /// Whether its parts can be filled only after those of the other streams.
    pub is_late: bool,
}

impl<'a> Stream<'a> {
    pub fn of(bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Self {
        Self::default().and(bytes)
    }

    /// Appends bytes that are already made.
    pub fn and(mut self, bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Self {
        let (size, bytes) = (bytes.as_ref().len(), Arc::new(bytes));
        for start in (0..size).step_by(PART_SIZE) {
            let (bytes, end) = (bytes.clone(), size.min(start + PART_SIZE));
            self.push(end - start, move |out| out.extend_from_slice(&(*bytes).as_ref()[start..end]));
        }
        self
    }

    pub fn push(&mut self, size: usize, fill: impl Fn(&mut Vec<u8>) + Send + Sync + 'a) {
        self.parts.push(Part { size, fill: Box::new(fill) });
    }

    fn size(&self) -> u64 {
        self.parts.iter().map(|part| part.size as u64).sum()
    }
}

pub struct Layout {
    page_size: u64,
    /// The size and the position of each stream, then of the directory, and of the list of the directory's pages.
    extents: Vec<(u64, u64)>,
    page_count: u64,
}

impl Layout {
    /// Takes the smallest pages, of at least `page_size` bytes, that can hold the streams.
    pub fn new(streams: &[Stream<'_>], page_size: u32) -> Result<Self> {
        let sizes: Vec<_> = streams.iter().map(Stream::size).collect();
        let page_sizes = PAGE_SIZES.into_iter().filter(|&size| size >= page_size);
        let layout = page_sizes.into_iter().find_map(|size| Self::with_pages(&sizes, size.into()));
        layout.filter(|_| sizes.iter().all(|&size| size < u32::MAX.into())).ok_or_else(|| {
            let way_out = "compile some objects with less debug information";
            Error::limit(problem!("the PDB would pass the limit of 32 GiB, or of 4 GiB on one stream", "{way_out}"))
        })
    }

    fn with_pages(sizes: &[u64], page_size: u64) -> Option<Self> {
        let directory = 4 + sizes.iter().map(|size| 4 + 4 * size.div_ceil(page_size)).sum::<u64>();
        let list = 4 * directory.div_ceil(page_size);
        let (mut layout, mut position) = (Self { page_size, extents: Vec::new(), page_count: 0 }, page_size);
        for size in sizes.iter().copied().chain([directory, list]) {
            layout.extents.push((size, position));
            position += size.next_multiple_of(page_size);
        }
        // A file that enters an interval has that interval's free page maps too.
        let last = layout.page(position - 1);
        layout.page_count = last + if last.is_multiple_of(page_size) { 3 } else { 1 };
        (list <= page_size && layout.page_count <= MOST_PAGES).then_some(layout)
    }

    pub fn file_size(&self) -> u64 {
        self.page_count * self.page_size
    }

    pub fn position(&self, stream: usize) -> u64 {
        self.extents[stream].1
    }

    /// The page of the file that holds a position.
    fn page(&self, position: u64) -> u64 {
        let (index, usable) = (position / self.page_size, self.page_size - 2);
        index + 2 * index.div_ceil(usable)
    }

    /// Where in the file the bytes at a position go: offsets, each with its share of the bytes.
    pub fn spans<'b>(&self, mut position: u64, mut bytes: &'b [u8]) -> impl Iterator<Item = (u64, &'b [u8])> {
        std::iter::from_fn(move || {
            let page = self.page(position);
            let offset = page * self.page_size + position % self.page_size;
            let next_map = (page.next_multiple_of(self.page_size) + 1) * self.page_size;
            let span = bytes.split_off(..(bytes.len() as u64).min(next_map - offset) as usize)?;
            position += span.len() as u64;
            (!span.is_empty()).then_some((offset, span))
        })
    }

    /// Writes all but the streams: the header, the directory and the free page maps. `write` takes a file offset.
    pub fn write_frame(&self, mut write: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let (streams, own) = self.extents.split_at(self.extents.len() - 2);
        let pages = |&(size, start): &(u64, u64)| {
            (start..start + size).step_by(self.page_size as usize).map(|position| self.page(position) as u32)
        };
        let (mut header, mut directory, mut list) = (MAGIC.to_vec(), Vec::new(), Vec::new());
        header.words([self.page_size, 1, self.page_count, own[0].0, 0].map(|it| it as u32)).words(pages(&own[1]));
        directory.words([streams.len() as u32]).words(streams.iter().map(|&(size, _)| size as u32));
        directory.words(streams.iter().flat_map(pages));
        list.words(pages(&own[0]));
        for (position, bytes) in [(0, header), (own[0].1, directory), (own[1].1, list)] {
            self.spans(position, &bytes).try_for_each(|(offset, span)| write(offset, span))?;
        }
        for interval in 0..self.page_count.div_ceil(self.page_size) {
            // A set bit is a free page, and only those past the file's end are.
            let byte = |at: u64| (0xff_u32 << self.page_count.saturating_sub(8 * at).min(8)) as u8;
            let map: Vec<_> = (interval * self.page_size..(interval + 1) * self.page_size).map(byte).collect();
            write((interval * self.page_size + 1) * self.page_size, &map.repeat(2))?;
        }
        Ok(())
    }
}
