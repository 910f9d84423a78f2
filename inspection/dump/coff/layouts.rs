//! The records of COFF and PE.

use object::pe;

use crate::inspection::dump::field::{Look, flags, layouts, named};

fn of(machine: u32) -> &'static pe::Names {
    pe::machine_names(pe::Machine(machine as u16))
}

fn listed(names: &'static str, index: u64) -> Option<&'static str> {
    names.split(' ').nth(index as usize)
}

use Look::Named;
const MACHINE: Look = named!(pe::Machine);
const DIRECTORIES: &str = "export import resource exception certificate base_relocation debug architecture \
    global_pointer tls load_config bound_import import_address delay_import clr reserved";

layouts! {
    pub DOS_HEADER { _magic: U16, _dos: Bytes(58), _offset: U32 }
    pub SIGNATURE { _signature: Bytes(4) }
    pub HEADER {
        machine: U16 => MACHINE, section_count: U16, time: U32, symbols_offset: U32 => Hex, symbol_count: U32,
        optional_size: U16, flags: U16 => flags!(pe::FileFlags),
    }
    pub BIG_HEADER {
        _signature: U32, version: U16, machine: U16 => MACHINE, time: U32, class: Bytes(16) => Hex, _unused: Bytes(16),
        section_count: U32, symbols_offset: U32 => Hex, symbol_count: U32,
    }
    pub IMPORT_HEADER {
        _signature: U32, version: U16, machine: U16 => MACHINE, time: U32, size: U32, ordinal_or_hint: U16,
        type: Bits(2, 0, 2) => named!(pe::ImportObjectType), name_type: Bits(2, 2, 3) => named!(pe::ImportObjectNameType),
        _reserved: Bits(2, 5, 11),
    }
    pub EXPORT_NAME { export_name: Terminated }

    pub OPTIONAL {
        magic: U16 => Hex, linker_major: U8, linker_minor: U8, code_size: U32, data_size: U32, zeroed_size: U32,
        entry: U32 => Hex, code_base: U32 => Hex,
    }
    pub DATA_BASE { data_base: U32 => Hex }
    pub WINDOWS {
        base: Word => Hex, section_align: U32, file_align: U32, os_major: U16, os_minor: U16, image_major: U16,
        image_minor: U16, subsystem_major: U16, subsystem_minor: U16, _win32_version: U32, image_size: U32,
        headers_size: U32, checksum: U32 => Hex, subsystem: U16 => named!(pe::Subsystem),
        dll_flags: U16 => flags!(pe::DllFlags), stack_reserve: Word, stack_commit: Word, heap_reserve: Word,
        heap_commit: Word, _loader_flags: U32, directory_count: U32,
    }
    pub DIRECTORY_KIND { kind: U32 => Named(|index, _| listed(DIRECTORIES, index)) }
    pub DIRECTORY { address: U32 => Hex, size: U32 }
    pub SECTION_HEADER {
        _name: Padded(8, 0), memory_size: U32, address: U32 => Hex, size: U32, offset: U32 => Hex,
        _relocations: U32, _lines: U32, relocation_count: U16, _line_count: U16, flags: U32 => flags!(pe::SectionFlags),
    }

    pub SHORT_NAME { name: Padded(8, 0) }
    pub LONG_NAME { _zeros: U32, _name: U32 }
    pub SYMBOL_PLACE { address: U32 => Hex, section_index: U16 }
    pub BIG_SYMBOL_PLACE { address: U32 => Hex, section_index: U32 }
    pub SYMBOL_INFO { type: U16 => Hex, class: U8 => named!(pe::SymbolClass), _auxiliary: U8 }
    pub AUXILIARY_SECTION {
        size: U32, relocation_count: U16, _line_count: U16, checksum: U32 => Hex, associate: U16,
        selection: U8 => named!(pe::ComdatSelection), _reserved: U8, associate_high: U16,
    }
    pub AUXILIARY_WEAK { default_index: U32, search: U32 => named!(pe::WeakExternSearch) }
    pub AUXILIARY_FILE { file: Rest }
    pub AUXILIARY { contents: Rest => Hex }
    pub RELOCATION {
        offset: U32 => Hex, symbol_index: U32,
        type: U16 => Named(|value, machine| Some(of(machine).rel.name(pe::RelocationType(value as u16))?.1)),
    }

    pub EXPORT_HEADER {
        _flags: U32, time: U32, major: U16, minor: U16, _name: U32, first_ordinal: U32, address_count: U32,
        name_count: U32, _addresses: U32, _names: U32, _indexes: U32,
    }
    pub EXPORT_INDEX { _index: U16 }
    pub EXPORT_ADDRESS { address: U32 => Hex }
    pub ORDINAL { ordinal: U16 }
    pub IMPORT_LIBRARY { lookup_table: U32 => Hex, time: U32, _forwarders: U32, _name: U32, address_table: U32 => Hex }
    pub DELAYED_LIBRARY {
        attributes: U32, _name: U32, handle: U32 => Hex, address_table: U32 => Hex, lookup_table: U32 => Hex,
        _bound_table: U32, _unload_table: U32, time: U32,
    }
    pub IMPORT_LOOKUP { _lookup: Word }
    pub IMPORT_NAME { hint: U16, name: Terminated }
    pub BLOCK { _page: U32, _size: U32 }
    pub BASE_RELOCATION {
        _offset: Bits(2, 0, 12), type: Bits(2, 12, 4) => named!(pe::BaseRelocationType, |machine| of(machine).rel_based),
    }
    pub TLS {
        start: Word => Hex, end: Word => Hex, index_address: Word => Hex, callbacks: Word => Hex, zeroed_size: U32,
        flags: U32 => flags!(pe::SectionFlags),
    }
    pub DEBUG {
        _flags: U32, time: U32, major: U16, minor: U16, type: U32 => named!(pe::DebugType), size: U32,
        address: U32 => Hex, offset: U32 => Hex,
    }
}
