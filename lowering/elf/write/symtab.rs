//! The symbol table that tools read.
//!
//! It is never held in memory. Each part is gone through once to measure it, and again as its bytes are written.

use std::ops::Range;

use object::elf::{self, SymbolInfo, SymbolOther};
use object::read::elf::SectionHeader as _;
use object::write::elf::Sym;
use rayon::prelude::*;

use crate::lowering::constant_time::MARK;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::read::sections::is_debug;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::elf::read::{LE, lookup_name};
use crate::lowering::elf::symbols::gc;
use crate::lowering::link::ids::{SymbolId, running_totals};
use crate::lowering::link::output::Chunk;
use crate::lowering::link::parallel::cut;
use crate::lowering::plan::elf::Discard;
use crate::model::error::{Error, Result, problem};
use crate::model::target::Arch;

const SYMBOLS_PER_PART: usize = 1 << 12;

/// Some consecutive entries.
#[derive(Clone)]
enum Part {
    /// Some of an object's locals.
    Locals(usize, Range<usize>),
    /// The constant-time mark, which stands in relocatable output for all its inputs' marks.
    Mark,
    Localised(Range<usize>),
    Globals(Range<usize>),
}

pub struct Symtab<'s, 'i, 'a> {
    image: &'s Image<'i, 'a>,
    /// The count of entries before the parts: the null entry, any section symbols, and any entry for `nowhere`.
    leading: usize,
    /// The index of the symbol that emitted debug relocations name in place of a dropped one.
    pub nowhere: u32,
    parts: Vec<Part>,
    /// Where each part's entries and names start, after the leading ones.
    entries: Vec<usize>,
    names: Vec<usize>,
    selection: Selection,
}

/// Which symbols are left out, beyond those that the settings discard.
struct Selection {
    /// For relocatable output after garbage collection: by global, whether what is left still names it.
    named: Option<Vec<bool>>,
    /// Whether the file has the debug sections, and so the symbols that lie in them.
    has_debug: bool,
}

impl<'s, 'i, 'a> Symtab<'s, 'i, 'a> {
    pub fn measure(image: &'s Image<'i, 'a>) -> Result<Self> {
        Self::new(image, true)
    }

    /// The table of an image whose debug sections go to a file of their own.
    pub fn measure_without_debug(image: &'s Image<'i, 'a>) -> Result<Self> {
        Self::new(image, false)
    }

    fn new(image: &'s Image<'i, 'a>, has_debug: bool) -> Result<Self> {
        let program = image.program;
        let locals = program.objects.iter().flat_map(|object| {
            cut(1..object.first_global, SYMBOLS_PER_PART).map(|range| Part::Locals(object.id.index(), range))
        });
        let locals = locals.chain((program.shape.relocatable && program.is_marked()).then_some(Part::Mark));
        let globals = || cut(0..program.globals.len(), SYMBOLS_PER_PART);
        let parts: Vec<_> = locals.chain(globals().map(Part::Localised)).chain(globals().map(Part::Globals)).collect();
        let named = (program.shape.relocatable && gc::is_on(program)).then(|| named_globals(image));
        let selection = Selection { named, has_debug };
        let measure = |part: &Part| {
            let mut size = (0, 0);
            part.each(image, &selection, |_, name, _| size = (size.0 + 1, size.1 + name.len() + 1));
            size
        };
        let sizes: Vec<_> = parts.par_iter().map(measure).collect();
        let (entries, names) =
            (running_totals(sizes.iter().map(|size| size.0)), running_totals(sizes.iter().map(|size| size.1)));
        let leading = 1 + if program.emits_relocations() { image.layout.order.len() } else { 0 };
        // On AArch64, GNU ld treats the null symbol as undefined, so `nowhere` is a nameless absolute 0 instead.
        let has_zero = program.shape.relocatable
            && program.machine.arch == Arch::Aarch64
            && image.layout.order.iter().any(|&id| is_debug(image.sections[id].name));
        let (leading, nowhere) = if has_zero { (leading + 1, leading as u32) } else { (leading, 0) };
        let symtab = Self { image, leading, nowhere, parts, entries, names, selection };
        if u32::try_from(symtab.names_size()).is_err() {
            return Err(Error::limit(problem!("the symbols' names pass the limit of 4 GiB", "strip the symbol table")));
        }
        Ok(symtab)
    }

    pub fn count(&self) -> u64 {
        (self.leading + self.entries[self.parts.len()]) as u64
    }

    pub fn local_count(&self) -> u32 {
        (self.leading + self.entries[self.parts.partition_point(|part| !matches!(part, Part::Globals(_)))]) as u32
    }

    pub fn names_size(&self) -> u64 {
        1 + self.names[self.parts.len()] as u64
    }

    /// Every entry but the leading ones, in order.
    pub fn each(&self, mut visit: impl FnMut(SymbolId, &'a [u8], &Symbol)) {
        self.parts.iter().for_each(|part| part.each(self.image, &self.selection, &mut visit));
    }

    /// By symbol, its entry's index, or 0.
    pub fn indexes(&self) -> Vec<u32> {
        let (mut indexes, mut next) = (vec![0; self.image.program.symbol_count()], self.leading as u32..);
        self.each(|id, _, _| indexes[id.index()] = next.next().unwrap_or(0));
        indexes
    }

    /// A table with a row of this size for each entry.
    pub fn rows<'c>(
        &'c self,
        offset: u64,
        size: u64,
        write: impl Fn(&Sym, &mut Vec<u8>) + Copy + Send + Sync + 'c,
    ) -> Vec<Chunk<'c>> {
        let (image, mut leading) = (self.image, Vec::new());
        for index in 0..self.leading as u32 {
            let section = index.checked_sub(1).and_then(|at| image.layout.order.get(at as usize));
            let section = section.map(|&id| image.layout[id]);
            let kind = if section.is_some() { elf::STT_SECTION } else { elf::STT_NOTYPE };
            let st_shndx = if index != 0 && section.is_none() { elf::SHN_ABS } else { elf::SHN_UNDEF };
            let (st_info, st_value) = (SymbolInfo::new(elf::STB_LOCAL, kind), section.map_or(0, |spot| spot.address));
            let (section, st_other) = (section.map(|spot| spot.index), SymbolOther(0));
            write(&Sym { section, st_name: 0, st_info, st_other, st_shndx, st_value, st_size: 0 }, &mut leading);
        }
        let parts = self.parts.iter().zip(self.entries.windows(2)).zip(&self.names).map(|((part, entries), &names)| {
            let (first, count) = ((self.leading + entries[0]) as u64, (entries[1] - entries[0]) as u64);
            Chunk::new(offset + first * size, count * size, move |out| {
                let mut next_name = 1 + names;
                part.each(image, &self.selection, |id, name, symbol| {
                    write(&image.sym(id, symbol, next_name as u32), out);
                    next_name += name.len() + 1;
                });
                Ok(())
            })
        });
        parts.chain([Chunk::bytes(offset, leading)]).collect()
    }

    pub fn names(&self, offset: u64) -> Vec<Chunk<'_>> {
        let parts = self.parts.iter().zip(self.names.windows(2)).map(|(part, names)| {
            Chunk::new(offset + 1 + names[0] as u64, (names[1] - names[0]) as u64, move |out| {
                part.each(self.image, &self.selection, |_, name, _| {
                    out.extend_from_slice(name);
                    out.push(0);
                });
                Ok(())
            })
        });
        parts.chain([Chunk::bytes(offset, [0])]).collect()
    }
}

/// By global: whether a root or a live section refers to it. `-r` omits the other undefined symbols, which would make
/// the final link extract archive members for dead code.
fn named_globals(image: &Image<'_, '_>) -> Vec<bool> {
    let (program, mut named) = (image.program, vec![false; image.program.globals.len()]);
    let mut note = |id: SymbolId| named.get_mut(id.index()).into_iter().for_each(|is_named| *is_named = true);
    program.roots.iter().copied().for_each(&mut note);
    for object in &program.objects {
        for (_, atom) in object.atoms().filter(|&(id, _)| image.sections.has(id)) {
            let group = object.headers.get(atom.section as usize).filter(|_| atom.kind == elf::SHT_GROUP);
            let indexes = atom.relocations.iter().map(|it| it.r_sym(LE, false)).chain(group.map(|it| it.sh_info(LE)));
            indexes.filter_map(|index| program.referent(object, index as usize)).for_each(|(id, _)| note(id));
        }
    }
    named
}

impl Part {
    #[inline]
    fn each<'a>(
        &self,
        image: &Image<'_, 'a>,
        Selection { named, has_debug }: &Selection,
        mut visit: impl FnMut(SymbolId, &'a [u8], &Symbol),
    ) {
        let program = image.program;
        // Emitted relocations may name any symbol.
        let (discard, retained) = match program.emits_relocations() {
            true => (Discard::Nothing, None),
            false => (program.plan.elf.discard, program.retained.as_ref()),
        };
        let mut visit = |id, name, symbol: &Symbol| {
            if retained.is_none_or(|names| !symbol.is_defined() || names.contains(lookup_name(name))) {
                visit(id, name, symbol);
            }
        };
        let stays = |symbol: &Symbol| match symbol.place {
            Place::Atom(atom) => {
                image.sections.has(atom)
                    && (*has_debug || !image.sections[image.sections.placement(atom).section].is_debug())
            }
            place => place != Place::Dropped,
        };
        let (range, is_local) = match self {
            Self::Mark => {
                let info = SymbolInfo::new(elf::STB_LOCAL, elf::STT_NOTYPE);
                let mark = Symbol { info, ..Symbol::new(Place::Absolute, elf::STT_NOTYPE, 1) };
                return visit(program.no_symbol(), MARK.as_bytes(), &mark);
            }
            Self::Locals(..) if discard == Discard::All => return,
            Self::Locals(object, range) => {
                let object = &program.objects[*object];
                for index in range.clone().filter(|&index| object.syms[index].st_info.st_type() != elf::STT_SECTION) {
                    let Some(symbol) = Some(object.own_symbol(index)).filter(stays) else { continue };
                    let name = object.symbol_name(index);
                    let is_mark = object.is_marked && name == MARK.as_bytes();
                    if !is_mark && (discard == Discard::Nothing || !name.starts_with(b".L")) {
                        visit(SymbolId(object.first_local.0 + index as u32), name, &symbol);
                    }
                }
                return;
            }
            Self::Localised(range) => (range, true),
            Self::Globals(range) => (range, false),
        };
        let lists_unused = !program.plan.gc_sections || program.emits_relocations();
        for (id, symbol) in range.clone().map(|index| (SymbolId::new(index), &program.globals[index])) {
            let is_listed =
                || lists_unused && symbol.is(Traits::USED) && named.as_ref().is_none_or(|named| named[id.index()]);
            let is_wanted = || symbol.is_defined() || image.tables.slots.has(id) || is_listed();
            if symbol.is(Traits::LOCALISED) == is_local && is_wanted() && stays(symbol) {
                let info = if is_local { SymbolInfo::new(elf::STB_LOCAL, symbol.kind()) } else { symbol.info };
                let mut name = program.names.all()[id.index()];
                if symbol.is(Traits::VERSIONED) {
                    name = program.exports.versioned_names.get(&id).unwrap_or(&name);
                }
                visit(id, name, &Symbol { info, ..*symbol });
            }
        }
    }
}
