//! What ELF's processor supplements each say differently.

use object::LittleEndian;
use object::elf::{self, GnuPropertyType, RelocationType};
use object::write::elf::Encoder;

use super::relocations::{Goal, Relaxed, Row, x86_64};
use crate::lowering::arch::LazyStubs;
use crate::model::field::Around;
use crate::model::target::Arch;
use crate::tls::block::Side;

pub struct Machine {
    pub arch: Arch,
    pub number: elf::Machine,
    /// The size of an address.
    pub word: u64,
    /// The largest page that a system may use, and the usual one.
    pub max_page_size: u64,
    pub common_page_size: u64,
    /// Where an executable lies if its address is fixed.
    pub image_base: u64,
    /// Fills the gaps in code, and those in `.init` and `.fini`, which are run through.
    pub trap: u8,
    pub nop: u8,
    /// Marks a section that may lie out of the reach of ordinary code.
    pub large: elf::SectionFlags,
    pub tls: Side,
    /// The property that lists what every input is ready for.
    pub features: GnuPropertyType,
    pub stubs: fn(features: u32) -> &'static LazyStubs,
    pub row: fn(RelocationType) -> Option<&'static Row>,
    pub name: fn(RelocationType) -> Option<&'static str>,
    /// Gives nothing if the code is not of a form that can reach the goal.
    pub relax: fn(RelocationType, i64, Around<'_>, Goal) -> Option<Relaxed>,
    pub loader: LoaderTypes,
}

/// The relocations that a loader applies.
pub struct LoaderTypes {
    pub relative: RelocationType,
    pub address: RelocationType,
    pub slot: RelocationType,
    pub jump_slot: RelocationType,
    pub copy: RelocationType,
    pub indirect: RelocationType,
    pub module: RelocationType,
    pub block_offset: RelocationType,
    pub thread_offset: RelocationType,
    pub descriptor: RelocationType,
}

impl Machine {
    pub fn of(arch: Arch) -> Option<&'static Self> {
        [&x86_64::MACHINE].into_iter().find(|machine| machine.arch == arch)
    }

    pub fn encoder(&self) -> Encoder<LittleEndian> {
        Encoder::new(LittleEndian, self.word == 8, self.number)
    }

    pub fn push_word(&self, out: &mut Vec<u8>, value: u64) {
        out.extend_from_slice(&value.to_le_bytes()[..self.word as usize]);
    }
}
