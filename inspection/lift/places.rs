//! From an image's addresses to the neutral object's symbols.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Binding, SymbolKind};

#[derive(Clone, Copy)]
struct Extent {
    address: u64,
    size: u64,
    symbol: SymbolId,
}

/// Where the symbols of a neutral object lie in the image that it is lifted from.
pub struct Places {
    /// Both are in rising order of address. Of the symbols at one address, the one to describe comes first.
    functions: Vec<Extent>,
    variables: Vec<Extent>,
    /// The symbols that have an address but no section.
    others: HashMap<u64, SymbolId>,
}

impl Places {
    /// `sections` has the address of each of the object's sections.
    pub fn new(object: &Object, sections: &[u64], others: impl IntoIterator<Item = (u64, SymbolId)>) -> Self {
        let (mut functions, mut variables) = (Vec::new(), Vec::new());
        for (id, symbol) in object.symbols() {
            let Some((place, start)) = symbol.place.and_then(|it| Some((it, sections.get(it.section)?))) else {
                continue;
            };
            let extent = Extent { address: start.wrapping_add(place.offset), size: place.size, symbol: id };
            if symbol.kind == SymbolKind::Function { functions.push(extent) } else { variables.push(extent) }
        }
        for extents in [&mut functions, &mut variables] {
            extents.sort_by_key(|it| {
                let symbol = object.symbol(it.symbol);
                (it.address, symbol.frame.is_none(), Reverse(it.size), symbol.binding == Binding::Local)
            });
        }
        Self { functions, variables, others: others.into_iter().collect() }
    }

    /// The function that holds an address, and the offset in it.
    pub fn function_at(&self, address: u64) -> Option<(SymbolId, u32)> {
        let found = nearest(&self.functions, address).first().filter(|it| address - it.address < it.size.max(1))?;
        Some((found.symbol, (address - found.address).try_into().ok()?))
    }

    /// The functions that start in a range of addresses, in order, each with its address. Aliases are left out.
    pub fn functions_in(&self, range: std::ops::Range<u64>) -> impl Iterator<Item = (SymbolId, u64)> {
        let rest = &self.functions[self.functions.partition_point(|it| it.address < range.start)..];
        let firsts = rest.chunk_by(|a, b| a.address == b.address).map(|same| (same[0].symbol, same[0].address));
        firsts.take_while(move |&(_, address)| address < range.end)
    }

    /// An address as a symbol of any kind, defined or not, and an offset from it.
    pub fn symbol_at(&self, address: u64) -> Option<(SymbolId, u64)> {
        if let Some(&symbol) = self.others.get(&address) {
            return Some((symbol, 0));
        }
        let near = [&self.variables, &self.functions].map(|extents| nearest(extents, address).first());
        let found = near.into_iter().flatten().max_by_key(|it| it.address)?;
        (address - found.address <= found.size).then_some((found.symbol, address - found.address))
    }
}

/// The extents that start last, at or before an address.
fn nearest(extents: &[Extent], address: u64) -> &[Extent] {
    let before = &extents[..extents.partition_point(|it| it.address <= address)];
    let start = before.last().map_or(0, |last| before.partition_point(|it| it.address < last.address));
    &before[start..]
}
