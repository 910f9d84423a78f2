//! The bytes of the synthetic sections, once every address is known.

use object::elf::{self, RelocationType, SymbolInfo};
use object::write::elf::{Rel, Sym};

use super::eh_frame;
use crate::exports::elf::Row;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::machine::Operand;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::symbol::Symbol;
use crate::lowering::elf::relocations::needs::{Site, Table};
use crate::lowering::elf::synthetic::dynamic::Value;
use crate::lowering::elf::synthetic::dynamic_relocations::{DynamicRelocation, Packed};
use crate::lowering::elf::synthetic::got::{Holds, Word};
use crate::lowering::elf::synthetic::plt::Starts;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::elf::synthetic::sframe;
use crate::lowering::elf::synthetic::tables::Tables;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::output::Chunk;
use crate::model::error::{Error, Result};

/// The loader numbers the executable's thread-local block first.
const EXECUTABLE_MODULE: u64 = 1;
/// How many symbols `dynsym` loads at a time.
const BATCH: usize = 64;

/// A section's contents, for a file in which it starts at `offset`.
pub fn chunks<'i>(image: &'i Image<'_, '_>, synthetic: Synthetic, offset: u64) -> Vec<Chunk<'i>> {
    let (tables, section, machine) = (image.tables, &image.sections[synthetic.id()], image.program.machine);
    match synthetic {
        Synthetic::DynSym => tables.symbols.iter().flat_map(|it| dynsym(image, &it.tables.rows, offset)).collect(),
        Synthetic::DynStr => tables.symbols.iter().flat_map(|symbols| symbols.names(image.program, offset)).collect(),
        Synthetic::RelaDyn => dynamic_relocations(image, offset).collect(),
        Synthetic::RelrDyn => {
            Chunk::rows(offset, machine.word, &tables.relocations.packed, |&packed, out| match packed {
                Packed::Address(section, at) => machine.push_word(out, image.layout[section].address.wrapping_add(at)),
                Packed::Bitmap(bitmap) => machine.push_word(out, bitmap),
            })
            .collect()
        }
        Synthetic::EhFrame => eh_frame::chunks(image, offset),
        Synthetic::Got => {
            let word = |word: &Word, out: &mut _| machine.push_word(out, got_word(image, word));
            Chunk::rows(offset, machine.word, &tables.got.words, word).collect()
        }
        _ if section.bytes.is_empty() => {
            vec![Chunk::new(offset, section.size, move |out| whole(image, synthetic, out))]
        }
        _ => Chunk::slices(offset, &section.bytes).collect(),
    }
}

/// Writes a synthetic section that is small enough to be one chunk.
fn whole(image: &Image<'_, '_>, synthetic: Synthetic, out: &mut Vec<u8>) -> Result<()> {
    let (Tables { plt, symbols, .. }, start) = (image.tables, image.start(synthetic));
    let starts = Starts { plt: image.start(Synthetic::Plt), got: image.start(Synthetic::GotPlt) };
    match synthetic {
        Synthetic::Plt => plt.write(starts, out)?,
        Synthetic::PltSec => plt.write_second(starts, start, out)?,
        Synthetic::GotPlt => plt.write_got(starts, dynamic_section(image), out),
        Synthetic::RelaPlt => write_plt_relocations(image, starts, out),
        Synthetic::GnuHash => symbols.iter().for_each(|it| it.tables.write_gnu_hash(out)),
        Synthetic::VerSym => symbols.iter().for_each(|it| it.tables.write_versions(out)),
        Synthetic::Dynamic => write_dynamic(image, out)?,
        Synthetic::EhFrameHdr => eh_frame::write_header(image, out),
        Synthetic::SFrame => {
            let is_kept = |atom| image.sections.has(atom);
            sframe::write(image.program, start, is_kept, |object, it| eh_frame::function(image, object, it), out)?;
        }
        _ => {}
    }
    Ok(())
}

fn dynamic_section(image: &Image<'_, '_>) -> u64 {
    if image.program.shape.has_dynamic_section() { image.start(Synthetic::Dynamic) } else { 0 }
}

fn write_dynamic(image: &Image<'_, '_>, out: &mut Vec<u8>) -> Result<()> {
    image.tables.dynamic.0.iter().try_for_each(|&(tag, value)| {
        let value = match value {
            Value::Number(number) => number,
            Value::Start(section) => image.layout[section].address,
            Value::Symbol(id) => image.address(id, &image.program.symbol(id), 0),
        };
        image.program.machine.encoder().dynamic(out, tag, value).map_err(Error::usage)
    })
}

/// The value that the file holds for a GOT word, which is also the addend of the word's dynamic relocation.
fn got_word(image: &Image<'_, '_>, word: &Word) -> u64 {
    let symbol = image.program.symbol(word.symbol);
    let offset = match word.holds {
        Holds::Dynamic => return dynamic_section(image),
        Holds::Dtpmod if word.dynamic.is_none() => return EXECUTABLE_MODULE,
        Holds::Dtpmod | Holds::Nothing => return 0,
        _ if word.is_symbolic => 0,
        Holds::Address => return image.address(word.symbol, &symbol, word.addend),
        Holds::Tpoff if word.dynamic.is_none() => image.tpoff(&symbol),
        Holds::Tpoff | Holds::TlsDesc => image.dtpoff(&symbol),
        Holds::Dtpoff => image.dtpoff(&symbol).wrapping_sub(image.program.machine.dtpoff_bias),
    };
    offset.wrapping_add_signed(word.addend)
}

fn dynamic_relocations<'i>(image: &'i Image<'_, '_>, offset: u64) -> impl Iterator<Item = Chunk<'i>> {
    let (program, machine, all) = (image.program, image.program.machine, &image.tables.relocations);
    let (size, types) = (machine.encoder().rel_size(true), &machine.dynamic);
    let relative = Chunk::rows(offset, size, &all.relative, move |site, out| {
        let (address, id, addend) = locate(image, site);
        let referent = program.referent(program.object(site.atom), site.relocation.r_sym(LE, false) as usize);
        let value = referent.map_or(0, |(_, symbol)| image.address(id, &symbol, addend));
        write(image, out, types.relative, address, None, value);
    });
    let others = Chunk::rows(offset + all.relative.len() as u64 * size, size, &all.others, move |it, out| match *it {
        DynamicRelocation::Site(site) => {
            let ((address, id, addend), kind) = (locate(image, &site), site.relocation.r_type(LE, false));
            let is_size = (machine.row)(kind).is_some_and(|row| row.operand == Operand::Size);
            write(image, out, if is_size { kind } else { types.address }, address, Some(id), addend as u64);
        }
        DynamicRelocation::Word(index) => {
            let word = &image.tables.got.words[index];
            let address = image.start(Synthetic::Got) + index as u64 * machine.word;
            let name = word.is_symbolic.then_some(word.symbol);
            write(image, out, word.dynamic.unwrap_or_default(), address, name, got_word(image, word));
        }
        DynamicRelocation::Copy(id) => write(image, out, types.copy, image.entry(id, Table::Copy), Some(id), 0),
    });
    relative.chain(others)
}

/// A site's address, its symbol and its addend.
#[inline]
fn locate(image: &Image<'_, '_>, site: &Site<'_>) -> (u64, SymbolId, i64) {
    let id = image.program.object(site.atom).symbol_id(site.relocation.r_sym(LE, false) as usize);
    let address = image.atom_address(site.atom).wrapping_add(site.relocation.r_offset.get(LE));
    (address, id.unwrap_or_default(), site.relocation.r_addend.get(LE))
}

#[inline]
fn write(image: &Image<'_, '_>, out: &mut Vec<u8>, kind: RelocationType, at: u64, name: Option<SymbolId>, addend: u64) {
    let r_sym = name.zip(image.tables.symbols.as_ref()).map_or(0, |(id, symbols)| symbols.index(id));
    let relocation = Rel { r_offset: at, r_sym, r_type: kind, r_addend: addend as i64 };
    image.program.machine.encoder().relocation(out, true, &relocation);
}

fn write_plt_relocations(image: &Image<'_, '_>, starts: Starts, out: &mut Vec<u8>) {
    let (plt, types) = (&image.tables.plt, &image.program.machine.dynamic);
    for (entry, &id) in plt.entries(starts).zip(&plt.symbols) {
        match entry.index < plt.first_ifunc as u64 {
            true => write(image, out, types.jump_slot, entry.got_entry, Some(id), 0),
            false => {
                write(image, out, types.irelative, entry.got_entry, None, image.target(&image.program.symbol(id)).at(0))
            }
        }
    }
}

fn dynsym<'i>(image: &'i Image<'_, '_>, rows: &'i [Row<SymbolId>], offset: u64) -> impl Iterator<Item = Chunk<'i>> {
    let encoder = image.program.machine.encoder();
    let size = encoder.sym_size();
    let rows = Chunk::row_groups(offset + size, size, rows, move |rows, out| {
        // Hash order scatters the reads of `globals`. Loading a batch in a tight loop lets the cache misses overlap.
        for rows in rows.chunks(BATCH) {
            let mut symbols = [Symbol::UNDEFINED; BATCH];
            symbols.iter_mut().zip(rows).for_each(|(it, row)| *it = image.program.globals[row.symbol.index()]);
            rows.iter().zip(symbols).for_each(|(row, symbol)| _ = encoder.symbol(out, &sym(image, row, symbol)));
        }
    });
    rows.chain([Chunk::bytes(offset, vec![0; size as usize])])
}

#[inline]
fn sym(image: &Image<'_, '_>, row: &Row<SymbolId>, mut symbol: Symbol) -> Sym {
    // A directive may export a symbol that is hidden.
    if symbol.visibility() == elf::STV_HIDDEN {
        symbol.set_visibility(elf::STV_DEFAULT);
    }
    let mut sym = image.sym(row.symbol, &symbol, row.name);
    // This image uses the ifunc's PLT entry as its address, so export that entry for pointers to compare equal.
    if symbol.is_ifunc() && image.tables.slots.index(row.symbol, Table::Ifunc as usize).is_some() {
        (sym.st_info, sym.st_size) = (SymbolInfo::new(symbol.info.st_bind(), elf::STT_FUNC), 0);
        (sym.section, sym.st_value) =
            (Some(image.layout[image.tables.plt.entry(0).0.id()].index), image.entry(row.symbol, Table::Ifunc));
    }
    sym
}
