//! Where an x86-64 function finds its parameters as it is entered, so far as its DWARF and its prologue show.

use foldhash::HashMap;
use gimli::constants as dw;
use gimli::{AttributeValue, Expression, Operation};

use super::fault::Reading;
use super::prologue::{Origin, RBP, RSP, State, Value};
use super::units::{At, Die, Units};
use crate::dwarf::read::Slice;

/// The size in bytes of the largest argument that is passed in registers.
pub const MOST_IN_REGISTERS: u64 = 16;
/// The limit on the operations read from one expression, and on the entries read from one location list.
const MOST_OPERATIONS: usize = 16;

/// Where one parameter arrives: for each known piece, its offset in the parameter and where the caller put it.
pub type Arrival = Vec<(u64, Origin)>;

/// Where each parameter that the source declares arrives. `code` starts at `entry`.
pub fn arrivals(units: &Units<'_, '_>, function: At, source: At, entry: u64, code: &[u8]) -> Reading<Vec<Arrival>> {
    let mut indexes = HashMap::default();
    units.each_child(source, |child| {
        if child.entry.tag == dw::DW_TAG_formal_parameter {
            indexes.insert(child.at, indexes.len());
        }
        Ok(())
    })?;
    let state = State::after_prologue(code);
    let base = match operations(&units.die(function)?, dw::DW_AT_frame_base, entry)[..] {
        [Operation::CallFrameCFA] => Value::Frame(0),
        [Operation::Register { register }] => state.register(register.0),
        _ => Value::Unknown,
    };
    let (frame, mut all) = (Frame { state, base }, vec![Arrival::new(); indexes.len()]);
    units.each_child(function, |child| {
        if child.entry.tag == dw::DW_TAG_formal_parameter
            && let Some(&index) = units.lineage(child.at)?.iter().find_map(|die| indexes.get(&die.at))
        {
            all[index] = frame.arrival(&operations(child, dw::DW_AT_location, entry));
        }
        Ok(())
    })?;
    Ok(all)
}

/// The operations of an attribute's location expression at `address`. An unreadable expression gives none, and no
/// error.
fn operations<'a>(die: &Die<'_, 'a>, attribute: dw::DwAt, address: u64) -> Vec<Operation<Slice<'a>>> {
    let expression = die.value(attribute).and_then(|location| match location {
        AttributeValue::Exprloc(expression) => Some(expression),
        AttributeValue::Block(bytes) => Some(Expression(bytes)),
        list => {
            let mut entries = die.unit.attr_locations(list).ok()??.map_while(Result::ok).take(MOST_OPERATIONS);
            entries.find(|entry| entry.range.begin == address).map(|entry| entry.data)
        }
    });
    let all = expression.into_iter().flat_map(|expression| expression.operations(die.unit.encoding()));
    all.map_while(Result::ok).take(MOST_OPERATIONS).collect()
}

/// The registers and stack slots after the prologue, and the value of `DW_AT_frame_base`.
struct Frame {
    state: State,
    base: Value,
}

impl Frame {
    fn arrival(&self, location: &[Operation<Slice<'_>>]) -> Arrival {
        let (mut arrival, mut start) = (Arrival::new(), 0);
        for piece in location.split_inclusive(|operation| matches!(operation, Operation::Piece { .. })) {
            let (place, size) = match piece {
                [place @ .., Operation::Piece { size_in_bits, .. }] => (place, size_in_bits / 8),
                whole => (whole, MOST_IN_REGISTERS),
            };
            let address = match place {
                [Operation::Register { register }] => {
                    arrival.push((start, Origin::Register(register.0)));
                    Value::Unknown
                }
                [memory] => self.address(memory),
                [pointer, Operation::Deref { .. }] => self.state.load(self.address(pointer)),
                _ => Value::Unknown,
            };
            for offset in 0..size.min(MOST_IN_REGISTERS) {
                match self.state.load(address.plus(offset as i64)) {
                    Value::Argument(Origin::Stack(_)) if start + offset != 0 => {}
                    Value::Argument(origin) => arrival.push((start + offset, origin)),
                    _ => {}
                }
            }
            start += size.min(MOST_IN_REGISTERS);
        }
        arrival
    }

    fn address(&self, operation: &Operation<Slice<'_>>) -> Value {
        match *operation {
            Operation::FrameOffset { offset } => self.base.plus(offset),
            Operation::RegisterOffset { register, offset, .. } => match register.0 {
                RBP | RSP => self.state.register(register.0).plus(offset),
                other => Value::Argument(Origin::Register(other)).plus(offset),
            },
            _ => Value::Unknown,
        }
    }
}
