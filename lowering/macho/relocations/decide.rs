//! How each reference reaches its symbol. The scan and the write both ask here, so they cannot disagree.

use crate::lowering::macho::read::atoms::Atom;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Relocation};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::{Problem, problem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The field is filled in from the symbol's address.
    Direct,
    /// Likewise, and the instruction that would have read a slot computes the address instead.
    Relax,
    /// The field leads to the symbol's GOT entry.
    Got,
    Stub,
    /// A pointer that dyld slides or binds.
    Fixup,
    /// A pointer that dyld calls, and so only slides. It leads to the image's own copy of a function, or else to a stub.
    Hook,
    /// A descriptor's offset into each thread's block.
    DtpOff,
}

#[derive(Clone, Copy)]
pub enum Refusal {
    Undefined,
    Imported,
    Fixed,
    Offset,
    Distance,
    Sliding,
    NotThreadLocal,
    ThreadLocal,
    ReadOnly,
}

#[inline]
pub fn route(
    program: &Program<'_>,
    object: &Object<'_>,
    atom: &Atom,
    &Relocation { kind, addend, referent, .. }: &Relocation,
    symbol: Symbol,
) -> Result<Route, Refusal> {
    use Kind::*;
    let is_absolute = matches!(symbol.place, Place::Absolute(_));
    let is_elsewhere = symbol.is_bound() || is_absolute;
    let is_known = !is_absolute && symbol.place != Place::LookedUp;
    // On x86-64 an addend of -4 only allows for the field's own size.
    let is_exact = || addend == if matches!(kind, Call | GotLoad | TlvLoad) { -4 } else { 0 };
    Ok(match kind {
        _ if symbol.place == Place::Undefined => return Err(Refusal::Undefined),
        Call | Branch if is_elsewhere && is_exact() => Route::Stub,
        Call | Branch if is_elsewhere && symbol.atom().is_none() => return Err(Refusal::Offset),
        TlvLoad | TlvPage | TlvPageOffset if is_known && !symbol.is(Flags::THREAD_LOCAL) => {
            return Err(Refusal::NotThreadLocal);
        }
        GotLoad | GotPage | GotPageOffset if symbol.is(Flags::THREAD_LOCAL) => return Err(Refusal::ThreadLocal),
        // Only the object that defines a descriptor can mean the descriptor itself.
        Pointer | Relative32 | Page | Got32
            if symbol.is(Flags::THREAD_LOCAL) && object.home(referent.index()).is_none() =>
        {
            return Err(Refusal::ThreadLocal);
        }
        GotLoad | GotPage | GotPageOffset | TlvLoad | TlvPage | TlvPageOffset
            if !is_elsewhere && !atom.is_constant_time && is_exact() =>
        {
            Route::Relax
        }
        GotLoad | GotPage | GotPageOffset | TlvLoad | TlvPage | TlvPageOffset | Got32 => Route::Got,
        Pointer if symbol.is(Flags::THREAD_DATA) && object.section_of(atom).symbol_flags == Flags::THREAD_LOCAL => {
            Route::DtpOff
        }
        Pointer if is_elsewhere && program.shape.dynamic && object.section_of(atom).holds_hooks() => Route::Hook,
        Pointer if is_absolute || !program.shape.dynamic => Route::Direct,
        Pointer => Route::Fixup,
        _ if symbol.is_import() => return Err(Refusal::Imported),
        Absolute32 if !is_absolute && program.shape.slides => return Err(Refusal::Sliding),
        Relative32 | Relative64 | Page if is_absolute && program.shape.slides => return Err(Refusal::Fixed),
        _ => Route::Direct,
    })
}

impl Refusal {
    /// What follows the symbol's name in a message.
    pub fn explain(self) -> Problem {
        match self {
            Self::Undefined => "is undefined".into(),
            Self::Imported => {
                problem!("lies in another image, so this reference cannot reach it", "load its address from the GOT")
            }
            Self::Fixed => {
                problem!("has a fixed address, and this code may lie anywhere", "load its address from the GOT")
            }
            Self::Offset => {
                problem!(
                    "is reached through a stub, so no branch can lead into its middle",
                    "branch through a register"
                )
            }
            Self::Distance => {
                problem!(
                    "is at no fixed distance from here, since only one of the two moves with the image",
                    "use a pointer"
                )
            }
            Self::Sliding => problem!("may lie anywhere, so its address does not fit 32 bits", "use a pointer of 64"),
            Self::NotThreadLocal => {
                problem!("is used as a thread-local, and is not one", "make the declarations agree")
            }
            Self::ThreadLocal => problem!("is a thread-local, and is not used as one", "make the declarations agree"),
            Self::ReadOnly => {
                problem!("has its address in a read-only segment, which dyld cannot fix up", "move that to __DATA")
            }
        }
    }
}
