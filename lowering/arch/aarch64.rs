//! AArch64's PLT entries, Mach-O stubs and thunks, and the search for the Cortex-A53's errata.
//!
//! The code uses only x16 and x17, which the procedure call standard lets a linker change between caller and callee.

use super::{Code, Hazard, PltCode, PltEntry, ThunkCode};
use crate::model::field::aarch64::{ADRP, BRANCH26, LOW12, page, scaled_low12};

pub const NOP: u32 = 0xd503_201f;
const BRANCH: u32 = 0x1400_0000;
/// `bti c`, at which an indirect call may land.
const LANDING: u32 = 0xd503_245f;
const ADRP_X16: u32 = 0x9000_0010;
const ADD_X16: u32 = 0x9100_0210;
const LOAD_X16: u32 = 0xf940_0210;
const JUMP_X16: u32 = 0xd61f_0200;
const LOAD_X17: u32 = 0xf940_0211;
const JUMP_X17: u32 = 0xd61f_0220;

/// The size of what `jump` and `jump_through` append.
pub const JUMP_SIZE: u64 = 12;

/// Appends code, to run at `address`, that jumps anywhere within 4 GiB. Returns `None` if `target` is further.
pub fn jump(out: &mut Vec<u8>, address: u64, target: u64) -> Option<()> {
    page_of(Code::at(address, out), target)?.with(ADD_X16, LOW12, target)?.word(JUMP_X16);
    Some(())
}

/// Like `jump`, but jumps to the address that a GOT entry holds.
pub fn jump_through(out: &mut Vec<u8>, address: u64, got_entry: u64) -> Option<()> {
    page_of(Code::at(address, out), got_entry)?.with(LOAD_X16, scaled_low12(3), got_entry)?.word(JUMP_X16);
    Some(())
}

/// Mach-O's `__stub_helper`, as in `x86_64::stub_helper`.
pub fn stub_helper(out: &mut Vec<u8>, start: u64, cookie: u64, binder: u64, offsets: &[u32]) -> Option<()> {
    const ADRP_X17: u32 = 0x9000_0011;
    const ADD_X17: u32 = 0x9100_0231;
    const SAVE_X16_AND_X17: u32 = 0xa9bf_47f0;
    const LOAD_W16_FROM_8_AHEAD: u32 = 0x1800_0050;
    let code = Code::at(start, out).with(ADRP_X17, ADRP, cookie.wrapping_sub(page(start)))?;
    let code = page_of(code.with(ADD_X17, LOW12, cookie)?.word(SAVE_X16_AND_X17), binder)?;
    let mut code = code.with(LOAD_X16, scaled_low12(3), binder)?.word(JUMP_X16);
    for &offset in offsets {
        let back = start.wrapping_sub(code.address + 4);
        code = code.word(LOAD_W16_FROM_8_AHEAD).with(BRANCH, BRANCH26, back)?.word(offset);
    }
    Some(())
}

/// Appends `adrp x16, target`.
fn page_of(code: Code<'_>, target: u64) -> Option<Code<'_>> {
    let distance = target.wrapping_sub(page(code.address));
    code.with(ADRP_X16, ADRP, distance)
}

/// The PLT's code. With `GUARDED` (BTI), each entry starts with `bti c`, so that it can be called through a pointer.
/// With `SIGNED` (PAC), each entry authenticates the address that it loads from the GOT.
pub const fn plt_code<const GUARDED: bool, const SIGNED: bool>() -> PltCode {
    const SAVE_X16_AND_X30: u32 = 0xa9bf_7bf0;
    const AUTHENTICATE_X17: u32 = 0xd503_219f;
    PltCode {
        header_size: 32,
        entry_size: if GUARDED || SIGNED { 24 } else { 16 },
        reserved_got_entries: 3,
        header: |out, plt, got_plt| {
            let code = Code::at(plt, out).word(if GUARDED { LANDING } else { NOP }).word(SAVE_X16_AND_X30);
            load_got_entry(code, got_plt + 16)?.word(JUMP_X17).word(NOP).word(NOP);
            Some(())
        },
        entry: |out, PltEntry { address, got_entry, .. }| {
            let code = load_got_entry(Code::at(address, out).word_if(GUARDED, LANDING), got_entry)?;
            code.word_if(SIGNED, AUTHENTICATE_X17).word(JUMP_X17).word_if(GUARDED != SIGNED, NOP);
            Some(())
        },
        second_entry: None,
        lazy_target: |entry| entry.plt,
    }
}

/// Loads a GOT entry into x17, and its address into x16, by which the loader tells the PLT entries apart.
fn load_got_entry(code: Code<'_>, got_entry: u64) -> Option<Code<'_>> {
    page_of(code, got_entry)?.with(LOAD_X17, scaled_low12(3), got_entry)?.with(ADD_X16, LOW12, got_entry)
}

pub const THUNKS: ThunkCode = ThunkCode {
    size: 16,
    reach: &BRANCH26,
    jump,
    jump_anywhere: |out, target| {
        const LOAD_X16_FROM_8_AHEAD: u32 = 0x5800_0050;
        Code::at(0, out).word(LOAD_X16_FROM_8_AHEAD).word(JUMP_X16).word(target as u32).word((target >> 32) as u32);
    },
    branch: |out, address, target| {
        Code::at(address, out).with(BRANCH, BRANCH26, target.wrapping_sub(address)).map(drop)
    },
    landing: LANDING,
    // `bti c`, `bti j`, `bti jc`, `paciasp` and `pacibsp`
    is_landing: |it| matches!(it, LANDING | 0xd503_249f | 0xd503_24df | 0xd503_233f | 0xd503_237f),
};

/// Cortex-A53's erratum 843419: after an `adrp` in the last two places of a page, a memory access, and perhaps one more
/// instruction, an access through the `adrp`'s register may go astray.
pub fn erratum_843419(code: &[u8], address: u64) -> Vec<Hazard> {
    let word = |at: u64| Some(u32::from_le_bytes(*code.get(at as usize..)?.first_chunk()?));
    let hazard = |at: u64| {
        let register = word(at).filter(|adrp| adrp & 0x9f00_0000 == 0x9000_0000)? & 31;
        word(at + 4).filter(|access| access & 0x0a00_0000 == 0x0800_0000 && access & 0x3a40_0000 != 0x2840_0000)?;
        let uses_page = |access: u32| access & 0x3b00_0000 == 0x3900_0000 && access >> 5 & 31 == register;
        let is_branch = |it: u32| it & 0x1c00_0000 == 0x1400_0000 && it >> 24 != 0xd5;
        let third = word(at + 8)?;
        let last = if uses_page(third) { 8 } else { (!is_branch(third) && uses_page(word(at + 12)?)).then_some(12)? };
        Some((at, at + last))
    };
    let places = |end: u64| (end.wrapping_sub(address) % 4096..code.len() as u64).step_by(4096);
    let mut found: Vec<_> = places(0xff8).chain(places(0xffc)).filter_map(hazard).collect();
    found.sort_unstable();
    found
}

/// Cortex-A53's erratum 835769: a 64-bit multiply-accumulate just after a memory access may give a wrong result, unless
/// one of its operands is a register that the access loads.
pub fn erratum_835769(code: &[u8]) -> Vec<Hazard> {
    const ZERO_REGISTER: u32 = 31;
    let is_hazard = |access: u32, product: u32| {
        let (first, second, sum) = (product >> 5 & 31, product >> 16 & 31, product >> 10 & 31);
        let is_operand = |register: &u32| *register != ZERO_REGISTER && [first, second, sum].contains(register);
        // `madd`, `smaddl`, `umaddl` and their subtracting forms. With `xzr` as the sum they are plain multiplies,
        // which are safe.
        matches!(product >> 21, 0x4d8 | 0x4d9 | 0x4dd)
            && sum != ZERO_REGISTER
            && access & 0x0a00_0000 == 0x0800_0000
            && !loaded_registers(access).iter().flatten().any(is_operand)
    };
    let pairs = code.as_chunks().0.windows(2).zip((0..).step_by(4));
    let found = pairs.filter(|(pair, _)| is_hazard(u32::from_le_bytes(pair[0]), u32::from_le_bytes(pair[1])));
    found.map(|(_, at)| (at, at + 4)).collect()
}

/// The general registers that a memory access is sure to load.
fn loaded_registers(access: u32) -> [Option<u32>; 2] {
    let (size, operation, is_load) = (access >> 30, access >> 22 & 3, access & 1 << 22 != 0);
    // By instruction class: exclusive, literal, pair, single. Vector accesses set bit 26, and match no arm.
    let count = match access >> 24 & 0x3f {
        0x08 => u32::from(is_load),
        0x18 => u32::from(size != 3),
        0x28 | 0x29 => 2 * u32::from(is_load),
        0x38 | 0x39 => u32::from(operation != 0 && (size, operation) != (3, 2)),
        _ => 0,
    };
    [(count > 0).then_some(access & 31), (count > 1).then_some(access >> 10 & 31)]
}
