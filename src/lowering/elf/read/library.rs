//! A shared library, as far as a link against it needs.

use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _, Sym as _, VersionTable};
use object::{SymbolIndex, elf};

use super::{FileHeader, LE, SectionHeader, Sym, string};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::{File, Origin};
use crate::lowering::link::pack::Align;
use crate::lowering::link::report::damaged;
use crate::lowering::link::resolve::{Mentions, Role};
use crate::model::error::{Error, Result};

pub struct Library<'a> {
    pub file: File<'a>,
    /// What a client records in order to find it.
    pub name: &'a [u8],
    /// The libraries that it needs itself.
    pub needs: Vec<&'a [u8]>,
    header: &'a FileHeader,
    headers: &'a [SectionHeader],
    pub syms: &'a [Sym],
    strings: &'a [u8],
    versions: VersionTable<'a, FileHeader>,
    /// The index of each symbol that it mentions, and their ids.
    mentioned: Vec<u32>,
    pub ids: Vec<SymbolId>,
    /// Whether the output records it.
    pub is_needed: bool,
}

impl<'a> Library<'a> {
    pub fn open(file: File<'a>, header: &'a FileHeader) -> Result<(Self, Mentions<'a>)> {
        let (mut library, is_executable) = Self::parse(file, header).map_err(|error| damaged(file, error))?;
        if is_executable {
            return Err(Error::input(file, "it is an executable, and cannot be linked against; link its objects"));
        }
        if library.headers.is_empty() {
            return Err(Error::input(file, "its section headers have been removed; link against a copy that has them"));
        }
        let mut mentions = Mentions::with_capacity(library.syms.len());
        for (index, sym) in library.syms.iter().enumerate().skip(1) {
            let version = library.versions.version_index(LE, SymbolIndex(index));
            let role = match (sym.is_undefined(LE), sym.st_bind()) {
                (_, elf::STB_LOCAL) => continue,
                (true, elf::STB_WEAK) => Role::Mentions,
                // A reference with a version is to some other library.
                (true, _) if library.version(index).is_some() => Role::Mentions,
                (true, _) => Role::Needs,
                (false, _) if version.is_hidden() || version.is_local() => continue,
                (false, _) => Role::Provides,
            };
            let name = string(library.strings, sym.st_name(LE));
            mentions.push(name.ok_or_else(|| damaged(file, format!("symbol {index} has no name")))?, role);
            library.mentioned.push(index as u32);
        }
        Ok((library, mentions))
    }

    fn parse(file: File<'a>, header: &'a FileHeader) -> object::Result<(Self, bool)> {
        let sections = header.sections(LE, file.bytes)?;
        let symbols = sections.symbols(LE, file.bytes, elf::SHT_DYNSYM)?;
        let strings = match symbols.is_empty() {
            true => &[],
            false => sections.section(symbols.string_section())?.data(LE, file.bytes)?,
        };
        // One that the search found will be searched for again; one that was named is recorded as it was.
        let path = file.path.file_name().filter(|_| file.origin == Origin::Searched).unwrap_or(file.path.as_os_str());
        let (mut name, mut needs, mut is_executable) = (path.as_encoded_bytes(), Vec::new(), false);
        let dynamic = sections.dynamic_table(LE, file.bytes)?;
        for entry in dynamic.iter() {
            match entry.tag {
                elf::DT_SONAME => name = dynamic.string(entry)?,
                elf::DT_NEEDED => needs.push(dynamic.string(entry)?),
                elf::DT_FLAGS_1 => is_executable = entry.val & elf::DF_1_PIE.0 != 0,
                _ => {}
            }
        }
        let library = Self {
            file,
            name,
            needs,
            header,
            headers: sections.iter().as_slice(),
            syms: symbols.symbols(),
            strings,
            versions: sections.versions(LE, file.bytes)?.unwrap_or_default(),
            mentioned: Vec::new(),
            ids: Vec::new(),
            is_needed: !file.mode.as_needed,
        };
        Ok((library, is_executable))
    }

    /// Whether all that is known of it is what neutral objects import from it.
    pub fn is_stand_in(&self) -> bool {
        self.file.origin == Origin::Imports
    }

    pub fn flags(&self) -> elf::FileFlags {
        self.header.e_flags(LE)
    }

    /// Each symbol that it mentions, with its index and id.
    pub fn mentions(&self) -> impl Iterator<Item = (usize, &'a Sym, SymbolId)> {
        self.mentioned.iter().zip(&self.ids).map(|(&index, &id)| (index as usize, &self.syms[index as usize], id))
    }

    /// The symbols that it cannot do without, less those that it has tied to another library's version.
    pub fn requirements(&self) -> impl Iterator<Item = SymbolId> {
        let is_required = |sym: &Sym| sym.is_undefined(LE) && sym.st_bind() != elf::STB_WEAK;
        self.mentions().filter(move |&(at, sym, _)| is_required(sym) && self.version(at).is_none()).map(|(.., id)| id)
    }

    pub fn version(&self, index: usize) -> Option<&'a [u8]> {
        let index = self.versions.version_index(LE, SymbolIndex(index)).index();
        self.versions.version(index).ok().flatten().map(|version| version.name())
    }

    /// The index of the definition of one version of a name, be that its default or not.
    pub fn find_version(&self, name: &[u8], version: &[u8]) -> Option<usize> {
        let is_it = |(index, sym): (usize, &Sym)| {
            !sym.is_undefined(LE)
                && self.version(index) == Some(version)
                && string(self.strings, sym.st_name(LE)) == Some(name)
        };
        self.syms.iter().enumerate().position(is_it)
    }

    /// Whether it defines the name, in any version.
    pub fn defines(&self, name: &[u8]) -> bool {
        self.syms.iter().any(|sym| !sym.is_undefined(LE) && string(self.strings, sym.st_name(LE)) == Some(name))
    }

    /// No symbol states its alignment, so this is the most that it could be.
    pub fn alignment(&self, sym: &Sym) -> Align {
        let section = self.headers.get(usize::from(sym.st_shndx(LE).0)).map_or(16, |header| header.sh_addralign(LE));
        Align::of(section.clamp(1, 1 << 16) | sym.st_value(LE))
    }

    /// Whether nothing writes to the symbol once the library is loaded.
    pub fn is_read_only(&self, sym: &Sym) -> bool {
        self.header.program_headers(LE, self.file.bytes).unwrap_or_default().iter().any(|segment| {
            matches!(segment.p_type(LE), elf::PT_LOAD | elf::PT_GNU_RELRO)
                && !segment.p_flags(LE).contains(elf::PF_W)
                && sym.st_value(LE).wrapping_sub(segment.p_vaddr(LE)) < segment.p_memsz(LE)
        })
    }
}
