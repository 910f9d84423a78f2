//! Tells whether a function takes its arguments as C does, where its compiler does not say.
//!
//! GCC does not describe `ms_abi` or `sysv_abi`, and rustc describes no convention at all. On x86-64, where the
//! parameters arrive is compared with where System V (its psABI's 3.2.3) and Windows would put them. Rust's own
//! convention matches the platform's for scalars, and is unstable for anything else.

use gimli::constants as dw;

use super::arrivals::{Arrival, MOST_IN_REGISTERS};
use super::prologue::{Origin, XMM0};
use crate::model::c_types::{CType, CTypes, Class, Convention, Function, Processor, Ty};

/// The DWARF numbers of each convention's argument registers, in the order in which arguments take them.
const SYSTEM_V: [u16; 6] = [5, 4, 1, 2, 8, 9];
const WINDOWS: [u16; 4] = [2, 1, 8, 9];
const VECTORS: std::ops::Range<u16> = XMM0..XMM0 + 8;

/// clang's numbers for `ms_abi` and `sysv_abi`.
const DW_CC_LLVM_WIN64: u8 = 0xc1;
const DW_CC_LLVM_SYSTEM_V: u8 = 0xc2;
/// DWARF has no number for Rust's conventions.
pub const RUST: Convention = Convention::Other(dw::DW_CC_nocall.0);

/// The limit on the parts visited in one argument's type. Damaged DWARF could make the walk endless.
const MOST_PARTS: usize = 256;

/// The convention that a function's types and `arrivals` point to, or `Unstated` if they do not settle it.
pub fn judge(types: &CTypes, function: &Function, is_rust: bool, arrivals: &[Arrival]) -> Convention {
    let Some(shapes) = function.types().map(|ty| Shape::of(types, ty)).collect::<Option<Vec<_>>>() else {
        return Convention::Unstated;
    };
    let (result, parameters, is_windows) = (&shapes[0], &shapes[1..], types.model.is_windows);
    match types.model.processor {
        Processor::X86_64 => {}
        Processor::Other if !shapes.iter().any(|shape| shape.is_aggregate) => return Convention::C,
        _ => return Convention::Unstated,
    }
    let (mut own, mut other) = (system_v(result, parameters), windows(result, parameters));
    if is_windows {
        std::mem::swap(&mut own, &mut other);
    }
    // Whether some parameter arrives where the convention `one` puts it, and the convention `not` does not.
    let bears_out = |one: &[Arrival], not: &[Arrival]| {
        let mut each = arrivals.iter().zip(one.iter().zip(not));
        each.any(|(seen, (one, not))| seen.iter().any(|it| it.0 == 0 && one.contains(it) && !not.contains(it)))
    };
    let is_own = bears_out(&own, &other);
    let are_alike = !result.is_aggregate && own.iter().zip(&other).all(|(own, other)| own.first() == other.first());
    if !is_own && bears_out(&other, &own) {
        Convention::Other(if is_windows { DW_CC_LLVM_SYSTEM_V } else { DW_CC_LLVM_WIN64 })
    } else if is_rust && shapes.iter().any(|shape| shape.is_aggregate) {
        match rust_or_c(&shapes, &own, arrivals, is_windows) {
            Convention::C if !is_own && !parameters.is_empty() && own != other => Convention::Unstated,
            verdict => verdict,
        }
    } else if is_own || are_alike || parameters.is_empty() {
        Convention::C
    } else {
        Convention::Unstated
    }
}

/// Tells Rust's convention from C's, for a function that takes or returns an aggregate. `shapes[0]` is the result's.
fn rust_or_c(shapes: &[Shape], expected: &[Arrival], arrivals: &[Arrival], is_windows: bool) -> Convention {
    let first = shapes.iter().position(|shape| shape.is_aggregate).unwrap_or(0).saturating_sub(1);
    let is_on_stack = |arrival: &Arrival| matches!(arrival.first(), Some((0, Origin::Stack(_))));
    let mut is_c = false;
    for ((shape, expected), seen) in shapes[1..].iter().zip(expected).zip(arrivals).skip(first) {
        let is_astray = |it: &(u64, Origin)| match it.1 {
            _ if it.0 >= shape.size || expected.contains(it) => false,
            Origin::BehindStack(_) => true,
            Origin::Stack(_) => !is_on_stack(expected),
            Origin::Register(number) | Origin::Behind(number) => {
                SYSTEM_V.contains(&number) || VECTORS.contains(&number)
            }
        };
        if seen.iter().any(is_astray) {
            return RUST;
        }
        // Rust's own convention never copies an aggregate to the stack.
        is_c |= !is_windows && shape.is_aggregate && is_on_stack(expected) && is_on_stack(seen);
    }
    let is_alike = |(index, shape): (usize, &Shape)| match &shape.leaves[..] {
        _ if !shape.is_aggregate => true,
        _ if shape.size > MOST_IN_REGISTERS => index == 0 || is_windows,
        [only] => only.size <= 8 && !(is_windows && only.bank == Bank::Vector),
        // A pair of 8-byte scalars takes two registers in both Rust's convention and System V's.
        [a, b] => !is_windows && [a, b].iter().all(|leaf| leaf.size == 8) && a.offset != b.offset,
        _ => false,
    };
    if is_c || shapes.iter().enumerate().all(is_alike) { Convention::C } else { Convention::Unstated }
}

/// Where System V's convention puts each parameter.
fn system_v(result: &Shape, parameters: &[Shape]) -> Vec<Arrival> {
    let is_x87 = |shape: &Shape| shape.leaves.iter().any(|leaf| leaf.bank == Bank::X87);
    let is_returned_in_memory = result.is_aggregate && result.eightbytes().is_none() && !is_x87(result);
    let (mut general, mut vectors, mut stack) = (SYSTEM_V.iter().skip(is_returned_in_memory.into()), VECTORS, 0_u64);
    let place = |shape: &Shape| {
        let (mut more_general, mut more_vectors) = (general.clone(), vectors.clone());
        let register = |(offset, bank)| {
            let number = if bank == Bank::General { *more_general.next()? } else { more_vectors.next()? };
            Some((offset, Origin::Register(number)))
        };
        if let Some(registers) = shape.eightbytes().and_then(|all| all.into_iter().map(register).collect()) {
            (general, vectors) = (more_general, more_vectors);
            return registers;
        }
        let at = stack.next_multiple_of(if is_x87(shape) { 16 } else { 8 });
        stack = at + shape.size.min(u32::MAX.into());
        vec![(0, Origin::Stack(at as i64))]
    };
    parameters.iter().map(place).collect()
}

/// Where Windows' convention puts each parameter.
fn windows(result: &Shape, parameters: &[Shape]) -> Vec<Arrival> {
    let is_indirect = |shape: &Shape| !matches!(shape.size, 0 | 1 | 2 | 4 | 8);
    let place = |(shape, position): (&Shape, usize)| {
        let is_float = !shape.is_aggregate && matches!(shape.leaves[..], [Leaf { bank: Bank::Vector, .. }]);
        let register = WINDOWS.get(position).map(|&number| match is_indirect(shape) {
            true => Origin::Behind(number),
            false => Origin::Register(if is_float { XMM0 + position as u16 } else { number }),
        });
        // The caller reserves a stack slot (the home space) even for an argument that it passes in a register.
        let room = if is_indirect(shape) { Origin::BehindStack } else { Origin::Stack };
        register.into_iter().chain([room(8 * position as i64)]).map(|origin| (0, origin)).collect()
    };
    parameters.iter().zip(is_indirect(result).into()..).map(place).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bank {
    General,
    Vector,
    X87,
}

/// A scalar within an argument.
struct Leaf {
    offset: u64,
    size: u64,
    bank: Bank,
}

/// What decides how a type is passed.
struct Shape {
    size: u64,
    is_aggregate: bool,
    /// The type's scalars. Empty if the type is too large for registers.
    leaves: Vec<Leaf>,
}

impl Shape {
    fn of(types: &CTypes, ty: Ty) -> Option<Self> {
        let is_aggregate = matches!(types[types.resolve(ty)], CType::Record(_));
        let mut shape = Self { size: size_of(types, ty)?, is_aggregate, leaves: Vec::new() };
        let mut waiting = Vec::from_iter((shape.size <= MOST_IN_REGISTERS).then_some((0, ty)));
        for _ in 0..MOST_PARTS {
            let Some((offset, ty)) = waiting.pop() else { return Some(shape) };
            let size = size_of(types, ty)?;
            let (bank, count) = match &types[types.resolve(ty)] {
                CType::Record(record) if record.members.len() < MOST_PARTS => {
                    for member in &record.members {
                        let offset = offset + (member.offset / 8).min(MOST_IN_REGISTERS);
                        match member.width {
                            Some(_) => shape.leaves.push(Leaf { offset, size: 1, bank: Bank::General }),
                            None => waiting.push((offset, member.ty)),
                        }
                    }
                    continue;
                }
                CType::Array(of, count) => {
                    let step = size_of(types, *of)?.min(MOST_IN_REGISTERS);
                    waiting.extend((0..count.unwrap_or(0).min(MOST_IN_REGISTERS)).map(|at| (offset + at * step, *of)));
                    continue;
                }
                CType::Record(_) => return None,
                CType::Scalar(scalar) if scalar.spelling == "long double" && size > 8 => (Bank::X87, 1),
                CType::Scalar(scalar) if scalar.class == Class::Complex => (Bank::Vector, 2),
                CType::Scalar(scalar) if !scalar.is_integer() => (Bank::Vector, 1),
                _ => (Bank::General, size.div_ceil(8)),
            };
            let leaf = |at: u64| Leaf { offset: offset + at * size / count, size: size / count, bank };
            shape.leaves.extend((0..count).map(leaf));
        }
        None
    }

    /// The offset and register bank of each eightbyte that System V passes in a register. `None` for a type in memory.
    fn eightbytes(&self) -> Option<Vec<(u64, Bank)>> {
        let fits = |leaf: &Leaf| leaf.bank != Bank::X87 && leaf.offset.is_multiple_of(leaf.size);
        let bank = |start: u64| {
            let banks = self.leaves.iter().filter(|leaf| (start..start + 8).contains(&leaf.offset));
            Some((start, banks.map(|leaf| leaf.bank).min_by_key(|&bank| bank != Bank::General)?))
        };
        (self.size <= MOST_IN_REGISTERS && self.leaves.iter().all(fits))
            .then(|| [0, 8].into_iter().filter_map(bank).collect())
    }
}

pub fn size_of(types: &CTypes, ty: Ty) -> Option<u64> {
    match &types[types.resolve(ty)] {
        CType::Void => Some(0),
        CType::Scalar(scalar) => Some(scalar.size),
        CType::Enum(enumeration) => Some(enumeration.base.size),
        CType::Pointer(_) => Some(types.model.pointer),
        CType::Foreign(kind, _) if kind.ends_with("reference") => Some(types.model.pointer),
        CType::Record(record) => record.size,
        CType::Array(of, count) => size_of(types, *of)?.checked_mul(count.unwrap_or(0)),
        _ => None,
    }
}
