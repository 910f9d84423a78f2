//! The code that a link writes or rewrites, by architecture.

pub mod aarch64;
pub mod riscv;
pub mod x86_64;

use crate::model::field::Field;

/// The code of a table of stubs, each of which jumps through a slot that the loader fills on the first call.
pub struct LazyStubs {
    pub header_size: u64,
    pub entry_size: u64,
    /// The slots before the first stub's, which belong to the loader.
    pub reserved_slots: u64,
    /// Appends the code at `table` that calls the loader, whose own slots start at `slots`.
    pub header: fn(out: &mut Vec<u8>, table: u64, slots: u64) -> Option<()>,
    /// Both give nothing if a slot is out of reach.
    pub entry: WriteStub,
    /// Where there is a second PLT, of the same entry size and with no header, calls go to that.
    pub second_entry: Option<WriteStub>,
    /// What a slot holds until the first call.
    pub unbound: fn(stub: Stub) -> u64,
}

pub type WriteStub = fn(out: &mut Vec<u8>, stub: Stub) -> Option<()>;

#[derive(Clone, Copy)]
pub struct Stub {
    pub table: u64,
    pub index: u64,
    pub address: u64,
    pub slot: u64,
}

/// The code that takes a branch further than it reaches, or an instruction out of harm's way. Instructions take four
/// bytes. Each function appends code that will run at `address`, and gives nothing if `target` is out of reach.
pub struct Detours {
    /// The most that any takes.
    pub size: u64,
    /// The field of the branches that may be led through one.
    pub reach: &'static Field,
    pub jump: fn(out: &mut Vec<u8>, address: u64, target: u64) -> Option<()>,
    /// It holds the target's address, so the image must not move.
    pub jump_anywhere: fn(out: &mut Vec<u8>, target: u64),
    /// Unlike the jumps, it is direct, and changes no register.
    pub branch: fn(out: &mut Vec<u8>, address: u64, target: u64) -> Option<()>,
    /// Where branch targets are checked, a jump has to land on such an instruction.
    pub landing: u32,
    pub is_landing: fn(u32) -> bool,
}

/// The offset of a sequence that some processor runs wrongly, and that of its instruction that has to be moved.
pub type Hazard = (u64, u64);

/// Appends instructions of four bytes, knowing where they will run.
struct Words<'o> {
    address: u64,
    out: &'o mut Vec<u8>,
}

impl<'o> Words<'o> {
    fn at(address: u64, out: &'o mut Vec<u8>) -> Self {
        Self { address, out }
    }

    fn word(self, instruction: u32) -> Self {
        self.out.extend(instruction.to_le_bytes());
        Self { address: self.address.wrapping_add(4), ..self }
    }

    fn word_if(self, is_wanted: bool, instruction: u32) -> Self {
        if is_wanted { self.word(instruction) } else { self }
    }

    fn with(self, instruction: u32, field: Field, value: u64) -> Option<Self> {
        let mut bytes = instruction.to_le_bytes();
        field.write(&mut bytes, 0, value).ok()?;
        Some(self.word(u32::from_le_bytes(bytes)))
    }
}
