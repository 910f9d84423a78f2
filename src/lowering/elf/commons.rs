//! Common symbols: the variables that many objects may declare, and at most one gives a value.

use indexmap::IndexMap;
use object::elf::{self, SymbolInfo};
use object::read::elf::Sym as _;

use super::program::Program;
use super::read::LE;
use super::read::object::{Object, SHN_X86_64_LCOMMON};
use super::read::pieces::{Piece, alignment};
use super::symbol::{Place, Traits};
use crate::lowering::link::commons::Variables;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::pack::Align;
use crate::model::error::Result;

impl<'a> Variables<'a> for Object<'a> {
    const LOOKS_BACK: bool = false;

    fn commons(&self) -> impl Iterator<Item = &'a [u8]> {
        self.commons.iter().map(|&index| self.symbol_name(index))
    }

    fn initialised(&self) -> impl Iterator<Item = &'a [u8]> {
        (self.first_global..self.syms.len()).filter_map(|index| {
            let symbol = self.own_symbol(index);
            let is_outright = !matches!(symbol.place, Place::Undefined | Place::Common) && !symbol.is_weak();
            (is_outright && !symbol.is_function()).then(|| self.symbol_name(index))
        })
    }
}

/// Each gets the largest size and alignment that any object asks for, in a piece of its own. It may lie far away only
/// if every object allows that.
pub fn place(program: &mut Program<'_>) -> Result<()> {
    let mut commons: IndexMap<SymbolId, (u64, Align, bool)> = IndexMap::new();
    for (object, &index) in program.objects.iter().flat_map(|it| it.commons.iter().map(move |index| (it, index))) {
        let (id, sym) = (object.ids[index - object.first_global], &object.syms[index]);
        if program.globals[id.index()].place == Place::Common {
            let (size, align, is_large) = commons.entry(id).or_insert((0, Align::BYTE, true));
            *size = sym.st_size(LE).max(*size);
            *align = alignment(object.file, program.name(id), sym.st_value(LE))?.max(*align);
            *is_large &= sym.st_shndx(LE) == SHN_X86_64_LCOMMON;
        }
    }
    let Some(own) = program.objects.last_mut() else { return Ok(()) };
    for (id, (size, align, is_large)) in commons {
        let symbol = &mut program.globals[id.index()];
        (symbol.size, symbol.value) = (size, align.bytes());
        symbol.traits.set(Traits::LARGE, is_large);
        if !program.shape.relocatable {
            let (name, flags, kind) = match symbol.kind() {
                elf::STT_TLS => (&b".tbss"[..], elf::SHF_TLS, elf::STT_TLS),
                _ if is_large => (&b".lbss"[..], program.machine.large, elf::STT_OBJECT),
                _ => (&b".bss"[..], elf::SectionFlags(0), elf::STT_OBJECT),
            };
            let mut piece = Piece::new(name, elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE | flags, &[]);
            (piece.size, piece.align) = (size, align);
            (symbol.place, symbol.value) = (Place::Piece(own.piece_id(own.contents.pieces.len() as u32)), 0);
            symbol.info = SymbolInfo::new(symbol.info.st_bind(), kind);
            own.contents.pieces.push(piece);
        }
    }
    Ok(())
}
