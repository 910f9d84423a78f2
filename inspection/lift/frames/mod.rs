//! Lifts unwind tables to frames, with their personalities and language-specific data.
//!
//! Every table is first read as rules, which say just what it says. A function then gets a prologue in their place, if
//! that and the epilogues inferred from the code find the same caller at each instruction.

mod cfi;
mod compact;
mod found;
mod last_calls;
mod windows;

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use self::found::{Found, frame_of};
use self::last_calls::Stub;
use super::faults::{Omissions, refused};
use super::image::Image;
use super::native::Lifter;
use crate::dwarf::frame::{prologue, shape, windows as unwind};
use crate::model::error::Result;
use crate::model::object::frame::Frame;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;
use crate::model::object::symbol::{Handler, Symbol, SymbolKind};
use crate::model::object::{Object, check};
use crate::model::target::{Arch, Format};

pub fn lift(image: &Image<'_>, lifter: &mut Lifter<'_>, omitted: &mut Omissions) -> Result<Vec<Stub>> {
    let mut functions = Vec::new();
    for found in read(image, lifter.object.arch())? {
        functions.push((attach(image, lifter, &found)?, found));
    }
    for index in 0..lifter.object.sections.len() {
        lifter.object.sections[index].relocations.sort_by_key(|relocation| relocation.offset);
    }
    let format = lifter.format;
    let needs_traps = format == Format::Coff && image.format != format && lifter.object.arch() == Arch::X86_64;
    let stubs = if needs_traps { last_calls::move_out(lifter, &functions)? } else { Vec::new() };
    let object = &mut lifter.object;
    if image.format == Format::Coff {
        object.dwarf_frames = format == Format::Coff && !image.debug_section(".debug_frame").is_empty();
        if object.arch() == Arch::X86_64 {
            windows::add_epilogues(object, &functions);
        }
        if format != Format::Coff {
            add_leaves(object);
        }
    }
    let with_rules = simplify(object, format, &functions);
    if format == Format::Coff {
        let has_rules =
            |(id, _): &&(SymbolId, Found)| object.symbol(*id).frame.as_ref().is_some_and(|it| it.rare.is_some());
        let tried: Vec<_> = functions.par_iter().filter(has_rules).map(|(id, _)| unwind::check(object, *id)).collect();
        tried.into_iter().collect::<Result<()>>()?;
    }
    let bodies = with_rules.iter().filter(|(_, found)| found.body.is_some() && format != image.format);
    omitted.debug("unwind rules for the prologues and epilogues of functions", bodies.count() as u64);
    Ok(stubs)
}

/// One record for each function: the one that the running program's unwinder would use, or else the debugger's.
fn read(image: &Image<'_>, arch: Arch) -> Result<Vec<Found>> {
    let mut all = BTreeMap::<u64, Found>::new();
    let tables = [compact::read(image, arch)?, windows::read(image, arch)?, cfi::read(image, arch)?];
    for found in tables.into_iter().flatten().filter(|found| found.size != 0) {
        match all.get_mut(&found.address) {
            // An FDE also describes the prologue, which a compact word leaves out.
            Some(known) if known.body.is_some() && known.size == found.size => known.frame = found.frame,
            Some(_) => {}
            None => _ = all.insert(found.address, found),
        }
    }
    let mut free = 0;
    let is_apart = |found: &Found| {
        let is_apart = free <= found.address;
        free = free.max(found.address.saturating_add(found.size));
        is_apart
    };
    Ok(all.into_values().filter(is_apart).collect())
}

/// Gives the function its rules and its personality.
fn attach(image: &Image<'_>, lifter: &mut Lifter<'_>, found: &Found) -> Result<SymbolId> {
    let id = lifter.function(found.address, found.size)?;
    let name = lifter.object.symbol(id).name.clone();
    let cannot = |what: &str| refused(format_args!("the frame of {name} cannot be stated: {what}"));
    let frame = found.frame.as_ref().map_err(|what| cannot(what))?;
    check::frame(lifter.object.arch(), frame, found.size).map_err(|problem| cannot(&problem.into_text()))?;
    lifter.object.symbol_mut(id).frame = Some(frame.clone().into());

    let Some(personality) = found.personality else { return Ok(id) };
    let personality = lifter.symbol(personality, SymbolKind::Function)?;
    let routine = lifter.object.symbol(personality).name.clone();
    if (image.format == Format::Coff) != (lifter.format == Format::Coff) {
        return Err(cannot(&format!("Windows and other systems do not call its personality, {routine}, alike")));
    }
    let data = match found.data {
        _ if image.format == Format::Coff => {
            windows::handler_data(image, lifter, &routine, found)?.map_err(|what| cannot(&what))?
        }
        Some(address) => Some(lifter.symbol(address, SymbolKind::Data)?),
        None => None,
    };
    lifter.object.symbol_mut(id).handler = Some(Handler { personality, data });
    Ok(id)
}

/// Windows takes a function with no entry for a leaf. Other systems need to be told.
fn add_leaves(object: &mut Object) {
    let span = |symbol: &Symbol| symbol.place.map(|it| (it.section, it.offset..it.offset + it.size));
    let framed = object.symbols().filter(|(_, symbol)| symbol.frame.is_some()).filter_map(|(_, symbol)| span(symbol));
    let mut ends: BTreeMap<_, _> = framed.map(|(section, code)| ((section, code.start), code.end)).collect();
    let functions = object.symbols().filter(|(_, symbol)| symbol.kind == SymbolKind::Function && symbol.size() != 0);
    let functions: Vec<_> = functions.filter_map(|(id, symbol)| Some((id, span(symbol)?))).collect();
    for (id, (section, Range { start, end })) in functions {
        if ends.range((section, 0)..(section, end)).next_back().is_none_or(|(_, &taken)| taken <= start) {
            ends.insert((section, start), end);
            object.symbol_mut(id).frame = Some(Frame::new().into());
            if !is_checked(object, id) {
                object.symbol_mut(id).frame = None;
            }
        }
    }
}

/// Replaces rules with a prologue where that says the same, and returns the functions that keep their table's rules.
fn simplify<'f>(object: &mut Object, format: Format, functions: &'f [(SymbolId, Found)]) -> Vec<&'f (SymbolId, Found)> {
    let candidates: Vec<_> = functions.par_iter().map(|(id, found)| candidate(object, *id, found)).collect();
    let (mut rules, mut expected) = (Vec::new(), Vec::new());
    for ((id, _), candidate) in functions.iter().zip(candidates) {
        let (frame, shapes) = candidate.unzip();
        let own = &mut object.symbol_mut(*id).frame;
        rules.push(own.clone());
        *own = frame.map(Into::into).or(own.take());
        expected.push(shapes);
    }
    let judge = |((id, found), shapes): (&(SymbolId, Found), &Option<shape::Shapes>)| {
        shapes.as_ref().map_or(Choice::Rules, |shapes| choose(object, format, *id, found, shapes))
    };
    let choices: Vec<_> = functions.par_iter().zip(&expected).map(judge).collect();
    let mut kept = Vec::new();
    for ((function, rules), choice) in functions.iter().zip(rules).zip(choices) {
        match choice {
            Choice::Prologue => {}
            Choice::Inferred(frame) => object.symbol_mut(function.0).frame = Some(frame.into()),
            Choice::Rules => {
                object.symbol_mut(function.0).frame = rules;
                kept.push(function);
            }
        }
    }
    kept
}

/// How a function's frame is to be stated.
enum Choice {
    Prologue,
    /// By these rules, which say what the prologue does.
    Inferred(Frame),
    /// By the rules of the object's table.
    Rules,
}

/// Judges the prologue that a function has been given on trial.
fn choose(object: &Object, format: Format, id: SymbolId, found: &Found, shapes: &shape::Shapes) -> Choice {
    if !is_checked(object, id) || !prologue::agrees(object, id, shapes, found.body.is_some()) {
        Choice::Rules
    } else if format != Format::Coff || unwind::check(object, id).is_ok() {
        Choice::Prologue
    } else {
        // Windows takes fewer prologues than rules, and a compact word says less than the prologue does.
        let inferred = found.body.as_ref().and_then(|_| prologue::to_shapes(object, id));
        inferred.map_or(Choice::Rules, |shapes| Choice::Inferred(frame_of(object.arch(), &shapes)))
    }
}

/// The prologue that a function seems to have, and the shapes that it would have to give.
fn candidate(object: &Object, id: SymbolId, found: &Found) -> Option<(Frame, shape::Shapes)> {
    let (arch, symbol) = (object.arch(), object.symbol(id));
    if let Some(body) = &found.body {
        let place = symbol.place?;
        let code = object.sections[place.section].bytes.get(place.offset as usize..)?.get(..place.size as usize)?;
        return Some((prologue::from_code(arch, code, body)?, vec![(0, body.clone())]));
    }
    let frame = symbol.frame.as_deref().filter(|frame| !frame.is_signal() && !frame.pushes_arguments())?;
    let shapes = shape::from_rules(arch, frame.rows()).ok()?;
    Some((prologue::from_shapes(Machine::of(arch), &shapes, frame.signs_with_key_b())?, shapes))
}

fn is_checked(object: &Object, id: SymbolId) -> bool {
    let symbol = object.symbol(id);
    symbol.place.is_some_and(|place| check::symbol(object, symbol, &object.sections[place.section]).is_ok())
}
