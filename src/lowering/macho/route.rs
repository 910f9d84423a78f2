//! How each reference reaches its symbol. The scan and the write both ask here, so they cannot disagree.

use super::program::Program;
use super::read::object::Object;
use super::read::pieces::Piece;
use super::read::relocations::Kind;
use super::symbol::{Flags, Place, Symbol};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The field is filled in from the symbol's address.
    Direct,
    /// Likewise, and the instruction that would have read a slot computes the address instead.
    Bypass,
    Slot,
    Stub,
    /// A pointer that dyld slides or binds.
    Loader,
    /// A descriptor's offset into each thread's block.
    BlockOffset,
}

#[derive(Clone, Copy)]
pub enum Refusal {
    Undefined,
    Imported,
    Fixed,
    Sliding,
    NotThreadLocal,
    ThreadLocal,
    ReadOnly,
}

#[inline]
pub fn route(
    program: &Program<'_>,
    object: &Object<'_>,
    piece: &Piece,
    kind: Kind,
    symbol: Symbol,
) -> Result<Route, Refusal> {
    use Kind::*;
    let is_absolute = matches!(symbol.place, Place::Absolute(_));
    let is_elsewhere = symbol.is_bound() || is_absolute;
    let is_known = !is_absolute && symbol.place != Place::LookedUp;
    Ok(match kind {
        _ if symbol.place == Place::Undefined => return Err(Refusal::Undefined),
        Call | Branch if is_elsewhere => Route::Stub,
        ThreadLoad | ThreadPage | ThreadOffset if is_known && !symbol.is(Flags::THREAD_LOCAL) => {
            return Err(Refusal::NotThreadLocal);
        }
        SlotLoad | SlotPage | SlotOffset if symbol.is(Flags::THREAD_LOCAL) => return Err(Refusal::ThreadLocal),
        SlotLoad | SlotPage | SlotOffset | ThreadLoad | ThreadPage | ThreadOffset
            if !is_elsewhere && !piece.is_marked =>
        {
            Route::Bypass
        }
        SlotLoad | SlotPage | SlotOffset | ThreadLoad | ThreadPage | ThreadOffset | Slot32 => Route::Slot,
        Pointer if symbol.is(Flags::THREAD_DATA) && object.section_of(piece).symbol_flags == Flags::THREAD_LOCAL => {
            Route::BlockOffset
        }
        Pointer if is_absolute || !program.shape.dynamic => Route::Direct,
        Pointer => Route::Loader,
        _ if symbol.is_import() => return Err(Refusal::Imported),
        Absolute32 if !is_absolute && program.shape.slides => return Err(Refusal::Sliding),
        Relative32 | Relative64 | Page if is_absolute && program.shape.slides => return Err(Refusal::Fixed),
        _ => Route::Direct,
    })
}

impl Refusal {
    /// What follows the symbol's name in a message.
    pub fn explain(self) -> &'static str {
        match self {
            Self::Undefined => "is undefined",
            Self::Imported => "lies in another image, so this reference cannot reach it; load its address from the GOT",
            Self::Fixed => "has a fixed address, and this code may lie anywhere; load its address from the GOT",
            Self::Sliding => "may lie anywhere, so its address does not fit 32 bits; use a pointer of 64",
            Self::NotThreadLocal => "is used as a thread-local, and is not one; make the declarations agree",
            Self::ThreadLocal => "is a thread-local, and is not used as one; make the declarations agree",
            Self::ReadOnly => "has its address in a read-only segment, which dyld cannot fix up; move that to __DATA",
        }
    }
}
