//! What each of an ELF object's sections is.

use object::elf::{self, SectionFlags, SectionType};
use object::read::elf::{CompressionHeader as _, FileHeader, SectionHeader as _};
use object::{LittleEndian, LittleEndian as LE, pod};

use super::shared::{debug_role, expand, expand_zdebug, read_record};
use crate::dwarf::compress::Compression;
use crate::inspection::lift::faults::{Omissions, damaged, refused};
use crate::inspection::lift::image::has_stem;
use crate::inspection::lift::input::{Hooks, Input, Role, Section};
use crate::lowering::constant_time::MARK;
use crate::lowering::link::inputs::lto::check_fat_object;
use crate::lowering::neutral::record;
use crate::model::error::{DiagnosticKind, Result};
use crate::model::object::section::Merge;
use crate::model::object::symbol::SectionKind;
use crate::model::target::{Arch, System, Target};

/// The stems of the names that say no more than a section's kind does.
pub const ORDINARY: &[&str] =
    &[".text", ".data", ".rodata", ".bss", ".tdata", ".tbss", ".sdata", ".srodata", ".sbss", ".gnu.linkonce"];

const SHT_LLVM_DEPENDENT_LIBRARIES: SectionType = SectionType(0x6fff_4c04);
const SHT_ATTRIBUTES: SectionType = elf::SHT_RISCV_ATTRIBUTES;
const SHT_AARCH64_MEMTAG_GLOBALS_STATIC: SectionType = SectionType(0x7000_0007);

pub fn read<'a, Elf: FileHeader<Endian = LittleEndian>>(
    input: &mut Input<'a>,
    name: &'a str,
    header: &Elf::SectionHeader,
    file: &'a [u8],
    to: Option<Target>,
    omitted: &mut Omissions,
) -> Result<Section<'a>> {
    let (kind, flags) = (header.sh_type(LE), header.sh_flags(LE));
    if kind == elf::SHT_NULL || name == MARK {
        return Ok(Section::dropped(name));
    }
    let bytes = header.data(LE, file).map_err(|_| damaged(format_args!("{name} lies past the file's end")))?;
    match name {
        record::SECTION => read_record(input, bytes, System::Linux, to)?,
        ".llvm.lto" => check_fat_object("it", bytes)?,
        _ => {}
    }
    let role = role(input, name, kind, flags, omitted)?;
    if role == Role::Dropped {
        return Ok(Section::dropped(name));
    }
    let mut section = Section::new(name, role, contents(name, kind, flags)?, bytes);
    (section.size, section.align) = (header.sh_size(LE).into(), header.sh_addralign(LE).into().max(1));
    if flags.contains(elf::SHF_COMPRESSED) {
        let unknown = || damaged(format_args!("{name} has no compression header that is known"));
        let (header, stream) = pod::from_bytes::<Elf::CompressionHeader>(bytes).map_err(|()| unknown())?;
        let method = match header.ch_type(LE) {
            elf::ELFCOMPRESS_ZLIB => Compression::Zlib,
            elf::ELFCOMPRESS_ZSTD => Compression::Zstd,
            _ => return Err(unknown()),
        };
        expand(&mut section, method, stream, header.ch_size(LE).into())?;
    } else {
        expand_zdebug(&mut section, bytes)?;
    }
    if role == Role::Stated {
        (section.own_name, section.hooks) = (Some(name.into()), hooks(name));
        section.kept = flags.contains(elf::SHF_GNU_RETAIN);
    }
    let size = u32::try_from(header.sh_entsize(LE).into()).unwrap_or(0);
    if flags.contains(elf::SHF_MERGE) && section.kind == SectionKind::Rodata && size != 0 {
        section.merge =
            Some(if flags.contains(elf::SHF_STRINGS) { Merge::Strings(size) } else { Merge::Constants(size) });
    }
    Ok(section)
}

fn role(
    input: &Input<'_>,
    name: &str,
    kind: SectionType,
    flags: SectionFlags,
    omitted: &mut Omissions,
) -> Result<Role> {
    let is_loaded = flags.contains(elf::SHF_ALLOC);
    let cannot = |what: &str| Err(refused(format_args!("it asks for {what}, which cannot be stated")));
    let mut omit = |kind, what| {
        omitted.add(kind, what, 1);
        Ok(Role::Dropped)
    };
    match (name, kind) {
        (".note.GNU-stack", _) if flags.contains(elf::SHF_EXECINSTR) => cannot("an executable stack (.note.GNU-stack)"),
        (".note.GNU-split-stack", _) => cannot("split stacks (.note.GNU-split-stack)"),
        (_, SHT_AARCH64_MEMTAG_GLOBALS_STATIC) if input.arch == Arch::Aarch64 => cannot("memory tagging of variables"),
        (_, SHT_LLVM_DEPENDENT_LIBRARIES) => omit(DiagnosticKind::Input, "requests for libraries"),
        (".eh_frame", _) => Ok(Role::Unwind),
        (".sframe", _) => omit(DiagnosticKind::DebugInfo, "SFrame tables"),
        (".stab", _) => omit(DiagnosticKind::DebugInfo, "sections of stabs"),
        (".note.gnu.property", _) if input.moves() => omit(DiagnosticKind::Hardening, "notes of processor features"),
        (".comment" | ".llvmbc" | ".llvmcmd" | ".note.gnu.build-id", _) => Ok(Role::Dropped),
        _ if name.starts_with(".note.GNU-") || flags.contains(elf::SHF_EXCLUDE) => Ok(Role::Dropped),
        (_, elf::SHT_NOTE) if input.moves() => omit(DiagnosticKind::Input, "notes"),
        (".debug_gdb_scripts", _) if input.moves() => omit(DiagnosticKind::DebugInfo, "lists of scripts for gdb"),
        _ if has_stem(name, ".gcc_except_table") => Ok(Role::OnDemand),
        _ if is_loaded => Ok(Role::Stated),
        (_, SHT_ATTRIBUTES) if matches!(input.arch, Arch::Riscv64 | Arch::Riscv32) => Ok(Role::Stated),
        (_, SHT_ATTRIBUTES) => omit(DiagnosticKind::Hardening, "sections of build attributes"),
        (_, elf::SHT_PROGBITS | elf::SHT_NOTE) => Ok(debug_role(name, omitted).unwrap_or(Role::Stated)),
        // The rest are the file's own tables, and hints for linkers.
        _ => Ok(debug_role(name, omitted).unwrap_or(Role::Dropped)),
    }
}

fn contents(name: &str, kind: SectionType, flags: SectionFlags) -> Result<SectionKind> {
    let is_zeroed = kind == elf::SHT_NOBITS;
    Ok(match () {
        () if !flags.contains(elf::SHF_ALLOC) => SectionKind::Unloaded,
        () if flags.contains(elf::SHF_WRITE | elf::SHF_EXECINSTR) => {
            return Err(refused(format_args!("{name} is both writable and executable, which cannot be stated")));
        }
        () if flags.contains(elf::SHF_TLS) && is_zeroed => SectionKind::ThreadZeroed,
        () if flags.contains(elf::SHF_TLS) => SectionKind::ThreadData,
        () if is_zeroed => SectionKind::Zeroed,
        () if kind == elf::SHT_NOTE => SectionKind::Note,
        () if flags.contains(elf::SHF_EXECINSTR) => SectionKind::Code,
        () if flags.contains(elf::SHF_WRITE) && !has_stem(name, ".data.rel.ro") => SectionKind::Data,
        () => SectionKind::Rodata,
    })
}

fn hooks(name: &str) -> Option<Hooks> {
    let lists =
        [(".init_array", false, false), (".fini_array", true, false), (".ctors", false, true), (".dtors", true, true)];
    let (stem, are_destructors, is_reversed) = lists.into_iter().find(|list| has_stem(name, list.0))?;
    let number = name.get(stem.len() + 1..).map(str::parse::<u16>).transpose().ok()?;
    let priority = number.map(|number| if is_reversed { u16::MAX - number } else { number });
    Some(Hooks { are_destructors, priority, is_reversed })
}
