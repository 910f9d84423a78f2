//! What differs between formats, and what their debuggers can read.

use gimli::constants as dw;

use crate::model::object::ids::SymbolId;
use crate::model::object::source::{Language, Unit};
use crate::model::target::Arch;

/// What differs between formats.
#[derive(Clone, Copy)]
pub struct Conventions {
    pub thread_locals: ThreadLocals,
    /// Whether each unit gets a `DW_AT_addr_base` and an empty `.debug_addr`. dsymutil rewrites range lists to use that
    /// table, but does not add the attribute.
    pub address_table: bool,
}

impl Conventions {
    /// Whether the format is Mach-O, the only one that sets `address_table`.
    pub(super) fn is_apple(self) -> bool {
        self.address_table
    }

    /// Whether none of gdb, binutils and elfutils reads the format.
    pub(super) fn has_only_lldb(self, arch: Arch) -> bool {
        self.is_apple() || arch == Arch::Wasm32
    }
}

/// How a debugger finds a thread-local.
#[derive(Clone, Copy)]
pub enum ThreadLocals {
    /// The variable gets no `DW_AT_location`, and gdb goes by its symbol.
    Unlocated,
    /// By a `Pending::Dtpoff` of this size.
    Offset(u8),
    /// By a `Pending::Dtpoff` that is added to the value of this wasm global.
    FromGlobal(SymbolId),
}

/// The language to state in `DW_AT_language`. lldb finds no variable in a unit whose language it does not know, so such
/// a language is stated as C. In a unit of C, gdb goes by the ending of the file's name.
pub fn stated_language(language: Language) -> dw::DwLang {
    match language {
        Language::C | Language::Ada | Language::Fortran | Language::Go | Language::Swift | Language::Zig => {
            dw::DW_LANG_C11
        }
        Language::Cpp => dw::DW_LANG_C_plus_plus_14,
        Language::ObjectiveC => dw::DW_LANG_ObjC,
        Language::D => dw::DW_LANG_D,
        Language::Pascal => dw::DW_LANG_Pascal83,
        Language::Rust => dw::DW_LANG_Rust,
    }
}

/// Whether gdb reads the unit as Ada, in which it finds names only as GNAT spells them.
pub fn is_ada_to_gdb(unit: &Unit) -> bool {
    unit.language == Language::Ada && [".adb", ".ads", ".ada"].iter().any(|ending| unit.name.ends_with(ending))
}
