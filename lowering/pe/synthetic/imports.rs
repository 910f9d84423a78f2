//! The import table: what an image needs from DLLs, and where the loader is to put the addresses.
//!
//! Windows' loader never patches code for an import, and never searches for a symbol. Each import names its one DLL,
//! and has one pointer that the loader fills before the image runs. Four tables say so (PE Format, "The .idata
//! Section"):
//!
//! ```text
//! .idata$2  import directory table  20 bytes for each DLL: the RVAs of its name, lookup table and address table
//! .idata$3                          20 zeros, which end the directory
//! .idata$4  import lookup table     8 bytes for each import, and 8 zeros after each DLL's. With bit 63 set, the low 16
//!                                   bits are an ordinal. Otherwise it is the RVA of a hint/name entry
//! .idata$5  import address table    the IAT: a copy of the lookup table, which the loader overwrites with addresses
//! .idata$6  hint/name table         a 16-bit guess at the name's index in the DLL's sorted names, and the name, with
//!                                   one or two zeros to make its length even
//! ```
//!
//! The IAT does the work of ELF's GOT, but the compiler decides on the indirection, and not the linker. The symbol
//! `__imp_f` is the IAT entry of `f`, and code that was compiled with `dllimport` calls through it. That leaves the
//! linker three cases to mend, where the compiler has guessed wrong:
//!
//! - Code calls plain `f`, and it is an import. `f` is then an import thunk, `jmp [__imp_f]`, much like a PLT entry.
//! - Code uses `__imp_f`, and `f` is defined in this image. This local import gets a pointer to `f` in `.rdata`.
//! - Code uses a plain variable that is an import. No thunk can help: see `pseudo_relocations.rs`.
//!
//! The sections' names are those that the members of a long import library, such as GNU dlltool writes, give to their
//! ready-made parts of these tables. Sorting by name therefore joins those parts and the ones made here into one table.
//! Only the imports that live code uses are listed, so an unused library costs no DLL at run time.

use indexmap::IndexMap;
use object::pe::{self, SectionFlags};
use object::read::coff::ImportName;

use super::builder::{Builder, SyntheticSection};
use super::delay_imports;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::pe::read::library::Import;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, InputSection};
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{Error, Result, problem};
use crate::model::names::text;
use crate::model::target::{Kind, Linkage};

pub const STEM: &[u8] = b".idata";
pub const DIRECTORY_TABLE: &[u8] = b".idata$2";
pub const DIRECTORY_END: &[u8] = b".idata$3";
pub const ADDRESS_TABLE: &[u8] = b".idata$5";

/// The four tables, of the imports that the loader binds or of those that are delay-loaded.
pub struct ImportTables {
    pub directory: SyntheticSection,
    pub lookups: SyntheticSection,
    pub addresses: SyntheticSection,
    hint_names: SyntheticSection,
}

/// What was made for each import that is in use, by its index in `Program::imports`.
#[derive(Default)]
pub struct Places {
    pub iat_entries: Vec<Symbol>,
    pub thunks: Vec<Option<Symbol>>,
}

/// Makes the tables, the import thunks and the local imports' pointers, for the symbols in `pending` that need them.
pub fn make(job: &mut Job<'_>, builder: &mut Builder<'_, '_>, pending: &[SymbolId]) -> Result<Places> {
    let program = builder.program;
    let mut iat_entries = vec![Symbol::Undefined; program.imports.len()];
    let mut dlls = by_dll(program, pending);
    let delayed = delay_imports::choose(job, program, &mut dlls);
    import_table(builder, &dlls, &mut iat_entries)?;
    delay_imports::make(builder, &delayed, &mut iat_entries)?;

    let (mut code, mut pointers) = (builder.start(b".text", CODE, 8), builder.start(b".rdata", CONSTANT, 8));
    let mut thunks = vec![None; iat_entries.len()];
    let mut definition = |id: SymbolId| match program.globals[id.index()] {
        Symbol::IatEntry(import) => iat_entries[import as usize],
        Symbol::ImportThunk(import) => *thunks[import as usize]
            .get_or_insert_with(|| code.stub(&program.machine.import_thunk, &[iat_entries[import as usize]])),
        other => other,
    };
    builder.definitions.extend(pending.iter().map(|&id| (id, definition(id))));
    for &id in pending {
        if let Symbol::LocalImport(plain) = program.globals[id.index()] {
            builder.definitions.push((id, pointers.here()));
            pointers.address(definition(plain));
        }
    }
    builder.finish([code, pointers]);
    Ok(Places { iat_entries, thunks })
}

/// The indexes of imports, by their DLL's name in lower case.
pub type Dlls = IndexMap<Vec<u8>, Vec<u32>>;

/// The imports in use, by DLL. DLLs keep the order of the inputs, since the loader initialises them in that order.
fn by_dll(program: &Program<'_>, pending: &[SymbolId]) -> Dlls {
    let used = pending.iter().filter_map(|id| match program.globals[id.index()] {
        Symbol::IatEntry(import) | Symbol::ImportThunk(import) => Some(import),
        _ => None,
    });
    let mut used: Vec<_> = used.collect();
    used.sort_unstable();
    used.dedup();
    let mut dlls = Dlls::new();
    for import in used {
        dlls.entry(program.imports[import as usize].dll.to_ascii_lowercase()).or_default().push(import);
    }
    dlls
}

/// Makes the import table, and notes where each import's IAT entry is.
fn import_table(builder: &mut Builder<'_, '_>, dlls: &Dlls, iat_entries: &mut [Symbol]) -> Result<()> {
    let program = builder.program;
    let is_descriptor = |atom: &InputSection<'_>| atom.name == DIRECTORY_TABLE && atom.is_live();
    let long_forms = program.objects.iter().filter(|it| it.is_import);
    if dlls.is_empty() && !long_forms.flat_map(|object| &object.atoms).any(is_descriptor) {
        return Ok(());
    } else if (program.plan.kind, program.plan.linkage) == (Kind::Bin, Linkage::Static) {
        let dll = dlls.values().next().map_or("a DLL".into(), |imports| text(program.imports[imports[0] as usize].dll));
        return Err(Error::usage(problem!("a static executable cannot import from {dll}", "use --linkage dynamic")));
    }
    let mut tables = ImportTables::new(builder, [DIRECTORY_TABLE, b".idata$4", ADDRESS_TABLE, b".idata$6"], CONSTANT);
    for imports in dlls.values() {
        let name = tables.name(&[], program.imports[imports[0] as usize].dll);
        // The zeros are a time stamp and a chain of forwarders, which only a pre-bound image has.
        tables.directory.rva(tables.lookups.here()).put([0; 8]).rva(name).rva(tables.addresses.here());
        for &import in imports {
            iat_entries[import as usize] = tables.addresses.here();
            let lookup = tables.look_up(&program.imports[import as usize]);
            put_lookup(&mut tables.addresses, lookup);
        }
        tables.end_dll();
    }
    tables.finish(builder);
    builder.reserve(DIRECTORY_END, CONSTANT, 4, size_of::<pe::ImageImportDescriptor>()).map(drop)
}

/// An import's hint/name entry, or its ordinal.
type Lookup = Result<Symbol, u16>;

fn put_lookup(table: &mut SyntheticSection, lookup: Lookup) {
    match lookup {
        Ok(name) => table.rva(name).word(0),
        Err(ordinal) => table.put((pe::IMAGE_ORDINAL_FLAG64 | u64::from(ordinal)).to_le_bytes()),
    };
}

impl ImportTables {
    pub fn new(builder: &mut Builder<'_, '_>, names: [&'static [u8]; 4], iat_flags: SectionFlags) -> Self {
        Self {
            directory: builder.start(names[0], CONSTANT, 4),
            lookups: builder.start(names[1], CONSTANT, 8),
            addresses: builder.start(names[2], iat_flags, 8),
            hint_names: builder.start(names[3], CONSTANT, 2),
        }
    }

    /// Adds a hint/name entry, or with no hint a DLL's name.
    pub fn name(&mut self, hint: &[u8], name: &[u8]) -> Symbol {
        let start = self.hint_names.here();
        self.hint_names.put(hint).put(name).put(&[0; 2][name.len() % 2..]);
        start
    }

    /// Adds an import to the lookup table.
    pub fn look_up(&mut self, import: &Import<'_>) -> Lookup {
        let lookup = match import.name {
            ImportName::Name(name) => Ok(self.name(&import.hint.to_le_bytes(), name)),
            ImportName::Ordinal(ordinal) => Err(ordinal),
        };
        put_lookup(&mut self.lookups, lookup);
        lookup
    }

    pub fn end_dll(&mut self) {
        self.lookups.put([0; 8]);
        self.addresses.put([0; 8]);
    }

    pub fn finish(self, builder: &mut Builder<'_, '_>) {
        builder.finish([self.directory, self.lookups, self.addresses, self.hint_names]);
    }
}
