//! ELF's roots and edges for garbage collection.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexMap;
use object::elf;
use rayon::prelude::*;

use super::linker_defined::LinkerDefined;
use super::program::Program;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::{Companion, InputSection, is_hook_list};
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::link::gc::{Live, Marker};
use crate::lowering::link::ids::AtomId;

/// The exports that one task starts from.
const EXPORTS_PER_SEED: usize = 1 << 12;

struct Graph<'g, 'a> {
    program: &'g Program<'a>,
    /// By section name X: the atoms that `__start_X` and `__stop_X` enclose, and whether they are marked live yet.
    enclosed: IndexMap<&'a [u8], (Vec<AtomId>, AtomicBool)>,
    /// By library, whether something that stays needs it.
    is_used: Vec<AtomicBool>,
}

/// Whether garbage collection runs. With `-r` there are no exports to start from, so it needs a root from `-e` or `-u`.
pub fn is_on(program: &Program<'_>) -> bool {
    let plan = program.plan;
    let has_start = || plan.entry.is_some() || !plan.undefined.is_empty() || !plan.keep.is_empty();
    plan.gc_sections && (!program.shape.relocatable || (!plan.elf.supplies_runtime && has_start()))
}

/// Returns the atoms that stay, and for each library whether one of them needs a symbol of it.
///
/// `placed` gives the roots that follow from the layout.
pub fn mark<'a>(program: &Program<'a>, placed: fn(&Program<'a>) -> Vec<AtomId>) -> (Live, Vec<bool>) {
    let is_used = program.libraries.iter().map(|_| AtomicBool::new(false)).collect();
    let mut graph = Graph { program, enclosed: IndexMap::new(), is_used };
    let live = if is_on(program) {
        graph.find_enclosed();
        let (objects, exports) = (&program.objects, program.exports.list.chunks(EXPORTS_PER_SEED).collect::<Vec<_>>());
        let roots = |seed: usize, marker: &mut Marker<'_>| match seed.checked_sub(objects.len()) {
            None => graph.keep_roots(&objects[seed], marker),
            Some(part) if part < exports.len() => {
                exports[part].iter().for_each(|export| graph.keep(&program.globals[export.symbol.index()], marker));
            }
            Some(_) => {
                placed(program).into_iter().for_each(|atom| marker.keep(atom));
                graph.keep_named(marker);
            }
        };
        let seeds = objects.len() + exports.len() + 1;
        Live::reachable(program.atom_counts(), seeds, roots, |atom, marker| graph.follow(atom, marker))
    } else {
        program.globals.par_iter().with_min_len(1 << 14).for_each(|symbol| graph.note_import(symbol));
        Live::all(program.atom_counts())
    };
    (live, graph.is_used.into_iter().map(AtomicBool::into_inner).collect())
}

/// Roots are the sections that the loader or the C runtime uses without any reference, and the non-allocated ones.
fn is_root(atom: &InputSection<'_>) -> bool {
    match atom.kind {
        _ if atom.is(elf::SHF_GNU_RETAIN) => true,
        _ if !atom.is(elf::SHF_ALLOC) => !atom.is_companion,
        _ if atom.name.starts_with(b".text") => false,
        elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => true,
        elf::SHT_NOTE => !atom.is_companion,
        _ => matches!(atom.name, b".init" | b".fini" | b".jcr" | b".interp") || is_hook_list(atom.name),
    }
}

fn is_unwind_table(atom: &InputSection<'_>) -> bool {
    matches!(atom.name, b".eh_frame" | b".sframe")
}

/// The byte ranges of the CIEs in an `.eh_frame`. A truncated record counts as a CIE, to be safe.
fn cie_ranges(bytes: &[u8]) -> Vec<Range<u64>> {
    let word = |at: usize| bytes.get(at..)?.first_chunk().map(|&word| u32::from_le_bytes(word) as usize);
    let (mut ranges, mut at) = (Vec::new(), 0);
    while let Some(length) = word(at) {
        let end = at.saturating_add(4).saturating_add(length);
        if end > bytes.len() || word(at + 4) == Some(0) {
            ranges.push(at as u64..end as u64);
        }
        at = end;
    }
    ranges
}

impl<'a> Graph<'_, 'a> {
    fn keep_roots(&self, object: &Object<'a>, marker: &mut Marker<'_>) {
        object.atoms().filter(|(_, atom)| is_root(atom)).for_each(|(id, _)| marker.keep(id));
        if !self.program.shape.relocatable {
            return;
        }
        // Only the final link knows which sections `__start_X` and a layout ask for.
        let is_for_later = |atom: &InputSection<'_>| {
            is_unwind_table(atom) || (!atom.name.starts_with(b".") && !atom.is(elf::SHF_LINK_ORDER))
        };
        object.atoms().filter(|(_, atom)| is_for_later(atom)).for_each(|(id, _)| marker.keep(id));
        // The `.neutral` record is passed on and still names the object's exports, so they have to stay.
        if object.record.is_some() {
            let globals = object.globals_ids().map(|(_, id)| &self.program.globals[id.index()]);
            let visible = globals.filter(|symbol| symbol.is_defined() && symbol.visibility() != elf::STV_HIDDEN);
            visible.for_each(|symbol| self.keep(symbol, marker));
        }
    }

    /// `-r` copies an unwind table whole. The table keeps personality routines and exception tables live, but not the
    /// functions that it describes.
    fn follow_unwind_table(&self, object: &Object<'a>, atom: &InputSection<'a>, marker: &mut Marker<'_>) {
        let cies = if atom.name == b".eh_frame" { cie_ranges(atom.bytes) } else { Vec::new() };
        let is_in_cie = |at: u64| cies.get(cies.partition_point(|it| it.end <= at)).is_some_and(|it| it.contains(&at));
        for relocation in atom.relocations {
            let Some((_, symbol)) = self.program.referent(object, relocation.r_sym(LE, false) as usize) else {
                continue;
            };
            let is_code = matches!(symbol.place, Place::Atom(home) if self.program.atom(home).is(elf::SHF_EXECINSTR));
            if !is_code || is_in_cie(relocation.r_offset.get(LE)) {
                self.keep(&symbol, marker);
            }
        }
    }

    fn find_enclosed(&mut self) {
        let names = self.program.linker_defined.iter().filter_map(|defined| defined.section());
        self.enclosed = names.filter(|name| !name.starts_with(b".")).map(|name| (name, Default::default())).collect();
        if self.enclosed.is_empty() {
            return;
        }
        // An `SHF_LINK_ORDER` section is kept only by the section that it links to, and not by `__start_X`.
        let index = |(id, atom): (AtomId, &InputSection<'a>)| {
            let is_candidate = !atom.name.starts_with(b".") && !atom.is(elf::SHF_LINK_ORDER);
            Some((is_candidate.then(|| self.enclosed.get_index_of(atom.name))??, id))
        };
        let found: Vec<_> = self.program.objects.par_iter().flat_map_iter(|it| it.atoms().filter_map(index)).collect();
        found.into_iter().for_each(|(index, id)| self.enclosed[index].0.push(id));
    }

    fn keep_named(&self, marker: &mut Marker<'_>) {
        let (program, options) = (self.program, &self.program.plan.elf);
        let aliases = options.defsyms.iter().map(|defsym| &defsym.name);
        let named = [&options.init, &options.fini].into_iter().chain(aliases).filter_map(|name| program.defined(name));
        named.chain(program.roots.iter().copied()).for_each(|id| self.keep(&program.globals[id.index()], marker));
        // glibc reaches its `__libc_*` sections only through `__start_X` and `__stop_X`, and lacks `SHF_GNU_RETAIN`.
        let is_kept = |name: &&&[u8]| !options.start_stop_gc || name.starts_with(b"__libc_");
        self.enclosed.keys().filter(is_kept).for_each(|name| self.keep_enclosed(name, marker));
    }

    fn keep_enclosed(&self, name: &[u8], marker: &mut Marker<'_>) {
        if let Some((atoms, _)) = self.enclosed.get(name).filter(|(_, is_kept)| !is_kept.swap(true, Relaxed)) {
            atoms.iter().for_each(|&atom| marker.keep(atom));
        }
    }

    #[inline(always)]
    fn keep(&self, symbol: &Symbol, marker: &mut Marker<'_>) {
        match symbol.place {
            Place::Atom(atom) => marker.keep(atom),
            Place::LinkerDefined(index) => {
                let section = LinkerDefined::section(self.program.linker_defined[index as usize]);
                section.into_iter().for_each(|name| self.keep_enclosed(name, marker));
            }
            _ => self.note_import(symbol),
        }
    }

    fn note_import(&self, symbol: &Symbol) {
        if let Place::Library { library, .. } = symbol.place
            && !self.is_used[library as usize].load(Relaxed)
            // A neutral object's import names its library, so even a weak one makes that library needed.
            && (symbol.is(Traits::STRONG) || self.program.libraries[library as usize].is_import_stub())
        {
            self.is_used[library as usize].store(true, Relaxed);
        }
    }

    fn follow(&self, id: AtomId, marker: &mut Marker<'_>) {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        if self.program.shape.relocatable && is_unwind_table(atom) {
            self.follow_unwind_table(object, atom, marker);
        } else if (atom.is(elf::SHF_ALLOC) && !atom.is_frames) || atom.name == b".note.stapsdt" {
            // `.note.stapsdt` is not loaded, but tracers read it from the file and need its addresses to be live.
            self.keep_referents(object, atom.relocations, marker);
        }
        for companion in object.contents.companions(atom) {
            match companion {
                Companion::Atom(index) => marker.keep(object.atom_id(index)),
                Companion::Fde(index) => {
                    let fde = &object.contents.fdes[index as usize];
                    self.keep_referents(object, &fde.span.relocations[1..], marker);
                    self.keep_referents(object, object.contents.cies[fde.cie as usize].relocations, marker);
                }
            }
        }
    }

    #[inline(always)]
    fn keep_referents(&self, object: &Object<'a>, relocations: &[Rela], marker: &mut Marker<'_>) {
        for relocation in relocations {
            if let Some((_, symbol)) = self.program.referent(object, relocation.r_sym(LE, false) as usize) {
                self.keep(&symbol, marker);
            }
        }
    }
}

/// The symbols that an object defines in sections that the link leaves out.
pub fn dropped_names<'a>(object: &Object<'a>, live: &Live) -> impl Iterator<Item = &'a [u8]> {
    let is_dropped = |&index: &usize| match object.own_symbol(index) {
        symbol if symbol.kind() == elf::STT_SECTION => false,
        Symbol { place: Place::Atom(atom), .. } => !live.has(atom),
        Symbol { place, .. } => place == Place::Dropped,
    };
    (0..object.syms.len()).filter(is_dropped).map(|index| object.symbol_name(index))
}
