//! Reads the constant-time cells that an image records. Another linker's has none.

use object::read::elf::{ElfFile, FileHeader, SectionHeader as _};
use object::{File, macho};

use crate::model::timing::{HEADER_TAG, NOTE_OWNER, NOTE_TYPE, STUB_TAG, TOOL, Timing};

pub fn read(image: &File<'_>) -> Option<Timing> {
    let record = match image {
        File::Elf32(file) => note(file)?,
        File::Elf64(file) => note(file)?,
        File::Pe64(file) => file.data().get(STUB_TAG.0..)?.strip_prefix(STUB_TAG.1)?,
        File::MachO64(file) => {
            let mut commands = file.macho_load_commands().ok()?.map_while(Result::ok);
            match commands.find(|command| command.cmd() == macho::LC_BUILD_VERSION) {
                Some(command) => command.raw_data().get(24..)?.strip_prefix(&TOOL.to_le_bytes())?,
                None => file.data().get(HEADER_TAG.0..)?.strip_prefix(HEADER_TAG.1)?,
            }
        }
        _ => return None,
    };
    Timing::from_byte(*record.first()?)
}

fn note<'a, Elf: FileHeader>(file: &ElfFile<'a, Elf>) -> Option<&'a [u8]> {
    let endian = file.endian();
    let sections = file.elf_section_table().iter().filter_map(|header| header.notes(endian, file.data()).ok()?);
    let mut notes = sections.flat_map(|notes| notes.map_while(Result::ok));
    notes.find(|note| note.name() == NOTE_OWNER && note.n_type(endian).0 == NOTE_TYPE).map(|note| note.desc())
}
