//! The `__DWARF` segment: the objects' debug sections, joined so that a debugger needs nothing but the image, or its
//! `.dSYM` bundle.
//!
//! Only addresses have relocations in them. The offsets from one section into another are found by reading the DWARF.

use gimli::SectionId as Id;
use object::macho;

use crate::dwarf::tombstone::tombstone;
use crate::dwarf::{aranges, offsets, read};
use crate::lowering::link::job::Job;
use crate::lowering::link::merge::{Merged, Unit, merge};
use crate::lowering::link::output::Chunk;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::placement::SectionId;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::layout::sections::Sections;
use crate::lowering::macho::read::Damage;
use crate::lowering::macho::read::atoms::{Section, is_code};
use crate::lowering::macho::read::dwarf::{SECTIONS, section_name};
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Relocation};
use crate::lowering::macho::read::symbol::{Place, Symbol};
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::field::Field;

/// One object's share of a section.
struct Part<'p, 'a> {
    section: &'p Section<'a>,
    start: u64,
    /// For a section of strings, where each of them went.
    merged: Option<Merged<'a>>,
}

struct Joined<'p, 'a> {
    id: Id,
    name: &'static str,
    /// By object.
    parts: Vec<Option<Part<'p, 'a>>>,
    size: u64,
}

#[derive(Default)]
pub struct Dwarf<'p, 'a> {
    sections: Vec<Joined<'p, 'a>>,
    /// Each one's section in the image. There are none if they go to a debug file.
    homes: Vec<SectionId>,
}

impl<'p, 'a> Dwarf<'p, 'a> {
    pub fn join(job: &mut Job<'_>, program: &'p Program<'a>, sections: &mut Sections<'a>) -> Result<Self> {
        if program.options.debug_map.is_some() || program.plan.drops_dwarf() {
            return Ok(Self::default());
        }
        let joined = try_map(SECTIONS, |(id, name)| Joined::new(program, id, name))?;
        let mut dwarf = Self { sections: joined, homes: Vec::new() };
        dwarf.sections.retain(|joined| joined.size != 0);
        if program.plan.debug_file.is_some() {
            dwarf.sections.retain(|joined| joined.id != Id::DebugAranges);
        } else {
            let add = |it: &Joined<'_, '_>| {
                sections.add(program, (&b"__DWARF"[..], it.name.as_bytes()), macho::S_ATTR_DEBUG, 1, it.size)
            };
            dwarf.homes = dwarf.sections.iter().map(add).collect();
        }
        for object in &program.objects {
            if !dwarf.sections.is_empty() && object.debug(b"__debug_info").is_none() && object.is_prelinked() {
                let problem = "ld -r left its DWARF in other files, which a debugger reads only if the image has none";
                let problem = Problem::new(problem, "link those objects themselves, or use the ld64 dialect");
                job.warn(DiagnosticKind::DebugInfo, problem.at(object.file));
            }
        }
        Ok(dwarf)
    }

    /// Each section's name and size.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.sections.iter().map(|joined| (joined.name, joined.size))
    }

    /// `__debug_aranges` for every unit, which in a debug file takes the place of the few tables that objects bring.
    pub fn address_ranges(&self, image: &Image<'_, 'a>) -> Result<Vec<u8>> {
        let Some(info) = self.sections.iter().find(|joined| joined.id == Id::DebugInfo) else { return Ok(Vec::new()) };
        let tables = try_map(&image.program.objects, |object| match &info.parts[object.id.index()] {
            Some(part) => address_ranges(image, object, part.start).map_err(|damage| damage.of(object.file)),
            None => Ok(Vec::new()),
        })?;
        Ok(tables.concat())
    }

    /// What the image itself holds.
    pub fn chunks<'c>(&'c self, image: &'c Image<'_, 'a>) -> Vec<Chunk<'c>> {
        self.chunks_at(image, self.homes.iter().map(|&home| image.layout[home].offset))
    }

    /// The sections, each at its offset in a file.
    pub fn chunks_at<'c>(&'c self, image: &'c Image<'_, 'a>, offsets: impl Iterator<Item = u64>) -> Vec<Chunk<'c>> {
        let mut chunks = Vec::new();
        for (joined, offset) in self.sections.iter().zip(offsets) {
            for (object, part) in image.program.objects.iter().zip(&joined.parts) {
                let Some(part) = part else { continue };
                let fill = move |out: &mut Vec<u8>| {
                    self.write(image, object, joined, part, out).map_err(|it| it.of(object.file))
                };
                chunks.push(Chunk::new(offset + part.start, part.size(), fill));
            }
        }
        chunks
    }

    fn write(
        &self,
        image: &Image<'_, '_>,
        object: &Object<'_>,
        joined: &Joined<'_, '_>,
        Part { section, merged, .. }: &Part<'_, '_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Damage> {
        if let Some(merged) = merged {
            merged.write(out);
            return Ok(());
        }
        let start = out.len();
        out.extend_from_slice(section.bytes);
        let bytes = &mut out[start..];
        relocate(image, object, section, joined.name, bytes)?;
        let targets: Vec<_> =
            self.sections.iter().filter_map(|it| Some((it.id, it.parts[object.id.index()].as_ref()?))).collect();
        let abbreviations = object.dwarf(".debug_abbrev");
        let rebase = |at: usize, into: Id| {
            let word = bytes.get_mut(at..).and_then(<[u8]>::first_chunk_mut);
            if let (Some(word), Some((_, part))) = (word, targets.iter().find(|(id, _)| *id == into)) {
                let old = u32::from_le_bytes(*word).into();
                *word = (part.merged.as_ref().map_or(part.start + old, |merged| merged.translate(old)) as u32)
                    .to_le_bytes();
            }
        };
        offsets::each(joined.id, section.bytes, abbreviations, rebase)
            .map_err(|error| format!("its {} cannot be read ({error})", joined.name).into())
    }
}

/// Gives the addresses in a copy of an object's debug section their final values.
fn relocate(
    image: &Image<'_, '_>,
    object: &Object<'_>,
    section: &Section<'_>,
    name: &str,
    bytes: &mut [u8],
) -> Result<(), Damage> {
    let (mut rows, mut minus) = (Vec::with_capacity(section.relocations.len()), Some(0));
    object.decode(section, &mut rows)?;
    // A library's header lies at address 0, so 0 cannot serve as the tombstone.
    let dead = tombstone(name.as_bytes(), true);
    for row in rows {
        let (address, field) =
            (address(image, object, row), if row.kind.size() == 8 { Field::BITS64 } else { Field::unsigned(4) });
        let value = match row.kind {
            Kind::Pointer | Kind::Absolute32 => address.unwrap_or(dead),
            Kind::Difference32 | Kind::Difference64 => {
                address.zip(minus).map_or(0, |(plus, minus)| plus.wrapping_sub(minus))
            }
            Kind::Minus => {
                minus = address;
                continue;
            }
            _ => return Err(object.damaged(section, row.offset, "a relocation is not of an address")),
        };
        _ = field.write_truncated(bytes, row.offset.into(), value);
    }
    Ok(())
}

/// One object's share of `__debug_aranges`. `start` is where its `__debug_info` lies in the joined section.
fn address_ranges(image: &Image<'_, '_>, object: &Object<'_>, start: u64) -> Result<Vec<u8>, Damage> {
    let mut relocated = Vec::new();
    for id in [Id::DebugInfo, Id::DebugAddr, Id::DebugRanges, Id::DebugRngLists] {
        let name = section_name(id.name());
        let Some(section) = object.debug(name.as_bytes()) else { continue };
        let mut bytes = section.bytes.to_vec();
        relocate(image, object, section, name, &mut bytes)?;
        relocated.push((id.name(), bytes));
    }
    let section =
        |name: &str| relocated.iter().find(|it| it.0 == name).map_or_else(|| object.dwarf(name), |it| &it.1[..]);
    aranges::table(&read::load(&section), start)
        .map_err(|error| format!("its __debug_info cannot be read ({error})").into())
}

/// The address that a debug relocation names, or `None` if that was dropped. For a function it is the object's own
/// copy, even if another won the name.
fn address(image: &Image<'_, '_>, object: &Object<'_>, row: Relocation) -> Option<u64> {
    let is_held =
        |symbol: &Symbol| symbol.atom().map_or(matches!(symbol.place, Place::Absolute(_)), |atom| image.holds(atom));
    let own = object.own_symbol(row.referent.index());
    let is_function = own.atom().is_some_and(|atom| is_code(object.section_of(image.program.atom(atom)).flags));
    let symbol = if is_function { own } else { image.program.resolve(object, row.referent).1 };
    Some(symbol).filter(is_held).map(|symbol| image.address(symbol).wrapping_add_signed(row.addend))
}

impl<'p, 'a> Joined<'p, 'a> {
    fn new(program: &'p Program<'a>, id: Id, name: &'static str) -> Result<Self> {
        let part =
            |object: &'p Object<'a>| Some(Part { section: object.debug(name.as_bytes())?, start: 0, merged: None });
        let mut parts: Vec<_> = program.objects.iter().map(part).collect();
        if matches!(id, Id::DebugStr | Id::DebugLineStr) {
            let strings: Vec<_> = parts.iter().flatten().map(|part| part.section.bytes).collect();
            let merged = merge(&strings, Unit::Strings(1), 1)?;
            parts.iter_mut().flatten().zip(merged).for_each(|(part, merged)| part.merged = Some(merged));
        }
        let mut size = 0;
        for part in parts.iter_mut().flatten() {
            part.start = size;
            size += part.size();
        }
        if size > u32::MAX.into() {
            return Err(Error::limit(problem!("{name} would be past the limit of 4 GiB", "split the link")));
        }
        Ok(Self { id, name, parts, size })
    }
}

impl Part<'_, '_> {
    fn size(&self) -> u64 {
        self.merged.as_ref().map_or(self.section.bytes.len() as u64, |merged| merged.size.into())
    }
}
