//! ELF. `driver` lists the phases in order.
//!
//! Each of these uses only those after it: `write`, `layout`, `synthetic`, `relocations`, `symbols`, `emit`, `read`,
//! `machine`.

mod audit;
pub mod driver;
pub mod emit;
mod layout;
mod machine;
mod read;
mod relocations;
mod settings;
mod symbols;
mod synthetic;
mod write;
