//! The list of the synthetic sections. `layout/sizes.rs` gives each its size, and `write/synthetic.rs` its bytes.

use object::elf::{self, SectionFlags, SectionType};

use crate::lowering::elf::machine::Machine;
use crate::lowering::link::pack::Align;
use crate::lowering::link::placement::SectionId;

const UNLOADED: SectionFlags = SectionFlags(0);
const READ: SectionFlags = elf::SHF_ALLOC;
const WRITE: SectionFlags = SectionFlags(READ.0 | elf::SHF_WRITE.0);
const RUN: SectionFlags = SectionFlags(READ.0 | elf::SHF_EXECINSTR.0);
/// Stands for the size of an address.
const WORD: u64 = 0;

#[derive(Clone, Copy)]
pub struct Description {
    pub name: &'static str,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub align: Align,
    pub entry_size: u64,
}

macro_rules! synthetic {
    ($($id:ident $name:literal $kind:ident $flags:ident $align:tt;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Synthetic { $($id),* }

        const ALL: &[(Synthetic, &str, SectionType, SectionFlags, u64)] =
            &[$((Synthetic::$id, $name, elf::$kind, $flags, $align)),*];
    };
}

synthetic! {
    Interpreter  ".interp"            SHT_PROGBITS    READ     1;
    Properties   ".note.gnu.property" SHT_NOTE        READ     WORD;
    BuildId      ".note.gnu.build-id" SHT_NOTE        READ     4;
    SysvHash     ".hash"              SHT_HASH        READ     4;
    GnuHash      ".gnu.hash"          SHT_GNU_HASH    READ     WORD;
    DynSym       ".dynsym"            SHT_DYNSYM      READ     WORD;
    DynStr       ".dynstr"            SHT_STRTAB      READ     1;
    VerSym       ".gnu.version"       SHT_GNU_VERSYM  READ     2;
    VerDef       ".gnu.version_d"     SHT_GNU_VERDEF  READ     4;
    VerNeed      ".gnu.version_r"     SHT_GNU_VERNEED READ     4;
    RelaDyn      ".rela.dyn"          SHT_RELA        READ     WORD;
    RelaPlt      ".rela.plt"          SHT_RELA        READ     WORD;
    RelrDyn      ".relr.dyn"          SHT_RELR        READ     WORD;
    EhFrameHdr   ".eh_frame_hdr"      SHT_PROGBITS    READ     4;
    EhFrame      ".eh_frame"          SHT_PROGBITS    READ     WORD;
    SFrame       ".sframe"            SHT_PROGBITS    READ     8;
    Plt          ".plt"               SHT_PROGBITS    RUN      16;
    PltSec       ".plt.sec"           SHT_PROGBITS    RUN      16;
    Dynamic      ".dynamic"           SHT_DYNAMIC     WRITE    WORD;
    Got          ".got"               SHT_PROGBITS    WRITE    WORD;
    GotPlt       ".got.plt"           SHT_PROGBITS    WRITE    WORD;
    BssRelRo     ".bss.rel.ro"        SHT_NOBITS      WRITE    1;
    RelroPadding ".relro_padding"     SHT_NOBITS      WRITE    1;
    DynBss       ".dynbss"            SHT_NOBITS      WRITE    1;
    StackNote    ".note.GNU-stack"    SHT_PROGBITS    UNLOADED 1;
}

impl Synthetic {
    pub fn id(self) -> SectionId {
        SectionId(self as u32)
    }

    pub fn of(id: SectionId) -> Option<Self> {
        ALL.get(id.index()).map(|&(synthetic, ..)| synthetic)
    }

    pub fn has_name(name: &[u8]) -> bool {
        ALL.iter().any(|(_, own, ..)| own.as_bytes() == name)
    }

    /// The section that GOT-relative relocations count from.
    pub fn got_base(machine: &Machine) -> Self {
        if machine.counts_from_got_plt { Self::GotPlt } else { Self::Got }
    }

    /// All of them, in the order of their ids.
    pub fn describe(machine: &Machine) -> impl Iterator<Item = Description> + use<> {
        let (word, encoder) = (machine.word, machine.encoder());
        ALL.iter().map(move |&(synthetic, name, kind, flags, align)| {
            let entry_size = match synthetic {
                Self::SysvHash => 4,
                Self::VerSym => 2,
                Self::DynSym => encoder.sym_size(),
                Self::RelaDyn | Self::RelaPlt => encoder.rel_size(true),
                Self::RelrDyn | Self::Got | Self::GotPlt => word,
                Self::Dynamic => encoder.dyn_size(),
                _ => 0,
            };
            Description { name, kind, flags, align: Align::of(if align == WORD { word } else { align }), entry_size }
        })
    }

    /// The section that its header links to.
    pub fn link(self) -> Option<Self> {
        match self {
            Self::DynSym | Self::VerDef | Self::VerNeed | Self::Dynamic => Some(Self::DynStr),
            Self::SysvHash | Self::GnuHash | Self::VerSym | Self::RelaDyn | Self::RelaPlt => Some(Self::DynSym),
            _ => None,
        }
    }
}
