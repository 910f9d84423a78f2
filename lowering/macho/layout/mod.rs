//! Gathers atoms into output sections, and gives everything its address.

pub mod addresses;
pub mod image;
mod order;
mod placement;
pub mod sections;
pub mod tables;
pub mod thunks;
pub mod unwind_info;
