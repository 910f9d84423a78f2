//! The last instructions of a return or a tail call, which run with no frame. Cranelift does not tell of them.
//!
//! They are found by their bytes. A constant that looks like them does no harm, since it never runs.

use std::ops::Range;

use downhaul::Arch;

/// More than the instructions between any two parts of an exit.
const LONGEST_RUN: usize = 8;

pub struct Exit {
    /// From where the frame record has been loaded, to the end of the return or the jump.
    pub code: Range<u32>,
    /// Where the return address has been authenticated, unless the return itself does that.
    pub authenticated: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// What only an exit starts with.
    Start,
    LoadFramePointer,
    /// It moves the stack pointer or the return address, or computes a distance or a target.
    Adjust,
    Authenticate,
    Leave,
}

/// The exits in order.
pub fn exits(arch: Arch, code: &[u8]) -> Vec<Exit> {
    let (mut found, mut at) = (Vec::new(), 0);
    let step = match arch {
        Arch::X86_64 => 1,
        Arch::Aarch64 => 4,
        _ => 2,
    };
    while at < code.len() {
        let exit = exit(arch, code, at);
        at = exit.as_ref().map_or(at + step, |exit| exit.code.end as usize);
        found.extend(exit);
    }
    found
}

fn exit(arch: Arch, code: &[u8], start: usize) -> Option<Exit> {
    let next = |&(_, end): &(Part, usize)| {
        let (part, size) = match arch {
            Arch::X86_64 => x86_64(&code[end..]),
            Arch::Aarch64 => aarch64(&code[end..]),
            _ => riscv(&code[end..]),
        }?;
        (end + size <= code.len()).then_some((part, end + size))
    };
    let mut parts = std::iter::successors(next(&(Part::Start, start)), next).take(2 * LONGEST_RUN);
    let (mut loaded, mut authenticated) = (None, None);
    match parts.next()? {
        (Part::Start, _) => {}
        // One instruction loads all of AArch64's frame record.
        (Part::LoadFramePointer, end) if arch == Arch::Aarch64 => loaded = Some(end as u32),
        _ => return None,
    }
    for (part, end) in parts {
        match part {
            Part::Start => return None,
            Part::LoadFramePointer => loaded = Some(end as u32),
            Part::Adjust => {}
            Part::Authenticate => authenticated = Some(end as u32),
            Part::Leave => return Some(Exit { code: loaded?..end as u32, authenticated }),
        }
    }
    None
}

/// The part that `code` starts with, and its size.
fn x86_64(code: &[u8]) -> Option<(Part, usize)> {
    Some(match code {
        // mov rsp, rbp; pop rbp
        [0x48, 0x89, 0xec, ..] => (Part::Start, 3),
        [0x5d, ..] => (Part::LoadFramePointer, 1),
        // mov r11, [rsp]; mov [rsp + n], r11; add rsp, n
        [0x4c, 0x8b, 0x1c, 0x24, ..] | [0x48, 0x83, 0xc4, ..] => (Part::Adjust, 4),
        [0x4c, 0x89, 0x5c, 0x24, ..] => (Part::Adjust, 5),
        [0x4c, 0x89, 0x9c, 0x24, ..] => (Part::Adjust, 8),
        [0x48, 0x81, 0xc4, ..] => (Part::Adjust, 7),
        // ret, or jmp
        [0xc3, ..] => (Part::Leave, 1),
        [0xff, 0xe0..=0xe7, ..] => (Part::Leave, 2),
        [0xc2, ..] | [0x40..=0x4f, 0xff, 0xe0..=0xe7, ..] => (Part::Leave, 3),
        [0xe9, ..] => (Part::Leave, 5),
        _ => return None,
    })
}

fn aarch64(code: &[u8]) -> Option<(Part, usize)> {
    let part = match u32::from_le_bytes(*code.first_chunk()?) {
        // ldp x29, x30, [sp], 16
        0xa8c1_7bfd => Part::LoadFramePointer,
        // add sp, sp, n; or by way of x16
        word if word & 0xff80_03ff == 0x9100_03ff || word == 0x8b30_63ff || word & 0x1f00_001f == 0x1200_0010 => {
            Part::Adjust
        }
        // autiaz, autiasp, autibz or autibsp
        word if word & !0x60 == 0xd503_239f => Part::Authenticate,
        // b; br; ret, which may authenticate
        word if word >> 26 == 5 || matches!(word >> 16, 0xd61f | 0xd65f) => Part::Leave,
        _ => return None,
    };
    Some((part, 4))
}

fn riscv(code: &[u8]) -> Option<(Part, usize)> {
    let half = u16::from_le_bytes(*code.first_chunk()?);
    let (destination, is_compressed) = (half >> 7 & 31, half & 3 != 3);
    let is_load = if is_compressed { half & 0xe003 == 0x6002 } else { half & 0x707f == 0x3003 };
    let part = match (is_load, destination) {
        // ld ra; ld s0
        (true, 1) => Part::Start,
        (true, 8) => Part::LoadFramePointer,
        // jr
        _ if half & 0xf07f == 0x8002 || half & 0x7fff == 0x0067 => Part::Leave,
        // Whatever else sets sp, or one of the scratch registers t0, t1, t5 and t6.
        (_, 2 | 5 | 6 | 30 | 31) => Part::Adjust,
        _ => return None,
    };
    Some((part, if is_compressed { 2 } else { 4 }))
}
