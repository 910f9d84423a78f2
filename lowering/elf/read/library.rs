//! A shared library, as far as a link against it needs.

use indexmap::IndexMap;
use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _, Sym as _, VersionTable};
use object::{LittleEndian, SymbolIndex, elf};

use super::object::LinkWarning;
use super::{FileHeader, LE, SectionHeader, Sym, string};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::{File, Origin};
use crate::lowering::link::mentions::{Mentions, Role, SharedLibrary};
use crate::lowering::link::pack::Align;
use crate::lowering::link::report::damaged;
use crate::model::error::{Error, Result, problem};

/// By name and version, the id of each `f@V1` that objects and archives know of.
pub type VersionedNames<'a> = IndexMap<(&'a [u8], &'a [u8]), SymbolId, foldhash::fast::FixedState>;

#[derive(Default)]
pub struct Library<'a> {
    pub file: File<'a>,
    /// The name for `DT_NEEDED`: the `DT_SONAME`, or else the file's name or path.
    pub name: &'a [u8],
    /// Its own `DT_NEEDED` entries.
    pub needs: Vec<&'a [u8]>,
    /// Its `DT_RUNPATH`, or else its `DT_RPATH`.
    pub run_path: &'a [u8],
    pub warnings: Vec<LinkWarning<'a>>,
    pub flags: elf::FileFlags,
    segments: &'a [elf::ProgramHeader64<LittleEndian>],
    headers: &'a [SectionHeader],
    pub syms: &'a [Sym],
    strings: &'a [u8],
    versions: VersionTable<'a, FileHeader>,
    /// The `.dynsym` index of each symbol that takes part in resolution. `ids` has their ids, in the same order.
    mentioned: Vec<u32>,
    pub ids: Vec<SymbolId>,
    /// How many leading entries of `mentioned` use plain names. The rest repeat a symbol under its `f@V1` name.
    plain_mentions: usize,
    /// How many `VersionedNames` `mention_versions` has already looked for.
    versions_asked: usize,
    /// Whether it is `--as-needed`, and resolved no reference when the inputs were read.
    pub is_dormant: bool,
    /// Whether the loader will load it with the output, directly or through another library.
    pub is_loaded: bool,
    /// Whether the output gets a `DT_NEEDED` entry for it.
    pub is_needed: bool,
}

impl<'a> Library<'a> {
    pub fn open(file: File<'a>, header: &'a FileHeader) -> Result<(Self, Mentions<'a>)> {
        let (mut library, is_executable) = Self::parse(file, header).map_err(|error| damaged(file, error))?;
        if is_executable {
            let problem = problem!("it is an executable, and cannot be linked against", "link its objects");
            return Err(Error::input(file, problem));
        }
        if library.headers.is_empty() {
            let problem = problem!("its section headers have been removed", "link against a copy that has them");
            return Err(Error::input(file, problem));
        }
        let mut mentions = Mentions::with_capacity(library.syms.len());
        for (index, sym) in library.syms.iter().enumerate().skip(1) {
            let version = library.versions.version_index(LE, SymbolIndex(index));
            let role = match (sym.is_undefined(LE), sym.st_bind()) {
                (_, elf::STB_LOCAL) => continue,
                (true, elf::STB_WEAK) => Role::Mentions,
                // A versioned reference binds to another library, so it must not extract an archive member.
                (true, _) if library.version(index).is_some() => Role::Mentions,
                (true, _) => Role::Needs,
                (false, _) if version.is_hidden() || version.is_local() => continue,
                // An import stub is a last resort: it must not stop an archive member from being extracted.
                (false, _) if library.is_import_stub() => Role::Mentions,
                (false, _) if library.has_value(sym) => Role::ProvidesData,
                (false, _) => Role::Provides,
            };
            let name = string(library.strings, sym.st_name(LE));
            mentions.push(name.ok_or_else(|| damaged(file, format!("symbol {index} has no name")))?, role);
            library.mentioned.push(index as u32);
        }
        library.plain_mentions = library.mentioned.len();
        let (name, needs) = (library.name, library.needs.clone());
        mentions.library = Some(SharedLibrary { name, needs, is_as_needed: file.mode.as_needed });
        Ok((library, mentions))
    }

    /// Returns a mention under the `f@V1` name for each of its symbols that `known` has gained since the last call.
    pub fn mention_versions(&mut self, known: &VersionedNames<'a>) -> Vec<(SymbolId, Role)> {
        let (asked, mut mentions) = (std::mem::replace(&mut self.versions_asked, known.len()), Vec::new());
        if asked == known.len() {
            return mentions;
        }
        for (index, sym) in self.syms.iter().enumerate().filter(|(_, sym)| sym.st_bind() != elf::STB_LOCAL) {
            let key = string(self.strings, sym.st_name(LE)).zip(self.version(index));
            let Some((_, _, &id)) = key.and_then(|key| known.get_full(&key)).filter(|it| it.0 >= asked) else {
                continue;
            };
            let role = match (sym.is_undefined(LE), sym.st_bind()) {
                (true, elf::STB_WEAK) => Role::Mentions,
                (true, _) => Role::Needs,
                (false, _) if self.is_import_stub() => Role::Mentions,
                (false, _) => Role::Provides,
            };
            self.mentioned.push(index as u32);
            mentions.push((id, role));
        }
        mentions
    }

    fn parse(file: File<'a>, header: &'a FileHeader) -> object::Result<(Self, bool)> {
        let sections = header.sections(LE, file.bytes)?;
        let symbols = sections.symbols(LE, file.bytes, elf::SHT_DYNSYM)?;
        let strings = match symbols.is_empty() {
            true => &[],
            false => sections.section(symbols.string_section())?.data(LE, file.bytes)?,
        };
        // With no `DT_SONAME`, a library found by `-l` is recorded by its file name, and any other by its path.
        let path = match (file.origin, file.path.file_name()) {
            (Origin::Searched, Some(name)) => name,
            _ => file.path.as_os_str(),
        };
        let (mut name, mut needs, mut is_executable) = (path.as_encoded_bytes(), Vec::new(), false);
        let (mut run_path, mut old_run_path) = (None, None);
        let dynamic = sections.dynamic_table(LE, file.bytes)?;
        for entry in dynamic.iter() {
            match entry.tag {
                elf::DT_SONAME => name = dynamic.string(entry)?,
                elf::DT_NEEDED => needs.push(dynamic.string(entry)?),
                elf::DT_RUNPATH => run_path = Some(dynamic.string(entry)?),
                elf::DT_RPATH => old_run_path = Some(dynamic.string(entry)?),
                elf::DT_FLAGS_1 => is_executable = entry.val & elf::DF_1_PIE.0 != 0,
                _ => {}
            }
        }
        let warning = |header: &'a SectionHeader| {
            let section = sections.section_name(LE, header).ok().filter(|name| LinkWarning::is_section(name))?;
            Some(LinkWarning { section, bytes: header.data(LE, file.bytes).ok()? })
        };
        let library = Self {
            file,
            name,
            needs,
            run_path: run_path.or(old_run_path).unwrap_or_default(),
            warnings: sections.iter().filter_map(warning).collect(),
            flags: header.e_flags(LE),
            segments: header.program_headers(LE, file.bytes).unwrap_or_default(),
            headers: sections.iter().as_slice(),
            syms: symbols.symbols(),
            strings,
            versions: sections.versions(LE, file.bytes)?.unwrap_or_default(),

            is_needed: !file.mode.as_needed,
            ..Self::default()
        };
        Ok((library, is_executable))
    }

    /// Whether it is a stub library made from neutral objects' imports.
    pub fn is_import_stub(&self) -> bool {
        self.file.origin == Origin::Imports
    }

    /// Whether it was found only through another library's `DT_NEEDED`. Objects may not bind to its symbols.
    pub fn is_indirect(&self) -> bool {
        self.file.origin == Origin::Indirect
    }

    /// The names by which another library's `DT_NEEDED` may refer to it.
    pub fn names(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let path = self.file.path;
        let spellings = [Some(path.as_os_str()), path.file_name()].into_iter().flatten();
        [self.name].into_iter().chain(spellings.map(|name| name.as_encoded_bytes()))
    }

    /// Whether `sym` is a non-weak variable outside `.bss`. Such a definition overrides a common symbol.
    pub fn has_value(&self, sym: &Sym) -> bool {
        !matches!(sym.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC)
            && sym.st_bind() != elf::STB_WEAK
            && self.section_of(sym).is_some_and(|header| header.sh_type(LE) != elf::SHT_NOBITS)
    }

    pub fn lies_in_code(&self, sym: &Sym) -> bool {
        self.section_of(sym).is_some_and(|header| header.sh_flags(LE).contains(elf::SHF_EXECINSTR))
    }

    fn section_of(&self, sym: &Sym) -> Option<&'a SectionHeader> {
        self.headers.get(usize::from(sym.st_shndx(LE).0))
    }

    /// Each symbol that it mentions, with its index and id.
    pub fn mentions(&self) -> impl Iterator<Item = (usize, &'a Sym, SymbolId)> {
        self.mentioned.iter().zip(&self.ids).map(|(&index, &id)| (index as usize, &self.syms[index as usize], id))
    }

    /// The index and id of each of its undefined symbols that is not weak.
    pub fn requirements(&self) -> impl Iterator<Item = (usize, SymbolId)> {
        let is_required = |sym: &Sym| sym.is_undefined(LE) && sym.st_bind() != elf::STB_WEAK;
        let plain = self.mentions().take(self.plain_mentions);
        plain.filter_map(move |(at, sym, id)| is_required(sym).then_some((at, id)))
    }

    pub fn symbol_name(&self, index: usize) -> &'a [u8] {
        string(self.strings, self.syms[index].st_name(LE)).unwrap_or_default()
    }

    pub fn version(&self, index: usize) -> Option<&'a [u8]> {
        let index = self.versions.version_index(LE, SymbolIndex(index)).index();
        self.versions.version(index).ok().flatten().map(|version| version.name())
    }

    /// The name and version of each symbol that it defines, including non-default versions.
    pub fn definitions(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let defined = self.syms.iter().enumerate().filter(|(_, sym)| !sym.is_undefined(LE));
        defined.filter_map(|(index, sym)| Some((string(self.strings, sym.st_name(LE))?, self.version(index))))
    }

    /// Symbols state no alignment, so this is the largest that the symbol's address and section allow.
    pub fn alignment(&self, sym: &Sym) -> Align {
        let section = self.section_of(sym).map_or(16, |header| header.sh_addralign(LE));
        Align::of(section.clamp(1, 1 << 16) | sym.st_value(LE))
    }

    /// Whether nothing writes to the symbol once the library is loaded.
    pub fn is_read_only(&self, sym: &Sym) -> bool {
        self.segments.iter().any(|segment| {
            matches!(segment.p_type(LE), elf::PT_LOAD | elf::PT_GNU_RELRO)
                && !segment.p_flags(LE).contains(elf::PF_W)
                && sym.st_value(LE).wrapping_sub(segment.p_vaddr(LE)) < segment.p_memsz(LE)
        })
    }
}
