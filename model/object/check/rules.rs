//! A frame's rules come in order, and name what the architecture has. Whether they are true of the code is not checked.

use gimli::Operation;

use super::{Checked, require};
use crate::model::object::register::{Machine, Register};
use crate::model::object::rule::{Change, Column, FrameRow};

/// How many sets of rules may be put aside at once.
const MOST_REMEMBERED: usize = 64;

pub fn rows(machine: &'static Machine, rows: &[FrameRow], size: u64) -> Checked {
    let (mut walk, mut at) = (Walk { machine, is_signed: false, key_b: None, remembered: Vec::new() }, 0);
    for &FrameRow { offset, ref rules } in rows {
        let fits = at <= offset && u64::from(offset) < size;
        require!(fits, "the frame has rules at offset {offset}, which must lie from {at} to before the end, at {size}");
        require!(offset.is_multiple_of(machine.instruction_align.into()), "no instruction starts at offset {offset}");
        let taken = rules.iter().try_for_each(|rule| walk.take(rule));
        taken.map_err(|problem| problem.after(format_args!("the frame's rules at offset {offset}: ")))?;
        at = offset;
    }
    Ok(())
}

struct Walk {
    machine: &'static Machine,
    is_signed: bool,
    key_b: Option<bool>,
    /// Whether the return address is signed, in each set of rules that is put aside.
    remembered: Vec<bool>,
}

impl Walk {
    fn take(&mut self, rule: &Change) -> Checked {
        match *rule {
            Change::Cfa { register, offset } => {
                self.column(register)?;
                let is_float = matches!(register, Column::Register(it) if !self.machine.is_general(it));
                require!(!is_float, "{register} cannot hold an address");
                self.whole_words(offset.min(0))?;
            }
            Change::CfaExpression { ref expression } => self.expression(expression)?,
            Change::Saved { register, cfa_offset } | Change::Address { register, cfa_offset } => {
                self.column(register)?;
                self.whole_words(cfa_offset)?;
            }
            Change::SavedAt { register, ref expression } | Change::Computed { register, ref expression } => {
                self.column(register)?;
                self.expression(expression)?;
            }
            Change::InRegister { register, holder } => self.column(register).and(self.column(holder))?,
            Change::Restored { register } | Change::Undefined { register } => self.column(register)?,
            Change::SignReturn { key_b } => {
                require!(self.machine.is_general(Register::X30), "only aarch64 signs return addresses");
                require!(!self.is_signed, "the return address is signed already");
                require!(*self.key_b.get_or_insert(key_b) == key_b, "one function cannot sign with both keys");
                self.is_signed = true;
            }
            Change::AuthenticateReturn {} => {
                require!(self.is_signed, "the return address is not signed");
                self.is_signed = false;
            }
            Change::PushedArguments { .. } => {}
            Change::Remember {} => {
                let has_room = self.remembered.len() < MOST_REMEMBERED;
                require!(has_room, "it is past the limit of {MOST_REMEMBERED} remembered sets of rules");
                self.remembered.push(self.is_signed);
            }
            Change::Recall {} => self.is_signed = self.remembered.pop().ok_or("no rules are remembered")?,
        }
        Ok(())
    }

    fn column(&self, column: Column) -> Checked {
        if let Column::Register(register) = column { self.machine.check(register) } else { Ok(()) }
    }

    fn whole_words(&self, offset: i32) -> Checked {
        let word = self.machine.word;
        require!(offset % i32::from(word) == 0, "the offset {offset} is not a multiple of {word}");
        Ok(())
    }

    /// An unwinder has only registers and memory: no debug information, no relocations, and no CFA yet to ask for.
    fn expression(&self, bytes: &[u8]) -> Checked {
        require!(!bytes.is_empty(), "an expression is empty");
        let encoding = gimli::Encoding { address_size: self.machine.word, format: gimli::Format::Dwarf32, version: 4 };
        let mut rest = gimli::EndianSlice::new(bytes, gimli::LittleEndian);
        while let Some(&code) = rest.first() {
            let name = gimli::DwOp(code);
            let operation = Operation::parse(&mut rest, encoding).map_err(|_| format!("{name} cannot be read"))?;
            let is_dwarf_2 = code <= gimli::DW_OP_nop.0;
            let needs_more = matches!(
                operation,
                Operation::Address { .. } | Operation::FrameOffset { .. } | Operation::Piece { .. }
            );
            require!(is_dwarf_2 && !needs_more, "an unwinder cannot evaluate {name}");
        }
        Ok(())
    }
}
