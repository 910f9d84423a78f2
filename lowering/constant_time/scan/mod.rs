//! Finds the hazards and the calls in each function of one object.
//!
//! Decoding from a section's start to its end would take tables for instructions, and only following branches would
//! miss landing pads. So the scan does both. `trace` follows the flow of control from each function's start, and tracks
//! the addresses in registers, which tell it what is read as data and where a switch or a pointer leads. Then `gaps`
//! judges the bytes that are left.

mod gaps;
mod registers;
mod switches;
mod text;
mod trace;
mod wasm;

use self::text::Text;
use self::trace::Tracer;
use super::code::{Atom, Label, Place, Referent};
use crate::model::target::Arch;

pub struct Function<'a> {
    pub start: Place,
    /// Empty if no symbol names it.
    pub name: &'a [u8],
    /// Whether its first bytes were taken for an instruction.
    pub is_code: bool,
    /// Each with its offset in the function.
    pub findings: Vec<(u64, Finding<'a>)>,
}

pub enum Finding<'a> {
    /// A hazard, by its mnemonic.
    Instruction(String),
    /// A call or a jump out of the function.
    Transfer(Referent<'a>),
    Indirect,
    Undecoded,
}

/// The functions, in order. Together they cover all of the code.
pub fn scan<'a>(arch: Arch, mut atoms: Vec<Atom<'a>>, mut labels: Vec<Label<'a>>) -> Vec<Function<'a>> {
    atoms.iter_mut().for_each(|atom| atom.references.sort_by_key(|reference| reference.offset));
    labels.sort_by_key(|label| (label.place, label.kind, !label.is_global));
    if arch == Arch::Wasm32 {
        return wasm::scan(&atoms, &labels);
    }
    let (text, bytes) = Text::new(arch, &atoms, &labels);
    let mut tracer = Tracer::new(text, &bytes);
    tracer.trace_functions();
    tracer.fill_gaps();
    tracer.finish()
}
