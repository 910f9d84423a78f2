//! Lists of ranges and of locations.
//!
//! Each item has its own relocated address. Offsets from a base address are avoided: in a dropped function they would
//! count from the tombstone, and could land in live code.

use std::ops::Range;

use gimli::SectionId;
use gimli::constants as dw;

use super::entries::Value;
use super::expressions::{Context, Expression};
use crate::dwarf::output::{Output, Pending};
use crate::model::object::body::Body;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;
use crate::model::object::scope::Stay;

pub struct Lists {
    machine: &'static Machine,
    ranges: Output,
    pub locations: Output,
}

impl Lists {
    pub fn new(machine: &'static Machine) -> Self {
        Self {
            machine,
            ranges: Output::new(SectionId::DebugRngLists),
            locations: Output::new(SectionId::DebugLocLists),
        }
    }

    /// Adds a list of parts of functions.
    pub fn ranges(&mut self, code: impl Iterator<Item = (SymbolId, Range<u32>)>) -> Value<'static> {
        let (out, word) = (&mut self.ranges, self.machine.word);
        let list = begin(out, word);
        code.for_each(|(function, range)| item(out, dw::DW_RLE_start_length.0, word, function, range));
        out.byte(dw::DW_RLE_end_of_list.0);
        list
    }

    pub fn locations(&mut self, body: &Body, stays: &[Stay], size: u64, context: &mut Context<'_>) -> Value<'static> {
        let (out, word) = (&mut self.locations, self.machine.word);
        let list = begin(out, word);
        for stay in stays {
            if !context.can_locate(&stay.location) {
                continue;
            }
            for (part, code) in body.split(stay.start..stay.end) {
                item(out, dw::DW_LLE_start_length.0, word, part, code);
                context.write(Expression::Storage(&stay.location, size), out);
            }
        }
        out.byte(dw::DW_LLE_end_of_list.0);
        list
    }

    /// `.debug_rnglists` and `.debug_loclists`, each only if it holds a list.
    pub fn finish(self) -> impl Iterator<Item = Output> {
        [self.ranges, self.locations].into_iter().filter(|out| !out.bytes.is_empty()).map(|mut out| {
            out.close(0);
            out
        })
    }
}

/// Adds to `.debug_aranges` the code of the unit that lies at an offset of `.debug_info`.
pub fn index_unit(unit: u32, code: impl Iterator<Item = (SymbolId, Range<u32>)>, word: u8, out: &mut Output) {
    let mut code = code.peekable();
    if code.peek().is_none() {
        return;
    }
    let length = out.reserve();
    out.put(&[2, 0]);
    out.pending(4, Pending::Offset(SectionId::DebugInfo), unit);
    // The header is padded to a whole number of pairs.
    out.put(&[word, 0, 0, 0, 0, 0]);
    for (function, range) in code {
        out.pending(word, Pending::Address(function), range.start);
        out.put(&u64::from(range.end - range.start).to_le_bytes()[..word.into()]);
    }
    out.put(&[0; 16][..2 * usize::from(word)]);
    out.close(length);
}

/// Starts a list. The first one comes after the section's header.
fn begin(out: &mut Output, word: u8) -> Value<'static> {
    if out.bytes.is_empty() {
        out.reserve();
        out.put(&[5, 0, word, 0, 0, 0, 0, 0]);
    }
    Value::Offset(out.id, out.position())
}

fn item(out: &mut Output, kind: u8, word: u8, function: SymbolId, code: Range<u32>) {
    out.byte(kind);
    out.pending(word, Pending::Address(function), code.start);
    out.unsigned(code.end - code.start);
}
