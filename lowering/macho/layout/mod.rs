//! Gathers atoms into output sections, and gives everything its address.

pub mod addresses;
pub mod got_and_stubs;
pub mod image;
mod order;
mod placement;
pub mod sections;
pub mod thunks;
pub mod unwind_info;
