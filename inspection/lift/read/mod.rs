//! Parses ELF, COFF and Mach-O objects into an `Input`.

mod coff;
mod coff_directives;
mod coff_symbols;
mod elf;
mod elf_sections;
mod macho;
mod macho_relocations;
mod macho_sections;
mod riscv;
mod shared;

use super::faults::Omissions;
use super::input::Input;
use crate::lowering::link::inputs::is_bitcode;
use crate::lowering::pe::read::{Sort, sort};
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::target::Target;

pub fn read<'a>(bytes: &'a [u8], to: Option<Target>, omitted: &mut Omissions) -> Result<Input<'a>> {
    let wrong = |problem| Err(Error::new(DiagnosticKind::Input, problem));
    match (bytes, sort(bytes)) {
        ([0x7f, b'E', b'L', b'F', ..], _) => elf::read(bytes, to, omitted),
        ([0xce | 0xcf, 0xfa, 0xed, 0xfe, ..], _) => macho::read(bytes, to, omitted),
        (_, Some(sort @ (Sort::Object | Sort::BigObject))) => coff::read(bytes, sort, to, omitted),
        (_, sort) if is_bitcode(bytes) || sort == Some(Sort::Intermediate) => Err(shared::only_lto()),
        _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => {
            wrong(problem!("it is an archive, and not a relocatable object", "lift its members one by one"))
        }
        ([0xca, 0xfe, 0xba, 0xbe | 0xbf, ..], _) => {
            wrong(problem!("it is a universal file, and not a relocatable object", "lift one slice, from `lipo -thin`"))
        }
        _ => Err(shared::not_relocatable()),
    }
}
