//! A function's code, which may lie in several symbols.

use std::ops::Range;

use smallvec::SmallVec;

use super::Object;
use super::ids::SymbolId;

/// The function and then each of its parts, with the offsets that the function's description gives to their code.
pub struct Body(SmallVec<[(SymbolId, Range<u32>); 2]>);

impl Body {
    pub fn of(object: &Object, function: SymbolId) -> Self {
        let names = object.symbol(function).description.iter().flat_map(|description| &description.parts);
        let (mut parts, mut end) = (SmallVec::new(), 0);
        for id in [function].into_iter().chain(names.filter_map(|name| object.find(name))) {
            let start = end;
            end += object.symbol(id).size() as u32;
            parts.push((id, start..end));
        }
        Self(parts)
    }

    pub fn whole(&self) -> Range<u32> {
        0..self.0[self.0.len() - 1].1.end
    }

    pub fn parts(&self) -> &[(SymbolId, Range<u32>)] {
        &self.0
    }

    /// Each symbol, with all of its code.
    pub fn into_parts(self) -> impl Iterator<Item = (SymbolId, Range<u32>)> {
        self.0.into_iter().map(|(id, code)| (id, 0..code.end - code.start))
    }

    /// The symbols that a range has code in, with the offsets in each.
    pub fn split(&self, range: Range<u32>) -> impl Iterator<Item = (SymbolId, Range<u32>)> {
        let Range { start, end } = range;
        let parts = self.0[self.0.partition_point(|(_, code)| code.end <= start)..].iter();
        let parts = parts.take_while(move |(_, code)| code.start < end && start < end);
        parts.map(move |(id, code)| (*id, start.max(code.start) - code.start..end.min(code.end) - code.start))
    }

    /// Where an instruction starts, as a symbol and an offset in it.
    pub fn start(&self, offset: u32) -> (SymbolId, u32) {
        let (id, code) = &self.0[self.0.partition_point(|(_, code)| code.end <= offset).min(self.0.len() - 1)];
        (*id, offset - code.start)
    }

    /// Where an instruction ends, which may be the end of a part.
    pub fn end(&self, offset: u32) -> (SymbolId, u32) {
        let (id, last) = self.start(offset - 1);
        (id, last + 1)
    }
}
