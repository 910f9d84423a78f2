//! The dynamic symbol table: the image's exports, and the imports that the loader is asked for.

use object::elf::{self, SymbolInfo};
use rayon::prelude::*;

use super::copies::Copies;
use super::got::{Slots, Table};
use super::image::Image;
use super::made::Made;
use super::program::Program;
use super::read::split_version;
use super::symbol::{Place, Symbol, Traits};
use crate::exports::elf::{Entry, Request, Strings, Tables, Version};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::output::Chunk;
use crate::model::error::Result;

/// glibc defines this version once it understands packed relocations, so that an older one refuses the image.
const RELR_VERSION: &[u8] = b"GLIBC_ABI_DT_RELR";

pub struct DynamicSymbols {
    /// Beside each symbol, whether this is its own name.
    pub tables: Tables<(SymbolId, bool)>,
    /// By global.
    indexes: Vec<u32>,
}

impl DynamicSymbols {
    pub fn new(
        program: &Program<'_>,
        slots: &Slots,
        copies: &Copies,
        is_packed: bool,
        strings: Strings,
    ) -> Result<Self> {
        let import = |(index, symbol): (usize, &Symbol)| {
            let id = SymbolId::new(index);
            (symbol.is(Traits::PREEMPTIBLE) && !symbol.is_defined()).then_some(())?;
            let is_findable = copies.homes.contains_key(&id) || slots.index(id, Table::Canonical as usize).is_some();
            let name = || split_version(program.name(id)).0;
            (is_findable || slots.has(id)).then(|| Entry {
                name: name(),
                version: needed(program, symbol),
                is_findable,
                symbol: (id, true),
            })
        };
        let mut entries: Vec<_> =
            program.globals.par_iter().with_min_len(1 << 12).enumerate().filter_map(import).collect();
        let is_glibc = |entry: &Entry<'_, _>| matches!(entry.version, Version::Needed { name, .. } if name.starts_with(b"GLIBC_2."));
        let libc = program.libraries.iter().find(|library| library.is_needed && library.name.starts_with(b"libc.so."));
        let needs: Vec<_> = libc
            .filter(|_| is_packed && entries.iter().any(is_glibc))
            .map(|it| (it.name, RELR_VERSION))
            .into_iter()
            .collect();
        entries.extend(program.exports.list.iter().map(|offer| {
            let symbol = (offer.symbol, offer.is_primary);
            Entry { name: offer.name, version: offer.version, is_findable: true, symbol }
        }));

        let tables = Tables::build(Request { needs: &needs, ..request(program) }, &entries, strings)?;
        let mut indexes = vec![0; program.globals.len()];
        for (&(_, (id, is_primary)), index) in tables.rows.iter().zip(1..) {
            if is_primary && slots.has(id) || copies.homes.contains_key(&id) {
                indexes[id.index()] = index;
            }
        }
        Ok(Self { tables, indexes })
    }

    /// Of a symbol that a relocation names.
    pub fn index(&self, id: SymbolId) -> u32 {
        self.indexes.get(id.index()).copied().unwrap_or(0)
    }

    pub fn chunks<'i>(&'i self, image: &'i Image<'_, '_>, offset: u64) -> impl Iterator<Item = Chunk<'i>> {
        let encoder = image.program.machine.encoder();
        let size = encoder.sym_size();
        let rows = Chunk::rows(offset + size, size, &self.tables.rows, move |&(name, (id, _)), out| {
            let mut symbol = image.program.globals[id.index()];
            if symbol.visibility() == elf::STV_HIDDEN {
                symbol.set_visibility(elf::STV_DEFAULT);
            }
            let mut sym = image.sym(id, &symbol, name);
            // This image takes the stub for the function's address, so every other has to.
            if image.tables.slots.index(id, Table::Indirect as usize).is_some() {
                (sym.st_info, sym.st_size) = (SymbolInfo::new(symbol.info.st_bind(), elf::STT_FUNC), 0);
                (sym.section, sym.st_value) =
                    (Some(image.layout[Made::Plt.id()].index), image.entry(id, Table::Indirect));
            }
            encoder.symbol(out, &sym);
        });
        rows.chain([Chunk::bytes(offset, vec![0; size as usize])])
    }
}

pub fn request<'p>(program: &'p Program<'_>) -> Request<'p> {
    let plan = program.plan;
    let file_name = plan.output.file_name().unwrap_or_default().as_encoded_bytes();
    Request {
        encoder: program.machine.encoder(),
        name: plan.name.as_ref().map_or(file_name, String::as_bytes),
        versions: &program.exports.versions,
        needs: &[],
        gnu_hash: plan.elf.gnu_hash,
        sysv_hash: plan.elf.sysv_hash,
    }
}

fn needed<'a>(program: &Program<'a>, symbol: &Symbol) -> Version<'a> {
    let Place::Library { library, index } = symbol.place else { return Version::None };
    let library = &program.libraries[library as usize];
    library.version(index as usize).map_or(Version::None, |name| Version::Needed { library: library.name, name })
}
