//! Gathers input sections into output sections, and gives those their addresses.

pub mod addresses;
pub mod icf;
pub mod image;
mod placement;
pub mod sections;
pub mod thunks;
