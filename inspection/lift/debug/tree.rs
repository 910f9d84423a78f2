//! Every entry of an object's DWARF, read once, with the ways from one to another.
//!
//! Many entries may share one string, list or abstract instance, so a small file could ask for endless work. Work is
//! therefore counted against a budget that grows with the file. A reference or a string that cannot be followed reads
//! as absent, and the next call of `spend` reports it.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::constants::{self as dw, DwAt, DwTag};
use gimli::{AttributeValue, DebugTypeSignature, UnitType};
use smallvec::SmallVec;

use crate::dwarf::read::{Dwarf, Slice, Unit, file_name};
use crate::model::error::Problem;
use crate::model::object::position::Position;

pub type Reading<T> = Result<T, Problem>;
pub type Attribute<'a> = gimli::Attribute<Slice<'a>>;
pub type Expression<'a> = gimli::Expression<Slice<'a>>;

/// The budget, in steps of about one attribute, row or range. Compilers' objects take under two for each byte.
const STEPS_PER_BYTE: usize = 16;
const LEAST_STEPS: usize = 1 << 18;
const TEXT_PER_STEP: usize = 32;

const MAX_ATTRIBUTES: usize = 128;
const MAX_LINEAGE: usize = 16;

/// A line table's files, by their numbers.
type Files = Rc<[Option<Arc<str>>]>;

struct Node {
    unit: u32,
    /// From the unit's start.
    offset: u32,
    tag: DwTag,
    /// A unit's root is its own parent.
    parent: u32,
    /// The index after its last descendant's.
    end: u32,
    attributes: Range<u32>,
}

struct UnitEntries<'a> {
    unit: gimli::Unit<Slice<'a>>,
    nodes: Range<usize>,
    files: Files,
}

pub struct Tree<'a> {
    dwarf: Dwarf<'a>,
    /// The units of `.debug_info`, in order, and then those of `.debug_types`.
    units: Vec<UnitEntries<'a>>,
    /// Each entry comes before its descendants.
    nodes: Vec<Node>,
    attributes: Vec<Attribute<'a>>,
    /// Each type unit's index, and the offset of its type.
    signatures: HashMap<DebugTypeSignature, (usize, usize)>,
    budget: Cell<usize>,
    fault: OnceCell<Problem>,
}

impl<'a> Tree<'a> {
    /// `size` is that of all the sections.
    pub fn read(mut dwarf: Dwarf<'a>, size: usize) -> Reading<Self> {
        if u32::try_from(size).is_err() {
            return Err("it is past the limit of 4 GiB".into());
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let budget = Cell::new(size.saturating_mul(STEPS_PER_BYTE).saturating_add(LEAST_STEPS));
        let (units, nodes, attributes, signatures, fault) = Default::default();
        let mut tree = Self { dwarf, units, nodes, attributes, signatures, budget, fault };
        let mut tables = HashMap::default();
        for header in tree.dwarf.units().chain(tree.dwarf.type_units()) {
            let unit = tree.dwarf.unit(header?)?;
            if let UnitType::Type { type_signature, type_offset } = unit.type_() {
                tree.signatures.insert(type_signature, (tree.units.len(), type_offset.0));
            }
            let files = tree.files(&unit, &mut tables)?;
            let nodes = tree.read_entries(&unit)?;
            tree.units.push(UnitEntries { unit, nodes, files });
        }
        Ok(tree)
    }

    /// Type units share their table with a compilation unit, so `tables` keeps each by its offset.
    fn files(&self, unit: &gimli::Unit<Slice<'a>>, tables: &mut HashMap<usize, Files>) -> Reading<Files> {
        let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { return Ok(Rc::new([])) };
        self.spend(header.header_length() / TEXT_PER_STEP)?;
        if let Some(known) = tables.get(&header.offset().0) {
            return Ok(known.clone());
        }
        let mut files = Vec::new();
        for number in 0..=header.file_names().len() as u64 {
            let name = file_name(unit.unit_ref(&self.dwarf), number).filter(|name| !name.is_empty());
            self.spend(name.as_ref().map_or(0, String::len) / TEXT_PER_STEP)?;
            files.push(name.map(Arc::from));
        }
        Ok(tables.entry(header.offset().0).or_insert(files.into()).clone())
    }

    fn read_entries(&mut self, unit: &gimli::Unit<Slice<'a>>) -> Reading<Range<usize>> {
        let (mut entries, first) = (unit.entries_raw(None)?, self.nodes.len());
        // The entries whose children are being read. What follows the root's end is padding.
        let mut open = Vec::<u32>::new();
        while self.nodes.len() == first || !open.is_empty() {
            let (index, offset) = (self.nodes.len() as u32, entries.next_offset().0 as u32);
            let abbreviation = if entries.is_empty() { None } else { entries.read_abbreviation()? };
            let Some(abbreviation) = abbreviation else {
                self.nodes[open.pop().ok_or("a unit has no entry")? as usize].end = index;
                continue;
            };
            let (specifications, start) = (abbreviation.attributes(), self.attributes.len() as u32);
            if specifications.len() > MAX_ATTRIBUTES {
                return Err(format!("an entry has more than {MAX_ATTRIBUTES} attributes").into());
            }
            self.spend(specifications.len())?;
            for &specification in specifications {
                self.attributes.push(entries.read_attribute_inline(specification)?);
            }
            self.nodes.push(Node {
                unit: self.units.len() as u32,
                offset,
                tag: abbreviation.tag(),
                parent: open.last().copied().unwrap_or(index),
                end: index + 1,
                attributes: start..self.attributes.len() as u32,
            });
            open.extend(abbreviation.has_children().then_some(index));
        }
        Ok(first..self.nodes.len())
    }

    /// Counts work, and reports the first fault so far.
    pub fn spend(&self, steps: usize) -> Reading<()> {
        match self.budget.get().checked_sub(steps) {
            Some(left) => self.budget.set(left),
            None => self.fail("its entries share so much that it is far larger than its size"),
        }
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    pub fn spend_on_text(&self, bytes: usize) -> Reading<()> {
        self.spend(bytes / TEXT_PER_STEP)
    }

    fn fail(&self, fault: impl Into<Problem>) {
        self.fault.get_or_init(|| fault.into());
    }

    pub fn has_type_units(&self) -> bool {
        !self.signatures.is_empty()
    }

    pub fn die(&'a self, index: u32) -> Die<'a> {
        Die { tree: self, index }
    }

    pub fn dies(&'a self) -> impl Iterator<Item = Die<'a>> {
        (0..self.nodes.len() as u32).map(|index| self.die(index))
    }

    pub fn roots(&'a self) -> impl Iterator<Item = Die<'a>> {
        self.units.iter().map(|unit| self.die(unit.nodes.start as u32))
    }

    fn at(&'a self, unit: usize, offset: usize) -> Option<Die<'a>> {
        let nodes = &self.units[unit].nodes;
        let found = self.nodes[nodes.clone()].binary_search_by_key(&offset, |node| node.offset as usize);
        found
            .map(|index| self.die((nodes.start + index) as u32))
            .map_err(|_| self.fail("a reference names no entry"))
            .ok()
    }
}

/// A debugging entry.
#[derive(Clone, Copy)]
pub struct Die<'a> {
    tree: &'a Tree<'a>,
    pub index: u32,
}

/// The value of `DW_AT_const_value` and its like.
pub enum Constant<'a> {
    Number(i64),
    Bytes(Cow<'a, [u8]>),
}

impl<'a> Die<'a> {
    fn node(self) -> &'a Node {
        &self.tree.nodes[self.index as usize]
    }

    pub fn tag(self) -> DwTag {
        self.node().tag
    }

    pub fn unit_index(self) -> usize {
        self.node().unit as usize
    }

    pub fn unit(self) -> Unit<'a, 'a> {
        self.tree.units[self.unit_index()].unit.unit_ref(&self.tree.dwarf)
    }

    pub fn root(self) -> Self {
        self.tree.die(self.tree.units[self.unit_index()].nodes.start as u32)
    }

    pub fn parent(self) -> Self {
        self.tree.die(self.node().parent)
    }

    /// The index after its last descendant's.
    pub fn end(self) -> u32 {
        self.node().end
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let within = move |index: u32| (index < self.end() && self.tree.spend(1).is_ok()).then(|| self.tree.die(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.end()))
    }

    pub fn attribute(self, name: DwAt) -> Option<&'a Attribute<'a>> {
        let Range { start, end } = self.node().attributes;
        self.tree.attributes[start as usize..end as usize].iter().find(|attribute| attribute.name() == name)
    }

    pub fn has(self, name: DwAt) -> bool {
        self.attribute(name).is_some()
    }

    pub fn value(self, name: DwAt) -> Option<AttributeValue<Slice<'a>>> {
        self.attribute(name).map(Attribute::value)
    }

    pub fn number<N: TryFrom<u64>>(self, name: DwAt) -> Option<N> {
        self.attribute(name)?.udata_value()?.try_into().ok()
    }

    pub fn flag(self, name: DwAt) -> bool {
        self.value(name) == Some(AttributeValue::Flag(true))
    }

    pub fn expression(self, name: DwAt) -> Option<Expression<'a>> {
        self.attribute(name)?.exprloc_value()
    }

    pub fn address(self, name: DwAt) -> Option<u64> {
        self.unit().attr_address(self.value(name)?).map_err(|error| self.tree.fail(error)).ok()?
    }

    fn string(self, value: AttributeValue<Slice<'a>>) -> Option<&'a [u8]> {
        self.tree.spend(0).ok()?;
        let bytes = self.unit().attr_string(value).map_err(|error| self.tree.fail(error)).ok()?.slice();
        self.tree.spend_on_text(bytes.len()).ok().map(|()| bytes)
    }

    /// `None` if it is absent or empty.
    pub fn text(self, name: DwAt) -> Option<String> {
        let bytes = self.string(self.value(name)?).filter(|bytes| !bytes.is_empty())?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn name(self) -> String {
        self.text(dw::DW_AT_name).unwrap_or_default()
    }

    /// The forms of a fixed size have no sign, so the caller wraps a number to its type.
    pub fn constant(self, name: DwAt) -> Option<Constant<'a>> {
        let attribute = self.attribute(name)?;
        let bytes = match attribute.raw_value() {
            AttributeValue::Sdata(number) => return Some(Constant::Number(number)),
            AttributeValue::Data16(number) => number.to_le_bytes().to_vec().into(),
            AttributeValue::Block(bytes) => bytes.slice().into(),
            text @ (AttributeValue::String(_)
            | AttributeValue::DebugStrRef(_)
            | AttributeValue::DebugStrOffsetsIndex(_)) => Cow::from(self.string(text)?),
            _ => return attribute.udata_value().map(|number| Constant::Number(number as i64)),
        };
        self.tree.spend_on_text(bytes.len()).ok().map(|()| Constant::Bytes(bytes))
    }

    /// A constant, if 64 bits hold it.
    pub fn integer(self, name: DwAt) -> Option<i64> {
        match self.constant(name)? {
            Constant::Number(number) => Some(number),
            Constant::Bytes(bytes) if bytes.len() <= 8 => {
                Some(bytes.iter().rfold(0, |all, &byte| all << 8 | i64::from(byte)))
            }
            Constant::Bytes(bytes) => i128::from_le_bytes((*bytes).try_into().ok()?).try_into().ok(),
        }
    }

    pub fn reference(self, name: DwAt) -> Option<Self> {
        self.follow(self.attribute(name)?.raw_value())
    }

    /// The entry that a reference in this one names, unless that lies in another file.
    pub fn follow(self, reference: AttributeValue<Slice<'a>>) -> Option<Self> {
        let tree = self.tree;
        match reference {
            AttributeValue::UnitRef(offset) => tree.at(self.unit_index(), offset.0),
            AttributeValue::DebugInfoRef(offset) => {
                let starts_before =
                    |each: &UnitEntries<'a>| each.unit.debug_info_offset().is_some_and(|it| it.0 <= offset.0);
                let unit = tree.units.partition_point(starts_before).checked_sub(1)?;
                tree.at(unit, offset.0 - tree.units[unit].unit.offset().0)
            }
            AttributeValue::DebugTypesRef(signature) => {
                tree.signatures.get(&signature).and_then(|&(unit, offset)| tree.at(unit, offset))
            }
            _ => None,
        }
    }

    /// A file of the unit's line table.
    pub fn file(self, number: u64) -> Option<&'a Arc<str>> {
        self.tree.units[self.unit_index()].files.get(usize::try_from(number).ok()?)?.as_ref()
    }

    /// The file that an attribute names.
    pub fn file_of(self, name: DwAt) -> Option<String> {
        let file = self.file(self.number(name)?)?;
        self.tree.spend_on_text(file.len()).ok().map(|()| file.to_string())
    }

    /// A skeleton unit has no name, but its line table does.
    pub fn unit_name(self) -> String {
        let first_file = || self.file(0).or(self.file(1)).map(|file| file.to_string());
        self.root().text(dw::DW_AT_name).or_else(first_file).unwrap_or_else(|| "<unknown>".into())
    }

    /// The code of a function or a scope, with no empty range.
    pub fn ranges(self) -> Reading<SmallVec<[Range<u64>; 2]>> {
        let mut all = SmallVec::new();
        if let Some(list) = self.value(dw::DW_AT_ranges) {
            let Some(mut list) = self.unit().attr_ranges(list)? else { return Ok(all) };
            while let Some(entry) = list.next_raw()? {
                self.tree.spend(1)?;
                all.extend(list.convert_raw(entry)?.map(|range| range.begin..range.end));
            }
        } else if let Some(start) = self.address(dw::DW_AT_low_pc) {
            let end = self.number(dw::DW_AT_high_pc).map(|length| start.saturating_add(length));
            all.extend(end.or_else(|| self.address(dw::DW_AT_high_pc)).map(|end| start..end));
        }
        all.retain(|range: &mut Range<u64>| !range.is_empty());
        Ok(all)
    }

    pub fn lineage(self) -> Lineage<'a> {
        let origin =
            |die: &Self| die.reference(dw::DW_AT_abstract_origin).or_else(|| die.reference(dw::DW_AT_specification));
        let all: SmallVec<_> = std::iter::successors(Some(self), origin).take(MAX_LINEAGE).collect();
        if all.len() == MAX_LINEAGE {
            self.tree.fail("an entry is its own origin");
        }
        Lineage(all)
    }
}

/// An entry, and each that it takes attributes from through `DW_AT_abstract_origin` or `DW_AT_specification`.
pub struct Lineage<'a>(SmallVec<[Die<'a>; 4]>);

impl<'a> Lineage<'a> {
    pub fn dies(&self) -> &[Die<'a>] {
        &self.0
    }

    /// The entry that the others come from, which lies in the namespace or the class.
    pub fn source(&self) -> Die<'a> {
        self.0[self.0.len() - 1]
    }

    /// The nearest entry that has an attribute, or else the entry itself.
    pub fn with(&self, name: DwAt) -> Die<'a> {
        self.0.iter().copied().find(|die| die.has(name)).unwrap_or(self.0[0])
    }

    pub fn flag(&self, name: DwAt) -> bool {
        self.with(name).flag(name)
    }

    pub fn name(&self) -> Option<String> {
        self.with(dw::DW_AT_name).text(dw::DW_AT_name)
    }

    pub fn linkage_name(&self) -> Option<String> {
        let own = |die: &Die<'a>| die.text(dw::DW_AT_linkage_name).or_else(|| die.text(dw::DW_AT_MIPS_linkage_name));
        self.0.iter().find_map(own)
    }

    pub fn line(&self) -> u32 {
        self.with(dw::DW_AT_decl_line).number(dw::DW_AT_decl_line).unwrap_or(0)
    }

    pub fn declared(&self) -> Option<Position> {
        let file = self.with(dw::DW_AT_decl_file).file_of(dw::DW_AT_decl_file)?;
        Some(Position { file, line: self.line(), column: 0 })
    }
}
