//! Synthetic sections: those that the linker makes, such as the GOT, the PLT and the dynamic relocations.
//!
//! Nothing here knows an address. A writer takes the few that it needs as arguments, or lies in `write/synthetic.rs`.

pub mod copy_relocations;
pub mod dynamic;
pub mod dynamic_relocations;
pub mod dynsym;
pub mod eh_frame;
pub mod got;
pub mod plt;
pub mod sections;
pub mod sframe;
pub mod tables;
