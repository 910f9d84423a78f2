//! A frame's rules as Windows' unwind data.
//!
//! One entry of `.pdata` describes one prologue and one body. Code with any other frame starts a new entry, a
//! *fragment*, whose codes state that frame as if a prologue had built it just before. So each fragment is as long as
//! the unwinder, going by its own reading of prologues and epilogues, still finds the stated frame at each instruction.

mod aarch64;
mod x86_64;

use std::ops::Range;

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
}

/// The fragments of a function that has rules, which cover `size` bytes.
pub fn fragments(object: &Object, id: SymbolId, size: u64) -> Result<Vec<Fragment>> {
    let Some(function) = Function::new(object, id) else { return Ok(Vec::new()) };
    let symbol = object.symbol(id);
    let counts_from_entry = symbol.handler.is_some_and(|handler| {
        let name = &object.symbol(handler.personality).name;
        handler.data.is_some() && !COUNT_FROM_IMAGE.iter().any(|start| name.starts_with(start))
    });
    divide(&function, size as u32, counts_from_entry).map_err(|problem| {
        let name = symbol.name.escape_debug();
        Error::unsupported(problem.after("Windows cannot state its frame: ").at(format_args!("function {name}")))
    })
}

fn divide(function: &Function<'_>, size: u32, counts_from_entry: bool) -> Result<Vec<Fragment>, Problem> {
    let frame = function.frame;
    if frame.is_signal() {
        return Err("it is a signal frame".into());
    } else if function.has_handler && frame.pushes_arguments() {
        return Err("its landing pads need pushed arguments to be dropped".into());
    }
    let shapes = shape::from_rules(function.arch, frame.rows())?;
    let instructions = shape::instructions(function.arch, function.code, &shapes);
    let code = Code { function, shapes: &shapes, instructions, size };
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
