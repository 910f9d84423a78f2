//! One pass over every unit's entries outside function bodies, to index what following references cannot find.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use gimli::constants as dw;
use gimli::{AttributeValue, Operation};
use indexmap::IndexMap;

use super::fault::{Fault, Reading};
use super::macros;
use super::sources::{Owner, Sources};
use super::units::{At, Dialect, Die, Units};
use crate::model::c_types::Name;
use crate::model::interface::ExportKind;
use crate::model::limits::MAX_TYPE_NESTING;
use crate::model::names::text;

/// A function or a variable that a unit defines.
pub struct Definition<'a> {
    pub at: At,
    pub kind: ExportKind,
    pub symbol: &'a [u8],
    pub is_external: bool,
    /// Whether the compiler (rustc) merges identical functions and describes only one, whose types may not be the
    /// others'.
    pub may_stand_for_others: bool,
    /// The start of each of its ranges. Empty if it was inlined everywhere, folded into another or garbage-collected.
    pub addresses: Vec<u64>,
}

/// A struct's first definition, with its size and line.
type First = (At, [Option<u64>; 2]);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameKind {
    Typedef,
    Tag,
    /// An enum with no tag goes by its first enumerator.
    Enumerator,
}

pub struct Index<'a> {
    pub sources: Sources,
    /// The first definition of each type of the public files, by scope and name.
    pub public: IndexMap<(NameKind, Name, &'a [u8]), At, RandomState>,
    /// The typedef and the tag of each name that a public macro could mention.
    pub global_types: HashMap<&'a [u8], [Option<At>; 2]>,
    /// The enum of each enumerator that a public macro could mention.
    pub global_enumerators: HashMap<&'a [u8], At>,
    /// Whether some unit is known to leave out the types that its code does not use.
    pub omits_unused: bool,
    pub definitions: Vec<Definition<'a>>,
    /// The scope of each type that lies in a namespace or a class.
    pub scopes: HashMap<At, Name>,
    /// Each record's definition, by scope and name; nothing if another definition differs in size or line.
    tags: HashMap<(Name, &'a [u8]), Option<First>>,
    /// By unit: whether it describes types in full, so that a missing result or parameter really is absent. In a unit
    /// with only line tables, or from an unknown producer, every function would look like `void f(void)`.
    pub is_typed: Vec<bool>,
    /// By unit: whether GCC compiled it.
    pub is_from_gcc: Vec<bool>,
    /// By unit: whether it lists its macros.
    has_macros: Vec<bool>,
}

impl<'a> Index<'a> {
    pub fn read(units: &Units<'_, 'a>, sources: Sources) -> Reading<Self> {
        let (public, global_types, omits_unused, definitions, scopes, tags) = Default::default();
        let (global_enumerators, is_typed, is_from_gcc, has_macros) = Default::default();
        let mut index = Self {
            sources,
            public,
            global_types,
            global_enumerators,
            omits_unused,
            definitions,
            scopes,
            tags,
            is_typed,
            is_from_gcc,
            has_macros,
        };
        for unit in 0..units.count() {
            let root = units.root(unit)?;
            let producer = text(root.text(dw::DW_AT_producer).unwrap_or_default());
            index.is_typed.push(asked_for_types(&producer));
            index.is_from_gcc.push(producer.starts_with("GNU "));
            index.has_macros.push(macros::are_listed(&root));
            // Only GCC lists its options.
            index.omits_unused |= asked_for_types(&producer) && !producer.contains("-fno-eliminate-unused-debug-types");
            // With line tables only, clang omits `DW_AT_external`. So in clang's units that attribute implies full
            // types.
            index.walk(units, root.at, &Name::default(), producer.contains("clang version"), 0)?;
            index.is_typed[unit] &=
                producer.starts_with("GNU ") || producer.contains("clang") || producer.contains("rustc");
        }
        Ok(index)
    }

    pub fn definition_of(&self, scope: &Name, name: &'a [u8]) -> Option<At> {
        let public = self.public.get(&(NameKind::Tag, scope.clone(), name)).copied();
        public.or_else(|| self.tags.get(&(scope.clone(), name))?.map(|(at, _)| at))
    }

    pub fn has_definition(&self, scope: &Name, name: &'a [u8]) -> bool {
        self.tags.contains_key(&(scope.clone(), name))
    }

    fn walk(&mut self, units: &Units<'_, 'a>, parent: At, scope: &Name, is_clang: bool, depth: usize) -> Reading<()> {
        if depth > MAX_TYPE_NESTING {
            return Err(Fault::TooDeep);
        }
        units.each_child(parent, |die| {
            let tag = die.entry.tag;
            self.is_typed[parent.unit] |= tag == dw::DW_TAG_base_type
                || die.entry.has_attr(dw::DW_AT_type)
                || is_clang && die.flag(dw::DW_AT_external);
            let is_record = matches!(tag, dw::DW_TAG_structure_type | dw::DW_TAG_union_type | dw::DW_TAG_class_type);
            let is_type = is_record || matches!(tag, dw::DW_TAG_typedef | dw::DW_TAG_enumeration_type);
            if is_type && !scope.is_empty() {
                self.scopes.insert(die.at, scope.clone());
            }
            let is_public = is_type && self.sources.has_choice && self.add_type(units, scope, die)?;
            match tag {
                _ if die.flag(dw::DW_AT_declaration) && !is_record => {}
                dw::DW_TAG_subprogram | dw::DW_TAG_variable => self.definitions.extend(definition(units, die)?),
                _ if is_record && !die.flag(dw::DW_AT_declaration) => self.add_tag(scope, die),
                _ => {}
            }
            let holds_names = is_record && units.dialect(parent) != Dialect::C;
            if die.entry.has_children && (holds_names || matches!(tag, dw::DW_TAG_namespace | dw::DW_TAG_module)) {
                self.walk(units, die.at, &inner_scope(scope, die.name()), is_clang, depth + 1)?;
            } else if is_record && is_public {
                // clang describes an enum within the C struct that declares it.
                self.walk(units, die.at, scope, is_clang, depth + 1)?;
            }
            Ok(())
        })
    }

    /// Notes a type for `public` and `global_types`. Returns whether it is public, and was not known before.
    fn add_type(&mut self, units: &Units<'_, 'a>, scope: &Name, die: &Die<'_, 'a>) -> Reading<bool> {
        if die.flag(dw::DW_AT_declaration) {
            return Ok(false);
        }
        let mut kind = if die.entry.tag == dw::DW_TAG_typedef { NameKind::Typedef } else { NameKind::Tag };
        if self.has_macros[die.at.unit] && scope.is_empty() {
            self.global_types.entry(die.name()).or_default()[usize::from(kind == NameKind::Tag)].get_or_insert(die.at);
            if die.entry.tag == dw::DW_TAG_enumeration_type {
                units.each_child(die.at, |enumerator| {
                    self.global_enumerators.entry(enumerator.name()).or_insert(die.at);
                    Ok(())
                })?;
            }
        }
        if self.sources.owner_of(die) != Owner::Public {
            return Ok(false);
        }
        let mut name = die.name();
        if name.is_empty() && die.entry.tag == dw::DW_TAG_enumeration_type {
            kind = NameKind::Enumerator;
            units.each_child(die.at, |enumerator| {
                name = if name.is_empty() { enumerator.name() } else { name };
                Ok(())
            })?;
        }
        // A template is public, but the library may instantiate it for its own use, with private types.
        if name.contains(&b'<') || scope.contains('<') {
            return Ok(false);
        }
        Ok(name.is_empty() || *self.public.entry((kind, scope.clone(), name)).or_insert(die.at) == die.at)
    }

    fn add_tag(&mut self, scope: &Name, die: &Die<'_, 'a>) {
        let marks = [dw::DW_AT_byte_size, dw::DW_AT_decl_line].map(|name| die.number(name));
        let known = self.tags.entry((scope.clone(), die.name())).or_insert(Some((die.at, marks)));
        *known = known.filter(|&(_, first)| first == marks);
    }
}

/// A scope only tells types apart, so a long one is kept as its hash.
fn inner_scope(outer: &str, name: &[u8]) -> Name {
    let scope = format!("{outer}{}::", text(name));
    if scope.len() > 256 { blake3::hash(scope.as_bytes()).to_hex().as_str().into() } else { scope.into() }
}

/// Whether the options that GCC lists in `DW_AT_producer` ask for types. The last `-g` option decides.
fn asked_for_types(producer: &str) -> bool {
    let is_level = |option: &&str| matches!(option.trim_end_matches(['0', '1', '2', '3']), "-g" | "-ggdb");
    let level = producer.split(' ').rfind(is_level);
    producer.starts_with("GNU C") && level.is_some_and(|level| !level.ends_with(['0', '1']))
}

fn definition<'a>(units: &Units<'_, 'a>, die: &Die<'_, 'a>) -> Reading<Option<Definition<'a>>> {
    let lineage = units.lineage(die.at)?;
    let inherited = |name| lineage.iter().find_map(|die| die.text(name));
    // downhaul's own entries give the symbol as a description, since debuggers hide a name behind a linkage name.
    let names = [dw::DW_AT_linkage_name, dw::DW_AT_MIPS_linkage_name, dw::DW_AT_description, dw::DW_AT_name];
    let symbol = names.into_iter().find_map(inherited);
    let (Some(symbol), Some(origin)) = (symbol, lineage.last()) else { return Ok(None) };
    let (kind, mut addresses) = match die.entry.tag {
        dw::DW_TAG_subprogram => (ExportKind::Function, code(die)?),
        _ => storage(die),
    };
    if let Some(placed) = units.file(die.at.unit).addresses {
        addresses = Vec::from_iter(placed.get(symbol).copied().filter(|_| !addresses.is_empty()));
    }
    // A linker leaves a tombstone where the code or the data has gone.
    addresses.retain(|&address| kind == ExportKind::Tls || address != 0 && !die.unit.is_tombstone_address(address));
    Ok(Some(Definition {
        at: die.at,
        kind,
        symbol,
        is_external: lineage.iter().any(|die| die.flag(dw::DW_AT_external)),
        may_stand_for_others: units.dialect(origin.at) == Dialect::Rust,
        addresses,
    }))
}

fn code(function: &Die) -> Reading<Vec<u64>> {
    let mut starts = Vec::new();
    if let Some(start) = function.value(dw::DW_AT_low_pc) {
        starts.extend(function.unit.attr_address(start)?);
    } else if let Some(ranges) = function.value(dw::DW_AT_ranges) {
        // The entry point starts the first range, or the second if the cold part comes first.
        for range in function.unit.attr_ranges(ranges)?.into_iter().flatten().take(2) {
            starts.push(range?.begin);
        }
    }
    Ok(starts)
}

fn storage(variable: &Die) -> (ExportKind, Vec<u64>) {
    let Some(AttributeValue::Exprloc(expression)) = variable.value(dw::DW_AT_location) else {
        return (ExportKind::Data, Vec::new());
    };
    let operations: Vec<_> = expression.operations(variable.unit.encoding()).take(4).map_while(Result::ok).collect();
    let operand = |operation: &Operation<_>| match *operation {
        Operation::Address { address: value } | Operation::UnsignedConstant { value } => Some(value),
        Operation::AddressIndex { index } | Operation::ConstantIndex { index } => variable.unit.address(index).ok(),
        _ => None,
    };
    let (kind, address) = match &operations[..] {
        [place @ (Operation::Address { .. } | Operation::AddressIndex { .. })]
        | [Operation::WasmGlobal { .. }, place, Operation::Plus] => (ExportKind::Data, operand(place)),
        [place, Operation::TLS] => (ExportKind::Tls, operand(place)),
        // LLVM merges neighbouring variables into one block.
        [place, Operation::PlusConstant { value }] => {
            (ExportKind::Data, operand(place).map(|at| at.wrapping_add(*value)))
        }
        _ => (ExportKind::Data, None),
    };
    (kind, Vec::from_iter(address))
}
