//! Reads COFF objects, import libraries' members, DLLs and resources.

pub mod codeview;
pub mod directives;
mod export_table;
pub mod hook_lists;
pub mod library;
pub mod object;
pub mod resource;
pub mod search;
pub mod sections;
pub mod table;
pub mod unwind;

pub use ::object::LittleEndian as LE;
use ::object::pe;
use ::object::read::pe::PeFile64;

use self::table::Table;
use super::machine::Machine;
use crate::lowering::link::inputs::{File, is_bitcode};
use crate::lowering::link::report::{foreign, only_lto};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::target::Arch;

/// The kind of an input file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Object,
    /// An object with room for more than 65,279 sections.
    BigObject,
    /// One export of a DLL, in an import library's short form.
    Import,
    Image,
    Resources,
    /// A compiler's own form of code, for link-time optimisation.
    Intermediate,
}

/// The empty entry with which a `.res` file starts.
const RESOURCES: &[u8] = b"\0\0\0\0\x20\0\0\0\xff\xff\0\0\xff\xff\0\0";

/// The class id in the header of an object that Microsoft's compiler writes under `/GL`.
const WHOLE_PROGRAM: &[u8] = b"\x38\xfe\xb3\x0c\xa5\xd9\xab\x4d\xac\x9b\xd6\xb6\x22\x26\x53\xc2";

/// A COFF object has no magic number, and is recognised by the machine number that it starts with.
const MACHINES: &[(pe::Machine, &str)] = &[
    (pe::IMAGE_FILE_MACHINE_UNKNOWN, "any machine"),
    (pe::IMAGE_FILE_MACHINE_AMD64, "x86_64"),
    (pe::IMAGE_FILE_MACHINE_ARM64, "aarch64"),
    (pe::IMAGE_FILE_MACHINE_ARM64EC, "arm64ec"),
    (pe::IMAGE_FILE_MACHINE_ARM64X, "arm64x"),
    (pe::IMAGE_FILE_MACHINE_I386, "32-bit x86"),
    (pe::IMAGE_FILE_MACHINE_ARMNT, "32-bit Arm"),
];

pub fn sort(bytes: &[u8]) -> Option<Sort> {
    Some(match bytes {
        _ if bytes.starts_with(RESOURCES) => Sort::Resources,
        [b'M', b'Z', ..] => Sort::Image,
        _ if is_bitcode(bytes) => Sort::Intermediate,
        _ if bytes.get(12..28) == Some(&pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0) => Sort::BigObject,
        _ if bytes.get(12..28) == Some(WHOLE_PROGRAM) => Sort::Intermediate,
        [0, 0, 0xff, 0xff, ..] => Sort::Import,
        _ => MACHINES.iter().any(|row| bytes.starts_with(&row.0.0.to_le_bytes())).then_some(Sort::Object)?,
    })
}

/// The machine that a file is for, or `None` if the file suits any machine.
fn machine_number(bytes: &[u8]) -> Option<pe::Machine> {
    let at = |offset: usize| Some(pe::Machine(u16::from_le_bytes(*bytes.get(offset..)?.first_chunk()?)));
    let number = match sort(bytes)? {
        Sort::Object => at(0),
        Sort::BigObject | Sort::Import => at(6),
        Sort::Image => PeFile64::parse(bytes).ok().map(|image| image.nt_headers().file_header.machine.get(LE)),
        Sort::Resources | Sort::Intermediate => None,
    };
    number.filter(|&number| number != pe::IMAGE_FILE_MACHINE_UNKNOWN)
}

fn machine_name(number: pe::Machine) -> String {
    let known = MACHINES.iter().find(|row| row.0 == number);
    known.map_or_else(|| format!("machine {:#x}", number.0), |row| row.1.into())
}

/// The architecture of a file that states one.
pub fn arch(file: File<'_>) -> Option<Result<Arch>> {
    let number = machine_number(file.bytes)?;
    let name = MACHINES.iter().find(|row| row.0 == number)?.1;
    let unsupported = |_| Error::unsupported(Problem::from(format!("linking for {name} is not supported")).at(file));
    Some(name.parse().map_err(unsupported))
}

/// The kind of a file. Refuses a file for another machine, or one that needs link-time optimisation.
pub fn check(file: File<'_>, machine: &Machine) -> Result<Sort> {
    if let Some(number) = machine_number(file.bytes).filter(|&number| number != machine.number) {
        return Err(foreign(file, machine_name(number), machine.arch));
    }
    sort(file.bytes).filter(|&sort| sort != Sort::Intermediate).ok_or_else(|| only_lto(file, "without -flto or /GL"))
}

/// Refuses a file that cannot be a member of an archive for this machine.
pub fn check_member(file: File<'_>, machine: &Machine) -> Result<()> {
    match check(file, machine)? {
        Sort::Image | Sort::Resources => {
            Err(Error::input(file, problem!("an archive holds only objects", "name it in the link")))
        }
        _ => Ok(()),
    }
}

/// The names that an archive's index lists for an object. A weak external whose default is absolute is only a weak
/// reference, and is left out.
pub fn definitions(bytes: &[u8]) -> Option<Result<Vec<&[u8]>, &'static str>> {
    let sort = sort(bytes).filter(|sort| matches!(sort, Sort::Object | Sort::BigObject))?;
    Some(Table::parse(bytes, sort).and_then(|table| {
        let constants: Vec<_> = table.rows().filter(|row| row.section == -1).map(|row| row.index).collect();
        let is_reference = |default: u32| constants.binary_search(&(default as usize)).is_ok();
        let defined = table.rows().filter(|row| match row.class {
            pe::IMAGE_SYM_CLASS_EXTERNAL => row.section != 0 || row.value != 0,
            pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL => !number::<4>(row.aux, 0).is_some_and(is_reference),
            _ => false,
        });
        defined.map(|row| table.name(&row).ok_or("a symbol's name is out of place")).collect()
    }))
}

/// The little-endian number of `N` bytes at an offset.
#[inline]
pub fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u32> {
    let mut word = [0; 4];
    word[..N].copy_from_slice(bytes.get(at..)?.first_chunk::<N>()?);
    Some(u32::from_le_bytes(word))
}
