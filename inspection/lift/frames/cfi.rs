//! Reads `.eh_frame` and `.debug_frame`. Each of DWARF's instructions becomes a rule.

use gimli::{BaseAddresses, CallFrameInstruction as Instruction, CieOrFde, Pointer, UnwindExpression, UnwindSection};

use super::found::Found;
use crate::dwarf::frame::cfi::{Table, swap_augmentation};
use crate::dwarf::read::{Slice, slice};
use crate::inspection::lift::faults::{damaged, refused};
use crate::inspection::lift::image::Image;
use crate::model::error::{Error, Result};
use crate::model::object::frame::Frame;
use crate::model::object::register::Machine;
use crate::model::object::rule::{Change, Column, FrameRow};
use crate::model::target::Arch;

type Fde<'a> = gimli::FrameDescriptionEntry<Slice<'a>>;

/// Where a CIE's augmentation string starts.
const AUGMENTATION: usize = 9;

/// The running program's tables come first.
pub fn read(image: &Image<'_>, arch: Arch) -> Result<Vec<Found>> {
    let vendor = if arch == Arch::Aarch64 { gimli::Vendor::AArch64 } else { gimli::Vendor::Default };
    let loaded = image.sections_named(".eh_frame").chain(image.sections_named("__eh_frame"));
    let loaded = loaded.map(|section| (Table::Runtime, section.address, &section.bytes[..]));
    let mut all = Vec::new();
    for (table, address, bytes) in loaded.chain([(Table::Debugger, 0, image.debug_section(".debug_frame"))]) {
        let mut readable = bytes.to_vec();
        swap_augmentation(&mut readable, table, b'B', b'S');
        let reader = Reader { image, arch, address, bytes };
        if table == Table::Runtime {
            let mut section = gimli::EhFrame::from(slice(&readable));
            section.set_address_size(Machine::of(arch).word);
            section.set_vendor(vendor);
            reader.entries(&section, &mut all)?;
        } else {
            let mut section = gimli::DebugFrame::from(slice(&readable));
            section.set_address_size(Machine::of(arch).word);
            section.set_vendor(vendor);
            reader.entries(&section, &mut all)?;
        }
    }
    Ok(all)
}

fn unreadable(error: gimli::Error) -> Error {
    match error {
        gimli::Error::UnknownAugmentation => refused("its call frame information has an unknown augmentation"),
        _ => damaged(format_args!("its call frame information cannot be read: {error}")),
    }
}

/// One section, as the object has it.
struct Reader<'r> {
    image: &'r Image<'r>,
    arch: Arch,
    address: u64,
    bytes: &'r [u8],
}

impl Reader<'_> {
    fn entries<'a, S: UnwindSection<Slice<'a>>>(&self, section: &S, all: &mut Vec<Found>) -> Result<()> {
        let bases = BaseAddresses::default().set_eh_frame(self.address);
        let mut entries = section.entries(&bases);
        while let Some(entry) = entries.next().map_err(unreadable)? {
            let CieOrFde::Fde(partial) = entry else { continue };
            let entry = partial.parse(S::cie_from_offset).map_err(unreadable)?;
            let lists = [entry.cie().instructions(section, &bases), entry.instructions(section, &bases)];
            let frame = match lists.map(Iterator::collect::<gimli::Result<Vec<_>>>) {
                [Ok(common), Ok(own)] => self.frame(&entry, &common, &own),
                [Err(error @ gimli::Error::UnknownCallFrameInstruction(_)), _]
                | [_, Err(error @ gimli::Error::UnknownCallFrameInstruction(_))] => Err(error.to_string()),
                [Err(error), _] | [_, Err(error)] => return Err(unreadable(error)),
            };
            let (personality, data) = (self.pointer(entry.personality())?, self.pointer(entry.lsda())?);
            all.push(Found { personality, data, ..Found::new(entry.initial_address(), entry.len(), frame) });
        }
        Ok(())
    }

    fn pointer(&self, pointer: Option<Pointer>) -> Result<Option<u64>> {
        // A null distance reads as the address of its own field.
        let is_null = |address: u64| address == 0 || address.wrapping_sub(self.address) < self.bytes.len() as u64;
        match pointer {
            Some(Pointer::Indirect(cell)) => self
                .image
                .pointer_at(cell)
                .map(Some)
                .ok_or_else(|| damaged("a frame names a pointer that is not there")),
            Some(Pointer::Direct(address)) if !is_null(address) => Ok(Some(address)),
            _ => Ok(None),
        }
    }

    fn frame(
        &self,
        entry: &Fde<'_>,
        common: &[Instruction<usize>],
        own: &[Instruction<usize>],
    ) -> Result<Frame, String> {
        let (cie, machine) = (entry.cie(), Machine::of(self.arch));
        if cie.return_address_register().0 != u16::from(machine.return_address) {
            return Err("its return address is in a column of its own choice".into());
        }
        let letters = self.bytes.iter().skip(cie.offset() + AUGMENTATION).take_while(|&&letter| letter != 0);
        let has = |wanted: u8| letters.clone().any(|&letter| letter == wanted);
        let mut program = Program {
            reader: self,
            scale: cie.data_alignment_factor(),
            key_b: has(b'B'),
            state: State { cfa: (Column::StackPointer, machine.call_depth.into()), is_signed: false },
            remembered: Vec::new(),
            initial: Vec::new(),
        };
        let first = common.iter().filter_map(|it| program.rule(it).transpose()).collect::<Result<Vec<_>, _>>()?;
        let usual = [
            Change::Cfa { register: Column::StackPointer, offset: machine.call_depth.into() },
            Change::Saved { register: Column::ReturnAddress, cfa_offset: -i32::from(machine.call_depth) },
        ];
        let rules = first.iter().filter(|rule| !usual.contains(rule)).cloned().collect();
        let (mut rows, mut offset) = (vec![FrameRow { offset: 0, rules }], 0_u64);
        program.initial = first;
        for instruction in own {
            offset = match *instruction {
                Instruction::SetLoc { address } => address.wrapping_sub(entry.initial_address()),
                Instruction::AdvanceLoc { delta } => {
                    offset.saturating_add(cie.code_alignment_factor().saturating_mul(delta.into()))
                }
                _ => offset,
            };
            let Some(offset) = u32::try_from(offset).ok().filter(|_| offset < entry.len()) else { break };
            match (program.rule(instruction)?, rows.last_mut()) {
                (Some(rule), Some(row)) if row.offset == offset => row.rules.push(rule),
                (Some(rule), _) => rows.push(FrameRow { offset, rules: vec![rule] }),
                (None, _) => {}
            }
        }
        // A frame needs one row to be known to have rules.
        if rows.len() > 1 && rows[0].rules.is_empty() {
            rows.remove(0);
        }
        Ok(Frame::new().with_rows(rows, has(b'S')))
    }
}

/// What DWARF's instructions leave unsaid, and rules spell out.
#[derive(Clone, Copy)]
struct State {
    cfa: (Column, i32),
    is_signed: bool,
}

struct Program<'p> {
    reader: &'p Reader<'p>,
    scale: i64,
    key_b: bool,
    state: State,
    remembered: Vec<State>,
    /// The CIE's rules, to which `DW_CFA_restore` goes back.
    initial: Vec<Change>,
}

impl Program<'_> {
    fn rule(&mut self, instruction: &Instruction<usize>) -> Result<Option<Change>, String> {
        let Self { reader, scale, state: State { cfa: (base, above), .. }, .. } = *self;
        let column = |register: gimli::Register| match u8::try_from(register.0) {
            Ok(number) => Ok(Column::from_dwarf(reader.arch, number)),
            Err(_) => Err(format!("it names DWARF's register {}", register.0)),
        };
        let narrow = |offset: i128| i32::try_from(offset).map_err(|_| format!("it has an offset of {offset}"));
        let scaled = |factored: i128| narrow(factored.saturating_mul(scale.into()));
        let bytes =
            |it: UnwindExpression<usize>| reader.bytes.iter().skip(it.offset).take(it.length).copied().collect();
        let cfa = |register, offset| Change::Cfa { register, offset };
        let rule = match *instruction {
            Instruction::DefCfa { register, offset } => cfa(column(register)?, narrow(offset.into())?),
            Instruction::DefCfaSf { register, factored_offset } => {
                cfa(column(register)?, scaled(factored_offset.into())?)
            }
            Instruction::DefCfaRegister { register } => cfa(column(register)?, above),
            Instruction::DefCfaOffset { offset } => cfa(base, narrow(offset.into())?),
            Instruction::DefCfaOffsetSf { factored_offset } => cfa(base, scaled(factored_offset.into())?),
            Instruction::DefCfaExpression { expression } => Change::CfaExpression { expression: bytes(expression) },
            Instruction::Undefined { register } => Change::Undefined { register: column(register)? },
            Instruction::SameValue { register } => Change::Restored { register: column(register)? },
            Instruction::Offset { register, factored_offset } => {
                Change::Saved { register: column(register)?, cfa_offset: scaled(factored_offset.into())? }
            }
            Instruction::OffsetExtendedSf { register, factored_offset } => {
                Change::Saved { register: column(register)?, cfa_offset: scaled(factored_offset.into())? }
            }
            Instruction::ValOffset { register, factored_offset } => {
                Change::Address { register: column(register)?, cfa_offset: scaled(factored_offset.into())? }
            }
            Instruction::ValOffsetSf { register, factored_offset } => {
                Change::Address { register: column(register)?, cfa_offset: scaled(factored_offset.into())? }
            }
            Instruction::Register { dest_register, src_register } => {
                Change::InRegister { register: column(dest_register)?, holder: column(src_register)? }
            }
            Instruction::Expression { register, expression } => {
                Change::SavedAt { register: column(register)?, expression: bytes(expression) }
            }
            Instruction::ValExpression { register, expression } => {
                Change::Computed { register: column(register)?, expression: bytes(expression) }
            }
            Instruction::Restore { register } => {
                let register = column(register)?;
                let initial = self.initial.iter().rfind(|rule| rule.register() == Some(register));
                initial.cloned().unwrap_or(Change::Restored { register })
            }
            Instruction::RememberState => Change::Remember {},
            Instruction::RestoreState => Change::Recall {},
            Instruction::ArgsSize { size } => Change::PushedArguments { bytes: narrow(size.into())? as u32 },
            Instruction::NegateRaState if self.state.is_signed => Change::AuthenticateReturn {},
            Instruction::NegateRaState => Change::SignReturn { key_b: self.key_b },
            Instruction::SetLoc { .. } | Instruction::AdvanceLoc { .. } | Instruction::Nop => return Ok(None),
        };
        match rule {
            Change::Cfa { register, offset } => self.state.cfa = (register, offset),
            Change::SignReturn { .. } | Change::AuthenticateReturn {} => self.state.is_signed ^= true,
            Change::Remember {} => self.remembered.push(self.state),
            Change::Recall {} => self.state = self.remembered.pop().unwrap_or(self.state),
            _ => {}
        }
        Ok(Some(rule))
    }
}
