//! x86-64's PLT entries and Mach-O stubs, and the relaxation of loads from the GOT.

use super::{Code, PltCode, PltEntry};
use crate::model::field::{Around, Rewrite};

pub const TRAP: u8 = 0xcc;
pub const NOP: u8 = 0x90;

const JUMP: &[u8] = &[0xe9];
const JUMP_THROUGH: &[u8] = &[0xff, 0x25];
const PUSH: &[u8] = &[0x68];
const PUSH_FROM: &[u8] = &[0xff, 0x35];
const BRANCH_TARGET: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// A PLT entry is `jmp *got_entry(%rip); push $index; jmp header`. Its GOT entry leads to the `push` at first.
pub const PLT: PltCode = PltCode {
    header_size: 16,
    entry_size: 16,
    reserved_got_entries: 3,
    header,
    entry: |out, entry| Code::at(entry.address, out).rip_relative(JUMP_THROUGH, entry.got_entry)?.lazy_entry(entry),
    second_entry: None,
    lazy_target: |entry| entry.address + 6,
};

/// For processors that check where indirect branches land (IBT). The psABI splits each PLT entry between `.plt` and
/// `.plt.sec`, and disassemblers name the entries only if they have exactly these bytes.
pub const IBT_PLT: PltCode = PltCode {
    entry: |out, entry| {
        Code::at(entry.address, out).bytes(BRANCH_TARGET).lazy_entry(entry)?;
        out.extend([0x66, NOP]);
        Some(())
    },
    second_entry: Some(|out, entry| {
        let code = Code::at(entry.address, out).bytes(BRANCH_TARGET).rip_relative(JUMP_THROUGH, entry.got_entry)?;
        code.bytes(&[0x66, 0x0f, 0x1f, 0x44, 0, 0]);
        Some(())
    }),
    lazy_target: |entry| entry.address,
    ..PLT
};

fn header(out: &mut Vec<u8>, plt: u64, got_plt: u64) -> Option<()> {
    let code = Code::at(plt, out).rip_relative(PUSH_FROM, got_plt + 8)?.rip_relative(JUMP_THROUGH, got_plt + 16)?;
    code.bytes(&[0x0f, 0x1f, 0x40, 0]);
    Some(())
}

/// Appends code, to run at `address`, that jumps to the address that a GOT entry holds.
pub fn jump_through(out: &mut Vec<u8>, address: u64, got_entry: u64) -> Option<()> {
    Code::at(address, out).rip_relative(JUMP_THROUGH, got_entry).map(drop)
}

/// Mach-O's `__stub_helper`, for lazy binding. Its header passes `cookie` to the function whose GOT entry is `binder`.
/// Then each import has an entry, which pushes its offset in the binding opcodes and jumps to the header.
pub fn stub_helper(out: &mut Vec<u8>, start: u64, cookie: u64, binder: u64, offsets: &[u32]) -> Option<()> {
    const LEA_R11: &[u8] = &[0x4c, 0x8d, 0x1d];
    const PUSH_R11: &[u8] = &[0x41, 0x53];
    let code = Code::at(start, out).rip_relative(LEA_R11, cookie)?.bytes(PUSH_R11);
    let mut code = code.rip_relative(JUMP_THROUGH, binder)?.bytes(&[NOP]);
    for offset in offsets {
        code = code.bytes(PUSH).bytes(&offset.to_le_bytes()).rip_relative(JUMP, start)?;
    }
    Some(())
}

impl Code<'_> {
    /// Appends `opcode` and a 32-bit RIP-relative displacement to `target`. Returns `None` if `target` is too far.
    fn rip_relative(self, opcode: &[u8], target: u64) -> Option<Self> {
        let distance = i32::try_from(target.wrapping_sub(self.address + opcode.len() as u64 + 4) as i64).ok()?;
        Some(self.bytes(opcode).bytes(&distance.to_le_bytes()))
    }

    /// The lazy-binding half of a PLT entry: `push $index; jmp header`.
    fn lazy_entry(self, entry: PltEntry) -> Option<()> {
        self.bytes(PUSH).bytes(&(entry.index as u32).to_le_bytes()).rip_relative(JUMP, entry.plt).map(drop)
    }
}

/// Makes an instruction that reads an address from the GOT compute that address instead.
pub fn relax_got_load(code: Around<'_>) -> Option<Rewrite> {
    match code.before {
        // mov becomes lea.
        [.., 0x8b, operands] if operands & 0xc7 == 0x05 => Some(Rewrite::new(-2, &[&[0x8d]])),
        // A direct call is a byte shorter; a prefix keeps the return address where it was.
        [.., 0xff, 0x15] => Some(Rewrite::new(-2, &[&[0x67, 0xe8]])),
        [.., 0xff, 0x25] => Some(Rewrite::new(-2, &[JUMP, &[0; 4], &[NOP]]).with_field_at(-1)),
        _ => None,
    }
}

/// Turns `lea distance(%rip), %reg` into `mov $number, %reg`. The register moves from ModRM's reg field to r/m.
pub fn as_constant(code: Around<'_>) -> Option<Rewrite> {
    let &[.., prefix @ (0x48 | 0x4c), 0x8d, operands] = code.before else { return None };
    (operands & 0xc7 == 0x05).then(|| Rewrite::new(-3, &[&[0x48 | prefix >> 2 & 1, 0xc7, 0xc0 | operands >> 3 & 7]]))
}

/// Whether the field is the target of a call or a jump.
pub fn is_branch(code: Around<'_>) -> bool {
    matches!(code.before, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f])
}

/// Makes a function's split-stack check ask for `more` extra bytes. Returns `None` if the function does not start with
/// such a check.
pub fn widen_stack_check(function: &mut [u8], more: i32) -> Option<()> {
    const SET_CARRY_AND_PASS: [u8; 9] = [0xf9, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
    let start = if function.starts_with(BRANCH_TARGET) { BRANCH_TARGET.len() } else { 0 };
    match &mut function[start..] {
        // `cmp %fs:limit, %rsp`, for a small frame, has no size to adjust. `stc` makes the check always fail.
        check @ [0x64, 0x48, 0x3b, 0x24, 0x25, ..] => *check.first_chunk_mut()? = SET_CARRY_AND_PASS,
        // `lea -size(%rsp), %r10`, or into r11.
        [0x4c, 0x8d, 0x94 | 0x9c, 0x24, rest @ ..] => {
            let size = rest.first_chunk_mut()?;
            *size = i32::from_le_bytes(*size).checked_sub(more)?.to_le_bytes();
        }
        _ => return None,
    }
    Some(())
}
