//! Gives each section its address and its place in the file.
//!
//! A loader maps whole pages, so a segment's address has to agree with its file offset within a page. Segments follow
//! each other in the file with no padding, and each steps to a fresh page of memory instead.

use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;

use object::elf::{self, ProgramFlags};
use object::write::elf::ProgramHeader;

use super::placement::Zone;
use super::sections::{Section, Sections};
use super::{regions, segments};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::symbols::runtime;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::pack::{Align, within_limit};
use crate::lowering::link::placement::SectionId;
use crate::lowering::regions::LayoutFile;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::target::Format;
use crate::tls::block::Block;

pub struct Layout {
    /// The sections that have a header, in the headers' order.
    pub order: Vec<SectionId>,
    /// How many leading sections of `order` are loaded. The rest get their file offsets as they are written.
    pub loaded: usize,
    spots: Vec<Spot>,
    pub segments: Vec<ProgramHeader>,
    /// The address of the file header.
    pub base: u64,
    /// Where the loaded part of the file ends.
    pub end: u64,
    pub tls: Block,
    /// The lowest address of any code, or 0 if any section lies at 0. Debug tombstones of 0 are safe only below it.
    pub room_at_zero: u64,
}

/// Where a section lies. An empty section has no header: it follows the previous section and shares its `index`.
#[derive(Clone, Copy, Default)]
pub struct Spot {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub index: u32,
    /// Its load address, less the address at which it runs.
    pub load_shift: u64,
}

impl Spot {
    pub fn load_address(&self) -> u64 {
        self.address.wrapping_add(self.load_shift)
    }
}

/// A loaded section, as the segments are worked out.
#[derive(Clone, Copy)]
pub struct Placed<'p, 'a> {
    pub id: SectionId,
    pub section: &'p Section<'a>,
    pub zone: Zone,
    pub align: Align,
    /// The strictest alignment of the empty sections just before this one, so that their symbols do not land inside it.
    lead: Align,
    stated: Option<u64>,
    pub spot: Spot,
}

/// The addresses that the settings give to sections, by name.
type Starts = [(String, u64)];

/// Sections that one segment maps.
struct Load {
    flags: ProgramFlags,
    members: Range<usize>,
    has_headers: bool,
}

impl std::ops::Index<SectionId> for Layout {
    type Output = Spot;

    #[inline]
    fn index(&self, id: SectionId) -> &Spot {
        &self.spots[id.index()]
    }
}

impl Layout {
    pub fn new(program: &Program<'_>, sections: &Sections<'_>) -> Result<Self> {
        let layout = Self::placed(program, sections, &program.plan.elf.section_starts, program.layout_file.as_ref())?;
        if let (Some(file), Format::Elf) = (&program.layout_file, program.plan.format) {
            file.padded(layout.segments.iter().filter(|it| it.p_type == elf::PT_LOAD).map(|it| it.p_filesz).sum())?;
        }
        Ok(layout)
    }

    /// A layout that ignores stated addresses and the layout file, since unrelaxed code may not fit them yet.
    pub fn on_trial(program: &Program<'_>, sections: &Sections<'_>) -> Result<Self> {
        Self::placed(program, sections, &[], None)
    }

    fn placed(
        program: &Program<'_>,
        sections: &Sections<'_>,
        starts: &Starts,
        file: Option<&LayoutFile>,
    ) -> Result<Self> {
        let (options, machine, shape) = (&program.plan.elf, program.machine, program.shape);
        let stated_base = file.and_then(LayoutFile::base).or(options.image_base);
        let mut base = stated_base.unwrap_or(if shape.pic { 0 } else { machine.image_base });
        // A section stated at or below the base leaves no room to map the file's headers. They are then left unmapped,
        // unless a loader or a C library will read them.
        let reads_headers = shape.has_dynamic_section() || runtime::reads_headers(program);
        let has_headers = reads_headers || starts.iter().all(|&(_, start)| start > base);
        let in_charge = file.filter(|file| regions::is_in_charge(program, file));
        // Whoever states addresses expects the traditional order, in which constants follow the code.
        let code = match has_headers {
            _ if in_charge.is_some() => Zone::Groups,
            _ if starts.is_empty() => Zone::Code,
            true => Zone::LoaderTables,
            false => Zone::Groups,
        };
        let mut all = sorted(program, sections, starts, code);
        file.map_or(Ok(()), |file| regions::order(program, file, &mut all))?;
        if let Some(file) = in_charge {
            base = regions::place(program, file, &mut all)?;
        }
        let has_relro = options.relro
            && in_charge.is_none()
            && all.iter().any(|it| it.zone.is_relro() && it.zone != Zone::ThreadZeros && it.section.size != 0);
        let mut shown = shown(program, &all, has_relro)?;
        let loaded = if shape.relocatable { 0 } else { shown.partition_point(|it| it.zone != Zone::Unloaded) };

        let unmapped =
            all.iter().filter(|it| it.zone != Zone::Unloaded && (it.section.size == 0 || it.stated.is_some()));
        let base_align = unmapped.map(|it| it.align).max().unwrap_or_default();
        let offset = machine.encoder().file_header_size();
        let mut placer = Placer { program, address: base, offset, has_relro, base_align };
        let (segments, end) = match in_charge {
            _ if shape.relocatable => (Vec::new(), placer.offset),
            Some(_) => regions::segments(program, &mut shown[..loaded])?,
            None => (placer.place(&mut shown[..loaded], has_headers)?, placer.offset),
        };
        within_limit("the image", end)?;
        let tls = segments.iter().find(|segment| segment.p_type == elf::PT_TLS);
        let (start, size, align) = tls.map_or((0, 0, 1), |tls| (tls.p_vaddr, tls.p_memsz, tls.p_align));

        let spots = spots(&all, &shown, base, shape.relocatable, in_charge.is_some());
        let (order, room_at_zero) = (shown.iter().map(|it| it.id).collect(), room_at_zero(&shown[..loaded]));
        let tls = Block { start, size, align, variant: machine.tls };
        Ok(Self { order, loaded, spots, segments, base, end, tls, room_at_zero })
    }
}

/// Every section's spot, by id. `is_stated` says that a layout file has placed them all, even those with no header.
fn spots(all: &[Placed<'_, '_>], shown: &[Placed<'_, '_>], base: u64, relocatable: bool, is_stated: bool) -> Vec<Spot> {
    let mut spots = vec![Spot::default(); all.len()];
    let (mut rest, mut last) = (shown.iter().peekable(), Spot { address: base, index: 1, ..Spot::default() });
    for placed in all {
        let address = match placed.stated {
            _ if is_stated || placed.zone == Zone::Unloaded => placed.spot.address,
            _ if relocatable => 0,
            stated => stated.unwrap_or(placed.align.up(last.address + last.size)),
        };
        let empty = Spot { address, size: 0, load_shift: placed.spot.load_shift, ..last };
        last = rest.next_if(|it| it.id == placed.id).map_or(empty, |it| it.spot);
        spots[placed.id.index()] = last;
    }
    spots
}

/// The sections that get a header, each with its index and size.
fn shown<'p, 'a>(program: &Program<'_>, all: &[Placed<'p, 'a>], has_relro: bool) -> Result<Vec<Placed<'p, 'a>>> {
    let (is_relocatable, mut shown, mut lead) = (program.shape.relocatable, Vec::new(), Align::BYTE);
    for placed in all {
        let Section { name, size, .. } = *placed.section;
        if program.machine.word == 4 && size > u32::MAX.into() {
            let name = text(name);
            return Err(Error::limit(format!("{name} would take {size} bytes, past the 4 GiB of a 32-bit file")));
        }
        let is_shown = match Synthetic::of(placed.id) {
            Some(Synthetic::RelroPadding) => has_relro && !is_relocatable,
            Some(Synthetic::StackNote) => is_relocatable,
            None if is_relocatable => true,
            // `.gdb_index` replaces these sections.
            None if program.plan.elf.gdb_index && name.starts_with(b".debug_gnu_pub") => false,
            _ => size != 0,
        };
        if is_shown {
            let spot = Spot { index: shown.len() as u32 + 1, size, ..placed.spot };
            shown.push(Placed { spot, lead: take(&mut lead), ..*placed });
        } else {
            lead = lead.max(placed.align);
        }
    }
    Ok(shown)
}

fn room_at_zero(loaded: &[Placed<'_, '_>]) -> u64 {
    let in_the_way = loaded.iter().filter(|it| it.spot.address == 0 || it.section.is(elf::SHF_EXECINSTR));
    in_the_way.map(|it| it.spot.address).min().unwrap_or(u64::MAX)
}

/// All sections in address order. `code` is the zone at whose end the code is placed.
fn sorted<'p, 'a>(
    program: &Program<'_>,
    sections: &'p Sections<'a>,
    starts: &Starts,
    code: Zone,
) -> Vec<Placed<'p, 'a>> {
    let thread_local = sections.list.iter().filter(|section| section.is(elf::SHF_TLS));
    let tls_align = thread_local.map(|section| section.align).max().unwrap_or_default();

    let starts: HashMap<_, _> = starts.iter().map(|(name, start)| (name.as_bytes(), *start)).collect();
    let place = |(section, id): (&'p Section<'a>, u32)| {
        let (id, stated) = (SectionId(id), starts.get(section.name).copied());
        let zone = Zone::of(program, id, section);
        // An empty synthetic section holds no symbols, so its alignment does not matter.
        let align = if section.size == 0 && Synthetic::of(id).is_some() { Align::BYTE } else { section.align };
        Placed { id, section, zone, align, lead: Align::BYTE, stated, spot: Spot::default() }
    };
    let mut all: Vec<_> = sections.list.iter().zip(0..).map(place).collect();
    all.sort_by_key(|it| match it.zone {
        Zone::Code => (code, true, code != Zone::Code && it.section.name != b".text", Align::BYTE),
        Zone::Notes => (it.zone, false, false, it.align),
        // The small variables lie together, within the global pointer's reach.
        Zone::Data if program.plan.elf.relax_gp => (it.zone, it.section.name == b".sdata", false, Align::BYTE),
        Zone::Zeros if program.plan.elf.relax_gp => (it.zone, it.section.name != b".sbss", false, Align::BYTE),
        // The image leaves these to its debug file, and the other sections keep their indexes.
        Zone::Unloaded => (it.zone, program.plan.debug_file.is_some() && it.section.is_debug(), false, Align::BYTE),
        zone => (zone, false, false, Align::BYTE),
    });
    // The TLS block is aligned as its strictest section is.
    if let Some(first) = all.iter_mut().find(|it| it.section.is(elf::SHF_TLS) && it.section.size != 0) {
        first.align = tls_align;
    }
    all
}

struct Placer<'p, 'a> {
    program: &'p Program<'a>,
    address: u64,
    offset: u64,
    has_relro: bool,
    /// The alignment of empty sections and of those at stated addresses, which no segment of theirs carries. It goes in
    /// the first segment's `p_align`, since a loader aligns the image to the largest of any segment.
    base_align: Align,
}

impl Placer<'_, '_> {
    fn place(&mut self, sections: &mut [Placed<'_, '_>], has_headers: bool) -> Result<Vec<ProgramHeader>> {
        let (loads, encoder) = (self.loads(sections, has_headers), self.program.machine.encoder());
        let others = segments::choose(self.program, sections, self.has_relro);
        let count = usize::from(has_headers) + loads.len() + others.len();
        let mut table = self.offset..self.offset + count as u64 * encoder.program_header_size();
        self.offset = table.end;

        let mut placed: Vec<ProgramHeader> = Vec::new();
        for load in &loads {
            let follows_code = placed.last().is_some_and(|last| last.p_flags.contains(elf::PF_X));
            placed.push(self.place_load(load, &mut sections[load.members.clone()], follows_code)?);
        }
        let mut by_address: Vec<_> = placed.into_iter().zip(&loads).collect();
        by_address.sort_by_key(|(header, _)| header.p_vaddr);
        if let Some(pair) = by_address.windows(2).find(|pair| pair[0].0.p_vaddr + pair[0].0.p_memsz > pair[1].0.p_vaddr)
        {
            let name = |load: &Load| match &sections[load.members.clone()] {
                [first, ..] if !load.has_headers => text(first.section.name),
                _ => "the file's headers".into(),
            };
            let [low, high] = [name(pair[0].1), name(pair[1].1)];
            let problem = format!("{high}, at {:#x}, overlaps the segment that starts with {low}", pair[1].0.p_vaddr);
            return Err(Error::placement(Problem::new(problem, "state another address, or --image-base")));
        }
        let base = by_address.iter().find(|(_, load)| load.has_headers).map(|(header, _)| header.p_vaddr);
        by_address.retain(|(header, _)| header.p_memsz != 0);
        let page = self.page();
        let groups: Vec<_> = by_address.chunk_by(|a, b| page.up(a.0.p_vaddr + a.0.p_memsz) > b.0.p_vaddr).collect();
        let joined = match groups.len() < by_address.len() {
            true => self.join(&groups, sections, table.end)?,
            false => by_address.iter().map(|(header, _)| header.clone()).collect(),
        };
        table.end -= (loads.len() - joined.len()) as u64 * encoder.program_header_size();
        Ok(segments::finish(self.program, base.map(|base| (base, table)), joined.into_iter(), &others, sections))
    }

    fn page(&self) -> Align {
        Align::of(self.program.plan.elf.max_page_size.unwrap_or(self.program.machine.max_page_size))
    }

    /// A page has one mapping, so segments that stated addresses put in one page are merged, with their flags ORed.
    /// File offsets are then assigned again from `start`. `groups` are the segments to merge, in address order.
    fn join(
        &mut self,
        groups: &[&[(ProgramHeader, &Load)]],
        sections: &mut [Placed<'_, '_>],
        start: u64,
    ) -> Result<Vec<ProgramHeader>> {
        let (options, mut joined) = (&self.program.plan.elf, Vec::new());
        let (with_headers, rest): (Vec<&&[_]>, _) = groups.iter().partition(|group| group[0].1.has_headers);
        self.offset = start;
        for group in with_headers.into_iter().chain(rest) {
            let mut whole = group[0].0.clone();
            if !group[0].1.has_headers {
                let is_apart = options.separate_code || options.separate_segments;
                let from = if is_apart { self.page().up(self.offset) } else { self.offset };
                whole.p_offset = from + whole.p_vaddr.wrapping_sub(from) % whole.p_align;
            }
            for (header, load) in *group {
                let (members, distance) = (&mut sections[load.members.clone()], header.p_vaddr - whole.p_vaddr);
                let is_protected = self.has_relro && members.iter().any(|it| it.zone.is_relro());
                if distance != 0 && (is_protected || load.has_headers) {
                    let problem = format!("the page at {:#x} is needed for the loader's own tables", header.p_vaddr);
                    return Err(Error::placement(Problem::new(problem, "state other addresses")));
                }
                let shift = (whole.p_offset + distance).wrapping_sub(header.p_offset);
                members.iter_mut().for_each(|it| it.spot.offset = it.spot.offset.wrapping_add(shift));
                whole.p_filesz = if header.p_filesz == 0 { whole.p_filesz } else { distance + header.p_filesz };
                (whole.p_memsz, whole.p_flags) = (distance + header.p_memsz, whole.p_flags | header.p_flags);
            }
            self.offset = whole.p_offset.saturating_add(whole.p_filesz);
            within_limit("the image", self.offset)?;
            joined.push(whole);
        }
        joined.sort_by_key(|header| header.p_vaddr);
        Ok(joined)
    }

    /// Splits the sections into `PT_LOAD`s: at a change of access or RELRO, after `.bss`, and at each stated address.
    fn loads(&self, sections: &[Placed<'_, '_>], has_headers: bool) -> Vec<Load> {
        let mut loads = Vec::from_iter(has_headers.then_some(Load { flags: elf::PF_R, members: 0..0, has_headers }));
        for (index, placed) in sections.iter().enumerate() {
            let flags = segments::access(placed.section);
            let follows = index.checked_sub(1).map(|before| &sections[before]).is_none_or(|before| {
                let leaves_gap = before.section.is_zeroed() && before.zone != Zone::ThreadZeros;
                let crosses_relro = self.has_relro && before.zone.is_relro() != placed.zone.is_relro();
                !crosses_relro && (!leaves_gap || placed.section.is_zeroed())
            });
            match loads.last_mut() {
                Some(load) if load.flags == flags && follows && placed.stated.is_none() => load.members.end = index + 1,
                _ => loads.push(Load { flags, members: index..index + 1, has_headers: false }),
            }
        }
        loads
    }

    fn place_load(&mut self, load: &Load, members: &mut [Placed<'_, '_>], follows_code: bool) -> Result<ProgramHeader> {
        let (options, machine) = (&self.program.plan.elf, self.program.machine);
        let page = self.page();
        let mut align = members.iter().map(|it| it.align.max(it.lead)).fold(page, Align::max);
        if (options.separate_segments && !load.has_headers)
            || (options.separate_code && (follows_code || load.flags.contains(elf::PF_X)))
        {
            self.offset = page.up(self.offset);
        }
        let (p_vaddr, p_offset) = match members.first() {
            _ if load.has_headers => {
                align = align.max(self.base_align);
                align = if self.address == 0 { align } else { align.min(Align::of(self.address)) };
                (self.address, 0)
            }
            Some(&Placed { stated: Some(start), section, .. }) => {
                if !start.is_multiple_of(section.align.bytes()) {
                    let (name, bytes) = (text(section.name), section.align.bytes());
                    let problem = problem!("{name} cannot lie at {start:#x}", "state a multiple of {bytes}");
                    return Err(Error::placement(problem));
                }
                align = page;
                (start, self.offset + start.wrapping_sub(self.offset) % page.bytes())
            }
            first => {
                let offset = first.map_or(Align::BYTE, |first| first.align).min(page).up(self.offset);
                (self.advance(self.aligned(self.address, align)?, offset % align.bytes())?, offset)
            }
        };
        self.offset = self.offset.max(p_offset);
        self.address = self.advance(p_vaddr, self.offset - p_offset)?;
        // `.tbss` exists only in each thread's TLS block, so it has its own cursor and takes no room in the image.
        let mut thread_zeros = 0;
        for placed in members {
            let from = if placed.zone == Zone::ThreadZeros { self.address.max(thread_zeros) } else { self.address };
            let address = placed.stated.map_or_else(|| self.aligned(from, placed.align.max(placed.lead)), Ok)?;
            if placed.zone == Zone::RelroPadding {
                let page = Align::of(options.common_page_size.unwrap_or(machine.common_page_size)).min(page);
                placed.spot.size = self.aligned(address, page)? - address;
            }
            let (offset, end) = (p_offset.saturating_add(address - p_vaddr), self.advance(address, placed.spot.size)?);
            let is_in_file = !placed.section.is_zeroed() || placed.zone == Zone::ThreadZeros;
            (placed.spot.address, placed.spot.offset) = (address, if is_in_file { offset } else { self.offset });
            *(if placed.zone == Zone::ThreadZeros { &mut thread_zeros } else { &mut self.address }) = end;
            if !placed.section.is_zeroed() {
                self.offset = offset + placed.spot.size;
                within_limit("the image", self.offset)?;
            }
        }
        let header = segments::header(elf::PT_LOAD, p_offset, p_vaddr, self.offset - p_offset, self.address - p_vaddr);
        Ok(ProgramHeader { p_flags: load.flags, p_align: align.bytes(), ..header })
    }

    fn aligned(&self, address: u64, align: Align) -> Result<u64> {
        self.advance(address, address.wrapping_neg() % align.bytes())
    }

    fn advance(&self, address: u64, size: u64) -> Result<u64> {
        let last = u64::MAX >> (64 - 8 * self.program.machine.word);
        let end = address.checked_add(size).filter(|&end| end <= last);
        end.ok_or_else(|| {
            Error::placement(problem!("the image passes the last address, {last:#x}", "state a lower one for it"))
        })
    }
}
