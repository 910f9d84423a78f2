//! Writes debugging entries straight into `.debug_info`.
//!
//! gimli's writer first builds a tree, at several allocations for each entry, and then recurses through it. Here an
//! entry costs only its bytes, and scopes may nest to any depth. Names are inline strings, so a link has none to merge
//! or relocate.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use gimli::SectionId;
use gimli::constants::{self as dw, DwAt, DwForm, DwLang, DwTag};
use indexmap::IndexSet;

use super::expressions::{Context, Expression};
use super::references::{Field, Later, Reference};
use crate::dwarf::codes::convention_code;
use crate::dwarf::output::{Output, Pending};
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::register::Machine;
use crate::model::object::types::Convention;

pub type Attribute<'a> = (DwAt, Value<'a>);

#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// The entry goes without this attribute.
    Absent,
    Present,
    Number(u64),
    Signed(i64),
    /// A length of code, in bytes.
    Length(u32),
    Text(&'a str),
    /// What the source calls a function or a variable.
    SourceName(&'a str),
    /// An offset into `.debug_line_str`.
    Path(u32),
    /// An offset into a function.
    Address(SymbolId, u32),
    NoAddress,
    Offset(SectionId, u32),
    Entry(Later),
    /// An entry of an earlier unit, by its offset in the section.
    EarlierEntry(u32),
    Expression(Expression<'a>),
}

impl<'a> Value<'a> {
    pub fn flag(set: bool) -> Self {
        if set { Self::Present } else { Self::Absent }
    }

    /// A name attribute, left out if the name is empty.
    pub fn name(name: &'a str) -> Self {
        if name.is_empty() { Self::Absent } else { Self::Text(name) }
    }

    /// A file, line, column or bit count, left out if it is 0.
    pub fn counted(number: u32) -> Self {
        if number == 0 { Self::Absent } else { Self::Number(number.into()) }
    }

    pub fn convention(convention: Option<Convention>) -> Self {
        convention.map_or(Self::Absent, |it| Self::Number(convention_code(it).0.into()))
    }

    fn form(&self) -> Option<DwForm> {
        Some(match self {
            Self::Absent => return None,
            Self::Present => dw::DW_FORM_flag_present,
            Self::Number(_) => dw::DW_FORM_udata,
            Self::Signed(_) => dw::DW_FORM_sdata,
            Self::Length(_) => dw::DW_FORM_data4,
            Self::Text(_) | Self::SourceName(_) => dw::DW_FORM_string,
            Self::Path(_) => dw::DW_FORM_line_strp,
            Self::EarlierEntry(_) => dw::DW_FORM_ref_addr,
            Self::Address(..) | Self::NoAddress => dw::DW_FORM_addr,
            Self::Offset(..) => dw::DW_FORM_sec_offset,
            Self::Entry(_) => dw::DW_FORM_ref4,
            Self::Expression(_) => dw::DW_FORM_exprloc,
        })
    }
}

/// The entries of all of an object's units, which share one table of abbreviations.
pub struct Entries<'a> {
    machine: &'static Machine,
    pub info: Output,
    /// An abbreviation is a tag and whether there are children, then each attribute and its form.
    abbreviations: IndexSet<Vec<u16>, RandomState>,
    scratch: Vec<u16>,
    pub context: Context<'a>,
    /// The language of the unit being written. A debugger reads a type by the rules of its unit's language, so only
    /// units of one language share types.
    pub language: DwLang,
    /// Whether the unit's functions and variables are named as GNAT names them.
    pub spells_as_gnat: bool,
    /// Where the unit's entries lie in the section, for those that others may name.
    pub placed: HashMap<Later, u32>,
    /// The same for the types of earlier units, and for their members.
    earlier: HashMap<(DwLang, Later), u32>,
}

impl<'a> Entries<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            machine: Machine::of(context.object.arch()),
            info: Output::new(SectionId::DebugInfo),
            abbreviations: IndexSet::default(),
            scratch: Vec::new(),
            context,
            language: dw::DW_LANG_C11,
            spells_as_gnat: false,
            placed: HashMap::default(),
            earlier: HashMap::default(),
        }
    }

    /// Says that the next entry is this one.
    pub fn place(&mut self, entry: Later) {
        self.placed.insert(entry, self.info.position());
    }

    /// Leaves the unit's types for later units to share.
    pub fn end_unit(&mut self) {
        let shared = self.placed.drain().filter(|(entry, _)| matches!(entry, Later::Type(_) | Later::Member(..)));
        self.earlier.extend(shared.map(|(entry, offset)| ((self.language, entry), offset)));
    }

    pub fn reference(&self, entry: Later) -> Value<'static> {
        self.earlier.get(&(self.language, entry)).map_or(Value::Entry(entry), |&offset| Value::EarlierEntry(offset))
    }

    /// The attribute that gives an entry's type. DWARF says `void` by leaving it out.
    pub fn type_of(&self, ty: Option<TypeId>) -> Attribute<'static> {
        (dw::DW_AT_type, ty.map_or(Value::Absent, |ty| self.reference(Later::Type(ty.index()))))
    }

    pub fn leaf(&mut self, tag: DwTag, attributes: &[Attribute<'_>]) {
        self.entry(tag, false, attributes);
    }

    /// Writes an entry. The caller then writes its children, and calls `end`.
    pub fn entry(&mut self, tag: DwTag, has_children: bool, attributes: &[Attribute<'_>]) {
        self.scratch.clear();
        self.scratch.extend([tag.0, has_children.into()]);
        for (name, value) in attributes {
            if let Some(form) = value.form() {
                self.scratch.extend([name.0, form.0]);
            }
        }
        let known = self.abbreviations.get_index_of(&self.scratch);
        let index = known.unwrap_or_else(|| self.abbreviations.insert_full(self.scratch.clone()).0);
        self.info.unsigned(index as u64 + 1);
        attributes.iter().for_each(|&(_, value)| self.value(value));
    }

    /// Ends an entry's children, if it has any.
    pub fn end(&mut self, has_children: bool) {
        self.info.bytes.extend(has_children.then_some(0));
    }

    fn value(&mut self, value: Value<'_>) {
        let (out, word) = (&mut self.info, self.machine.word);
        match value {
            Value::Absent | Value::Present => {}
            Value::Number(number) => out.unsigned(number),
            Value::Signed(number) => out.signed(number),
            Value::Length(length) => out.put(&length.to_le_bytes()),
            Value::SourceName(name) if self.spells_as_gnat => {
                out.text(&name.to_ascii_lowercase().replace('.', "__"));
            }
            Value::Text(text) | Value::SourceName(text) => out.text(text),
            Value::Path(offset) => out.pending(4, Pending::Offset(SectionId::DebugLineStr), offset),
            Value::EarlierEntry(offset) => out.pending(4, Pending::Offset(SectionId::DebugInfo), offset),
            Value::Address(function, offset) => out.pending(word, Pending::Address(function), offset),
            Value::NoAddress => out.put(&[0; 8][..word.into()]),
            Value::Offset(section, offset) => out.pending(4, Pending::Offset(section), offset),
            Value::Entry(entry) => {
                self.context.references.push(Reference {
                    is_in_list: false,
                    field: Field::Fixed(out.reserve()),
                    entry,
                });
            }
            Value::Expression(expression) => self.context.write(expression, out),
        }
    }

    /// `.debug_info` and `.debug_abbrev`.
    pub fn finish(self) -> [Output; 2] {
        let mut table = Output::new(SectionId::DebugAbbrev);
        for (code, abbreviation) in (1u64..).zip(&self.abbreviations) {
            table.unsigned(code);
            abbreviation.iter().for_each(|&number| table.unsigned(number));
            table.put(&[0, 0]);
        }
        table.byte(0);
        [self.info, table]
    }
}
