//! Functions, written as listings of their instructions.
//!
//! A line is an instruction's bytes, what it refers to or does to the frame, and its assembly in a comment.
//! `scripts/listings` checks the bytes against the assembly, or fills them in. On AArch64 and RISC-V, one line holds
//! both halves of an address (`adrl`, `lla`) or of a call.

use crate::model::error::{Error, Result};
use crate::model::object::frame::Frame;
use crate::model::object::register::Register;
use crate::model::object::reloc::Reloc;
use crate::model::object::rule::{Column, Rule};
use crate::model::target::Arch;

/// Each instruction's bytes in hexadecimal, as a disassembler shows them: one by one, or in words.
pub type Listing = &'static [(&'static str, Option<Does>)];

macro_rules! listing {
    ($($bytes:literal $($does:expr)?;)+) => { &[$(($bytes, listing!(@does $($does)?))),+] };
    (@does) => { None };
    (@does $does:expr) => { Some($does) };
}
pub(super) use listing;

/// What lowering has to know of an instruction. Registers go by their assembler's names.
#[derive(Clone, Copy)]
pub enum Does {
    /// Calls this function, or jumps to it.
    Call(&'static str),
    /// Computes the address of something in this image. On x86-64 it may also load or store there.
    Address(&'static str),
    /// Loads an address from the GOT.
    Got(&'static str),
    /// Adds the offset of a thread-local in its image's block. Only Windows on x86-64 has a use for it.
    ThreadLocal(&'static str),
    /// Begins a function that has no caller.
    Outermost,
    Push(&'static str),
    Grow(u32),
    /// Stores registers upward from this offset from the CFA, and lowers the stack pointer by so much.
    Save(&'static str, i32, u32),
    SetFrame(&'static str),
}

/// A function's instructions so far.
#[derive(Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// What the instructions do, each with the offset at which it ends.
    effects: Vec<(u32, Does)>,
}

impl Code {
    pub fn of(listing: Listing) -> Self {
        Self::default().then(listing)
    }

    pub fn then(mut self, listing: Listing) -> Self {
        for &(text, does) in listing {
            for number in text.split(' ') {
                self.bytes.extend(hex::decode(number).unwrap_or_default().into_iter().rev());
            }
            self.effects.extend(does.map(|does| (self.bytes.len() as u32, does)));
        }
        self
    }

    pub fn put(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.bytes.extend(bytes.as_ref());
        self
    }

    pub fn word(&mut self, word: u32) -> &mut Self {
        self.put(word.to_le_bytes())
    }

    /// Says what the last instruction does.
    pub fn does(&mut self, does: Does) {
        self.effects.push((self.bytes.len() as u32, does));
    }

    /// Each relocation's offset, kind and symbol.
    pub fn relocations(&self, arch: Arch) -> Vec<(u32, Reloc, &'static str)> {
        let mut all = Vec::new();
        for &(end, does) in &self.effects {
            let (name, kinds): (_, &[_]) = match (does, arch) {
                (Does::Call(name), Arch::Riscv64) => (name, &[(8, Reloc::Call)]),
                (Does::Call(name), _) => (name, &[(4, Reloc::Call)]),
                (Does::Address(name), Arch::X86_64) => (name, &[(4, Reloc::Pc32)]),
                (Does::Address(name), _) => (name, &[(8, Reloc::Page), (4, Reloc::PageOffsetAdd)]),
                (Does::ThreadLocal(name), _) => (name, &[(4, Reloc::TlsBlockOffset)]),
                (Does::Got(name), Arch::X86_64) => (name, &[(4, Reloc::GotLoad)]),
                (Does::Got(name), _) => (name, &[(8, Reloc::GotPage), (4, Reloc::GotOffsetLoad)]),
                _ => continue,
            };
            all.extend(kinds.iter().map(|&(before_end, kind)| (end - before_end, kind, name)));
        }
        all
    }

    /// The prologue. Lowering finds the epilogues.
    pub fn frame(&self) -> Result<Frame> {
        self.effects.iter().try_fold(Frame::new(), |frame, &(end, does)| {
            Ok::<_, Error>(match does {
                Does::Outermost => frame.rules(0, [Rule::undefined(Column::ReturnAddress)]),
                Does::Push(register) => frame.push(end, register.parse()?),
                Does::Grow(bytes) => frame.grow(end, bytes),
                Does::Save(registers, cfa_offset, grow) => {
                    let registers = registers.split(' ').map(str::parse).collect::<Result<Vec<Register>>>()?;
                    frame.save(end, registers, cfa_offset, grow)
                }
                Does::SetFrame(register) => frame.set_frame(end, register.parse()?, 0),
                Does::Call(_) | Does::Address(_) | Does::Got(_) | Does::ThreadLocal(_) => frame,
            })
        })
    }
}
