//! What an image's header and load commands say.

use indexmap::IndexSet;
use object::macho::{self, FileFlags};
use object::write::macho as write;

use super::symtab::{ENTRY_SIZE, INDIRECT};
use crate::exports::macho::Identity;
use crate::lowering::macho::encode::{ENCODER, Extent, FIRST_WITH_BUILD_VERSION, List, padded};
use crate::lowering::macho::layout::addresses::{Layout, Segment};
use crate::lowering::macho::layout::got_and_stubs::Tables;
use crate::lowering::macho::layout::sections::Sections;
use crate::lowering::macho::read::atoms::is_zeroed;
use crate::lowering::macho::read::symbol::Flags;
use crate::lowering::macho::relocations::scan::{IMPORTS, STUBS};
use crate::lowering::macho::symbols::program::{Library, Program};
use crate::lowering::macho::synthetic::stubs::Sizes;
use crate::model::timing::{HEADER_TAG, TOOL, Timing};

const DYLD: &str = "/usr/lib/dyld";
const LONGEST_PATH: u64 = 1024;
const USUAL_PAD: u64 = 256;
/// The size of the load command that `codesign` adds to an unsigned image.
const SIGNATURE_COMMAND: u64 = 16;

/// The values in the load commands that are known only after the layout. The commands' size does not depend on them.
#[derive(Default)]
pub struct Facts {
    /// The rebases, binds, weak binds and lazy binds.
    pub opcodes: [Extent; 4],
    pub chains: Extent,
    pub trie: Extent,
    pub function_starts: Extent,
    pub data_in_code: Extent,
    pub symbols: Extent,
    pub indirect: Extent,
    pub strings: Extent,
    pub signature: Extent,
    pub locals: u32,
    pub exports: u32,
    pub file_size: u64,
    pub entry: u64,
    pub uuid: [u8; 16],
    /// The header's flags that follow from the symbols.
    pub flags: FileFlags,
}

pub struct Commands<'p, 'a> {
    pub program: &'p Program<'a>,
    pub sections: &'p Sections<'a>,
    pub tables: &'p Tables,
    pub layout: &'p Layout<'a>,
}

pub fn identity(program: &Program<'_>) -> Identity {
    let install_name = program.plan.name.clone().unwrap_or_else(|| program.plan.output.clone().into());
    let (current, compatibility) = program.dylib_versions;
    Identity { install_name, current, compatibility }
}

impl Commands<'_, '_> {
    /// The header's size, with room for the tools that add to it later.
    pub fn room(&self) -> u64 {
        let options = self.program.options;
        let paths = if options.pad_for_paths { self.program.loaded().count() as u64 + 1 } else { 0 };
        let pad = options.header_pad.unwrap_or(USUAL_PAD).max(paths * LONGEST_PATH);
        self.write(&Facts::default()).len() as u64 + pad + SIGNATURE_COMMAND
    }

    pub fn write(&self, facts: &Facts) -> Vec<u8> {
        let (Program { shape, options, .. }, mut list) = (self.program, List::default());
        self.layout.segments.iter().for_each(|segment| self.segment(&mut list, segment, facts));
        if shape.file_type == macho::MH_DYLIB {
            list.dylib(macho::LC_ID_DYLIB, &identity(self.program));
        }
        if self.tables.chained {
            list.table(macho::LC_DYLD_CHAINED_FIXUPS, facts.chains);
            list.table(macho::LC_DYLD_EXPORTS_TRIE, facts.trie);
        } else if shape.dynamic {
            let extents = facts.opcodes.iter().chain([&facts.trie]);
            let words = extents.flat_map(|it| if it.size == 0 { [0; 2] } else { [it.offset, it.size] });
            list.plain(macho::LC_DYLD_INFO_ONLY, &[&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()]);
        }
        let imports = facts.symbols.size / ENTRY_SIZE as u32 - facts.locals - facts.exports;
        list.symbols(facts.symbols.offset, [facts.locals, facts.exports, imports], facts.strings, facts.indirect);
        if shape.is_program() && shape.dynamic {
            list.path(macho::LC_LOAD_DYLINKER, DYLD);
        }
        if !options.omit_uuid {
            list.plain(macho::LC_UUID, &[&facts.uuid]);
        }
        let (dit_required, timing_mode_required) = (self.program.is_marked(), self.program.plan.require_timing_mode);
        let timing = Timing { dit_required, timing_mode_required }.to_byte();
        list.build_version(shape.oldest, shape.sdk, &[[TOOL, timing.into()]]);
        if let Some(version) = options.source_version {
            list.plain(macho::LC_SOURCE_VERSION, &[&version.to_le_bytes()]);
        }
        self.entry(&mut list, facts.entry);
        self.libraries(&mut list);
        for (omitted, kind, extent) in [
            (options.omit_function_starts, macho::LC_FUNCTION_STARTS, facts.function_starts),
            (options.omit_data_in_code, macho::LC_DATA_IN_CODE, facts.data_in_code),
            (!shape.signed, macho::LC_CODE_SIGNATURE, facts.signature),
        ] {
            if !omitted {
                list.table(kind, extent);
            }
        }
        let mut header = list.finish(shape.cpu, shape.file_type, self.flags() | facts.flags);
        if shape.oldest < FIRST_WITH_BUILD_VERSION {
            header[HEADER_TAG.0..][..4].copy_from_slice(&[&HEADER_TAG.1[..], &[timing]].concat());
        }
        header
    }

    fn segment(&self, list: &mut List, segment: &Segment<'_>, facts: &Facts) {
        let (mut vmsize, mut filesize, [maxprot, initprot]) = (segment.size, segment.file_size, segment.protection);
        if segment.name == b"__LINKEDIT" {
            filesize = facts.file_size.saturating_sub(segment.offset);
            vmsize = filesize.next_multiple_of(self.program.shape.cpu.page_size());
        }
        let (segname, vmaddr, fileoff, nsects) =
            (padded(segment.name), segment.address, segment.offset, segment.sections.len() as u32);
        let flags = if segment.name == b"__DATA_CONST" { macho::SG_READ_ONLY } else { macho::SegmentFlags(0) };
        let command =
            write::SegmentCommand { segname, vmaddr, vmsize, fileoff, filesize, maxprot, initprot, nsects, flags };
        ENCODER.segment_command(list.next(), &command);

        let homes = &self.tables.homes;
        for &id in &self.layout.order[segment.sections.clone()] {
            let (output, spot) = (&self.sections[id], self.layout[id]);
            let table = [homes.got, homes.stubs, homes.lazy].iter().position(|&home| home == Some(id));
            let earlier = INDIRECT[..table.unwrap_or(0)].iter().map(|&table| self.tables.slots.table(table).len());
            let is_stubs = table.is_some_and(|index| INDIRECT[index] == STUBS);
            let header = write::SectionHeader {
                sectname: padded(output.name),
                segname,
                addr: spot.address,
                size: output.size,
                offset: if is_zeroed(output.flags) { 0 } else { spot.offset as u32 },
                align: output.align.bytes().trailing_zeros(),
                flags: output.flags,
                reserved1: earlier.sum::<usize>() as u32,
                reserved2: if is_stubs { Sizes::of(self.program.shape.cpu).stub as u32 } else { 0 },
                reserved3: 0,
                reloff: 0,
                nreloc: 0,
            };
            ENCODER.section_header(&mut list.bytes, &header);
        }
    }

    fn entry(&self, list: &mut List, address: u64) {
        const X86_THREAD_STATE64: u64 = 4;
        const REGISTERS: usize = 21;
        const RIP: usize = 16;
        let Program { shape, options, .. } = self.program;
        if shape.is_program() && shape.dynamic {
            let offset = address.wrapping_sub(self.layout.base);
            list.plain(macho::LC_MAIN, &[&offset.to_le_bytes(), &options.stack_size.to_le_bytes()]);
        } else if shape.is_program() {
            // With no dyld to call the entry, the kernel is given the first thread's registers.
            let mut registers = [[0; 8]; REGISTERS];
            registers[RIP] = address.to_le_bytes();
            let heading = X86_THREAD_STATE64 | (2 * REGISTERS as u64) << 32;
            list.plain(macho::LC_UNIXTHREAD, &[&heading.to_le_bytes(), registers.as_flattened()]);
        }
    }

    fn libraries(&self, list: &mut List) {
        let program = self.program;
        for library in program.loaded() {
            let kind = match library {
                Library { reexported: true, .. } => macho::LC_REEXPORT_DYLIB,
                Library { weak: true, .. } => macho::LC_LOAD_WEAK_DYLIB,
                Library { upward: true, .. } => macho::LC_LOAD_UPWARD_DYLIB,
                _ => macho::LC_LOAD_DYLIB,
            };
            list.dylib(kind, &library.identity);
        }
        // dyld refuses a path that is given twice.
        program.plan.rpaths.iter().collect::<IndexSet<_>>().iter().for_each(|path| list.path(macho::LC_RPATH, path));
        program.options.umbrella.iter().for_each(|name| list.path(macho::LC_SUB_FRAMEWORK, name));
        program.options.clients.iter().for_each(|name| list.path(macho::LC_SUB_CLIENT, name));
    }

    fn flags(&self) -> FileFlags {
        let program @ Program { shape, options, .. } = self.program;
        let is_dylib = shape.file_type == macho::MH_DYLIB;
        let imports = || self.tables.slots.table(IMPORTS).iter().map(|&id| program.symbol(id));
        let has_tlvs = self.sections.iter().any(|(_, it)| it.flags.typ() == macho::S_THREAD_LOCAL_VARIABLES);
        let flags = [
            (macho::MH_NOUNDEFS, !options.flat_namespace),
            (macho::MH_DYLDLINK, shape.dynamic),
            (macho::MH_TWOLEVEL, shape.dynamic && !options.flat_namespace),
            (macho::MH_PIE, shape.is_program() && shape.slides),
            (
                macho::MH_BINDATLOAD,
                options.bind_at_load || program.is_marked() && shape.dynamic && !self.tables.chained,
            ),
            (macho::MH_BINDS_TO_WEAK, imports().any(|symbol| symbol.is(Flags::WEAK))),
            (macho::MH_NO_REEXPORTED_DYLIBS, is_dylib && !program.loaded().any(|library| library.reexported)),
            (macho::MH_DEAD_STRIPPABLE_DYLIB, is_dylib && options.dead_strippable),
            (macho::MH_APP_EXTENSION_SAFE, !shape.is_program() && options.application_extension),
            (macho::MH_HAS_TLV_DESCRIPTORS, has_tlvs),
        ];
        flags.into_iter().filter(|&(_, holds)| holds).fold(FileFlags(0), |all, (flag, _)| all | flag)
    }
}
