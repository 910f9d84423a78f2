//! A relocatable object, and its symbols.

use object::LittleEndian;
use object::macho::{self, Version};
use object::read::macho::{MachHeader, Segment};

use super::atoms::{Atom, Class, Section};
use super::dwarf::Division;
use super::relocations::{Referent, Relocation};
use super::symbol::{Flags, Place, Symbol};
use super::unwind::Frame;
use super::{Command, Damage, LE, part, table, until_zero};
use crate::lowering::constant_time;
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::macho::machine::Cpu;
use crate::lowering::plan::Plan;
use crate::lowering::plan::macho::MachoOptions;
use crate::model::error::{Error, Result, problem};
use crate::model::names::text;

pub type Nlist = macho::Nlist64<LittleEndian>;

/// The section of `__DWARF` that holds a neutral object's record. A neutral object with debug information always has
/// this section, which tells it from a compiler's object.
pub const RECORD: &str = "__neutral";

/// The entry in `Object::homes` of a symbol that lies in no atom.
pub const NOWHERE: u32 = u32::MAX;

#[derive(Default)]
pub struct Object<'a> {
    pub file: File<'a>,
    pub id: ObjectId,
    pub cpu: Cpu,
    pub sections: Vec<Section<'a>>,
    pub atoms: Vec<Atom>,
    pub relocations: Vec<Relocation>,
    /// Sorted by atom and offset.
    pub frames: Vec<Frame>,
    pub syms: &'a [Nlist],
    strings: &'a [u8],
    /// Each symbol's atom.
    pub(super) homes: Vec<u32>,
    /// The atom and offset of each named symbol that lies past its atom's start, in order.
    pub inner: Vec<(u32, u32)>,
    /// The atoms that point to constructors with a priority, each with its rank. The least runs first.
    pub priorities: Vec<(u32, u32)>,
    /// The index of the first global symbol. The symbols from there on are mentioned to the resolver, and `ids` holds
    /// their ids, followed by those of the aliases' targets.
    first_global: usize,
    ids: Vec<SymbolId>,
    /// The base of the object's local ids: a local referent's id is this plus its index.
    pub first_local: u32,
    /// The arguments of each `LC_LINKER_OPTION`.
    pub linker_options: Vec<Vec<&'a [u8]>>,
    pub data_in_code: &'a [macho::DataInCodeEntry<LittleEndian>],
    /// The object's deployment target, and its SDK's version.
    pub versions: Option<(Version, Version)>,
    /// Whether it bears the constant-time mark.
    pub is_constant_time: bool,
    pub division: Division,
}

/// What an entry of the symbol table does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Reference,
    Definition,
    /// A common symbol: a zero-filled variable, unless something else defines the name.
    Common,
    /// Another name for a symbol.
    Alias,
    /// An entry of a debug map.
    Stab,
}

impl Entry {
    #[inline]
    pub fn of(sym: &Nlist) -> Self {
        match sym.n_type.typ() {
            _ if sym.n_type.is_stab() => Self::Stab,
            macho::N_SECT | macho::N_ABS => Self::Definition,
            macho::N_INDR => Self::Alias,
            _ if sym.n_value.get(LE) != 0 => Self::Common,
            _ => Self::Reference,
        }
    }
}

#[inline]
fn is_global(sym: &Nlist) -> bool {
    sym.n_type.is_ext() && !sym.n_type.is_stab()
}

impl<'a> Object<'a> {
    pub fn empty(file: File<'a>, cpu: Cpu) -> Self {
        Self { file, cpu, ..Self::default() }
    }

    /// Reads the sections' headers and the symbols' names, and no more.
    pub fn outline(file: File<'a>, cpu: Cpu) -> Result<(Self, Mentions<'a>, macho::FileFlags)> {
        let (header, commands) = super::open(file, cpu)?;
        if header.filetype(LE) != macho::MH_OBJECT {
            return Err(Error::input(file, problem!("it is not a relocatable object", "leave it out")));
        }
        let mut object = Self::empty(file, cpu);
        let read = commands.into_iter().try_for_each(|command| object.command(command));
        let mentions = read.and_then(|()| object.mentions()).map_err(|damage| damage.of(file))?;
        Ok((object, mentions, header.flags(LE)))
    }

    pub fn read(file: File<'a>, cpu: Cpu, plan: &Plan) -> Result<(Self, Mentions<'a>)> {
        let options = &plan.macho;
        let (mut object, mentions, flags) = Self::outline(file, cpu)?;
        let divisible = flags.contains(macho::MH_SUBSECTIONS_VIA_SYMBOLS);
        object.division = if divisible { object.choose_division(plan) } else { Division::Free };
        let divides_code = divisible && object.division != Division::Whole;
        object.read_contents(divisible, divides_code, options).map_err(|damage| damage.of(file))?;
        object.is_constant_time = object.find_mark()?;
        Ok((object, mentions))
    }

    /// `data` and `code` say whether such sections may be split at symbols.
    fn read_contents(&mut self, data: bool, code: bool, options: &MachoOptions) -> Result<(), Damage> {
        self.split(data, code)?;
        self.read_relocations()?;
        self.read_frames(options)?;
        self.align_thread_locals()
    }

    /// Whether it bears the constant-time mark. Also refuses any other definition of the names that constant time
    /// reserves.
    fn find_mark(&self) -> Result<bool> {
        let mut is_constant_time = self.sections.iter().any(|section| section.name == constant_time::MARK.as_bytes());
        for (index, sym) in self.syms.iter().enumerate() {
            let start = &self.strings[sym.n_strx.get(LE) as usize..];
            let is_suspect = constant_time::may_be_reserved(start) || constant_time::may_be_reserved(&start[1..]);
            if !is_suspect || matches!(Entry::of(sym), Entry::Reference | Entry::Stab) {
                continue;
            }
            let absolute = (sym.n_type.typ() == macho::N_ABS && !is_global(sym)).then(|| sym.n_value.get(LE));
            match self.name(index) {
                name if name == constant_time::MARK.as_bytes() => {
                    is_constant_time = constant_time::is_mark(self.file, name, absolute)?
                }
                name => constant_time::refuse_global(self.file, name.strip_prefix(b"_").unwrap_or_default())?,
            }
        }
        Ok(is_constant_time)
    }

    fn command(&mut self, command: Command<'a>) -> Result<(), Damage> {
        let bytes = self.file.bytes;
        match command.cmd() {
            macho::LC_SEGMENT_64 => {
                let (segment, rest) = command.segment_64()?.ok_or("a segment is damaged")?;
                for header in segment.sections(LE, rest)? {
                    self.sections.push(Section::read(header, bytes)?);
                }
            }
            macho::LC_SYMTAB => {
                let it: &macho::SymtabCommand<_> = command.data()?;
                self.syms = table(bytes, it.symoff.get(LE), it.nsyms.get(LE), "the symbol table")?;
                self.strings = part(bytes, it.stroff.get(LE), it.strsize.get(LE).into(), "the string table")?;
            }
            macho::LC_DATA_IN_CODE => {
                let it: &macho::LinkeditDataCommand<_> = command.data()?;
                self.data_in_code = table(bytes, it.dataoff.get(LE), it.datasize.get(LE) / 8, "the data in code")?;
            }
            macho::LC_LINKER_OPTION => {
                let it: &macho::LinkerOptionCommand<_> = command.data()?;
                let words = command.raw_data()[size_of_val(it)..].split(|&byte| byte == 0);
                self.linker_options.push(words.take(it.count.get(LE) as usize).collect());
            }
            macho::LC_BUILD_VERSION => {
                let it: &macho::BuildVersionCommand<_> = command.data()?;
                if it.platform.get(LE) == macho::PLATFORM_MACOS {
                    self.versions = Some((it.minos.get(LE), it.sdk.get(LE)));
                }
            }
            macho::LC_VERSION_MIN_MACOSX => {
                let it: &macho::VersionMinCommand<_> = command.data()?;
                self.versions = Some((it.version.get(LE), it.sdk.get(LE)));
            }
            _ => {}
        }
        Ok(())
    }

    fn mentions(&mut self) -> Result<Mentions<'a>, Damage> {
        if self.sections.len() > macho::MAX_SECT.into() || self.syms.len() >= Referent::LIMIT {
            return Err("it is past the limit of 255 sections, or the limit of 2^24 symbols".into());
        }
        if let Some(index) = self.syms.iter().position(|sym| sym.n_strx.get(LE) as usize >= self.strings.len()) {
            return Err(format!("the name of symbol {index} lies outside the string table").into());
        }
        self.first_global = self.syms.iter().position(is_global).unwrap_or(self.syms.len());
        let mut mentions = Mentions::with_capacity(self.syms.len() - self.first_global);
        for (index, sym) in self.syms.iter().enumerate().skip(self.first_global) {
            match (self.name(index), Entry::of(sym)) {
                _ if !is_global(sym) => mentions.push(b"", Role::Mentions),
                ([], _) => return Err(format!("the global symbol {index} has no name").into()),
                (name, Entry::Reference) => mentions.push(name, Role::Needs),
                (name, Entry::Definition) if sym.n_desc.get(LE).contains(macho::N_SYMBOL_RESOLVER) => {
                    let name = text(name);
                    return Err(format!("{name} is a resolver, and those are not linked; make it a function").into());
                }
                (name, _) => mentions.push(name, Role::Defines),
            };
        }
        for (_, target) in self.aliases() {
            mentions.push(self.string(target.n_value.get(LE)), Role::Needs);
        }
        Ok(mentions)
    }

    /// The index and entry of each global symbol. Unlike `globals`, it works before the object has joined a link.
    pub fn externals(&self) -> impl Iterator<Item = (usize, &'a Nlist)> + use<'a> {
        self.syms.iter().enumerate().skip(self.first_global).filter(|(_, sym)| is_global(sym))
    }

    /// The global names that it defines in any way.
    pub fn definitions(&self) -> impl Iterator<Item = &'a [u8]> {
        self.externals().filter(|(_, sym)| Entry::of(sym) != Entry::Reference).map(|(index, _)| self.name(index))
    }

    fn aliases(&self) -> impl Iterator<Item = (usize, &'a Nlist)> + use<'a> {
        self.externals().filter(|(_, sym)| Entry::of(sym) == Entry::Alias)
    }

    /// Each alias, with the symbol that it stands for.
    pub fn alias_targets(&self) -> impl Iterator<Item = (usize, SymbolId)> {
        let targets = &self.ids[self.syms.len() - self.first_global..];
        targets.iter().zip(self.aliases()).map(|(&target, (index, _))| (index, target))
    }

    /// Gives the object its ids in the link. `ids` are those of its mentions.
    pub fn join(&mut self, id: ObjectId, ids: Vec<SymbolId>, first_local: u32) {
        (self.id, self.ids, self.first_local) = (id, ids, first_local);
        for index in (self.first_global..self.syms.len()).filter(|&index| !is_global(&self.syms[index])) {
            self.ids[index - self.first_global] = SymbolId(first_local + index as u32);
        }
    }

    /// Gives the linker's own object, while it is still empty, two undefined symbols with these ids, for its
    /// relocations to name.
    pub fn refer_to(&mut self, ids: [SymbolId; 2]) -> [Referent; 2] {
        static UNDEFINED: [[u8; size_of::<Nlist>()]; 2] =
            [[0, 0, 0, 0, macho::N_EXT.0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]; 2];
        self.syms = object::pod::slice_from_all_bytes(UNDEFINED.as_flattened()).unwrap_or_default();
        (self.strings, self.homes, self.ids) = (&[0], vec![NOWHERE; 2], ids.into());
        [0, 1].map(Referent::new)
    }

    pub fn may_have_commons(&self) -> bool {
        self.sections.iter().rev().any(|section| section.name == b"__common")
    }

    /// Whether it has a debug map of its own, which `ld -r` puts among the local symbols.
    pub fn is_prelinked(&self) -> bool {
        self.syms[..self.first_global].iter().any(|sym| sym.n_type.0 == macho::N_OSO.0)
    }

    /// The number of things that its relocations can name: its symbols, and then its atoms.
    pub fn referents(&self) -> usize {
        self.syms.len() + self.atoms.len()
    }

    #[inline]
    pub fn id_of(&self, referent: usize) -> SymbolId {
        match (self.first_global..self.syms.len()).contains(&referent) {
            true => self.ids[referent - self.first_global],
            false => SymbolId(self.first_local + referent as u32),
        }
    }

    /// The index, entry and id of each global symbol.
    pub fn globals(&self) -> impl Iterator<Item = (usize, &'a Nlist, SymbolId)> {
        let all = self.syms.iter().enumerate().skip(self.first_global).zip(&self.ids);
        all.filter(|((_, sym), _)| is_global(sym)).map(|((index, sym), &id)| (index, sym, id))
    }

    #[inline]
    fn string(&self, offset: u64) -> &'a [u8] {
        until_zero(self.strings.get(offset as usize..).unwrap_or_default())
    }

    /// A referent's name, which is empty if the referent is an atom and not a symbol.
    #[inline]
    pub fn name(&self, referent: usize) -> &'a [u8] {
        self.syms.get(referent).map_or(&[], |sym| self.string(sym.n_strx.get(LE).into()))
    }

    /// Whether a symbol is an assembler's temporary label: a local with no name, or one that starts with `l` or `L`.
    #[inline]
    pub fn is_label(&self, index: usize) -> bool {
        let sym = &self.syms[index];
        !is_global(sym) && matches!(self.strings[sym.n_strx.get(LE) as usize], b'l' | b'L' | 0)
    }

    #[inline]
    pub fn atom_id(&self, index: u32) -> AtomId {
        AtomId { object: self.id, index }
    }

    /// The atom that holds the object's own definition of a referent, and the offset in it.
    #[inline]
    pub fn home(&self, referent: usize) -> Option<(u32, u32)> {
        let Some(sym) = self.syms.get(referent) else { return Some(((referent - self.syms.len()) as u32, 0)) };
        let atom = self.atoms.get(self.homes[referent] as usize)?;
        let offset = if sym.n_type.typ() == macho::N_SECT { sym.n_value.get(LE) - self.address(atom) } else { 0 };
        Some((self.homes[referent], offset as u32))
    }

    /// What the object itself says of a referent, whichever definition wins.
    #[inline]
    pub fn own_symbol(&self, referent: usize) -> Symbol {
        let mut symbol = Symbol::default();
        if let Some((atom, offset)) = self.home(referent) {
            let flags = self.section_of(&self.atoms[atom as usize]).symbol_flags;
            symbol = Symbol { place: Place::Atom(self.atom_id(atom), offset), flags };
        }
        let Some(sym) = self.syms.get(referent) else { return symbol };
        if sym.n_type.typ() == macho::N_ABS {
            symbol.place = Place::Absolute(sym.n_value.get(LE).to_le_bytes());
        }
        let says = |flag| sym.n_desc.get(LE).contains(flag);
        let is_weak = says(macho::N_WEAK_DEF) && Entry::of(sym) == Entry::Definition && sym.n_type.is_ext();
        symbol.flags.set(Flags::WEAK, is_weak);
        symbol.flags.set(Flags::UNSHARED, is_weak && says(macho::N_WEAK_REF));
        symbol.flags.set(Flags::HIDDEN, sym.n_type.contains(macho::N_PEXT));
        symbol.flags.set(Flags::REFERENCED_DYNAMICALLY, says(macho::REFERENCED_DYNAMICALLY));
        symbol
    }

    /// The number of bytes from a place in an atom to the next symbol, or to the atom's end.
    pub fn extent(&self, atom: u32, offset: u32) -> u32 {
        let next = self.inner.get(self.inner.partition_point(|&inner| inner <= (atom, offset)));
        next.filter(|next| next.0 == atom).map_or(self.atoms[atom as usize].size, |next| next.1) - offset
    }

    /// A section of the `__DWARF` segment.
    pub fn debug(&self, name: &[u8]) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.class == Class::Debug && section.name == name)
    }

    pub fn damaged(&self, section: &Section<'_>, offset: u32, problem: &str) -> Damage {
        format!("at {},{}+{offset:#x}, {problem}", text(section.segment), text(section.name)).into()
    }
}
