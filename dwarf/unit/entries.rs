//! Writes debugging entries straight into `.debug_info`.
//!
//! gimli's writer first builds a tree, at several allocations for each entry, and then recurses through it. Here an
//! entry costs only its bytes, and scopes may nest to any depth. Names are inline strings, so a link has none to merge
//! or relocate.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use gimli::SectionId;
use gimli::constants::{self as dw, DwAt, DwForm, DwTag};
use indexmap::IndexSet;

use crate::dwarf::output::{Output, Pending};
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::register::Machine;
use crate::model::object::scope::Location;
use crate::model::object::source::Language;

/// The kind of `DW_OP_WASM_location` whose operand is a global's index, in four bytes.
const RELOCATABLE_GLOBAL: u8 = 3;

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
    Expression(Expression),
}

/// An entry of the same unit that may not have been written yet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Later {
    Type(usize),
    Inlined(usize),
}

#[derive(Clone, Copy)]
pub enum Expression {
    Cfa,
    /// A location, and the size of the variable that lies there.
    Location(Location, u64),
    Global(SymbolId),
    /// A thread-local, and the size of its DTPOFF field.
    ThreadLocal(SymbolId, u8),
    /// A thread-local, with the wasm global that holds its block's address.
    FromGlobal(SymbolId, SymbolId),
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
pub struct Entries {
    machine: &'static Machine,
    pub info: Output,
    /// An abbreviation is a tag and whether there are children, then each attribute and its form.
    abbreviations: IndexSet<Vec<u16>, RandomState>,
    scratch: Vec<u16>,
    /// The references still to be filled in: each field's offset in `info`, and the entry that it names.
    pub references: Vec<(usize, Later)>,
    /// The language of the unit being written. A debugger reads a type by the rules of its unit's language, so only
    /// units of one language share types.
    pub language: Language,
    /// Where the types of earlier units lie.
    pub earlier_types: HashMap<(Language, usize), u32>,
}

impl Entries {
    pub fn new(machine: &'static Machine) -> Self {
        Self {
            machine,
            info: Output::new(SectionId::DebugInfo),
            abbreviations: IndexSet::default(),
            scratch: Vec::new(),
            references: Vec::new(),
            language: Language::default(),
            earlier_types: HashMap::default(),
        }
    }

    /// The attribute that gives an entry's type. DWARF says `void` by leaving it out.
    pub fn type_of(&self, ty: Option<TypeId>) -> (DwAt, Value<'static>) {
        let reference = |ty: TypeId| match self.earlier_types.get(&(self.language, ty.index())) {
            Some(&offset) => Value::EarlierEntry(offset),
            None => Value::Entry(Later::Type(ty.index())),
        };
        (dw::DW_AT_type, ty.map_or(Value::Absent, reference))
    }

    pub fn leaf(&mut self, tag: DwTag, attributes: &[(DwAt, Value<'_>)]) {
        self.entry(tag, false, attributes);
    }

    /// Writes an entry. The caller then writes its children, and calls `end`.
    pub fn entry(&mut self, tag: DwTag, has_children: bool, attributes: &[(DwAt, Value<'_>)]) {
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
            // gdb finds Ada's names only as GNAT spells them.
            Value::SourceName(name) if self.language == Language::Ada => {
                out.text(&name.to_ascii_lowercase().replace('.', "__"));
            }
            Value::Text(text) | Value::SourceName(text) => out.text(text),
            Value::Path(offset) => out.pending(4, Pending::Offset(SectionId::DebugLineStr), offset),
            Value::EarlierEntry(offset) => out.pending(4, Pending::Offset(SectionId::DebugInfo), offset),
            Value::Address(function, offset) => out.pending(word, Pending::Address(function), offset),
            Value::NoAddress => out.put(&[0; 8][..word.into()]),
            Value::Offset(section, offset) => out.pending(4, Pending::Offset(section), offset),
            Value::Entry(later) => self.references.push((out.reserve(), later)),
            Value::Expression(expression) => expression.write(self.machine, out),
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

impl Expression {
    /// Writes the expression's length, and then the expression.
    pub fn write(self, machine: &Machine, out: &mut Output) {
        let start = out.bytes.len();
        out.byte(0);
        match self {
            Self::Cfa => out.byte(dw::DW_OP_call_frame_cfa.0),
            Self::Location(location, size) => write_location(location, size, machine, out),
            Self::Global(variable) => {
                out.byte(dw::DW_OP_addr.0);
                out.pending(machine.word, Pending::Address(variable), 0);
            }
            Self::ThreadLocal(variable, size) => {
                out.byte(if size == 4 { dw::DW_OP_const4u } else { dw::DW_OP_const8u }.0);
                out.pending(size, Pending::Dtpoff(variable), 0);
                out.byte(dw::DW_OP_form_tls_address.0);
            }
            Self::FromGlobal(variable, base) => {
                out.put(&[dw::DW_OP_WASM_location.0, RELOCATABLE_GLOBAL]);
                out.pending(4, Pending::Address(base), 0);
                out.byte(dw::DW_OP_addr.0);
                out.pending(machine.word, Pending::Dtpoff(variable), 0);
                out.byte(dw::DW_OP_plus.0);
            }
        }
        // Every expression is under 128 bytes, so its ULEB128 length takes one byte.
        out.bytes[start] = (out.bytes.len() - start - 1) as u8;
    }
}

fn write_location(location: Location, size: u64, machine: &Machine, out: &mut Output) {
    let mut register = |short: dw::DwOp, long: dw::DwOp, number: u8| match number {
        ..32 => out.byte(short.0 + number),
        _ => out.put(&[long.0, number]),
    };
    match location {
        Location::Register(holder) => register(dw::DW_OP_reg0, dw::DW_OP_regx, holder.dwarf()),
        Location::Memory { register: base, offset } => {
            register(dw::DW_OP_breg0, dw::DW_OP_bregx, base.dwarf());
            out.signed(offset);
        }
        Location::Stack(offset) => {
            register(dw::DW_OP_breg0, dw::DW_OP_bregx, machine.stack_pointer);
            out.signed(offset);
        }
        Location::Cfa(offset) => {
            out.byte(dw::DW_OP_fbreg.0);
            out.signed(offset);
        }
        Location::Local(local) | Location::LocalMemory { local, .. } => {
            out.put(&[dw::DW_OP_WASM_location.0, 0]);
            out.unsigned(local);
            if let Location::LocalMemory { offset, .. } = location {
                out.byte(dw::DW_OP_plus_uconst.0);
                out.unsigned(offset);
            } else {
                out.byte(dw::DW_OP_stack_value.0);
            }
        }
        // Values on DWARF's stack are address-sized and debuggers zero-extend them, so a wider constant is given as
        // bytes.
        Location::Constant(value) if size > machine.word.into() => {
            out.byte(dw::DW_OP_implicit_value.0);
            out.unsigned(size);
            let bytes = value.to_le_bytes().into_iter().chain(std::iter::repeat((value >> 63) as u8));
            out.bytes.extend(bytes.take(size as usize));
        }
        Location::Constant(value) => {
            out.byte(dw::DW_OP_consts.0);
            out.signed(value);
            out.byte(dw::DW_OP_stack_value.0);
        }
    }
}
