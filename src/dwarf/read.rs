//! Opens a linked image's DWARF for gimli.

use std::convert::Infallible;

pub type Slice<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
pub type Dwarf<'a> = gimli::Dwarf<Slice<'a>>;
pub type Unit<'u, 'a> = gimli::UnitRef<'u, Slice<'a>>;
pub type Entry<'a> = gimli::DebuggingInformationEntry<Slice<'a>>;

pub fn slice(bytes: &[u8]) -> Slice<'_> {
    Slice::new(bytes, gimli::LittleEndian)
}

/// `sections` gives a section's relocated bytes by its ELF name, and nothing for one that is absent.
pub fn load<'a>(sections: &dyn Fn(&str) -> &'a [u8]) -> Dwarf<'a> {
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(slice(sections(id.name()))));
    dwarf
}
