//! How symbols are spelled for people.

use crate::model::names::{demangled, printable};

/// How a link's messages and its map speak of symbols.
#[derive(Clone, Copy, Debug)]
pub struct Wording {
    pub demangle: bool,
    /// How many symbols an error describes; it counts the rest. Zero is no limit.
    pub error_limit: usize,
}

impl Default for Wording {
    fn default() -> Self {
        Self { demangle: true, error_limit: 20 }
    }
}

impl Wording {
    pub fn symbol(self, name: &[u8]) -> String {
        if self.demangle { demangled(name) } else { printable(name) }
    }
}
