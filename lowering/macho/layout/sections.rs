//! The output's sections, and the atoms in each.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use indexmap::IndexMap;
use object::macho::{self, SectionFlags, VmProt};

use super::order;
use super::placement::{self, Name, output_name};
use crate::lowering::arch::aarch64::JUMP_SIZE;
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, SymbolId, id};
use crate::lowering::link::intern::Interner;
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::{Align, Member, pack};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::thunks::Thunks;
use crate::lowering::macho::read::atoms::{Class, Section, is_code, is_zeroed};
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::macho::synthetic::objc;
use crate::lowering::plan::macho::LARGEST_PAGE;
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::names::text;

id! {
    /// An output section.
    SectionId
}

pub struct Output<'a> {
    pub segment: &'a [u8],
    pub name: &'a [u8],
    pub flags: SectionFlags,
    pub align: Align,
    pub size: u64,
    /// A section that the linker fills has none.
    pub members: Vec<Member>,
    /// Each literal that is stored in an equal one's place, and that one.
    pub repeats: Vec<(AtomId, AtomId)>,
    /// Each leads to a symbol and an addend.
    pub thunks: Thunks<(SymbolId, i64)>,
}

#[derive(Default)]
pub struct Sections<'a> {
    pub all: Vec<Output<'a>>,
    /// For each section of each object, the one that it joins.
    homes: Vec<Vec<SectionId>>,
}

impl<'a> Sections<'a> {
    pub fn gather(job: &mut Job<'_>, program: &Program<'a>, live: &Live) -> Result<Self> {
        let (mut sections, mut parts) =
            (Self::default(), IndexMap::<_, Vec<_>, foldhash::fast::RandomState>::default());
        for object in &program.objects {
            let home = |section| {
                let Section { segment, name, flags, atoms, .. }: &Section<'a> = section;
                if !atoms.clone().any(|index| live.has(object.atom_id(index))) {
                    return SectionId::default();
                }
                let entry = parts.entry(output_name(program, (segment, name), *flags));
                let id = SectionId::new(entry.index());
                entry.or_default().push((object, section));
                id
            };
            sections.homes.push(object.sections.iter().map(home).collect());
        }
        check_count(parts.len())?;
        parts.values().flatten().try_for_each(|(object, section)| check_alignment(job, program, object, section))?;
        let order = order::ranks(job, program)?;
        sections.all =
            try_map(Vec::from_iter(parts), |(name, parts)| Output::gather(program, name, &parts, live, &order))?;
        sections.align(program);
        Ok(sections)
    }

    fn align(&mut self, program: &Program<'_>) {
        // A thread's block is a copy of both sections, so its start has to suit the strictest variable in either.
        let in_block =
            |it: &Output<'_>| matches!(it.flags.typ(), macho::S_THREAD_LOCAL_REGULAR | macho::S_THREAD_LOCAL_ZEROFILL);
        let block = self.all.iter().filter(|it| in_block(it)).map(|it| it.align).max().unwrap_or_default();
        for output in &mut self.all {
            let is_named = |(segment, name): &(String, String)| {
                (segment.as_bytes(), name.as_bytes()) == (output.segment, output.name)
            };
            let stated =
                program.options.alignments.iter().rfind(|(name, _)| is_named(name)).map(|&(_, it)| Align::of(it));
            output.align = if in_block(output) { block } else { output.align.max(stated.unwrap_or_default()) };
        }
    }

    /// Adds a section that the linker fills.
    pub fn add(
        &mut self,
        program: &Program<'a>,
        name: Name<'a>,
        flags: SectionFlags,
        align: u64,
        size: u64,
    ) -> SectionId {
        self.all.push(Output {
            align: Align::of(align),
            size,
            ..Output::new(output_name(program, name, flags), flags)
        });
        SectionId::new(self.all.len() - 1)
    }

    /// A boundary of a section or segment that the image lacks is that of an empty one.
    pub fn add_bounded(&mut self, program: &Program<'a>) -> Result<()> {
        for boundary in &program.boundaries {
            if self.bounded(program, boundary.segment, boundary.section).is_none() {
                let name = (boundary.segment, boundary.section.unwrap_or(b"__empty"));
                self.add(program, name, macho::S_REGULAR.into(), 1, 0);
                check_count(self.all.len())?;
            }
        }
        check_count(self.all.len())
    }

    /// The section that an input's names stand for or, with only a segment's, the first in that.
    pub fn bounded(&self, program: &Program<'a>, segment: &'a [u8], section: Option<&'a [u8]>) -> Option<SectionId> {
        let (segment, name) = output_name(program, (segment, section.unwrap_or_default()), macho::S_REGULAR.into());
        self.all
            .iter()
            .position(|it| it.segment == segment && (section.is_none() || it.name == name))
            .map(SectionId::new)
    }

    pub fn iter(&self) -> impl Iterator<Item = (SectionId, &Output<'a>)> {
        (0..).map(SectionId).zip(&self.all)
    }

    /// Of a live atom.
    #[inline]
    pub fn home(&self, program: &Program<'_>, atom: AtomId) -> SectionId {
        self.homes[atom.object.index()][program.atom(atom).section as usize]
    }

    pub fn protection(&self, program: &Program<'_>, segment: &[u8]) -> [VmProt; 2] {
        placement::protection(program, segment, self.all.iter().any(|it| it.segment == segment && is_code(it.flags)))
    }
}

impl<'a> Output<'a> {
    fn new((segment, name): Name<'a>, flags: SectionFlags) -> Self {
        let (align, size, members, repeats) = Default::default();
        Self { segment, name, flags, align, size, members, repeats, thunks: Thunks::new(JUMP_SIZE) }
    }

    fn gather(
        program: &Program<'a>,
        name: Name<'a>,
        parts: &[(&Object<'a>, &Section<'a>)],
        live: &Live,
        order: &HashMap<AtomId, u32>,
    ) -> Result<Self> {
        let flags = parts.iter().map(|(_, section)| output_flags(section.flags)).reduce(joined_flags);
        let mut output = Self::new(name, flags.unwrap_or_default());
        output.members.reserve(parts.iter().map(|(_, section)| section.atoms.len()).sum());
        let (mut literals, mut cfstrings, mut is_skewed) = (Vec::new(), Vec::new(), false);
        for &(object, section) in parts {
            let holds_cfstrings = section.holds_cfstrings();
            for id in section.atoms.clone().map(|index| object.atom_id(index)).filter(|&id| live.has(id)) {
                let atom = &object.atoms[id.index as usize];
                // The descriptor of a strictly aligned thread-local has moved to another section.
                if !std::ptr::eq(object.section_of(atom), section) {
                    continue;
                }
                if section.is_literal() {
                    literals.push((object.bytes(atom), output.members.len()));
                } else if holds_cfstrings {
                    cfstrings.extend(objc::cfstring(program, object, atom).map(|key| (key, output.members.len())));
                }
                let order =
                    if order.is_empty() || section.class != Class::Plain { None } else { order.get(&id).copied() };
                let (size, align) = (atom.size.into(), atom.align);
                output.members.push(Member { atom: id, size, offset: 0, order: order.unwrap_or(u32::MAX), align });
                is_skewed |= atom.skew != 0;
            }
        }
        literals.extend(cfstrings.iter().map(|(key, index)| (&key[..], *index)));
        output.share(&literals)?;
        (output.size, output.align) = pack(&text(name.1), &mut output.members)?;
        if is_skewed {
            output.skew(program);
        }
        if name.1 == b"__eh_frame" {
            output.align = Align::of(8);
        }
        Ok(output)
    }

    /// Packs the members again, each at its own distance past a multiple of its alignment.
    fn skew(&mut self, program: &Program<'_>) {
        self.size = 0;
        for member in &mut self.members {
            let skew = u64::from(program.atom(member.atom).skew);
            member.offset = member.align.up(self.size.saturating_sub(skew)) + skew;
            self.size = member.end();
        }
    }

    /// Drops each literal that equals an earlier one. They are given with their members' indices.
    fn share(&mut self, literals: &[(&[u8], usize)]) -> Result<()> {
        if literals.is_empty() {
            return Ok(());
        }
        let firsts = Interner::default().intern([literals.len()].into_iter(), |_, index| literals[index].0)?;
        let mut is_repeat = vec![false; self.members.len()];
        for (&(_, own), first) in literals.iter().zip(firsts) {
            let (first, repeat) = (literals[first as usize].1, self.members[own]);
            if first != own {
                is_repeat[own] = true;
                self.members[first].align = self.members[first].align.max(repeat.align);
                self.repeats.push((repeat.atom, self.members[first].atom));
            }
        }
        let mut is_repeat = is_repeat.into_iter();
        self.members.retain(|_| is_repeat.next() == Some(false));
        Ok(())
    }
}

fn check_count(sections: usize) -> Result<()> {
    if sections > macho::MAX_SECT.into() {
        return Err(Error::limit(problem!("the image would have more sections than the limit of 255", "join some")));
    }
    Ok(())
}

/// dyld slides an image by whole pages. Code for both processors aligns to the larger page so as to fill pages, which
/// it still does on x86-64.
fn check_alignment(job: &mut Job<'_>, program: &Program<'_>, object: &Object<'_>, section: &Section<'_>) -> Result<()> {
    let (wanted, page) = (section.align.bytes(), program.shape.cpu.page_size());
    if wanted <= page {
        return Ok(());
    }
    let (file, name) = (object.file, text(section.name));
    let problem = format!("{file}: {name} is aligned to {wanted} bytes, and macOS aligns an image only to {page}");
    if wanted > LARGEST_PAGE {
        return Err(Error::unsupported(problem!("{problem}", "allocate that memory at run time")));
    }
    job.warn(DiagnosticKind::Placement, problem!("{problem}", "count on no more"));
    Ok(())
}

fn output_flags(input: SectionFlags) -> SectionFlags {
    let kind = match input.typ() {
        macho::S_COALESCED => macho::S_REGULAR,
        macho::S_GB_ZEROFILL => macho::S_ZEROFILL,
        kind => kind,
    };
    let code = if is_code(input) {
        input & macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS
    } else {
        SectionFlags(0)
    };
    kind | code
}

/// Zeros take the type of what they are joined to; other types that differ give a plain section.
fn joined_flags(a: SectionFlags, b: SectionFlags) -> SectionFlags {
    (a | b).with_type(match (a.typ(), b.typ()) {
        (first, second) if first == second || is_zeroed(b) => first,
        (_, second) if is_zeroed(a) => second,
        _ => macho::S_REGULAR,
    })
}

impl<'a> Index<SectionId> for Sections<'a> {
    type Output = Output<'a>;

    fn index(&self, id: SectionId) -> &Output<'a> {
        &self.all[id.index()]
    }
}

impl IndexMut<SectionId> for Sections<'_> {
    fn index_mut(&mut self, id: SectionId) -> &mut Self::Output {
        &mut self.all[id.index()]
    }
}
