//! The index spaces of a module, and the names that every toolchain agrees on.

use std::fmt::{self, Display};

pub const FUNCTION_TABLE: &str = "__indirect_function_table";
pub const THREAD_BASE: &str = "__tls_base";

/// What an atom is, and so what numbers it. The first four are the index spaces of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Function,
    Table,
    Global,
    Tag,
    Data,
    Section,
}

impl Space {
    pub const INDEXED: [Self; 4] = [Self::Function, Self::Table, Self::Global, Self::Tag];

    pub fn has_signature(self) -> bool {
        matches!(self, Self::Function | Self::Tag)
    }
}

impl Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["function", "table", "global", "tag", "variable", "section"][*self as usize])
    }
}
