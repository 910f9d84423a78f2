//! WebAssembly's records, and those of its linking conventions.

use object::wasm;

use crate::inspection::dump::field::{Look, flags, layouts, named};

pub const KINDS: [&str; 5] = ["function", "table", "memory", "global", "tag"];

pub fn type_name(code: u64) -> Option<&'static str> {
    const NAMES: [(u64, &str); 8] = [
        (0x7f, "i32"),
        (0x7e, "i64"),
        (0x7d, "f32"),
        (0x7c, "f64"),
        (0x7b, "v128"),
        (0x70, "funcref"),
        (0x6f, "externref"),
        (0x69, "exnref"),
    ];
    NAMES.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
}

const EXTERNAL: Look = Look::Named(|kind, _| KINDS.get(kind as usize).copied());

layouts! {
    pub HEADER { _magic: Bytes(4), version: U32 }
    pub SECTION_HEADER { type: U8 => named!(wasm::SectionId), size: Uleb }
    pub SUBSECTION { _type: U8, _size: Uleb }
    pub COUNT { _count: Uleb }
    pub BYTE { _byte: U8 }
    pub SLEB { _operand: Sleb }
    pub FLOAT_64 { _operand: U64 }
    pub VECTOR { _opcode: Uleb, _operand: Bytes(16) }
    pub TEXT { _length: Uleb, name: Counted }
    pub SIGNATURE { signature: Terminated }
    pub INITIAL { initial: Terminated }
    pub IMPORT { _length: Uleb, library: Counted, _length: Uleb, name: Counted, kind: U8 => EXTERNAL }
    pub EXPORT { _length: Uleb, name: Counted, kind: U8 => EXTERNAL, item: Uleb }
    pub TYPE_INDEX { type_index: Uleb }
    pub TAG { _attribute: U8, type_index: Uleb }
    pub VALUE_TYPE { type: U8 => Named(|code, _| type_name(code)) }
    pub MUTABLE { mutable: U8 }
    pub LIMITS { limits: U8 => Hex, minimum: Uleb }
    pub MAXIMUM { maximum: Uleb }
    pub PAGE_SIZE { page_size_log2: Uleb }
    pub START { function: Uleb }
    pub LENGTH { size: Uleb }
    pub MODE { mode: Uleb }
    pub MEMORY { memory: Uleb }

    pub RELOCATION { type: U8 => named!(wasm::RelocationType), offset: Uleb => Hex, symbol_index: Uleb }
    pub RELOCATION_ADDEND { addend: Sleb => Signed }
    pub SYMBOL_INFO { type: U8 => named!(wasm::SymbolKind), flags: Uleb => flags!(wasm::SymbolFlags) }
    pub ITEM { item: Uleb }
    pub DATA_SYMBOL { item: Uleb, offset: Uleb => Hex, size: Uleb }
    pub COMMON_SYMBOL { size: Uleb, align_log2: U8 }
    pub SEGMENT_INFO { _length: Uleb, name: Counted, align_log2: Uleb, flags: Uleb => flags!(wasm::SegmentFlags) }
    pub CONSTRUCTOR { priority: Uleb, symbol_index: Uleb }
    pub COMDAT { _length: Uleb, name: Counted, _flags: Uleb, member_count: Uleb }
    pub COMDAT_MEMBER { _kind: U8, _item: Uleb }
    pub NAMED_ITEM { item: Uleb, _length: Uleb, name: Counted }
    pub FEATURE { policy: Bytes(1), _length: Uleb, name: Counted }
    pub DYLINK { memory_size: Uleb, memory_align_log2: Uleb, table_size: Uleb, table_align_log2: Uleb }
}
