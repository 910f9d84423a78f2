//! What every format does to a neutral object before it writes its own relocatable object.
//!
//! An emitter calls [`prepare`], takes debug sections from `dwarf::unit::describe` and frames from `dwarf::frame`, and
//! turns sections, symbols, relocations and fix-ups into its own.

mod differences;
mod exports;
mod holds;
mod imports;
pub mod kinds;
mod prepare;
pub mod record;

pub use self::exports::{ExportStyle, Stated};
pub use self::holds::unsupported;
pub use self::imports::{Import, imports};
pub use self::kinds::clear_field;
pub use self::prepare::prepare;
use crate::model::export::Export;
use crate::model::target::Target;

/// What an object is lowered for.
#[derive(Clone, Copy)]
pub struct Lowering<'l> {
    pub target: Target,
    pub style: ExportStyle,
    /// By section: whether the link is expected to drop it. Sections past the end of this list are kept.
    pub dropped: &'l [bool],
}

impl Lowering<'_> {
    /// Whether the debug information is to describe what lies in this section.
    pub fn keeps(&self, section: usize) -> bool {
        self.dropped.get(section) != Some(&true)
    }
}

/// A neutral object in one format's terms.
pub struct Emitted {
    /// A relocatable object.
    pub bytes: Vec<u8>,
    /// The export directives, with `ExportStyle::Directed`. Otherwise `bytes` states them.
    pub exports: Vec<Export>,
    pub imports: Vec<Import>,
}
