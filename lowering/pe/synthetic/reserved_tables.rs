//! Makes room for the tables that hold sorted or very many addresses. `write/fill_tables.rs` fills them in.

use object::pe;
use rayon::prelude::*;

use super::builder::Builder;
use super::{guard, imports, manifest};
use crate::dwarf::frame::windows::entry_size;
use crate::exports::pe::table::Table;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::pe::read::object::Object;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, Class, EXPORTS, InputSection, State};
use crate::lowering::pe::read::unwind::Frame;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::lowering::plan::pe::Padding;
use crate::model::error::Result;

pub const FRAMES: &[u8] = b".pdata";

pub const BUILD_ID_SIZE: usize = 16;

/// The synthetic sections that the headers point to, or that are still to be filled.
#[derive(Default)]
pub struct Synthetics {
    pub entry: Option<Symbol>,
    pub tls_directory: Option<Symbol>,
    pub load_config: Option<(Symbol, u32)>,
    pub debug_directory: Option<AtomId>,
    /// The type and the section of each record that the debug directory lists.
    pub debug_records: Vec<(pe::DebugType, AtomId)>,
    pub imports: imports::Places,
    pub export_table: Option<AtomId>,
    /// The symbol of each export, or `None` for a forwarder.
    pub exported: Vec<Option<SymbolId>>,
    pub function_table: Option<AtomId>,
    pub guard_tables: Vec<guard::Table>,
    /// The padding that goes before each function, if the options ask for room for hot patches.
    pub function_padding: Option<AtomId>,
    pub manifest: Option<manifest::Beside>,
}

impl Synthetics {
    pub fn reserve_tables(&mut self, builder: &mut Builder<'_, '_>, table: &Table<'_>) -> Result<()> {
        let program = builder.program;
        let exported = self.exported.iter().flatten().map(|id| program.globals[id.index()]);
        self.guard_tables = guard::tables(builder, exported.chain(self.entry))?;
        if !table.rows.is_empty() {
            self.export_table = Some(builder.reserve(EXPORTS, CONSTANT, 4, table.size())?);
        }
        let count: usize = program.objects.par_iter().map(|object| live_frames(object).count()).sum();
        let size = count * entry_size(program.machine.arch) as usize;
        self.function_table = (count != 0).then(|| builder.reserve(FRAMES, CONSTANT, 4, size)).transpose()?;

        // A PDB needs the entry, even if no build id is asked for.
        let pdb = program.plan.pdb().map(|pdb| pdb.recorded);
        let id = program.plan.build_id.placeholder().or(pdb.is_some().then(Vec::new));
        let build_id = id.map(|id| (pe::IMAGE_DEBUG_TYPE_CODEVIEW, build_id_record(id, &pdb.unwrap_or_default())));
        let shadow_stack = || (pe::IMAGE_DEBUG_TYPE_EX_DLLCHARACTERISTICS, vec![1, 0, 0, 0]);
        for (kind, bytes) in build_id.into_iter().chain(program.options.header.shadow_stack.then(shadow_stack)) {
            let record = InputSection::new(b".rdata", CONSTANT, 4, program.store.keep(bytes));
            self.debug_records.push((kind, builder.add(record)));
        }
        let size = self.debug_records.len() * size_of::<pe::ImageDebugDirectory>();
        self.debug_directory = (size != 0).then(|| builder.reserve(b".rdata", CONSTANT, 4, size)).transpose()?;
        self.function_padding = program.options.function_padding.map(|padding| function_padding(builder, padding));
        Ok(())
    }

    /// The GUID in the CodeView record, as it is first written.
    pub fn guid(&self, program: &Program<'_>) -> [u8; BUILD_ID_SIZE] {
        let record = self.debug_records.iter().find(|(kind, _)| *kind == pe::IMAGE_DEBUG_TYPE_CODEVIEW);
        record.and_then(|&(_, atom)| program.atom(atom).bytes[4..].first_chunk().copied()).unwrap_or_default()
    }
}

/// A CodeView record, with the path of the PDB if there is one. The build id is its GUID, whose first three fields are
/// byte-swapped, since tools show them as little-endian numbers.
fn build_id_record(mut id: Vec<u8>, pdb: &[u8]) -> Vec<u8> {
    id.resize(BUILD_ID_SIZE, 0);
    [0..4, 4..6, 6..8].into_iter().for_each(|field| id[field].reverse());
    [&b"RSDS"[..], &id, b"\x01\0\0\0", pdb, b"\0"].concat()
}

pub fn live_frames<'o, 'a>(object: &'o Object<'a>) -> impl Iterator<Item = &'o Frame<'a>> {
    let state = |atom: u32| object.atoms[atom as usize].state;
    object.frames.iter().filter(move |frame| state(frame.owner) == State::Live && state(frame.atom) != State::Discarded)
}

/// A section of traps. It is `Skipped`, since the layout puts a copy before each function and none elsewhere.
fn function_padding(builder: &mut Builder<'_, '_>, padding: Padding) -> AtomId {
    let size = if let Padding::Bytes(size) = padding { size.into() } else { builder.program.machine.patch_size };
    let traps = builder.program.store.keep(vec![builder.program.machine.trap; size]);
    builder.add(InputSection { class: Class::Skipped, ..InputSection::new(b".text", CODE, 1, traps) })
}
