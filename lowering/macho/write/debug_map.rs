//! The debug map: entries of the symbol table that lead lldb and dsymutil to the DWARF in each object.
//!
//! DWARF is most of an object's bytes, and copying it is most of a link. So Apple's linker leaves it where it is, and
//! records only which objects it read and where each of their symbols went. A debugger opens the objects, and
//! translates their addresses by matching names. To ship a program, `dsymutil` does the same once and writes a `.dSYM`
//! bundle.
//!
//! The map borrows the entries of *stabs*, the debug format that came before DWARF (see Apple's header
//! `mach-o/stab.h`). They lie among the local symbols, in one run for each object:
//!
//! | Entry | Name | Value |
//! |---|---|---|
//! | `N_SO`, twice | the source's folder, and then its name | |
//! | `N_OSO` | the object's path, or `archive(member)` | when it was last changed, so that a stale one is noticed |
//! | `N_FUN`, twice | a function, and then none | its address, and then its size |
//! | `N_STSYM` | a variable that is not exported | its address |
//! | `N_GSYM` | an exported variable | 0: readers find it among the exports |
//! | `N_SO` | none, which ends the run | |
//!
//! The paths are absolute, so an image with a map depends on the folder that it was linked in, unless `-oso_prefix`
//! takes that off. This file makes each run's heading, and `symtab.rs` adds the symbols. A link that makes no map
//! copies the DWARF into the image instead (`dwarf.rs`).

use std::path::{Path, PathBuf};

use object::macho;

use crate::dwarf::locate;
use crate::files;
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::job::Job;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::plan::Strip;
use crate::lowering::plan::macho::DebugMap;
use crate::model::error::Result;

/// An entry of the debug map that has its own string, and does not share a symbol's.
pub struct Note {
    pub kind: macho::SymbolStab,
    pub name: Vec<u8>,
    pub section: u8,
    pub desc: u16,
    pub value: u64,
}

impl Note {
    pub fn new(kind: macho::SymbolStab, name: Vec<u8>) -> Self {
        Self { kind, name, section: 0, desc: 0, value: 0 }
    }
}

/// The entries that open an object's part of the map: its source's folder and name, and its own path and time.
pub fn heading(program: &Program<'_>, object: &Object<'_>, options: &DebugMap) -> Option<[Note; 3]> {
    object.debug(b"__debug_info")?;
    let source = locate::first_source(&|name| object.dwarf(name)).unwrap_or_else(|| "/unknown".into());
    let (folder, name) = source.split_at(source.rfind('/').map_or(0, |slash| slash + 1));
    let [folder, name] =
        [(folder, "./"), (name, "unknown")].map(|(part, blank)| if part.is_empty() { blank } else { part });

    let file = object.file;
    let is_lowered = file.origin == Origin::Neutral;
    let mut path =
        if is_lowered { spelled(&lowered_path(program, object)?, options) } else { spelled(file.path, options) };
    if let Some(member) = file.member {
        path.extend([b"(", member, b")"].concat());
    }
    let time =
        if options.omit_times || is_lowered { 0 } else { file.date.unwrap_or_else(|| files::modified(file.path)) };
    let subtype = object.cpu.types().1.0 as u8;
    let object = Note { section: subtype, desc: 1, value: time, ..Note::new(macho::N_OSO, path) };
    Some([Note::new(macho::N_SO, folder.into()), Note::new(macho::N_SO, name.into()), object])
}

/// A debug map can name only files, so each neutral object with DWARF is written beside the image, in its lowered form.
pub fn write_lowered(job: &mut Job<'_>, program: &Program<'_>) -> Result<()> {
    if program.options.debug_map.is_none() || program.plan.strip != Strip::Nothing {
        return Ok(());
    }
    for object in program.objects.iter().filter(|object| object.file.origin == Origin::Neutral) {
        if let (Some(_), Some(path)) = (object.debug(b"__debug_info"), lowered_path(program, object)) {
            job.stage_bytes(&path, object.file.bytes)?;
        }
    }
    Ok(())
}

/// `libx.dylib.0.o` for the first object of `libx.dylib`. `None` if the output is a stream.
fn lowered_path(program: &Program<'_>, object: &Object<'_>) -> Option<PathBuf> {
    files::beside(&program.plan.output, |output| output.with_added_extension(format!("{}.o", object.id.index())))
}

/// The entries that name Swift's modules.
pub fn modules(options: &DebugMap) -> impl Iterator<Item = Note> {
    options.modules.iter().map(|path| Note::new(macho::N_AST, spelled(path, options)))
}

pub fn spelled(path: &Path, options: &DebugMap) -> Vec<u8> {
    let absolute = |path: &Path| files::absolute(path).into_os_string().into_encoded_bytes();
    let path = absolute(path);
    let prefix = options.prefix.as_deref().map(|prefix| match prefix.to_str() {
        Some(".") => [absolute(prefix), b"/".into()].concat(),
        _ => prefix.as_os_str().as_encoded_bytes().into(),
    });
    path.strip_prefix(&prefix.unwrap_or_default()[..]).unwrap_or(&path).into()
}
