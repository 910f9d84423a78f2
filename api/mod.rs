//! The ways in: `Link` and its settings, the dialects, carriers, and questions about a library.

pub mod carrier;
pub mod delta;
pub mod dialect;
pub mod interface;
pub mod lift;
pub mod link;
pub mod linked;
#[cfg(test)]
mod schemas;
pub mod settings;
