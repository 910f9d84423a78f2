//! Mach-O's output sections: which atoms each holds, and in what order.

use std::collections::HashMap;

use object::macho::{self, SectionFlags, VmProt};

use super::placement::{self, Name, output_name};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::{Align, Member};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::placement::SectionId;
use crate::lowering::link::sections::{Group, OutputSection, OutputSections, gather};
use crate::lowering::macho::read::atoms::{Section, is_code, is_zeroed};
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::macho::synthetic::objc;
use crate::lowering::plan::macho::LARGEST_PAGE;
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::names::text;

/// A thunk leads to a symbol plus an addend.
pub type Thunk = (SymbolId, i64);
pub type Output<'a> = OutputSection<'a, Header<'a>, Thunk>;
pub type Sections<'a> = OutputSections<'a, Header<'a>, Thunk>;

pub struct Header<'a> {
    pub segment: &'a [u8],
    pub flags: SectionFlags,
}

/// What input sections ask of their output section.
#[derive(Clone)]
struct Request {
    flags: SectionFlags,
    has_literals: bool,
}

impl<'a> Sections<'a> {
    pub fn gather(job: &mut Job<'_>, program: &Program<'a>, live: &Live) -> Result<Self> {
        let groups = gather(&program.objects, |object| choose(program, live, object), Request::join);
        check_count(groups.len())?;
        check_alignments(job, program, live, &groups)?;
        let priorities = program
            .objects
            .iter()
            .flat_map(|object| object.priorities.iter().map(|&(atom, priority)| (object.atom_id(atom), priority)));
        let priorities = priorities.collect();
        let list = try_map(groups, |group| build(program, group, &priorities))?;
        let mut sections = Self::new(list, program.atom_counts());
        sections.align(program);
        Ok(sections)
    }

    fn align(&mut self, program: &Program<'_>) {
        // A thread's block is a copy of `__thread_data` and `__thread_bss`, so its start has to suit the strictest
        // variable in either.
        let in_block =
            |it: &Output<'_>| matches!(it.flags.typ(), macho::S_THREAD_LOCAL_REGULAR | macho::S_THREAD_LOCAL_ZEROFILL);
        let block = self.list.iter().filter(|it| in_block(it)).map(|it| it.align).max().unwrap_or_default();
        for output in &mut self.list {
            let is_named = |(segment, name): &(String, String)| {
                (segment.as_bytes(), name.as_bytes()) == (output.segment, output.name)
            };
            let stated =
                program.options.alignments.iter().rfind(|(name, _)| is_named(name)).map(|&(_, it)| Align::of(it));
            output.align = if in_block(output) { block } else { output.align.max(stated.unwrap_or_default()) };
        }
    }

    /// Adds a synthetic section: one that the linker fills.
    pub fn add(
        &mut self,
        program: &Program<'a>,
        name: Name<'a>,
        flags: SectionFlags,
        align: u64,
        size: u64,
    ) -> SectionId {
        let (segment, name) = output_name(program, name, flags);
        let mut output = Output::new(name, Header { segment, flags }, Vec::new());
        (output.align, output.size) = (Align::of(align), size);
        self.push(output)
    }

    /// Adds an empty section for each boundary symbol, such as `section$start$`, whose section or segment is missing.
    pub fn add_bounded(&mut self, program: &Program<'a>) -> Result<()> {
        for boundary in &program.boundaries {
            if self.bounded(program, boundary.segment, boundary.section).is_none() {
                let name = (boundary.segment, boundary.section.unwrap_or(b"__empty"));
                self.add(program, name, macho::S_REGULAR.into(), 1, 0);
                check_count(self.list.len())?;
            }
        }
        check_count(self.list.len())
    }

    /// The output section that these input names stand for. Given only a segment, the first section in it.
    pub fn bounded(&self, program: &Program<'a>, segment: &'a [u8], section: Option<&'a [u8]>) -> Option<SectionId> {
        let (segment, name) = output_name(program, (segment, section.unwrap_or_default()), macho::S_REGULAR.into());
        self.iter().find(|(_, it)| it.segment == segment && (section.is_none() || it.name == name)).map(|(id, _)| id)
    }

    pub fn protection(&self, program: &Program<'_>, segment: &[u8]) -> [VmProt; 2] {
        placement::protection(program, segment, self.list.iter().any(|it| it.segment == segment && is_code(it.flags)))
    }
}

fn live_atoms(object: &Object<'_>, section: &Section<'_>, live: &Live) -> impl Iterator<Item = AtomId> {
    section.atoms.clone().map(|index| object.atom_id(index)).filter(|&id| live.has(id))
}

/// The atoms of an input section all join one output section.
fn choose<'a>(
    program: &Program<'a>,
    live: &Live,
    object: &Object<'a>,
) -> impl Iterator<Item = (Name<'a>, Request, impl Iterator<Item = Member>)> {
    object.sections.iter().zip(0..).filter_map(move |(section, index)| {
        let mut atoms = live_atoms(object, section, live).peekable();
        atoms.peek()?;
        let members = atoms.filter_map(move |id| {
            let atom = &object.atoms[id.index as usize];
            // The descriptor of a strictly aligned thread-local has moved to another section: see
            // `read/thread_locals.rs`.
            (atom.section == index).then(|| Member { skew: atom.skew, ..Member::new(id, atom.size.into(), atom.align) })
        });
        let (flags, has_literals) = (output_flags(section.flags), section.is_literal() || section.holds_cfstrings());
        Some((
            output_name(program, (section.segment, section.name), section.flags),
            Request { flags, has_literals },
            members,
        ))
    })
}

fn build<'a>(
    program: &Program<'a>,
    group: Group<Name<'a>, Request>,
    priorities: &HashMap<AtomId, u32>,
) -> Result<Output<'a>> {
    let Group { key: (segment, name), header: Request { flags, has_literals }, members } = group;
    let mut output = Output::new(name, Header { segment, flags }, members);
    if !priorities.is_empty() {
        for member in &mut output.members {
            member.order = priorities.get(&member.atom).copied().unwrap_or(member.order);
        }
    }
    if has_literals {
        fold_literals(program, &mut output)?;
    }
    output.pack()?;
    if name == b"__eh_frame" {
        output.align = Align::of(8);
    }
    Ok(output)
}

/// Stores equal strings, constants and `CFString`s once. Each is an atom of its own.
fn fold_literals(program: &Program<'_>, output: &mut Output<'_>) -> Result<()> {
    let (mut literals, mut cfstrings) = (Vec::new(), Vec::new());
    for (index, member) in output.members.iter().enumerate() {
        let (object, atom) = program.object_and_atom(member.atom);
        if object.section_of(atom).is_literal() {
            literals.push((object.bytes(atom), index));
        } else if object.section_of(atom).holds_cfstrings() {
            cfstrings.extend(objc::cfstring(program, object, atom).map(|key| (key, index)));
        }
    }
    literals.extend(cfstrings.iter().map(|(key, index)| (&key[..], *index)));
    output.fold(&literals)
}

fn check_count(sections: usize) -> Result<()> {
    if sections > macho::MAX_SECT.into() {
        return Err(Error::limit(problem!("the image would have more sections than the limit of 255", "join some")));
    }
    Ok(())
}

/// dyld slides an image by whole pages, so no greater alignment can be kept. Code that is meant for both processors
/// aligns to arm64's larger page in order to fill pages, which it still does on x86-64: that is only a warning.
fn check_alignments<'a>(
    job: &mut Job<'_>,
    program: &Program<'a>,
    live: &Live,
    groups: &[Group<Name<'a>, Request>],
) -> Result<()> {
    let page = program.shape.cpu.page_size();
    let all = program.objects.iter().flat_map(|object| object.sections.iter().map(move |section| (object, section)));
    let mut overaligned: Vec<_> =
        all.filter(|(object, it)| it.align.bytes() > page && live_atoms(object, it, live).next().is_some()).collect();
    overaligned.sort_by_cached_key(|(_, section)| {
        groups.iter().position(|it| it.key == output_name(program, (section.segment, section.name), section.flags))
    });
    for (object, section) in overaligned {
        let (name, wanted) = (text(section.name), section.align.bytes());
        let problem = format!("{name} is aligned to {wanted} bytes, and macOS aligns an image only to {page}");
        if wanted > LARGEST_PAGE {
            return Err(Error::unsupported(problem!("{problem}", "allocate that memory at run time").at(object.file)));
        }
        job.warn(DiagnosticKind::Placement, problem!("{problem}", "count on no more").at(object.file));
    }
    Ok(())
}

fn output_flags(input: SectionFlags) -> SectionFlags {
    let kind = match input.typ() {
        macho::S_COALESCED => macho::S_REGULAR,
        macho::S_GB_ZEROFILL => macho::S_ZEROFILL,
        kind => kind,
    };
    let code = input & macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
    kind | if is_code(input) { code } else { SectionFlags(0) }
}

impl Request {
    /// A zero-fill section takes the type of the section that it joins. Other types that differ give `S_REGULAR`.
    fn join(&mut self, other: &Self) {
        self.has_literals |= other.has_literals;
        self.flags = (self.flags | other.flags).with_type(match (self.flags.typ(), other.flags.typ()) {
            (first, second) if first == second || is_zeroed(other.flags) => first,
            (_, second) if is_zeroed(self.flags) => second,
            _ => macho::S_REGULAR,
        });
    }
}
