//! What a finished library offers, what changed since the last one, and whether it can be made again.

pub mod carrier;
mod debug_file;
pub mod delta;
mod identity;
mod image;
mod json;
pub mod library;
mod pairing;
pub mod plan;
mod record;
#[cfg(test)]
mod schemas;
mod wasm;
