//! Finishes what a RISC-V assembler leaves to a linker that may shorten code.
//!
//! Such an assembler pads each alignment for the worst case, and so knows no distance in code: every branch, and every
//! length in DWARF, has a relocation. A neutral object's code is never shortened. So the padding is cut here, once,
//! and the distances within a section become numbers.

use object::elf::{self, FileFlags, RelocationType};
use object::read::elf::Crel;

use super::shared::{misplaced, unstatable};
use crate::inspection::lift::faults::Omissions;
use crate::inspection::lift::input::{Form, Home, Input, Relocation, Section, Symbol};
use crate::model::error::{DiagnosticKind, Result};
use crate::model::field::Field;
use crate::model::field::riscv::{BRANCH, JUMP, SHORT_BRANCH, SHORT_JUMP, Term, leb_term, term};
use crate::model::object::section::Width;
use crate::model::object::symbol::Binding;
use crate::model::target::Arch;

/// A neutral object takes its ABI from the link, so one that is not the usual has to be named there.
pub fn note_abi(arch: Arch, flags: FileFlags, omitted: &mut Omissions) {
    let (base, usual) = if arch == Arch::Riscv64 { ("lp64", "d") } else { ("ilp32", "") };
    let suffix = ["", "f", "d", "q", "e", "ef", "ed", "eq"][(flags.0 >> 1 & 7) as usize];
    if suffix != usual {
        omitted.add(DiagnosticKind::Input, &format!("statements of the ABI (link with --abi {base}{suffix})"), 1);
    }
}

/// Leaves in `rows` only the relocations that have a neutral kind.
pub fn settle(input: &mut Input<'_>, rows: &mut [Vec<Crel>]) -> Result<()> {
    let mut cuts = Vec::with_capacity(rows.len());
    for (section, rows) in input.sections.iter_mut().zip(&mut *rows) {
        rows.sort_by_key(|row| row.r_offset);
        cuts.push(cut_padding(section, rows)?);
    }
    for (own, rows) in cuts.iter().zip(&mut *rows) {
        rows.retain(|row| !matches!(row.r_type, elf::R_RISCV_ALIGN | elf::R_RISCV_RELAX | elf::R_RISCV_TPREL_ADD));
        for row in rows {
            row.r_offset = own.moved(row.r_offset);
            let symbol = &input.symbols[row.r_sym as usize];
            if let Some(section) = symbol.section().filter(|_| symbol.name.is_empty() && row.r_addend > 0) {
                row.r_addend = cuts[section].moved(row.r_addend as u64) as i64;
            }
        }
    }
    for symbol in &mut input.symbols {
        if let Home::At { section, offset } = &mut symbol.home {
            let start = cuts[*section].moved(*offset);
            symbol.size = symbol.size.map(|size| cuts[*section].moved(offset.saturating_add(size)) - start);
            *offset = start;
        }
    }
    for (index, (section, rows)) in input.sections.iter_mut().zip(rows).enumerate() {
        *rows = resolve(index, section, &input.symbols, rows)?;
    }
    Ok(())
}

/// Where each stretch that was cut started and ended, and how many bytes were cut before it.
#[derive(Default)]
struct Cuts(Vec<(u64, u64, u64)>);

impl Cuts {
    fn moved(&self, offset: u64) -> u64 {
        let last = self.0[..self.0.partition_point(|cut| cut.0 < offset)].last();
        last.map_or(offset, |&(start, end, before)| offset - before - (offset.min(end) - start))
    }
}

fn cut_padding(section: &mut Section<'_>, rows: &[Crel]) -> Result<Cuts> {
    const NOP: [u8; 4] = [0x13, 0, 0, 0];
    const SHORT_NOP: [u8; 2] = [0x01, 0];
    let (mut cuts, mut code, mut taken) = (Cuts::default(), Vec::new(), 0);
    for row in rows.iter().filter(|row| row.r_type == elf::R_RISCV_ALIGN) {
        let (start, room) = (row.r_offset as usize, row.r_addend as usize);
        if start < taken || room > section.bytes.len() - start {
            return Err(misplaced(section, row.r_offset));
        }
        code.extend_from_slice(&section.bytes[taken..start]);
        let align = (room + 1).next_power_of_two();
        let needed = code.len().next_multiple_of(align) - code.len();
        if needed > room || needed % 2 != 0 {
            return Err(misplaced(section, row.r_offset));
        }
        cuts.0.push(((start + needed) as u64, (start + room) as u64, (start - code.len()) as u64));
        code.extend(SHORT_NOP[..needed % 4].iter().chain(NOP.iter().cycle()).take(needed));
        (taken, section.align) = (start + room, section.align.max(align as u64));
    }
    if !cuts.0.is_empty() {
        code.extend_from_slice(&section.bytes[taken..]);
        (section.size, section.bytes) = (code.len() as u64, code.into());
    }
    Ok(cuts)
}

/// Fills in the branches and differences that stay within one section, states the other differences, and returns the
/// remaining rows.
fn resolve(index: usize, section: &mut Section<'_>, symbols: &[Symbol<'_>], rows: &[Crel]) -> Result<Vec<Crel>> {
    let place = |row: &Crel| match symbols[row.r_sym as usize].home {
        Home::At { section, offset } => Some((section, offset.wrapping_add_signed(row.r_addend))),
        _ => None,
    };
    let (mut rest, mut rows) = (Vec::new(), rows.iter().peekable());
    while let Some(row) = rows.next() {
        let (at, binding) = (row.r_offset, symbols[row.r_sym as usize].binding);
        let (field, value) = if let Some((field, width, subtract)) = first_term(row.r_type) {
            let from = rows.next_if(|next| (next.r_offset, next.r_type) == (at, subtract));
            let from = from.ok_or_else(|| unstatable(section, at, "that adds a label and subtracts none"))?;
            let may_move = binding == Binding::Weak && section.is_content();
            match (place(row), place(from), width) {
                (Some(to), Some(from), _) if to.0 == from.0 && !may_move => (field, to.1.wrapping_sub(from.1)),
                (.., Some(width)) => {
                    let (form, addend) =
                        (Form::Difference(width, from.r_sym as usize), row.r_addend.wrapping_sub(from.r_addend));
                    section.relocations.push(Relocation {
                        offset: at as u32,
                        form,
                        symbol: row.r_sym as usize,
                        addend,
                    });
                    continue;
                }
                _ => return Err(unstatable(section, at, "of six bits between two sections")),
            }
        } else if let (Some(field), Some((home, to)), Binding::Local) = (branch(row.r_type), place(row), binding)
            && home == index
        {
            (field, to.wrapping_sub(at))
        } else {
            rest.push(Crel { ..*row });
            continue;
        };
        field.write(section.bytes.to_mut(), at, value).map_err(|_| misplaced(section, at))?;
    }
    Ok(rest)
}

/// For the first relocation of a pair: its field, the width that states it, and the type that completes it.
fn first_term(r_type: RelocationType) -> Option<(Field, Option<Width>, RelocationType)> {
    Some(match r_type {
        elf::R_RISCV_SET6 => (term(6, Term::Set), None, elf::R_RISCV_SUB6),
        elf::R_RISCV_SET8 => (term(8, Term::Set), Some(Width::Bits8), elf::R_RISCV_SUB8),
        elf::R_RISCV_SET16 => (term(16, Term::Set), Some(Width::Bits16), elf::R_RISCV_SUB16),
        elf::R_RISCV_SET32 => (term(32, Term::Set), Some(Width::Bits32), elf::R_RISCV_SUB32),
        elf::R_RISCV_ADD8 => (term(8, Term::Add), Some(Width::Bits8), elf::R_RISCV_SUB8),
        elf::R_RISCV_ADD16 => (term(16, Term::Add), Some(Width::Bits16), elf::R_RISCV_SUB16),
        elf::R_RISCV_ADD32 => (term(32, Term::Add), Some(Width::Bits32), elf::R_RISCV_SUB32),
        elf::R_RISCV_ADD64 => (term(64, Term::Add), Some(Width::Bits64), elf::R_RISCV_SUB64),
        elf::R_RISCV_SET_ULEB128 => (leb_term(Term::Set), Some(Width::Uleb128), elf::R_RISCV_SUB_ULEB128),
        _ => return None,
    })
}

fn branch(r_type: RelocationType) -> Option<Field> {
    match r_type {
        elf::R_RISCV_BRANCH => Some(BRANCH),
        elf::R_RISCV_JAL => Some(JUMP),
        elf::R_RISCV_RVC_BRANCH => Some(SHORT_BRANCH),
        elf::R_RISCV_RVC_JUMP => Some(SHORT_JUMP),
        _ => None,
    }
}
