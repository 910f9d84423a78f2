//! A neutral object's lines, functions, variables and types as DWARF 5, for any format.
//!
//! Debuggers find a line table only through a unit and a subprogram, so lines alone are enough to get both.

mod definitions;
mod entries;
mod kept;
mod lists;
mod types;

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use gimli::SectionId;
use gimli::constants as dw;
use indexmap::IndexSet;

use self::entries::{Entries, Later, Value};
use self::kept::Kept;
use self::lists::Lists;
use super::line::Program;
use super::output::{Output, Pending};
use super::paths::Paths;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;
use crate::model::object::source::{Language, Position, Unit};
use crate::model::object::symbol::SymbolKind;
use crate::model::target::Arch;

/// What differs between formats.
#[derive(Clone, Copy)]
pub struct Conventions {
    pub thread_locals: ThreadLocals,
    /// Whether each unit gets a `DW_AT_addr_base` and an empty `.debug_addr`. dsymutil rewrites range lists to use that
    /// table, but does not add the attribute.
    pub address_table: bool,
}

impl Conventions {
    /// Whether the format is Mach-O, the only one that sets `address_table`.
    fn is_apple(self) -> bool {
        self.address_table
    }

    /// Whether neither gdb nor elfutils reads the format.
    fn has_only_lldb(self, arch: Arch) -> bool {
        self.is_apple() || arch == Arch::Wasm32
    }
}

/// How a debugger finds a thread-local.
#[derive(Clone, Copy)]
pub enum ThreadLocals {
    /// The variable gets no `DW_AT_location`, and gdb goes by its symbol.
    Unlocated,
    /// By a `Pending::Dtpoff` of this size.
    Offset(u8),
    /// By a `Pending::Dtpoff` that is added to the value of this wasm global.
    FromGlobal(SymbolId),
}

/// The `.debug_*` sections of an object that has passed `check_whole`; none if it says nothing of its source.
///
/// The definitions in sections that a link drops leave no trace. `is_kept` takes a section's index.
pub fn describe(object: &Object, conventions: Conventions, is_kept: &dyn Fn(usize) -> bool) -> Result<Vec<Output>> {
    let Some(kept) = Kept::find(object, is_kept) else { return Ok(Vec::new()) };
    let implied = [kept.implied_unit(object)];
    let units = if object.units.is_empty() { &implied[..] } else { &object.units };
    let machine = Machine::of(object.arch());
    let (mut entries, mut lists, mut paths) = (Entries::new(machine), Lists::new(machine), Paths::new(&object.sources));
    let (mut lines, mut index) = (Output::new(SectionId::DebugLine), Output::new(SectionId::DebugAranges));
    // elfutils finds an address's unit only through `.debug_aranges`.
    let is_indexed = !conventions.has_only_lldb(object.arch());
    let mut unused_types = &kept.unused_types[..];
    for (unit, members) in &kept.units {
        let unit = &units[*unit];
        if is_indexed {
            lists::index_unit(entries.info.position(), code(object, members), machine.word, &mut index);
        }
        let writer = Writer {
            object,
            conventions,
            entries: &mut entries,
            lists: &mut lists,
            program: Program::new(&unit.name, machine.word),
            inlined: IndexSet::default(),
        };
        writer.unit(unit, members, std::mem::take(&mut unused_types), &mut paths, &mut lines);
    }
    let empty_table = || Output { bytes: vec![4, 0, 0, 0, 5, 0, machine.word, 0], ..Output::new(SectionId::DebugAddr) };
    let addresses = conventions.address_table.then(empty_table);
    let all = entries.finish().into_iter().chain([lines, paths.finish(), index]).chain(lists.finish()).chain(addresses);
    all.filter(|output| !output.bytes.is_empty()).map(Output::checked).collect()
}

/// The functions among a unit's definitions, each with all of its code.
fn code(object: &Object, members: &[SymbolId]) -> impl Iterator<Item = (SymbolId, Range<u32>)> {
    let functions = members.iter().filter(|&&id| object.symbol(id).kind == SymbolKind::Function);
    functions.map(|&id| (id, 0..object.symbol(id).size() as u32))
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

impl<'a> Writer<'a, '_> {
    /// Writes the unit and its `members`, with `types` and each type that the members use and no earlier unit holds.
    fn unit(
        mut self,
        unit: &'a Unit,
        members: &[SymbolId],
        types: &[usize],
        paths: &mut Paths<'a>,
        lines: &mut Output,
    ) {
        let object = self.object;
        let start = self.entries.info.reserve();
        self.entries.info.put(&[5, 0, dw::DW_UT_compile.0, Machine::of(object.arch()).word]);
        self.entries.info.pending(4, Pending::Offset(SectionId::DebugAbbrev), 0);
        self.entries.language = readable(unit.language, self.conventions.has_only_lldb(object.arch()));

        let mut code = code(object, members).peekable();
        let base = if code.peek().is_some() { Value::NoAddress } else { Value::Absent };
        let ranges = if code.peek().is_some() { self.lists.ranges(code) } else { Value::Absent };
        let addresses =
            if self.conventions.address_table { Value::Offset(SectionId::DebugAddr, 8) } else { Value::Absent };
        // binutils would take an empty directory for the root.
        let directory = if unit.directory.is_empty() { "." } else { &unit.directory };
        // ld64 reads the name and the directory for its debug map, and does not know `.debug_line_str`.
        let mut path =
            |path| if self.conventions.is_apple() { Value::Text(path) } else { Value::Path(paths.offset(path)) };
        let attributes = [
            (dw::DW_AT_producer, Value::name(&unit.producer)),
            (dw::DW_AT_language, Value::Number(language(self.entries.language).0.into())),
            (dw::DW_AT_name, path(&unit.name)),
            (dw::DW_AT_comp_dir, path(directory)),
            (dw::DW_AT_stmt_list, Value::Offset(SectionId::DebugLine, lines.position())),
            (dw::DW_AT_low_pc, base),
            (dw::DW_AT_ranges, ranges),
            (dw::DW_AT_addr_base, addresses),
        ];
        let has_children = !members.is_empty() || !types.is_empty();
        self.entries.entry(dw::DW_TAG_compile_unit, has_children, &attributes);
        members.iter().for_each(|&id| self.definition(id));
        self.settle_references(start, types);
        self.entries.end(has_children);
        self.entries.info.close(start);
        self.program.write(directory, paths, lines);
    }

    /// Writes `types` and each entry that is referred to, and fills in the references.
    fn settle_references(&mut self, unit_start: usize, types: &[usize]) {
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
        types.iter().for_each(|&index| _ = offset_of(self, Later::Type(index)));
        while let Some((field, later)) = self.entries.references.pop() {
            let offset = offset_of(self, later);
            self.entries.info.patch(field, offset);
        }
        let Entries { language, earlier_types, .. } = self.entries;
        for (later, offset) in offsets {
            if let Later::Type(index) = later {
                earlier_types.insert((*language, index), offset.wrapping_add(unit_start as u32));
            }
        }
    }
}

/// The language to state in `DW_AT_language`. lldb finds nothing in a unit whose language it does not know, so such a
/// language is stated as C, unless gdb knows the language and reads the format.
fn readable(language: Language, has_only_lldb: bool) -> Language {
    match language {
        Language::Swift | Language::Zig => Language::C,
        Language::Ada | Language::Fortran | Language::Go if has_only_lldb => Language::C,
        _ => language,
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
