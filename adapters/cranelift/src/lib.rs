//! A Cranelift [`Module`](cranelift_module::Module) that gives downhaul's neutral object, with frames on every target.
//!
//! A compiler that uses cranelift-object's `ObjectModule` changes two calls: [`DownhaulModule::new`], and
//! [`DownhaulModule::finish`]. Its [`downhaul::Object`] then links in the compiler's own process.
//!
//! | To get | Use |
//! |---|---|
//! | lines | [`add_lines`](DownhaulModule::add_lines) |
//! | variables | [`add_variable`](DownhaulModule::add_variable); in scopes, [`locate`](DownhaulModule::locate) and [`code_of`](DownhaulModule::code_of) |
//! | types, units, imports and constructors | [`object_mut`](DownhaulModule::object_mut), [`symbol`](DownhaulModule::symbol) |
//! | all else that a `Definition` states | [`amend`](DownhaulModule::amend) |
//! | handlers that catch | [`set_handler`](DownhaulModule::set_handler) |
//! | code generation on many threads | [`define_compiled`](DownhaulModule::define_compiled) |
//!
//! downhaul's manual has an example and the details, in `docs/producers/cranelift.md`.

mod call_sites;
mod data;
mod debug;
mod exits;
mod frame;
mod module;
mod relocations;
mod symbols;

pub use crate::call_sites::Handler;
pub use crate::debug::{Home, Position};
pub use crate::module::DownhaulModule;
