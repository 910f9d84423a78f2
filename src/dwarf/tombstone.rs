//! What debug information says in place of the address of code that was dropped.

/// Debuggers pass over address 0 unless code lies there; then they know -1. In the lists of DWARF 4, two zeros end
/// the list and -1 starts a base entry, so those take the neighbouring value.
pub fn tombstone(section: &[u8], zero_is_live: bool) -> u64 {
    let is_old_list = section.ends_with(b"debug_ranges") || section.ends_with(b"debug_loc");
    match (zero_is_live, is_old_list) {
        (false, false) => 0,
        (false, true) => 1,
        (true, false) => u64::MAX,
        (true, true) => u64::MAX - 1,
    }
}
