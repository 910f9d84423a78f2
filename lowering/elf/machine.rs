//! What ELF's processor supplements each say differently.

use object::LittleEndian;
use object::elf::{self, DynamicTag, GnuPropertyType, RelocationType};
use object::write::elf::Encoder;

use super::declared::{Agreed, Declarations};
use super::image::Image;
use super::made::Made;
use super::relocations::{Goal, Relaxed, Row, aarch64, riscv, x86_64};
use super::shrink::Shorten;
use crate::lowering::arch::{Detours, LazyStubs};
use crate::lowering::link::ids::AtomId;
use crate::model::error::Result;
use crate::model::field::Around;
use crate::model::target::Arch;
use crate::tls::block::Variant;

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
    pub nop: &'static [u8],
    /// Marks a section that may lie out of the reach of ordinary code.
    pub large: elf::SectionFlags,
    /// How far apart ordinary code and its data may lie.
    pub reach: u64,
    /// The compilers' flags for code that reaches further.
    pub wider_models: &'static str,
    pub tls: Variant,
    /// How far into a thread-local block its offsets count from.
    pub block_bias: u64,
    /// The property that lists what every input is ready for.
    pub features: GnuPropertyType,
    /// Those of its bits that the linker's own code is ready for too.
    pub known_features: u32,
    /// The code, and the entries by which the dynamic section tells of it.
    pub stubs: fn(is_guarded: bool, is_signed: bool) -> (&'static LazyStubs, &'static [DynamicTag]),
    /// Tells the loader that some stub's function keeps more registers than it would.
    pub variant_calls: Option<DynamicTag>,
    /// The section that GOT-relative relocations count from. Its first word is the address of the dynamic section.
    pub got: Made,
    pub got_addend: GotAddend,
    pub row: fn(RelocationType) -> Option<&'static Row>,
    pub name: fn(RelocationType) -> Option<&'static str>,
    /// For a type with no row that the psABI does define, the feature that it belongs to.
    pub unsupported: fn(RelocationType) -> Option<&'static str>,
    /// Where several relocations make up one value, checks an atom's once they are applied.
    pub check_sums: Option<CheckSums>,
    /// Gives nothing if the code is not of a form that can reach the goal.
    pub relax: fn(RelocationType, i64, Around<'_>, Goal) -> Option<Relaxed>,
    pub detours: Option<&'static Detours>,
    pub shorten: Option<Shorten>,
    pub agree: fn(&Declarations<'_, '_>) -> Result<Agreed>,
    pub loader: LoaderTypes,
}

pub type CheckSums = fn(&Image<'_, '_>, AtomId, &[u8]) -> Result<()>;

/// What an addend means in an instruction that reaches a GOT entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GotAddend {
    /// It is added to the entry's address.
    ToEntry,
    /// It is added to what the entry holds, so each addend has an entry of its own.
    InEntry,
    Forbidden,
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
        let all = [&x86_64::MACHINE, &aarch64::MACHINE, &riscv::MACHINE64, &riscv::MACHINE32];
        all.into_iter().find(|machine| machine.arch == arch)
    }

    pub fn encoder(&self) -> Encoder<LittleEndian> {
        Encoder::new(LittleEndian, self.word == 8, self.number)
    }

    pub fn push_word(&self, out: &mut Vec<u8>, value: u64) {
        out.extend_from_slice(&value.to_le_bytes()[..self.word as usize]);
    }
}
