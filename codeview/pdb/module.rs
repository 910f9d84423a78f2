//! Turns an object's `.debug$S` sections into a module's stream, and its share of the globals.
//!
//! The records keep their form. The linker renumbers their types, links each scope to its parent and its end, moves what
//! is visible outside any function to the globals, and leaves out what describes dropped code.

use std::ops::Range;

use super::globals::Globals;
use super::lines::Files;
use super::merge::Map;
use crate::codeview::kinds::*;
use crate::codeview::record::{Damage, Put, Record, Subsection, records, set_half, set_word, subsections, word};
use crate::codeview::references::{Layout, Reference, References};

#[derive(Clone, Default)]
pub struct Module<'a> {
    pub name: Vec<u8>,
    /// The archive that held the object, or else the object again.
    pub container: Vec<u8>,
    /// The signature and the symbols. Empty if the object has no CodeView.
    pub symbols: Vec<u8>,
    /// The other subsections.
    pub lines: Vec<u8>,
    /// The source files, each with the place in `lines` that is to hold its offset in `/names`.
    pub files: Vec<(usize, Vec<u8>)>,
    /// Likewise for the strings that `symbols` refer to.
    pub strings: Vec<(usize, &'a [u8])>,
    pub globals: Globals,
}

pub struct Builder<'a, 'm> {
    module: &'m mut Module<'a>,
    /// The module's number, from 1.
    number: u16,
    /// `None` if the object's types are in a file that is missing. Only its functions and lines are then kept.
    map: Option<Map<'m>>,
    files: Files<'a>,
    references: References,
    /// The offsets of the open scopes, in the module's stream.
    scopes: Vec<usize>,
    /// How many of the open scopes are being left out. They are the innermost, and are not in `scopes`.
    skipped: usize,
}

/// The contents of a section of CodeView, after its signature.
pub fn contents(section: &[u8]) -> Result<&[u8], Damage> {
    match word(section, 0) {
        Some(SIGNATURE) => Ok(&section[4..]),
        _ => Err(Damage::new("it does not start with CodeView's signature")),
    }
}

impl<'a, 'm> Builder<'a, 'm> {
    /// `sections` are all that will be added, as the object holds them. An error comes with the index of one.
    ///
    /// The module grows in `scratch`, which is reused: buffers of its own would end up far larger than their contents.
    pub fn new(
        number: u16,
        map: Option<Map<'m>>,
        sections: impl Iterator<Item = &'a [u8]>,
        scratch: &'m mut Module<'a>,
    ) -> Result<Self, (usize, Damage)> {
        let (mut files, module, mut home) = (Files::default(), scratch, 0);
        for (index, section) in sections.enumerate() {
            let survey = |subsection: Result<Subsection<'a>, Damage>| {
                let subsection = subsection?;
                home = if subsection.kind == DEBUG_S_FILECHKSMS { index } else { home };
                files.note(subsection)
            };
            contents(section).and_then(|_| subsections(section, 4).try_for_each(survey)).map_err(|it| (index, it))?;
        }
        module.symbols.clear();
        module.lines.clear();
        module.strings.clear();
        module.globals.clear();
        module.symbols.words([SIGNATURE]);
        let names = files.write(&mut module.lines).map_err(|damage| (home, damage))?;
        module.files = names.into_iter().map(|(at, name)| (at, name.into())).collect();
        Ok(Self { module, number, map, files, references: References::default(), scopes: Vec::new(), skipped: 0 })
    }

    /// Adds a section that has been relocated. `dropped` are the sorted offsets of the fields that refer to what is not
    /// in the image.
    pub fn add(&mut self, section: &[u8], dropped: &[usize]) -> Result<(), Damage> {
        let is_dropped = |range: Range<usize>| {
            dropped.get(dropped.partition_point(|&at| at < range.start)).is_some_and(|&at| at < range.end)
        };
        for subsection in subsections(section, 4) {
            let subsection @ Subsection { kind, offset, bytes } = subsection?;
            let (end, lines) = (offset + bytes.len(), &mut self.module.lines);
            match (kind, self.map) {
                (DEBUG_S_LINES, _) if !is_dropped(offset..end) => self.files.copy_lines(subsection, lines)?,
                (DEBUG_S_INLINEELINES, Some(map)) => self.files.copy_inlinees(subsection, map, lines)?,
                (DEBUG_S_SYMBOLS, _) => {
                    for record in records(&section[..end], offset) {
                        let damage = |at: usize, what: &str| Damage(format!("the symbol record at {at:#x} {what}"));
                        let record = record.map_err(|at| damage(at, "is cut short"))?;
                        let is_dropped = is_dropped(record.offset..record.offset + record.bytes.len());
                        self.symbol(record, is_dropped).map_err(|what| damage(record.offset, what))?;
                    }
                }
                _ => {}
            }
        }
        if self.scopes.len() + self.skipped != 0 {
            return Err(Damage::new("a symbol record opens a scope that none closes"));
        }
        Ok(())
    }

    pub fn finish(self) -> Module<'a> {
        self.module.clone()
    }

    #[inline]
    fn symbol(&mut self, record: Record<'_>, is_dropped: bool) -> Result<(), &'static str> {
        let kind = record.kind;
        if closes_scope(kind) {
            return self.close_scope(kind);
        }
        let layout = self.references.of_symbol(record).ok_or(MISFIT)?;
        let needs_types =
            || (!self.references.0.is_empty() && !is_procedure(kind)) || is_range(kind) || kind == S_LOCAL;
        if self.skipped != 0 || is_dropped || layout == Layout::Unknown || (self.map.is_none() && needs_types()) {
            self.skipped += usize::from(opens_scope(kind));
            return Ok(());
        }
        let start = self.module.symbols.len();
        record.copy_symbol(&mut self.module.symbols);
        self.renumber(record, start)?;
        if opens_scope(kind) {
            let parent = self.scopes.last().copied().unwrap_or(0);
            set_word(&mut self.module.symbols, start + 4, parent as u32);
            self.scopes.push(start);
        }
        self.publish(record, start)
    }

    fn close_scope(&mut self, kind: u16) -> Result<(), &'static str> {
        if self.skipped != 0 {
            self.skipped -= 1;
            return Ok(());
        }
        let (opener, symbols) =
            (self.scopes.pop().ok_or("closes a scope, and none is open")?, &mut self.module.symbols);
        let end = symbols.len();
        set_word(symbols, opener + 8, end as u32);
        symbols.halves([2, if kind == S_PROC_ID_END { S_END } else { kind }]);
        Ok(())
    }

    /// Gives the copy at `start` the PDB's indexes.
    #[inline]
    fn renumber(&mut self, record: Record<'_>, start: usize) -> Result<(), &'static str> {
        const NO_FUNCTION: &str = "refers to a function's id that does not exist";
        let copy = &mut self.module.symbols[start..];
        for &Reference { at, index, space } in &self.references.0 {
            let new = match (self.map, record.kind) {
                (None, _) => T_NOTYPE,
                // In an object a procedure names its id, and in a PDB its type.
                (Some(map), S_GPROC32_ID | S_LPROC32_ID) => map.function_type(index).ok_or(NO_FUNCTION)?,
                (Some(map), S_INLINESITE | S_INLINESITE2) => {
                    map.function_type(index).and(map.index(index, space)).ok_or(NO_FUNCTION)?
                }
                (Some(map), _) => map.index(index, space).ok_or("refers to a type that does not exist")?,
            };
            set_word(copy, at, new);
        }
        match record.kind {
            S_GPROC32_ID => set_half(copy, 2, S_GPROC32),
            S_LPROC32_ID => set_half(copy, 2, S_LPROC32),
            S_FILESTATIC | S_DEFRANGE | S_DEFRANGE_SUBFIELD => {
                let at = if record.kind == S_FILESTATIC { 8 } else { 4 };
                let string = self.files.string(word(record.bytes, at).ok_or(MISFIT)?);
                self.module.strings.push((start + at, string.ok_or("refers to a string that does not exist")?));
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds the copy at `start` to the globals, or a reference to it, if a debugger may look it up by name.
    #[inline]
    fn publish(&mut self, record: Record<'_>, start: usize) -> Result<(), &'static str> {
        let Module { symbols, globals, .. } = &mut *self.module;
        let (name, is_outermost) = (|| record.symbol_name().ok_or(MISFIT), self.scopes.is_empty());
        match record.kind {
            S_GPROC32 | S_GPROC32_ID => globals.refer(S_PROCREF, self.number, start, name()?),
            S_LPROC32 | S_LPROC32_ID => globals.refer(S_LPROCREF, self.number, start, name()?),
            // A module also keeps its statics, which tells them from other modules' of the same name.
            S_LDATA32 | S_LTHREAD32 if is_outermost => name().map(|_| globals.add(&symbols[start..]))?,
            S_GDATA32 | S_GTHREAD32 if !is_outermost => name().map(|_| globals.add(&symbols[start..]))?,
            S_GDATA32 | S_GTHREAD32 | S_UDT | S_CONSTANT if is_outermost => {
                name().map(|_| globals.add(&symbols[start..]))?;
                symbols.truncate(start);
            }
            _ => {}
        }
        Ok(())
    }
}

const MISFIT: &str = "has fields that do not fit in it";
