//! Where an image's thread-locals lie in each thread's storage.

/// Where an architecture puts the executable's block.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// It ends at the thread pointer.
    Below,
    /// It follows the thread pointer, after some bytes that the runtime keeps.
    Above { reserved: u64 },
}

/// The template from which each thread's copy is made.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    pub align: u64,
    pub side: Side,
}

impl Block {
    pub fn offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.start)
    }

    /// How far a variable of the executable is from the thread pointer.
    pub fn offset_from_thread_pointer(&self, address: u64) -> u64 {
        match self.side {
            Side::Below => self.offset(address).wrapping_sub(self.size.next_multiple_of(self.align)),
            Side::Above { reserved } => self.offset(address).wrapping_add(reserved.next_multiple_of(self.align)),
        }
    }
}
