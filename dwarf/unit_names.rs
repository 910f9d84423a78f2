//! The qualified names that each unit defines: from the compiler's lists where it wrote them, else from the entries.

use std::borrow::Cow;

use gimli::{AttributeValue, DebugGnuPubNames, DebugGnuPubTypes, DwTag, GdbIndexSymbolKind, SectionId, UnitHeader};
use rayon::prelude::*;

use super::read::{self, Dwarf, Entry, Slice, Unit};

/// How many scopes and references are followed for one name, so that a cycle ends.
const MAX_STEPS: usize = 64;

pub struct Name<'a> {
    pub text: Cow<'a, [u8]>,
    /// As in `.debug_gnu_pubnames`: the kind in bits 4 to 6, and bit 7 for a name private to its unit.
    pub flags: u8,
}

/// The names of each of `units`.
pub fn of_units<'a>(
    dwarf: &Dwarf<'a>,
    sections: &dyn Fn(&str) -> &'a [u8],
    units: &[UnitHeader<Slice<'a>>],
) -> gimli::Result<Vec<Vec<Name<'a>>>> {
    let lists = Lists::read(sections)?;
    let outlines: Vec<_> = units
        .par_iter()
        .map(|unit| if lists.cover(unit) { Ok(Outline::default()) } else { Outline::read(dwarf, unit) })
        .collect();
    let outlines = outlines.into_iter().collect::<gimli::Result<Vec<_>>>()?;

    // Link-time optimisation describes a function in one unit and places it in another.
    let mut by_offset: Vec<_> = outlines.iter().filter(|outline| outline.shared && !outline.nodes.is_empty()).collect();
    by_offset.sort_by_key(|outline| outline.start);

    let names: Vec<_> = (units, &outlines)
        .into_par_iter()
        .map(|(unit, outline)| if lists.cover(unit) { lists.names(unit) } else { Ok(outline.names(&by_offset)) })
        .collect();
    names.into_iter().collect()
}

/// The sets of `.debug_gnu_pubnames` and `.debug_gnu_pubtypes`, by their unit's offset.
struct Lists<'a> {
    names: hashbrown::HashMap<usize, gimli::PubNamesSet<Slice<'a>>>,
    types: hashbrown::HashMap<usize, gimli::PubTypesSet<Slice<'a>>>,
}

impl<'a> Lists<'a> {
    fn read(sections: &dyn Fn(&str) -> &'a [u8]) -> gimli::Result<Self> {
        let names = DebugGnuPubNames::from(read::slice(sections(".debug_gnu_pubnames"))).sets();
        let types = DebugGnuPubTypes::from(read::slice(sections(".debug_gnu_pubtypes"))).sets();
        Ok(Self {
            names: names.map(|set| set.map(|set| (set.unit_header_offset().0, set))).collect::<Result<_, _>>()?,
            types: types.map(|set| set.map(|set| (set.unit_header_offset().0, set))).collect::<Result<_, _>>()?,
        })
    }

    /// Whether the compiler listed this unit's names.
    fn cover(&self, unit: &UnitHeader<Slice>) -> bool {
        unit.debug_info_offset().is_some_and(|offset| self.names.contains_key(&offset.0))
    }

    fn names(&self, unit: &UnitHeader<Slice>) -> gimli::Result<Vec<Name<'a>>> {
        let name = |text: &Slice<'a>, flags| Name { text: text.slice().into(), flags };
        let names = self.names.get(&unit.offset().0).into_iter().flat_map(|set| set.items());
        let types = self.types.get(&unit.offset().0).into_iter().flat_map(|set| set.items());
        let names = names.map(|item| item.map(|item| name(item.name(), item.flags())));
        names.chain(types.map(|item| item.map(|item| name(item.name(), item.flags())))).collect()
    }
}

/// The entries of one unit that bear on names, in order.
#[derive(Default)]
struct Outline<'a> {
    start: usize,
    /// Whether the unit lies in `.debug_info`, where other units can refer to it.
    shared: bool,
    language: Option<gimli::DwLang>,
    nodes: Vec<Node<'a>>,
}

struct Node<'a> {
    /// The entry's offset in its section. `origin` is such an offset too.
    offset: usize,
    tag: DwTag,
    name: Option<&'a [u8]>,
    /// The node whose name qualifies this one's.
    scope: Option<usize>,
    /// The declaration or abstract instance that this entry completes.
    origin: Option<usize>,
    external: bool,
    defines: bool,
    /// Whether its name qualifies its children's. An unscoped enumeration's name does not.
    qualifies: bool,
}

/// What an entry's children lie in.
#[derive(Clone, Copy)]
enum Within {
    Scope(Option<usize>),
    Function,
}

impl<'a> Outline<'a> {
    fn read(dwarf: &Dwarf<'a>, header: &UnitHeader<Slice<'a>>) -> gimli::Result<Self> {
        let unit = dwarf.unit(*header)?;
        let unit = unit.unit_ref(dwarf);
        let mut outline =
            Self { start: header.offset().0, shared: header.section() == SectionId::DebugInfo, ..Self::default() };
        let mut open: Vec<Within> = Vec::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if let Some(AttributeValue::Language(language)) = entry.attr_value(gimli::DW_AT_language) {
                outline.language = Some(language);
            }
            open.truncate(entry.depth().try_into().unwrap_or(0));
            let within = open.last().copied().unwrap_or(Within::Scope(None));
            open.push(outline.add(unit, entry, within));
        }
        Ok(outline)
    }

    fn add(&mut self, unit: Unit<'_, 'a>, entry: &Entry<'a>, within: Within) -> Within {
        let tag = entry.tag();
        let reference = [gimli::DW_AT_specification, gimli::DW_AT_abstract_origin].map(|name| entry.attr_value(name));
        let (origin, foreign) = match reference.into_iter().flatten().next() {
            Some(AttributeValue::UnitRef(offset)) => (self.start.checked_add(offset.0), false),
            Some(AttributeValue::DebugInfoRef(offset)) => (Some(offset.0), true),
            _ => (None, false),
        };
        let scope = match within {
            // A `DW_TAG_member` matters only if it declares a static variable, whose definition may refer to it.
            Within::Scope(scope) if kind(tag).is_some() || tag == gimli::DW_TAG_member && is_declaration(entry) => {
                scope
            }
            Within::Function if tag == gimli::DW_TAG_inlined_subroutine && foreign => None,
            _ => return within,
        };
        let name = entry.attr_value(gimli::DW_AT_name).and_then(|name| unit.attr_string(name).ok());
        self.nodes.push(Node {
            offset: self.start + entry.offset().0,
            tag,
            name: name.map(|name| name.slice()),
            scope,
            origin,
            external: entry.has_attr(gimli::DW_AT_external),
            defines: !is_declaration(entry),
            qualifies: tag != gimli::DW_TAG_enumeration_type || entry.has_attr(gimli::DW_AT_enum_class),
        });
        match tag {
            gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => Within::Function,
            _ if self.is_c() => within,
            _ => Within::Scope(Some(self.nodes.len() - 1)),
        }
    }

    fn is_c(&self) -> bool {
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
        matches!(self.language, Some(DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17))
    }

    fn is_cxx(&self) -> bool {
        self.language.and_then(|language| language.static_string()).is_some_and(|name| name.contains("C_plus_plus"))
    }

    fn names(&self, all: &[&Self]) -> Vec<Name<'a>> {
        self.nodes.iter().filter(|node| node.defines).filter_map(|node| self.name(node, all)).collect()
    }

    fn name(&self, node: &Node<'a>, all: &[&Self]) -> Option<Name<'a>> {
        let kind = kind(node.tag)?;
        let (mut outline, mut at) = (self, node);
        let (mut parts, mut own_name, mut external, mut counts) = (Vec::new(), None, false, true);
        for _ in 0..MAX_STEPS {
            own_name = own_name.or(at.name);
            external |= parts.is_empty() && at.external;
            if let Some(origin) = at.origin.and_then(|offset| outline.find(offset, all)) {
                (outline, at) = origin;
                continue;
            }
            match own_name.take() {
                _ if !counts => {}
                Some(name) => parts.push(name),
                None if at.tag == gimli::DW_TAG_namespace => parts.push(b"(anonymous namespace)"),
                None if parts.is_empty() => return None,
                None => {}
            }
            let Some(scope) = at.scope else { break };
            at = &outline.nodes[scope];
            counts = at.qualifies;
        }
        parts.reverse();
        let text = if let [only] = parts[..] { only.into() } else { parts.join(&b"::"[..]).into() };
        Some(Name { text, flags: u8::from(!self.is_global(node.tag, external)) << 7 | kind.0 << 4 })
    }

    /// Whether gdb files such a symbol among the global ones.
    fn is_global(&self, tag: DwTag, external: bool) -> bool {
        match tag {
            gimli::DW_TAG_subprogram | gimli::DW_TAG_variable | gimli::DW_TAG_constant => external,
            gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_typedef | gimli::DW_TAG_base_type => false,
            gimli::DW_TAG_namespace | gimli::DW_TAG_module => true,
            _ => self.is_cxx(),
        }
    }

    fn find<'o>(&'o self, offset: usize, all: &[&'o Self]) -> Option<(&'o Self, &'o Node<'a>)> {
        let look = |outline: &'o Self| {
            let index = outline.nodes.binary_search_by_key(&offset, |node| node.offset).ok()?;
            Some((outline, &outline.nodes[index]))
        };
        let elsewhere = || look(all[..all.partition_point(|other| other.start <= offset)].last()?);
        if self.shared { look(self).or_else(elsewhere) } else { look(self) }
    }
}

fn is_declaration(entry: &Entry) -> bool {
    entry.has_attr(gimli::DW_AT_declaration)
}

fn kind(tag: DwTag) -> Option<GdbIndexSymbolKind> {
    match tag {
        gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => Some(gimli::GDB_INDEX_SYMBOL_KIND_FUNCTION),
        gimli::DW_TAG_variable | gimli::DW_TAG_constant | gimli::DW_TAG_enumerator => {
            Some(gimli::GDB_INDEX_SYMBOL_KIND_VARIABLE)
        }
        gimli::DW_TAG_base_type
        | gimli::DW_TAG_typedef
        | gimli::DW_TAG_structure_type
        | gimli::DW_TAG_class_type
        | gimli::DW_TAG_union_type
        | gimli::DW_TAG_interface_type
        | gimli::DW_TAG_enumeration_type
        | gimli::DW_TAG_namespace => Some(gimli::GDB_INDEX_SYMBOL_KIND_TYPE),
        gimli::DW_TAG_module => Some(gimli::GDB_INDEX_SYMBOL_KIND_OTHER),
        _ => None,
    }
}
