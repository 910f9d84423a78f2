//! A frame's rules as Windows' unwind data.
//!
//! One entry of `.pdata` describes one prologue and one body. Code with any other frame starts a new entry, a
//! *fragment*, whose codes state that frame as if a prologue had built it just before. So each fragment is as long as
//! the unwinder, going by its own reading of prologues and epilogues, still finds the stated frame at each instruction.

mod aarch64;
mod x86_64;

use std::ops::Range;

use crate::dwarf::exceptions::table_name;
use crate::dwarf::frame::flow::Function;
use crate::dwarf::frame::shape::{self, Shape};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::object::Object;
use crate::model::object::code::{Effect, Instruction};
use crate::model::object::ids::SymbolId;
use crate::model::target::Arch;

pub use self::x86_64::CHAIN_ROOT;

/// The starts of the names of Microsoft's personalities, whose data counts from the image's base. Any other is taken to
/// count from the start of the entry that the unwinder found, as GCC's do.
const COUNT_FROM_IMAGE: [&str; 3] = ["__C_specific_handler", "__CxxFrameHandler", "__GSHandlerCheck"];

pub struct Fragment {
    pub code: Range<u32>,
    /// The `.xdata` record. If `is_chained`, an entry for the function's `CHAIN_ROOT` must follow it, and otherwise any
    /// handler.
    pub data: Vec<u8>,
    pub is_chained: bool,
}

/// A function with rules.
struct Code<'a> {
    function: &'a Function<'a>,
    shapes: &'a [(u32, Shape)],
    instructions: Vec<(u32, Instruction, &'a Shape)>,
    /// How many bytes the fragments cover.
    size: u32,
    /// Whether any call may need the personality. With a table of its own the producer knows which do: GCC puts a `nop`
    /// between a call and an epilogue only if the call has a landing pad.
    calls_may_land: bool,
}

/// The fragments of a function that has rules, which cover `size` bytes.
pub fn fragments(object: &Object, id: SymbolId, size: u64) -> Result<Vec<Fragment>> {
    let Some(function) = Function::new(object, id) else { return Ok(Vec::new()) };
    let symbol = object.symbol(id);
    let counts_from_entry = symbol.handler.is_some_and(|handler| {
        let name = &object.symbol(handler.personality).name;
        handler.data.is_some() && !COUNT_FROM_IMAGE.iter().any(|start| name.starts_with(start))
    });
    let table = symbol.handler.and_then(|handler| handler.data).map(|data| &object.symbol(data).name);
    let has_own_table = counts_from_entry && table.is_some_and(|name| *name != table_name(&symbol.name));
    divide(&function, size as u32, counts_from_entry, has_own_table).map_err(|problem| {
        let name = symbol.name.escape_debug();
        Error::unsupported(problem.after("Windows cannot state its frame: ").at(format_args!("function {name}")))
    })
}

fn divide(
    function: &Function<'_>,
    size: u32,
    counts_from_entry: bool,
    has_own_table: bool,
) -> Result<Vec<Fragment>, Problem> {
    let frame = function.frame;
    if frame.is_signal() {
        return Err("it is a signal frame".into());
    } else if function.has_handler && frame.pushes_arguments() {
        return Err("its landing pads need pushed arguments to be dropped".into());
    }
    let shapes = shape::from_rules(function.arch, frame.rows())?;
    let instructions = shape::instructions(function.arch, function.code, &shapes);
    let code =
        Code { function, shapes: &shapes, instructions, size, calls_may_land: function.has_handler && !has_own_table };
    let stray_call = |fragments: &[Fragment]| {
        let later = code.instructions.iter().filter(|it| fragments.get(1).is_some_and(|next| it.0 >= next.code.start));
        later.filter(|it| counts_from_entry && it.1.effect == Effect::Call).map(|it| it.0).next()
    };
    let fragments = match function.arch {
        Arch::X86_64 => match x86_64::fragments(&code, true)? {
            guarded if stray_call(&guarded).is_none() => guarded,
            _ => x86_64::fragments(&code, false)?,
        },
        Arch::Aarch64 | Arch::Arm64ec => aarch64::fragments(&code)?,
        Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv => return Err("it has no such processor".into()),
    };
    match stray_call(&fragments) {
        Some(offset) => Err(problem!(
            "the call at offset {offset} needs an entry of its own, from which the personality would misread its data",
            "give all calls one frame and put them before code with any other, or split the function"
        )),
        None => Ok(fragments),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dwarf::frame::shape::shape_at;
    use crate::dwarf::frame::windows::read::covered;
    use crate::model::object::register::Machine;
    use crate::model::testing::seeded;
    use crate::{Column, Definition, Frame, Register, Rule};

    /// Each row gives a depth in 16s, whether a frame register is set, and which of three registers are saved.
    fn frame(arch: Arch, rows: &[(i32, bool, u8)]) -> Frame {
        let [base, first] = if arch == Arch::X86_64 { [5, 12] } else { [29, 19] };
        rows.iter().zip((0..).step_by(4)).fold(Frame::new(), |frame, (&(depth, has_base, saved), offset)| {
            let depth = (16 * depth).max(Machine::of(arch).call_depth.into());
            let cfa = match has_base {
                true => Rule::cfa(Register::general(arch, base), 16),
                false => Rule::cfa(Column::StackPointer, depth),
            };
            let saves = (0..3).map(|index| {
                let (register, offset) = (Register::general(arch, first + index), -32 + 8 * i32::from(index));
                let is_saved = saved >> index & 1 == 1 && offset >= -depth;
                if is_saved { Rule::saved(register, offset) } else { Rule::restored(register) }
            });
            frame.rules(offset, saves.chain([cfa]))
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_rules_come_back_from_their_fragments(
            is_x86: bool,
            rows in prop::collection::vec((prop_oneof![0..4, 0..4, 30..5000], prop::bool::weighted(0.2), 0..8_u8), 1..24),
        ) {
            let (arch, target) = if is_x86 { (Arch::X86_64, "windows-x86_64") } else { (Arch::Aarch64, "windows-aarch64") };
            let nop = if is_x86 { [0x90; 4] } else { 0xd503_201f_u32.to_le_bytes() };
            let (mut object, frame) = (Object::new(target.parse().unwrap()), frame(arch, &rows));
            let stated = shape::from_rules(arch, frame.rows()).unwrap();
            let id = object.define(Definition::function("run", nop.repeat(rows.len())).frame(frame)).unwrap();
            let mut next = 0;
            for Fragment { code, data, .. } in fragments(&object, id, 4 * rows.len() as u64).unwrap() {
                // The record follows the root, at 0, and the chain's entry is all zeros.
                let memory = [&CHAIN_ROOT[0][..], &data, &[0; 12]].concat();
                let entry = if is_x86 { vec![code.start, code.end, 4] } else { vec![code.start, 4] };
                let entry: Vec<_> = entry.into_iter().flat_map(u32::to_le_bytes).collect();
                let read = covered(arch, &entry, &|address| &memory[address as usize..]).unwrap();
                prop_assert_eq!((code.start, read.size), (next, code.len() as u32));
                for offset in code.clone().step_by(4) {
                    let (found, wanted) = (shape_at(&read.shapes, offset - code.start), shape_at(&stated, offset));
                    prop_assert_eq!(&found.saved, &wanted.saved);
                    // ARM64's epilogues count from the stack pointer, even while x29 is set.
                    prop_assert!(found.cfa() == wanted.cfa() || !is_x86 && found.base.is_none() && wanted.base.is_some());
                }
                next = code.end;
            }
            prop_assert_eq!(next as usize, 4 * rows.len());
        }
    }
}
