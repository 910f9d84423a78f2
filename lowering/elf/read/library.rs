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
    /// What a client records in order to find it.
    pub name: &'a [u8],
    /// The libraries that it needs itself.
    pub needs: Vec<&'a [u8]>,
    /// Where it has the loader look for those.
    pub run_path: &'a [u8],
    pub warnings: Vec<LinkWarning<'a>>,
    pub flags: elf::FileFlags,
    segments: &'a [elf::ProgramHeader64<LittleEndian>],
    headers: &'a [SectionHeader],
    pub syms: &'a [Sym],
    strings: &'a [u8],
    versions: VersionTable<'a, FileHeader>,
    /// The index of each symbol that it mentions, and their ids.
    mentioned: Vec<u32>,
    pub ids: Vec<SymbolId>,
    /// How many of those go by their plain names. The rest are second mentions, with their versions.
    plain_mentions: usize,
    /// How many of the link's versioned names it has been asked about.
    versions_asked: usize,
    /// Whether nothing was wanted of it while the inputs were read.
    pub is_dormant: bool,
    /// Whether it is loaded with the output, be that through another library.
    pub is_loaded: bool,
    /// Whether the output records it.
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
                // A reference with a version is to some other library.
                (true, _) if library.version(index).is_some() => Role::Mentions,
                (true, _) => Role::Needs,
                (false, _) if version.is_hidden() || version.is_local() => continue,
                // Any file that has the symbol comes before an import stub.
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

    /// Mentions its symbols among these, which go by name and version, and returns the mentions that are new.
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
        // One that the search found will be searched for again; one that was named is recorded as it was.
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

    /// Whether all that is known of it is what neutral objects import from it.
    pub fn is_import_stub(&self) -> bool {
        self.file.origin == Origin::Imports
    }

    /// Whether no input names it, so that no object may use its symbols.
    pub fn is_indirect(&self) -> bool {
        self.file.origin == Origin::Indirect
    }

    /// What another library may need it as.
    pub fn names(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let path = self.file.path;
        let spellings = [Some(path.as_os_str()), path.file_name()].into_iter().flatten();
        [self.name].into_iter().chain(spellings.map(|name| name.as_encoded_bytes()))
    }

    /// Whether a definition is of a variable that does not start as zeros, and that is not weak.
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

    /// The index and id of each symbol that it cannot do without.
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

    /// The name and version of all that it defines, be that a name's default version or not.
    pub fn definitions(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let defined = self.syms.iter().enumerate().filter(|(_, sym)| !sym.is_undefined(LE));
        defined.filter_map(|(index, sym)| Some((string(self.strings, sym.st_name(LE))?, self.version(index))))
    }

    /// No symbol states its alignment, so this is the most that it could be.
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
