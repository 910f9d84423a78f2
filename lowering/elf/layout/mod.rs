//! Output sections, their order and their addresses. The result is an `Image`, which is then checked and written.

pub mod addresses;
pub mod checks;
pub mod icf;
pub mod image;
pub mod link_order;
pub mod placement;
pub mod regions;
mod riscv_global_pointer;
pub mod riscv_relaxation;
pub mod sections;
mod segments;
pub mod sizes;
pub mod thunks;
pub mod warnings;
