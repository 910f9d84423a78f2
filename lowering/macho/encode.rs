//! Encodes a header and its load commands, for an image or an object.

use std::ffi::OsStr;
use std::sync::LazyLock;

use object::LittleEndian;
use object::macho::{self, FileFlags, LoadCommandType};
use object::write::macho as write;

use super::machine::Cpu;
use super::read::LE;
use crate::exports::macho::Identity;

pub static ENCODER: LazyLock<write::Encoder<LittleEndian>> = LazyLock::new(|| write::Encoder::new(LE, true));

/// Older systems know only `LC_VERSION_MIN_MACOSX`.
pub const FIRST_WITH_BUILD_VERSION: macho::Version = macho::Version(10 << 16 | 14 << 8);

/// Where a table lies in the file.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub offset: u32,
    pub size: u32,
}

/// The load commands so far.
#[derive(Default)]
pub struct List {
    pub bytes: Vec<u8>,
    count: u32,
}

impl List {
    /// Counts one more command, and returns the buffer to append it to.
    pub fn next(&mut self) -> &mut Vec<u8> {
        self.count += 1;
        &mut self.bytes
    }

    pub fn plain(&mut self, kind: LoadCommandType, parts: &[&[u8]]) {
        let mut body = parts.concat();
        body.resize(body.len().next_multiple_of(8), 0);
        ENCODER.load_command(self.next(), kind, &body);
    }

    pub fn path(&mut self, kind: LoadCommandType, path: impl AsRef<OsStr>) {
        self.plain(kind, &[&12u32.to_le_bytes(), path.as_ref().as_encoded_bytes(), &[0]]);
    }

    pub fn table(&mut self, kind: LoadCommandType, extent: Extent) {
        ENCODER.linkedit_data_command(self.next(), kind, extent.offset, extent.size);
    }

    pub fn dylib(&mut self, cmd: LoadCommandType, identity: &Identity) {
        let (current_version, compatibility_version) = (identity.current, identity.compatibility);
        let (name, timestamp) =
            (identity.install_name.as_encoded_bytes(), if cmd == macho::LC_ID_DYLIB { 1 } else { 2 });
        let command = write::DylibCommand { cmd, name, timestamp, current_version, compatibility_version };
        ENCODER.dylib_command(self.next(), &command);
    }

    /// Each of `tools` is a number and a version.
    pub fn build_version(&mut self, minos: macho::Version, sdk: macho::Version, tools: &[[u32; 2]]) {
        if minos < FIRST_WITH_BUILD_VERSION {
            return self.plain(macho::LC_VERSION_MIN_MACOSX, &[&minos.0.to_le_bytes(), &sdk.0.to_le_bytes()]);
        }
        let words = [macho::PLATFORM_MACOS.0, minos.0, sdk.0, tools.len() as u32].into_iter().chain(tools.concat());
        self.plain(macho::LC_BUILD_VERSION, &[&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()]);
    }

    /// `LC_SYMTAB` and `LC_DYSYMTAB`, for a symbol table that lies at `symoff`.
    pub fn symbols(&mut self, symoff: u32, [locals, exports, imports]: [u32; 3], strings: Extent, indirect: Extent) {
        let nsyms = locals + exports + imports;
        let table = write::SymtabCommand { symoff, nsyms, stroff: strings.offset, strsize: strings.size };
        ENCODER.symtab_command(self.next(), &table);
        let groups = write::DysymtabCommand {
            nlocalsym: locals,
            iextdefsym: locals,
            nextdefsym: exports,
            iundefsym: locals + exports,
            nundefsym: imports,
            indirectsymoff: indirect.offset,
            nindirectsyms: indirect.size / 4,
            ..Default::default()
        };
        ENCODER.dysymtab_command(self.next(), &groups);
    }

    /// The header, and then the commands.
    pub fn finish(self, cpu: Cpu, filetype: macho::FileType, flags: FileFlags) -> Vec<u8> {
        let ((cputype, cpusubtype), ncmds, sizeofcmds) = (cpu.types(), self.count, self.bytes.len() as u32);
        let mut out = Vec::new();
        ENCODER.mach_header(&mut out, &write::MachHeader { cputype, cpusubtype, filetype, ncmds, sizeofcmds, flags });
        out.extend(self.bytes);
        out
    }
}

pub fn padded(name: &[u8]) -> [u8; 16] {
    std::array::from_fn(|index| name.get(index).copied().unwrap_or(0))
}
