//! PE/COFF: DLLs, executables and UEFI images, from COFF objects.

mod audit;
pub mod driver;
pub mod emit;
pub mod layout;
pub mod machine;
mod pdb;
pub mod read;
mod records;
pub mod relocations;
mod settings;
pub mod symbols;
pub mod synthetic;
pub mod write;
