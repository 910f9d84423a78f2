//! The constant-time cells, as pieces of the linker's own object.

use object::elf;

use super::program::Program;
use super::read::pieces::Piece;
use super::symbol::{Place, Symbol, Traits};
use crate::lowering::link::job::Job;
use crate::lowering::timing::{CELLS, MARK, cells, refuse_global};
use crate::model::error::Result;

pub fn define_cells(job: &mut Job<'_>, program: &mut Program<'_>) -> Result<()> {
    refuse_definitions(program)?;
    program.objects.iter().filter(|object| object.is_marked).for_each(|object| job.mark(object.file));
    if program.shape.relocatable {
        return Ok(());
    }
    let is_used =
        |name: &str| program.names.find(name.as_bytes()).is_some_and(|id| program.symbol(id).is(Traits::USED));
    for cell in cells(job, is_used) {
        let (Some(id), Some(own)) = (program.names.find(cell.name.as_bytes()), program.objects.last_mut()) else {
            continue;
        };
        let place = Place::Piece(own.piece_id(own.contents.pieces.len() as u32));
        let flags = elf::SHF_ALLOC | elf::SHF_GNU_RETAIN;
        own.contents.pieces.push(Piece::new(b".rodata", elf::SHT_PROGBITS, flags, cell.bytes));
        let symbol = &mut program.globals[id.index()];
        *symbol = Symbol { traits: Traits::USED | Traits::HIDDEN, size: 1, ..Symbol::new(place, elf::STT_OBJECT, 0) };
        symbol.set_visibility(elf::STV_HIDDEN);
    }
    Ok(())
}

fn refuse_definitions(program: &Program<'_>) -> Result<()> {
    for id in CELLS.into_iter().chain([MARK]).filter_map(|name| program.defined(name)) {
        for object in &program.objects {
            if object.globals_ids().any(|(index, other)| other == id && object.own_symbol(index).is_defined()) {
                refuse_global(object.file, program.name(id))?;
            }
        }
    }
    program.plan.elf.defsyms.iter().try_for_each(|defsym| refuse_global("--defsym", defsym.name.as_bytes()))
}
