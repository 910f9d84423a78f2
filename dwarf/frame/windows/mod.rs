//! Neutral frames as Windows' unwind data: what an entry of `.pdata` points to in `.xdata`.
//!
//! `.pdata` is an array, sorted by address, with an entry for each function that calls or uses the stack. A function
//! with none is taken for a leaf, whose return address is where the call left it. Windows unwinds from any instruction,
//! since a hardware fault is an exception too.
//!
//! DWARF says where things are at each instruction. Windows lists what the prologue *does*, last instruction first, and
//! the unwinder undoes the list. That is far smaller, but holds only for code of a fixed shape, which `rules` checks.
//! `x86_64` and `aarch64` each explain their codes. A frame that has no such shape takes several entries: `fragments`.

mod aarch64;
pub mod fragments;
mod function;
pub mod read;
mod rules;
mod x86_64;

pub use self::function::Function;
pub use self::rules::epilogues;
use crate::model::error::{Problem, Result};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::target::Arch;

/// The function behind MinGW's personalities, whose names end in `_seh0`.
const GNU_HANDLER: &str = "_GCC_specific_handler";
const READ_IN_PLACE: [&str; 3] = ["rust_eh_personality", "__C_specific_handler", "__GSHandlerCheck"];

/// Whether a personality expects its data itself after the handler's address. Microsoft's C++ personalities expect the
/// data's RVA there.
pub fn reads_in_place(object: &Object, personality: &str) -> bool {
    personality.ends_with("_seh0")
        || READ_IN_PLACE.iter().any(|start| personality.starts_with(start))
        || object.find(GNU_HANDLER).is_some()
}

/// The size of an entry of `.pdata`, which holds the function's start, on x86-64 its end, and its unwind data.
pub fn entry_size(arch: Arch) -> u32 {
    if arch == Arch::X86_64 { 12 } else { 8 }
}

/// Refuses a function whose frame Windows cannot state.
pub fn check(object: &Object, id: SymbolId) -> Result<()> {
    let symbol = object.symbol(id);
    let (size, has_handler) = (symbol.size(), symbol.handler.is_some());
    match symbol.frame.as_deref() {
        Some(frame) if frame.rare.is_some() => fragments::fragments(object, id, size).map(drop),
        Some(frame) => {
            let function = Function { frame, epilogues: &epilogues(object, id)?, size, has_handler };
            unwind_data(object.arch(), function).map(drop).map_err(|problem| symbol.error(problem))
        }
        None => Ok(()),
    }
}

/// The function's `.xdata` record, padded to whole words, or the reason why Windows cannot express its frame.
pub fn unwind_data(arch: Arch, function: Function<'_>) -> Result<Vec<u8>, Problem> {
    match arch {
        Arch::X86_64 => x86_64::encode(function),
        Arch::Aarch64 | Arch::Arm64ec => aarch64::encode(function),
        Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv => Err("Windows has no such processor".into()),
    }
}
