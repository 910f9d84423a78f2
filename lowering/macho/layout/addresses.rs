//! Gives segments and sections their addresses and their places in the file.

use std::ops::{Index, Range};

use indexmap::IndexMap;
use object::macho::{self, VmProt};

use super::placement::{section_rank, segment_rank};
use super::sections::Sections;
use crate::lowering::link::pack::{Align, within_limit};
use crate::lowering::link::placement::SectionId;
use crate::lowering::macho::read::atoms::is_zeroed;
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::{Error, Result};

/// `__PAGEZERO` spans 4 GiB, so that a pointer that was truncated to 32 bits faults.
const PAGE_ZERO_SIZE: u64 = 1 << 32;

#[derive(Clone, Default)]
pub struct Segment<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub size: u64,
    pub offset: u64,
    pub file_size: u64,
    pub protection: [VmProt; 2],
    /// The segment's sections, as a range of `Layout::order`.
    pub sections: Range<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Spot {
    pub address: u64,
    pub offset: u64,
    /// The section's number, by which symbols name it. The first is 1.
    pub number: u8,
}

pub struct Layout<'a> {
    /// The last is `__LINKEDIT`, as yet with no size.
    pub segments: Vec<Segment<'a>>,
    pub order: Vec<SectionId>,
    spots: Vec<Spot>,
    /// The header's address.
    pub base: u64,
    /// The address of the thread-local template, from which dyld copies each thread's block.
    pub block: u64,
}

impl<'a> Layout<'a> {
    /// `room` is the size of the header and the load commands, with their padding.
    pub fn new(program: &Program<'_>, sections: &Sections<'a>, room: u64) -> Result<Self> {
        let mut groups = IndexMap::<_, Vec<_>>::from([(&b"__TEXT"[..], Vec::new())]);
        sections.iter().for_each(|(id, output)| groups.entry(output.segment).or_default().push(id));
        groups.sort_by_key(|name, _| segment_rank(name));
        let page = Align::of(program.shape.cpu.page_size());
        let (zero_size, base) = start(program)?;
        let page_zero = Segment { name: b"__PAGEZERO", size: zero_size, ..Segment::default() };
        let segments = Vec::from_iter((zero_size != 0).then_some(page_zero));
        let mut layout =
            Self { segments, order: Vec::new(), spots: vec![Spot::default(); sections.list.len()], base, block: 0 };
        let (mut address, mut offset) = (base, 0);
        for (name, mut ids) in groups {
            ids.sort_by_key(|&id| section_rank(sections[id].name, sections[id].flags));
            let (first, mut size) = (layout.order.len(), if name == b"__TEXT" { room } else { 0 });
            let mut file_size = size;
            for id in ids {
                let start = sections[id].align.up(address + size) - address;
                size = start + sections[id].size;
                within_limit("the image", address - base + size)?;
                file_size = if is_zeroed(sections[id].flags) { file_size } else { size };
                layout.order.push(id);
                layout.spots[id.index()] =
                    Spot { address: address + start, offset: offset + start, number: layout.order.len() as u8 };
            }
            // Even an empty segment takes a page, so that its address is its own.
            let (size, file_size) = (page.up(size.max(1)), page.up(file_size));
            let (protection, sections) = (sections.protection(program, name), first..layout.order.len());
            layout.segments.push(Segment { name, address, size, offset, file_size, protection, sections });
            (address, offset) = (address + size, offset + file_size);
        }
        let protection = [macho::VM_PROT_READ; 2];
        layout.segments.push(Segment { name: b"__LINKEDIT", address, offset, protection, ..Segment::default() });
        let in_block = |id: &&SectionId| {
            matches!(sections[**id].flags.typ(), macho::S_THREAD_LOCAL_REGULAR | macho::S_THREAD_LOCAL_ZEROFILL)
        };
        layout.block = layout.order.iter().find(in_block).map_or(0, |&id| layout[id].address);
        Ok(layout)
    }

    pub fn linkedit(&self) -> &Segment<'a> {
        &self.segments[self.segments.len() - 1]
    }

    /// The index of the segment that holds an address of the image, and the offset in it.
    pub fn locate(&self, address: u64) -> (usize, u64) {
        let index = self.segments.partition_point(|segment| segment.address <= address).saturating_sub(1);
        (index, address - self.segments[index].address)
    }
}

/// The size of `__PAGEZERO`, and the header's address.
fn start(program: &Program<'_>) -> Result<(u64, u64)> {
    let (options, page) = (program.options, program.shape.cpu.page_size());
    let usual = options.image_base.map_or(PAGE_ZERO_SIZE, |base| base.min(PAGE_ZERO_SIZE));
    let zero_size =
        if program.shape.is_program() { options.page_zero_size.unwrap_or(usual).next_multiple_of(page) } else { 0 };
    match options.image_base.unwrap_or(zero_size) {
        base if base >= zero_size && base.is_multiple_of(page) => Ok((zero_size, base)),
        base => Err(Error::placement(format!(
            "-image_base {base:#x}: give a multiple of {page:#x} that lies past __PAGEZERO"
        ))),
    }
}

impl Index<SectionId> for Layout<'_> {
    type Output = Spot;

    #[inline]
    fn index(&self, id: SectionId) -> &Spot {
        &self.spots[id.index()]
    }
}
