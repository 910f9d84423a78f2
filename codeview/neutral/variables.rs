//! Parameters and locals: an `S_LOCAL`, and then a *def range* for each stretch of code in which it has a place.
//!
//! A def range names a register, or memory at an offset from one, for the whole variable or for one of its members.

use std::cell::OnceCell;
use std::ops::Range;

use super::output::Output;
use super::places::{Base, Place, Places};
use super::ranges::{Ranged, extend, until_next, within};
use super::types::Types;
use crate::codeview::flags::local::{IS_GENERATED, IS_OPTIMIZED_OUT, IS_PARAMETER};
use crate::codeview::kinds::*;
use crate::codeview::record::Put;
use crate::codeview::registers;
use crate::model::object::Object;
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::register::Machine;
use crate::model::object::rule::{CfaRow, Column};
use crate::model::object::scope::Variable;
use crate::model::object::storage::{Held, Piece};
use crate::model::object::symbol::Binding;

/// The most code in one def range, whose length has 16 bits.
const LONGEST_RANGE: u32 = 0xf000;

/// A member's offset has 12 bits.
const MEMBERS_END: u64 = 1 << 12;

/// A variable, and where it is in each part of its function's code.
pub struct Local<'a> {
    pub variable: &'a Variable,
    stays: Ranged<&'a Held>,
}

impl<'a> Local<'a> {
    /// A scope's variables, with the parameters first. Where stays overlap, the value is in both, and one is enough.
    pub fn all(variables: &'a [Variable]) -> Vec<Self> {
        let local = |variable: &'a Variable| {
            let stays = variable.locations.iter().map(|stay| (stay.start..stay.end, &stay.location));
            let mut stays: Vec<_> = stays.chain(variable.location.iter().map(|held| (0..u32::MAX, held))).collect();
            stays.sort_by_key(|(code, _)| code.start);
            let mut end = 0;
            stays.retain_mut(|(code, _)| {
                (code.start, end) = (code.start.max(end), code.end.max(end));
                code.start < code.end
            });
            Self { variable, stays }
        };
        let mut all: Vec<_> = variables.iter().filter(|it| it.parameter || !it.name.is_empty()).map(local).collect();
        all.sort_by_key(|local| !local.variable.parameter);
        all
    }
}

/// What a def range says, with a register's number.
#[derive(Clone, Copy, PartialEq)]
struct Def {
    register: u16,
    /// From the register, for a value in memory.
    offset: Option<i32>,
    /// The offset in the variable of the member that is there.
    member: Option<u16>,
}

/// The function or the part of one whose variables are being written.
pub struct Procedure<'a, 'p> {
    pub object: &'a Object,
    pub symbol: SymbolId,
    /// Its code, among the offsets of the whole function.
    pub code: Range<u32>,
    pub places: Places<'a>,
    pub find_cfa: &'p dyn Fn(SymbolId) -> Vec<CfaRow>,
    pub cfa: OnceCell<Cfa>,
}

/// Where the CFA lies throughout a procedure.
pub struct Cfa {
    rows: Ranged<Option<(Column, i64)>>,
    /// The furthest that it ever lies above the stack pointer.
    depth: i64,
}

impl Procedure<'_, '_> {
    /// Writes a variable whose scope has this code here. A constant and a static have no range of code, so they are
    /// stated only if they `own` their name in the scope that is open.
    pub fn local(&self, local: &Local<'_>, code: &[Range<u32>], own: bool, types: &mut Types<'_>, out: &mut Output) {
        let Variable { ref name, ty, parameter, artificial, .. } = *local.variable;
        let size = self.object.layouts.get(ty).size().unwrap_or(0);
        let stays = code.iter().flat_map(|range| within(&local.stays, range));
        let stays: Vec<_> = stays.map(|(code, &held)| (code, held, self.places.place(held, size))).collect();
        let bytes_in = |test: &dyn Fn(Option<Place>) -> bool| {
            stays.iter().filter(|stay| test(stay.2)).map(|stay| stay.0.len()).sum::<usize>()
        };
        let first = stays.first().and_then(|stay| stay.2).filter(|_| own && !parameter);
        let lasts = |&first: &Place| bytes_in(&|it| it == Some(first)) == code.iter().map(|it| it.len()).sum::<usize>();
        if first.filter(lasts).is_some_and(|place| fixed(name, ty, place, Binding::Local, types, out)) {
            return;
        }
        // Only a reference can be found through a pointer in memory, so the variable becomes one if that shows more.
        let as_value = bytes_in(&|it| matches!(it, Some(Place::Register(_) | Place::Memory(..))));
        let is_reference = bytes_in(&|it| it.and_then(address_of).is_some()) > as_value && types.can_refer_to(ty);
        let mut defs = Ranged::new();
        for (code, held, place) in stays {
            match (place, held) {
                (Some(place), _) if is_reference => self.define(&code, address_of(place), 8, None, &mut defs),
                (None, Held::Pieces(pieces)) if !is_reference => {
                    pieces.iter().for_each(|piece| self.piece(&code, piece, ty, types, &mut defs));
                }
                _ => self.define(&code, place, size, None, &mut defs),
            }
        }
        let ty = if is_reference { types.reference_to(ty) } else { types.complete(ty) };
        let flags =
            [(parameter, IS_PARAMETER), (artificial && !parameter, IS_GENERATED), (defs.is_empty(), IS_OPTIMIZED_OUT)];
        let flags = flags.into_iter().filter(|&(is_set, _)| is_set).map(|(_, flag)| flag).sum();
        out.record(S_LOCAL, |out| out.u32(ty).u16(flags).name(name));
        defs.into_iter().for_each(|(code, def)| self.write(code, def, out));
    }

    /// A def range has no size: it stands for the member at its offset. So only the members that lie wholly in a piece
    /// are stated, and of those in a register only the first.
    fn piece(&self, code: &Range<u32>, piece: &Piece, ty: TypeId, types: &mut Types<'_>, defs: &mut Ranged<Def>) {
        let (start, size) = (piece.bit_offset / 8, piece.bits / 8);
        let place =
            self.places.place(&piece.location, piece.bits.div_ceil(8)).filter(|_| piece.bit_offset.is_multiple_of(8));
        let (mut at, end) =
            (start, (start + if let Some(Place::Memory(..)) = place { size } else { 1 }).min(MEMBERS_END));
        while at < end {
            let member = types.scalars.at(self.object, ty, at);
            if member > 0 && at + member <= start + size {
                let own = match place {
                    Some(Place::Memory(base, offset)) => {
                        Some(Place::Memory(base, offset.wrapping_add_unsigned(at - start)))
                    }
                    _ => place,
                };
                self.define(code, own, member, Some(at as u16), defs);
            }
            at += member.max(1);
        }
    }

    fn define(&self, code: &Range<u32>, place: Option<Place>, size: u64, member: Option<u16>, defs: &mut Ranged<Def>) {
        let mut in_memory = |code: Range<u32>, base: Column, offset: i64| {
            if let (Some(register), Ok(offset)) = (self.address_register(base), i32::try_from(offset)) {
                extend(defs, code, Def { register, offset: Some(offset), member });
            }
        };
        match place {
            Some(Place::Memory(Base::Register(register), offset)) => in_memory(code.clone(), register.into(), offset),
            Some(Place::Memory(Base::StackPointer, offset)) => in_memory(code.clone(), Column::StackPointer, offset),
            Some(Place::Memory(Base::Cfa, offset)) => {
                let Cfa { rows, depth } = self.cfa();
                for (code, (base, above)) in within(rows, code).filter_map(|(code, &row)| Some((code, row?))) {
                    // In a prologue or an epilogue, the slot may not be part of the stack.
                    let offset_now = above.wrapping_add(offset);
                    if base != Column::StackPointer || offset_now >= 0 || depth.wrapping_add(offset) < 0 {
                        in_memory(code, base, offset_now);
                    }
                }
            }
            Some(Place::Register(register)) if let Some(register) = registers::number(register, size) => {
                extend(defs, code.clone(), Def { register, offset: None, member });
            }
            _ => {}
        }
    }

    fn address_register(&self, column: Column) -> Option<u16> {
        let arch = self.object.arch();
        match column.canonical(arch) {
            Column::Register(register) if Machine::of(arch).is_general(register) => registers::number(register, 8),
            Column::StackPointer => Some(registers::stack_pointer(arch)),
            _ => None,
        }
    }

    fn cfa(&self) -> &Cfa {
        self.cfa.get_or_init(|| {
            let rows = (self.find_cfa)(self.symbol);
            let depths = rows.iter().filter_map(|row| row.rule).filter(|&(base, _)| base == Column::StackPointer);
            let depth = depths.map(|(_, depth)| depth).max().unwrap_or(0);
            Cfa {
                rows: until_next(rows.iter().map(|row| (self.code.start + row.offset, row.rule)), self.code.end),
                depth,
            }
        })
    }

    /// One record can hold many ranges, with the gaps between them, but lldb misreads those.
    fn write(&self, code: Range<u32>, Def { register, offset, member }: Def, out: &mut Output) {
        let kind = match (offset, member) {
            (Some(_), _) => S_DEFRANGE_REGISTER_REL,
            (None, Some(_)) => S_DEFRANGE_SUBFIELD_REGISTER,
            (None, None) => S_DEFRANGE_REGISTER,
        };
        for start in code.clone().step_by(LONGEST_RANGE as usize) {
            out.record(kind, |out| {
                out.u16(register);
                match (offset, member) {
                    (Some(offset), _) => out.u16(member.map_or(0, |at| at << 4 | 1)).put(&offset.to_le_bytes()),
                    (None, Some(at)) => out.u16(0).u32(at.into()),
                    (None, None) => out.u16(0),
                };
                out.address(self.symbol, start - self.code.start).u16((code.end - start).min(LONGEST_RANGE) as u16)
            });
        }
    }
}

/// Where the address of a value in this place is.
fn address_of(place: Place) -> Option<Place> {
    match place {
        Place::Indirect(base, offset) => Some(Place::Memory(base, offset)),
        Place::Memory(Base::Register(register), 0) => Some(Place::Register(register)),
        _ => None,
    }
}

/// Writes a variable that is a constant or lies in a symbol. Returns false if it is neither.
pub fn fixed(name: &str, ty: TypeId, place: Place, binding: Binding, types: &mut Types<'_>, out: &mut Output) -> bool {
    match place {
        Place::Constant(value) if types.is_integral(ty) => types.constant(name, ty, value, out),
        Place::Memory(Base::Symbol(id), offset @ 0..0x8000_0000) => {
            let kind = match (types.object.symbol(id).kind.is_thread_local(), binding) {
                (true, Binding::Local) => S_LTHREAD32,
                (true, _) => S_GTHREAD32,
                (false, Binding::Local) => S_LDATA32,
                (false, _) => S_GDATA32,
            };
            out.record(kind, |out| out.u32(types.complete(ty)).address(id, offset as u32).name(name));
        }
        _ => return false,
    }
    true
}
