//! Rewrites a thread-local access to a faster model, in the same number of bytes.

pub mod x86_64;
