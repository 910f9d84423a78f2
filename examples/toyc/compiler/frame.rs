//! Cranelift's unwind steps as a neutral frame.

use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::{RealReg, RegClass};
use downhaul::{Arch, Frame, Register};

/// The return address and the caller's frame pointer lie between the CFA and the frame pointer.
pub const FRAME_RECORD: i32 = 16;

/// Cranelift tells of no epilogues, so downhaul finds them.
pub fn frame(arch: Arch, steps: &[(u32, UnwindInst)]) -> Result<Frame, &'static str> {
    let register = |register: RealReg| match register.class() {
        RegClass::Int => Register::general(arch, register.hw_enc()),
        RegClass::Float | RegClass::Vector => Register::float(arch, register.hw_enc()),
    };
    let (mut frame, mut saves_start) = (Frame::new(), 0);
    // AArch64 saves two registers with one instruction.
    for group in steps
        .chunk_by(|a, b| a.0 == b.0 && matches!((&a.1, &b.1), (UnwindInst::SaveReg { .. }, UnwindInst::SaveReg { .. })))
    {
        let (end, ref step) = group[0];
        frame = match *step {
            UnwindInst::PushFrameRegs { .. } => push_frame_record(arch, frame, end),
            UnwindInst::DefineNewFrame { offset_downward_to_clobbers: size, .. } => {
                saves_start = -FRAME_RECORD - size as i32;
                frame
            }
            UnwindInst::SaveReg { clobber_offset, .. } => {
                let saved = group.iter().filter_map(|(_, step)| match *step {
                    UnwindInst::SaveReg { reg, .. } => Some(register(reg)),
                    _ => None,
                });
                let grow = if arch == Arch::Aarch64 { 16 } else { 0 };
                frame.save(end, saved, saves_start + clobber_offset as i32, grow)
            }
            UnwindInst::StackAlloc { size } => frame.grow(end, size),
            UnwindInst::Aarch64SetPointerAuth { return_addresses: true } => frame.sign_return(end),
            UnwindInst::Aarch64SetPointerAuth { return_addresses: false } => frame,
            UnwindInst::RegStackOffset { .. } => return Err("toyc has no back end that saves the stack pointer"),
        };
    }
    Ok(frame)
}

/// The instructions that store the frame record up to `end`, and the next one, which points to it.
fn push_frame_record(arch: Arch, frame: Frame, end: u32) -> Frame {
    match arch {
        Arch::X86_64 => frame.push(end, Register::RBP).set_frame(end + 3, Register::RBP, 0),
        Arch::Aarch64 => frame.save(end, [Register::X29, Register::X30], -16, 16).set_frame(end + 4, Register::X29, 0),
        _ => {
            // These open the function, and are all compressed or all not.
            let size = end / 3;
            let frame = frame.grow(size, 16).save(2 * size, [Register::RA], -8, 0).save(end, [Register::S0], -16, 0);
            frame.set_frame(end + size, Register::S0, 0)
        }
    }
}
