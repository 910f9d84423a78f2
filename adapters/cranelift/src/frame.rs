//! Cranelift's unwind instructions as a neutral frame.
//!
//! They tell of the prologue alone, and downhaul finds the epilogues. That fails for a function whose tail calls take
//! more or less stack than its own arguments, since it moves its return address, and for one that reloads its frame
//! pointer twice. Such a function gets rules.

use anyhow::{Context, Result, bail};
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::{CompiledCode, RealReg, RegClass};
use downhaul::{Arch, Column, Frame, Register, Rule, System};

use crate::exits::{Exit, exits};

/// The size of the *frame record*: the caller's frame pointer and the return address.
const RECORD: u32 = 16;
/// `mov rbp, rsp`
const X86_SET_FRAME: [u8; 3] = [0x48, 0x89, 0xe5];
/// `mov rsp, rbp; pop rbp; mov r11, [rsp]`, with which a tail call starts to move the return address up.
const X86_MOVE_RETURN: [u8; 8] = [0x48, 0x89, 0xec, 0x5d, 0x4c, 0x8b, 0x1c, 0x24];

enum Step {
    Sign {
        key_b: bool,
    },
    Save {
        registers: Vec<Register>,
        cfa_offset: i32,
        grow: u32,
    },
    Grow(u32),
    /// Points the frame pointer so far below the CFA.
    SetFrame(u32),
    /// Makes room for a tail call's arguments. The frame pointer is then set again, and the frame record copied there.
    MakeRoom(u32),
    CopyRecord,
}

/// What a function's calls ask of its frame.
#[derive(Clone, Copy)]
pub struct Calls {
    pub have_handlers: bool,
    /// A callee of the convention `tail` drops its arguments, and its own tail calls may pass more or fewer.
    pub may_move_stack: bool,
}

/// Each step, after the offset at which its instruction ends.
pub struct Prologue {
    arch: Arch,
    steps: Vec<(u32, Step)>,
    /// How far the frame pointer lies below the CFA.
    pub depth: u32,
    saves_pointer_again: bool,
}

pub fn register(arch: Arch, register: RealReg) -> Register {
    match register.class() {
        RegClass::Int => Register::general(arch, register.hw_enc()),
        RegClass::Float | RegClass::Vector => Register::float(arch, register.hw_enc()),
    }
}

impl Prologue {
    pub fn new(arch: Arch, compiled: &CompiledCode) -> Result<Self> {
        use UnwindInst::*;
        let (code, mut saves_start) = (compiled.code_buffer(), 0);
        let mut prologue = Self { arch, steps: Vec::new(), depth: RECORD, saves_pointer_again: false };
        for (end, instruction) in &compiled.buffer.unwind_info {
            let end = *end;
            match *instruction {
                PushFrameRegs { .. } => prologue.push_record(end),
                DefineNewFrame { offset_upward_to_caller_sp, offset_downward_to_clobbers } => {
                    prologue.move_record(&code[..end as usize], offset_upward_to_caller_sp)?;
                    saves_start = -((prologue.depth + offset_downward_to_clobbers) as i32);
                }
                SaveReg { clobber_offset, reg } => {
                    prologue.save(end, register(arch, reg), saves_start + clobber_offset as i32);
                }
                StackAlloc { size } => prologue.steps.push((end, Step::Grow(size))),
                Aarch64SetPointerAuth { return_addresses: true } => {
                    prologue.steps.push((end, Step::Sign { key_b: code[end as usize - 4] & 0x40 != 0 }));
                }
                Aarch64SetPointerAuth { return_addresses: false } => {}
                RegStackOffset { .. } => bail!("a frame that saves the stack pointer is not supported"),
            }
        }
        Ok(prologue)
    }

    /// The instructions that store the frame record up to `end`, and the next one, which points to it.
    fn push_record(&mut self, end: u32) {
        let save =
            |registers: &[Register], cfa_offset, grow| Step::Save { registers: registers.into(), cfa_offset, grow };
        let size = match self.arch {
            Arch::X86_64 => {
                self.steps.push((end, save(&[Register::RBP], -16, 8)));
                3
            }
            Arch::Aarch64 => {
                self.steps.push((end, save(&[Register::X29, Register::X30], -16, 16)));
                4
            }
            _ => {
                // These open the function, and are all compressed or all not.
                let size = end / 3;
                self.steps.extend([(size, Step::Grow(16)), (2 * size, save(&[Register::RA], -8, 0))]);
                self.steps.push((end, save(&[Register::S0], -16, 0)));
                size
            }
        };
        self.steps.push((end + size, Step::SetFrame(RECORD)));
    }

    /// If `code` ends by copying the frame record down, to make room for a tail call's arguments, adds those steps.
    /// Each back end tells of the copy in its own way, and RISC-V's not at all.
    fn move_record(&mut self, code: &[u8], depth: u32) -> Result<()> {
        let end = code.len() as u32;
        let (grown, distance, set) = match (self.arch, self.steps.last()) {
            (Arch::X86_64, _) if depth > RECORD => {
                let start =
                    code.windows(3).rposition(|bytes| bytes == X86_SET_FRAME).context("no frame is set")? as u32;
                (start, depth - RECORD, start + 3)
            }
            (Arch::Aarch64, Some(&(grown, Step::Grow(distance)))) => {
                self.steps.pop();
                (grown, distance, end)
            }
            (Arch::Riscv64, Some(&(first, Step::SetFrame(_)))) => match riscv_move(code, first as usize)? {
                Some((grown, distance)) => (grown, distance, end),
                None => return Ok(()),
            },
            _ => return Ok(()),
        };
        self.depth += distance;
        self.steps.extend([
            (grown, Step::MakeRoom(distance)),
            (set, Step::SetFrame(self.depth)),
            (end, Step::CopyRecord),
        ]);
        Ok(())
    }

    /// AArch64 saves up to two registers with one instruction, which also makes their room.
    fn save(&mut self, end: u32, register: Register, cfa_offset: i32) {
        match self.steps.last_mut() {
            // RISC-V's back end saves the frame pointer again around a `try_call`, when that is no longer the caller's.
            _ if register == Register::S0 => self.saves_pointer_again = true,
            Some((last, Step::Save { registers, .. })) if *last == end => registers.push(register),
            _ => {
                let grow = if self.arch == Arch::Aarch64 { 16 } else { 0 };
                self.steps.push((end, Step::Save { registers: vec![register], cfa_offset, grow }));
            }
        }
    }

    pub fn frame(mut self, system: System, code: &[u8], calls: Calls) -> Frame {
        let pointer = match self.arch {
            Arch::X86_64 => Register::RBP,
            Arch::Aarch64 => Register::X29,
            _ => Register::S0,
        };
        let is_windows = system == System::Windows;
        let moves_return = self.arch == Arch::X86_64 && code.windows(8).any(|bytes| bytes == X86_MOVE_RETURN);
        let is_irregular = self.depth > RECORD || moves_return || self.saves_pointer_again;
        if is_irregular || is_windows && self.misleads_windows(code, calls) {
            // Windows' codes cannot follow a return address that moves.
            self.steps.retain(|(_, step)| !is_windows || !matches!(step, Step::CopyRecord));
            if is_windows && calls.have_handlers {
                self.fit_one_entry();
                return self.rules(pointer);
            }
            let exits = exits(self.arch, code);
            return exits.iter().fold(self.rules(pointer), |frame, exit| self.exit(frame, exit, code.len()));
        }
        self.steps.into_iter().fold(Frame::new(), |frame, (end, step)| match step {
            Step::Sign { key_b: false } => frame.sign_return(end),
            Step::Sign { key_b: true } => frame.sign_return_with_key_b(end),
            Step::Save { registers, cfa_offset, grow } => frame.save(end, registers, cfa_offset, grow),
            Step::Grow(bytes) | Step::MakeRoom(bytes) => frame.grow(end, bytes),
            Step::SetFrame(_) => frame.set_frame(end, pointer, 0),
            Step::CopyRecord => frame,
        })
    }

    /// Whether Windows would misread the function, were it stated as a plain prologue.
    fn misleads_windows(&self, code: &[u8], calls: Calls) -> bool {
        if self.arch == Arch::X86_64 {
            // It takes a jump to a register for a tail call only with a prefix that Cranelift leaves out.
            let jumps_to_register = |exit: &Exit| matches!(code[..exit.code.end as usize], [.., 0xff, 0xe0..=0xe7]);
            return exits(self.arch, code).iter().any(jumps_to_register);
        }
        // It finds what is saved after the frame record from the stack pointer, and knows only pairs of neighbours.
        let is_apart = |pair: &[Register]| matches!(pair, [low, high] if low.number() + 1 != high.number());
        self.saves().skip(1).any(|registers| calls.may_move_stack || is_apart(registers))
    }

    /// Windows needs all calls with handlers in one entry, whose prologue sets the frame pointer once. On AArch64 that
    /// is stated after the last save, so that the saves are found from it.
    fn fit_one_entry(&mut self) {
        if let Some(index) = self.steps.iter().position(|(_, step)| matches!(step, Step::MakeRoom(_))) {
            self.steps.remove(index - 1);
        }
        let set = self.steps.iter().position(|(_, step)| matches!(step, Step::SetFrame(_)));
        let last_save = self.steps.iter().rposition(|(_, step)| matches!(step, Step::Save { .. }));
        if let (Arch::Aarch64, Some(set), Some(last_save)) = (self.arch, set, last_save)
            && set < last_save
        {
            self.steps[set].0 = self.steps[last_save].0 + 4;
            self.steps[set..=last_save].rotate_left(1);
        }
    }

    /// The registers that each instruction saves.
    fn saves(&self) -> impl Iterator<Item = &[Register]> {
        self.steps.iter().filter_map(|(_, step)| match step {
            Step::Save { registers, .. } => Some(&registers[..]),
            _ => None,
        })
    }

    fn rules(&self, pointer: Register) -> Frame {
        // The stack pointer's depth matters while the CFA is found from it.
        let (mut depth, mut has_pointer) = (if self.arch == Arch::X86_64 { 8 } else { 0 }, false);
        let mut frame = Frame::new();
        for &(end, ref step) in &self.steps {
            let (mut rules, grow) = match *step {
                Step::Sign { key_b: false } => (vec![Rule::sign_return()], 0),
                Step::Sign { key_b: true } => (vec![Rule::sign_return_with_key_b()], 0),
                Step::Save { ref registers, cfa_offset, grow } => {
                    let slots = registers.iter().copied().zip((cfa_offset..).step_by(8));
                    (slots.map(|(register, offset)| Rule::saved(register, offset)).collect(), grow)
                }
                Step::Grow(bytes) => (Vec::new(), bytes),
                Step::MakeRoom(bytes) => {
                    has_pointer = false;
                    (Vec::new(), bytes)
                }
                Step::SetFrame(below) => {
                    has_pointer = true;
                    (vec![Rule::cfa(pointer, below as i32)], 0)
                }
                // A tail call's arguments overwrite the first record.
                Step::CopyRecord => {
                    let record = -(self.depth as i32);
                    (vec![Rule::saved(pointer, record), Rule::saved(Column::ReturnAddress, record + 8)], 0)
                }
            };
            if !has_pointer && grow > 0 {
                depth += grow as i32;
                rules.insert(0, Rule::cfa(Column::StackPointer, depth));
            }
            if !rules.is_empty() {
                frame = frame.rules(end, rules);
            }
        }
        frame
    }

    /// In an exit the CFA follows the stack pointer, as it does in the callee of a tail call. The caller, which takes
    /// no stack pointer on trust after such a call, has a frame pointer.
    fn exit(&self, frame: Frame, Exit { code, authenticated }: &Exit, size: usize) -> Frame {
        let mut rules = vec![Rule::remember()];
        rules.extend(self.saves().flatten().map(|&register| Rule::restored(register)));
        match self.arch {
            Arch::X86_64 => rules.extend([Rule::cfa(Column::StackPointer, 8), Rule::saved(Column::ReturnAddress, -8)]),
            _ => rules.push(Rule::cfa(Column::StackPointer, 0)),
        }
        let mut frame = frame.rules(code.start, rules);
        if let Some(end) = authenticated.filter(|_| self.steps.iter().any(|it| matches!(it.1, Step::Sign { .. }))) {
            frame = frame.rules(end, [Rule::authenticate_return()]);
        }
        if (code.end as usize) < size { frame.rules(code.end, [Rule::recall()]) } else { frame }
    }
}

/// Where the stack pointer has moved, and by how much, if `code` ends with `sd ra; ld s0, DISTANCE(sp); sd s0` and the
/// `mv s0, sp` that also ends at `first`.
fn riscv_move(code: &[u8], first: usize) -> Result<Option<(u32, u32)>> {
    let next = |&at: &usize| Some(at + if code.get(at)? & 3 == 3 { 4 } else { 2 });
    let starts: Vec<_> = std::iter::successors(Some(first), next).collect();
    let [.., grown, load, store, set, _] = starts[..] else { return Ok(None) };
    if !code[..first].ends_with(&code[set..]) {
        return Ok(None);
    }
    let word = code[load..store].iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    let distance = match store - load {
        2 if word & 0xef83 == 0x6402 => word >> 7 & 0x20 | word >> 2 & 0x18 | word << 4 & 0x1c0,
        4 if word & 0xf_ffff == 0x1_3403 => word >> 20,
        _ => bail!("a tail call that passes 2 KiB more on the stack than its caller took is not supported"),
    };
    Ok(Some((grown as u32, distance)))
}
