//! Neutral frames as `.pdata` and `.xdata`.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::Emitter;
use super::file::{Comdat, Section, To};
use crate::dwarf::frame::windows::fragments::{CHAIN_ROOT, Fragment, fragments};
use crate::dwarf::frame::windows::{Function, epilogues, reads_in_place, unwind_data};
use crate::lowering::link::parallel::try_map;
use crate::lowering::pe::read::sections::CONSTANT;
use crate::model::error::{Problem, Result};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Handler, Place, Symbol};
use crate::model::target::Arch;

/// What a function's entries point to.
enum Unwind {
    Whole(Vec<u8>),
    Fragments(Vec<Fragment>),
}

impl Emitter<'_> {
    /// Most functions share one `.pdata` and one `.xdata`, where equal unwind data is stored once. A COMDAT function
    /// gets an associative pair. So does a function with a handler, or the shared pair would keep the handler's data
    /// live.
    pub fn frames(&mut self, framed: &[SymbolId]) -> Result<()> {
        let object = self.object;
        let framed: Vec<_> = framed.iter().copied().filter(|&id| needs_entry(object.symbol(id))).collect();
        let sizes = self.covered_sizes(&framed)?;
        let all = try_map(framed.par_iter().zip(&sizes).with_min_len(256), |(&id, &size)| unwind(object, id, size))?;
        let (mut shared, mut known) = (None, HashMap::default());
        for ((&id, unwind), size) in framed.iter().zip(&all).zip(sizes) {
            let symbol = object.symbol(id);
            let (Some(unwind), Some(place)) = (unwind, symbol.place) else { continue };
            let unwind = match unwind {
                Unwind::Whole(unwind) => unwind,
                Unwind::Fragments(fragments) => {
                    self.fragments(symbol, place, fragments).map_err(|problem| symbol.error(problem))?;
                    continue;
                }
            };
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
            if let Some(handler) = symbol.handler {
                self.handler(data, handler).map_err(|problem| symbol.error(problem))?;
            }
            self.entry(entries, place, 0..size, (data, offset));
        }
        Ok(())
    }

    /// Writes a function that has several entries. Chained ones refer to the code, so they too get sections of their own.
    fn fragments(&mut self, symbol: &Symbol, place: Place, fragments: &[Fragment]) -> Result<(), Problem> {
        let (data, entries) = self.frame_sections(Some(Comdat::With(place.section)));
        let append = |emitter: &mut Self, record: &[u8], handler: Option<Handler>| {
            let bytes = emitter.file.sections[data].bytes.to_mut();
            let offset = bytes.len().next_multiple_of(4);
            bytes.resize(offset, 0);
            bytes.extend(record);
            handler.map_or(Ok(()), |handler| emitter.handler(data, handler)).map(|()| (data, offset as u64))
        };
        let root = &CHAIN_ROOT[usize::from(symbol.handler.is_some())];
        let root = fragments.iter().any(|it| it.is_chained).then(|| append(self, root, symbol.handler)).transpose()?;
        for Fragment { code, data: record, is_chained } in fragments {
            let record = append(self, record, symbol.handler.filter(|_| !is_chained))?;
            if let Some(root) = root.filter(|_| *is_chained) {
                self.entry(data, place, 0..fragments[0].code.end.into(), root);
            }
            self.entry(entries, place, code.start.into()..code.end.into(), record);
        }
        Ok(())
    }

    /// Appends to `section` an entry for some of a function's code, whose record lies at an offset of another section.
    fn entry(&mut self, section: usize, function: Place, code: Range<u64>, (data, offset): (usize, u64)) {
        let (section, relative) = (&mut self.file.sections[section], self.machine.rva);
        section.field(relative, 4, To::Section(function.section), function.offset + code.start);
        if self.object.arch() == Arch::X86_64 {
            section.field(relative, 4, To::Section(function.section), function.offset + code.end);
        }
        section.field(relative, 4, To::Section(data), offset);
    }

    /// Appends a handler and its data to the unwind data in this section.
    fn handler(&mut self, section: usize, Handler { personality, data }: Handler) -> Result<(), Problem> {
        let (object, relative) = (self.object, self.machine.rva);
        self.file.sections[section].field(relative, 4, self.symbols[personality.index()], 0);
        let Some(data) = data else { return Ok(()) };
        let name = &object.symbol(personality).name;
        if !reads_in_place(object, name) {
            self.file.sections[section].field(relative, 4, self.symbols[data.index()], 0);
            return Ok(());
        }
        let table = object.symbol(data);
        let absent = || {
            Problem::new(format!("{name} needs a copy of {}", table.name), "define that in this object, with its size")
        };
        let place = table.place.filter(|place| place.size != 0).ok_or_else(absent)?;
        let (source, start, end) = (&self.file.sections[place.section], place.offset, place.offset + place.size);
        let bytes = source.bytes.get(start as usize..end as usize).ok_or_else(absent)?.to_vec();
        let [first, last] = [start, end].map(|at| source.relocations.partition_point(|it| u64::from(it.0) < at));
        let relocations = source.relocations[first..last].to_vec();

        let section = &mut self.file.sections[section];
        let moved = |offset: u32| offset - start as u32 + section.bytes.len() as u32;
        section.relocations.extend(relocations.into_iter().map(|(offset, kind, to)| (moved(offset), kind, to)));
        section.bytes.to_mut().extend(bytes);
        Ok(())
    }

    fn frame_sections(&mut self, comdat: Option<Comdat>) -> (usize, usize) {
        [".xdata", ".pdata"]
            .map(|name| self.file.add(Section { comdat, ..Section::new(name, CONSTANT, 4, Vec::new()) }))
            .into()
    }
}

/// The unwinder treats a function with no `.pdata` entry as a leaf, which has not changed the stack.
fn needs_entry(symbol: &Symbol) -> bool {
    symbol.handler.is_some()
        || symbol.frame.as_ref().is_some_and(|frame| !frame.prologue.is_empty() || frame.rare.is_some())
}

fn unwind(object: &Object, id: SymbolId, size: u64) -> Result<Option<Unwind>> {
    let (symbol, arch) = (object.symbol(id), object.arch());
    let (Some(frame), has_handler) = (&symbol.frame, symbol.handler.is_some()) else { return Ok(None) };
    if frame.rare.is_some() {
        let mut fragments = fragments(object, id, size)?;
        let only = (fragments.len() == 1).then(|| fragments.remove(0).data);
        return Ok(Some(only.map_or(Unwind::Fragments(fragments), Unwind::Whole)));
    }
    let epilogues = &epilogues(object, id)?;
    let function = Function { frame, epilogues, size, has_handler };
    unwind_data(arch, function).map(|data| Some(Unwind::Whole(data))).map_err(|problem| symbol.error(problem))
}
