//! A neutral object's lines, functions, variables and types as DWARF 5, for any format.
//!
//! Debuggers find a line table only through a unit and a subprogram, so lines alone are enough to get both.

mod conventions;
mod definitions;
mod entries;
mod expressions;
mod lists;
mod records;
mod references;
mod types;

use std::ops::Range;

use foldhash::fast::RandomState;
use gimli::SectionId;
use gimli::constants as dw;
use indexmap::{IndexMap, IndexSet};

pub use self::conventions::{Conventions, ThreadLocals};
use self::conventions::{is_ada_to_gdb, stated_language};
use self::entries::{Entries, Value};
use self::expressions::Context;
use self::lists::Lists;
use self::references::{Later, Reference};
use super::codes::encoding_code;
use super::line::Program;
use super::output::{Output, Pending};
use super::paths::Paths;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::body::Body;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::kept::{self, Kept};
use crate::model::object::position::Position;
use crate::model::object::register::Machine;
use crate::model::object::scope::Inlined;
use crate::model::object::source::Unit;
use crate::model::object::symbol::SymbolKind;

/// The `.debug_*` sections of an object that has passed `check_whole`; none if it says nothing of its source.
///
/// The definitions in sections that a link drops leave no trace. `is_kept` takes a section's index.
pub fn describe(object: &Object, conventions: Conventions, is_kept: &dyn Fn(usize) -> bool) -> Result<Vec<Output>> {
    let Some(kept) = Kept::find(object, is_kept) else { return Ok(Vec::new()) };
    let implied = [kept.implied_unit(object)];
    let units = if object.units.is_empty() { &implied[..] } else { &object.units };
    let machine = Machine::of(object.arch());
    let context = Context { object, conventions, function: None, base_is_cfa: true, references: Vec::new() };
    let (mut entries, mut lists, mut paths) = (Entries::new(context), Lists::new(machine), Paths::new(&object.sources));
    let (mut lines, mut index) = (Output::new(SectionId::DebugLine), Output::new(SectionId::DebugAranges));
    let mut unused_types = &kept.unused_types[..];
    for (unit, members) in &kept.units {
        let unit = &units[*unit];
        let mut writer = Writer {
            object,
            kept: &kept,
            entries: &mut entries,
            lists: &mut lists,
            program: Program::new(unit, machine.word),
            namespaces: Vec::new(),
            inlined: IndexMap::default(),
            callees: IndexSet::default(),
        };
        let has_gnu_readers = !conventions.has_only_lldb(object.arch());
        let with_text = embeds_text(object, unit, members);
        let twin = (with_text && has_gnu_readers).then(|| writer.twin(unit, members));
        // elfutils finds an address's unit only through `.debug_aranges`.
        if has_gnu_readers {
            lists::index_unit(writer.entries.info.position(), code(object, members), machine.word, &mut index);
        }
        writer.unit(unit, members, std::mem::take(&mut unused_types), &mut paths, lines.position());
        writer.program.write(directory(unit), with_text, &mut paths, &mut lines);
        if let Some(fixup) = twin {
            writer.entries.info.fixups[fixup].addend = lines.position();
            writer.program.write(directory(unit), false, &mut paths, &mut lines);
        }
    }
    let empty_table = || Output { bytes: vec![4, 0, 0, 0, 5, 0, machine.word, 0], ..Output::new(SectionId::DebugAddr) };
    let addresses = conventions.address_table.then(empty_table);
    let all = entries.finish().into_iter().chain([lines, paths.finish(), index]).chain(lists.finish()).chain(addresses);
    all.filter(|output| !output.bytes.is_empty()).map(Output::checked).collect()
}

/// The functions among a unit's definitions, each with all of its code.
fn code(object: &Object, members: &[SymbolId]) -> impl Iterator<Item = (SymbolId, Range<u32>)> {
    let functions = members.iter().filter(|&&id| object.symbol(id).kind == SymbolKind::Function);
    functions.flat_map(|&id| Body::of(object, id).into_parts())
}

/// Whether the unit or its definitions come from a file whose text the object embeds.
fn embeds_text(object: &Object, unit: &Unit, members: &[SymbolId]) -> bool {
    if object.sources.is_empty() {
        return false;
    }
    let has_text = |file: &str| object.sources.contains_key(file);
    let symbols = code(object, members).map(|(id, _)| id).chain(members.iter().copied()).map(|id| object.symbol(id));
    has_text(&unit.name) || symbols.flat_map(kept::files).any(has_text)
}

/// binutils would take an empty directory for the root.
fn directory(unit: &Unit) -> &str {
    if unit.directory.is_empty() { "." } else { &unit.directory }
}

/// What an inlined call says of its function: its two names, its holder and index there, its result and its place.
type InlinedFunction<'a> = (&'a str, Option<&'a str>, Option<TypeId>, Option<u32>, Option<TypeId>, &'a Position);

/// Writes one unit.
struct Writer<'a, 'w> {
    object: &'a Object,
    kept: &'a Kept,
    entries: &'w mut Entries<'a>,
    lists: &'w mut Lists,
    program: Program<'a>,
    /// The namespaces whose entries are open, from the outermost.
    namespaces: Vec<usize>,
    /// The functions of which the unit has inlined calls, each with the first of those.
    inlined: IndexMap<InlinedFunction<'a>, &'a Inlined, RandomState>,
    /// The symbols that the unit's calls name.
    callees: IndexSet<&'a str, RandomState>,
}

impl<'a> Writer<'a, '_> {
    /// Starts a unit's header, and gives where that lies.
    fn header(&mut self, kind: dw::DwUt) -> usize {
        let start = self.entries.info.reserve();
        self.entries.info.put(&[5, 0, kind.0, Machine::of(self.object.arch()).word]);
        self.entries.info.pending(4, Pending::Offset(SectionId::DebugAbbrev), 0);
        start
    }

    /// binutils rejects a line table that holds source text. So a unit with one comes after a twin, whose table has the
    /// same rows and no text. The twin is a type unit, whose rows binutils reads and debuggers do not.
    ///
    /// Gives the index of the fix-up that is to name the twin's table.
    fn twin(&mut self, unit: &Unit, members: &[SymbolId]) -> usize {
        let start = self.header(dw::DW_UT_type);
        let mut signature = blake3::Hasher::new();
        members.iter().for_each(|&id| _ = signature.update(self.object.symbol(id).name.as_bytes()));
        self.entries.info.put(&signature.update(unit.name.as_bytes()).finalize().as_bytes()[..8]);
        let (type_offset, fixup) = (self.entries.info.reserve(), self.entries.info.fixups.len());
        self.entries.entry(
            dw::DW_TAG_type_unit,
            true,
            &[(dw::DW_AT_stmt_list, Value::Offset(SectionId::DebugLine, 0))],
        );
        let offset = self.entries.info.bytes.len() - start;
        self.entries.info.patch(type_offset, offset as u32);
        self.entries.leaf(dw::DW_TAG_unspecified_type, &[]);
        self.entries.end(true);
        self.entries.info.close(start);
        fixup
    }

    /// Writes the unit and its `members`, with `types` and each type that the members use and no earlier unit holds.
    fn unit(&mut self, unit: &'a Unit, members: &[SymbolId], types: &[usize], paths: &mut Paths<'a>, lines: u32) {
        let (object, conventions) = (self.object, self.entries.context.conventions);
        let start = self.header(dw::DW_UT_compile);
        self.entries.language = stated_language(unit.language);
        self.entries.spells_as_gnat = is_ada_to_gdb(unit) && !conventions.has_only_lldb(object.arch());

        let mut code = code(object, members).peekable();
        let base = if code.peek().is_some() { Value::NoAddress } else { Value::Absent };
        let ranges = if code.peek().is_some() { self.lists.ranges(code) } else { Value::Absent };
        let addresses = if conventions.address_table { Value::Offset(SectionId::DebugAddr, 8) } else { Value::Absent };
        // ld64 reads the name and the directory for its debug map, and does not know `.debug_line_str`.
        let mut path = |path| if conventions.is_apple() { Value::Text(path) } else { Value::Path(paths.offset(path)) };
        let attributes = [
            (dw::DW_AT_producer, Value::name(&unit.producer)),
            (dw::DW_AT_language, Value::Number(self.entries.language.0.into())),
            (dw::DW_AT_name, path(&unit.name)),
            (dw::DW_AT_comp_dir, path(directory(unit))),
            (dw::DW_AT_stmt_list, Value::Offset(SectionId::DebugLine, lines)),
            (dw::DW_AT_low_pc, base),
            (dw::DW_AT_ranges, ranges),
            (dw::DW_AT_addr_base, addresses),
        ];
        let has_children = !members.is_empty() || !types.is_empty() || !unit.variables.is_empty();
        self.entries.entry(dw::DW_TAG_compile_unit, has_children, &attributes);
        members.iter().for_each(|&id| self.definition(id));
        unit.variables.iter().for_each(|variable| self.global(variable));
        types.iter().for_each(|&index| _ = self.offset_of(Later::Type(index)));
        while let Some(Reference { is_in_list, field, entry }) = self.entries.context.references.pop() {
            let offset = self.offset_of(entry);
            field.fill(
                if is_in_list { &mut self.lists.locations } else { &mut self.entries.info },
                start as u32,
                offset,
            );
        }
        self.enter(None);
        self.entries.end(has_children);
        self.entries.info.close(start);
        self.entries.end_unit();
    }

    /// Where an entry lies in the section. It is written now, if it has not been.
    fn offset_of(&mut self, entry: Later) -> u32 {
        if let Some(&offset) = self.entries.placed.get(&entry) {
            return offset;
        }
        let word = Machine::of(self.object.arch()).word;
        match entry {
            Later::Type(index) | Later::Member(index, _) => self.type_with_holders(index),
            Later::PointerTo(ty) => {
                self.loose_entry(entry, dw::DW_TAG_pointer_type, &[self.entries.type_of(Some(ty)), types::sized(word)]);
            }
            Later::Length => self.number(entry, "usize", Encoding::Unsigned, word),
            Later::Number(encoding, size) => {
                self.number(entry, &format!("{}_{}", encoding_code(encoding), 8 * u32::from(size)), encoding, size);
            }
            Later::Inlined(index) => self.inlined_function(index),
            Later::Callee(index) => self.callee(index),
            Later::OmittedArgument(number) => self.omitted_argument(number),
            // Each of these is written with what holds it, before any reference is filled.
            Later::Tag(_) | Later::Variant(..) | Later::Function(_) | Later::Variable(..) => {}
        }
        self.entries.placed.get(&entry).copied().unwrap_or(0)
    }
}
