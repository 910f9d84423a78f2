//! Where an image's thread-locals lie in each thread's storage.

/// Where an architecture puts the executable's TLS block. The folder's `mod.rs` draws both variants.
#[derive(Clone, Copy, Debug)]
pub enum Variant {
    /// The block follows the thread pointer, after the bytes that are reserved for the thread control block.
    I { reserved: u64 },
    /// The block ends at the thread pointer.
    II,
}

/// The template from which each thread's copy is made: an image's `PT_TLS` segment.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    pub align: u64,
    pub variant: Variant,
}

impl Block {
    /// How far a variable lies from the block's start. That is its DTPOFF, but for RISC-V's bias.
    pub fn offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.start)
    }

    /// How far a variable of the executable lies from the thread pointer.
    pub fn tpoff(&self, address: u64) -> u64 {
        match self.variant {
            Variant::I { reserved } => self.offset(address).wrapping_add(reserved.next_multiple_of(self.align)),
            Variant::II => self.offset(address).wrapping_sub(self.size.next_multiple_of(self.align)),
        }
    }
}
