//! The GOT, the stubs that jump through it, and the older way of binding a function on its first call.
//!
//! A lazy pointer starts out leading to a helper, which passes `dyld_stub_binder` the place of that pointer's opcodes.

use super::image::Image;
use super::scan::{GOT, LAZY, STUBS};
use crate::lowering::arch::aarch64;
use crate::model::field::Field;
use crate::model::field::aarch64::{ADRP, BRANCH26, LOW12, page};
use crate::model::target::Arch;

pub const BINDER: &[u8] = b"dyld_stub_binder";
pub const OUT_OF_REACH: &str = "the image is too large for its stubs to reach their targets; split it";

pub struct Sizes {
    pub stub: u64,
    pub helper_header: u64,
    pub helper: u64,
}

impl Sizes {
    #[inline]
    pub fn of(arch: Arch) -> Self {
        match arch {
            Arch::X86_64 => Self { stub: 6, helper_header: 16, helper: 10 },
            _ => Self { stub: aarch64::JUMP_SIZE, helper_header: 12 + aarch64::JUMP_SIZE, helper: 12 },
        }
    }
}

/// A section's code so far.
struct Code {
    arch: Arch,
    start: u64,
    bytes: Vec<u8>,
}

impl Code {
    fn address(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// An x86 instruction that ends with its distance to `target`.
    fn reaching(&mut self, opcode: &[u8], target: u64) -> Option<()> {
        self.bytes.extend(opcode);
        self.with(0, Field::signed(4), target.wrapping_sub(self.address() + 4))
    }

    fn with(&mut self, word: u32, field: Field, value: u64) -> Option<()> {
        let mut bytes = word.to_le_bytes();
        field.write(&mut bytes, 0, value).ok().map(|()| self.bytes.extend(bytes))
    }

    fn jump_through(&mut self, slot: u64) -> Option<()> {
        let address = self.address();
        if self.arch == Arch::X86_64 {
            self.reaching(&[0xff, 0x25], slot)
        } else {
            aarch64::jump_through(&mut self.bytes, address, slot)
        }
    }
}

pub fn got(image: &Image<'_, '_>) -> Vec<u8> {
    image.tables.slots.table(GOT).iter().flat_map(|&id| image.address(image.program.symbol(id)).to_le_bytes()).collect()
}

pub fn lazy_pointers(image: &Image<'_, '_>) -> Vec<u8> {
    let sizes = Sizes::of(image.program.shape.arch);
    let first = image.start(image.tables.homes.helper) + sizes.helper_header;
    (0..image.tables.slots.table(LAZY).len() as u64)
        .flat_map(|index| (first + index * sizes.helper).to_le_bytes())
        .collect()
}

/// Gives nothing if a pointer is out of reach.
pub fn stubs(image: &Image<'_, '_>) -> Option<Vec<u8>> {
    let (slots, homes) = (&image.tables.slots, &image.tables.homes);
    let mut code = Code { arch: image.program.shape.arch, start: image.start(homes.stubs), bytes: Vec::new() };
    for &id in slots.table(STUBS) {
        code.jump_through(
            slots.index(id, LAZY).map_or_else(|| image.slot(id), |index| image.start(homes.lazy) + 8 * index),
        )?;
    }
    Some(code.bytes)
}

/// `offsets` are those of each lazy pointer's opcodes.
pub fn helper(image: &Image<'_, '_>, offsets: &[u32]) -> Option<Vec<u8>> {
    let (homes, arch) = (&image.tables.homes, image.program.shape.arch);
    let Some(binder) = image.tables.binder.filter(|_| !offsets.is_empty()) else { return Some(Vec::new()) };
    let (start, cookie) = (image.start(homes.helper), image.start(homes.cookie));
    let mut code = Code { arch, start, bytes: Vec::new() };
    if arch == Arch::X86_64 {
        // lea r11, cookie; push r11; jmp binder; nop. Then, for each: push offset; jmp start.
        code.reaching(&[0x4c, 0x8d, 0x1d], cookie)?;
        code.bytes.extend([0x41, 0x53]);
        code.jump_through(image.slot(binder))?;
        code.bytes.push(0x90);
        for offset in offsets {
            code.bytes.extend([0x68].into_iter().chain(offset.to_le_bytes()));
            code.reaching(&[0xe9], start)?;
        }
    } else {
        // x17 = cookie; stp x16, x17, [sp, -16]!; br binder. Then, for each: ldr w16, offset; b start; offset.
        code.with(0x9000_0011, ADRP, cookie.wrapping_sub(page(start)))?;
        code.with(0x9100_0231, LOW12, cookie)?;
        code.bytes.extend(0xa9bf_47f0u32.to_le_bytes());
        code.jump_through(image.slot(binder))?;
        for offset in offsets {
            code.bytes.extend(0x1800_0050u32.to_le_bytes());
            code.with(0x1400_0000, BRANCH26, start.wrapping_sub(code.address()))?;
            code.bytes.extend(offset.to_le_bytes());
        }
    }
    Some(code.bytes)
}
