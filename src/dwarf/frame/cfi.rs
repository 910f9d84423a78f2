//! Neutral frames as DWARF's call frame information.

use gimli::write::{
    Address, CallFrameInstruction as Rule, CommonInformationEntry, EndianVec, FrameDescriptionEntry, FrameTable,
    RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{LittleEndian, SectionId, constants as dw};
use rayon::prelude::*;

use super::epilogue::epilogues;
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::model::error::{Error, Result};
use crate::model::object::Object;
use crate::model::object::frame::{Frame, State, Step, slots};
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;

/// How many functions share a table, and so a thread. A link merges the tables' equal CIEs.
const SHARD: usize = 1024;

const RELATIVE: dw::DwEhPe = dw::DwEhPe(dw::DW_EH_PE_pcrel.0 | dw::DW_EH_PE_sdata4.0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    /// `.eh_frame`, for the running program. Its pointers are four-byte distances.
    Runtime,
    /// The same with distances of a whole word, which is all that some linkers for Mach-O read.
    WideRuntime,
    /// `.debug_frame`, for debuggers. It holds addresses, and no personalities.
    Debugger,
}

/// A table with the frames of those of these functions that have one.
pub fn table(object: &Object, functions: &[SymbolId], table: Table) -> Result<Output> {
    let shards: Vec<_> = functions.par_chunks(SHARD).map(|functions| shard(object, functions, table)).collect();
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
        let function = object.symbol(id);
        let Some(frame) = &function.frame else { continue };
        let handler = function.handler.filter(|_| kind != Table::Debugger);
        let data = handler.and_then(|handler| handler.data).map(address);
        let common = Common {
            personality: handler.map(|handler| address(handler.personality)),
            has_data: data.is_some(),
            key_b: frame.prologue.iter().any(|step| matches!(step, Step::SignReturn { key_b: true, .. })),
        };
        any_key_b |= common.key_b;
        let known = recent.filter(|&(earlier, _)| earlier == common);
        let &mut (_, cie) =
            recent.insert(known.unwrap_or_else(|| (common, table.add_cie(common.entry(machine, kind)))));
        let mut entry = FrameDescriptionEntry::new(address(id), function.size() as u32);
        entry.lsda = data;
        add_rules(object, id, frame, &mut entry);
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
        entry.signal_trampoline = self.key_b;
        entry
    }
}

/// gimli does not know the augmentation `B`, for key B, so `S`, which also has no data, stands in for it.
pub fn swap_augmentation(mut rest: &mut [u8], table: Table, from: u8, to: u8) {
    let cie_id = if table == Table::Runtime { [0; 4] } else { [0xff; 4] };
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

fn add_rules(object: &Object, id: SymbolId, frame: &Frame, entry: &mut FrameDescriptionEntry) {
    let (machine, size) = (Machine::of(object.arch()), object.symbol(id).size());
    // A rule at the function's end would describe no instruction.
    let mut add = |offset: u32, rule| {
        if u64::from(offset) < size {
            entry.add_instruction(offset, rule);
        }
    };
    let body = frame.prologue.iter().fold(State::at_entry(machine), |state, step| take(machine, state, step, &mut add));
    for epilogue in epilogues(object, id).iter() {
        let Some(first) = epilogue.steps.first() else { continue };
        let code_follows = u64::from(epilogue.end) < size;
        if code_follows {
            add(first.end(), Rule::RememberState);
        }
        epilogue.steps.iter().fold(body, |state, step| take(machine, state, step, &mut add));
        add(epilogue.end, Rule::RestoreState);
    }
}

/// States what a step changes, and returns the state after it.
fn take(machine: &Machine, before: State, step: &Step, add: &mut impl FnMut(u32, Rule)) -> State {
    let (after, end) = (before.after(step), step.end());
    let cfa = |state: State| match state.base {
        Some((register, below)) => (column(register.dwarf()), below as i32),
        None => (column(machine.stack_pointer), state.depth as i32),
    };
    let ((old_register, old_offset), (register, offset)) = (cfa(before), cfa(after));
    match (register != old_register, offset != old_offset) {
        (true, true) => add(end, Rule::Cfa(register, offset)),
        (true, false) => add(end, Rule::CfaRegister(register)),
        (false, true) => add(end, Rule::CfaOffset(offset)),
        (false, false) => {}
    }
    match step {
        Step::Save { registers, cfa_offset, .. } => {
            for (register, offset) in slots(machine, registers, *cfa_offset) {
                add(end, Rule::Offset(column(register.dwarf()), offset as i32));
            }
        }
        Step::Restore { registers, .. } => {
            registers.iter().for_each(|register| add(end, Rule::Restore(column(register.dwarf()))));
        }
        Step::SignReturn { .. } | Step::AuthenticateReturn { .. } => add(end, Rule::NegateRaState),
        Step::SetFrame { .. } | Step::Grow { .. } | Step::Shrink { .. } | Step::ResetStack { .. } => {}
    }
    after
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
            (RelocationTarget::Symbol(index), Some(_)) => Pending::SlotDistance(self.object.id_at(index)),
        };
        self.fixups.push(Fixup { offset: offset as u32, addend: addend as u32, size, value });
    }
}
