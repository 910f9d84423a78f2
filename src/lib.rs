//! A linker, and a library that lowers a compiler's exports, lines, frames and thread-locals.

mod dwarf;
mod exports;
mod lowering;
mod model;
mod tls;

pub use dwarf::compress::Compression;
pub use lowering::dialect::Dialect;
pub use lowering::outcome::Linked;
pub use lowering::request::Link;
pub use lowering::settings::{Settings, TlsModels};
pub use model::error::{Error, Result, Warning};
pub use model::export::Export;
pub use model::target::{Arch, CodeModel, Env, Format, Kind, Linkage, System, Target};
