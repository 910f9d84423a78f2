//! The dynamic section: the loader's guide to everything else.

use indexmap::IndexSet;
use object::elf::{self, DynamicTag};

use super::tables::Tables;
use crate::exports::elf::Strings;
use crate::lowering::elf::read::symbol::Traits;
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::placement::SectionId;
use crate::lowering::plan::elf::Symbolic;

#[derive(Clone, Copy)]
pub enum Value {
    Number(u64),
    Start(SectionId),
    Symbol(SymbolId),
}

#[derive(Default)]
pub struct Dynamic(pub Vec<(DynamicTag, Value)>);

/// Sections that an entry points to, with the tag of their size.
const POINTERS: &[(&str, DynamicTag, Option<DynamicTag>)] = &[
    (".preinit_array", elf::DT_PREINIT_ARRAY, Some(elf::DT_PREINIT_ARRAYSZ)),
    (".init_array", elf::DT_INIT_ARRAY, Some(elf::DT_INIT_ARRAYSZ)),
    (".fini_array", elf::DT_FINI_ARRAY, Some(elf::DT_FINI_ARRAYSZ)),
    (".hash", elf::DT_HASH, None),
    (".gnu.hash", elf::DT_GNU_HASH, None),
    (".dynstr", elf::DT_STRTAB, Some(elf::DT_STRSZ)),
    (".dynsym", elf::DT_SYMTAB, None),
    (".gnu.version", elf::DT_VERSYM, None),
    (".gnu.version_d", elf::DT_VERDEF, None),
    (".gnu.version_r", elf::DT_VERNEED, None),
    (".rela.dyn", elf::DT_RELA, Some(elf::DT_RELASZ)),
    (".relr.dyn", elf::DT_RELR, Some(elf::DT_RELRSZ)),
    (".rela.plt", elf::DT_JMPREL, Some(elf::DT_PLTRELSZ)),
    (".got.plt", elf::DT_PLTGOT, None),
];

impl Dynamic {
    /// Starts the section with the entries whose values are strings, such as `DT_NEEDED`.
    pub fn new(program: &Program<'_>, strings: &mut Strings) -> Self {
        let (plan, mut dynamic) = (program.plan, Self::default());
        let mut name = |tag, name: &[u8]| dynamic.number(tag, strings.add(name).into());
        let needed: IndexSet<_> = program.libraries.iter().filter(|it| it.is_needed).map(|it| it.name).collect();
        needed.into_iter().for_each(|library| name(elf::DT_NEEDED, library));
        plan.name.iter().for_each(|own| name(elf::DT_SONAME, own.as_encoded_bytes()));
        plan.elf.filters.iter().for_each(|library| name(elf::DT_FILTER, library.as_encoded_bytes()));
        plan.elf.auxiliaries.iter().for_each(|library| name(elf::DT_AUXILIARY, library.as_encoded_bytes()));
        // glibc's start-up code for a static PIE aborts on a search path.
        if !plan.rpaths.is_empty() && program.shape.loaded {
            let paths: Vec<_> =
                plan.rpaths.iter().map(|path| path.as_encoded_bytes()).collect::<IndexSet<_>>().into_iter().collect();
            name(if plan.elf.new_dtags { elf::DT_RUNPATH } else { elf::DT_RPATH }, &paths.join(&b':'));
        }
        dynamic
    }

    fn number(&mut self, tag: DynamicTag, number: u64) {
        self.0.push((tag, Value::Number(number)));
    }

    /// Adds the other entries, once every other section has its size, and returns the size of `.dynamic`. `find` gives
    /// an output section's id and size.
    pub fn finish(
        &mut self,
        program: &Program<'_>,
        tables: &Tables<'_>,
        find: impl Fn(&str) -> Option<(SectionId, u64)>,
    ) -> u64 {
        let (options, encoder) = (&program.plan.elf, program.machine.encoder());
        for (tag, name) in [(elf::DT_INIT, &options.init), (elf::DT_FINI, &options.fini)] {
            self.0.extend(program.defined(name).map(|id| (tag, Value::Symbol(id))));
        }
        for &(name, start_tag, size_tag) in POINTERS {
            if let Some((id, size @ 1..)) = find(name) {
                self.0.push((start_tag, Value::Start(id)));
                self.0.extend(size_tag.map(|tag| (tag, Value::Number(size))));
            }
        }
        let if_any = |count: usize, number: u64| if count == 0 { 0 } else { number };
        let versions = tables.symbols.as_ref().map(|symbols| &symbols.tables.versions);
        let [flags, flags_1] = flags(program, tables);
        let numbers = [
            (elf::DT_SYMENT, encoder.sym_size()),
            (elf::DT_VERDEFNUM, versions.map_or(0, |versions| versions.definition_count.into())),
            (elf::DT_VERNEEDNUM, versions.map_or(0, |versions| versions.need_count.into())),
            (elf::DT_RELAENT, if_any(tables.relocations.count(), encoder.rel_size(true))),
            (elf::DT_RELACOUNT, tables.relocations.relative_count() as u64),
            (elf::DT_RELRENT, if_any(tables.relocations.packed.len(), encoder.relr_size())),
            (elf::DT_PLTREL, if_any(tables.plt.symbols.len(), elf::DT_RELA.0 as u64)),
            (elf::DT_FLAGS, flags),
            (elf::DT_FLAGS_1, flags_1),
        ];
        numbers.into_iter().filter(|&(_, number)| number != 0).for_each(|(tag, number)| self.number(tag, number));
        tables.plt.tags.iter().for_each(|&tag| self.number(tag, 0));
        let marks = [
            (elf::DT_TEXTREL, tables.relocations.touch_text),
            (elf::DT_DEBUG, !program.shape.shared),
            (elf::DT_NULL, true),
        ];
        marks.into_iter().filter(|&(_, applies)| applies).for_each(|(tag, _)| self.number(tag, 0));
        (0..options.spare_dynamic_tags).for_each(|_| self.number(elf::DT_NULL, 0));
        self.0.len() as u64 * encoder.dyn_size()
    }
}

fn flags(program: &Program<'_>, tables: &Tables<'_>) -> [u64; 2] {
    let (options, shape) = (&program.plan.elf, program.shape);
    // `DF_SYMBOLIC` would also bind the exports that were left preemptible on purpose, so it is set only if none is.
    let is_open = |id: SymbolId| program.globals[id.index()].is(Traits::PREEMPTIBLE);
    let is_symbolic = shape.shared && options.symbolic == Symbolic::All;
    let flags = [
        (elf::DF_BIND_NOW.0, program.binds_now()),
        (elf::DF_TEXTREL.0, tables.relocations.touch_text),
        (elf::DF_STATIC_TLS.0, shape.shared && !tables.slots.table(Table::GotTpoff as usize).is_empty()),
        (elf::DF_SYMBOLIC.0, is_symbolic && !program.exports.list.iter().any(|export| is_open(export.symbol))),
    ];
    let flags_1 = [(elf::DF_1_NOW.0, program.binds_now()), (elf::DF_1_PIE.0, shape.pic && !shape.shared)];
    let all = |stated: u64, bits: &[(u64, bool)]| {
        bits.iter().filter(|(_, is_set)| *is_set).fold(stated, |all, (bit, _)| all | bit)
    };
    [all(options.flags, &flags), all(options.flags_1, &flags_1)]
}
