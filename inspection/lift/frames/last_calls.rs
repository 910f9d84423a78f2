//! Calls that never return, in x86-64 code that moves to Windows.
//!
//! Windows finds a caller's frame by the return address, so its compilers put a trap after such a call. Others go
//! straight on with the next function, or with code that has another frame. No byte can be inserted there, so the call
//! becomes a jump to a *stub*: a function with the same frame, which holds the call and the trap.

use foldhash::HashSet;

use super::found::{Found, frame_of};
use crate::dwarf::frame::shape::{self, Shape, shape_at};
use crate::inspection::lift::native::Lifter;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::code::Effect;
use crate::model::object::definition::Definition;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::{Reloc, Relocation};
use crate::model::object::source::{Line, Lines};
use crate::model::object::symbol::{Binding, Place, SymbolKind};
use crate::model::target::Arch;

const CALL: u8 = 0xe8;
const CALL_THROUGH_MEMORY: [u8; 2] = [0xff, 0x15];
const JUMP: u8 = 0xe9;
const NOP: u8 = 0x90;
const TRAP: u8 = 0xcc;

/// A call that has moved out of a function.
pub struct Stub {
    id: SymbolId,
    function: SymbolId,
    offset: u32,
}

/// Each section's relocations must be in order, and stay so.
pub fn move_out(lifter: &mut Lifter<'_>, functions: &[(SymbolId, Found)]) -> Result<Vec<Stub>> {
    let places = lifter.object.symbols.iter().filter_map(|symbol| symbol.place).filter(|place| place.size != 0);
    let starts: HashSet<_> = places.map(|place| (place.section, place.offset)).collect();
    let mut stubs = Vec::new();
    for (id, found) in functions.iter().filter(|(_, found)| found.body.is_none()) {
        let (Some(place), Ok(frame)) = (lifter.object.symbol(*id).place, &found.frame) else { continue };
        let Ok(shapes) = shape::from_rules(Arch::X86_64, frame.rows()) else { continue };
        let code = &lifter.object.sections[place.section].bytes[place.offset as usize..][..place.size as usize];
        let is_followed = starts.contains(&(place.section, place.offset + place.size));
        for (offset, instruction, shape) in shape::instructions(Arch::X86_64, code, &shapes) {
            let end = offset + instruction.size;
            let misleads =
                if u64::from(end) == place.size { is_followed } else { shape_at(&shapes, end).cfa() != shape.cfa() };
            if instruction.effect == Effect::Call && misleads {
                let call = Place { offset: place.offset + u64::from(offset), size: instruction.size.into(), ..place };
                let stub = stub(lifter, *id, call, found.address + u64::from(end), shape)?;
                stubs.extend(stub.map(|stub| Stub { id: stub, function: *id, offset }));
            }
        }
    }
    Ok(stubs)
}

/// Moves the call whose return address is `next`. Any but a call by name is left, for lowering to refuse.
fn stub(
    lifter: &mut Lifter<'_>,
    function: SymbolId,
    call: Place,
    next: u64,
    shape: &Shape,
) -> Result<Option<SymbolId>> {
    let (section, bytes) =
        (&lifter.object.sections[call.section], call.offset as usize..(call.offset + call.size) as usize);
    let code = section.bytes[bytes.clone()].to_vec();
    let Some((opcode, &distance)) = code.split_last_chunk::<4>() else { return Ok(None) };
    let (field, leader) = (bytes.end as u32 - 4, section.comdat);
    let index = section.relocations.binary_search_by_key(&field, |each| each.offset);
    let (kind, callee, addend) = match (index.map(|index| &section.relocations[index]), opcode) {
        (Ok(each), _) if opcode == [CALL] || opcode == CALL_THROUGH_MEMORY => (each.kind, each.symbol, each.addend),
        // A call to the next instruction only pushes its address.
        (Err(_), [CALL]) if distance != [0; 4] => {
            let address = next.wrapping_add_signed(i32::from_le_bytes(distance).into());
            (Reloc::Call, lifter.symbol(address, SymbolKind::Function)?, 0)
        }
        _ => return Ok(None),
    };
    let name = format!("{}.call", lifter.object.symbol(function).name);
    let definition = Definition::function(lifter.fresh_name(&name), [opcode, &[0; 4], &[TRAP]].concat())
        .relocation(opcode.len() as u32, kind, callee, addend)
        .frame(frame_of(Arch::X86_64, &[(0, shape.clone())]))
        .binding(Binding::Local);
    let stub = lifter.object.define(leader.into_iter().fold(definition, Definition::comdat_with))?;

    let section = &mut lifter.object.sections[call.section];
    section.bytes[bytes].copy_from_slice(&[NOP, JUMP, 0, 0, 0, 0][6 - code.len()..]);
    let jump = Relocation { offset: field, kind: Reloc::Call, symbol: stub, addend: 0 };
    match index {
        Ok(index) => section.relocations[index] = jump,
        Err(index) => section.relocations.insert(index, jump),
    }
    Ok(Some(stub))
}

impl Stub {
    /// Gives the stub its call's line, once functions have theirs.
    pub fn take_line(&self, object: &mut Object) {
        let lists = object.symbol(self.function).lines.iter();
        let rows = lists.flat_map(|lines| lines.rows.iter().map(move |row| (&lines.file, row)));
        let last = rows.filter(|(_, row)| row.offset <= self.offset).max_by_key(|(_, row)| row.offset);
        let lines = last.map(|(file, &row)| Lines { file: file.clone(), rows: vec![Line { offset: 0, ..row }] });
        object.symbol_mut(self.id).lines.extend(lines);
    }
}
