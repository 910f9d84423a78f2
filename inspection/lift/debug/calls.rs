//! Call sites, in DWARF 5's form and in GNU's earlier one.

use gimli::constants::{self as dw, DwAt};

use super::Lifter;
use super::expressions::ordinal;
use super::functions::Function;
use super::tree::Die;
use crate::inspection::lift::faults::Omissions;
use crate::model::object::call::{Argument, DebugCall};
use crate::model::object::check::Site;

const ARGUMENTS: &str = "values of arguments";

/// Whichever of DWARF 5's attribute and GNU's the entry has.
fn either(die: Die<'_>, standard: DwAt, gnu: DwAt) -> DwAt {
    if die.has(standard) { standard } else { gnu }
}

impl<'a> Lifter<'a, '_> {
    pub(super) fn call(&mut self, die: Die<'a>, function: &Function) -> Option<DebugCall> {
        let returns_to = die.address(either(die, dw::DW_AT_call_return_pc, dw::DW_AT_low_pc));
        let end = returns_to.and_then(|address| function.offset(address.checked_sub(1)?)).map(|last| last + 1);
        let start = die.address(dw::DW_AT_call_pc).and_then(|address| function.offset(address));
        let start = start.filter(|&start| end.is_none_or(|end| start < end));
        let tail = die.flag(either(die, dw::DW_AT_call_tail_call, dw::DW_AT_GNU_tail_call));
        if end.is_none() && !(tail && start.is_some()) {
            self.omitted.debug("calls", 1);
            return None;
        }
        let origin = die.reference(either(die, dw::DW_AT_call_origin, dw::DW_AT_abstract_origin));
        let callee =
            origin.filter(|origin| origin.tag() == dw::DW_TAG_subprogram).and_then(|origin| self.callee(origin));
        let target = die.expression(either(die, dw::DW_AT_call_target, dw::DW_AT_GNU_call_site_target));
        let target = target.filter(|_| callee.is_none()).and_then(|target| self.computation(die, target));
        let mut arguments = Vec::new();
        for child in die.children() {
            match self.argument(child) {
                Some(argument) => arguments.push(argument),
                None => self.omitted.debug(ARGUMENTS, 1),
            }
        }
        Some(DebugCall { start, end, tail, callee, target: target.unwrap_or_default(), arguments })
    }

    /// The symbol of a function: the one at its code, or else the one that it names.
    fn callee(&self, die: Die<'a>) -> Option<String> {
        if let Some((id, 0)) = die.ranges().ok()?.first().and_then(|range| self.places.function_at(range.start)) {
            let name = &self.object.symbol(id).name;
            return self.tree.spend_on_text(name.len()).ok().map(|()| name.clone());
        }
        let lineage = die.lineage();
        lineage.linkage_name().or_else(|| lineage.name())
    }

    fn argument(&mut self, die: Die<'a>) -> Option<Argument> {
        let value = die.expression(either(die, dw::DW_AT_call_value, dw::DW_AT_GNU_call_site_value))?;
        let location = die.expression(dw::DW_AT_location).and_then(|location| self.storage(die, location));
        let parameter = die.reference(either(die, dw::DW_AT_call_parameter, dw::DW_AT_abstract_origin));
        let omitted = parameter.filter(|_| location.is_none()).map(ordinal);
        Some(Argument { location, omitted, value: self.computation(die, value)? })
    }
}

/// Leaves out the targets and the arguments that the model refuses.
pub fn keep_sound(site: &Site<'_>, calls: &mut [DebugCall], omitted: &mut Omissions) {
    for call in calls {
        if !call.target.is_empty() && site.operations(&call.target).is_err() {
            call.target.clear();
        }
        let stated = call.arguments.len();
        call.arguments.retain(|argument| site.argument(argument).is_ok());
        omitted.debug(ARGUMENTS, (stated - call.arguments.len()) as u64);
    }
}
