//! Reads DWARF's call frame information back into neutral frames.
//!
//! DWARF gives states, so a step is the difference between two rows. DWARF does not track the stack pointer once a
//! frame register is set, and compilers seldom say that a popped register is restored. Both are inferred from the save
//! slots.

use std::ops::Range;

use gimli::{BaseAddresses, CfaRule, CieOrFde, RegisterRule, UnwindContext, UnwindSection, UnwindTableRow};

use super::cfi::{Table, swap_augmentation};
use super::decoded::{Decoded, Stop, foreign};
use super::shape::Shape;
use crate::dwarf::read::{Slice, slice};
use crate::model::object::frame::{Epilogue, Frame, State, Step};
use crate::model::object::register::{Machine, Register};
use crate::model::target::Arch;

/// The code and the frame of each FDE in a section that lies at `address`.
pub fn read(arch: Arch, table: Table, bytes: &[u8], address: u64) -> gimli::Result<Vec<(Range<u64>, Decoded)>> {
    let mut bytes = bytes.to_vec();
    swap_augmentation(&mut bytes, table, b'B', b'S');
    let vendor = if arch == Arch::Aarch64 { gimli::Vendor::AArch64 } else { gimli::Vendor::Default };
    let (word, bases) = (Machine::of(arch).word, BaseAddresses::default().set_eh_frame(address));
    if table == Table::Runtime {
        let mut section = gimli::EhFrame::from(slice(&bytes));
        section.set_address_size(word);
        section.set_vendor(vendor);
        entries(arch, &section, &bases)
    } else {
        let mut section = gimli::DebugFrame::from(slice(&bytes));
        section.set_address_size(word);
        section.set_vendor(vendor);
        entries(arch, &section, &bases)
    }
}

fn entries<'a, S: UnwindSection<Slice<'a>>>(
    arch: Arch,
    section: &S,
    bases: &BaseAddresses,
) -> gimli::Result<Vec<(Range<u64>, Decoded)>> {
    let (mut found, mut entries, mut context) = (Vec::new(), section.entries(bases), UnwindContext::new());
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(partial) = entry else { continue };
        let entry = partial.parse(S::cie_from_offset)?;
        let (code, key_b) = (entry.initial_address()..entry.end_address(), entry.is_signal_trampoline());
        let decoded = Decoded::by(|frame| {
            let refused = |error| Stop::Foreign(format!("its rules cannot be followed: {error}"));
            let mut rows = entry.rows(section, bases, &mut context).map_err(refused)?;
            let mut reader = Reader::new(arch, frame, entry.len() as u32, key_b);
            while let Some(row) = rows.next_row().map_err(refused)? {
                let end = row.start_address().wrapping_sub(code.start) as u32;
                let taken = shape(arch, row).and_then(|rules| reader.take(end, rules));
                taken.or_else(|what| foreign(format!("at offset {end}, {what}")))?;
            }
            Ok(())
        });
        found.push((code, decoded));
    }
    Ok(found)
}

/// One row of the table.
fn shape(arch: Arch, row: &UnwindTableRow<usize>) -> Result<Shape, &'static str> {
    let machine = Machine::of(arch);
    let known = |column: gimli::Register| Register::from_dwarf(arch, column.0).ok_or("a register has no neutral name");
    let &CfaRule::RegisterAndOffset { register, offset: offset @ 0..0x8000_0000 } = row.cfa() else {
        return Err("the CFA does not lie at a distance above a register");
    };
    let base = (register.0 != u16::from(machine.stack_pointer)).then(|| known(register)).transpose()?;
    let mut shape = Shape { base, offset, saved: Vec::new(), signed: false };
    for &(column, ref rule) in row.registers() {
        let is_return = column.0 == u16::from(machine.return_address);
        match *rule {
            RegisterRule::Constant(state) => shape.signed = state & 1 != 0,
            RegisterRule::Offset(offset) if is_return && offset == -i64::from(machine.call_depth) => {}
            RegisterRule::Offset(offset) if i32::try_from(offset).is_ok() => shape.saved.push((offset, known(column)?)),
            RegisterRule::Undefined if is_return => return Err("the function has no caller"),
            RegisterRule::SameValue | RegisterRule::Undefined => {}
            _ => return Err("a register is kept in another, or found by an expression"),
        }
    }
    Ok(shape.sorted())
}

/// Whether a row adds to the frame of `earlier`: more stack, a frame register, a save or a signed return address.
fn builds_on(row: &Shape, earlier: &Shape) -> bool {
    let deepens = if row.base == earlier.base { row.offset > earlier.offset } else { row.base.is_some() };
    deepens || row.signed && !earlier.signed || !row.saved_since(earlier).is_empty()
}

struct Reader<'f> {
    machine: &'static Machine,
    frame: &'f mut Frame,
    size: u32,
    key_b: bool,
    rules: Shape,
    state: State,
    /// What holds after the prologue, while an epilogue is being read.
    body: Option<(Shape, State)>,
}

impl<'f> Reader<'f> {
    fn new(arch: Arch, frame: &'f mut Frame, size: u32, key_b: bool) -> Self {
        let machine = Machine::of(arch);
        let rules = Shape::at_entry(machine);
        Self { machine, frame, size, key_b, rules, state: State::at_entry(machine), body: None }
    }

    /// Takes the rules that hold from the offset `end` on.
    fn take(&mut self, end: u32, rules: Shape) -> Result<(), &'static str> {
        if let Some((_, state)) = self.body.take_if(|(body, _)| *body == rules) {
            self.state = state;
            self.frame.epilogues.last_mut().into_iter().for_each(|epilogue| epilogue.end = end);
        } else if rules.base.is_some()
            && self.rules.base.is_some()
            && (rules.base, rules.offset) != (self.rules.base, self.rules.offset)
        {
            return Err("the frame register changes");
        } else if builds_on(&rules, &self.rules) {
            if !self.frame.epilogues.is_empty() {
                return Err("a frame is built again, or another one is");
            }
            let steps = rules.steps(self.machine, &self.rules, self.state.depth, end, self.key_b);
            steps.ok_or("the frame is built and taken down at once")?.into_iter().for_each(|step| self.step(step));
        } else if rules != self.rules {
            if self.body.is_none() {
                self.body = Some((self.rules.clone(), self.state));
                // DWARF tells only where the epilogue's first instruction ends, so assume the shortest instruction.
                let start = end.saturating_sub(self.machine.instruction_align.into());
                self.frame.epilogues.push(Epilogue { start, end: self.size, steps: Vec::new() });
            }
            self.undo(end, &rules);
        }
        self.rules = rules;
        Ok(())
    }

    fn step(&mut self, step: Step) {
        self.state = self.state.after(&step);
        self.frame.epilogues.last_mut().map_or(&mut self.frame.prologue, |epilogue| &mut epilogue.steps).push(step);
    }

    /// Adds the epilogue steps that lead from the current row to `rules`.
    fn undo(&mut self, end: u32, rules: &Shape) {
        let State { mut depth, base, .. } = self.state;
        let is_popped = |offset: i64| rules.base.is_none() && rules.offset < depth && offset < -rules.offset;
        let gone = self.rules.saved.iter().copied().filter(|slot| !rules.saved.contains(slot) || is_popped(slot.0));
        let gone = Vec::from_iter(gone.filter(|&(_, register)| self.state.has_saved(register)));
        let lowest = gone.first().map_or(0, |&(offset, _)| -offset);
        let mut goal = if rules.base.is_some() { depth } else { rules.offset };
        match base {
            // The CFA goes back from the frame register to the stack pointer, so the depth is known again.
            Some((register, below)) if rules.base.is_none() && self.rules.base.is_some() => {
                let own = gone.iter().find(|slot| slot.1 == register);
                let found = goal.max(own.map_or(0, |&(offset, _)| -offset));
                if std::mem::replace(&mut depth, found) != found {
                    self.step(Step::ResetStack { end, offset: (below - found) as i32 });
                }
            }
            // On x86-64, restoring the register at the top of the stack is a `pop`, which also frees its slot.
            Some(_) if rules.base.is_some() && self.machine.call_depth > 0 && gone.len() == 1 && lowest == depth => {
                goal -= i64::from(self.machine.word);
            }
            _ => {}
        }
        match (Vec::from_iter(gone.into_iter().map(|(_, register)| register)), (depth - goal) as u32) {
            (registers, shrink) if !registers.is_empty() => self.step(Step::Restore { end, registers, shrink }),
            (_, 0) => {}
            (_, bytes) => self.step(Step::Shrink { end, bytes }),
        }
        if self.state.signed && !rules.signed {
            self.step(Step::AuthenticateReturn { end });
        }
    }
}
