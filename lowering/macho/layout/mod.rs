//! Gathers atoms into output sections, and gives everything its address.

pub mod addresses;
pub mod got_and_stubs;
pub mod icf;
pub mod image;
mod placement;
pub mod sections;
pub mod thunks;
pub mod unwind_info;
