//! Thread-locals: their models, the block, and each architecture's sequences.

pub mod access;
pub mod block;
pub mod pe;
pub mod policy;
pub mod relax;
