//! Accessors: functions in the C convention that wrap an access sequence, and return a thread-local's address.

use super::Sequence;
use crate::model::error::Result;
use crate::model::object::definition::Definition;
use crate::model::object::frame::Frame;
use crate::model::object::register::Register;
use crate::model::object::signature::ValueType;
use crate::model::object::symbol::{Accessor, Splice};
use crate::model::target::{Arch, Format};

/// The definition of an accessor, with room for its sequence.
pub fn accessor(
    name: &str,
    &Accessor { variable, model, .. }: &Accessor,
    format: Format,
    arch: Arch,
) -> Result<Definition> {
    let sequence = Sequence::new(format, arch, model)?;
    let around = |before: &[u8], after: &[u8]| {
        let mut definition = Definition::function(name, [before, &sequence.code, after].concat());
        let (offset, size) = (before.len() as u32, sequence.code.len() as u32);
        definition.section.splices.push(Splice { offset, size, variable, model });
        definition
    };
    let (prologue, frame, epilogue, ret) = match arch {
        // push rbp; mov rbp, rsp ... pop rbp; ret
        Arch::X86_64 => {
            let steps = Frame::new().push(1, Register::RBP).set_frame(4, Register::RBP, 0);
            (vec![0x55, 0x48, 0x89, 0xe5], steps, vec![0x5d], vec![0xc3])
        }
        // stp x29, x30, [sp, -16]!; mov x29, sp ... ldp x29, x30, [sp], 16; ret
        Arch::Aarch64 | Arch::Arm64ec => {
            let steps = Frame::new().save(4, [Register::X29, Register::X30], -16, 16).set_frame(8, Register::X29, 0);
            (words([0xa9bf_7bfd, 0x9100_03fd]), steps, words([0xa8c1_7bfd]), words([0xd65f_03c0]))
        }
        // addi sp, sp, -16; sd ra, 8(sp) ... ld ra, 8(sp); addi sp, sp, 16; ret
        Arch::Riscv64 | Arch::Riscv32 => {
            let width = if arch == Arch::Riscv32 { 0x2000 } else { 0x3000 };
            let steps = Frame::new().grow(4, 16).save(8, [Register::RA], -8, 0);
            let epilogue = words([0x0081_0083 | width, 0x0101_0113]);
            (words([0xff01_0113, 0x0011_0423 | width]), steps, epilogue, words([0x0000_8067]))
        }
        // A wasm body is a count of 0 locals, the sequence, and `end`. For SPIR-V, `Sequence::new` has failed already.
        Arch::Wasm32 | Arch::Spirv => return Ok(around(&[0], &[0x0b]).signature(&[], &[ValueType::I32])),
    };
    // Only a sequence that makes a call needs the frame.
    let (prologue, frame, epilogue) = if sequence.calls { (prologue, frame, epilogue) } else { Default::default() };
    Ok(around(&prologue, &[epilogue, ret].concat()).frame(frame))
}

fn words<const N: usize>(instructions: [u32; N]) -> Vec<u8> {
    instructions.into_iter().flat_map(u32::to_le_bytes).collect()
}
