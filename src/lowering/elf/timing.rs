//! The constant-time cells, as pieces of the linker's own object, and the audit of marked code.

use object::elf;

use super::detours::{self, Detour};
use super::image::Image;
use super::program::Program;
use super::read::LE;
use super::read::pieces::Piece;
use super::symbol::{Place, Symbol, Traits};
use crate::lowering::link::ids::PieceId;
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::timing::{CELLS, MARK, cells, refuse_global};
use crate::model::error::Result;
use crate::model::names::text;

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

/// Tells the map of all that was done to marked code, besides filling in its fields.
pub fn list_rewrites(image: &Image<'_, '_>, map: &mut Map) -> Result<()> {
    let program = image.program;
    let mut rewrites: Vec<(PieceId, u64, String)> = Vec::new();
    for object in program.objects.iter().filter(|object| object.is_marked && !program.shape.relocatable) {
        let loaded =
            object.pieces().filter(|&(id, it)| it.is(elf::SHF_ALLOC) && !it.is_frames && image.sections.has(id));
        for (id, piece) in loaded {
            image.rules.each(id, piece.relocations, |relocation, decision| {
                let offset = relocation.r_offset.get(LE);
                let change = match detours::thunk(image, id, offset, decision) {
                    Some(address) => format!("goes through the thunk at {address:#x}"),
                    None if decision.rewrite.is_some() => "is rewritten".into(),
                    None => return Ok(()),
                };
                let kind = (program.machine.name)(relocation.r_type(LE, false)).unwrap_or("a relocation");
                rewrites.push((
                    id,
                    offset,
                    format!("{kind} against {} {change}", program.plan.wording.symbol(program.name(decision.id))),
                ));
                Ok(())
            })?;
        }
        let trimmed = object.contents.trimmed.iter();
        rewrites.extend(trimmed.map(|&(id, offset)| (id, offset, "R_RISCV_ALIGN takes out nops before this".into())));
    }
    for branch in image.sections.list.iter().flat_map(|section| &section.stand_ins) {
        if let Detour::StandIn(id, offset) = branch.target
            && program.object(id).is_marked
        {
            rewrites.push((id, offset, "this instruction is run from a thunk, for erratum 843419".into()));
        }
    }
    rewrites.sort();
    for (id, offset, change) in rewrites {
        let site = format!("{}:({}+{offset:#x})", program.object(id).file, text(program.piece(id).name));
        map.rewrite(image.piece_address(id).wrapping_add(offset), site, change);
    }
    Ok(())
}
