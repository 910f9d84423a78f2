//! An object's debug sections, whose names Mach-O cuts to 16 bytes.

use gimli::SectionId as Id;

use super::object::Object;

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
    /// The bytes of the debug section that ELF calls by this name. A missing one is empty.
    pub fn dwarf(&self, elf_name: &str) -> &'a [u8] {
        self.debug(section_name(elf_name).as_bytes()).map_or(&[], |section| section.bytes)
    }
}
