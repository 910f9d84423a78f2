//! `--interface`: the stub that stands for the library in its clients' links.

use object::elf::{self, SymbolInfo};

use super::file;
use crate::exports::elf::stub::{self, Definition, Home};
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::layout::placement::Zone;
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::elf::symbols::exports::{DynamicExport, request};
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::Align;
use crate::model::error::{Error, Result, problem};

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let Some(path) = &job.plan.interface else { return Ok(()) };
    if !image.program.shape.shared {
        return Err(Error::usage(problem!("on ELF only a shared library has an interface", "leave out --interface")));
    }
    let exports = &image.program.exports;
    let entry = |(index, export): (usize, &DynamicExport)| stub::Export {
        name: exports.name(image.program, index),
        version: export.version,
        symbol: definition(image, export),
    };
    let entries = exports.list.iter().enumerate().map(entry).collect();
    job.stage_bytes(path, &stub::write(request(image.program), &file::file_header(image, 0), entries)?)
}

fn definition(image: &Image<'_, '_>, export: &DynamicExport) -> Definition {
    let mut symbol = image.program.globals[export.symbol.index()];
    if symbol.visibility() == elf::STV_HIDDEN {
        symbol.set_visibility(elf::STV_DEFAULT);
    }
    let (home, align) = match symbol.place {
        Place::Atom(atom) => {
            let id = image.sections.placement(atom).section;
            let section = &image.sections[id];
            let home = match section.is(elf::SHF_WRITE) && !Zone::of(image.program, id, section).is_relro() {
                _ if section.is(elf::SHF_TLS) => Home::ThreadLocal,
                _ if section.is(elf::SHF_EXECINSTR) && symbol.kind() != elf::STT_OBJECT => Home::Code,
                true => Home::Writable,
                false => Home::ReadOnly,
            };
            let align = Align::of(image.program.atom(atom).align.bytes() | symbol.value);
            (home, if home == Home::Code { 1 } else { align.bytes() })
        }
        Place::Absolute => (Home::Constant, 1),
        _ => (Home::Writable, 1),
    };
    let kind = if symbol.is_function() { elf::STT_FUNC } else { symbol.kind() };
    let (info, address) = (SymbolInfo::new(symbol.info.st_bind(), kind), image.target(&symbol).at(0));
    Definition { info, other: symbol.other, home, address, size: symbol.size, align }
}
