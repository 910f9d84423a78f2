//! An object's debug and unwind sections, as a link would leave them.
//!
//! Every section of the object gets an address, and so does every undefined symbol. Relocations are then applied, so
//! that a reader of DWARF or of unwind data sees plain bytes and knows nothing of any format's relocations.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::model::target::Format;

/// The bytes of an object, at the addresses that it was given.
///
/// - A field that names another debug section holds the offset there.
/// - A field that names a thread-local holds the address of its first value, whatever the format would put there.
/// - The image's base is 0, so COFF's image-relative fields hold addresses too. Only on Mach-O is 0 itself an address.
pub struct Image<'a> {
    /// The format that was read, which is not always the one to be linked for.
    pub format: Format,
    /// DWARF's sections, by ELF's names. Those of one name are joined.
    pub debug: HashMap<String, Cow<'a, [u8]>>,
    /// The other sections, in rising order of address. Only those that hold unwind data are relocated.
    pub sections: Vec<Section<'a>>,
    /// What each pointer of the object's data or of its GOT holds, by the pointer's address.
    pub pointers: HashMap<u64, u64>,
}

pub struct Section<'a> {
    /// As the format spells it; on Mach-O, without the segment.
    pub name: &'a str,
    pub address: u64,
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Image<'a> {
    /// A section such as `.debug_info`. It is empty if the object lacks it.
    pub fn debug_section(&self, name: &str) -> &[u8] {
        self.debug.get(name).map_or(&[], |bytes| bytes)
    }

    /// The sections of this name, with those that add a suffix to it, as `.pdata$f` and `.pdata.unlikely` do.
    pub fn sections_named(&self, name: &str) -> impl Iterator<Item = &Section<'a>> {
        self.sections.iter().filter(move |section| has_stem(section.name, name))
    }

    /// The bytes from an address to the end of its section.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let section = self.sections[..self.sections.partition_point(|it| it.address <= address)].last()?;
        section.bytes.get(usize::try_from(address - section.address).ok()?..)
    }

    /// Follows an indirect pointer, such as `DW.ref.__gxx_personality_v0` or a GOT entry.
    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        self.pointers.get(&address).copied()
    }
}

/// Whether a section's name is `stem`, or that and a suffix after a dot or a dollar sign.
pub fn has_stem(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '$']))
}
