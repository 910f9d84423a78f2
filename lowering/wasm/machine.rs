//! The index spaces of a module, and the names that every toolchain agrees on.
//!
//! A wasm engine checks a module before it runs it, and code can never read or compute its way to other code. So only
//! data has addresses, in linear memory. Everything else is named by its position in an *index space*: there is one
//! each for functions, tables, globals and tags, and another for function types. `call 7` calls the function with index
//! 7. The WebAssembly Core Specification describes them among its modules' indices.
//!
//! In each space the imports come first, and then the definitions in the order of their section. Every object counts
//! from 0, so a link renumbers everything, and one more import moves every defined function. Hence nothing is numbered
//! until garbage collection has settled which imports stay, and what the linker adds later goes at the end.
//!
//! C needs pointers to functions, so each function whose address is taken gets a slot in a table,
//! `__indirect_function_table`. The pointer is that slot's index, and `call_indirect` checks the callee's type at run
//! time. Slots start at 1, so that a null pointer traps. A direct call is checked when the module is loaded, and one
//! with the wrong signature would make the whole module invalid. So the link sends such a call to a stub that traps.
//!
//! What would be registers elsewhere are globals here: `__stack_pointer`, and `__tls_base` for thread-locals.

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
