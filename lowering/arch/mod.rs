//! The instructions that a link writes or rewrites, by architecture: ELF's PLT entries, Mach-O's stubs, thunks, and
//! relaxed loads. The formats decide what is needed and where it lies; these files only know how to encode it.

pub mod aarch64;
pub mod riscv;
pub mod x86_64;

use crate::model::field::Field;

/// The instructions of an ELF procedure linkage table (PLT). Each PLT entry jumps through its own word of `.got.plt`.
/// Until the first call, that word leads to the PLT's header, which has the loader look the function up.
pub struct PltCode {
    pub header_size: u64,
    pub entry_size: u64,
    /// The entries at the start of `.got.plt`, which belong to the loader.
    pub reserved_got_entries: u64,
    /// Appends the header, given the addresses of `.plt` and `.got.plt`. Returns `None` if they are too far apart.
    pub header: fn(out: &mut Vec<u8>, plt: u64, got_plt: u64) -> Option<()>,
    pub entry: WritePltEntry,
    /// Writes an entry of `.plt.sec`, if the PLT is split for IBT. Calls then go to `.plt.sec`, which has no header.
    pub second_entry: Option<WritePltEntry>,
    /// The address that an entry's `.got.plt` word holds until lazy binding replaces it.
    pub lazy_target: fn(entry: PltEntry) -> u64,
}

/// Appends the instructions of a PLT entry. Returns `None` if its GOT entry is out of reach.
pub type WritePltEntry = fn(out: &mut Vec<u8>, entry: PltEntry) -> Option<()>;

#[derive(Clone, Copy)]
pub struct PltEntry {
    /// The address of the PLT's header.
    pub plt: u64,
    pub index: u64,
    pub address: u64,
    /// The address of its entry in `.got.plt`.
    pub got_entry: u64,
}

/// The instructions of ELF's range thunks, landing pads and erratum veneers. Instructions take four bytes. Each
/// function appends code that will run at `address`, and returns `None` if `target` is out of reach.
pub struct ThunkCode {
    /// The bytes reserved for every thunk: the size of the longest kind.
    pub size: u64,
    /// The relocation field, and so the range, of the branches that may go through a thunk.
    pub reach: &'static Field,
    pub jump: fn(out: &mut Vec<u8>, address: u64, target: u64) -> Option<()>,
    /// A jump of any range. It embeds the absolute address, so a position-independent image cannot use it.
    pub jump_anywhere: fn(out: &mut Vec<u8>, target: u64),
    /// A direct branch, which unlike the jumps clobbers no register.
    pub branch: fn(out: &mut Vec<u8>, address: u64, target: u64) -> Option<()>,
    /// The instruction that an indirect jump has to land on when branch targets are checked (`bti c`).
    pub landing: u32,
    pub is_landing: fn(u32) -> bool,
}

/// The offset of a sequence that an erratum threatens, and that of the instruction which has to move to a veneer.
pub type Hazard = (u64, u64);

/// Appends instructions, knowing where they will run.
struct Code<'o> {
    address: u64,
    out: &'o mut Vec<u8>,
}

impl<'o> Code<'o> {
    fn at(address: u64, out: &'o mut Vec<u8>) -> Self {
        Self { address, out }
    }

    fn bytes(self, bytes: &[u8]) -> Self {
        self.out.extend_from_slice(bytes);
        Self { address: self.address.wrapping_add(bytes.len() as u64), ..self }
    }

    /// An instruction of four bytes.
    fn word(self, instruction: u32) -> Self {
        self.bytes(&instruction.to_le_bytes())
    }

    fn word_if(self, is_wanted: bool, instruction: u32) -> Self {
        if is_wanted { self.word(instruction) } else { self }
    }

    /// An instruction with `value` stored in `field`. Returns `None` if the value does not fit.
    fn with(self, instruction: u32, field: Field, value: u64) -> Option<Self> {
        let mut bytes = instruction.to_le_bytes();
        field.write(&mut bytes, 0, value).ok()?;
        Some(self.bytes(&bytes))
    }
}
