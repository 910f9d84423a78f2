//! Writes the module's sections, in the order that the format demands.

use wasm_encoder::{Encode, ExportKind, SectionId};

use super::metadata;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, CHUNK_SIZE, Chunk};
use crate::lowering::link::pack::{Run, runs};
use crate::lowering::plan::{BuildId, Strip};
use crate::lowering::wasm::encode::{HEADER, List, constant, custom_heading, encoded, external_kind, heading};
use crate::lowering::wasm::layout::addresses::{Loading, Segment};
use crate::lowering::wasm::layout::image::Image;
use crate::lowering::wasm::layout::sections::Joined;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::symbols::exports::Exports;
use crate::lowering::wasm::symbols::features::Features;
use crate::lowering::wasm::symbols::linker_defined::LinkerDefined;
use crate::model::error::Result;
use crate::model::timing::{RECORD, Timing};

/// Which file is being put together.
#[derive(Clone, Copy)]
enum Role<'n> {
    /// The output. If it has a debug file, of this name, it leaves the DWARF to that.
    Output(Option<&'n str>),
    /// The debug file, which is the whole module with nothing stripped. DWARF's addresses are offsets in its code.
    Debug,
}

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>, exports: &Exports<'_>, features: &Features<'_>) -> Result<()> {
    let plan = image.program.plan;
    let is_hashed = matches!(plan.build_id, BuildId::Hash(_));
    let debug_name = plan.dwarf_file().and_then(|path| path.file_name()?.to_str());
    let output = assemble(image, exports, features, Role::Output(debug_name))?;
    let staged = job.stage(&plan.output, output.size, true)?;
    let mut digest = output::write(output.chunks, staged, is_hashed && debug_name.is_none())?;
    let mut ends = vec![(&*plan.output, output.size)];
    if let Some(path) = plan.dwarf_file() {
        let debug = assemble(image, exports, features, Role::Debug)?;
        digest = output::write(debug.chunks, job.stage(path, debug.size, false)?, is_hashed)?;
        ends.push((path, debug.size));
    }
    if let (Some(digest), &BuildId::Hash(length)) = (digest, &plan.build_id) {
        for (path, end) in ends {
            job.staged(path)?.write_at(end - length as u64, &digest[..length])?;
        }
    }
    job.lap("write");
    Ok(())
}

/// The build id comes last, so that it is easy to fill in.
fn assemble<'i, 'p, 'a>(
    image: &'i Image<'p, 'a>,
    exports: &Exports<'_>,
    features: &Features<'_>,
    role: Role<'_>,
) -> Result<File<'i, 'p, 'a>> {
    let (plan, options) = (image.program.plan, image.program.options);
    let (strip, debug_name) = match role {
        Role::Output(debug_name) => (plan.strip, debug_name),
        Role::Debug => (Strip::Nothing, None),
    };
    let is_wanted = |name: &str| strip < Strip::All || options.kept_sections.iter().any(|kept| kept == name);
    let (declarations, names) =
        rayon::join(|| declarations(image, exports), || is_wanted("name").then(|| metadata::names(image)));
    let mut file = File { image, chunks: Vec::new(), size: 0 };
    file.bytes(declarations?);
    file.code()?;
    file.data()?;
    for section in image.sections.iter().filter(|it| debug_name.is_none() || !it.name.starts_with(b".debug_")) {
        file.bytes(custom_heading(section.name, section.size)?);
        file.joined(section);
    }
    file.custom("name", names.transpose()?)?;
    file.custom("producers", is_wanted("producers").then(|| vec![metadata::producers(image.program)]))?;
    file.custom("target_features", features.section().filter(|_| is_wanted("target_features")).map(|it| vec![it]))?;
    let dit_required = image.program.objects.iter().any(|object| object.is_constant_time);
    let timing = Timing { dit_required, timing_mode_required: plan.require_timing_mode };
    file.custom(RECORD, Some(vec![vec![timing.to_byte()]]))?;
    file.custom("external_debug_info", debug_name.map(|name| vec![encoded(name)]))?;
    file.custom("build_id", plan.build_id.placeholder().map(|id| vec![encoded(&id[..])]))?;
    Ok(file)
}

/// Everything that comes before the code.
fn declarations(image: &Image<'_, '_>, exports: &Exports<'_>) -> Result<Vec<u8>> {
    let Image { program, numbering, memory, .. } = image;
    let defined = |space| List::of(numbering.defined(space), |&atom, out| declare(image, atom, out));
    let own_memory = program.options.memory.import.is_none().then_some(memory.ty);
    let mut out = HEADER.to_vec();
    for (id, list) in [
        (SectionId::Type, List::of(&numbering.types, |ty, out| out.extend_from_slice(ty))),
        (SectionId::Import, imports(image)),
        (SectionId::Function, defined(Space::Function)),
        (SectionId::Table, defined(Space::Table)),
        (SectionId::Memory, List::of(own_memory, |ty, out| ty.encode(out))),
        (SectionId::Tag, defined(Space::Tag)),
        (SectionId::Global, defined(Space::Global)),
        (SectionId::Export, export_list(image, exports)),
    ] {
        list.section(id, &mut out)?;
    }
    if let Some(start) = image.start {
        out.extend(heading(SectionId::Start, &encoded(start), 0)?);
    }
    elements(image).section(SectionId::Element, &mut out)?;
    if memory.segments.iter().any(|segment| segment.loading == Loading::Passive) {
        out.extend(heading(SectionId::DataCount, &encoded(memory.in_file().count()), 0)?);
    }
    Ok(out)
}

/// Appends an atom's type, which is encoded alike for an import and a definition, and then any initial value.
fn declare(image: &Image<'_, '_>, id: AtomId, out: &mut Vec<u8>) {
    let (object, atom) = (image.program.object(id), image.program.atom(id));
    if !atom.space.has_signature() {
        return out.extend_from_slice(atom.bytes);
    }
    // A tag starts with its attribute, which is always 0, for an exception.
    out.extend((atom.space == Space::Tag).then_some(0));
    image.numbering.type_index(object, atom.signature).unwrap_or(0).encode(out);
}

fn imports(image: &Image<'_, '_>) -> List {
    let (program, mut list) = (image.program, List::default());
    if let Some((module, field)) = &program.options.memory.import {
        image.memory.ty.encode(list.import((module, field), ExportKind::Memory));
    }
    for space in Space::INDEXED {
        for &id in image.numbering.imported(space) {
            let names = program.object(id).imports[program.atom(id).detail as usize];
            declare(image, id, list.import(names, external_kind(space)));
        }
    }
    list
}

fn export_list(image: &Image<'_, '_>, exports: &Exports<'_>) -> List {
    let memory = image.program.options.memory.export_name().map(|name| (name, ExportKind::Memory, 0));
    let atoms = exports.iter().filter_map(|(&name, target)| Some((name, image.program.atom(target.atom()?))));
    let rest = atoms.map(|(name, atom)| (name, external_kind(atom.space), atom.place));
    List::of(memory.into_iter().chain(rest), |(name, kind, index), out| {
        name.encode(out);
        kind.encode(out);
        index.encode(out);
    })
}

fn elements(image: &Image<'_, '_>) -> List {
    let (table, functions) = (image.program.atom(LinkerDefined::Table.atom()).place, image.numbering.table());
    List::of((functions.len() != 0).then_some(functions), |functions, out| {
        // An element segment of form 0 is for table 0 alone. Form 2 names its table, and its kind of element, 0 for
        // functions.
        let names_table = table != 0;
        out.extend(if names_table { [vec![2], encoded(table)].concat() } else { vec![0] });
        constant(image.program.options.table_base, out);
        out.extend(names_table.then_some(0));
        List::of(functions, |function, out| function.encode(out)).encode(out);
    })
}

struct File<'i, 'p, 'a> {
    image: &'i Image<'p, 'a>,
    chunks: Vec<Chunk<'i>>,
    size: u64,
}

impl<'i> File<'i, '_, '_> {
    fn bytes(&mut self, bytes: Vec<u8>) {
        self.size += self.chunks.push_mut(Chunk::bytes(self.size, bytes)).size;
    }

    fn joined(&mut self, joined: &'i Joined<'_>) {
        let (image, start) = (self.image, self.size);
        let chunk = |run: Run<'i>| Chunk::new(start + run.start, run.end - run.start, move |out| image.write(run, out));
        self.chunks.extend(runs(&joined.members, CHUNK_SIZE).map(chunk));
        self.size += joined.size;
    }

    fn code(&mut self) -> Result<()> {
        let code = &self.image.code;
        if !code.members.is_empty() {
            self.bytes(heading(SectionId::Code, &encoded(code.members.len()), code.size)?);
            self.joined(code);
        }
        Ok(())
    }

    fn data(&mut self) -> Result<()> {
        let segments: Vec<_> = self.image.memory.in_file().map(|segment| (segment_heading(segment), segment)).collect();
        let size = segments.iter().map(|(heading, it)| heading.len() as u64 + it.contents.size).sum();
        if !segments.is_empty() {
            self.bytes(heading(SectionId::Data, &encoded(segments.len()), size)?);
        }
        for (heading, segment) in segments {
            self.bytes(heading);
            self.joined(&segment.contents);
        }
        Ok(())
    }

    fn custom(&mut self, name: &str, parts: Option<Vec<Vec<u8>>>) -> Result<()> {
        if let Some(parts) = parts {
            self.bytes(custom_heading(name.as_bytes(), parts.iter().map(|part| part.len() as u64).sum())?);
            parts.into_iter().for_each(|part| self.bytes(part));
        }
        Ok(())
    }
}

fn segment_heading(segment: &Segment<'_>) -> Vec<u8> {
    let is_passive = segment.loading == Loading::Passive;
    let mut out = vec![is_passive.into()];
    if !is_passive {
        constant(segment.address, &mut out);
    }
    segment.contents.size.encode(&mut out);
    out
}
