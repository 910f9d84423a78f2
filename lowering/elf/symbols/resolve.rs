//! Decides which files and groups are in the link, and reads them.

use object::elf;
use object::read::elf::SectionHeader as _;
use rayon::prelude::*;

use super::directives;
use super::extract::{self, Files};
use super::linker_defined::{ADDRESS_FAMILIES, SMALL_DATA};
use super::program::{Program, Shape};
use super::records::Records;
use crate::lowering::elf::machine::Machine;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::attributes::Declarations;
use crate::lowering::elf::read::object::{Group, LinkWarning, Object};
use crate::lowering::elf::read::properties::{Properties, note};
use crate::lowering::elf::read::sections::{InputSection, Reader, SHT_ATTRIBUTES};
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::inputs::lto::check_fat_object;
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::pack::Align;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::winners::{Claim, Rank, Winners};
use crate::lowering::neutral::record;
use crate::lowering::regions::LayoutFile;
use crate::model::error::{Error, Result, problem};
use crate::model::target::{Format, Kind};
use crate::model::text::decode;

const SIGNATURE: &str = concat!("Linker: downhaul ", env!("CARGO_PKG_VERSION"), "\0");
const NT_FDO_PACKAGING_METADATA: elf::NoteType = elf::NoteType(0xcafe_1a7e);

/// Gives a program whose globals have ids, and no definitions yet.
pub fn resolve<'a>(
    job: &mut Job<'a>,
    machine: &'static Machine,
    inputs: &mut Inputs<'a>,
    conventions: &Conventions,
) -> Result<Program<'a>> {
    let given = inputs.imports.len();
    let mut program = take_files(job, machine, inputs, conventions)?;
    let mut records = Records::read(job, &program)?;
    // Only now is it known which archive members were extracted. If their records have imports, resolve again with
    // stubs for those.
    if records.imports().next().is_some() {
        inputs.imports.truncate(given);
        inputs.imports.extend(records.imports().cloned());
        drop(program);
        program = take_files(job, machine, inputs, conventions)?;
        records = Records::read(job, &program)?;
    }
    records.adopt(job, &program.names, &mut program.objects, &mut inputs.exports)?;
    Ok(program)
}

fn take_files<'a>(
    job: &mut Job<'a>,
    machine: &'static Machine,
    inputs: &mut Inputs<'a>,
    conventions: &Conventions,
) -> Result<Program<'a>> {
    let (plan, store, target) = (job.plan, job.store, job.target);
    let Files { names, mut objects, libraries, roots } = extract::choose(job, machine, inputs, conventions)?;
    job.lap("resolve");

    let mut fat = objects.iter().filter(|object| !object.bitcode.is_empty() && plan.kind != Kind::Object);
    fat.try_for_each(|object| check_fat_object(object.file, object.bitcode))?;
    let mut own = own_object(job, &objects);
    if plan.kind == Kind::Object && !inputs.exports.is_empty() {
        let bytes = store.keep(directives::record(plan, &inputs.exports)?);
        own.add(InputSection::new(record::SECTION.as_bytes(), elf::SHT_PROGBITS, elf::SHF_EXCLUDE, bytes));
    }
    objects.push(own);
    // `--emit-relocs` turns relaxation off, so that the emitted relocations still match the code.
    number(&mut objects, names.all().len(), plan.elf.relax && !plan.elf.emit_relocs)?;
    let shape = Shape::new(plan, !libraries.is_empty());
    let reader = Reader { machine, store, relocatable: shape.relocatable, strip_debug: plan.skips_dwarf() };
    read_sections(&mut objects, names.all().len(), &reader)?;
    let given = &objects[..objects.len() - 1];
    let properties = Properties::combine(machine, given.iter().map(|object| &object.contents.properties), &plan.elf);
    let mut attributes = Declarations { plan, arch: target.arch, objects: given, libraries: &libraries }.agree()?;
    if let (Some((name, bytes)), Some(own)) = (attributes.section.take(), objects.last_mut()) {
        own.add(InputSection::new(name, SHT_ATTRIBUTES, elf::SectionFlags(0), store.keep(bytes)));
    }
    let layout_file = read_layout_file(job, &names)?;
    let list = plan.elf.retained_symbols.as_ref().map(|path| store.open(path)).transpose()?;
    let list = list.map(|(_, bytes)| store.keep_text(decode(bytes).into()));
    let retained = list.map(|list| list.split_ascii_whitespace().map(str::as_bytes).collect());
    let (globals, linker_defined, exports) = Default::default();
    job.lap("read");
    Ok(Program {
        plan,
        target,
        machine,
        shape,
        objects,
        libraries,
        names,
        globals,
        linker_defined,
        exports,
        properties,
        layout_file,
        attributes,
        roots,
        retained,
        folds: Default::default(),
    })
}

/// Holds the input sections that the linker adds, which are then placed like any others.
fn own_object<'a>(job: &Job<'a>, inputs: &[Object<'a>]) -> Object<'a> {
    let mut object = Object::empty(File::synthetic("<linker>"));
    let strings = elf::SHF_MERGE | elf::SHF_STRINGS;
    let comment = InputSection::new(b".comment", elf::SHT_PROGBITS, strings, SIGNATURE.as_bytes());
    object.contents.atoms.push_mut(comment).entry_size = 1;
    if let Some(package) = &job.plan.elf.package {
        let bytes = job.store.keep(note(*b"FDO\0", NT_FDO_PACKAGING_METADATA, &[package, &[0][..]].concat()));
        let note = InputSection::new(b".note.package", elf::SHT_NOTE, elf::SHF_ALLOC, bytes);
        object.contents.atoms.push_mut(note).align = Align::of(4);
    }
    // A library passes the warnings about its symbols on to its clients' links.
    if job.plan.kind == Kind::Shared {
        let warnings = inputs.iter().flat_map(|input| &input.warnings).filter(|warning| warning.symbol().is_some());
        let atom =
            |it: &LinkWarning<'a>| InputSection::new(it.section, elf::SHT_PROGBITS, elf::SectionFlags(0), it.bytes);
        object.contents.atoms.extend(warnings.map(atom));
    }
    object
}

fn number(objects: &mut [Object<'_>], globals: usize, relax: bool) -> Result<()> {
    let mut next = globals;
    for (index, object) in objects.iter_mut().enumerate() {
        (object.id, object.first_local) = (ObjectId::new(index), SymbolId::new(next));
        object.relax = relax && !object.is_marked;
        next += object.first_global;
    }
    if next > i32::MAX as usize {
        return Err(Error::limit(problem!("the inputs hold more symbols than the limit of 2^31", "split the link")));
    }
    Ok(())
}

/// Of the COMDAT groups with one signature, the first is read and the rest are passed over.
fn read_sections<'a>(objects: &mut [Object<'a>], names: usize, reader: &Reader<'a>) -> Result<()> {
    let signature = |object: &Object<'_>, group: &Group<'_>| Some(object.ids[group.signature? as usize]);
    let winners = Winners::choose(names, objects.len(), |file| {
        let (object, rank) = (&objects[file], Rank(1));
        let groups = object.groups.iter().enumerate();
        groups.filter_map(move |(index, group)| Some(Claim { name: signature(object, group)?, rank, index }))
    });
    let rival = |object: &Object<'_>, index: usize| {
        let winner = winners.of(signature(object, &object.groups[index])?)?;
        ((winner.file, winner.index) != (object.id.index(), index)).then_some(winner)
    };
    let inputs = objects.len() - 1;
    try_map(&mut objects[..inputs], |object| {
        let won: Vec<_> = (0..object.groups.len()).map(|index| rival(object, index).is_none()).collect();
        reader.read(object, |group| won[group])
    })?;

    let of_object = |object: &Object<'a>| {
        let lost = object.groups.iter().enumerate().filter_map(|(index, group)| Some((group, rival(object, index)?)));
        let twins = lost.flat_map(|(group, winner)| twins(object, group, &objects[winner.file], winner.index));
        let mut twins: Vec<_> = twins.collect();
        twins.sort_unstable();
        twins
    };
    let all: Vec<_> = objects.par_iter().map(of_object).collect();
    objects.iter_mut().zip(all).for_each(|(object, twins)| object.contents.twins = twins);
    Ok(())
}

/// Pairs the debug sections of a discarded COMDAT group with the kept group's. `.debug_macro` imports a header's macros
/// by pointing into such a group, and has to reach the copy that was kept.
fn twins(
    loser: &Object<'_>,
    group: &Group<'_>,
    winner: &Object<'_>,
    won: usize,
) -> impl Iterator<Item = (u32, AtomId)> {
    group.members.iter().filter_map(move |section| {
        let header = loser.headers.get(section.get(LE) as usize)?;
        if header.sh_type(LE) != elf::SHT_PROGBITS || header.sh_flags(LE).contains(elf::SHF_ALLOC) {
            return None;
        }
        let name = loser.section_name(header)?;
        let members = winner.groups[won].members.iter();
        let mut atoms = members.filter_map(|section| winner.contents.atom_of(section.get(LE) as usize));
        let twin = atoms.find(|&atom| winner.contents.atoms[atom as usize].name == name)?;
        Some((section.get(LE), winner.atom_id(twin)))
    })
}

/// A flat image has a layout even if no file states one.
fn read_layout_file(job: &Job<'_>, names: &Names<'_>) -> Result<Option<LayoutFile>> {
    let is_flat = job.plan.format == Format::Flat;
    let mut layout_file = match &job.plan.layout {
        Some(path) => LayoutFile::parse(job.store.open(path)?.1, &path.display().to_string(), is_flat)?,
        None if is_flat => LayoutFile::default(),
        None => return Ok(None),
    };
    for (small, _) in SMALL_DATA {
        if ADDRESS_FAMILIES.iter().any(|(prefix, _)| names.find(format!("{prefix}{small}").as_bytes()).is_some()) {
            layout_file.name(small.as_bytes());
        }
    }
    Ok(Some(layout_file))
}
