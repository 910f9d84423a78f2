//! A COFF object, as a link holds it.

use object::pe;

use super::directives::{self, Directive};
use super::hook_lists::List;
use super::sections::{Class, END, EXPORTS, Hold, InputSection, Opener, Relocation, State};
use super::table::{Row, Table};
use super::unwind::{self, Frame};
use super::{LE, Sort, export_table, number};
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::report::{damaged, only_lto};
use crate::lowering::neutral::record::{self, Record};
use crate::lowering::{constant_time, neutral};
use crate::model::error::Result;

#[derive(Default)]
pub struct Object<'a> {
    pub file: File<'a>,
    pub id: ObjectId,
    pub table: Table<'a>,
    /// The input sections, in the file's order.
    pub atoms: Vec<InputSection<'a>>,
    /// What each row of the symbol table stands for.
    pub entries: Vec<Entry>,
    /// Both by mention, one for each external symbol: what this object says of the name, and the name's id.
    pub externals: Vec<External>,
    pub ids: Vec<SymbolId>,
    pub frames: Vec<Frame<'a>>,
    pub directives: Vec<Directive<'a>>,
    /// The value of `@feat.00`, in which a compiler states what the code is ready for.
    pub features: u32,
    /// Whether it is a member of an import library in the long form.
    pub is_import: bool,
    /// Whether any section is part of a hook list, such as `.ctors`. A later pass can then skip the other objects.
    pub has_hook_lists: bool,
    /// Whether it is marked as constant-time.
    pub is_constant_time: bool,
    /// Whether the object was lowered from a neutral one, in this link or earlier, and the imports that it states.
    pub is_neutral: bool,
    pub imports: Vec<neutral::Import>,
}

/// What a relocation finds in a row of the symbol table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Nothing,
    /// An index into `externals` and `ids`.
    Global(u32),
    Local {
        atom: u32,
        value: u32,
    },
    Absolute(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum External {
    Undefined,
    /// `leads` says that this symbol is the leader of its section's COMDAT.
    Defined {
        atom: u32,
        value: u32,
        leads: bool,
    },
    /// A section's name, standing in for the leader of a COMDAT that has none. GNU as writes such COMDATs.
    Signature {
        atom: u32,
    },
    Absolute(u32),
    Common {
        size: u32,
    },
    /// A weak external: it stands for the symbol in the row `default`, unless something defines its name.
    Weak {
        default: u32,
    },
}

impl<'a> Object<'a> {
    pub fn open(file: File<'a>, sort: Sort, opener: &Opener<'a>) -> Result<(Self, Mentions<'a>)> {
        let table = Table::parse(file.bytes, sort).map_err(|problem| damaged(file, problem))?;
        let mut object = Self { file, table, entries: vec![Entry::Nothing; table.len()], ..Self::default() };
        object.atoms.reserve_exact(table.headers.len());
        for header in table.headers.iter().filter(|header| header.name == record::SECTION.as_bytes()) {
            let bytes = header.coff_data(file.bytes).map_err(|()| damaged(file, "a section lies outside it"))?;
            let Record { imports, exports, .. } = Record::decode(file, bytes, opener.target)?;
            object.imports.extend(imports);
            object.directives.extend(exports.into_iter().map(|export| Directive::Export((export, None))));
            object.is_neutral = true;
        }
        let mut export_table = None;
        for header in table.headers {
            let atom = opener.section(&object, header)?;
            if atom.class == Class::Directives {
                object.directives.extend(directives::parse(file, atom.bytes, opener.store)?);
            } else if atom.name == EXPORTS {
                export_table = Some(object.atoms.len());
            }
            object.is_import |= atom.name == b".idata$5" && file.member.is_some();
            object.is_constant_time |= atom.name == constant_time::MARK.as_bytes();
            object.has_hook_lists |= List::of(atom.name).is_some();
            object.atoms.push(atom);
        }
        let mentions = object.read_symbols(opener)?;
        for index in 0..object.atoms.len() {
            unwind::divide(&mut object, index, opener.machine.arch)?;
        }
        if let Some(index) = export_table
            && let Some(directives) = export_table::directives(&object, index)
        {
            object.directives.extend(directives);
            object.atoms[index].state = State::Discarded;
        }
        Ok((object, mentions))
    }

    fn read_symbols(&mut self, opener: &Opener<'a>) -> Result<Mentions<'a>> {
        let (mut mentions, mut weak) = (Mentions::default(), Vec::new());
        for row in self.table.rows() {
            self.entries[row.index] = match row.class {
                pe::IMAGE_SYM_CLASS_EXTERNAL => self.external(&row, opener, &mut mentions)?,
                // A weak external's role depends on its default, which may lie in a later row.
                pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL => {
                    weak.push(row);
                    Entry::Nothing
                }
                _ => self.local(&row)?,
            };
        }
        for row in weak {
            let stated = number::<4>(row.aux, 0).filter(|&default| (default as usize) < self.entries.len());
            let default = stated.ok_or_else(|| damaged(self.file, "a weak external has no default"))?;
            let role = match self.own_entry(default) {
                _ if number::<4>(row.aux, 4) == Some(pe::IMAGE_WEAK_EXTERN_SEARCH_LIBRARY.0) => Role::Needs,
                Entry::Absolute(_) => Role::Mentions,
                _ => Role::Provides,
            };
            if role == Role::Provides {
                self.check_definition(self.name(&row)?)?;
            }
            self.entries[row.index] = self.mention(self.name(&row)?, External::Weak { default }, role, &mut mentions);
        }
        self.sign_leaderless(&mut mentions, opener.is_mingw);
        Ok(mentions)
    }

    fn name(&self, row: &Row<'a>) -> Result<&'a [u8]> {
        self.table.name(row).ok_or_else(|| damaged(self.file, "a symbol's name is out of place"))
    }

    fn mention(&mut self, name: &'a [u8], external: External, role: Role, mentions: &mut Mentions<'a>) -> Entry {
        self.externals.push(external);
        Entry::Global(mentions.push(name, role) as u32)
    }

    fn external(&mut self, row: &Row<'a>, opener: &Opener<'a>, mentions: &mut Mentions<'a>) -> Result<Entry> {
        let mut name = self.name(row)?;
        // A weak external's default is global only because COFF demands that. Two objects may well choose the same name
        // for one, so it is treated as local.
        let is_stand_in = self.is_neutral && name.starts_with(directives::WEAK_EXPORT.as_bytes());
        if (name.starts_with(b".weak.") || is_stand_in) && row.section != 0 {
            return self.local(row);
        }
        let (external, role) = match self.home(row)? {
            Entry::Local { atom, value } => {
                let home = &mut self.atoms[atom as usize];
                let leads = home.selection.0 != 0 && !std::mem::replace(&mut home.has_leader, true);
                let gives_way = home.selection.0 != 0 && home.selection != pe::IMAGE_COMDAT_SELECT_NODUPLICATES;
                (External::Defined { atom, value, leads }, if gives_way { Role::DefinesWeakly } else { Role::Defines })
            }
            Entry::Absolute(value) => (External::Absolute(value), Role::Defines),
            _ if name == b"__gnu_lto_slim" => return Err(only_lto(self.file, "without -flto")),
            _ if row.value != 0 => (External::Common { size: row.value }, Role::Common),
            _ => {
                name = opener.wraps.get(name).copied().unwrap_or(name);
                (External::Undefined, Role::Needs)
            }
        };
        if role.is_definition() {
            self.check_definition(name)?;
        }
        Ok(self.mention(name, external, role, mentions))
    }

    fn check_definition(&mut self, name: &[u8]) -> Result<()> {
        // An import library's descriptor members start and end the import tables. The link makes those parts itself, so
        // the members' `.idata` is discarded.
        if name.starts_with(b"__IMPORT_DESCRIPTOR_")
            || name.starts_with(b"__NULL_IMPORT_DESCRIPTOR")
            || name.ends_with(b"_NULL_THUNK_DATA")
        {
            let tables = self.atoms.iter_mut().filter(|atom| atom.stem() == b".idata");
            tables.for_each(|atom| atom.state = State::Discarded);
        }
        if constant_time::may_be_reserved(name) { constant_time::refuse_global(self.file, name) } else { Ok(()) }
    }

    #[inline]
    fn home(&self, row: &Row<'_>) -> Result<Entry> {
        match row.section {
            -1 => Ok(Entry::Absolute(row.value)),
            ..=0 => Ok(Entry::Nothing),
            section if section as usize > self.atoms.len() => Err(damaged(self.file, "a symbol is in no section")),
            section => Ok(Entry::Local { atom: section as u32 - 1, value: row.value }),
        }
    }

    #[inline]
    fn local(&mut self, row: &Row<'a>) -> Result<Entry> {
        let entry = self.home(row)?;
        match entry {
            Entry::Local { atom, .. } if row.is_section() => self.read_comdat(row, atom)?,
            Entry::Absolute(value) if self.name(row)? == b"@feat.00" => self.features = value,
            Entry::Absolute(value) => {
                self.is_constant_time |= constant_time::is_mark(self.file, self.name(row)?, Some(value.into()))?
            }
            // `strip` may leave a section's symbol without its auxiliary row.
            Entry::Local { atom, .. } if self.atoms[atom as usize].class == Class::Skipped => {}
            Entry::Local { .. } if constant_time::may_be_reserved(self.table.name_start(row)) => {
                constant_time::is_mark(self.file, self.name(row)?, None)?;
            }
            _ => {}
        }
        Ok(entry)
    }

    fn read_comdat(&mut self, row: &Row<'_>, index: u32) -> Result<()> {
        let atom = self.atoms[index as usize];
        let is_new = atom.is(pe::IMAGE_SCN_LNK_COMDAT) && atom.selection.0 == 0;
        let Some((selection, leader)) = self.table.comdat(row).filter(|_| is_new) else { return Ok(()) };
        let atom = &mut self.atoms[index as usize];
        atom.selection = selection;
        if selection == pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE {
            (atom.hold, atom.has_leader) = (Hold::Need, true);
            let leader = self.atoms.get_mut((leader as usize).wrapping_sub(1));
            let leader = leader.ok_or_else(|| damaged(self.file, "an associative section goes with no section"))?;
            let next = std::mem::replace(&mut leader.first_follower, index);
            self.atoms[index as usize].next_follower = next;
        }
        Ok(())
    }

    /// GNU as writes no associative sections. It makes a function's companion sections COMDATs with no leader, so their
    /// section names serve as signatures. Unwind data needs none, since only its own function's entry refers to it.
    fn sign_leaderless(&mut self, mentions: &mut Mentions<'a>, is_mingw: bool) {
        for index in 0..self.atoms.len() {
            let atom = &mut self.atoms[index];
            if atom.selection != pe::IMAGE_COMDAT_SELECT_ANY || atom.has_leader {
                continue;
            }
            let (name, (stem, suffix)) = (atom.name, atom.split_name());
            if matches!(stem, b".xdata" | b".pdata" | b".gcc_except_table") {
                atom.hold = Hold::Need;
            } else if is_mingw && !suffix.is_empty() && !atom.is_ordinary() {
                self.mention(name, External::Signature { atom: index as u32 }, Role::Mentions, mentions);
            }
        }
    }

    /// Whether a mention is a weak reference: a weak external whose default is the constant 0.
    pub fn is_weak_reference(&self, external: External) -> bool {
        matches!(external, External::Weak { default } if self.entries[default as usize] == Entry::Absolute(0))
    }

    #[inline]
    pub fn entry(&self, relocation: &Relocation) -> Entry {
        self.entries.get(relocation.symbol_table_index.get(LE) as usize).copied().unwrap_or(Entry::Nothing)
    }

    /// What a row stands for within this object, whichever definition wins its name.
    #[inline]
    pub fn own_entry(&self, row: u32) -> Entry {
        match self.entries.get(row as usize).copied().unwrap_or(Entry::Nothing) {
            entry @ Entry::Global(mention) => match self.externals.get(mention as usize) {
                Some(&External::Defined { atom, value, .. }) => Entry::Local { atom, value },
                Some(&External::Absolute(value)) => Entry::Absolute(value),
                _ => entry,
            },
            entry => entry,
        }
    }

    #[inline]
    pub fn atom_id(&self, index: u32) -> AtomId {
        AtomId { object: self.id, index }
    }

    pub fn atoms(&self) -> impl Iterator<Item = (AtomId, &InputSection<'a>)> {
        self.atoms.iter().zip(0..).map(|(atom, index)| (self.atom_id(index), atom))
    }

    /// The relocations of the live sections that are loaded, each with its section.
    pub fn live_relocations(&self) -> impl Iterator<Item = (AtomId, &InputSection<'a>, &'a Relocation)> {
        let live = self.atoms().filter(|(_, atom)| atom.state == State::Live && atom.class == Class::Loaded);
        live.flat_map(|(id, atom)| atom.relocations.iter().map(move |relocation| (id, atom, relocation)))
    }

    /// For each mention: its index, what the object says of the name, and the name's id.
    pub fn globals(&self) -> impl Iterator<Item = (usize, External, SymbolId)> {
        self.externals.iter().zip(&self.ids).enumerate().map(|(index, (&external, &id))| (index, external, id))
    }

    pub fn followers(&self, atom: &InputSection<'_>) -> impl Iterator<Item = u32> {
        let listed = |index: u32| Some(index).filter(|&index| index != END);
        std::iter::successors(listed(atom.first_follower), move |&at| listed(self.atoms[at as usize].next_follower))
    }

    pub fn frames_of(&self, atom: &InputSection<'_>) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(self.frames.get(atom.first_frame as usize), |frame| self.frames.get(frame.next as usize))
    }

    /// Drops a section, and those that are associated with it.
    pub fn discard(&mut self, atom: u32) {
        let mut waiting = vec![atom];
        while let Some(index) = waiting.pop() {
            if std::mem::replace(&mut self.atoms[index as usize].state, State::Discarded) != State::Discarded {
                waiting.extend(self.followers(&self.atoms[index as usize]));
            }
        }
    }
}
