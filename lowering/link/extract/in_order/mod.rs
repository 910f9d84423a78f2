//! Extracts exactly the members that GNU ld or link.exe does, by the rules at the top of `extract/mod.rs`.
//!
//! `Extractor::read_line` is the loop, and `schedule` says which file it visits next. `Extractor::should_extract`
//! chooses a member, by the rule in `Resolution::needs_member`. "The line" is the command line: the inputs in their
//! order. A *named* file is one that is not lazy, and so joins the link whether or not anything needs it.
//!
//! The scan has to be serial, but files can be opened in parallel. So the members that will probably be extracted are
//! opened beforehand, in waves, and the scan only sets bits. Opening a member that is then not extracted changes
//! nothing, even if the member is damaged.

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
use crate::lowering::link::mentions::{Mentions, Role, SharedLibrary, Standing, Taken};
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
    /// Whether a shared library's undefined symbols may extract members of earlier archives, as an object's may.
    pub libraries_reach_back: bool,
}

/// How far a file has come towards joining the link.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Closed,
    /// Opened ahead of its turn, with its index in `opened`.
    Opened(u32),
    /// A shared library whose definitions do not count, with its index in `recorded`. Either it is `--as-needed` and
    /// nothing needs it yet, or only other libraries load it.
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
    /// By symbol.
    resolutions: Vec<Resolution>,
    /// By symbol: the index of its first entry in `lazy_symbols`, or `END`.
    first_lazy: Vec<u32>,
    lazy_symbols: Vec<Lazy>,
    schedule: Schedule,
    /// By file.
    states: Vec<State>,
    /// The files that were opened ahead of their turn. An entry becomes `None` when its file moves to `recorded`.
    opened: Vec<Option<Result<Taken<T>>>>,
    /// The files that have joined the link, and the dormant shared libraries.
    recorded: Vec<Taken<T>>,
    /// Each opened shared library's soname and dependencies, and whether it is `--as-needed`.
    libraries: foldhash::HashMap<FileId, SharedLibrary<'a>>,
    /// The `DT_NEEDED` names of the shared libraries in the link.
    dependencies: HashSet<&'a [u8]>,
    /// The named files that `look_ahead` has yet to open.
    named: Vec<FileId>,
    /// The needed symbols for which `look_ahead` has yet to open a likely member.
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

    /// Appends the files that `inputs` has gained since the last call to the line, with those files' `lazy_symbols`.
    pub fn line_up(&mut self, inputs: &Inputs<'_>, lazy_symbols: &[(&'a [u8], FileId)]) -> Result<()> {
        self.schedule.extend(inputs);
        for index in (self.states.len()..inputs.files.len()).filter(|&index| !inputs.files[index].mode.lazy) {
            self.named.push(FileId::new(index));
            self.schedule.enqueue(FileId::new(index));
        }
        self.states.resize(inputs.files.len(), State::Closed);
        let ids = self.intern(&lazy_symbols.iter().map(|&(name, _)| name).collect::<Vec<_>>())?;
        self.lazy_symbols.reserve(lazy_symbols.len());
        // Backwards, so that each name's list starts with the earliest member, which is the likeliest to be extracted.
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

    /// Opens the files that the next `read_line` is likely to take.
    pub fn look_ahead(&mut self, open: &impl Open<'a, T>) -> Result<()> {
        let named = take(&mut self.named);
        let needs = self.open_wave(&named, Resolution::DEFINED_BY_NAMED, open)?;
        if self.rules.objects_first {
            named.into_iter().try_for_each(|file| self.visit_named(file))?;
        }
        let needs = [take(&mut self.demands), needs].concat();
        self.open_likely(needs, open)
    }

    /// Scans the command line once from left to right: takes the named files, extracts the members that are needed, and
    /// adds each dormant library that has become needed.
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
                // Only a named file is scheduled with no symbol wanted of it.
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

    /// Records a shared library that is loaded only as another's dependency, and returns its index in `recorded`. Its
    /// definitions satisfy other libraries' references, but not objects'.
    pub fn load_indirectly(&mut self, file: FileId, open: &impl Open<'a, T>) -> Result<usize> {
        let index = self.record_dormant(file, open)?;
        for mention in 0..self.recorded[index].symbols.len() {
            let (id, role) = (self.recorded[index].symbols[mention], self.recorded[index].roles[mention]);
            self.note(id, Resolution::of_indirect(role));
        }
        Ok(index)
    }

    /// Records a shared library as dormant, unless it already is, and returns its index in `recorded`.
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

    pub fn standing(&self, name: &[u8]) -> Standing {
        let standing = |id: SymbolId| self.resolutions[id.index()].standing(self.first_lazy_symbol(id).is_some());
        self.names.find(name).map_or(Standing::Unknown, standing)
    }

    /// The files that have joined the link and the dormant libraries, in the order in which the scan came to them.
    pub fn recorded(&self) -> &[Taken<T>] {
        &self.recorded
    }

    pub fn recorded_mut(&mut self) -> &mut [Taken<T>] {
        &mut self.recorded
    }

    /// Every file that has been opened, whether or not it has joined the link.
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

    /// Updates a symbol's resolution state. A new need schedules every file with a lazy symbol for the name, since the
    /// scan may come to any of them first.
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

    /// Takes a named file. An `--as-needed` library that nothing needs yet stays dormant instead, and its definitions
    /// become lazy symbols, so that a later reference can make it needed.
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

    /// Whether an `--as-needed` library becomes needed because of one of its symbols, which has this role in it.
    fn needs_library(&self, file: FileId, name: SymbolId, role: Role) -> bool {
        let is_loaded_anyway = || self.libraries.get(&file).is_some_and(|it| self.dependencies.contains(it.name));
        self.resolutions[name.index()].needs_library(role, is_loaded_anyway)
    }

    /// Decides whether an archive member is extracted for one of the `wanted` symbols. If so, it is open afterwards.
    fn should_extract(&mut self, file: FileId, wanted: &[SymbolId], open: &impl Open<'a, T>) -> Result<bool> {
        let (rules, is_rescan) = (self.rules, self.schedule.is_rescan());
        let needs = |this: &Self, id: SymbolId, role| this.resolutions[id.index()].needs_member(role, rules, is_rescan);
        // An archive's index does not say what kind of definition a member has. The member's own symbols are consulted
        // only if the kind decides the answer.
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

    /// Moves a file from `opened` to `recorded`, and returns its index there. Its symbols have no effect yet.
    fn record(&mut self, file: FileId) -> Result<usize> {
        let opened = match replace(&mut self.states[file.index()], State::Taken) {
            State::Opened(index) => self.opened[index as usize].take(),
            _ => None,
        };
        self.recorded.push(opened.ok_or_else(|| Error::internal("a file was taken twice"))??);
        Ok(self.recorded.len() - 1)
    }

    /// Makes the file at this index of `recorded` part of the link, by adding its symbols to the resolution states.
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

    /// Opens ahead the first member with a lazy symbol for each name, then members for their needs, and so on.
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

    /// Opens files in parallel, and returns the names that no file opened earlier needs or defines, but these need.
    /// Each name that they define strongly gets the flag `mark`.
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
                    // Only a name with a lazy symbol can lead to a member, and most other names have ids past
                    // `first_lazy`.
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

/// The file, if it was opened ahead without error and is still in `opened`.
fn ready<'o, T>(states: &[State], opened: &'o [Option<Result<Taken<T>>>], file: FileId) -> Option<&'o Taken<T>> {
    let State::Opened(index) = states[file.index()] else { return None };
    opened[index as usize].as_ref()?.as_ref().ok()
}
