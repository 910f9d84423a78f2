//! The export trie.
//!
//! An edge holds its child's offset in as few bytes as that takes, so a parent that came first would move its children
//! by its own size, and the layout would have to be repeated until it settled. Here each node follows its children,
//! and one pass over the sorted names writes the trie. Only the root has to lie first, and room is left for it.
//!
//! That pass is quick. What takes the time is fetching the names and their symbols, which in sorted order lie all over
//! memory. So the other threads fetch a round of them while one writes the round before.

use std::ops::Range;

use gimli::leb128::write::Leb128;
use gimli::{EndianSlice, LittleEndian, Reader};
use object::macho;
use rayon::prelude::*;

use super::{Interface, Nature};

/// The most bytes that a 32-bit offset takes as ULEB128.
const LONGEST_OFFSET: usize = 5;
/// The limit on the total length of a trie's names, as a multiple of the trie's size. Real tries reach 2 or 3.
const MOST_EXPANSION: usize = 256;

/// How many exports one task fetches, and how many a round does.
/// A round is small enough to stay in cache until written.
const BATCH: usize = 1 << 9;
const ROUND: usize = 1 << 13;

pub struct Terminal<'a> {
    pub nature: Nature,
    pub location: Location<'a>,
}

pub enum Location<'a> {
    /// An offset from the image's Mach-O header.
    Offset(u64),
    Absolute(u64),
    /// A re-export: the library's ordinal, and the symbol's name there, which is empty if it is the same.
    Elsewhere(u64, &'a [u8]),
}

struct Export<'n> {
    name: &'n [u8],
    /// The length of the prefix that `name` shares with the next export's name.
    shared: usize,
    terminal: Terminal<'n>,
}

/// A node whose children are not all known.
struct Open<'n> {
    /// The length of the prefix that it stands for.
    depth: usize,
    terminal: Option<Terminal<'n>>,
    first_edge: usize,
}

struct Builder<'n> {
    out: Vec<u8>,
    open: Vec<Open<'n>>,
    /// The edges of the open nodes: a label, and the child's offset.
    edges: Vec<(&'n [u8], usize)>,
}

/// Builds the trie of `count` names, which must be sorted, distinct and not empty. Both closures take a name's index.
pub fn build<'n>(
    count: usize,
    name: impl Fn(usize) -> &'n [u8] + Sync,
    terminal: impl Fn(usize) -> Terminal<'n> + Sync,
) -> Vec<u8> {
    if count == 0 {
        return Vec::new();
    }
    let fetch_round = |start: usize| -> Vec<_> {
        let batches = (start..count.min(start + ROUND)).into_par_iter().step_by(BATCH);
        batches.map(|start| fetch(start..count.min(start + BATCH), count, &name, &terminal)).collect()
    };
    let root_size = root_size(count, &name);
    let mut builder = Builder { out: Vec::with_capacity(root_size + 32 * count), open: Vec::new(), edges: Vec::new() };
    builder.out.resize(root_size, 0);
    let mut fetched = fetch_round(0);
    for start in (0..count).step_by(ROUND) {
        let write = || fetched.into_iter().flatten().for_each(|export| builder.add(export));
        fetched = rayon::join(write, || fetch_round(start + ROUND)).1;
    }
    let end = builder.out.len();
    builder.write(&Open { depth: 0, terminal: None, first_edge: 0 });
    builder.out.copy_within(end.., 0);
    builder.out.truncate(end);
    builder.out
}

/// Loads a batch of exports. Each loop does little but load, so that the cache misses overlap.
fn fetch<'n>(
    range: Range<usize>,
    count: usize,
    name: impl Fn(usize) -> &'n [u8],
    terminal: impl Fn(usize) -> Terminal<'n>,
) -> Vec<Export<'n>> {
    let names: Vec<_> = (range.start..=range.end).map(|index| if index < count { name(index) } else { &[] }).collect();
    std::hint::black_box(
        names.iter().flat_map(|name| [name.first(), name.last()]).flatten().fold(0, |all, byte| all | byte),
    );
    let terminals: Vec<_> = range.map(terminal).collect();
    let pairs = names.array_windows().zip(terminals);
    pairs.map(|(&[name, next], terminal)| Export { name, shared: common_prefix(name, next), terminal }).collect()
}

/// An upper bound on the root node's size. The root has an edge for each run of names with the same first byte.
fn root_size<'n>(count: usize, name: impl Fn(usize) -> &'n [u8]) -> usize {
    let (mut size, mut first) = (2, 0);
    while first < count {
        // Binary search for the run's last name.
        let (mut last, mut beyond) = (first, count);
        while beyond - last > 1 {
            let middle = last.midpoint(beyond);
            if name(middle).first() == name(first).first() { last = middle } else { beyond = middle }
        }
        size += common_prefix(name(first), name(last)) + 1 + LONGEST_OFFSET;
        first = beyond;
    }
    size
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count() * 8;
    words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()
}

impl<'n> Builder<'n> {
    fn add(&mut self, Export { name, shared, terminal }: Export<'n>) {
        self.open.push(Open { depth: name.len(), terminal: Some(terminal), first_edge: self.edges.len() });
        self.close(name, shared);
    }

    /// Writes the open nodes on `name`'s path that the next name, which shares `shared` bytes, does not pass through.
    fn close(&mut self, name: &'n [u8], shared: usize) {
        while let Some(node) = self.open.pop_if(|node| node.depth > shared) {
            let offset = self.out.len();
            self.write(&node);
            let above = self.open.last().map_or(0, |parent| parent.depth);
            if above < shared {
                self.open.push(Open { depth: shared, terminal: None, first_edge: self.edges.len() });
            }
            self.edges.push((&name[above.max(shared)..node.depth], offset));
        }
    }

    fn write(&mut self, node: &Open<'_>) {
        let (start, out) = (self.out.len(), &mut self.out);
        out.push(0);
        if let Some(terminal) = &node.terminal {
            terminal.write(out);
            match out.len() - start - 1 {
                size @ ..0x80 => out[start] = size as u8,
                size => drop(out.splice(start..=start, Leb128::unsigned(size as u64).bytes().iter().copied())),
            }
        }
        out.push((self.edges.len() - node.first_edge) as u8);
        for (label, child) in self.edges.drain(node.first_edge..) {
            out.extend_from_slice(label);
            out.push(0);
            out.extend(Leb128::unsigned(child as u64).bytes());
        }
    }
}

impl Terminal<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        let kind = match self.location {
            Location::Absolute(_) => macho::EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE,
            _ if self.nature.thread_local => macho::EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL,
            _ => macho::EXPORT_SYMBOL_FLAGS_KIND_REGULAR,
        };
        let flags = kind.0 | if self.nature.weak { macho::EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION.0 as u8 } else { 0 };
        match self.location {
            Location::Offset(value) | Location::Absolute(value) => {
                out.push(flags);
                out.extend(Leb128::unsigned(value).bytes());
            }
            Location::Elsewhere(ordinal, name) => {
                out.push(flags | macho::EXPORT_SYMBOL_FLAGS_REEXPORT.0 as u8);
                out.extend(Leb128::unsigned(ordinal).bytes());
                out.extend_from_slice(name);
                out.push(0);
            }
        }
    }
}

/// Adds a trie's exports to `interface`, or returns `None` if the trie is damaged. The walk may read no more bytes
/// than the trie has, so a cycle cannot make it loop.
pub fn read(trie: &[u8], interface: &mut Interface) -> Option<()> {
    let (mut name, mut budget) = (Vec::new(), trie.len());
    let mut waiting = Vec::from_iter((!trie.is_empty()).then_some((0, &[][..], 0)));
    while let Some((depth, label, offset)) = waiting.pop() {
        name.truncate(depth);
        name.extend_from_slice(label);
        let mut node = EndianSlice::new(trie.get(offset..)?, LittleEndian);
        let size = node.read_uleb128().ok()?;
        let mut terminal = node.split(size.try_into().ok()?).ok()?;
        if size != 0 {
            let flags = macho::ExportSymbolFlags(terminal.read_uleb128().ok()?);
            let weak = flags.contains(macho::EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION);
            let thread_local = flags.kind() == macho::EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL;
            (interface.names.len() / MOST_EXPANSION < trie.len()).then_some(())?;
            interface.add("", &name, Nature { weak, thread_local, optional: false });
        }
        for _ in 0..node.read_u8().ok()? {
            let label = node.read_null_terminated_slice().ok()?.slice();
            waiting.push((name.len(), label, node.read_uleb128().ok()?.try_into().ok()?));
        }
        budget = budget.checked_sub(trie.len() - offset - node.len())?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use object::read::macho::ExportData;
    use proptest::prelude::*;

    use super::*;
    use crate::exports::macho::spelled;
    use crate::model::testing::seeded;

    fn trie_of(names: &[String]) -> Vec<u8> {
        let terminal = |index| Terminal { nature: Nature::default(), location: Location::Offset(100 * index as u64) };
        build(names.len(), |index| names[index].as_bytes(), terminal)
    }

    #[test]
    fn a_loop_is_refused() {
        assert_eq!(read(b"\0\x01a\0\0", &mut Interface::default()), None);
    }

    #[test]
    fn no_name_is_lost_between_batches_or_rounds() {
        for count in [BATCH, ROUND, 2 * ROUND + 1] {
            let mut names: Vec<_> = (0..count).map(|number| number.to_string()).collect();
            names.sort();
            let mut interface = Interface::default();
            read(&trie_of(&names), &mut interface).unwrap();
            let mut found: Vec<_> = spelled(&interface.names, &interface.symbols).map(|(name, _)| name).collect();
            found.sort();
            assert!(found.into_iter().eq(names.iter().map(String::as_bytes)));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn two_readers_find_every_name(names in prop::collection::btree_set("[abc]{1,6}x{0,20}", 1..200)) {
            let names = Vec::from_iter(names);
            let trie = trie_of(&names);
            let command = macho::LinkeditDataCommand {
                cmd: object::U32::new(object::LittleEndian, macho::LC_DYLD_EXPORTS_TRIE),
                cmdsize: object::U32::new(object::LittleEndian, 16),
                dataoff: object::U32::new(object::LittleEndian, 0),
                datasize: object::U32::new(object::LittleEndian, trie.len() as u32),
            };
            let mut found = Vec::new();
            for export in command.exports_trie(object::LittleEndian, &*trie).unwrap() {
                let export = export.unwrap();
                let &ExportData::Regular { address } = export.data() else { panic!("not a plain export") };
                found.push((String::from_utf8(export.into_name()).unwrap(), address));
            }
            found.sort();
            prop_assert_eq!(found, names.iter().cloned().zip((0..).step_by(100)).collect::<Vec<_>>());

            let mut interface = Interface::default();
            read(&trie, &mut interface).unwrap();
            let mut own: Vec<_> = spelled(&interface.names, &interface.symbols).map(|(name, _)| name).collect();
            own.sort();
            prop_assert_eq!(own, names.iter().map(String::as_bytes).collect::<Vec<_>>());
        }

        #[test]
        fn any_bytes_are_read_or_refused(bytes in prop::collection::vec(0..6u8, 0..40)) {
            let mut interface = Interface::default();
            read(&bytes, &mut interface);
            prop_assert!(interface.symbols.len() <= bytes.len());
        }
    }
}
