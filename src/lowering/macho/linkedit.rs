//! The tables of `__LINKEDIT` that describe the image's exports and code, and the text stub.

use rayon::prelude::*;

use super::commands::identity;
use super::image::Image;
use super::read::LE;
use super::read::pieces::is_code;
use super::symbol::{Flags, Place, Symbol};
use crate::exports::macho::trie::{self, Location, Terminal, put_number};
use crate::exports::macho::{Interface, Nature, sort, tbd};
use crate::lowering::link::ids::SymbolId;
use crate::model::error::Result;

/// Everything that the image exports, sorted by name.
pub struct Exports<'p, 'a> {
    image: Image<'p, 'a>,
    /// Ids of global symbols and, counting on from those, the program's offers.
    sorted: Vec<u32>,
}

impl<'p, 'a> Exports<'p, 'a> {
    pub fn new(image: Image<'p, 'a>) -> Self {
        let (program, mut exports) = (image.program, Self { image, sorted: Vec::new() });
        let own =
            program.having(Flags::EXPORTED).filter(|(_, symbol)| symbol.piece().is_none_or(|piece| image.holds(piece)));
        let offers = (0..program.offers.len()).map(|index| (program.globals.len() + index) as u32);
        exports.sorted = sort::order(own.map(|(id, _)| id.0).chain(offers), |number| exports.name(number));
        exports
    }

    #[inline]
    fn name(&self, number: u32) -> &'a [u8] {
        let (names, offers) = (self.image.program.names.all(), &self.image.program.offers);
        names.get(number as usize).copied().unwrap_or_else(|| offers[number as usize - names.len()].name)
    }

    /// The symbol behind an export.
    #[inline]
    fn source(&self, number: u32) -> (SymbolId, Symbol) {
        let (globals, offers) = (&self.image.program.globals, &self.image.program.offers);
        match globals.get(number as usize) {
            Some(&symbol) => (SymbolId(number), symbol),
            None => (offers[number as usize - globals.len()].id, offers[number as usize - globals.len()].symbol),
        }
    }

    pub fn trie(&self) -> Vec<u8> {
        let program = self.image.program;
        let terminal = |index: usize| {
            let (number, (id, symbol)) = (self.sorted[index], self.source(self.sorted[index]));
            let location = match symbol.place {
                Place::Absolute(_) => Location::Absolute(self.image.address(symbol)),
                Place::Library(_) => {
                    let other = Some(program.name(id)).filter(|&name| name != self.name(number));
                    Location::Elsewhere(program.ordinal(symbol).0 as u64, other.unwrap_or_default())
                }
                _ => Location::Offset(self.image.address(symbol) - self.image.layout.base),
            };
            Terminal { nature: nature(symbol), location }
        };
        trie::build(self.sorted.len(), |index| self.name(self.sorted[index]), terminal)
    }

    pub fn text_stub(&self) -> Result<String> {
        let program = self.image.program;
        let reexports =
            program.loaded().filter(|library| library.reexported).map(|it| it.identity.install_name.clone());
        let mut interface =
            Interface { identity: identity(program), reexports: reexports.collect(), ..Interface::default() };
        self.sorted.iter().for_each(|&number| interface.add("", self.name(number), nature(self.source(number).1)));
        tbd::write(&interface, program.shape.arch)
    }
}

fn nature(symbol: Symbol) -> Nature {
    Nature { weak: symbol.is(Flags::WEAK) && symbol.piece().is_some(), thread_local: symbol.is(Flags::THREAD_LOCAL) }
}

/// The distance from each function to the next, by which tools find them once the names are stripped.
pub fn function_starts(image: &Image<'_, '_>) -> Vec<u8> {
    let (mut out, mut last) = (Vec::new(), image.layout.base);
    let mut add = |address: u64| {
        if address > last {
            put_number(&mut out, address - std::mem::replace(&mut last, address));
        }
    };
    for &id in image.layout.order.iter().filter(|&&id| is_code(image.sections[id].flags)) {
        for member in image.sections[id].members.iter().filter(|member| member.size != 0) {
            let (start, inner) = (image.layout[id].address + member.offset, &image.program.object(member.piece).inner);
            add(start);
            let own = inner[inner.partition_point(|&(piece, _)| piece < member.piece.index)..].iter();
            own.take_while(|&&(piece, _)| piece == member.piece.index)
                .for_each(|&(_, offset)| add(start + u64::from(offset)));
        }
    }
    out.push(0);
    out
}

/// The stretches of code sections that are not instructions, for disassemblers.
pub fn data_in_code(image: &Image<'_, '_>) -> Vec<u8> {
    let entries = image.program.objects.par_iter().flat_map_iter(|object| {
        object.data_in_code.iter().filter_map(move |entry| {
            let (piece, offset) = object.locate_anywhere(entry.offset.get(LE).into())?;
            let address = Some(image.addresses[object.piece_id(piece)]).filter(|&address| address != 0)?;
            Some(((address - image.layout.base + offset as u64) as u32, entry))
        })
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|&(offset, _)| offset);
    let bytes = |&(offset, entry): &(u32, _)| {
        offset.to_le_bytes().into_iter().chain(object::bytes_of(entry)[4..].iter().copied())
    };
    entries.iter().flat_map(bytes).collect()
}
