//! A relocatable object's symbols and groups: all that resolution needs. Its sections are read afterwards.

use std::collections::{HashMap, HashSet};

use object::endian::U32;
use object::read::elf::{FileHeader as _, SectionHeader as _};
use object::{LittleEndian, Pod, elf};

use super::sections::{Contents, InputSection};
use super::symbol::{Place, Symbol, Traits};
use super::{FileHeader, LE, SectionHeader, Sym, has_stem, lookup_name, only_lto, string};
use crate::lowering::constant_time;
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::report::damaged;
use crate::lowering::neutral::record::{self, Record};
use crate::model::error::Result;
use crate::model::target::Target;

/// The large code model's common symbols.
pub const SHN_X86_64_LCOMMON: elf::SymbolSection = elf::SymbolSection(0xff02);

pub const SHT_LLVM_DEPENDENT_LIBRARIES: elf::SectionType = elf::SectionType(0x6fff_4c04);
const SHT_LLVM_LTO: elf::SectionType = elf::SectionType(0x6fff_4c0c);

#[derive(Default)]
pub struct Object<'a> {
    pub file: File<'a>,
    pub id: ObjectId,
    pub flags: elf::FileFlags,
    pub os_abi: elf::OsAbi,
    pub headers: &'a [SectionHeader],
    section_names: &'a [u8],
    /// The sections that hold `section_names` and `strings`.
    pub string_tables: [usize; 2],
    pub syms: &'a [Sym],
    strings: &'a [u8],
    /// The section indexes that do not fit in a symbol.
    wide_indexes: &'a [U32<LittleEndian>],
    pub first_global: usize,
    /// The ids of its globals, and then of its other mentions, such as group signatures.
    pub ids: Vec<SymbolId>,
    /// The id of its first local; the rest follow.
    pub first_local: SymbolId,
    /// The indexes of the globals whose names carry a version.
    pub versioned: Vec<usize>,
    /// The indexes of the common symbols.
    pub commons: Vec<usize>,
    pub groups: Vec<Group<'a>>,
    /// Its `.neutral` section, which describes the neutral objects that it was made from.
    pub record: Option<&'a [u8]>,
    /// The libraries in its `.deplibs`. Once the link's files are chosen, only those that were not found remain.
    pub dependent_libraries: Vec<&'a [u8]>,
    /// What a fat object holds for link-time optimisation.
    pub bitcode: &'a [u8],
    pub warnings: Vec<LinkWarning<'a>>,
    /// Whether it has a `.note.GNU-stack` section.
    pub has_stack_note: bool,
    /// Whether optional relaxations may be applied to its code.
    pub relax: bool,
    /// Whether it has the constant-time mark.
    pub is_marked: bool,
    pub contents: Contents<'a>,
}

/// A section group. A `.gnu.linkonce` section, the forerunner of COMDAT, is read as a group with no `members`.
pub struct Group<'a> {
    pub section: u32,
    pub members: &'a [U32<LittleEndian>],
    /// For a COMDAT group, the index of its signature in `Object::ids`.
    pub signature: Option<u32>,
}

/// A `.gnu.warning` section, reported when its file is linked, or `.gnu.warning.SYMBOL`, when the symbol is used.
pub struct LinkWarning<'a> {
    pub section: &'a [u8],
    pub bytes: &'a [u8],
}

impl<'a> LinkWarning<'a> {
    pub fn is_section(name: &[u8]) -> bool {
        has_stem(name, ".gnu.warning")
    }

    pub fn symbol(&self) -> Option<&'a [u8]> {
        self.section.strip_prefix(b".gnu.warning.")
    }

    pub fn text(&self) -> &'a [u8] {
        string(self.bytes, 0).unwrap_or(self.bytes).trim_ascii()
    }
}

/// How names are changed as they are read.
#[derive(Default)]
pub struct Renaming<'a> {
    /// The renames of `--wrap`, which apply only to undefined symbols.
    pub wraps: HashMap<&'a [u8], &'a [u8], foldhash::fast::FixedState>,
    /// Whether `f@@V1` is resolved under its whole name, as with `-r`, and not as `f`.
    pub keep_versions: bool,
}

impl<'a> Object<'a> {
    pub fn empty(file: File<'a>) -> Self {
        Self { file, ..Self::default() }
    }

    pub fn open(file: File<'a>, header: &FileHeader, renaming: &Renaming<'a>) -> Result<(Self, Mentions<'a>)> {
        let headers = header.section_headers(LE, file.bytes).map_err(|error| damaged(file, error))?;
        let (flags, os_abi) = (header.e_flags(LE), header.e_ident.os_abi);
        let mut object = Self { headers, flags, os_abi, ..Self::empty(file) };
        if !headers.is_empty() {
            object.string_tables[0] = header.shstrndx(LE, file.bytes).map_err(|error| damaged(file, error))? as usize;
            object.section_names = object.table(object.string_tables[0])?;
        }
        let (mut groups, mut linkonce) = (Vec::new(), Vec::new());
        for (index, header) in headers.iter().enumerate() {
            match header.sh_type(LE) {
                elf::SHT_SYMTAB => {
                    object.string_tables[1] = header.sh_link(LE) as usize;
                    (object.syms, object.strings) = (object.table(index)?, object.table(object.string_tables[1])?);
                    object.first_global = header.sh_info(LE) as usize;
                }
                elf::SHT_SYMTAB_SHNDX => object.wide_indexes = object.table(index)?,
                elf::SHT_GROUP => groups.push(index),
                SHT_LLVM_DEPENDENT_LIBRARIES => {
                    let names = object.table::<u8>(index)?.split(|&byte| byte == 0);
                    object.dependent_libraries.extend(names.filter(|name| !name.is_empty()));
                }
                SHT_LLVM_LTO => object.bitcode = object.table(index)?,
                elf::SHT_RELA => {}
                _ if object.is_mark_section(header) => object.is_marked = true,
                _ if header.sh_flags(LE).contains(elf::SHF_GROUP) => {}
                _ => object.note_by_name(index, header, &mut linkonce)?,
            }
        }
        let mut mentions = object.globals(renaming, groups.len())?;
        object.is_marked |= object.find_mark()?;
        object.groups = groups.into_iter().map(|index| object.group(index, &mut mentions)).collect::<Result<_>>()?;
        for (section, signature) in linkonce {
            let signature = Some(mentions.push(signature, Role::Mentions) as u32);
            object.groups.push(Group { section, members: &[], signature });
        }
        Ok((object, mentions))
    }

    /// Handles the sections that are known only by name. Adds `.gnu.linkonce` ones to `linkonce`, with their
    /// signatures.
    #[inline]
    fn note_by_name(
        &mut self,
        index: usize,
        header: &SectionHeader,
        linkonce: &mut Vec<(u32, &'a [u8])>,
    ) -> Result<()> {
        let start = self.section_names.get(header.sh_name(LE) as usize..);
        if !matches!(start, Some([b'.', b'g', b'n', ..] | [b'.', b'n', ..])) {
            return Ok(());
        }
        match self.section_name(header).unwrap_or_default() {
            b".note.GNU-stack" => self.has_stack_note = true,
            name if name == record::SECTION.as_bytes() => self.record = Some(self.table(index)?),
            section if LinkWarning::is_section(section) => {
                self.warnings.push(LinkWarning { section, bytes: self.table(index)? });
            }
            // `.gnu.linkonce.t.f` gets the signature `f`, so that it also deduplicates against a COMDAT group for `f`.
            name if name.starts_with(b".gnu.linkonce.") => {
                linkonce.push((index as u32, name.strip_prefix(b".gnu.linkonce.t.").unwrap_or(name)));
            }
            _ => {}
        }
        Ok(())
    }

    /// Undoes the version split for names in which, as the neutral record says, `@` is an ordinary character.
    pub fn keep_whole_names(&mut self, mentions: &mut Mentions<'a>, target: Target) -> Result<()> {
        let names = Record::decode(self.file, self.record.unwrap_or_default(), target)?.whole_names;
        let names: HashSet<_> = names.iter().map(String::as_bytes).collect();
        let (whole, versioned): (Vec<_>, _) =
            self.versioned.iter().partition(|&&it| names.contains(self.symbol_name(it)));
        self.versioned = versioned;
        whole.into_iter().for_each(|index| mentions.rename(index - self.first_global, self.symbol_name(index)));
        Ok(())
    }

    fn globals(&mut self, renaming: &Renaming<'a>, spare: usize) -> Result<Mentions<'a>> {
        if self.first_global > self.syms.len() || (self.first_global == 0 && !self.syms.is_empty()) {
            return Err(damaged(self.file, "its count of local symbols is wrong"));
        }
        let globals = &self.syms[self.first_global..];
        let mut mentions = Mentions::with_capacity(globals.len() + spare);
        for (sym, index) in globals.iter().zip(self.first_global..) {
            let rest = self.strings.get(sym.st_name.get(LE) as usize..).unwrap_or_default();
            let Some(end) = memchr::memchr2(0, b'@', rest).filter(|_| sym.st_info.st_bind() != elf::STB_LOCAL) else {
                return Err(damaged(self.file, format!("symbol {index} is no global with a name")));
            };
            let mut name = &rest[..end];
            if rest[end] == b'@' {
                self.versioned.push(index);
                let whole = self.symbol_name(index);
                name = if renaming.keep_versions { whole } else { lookup_name(whole) };
            }
            match sym.st_shndx.get(LE) {
                elf::SHN_UNDEF => {
                    let role = match (sym.st_info.st_bind(), sym.st_other.visibility()) {
                        (elf::STB_WEAK, _) => Role::Mentions,
                        (_, elf::STV_DEFAULT) => Role::Needs,
                        _ => Role::NeedsDefined,
                    };
                    mentions.push(renaming.wraps.get(name).copied().unwrap_or(name), role)
                }
                elf::SHN_COMMON if name == b"__gnu_lto_slim" => return Err(only_lto(self.file)),
                elf::SHN_COMMON | SHN_X86_64_LCOMMON => {
                    self.commons.push(index);
                    mentions.push(name, Role::Common)
                }
                _ => match (sym.st_info.st_bind(), sym.st_info.st_type()) {
                    (elf::STB_WEAK, _) => mentions.push(name, Role::DefinesWeakly),
                    (_, elf::STT_FUNC | elf::STT_GNU_IFUNC) => mentions.push(name, Role::Defines),
                    _ => mentions.push(name, Role::DefinesData),
                },
            };
        }
        Ok(mentions)
    }

    #[inline]
    fn is_mark_section(&self, header: &SectionHeader) -> bool {
        self.section_names.get(header.sh_name(LE) as usize..).is_some_and(constant_time::may_be_reserved)
            && self.section_name(header) == Some(constant_time::MARK.as_bytes())
    }

    fn find_mark(&self) -> Result<bool> {
        let mut is_marked = false;
        for (index, sym) in self.syms[..self.first_global].iter().enumerate() {
            if self.strings.get(sym.st_name.get(LE) as usize..).is_some_and(constant_time::may_be_reserved) {
                let absolute = (sym.st_shndx.get(LE) == elf::SHN_ABS).then(|| sym.st_value.get(LE));
                is_marked |= constant_time::is_mark(self.file, self.symbol_name(index), absolute)?;
            }
        }
        Ok(is_marked)
    }

    fn group(&self, section: usize, mentions: &mut Mentions<'a>) -> Result<Group<'a>> {
        let symbol = self.headers[section].sh_info(LE) as usize;
        let words = self.table::<U32<LittleEndian>>(section)?.split_first().filter(|_| symbol < self.syms.len());
        let (flags, members) = words.ok_or_else(|| damaged(self.file, format!("group {section} has no signature")))?;
        let signature = (flags.get(LE) & elf::GRP_COMDAT.0 != 0).then(|| {
            let global = symbol.checked_sub(self.first_global);
            global.unwrap_or_else(|| mentions.push(self.symbol_name(symbol), Role::Mentions)) as u32
        });
        Ok(Group { section: section as u32, members, signature })
    }

    /// A section's contents.
    pub fn table<T: Pod>(&self, section: usize) -> Result<&'a [T]> {
        let table = self.headers.get(section).and_then(|header| header.data_as_array(LE, self.file.bytes).ok());
        table.ok_or_else(|| damaged(self.file, format!("section {section} does not fit the file")))
    }

    pub fn section_name(&self, header: &SectionHeader) -> Option<&'a [u8]> {
        string(self.section_names, header.sh_name(LE))
    }

    /// A symbol's name. A section symbol has the name of its section.
    pub fn symbol_name(&self, index: usize) -> &'a [u8] {
        let name = self.syms.get(index).and_then(|sym| match sym.st_info.st_type() {
            elf::STT_SECTION => self.section_name(self.headers.get(self.section_of(index, sym))?),
            _ => string(self.strings, sym.st_name.get(LE)),
        });
        name.unwrap_or_default()
    }

    #[inline]
    pub fn section_of(&self, index: usize, sym: &Sym) -> usize {
        match sym.st_shndx.get(LE) {
            elf::SHN_XINDEX => self.wide_indexes.get(index).map_or(0, |wide| wide.get(LE) as usize),
            section => section.0.into(),
        }
    }

    /// The symbol as this object's table states it, regardless of which definition won resolution.
    #[inline]
    pub fn own_symbol(&self, index: usize) -> Symbol {
        let Some(sym) = self.syms.get(index) else { return Symbol::UNDEFINED };
        let place = match sym.st_shndx.get(LE) {
            elf::SHN_UNDEF => Place::Undefined,
            elf::SHN_ABS => Place::Absolute,
            elf::SHN_COMMON | SHN_X86_64_LCOMMON => Place::Common,
            _ => self.contents.place_of(self.id, self.section_of(index, sym)),
        };
        let (value, size) = (sym.st_value.get(LE), sym.st_size.get(LE));
        Symbol { place, info: sym.st_info, other: sym.st_other, traits: Traits::empty(), value, size }
    }

    /// Whether `atom` is constant-time code.
    #[inline]
    pub fn marks(&self, atom: &InputSection<'_>) -> bool {
        self.is_marked || self.contents.marked_copies.binary_search(&atom.section).is_ok()
    }

    /// Whether optional relaxations may be applied to `atom`.
    #[inline]
    pub fn relaxes(&self, atom: &InputSection<'_>) -> bool {
        self.relax && !self.marks(atom)
    }

    pub fn has_code(&self) -> bool {
        self.contents.atoms.iter().any(|atom| atom.is(elf::SHF_EXECINSTR) && atom.size != 0)
    }

    /// Gives the linker's own object another input section.
    pub fn add(&mut self, section: InputSection<'a>) -> AtomId {
        self.contents.atoms.push(section);
        self.atom_id(self.contents.atoms.len() as u32 - 1)
    }

    /// The id of the global with this index.
    #[inline]
    pub fn global_id(&self, index: usize) -> SymbolId {
        self.ids[index - self.first_global]
    }

    /// The index and id of each global.
    pub fn globals_ids(&self) -> impl Iterator<Item = (usize, SymbolId)> + Clone {
        (self.first_global..self.syms.len()).zip(self.ids.iter().copied())
    }

    #[inline]
    pub fn symbol_id(&self, index: usize) -> Option<SymbolId> {
        match index.checked_sub(self.first_global) {
            None => Some(SymbolId(self.first_local.0 + index as u32)),
            Some(global) => (index < self.syms.len()).then(|| self.ids[global]),
        }
    }

    #[inline]
    pub fn atom_id(&self, index: u32) -> AtomId {
        AtomId { object: self.id, index }
    }

    pub fn atoms(&self) -> impl Iterator<Item = (AtomId, &InputSection<'a>)> {
        self.contents.atoms.iter().zip(0..).map(|(atom, index)| (self.atom_id(index), atom))
    }
}
