//! Neutral frames as `.pdata` and `.xdata`.

use foldhash::HashMap;
use rayon::prelude::*;

use super::Emitter;
use super::file::{Comdat, Section, To};
use crate::dwarf::frame::epilogue::epilogues;
use crate::dwarf::frame::windows::{Function, unwind_data};
use crate::lowering::link::parallel::try_map;
use crate::lowering::pe::read::pieces::CONSTANT;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::target::Arch;

impl Emitter<'_> {
    /// Most functions share one pair of sections, and equal unwind data. A COMDAT's goes with it, and so does that of
    /// a function with a handler, which would otherwise keep the handler's data from being collected.
    pub fn frames(&mut self, framed: &[SymbolId]) -> Result<()> {
        let (object, relative) = (self.object, self.machine.relative_address);
        let all = try_map(framed.par_iter().with_min_len(256), |&id| unwind(object, id))?;
        let (mut shared, mut known) = (None, HashMap::default());
        for (&id, unwind) in framed.iter().zip(&all) {
            let symbol = object.symbol(id);
            let (Some(unwind), Some(place)) = (unwind, symbol.place) else { continue };
            let is_apart = symbol.handler.is_some() || object.sections[place.section].comdat.is_some();
            let (data, entries) = match is_apart {
                true => self.frame_sections(Some(Comdat::With(place.section))),
                false => *shared.get_or_insert_with(|| self.frame_sections(None)),
            };
            let section = &mut self.file.sections[data];
            let mut append = || {
                section.bytes.to_mut().extend(unwind);
                (section.bytes.len() - unwind.len()) as u64
            };
            let offset = if is_apart { append() } else { *known.entry(unwind).or_insert_with(append) };
            for id in symbol.handler.iter().flat_map(|handler| [Some(handler.personality), handler.data]).flatten() {
                section.field(relative, 4, self.symbols[id.index()], 0);
            }
            let (entries, code) = (&mut self.file.sections[entries], To::Section(place.section));
            entries.field(relative, 4, code, place.offset);
            if object.arch() == Arch::X86_64 {
                entries.field(relative, 4, code, place.offset + place.size);
            }
            entries.field(relative, 4, To::Section(data), offset);
        }
        Ok(())
    }

    fn frame_sections(&mut self, comdat: Option<Comdat>) -> (usize, usize) {
        [".xdata", ".pdata"]
            .map(|name| self.file.add(Section { comdat, ..Section::new(name, CONSTANT, 4, Vec::new()) }))
            .into()
    }
}

/// The unwinder takes a function with no entry for one that has done nothing to its frame.
fn unwind(object: &Object, id: SymbolId) -> Result<Option<Vec<u8>>> {
    let (symbol, arch) = (object.symbol(id), object.arch());
    let has_handler = symbol.handler.is_some();
    let Some(frame) = symbol.frame.as_ref().filter(|frame| has_handler || !frame.prologue.is_empty()) else {
        return Ok(None);
    };
    let epilogues = &if arch == Arch::X86_64 { Default::default() } else { epilogues(object, id) };
    let function = Function { frame, epilogues, size: symbol.size(), has_handler };
    unwind_data(arch, function).map(Some).map_err(|problem| symbol.error(problem))
}
