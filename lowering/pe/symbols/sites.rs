//! Says where in the inputs something lies, and which symbols are undefined.

use rayon::prelude::*;

use super::program::{Program, Symbol};
use crate::dwarf::locate::Source;
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::report::{Finding, advise, undefined};
use crate::lowering::link::sites;
use crate::lowering::pe::machine::{Base, Shape};
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::object::{Entry, Object};
use crate::lowering::pe::read::sections::{Class, InputSection, Relocation};
use crate::model::error::Error;
use crate::model::field::Field;

/// Describes a byte of an atom: its file, its function and, with DWARF, its line.
pub fn site(program: &Program<'_>, atom: AtomId, offset: u32) -> String {
    let object = program.object(atom);
    let rows = object.table.rows().filter(|row| row.section as u32 == atom.index + 1 && row.value <= offset);
    let named = rows
        .filter_map(|row| Some((row.value, object.table.name(&row).filter(|it| !matches!(it, [b'.' | b'$', ..]))?)));
    describe(program, named.max().map(|(_, name)| name), atom, offset)
}

pub fn definition(program: &Program<'_>, object: &Object<'_>, symbol: Symbol) -> String {
    let Symbol::At(atom, offset) = symbol else { return object.file.to_string() };
    describe(program, None, atom, offset)
}

fn describe(program: &Program<'_>, owner: Option<&[u8]>, atom: AtomId, offset: u32) -> String {
    let section = Some((program.atom(atom).name, offset.into()));
    sites::describe(program.plan.wording, program.object(atom).file, owner, source(program, atom, offset), section)
}

pub fn target_name(program: &Program<'_>, object: &Object<'_>, relocation: &Relocation) -> String {
    let row = object.table.rows().find(|row| row.index == relocation.symbol_table_index.get(LE) as usize);
    let home = || program.target(object, relocation).atom().map(|atom| program.atom(atom).name);
    program.plan.wording.symbol(row.and_then(|row| object.table.name(&row)).or_else(home).unwrap_or_default())
}

/// The source line of a byte of an atom.
fn source(program: &Program<'_>, atom: AtomId, offset: u32) -> Option<String> {
    sites::source_line(dwarf(program, program.object(atom)).into_iter(), address(atom.index, offset))
}

/// The source lines of many bytes of an object's code.
pub fn sources(
    program: &Program<'_>,
    object: &Object<'_>,
    places: impl Iterator<Item = (AtomId, u32)>,
) -> Vec<Option<Source>> {
    sites::source_lines(dwarf(program, object).into_iter(), places.map(|(atom, offset)| address(atom.index, offset)))
}

/// A made-up address for a byte of an atom.
fn address(atom: u32, offset: u32) -> u64 {
    u64::from(atom + 1) << 32 | u64::from(offset)
}

/// The names and bytes of an object's DWARF sections, relocated for the made-up addresses.
fn dwarf<'a>(program: &Program<'_>, object: &Object<'a>) -> Vec<(&'a [u8], Vec<u8>)> {
    let relocated = |atom: &InputSection<'_>| {
        let mut bytes = atom.bytes.to_vec();
        for relocation in atom.relocations {
            let (row, at) = (program.machine.row(relocation.typ.get(LE))?, relocation.virtual_address.get(LE).into());
            let Entry::Local { atom, value } = object.own_entry(relocation.symbol_table_index.get(LE)) else {
                continue;
            };
            let (field, start) = match (row.base, row.shape) {
                (Base::Zero, Shape::Long) => (Field::BITS64, address(atom, value)),
                (Base::Section, Shape::Word(field)) => (*field, value.into()),
                _ => continue,
            };
            let value = start.wrapping_add_signed(row.addend(&bytes, at).ok()?);
            field.write_truncated(&mut bytes, at, value).ok()?;
        }
        Some(bytes)
    };
    let debug = object.atoms.iter().filter(|it| it.class == Class::Debug && it.selection.0 == 0);
    debug.filter_map(|it| Some((it.name, relocated(it)?))).collect()
}

/// What needs a symbol.
enum Need {
    Site(AtomId, u32),
    Setting(&'static str),
}

/// `missing` is sorted. `settings` gives the names that options need, each with the option's description.
pub fn undefined_symbols(
    program: &Program<'_>,
    missing: &[SymbolId],
    settings: &[(SymbolId, &'static str)],
    missing_libraries: &[String],
) -> Error {
    let finding = |&id| Finding { name: program.name(id), places: Vec::new(), advice: None };
    let mut findings: Vec<_> = missing.iter().map(finding).collect();
    advise(&mut findings, |name| advice(program, name, missing_libraries));
    let sites = program.objects.par_iter().flat_map_iter(|object| {
        let atoms = object.atoms().filter(|(_, atom)| atom.is_live() && atom.class != Class::Debug);
        atoms.flat_map(move |(id, atom)| {
            atom.relocations.iter().filter_map(move |relocation| {
                let Entry::Global(mention) = object.entry(relocation) else { return None };
                let index = missing.binary_search(&object.ids[mention as usize]).ok()?;
                Some((index, Need::Site(id, relocation.virtual_address.get(LE))))
            })
        })
    });
    let settings =
        settings.iter().filter_map(|(id, what)| Some((missing.binary_search(id).ok()?, Need::Setting(what))));
    settings.chain(sites.collect::<Vec<_>>()).for_each(|(index, need)| findings[index].places.push(need));
    undefined(program.plan.wording, &findings, |need| match *need {
        Need::Site(atom, offset) => site(program, atom, offset),
        Need::Setting(what) => what.into(),
    })
}

fn advice(program: &Program<'_>, name: &[u8], missing_libraries: &[String]) -> Option<String> {
    if !missing_libraries.is_empty() {
        let libraries = missing_libraries.join(", ");
        return Some(format!("the inputs ask for {libraries}, which no library folder holds; add the folder"));
    } else if program.options.auto_import == Some(false) && program.names.find(&[IMP_PREFIX, name].concat()).is_some() {
        return Some("it is a DLL's variable; declare it dllimport, or allow automatic import".into());
    }
    program.near_miss(name.strip_prefix(IMP_PREFIX).unwrap_or(name))
}
