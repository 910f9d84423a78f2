//! Apple's universal files, which hold an object, an archive or a library once for each of several processors.

use object::macho;
use object::read::macho::{FatArch, MachOFatFile};

use crate::model::error::{Problem, problem};
use crate::model::target::Arch;

pub fn is_universal(bytes: &[u8]) -> bool {
    matches!(bytes.first_chunk().map(|&magic| u32::from_be_bytes(magic)), Some(macho::FAT_MAGIC | macho::FAT_MAGIC_64))
}

/// The part of a universal file that is for this architecture, or all of any other file.
pub fn slice(bytes: &[u8], arch: Arch) -> Result<&[u8], Problem> {
    match bytes.first_chunk().map(|&magic| u32::from_be_bytes(magic)) {
        Some(macho::FAT_MAGIC) => choose::<macho::FatArch32>(bytes, arch),
        Some(macho::FAT_MAGIC_64) => choose::<macho::FatArch64>(bytes, arch),
        _ => Ok(bytes),
    }
}

fn choose<Part: FatArch>(bytes: &[u8], arch: Arch) -> Result<&[u8], Problem> {
    let damaged = |error| problem!("the universal file is damaged ({error})", "rebuild it");
    let is_wanted = |part: &&Part| {
        matches!(
            (part.cputype(), arch),
            (macho::CPU_TYPE_X86_64, Arch::X86_64) | (macho::CPU_TYPE_ARM64, Arch::Aarch64)
        )
    };
    // Of several slices for the architecture, the lowest subtype runs on every such processor.
    let parts = MachOFatFile::<Part>::parse(bytes).map_err(damaged)?.arches().iter();
    let part = parts.filter(is_wanted).min_by_key(|part| part.cpusubtype().0 as u8);
    part.ok_or_else(|| problem!("it holds nothing for {arch}", "rebuild it for {arch}"))?.data(bytes).map_err(damaged)
}
