//! Reads a library's soname, install name or DLL name, and the versions that its clients record.

use object::read::elf::{ElfFile, FileHeader};
use object::read::macho::{LoadCommandVariant, MachHeader, MachOFile};
use object::read::pe::{ImageNtHeaders, PeFile};
use object::{File, LittleEndian, elf};

use super::timing;
use crate::model::interface::Identity;
use crate::model::names::text;

pub fn read(image: &File<'_>) -> object::Result<Identity> {
    let identity = match image {
        File::Elf32(file) => of_elf(file),
        File::Elf64(file) => of_elf(file),
        File::MachO32(file) => of_macho(file),
        File::MachO64(file) => of_macho(file),
        File::Pe32(file) => of_pe(file),
        File::Pe64(file) => of_pe(file),
        _ => Ok(Identity::default()),
    };
    Ok(Identity { timing: timing::read(image), ..identity? })
}

fn of_elf<Elf: FileHeader>(file: &ElfFile<'_, Elf>) -> object::Result<Identity> {
    let table = file.elf_dynamic_table()?;
    let soname = table.iter().find(|entry| entry.tag == elf::DT_SONAME).map(|entry| table.string(entry)).transpose()?;
    let versions = file.elf_section_table().versions(file.endian(), file.data())?;
    let first = versions.as_ref().and_then(|versions| versions.version(elf::VersionIndex(2)).ok()?);
    Ok(Identity {
        term: "soname",
        name: soname.map(|name| text(name).into()),
        first_version: first.map(|version| text(version.name()).into()),
        ..Identity::default()
    })
}

fn of_macho<Mach: MachHeader>(file: &MachOFile<'_, Mach>) -> object::Result<Identity> {
    let (mut identity, endian) = (Identity { term: "install name", ..Identity::default() }, file.endian());
    for command in file.macho_load_commands()? {
        let command = command?;
        if let LoadCommandVariant::IdDylib(id) = command.variant()? {
            identity.name = Some(text(command.string(endian, id.dylib.name)?).into());
            identity.compatibility = id.dylib.compatibility_version.get(endian).0;
        }
    }
    Ok(identity)
}

fn of_pe<Pe: ImageNtHeaders>(file: &PeFile<'_, Pe>) -> object::Result<Identity> {
    // The loader never reads this copy of the name, so some linkers leave it out or put it elsewhere.
    let name = file.export_table()?.and_then(|table| {
        let address = table.directory().name.get(LittleEndian);
        file.section_table().pe_data_at(file.data(), address)?.split(|&byte| byte == 0).next()
    });
    Ok(Identity { term: "DLL name", name: name.map(|name| text(name).to_lowercase()), ..Identity::default() })
}
