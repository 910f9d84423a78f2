//! Lines, variables and scopes lie within their function, and scopes nest.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;

use super::storage::Site;
use super::types::{generics, holder, result, value};
use super::{Checked, name, require, text};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::object::Object;
use crate::model::object::call::DebugCall;
use crate::model::object::layout::Layout;
use crate::model::object::operation::Operation;
use crate::model::object::register::Machine;
use crate::model::object::scope::{Description, Inlined, Label, ScopeRecord, Stay, Variable};
use crate::model::object::source::{Lines, Unit};
use crate::model::object::storage::Held;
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
    let Description { name: source_name, linkage_name, within, member, unit, declared, .. } = description;
    source_name.iter().chain(linkage_name).try_for_each(|each| name(each))?;
    declared.iter().try_for_each(|position| name(&position.file))?;
    if let Some(unit) = unit {
        unit.0.within(object.tag, |index| object.units.get(index), "unit")?;
    }
    let is_function = symbol.kind == SymbolKind::Function;
    holder(object, *within, *member, is_function)?;
    if is_function {
        function(object, symbol, section, description)
    } else {
        data(object, symbol, section, description)
    }
}

fn data(object: &Object, symbol: &Symbol, section: &Section, it: &Description) -> Checked {
    let has_signature = it.returns.is_some() || it.prototyped || it.variadic || it.convention.is_some() || it.main;
    let has_scope =
        !(it.variables.is_empty() && it.scopes.is_empty() && it.labels.is_empty() && it.generics.is_empty());
    let has_code = !(it.calls.is_empty() && it.parts.is_empty() && it.frame_base.is_empty());
    require!(!has_signature && !has_scope && !has_code, "only a function has a signature, variables or scopes");
    let ty = it.ty.ok_or(problem!("a debugger cannot show a variable that has no type", "give one"))?;
    // JSON may leave a variable's size out.
    let rest = section.size() - symbol.place.map_or(0, |place| place.offset);
    let room = if symbol.size() == 0 { rest } else { symbol.size() };
    let size = value(object, ty)?.size().unwrap_or(0);
    require!(size <= room, "its type takes {size} bytes, and it has only {room}");
    Ok(())
}

fn function(object: &Object, symbol: &Symbol, section: &Section, description: &Description) -> Checked {
    let Description { ty, returns, frame_base, parts, scopes, labels, calls, .. } = description;
    require!(ty.is_none(), "a function has no type", "give what it returns, and its parameters");
    require!(symbol.size() > 0, "it is described but has no code", "give its size");
    result(object, *returns)?;
    generics(object, &description.generics)?;
    let size = size_with_parts(object, symbol, parts)?;
    let mut site = Site::of_function(object, symbol, section);
    if !frame_base.is_empty() {
        site.set_frame_base(frame_base).map_err(|problem| problem.after("its frame base: "))?;
    }
    for each in description.all_variables() {
        local(&site, each, size).map_err(|problem| of_variable(each, problem))?;
    }
    pointers(description)?;
    for scope in scopes {
        let has_parameter = scope.variables.iter().any(|variable| variable.parameter);
        require!(!has_parameter || scope.inlined.is_some(), "a block has a parameter", "only an inlined call can");
        scope.ranges.iter().try_for_each(|range| boundary(object.arch, range.start))?;
        scope.inlined.iter().try_for_each(|each| inlined(object, each))?;
    }
    for Label { name: own, offset } in labels.iter().chain(scopes.iter().flat_map(|scope| &scope.labels)) {
        name(own)?;
        require!(*offset <= size, "label {} is at offset {offset}, but the code ends at {size}", own.escape_debug());
    }
    for (index, each) in calls.iter().enumerate() {
        call(&site, each, size).map_err(|problem| problem.after(format_args!("calls[{index}]: ")))?;
    }
    nesting(scopes, size)
}

fn of_variable(variable: &Variable, problem: Problem) -> Problem {
    problem.after(format_args!("variable {}: ", variable.name.escape_debug()))
}

fn size_with_parts(object: &Object, function: &Symbol, parts: &[String]) -> Result<u32, Problem> {
    let mut size = function.size();
    for name in parts {
        let (part, name) = (object.find(name).map(|id| object.symbol(id)), name.escape_debug());
        let part =
            part.filter(|part| part.kind == SymbolKind::Function && part.size() > 0 && part.name != function.name);
        let part =
            part.ok_or_else(|| problem!("its part {name} is no other function of this object", "define that first"))?;
        require!(part.description.is_none(), "its part {name} is described", "give a part only lines and a frame");
        size = size.saturating_add(part.size());
    }
    size.try_into().map_err(|_| format!("with its parts it is past the limit of {} bytes", u32::MAX).into())
}

/// Checks what locals and globals have in common, and gives the layout of the type.
fn variable(object: &Object, variable: &Variable) -> Result<Layout, Problem> {
    if variable.parameter || variable.artificial { text(&variable.name) } else { name(&variable.name) }?;
    variable.file.as_deref().map_or(Ok(()), name)?;
    value(object, variable.ty)
}

fn local(site: &Site<'_>, local: &Variable, size: u32) -> Checked {
    let layout = variable(site.object, local)?;
    require!(local.within.is_none(), "only a global is within a namespace");
    require!(local.location.is_none() || local.locations.is_empty(), "it has both one location and several");
    for &Stay { start, end, .. } in &local.locations {
        require!(start <= end && end <= size, "{start}..{end} is not within the code, which ends at {size}");
    }
    local.places().try_for_each(|each| site.storage(each, layout))
}

pub fn global(object: &Object, global: &Variable) -> Checked {
    let layout = variable(object, global)?;
    holder(object, global.within, None, false)?;
    require!(!global.parameter && global.locations.is_empty(), "a global is no parameter, and does not move");
    global.places().try_for_each(|each| Site::of_global(object).storage(each, layout))
}

/// Each `pointer_to` names one variable of the function.
fn pointers(description: &Description) -> Checked {
    let mut ids = HashSet::default();
    for id in description.all_variables().filter_map(|variable| variable.id) {
        require!(ids.insert(id), "two variables have the id {id}");
    }
    for each in description.all_variables() {
        for place in each.places().flat_map(Held::leaves) {
            if let Held::PointerTo { variable, .. } = place
                && !ids.contains(variable)
            {
                return Err(of_variable(each, format!("no variable of the function has the id {variable}").into()));
            }
        }
    }
    Ok(())
}

fn inlined(object: &Object, call: &Inlined) -> Checked {
    let mut names = [&call.name, &call.declared.file, &call.called.file].into_iter().chain(&call.linkage_name);
    names.try_for_each(|each| name(each))?;
    let checked = holder(object, call.within, call.member, true).and_then(|()| result(object, call.returns));
    checked.map_err(|problem| problem.after(format_args!("inlined {}: ", call.name.escape_debug())))
}

fn call(site: &Site<'_>, call: &DebugCall, size: u32) -> Checked {
    require!(call.end.is_some() || call.tail && call.start.is_some(), "it has no end");
    let is_inside = call.start.unwrap_or(0) < call.end.unwrap_or(size) && call.end.unwrap_or(size) <= size;
    require!(is_inside, "it is empty, or not within the code, which ends at {size}");
    call.callee.as_deref().map_or(Ok(()), name)?;
    if !call.target.is_empty() {
        require!(call.callee.is_none(), "it has both a callee and a target", "keep one");
        site.operations(&call.target)?;
    }
    call.arguments.iter().try_for_each(|each| site.argument(each))
}

/// Checks the units' globals, and that the symbols which debug records name are defined.
pub fn whole(object: &Object) -> Result<()> {
    for each in object.units.iter().flat_map(|unit| &unit.variables) {
        // A global that is the whole of another object's symbol declares that symbol.
        let declares = matches!(&each.location, Some(Held::Symbol { name, offset: 0 }) if object.find(name).is_some());
        let checked = global(object, each).and_then(|()| if declares { Ok(()) } else { symbols(object, each) });
        checked.map_err(|problem| Error::record(format!("variable {}", each.name.escape_debug()), problem))?;
    }
    let mut parts = HashSet::default();
    for symbol in object.symbols.iter() {
        let Some(description) = &symbol.description else { continue };
        if let Some(part) = description.parts.iter().find(|&part| !parts.insert(part)) {
            return Err(symbol.error(format!("{} is a part twice", part.escape_debug())));
        }
        for each in description.all_variables() {
            symbols(object, each).map_err(|problem| symbol.error(of_variable(each, problem)))?;
        }
        let calls = description.calls.iter();
        let of_calls = calls.flat_map(|call| call.arguments.iter().flat_map(|it| &it.value).chain(&call.target));
        operands(object, description.frame_base.iter().chain(of_calls)).map_err(|problem| symbol.error(problem))?;
    }
    Ok(())
}

fn symbols(object: &Object, variable: &Variable) -> Checked {
    variable.places().flat_map(Held::leaves).try_for_each(|place| match place {
        Held::Symbol { name, offset } => defined(object, name, *offset),
        Held::Computed(operations) | Held::Addressed(operations) => operands(object, operations.iter()),
        _ => Ok(()),
    })
}

fn operands<'a>(object: &Object, mut operations: impl Iterator<Item = &'a Operation>) -> Checked {
    operations.try_for_each(|each| if let Operation::Symbol(name) = each { defined(object, name, 0) } else { Ok(()) })
}

/// Debug information can hold the address only of what its own object defines.
pub fn defined(object: &Object, name: &str, offset: u32) -> Checked {
    let (symbol, name) = (object.find(name).map(|id| object.symbol(id)), name.escape_debug());
    if symbol.is_some_and(Symbol::is_wasm_global) {
        require!(offset == 0, "{name} is a wasm global, which has no offsets");
        return Ok(());
    }
    let place = symbol.and_then(|symbol| symbol.place).ok_or_else(|| format!("this object does not define {name}"))?;
    let is_inside = place.offset.saturating_add(offset.into()) <= object.sections[place.section].size();
    require!(is_inside, "offset {offset} is past the end of {name}");
    Ok(())
}

/// Checks that each scope lies within its parent and overlaps no sibling. `free` holds, for each depth, the ranges of
/// the parent's code that no scope has taken yet.
fn nesting(scopes: &[ScopeRecord], size: u32) -> Checked {
    let mut free = vec![BTreeMap::from([(0, size)])];
    for ScopeRecord { depth, ranges, .. } in scopes {
        require!(*depth < free.len(), "a scope has depth {depth}, but no scope of the depth above comes before it");
        require!(!ranges.is_empty(), "a scope has no code");
        require!(ranges.is_sorted_by(|a, b| a.end <= b.start), "a scope's ranges {ranges:?} are not in rising order");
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
