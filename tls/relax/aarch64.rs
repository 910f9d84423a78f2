//! Relaxes the AArch64 ABI's access sequences to initial-exec or local-exec.
//!
//! A descriptor's sequence keeps its value in x0, so each instruction can be replaced on its own. The sequences that
//! call `__tls_get_addr` are replaced only where they lie in one run.

use crate::model::field::{Around, Rewrite};
use crate::tls::policy::Model;

const NOP: u32 = 0xd503_201f;
/// `movz x0, #0, lsl 16` and `movk x0, #0`
const MOVE_HIGH: u32 = 0xd2a0_0000;
const MOVE_LOW: u32 = 0xf280_0000;
/// `adrp x0, 0`, `ldr x0, [x0]` and `ldr x0, .`
const GOT_PAGE: u32 = 0x9000_0000;
const LOAD_GOT_ENTRY: u32 = 0xf940_0000;
const LOAD_NEAR_GOT_ENTRY: u32 = 0x5800_0000;
/// `mrs x0, tpidr_el0`, the same into x1, and `add x0, x1, x0`
const THREAD_POINTER: u32 = 0xd53b_d040;
const THREAD_POINTER_TO_X1: u32 = THREAD_POINTER | 1;
const ADD_X1: u32 = 0x8b00_0020;

/// An instruction's part in getting a variable's offset from the thread pointer into x0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    First,
    Second,
    /// `First` and `Second`, as the tiny code model has them.
    NearFirst,
    NearSecond,
    /// An instruction that the faster models do not need, and that becomes a `nop`.
    Spare,
}

pub fn descriptor(step: Step, to: Model) -> Rewrite {
    Rewrite::words(&[instruction(step, to)])
}

fn instruction(step: Step, to: Model) -> u32 {
    match (step, to) {
        (Step::First | Step::NearFirst, Model::LocalExec) => MOVE_HIGH,
        (Step::Second | Step::NearSecond, Model::LocalExec) => MOVE_LOW,
        (Step::First, _) => GOT_PAGE,
        (Step::Second, _) => LOAD_GOT_ENTRY,
        (Step::NearFirst, _) => LOAD_NEAR_GOT_ENTRY,
        (Step::NearSecond | Step::Spare, _) => NOP,
    }
}

/// Relaxes `adrp x0; add x0, x0; bl __tls_get_addr; nop`. `step` says whether the relocation is on the `adrp` or the
/// `add`.
pub fn call(code: Around<'_>, step: Step, from: Model, to: Model) -> Option<Rewrite> {
    let word = |index: isize| code.word(index - isize::from(step != Step::First));
    let [page, add, call, nop] = [word(0)?, word(1)?, word(2)?, word(3)?];
    let is_known = page & 0x9f00_001f == GOT_PAGE && add & 0xffc0_03ff == 0x9100_0000 && call >> 26 == 0x25;
    (is_known && nop == NOP).then(|| match (from, step) {
        (Model::LocalDynamic, Step::First) => Rewrite::words(&[THREAD_POINTER]),
        (Model::LocalDynamic, _) => Rewrite::words(&[NOP, NOP]),
        (_, Step::First) => descriptor(step, to),
        _ => Rewrite::words(&[instruction(step, to), THREAD_POINTER_TO_X1, ADD_X1]),
    })
}
