//! The types that all other layers share: the neutral object, targets, relocation fields, limits and diagnostics.

pub mod c_types;
pub mod catalog;
pub mod error;
pub mod export;
pub mod field;
pub mod interface;
pub mod isa;
pub mod limits;
pub mod names;
pub mod object;
pub mod target;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod timing;
mod triple;
pub mod words;
