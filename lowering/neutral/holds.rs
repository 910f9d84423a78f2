//! Which sections and symbols each format can hold. The emitters refuse the relocations that their tables lack.

use crate::model::error::{Error, Problem, Result, problem};
use crate::model::object::Object;
use crate::model::object::section::{Selection, Spelling, Width};
use crate::model::object::symbol::{Binding, Equate, Section, SectionKind, Symbol, Visibility};
use crate::model::target::{Arch, Format};

/// The same error about a record, where the fault is the format's.
pub fn unsupported(error: Error) -> Error {
    Error::unsupported(error.problem())
}

pub fn check(object: &Object, format: Format) -> Result<()> {
    let format = if format == Format::Flat { Format::Elf } else { format };
    for (index, each) in object.sections.iter().enumerate().filter(|(_, each)| each.traits.is_some()) {
        section(each, format, object.arch()).map_err(|problem| unsupported(object.error_in(index, problem)))?;
    }
    for each in object.symbols.iter() {
        symbol(each, format).map_err(|problem| unsupported(each.error(problem)))?;
    }
    for (&id, each) in &object.equates {
        let symbol = object.symbol(id);
        equate(symbol, each, format).map_err(|problem| unsupported(symbol.error(problem)))?;
    }
    Ok(())
}

fn section(section: &Section, format: Format, arch: Arch) -> Result<(), Problem> {
    let traits = section.traits();
    if section.kind == SectionKind::Note && format != Format::Elf {
        return Err(problem!("{format} has no notes", "put the bytes in a section with a name"));
    } else if traits.selection == Selection::Largest && format != Format::Coff {
        return Err(problem!("{format} cannot choose the largest copy of a COMDAT", "make it common"));
    }
    let has_pair = |width| match format {
        Format::Macho => matches!(width, Width::Bits32 | Width::Bits64),
        _ => matches!(arch, Arch::Riscv64 | Arch::Riscv32),
    };
    if let Some(difference) = traits.differences.iter().find(|difference| !has_pair(difference.width)) {
        let offset = difference.offset;
        return Err(problem!(
            "{format} cannot state the difference at offset {offset}",
            "count from a symbol in the same section as the field, or as the other symbol"
        ));
    }
    let Some(name) = &traits.name else { return Ok(()) };
    let is_unloaded = section.kind == SectionKind::Unloaded;
    if section.kind.is_thread_local() && format != Format::Elf && !(format == Format::Coff && name.starts_with(".tls$"))
    {
        Err(problem!("{format} cannot put a thread-local in the section {name}", "give it no section"))
    } else if is_unloaded && format == Format::Macho && Spelling::of(name) != Spelling::Macho {
        Err(problem!("{format} loads every section, and {name} is not to be", "make it a constant, and keep it"))
    } else if is_unloaded && format == Format::Wasm {
        Ok(())
    } else {
        spelled(name, format)
    }
}

/// A name that is one format's own would lose its meaning in another: a list of constructors would not run.
fn spelled(name: &str, format: Format) -> Result<(), Problem> {
    let is_taken = match Spelling::of(name) {
        Spelling::Portable => true,
        Spelling::Macho => format == Format::Macho,
        Spelling::Coff => format == Format::Coff,
        Spelling::Elf => format == Format::Elf,
        Spelling::Plain => format != Format::Macho,
    };
    if is_taken { Ok(()) } else { Err(problem!("{format} has no section called {name}", "use a C identifier")) }
}

#[inline]
fn symbol(symbol: &Symbol, format: Format) -> Result<(), Problem> {
    let is_fixed = matches!(format, Format::Coff | Format::Wasm);
    if symbol.indirect && is_fixed {
        Err(problem!("{format} has no indirect functions", "call through a pointer that a constructor sets"))
    } else if symbol.visibility == Visibility::Interposable && is_fixed {
        Err(problem!("{format} lets no other image replace it", "export it as usual"))
    } else if symbol.common && format == Format::Wasm {
        Err(problem!("{format} has no common symbols", "make it weak"))
    } else {
        Ok(())
    }
}

fn equate(symbol: &Symbol, equate: &Equate, format: Format) -> Result<(), Problem> {
    match equate {
        Equate::Absolute(_) if format == Format::Wasm => Err(format!("{format} has no absolute symbols").into()),
        &Equate::Absolute(value) if format == Format::Coff && value > u32::MAX.into() => {
            Err(format!("an absolute symbol has 32 bits in {format}, and this is {value:#x}").into())
        }
        Equate::Absolute(_) => Ok(()),
        Equate::Alias(_) => match (format, symbol.binding) {
            (Format::Coff, Binding::Global | Binding::Weak) | (Format::Macho, Binding::Global) => Ok(()),
            (_, binding) => {
                Err(problem!("{format} has no {binding} alias of another object's symbol", "add the alias there"))
            }
        },
        Equate::Start(name) | Equate::End(name) => {
            let has_bounds = match Spelling::of(name) {
                Spelling::Portable => true,
                Spelling::Macho => format == Format::Macho,
                // COFF's bounds enclose all that shares a stem, which a second dot would end.
                Spelling::Plain => format == Format::Coff && name.rfind('.').is_none_or(|at| at == 0),
                Spelling::Coff | Spelling::Elf => false,
            };
            if has_bounds { Ok(()) } else { Err(problem!("{format} has no bounds for {name}", "use a C identifier")) }
        }
    }
}
