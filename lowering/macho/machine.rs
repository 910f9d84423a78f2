//! The two processors that macOS runs on, and the releases that matter to a link.

use object::macho::{self, Version};

use crate::lowering::plan::macho::LARGEST_PAGE;
use crate::model::error::{Error, Result};
use crate::model::target::Arch;

/// The first macOS for arm64, and the oldest that a link is for if nothing says otherwise.
pub const USUAL_OLDEST: Version = Version(11 << 16);
pub const FIRST_WITH_CHAINED_FIXUPS: Version = Version(12 << 16);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Cpu {
    X86_64,
    #[default]
    Arm64,
}

impl Cpu {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Arm64];

    pub fn of(arch: Arch) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|cpu| cpu.arch() == arch);
        found.ok_or_else(|| Error::unsupported(format!("Mach-O is not supported for {arch}")))
    }

    #[inline]
    pub fn arch(self) -> Arch {
        match self {
            Self::X86_64 => Arch::X86_64,
            Self::Arm64 => Arch::Aarch64,
        }
    }

    /// The `cputype` and `cpusubtype` of a header.
    pub fn types(self) -> (macho::CpuType, macho::CpuSubtype) {
        match self {
            Self::X86_64 => (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_ALL.into()),
            Self::Arm64 => (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64_ALL.into()),
        }
    }

    /// The processor's name, as Apple's tools spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Arm64 => "arm64",
        }
    }

    pub fn page_size(self) -> u64 {
        match self {
            Self::X86_64 => 4 << 10,
            Self::Arm64 => LARGEST_PAGE,
        }
    }
}
