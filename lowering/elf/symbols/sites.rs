//! Says where in the inputs something lies: the file, the function and, with DWARF, the line.

use object::elf;

use super::program::Program;
use crate::dwarf::locate::Source;
use crate::lowering::elf::machine::Operand;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::{InputSection, is_debug};
use crate::lowering::elf::read::symbol::{Place, Symbol};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::sites;

/// Describes the location of a byte of an input section, for a diagnostic.
pub fn site(program: &Program<'_>, atom: AtomId, offset: u64) -> String {
    let object = program.object(atom);
    let owner = enclosing(object, atom, offset);
    // A variable's line is found from its start.
    let start = owner.filter(|(_, symbol)| !symbol.is_function()).map_or(offset, |(_, symbol)| symbol.value);
    let (name, section) = (owner.map(|(index, _)| object.symbol_name(index)), Some((program.atom(atom).name, offset)));
    sites::describe(program.plan.wording, object.file, name, source(program, object, atom, start), section)
}

pub fn definition(program: &Program<'_>, object: &Object<'_>, symbol: &Symbol) -> String {
    let Place::Atom(atom) = symbol.place else { return object.file.to_string() };
    let section = Some((program.atom(atom).name, symbol.value));
    sites::describe(program.plan.wording, object.file, None, source(program, object, atom, symbol.value), section)
}

/// The symbol that covers the byte or else, as assembly often states no sizes, the last one before it.
fn enclosing(object: &Object<'_>, atom: AtomId, offset: u64) -> Option<(usize, Symbol)> {
    let symbols = (0..object.syms.len()).map(|index| (index, object.own_symbol(index)));
    let is_candidate = |(index, symbol): &(usize, Symbol)| {
        let covers = offset.checked_sub(symbol.value).is_some_and(|inside| inside < symbol.size || symbol.size == 0);
        symbol.place == Place::Atom(atom)
            && covers
            && symbol.kind() != elf::STT_SECTION
            && !matches!(object.symbol_name(*index), [] | [b'$', ..] | [b'.', b'L', ..])
    };
    symbols.filter(is_candidate).max_by_key(|(_, symbol)| (symbol.size != 0, symbol.value))
}

/// The source line of a byte.
fn source(program: &Program<'_>, object: &Object<'_>, atom: AtomId, offset: u64) -> Option<String> {
    let (addresses, sections) = dwarf(program, object);
    sites::source_line(sections.into_iter(), addresses.get(atom.index as usize)?.wrapping_add(offset))
}

/// The source lines of many bytes of an object's code.
pub fn sources(
    program: &Program<'_>,
    object: &Object<'_>,
    places: impl Iterator<Item = (AtomId, u64)>,
) -> Vec<Option<Source>> {
    let (addresses, sections) = dwarf(program, object);
    sites::source_lines(
        sections.into_iter(),
        places.map(|(atom, offset)| addresses[atom.index as usize].wrapping_add(offset)),
    )
}

/// A debug section's name and its relocated bytes.
type Relocated<'a> = (&'a [u8], Vec<u8>);

/// Gives the object's sections made-up addresses, and relocates its DWARF for them.
fn dwarf<'a>(program: &Program<'_>, object: &Object<'a>) -> (Vec<u64>, Vec<Relocated<'a>>) {
    let (atoms, mut next) = (&object.contents.atoms, 1u64);
    let mut reserve = |size: u64| {
        let end = next.wrapping_add(size).wrapping_add(1);
        std::mem::replace(&mut next, end)
    };
    let addresses: Vec<_> = atoms.iter().map(|it| if it.is(elf::SHF_ALLOC) { reserve(it.size) } else { 0 }).collect();
    let debug = atoms.iter().filter(|it| is_debug(it.name) && !it.is(elf::SHF_GROUP) && !it.bytes.is_empty());
    let sections = debug.filter_map(|it| Some((it.name, relocated(program, object, it, &addresses)?))).collect();
    (addresses, sections)
}

fn relocated(
    program: &Program<'_>,
    object: &Object<'_>,
    atom: &InputSection<'_>,
    addresses: &[u64],
) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    atom.copy(object.file, &mut bytes).ok()?;
    for relocation in atom.relocations {
        let row = (program.machine.row)(relocation.r_type(LE, false))?;
        let symbol = object.own_symbol(relocation.r_sym(LE, false) as usize);
        let value = match symbol.place {
            Place::Atom(home) if home.object == object.id => addresses[home.index as usize].wrapping_add(symbol.value),
            _ => u64::MAX / 2,
        };
        if matches!(row.operand, Operand::Address | Operand::Term) {
            let value = value.wrapping_add_signed(relocation.r_addend.get(LE));
            row.field.write_truncated(&mut bytes, relocation.r_offset.get(LE), value).ok()?;
        }
    }
    Some(bytes)
}
