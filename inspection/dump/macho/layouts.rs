//! Mach-O's records.

use object::macho::{self, LoadCommandType};

use crate::inspection::dump::field::{Layout, Look, flags, layouts, named};

fn of(machine: u32) -> &'static macho::Names {
    macho::machine_names(macho::CpuType(machine))
}

use Look::{Flags, Named};
const COMMAND_TYPE: Look = named!(LoadCommandType);
const PROTECTION: Look = flags!(macho::VmProt);
const RELOCATION_TYPE: Look = named!(macho::RelocationType, |machine| of(machine).reloc);

layouts! {
    pub FAT_HEADER { _magic: U32, slice_count: U32 }
    pub SLICE { machine: U32 => named!(macho::CpuType), subtype: U32 => Hex, offset: Word => Hex, size: Word, align: U32 }
    pub HEADER {
        _magic: U32, machine: U32 => named!(macho::CpuType),
        subtype: U32 => flags!(macho::CpuSubtype, |machine| of(machine).cpusubtype), type: U32 => named!(macho::FileType),
        command_count: U32, commands_size: U32, flags: U32 => flags!(macho::FileFlags),
    }
    pub COMMAND { command: U32 => COMMAND_TYPE, _size: U32 }
    pub SEGMENT {
        name: Padded(16, 0), address: Word => Hex, size: Word, offset: Word => Hex, file_size: Word,
        most_access: U32 => PROTECTION, access: U32 => PROTECTION, section_count: U32,
        flags: U32 => flags!(macho::SegmentFlags),
    }
    pub SECTION_HEADER {
        name: Padded(16, 0), segment: Padded(16, 0), address: Word => Hex, size: Word, offset: U32 => Hex,
        align_log2: U32, _relocations: U32, relocation_count: U32, flags: U32 => flags!(macho::SectionFlags),
        reserved1: U32, reserved2: U32,
    }
    SYMTAB { symbols: U32 => Hex, symbol_count: U32, strings: U32 => Hex, strings_size: U32 }
    DYSYMTAB {
        locals: U32, local_count: U32, externals: U32, external_count: U32, undefined: U32, undefined_count: U32,
        _contents: U32, _content_count: U32, _modules: U32, _module_count: U32, _references: U32, _reference_count: U32,
        indirect: U32 => Hex, indirect_count: U32, external_relocations: U32 => Hex, external_relocation_count: U32,
        local_relocations: U32 => Hex, local_relocation_count: U32,
    }
    DYLIB { _name: U32, time: U32, version: U32 => Hex, compatible_version: U32 => Hex }
    PATH { _name: U32 }
    UUID { uuid: Bytes(16) => Hex }
    DATA { offset: U32 => Hex, size: U32 }
    DYLD_INFO {
        rebases: U32 => Hex, rebases_size: U32, binds: U32 => Hex, binds_size: U32, weak_binds: U32 => Hex,
        weak_binds_size: U32, lazy_binds: U32 => Hex, lazy_binds_size: U32, exports: U32 => Hex, exports_size: U32,
    }
    MAIN { entry: U64 => Hex, stack_size: U64 }
    MINIMUM { minimum: U32 => Hex, sdk: U32 => Hex }
    BUILD { platform: U32 => named!(macho::Platform), minimum: U32 => Hex, sdk: U32 => Hex, tool_count: U32 }
    SOURCE { version: U64 => Hex }
    OPTIONS { option_count: U32 }
    ENCRYPTION { offset: U32 => Hex, size: U32, method: U32 }
    pub TOOL { _tool: U32, _version: U32 }
    pub OPTION { _option: Terminated }

    pub NLIST {
        _name: U32, type: U8 => Flags(symbol_type), section_index: U8, description: U16 => Hex, address: Word => Hex,
    }
    pub INDIRECT { symbol_index: U32 }
    pub RELOCATION {
        offset: U32 => Hex, symbol_index: Bits(4, 0, 24), pc_relative: Bits(4, 24, 1), size_log2: Bits(4, 25, 2),
        external: Bits(4, 27, 1), type: Bits(4, 28, 4) => RELOCATION_TYPE,
    }
    pub BIG_ENDIAN_RELOCATION {
        offset: U32 => Hex, type: Bits(4, 0, 4) => RELOCATION_TYPE, external: Bits(4, 4, 1), size_log2: Bits(4, 5, 2),
        pc_relative: Bits(4, 7, 1), symbol_index: Bits(4, 8, 24),
    }
    pub SCATTERED_RELOCATION {
        offset: Bits(4, 0, 24) => Hex, type: Bits(4, 24, 4) => RELOCATION_TYPE, size_log2: Bits(4, 28, 2),
        pc_relative: Bits(4, 30, 1), _scattered: Bits(4, 31, 1), target: U32 => Hex,
    }

    pub OPCODE { _immediate: Bits(1, 0, 4), _opcode: Bits(1, 4, 4) }
    pub ULEB { _operand: Uleb }
    pub SLEB { _operand: Sleb }
    pub BYTE { _count: U8 }
    pub EXPORT_FLAGS { flags: Uleb => flags!(macho::ExportSymbolFlags) }
    pub EXPORT_ADDRESS { address: Uleb => Hex }
    pub RESOLVER { resolver: Uleb => Hex }
    pub EDGE { _label: Terminated, _child: Uleb }

    pub FIXUPS {
        _version: U32, _starts: U32, _imports: U32, _names: U32, _import_count: U32, _import_format: U32, _name_format: U32,
    }
    pub IMPORT { _library: Bits(4, 0, 8) => Signed, _weak: Bits(4, 8, 1), _name: Bits(4, 9, 23) }
    pub IMPORT_ADDEND { _addend: U32 => Signed }
    pub IMPORT_64 {
        _library: Bits(8, 0, 16) => Signed, _weak: Bits(8, 16, 1), _reserved: Bits(8, 17, 15), _name: Bits(8, 32, 32),
        _addend: U64,
    }
    pub STARTS { _size: U32, _page_size: U16, _format: U16, _offset: U64, _highest: U32, _page_count: U16 }
    pub PAGE_START { _start: U16 }
    pub REBASE_64 { target: Bits(8, 0, 36) => Hex, _high: Bits(8, 36, 15), _next: Bits(8, 51, 12), _bind: Bits(8, 63, 1) }
    pub BIND_64 {
        _import: Bits(8, 0, 24), _addend: Bits(8, 24, 8), _reserved: Bits(8, 32, 19), _next: Bits(8, 51, 12),
        _bind: Bits(8, 63, 1),
    }
    pub REBASE_ARM64E { target: Bits(8, 0, 32) => Hex, _high: Bits(8, 32, 19), _next: Bits(8, 51, 11), _kind: Bits(8, 62, 2) }
    pub BIND_ARM64E {
        _import: Bits(8, 0, 24), _zeros: Bits(8, 24, 8), _addend: Bits(8, 32, 19) => Signed, _next: Bits(8, 51, 11),
        _kind: Bits(8, 62, 2),
    }
}

fn symbol_type(value: u64, _: u32, each: &mut dyn FnMut(&'static str)) -> u64 {
    match value as u8 {
        stab @ 0x20.. => macho::SymbolStab(stab).name().map(each).map_or(value, |()| 0),
        flags => macho::SymbolFlags::NAMES.names(macho::SymbolFlags(flags), |_, name| each(name)).into(),
    }
}

/// Whether a command loads a dylib, and so takes the next library ordinal.
pub fn is_library(command: LoadCommandType) -> bool {
    use macho::*;
    matches!(
        command,
        LC_LOAD_DYLIB | LC_LOAD_WEAK_DYLIB | LC_REEXPORT_DYLIB | LC_LAZY_LOAD_DYLIB | LC_LOAD_UPWARD_DYLIB
    )
}

/// The fields that follow a command's type and size.
pub fn of_command(command: LoadCommandType) -> Layout {
    use macho::*;
    match command {
        LC_SYMTAB => SYMTAB,
        LC_DYSYMTAB => DYSYMTAB,
        _ if command == LC_ID_DYLIB || is_library(command) => DYLIB,
        LC_LOAD_DYLINKER | LC_ID_DYLINKER | LC_DYLD_ENVIRONMENT | LC_RPATH | LC_TARGET_TRIPLE => PATH,
        LC_SUB_FRAMEWORK | LC_SUB_UMBRELLA | LC_SUB_CLIENT | LC_SUB_LIBRARY => PATH,
        LC_UUID => UUID,
        LC_CODE_SIGNATURE | LC_SEGMENT_SPLIT_INFO | LC_FUNCTION_STARTS | LC_DATA_IN_CODE | LC_DYLIB_CODE_SIGN_DRS => {
            DATA
        }
        LC_LINKER_OPTIMIZATION_HINT | LC_DYLD_EXPORTS_TRIE | LC_DYLD_CHAINED_FIXUPS | LC_ATOM_INFO => DATA,
        LC_DYLD_INFO | LC_DYLD_INFO_ONLY => DYLD_INFO,
        LC_MAIN => MAIN,
        LC_VERSION_MIN_MACOSX | LC_VERSION_MIN_IPHONEOS | LC_VERSION_MIN_TVOS | LC_VERSION_MIN_WATCHOS => MINIMUM,
        LC_BUILD_VERSION => BUILD,
        LC_SOURCE_VERSION => SOURCE,
        LC_LINKER_OPTION => OPTIONS,
        LC_ENCRYPTION_INFO | LC_ENCRYPTION_INFO_64 => ENCRYPTION,
        _ => &[],
    }
}
