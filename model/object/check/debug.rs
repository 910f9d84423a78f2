//! Lines, variables and scopes lie within their function, and scopes nest.

use std::collections::BTreeMap;
use std::ops::Range;

use super::types::{fits, result, value};
use super::{Checked, name, require, text};
use crate::model::error::problem;
use crate::model::object::Object;
use crate::model::object::layout::Layout;
use crate::model::object::register::{Bank, Machine};
use crate::model::object::scope::{Description, Location, MAX_CONSTANT, ScopeRecord, Stay, Variable};
use crate::model::object::source::{Lines, Unit};
use crate::model::object::symbol::{Section, Symbol, SymbolKind};
use crate::model::target::Arch;

pub fn unit(unit: &Unit) -> Checked {
    name(&unit.name)?;
    text(&unit.directory)?;
    text(&unit.producer)
}

pub fn lines(arch: Arch, Lines { file, rows }: &Lines, size: u64) -> Checked {
    name(file)?;
    let mut earlier = 0;
    for row in rows {
        let (line, offset) = (row.line, row.offset);
        let is_inside = u64::from(offset) < size;
        require!(is_inside, "the row for line {line} is at offset {offset}, but the code ends at {size}");
        require!(offset >= earlier, "the row at offset {offset} follows one at {earlier}", "sort the rows by offset");
        boundary(arch, offset).map_err(|problem| problem.after(format_args!("the row for line {line}: ")))?;
        earlier = offset;
    }
    Ok(())
}

fn boundary(arch: Arch, offset: u32) -> Checked {
    let align = Machine::of(arch).instruction_align;
    require!(offset.is_multiple_of(align.into()), "no instruction starts at offset {offset}");
    Ok(())
}

pub fn description(object: &Object, symbol: &Symbol, section: &Section, description: &Description) -> Checked {
    let Description { name: source_name, unit, declared, ty, returns, prototyped, variadic, variables, scopes } =
        description;
    source_name.as_deref().map_or(Ok(()), name)?;
    declared.iter().try_for_each(|position| name(&position.file))?;
    if let Some(unit) = unit {
        unit.0.within(object.tag, |index| object.units.get(index), "unit")?;
    }
    if symbol.kind != SymbolKind::Function {
        let plain = returns.is_none() && !prototyped && !variadic && variables.is_empty() && scopes.is_empty();
        require!(plain, "only a function has a signature, variables or scopes");
        let ty = ty.ok_or(problem!("a debugger cannot show a variable that has no type", "give one"))?;
        // JSON may leave a variable's size out.
        let rest = section.size() - symbol.place.map_or(0, |place| place.offset);
        let room = if symbol.size() == 0 { rest } else { symbol.size() };
        let size = value(object, ty)?.size().unwrap_or(0);
        require!(size <= room, "its type takes {size} bytes, and it has only {room}");
        return Ok(());
    }
    require!(ty.is_none(), "a function has no type", "give what it returns, and its parameters");
    require!(symbol.size() > 0, "it is described but has no code", "give its size");
    result(object, *returns)?;
    let locals = if object.arch == Arch::Wasm32 { count_locals(symbol, section) } else { None };
    for each in description.all_variables() {
        variable(object, symbol, locals, each)
            .map_err(|problem| problem.after(format_args!("variable {}: ", each.name.escape_debug())))?;
    }
    for scope in scopes {
        let has_parameter = scope.variables.iter().any(|variable| variable.parameter);
        require!(!has_parameter || scope.inlined.is_some(), "a block has a parameter", "only an inlined call can");
        scope.ranges.iter().try_for_each(|range| boundary(object.arch, range.start))?;
    }
    nesting(scopes, symbol.size() as u32)
}

/// How many locals a wasm function has, with its parameters, if that can be told yet.
fn count_locals(function: &Symbol, section: &Section) -> Option<u64> {
    let code = section.bytes.get(function.place?.offset as usize..)?.get(..function.size() as usize)?;
    let parameters = function.signature.as_ref()?.parameters().len() as u64;
    let groups = wasmparser::FunctionBody::new(wasmparser::BinaryReader::new(code, 0)).get_locals_reader().ok()?;
    groups.into_iter().try_fold(parameters, |count, group| Some(count + u64::from(group.ok()?.0)))
}

fn variable(object: &Object, function: &Symbol, locals: Option<u64>, variable: &Variable) -> Checked {
    if variable.parameter { text(&variable.name) } else { name(&variable.name) }?;
    let layout = value(object, variable.ty)?;
    require!(variable.location.is_none() || variable.locations.is_empty(), "it has both one location and several");
    for &Stay { start, end, .. } in &variable.locations {
        let size = function.size();
        require!(start <= end && u64::from(end) <= size, "{start}..{end} is not within the code, which ends at {size}");
    }
    let mut all = variable.location.iter().chain(variable.locations.iter().map(|stay| &stay.location));
    all.try_for_each(|&each| location(object.arch, function, locals, each, layout))
}

fn location(arch: Arch, function: &Symbol, locals: Option<u64>, location: Location, layout: Layout) -> Checked {
    let (machine, size) = (Machine::of(arch), layout.size().unwrap_or(0));
    match location {
        Location::Register(register) => {
            machine.check(register)?;
            // A variable may fill the widest register of that number: zmm for `xmm`, and q for `d`.
            let room = match register.bank {
                Bank::X86Vector => 64,
                Bank::ArmDouble => 16,
                _ => machine.size(register).into(),
            };
            require!(size <= room, "its {size} bytes do not fit in {register}");
        }
        Location::Memory { register, .. } => {
            machine.check(register)?;
            require!(machine.is_general(register), "{register} cannot hold an address");
        }
        Location::Cfa(_) => {
            require!(function.frame.is_some(), "only a frame says where the CFA is", "give one")
        }
        Location::Stack(_) => require!(machine.has_frames(), "{arch} has no stack pointer"),
        Location::Local(local) | Location::LocalMemory { local, .. } => {
            require!(arch == Arch::Wasm32, "only wasm has locals");
            require!(locals.is_none_or(|count| u64::from(local) < count), "the function has no local {local}");
            require!(size <= 16 || location != Location::Local(local), "its {size} bytes do not fit in a local");
        }
        Location::Constant(number) => {
            require!(size <= MAX_CONSTANT, "its {size} bytes are past the limit of {MAX_CONSTANT} for a constant");
            fits(number, layout)?;
        }
    }
    Ok(())
}

/// Checks that each scope lies within its parent and overlaps no sibling. `free` holds, for each depth, the ranges of
/// the parent's code that no scope has taken yet.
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

/// Removes `range` from the free ranges. Returns false if it is empty, or not wholly free.
fn take(free: &mut BTreeMap<u32, u32>, range: &Range<u32>) -> bool {
    let around = free.range(..=range.start).next_back().map(|(&start, &end)| (start, end));
    let Some((start, end)) = around.filter(|&(_, end)| !range.is_empty() && range.end <= end) else { return false };
    free.insert(start, range.start);
    if range.end < end {
        free.insert(range.end, end);
    }
    true
}
