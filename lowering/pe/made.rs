//! The tables that hold sorted or very many addresses. Room is made for them first, and they are filled after layout.

use object::pe;
use rayon::prelude::*;

use super::exports::Exports;
use super::image::Image;
use super::program::{Program, Symbol};
use super::read::atoms::{Atom, CONSTANT, State};
use super::read::frames::Frame;
use super::read::object::Object;
use super::read::{LE, number};
use super::sections::Sections;
use super::{guard, headers};
use crate::dwarf::frame::windows::entry_size;
use crate::exports::pe::table::Table;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::report::damaged;
use crate::lowering::plan::BuildId;
use crate::model::error::{Error, Result, problem};

pub const EXPORTS: &[u8] = b".edata";
pub const FRAMES: &[u8] = b".pdata";

pub const BUILD_ID_SIZE: usize = 16;

pub struct Made {
    pub entry: Option<Symbol>,
    pub thread_directory: Option<Symbol>,
    pub load_config: Option<(Symbol, u32)>,
    pub debug_directory: Option<AtomId>,
    /// The kind and the atom of each record that it lists.
    debug_records: Vec<(pe::DebugType, AtomId)>,
    exports: Option<AtomId>,
    frames: Option<AtomId>,
    guard_tables: Vec<guard::Table>,
}

impl Made {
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
            debug_records.push((kind, program.add(Atom::new(b".rdata", CONSTANT, 4, program.store.keep(bytes)))));
        }
        let size = debug_records.len() * size_of::<pe::ImageDebugDirectory>();
        let debug_directory = (size != 0).then(|| program.reserve(b".rdata", CONSTANT, 4, size)).transpose()?;
        let (thread_directory, load_config) = (None, None);
        Ok(Self { entry, thread_directory, load_config, debug_directory, debug_records, exports, frames, guard_tables })
    }

    pub fn fill(
        &self,
        program: &mut Program<'_>,
        sections: &Sections<'_>,
        exports: &Exports,
        table: &Table<'_>,
    ) -> Result<()> {
        let image = Image::new(program, sections);
        let export_table = |atom| {
            if sections.ends(EXPORTS) != Some([atom; 2]) {
                return Err(Error::usage(problem!(
                    "an input holds an export table already",
                    "state all exports in one way"
                )));
            }
            let address =
                |index: usize| exports.symbols[index].map_or(0, |id| image.address(program.globals[id.index()]));
            Ok((atom, table.bytes(image.address(Symbol::start(atom)), address)))
        };
        let (exports, frames) = rayon::join(
            || self.exports.map(export_table).transpose(),
            || self.frames.map(|atom| Ok::<_, Error>((atom, function_table(image)?))).transpose(),
        );
        let guard_tables = self.guard_tables.iter().map(|(atom, rows)| {
            let mut addresses: Vec<_> = rows.iter().map(|&symbol| image.address(symbol)).collect();
            addresses.sort_unstable();
            (*atom, addresses.into_iter().flat_map(u32::to_le_bytes).collect())
        });
        let debug = self.debug_directory.map(|atom| (atom, self.debug_directory(image)));
        for (atom, bytes) in guard_tables.chain(exports?).chain(frames?).chain(debug).collect::<Vec<_>>() {
            program.atom_mut(atom).bytes = program.store.keep(bytes);
        }
        Ok(())
    }

    fn debug_directory(&self, image: Image<'_, '_>) -> Vec<u8> {
        let entry = |&(kind, atom): &(pe::DebugType, AtomId)| {
            let ([address, size], stamp) = (image.span([atom; 2]), image.program.options.header.time_stamp);
            [0, stamp, 0, kind.0, size, address, headers::file_offset(image, address)]
        };
        self.debug_records.iter().flat_map(entry).flat_map(u32::to_le_bytes).collect()
    }

    /// Where in the file the id goes, if it is a hash.
    pub fn build_id(&self, image: Image<'_, '_>) -> Option<u64> {
        let BuildId::Hash(_) = image.program.plan.build_id else { return None };
        let &(_, atom) = self.debug_records.iter().find(|(kind, _)| *kind == pe::IMAGE_DEBUG_TYPE_CODEVIEW)?;
        Some(headers::file_offset(image, image.address(Symbol::At(atom, 4))).into())
    }
}

/// A record that names no PDB. The id is a GUID there, whose first three fields tools show as little-endian numbers.
fn build_id_record(mut id: Vec<u8>) -> Vec<u8> {
    id.resize(BUILD_ID_SIZE, 0);
    [0..4, 4..6, 6..8].into_iter().for_each(|field| id[field].reverse());
    [&b"RSDS"[..], &id, b"\x01\0\0\0\0"].concat()
}

fn live_frames<'o, 'a>(object: &'o Object<'a>) -> impl Iterator<Item = &'o Frame<'a>> {
    let state = |atom: u32| object.atoms[atom as usize].state;
    object.frames.iter().filter(move |frame| state(frame.owner) == State::Live && state(frame.atom) != State::Discarded)
}

/// The unwinder searches it by address.
fn function_table(image: Image<'_, '_>) -> Result<Vec<u8>> {
    let words = entry_size(image.program.machine.arch) as usize / 4;
    let entries = try_map(&image.program.objects, |object| {
        let damaged = || damaged(object.file, "an entry of .pdata refers to what is not in the image");
        live_frames(object)
            .map(|frame| entry(image, object, frame, words).ok_or_else(damaged))
            .collect::<Result<Vec<_>>>()
    })?;
    let mut entries = entries.concat();
    // A stable sort is quick on what is nearly in order.
    entries.sort_by_key(|entry| entry[0]);
    let mut out = Vec::with_capacity(entries.len() * words * 4);
    entries.iter().flat_map(|entry| &entry[..words]).for_each(|word| out.extend(word.to_le_bytes()));
    Ok(out)
}

fn entry(image: Image<'_, '_>, object: &Object<'_>, frame: &Frame<'_>, words: usize) -> Option<[u32; 3]> {
    let (program, bytes) = (image.program, object.atoms[frame.atom as usize].bytes);
    let mut entry = [0; 3];
    for (index, word) in entry[..words].iter_mut().enumerate() {
        *word = number::<4>(bytes, frame.offset as usize + 4 * index)?;
    }
    for relocation in frame.relocations {
        let word = entry.get_mut((relocation.virtual_address.get(LE) - frame.offset) as usize / 4)?;
        let locate = |symbol| image.locate(symbol, (*word).into());
        *word = locate(program.own_target(object, relocation)).or_else(|| locate(program.target(object, relocation)))?.1
            as u32;
    }
    Some(entry)
}
