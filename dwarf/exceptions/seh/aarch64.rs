//! The personality's code for AArch64.

use super::Runtime;
use crate::model::object::frame::Frame;
use crate::model::object::register::Register;
use crate::model::target::Arch;

pub fn runtime() -> Runtime {
    let general = (19..29).map(|number| Register::general(Arch::Aarch64, number));
    let kept: Vec<_> = general.chain((8..16).map(|number| Register::float(Arch::Aarch64, number))).collect();
    let mut frame = Frame::new().save(4, [Register::X29, Register::X30], -160, 160);
    for (pair, index) in kept.chunks(2).zip(1..) {
        frame = frame.save(4 + 4 * index, pair.iter().copied(), 16 * index as i32 - 160, 0);
    }
    let [find_pad, enter, leave] =
        [FIND_PAD, ENTER, LEAVE].map(|words| words.iter().flat_map(|word| word.to_le_bytes()).collect());
    Runtime { find_pad, frame, calls: [0x8c, 0x9c, 0xa0], enter, leave }
}

/// The language-specific handler. It always answers `ExceptionContinueSearch`, or ends the process.
#[rustfmt::skip]
const FIND_PAD: &[u32] = &[
    0xa9b6_7bfd, // stp x29, x30, [sp, -160]!
    0xa901_53f3, // stp x19, x20, [sp, 16]
    0xa902_5bf5, // stp x21, x22, [sp, 32]
    0xa903_63f7, // stp x23, x24, [sp, 48]
    0xa904_6bf9, // stp x25, x26, [sp, 64]
    0xa905_73fb, // stp x27, x28, [sp, 80]
    0x6d06_27e8, // stp d8, d9, [sp, 96]
    0x6d07_2fea, // stp d10, d11, [sp, 112]
    0x6d08_37ec, // stp d12, d13, [sp, 128]
    0x6d09_3fee, // stp d14, d15, [sp, 144]
    // Only an unwind that passes this frame matters: EXCEPTION_UNWINDING, and not EXCEPTION_TARGET_UNWIND.
    0xb940_0408, // ldr w8, [x0, 4]
    0x5280_0449, // mov w9, 0x22
    0x0a09_0108, // and w8, w8, w9
    0x7100_091f, // cmp w8, 2
    0x5400_0361, // b.ne done
    // From the DISPATCHER_CONTEXT: the function's address, the call's offset, and the table.
    0xa940_4c69, // ldp x9, x19, [x3]
    0xf940_0868, // ldr x8, [x3, 16]
    0xb940_0108, // ldr w8, [x8]
    0x8b08_0273, // add x19, x19, x8
    0x4b13_0129, // sub w9, w9, w19
    0x5100_0529, // sub w9, w9, 1
    0xf940_1c6a, // ldr x10, [x3, 56]
    0x28c1_214b, // next: ldp w11, w8, [x10], 8
    0x6b0b_013f, // cmp w9, w11
    0x54ff_ffc2, // b.hs next
    0x3400_0208, // cbz w8, done
    0x3100_051f, // cmn w8, 1
    0x5400_0140, // b.eq fail
    0x8b08_0273, // add x19, x19, x8
    0xf940_1474, // ldr x20, [x3, 40]
    0xf940_8295, // ldr x21, [x20, 0x100]
    0x9100_03e8, // mov x8, sp
    0xcb08_02b5, // sub x21, x21, x8
    0x5280_0000, // mov w0, 0
    0x9100_82a1, // add x1, x21, 32
    0x9400_0000, // bl LocalAlloc
    0xb500_0060, // cbnz x0, copy
    0x5280_00e0, // fail: mov w0, 7
    0xd43e_0060, // brk 0xf003
    0x9400_0000, // copy: bl enter
    0x9400_0000, // bl LocalFree
    0x5280_0020, // done: mov w0, 1
    0x6d49_3fee, // ldp d14, d15, [sp, 144]
    0x6d48_37ec, // ldp d12, d13, [sp, 128]
    0x6d47_2fea, // ldp d10, d11, [sp, 112]
    0x6d46_27e8, // ldp d8, d9, [sp, 96]
    0xa945_73fb, // ldp x27, x28, [sp, 80]
    0xa944_6bf9, // ldp x25, x26, [sp, 64]
    0xa943_63f7, // ldp x23, x24, [sp, 48]
    0xa942_5bf5, // ldp x21, x22, [sp, 32]
    0xa941_53f3, // ldp x19, x20, [sp, 16]
    0xa8ca_7bfd, // ldp x29, x30, [sp], 160
    0xd65f_03c0, // ret
];

/// Copies `x21` bytes of the stack to the block in `x0`, after the stack pointer, that size, the thread's chain and the
/// return address. Then jumps to the pad in `x19`, with the context in `x20`.
#[rustfmt::skip]
const ENTER: &[u32] = &[
    0x9100_03e8, // mov x8, sp
    0xf940_0249, // ldr x9, [x18]
    0xa900_5408, // stp x8, x21, [x0]
    0xa901_7809, // stp x9, x30, [x0, 16]
    0x9100_800a, // add x10, x0, 32
    0xaa08_03eb, // mov x11, x8
    0xaa15_03ec, // mov x12, x21
    0xa8c1_396d, // copy: ldp x13, x14, [x11], 16
    0xa881_394d, // stp x13, x14, [x10], 16
    0xf100_418c, // subs x12, x12, 16
    0x54ff_ffa8, // b.hi copy
    // Wine chains records on the stack from the thread's block. Those in the copy leave the chain until it is back.
    0xcb08_012a, // next: sub x10, x9, x8
    0xeb15_015f, // cmp x10, x21
    0x5400_0062, // b.hs above
    0xf940_0129, // ldr x9, [x9]
    0x17ff_fffc, // b next
    0xf900_0249, // above: str x9, [x18]
    // The registers that a call preserves, from the CONTEXT.
    0xaa13_03f0, // mov x16, x19
    0xaa14_03f1, // mov x17, x20
    0xa94a_5233, // ldp x19, x20, [x17, 0xa0]
    0xa94b_5a35, // ldp x21, x22, [x17, 0xb0]
    0xa94c_6237, // ldp x23, x24, [x17, 0xc0]
    0xa94d_6a39, // ldp x25, x26, [x17, 0xd0]
    0xa94e_723b, // ldp x27, x28, [x17, 0xe0]
    0xa94f_7a3d, // ldp x29, x30, [x17, 0xf0]
    0xad4c_a628, // ldp q8, q9, [x17, 0x190]
    0xad4d_ae2a, // ldp q10, q11, [x17, 0x1b0]
    0xad4e_b62c, // ldp q12, q13, [x17, 0x1d0]
    0xad4f_be2e, // ldp q14, q15, [x17, 0x1f0]
    0xf940_8228, // ldr x8, [x17, 0x100]
    0xd280_0001, // mov x1, 0
    0x9100_011f, // mov sp, x8
    0xd61f_0200, // br x16
];

/// Puts back the stack from the block in `x0`, and so returns from `ENTER`, with the block as the argument to free.
#[rustfmt::skip]
const LEAVE: &[u32] = &[
    0xa940_3008, // ldp x8, x12, [x0]
    0xa941_7809, // ldp x9, x30, [x0, 16]
    0x9100_011f, // mov sp, x8
    0x9100_800a, // add x10, x0, 32
    0xa8c1_394d, // copy: ldp x13, x14, [x10], 16
    0xa881_390d, // stp x13, x14, [x8], 16
    0xf100_418c, // subs x12, x12, 16
    0x54ff_ffa8, // b.hi copy
    0xf900_0249, // str x9, [x18]
    0xd65f_03c0, // ret
];
