//! The image's exports, as a trie and as a text stub.

use super::headers::identity;
use crate::exports::macho::trie::{self, Location, Terminal};
use crate::exports::macho::{Interface, Nature, sort, tbd};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::model::error::Result;

/// Everything that the image exports, sorted by name.
pub struct Exports<'p, 'a> {
    image: Image<'p, 'a>,
    /// The exports: each is a global's id, or the number of globals plus an index into `Program::export_aliases`.
    sorted: Vec<u32>,
}

impl<'p, 'a> Exports<'p, 'a> {
    pub fn new(image: Image<'p, 'a>) -> Self {
        let (program, mut exports) = (image.program, Self { image, sorted: Vec::new() });
        let own = program.having(Flags::EXPORTED).filter(|(_, symbol)| image.has(**symbol));
        let aliases = (0..program.export_aliases.len()).map(|index| (program.globals.len() + index) as u32);
        exports.sorted = sort::order(own.map(|(id, _)| id.0).chain(aliases), |number| exports.name(number));
        exports
    }

    #[inline]
    fn name(&self, number: u32) -> &'a [u8] {
        let (names, aliases) = (self.image.program.names.all(), &self.image.program.export_aliases);
        names.get(number as usize).copied().unwrap_or_else(|| aliases[number as usize - names.len()].name)
    }

    /// The symbol behind an export.
    #[inline]
    fn source(&self, number: u32) -> (SymbolId, Symbol) {
        let (globals, aliases) = (&self.image.program.globals, &self.image.program.export_aliases);
        match globals.get(number as usize) {
            Some(&symbol) => (SymbolId(number), symbol),
            None => (aliases[number as usize - globals.len()].id, aliases[number as usize - globals.len()].symbol),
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
        tbd::write(&interface, program.shape.cpu.arch())
    }
}

fn nature(symbol: Symbol) -> Nature {
    Nature {
        weak: symbol.is(Flags::WEAK) && symbol.atom().is_some(),
        thread_local: symbol.is(Flags::THREAD_LOCAL),
        optional: false,
    }
}
