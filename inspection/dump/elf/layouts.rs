//! ELF's records.

use object::elf;

use crate::inspection::dump::field::{Look, flags, layouts, named};

fn of(machine: u32) -> &'static elf::Names {
    elf::machine_names(elf::Machine(machine as u16))
}

use Look::{Flags, Named};
const SEGMENT_TYPE: Look = named!(elf::ProgramType, |machine| of(machine).pt);
const SEGMENT_FLAGS: Look = flags!(elf::ProgramFlags, |machine| of(machine).pf);
const RELOCATION_TYPE: Look = named!(elf::RelocationType, |machine| of(machine).r);

layouts! {
    pub IDENT {
        _magic: Bytes(4), class: U8 => named!(elf::FileClass), data: U8 => named!(elf::DataEncoding), _ident_version: U8,
        os_abi: U8 => named!(elf::OsAbi), abi_version: U8, _padding: Bytes(7),
    }
    pub HEADER {
        type: U16 => named!(elf::FileType, |machine| of(machine).et), machine: U16 => named!(elf::Machine), version: U32,
        entry: Word => Hex, segments_offset: Word => Hex, sections_offset: Word => Hex,
        flags: U32 => flags!(elf::FileFlags, |machine| of(machine).ef), header_size: U16, segment_size: U16,
        segment_count: U16, section_size: U16, section_count: U16, names_section: U16,
    }
    pub SEGMENT_32 {
        type: U32 => SEGMENT_TYPE, offset: U32 => Hex, address: U32 => Hex, load_address: U32 => Hex, file_size: U32,
        size: U32, flags: U32 => SEGMENT_FLAGS, align: U32,
    }
    pub SEGMENT_64 {
        type: U32 => SEGMENT_TYPE, flags: U32 => SEGMENT_FLAGS, offset: U64 => Hex, address: U64 => Hex,
        load_address: U64 => Hex, file_size: U64, size: U64, align: U64,
    }
    pub INTERPRETER { interpreter: Terminated }
    pub SECTION_HEADER {
        _name: U32, type: U32 => named!(elf::SectionType, |machine| of(machine).sht),
        flags: Word => flags!(elf::SectionFlags, |machine| of(machine).shf), address: Word => Hex, offset: Word => Hex,
        size: Word, link: U32, info: U32, align: Word, entry_size: Word,
    }
    pub COMPRESSED_32 { type: U32 => named!(elf::CompressionType), size: U32, align: U32 }
    pub COMPRESSED_64 { type: U32 => named!(elf::CompressionType), _reserved: U32, size: U64, align: U64 }

    pub SYMBOL_NAME { _name: U32 }
    pub SYMBOL_PLACE { address: Word => Hex, size: Word }
    pub SYMBOL_INFO {
        type: Bits(1, 0, 4) => named!(elf::SymbolType, |machine| of(machine).stt),
        binding: Bits(1, 4, 4) => named!(elf::SymbolBind, |machine| of(machine).stb),
        other: U8 => flags!(elf::SymbolOther, |machine| of(machine).sto), section_index: U16,
    }
    pub SYMBOL_SECTION { extended_index: U32 }
    pub SYMBOL_VERSION { _version: Bits(2, 0, 15), _hidden: Bits(2, 15, 1) }
    pub VERSION { version: Terminated }
    pub DEFINITION {
        _revision: U16, flags: U16 => flags!(elf::VersionFlags), index: U16, _count: U16, hash: U32 => Hex,
        _first: U32, _next: U32,
    }
    pub DEFINITION_NAME { _name: U32, _next: U32 }
    pub PARENTS { parents: Terminated }
    pub NEED { _revision: U16, _count: U16, _name: U32, _first: U32, _next: U32 }
    pub NEED_NAME { hash: U32 => Hex, flags: U16 => flags!(elf::VersionFlags), index: U16, _name: U32, _next: U32 }

    pub RELOCATION_32 { offset: U32 => Hex, type: Bits(4, 0, 8) => RELOCATION_TYPE, symbol_index: Bits(4, 8, 24) }
    pub RELOCATION_64 { offset: U64 => Hex, type: Bits(8, 0, 32) => RELOCATION_TYPE, symbol_index: Bits(8, 32, 32) }
    pub RELOCATION_MIPS_64 {
        offset: U64 => Hex, symbol_index: U32, special: U8, third_type: U8 => RELOCATION_TYPE,
        second_type: U8 => RELOCATION_TYPE, type: U8 => RELOCATION_TYPE,
    }
    pub RELOCATION_NOTES { type: U32 => RELOCATION_TYPE, symbol_index: U32 }
    pub PACKED { _packed: Word }
    pub COMPACT { _compact: Uleb }
    pub COMPACT_FIRST { _first: U8 }
    pub DELTA { _delta: Sleb }

    pub DYNAMIC { tag: Word => named!(elf::DynamicTag, |machine| of(machine).dt), value: Word => Hex }
    pub DYNAMIC_FLAGS { flags: Word => flags!(elf::DynamicFlags) }
    pub DYNAMIC_FLAGS_1 { flags: Word => flags!(elf::DynamicFlags1) }
    pub GROUP { flags: U32 => flags!(elf::GroupFlags) }
    pub GROUP_MEMBER { section_index: U32 }
    pub NOTE { _name_size: U32, _size: U32, type: U32 }
    pub NOTE_OWNER { owner: Rest }
    pub NOTE_CONTENTS { contents: Rest => Hex }
    pub HASH { _buckets: U32, _symbols: U32 }
    pub GNU_HASH { _buckets: U32, _first_symbol: U32, _filter_size: U32, _shift: U32 }
}
