//! Finds what the live atoms need of the linker and of dyld, and adds the sections that hold it.

use object::macho;

use super::program::Program;
use super::read::relocations::Kind;
use super::report;
use super::route::{Refusal, Route, route};
use super::sections::{SectionId, Sections};
use super::stubs::{BINDER, Sizes};
use super::symbol::{Flags, Place, Symbol};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::output::CHUNK_SIZE;
use crate::lowering::link::pack::{Align, Run, runs};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::report::{missing, undefined};
use crate::lowering::link::slots::Slots;
use crate::lowering::plan::severity::Severity;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::text;

// The tables in which a symbol may have a place.
pub const GOT: usize = 0;
pub const STUBS: usize = 1;
/// Pointers that dyld fills on the first call.
pub const LAZY: usize = 2;
pub const IMPORTS: usize = 3;

/// A pointer that dyld sets.
#[derive(Clone, Copy)]
pub struct Fixup {
    /// The offset in its section, until `Tables::place` makes it an address.
    pub at: u64,
    pub addend: i64,
    /// Without one, dyld only slides what the pointer holds.
    pub bound: Option<SymbolId>,
}

/// The sections that hold the tables.
#[derive(Default)]
pub struct Homes {
    pub got: Option<SectionId>,
    pub stubs: Option<SectionId>,
    pub lazy: Option<SectionId>,
    /// The code that lazy pointers start out leading to, and a word by which dyld knows the image that calls it.
    pub helper: Option<SectionId>,
    pub cookie: Option<SectionId>,
}

pub struct Tables {
    pub slots: Slots<4>,
    pub homes: Homes,
    /// dyld's function that fills a lazy pointer, if there may be any.
    pub binder: Option<SymbolId>,
    /// In order within each section.
    pub fixups: Vec<(SectionId, Vec<Fixup>)>,
}

#[derive(Default)]
struct Needs {
    requests: Vec<(SymbolId, usize)>,
    fixups: Vec<Fixup>,
    undefined: Vec<(SymbolId, AtomId, u32)>,
}

struct Scanner<'p, 'a> {
    program: &'p Program<'a>,
    binder: Option<SymbolId>,
}

impl Tables {
    /// `personalities` are what `__unwind_info` needs slots for, each with a function that has it.
    pub fn build<'a>(
        program: &Program<'a>,
        sections: &mut Sections<'a>,
        personalities: &[(SymbolId, AtomId)],
    ) -> Result<Self> {
        let is_lazy = !program.shape.chained && !program.options.bind_at_load;
        let binder = program.names.find(BINDER).filter(|&id| is_lazy && program.symbol(id).is_import());
        let (scanner, mut tasks) = (Scanner { program, binder }, Vec::new());
        for (id, output) in sections.iter() {
            let is_writable = sections.protection(program, output.segment)[1].contains(macho::VM_PROT_WRITE);
            tasks.extend(runs(&output.members, CHUNK_SIZE / 4).map(|run| (id, run, is_writable)));
        }
        let mut needs = try_map(tasks, |(id, run, is_writable)| Ok((id, scanner.scan(run, is_writable)?)))?;
        let last = &mut needs.push_mut(Default::default()).1;
        for &(id, function) in personalities {
            match program.symbol(id) {
                Symbol { place: Place::Undefined, .. } => last.undefined.push((id, function, 0)),
                symbol => scanner.request(last, id, symbol, Route::Slot),
            }
        }
        if let Some(entry) = program.entry.filter(|&id| program.symbol(id).is_import()) {
            scanner.request(last, entry, program.symbol(entry), Route::Stub);
        }
        refuse_undefined(program, needs.iter().flat_map(|(_, needs)| &needs.undefined))?;

        let slots = Slots::allocate(program.id_count(), needs.iter().flat_map(|(_, it)| it.requests.iter().copied()));
        let fixups = needs.into_iter().map(|(id, needs)| (id, needs.fixups)).filter(|(_, it)| !it.is_empty()).collect();
        let mut tables = Self { slots, homes: Homes::default(), binder, fixups };
        tables.add_sections(program, sections);
        Ok(tables)
    }

    fn add_sections<'a>(&mut self, program: &Program<'a>, sections: &mut Sections<'a>) {
        let sizes = Sizes::of(program.shape.arch);
        let [got, stubs, lazy] = [GOT, STUBS, LAZY].map(|table| self.slots.table(table).len() as u64);
        let mut add = |count: u64, segment: &'a str, name: &'a str, flags, align, size| {
            (count != 0).then(|| sections.add(program, (segment.as_bytes(), name.as_bytes()), flags, align, size))
        };
        let code = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
        self.homes = Homes {
            got: add(got, "__DATA", "__got", macho::S_NON_LAZY_SYMBOL_POINTERS.into(), 8, 8 * got),
            stubs: add(stubs, "__TEXT", "__stubs", macho::S_SYMBOL_STUBS | code, 4, sizes.stub * stubs),
            lazy: add(lazy, "__DATA", "__la_symbol_ptr", macho::S_LAZY_SYMBOL_POINTERS.into(), 8, 8 * lazy),
            helper: add(lazy, "__TEXT", "__stub_helper", code, 4, sizes.helper_header + sizes.helper * lazy),
            cookie: add(lazy, "__DATA", "__dyld_private", macho::S_REGULAR.into(), 8, 8),
        };
        let slot = |(&id, index): (&SymbolId, u64)| match program.symbol(id) {
            Symbol { place: Place::Absolute(_), .. } => None,
            symbol => Some(Fixup { at: 8 * index, addend: 0, bound: symbol.is_bound().then_some(id) }),
        };
        if let Some(got) = self.homes.got.filter(|_| program.shape.dynamic) {
            self.fixups.push((got, self.slots.table(GOT).iter().zip(0..).filter_map(slot).collect()));
        }
        let slid = (0..lazy).map(|index| Fixup { at: 8 * index, addend: 0, bound: None });
        self.fixups.extend(self.homes.lazy.map(|home| (home, slid.collect())));
    }

    /// Returns whether every pointer is aligned, as a chain needs.
    pub fn check_alignment(
        &self,
        job: &mut Job<'_>,
        program: &Program<'_>,
        sections: &mut Sections<'_>,
    ) -> Result<bool> {
        let severity = program.options.checks.unaligned_pointers;
        if !program.shape.chained && severity.is_none() {
            return Ok(false);
        }
        for &(id, _) in &self.fixups {
            sections[id].align = sections[id].align.max(Align::of(8));
        }
        let mut all = self.fixups.iter().flat_map(|(id, fixups)| fixups.iter().map(|fixup| (*id, fixup.at)));
        let Some((id, at)) = all.find(|(_, at)| at % 8 != 0) else { return Ok(true) };
        let members = &sections[id].members;
        let member = members.get(members.partition_point(|member| member.end() <= at));
        let site = member.map(|it| report::site(program, it.atom, (at - it.offset) as u32)).unwrap_or_default();
        let outcome = if program.shape.chained { ", so the fix-ups are not chained" } else { "" };
        match severity.unwrap_or(Severity::Warn) {
            Severity::Fail => {
                return Err(Error::relocation(site, problem!("the pointer is not aligned", "align it")));
            }
            Severity::Warn => {
                job.warn(DiagnosticKind::Relocation, format_args!("{site}: the pointer is not aligned{outcome}"))
            }
            Severity::Ignore => {}
        }
        Ok(false)
    }

    /// All the fix-ups, in order of their addresses.
    pub fn place(&mut self, address: impl Fn(SectionId) -> u64) -> Vec<Fixup> {
        self.fixups.sort_by_key(|&(id, _)| address(id));
        let mut all = Vec::with_capacity(self.fixups.iter().map(|(_, fixups)| fixups.len()).sum());
        for (id, fixups) in self.fixups.drain(..) {
            all.extend(fixups.into_iter().map(|fixup| Fixup { at: fixup.at + address(id), ..fixup }));
        }
        all
    }
}

impl Scanner<'_, '_> {
    fn scan(&self, run: Run<'_>, is_writable: bool) -> Result<Needs> {
        let (program, mut needs) = (self.program, Needs::default());
        for member in run.members {
            let (object, atom) = program.object_and_atom(member.atom);
            let mut is_base_fixed = false;
            for relocation in object.relocations(atom) {
                let (id, symbol) = program.resolve(object, relocation.referent);
                let refuse = |refusal: Refusal| report::refusal(program, member.atom, relocation, refusal.explain());
                let is_fixed = || matches!(symbol.place, Place::Absolute(_)) && program.shape.slides;
                let at = member.offset + u64::from(relocation.offset);
                match route(program, object, atom, relocation, symbol) {
                    Ok(Route::Direct) if relocation.kind == Kind::Minus => is_base_fixed = is_fixed(),
                    // A distance between what slides and what does not is known only at run time.
                    Ok(Route::Direct)
                        if matches!(relocation.kind, Kind::Difference32 | Kind::Difference64)
                            && is_fixed() != is_base_fixed =>
                    {
                        return Err(refuse(Refusal::Distance));
                    }
                    Ok(Route::Direct | Route::Bypass | Route::BlockOffset) => {}
                    Ok(Route::Loader) if !is_writable && !program.shape.slides && !symbol.is_import() => {}
                    Ok(Route::Loader | Route::Hook) if !is_writable => return Err(refuse(Refusal::ReadOnly)),
                    Ok(Route::Hook) => {
                        needs.fixups.push(Fixup { at, addend: 0, bound: None });
                        if symbol.atom().is_none() {
                            self.request(&mut needs, id, symbol, Route::Stub);
                        }
                    }
                    Ok(Route::Loader) => {
                        needs.fixups.push(Fixup {
                            at,
                            addend: relocation.addend,
                            bound: symbol.is_bound().then_some(id),
                        });
                        self.request(&mut needs, id, symbol, Route::Loader);
                    }
                    Ok(route) => self.request(&mut needs, id, symbol, route),
                    Err(Refusal::Undefined) => needs.undefined.push((id, member.atom, relocation.offset)),
                    Err(refusal) => return Err(refuse(refusal)),
                }
            }
        }
        Ok(needs)
    }

    fn request(&self, needs: &mut Needs, id: SymbolId, symbol: Symbol, route: Route) {
        if symbol.is_import() {
            needs.requests.push((id, IMPORTS));
        }
        match (route, self.binder) {
            (Route::Stub, Some(binder)) if symbol.is_import() && !symbol.is(Flags::WEAK) => {
                needs.requests.extend([(id, STUBS), (id, LAZY), (binder, GOT), (binder, IMPORTS)]);
            }
            (Route::Stub, _) => needs.requests.extend([(id, STUBS), (id, GOT)]),
            (Route::Slot, _) => needs.requests.push((id, GOT)),
            _ => {}
        }
    }
}

fn refuse_undefined<'n>(program: &Program<'_>, uses: impl Iterator<Item = &'n (SymbolId, AtomId, u32)>) -> Result<()> {
    let mut sites = Vec::new();
    for &(id, atom, offset) in uses {
        let name = program.name(id);
        if id.index() >= program.globals.len() {
            let problem = Problem::new(
                format!("it refers to {}, which lies in no section of the image", text(name)),
                "rebuild it",
            );
            return Err(Error::input(program.object(atom).file, problem));
        }
        sites.push((name, (atom, offset)));
    }
    if sites.is_empty() {
        return Ok(());
    }
    let findings = missing(sites, |name| program.near_miss(name));
    Err(undefined(program.plan.wording, &findings, |&(atom, offset)| report::site(program, atom, offset)))
}
