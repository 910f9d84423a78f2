//! An object's debug sections, whose names Mach-O cuts to 16 bytes.

use gimli::SectionId as Id;
use object::macho;

use super::LE;
use super::atoms::Class;
use super::object::{Object, RECORD};
use crate::dwarf::scatter;
use crate::lowering::plan::Plan;

/// Whether an object's DWARF lets its code be divided. A compiler's steps from one function to the next with no
/// relocation.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Division {
    /// It has no such DWARF, or that is not copied.
    #[default]
    Free,
    /// The code stays in one piece.
    Whole,
    /// The DWARF is rewritten. That takes time, so it is done only for folding, for ordering and for a debug file.
    Scattered,
}

/// The debug sections that are linked. Accelerator tables such as `__apple_names` are left out: they cannot be
/// concatenated, and a debugger makes its own.
pub const SECTIONS: [(Id, &str); 15] = [
    (Id::DebugInfo, "__debug_info"),
    (Id::DebugAbbrev, "__debug_abbrev"),
    (Id::DebugLine, "__debug_line"),
    (Id::DebugStr, "__debug_str"),
    (Id::DebugLineStr, "__debug_line_str"),
    (Id::DebugStrOffsets, "__debug_str_offs"),
    (Id::DebugAddr, "__debug_addr"),
    (Id::DebugAranges, "__debug_aranges"),
    (Id::DebugRanges, "__debug_ranges"),
    (Id::DebugRngLists, "__debug_rnglists"),
    (Id::DebugLoc, "__debug_loc"),
    (Id::DebugLocLists, "__debug_loclists"),
    (Id::DebugFrame, "__debug_frame"),
    (Id::DebugMacinfo, "__debug_macinfo"),
    (Id::DebugMacro, "__debug_macro"),
];

/// Mach-O's name for a section that ELF calls `.debug_*`; empty for one that is left out.
pub fn section_name(elf_name: &str) -> &'static str {
    SECTIONS.iter().find(|(id, _)| id.name() == elf_name).map_or("", |(_, name)| name)
}

impl<'a> Object<'a> {
    pub(super) fn choose_division(&self, plan: &Plan) -> Division {
        let is_copied = plan.macho.debug_map.is_none() && !plan.drops_dwarf();
        let is_wanted = plan.size.moves_code() || plan.debug_file.is_some();
        if !is_copied || self.debug(b"__debug_line").is_none() || self.debug(RECORD.as_bytes()).is_some() {
            Division::Free
        } else if is_wanted && self.holds_addresses() && scatter::is_possible(&|name| self.dwarf(name)) {
            Division::Scattered
        } else {
            Division::Whole
        }
    }

    /// Whether the DWARF can be read with no relocation applied, as assemblers arrange for `dsymutil`.
    fn holds_addresses(&self) -> bool {
        let is_elsewhere =
            |index: u32| self.syms.get(index as usize).is_some_and(|it| it.n_type.typ() != macho::N_SECT);
        let debug = self.sections.iter().filter(|section| section.class == Class::Debug);
        let mut entries = debug.flat_map(|section| section.relocations).map(|entry| entry.info(LE));
        // On both architectures, type 0 is a plain address.
        entries.all(|entry| entry.r_type.0 == 0 && (!entry.r_extern || is_elsewhere(entry.r_symbolnum)))
    }

    /// The bytes of the debug section that ELF calls by this name. A missing one is empty.
    pub fn dwarf(&self, elf_name: &str) -> &'a [u8] {
        self.debug(section_name(elf_name).as_bytes()).map_or(&[], |section| section.bytes)
    }
}
