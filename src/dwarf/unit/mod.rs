//! A neutral object's lines, functions, variables and types as DWARF 5, for any format.
//!
//! Debuggers find a line table only through a unit and a subprogram, so lines alone are enough to get both.

mod definitions;
mod entries;
mod lists;
mod types;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use gimli::SectionId;
use gimli::constants as dw;
use indexmap::IndexSet;

use self::entries::{Entries, Later, Value};
use self::lists::Lists;
use super::line::Program;
use super::output::{Output, Pending};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;
use crate::model::object::source::{Language, Position, Unit};
use crate::model::object::symbol::{Symbol, SymbolKind};

/// What differs between formats.
#[derive(Clone, Copy)]
pub struct Conventions {
    pub thread_locals: ThreadLocals,
    /// Whether each unit names a table of addresses, though it uses none. dsymutil rewrites lists of ranges to use
    /// one, and does not add the attribute.
    pub address_table: bool,
}

/// How a debugger finds a thread-local.
#[derive(Clone, Copy)]
pub enum ThreadLocals {
    /// It gets no location, and gdb goes by its symbol.
    Unlocated,
    /// By a `Pending::ThreadOffset` of this size.
    Offset(u8),
    /// By such an offset from what this wasm global holds.
    FromGlobal(SymbolId),
}

/// The `.debug_*` sections of an object that has passed `check_whole`; none if it says nothing of its source.
pub fn describe(object: &Object, conventions: Conventions) -> Result<Vec<Output>> {
    let mut members = vec![Vec::new(); object.units.len().max(1)];
    for (id, symbol) in object.symbols().filter(|(_, symbol)| is_described(symbol)) {
        let unit = symbol.description.as_ref().and_then(|description| description.unit);
        members[unit.map_or(0, |unit| unit.index())].push(id);
    }
    if object.types.is_empty() && members.iter().all(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let implied = [implied_unit(object, &members[0])];
    let units = if object.units.is_empty() { &implied[..] } else { &object.units };
    let machine = Machine::of(object.arch());
    let (mut entries, mut lists, mut lines) =
        (Entries::new(machine), Lists::new(machine), Output::new(SectionId::DebugLine));
    for (index, (unit, members)) in units.iter().zip(&members).enumerate() {
        let program = Program::new(&unit.name, machine.word);
        let writer = Writer {
            object,
            conventions,
            entries: &mut entries,
            lists: &mut lists,
            program,
            inlined: IndexSet::default(),
        };
        // The first unit has every type, so that a debugger can cast to one that nothing uses.
        writer.unit(unit, members, if index == 0 { object.types.len() } else { 0 }, &mut lines);
    }
    let empty_table = || Output { bytes: vec![4, 0, 0, 0, 5, 0, machine.word, 0], ..Output::new(SectionId::DebugAddr) };
    let addresses = conventions.address_table.then(empty_table);
    entries.finish().into_iter().chain([lines]).chain(lists.finish()).chain(addresses).map(Output::checked).collect()
}

fn is_described(symbol: &Symbol) -> bool {
    symbol.description.is_some() || symbol.lines.iter().any(|lines| !lines.rows.is_empty())
}

fn implied_unit(object: &Object, members: &[SymbolId]) -> Unit {
    let mut files = members.iter().filter_map(|&id| definitions::declaration(object.symbol(id)));
    Unit::new(files.next().map_or("<generated>", |(file, _)| file))
}

/// Writes one unit.
struct Writer<'a, 'w> {
    object: &'a Object,
    conventions: Conventions,
    entries: &'w mut Entries,
    lists: &'w mut Lists,
    program: Program<'a>,
    /// The functions of which the unit has inlined calls.
    inlined: IndexSet<(&'a str, &'a Position), RandomState>,
}

impl Writer<'_, '_> {
    fn unit(mut self, unit: &Unit, members: &[SymbolId], types: usize, lines: &mut Output) {
        let object = self.object;
        let start = self.entries.info.reserve();
        self.entries.info.put(&[5, 0, dw::DW_UT_compile.0, Machine::of(object.arch()).word]);
        self.entries.info.pending(4, Pending::Offset(SectionId::DebugAbbrev), 0);

        let functions = members.iter().filter(|&&id| object.symbol(id).kind == SymbolKind::Function);
        let mut code = functions.map(|&id| (id, 0..object.symbol(id).size() as u32)).peekable();
        let (base, ranges) = if code.peek().is_some() {
            (Value::NoAddress, self.lists.ranges(code))
        } else {
            (Value::Absent, Value::Absent)
        };
        let addresses =
            if self.conventions.address_table { Value::Offset(SectionId::DebugAddr, 8) } else { Value::Absent };
        // binutils would take an empty directory for the root.
        let directory = if unit.directory.is_empty() { "." } else { &unit.directory };
        let attributes = [
            (dw::DW_AT_producer, Value::name(&unit.producer)),
            (dw::DW_AT_language, Value::Number(language(unit.language).0.into())),
            (dw::DW_AT_name, Value::Text(&unit.name)),
            (dw::DW_AT_comp_dir, Value::Text(directory)),
            (dw::DW_AT_stmt_list, Value::Offset(SectionId::DebugLine, lines.position())),
            (dw::DW_AT_low_pc, base),
            (dw::DW_AT_ranges, ranges),
            (dw::DW_AT_addr_base, addresses),
        ];
        let has_children = !members.is_empty() || types > 0;
        self.entries.entry(dw::DW_TAG_compile_unit, has_children, &attributes);
        members.iter().for_each(|&id| self.definition(id));
        self.settle_references(start, types);
        if has_children {
            self.entries.end();
        }
        self.entries.info.close(start);
        self.program.write(directory, &object.sources, lines);
    }

    /// Writes the first `types` types and each entry that is referred to, and fills in the references.
    fn settle_references(&mut self, unit_start: usize, types: usize) {
        let mut offsets = HashMap::default();
        let mut offset_of = |writer: &mut Self, later| {
            *offsets.entry(later).or_insert_with(|| {
                let offset = writer.entries.info.bytes.len() - unit_start;
                match later {
                    Later::Type(index) => types::write(writer.object, index, writer.entries),
                    Later::Inlined(index) => writer.inlined_function(index),
                }
                offset as u32
            })
        };
        (0..types).for_each(|index| _ = offset_of(self, Later::Type(index)));
        while let Some((field, later)) = self.entries.references.pop() {
            let offset = offset_of(self, later);
            self.entries.info.patch(field, offset);
        }
    }
}

fn language(language: Language) -> dw::DwLang {
    match language {
        Language::C => dw::DW_LANG_C11,
        Language::Cpp => dw::DW_LANG_C_plus_plus_14,
        Language::ObjectiveC => dw::DW_LANG_ObjC,
        Language::Ada => dw::DW_LANG_Ada95,
        Language::D => dw::DW_LANG_D,
        Language::Fortran => dw::DW_LANG_Fortran08,
        Language::Go => dw::DW_LANG_Go,
        Language::Pascal => dw::DW_LANG_Pascal83,
        Language::Rust => dw::DW_LANG_Rust,
        Language::Swift => dw::DW_LANG_Swift,
        Language::Zig => dw::DW_LANG_Zig,
    }
}
