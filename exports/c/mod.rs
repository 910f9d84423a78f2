//! A library's exports as C: the header that declares them, and how two releases differ.

mod bodies;
pub mod compare;
mod definitions;
pub mod header;
mod identity;
mod layout;
pub mod names;
mod spell;
mod standard;
mod support;
