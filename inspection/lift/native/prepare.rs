//! Settles what becomes of each section, and gives each its address.

use foldhash::HashMap;

use super::threads;
use crate::inspection::lift::faults::{Omissions, damaged, refused};
use crate::inspection::lift::input::{Form, Home, Input, Reach, Role, Section, TABLE_ENTRY};
use crate::model::error::{DiagnosticKind, Result};
use crate::model::limits::{MAX_ALIGNMENT, MAX_IMAGE_SIZE};
use crate::model::object::register::Machine;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::Binding;
use crate::model::target::Format;

/// The least distance between two sections, so that one's end is not another's start.
const GAP: u64 = 16;

pub fn prepare(input: &mut Input<'_>, omitted: &mut Omissions) -> Result<()> {
    check(input)?;
    if input.moves() {
        threads::move_accesses(input)?;
        hide_thread_locals(input, omitted);
    }
    settle_roles(input)?;
    lay_out(input);
    Ok(())
}

fn check(input: &mut Input<'_>) -> Result<()> {
    for section in input.sections.iter_mut().filter(|section| section.role != Role::Dropped) {
        let Section { name, size, align, .. } = *section;
        if !align.is_power_of_two() || align > MAX_ALIGNMENT || size > MAX_IMAGE_SIZE {
            return Err(damaged(format_args!("{name} has a size of {size} and an alignment of {align}")));
        } else if !section.kind.is_zeroed() && size != section.bytes.len() as u64 {
            return Err(damaged(format_args!("{name} has a size but no contents")));
        }
        section.relocations.sort_by_key(|each| each.offset);
        section.merge = section.merge.filter(|_| section.relocations.is_empty());
    }
    for symbol in &mut input.symbols {
        let Home::At { section, offset } = symbol.home else { continue };
        let section = &input.sections[section];
        if section.is_content() && offset.saturating_add(symbol.size.unwrap_or(0)) > section.size {
            return Err(damaged(format_args!("the symbol {} lies outside {}", symbol.name, section.name)));
        }
    }
    Ok(())
}

/// A DLL cannot export a thread-local.
fn hide_thread_locals(input: &mut Input<'_>, omitted: &mut Omissions) {
    for symbol in input.symbols.iter_mut().filter(|symbol| input.to == Format::Coff && symbol.is_exported()) {
        if symbol.section().is_some_and(|section| input.sections[section].kind.is_thread_local()) {
            symbol.reach = Reach::Hidden;
            omitted.add(DiagnosticKind::Export, "exports of thread-locals", 1);
        }
    }
}

fn settle_roles(input: &mut Input<'_>) -> Result<()> {
    let count = input.sections.len();
    let (mut has_symbol, mut has_global, mut is_used) = (vec![false; count], vec![false; count], vec![false; count]);
    for (symbol, section) in input.symbols.iter().filter_map(|symbol| Some((symbol, symbol.section()?))) {
        has_symbol[section] |= !symbol.is_label;
        has_global[section] |= symbol.binding != Binding::Local;
    }
    for each in input.sections.iter().filter(|section| section.is_content()).flat_map(|section| &section.relocations) {
        input.symbols[each.symbol].section().into_iter().for_each(|section| is_used[section] = true);
    }
    let (moves, word) = (input.moves(), Machine::of(input.arch).word);
    for (index, section) in input.sections.iter_mut().enumerate() {
        if section.hooks.is_some() && is_plain_list(section, word) && (moves || !has_global[index] && !is_used[index]) {
            // A neutral constructor belongs to no group. Such a list stays a section, unless it moves: Mach-O keeps each
            // object's, and the C++ ABI that ELF and Mach-O share guards what they construct.
            if section.group.is_none() || input.format == Format::Elf && input.to == Format::Macho {
                section.role = Role::Hooks;
            }
        }
        match section.role {
            Role::Stated if moves && (section.hooks.is_some() || is_run_by_name(section.name)) => {
                return Err(refused(format_args!(
                    "the functions in {} would not be run on {}",
                    section.name, input.to
                )));
            }
            Role::Stated if section.size == 0 && section.own_name.is_none() && !has_symbol[index] => {
                section.role = Role::OnDemand
            }
            Role::OnDemand if has_global[index] => section.role = Role::Stated,
            _ => {}
        }
    }
    Ok(())
}

/// Whether a section holds nothing but the addresses of functions.
fn is_plain_list(section: &Section<'_>, word: u8) -> bool {
    let address = Form::Plain(if word == 8 { Reloc::Abs64 } else { Reloc::Abs32 });
    let entries = section.relocations.iter().map(|each| (u64::from(each.offset), each.form));
    entries.eq((0..section.size).step_by(word.into()).map(|offset| (offset, address)))
}

/// Whether one system's loader or runtime runs what is in a section of this name.
fn is_run_by_name(name: &str) -> bool {
    name.starts_with(".CRT$") || matches!(name, ".init" | ".fini" | ".preinit_array")
}

/// Zeros come last, so that the rest stays within reach of fields of 32 bits. A debug section's address is its offset
/// among its namesakes.
fn lay_out(input: &mut Input<'_>) {
    let ends = input.sections.iter().filter_map(|section| Some(section.address? + section.size));
    let (mut next, mut debug_sizes) = (ends.max().unwrap_or(0) + 0x1000, HashMap::default());
    let mut take = |size: u64| {
        let address = next.next_multiple_of(GAP);
        next = address + size + GAP;
        address
    };
    for zeros in [false, true] {
        for section in input.sections.iter_mut().filter(|section| section.kind.is_zeroed() == zeros) {
            section.address = match section.role {
                Role::Debug(name) => {
                    let size: &mut u64 = debug_sizes.entry(name).or_default();
                    Some(std::mem::replace(size, *size + section.bytes.len() as u64))
                }
                Role::Dropped => None,
                _ => section.address.or_else(|| Some(take(section.size))),
            };
        }
        if !zeros {
            input.table_address = take(TABLE_ENTRY * input.symbols.len() as u64);
        }
    }
}
