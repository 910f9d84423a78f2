//! The `__DWARF` segment: the objects' debug sections, joined so that a debugger needs nothing but the image, or its
//! `.dSYM` bundle.
//!
//! Only addresses have relocations in them. The offsets from one section into another are found by reading the DWARF.

use gimli::SectionId as Id;
use object::macho;

use super::scattered_dwarf::Replacements;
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
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::dwarf::{SECTIONS, section_name};
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Relocation};
use crate::lowering::macho::read::symbol::{Place, Symbol};
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::field::Field;

/// One object's share of a section.
struct Part<'a> {
    start: u64,
    size: u64,
    /// For a section of strings, where each of them went.
    merged: Option<Merged<'a>>,
}

struct Joined<'a> {
    id: Id,
    name: &'static str,
    /// By object.
    parts: Vec<Option<Part<'a>>>,
    size: u64,
}

#[derive(Default)]
pub struct Dwarf<'a> {
    sections: Vec<Joined<'a>>,
    replacements: Replacements,
    /// Each one's section in the image. There are none if they go to a debug file.
    homes: Vec<SectionId>,
}

impl<'a> Dwarf<'a> {
    pub fn join(job: &mut Job<'_>, program: &Program<'a>, sections: &mut Sections<'a>) -> Result<Self> {
        if program.options.debug_map.is_some() || program.plan.drops_dwarf() {
            return Ok(Self::default());
        }
        let replacements = Replacements::new(job, program, sections)?;
        let joined = try_map(SECTIONS, |(id, name)| Joined::new(program, &replacements, id, name))?;
        let mut dwarf = Self { sections: joined, replacements, homes: Vec::new() };
        dwarf.sections.retain(|joined| joined.size != 0);
        if program.plan.debug_file.is_some() {
            dwarf.sections.retain(|joined| joined.id != Id::DebugAranges);
        } else {
            let add = |it: &Joined<'_>| {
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
            Some(part) => self.ranges_of(image, object, part.start).map_err(|damage| damage.of(object.file)),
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
                chunks.push(Chunk::new(offset + part.start, part.size, fill));
            }
        }
        chunks
    }

    fn write(
        &self,
        image: &Image<'_, '_>,
        object: &Object<'_>,
        joined: &Joined<'_>,
        part: &Part<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Damage> {
        if let Some(merged) = &part.merged {
            merged.write(out);
            return Ok(());
        }
        let start = out.len();
        self.relocate(image, object, joined.id, out)?;
        let bytes = &mut out[start..];
        let targets: Vec<_> =
            self.sections.iter().filter_map(|it| Some((it.id, it.parts[object.id.index()].as_ref()?))).collect();
        let [section, abbreviations] = [joined.id, Id::DebugAbbrev].map(|id| contents(&self.replacements, object, id));
        let rebase = |at: usize, into: Id| {
            let word = bytes.get_mut(at..).and_then(<[u8]>::first_chunk_mut);
            if let (Some(word), Some((_, part))) = (word, targets.iter().find(|(id, _)| *id == into)) {
                let old = u32::from_le_bytes(*word).into();
                *word = (part.merged.as_ref().map_or(part.start + old, |merged| merged.translate(old)) as u32)
                    .to_le_bytes();
            }
        };
        offsets::each(joined.id, section, abbreviations, rebase)
            .map_err(|error| format!("its {} cannot be read ({error})", joined.name).into())
    }

    /// Appends one of an object's debug sections, and gives the addresses in it their final values.
    fn relocate(&self, image: &Image<'_, '_>, object: &Object<'_>, id: Id, out: &mut Vec<u8>) -> Result<(), Damage> {
        let (name, start, mut decoded) = (section_name(id.name()), out.len(), Vec::new());
        out.extend_from_slice(contents(&self.replacements, object, id));
        let rows = match self.replacements.get(object.id, id) {
            Some(replacement) => &replacement.relocations,
            None => {
                object.debug(name.as_bytes()).map_or(Ok(()), |section| object.decode(section, &mut decoded))?;
                &decoded
            }
        };
        // A library's header lies at address 0, so 0 cannot serve as the tombstone.
        let (dead, mut minus) = (tombstone(name.as_bytes(), true), Some(0));
        for &row in rows {
            let address = address(image, object, row);
            let value = match row.kind {
                Kind::Pointer | Kind::Absolute32 => address.unwrap_or(dead),
                Kind::Difference32 | Kind::Difference64 => {
                    address.zip(minus).map_or(0, |(plus, minus)| plus.wrapping_sub(minus))
                }
                Kind::Minus => {
                    minus = address;
                    continue;
                }
                _ => {
                    return Err(
                        format!("at __DWARF,{name}+{:#x}, a relocation is not of an address", row.offset).into()
                    );
                }
            };
            let field = if row.kind.size() == 8 { Field::BITS64 } else { Field::unsigned(4) };
            _ = field.write_truncated(&mut out[start..], row.offset.into(), value);
        }
        Ok(())
    }

    /// One object's share of `__debug_aranges`. `start` is where its `__debug_info` lies in the joined section.
    fn ranges_of(&self, image: &Image<'_, '_>, object: &Object<'_>, start: u64) -> Result<Vec<u8>, Damage> {
        let mut relocated = Vec::new();
        for id in [Id::DebugInfo, Id::DebugAbbrev, Id::DebugLine, Id::DebugAddr, Id::DebugRanges, Id::DebugRngLists] {
            let mut bytes = Vec::new();
            self.relocate(image, object, id, &mut bytes)?;
            relocated.push((id.name(), bytes));
        }
        let section =
            |name: &str| relocated.iter().find(|it| it.0 == name).map_or_else(|| object.dwarf(name), |it| &it.1[..]);
        aranges::table(&read::load(&section), start)
            .map_err(|error| format!("its __debug_info cannot be read ({error})").into())
    }
}

/// One of an object's debug sections, before it is relocated.
fn contents<'s>(replacements: &'s Replacements, object: &Object<'s>, id: Id) -> &'s [u8] {
    replacements.get(object.id, id).map_or_else(|| object.dwarf(id.name()), |it| &it.bytes[..])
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

impl<'a> Joined<'a> {
    fn new(program: &Program<'a>, replacements: &Replacements, id: Id, name: &'static str) -> Result<Self> {
        let part = |object: &Object<'a>| {
            let size = contents(replacements, object, id).len() as u64;
            (size != 0 || object.debug(name.as_bytes()).is_some()).then_some(Part { start: 0, size, merged: None })
        };
        let mut parts: Vec<_> = program.objects.iter().map(part).collect();
        if matches!(id, Id::DebugStr | Id::DebugLineStr) {
            let strings: Vec<_> =
                program.objects.iter().filter_map(|it| Some(it.debug(name.as_bytes())?.bytes)).collect();
            for (part, merged) in parts.iter_mut().flatten().zip(merge(&strings, Unit::Strings(1), 1)?) {
                (part.size, part.merged) = (merged.size.into(), Some(merged));
            }
        }
        let mut size = 0;
        for part in parts.iter_mut().flatten() {
            part.start = size;
            size += part.size;
        }
        if size > u32::MAX.into() {
            return Err(Error::limit(problem!("{name} would be past the limit of 4 GiB", "split the link")));
        }
        Ok(Self { id, name, parts, size })
    }
}
