//! Extracts exactly the members that GNU ld or link.exe does, by the rules at the top of `extract/mod.rs`.
//!
//! `Extractor::read_line` is the loop. `schedule` says which file it comes to next, and `Resolution::needs_member` decides
//! whether a member is extracted. "The line" is the command line: the inputs in their order.
//!
//! That order is serial, and opening files is not. So the members that will probably be extracted are opened
//! beforehand, in parallel waves, and the serial part only sets bits. A wrong guess changes nothing, not even if the
//! member is damaged.

mod resolution;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::mem::{replace, take};

use rayon::prelude::*;

use self::resolution::Resolution;
use self::schedule::Schedule;
use super::Open;
use crate::lowering::link::ids::{FileId, SymbolId};
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::mentions::{Mentions, Role, SharedLibrary, Taken};
use crate::lowering::link::names::Names;
use crate::model::error::{Error, Result};

/// Where linkers and settings differ.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// Whether every object that is named is read before any archive.
    pub objects_first: bool,
    /// Whether two definitions of a name may both join the link. If not, no member is extracted only to clash with an
    /// object further on.
    pub allows_duplicates: bool,
    /// Whether a shared library's references reach back, as an object's do.
    pub libraries_reach_back: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Closed,
    /// Opened ahead of its turn, with its index in `opened`.
    Opened(u32),
    /// A shared library that joins only if it is needed, and has not been, with its index in `taken`.
    Dormant(u32),
    Taken,
}

/// A lazy symbol, as a node in the linked list of those with the same name.
#[derive(Clone, Copy)]
struct Lazy {
    file: FileId,
    next: u32,
}

const END: u32 = u32::MAX;

pub struct Extractor<'a, T> {
    rules: Rules,
    names: Names<'a>,
    /// By name.
    resolutions: Vec<Resolution>,
    /// By name, the head of its list in `lazy_symbols`.
    first_lazy: Vec<u32>,
    lazy_symbols: Vec<Lazy>,
    schedule: Schedule,
    /// By file.
    states: Vec<State>,
    opened: Vec<Option<Result<Taken<T>>>>,
    recorded: Vec<Taken<T>>,
    /// What the shared libraries among the files say of themselves.
    libraries: foldhash::HashMap<FileId, SharedLibrary<'a>>,
    /// The names of the libraries that those in the link need.
    dependencies: HashSet<&'a [u8]>,
    /// The files that join in any case and are not open yet, and the needs that no guess has been made for.
    named: Vec<FileId>,
    demands: Vec<SymbolId>,
}

impl<'a, T: Send> Extractor<'a, T> {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            names: Names::default(),
            resolutions: Vec::new(),
            first_lazy: Vec::new(),
            lazy_symbols: Vec::new(),
            schedule: Schedule::new(),
            states: Vec::new(),
            opened: Vec::new(),
            recorded: Vec::new(),
            libraries: Default::default(),
            dependencies: HashSet::new(),
            named: Vec::new(),
            demands: Vec::new(),
        }
    }

    /// Puts the files that were added since the last call at the end of the line. `lazy_symbols` are theirs.
    pub fn line_up(&mut self, inputs: &Inputs<'_>, lazy_symbols: &[(&'a [u8], FileId)]) -> Result<()> {
        self.schedule.extend(inputs);
        for index in (self.states.len()..inputs.files.len()).filter(|&index| !inputs.files[index].mode.lazy) {
            self.named.push(FileId::new(index));
            self.schedule.enqueue(FileId::new(index));
        }
        self.states.resize(inputs.files.len(), State::Closed);
        let ids = self.intern(&lazy_symbols.iter().map(|&(name, _)| name).collect::<Vec<_>>())?;
        self.lazy_symbols.reserve(lazy_symbols.len());
        // Backwards, so that each list starts with the likeliest.
        for (id, &(_, file)) in ids.into_iter().zip(lazy_symbols).rev() {
            self.add_lazy_symbol(id, file);
            if self.resolutions[id.index()].is_unresolved() {
                self.schedule.want(file, id);
                self.demands.push(id);
            }
        }
        Ok(())
    }

    /// Gives ids to names from the settings, which count as coming before the next file.
    pub fn mention(&mut self, names: &[&'a [u8]], role: Role) -> Result<Vec<SymbolId>> {
        let ids = self.intern(names)?;
        ids.iter().for_each(|&id| self.note(id, Resolution::of(role)));
        if Resolution::of(role).is_unresolved() {
            self.demands.extend(&ids);
        }
        Ok(ids)
    }

    /// Takes the files that are named, and extracts every member that they need.
    pub fn extract(&mut self, open: &impl Open<'a, T>) -> Result<()> {
        self.read_line(open)?;
        while !self.is_settled() {
            self.read_line(open)?;
        }
        Ok(())
    }

    /// Whether reading the line again would take nothing.
    pub fn is_settled(&self) -> bool {
        self.schedule.is_empty()
    }

    /// Opens the files that the next reading of the line is likely to take.
    pub fn look_ahead(&mut self, open: &impl Open<'a, T>) -> Result<()> {
        let named = take(&mut self.named);
        let needs = self.open_wave(&named, Resolution::DEFINED_BY_NAMED, open)?;
        if self.rules.objects_first {
            named.into_iter().try_for_each(|file| self.visit_named(file))?;
        }
        let needs = [take(&mut self.demands), needs].concat();
        self.open_likely(needs, open)
    }

    /// Goes once from the first file to the last.
    pub fn read_line(&mut self, open: &impl Open<'a, T>) -> Result<()> {
        self.look_ahead(open)?;
        while let Some((file, wanted)) = self.schedule.next_visit() {
            match self.states[file.index()] {
                State::Taken => {}
                State::Dormant(index) => {
                    if wanted.iter().any(|&id| self.needs_library(file, id, Role::Provides)) {
                        self.add_symbols(index as usize);
                    }
                }
                // Nothing has to be wanted of a file that is named.
                _ if wanted.is_empty() => self.visit_named(file)?,
                _ => {
                    if self.should_extract(file, &wanted, open)? {
                        let index = self.record(file)?;
                        self.add_symbols(index);
                    }
                }
            }
        }
        Ok(())
    }

    /// Takes note of a shared library that only another loads. What it defines is no use to objects. Returns
    /// its index among the files taken.
    pub fn load_indirectly(&mut self, file: FileId, open: &impl Open<'a, T>) -> Result<usize> {
        let index = self.record_dormant(file, open)?;
        for mention in 0..self.recorded[index].symbols.len() {
            let (id, role) = (self.recorded[index].symbols[mention], self.recorded[index].roles[mention]);
            self.note(id, Resolution::of_indirect(role));
        }
        Ok(index)
    }

    /// Puts a shared library among the files taken, dormant, and returns its index there.
    fn record_dormant(&mut self, file: FileId, open: &impl Open<'a, T>) -> Result<usize> {
        if let State::Dormant(index) = self.states[file.index()] {
            return Ok(index as usize);
        }
        self.open_wave(&[file], Resolution::empty(), open)?;
        let index = self.record(file)?;
        self.states[file.index()] = State::Dormant(index as u32);
        Ok(index)
    }

    pub fn names(&self) -> &Names<'a> {
        &self.names
    }

    /// The files so far, dormant libraries too, in the order in which they were taken.
    pub fn recorded(&self) -> &[Taken<T>] {
        &self.recorded
    }

    pub fn recorded_mut(&mut self) -> &mut [Taken<T>] {
        &mut self.recorded
    }

    /// The files that are open, be they taken or not.
    pub fn open_files(&mut self) -> impl Iterator<Item = &mut Taken<T>> {
        self.recorded.iter_mut().chain(self.opened.iter_mut().flatten().flatten())
    }

    /// The names, and the files in command-line order.
    pub fn finish(mut self) -> (Names<'a>, Vec<Taken<T>>) {
        self.recorded.sort_by_key(|taken| taken.file);
        (self.names, self.recorded)
    }

    fn intern(&mut self, names: &[&'a [u8]]) -> Result<Vec<SymbolId>> {
        let ids = self.names.intern_list(names)?;
        self.grow_resolutions();
        Ok(ids)
    }

    fn grow_resolutions(&mut self) {
        self.resolutions.resize(self.names.all().len(), Resolution::empty());
    }

    fn add_lazy_symbol(&mut self, name: SymbolId, file: FileId) {
        if self.first_lazy.len() <= name.index() {
            self.first_lazy.resize(self.resolutions.len(), END);
        }
        let next = replace(&mut self.first_lazy[name.index()], self.lazy_symbols.len() as u32);
        self.lazy_symbols.push(Lazy { file, next });
    }

    fn first_lazy_symbol(&self, name: SymbolId) -> Option<Lazy> {
        self.lazy_symbols.get(*self.first_lazy.get(name.index())? as usize).copied()
    }

    /// Adds to what is known of a name. A new need goes to every file with a lazy symbol for it, since any may be the first.
    #[inline]
    fn note(&mut self, name: SymbolId, added: Resolution) {
        let resolution = &mut self.resolutions[name.index()];
        let old = replace(resolution, *resolution | added);
        if old.gains_need_from(added) {
            let mut next = self.first_lazy_symbol(name);
            while let Some(lazy) = next {
                self.schedule.want(lazy.file, name);
                next = self.lazy_symbols.get(lazy.next as usize).copied();
            }
        }
    }

    fn visit_named(&mut self, file: FileId) -> Result<()> {
        let index = self.record(file)?;
        let is_optional = self.libraries.get(&file).is_some_and(|library| library.is_as_needed);
        if !is_optional || self.recorded[index].mentions().any(|(id, role)| self.needs_library(file, id, role)) {
            self.add_symbols(index);
            return Ok(());
        }
        self.states[file.index()] = State::Dormant(index as u32);
        let defined = self.recorded[index].mentions().filter(|(_, role)| role.is_definition());
        for (id, _) in defined.collect::<Vec<_>>() {
            self.resolutions[id.index()] |= Resolution::DORMANT;
            self.add_lazy_symbol(id, file);
        }
        Ok(())
    }

    /// Whether a library is needed for this mention of its own.
    fn needs_library(&self, file: FileId, name: SymbolId, role: Role) -> bool {
        let is_loaded_anyway = || self.libraries.get(&file).is_some_and(|it| self.dependencies.contains(it.name));
        self.resolutions[name.index()].needs_library(role, is_loaded_anyway)
    }

    /// Whether the member is to be extracted. If so, it is open afterwards.
    fn should_extract(&mut self, file: FileId, wanted: &[SymbolId], open: &impl Open<'a, T>) -> Result<bool> {
        let (rules, is_rescan) = (self.rules, self.schedule.is_rescan());
        let needs = |this: &Self, id: SymbolId, role| this.resolutions[id.index()].needs_member(role, rules, is_rescan);
        // An index says only that a member defines a name. Mostly it does not matter how.
        let any = |role| wanted.iter().any(|&id| needs(self, id, role));
        let is_certain = any(Role::Defines);
        if !is_certain && !any(Role::DefinesWeakly) && !any(Role::DefinesData) {
            return Ok(false);
        }
        if self.states[file.index()] == State::Closed {
            let more = self.open_wave(&[file], Resolution::empty(), open)?;
            self.open_likely(more, open)?;
        }
        let member = ready(&self.states, &self.opened, file);
        Ok(is_certain || member.is_none_or(|it| it.mentions().any(|(id, role)| needs(self, id, role))))
    }

    /// Moves an open file to those taken, and returns its index there.
    fn record(&mut self, file: FileId) -> Result<usize> {
        let opened = match replace(&mut self.states[file.index()], State::Taken) {
            State::Opened(index) => self.opened[index as usize].take(),
            _ => None,
        };
        self.recorded.push(opened.ok_or_else(|| Error::internal("a file was taken twice"))??);
        Ok(self.recorded.len() - 1)
    }

    /// Lets a file's names count.
    fn add_symbols(&mut self, index: usize) {
        let Taken { file, symbols, roles, is_dormant, .. } = &mut self.recorded[index];
        *is_dormant = false;
        let (library, symbols, roles) = (self.libraries.get(file), take(symbols), take(roles));
        self.states[file.index()] = State::Taken;
        self.dependencies.extend(library.iter().flat_map(|library| &library.needs));
        let is_library = library.is_some();
        for (&id, &role) in symbols.iter().zip(&roles) {
            self.note(id, if is_library { Resolution::of_library(role) } else { Resolution::of(role) });
        }
        (self.recorded[index].symbols, self.recorded[index].roles) = (symbols, roles);
    }

    /// Opens the first member with a lazy symbol for each name, then those for their needs, and so on.
    fn open_likely(&mut self, mut needs: Vec<SymbolId>, open: &impl Open<'a, T>) -> Result<()> {
        while !needs.is_empty() {
            needs.retain(|id| !self.resolutions[id.index()].contains(Resolution::DEFINED_BY_OPENED));
            let mut wave: Vec<_> = needs.into_iter().filter_map(|id| Some(self.first_lazy_symbol(id)?.file)).collect();
            wave.sort_unstable();
            wave.dedup();
            needs = self.open_wave(&wave, Resolution::empty(), open)?;
        }
        Ok(())
    }

    /// Returns the names that the files are the first to need. Those that they define exclusively get `mark`.
    fn open_wave(&mut self, files: &[FileId], mark: Resolution, open: &impl Open<'a, T>) -> Result<Vec<SymbolId>> {
        let files: Vec<_> = files.iter().copied().filter(|file| self.states[file.index()] == State::Closed).collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let wave: Vec<_> = files.par_iter().with_max_len(1).map(|&file| open(file)).collect();
        let lists: Vec<_> = wave.iter().map(|it| it.as_ref().map_or(&[][..], |(_, it)| &it.names)).collect();
        let ids = self.names.intern(&lists)?;
        self.grow_resolutions();
        let mut needs = Vec::new();
        for ((file, opened), symbols) in files.into_iter().zip(wave).zip(ids) {
            self.states[file.index()] = State::Opened(self.opened.len() as u32);
            self.opened.push(Some(opened.map(|(contents, Mentions { roles, library, .. })| {
                for (&id, &role) in symbols.iter().zip(&roles) {
                    // Lazy symbols are interned first, so most other names lie past this table.
                    if id.index() < self.first_lazy.len() && self.resolutions[id.index()].note_opened(role, mark) {
                        needs.push(id);
                    }
                }
                self.libraries.extend(library.map(|library| (file, library)));
                Taken { file, contents, symbols, roles, is_dormant: true }
            })));
        }
        Ok(needs)
    }
}

/// A file that is open and sound, and not yet taken.
fn ready<'o, T>(states: &[State], opened: &'o [Option<Result<Taken<T>>>], file: FileId) -> Option<&'o Taken<T>> {
    let State::Opened(index) = states[file.index()] else { return None };
    opened[index as usize].as_ref()?.as_ref().ok()
}
