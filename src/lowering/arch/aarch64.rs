//! AArch64 stubs and thunks. They use only x16 and x17, which any call may lose.

use crate::model::field::Field;
use crate::model::field::aarch64::{ADRP, LOW12, page, scaled_low12};

const ADRP_X16: u32 = 0x9000_0010;
const ADD_X16: u32 = 0x9100_0210;
const LOAD_X16: u32 = 0xf940_0210;
const JUMP_X16: u32 = 0xd61f_0200;

/// Of either kind of jump.
pub const JUMP_SIZE: u64 = 12;

/// Appends code, to run at `address`, that jumps anywhere within 4 GiB. It gives nothing if `target` is further.
pub fn jump(out: &mut Vec<u8>, address: u64, target: u64) -> Option<()> {
    Code { address, out }.page_of(target)?.with(ADD_X16, LOW12, target)?.word(JUMP_X16);
    Some(())
}

/// The same, to the address that a slot holds.
pub fn jump_through(out: &mut Vec<u8>, address: u64, slot: u64) -> Option<()> {
    Code { address, out }.page_of(slot)?.with(LOAD_X16, scaled_low12(3), slot)?.word(JUMP_X16);
    Some(())
}

/// Appends instructions, knowing where they will run.
struct Code<'o> {
    address: u64,
    out: &'o mut Vec<u8>,
}

impl Code<'_> {
    fn word(self, instruction: u32) -> Self {
        self.out.extend(instruction.to_le_bytes());
        Self { address: self.address.wrapping_add(4), ..self }
    }

    fn with(self, instruction: u32, field: Field, value: u64) -> Option<Self> {
        let mut bytes = instruction.to_le_bytes();
        field.write(&mut bytes, 0, value).ok()?;
        Some(self.word(u32::from_le_bytes(bytes)))
    }

    fn page_of(self, target: u64) -> Option<Self> {
        let distance = target.wrapping_sub(page(self.address));
        self.with(ADRP_X16, ADRP, distance)
    }
}
