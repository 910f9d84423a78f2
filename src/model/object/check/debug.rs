//! Lines, variables and scopes lie within their function, and scopes nest.

use std::collections::BTreeMap;
use std::ops::Range;

use super::types::known;
use super::{Checked, name, require, text};
use crate::model::object::Object;
use crate::model::object::register::Machine;
use crate::model::object::scope::{Description, Location, ScopeRecord, Stay, Variable};
use crate::model::object::source::{Lines, Unit};
use crate::model::object::symbol::{Symbol, SymbolKind};
use crate::model::target::Arch;

pub fn unit(unit: &Unit) -> Checked {
    name(&unit.name)?;
    text(&unit.directory)?;
    text(&unit.producer)
}

pub fn lines(Lines { file, rows }: &Lines, size: u64) -> Checked {
    name(file)?;
    let mut earlier = 0;
    for row in rows {
        let (line, offset) = (row.line, row.offset);
        require!(
            u64::from(offset) < size,
            "the row for line {line} is at offset {offset}, but the code ends at {size}"
        );
        require!(offset >= earlier, "the row at offset {offset} follows one at {earlier}; sort the rows by offset");
        earlier = offset;
    }
    Ok(())
}

pub fn description(object: &Object, symbol: &Symbol, description: &Description) -> Checked {
    let Description { name: source_name, unit, declared, ty, returns, prototyped, variadic, variables, scopes } =
        description;
    source_name.as_deref().map_or(Ok(()), name)?;
    declared.iter().try_for_each(|position| name(&position.file))?;
    if let Some(unit) = unit {
        unit.0.within(object.tag, |index| object.units.get(index), "unit")?;
    }
    ty.iter().chain(returns).try_for_each(|&ty| known(object, ty))?;
    if symbol.kind != SymbolKind::Function {
        let plain = returns.is_none() && !prototyped && !variadic && variables.is_empty() && scopes.is_empty();
        require!(plain, "only a function has a signature, variables or scopes");
        require!(ty.is_some(), "a debugger cannot show a variable that has no type; give one");
        return Ok(());
    }
    require!(ty.is_none(), "a function has no type; give what it returns, and its parameters");
    require!(symbol.size() > 0, "it is described but has no code; give its size");
    for each in variables.iter().chain(scopes.iter().flat_map(|scope| &scope.variables)) {
        variable(object, symbol, each)
            .map_err(|problem| format!("variable {}: {problem}", each.name.escape_debug()))?;
    }
    nesting(scopes, symbol.size() as u32)
}

fn variable(object: &Object, function: &Symbol, variable: &Variable) -> Checked {
    if variable.parameter { text(&variable.name) } else { name(&variable.name) }?;
    known(object, variable.ty)?;
    require!(variable.location.is_none() || variable.locations.is_empty(), "it has both one location and several");
    for &Stay { start, end, .. } in &variable.locations {
        let size = function.size();
        require!(start <= end && u64::from(end) <= size, "{start}..{end} is not within the code, which ends at {size}");
    }
    let machine = Machine::of(object.arch);
    for location in variable.location.iter().chain(variable.locations.iter().map(|stay| &stay.location)) {
        match *location {
            Location::Register(register) | Location::Memory { register, .. } => machine.check(register)?,
            Location::Cfa(_) => require!(function.frame.is_some(), "only a frame says where the CFA is; give one"),
            Location::Stack(_) => require!(machine.has_frames(), "{} has no stack pointer", object.arch),
            Location::Local(_) | Location::LocalMemory { .. } => {
                require!(object.arch == Arch::Wasm32, "only wasm has locals");
            }
            Location::Constant(_) => {}
        }
    }
    Ok(())
}

/// Each scope takes its code out of what the one around it has left, so that none strays or overlaps its neighbour.
fn nesting(scopes: &[ScopeRecord], size: u32) -> Checked {
    let mut free = vec![BTreeMap::from([(0, size)])];
    for ScopeRecord { depth, ranges, inlined, .. } in scopes {
        require!(*depth < free.len(), "a scope has depth {depth}, but no scope of the depth above comes before it");
        require!(!ranges.is_empty(), "a scope has no code");
        require!(ranges.is_sorted_by(|a, b| a.end <= b.start), "a scope's ranges {ranges:?} are not in rising order");
        if let Some(call) = inlined {
            [&call.name, &call.declared.file, &call.called.file].into_iter().try_for_each(|each| name(each))?;
        }
        free.truncate(depth + 1);
        let mut own = BTreeMap::new();
        for range in ranges {
            require!(
                take(&mut free[*depth], range),
                "a scope's range {range:?} is empty, overlaps another's, or leaves the code of what holds it"
            );
            match own.last_entry().filter(|last| *last.get() == range.start) {
                Some(mut last) => *last.get_mut() = range.end,
                None => _ = own.insert(range.start, range.end),
            }
        }
        free.push(own);
    }
    Ok(())
}

fn take(free: &mut BTreeMap<u32, u32>, range: &Range<u32>) -> bool {
    let around = free.range(..=range.start).next_back().map(|(&start, &end)| (start, end));
    let Some((start, end)) = around.filter(|&(_, end)| !range.is_empty() && range.end <= end) else { return false };
    free.insert(start, range.start);
    if range.end < end {
        free.insert(range.end, end);
    }
    true
}
