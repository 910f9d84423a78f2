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

/// The file's name as the compiler was given it, so relative to the folder that it ran in.
pub fn file_name(unit: Unit, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let name = unit.attr_string(file.path_name()).ok()?.to_string_lossy();
    if file.directory_index() == 0 || name.starts_with('/') {
        return Some(name.into_owned());
    }
    let folder = unit.attr_string(file.directory(header)?).ok()?.to_string_lossy();
    Some(format!("{}/{name}", folder.trim_end_matches('/')))
}
