//! Gives each live atom its place: an index, an address in memory, or an offset in a section.

pub mod addresses;
pub mod icf;
pub mod image;
pub mod numbering;
mod placement;
pub mod sections;
