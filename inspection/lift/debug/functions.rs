//! The entries of functions that have code.

use std::ops::Range;

use foldhash::HashMap;
use gimli::constants as dw;
use indexmap::IndexSet;

use super::tree::{Die, Reading};
use super::types::convention;
use super::{Lifter, language};
use crate::model::object::check::{self, Site};
use crate::model::object::ids::SymbolId;
use crate::model::object::operation::Operation;
use crate::model::object::scope::Description;
use crate::model::object::source::Language;

/// The function being lifted.
pub struct Function {
    /// The addresses of its symbol and of its parts, in rising order, each with the offset at which it starts.
    code: Vec<(Range<u64>, u32)>,
    pub size: u32,
    pub base_is_cfa: bool,
    /// The variable that an abstract one stands for in the scope being read, by their entries.
    pub instances: HashMap<u32, u32>,
}

impl Function {
    /// The offsets of whatever code it has at these addresses.
    pub fn offsets(&self, addresses: Range<u64>) -> impl Iterator<Item = Range<u32>> {
        let Range { start, end } = addresses;
        let parts = self.code[self.code.partition_point(|(part, _)| part.end <= start)..].iter();
        let offsets = parts.take_while(move |(part, _)| part.start < end).map(move |(part, first)| {
            let offset = |address: u64| first + (address.clamp(part.start, part.end) - part.start) as u32;
            offset(start)..offset(end)
        });
        offsets.filter(|offsets| !offsets.is_empty())
    }

    pub fn offset(&self, address: u64) -> Option<u32> {
        self.offsets(address..address.checked_add(1)?).next().map(|offsets| offsets.start)
    }
}

impl<'a> Lifter<'a, '_> {
    pub(super) fn function(&mut self, die: Die<'a>) -> Reading<()> {
        let ranges = die.ranges()?;
        if ranges.is_empty() {
            return Ok(());
        }
        let Some((id, parts, mut function)) = self.code(&ranges)? else {
            self.omitted.debug("functions that no symbol stands for alone", 1);
            return Ok(());
        };
        let mut description = self.heading(die, id)?;
        description.parts = parts.iter().map(|&part| self.object.symbol(part).name.clone()).collect();
        self.parts.extend(parts);
        // DWARF 2 has no word for the CFA, so gcc lists where it is.
        let base = die.expression(dw::DW_AT_frame_base).map(|base| self.computation(die, base).unwrap_or_default());
        function.base_is_cfa = base.as_ref().is_none_or(|base| base[..] == [Operation::Cfa]);
        description.frame_base = base.filter(|_| !function.base_is_cfa).unwrap_or_default();
        self.contents(die, &mut function, &mut description)?;
        self.finish_types()?;
        self.repair_generics(&mut description.generics);
        self.add_pointees(&function, &mut description)?;

        let object = &*self.object;
        let symbol = object.symbol(id);
        let section = &object.sections[symbol.place.map_or(0, |place| place.section)];
        let mut site = Site::of_function(object, symbol, section);
        if !function.base_is_cfa && site.set_frame_base(&description.frame_base).is_err() {
            description.frame_base.clear();
            site.forget_frame_base();
        }
        super::variables::keep_sound(&site, &mut description, &self.types.lengths, self.omitted);
        super::calls::keep_sound(&site, &mut description.calls, self.omitted);
        check::description(object, symbol, section, &description)?;
        self.object.symbol_mut(id).description = Some(Box::new(description));
        Ok(())
    }

    /// The symbol that starts at a function's entry, and the others that its ranges hold.
    fn code(&self, ranges: &[Range<u64>]) -> Reading<Option<(SymbolId, Vec<SymbolId>, Function)>> {
        let is_free = |id: SymbolId| {
            let symbol = self.object.symbol(id);
            symbol.size() > 0 && symbol.description.is_none() && !self.parts.contains(&id)
        };
        let mut symbols = IndexSet::<_, foldhash::fast::RandomState>::default();
        for (id, address) in ranges.iter().flat_map(|range| self.places.functions_in(range.clone())) {
            self.tree.spend(1)?;
            symbols.extend(is_free(id).then_some((id, address)));
        }
        // A unit with its cold code first lists a function's cold part first.
        let is_entry = |&(id, address): &(SymbolId, u64)| {
            !self.object.symbol(id).name.ends_with(".cold") && ranges.iter().any(|range| range.start == address)
        };
        let Some(entry) = symbols.iter().position(is_entry) else { return Ok(None) };
        symbols.move_index(entry, 0);
        let (mut code, mut size) = (Vec::new(), 0_u32);
        for &(id, address) in &symbols {
            let own = self.object.symbol(id).size();
            code.push((address..address.saturating_add(own), size));
            size = u32::try_from(own.saturating_add(size.into()))?;
        }
        code.sort_by_key(|(addresses, _)| addresses.start);
        let function = Function { code, size, base_is_cfa: true, instances: HashMap::default() };
        Ok(Some((symbols[0].0, symbols.iter().skip(1).map(|&(id, _)| id).collect(), function)))
    }

    /// What a function's entry says, apart from its code and its children.
    fn heading(&mut self, die: Die<'a>, id: SymbolId) -> Reading<Description> {
        let lineage = die.lineage();
        let (within, member) = self.membership(&lineage)?;
        let returns = self.type_of(lineage.with(dw::DW_AT_type));
        // With line tables alone, no function has a result or parameters, whatever its source says.
        let is_typed = !self.object.types.is_empty() && matches!(language(die.root()), Language::Cpp | Language::Rust);
        let prototyped = returns.is_none() && (is_typed || lineage.flag(dw::DW_AT_prototyped));
        let is_variadic = |die: &Die<'a>| die.children().any(|child| child.tag() == dw::DW_TAG_unspecified_parameters);
        let generics = lineage.dies().iter().map(|&die| self.generics(die)).find(|generics| !generics.is_empty());
        Ok(Description {
            name: lineage.name().filter(|name| *name != self.object.symbol(id).name),
            linkage_name: lineage.linkage_name(),
            within,
            member,
            unit: self.stated_unit(die),
            declared: lineage.declared(),
            returns,
            prototyped,
            variadic: lineage.dies().iter().filter(|die| !die.flag(dw::DW_AT_declaration)).any(is_variadic),
            convention: convention(lineage.with(dw::DW_AT_calling_convention)),
            main: lineage.flag(dw::DW_AT_main_subprogram),
            generics: generics.unwrap_or_default(),
            ..Description::default()
        })
    }
}
