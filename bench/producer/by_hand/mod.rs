//! The library as a compiler would make it without downhaul: objects on disk, and lld.

mod dwarf;
mod unwind;

use std::path::{Path, PathBuf};
use std::process::Command;

use object::write::{
    CoffExportStyle, Comdat, MachOBuildVersion, Object, Relocation, SectionId, StandardSection, Symbol, SymbolId,
    SymbolSection,
};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionKind, SymbolFlags, SymbolKind, SymbolScope, macho,
};

use crate::{CALL, CODE, Function, Platform, Result};

/// A function takes two sections, and the object crate writes no COFF object with more than 65,279.
const MOST_IN_COFF: usize = 32_000;

/// The lld that the tests use.
pub fn find_lld() -> Result<PathBuf> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/environment.bash");
    let found = Command::new("bash").args(["-c", r#"source "$0"; type -P lld"#, script]).output()?;
    let path = String::from_utf8(found.stdout)?;
    if found.status.success() { Ok(path.trim().into()) } else { Err("no lld; tests/setup installs it".into()) }
}

/// Writes the library, and leaves its objects beside it.
pub fn library(platform: &Platform, functions: &[Function], lld: &Path, output: &Path) -> Result<()> {
    let mut command = Command::new(lld);
    command.args(platform.lld.split(' '));
    match platform.format {
        BinaryFormat::Coff => command.arg(format!("-out:{}", output.display())),
        _ => command.arg("-o").arg(output),
    };
    let most = if platform.format == BinaryFormat::Coff { MOST_IN_COFF } else { functions.len() };
    for (index, part) in functions.chunks(most).enumerate() {
        let path = object_path(output, index);
        std::fs::write(&path, object(platform.format, part, functions[..index * most].last())?.write()?)?;
        command.arg(path);
    }
    let status = command.status()?;
    if status.success() { Ok(()) } else { Err(format!("lld ended with {status}").into()) }
}

pub fn object_path(output: &Path, index: usize) -> PathBuf {
    output.with_extension(format!("{index}.o"))
}

/// Where a function lies.
struct Start {
    symbol: SymbolId,
    section: SectionId,
    /// Its section's symbol, and its offset from that.
    spot: (SymbolId, i64),
}

/// The first function calls `earlier`, which is in another object.
fn object(format: BinaryFormat, functions: &[Function], earlier: Option<&Function>) -> Result<Object<'static>> {
    let mut object = Object::new(format, Architecture::X86_64, Endianness::Little);
    let mut previous = earlier.map(|function| object.add_symbol(undefined(function)));
    let mut starts = Vec::with_capacity(functions.len());
    for function in functions {
        let start = define(function, &mut object);
        if let Some(callee) = previous.replace(start.symbol) {
            let field = (start.section, start.spot.1 as u64 + u64::from(CALL));
            relocate(&mut object, field, RelocationKind::PltRelative, 4, (callee, -4))?;
        }
        starts.push(start);
    }
    dwarf::describe(functions, &starts, &mut object)?;
    match format {
        BinaryFormat::Coff => {
            // lld collects only COMDATs.
            for (start, entry) in starts.iter().zip(unwind::windows(&starts, &mut object)?) {
                let sections = vec![start.section, entry];
                object.add_comdat(Comdat { kind: ComdatKind::NoDuplicates, symbol: start.symbol, sections });
            }
            object.add_coff_exports(CoffExportStyle::Msvc);
        }
        BinaryFormat::MachO => {
            unwind::compact(&starts, &mut object)?;
            let mut version = MachOBuildVersion::default();
            (version.platform, version.minos) = (macho::PLATFORM_MACOS, macho::Version::new(11, 0, 0));
            object.set_macho_build_version(version);
            object.set_subsections_via_symbols();
        }
        _ => _ = object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other),
    }
    Ok(object)
}

/// Each function can be collected on its own.
fn define(function: &Function, object: &mut Object<'_>) -> Start {
    let section = match object.format() {
        BinaryFormat::Elf => object.add_subsection(StandardSection::Text, function.name.as_bytes()),
        // A suffix would have lld sort them.
        BinaryFormat::Coff => object.add_section(Vec::new(), b".text".into(), SectionKind::Text),
        _ => object.section_id(StandardSection::Text),
    };
    let value = object.append_section_data(section, &CODE, 16);
    let spot = (object.section_symbol(section), value as i64);
    let symbol = object.add_symbol(Symbol {
        value,
        size: CODE.len() as u64,
        scope: if function.exported { SymbolScope::Dynamic } else { SymbolScope::Linkage },
        section: SymbolSection::Section(section),
        ..undefined(function)
    });
    Start { symbol, section, spot }
}

fn undefined(function: &Function) -> Symbol {
    Symbol {
        name: function.name.clone().into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Text,
        scope: SymbolScope::Linkage,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}

/// Makes a field of `size` bytes refer to a symbol, with an addend.
fn relocate(
    object: &mut Object<'_>,
    (section, offset): (SectionId, u64),
    kind: RelocationKind,
    size: u8,
    (symbol, addend): (SymbolId, i64),
) -> Result<()> {
    let flags = RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: 8 * size };
    Ok(object.add_relocation(section, Relocation { offset, symbol, addend, flags })?)
}
