//! Common symbols: the variables that many objects may declare, and at most one gives a value.

use std::collections::HashSet;

use indexmap::IndexMap;
use object::elf::{self, SymbolInfo};
use object::read::elf::Sym as _;

use super::definitions::imported;
use super::program::Program;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::library::Library;
use crate::lowering::elf::read::object::SHN_X86_64_LCOMMON;
use crate::lowering::elf::read::sections::{InputSection, alignment};
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::pack::Align;
use crate::model::error::Result;

/// Each common symbol's size and alignment, and whether it belongs in the large model's `.lbss`.
type Commons = IndexMap<SymbolId, (u64, Align, bool)>;

/// Gives each common symbol an atom of its own, with the largest size and alignment that any object asks for. It goes
/// in `.lbss` only if every object declares it large.
pub fn place(program: &mut Program<'_>) -> Result<()> {
    let mut commons = Commons::new();
    for (object, &index) in program.objects.iter().flat_map(|it| it.commons.iter().map(move |index| (it, index))) {
        let (id, sym) = (object.global_id(index), &object.syms[index]);
        if program.globals[id.index()].place == Place::Common {
            let (size, align, is_large) = commons.entry(id).or_insert((0, Align::BYTE, true));
            *size = sym.st_size(LE).max(*size);
            *align = alignment(object.file, program.name(id), sym.st_value(LE))?.max(*align);
            *is_large &= sym.st_shndx(LE) == SHN_X86_64_LCOMMON;
        }
    }
    if !commons.is_empty() {
        meet_libraries(&program.libraries, &mut program.globals, &mut commons);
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
            let mut atom = InputSection::new(name, elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE | flags, &[]);
            (atom.size, atom.align) = (size, align);
            (symbol.place, symbol.value) = (Place::Atom(own.add(atom)), 0);
            symbol.info = SymbolInfo::new(symbol.info.st_bind(), kind);
        }
    }
    Ok(())
}

/// Resolves commons against shared libraries. A library's initialised variable wins over the common symbol. Over a
/// zeroed variable the common symbol wins, and grows to its size and alignment, since the library will use it too.
fn meet_libraries(libraries: &[Library<'_>], globals: &mut [Symbol], commons: &mut Commons) {
    let mut met = HashSet::new();
    for (number, library) in libraries.iter().enumerate().filter(|(_, library)| !library.is_dormant) {
        for (index, sym, id) in library.mentions().filter(|(_, sym, _)| !sym.is_undefined(LE)) {
            let common = globals[id.index()];
            // Only the first library that defines it counts.
            let Some((size, align, _)) = commons.get_mut(&id).filter(|_| met.insert(id)) else { continue };
            let is_variable = !matches!(sym.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC);
            let is_alike = is_variable && (sym.st_type() == elf::STT_TLS) == (common.kind() == elf::STT_TLS);
            if !is_alike || common.visibility() != elf::STV_DEFAULT {
                continue;
            }
            *size = sym.st_size(LE).max(*size);
            if library.has_value(sym) {
                globals[id.index()] = Symbol { size: *size, ..imported(libraries, number, index, common.traits) };
            } else {
                *align = library.alignment(sym).max(*align);
            }
        }
    }
    commons.retain(|id, _| globals[id.index()].place == Place::Common);
}
