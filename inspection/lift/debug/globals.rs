//! Variables outside functions. One that is a whole symbol describes that symbol, and the rest belong to their unit.

use foldhash::HashSet;
use gimli::constants as dw;

use super::Lifter;
use super::tree::{Die, Reading};
use super::variables::fit;
use crate::model::object::check::{self, Site};
use crate::model::object::ids::SymbolId;
use crate::model::object::scope::{Description, Variable};
use crate::model::object::storage::Held;
use crate::model::object::symbol::SymbolKind;

impl<'a> Lifter<'a, '_> {
    pub(super) fn global(&mut self, die: Die<'a>) -> Reading<()> {
        let parent = die.parent();
        let is_global =
            parent.index == die.root().index || matches!(parent.tag(), dw::DW_TAG_namespace | dw::DW_TAG_module);
        let Some(unit) = self.units[die.unit_index()].filter(|_| is_global) else { return Ok(()) };
        let lineage = die.lineage();
        // clang has a nameless variable for each string.
        let Some(name) = lineage.name() else { return Ok(()) };
        let linkage_name = lineage.linkage_name();
        let named = self.object.find(linkage_name.as_ref().unwrap_or(&name));
        let named = named.filter(|&id| self.object.symbol(id).kind != SymbolKind::Function);
        let mut location = self.only_location(&lineage);
        if location.is_none() {
            // A declaration counts only if this object uses another's symbol. gcc locates no thread-local on some targets.
            let is_declaration = die.flag(dw::DW_AT_declaration);
            match named.map(|id| self.object.symbol(id)).filter(|it| it.place.is_none() == is_declaration) {
                Some(symbol) if lineage.flag(dw::DW_AT_external) || symbol.kind.is_thread_local() => {
                    location = Some(Held::Symbol { name: symbol.name[..].into(), offset: 0 });
                }
                _ if is_declaration => return Ok(()),
                _ => {}
            }
        }
        let Some(variable) = self.variable(&lineage)? else { return Ok(()) };
        let (within, member) = self.membership(&lineage)?;
        if let Some(id) = location.as_ref().and_then(|location| self.whole_symbol(location, named)) {
            let (symbol, unit, declared) = (self.object.symbol(id), self.stated_unit(die), lineage.declared());
            let (name, ty) = (Some(name).filter(|name| *name != symbol.name), Some(variable.ty));
            let description =
                Description { name, linkage_name, within, member, unit, declared, ty, ..Description::default() };
            let section = &self.object.sections[symbol.place.map_or(0, |place| place.section)];
            if check::description(self.object, symbol, section, &description).is_ok() {
                self.object.symbol_mut(id).description = Some(Box::new(description));
                return Ok(());
            }
        }
        // A static that has no symbol is told by its type alone.
        if member.is_none() {
            let (site, layout) = (Site::of_global(self.object), self.object.layouts.get(variable.ty));
            location.take_if(|location| !fit(&site, location, layout, &HashSet::default(), self.omitted));
            self.object.units[unit.index()].variables.push(Variable { within, location, ..variable });
        }
        Ok(())
    }

    /// The variable that starts at a location, if nothing describes it yet. Of its aliases, `named` is the entry's own.
    fn whole_symbol(&self, location: &Held, named: Option<SymbolId>) -> Option<SymbolId> {
        let Held::Symbol { name, offset: 0 } = location else { return None };
        let found = self.object.find(name)?;
        let start = |id| self.object.symbol(id).place.map(|place| (place.section, place.offset));
        let id = named.filter(|&named| start(named) == start(found)).unwrap_or(found);
        let symbol = self.object.symbol(id);
        (symbol.place.is_some() && symbol.kind != SymbolKind::Function && symbol.description.is_none()).then_some(id)
    }
}
