//! The GOT, the stubs that jump through it, and the older way of binding a function on its first call.
//!
//! A lazy pointer starts out leading to a helper, which passes `dyld_stub_binder` the place of that pointer's opcodes.

use super::image::Image;
use super::scan::{GOT, LAZY, STUBS};
use crate::lowering::arch::{aarch64, x86_64};
use crate::model::error::{Error, problem};
use crate::model::target::Arch;

pub const BINDER: &[u8] = b"dyld_stub_binder";

pub fn out_of_reach() -> Error {
    Error::placement(problem!("the image is too large for its stubs to reach their targets", "split it"))
}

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
    let (slots, homes, mut out) = (&image.tables.slots, &image.tables.homes, Vec::new());
    let jump = if image.program.shape.arch == Arch::X86_64 { x86_64::jump_through } else { aarch64::jump_through };
    for &id in slots.table(STUBS) {
        let slot = slots.index(id, LAZY).map_or_else(|| image.slot(id), |index| image.start(homes.lazy) + 8 * index);
        let address = image.start(homes.stubs) + out.len() as u64;
        jump(&mut out, address, slot)?;
    }
    Some(out)
}

/// `offsets` are those of each lazy pointer's opcodes.
pub fn helper(image: &Image<'_, '_>, offsets: &[u32]) -> Option<Vec<u8>> {
    let (homes, mut out) = (&image.tables.homes, Vec::new());
    let Some(binder) = image.tables.binder.filter(|_| !offsets.is_empty()) else { return Some(out) };
    let write = if image.program.shape.arch == Arch::X86_64 { x86_64::stub_helper } else { aarch64::stub_helper };
    write(&mut out, image.start(homes.helper), image.start(homes.cookie), image.slot(binder), offsets)?;
    Some(out)
}
