//! What a finished library offers, what changed since the last one, and whether it can be made again.

pub mod carrier;
pub mod delta;
mod image;
mod json;
pub mod library;
pub mod plan;
mod record;
#[cfg(test)]
mod schemas;
mod wasm;
