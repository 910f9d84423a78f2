//! The symbols that have a name or a place.

use super::{Database, Module};
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;
use crate::codeview::record::{Record, records};

/// A section's number, from 1, and an offset in it.
pub type Place = (u16, u32);

#[derive(Default)]
pub struct Symbol {
    pub kind: u16,
    /// How many scopes lie around it.
    pub depth: usize,
    pub name: String,
    pub place: Option<Place>,
    pub size: Option<u32>,
    pub ty: Option<u32>,
    pub detail: Detail,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    None,
    /// An `S_LOCAL` that is a parameter.
    Parameter,
    /// The `CV_CFL_LANG` of an `S_COMPILE3`, whose name is the compiler's.
    Language(u8),
    /// The id of the function that an `S_INLINESITE` calls.
    Inlinee(u32),
    /// Where an `S_TRAMPOLINE` jumps to.
    Target(Place),
}

impl Database<'_> {
    /// Calls `visit` with each of the globals and the publics.
    pub fn each_global(&self, visit: impl FnMut(Symbol) -> Reading<()>) -> Reading<()> {
        each(&self.globals, 0, visit).map_err(|problem| problem.after("the globals: "))
    }
}

impl Module<'_> {
    pub fn each_symbol(&self, visit: impl FnMut(Symbol) -> Reading<()>) -> Reading<()> {
        each(&self.stream[..self.symbols_end], 4, visit).map_err(|problem| self.blame(problem))
    }
}

fn each(bytes: &[u8], start: usize, mut visit: impl FnMut(Symbol) -> Reading<()>) -> Reading<()> {
    let mut depth = 0_usize;
    for record in records(bytes, start) {
        let record = record.map_err(|at| format!("the symbol record at {at:#x} is cut short"))?;
        let outcome = read(record).and_then(|it| it.map_or(Ok(()), |symbol| visit(Symbol { depth, ..symbol })));
        outcome.map_err(|problem| problem.after(format_args!("the symbol record at {:#x}: ", record.offset)))?;
        depth = (depth + usize::from(opens_scope(record.kind))).saturating_sub(closes_scope(record.kind).into());
    }
    Ok(())
}

fn place(fields: &mut Fields<'_>) -> Reading<Option<Place>> {
    let offset = fields.u32()?;
    Ok(Some((fields.u16()?, offset)))
}

fn read(record: Record<'_>) -> Reading<Option<Symbol>> {
    let (fields, mut it) = (&mut Fields::of(record), Symbol { kind: record.kind, ..Symbol::default() });
    // Each arm gives how many bytes it leaves before the name.
    let unread = match record.kind {
        kind if is_procedure(kind) => {
            (it.size, it.ty) = (Some(fields.skip(12)?.u32()?), Some(fields.skip(8)?.u32()?));
            it.place = place(fields)?;
            1
        }
        S_GDATA32 | S_LDATA32 | S_GTHREAD32 | S_LTHREAD32 => {
            (it.ty, it.place) = (Some(fields.u32()?), place(fields)?);
            0
        }
        S_PUB32 => {
            it.place = place(fields.skip(4)?)?;
            0
        }
        S_LABEL32 => {
            it.place = place(fields)?;
            1
        }
        S_BLOCK32 => {
            (it.size, it.place) = (Some(fields.skip(8)?.u32()?), place(fields)?);
            0
        }
        S_THUNK32 => {
            (it.place, it.size) = (place(fields.skip(12)?)?, Some(fields.u16()?.into()));
            1
        }
        S_LOCAL => {
            it.ty = Some(fields.u32()?);
            it.detail = if fields.u16()? & 1 == 0 { Detail::None } else { Detail::Parameter };
            0
        }
        S_UDT | S_CONSTANT | S_REGISTER | S_BPREL32 | S_REGREL32 => {
            it.ty = Some(fields.skip(if matches!(record.kind, S_BPREL32 | S_REGREL32) { 4 } else { 0 })?.u32()?);
            if record.kind == S_CONSTANT {
                fields.number()?;
            }
            if matches!(record.kind, S_REGISTER | S_REGREL32) { 2 } else { 0 }
        }
        S_COMPILE3 => {
            it.detail = Detail::Language(fields.u8()?);
            21
        }
        S_INLINESITE | S_INLINESITE2 => {
            return Ok(Some(Symbol { detail: Detail::Inlinee(fields.skip(8)?.u32()?), ..it }));
        }
        S_TRAMPOLINE => {
            let (size, from, to) = (fields.skip(2)?.u16()?, fields.u32()?, fields.u32()?);
            (it.size, it.place) = (Some(size.into()), Some((fields.u16()?, from)));
            return Ok(Some(Symbol { detail: Detail::Target((fields.u16()?, to)), ..it }));
        }
        _ => return Ok(None),
    };
    Ok(Some(Symbol { name: fields.skip(unread)?.name()?, ..it }))
}
