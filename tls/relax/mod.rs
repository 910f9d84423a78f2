//! TLS relaxation: rewrites a thread-local access to a faster model, in the same number of bytes.

pub mod aarch64;
pub mod x86_64;
