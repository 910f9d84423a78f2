//! Thread-locals: their models, the block, and each architecture's sequences.

pub mod access;
