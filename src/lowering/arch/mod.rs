//! The code that a link writes or rewrites, by architecture.

pub mod aarch64;
pub mod x86_64;

/// The code of a table of stubs, each of which jumps through a slot that the loader fills on the first call.
pub struct LazyStubs {
    pub header_size: u64,
    pub entry_size: u64,
    /// Appends the code at `table` that calls the loader, whose own slots start at `slots`.
    pub header: fn(out: &mut Vec<u8>, table: u64, slots: u64) -> Option<()>,
    /// Both give nothing if a slot is out of reach.
    pub entry: fn(out: &mut Vec<u8>, stub: Stub) -> Option<()>,
    /// What a slot holds until the first call.
    pub unbound: fn(stub: Stub) -> u64,
}

#[derive(Clone, Copy)]
pub struct Stub {
    pub table: u64,
    pub index: u64,
    pub address: u64,
    pub slot: u64,
}
