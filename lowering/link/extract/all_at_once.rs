//! Extracts archive members for ld64, wasm-ld and SPIR-V, by the rule at the top of `extract/mod.rs`.
//!
//! A member is opened only once it is extracted. Extraction goes in waves: the files of one wave are opened in
//! parallel, and their undefined symbols decide the next. `Resolution::member_for` chooses the member for a name.

use std::collections::HashSet;

use super::Open;
use crate::lowering::link::ids::{FileId, SymbolId};
use crate::lowering::link::mentions::{Mentions, Role, Taken};
use crate::lowering::link::names::Names;
use crate::lowering::link::parallel::try_map;
use crate::model::error::Result;

/// One symbol's resolution state: what decides whether a member is extracted for it.
#[derive(Clone, Copy, Default)]
struct Resolution {
    /// The first member with a lazy symbol for the name.
    lazy: Option<FileId>,
    /// The first file with `Role::Provides` for the name: a shared library or, on wasm, a weak definition's object.
    provided: Option<FileId>,
    defined: bool,
    /// Whether several members have a lazy symbol for the name.
    contested: bool,
}

impl Resolution {
    /// The member to extract for a reference from `needer`: the first with a lazy symbol, unless an object in the link
    /// defines the name, or a provider comes earlier on the command line than the member or `needer` does.
    fn member_for(self, needer: FileId) -> Option<FileId> {
        let member = self.lazy?;
        (!self.defined && self.provided.is_none_or(|provider| provider > member.max(needer))).then_some(member)
    }
}

pub struct Resolver<'a, T> {
    names: Names<'a>,
    /// By symbol. Names that were first seen after the last lazy symbol have no entry.
    resolutions: Vec<Resolution>,
    /// The lazy symbols of each name besides its first. They are sorted on demand, since few links look at them.
    rivals: Vec<(SymbolId, FileId)>,
    are_rivals_sorted: bool,
    taken: Vec<Taken<T>>,
    /// How many of `taken` have been compared with the lazy symbols.
    examined: usize,
    is_taken: Vec<bool>,
    /// The command-line position at which each extracted member takes effect: its own, or that of a later file which
    /// needed it.
    arrivals: foldhash::HashMap<FileId, FileId>,
    /// The names that the settings need.
    demands: Vec<SymbolId>,
    /// How many of `demands` have been compared with the lazy symbols.
    demanded: usize,
    first_come: bool,
}

impl<'a, T: Send> Resolver<'a, T> {
    pub fn new() -> Self {
        let (resolutions, taken, is_taken, demands) = Default::default();
        Self {
            names: Names::default(),
            resolutions,
            rivals: Vec::new(),
            are_rivals_sorted: true,
            arrivals: Default::default(),
            taken,
            examined: 0,
            is_taken,
            demands,
            demanded: 0,
            first_come: false,
        }
    }

    /// ld64's rule: the earlier of a member and a shared library wins, wherever the need for the name lies.
    pub fn first_come(self) -> Self {
        Self { first_come: true, ..self }
    }

    /// The files so far, in the order in which they were taken.
    pub fn taken(&self) -> &[Taken<T>] {
        &self.taken
    }

    /// Registers lazy symbols: each is a name, and a file that would define it if extracted.
    pub fn add_lazy_symbols(&mut self, lazy_symbols: &[(&'a [u8], FileId)]) -> Result<()> {
        let names: Vec<_> = lazy_symbols.iter().map(|&(name, _)| name).collect();
        let ids = self.names.intern_list(&names)?;
        self.resolutions.resize(self.names.all().len(), Resolution::default());
        for (id, &(_, file)) in ids.into_iter().zip(lazy_symbols) {
            let resolution = &mut self.resolutions[id.index()];
            if let Some(first) = resolution.lazy {
                resolution.contested = true;
                self.rivals.push((id, first.max(file)));
            }
            keep_first(&mut resolution.lazy, file);
        }
        (self.examined, self.demanded, self.are_rivals_sorted) = (0, 0, false);
        Ok(())
    }

    /// Gives ids to names from the settings, which count as coming before every file.
    pub fn mention(&mut self, names: &[&'a [u8]], role: Role) -> Result<Vec<SymbolId>> {
        let ids = self.names.intern_list(names)?;
        match role {
            Role::Needs | Role::NeedsDefined => self.demands.extend(&ids),
            Role::Mentions => {}
            _ => {
                let count = self.resolutions.len();
                ids.iter().filter(|id| id.index() < count).for_each(|id| self.resolutions[id.index()].defined = true);
            }
        }
        Ok(ids)
    }

    /// Takes these files, and extracts every member that they need.
    pub fn extract(&mut self, mut wave: Vec<FileId>, open: impl Open<'a, T>) -> Result<()> {
        loop {
            wave.retain(|&file| self.claim(file));
            let opened = try_map(wave.clone(), &open)?;
            let lists: Vec<_> = opened.iter().map(|(_, mentions)| &mentions.names[..]).collect();
            let ids = self.names.intern(&lists)?;
            for ((file, (contents, Mentions { roles, .. })), symbols) in wave.into_iter().zip(opened).zip(ids) {
                self.taken.push(Taken { file, contents, symbols, roles, is_dormant: false });
            }
            wave = self.next_wave();
            if wave.is_empty() {
                return Ok(());
            }
        }
    }

    pub fn names(&self) -> &Names<'a> {
        &self.names
    }

    /// The files so far, in the order in which they were taken.
    pub fn taken_mut(&mut self) -> &mut [Taken<T>] {
        &mut self.taken
    }

    /// The names, and the files in command-line order.
    pub fn finish(mut self) -> (Names<'a>, Vec<Taken<T>>) {
        self.taken.sort_by_key(|taken| taken.file);
        (self.names, self.taken)
    }

    /// Marks the file as taken, and returns whether it was not before.
    fn claim(&mut self, file: FileId) -> bool {
        if self.is_taken.len() <= file.index() {
            self.is_taken.resize(file.index() + 1, false);
        }
        !std::mem::replace(&mut self.is_taken[file.index()], true)
    }

    /// The members to extract for the undefined symbols of the files and the settings that are new since the last call.
    fn next_wave(&mut self) -> Vec<FileId> {
        let demands = &self.demands[std::mem::replace(&mut self.demanded, self.demands.len())..];
        let mut needs: Vec<_> = demands.iter().map(|&id| (id, FileId(0))).collect();
        for taken in &self.taken[std::mem::replace(&mut self.examined, self.taken.len())..] {
            let place = self.arrivals.get(&taken.file).copied().unwrap_or(taken.file);
            let needer = if self.first_come { FileId(0) } else { place };
            for (&id, role) in taken.symbols.iter().zip(&taken.roles) {
                let Some(resolution) = self.resolutions.get_mut(id.index()) else { continue };
                match role {
                    Role::Needs | Role::NeedsDefined => needs.push((id, needer)),
                    Role::Mentions => {}
                    Role::Defines | Role::DefinesData | Role::DefinesWeakly | Role::Common => resolution.defined = true,
                    Role::Provides | Role::ProvidesData => keep_first(&mut resolution.provided, place),
                }
            }
        }
        let member = |(id, from): (SymbolId, _)| Some((id, from, self.resolutions.get(id.index())?.member_for(from)?));
        let is_new = |&(_, _, file): &(_, _, FileId)| self.is_taken.get(file.index()) != Some(&true);
        let mut wanted: Vec<_> = needs.into_iter().filter_map(member).filter(is_new).collect();
        if wanted.iter().any(|(id, ..)| self.resolutions[id.index()].contested) {
            self.drop_redundant(&mut wanted);
        }
        for &(_, needer, member) in &wanted {
            let place = self.arrivals.entry(member).or_insert(FileId(u32::MAX));
            *place = needer.max(member).min(*place);
        }
        let mut wave: Vec<_> = wanted.into_iter().map(|(.., member)| member).collect();
        wave.sort_unstable();
        wave
    }

    /// Drops each need whose name an earlier member of the wave also defines. Other linkers extract members one by one,
    /// and so would take no second member for that name.
    ///
    /// Each need is a name, the file that has the need, and the member that would answer it.
    fn drop_redundant(&mut self, wanted: &mut Vec<(SymbolId, FileId, FileId)>) {
        if !std::mem::replace(&mut self.are_rivals_sorted, true) {
            self.rivals.sort_unstable();
        }
        if self.first_come {
            // ld64 goes through its undefined symbols by name.
            wanted.sort_by_key(|&(id, ..)| self.names.all()[id.index()]);
        } else {
            wanted.sort_by_key(|&(_, needer, member)| needer.max(member));
        }
        let (mut seen, mut chosen) = (HashSet::new(), HashSet::new());
        wanted.retain(|&(id, _, member)| {
            let rivals = &self.rivals[self.rivals.partition_point(|rival| rival.0 < id)..];
            let mut rivals = rivals.iter().take_while(|rival| rival.0 == id);
            seen.insert(id) && !rivals.any(|(_, file)| chosen.contains(file)) && chosen.insert(member)
        });
    }
}

fn keep_first(first: &mut Option<FileId>, file: FileId) {
    *first = Some(first.map_or(file, |first| first.min(file)));
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::Role::{Defines, Needs, Provides};
    use super::*;

    const OBJECT: bool = false;
    const MEMBER: bool = true;

    fn taken(files: &[(bool, &[(&'static str, Role)])]) -> Vec<u32> {
        let open = |file: FileId| {
            let mut mentions = Mentions::default();
            files[file.index()].1.iter().for_each(|&(name, role)| _ = mentions.push(name.as_bytes(), role));
            Ok(((), mentions))
        };
        let (members, objects): (Vec<_>, _) = (0..files.len()).map(FileId::new).partition(|id| files[id.index()].0);
        let mut resolver = Resolver::new();
        for id in members {
            resolver
                .add_lazy_symbols(&open(id).unwrap().1.definitions().map(|name| (name, id)).collect::<Vec<_>>())
                .unwrap();
        }
        resolver.extract(objects, open).unwrap();
        resolver.finish().1.iter().map(|taken| taken.file.0).collect()
    }

    #[test]
    fn members_are_taken_in_chains_and_backwards() {
        let (b, a) = ([("b", Defines)], [("a", Defines), ("b", Needs)]);
        assert_eq!(taken(&[(MEMBER, &b), (OBJECT, &[("a", Needs)]), (MEMBER, &a), (MEMBER, &a)]), [0, 1, 2]);
    }

    #[test]
    fn a_member_that_answers_two_needs_spares_a_second() {
        let (b, both) = ([("b", Defines)], [("a", Defines), ("b", Defines)]);
        assert_eq!(taken(&[(MEMBER, &b), (MEMBER, &both), (OBJECT, &[("a", Needs), ("b", Needs)])]), [1, 2]);
        assert_eq!(taken(&[(MEMBER, &b), (MEMBER, &both), (OBJECT, &[("b", Needs), ("a", Needs)])]), [0, 1, 2]);
    }

    #[test]
    fn a_provider_stops_a_member_only_if_it_is_seen_in_time() {
        let (needs, member, provides) = ([("a", Needs)], [("a", Defines)], [("a", Provides)]);
        assert_eq!(taken(&[(OBJECT, &needs), (MEMBER, &member), (OBJECT, &provides)]), [0, 1, 2]);
        assert_eq!(taken(&[(OBJECT, &needs), (OBJECT, &provides), (MEMBER, &member)]), [0, 1]);
        assert_eq!(taken(&[(MEMBER, &member), (OBJECT, &provides), (OBJECT, &needs)]), [1, 2]);
        let (late, wants) = ([("b", Defines), ("a", Needs)], [("b", Needs)]);
        assert_eq!(taken(&[(MEMBER, &late), (MEMBER, &member), (OBJECT, &provides), (OBJECT, &wants)]), [0, 2, 3]);
        assert_eq!(taken(&[(OBJECT, &needs), (MEMBER, &member), (OBJECT, &member)]), [0, 2]);
    }
}
