//! Chooses which members of archives join the link.
//!
//! **A member is chosen** in `Extractor::should_extract` (`in_order/mod.rs`) for ELF and PE, and in
//! `Resolution::member_for` (`all_at_once.rs`) for Mach-O, wasm and SPIR-V.
//!
//! An archive is a bag of objects with an index, which lists each global symbol and the member that defines it. Such an
//! entry is a *lazy symbol*. An object that is named on the command line always joins the link, but a member is
//! *extracted* only to define a symbol that is needed and still undefined, and may then need others. A weak reference
//! extracts nothing. That is how a program takes little of `libc.a`, and how its own `malloc` replaces the library's
//! without a clash.
//!
//! Where several members define a name, or a member and a shared library do, no standard says which wins. Each linker
//! has its rule and real builds depend on it, so each format follows its own linker.
//!
//! `in_order` is for the linkers that read the inputs from left to right:
//!
//! - **GNU ld** (ELF and MinGW) searches an archive when it comes to it, for the symbols that are undefined then. It
//!   passes over the index until a pass extracts nothing, and goes round `--start-group ... --end-group` likewise.
//!   A need that arises later is met by a later archive, even if an earlier one has the name. Where GNU ld would end
//!   with a symbol undefined, downhaul starts the line again, so that such a need reaches back, as it does with lld.
//! - **link.exe** reads every object first, wherever it stands. It then searches the libraries in order, each until it
//!   gives no more, and starts again from the first. So a member's need is met by its own library, or the next that has
//!   the name, before an earlier one.
//!
//! `all_at_once` is for the linkers that keep all lazy symbols in one table, where the first for a name wins:
//!
//! - **ld64** reads every object, and then looks for each undefined symbol from the first library on. Whichever archive
//!   or dylib comes first on the line gives it, no matter who needs it. It goes through those symbols by name, which
//!   matters when the member for one also defines another.
//! - **wasm-ld** extracts the first member for a name once it has seen both that member and the need. SPIR-V has no
//!   linker with archives to follow, and does the same.
//!
//! So with `main.o a.a b.a c.a`, where a member of `b.a` needs `f` and both `a.a` and `c.a` define it, GNU ld and
//! link.exe take `f` from `c.a`, and ld64 and wasm-ld from `a.a`. That is why there are two searches. Both see a file
//! only as its `Mentions`, and neither decides which of the definitions that have joined the link wins: `winners` does.

pub mod all_at_once;
pub mod commons;
pub mod in_order;

use super::ids::FileId;
use super::mentions::Mentions;
use crate::model::error::Result;

/// Reads a file, and gives its contents with its global names.
pub trait Open<'a, T>: Fn(FileId) -> Result<(T, Mentions<'a>)> + Sync + Send {}
impl<'a, T, F: Fn(FileId) -> Result<(T, Mentions<'a>)> + Sync + Send> Open<'a, T> for F {}
