//! Neutral frames as DWARF's call frame information. The folder's `mod.rs` explains the format.

use gimli::write::{
    Address, CallFrameInstruction as Rule, CommonInformationEntry, EndianVec, FrameDescriptionEntry, FrameTable,
    RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{LittleEndian, SectionId, constants as dw};
use rayon::prelude::*;

use super::flow::{Function, Row};
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::model::error::{Error, Result};
use crate::model::object::Object;
use crate::model::object::frame::State;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::{Machine, Register};
use crate::model::object::rule::{Change, Column, FrameRow};

/// How many functions go into one shard, which one thread encodes. The link merges the shards' equal CIEs.
const SHARD: usize = 128;

const RELATIVE: dw::DwEhPe = dw::DwEhPe(dw::DW_EH_PE_pcrel.0 | dw::DW_EH_PE_sdata4.0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    /// `.eh_frame`, for the running program. Its pointers are four-byte distances.
    Runtime,
    /// `.eh_frame` with word-sized distances, the only kind that some Mach-O linkers read.
    WideRuntime,
    /// `.debug_frame`, for debuggers. It holds addresses, and no personalities.
    Debugger,
}

/// A table with an FDE for each of these functions that has a frame.
pub fn table(object: &Object, functions: &[SymbolId], table: Table) -> Result<Output> {
    // Key B borrows the letter of signal frames, in `swap_augmentation`, so those get shards of their own.
    let is_signal = |id: &SymbolId| object.symbol(*id).frame.as_ref().is_some_and(|frame| frame.is_signal());
    let shards = functions.par_chunks(SHARD).flat_map_iter(|all| all.chunk_by(|a, b| is_signal(a) == is_signal(b)));
    let shards: Vec<_> = shards.map(|functions| shard(object, functions, table)).collect();
    let mut out = Output::new(table.id());
    for shard in shards {
        out.append(&shard?);
    }
    out.checked()
}

impl Table {
    fn id(self) -> SectionId {
        if self == Self::Debugger { SectionId::DebugFrame } else { SectionId::EhFrame }
    }
}

fn shard(object: &Object, functions: &[SymbolId], kind: Table) -> Result<Output> {
    let machine = Machine::of(object.arch());
    let address = |id: SymbolId| Address::Symbol { symbol: id.index(), addend: 0 };
    let mut table = FrameTable::default();
    let (mut recent, mut any_key_b) = (None, false);
    for &id in functions {
        let Some(framed) = Function::new(object, id) else { continue };
        let (function, frame) = (object.symbol(id), framed.frame);
        let handler = if kind == Table::Debugger { None } else { function.handler };
        let data = handler.and_then(|handler| handler.data).map(address);
        let common = Common {
            personality: handler.map(|handler| address(handler.personality)),
            has_data: data.is_some(),
            key_b: frame.signs_with_key_b(),
            is_signal: frame.is_signal(),
        };
        any_key_b |= common.key_b;
        let known = recent.filter(|&(earlier, _)| earlier == common);
        let &mut (_, cie) =
            recent.insert(known.unwrap_or_else(|| (common, table.add_cie(common.entry(machine, kind)))));
        let mut entry = FrameDescriptionEntry::new(address(id), function.size() as u32);
        entry.lsda = data;
        match frame.rows() {
            [] => add_rules(&framed, &framed.flow()?.rows, &mut entry),
            rows => add_stated(machine, rows, &mut entry),
        }
        table.add_fde(cie, entry);
    }
    let mut out = write(object, &table, kind).map_err(Error::internal)?;
    if any_key_b {
        swap_augmentation(&mut out.bytes, kind, b'S', b'B');
    }
    Ok(out)
}

/// What functions that share a CIE have in common.
#[derive(Clone, Copy, PartialEq)]
struct Common {
    personality: Option<Address>,
    has_data: bool,
    key_b: bool,
    is_signal: bool,
}

impl Common {
    fn entry(self, machine: &Machine, kind: Table) -> CommonInformationEntry {
        let encoding = gimli::Encoding { address_size: machine.word, format: gimli::Format::Dwarf32, version: 1 };
        let (return_address, depth) = (column(machine.return_address), i32::from(machine.call_depth));
        let mut entry =
            CommonInformationEntry::new(encoding, machine.instruction_align, -(machine.word as i8), return_address);
        entry.add_instruction(Rule::Cfa(column(machine.stack_pointer), depth));
        if depth > 0 {
            entry.add_instruction(Rule::Offset(return_address, -depth));
        }
        let distance = if kind == Table::WideRuntime { dw::DW_EH_PE_pcrel } else { RELATIVE };
        if kind != Table::Debugger {
            entry.fde_address_encoding = distance;
        }
        entry.personality = self.personality.map(|routine| (RELATIVE | dw::DW_EH_PE_indirect, routine));
        entry.lsda_encoding = self.has_data.then_some(distance);
        entry.signal_trampoline = self.key_b || self.is_signal;
        entry
    }
}

/// Replaces a letter in each CIE's augmentation string. gimli does not know `B` (return addresses are signed with key
/// B), so `S`, which also has no data, stands in for `B` while gimli reads or writes the table.
pub fn swap_augmentation(mut rest: &mut [u8], table: Table, from: u8, to: u8) {
    let cie_id = if table == Table::Debugger { [0xff; 4] } else { [0; 4] };
    while let Some(&length) = rest.first_chunk()
        && let Some(record) = rest.split_off_mut(..(u32::from_le_bytes(length) as usize).saturating_add(4))
    {
        if record.get(4..8) == Some(&cie_id) {
            let augmentation = record.iter_mut().skip(9).take_while(|letter| **letter != 0);
            augmentation.filter(|letter| **letter == from).for_each(|letter| *letter = to);
        }
    }
}

fn column(number: u8) -> gimli::Register {
    gimli::Register(number.into())
}

/// Adds a frame's own rules, each of which is one of DWARF's.
fn add_stated(machine: &Machine, rows: &[FrameRow], entry: &mut FrameDescriptionEntry) {
    let of = |register: Column| column(register.number(machine));
    let raw = |expression: &Vec<u8>| gimli::write::Expression::raw(expression.clone());
    // The CFA's register, if it is known, since a new offset alone is shorter to state.
    let mut base = Some(column(machine.stack_pointer));
    for (at, change) in rows.iter().flat_map(|row| row.rules.iter().map(|rule| (row.offset, rule))) {
        let rule = match *change {
            Change::Cfa { register, offset } if base == Some(of(register)) => Rule::CfaOffset(offset),
            Change::Cfa { register, offset } => Rule::Cfa(*base.insert(of(register)), offset),
            Change::CfaExpression { ref expression } => Rule::CfaExpression(raw(expression)),
            Change::Saved { register, cfa_offset } => Rule::Offset(of(register), cfa_offset),
            Change::SavedAt { register, ref expression } => Rule::Expression(of(register), raw(expression)),
            Change::InRegister { register, holder } => Rule::Register(of(register), of(holder)),
            Change::Address { register, cfa_offset } => Rule::ValOffset(of(register), cfa_offset),
            Change::Computed { register, ref expression } => Rule::ValExpression(of(register), raw(expression)),
            // GCC's unwinder takes `DW_CFA_restore` to mean "not saved", whatever the CIE says.
            Change::Restored { register } if machine.call_depth > 0 && of(register) == of(Column::ReturnAddress) => {
                Rule::Offset(of(register), -i32::from(machine.call_depth))
            }
            Change::Restored { register } => Rule::Restore(of(register)),
            Change::Undefined { register } => Rule::Undefined(of(register)),
            Change::SignReturn { .. } | Change::AuthenticateReturn {} => Rule::NegateRaState,
            Change::PushedArguments { bytes } => Rule::ArgsSize(bytes),
            Change::Remember {} => Rule::RememberState,
            Change::Recall {} => Rule::RestoreState,
        };
        if matches!(rule, Rule::CfaExpression(_) | Rule::RestoreState) {
            base = None;
        }
        entry.add_instruction(at, rule);
    }
}

fn add_rules(function: &Function<'_>, rows: &[Row], entry: &mut FrameDescriptionEntry) {
    let (body, mut before, mut remembers) = (function.body, function.entry(), false);
    let last_of_body = rows.iter().rposition(|row| row.state == body).unwrap_or(0);
    for (index, &Row { offset, state }) in rows.iter().enumerate() {
        let mut add = |rule| entry.add_instruction(offset, rule);
        if state == body && std::mem::take(&mut remembers) {
            add(Rule::RestoreState);
        } else {
            if before == body && state != body && index < last_of_body {
                add(Rule::RememberState);
                remembers = true;
            }
            changes(function, before, state, add);
        }
        before = state;
    }
}

/// States how one row differs from the one before.
fn changes(function: &Function<'_>, before: State, after: State, mut add: impl FnMut(Rule)) {
    let cfa = |state: State| {
        let (base, offset) = state.cfa();
        (column(base.map_or(function.machine.stack_pointer, Register::dwarf)), offset as i32)
    };
    let ((old_register, old_offset), (register, offset)) = (cfa(before), cfa(after));
    match (register != old_register, offset != old_offset) {
        (true, true) => add(Rule::Cfa(register, offset)),
        (true, false) => add(Rule::CfaRegister(register)),
        (false, true) => add(Rule::CfaOffset(offset)),
        (false, false) => {}
    }
    for &(register, offset) in &function.homes {
        match (before.has_saved(register), after.has_saved(register)) {
            (false, true) => add(Rule::Offset(column(register.dwarf()), offset as i32)),
            (true, false) => add(Rule::Restore(column(register.dwarf()))),
            _ => {}
        }
    }
    if before.signed != after.signed {
        add(Rule::NegateRaState);
    }
}

fn write(object: &Object, table: &FrameTable, kind: Table) -> gimli::write::Result<Output> {
    let sink = Sink { object, bytes: EndianVec::new(LittleEndian), fixups: Vec::new() };
    let Sink { bytes, fixups, .. } = if kind != Table::Debugger {
        let mut section = gimli::write::EhFrame(sink);
        table.write_eh_frame(&mut section).map(|()| section.0)?
    } else {
        let mut section = gimli::write::DebugFrame(sink);
        table.write_debug_frame(&mut section).map(|()| section.0)?
    };
    Ok(Output { id: kind.id(), bytes: bytes.into_vec(), fixups })
}

/// Turns gimli's relocations into fix-ups.
struct Sink<'a> {
    object: &'a Object,
    bytes: EndianVec<LittleEndian>,
    fixups: Vec<Fixup>,
}

impl RelocateWriter for Sink<'_> {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, Relocation { offset, size, target, addend, eh_pe }: Relocation) {
        let value = match (target, eh_pe) {
            (RelocationTarget::Section(section), _) => Pending::Offset(section),
            (RelocationTarget::Symbol(index), None) => Pending::Address(self.object.id_at(index)),
            (RelocationTarget::Symbol(index), Some(RELATIVE | dw::DW_EH_PE_pcrel)) => {
                Pending::Distance(self.object.id_at(index))
            }
            (RelocationTarget::Symbol(index), Some(_)) => Pending::GotDistance(self.object.id_at(index)),
        };
        self.fixups.push(Fixup { offset: offset as u32, addend: addend as u32, size, value });
    }
}
