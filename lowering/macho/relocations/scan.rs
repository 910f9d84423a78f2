//! Scans the live atoms' relocations for the GOT entries, stubs, imports and fix-ups that they need.

use super::decide::{Refusal, Route, decide};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::pack::Run;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::report;
use crate::lowering::link::slots::Slots;
use crate::lowering::macho::read::relocations::Kind;
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::macho::symbols::requests::BINDER;
use crate::lowering::macho::symbols::sites;
use crate::model::error::{Error, Problem, Result};
use crate::model::names::text;

// The indexes in `Slots` of the tables in which a symbol may have an entry.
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
    /// The symbol that dyld binds it to. Without one, dyld only adds the slide to it, which is called a rebase.
    pub bound: Option<SymbolId>,
}

pub struct Scanned {
    /// Each symbol's index in the tables above.
    pub slots: Slots<4>,
    /// `dyld_stub_binder`, if functions may be bound lazily.
    pub binder: Option<SymbolId>,
    /// The fix-ups of each run of atoms, in the runs' order.
    pub fixups: Vec<Vec<Fixup>>,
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

/// Scans runs of atoms, each given with whether its segment is writable. `personalities` are the functions that
/// `__unwind_info` needs GOT entries for, each with an atom that uses it.
pub fn scan(
    program: &Program<'_>,
    runs: Vec<(Run<'_>, bool)>,
    personalities: &[(SymbolId, AtomId)],
) -> Result<Scanned> {
    let is_lazy = !program.shape.wants_chains && !program.binds_at_load();
    let binder = program.names.find(BINDER).filter(|&id| is_lazy && program.symbol(id).is_import());
    let scanner = Scanner { program, binder };
    let mut needs = try_map(runs, |(run, is_writable)| scanner.scan(run, is_writable))?;
    let last = needs.push_mut(Needs::default());
    for &(id, function) in personalities {
        match program.symbol(id) {
            Symbol { place: Place::Undefined, .. } => last.undefined.push((id, function, 0)),
            symbol => scanner.request(last, id, symbol, Route::Got),
        }
    }
    if let Some(entry) = program.entry.filter(|&id| program.symbol(id).is_import()) {
        scanner.request(last, entry, program.symbol(entry), Route::Stub);
    }
    refuse_undefined(program, needs.iter().flat_map(|needs| &needs.undefined))?;
    let slots = Slots::allocate(program.id_count(), needs.iter().flat_map(|needs| needs.requests.iter().copied()));
    Ok(Scanned { slots, binder, fixups: needs.into_iter().map(|needs| needs.fixups).collect() })
}

impl Scanner<'_, '_> {
    fn scan(&self, run: Run<'_>, is_writable: bool) -> Result<Needs> {
        let (program, mut needs) = (self.program, Needs::default());
        for member in run.members {
            let (object, atom) = program.object_and_atom(member.atom);
            let mut is_base_fixed = false;
            for relocation in object.relocations(atom) {
                let (id, symbol) = program.resolve(object, relocation.referent);
                let refuse = |refusal: Refusal| sites::refusal(program, member.atom, relocation, refusal.explain());
                let is_fixed = || matches!(symbol.place, Place::Absolute(_)) && program.shape.slides;
                let is_difference = || matches!(relocation.kind, Kind::Difference32 | Kind::Difference64);
                let at = member.offset + u64::from(relocation.offset);
                match decide(program, object, atom, relocation, symbol) {
                    Ok(Route::Direct) if relocation.kind == Kind::Minus => is_base_fixed = is_fixed(),
                    // A distance between what slides and what does not is known only at run time.
                    Ok(Route::Direct) if is_difference() && is_fixed() != is_base_fixed => {
                        return Err(refuse(Refusal::Distance));
                    }
                    Ok(Route::Direct | Route::Relax | Route::DtpOff) => {}
                    Ok(Route::Fixup) if !is_writable && !program.shape.slides && !symbol.is_import() => {}
                    Ok(Route::Fixup | Route::Hook) if !is_writable => return Err(refuse(Refusal::ReadOnly)),
                    Ok(Route::Hook) => {
                        needs.fixups.push(Fixup { at, addend: 0, bound: None });
                        if symbol.atom().is_none() {
                            self.request(&mut needs, id, symbol, Route::Stub);
                        }
                    }
                    Ok(Route::Fixup) => {
                        let bound = symbol.is_bound().then_some(id);
                        needs.fixups.push(Fixup { at, addend: relocation.addend, bound });
                        self.request(&mut needs, id, symbol, Route::Fixup);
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
            (Route::Got, _) => needs.requests.push((id, GOT)),
            _ => {}
        }
    }
}

fn refuse_undefined<'n>(program: &Program<'_>, uses: impl Iterator<Item = &'n (SymbolId, AtomId, u32)>) -> Result<()> {
    let mut sites = Vec::new();
    for &(id, atom, offset) in uses {
        let name = program.name(id);
        if id.index() >= program.globals.len() {
            let problem = format!("it refers to {}, which lies in no section of the image", text(name));
            return Err(Error::input(program.object(atom).file, Problem::new(problem, "rebuild it")));
        }
        sites.push((name, (atom, offset)));
    }
    let describe = |&(atom, offset): &_| sites::site(program, atom, offset);
    report::refuse_undefined(program.plan.wording, sites, |name| program.near_miss(name), describe)
}
