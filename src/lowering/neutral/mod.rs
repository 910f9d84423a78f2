//! What every format does to a neutral object before it writes its own relocatable object.
//!
//! An emitter calls [`prepare`], takes debug sections from `dwarf::unit::describe` and frames from `dwarf::frame`, and
//! turns sections, symbols, relocations and fix-ups into its own.

mod exports;
mod imports;
mod prepare;

pub use self::exports::{ExportStyle, Stated};
pub use self::imports::{Import, imports};
pub use self::prepare::prepare;
use crate::model::export::Export;

/// A neutral object in one format's terms.
pub struct Emitted {
    /// A relocatable object.
    pub bytes: Vec<u8>,
    /// The directives, if they are to travel beside the bytes.
    pub exports: Vec<Export>,
    pub imports: Vec<Import>,
}
