//! Restates a 32-bit object with 64-bit tables, so that one reader serves both classes.

use object::endian::{I64, U16, U32, U64};
use object::read::elf::{FileHeader as _, SectionHeader as _};
use object::{LittleEndian, elf, pod};

use super::{FileHeader, LE, Rela, SectionHeader, Sym};
use crate::model::error::Result;

type Narrow = elf::FileHeader32<LittleEndian>;

fn wide(number: U32<LittleEndian>) -> U64<LittleEndian> {
    U64::new(LE, number.get(LE).into())
}

/// Returns a 64-bit file header, then the whole 32-bit file, and then the widened tables and section headers.
pub fn widen(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let problem = |error: object::Error| error.to_string();
    let old = Narrow::parse(bytes).map_err(problem)?;
    let mut out = [&[0; size_of::<FileHeader>()][..], bytes].concat();
    let mut headers = Vec::new();
    for section in old.section_headers(LE, bytes).map_err(problem)? {
        let mut offset = u64::from(section.sh_offset(LE)) + size_of::<FileHeader>() as u64;
        let mut size = section.sh_size(LE).into();
        if let Some(contents) = contents(section, bytes).map_err(problem)? {
            (offset, size) = (out.len() as u64, contents.len() as u64);
            out.extend(contents);
        }
        // Widening at most doubles a table, so growth past this bound means that sections overlap.
        if out.len() > 4 * bytes.len() {
            return Err("its sections overlap".into());
        }
        let elf::SectionHeader32 { sh_name, sh_type, sh_link, sh_info, .. } = *section;
        headers.push(SectionHeader {
            sh_name,
            sh_type,
            sh_flags: U64::new(LE, section.sh_flags(LE)),
            sh_addr: wide(section.sh_addr),
            sh_offset: U64::new(LE, offset),
            sh_size: U64::new(LE, size),
            sh_link,
            sh_info,
            sh_addralign: wide(section.sh_addralign),
            sh_entsize: wide(section.sh_entsize),
        });
    }
    let Narrow { e_ident, e_type, e_machine, e_version, e_flags, e_shnum, e_shstrndx, .. } = *old;
    let header = FileHeader {
        e_ident: elf::Ident { class: elf::ELFCLASS64, ..e_ident },
        e_type,
        e_machine,
        e_version,
        e_entry: wide(old.e_entry),
        e_phoff: U64::new(LE, 0),
        e_shoff: U64::new(LE, if headers.is_empty() { 0 } else { out.len() as u64 }),
        e_flags,
        e_ehsize: U16::new(LE, size_of::<FileHeader>() as u16),
        e_phentsize: U16::new(LE, 0),
        e_phnum: U16::new(LE, 0),
        e_shentsize: U16::new(LE, size_of::<SectionHeader>() as u16),
        e_shnum,
        e_shstrndx,
    };
    out[..size_of::<FileHeader>()].copy_from_slice(pod::bytes_of(&header));
    out.extend_from_slice(pod::bytes_of_slice(&headers));
    Ok(out)
}

/// A section's widened contents, or `None` if they are the same in both classes.
fn contents(section: &elf::SectionHeader32<LittleEndian>, bytes: &[u8]) -> object::Result<Option<Vec<u8>>> {
    Ok(Some(match section.sh_type(LE) {
        elf::SHT_SYMTAB => {
            let sym = |&elf::Sym32 { st_name, st_value, st_size, st_info, st_other, st_shndx }: &_| Sym {
                st_name,
                st_info,
                st_other,
                st_shndx,
                st_value: wide(st_value),
                st_size: wide(st_size),
            };
            pod::bytes_of_slice(&section.data_as_array(LE, bytes)?.iter().map(sym).collect::<Vec<_>>()).into()
        }
        elf::SHT_RELA => {
            let rela = |old: &elf::Rela32<LittleEndian>| Rela {
                r_offset: wide(old.r_offset),
                r_info: Rela::r_info(LE, false, old.r_sym(LE), old.r_type(LE)),
                r_addend: I64::new(LE, old.r_addend.get(LE).into()),
            };
            pod::bytes_of_slice(&section.data_as_array(LE, bytes)?.iter().map(rela).collect::<Vec<_>>()).into()
        }
        _ => {
            let Some((old, ..)) = section.compression(LE, bytes)? else { return Ok(None) };
            let words = [old.ch_type.get(LE).0, old.ch_size.get(LE), old.ch_addralign.get(LE)];
            let stream = section.data(LE, bytes)?.get(size_of_val(old)..).unwrap_or_default();
            [words.map(|word| u64::from(word).to_le_bytes()).as_flattened(), stream].concat()
        }
    }))
}
