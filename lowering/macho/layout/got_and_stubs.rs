//! Gives the GOT, the stubs and their helpers each a synthetic section, and the fix-ups their addresses.

use object::macho;

use super::sections::Sections;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::output::CHUNK_SIZE;
use crate::lowering::link::pack::{Align, runs};
use crate::lowering::link::placement::SectionId;
use crate::lowering::link::slots::Slots;
use crate::lowering::macho::relocations::scan::{Fixup, GOT, LAZY, STUBS, Scanned, scan};
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::macho::symbols::sites;
use crate::lowering::macho::synthetic::got;
use crate::lowering::macho::synthetic::stubs::{Parts, Sizes};
use crate::lowering::plan::severity::Severity;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};

/// The GOT, the stubs and the lazy pointers, and the fix-ups of the whole image.
pub struct Tables {
    pub slots: Slots<4>,
    /// Each table's synthetic section, or `None` if the table is empty.
    pub homes: Parts<Option<SectionId>>,
    pub binder: Option<SymbolId>,
    /// Whether the fix-ups are chained, or else are opcodes.
    pub chained: bool,
    /// Lists of fix-ups, each with its section. They are sorted by offset within each section.
    fixups: Vec<(SectionId, Vec<Fixup>)>,
}

impl Tables {
    pub fn build<'a>(
        program: &Program<'a>,
        sections: &mut Sections<'a>,
        personalities: &[(SymbolId, AtomId)],
    ) -> Result<Self> {
        let mut tasks = Vec::new();
        for (id, output) in sections.iter() {
            let is_writable = sections.protection(program, output.segment)[1].contains(macho::VM_PROT_WRITE);
            tasks.extend(runs(&output.members, CHUNK_SIZE / 4).map(|run| (id, (run, is_writable))));
        }
        let (ids, tasks): (Vec<_>, _) = tasks.into_iter().unzip();
        let Scanned { slots, binder, fixups } = scan(program, tasks, personalities)?;
        let fixups = ids.into_iter().zip(fixups).filter(|(_, fixups)| !fixups.is_empty()).collect();
        let mut tables = Self { slots, homes: Parts::default(), binder, chained: false, fixups };
        tables.add_sections(program, sections);
        Ok(tables)
    }

    fn add_sections<'a>(&mut self, program: &Program<'a>, sections: &mut Sections<'a>) {
        let sizes = Sizes::of(program.shape.cpu);
        let [got, stubs, lazy] = [GOT, STUBS, LAZY].map(|table| self.slots.table(table).len() as u64);
        let mut add = |count: u64, segment: &'a str, name: &'a str, flags, align, size| {
            (count != 0).then(|| sections.add(program, (segment.as_bytes(), name.as_bytes()), flags, align, size))
        };
        let code = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
        self.homes = Parts {
            got: add(got, "__DATA", "__got", macho::S_NON_LAZY_SYMBOL_POINTERS.into(), 8, 8 * got),
            stubs: add(stubs, "__TEXT", "__stubs", macho::S_SYMBOL_STUBS | code, 4, sizes.stub * stubs),
            lazy: add(lazy, "__DATA", "__la_symbol_ptr", macho::S_LAZY_SYMBOL_POINTERS.into(), 8, 8 * lazy),
            helper: add(lazy, "__TEXT", "__stub_helper", code, 4, sizes.helper_header + sizes.helper * lazy),
            cookie: add(lazy, "__DATA", "__dyld_private", macho::S_REGULAR.into(), 8, 8),
        };
        if program.shape.dynamic {
            self.fixups.extend(self.homes.got.map(|home| (home, got::fixups(program, &self.slots))));
        }
        let slid = (0..lazy).map(|index| Fixup { at: 8 * index, addend: 0, bound: None });
        self.fixups.extend(self.homes.lazy.map(|home| (home, slid.collect())));
    }

    /// Chains the fix-ups if that is wanted and every pointer is aligned, as a chain needs.
    pub fn choose_form(&mut self, job: &mut Job<'_>, program: &Program<'_>, sections: &mut Sections<'_>) -> Result<()> {
        let (wants_chains, severity) = (program.shape.wants_chains, program.options.checks.unaligned_pointers);
        if !wants_chains && severity.is_none() {
            return Ok(());
        }
        for &(id, _) in &self.fixups {
            sections[id].align = sections[id].align.max(Align::of(8));
        }
        let mut all = self.fixups.iter().flat_map(|(id, fixups)| fixups.iter().map(|fixup| (*id, fixup.at)));
        let unaligned = all.find(|(_, at)| at % 8 != 0);
        self.chained = wants_chains && unaligned.is_none();
        let Some((id, at)) = unaligned else { return Ok(()) };
        let members = &sections[id].members;
        let member = members.get(members.partition_point(|member| member.end() <= at));
        let site = member.map(|it| sites::site(program, it.atom, (at - it.offset) as u32)).unwrap_or_default();
        let outcome = if wants_chains { ", so the fix-ups are not chained" } else { "" };
        let problem = Problem::from(format!("the pointer is not aligned{outcome}"));
        match severity.unwrap_or(Severity::Warn) {
            Severity::Fail => return Err(Error::relocation(site, problem!("the pointer is not aligned", "align it"))),
            Severity::Warn => job.warn(DiagnosticKind::Relocation, problem.at(site)),
            Severity::Ignore => {}
        }
        Ok(())
    }

    /// Takes all the fix-ups, with their offsets turned into addresses, in order.
    pub fn place(&mut self, address: impl Fn(SectionId) -> u64) -> Vec<Fixup> {
        self.fixups.sort_by_key(|&(id, _)| address(id));
        let mut all = Vec::with_capacity(self.fixups.iter().map(|(_, fixups)| fixups.len()).sum());
        for (id, fixups) in self.fixups.drain(..) {
            all.extend(fixups.into_iter().map(|fixup| Fixup { at: fixup.at + address(id), ..fixup }));
        }
        all
    }
}
