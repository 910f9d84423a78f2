//! How each reference reaches its symbol. The scan and the write both ask here, so they cannot disagree.

use crate::lowering::macho::read::atoms::Atom;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Relocation};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::symbols::program::Program;
use crate::model::error::Problem;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The field is filled in from the symbol's address.
    Direct,
    /// The instruction that would have read a GOT entry is rewritten to compute the symbol's address.
    Relax,
    /// The field leads to the symbol's GOT entry.
    Got,
    /// A call goes through a stub, Mach-O's PLT entry.
    Stub,
    /// A pointer that dyld slides or binds: Mach-O's dynamic relocation.
    Fixup,
    /// A constructor's or destructor's pointer, which dyld rebases and never binds. It leads to the image's own copy of
    /// the function, or else to a stub.
    Hook,
    /// In a thread-local's descriptor, the variable's offset in each thread's block.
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
pub fn decide(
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
        // Only the object that defines a descriptor may take its address. In another object that is a wrong
        // declaration.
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
        let (via_got, agree) = ("load its address from the GOT", "make the declarations agree");
        let (problem, way_out) = match self {
            Self::Undefined => return "is undefined".into(),
            Self::Imported => ("lies in another image, so this reference cannot reach it", via_got),
            Self::Fixed => ("has a fixed address, and this code may lie anywhere", via_got),
            Self::Offset => {
                ("is reached through a stub, so no branch can lead into its middle", "branch through a register")
            }
            Self::Distance => {
                ("is at no fixed distance from here, since only one of the two moves with the image", "use a pointer")
            }
            Self::Sliding => ("may lie anywhere, so its address does not fit 32 bits", "use a pointer of 64"),
            Self::NotThreadLocal => ("is used as a thread-local, and is not one", agree),
            Self::ThreadLocal => ("is a thread-local, and is not used as one", agree),
            Self::ReadOnly => {
                ("has its address in a read-only segment, which dyld cannot fix up", "move that to __DATA")
            }
        };
        Problem::new(problem, way_out)
    }
}
