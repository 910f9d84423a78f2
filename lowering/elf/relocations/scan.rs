//! Finds what the relocations need: GOT and PLT entries, copies, dynamic relocations, and definitions that are missing.

use object::elf;

use super::decide::{Decision, Rules, Value};
use super::needs::{Needs, OffsetEntry, Site, Slots, Table};
use crate::lowering::elf::machine::Base;
use crate::lowering::elf::read::symbol::Traits;
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::symbols::{linker_defined, sites};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::{concat, try_map_with};
use crate::lowering::link::report::refuse_undefined;
use crate::lowering::plan::severity::Severity;
use crate::model::error::{DiagnosticKind, Problem, Result};
use crate::model::names::text;

/// What the scan finds in one object.
#[derive(Default)]
struct Found<'a> {
    requests: Vec<(SymbolId, usize)>,
    /// Requests for the PLT entries of ifuncs come last. The loader runs their resolvers, which may use any other
    /// entry.
    last_requests: Vec<(SymbolId, usize)>,
    offset_entries: Vec<OffsetEntry>,
    relative: Vec<Site<'a>>,
    symbolic: Vec<Site<'a>>,
    missing: Vec<(SymbolId, Site<'a>)>,
    got: bool,
}

/// `frames` gives the relocations of the `.eh_frame` records that an object keeps.
pub fn scan<'a, F: Iterator<Item = (AtomId, &'a [Rela])>>(
    job: &mut Job<'_>,
    rules: Rules<'_, 'a>,
    live: &Live,
    frames: impl Fn(ObjectId) -> F + Sync,
) -> Result<Needs<'a>> {
    let program = rules.program;
    let objects = if program.shape.relocatable { &[] } else { &program.objects[..] };
    let found = try_map_with(objects, |requested: &mut Vec<u16>, object| {
        requested.clear();
        requested.resize(object.syms.len(), 0);
        let loaded = object.atoms().filter(|(id, atom)| {
            !atom.relocations.is_empty() && atom.is(elf::SHF_ALLOC) && !atom.is_frames && live.has(*id)
        });
        let mut found = Found::default();
        for (atom, relocations) in loaded.map(|(id, atom)| (id, atom.relocations)).chain(frames(object.id)) {
            rules.each(atom, relocations, |relocation, decision| {
                found.add(program, Site { atom, relocation }, decision, requested);
                Ok(())
            })?;
        }
        Ok(found)
    })?;
    report_missing(job, program, found.iter().flat_map(|found| &found.missing).collect())?;
    let requests = found.iter().flat_map(|it| &it.requests).chain(found.iter().flat_map(|it| &it.last_requests));
    let slots = Slots::allocate(program.symbol_count(), requests.copied());
    let offset_entries = found.iter().flat_map(|found| &found.offset_entries).copied().collect();
    let join = |part: for<'f> fn(&'f Found<'a>) -> &'f [Site<'a>]| concat(&found.iter().map(part).collect::<Vec<_>>());
    let got = found.iter().any(|found| found.got);
    Ok(Needs {
        slots,
        offset_entries,
        relative: join(|found| &found.relative),
        symbolic: join(|found| &found.symbolic),
        got,
    })
}

impl<'a> Found<'a> {
    /// `requested` has a bit for each table that each of the object's symbols has already been entered in.
    #[inline(always)]
    fn add(&mut self, program: &Program<'a>, site: Site<'a>, decision: &Decision, requested: &mut [u16]) {
        let (id, symbol, index) = (decision.id, &decision.symbol, site.relocation.r_sym(LE, false) as usize);
        let mut request = |id: SymbolId, table: Table| {
            let bit = 1 << table as u16;
            if requested[index] & bit == 0 {
                requested[index] |= bit;
                let is_last = table == Table::Plt && symbol.kind() == elf::STT_GNU_IFUNC;
                (if is_last { &mut self.last_requests } else { &mut self.requests }).push((id, table as usize));
            }
        };
        match decision.value {
            Value::Nothing => return,
            Value::Relative => self.relative.push(site),
            Value::Symbolic => {
                request(id, Table::Symbolic);
                self.symbolic.push(site);
            }
            Value::Entry(Table::TlsLd) => request(program.no_symbol(), Table::TlsLd),
            Value::Entry(Table::CanonicalPlt) => {
                [Table::Plt, Table::CanonicalPlt].into_iter().for_each(|it| request(id, it))
            }
            Value::Entry(table) => request(id, table),
            Value::OffsetEntry(table) => {
                // The entry with no addend is requested too, since later phases read `Slots` to learn how a symbol is
                // used.
                request(id, table);
                self.offset_entries.push((id, table, decision.addend));
            }
            Value::Got => self.got = true,
            Value::Address | Value::Size | Value::Tpoff | Value::Dtpoff => {}
        }
        self.got |= decision.row.base == Base::Got;
        if symbol.is_ifunc() {
            request(id, Table::Ifunc);
        }
        if symbol.is(Traits::MISSING) {
            let object = program.object(site.atom);
            if object.syms[index].st_info.st_bind() != elf::STB_WEAK && object.symbol_id(index) == Some(id) {
                self.missing.push((id, site));
            }
        }
    }
}

/// Warns where an untyped import was assumed to be a function because it lies in its library's code.
pub fn warn_of_untyped_imports(job: &mut Job<'_>, program: &Program<'_>, slots: &Slots) {
    for &id in slots.table(Table::CanonicalPlt as usize) {
        let symbol = program.symbol(id);
        if let (Some(library), false) = (symbol.library(), symbol.is_function()) {
            let (name, file) = (program.plan.wording.symbol(program.name(id)), program.libraries[library].file);
            let problem = format!("{file} gives {name} no type or size, and it is taken for a function");
            let way_out = "state its .type there, or recompile the program with -fPIC";
            job.warn(DiagnosticKind::Relocation, Problem::new(problem, way_out));
        }
    }
}

fn report_missing(job: &mut Job<'_>, program: &Program<'_>, sites: Vec<&(SymbolId, Site<'_>)>) -> Result<()> {
    if sites.is_empty() {
        return Ok(());
    }
    let is_restricted = |id: SymbolId| program.symbol(id).visibility() != elf::STV_DEFAULT;
    let is_fatal = program.severity(program.plan.unresolved) != Severity::Warn;
    let is_fatal = is_fatal || sites.iter().any(|&&(id, _)| is_restricted(id));
    let advise = |name: &[u8]| match linker_defined::address(name) {
        Some((section, _)) => {
            Some(format!("the image has no section {}; to read 0 then, declare the symbol weak", text(section)))
        }
        None if program.names.find(name).is_some_and(is_restricted) => {
            Some("it is declared hidden or protected, so an object of this link has to define it".into())
        }
        None => program.near_miss(name),
    };
    let uses = sites.into_iter().map(|&(id, site)| (program.name(id), site));
    let describe = |site: &Site<'_>| sites::site(program, site.atom, site.relocation.r_offset.get(LE));
    job.tolerate_unless(is_fatal, refuse_undefined(program.plan.wording, uses, advise, describe))
}
