//! The tables that hold sorted or very many addresses. Room is made for them first, and they are filled after layout.

use object::pe;
use rayon::prelude::*;

use super::guard;
use crate::dwarf::frame::windows::entry_size;
use crate::exports::pe::table::Table;
use crate::lowering::link::ids::AtomId;
use crate::lowering::pe::read::frames::Frame;
use crate::lowering::pe::read::object::Object;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, EXPORTS, InputSection, State};
use crate::lowering::pe::symbols::exports::Exports;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::lowering::plan::pe::Padding;
use crate::model::error::Result;

pub const FRAMES: &[u8] = b".pdata";

pub const BUILD_ID_SIZE: usize = 16;

pub struct Synthetics {
    pub entry: Option<Symbol>,
    pub thread_directory: Option<Symbol>,
    pub load_config: Option<(Symbol, u32)>,
    pub debug_directory: Option<AtomId>,
    /// The kind and the atom of each record that it lists.
    pub debug_records: Vec<(pe::DebugType, AtomId)>,
    pub exports: Option<AtomId>,
    pub frames: Option<AtomId>,
    pub guard_tables: Vec<guard::Table>,
}

impl Synthetics {
    pub fn reserve(
        program: &mut Program<'_>,
        entry: Option<Symbol>,
        exports: &Exports,
        table: &Table<'_>,
    ) -> Result<Self> {
        let exported = exports.symbols.iter().flatten().map(|id| program.globals[id.index()]);
        let reached: Vec<_> = exported.chain(entry).take_while(|_| program.options.guard.calls).collect();
        let guard_tables = guard::tables(program, reached.into_iter())?;
        let exports =
            (!table.rows.is_empty()).then(|| program.reserve(EXPORTS, CONSTANT, 4, table.size())).transpose()?;
        let count: usize = program.objects.par_iter().map(|object| live_frames(object).count()).sum();
        let size = count * entry_size(program.machine.arch) as usize;
        let frames = (count != 0).then(|| program.reserve(FRAMES, CONSTANT, 4, size)).transpose()?;

        let shadow_stack = program.options.header.shadow_stack.then(|| vec![1, 0, 0, 0]);
        let records = [
            (pe::IMAGE_DEBUG_TYPE_CODEVIEW, program.plan.build_id.placeholder().map(build_id_record)),
            (pe::IMAGE_DEBUG_TYPE_EX_DLLCHARACTERISTICS, shadow_stack),
        ];
        let mut debug_records = Vec::new();
        for (kind, bytes) in records.into_iter().filter_map(|(kind, bytes)| Some((kind, bytes?))) {
            debug_records
                .push((kind, program.add(InputSection::new(b".rdata", CONSTANT, 4, program.store.keep(bytes)))));
        }
        let size = debug_records.len() * size_of::<pe::ImageDebugDirectory>();
        let debug_directory = (size != 0).then(|| program.reserve(b".rdata", CONSTANT, 4, size)).transpose()?;
        let (thread_directory, load_config) = (None, None);
        Ok(Self { entry, thread_directory, load_config, debug_directory, debug_records, exports, frames, guard_tables })
    }
}

/// A record that names no PDB. The id is a GUID there, whose first three fields tools show as little-endian numbers.
fn build_id_record(mut id: Vec<u8>) -> Vec<u8> {
    id.resize(BUILD_ID_SIZE, 0);
    [0..4, 4..6, 6..8].into_iter().for_each(|field| id[field].reverse());
    [&b"RSDS"[..], &id, b"\x01\0\0\0\0"].concat()
}

pub fn live_frames<'o, 'a>(object: &'o Object<'a>) -> impl Iterator<Item = &'o Frame<'a>> {
    let state = |atom: u32| object.atoms[atom as usize].state;
    object.frames.iter().filter(move |frame| state(frame.owner) == State::Live && state(frame.atom) != State::Discarded)
}

/// An atom to stand before each function, if the options ask for room there. It has no place of its own.
pub fn function_padding(program: &mut Program<'_>) -> Option<AtomId> {
    let size = match program.options.function_padding? {
        Padding::Bytes(size) => size.into(),
        Padding::Usual => program.machine.patch_size,
    };
    let atom = program.add(InputSection::new(b".text", CODE, 1, program.store.keep(vec![program.machine.trap; size])));
    program.atom_mut(atom).state = State::Unused;
    Some(atom)
}
