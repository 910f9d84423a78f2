//! Neutral frames as entries of `__compact_unwind`, with an FDE for each that has no compact encoding.

use object::macho;
use rayon::prelude::*;

use super::file::{File, Group};
use super::symbols::Symbols;
use super::{Emitter, against};
use crate::dwarf::frame::cfi::{self, Table};
use crate::dwarf::frame::compact::{self, HAS_LSDA};
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::lowering::link::parallel::try_map;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::unwind::{ENTRY_SIZE, LSDA_AT, PERSONALITY_AT};
use crate::model::error::{Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;

pub struct Frames {
    /// Each function's compact encoding, or `None` if it needs an FDE.
    words: Vec<(SymbolId, Option<u32>)>,
    records: Output,
}

impl Frames {
    pub fn new(object: &Object) -> Result<Self> {
        let framed: Vec<_> = object.symbols().filter(|(_, symbol)| symbol.frame.is_some()).map(|(id, _)| id).collect();
        let words =
            try_map(framed.par_iter().with_min_len(256), |&id| compact::word(object, id).map(|word| (id, word)))?;
        let others: Vec<_> = words.iter().filter(|(_, word)| word.is_none()).map(|&(id, _)| id).collect();
        Ok(Self { words, records: cfi::table(object, &others, Table::WideRuntime)? })
    }

    pub fn reserve(&self, file: &mut File) {
        file.add(Group::COMPACT_UNWIND, 8, &vec![0; ENTRY_SIZE * self.words.len()]);
        file.add(Group::EH_FRAME, 8, &self.records.bytes);
    }

    pub fn write(&self, emitter: &mut Emitter<'_>, symbols: &Symbols) -> Result<()> {
        let object = emitter.object;
        let own = |emitter: &Emitter<'_>, id| {
            emitter.spot(id).ok_or_else(|| {
                object.symbol(id).error(problem!("on Mach-O, a frame's data lies in its own object", "define it"))
            })
        };
        for (&(id, word), start) in self.words.iter().zip((0..).step_by(ENTRY_SIZE)) {
            let (function, at) = (object.symbol(id), |field: u32| (Group::COMPACT_UNWIND, start + u64::from(field)));
            let handler = word.and(function.handler);
            let data = handler.and_then(|handler| handler.data).map(|data| own(emitter, data)).transpose()?;
            let word = word.unwrap_or(compact::dwarf_mode(object.arch())) | if data.is_some() { HAS_LSDA } else { 0 };
            emitter.file.local_pointer(at(0), own(emitter, id)?);
            emitter.file.put(at(8), 8, function.size() | u64::from(word) << 32);
            if let Some(handler) = handler {
                emitter.file.pointer(at(PERSONALITY_AT), symbols.index(handler.personality));
            }
            data.into_iter().for_each(|data| emitter.file.local_pointer(at(LSDA_AT), data));
        }
        for &Fixup { offset, addend, size, value } in &self.records.fixups {
            let at = (Group::EH_FRAME, offset.into());
            match value {
                // Linkers work out the target from the distance in the field, so it needs no relocation.
                Pending::Distance(id) => {
                    let target = emitter.file.address(own(emitter, id)?) + u64::from(addend);
                    emitter.file.put(at, size, target.wrapping_sub(emitter.file.address(at)));
                }
                Pending::GotDistance(id) => {
                    let (r_type, bias) = match emitter.cpu {
                        Cpu::X86_64 => (macho::X86_64_RELOC_GOT, 4),
                        Cpu::Arm64 => (macho::ARM64_RELOC_POINTER_TO_GOT, 0),
                    };
                    emitter.file.put(at, size, bias);
                    emitter.file.relocate(at.0, [against(at.1, symbols.index(id), r_type, 2, true)]);
                }
                _ => emitter.file.put(at, size, addend.into()),
            }
        }
        Ok(())
    }
}
