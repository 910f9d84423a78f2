//! Reads ELF inputs. Nothing is copied: tables and contents are borrowed from the file.

pub mod attributes;
mod build_attributes;
pub mod eh_frame;
mod got_loads;
pub mod library;
pub mod object;
pub mod properties;
pub mod search;
pub mod sections;
pub mod sframe;
pub mod symbol;
mod widen;

use ::object::read::elf::FileHeader as _;
use ::object::{LittleEndian, Pod, elf, pod};

use super::machine::Machine;
use crate::files::Store;
use crate::lowering::link::inputs::File;
use crate::lowering::link::report::{self, damaged, foreign};
use crate::model::error::{Error, Problem, Result};
use crate::model::target::Arch;

pub const LE: LittleEndian = LittleEndian;
pub type FileHeader = elf::FileHeader64<LittleEndian>;
pub type SectionHeader = elf::SectionHeader64<LittleEndian>;
pub type Sym = elf::Sym64<LittleEndian>;
pub type Rela = elf::Rela64<LittleEndian>;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// LLVM bitcode counts as native, so that it gets the error about LTO, and only if the link needs the file.
pub fn is_native(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) || bytes.starts_with(BITCODE_MAGIC)
}

/// The file in its 64-bit form and its header, if it is for this machine.
pub fn header<'a>(mut file: File<'a>, machine: &Machine, store: &'a Store) -> Result<(File<'a>, &'a FileHeader)> {
    let found = match arch(file)? {
        Ok(arch) if arch == machine.arch => {
            if machine.word == 4 {
                file.bytes = store.keep(widen::widen(file.bytes).map_err(|problem| damaged(file, problem))?);
            }
            return Ok((file, FileHeader::parse(file.bytes).map_err(|error| damaged(file, error))?));
        }
        Ok(arch) => arch.to_string(),
        Err(name) => name,
    };
    Err(foreign(file, found, machine.arch))
}

/// The file's architecture, or its name if it is not in the catalog.
pub fn arch(file: File<'_>) -> Result<Result<Arch, String>> {
    if file.bytes.starts_with(BITCODE_MAGIC) {
        return Err(only_lto(file));
    }
    // The fields that matter lie at the same offsets in both classes.
    let (header, _) = ::object::pod::from_bytes::<elf::FileHeader32<LittleEndian>>(file.bytes)
        .map_err(|()| damaged(file, "it ends inside its header"))?;
    let (machine, class) = (header.e_machine.get(LE), header.e_ident.class);
    Ok(match (machine, class) {
        _ if header.e_ident.data == elf::ELFDATA2MSB => Err("a big-endian machine".into()),
        (elf::EM_X86_64, elf::ELFCLASS64) => Ok(Arch::X86_64),
        (elf::EM_AARCH64, elf::ELFCLASS64) => Ok(Arch::Aarch64),
        (elf::EM_RISCV, elf::ELFCLASS64) => Ok(Arch::Riscv64),
        (elf::EM_RISCV, elf::ELFCLASS32) => Ok(Arch::Riscv32),
        (elf::EM_X86_64, elf::ELFCLASS32) => Err("x32 (32-bit x86_64)".into()),
        (elf::EM_386, _) => Err("i386 (i686, 32-bit x86)".into()),
        (elf::EM_ARM, _) => Err("32-bit arm".into()),
        _ => Err(format!("machine {machine:?} of class {class:?}")),
    })
}

/// For a link that takes its architecture from its inputs. A file that is damaged, or bitcode, states none.
pub fn stated_arch(file: File<'_>) -> Result<Option<Arch>> {
    let unsupported = |name| Error::unsupported(Problem::from(format!("linking for {name} is not supported")).at(file));
    arch(file).ok().transpose().map_err(unsupported)
}

fn only_lto(file: File<'_>) -> Error {
    report::only_lto(file, "without -flto, or with -ffat-lto-objects")
}

/// Copies an edited table into the store, so that it lives as long as the input's table that it replaces.
pub fn keep<'a, T: Pod>(store: &'a Store, table: &[T]) -> &'a [T] {
    pod::slice_from_all_bytes(store.keep(pod::bytes_of_slice(table).to_vec())).unwrap_or_default()
}

/// The string that starts at this offset of a string table.
#[inline]
pub fn string(table: &[u8], offset: u32) -> Option<&[u8]> {
    let rest = table.get(offset as usize..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

/// A name and the version that `.symver` put after it, which is the default one if it follows `@@`.
pub fn split_version(name: &[u8]) -> (&[u8], Option<&[u8]>) {
    match memchr::memchr(b'@', name) {
        Some(at) => (&name[..at], Some(name[at + 1..].strip_prefix(b"@").unwrap_or(&name[at + 1..]))),
        None => (name, None),
    }
}

/// The name under which a symbol is resolved: `f` for `f@@V1`, and otherwise the name unchanged.
pub fn lookup_name(name: &[u8]) -> &[u8] {
    memchr::memchr(b'@', name).filter(|&at| name.get(at + 1) == Some(&b'@')).map_or(name, |at| &name[..at])
}

/// Whether a section's name is this stem, or the stem, a dot and more.
pub fn has_stem(name: &[u8], stem: &str) -> bool {
    matches!(name.strip_prefix(stem.as_bytes()), Some([] | [b'.', ..]))
}
