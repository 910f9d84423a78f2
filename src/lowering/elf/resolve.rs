//! Decides which files and groups are in the link, and reads them.

use object::elf;
use object::read::elf::{FileHeader as _, SectionHeader as _};
use rayon::prelude::*;

use super::board;
use super::declared::{Agreed, Declarations};
use super::machine::Machine;
use super::program::{Program, Shape};
use super::read::library::Library;
use super::read::object::{Group, Object, Renaming};
use super::read::pieces::{Piece, Reader, SHT_ATTRIBUTES};
use super::read::properties::{Properties, note};
use super::read::{self, LE};
use crate::lowering::files::Store;
use crate::lowering::link::commons;
use crate::lowering::link::ids::{FileId, ObjectId, PieceId, SymbolId};
use crate::lowering::link::inputs::{File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::Align;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::resolve::{Mentions, Resolver, Role};
use crate::lowering::link::winners::{Claim, Rank, Winners};
use crate::lowering::plan::{Plan, Strip};
use crate::lowering::timing;
use crate::model::error::{Error, Result};
use crate::model::target::{Kind, Target};
use crate::model::text::decode;

const SIGNATURE: &str = concat!("Linker: downhaul ", env!("CARGO_PKG_VERSION"), "\0");
const NT_FDO_PACKAGING_METADATA: elf::NoteType = elf::NoteType(0xcafe_1a7e);

enum Opened<'a> {
    Object(Box<Object<'a>>),
    Library(Box<Library<'a>>),
}

/// Gives a program whose globals have ids, and no definitions yet.
pub fn take_files<'a>(
    job: &mut Job<'a>,
    target: Target,
    machine: &'static Machine,
    inputs: &Inputs<'a>,
) -> Result<Program<'a>> {
    let (plan, store) = (job.plan, job.store);
    let renaming = Renaming { wraps: job.wraps().collect(), keep_versions: plan.kind == Kind::Object };
    let open = |file: FileId| open(inputs.files[file.index()], plan, machine, store, &renaming);
    let mut resolver = Resolver::new();
    let offers = offers(inputs, |file| Ok(self::open(file, plan, machine, store, &renaming)?.1))?;
    resolver.offer(&offers)?;

    let bases = plan.elf.defsyms.iter().filter_map(|defsym| defsym.base.as_ref());
    let named = plan.keep.iter().chain(&plan.undefined).chain(&inputs.undefined).chain(bases);
    let needed = store.keep_names(named.map(String::as_str).chain(inputs.exported()).chain(plan.entry()));
    let defsyms: Vec<_> = plan.elf.defsyms.iter().map(|defsym| defsym.name.as_bytes()).collect();
    resolver.mention(&defsyms, Role::Defines)?;
    let roots = resolver.mention(&needed, Role::Needs)?;
    resolver.mention(&timing::CELLS.map(str::as_bytes), Role::Mentions)?;
    if plan.kind == Kind::Object {
        resolver.mention(&store.keep_names(inputs.exports.iter().map(|export| &*export.name)), Role::Mentions)?;
    }
    let mut wave = inputs.select(|file| !file.mode.lazy);
    loop {
        resolver.take(wave, open)?;
        let objects = resolver.taken().iter().filter_map(|taken| match &taken.contents {
            Opened::Object(object) => Some((taken.file, &**object)),
            Opened::Library(_) => None,
        });
        let member = |file| Ok(if let Opened::Object(object) = open(file)?.0 { Some(*object) } else { None });
        wave = commons::initialisers(objects, &offers, member)?;
        if wave.is_empty() {
            break;
        }
    }
    drop(offers);

    let (names, taken) = resolver.finish();
    let (mut objects, mut libraries) = (Vec::new(), Vec::new());
    for taken in taken {
        match taken.contents {
            Opened::Object(object) => objects.push_mut(*object).ids = taken.symbols,
            Opened::Library(library) => libraries.push_mut(*library).ids = taken.symbols,
        }
    }
    job.lap("resolve");

    objects.push(own_object(job));
    // Relocations that are carried over have to stay true to their code.
    number(&mut objects, names.all().len(), plan.elf.relax && !plan.elf.emit_relocs)?;
    let shape = Shape::new(plan, !libraries.is_empty());
    let reader = Reader { machine, store, relocatable: shape.relocatable, strip_debug: plan.strip >= Strip::Debug };
    read_sections(&mut objects, names.all().len(), &reader)?;
    let stated = objects[..objects.len() - 1].iter().map(|object| &object.contents.properties);
    let properties = Properties::combine(machine, stated, &plan.elf);
    let declarations =
        Declarations { plan, arch: target.arch, objects: &objects[..objects.len() - 1], libraries: &libraries };
    let Agreed { flags, abi, attributes } = (machine.agree)(&declarations)?;
    if let (Some((name, bytes)), Some(own)) = (attributes, objects.last_mut()) {
        own.contents.pieces.push(Piece::new(name, SHT_ATTRIBUTES, elf::SectionFlags(0), store.keep(bytes)));
    }
    let board = board::read(job, &names)?;
    let retained =
        plan.elf.retained_symbols.as_ref().map(|path| store.open(path)).transpose()?.map(|(_, bytes)| {
            store.keep_text(decode(bytes).into()).split_ascii_whitespace().map(str::as_bytes).collect()
        });
    let (globals, boundaries, exports) = Default::default();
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
        boundaries,
        exports,
        properties,
        board,
        flags,
        abi,
        roots,
        retained,
    })
}

fn open<'a>(
    file: File<'a>,
    plan: &Plan,
    machine: &Machine,
    store: &'a Store,
    renaming: &Renaming<'a>,
) -> Result<(Opened<'a>, Mentions<'a>)> {
    let (file, header) = read::header(file, machine, store)?;
    match header.e_type(LE) {
        elf::ET_REL => {
            Object::open(file, header, renaming).map(|(object, names)| (Opened::Object(object.into()), names))
        }
        elf::ET_DYN if plan.is_static() || file.mode.static_only => {
            Err(Error::input(file, "a static link cannot take a shared library; name its archive, or link dynamically"))
        }
        elf::ET_DYN if machine.word == 4 => {
            Err(Error::unsupported(format!("{file} is a 32-bit shared library, and linking against one is not built")))
        }
        elf::ET_DYN => Library::open(file, header).map(|(library, names)| (Opened::Library(library.into()), names)),
        _ => Err(Error::input(file, "it is neither an object nor a shared library; link what it was made from")),
    }
}

/// What each lazy file would define.
fn offers<'a>(
    inputs: &Inputs<'a>,
    open: impl Fn(File<'a>) -> Result<Mentions<'a>> + Sync,
) -> Result<Vec<(&'a [u8], FileId)>> {
    let indexed = inputs.offers.par_iter().with_min_len(1 << 12).map(|&(name, file)| (read::lookup_name(name), file));
    let mut offers: Vec<_> = indexed.collect();
    offers.extend(inputs.unindexed_offers(0, open)?);
    Ok(offers)
}

/// Holds the pieces that the linker adds, which are then placed like any others.
fn own_object<'a>(job: &Job<'a>) -> Object<'a> {
    let mut object = Object::empty(File::made("<linker>"));
    let mut comment =
        Piece::new(b".comment", elf::SHT_PROGBITS, elf::SHF_MERGE | elf::SHF_STRINGS, SIGNATURE.as_bytes());
    comment.entry_size = 1;
    object.contents.pieces.push(comment);
    if let Some(package) = &job.plan.elf.package {
        let bytes = job.store.keep(note(*b"FDO\0", NT_FDO_PACKAGING_METADATA, &[package, &[0][..]].concat()));
        let piece = object.contents.pieces.push_mut(Piece::new(b".note.package", elf::SHT_NOTE, elf::SHF_ALLOC, bytes));
        piece.align = Align::of(4);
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
        return Err(Error::usage("the inputs hold more symbols than the limit of 2^31; split the link"));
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

    let stand_ins = |object: &Object<'a>| {
        let lost = object.groups.iter().enumerate().filter_map(|(index, group)| Some((group, rival(object, index)?)));
        let twins = lost.flat_map(|(group, winner)| twins(object, group, &objects[winner.file], winner.index));
        let mut twins: Vec<_> = twins.collect();
        twins.sort_unstable();
        twins
    };
    let stand_ins: Vec<_> = objects.par_iter().map(stand_ins).collect();
    objects.iter_mut().zip(stand_ins).for_each(|(object, stand_ins)| object.contents.stand_ins = stand_ins);
    Ok(())
}

/// Pairs the debug sections of a group that lost with the winner's. A unit imports a header's macros by pointing
/// into such a group, and has to find them in the one that was kept.
fn twins<'o>(
    loser: &'o Object<'_>,
    group: &'o Group<'_>,
    winner: &'o Object<'_>,
    winning_group: usize,
) -> impl Iterator<Item = (u32, PieceId)> {
    group.members.iter().filter_map(move |section| {
        let header = loser.headers.get(section.get(LE) as usize)?;
        (header.sh_type(LE) == elf::SHT_PROGBITS && !header.sh_flags(LE).contains(elf::SHF_ALLOC)).then_some(())?;
        let name = loser.section_name(header)?;
        let members = winner.groups[winning_group].members.iter();
        let mut pieces = members.filter_map(|section| winner.contents.piece_of(section.get(LE) as usize));
        let twin = pieces.find(|&piece| winner.contents.pieces[piece as usize].name == name)?;
        Some((section.get(LE), winner.piece_id(twin)))
    })
}
