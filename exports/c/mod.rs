//! A library's exports as C: the header that declares them, and how two releases differ.

pub mod accepted;
mod bodies;
pub mod compare;
mod constants;
mod definitions;
pub mod exposure;
pub mod header;
mod identity;
mod layout;
pub mod names;
pub mod show;
mod spell;
mod standard;
mod support;
pub mod walk;
