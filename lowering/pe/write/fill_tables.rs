//! Fills the synthetic tables that wait for addresses: exports, functions, guard targets and the debug directory.

use object::pe;

use super::headers::{self, Extents};
use crate::dwarf::frame::windows::entry_size;
use crate::exports::pe::table::Table;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::report::damaged;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::layout::sections::Sections;
use crate::lowering::pe::read::object::Object;
use crate::lowering::pe::read::sections::EXPORTS;
use crate::lowering::pe::read::unwind::Frame;
use crate::lowering::pe::read::{LE, number};
use crate::lowering::pe::symbols::linker_defined::header_fields;
use crate::lowering::pe::symbols::program::Symbol;
use crate::lowering::pe::synthetic::builder::Builder;
use crate::lowering::pe::synthetic::reserved_tables::{Synthetics, live_frames};
use crate::lowering::plan::BuildId;
use crate::model::error::{Error, Result, problem};

impl Synthetics {
    /// Fills the reserved tables, and gives values to the linker-defined symbols that repeat the header's fields.
    pub fn fill(&self, builder: &mut Builder<'_, '_>, sections: &Sections<'_>, table: &Table<'_>) -> Result<()> {
        let (program, image) = (builder.program, Image::new(builder.program, sections));
        let export_table = |atom| {
            if image.sections.ends(EXPORTS) != Some([atom; 2]) {
                let problem = problem!("an input holds an export table already", "state all exports in one way");
                return Err(Error::usage(problem));
            }
            let address =
                |index: usize| self.exported[index].map_or(0, |id| image.address(program.globals[id.index()]));
            Ok((atom, table.bytes(image.address(Symbol::start(atom)), address)))
        };
        let (exports, frames) = rayon::join(
            || self.export_table.map(export_table).transpose(),
            || self.function_table.map(|atom| Ok::<_, Error>((atom, function_table(image)?))).transpose(),
        );
        let guard_tables = self.guard_tables.iter().map(|(atom, rows)| {
            let mut addresses: Vec<_> = rows.iter().map(|&symbol| image.address(symbol)).collect();
            addresses.sort_unstable();
            (*atom, addresses.into_iter().flat_map(u32::to_le_bytes).collect())
        });
        let debug = self.debug_directory.map(|atom| (atom, self.debug_directory(image)));
        for (atom, bytes) in guard_tables.chain(exports?).chain(frames?).chain(debug) {
            builder.edit(atom).bytes = program.store.keep(bytes);
        }
        let header = headers::optional(image, self, &Extents::default());
        header_fields(program, &header).into_iter().for_each(|(name, symbol)| builder.define(name, symbol));
        Ok(())
    }

    fn debug_directory(&self, image: Image<'_, '_>) -> Vec<u8> {
        let entry = |&(kind, atom): &(pe::DebugType, AtomId)| {
            let ([address, size], stamp) = (image.span([atom; 2]), image.program.options.header.time_stamp);
            [0, stamp, 0, kind.0, size, address, headers::file_offset(image, address)]
        };
        self.debug_records.iter().flat_map(entry).flat_map(u32::to_le_bytes).collect()
    }

    /// The build id's offset in the file, if it is a hash and so has to be written last.
    pub fn build_id(&self, image: Image<'_, '_>) -> Option<u64> {
        if let BuildId::Given(_) = image.program.plan.build_id {
            return None;
        }
        let &(_, atom) = self.debug_records.iter().find(|(kind, _)| *kind == pe::IMAGE_DEBUG_TYPE_CODEVIEW)?;
        Some(headers::file_offset(image, image.address(Symbol::At(atom, 4))).into())
    }
}

/// The contents of `.pdata`, sorted, since the unwinder searches it by address.
fn function_table(image: Image<'_, '_>) -> Result<Vec<u8>> {
    let words = entry_size(image.program.machine.arch) as usize / 4;
    let entries = try_map(&image.program.objects, |object| {
        let damaged = || damaged(object.file, "an entry of .pdata refers to what is not in the image");
        let entries = live_frames(object).map(|frame| entry(image, object, frame, words).ok_or_else(damaged));
        entries.collect::<Result<Vec<_>>>()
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
