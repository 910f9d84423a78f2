//! A function in the C convention around a sequence.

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
    if arch == Arch::Wasm32 {
        // No locals come before the sequence, and `end` comes after it.
        let mut definition = Definition::function(name, [&[0], &sequence.code[..], &[0x0b]].concat());
        definition.section.splices.push(Splice { offset: 1, size: sequence.code.len() as u32, variable, model });
        return Ok(definition.signature(&[], &[ValueType::I32]));
    }
    let (prologue, frame, epilogue) = if sequence.calls { frame(arch) } else { Default::default() };
    let ret = match arch {
        Arch::X86_64 => vec![0xc3],
        Arch::Riscv64 | Arch::Riscv32 => words([0x0000_8067]),
        _ => words([0xd65f_03c0]),
    };
    let splice = Splice { offset: prologue.len() as u32, size: sequence.code.len() as u32, variable, model };
    let mut definition = Definition::function(name, [prologue, sequence.code, epilogue, ret].concat()).frame(frame);
    definition.section.splices.push(splice);
    Ok(definition)
}

/// The least frame from which a call can be made: its prologue, its steps and its epilogue.
fn frame(arch: Arch) -> (Vec<u8>, Frame, Vec<u8>) {
    match arch {
        // push rbp; mov rbp, rsp ... pop rbp
        Arch::X86_64 => (
            vec![0x55, 0x48, 0x89, 0xe5],
            Frame::new().push(1, Register::RBP).set_frame(4, Register::RBP, 0),
            vec![0x5d],
        ),
        // addi sp, sp, -16; sd ra, 8(sp) ... ld ra, 8(sp); addi sp, sp, 16
        Arch::Riscv64 | Arch::Riscv32 => {
            let width = if arch == Arch::Riscv32 { 0x2000 } else { 0x3000 };
            let steps = Frame::new().grow(4, 16).save(8, [Register::RA], -8, 0);
            (words([0xff01_0113, 0x0011_0423 | width]), steps, words([0x0081_0083 | width, 0x0101_0113]))
        }
        // stp x29, x30, [sp, -16]!; mov x29, sp ... ldp x29, x30, [sp], 16
        _ => {
            let steps = Frame::new().save(4, [Register::X29, Register::X30], -16, 16).set_frame(8, Register::X29, 0);
            (words([0xa9bf_7bfd, 0x9100_03fd]), steps, words([0xa8c1_7bfd]))
        }
    }
}

fn words<const N: usize>(instructions: [u32; N]) -> Vec<u8> {
    instructions.into_iter().flat_map(u32::to_le_bytes).collect()
}
