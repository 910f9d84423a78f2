//! The import table, for the imports that are used.
//!
//! Its parts have the names that the members of a long import library give theirs, so sorting sections by name joins
//! both kinds: descriptors in `.idata$2`, their end in `$3`, the lists of names in `$4`, the slots in `$5`.

use hashbrown::HashSet;
use indexmap::IndexMap;
use object::pe::{self, SectionFlags};
use object::read::coff::ImportName;

use super::delay_imports;
use super::section::SyntheticSection;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::pe::read::library::Import;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, InputSection};
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{Error, Result, problem};
use crate::model::names::text;
use crate::model::target::{Kind, Linkage};

pub const STEM: &[u8] = b".idata";
pub const DESCRIPTORS: &[u8] = b".idata$2";
pub const DESCRIPTORS_END: &[u8] = b".idata$3";
pub const SLOTS: &[u8] = b".idata$5";

/// The tables of the imports that the loader binds, or of those that a helper does.
pub struct Tables {
    pub descriptors: SyntheticSection,
    pub lookups: SyntheticSection,
    pub slots: SyntheticSection,
    pub names: SyntheticSection,
}

/// Makes a slot for each import in use, and for each local definition that was compiled as one.
pub fn make(job: &mut Job<'_>, program: &mut Program<'_>, pending: &[SymbolId]) -> Result<()> {
    let mut slots = vec![Symbol::Undefined; program.imports.len()];
    let named: HashSet<_> = program.options.delay_loaded.iter().map(|it| it.as_bytes().to_ascii_lowercase()).collect();
    let is_delayed =
        |imports: &Vec<u32>| named.contains(&program.imports[imports[0] as usize].dll.to_ascii_lowercase());
    let (delayed, direct): (Vec<_>, Vec<_>) = by_dll(program, pending).into_iter().partition(is_delayed);
    bind(program, &direct, &mut slots)?;
    delay_imports::bind(job, program, &delayed, &mut slots)?;

    let (mut stubs, mut pointers) = (program.draft(b".text", CODE, 8), program.draft(b".rdata", CONSTANT, 8));
    let mut stub_of = vec![None; slots.len()];
    for id in pending {
        program.globals[id.index()] = match program.globals[id.index()] {
            Symbol::IatEntry(import) => slots[import as usize],
            Symbol::ImportThunk(import) => *stub_of[import as usize]
                .get_or_insert_with(|| stubs.stub(&program.machine.import_thunk, &[slots[import as usize]])),
            other => other,
        };
    }
    for id in pending {
        if let Symbol::LocalImport(definition) = program.globals[id.index()] {
            program.globals[id.index()] = pointers.here();
            pointers.address(program.globals[definition.index()]);
        }
    }
    [stubs, pointers].into_iter().try_for_each(|draft| program.finish(draft).map(drop))
}

/// The indexes of the imports in use. DLLs stay in the order of the inputs, in which the loader starts them.
fn by_dll(program: &Program<'_>, pending: &[SymbolId]) -> Vec<Vec<u32>> {
    let used = pending.iter().filter_map(|id| match program.globals[id.index()] {
        Symbol::IatEntry(import) | Symbol::ImportThunk(import) => Some(import),
        _ => None,
    });
    let mut used: Vec<_> = used.collect();
    used.sort_unstable();
    used.dedup();
    let mut dlls = IndexMap::<_, Vec<_>>::new();
    for import in used {
        dlls.entry(program.imports[import as usize].dll.to_ascii_lowercase()).or_default().push(import);
    }
    dlls.into_values().collect()
}

fn bind(program: &mut Program<'_>, dlls: &[Vec<u32>], slots: &mut [Symbol]) -> Result<()> {
    let is_descriptor = |atom: &InputSection<'_>| atom.name == DESCRIPTORS && atom.is_live();
    let long_forms = program.objects.iter().filter(|it| it.is_import);
    if dlls.is_empty() && !long_forms.flat_map(|object| &object.atoms).any(is_descriptor) {
        return Ok(());
    } else if (program.plan.kind, program.plan.linkage) == (Kind::Bin, Linkage::Static) {
        let dll = dlls.first().map_or("a DLL".into(), |imports| text(program.imports[imports[0] as usize].dll));
        return Err(Error::usage(problem!("a static executable cannot import from {dll}", "use --linkage dynamic")));
    }
    let mut tables = Tables::new(program, [DESCRIPTORS, b".idata$4", SLOTS, b".idata$6"], CONSTANT);
    for imports in dlls {
        let name = tables.dll_name(&program.imports[imports[0] as usize]);
        let Tables { descriptors, lookups, slots: addresses, .. } = &mut tables;
        descriptors.relative(lookups.here()).put([0; 8]).relative(name).relative(addresses.here());
        for &import in imports {
            slots[import as usize] = tables.slots.here();
            // Until the loader fills it, a slot is a copy of its lookup.
            let lookup = tables.look_up(&program.imports[import as usize]);
            put_lookup(&mut tables.slots, lookup);
        }
        tables.end_dll();
    }
    program.reserve(DESCRIPTORS_END, CONSTANT, 4, size_of::<pe::ImageImportDescriptor>())?;
    tables.finish(program)
}

/// Where an import's name lies, or its ordinal.
type Lookup = Result<Symbol, u16>;

fn put_lookup(table: &mut SyntheticSection, lookup: Lookup) {
    match lookup {
        Ok(name) => table.relative(name).word(0),
        Err(ordinal) => table.put((pe::IMAGE_ORDINAL_FLAG64 | u64::from(ordinal)).to_le_bytes()),
    };
}

impl Tables {
    pub fn new(program: &mut Program<'_>, sections: [&'static [u8]; 4], slot_flags: SectionFlags) -> Self {
        let [descriptors, lookups, slots, names] = sections;
        Self {
            descriptors: program.draft(descriptors, CONSTANT, 4),
            lookups: program.draft(lookups, CONSTANT, 8),
            slots: program.draft(slots, slot_flags, 8),
            names: program.draft(names, CONSTANT, 2),
        }
    }

    fn text(&mut self, hint: &[u8], text: &[u8]) -> Symbol {
        let start = self.names.here();
        self.names.put(hint).put(text).put(&[0; 2][text.len() % 2..]);
        start
    }

    pub fn dll_name(&mut self, import: &Import<'_>) -> Symbol {
        self.text(&[], import.dll)
    }

    /// Adds an import to the list of names.
    pub fn look_up(&mut self, import: &Import<'_>) -> Lookup {
        let lookup = match import.name {
            ImportName::Name(name) => Ok(self.text(&import.hint.to_le_bytes(), name)),
            ImportName::Ordinal(ordinal) => Err(ordinal),
        };
        put_lookup(&mut self.lookups, lookup);
        lookup
    }

    pub fn end_dll(&mut self) {
        self.lookups.put([0; 8]);
        self.slots.put([0; 8]);
    }

    pub fn finish(self, program: &mut Program<'_>) -> Result<()> {
        [self.descriptors, self.lookups, self.slots, self.names]
            .into_iter()
            .try_for_each(|it| program.finish(it).map(drop))
    }
}
