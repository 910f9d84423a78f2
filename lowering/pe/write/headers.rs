//! What starts the file: the stub for DOS, the PE headers with their directories, and the section table.

use object::bytes_of;
use object::pe::{self, ImageSectionHeader, SectionFlags};

use super::contents;
use crate::lowering::link::pack::Align;
use crate::lowering::pe::layout::addresses::{PAGE, headers_size};
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::layout::sections::Section;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::sections::EXPORTS;
use crate::lowering::pe::records::{DOS_STUB, Directories, OPTIONAL_SIZE, OPTIONAL_START};
use crate::lowering::pe::symbols::entry::is_efi;
use crate::lowering::pe::symbols::program::Program;
use crate::lowering::pe::synthetic::reserved_tables::{self, Synthetics};
use crate::lowering::pe::synthetic::{delay_imports, imports, resources};
use crate::lowering::plan::pe::{Habits, Header, Sizes};
use crate::model::timing::{STUB_TAG, Timing};

pub const CHECKSUM: usize = OPTIONAL_START + std::mem::offset_of!(pe::ImageOptionalHeader64, check_sum);

/// What the headers say of the rest of the file, which is known only once that is put together.
#[derive(Default)]
pub struct Extents<'e> {
    pub sections: &'e [ImageSectionHeader],
    pub image_size: u32,
    pub base_relocations: [u32; 2],
    /// The symbol table's offset and its number of rows.
    pub symbols: [u32; 2],
}

/// An image whose sections are aligned to less than a page is mapped as it lies in the file.
pub fn is_flat(header: &Header) -> bool {
    header.section_align < PAGE
}

pub fn file_align(header: &Header) -> Align {
    Align::of(if is_flat(header) { header.section_align } else { header.file_align.min(header.section_align) }.into())
}

/// Each loaded section, with its offset and its size in the file.
pub fn stored<'i, 'a>(image: Image<'i, 'a>) -> impl Iterator<Item = (&'i Section<'a>, u64, u64)> {
    let header = &image.program.options.header;
    image.loaded().scan(file_align(header).up(headers_size(image.program, image.sections)), move |end, section| {
        let size =
            file_align(header).up(if is_flat(header) { section.size } else { contents::stored_size(image, section) });
        *end += size;
        Some((section, *end - size, size))
    })
}

pub fn file_offset(image: Image<'_, '_>, address: u32) -> u32 {
    let home = stored(image).take_while(|(section, ..)| section.address <= address.into()).last();
    home.map_or(0, |(section, offset, _)| (offset + u64::from(address) - section.address) as u32)
}

/// Windows loads no driver, and nothing at boot, without a checksum.
pub fn has_checksum(header: &Header) -> bool {
    header.checksum
        || matches!(header.subsystem, Some(pe::IMAGE_SUBSYSTEM_NATIVE | pe::IMAGE_SUBSYSTEM_WINDOWS_BOOT_APPLICATION))
}

pub fn write(image: Image<'_, '_>, synthetics: &Synthetics, extents: &Extents<'_>) -> Vec<u8> {
    write_with(image, synthetics, extents, directories(image, synthetics, extents))
}

pub fn write_with(
    image: Image<'_, '_>,
    synthetics: &Synthetics,
    extents: &Extents<'_>,
    directories: Directories,
) -> Vec<u8> {
    let (program, header) = (image.program, &image.program.options.header);
    let mut flags = header.file_flags;
    flags.insert(if program.is_dll() { pe::IMAGE_FILE_DLL } else { pe::FileFlags(0) });
    flags.insert(if program.is_fixed() { pe::IMAGE_FILE_RELOCS_STRIPPED } else { pe::FileFlags(0) });
    let file = pe::ImageFileHeader {
        machine: program.machine.number.into(),
        number_of_sections: (extents.sections.len() as u16).into(),
        time_date_stamp: header.time_stamp.into(),
        pointer_to_symbol_table: extents.symbols[0].into(),
        number_of_symbols: extents.symbols[1].into(),
        size_of_optional_header: (OPTIONAL_SIZE as u16).into(),
        characteristics: flags.into(),
    };
    let directories = directories.map(|directory| directory.map(u32::to_le_bytes));
    let (optional, table) = (optional(image, synthetics, extents), object::bytes_of_slice(extents.sections));
    let stub = dos_stub(program);
    [&stub[..], &b"PE\0\0"[..], bytes_of(&file), bytes_of(&optional), directories.as_flattened().as_flattened(), table]
        .concat()
}

/// The DOS program, and the record of the constant-time cells in the bytes to spare after it.
fn dos_stub(program: &Program<'_>) -> Vec<u8> {
    let dit_required = program.objects.iter().any(|object| object.is_constant_time);
    let timing = Timing { dit_required, timing_mode_required: program.plan.require_timing_mode };
    [&DOS_STUB[..STUB_TAG.0], STUB_TAG.1, &[timing.to_byte()]].concat()
}

pub fn optional(image: Image<'_, '_>, synthetics: &Synthetics, extents: &Extents<'_>) -> pe::ImageOptionalHeader64 {
    let (program, header) = (image.program, &image.program.options.header);
    let with = |flag: SectionFlags| extents.sections.iter().filter(move |it| it.characteristics.get(LE).contains(flag));
    let stored = |flag| with(flag).map(|it| it.size_of_raw_data.get(LE)).sum::<u32>();
    let subsystem = header.subsystem.unwrap_or(pe::IMAGE_SUBSYSTEM_WINDOWS_CUI);
    let [os, subsystem_version] =
        versions(header, if is_efi(subsystem) { [0, 0] } else { program.machine.first_windows });
    let image_version = header.image_version.unwrap_or_default();
    let sizes = |stated: Option<Sizes>, usual: u64| {
        let (reserve, commit) = stated.unwrap_or((usual, None));
        (reserve, commit.unwrap_or(PAGE.into()).min(reserve))
    };
    let usual_stack = if program.options.habits == Habits::Mingw { 2 << 20 } else { 1 << 20 };
    let (stack, heap) = (sizes(header.stack, usual_stack), sizes(header.heap, 1 << 20));
    pe::ImageOptionalHeader64 {
        magic: pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC.into(),
        // Windows and its tools take a lower number for an old linker's.
        major_linker_version: 14,
        minor_linker_version: 0,
        size_of_code: stored(pe::IMAGE_SCN_CNT_CODE).into(),
        size_of_initialized_data: stored(pe::IMAGE_SCN_CNT_INITIALIZED_DATA).into(),
        size_of_uninitialized_data: with(pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA)
            .map(|it| it.virtual_size.get(LE))
            .sum::<u32>()
            .into(),
        address_of_entry_point: synthetics.entry.map_or(0, |entry| image.address(entry)).into(),
        base_of_code: with(pe::IMAGE_SCN_CNT_CODE).next().map_or(0, |it| it.virtual_address.get(LE)).into(),
        image_base: image.base.into(),
        section_alignment: header.section_align.into(),
        file_alignment: (file_align(header).bytes() as u32).into(),
        major_operating_system_version: os[0].into(),
        minor_operating_system_version: os[1].into(),
        major_image_version: image_version[0].into(),
        minor_image_version: image_version[1].into(),
        major_subsystem_version: subsystem_version[0].into(),
        minor_subsystem_version: subsystem_version[1].into(),
        win32_version_value: 0.into(),
        size_of_image: extents.image_size.into(),
        size_of_headers: (file_align(header).up(headers_size(image.program, image.sections)) as u32).into(),
        check_sum: 0.into(),
        subsystem: subsystem.into(),
        dll_characteristics: dll_flags(image, synthetics, is_efi(subsystem)).into(),
        size_of_stack_reserve: stack.0.into(),
        size_of_stack_commit: stack.1.into(),
        size_of_heap_reserve: heap.0.into(),
        size_of_heap_commit: heap.1.into(),
        loader_flags: 0.into(),
        number_of_rva_and_sizes: (pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES as u32).into(),
    }
}

/// The versions of the operating system and of the subsystem. `first` is the default for both.
fn versions(header: &Header, first: [u16; 2]) -> [[u16; 2]; 2] {
    [header.os_version, header.subsystem_version]
        .map(|[major, minor]| [major.unwrap_or(first[0]), minor.or(major.and(Some(0))).unwrap_or(first[1])])
}

/// The DLL characteristics that were asked for, less the ones that the image cannot honour.
fn dll_flags(image: Image<'_, '_>, synthetics: &Synthetics, is_efi: bool) -> pe::DllFlags {
    let (program, options) = (image.program, &image.program.options);
    let mut header = options.header.clone();
    let moves = !program.is_fixed() && header.dll_flags.contains(pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE);
    header.set_dll_flag(pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE, moves);
    header.set_dll_flag(pe::IMAGE_DLLCHARACTERISTICS_GUARD_CF, options.guard.calls && synthetics.load_config.is_some());
    if !moves || !header.file_flags.contains(pe::IMAGE_FILE_LARGE_ADDRESS_AWARE) {
        header.set_dll_flag(pe::IMAGE_DLLCHARACTERISTICS_HIGH_ENTROPY_VA, false);
    }
    if program.is_dll() || is_efi {
        header.set_dll_flag(pe::IMAGE_DLLCHARACTERISTICS_TERMINAL_SERVER_AWARE, false);
    }
    header.dll_flags
}

fn directories(image: Image<'_, '_>, synthetics: &Synthetics, extents: &Extents<'_>) -> Directories {
    let between = |first, last| Some(image.span([image.sections.ends(first)?[0], image.sections.ends(last)?[1]]));
    let named = |name| between(name, name);
    let tls_directory = synthetics.tls_directory.map(|it| [image.address(it), crate::tls::pe::DIRECTORY_SIZE as u32]);
    let mut all = Directories::default();
    for (index, span) in [
        (pe::IMAGE_DIRECTORY_ENTRY_EXPORT, named(EXPORTS)),
        (pe::IMAGE_DIRECTORY_ENTRY_IMPORT, between(imports::DIRECTORY_TABLE, imports::DIRECTORY_END)),
        (pe::IMAGE_DIRECTORY_ENTRY_RESOURCE, between(resources::TREE, resources::CONTENTS)),
        (pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION, named(reserved_tables::FRAMES)),
        (pe::IMAGE_DIRECTORY_ENTRY_BASERELOC, Some(extents.base_relocations)),
        (pe::IMAGE_DIRECTORY_ENTRY_DEBUG, synthetics.debug_directory.map(|atom| image.span([atom; 2]))),
        (pe::IMAGE_DIRECTORY_ENTRY_TLS, tls_directory),
        (pe::IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG, synthetics.load_config.map(|(it, size)| [image.address(it), size])),
        (pe::IMAGE_DIRECTORY_ENTRY_IAT, named(imports::ADDRESS_TABLE)),
        (pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT, named(delay_imports::DIRECTORY_TABLE)),
    ] {
        all[index] = span.filter(|&[_, size]| size != 0).unwrap_or_default();
    }
    all
}
