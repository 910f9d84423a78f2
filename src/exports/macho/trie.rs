//! The export trie.
//!
//! An edge holds its child's offset in as few bytes as that takes, so a parent that came first would move its children
//! by its own size, and the layout would have to be repeated until it settled. Here each node follows its children,
//! and one pass over the sorted names writes the trie. Only the root has to lie first, and room is left for it.

use gimli::leb128::write::Leb128;
use gimli::{EndianSlice, LittleEndian, Reader};
use object::macho;
use rayon::prelude::*;

use super::{Interface, Nature};

/// The most bytes that an offset of 32 bits takes.
const LONGEST_OFFSET: usize = 5;
/// How many times its own size a trie's names may take when spelled out. Real ones take two or three.
const MOST_EXPANSION: usize = 256;

pub struct Terminal<'a> {
    pub nature: Nature,
    pub location: Location<'a>,
}

pub enum Location<'a> {
    /// From the image's header.
    Offset(u64),
    Absolute(u64),
    /// In the library with this ordinal, under this name; or under the same one, if it is empty.
    Elsewhere(u64, &'a [u8]),
}

/// A node whose children are not all known.
struct Open {
    /// The length of the prefix that it stands for.
    depth: usize,
    export: Option<usize>,
    first_edge: usize,
}

struct Builder<'n, T> {
    out: Vec<u8>,
    open: Vec<Open>,
    /// Those of the open nodes: a label, and the child's offset.
    edges: Vec<(&'n [u8], usize)>,
    terminal: T,
}

/// The trie of some names that are sorted, distinct and not empty. `terminal` describes each by its index.
pub fn build<'n>(
    count: usize,
    name: impl Fn(usize) -> &'n [u8] + Sync,
    terminal: impl Fn(usize) -> Terminal<'n>,
) -> Vec<u8> {
    if count == 0 {
        return Vec::new();
    }
    let with_next = |index: usize| if index + 1 < count { common_prefix(name(index), name(index + 1)) } else { 0 };
    let shared: Vec<_> = (0..count).into_par_iter().with_min_len(1 << 12).map(with_next).collect();

    // The root has an edge for each run of names with the same first byte.
    let (mut root_size, mut start) = (2, 0);
    for run in shared.split_inclusive(|&length| length == 0) {
        let label = run[..run.len() - 1].iter().min().map_or(name(start).len(), |&length| length as usize);
        root_size += label + 1 + LONGEST_OFFSET;
        start += run.len();
    }
    let mut out = Vec::with_capacity(root_size + 32 * count);
    out.resize(root_size, 0);
    let mut builder = Builder { out, open: Vec::new(), edges: Vec::new(), terminal };
    for (index, &shared) in shared.iter().enumerate() {
        let name = name(index);
        builder.open.push(Open { depth: name.len(), export: Some(index), first_edge: builder.edges.len() });
        builder.close(name, shared as usize);
    }
    let end = builder.out.len();
    builder.write(&Open { depth: 0, export: None, first_edge: 0 });
    builder.out.copy_within(end.., 0);
    builder.out.truncate(end);
    builder.out
}

fn common_prefix(a: &[u8], b: &[u8]) -> u32 {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count() * 8;
    (words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()) as u32
}

impl<'n, T: Fn(usize) -> Terminal<'n>> Builder<'n, T> {
    /// Writes the nodes along a name that the next one, with `shared` bytes in common, does not pass through.
    fn close(&mut self, name: &'n [u8], shared: usize) {
        while let Some(node) = self.open.pop_if(|node| node.depth > shared) {
            let offset = self.out.len();
            self.write(&node);
            let above = self.open.last().map_or(0, |parent| parent.depth);
            if above < shared {
                self.open.push(Open { depth: shared, export: None, first_edge: self.edges.len() });
            }
            self.edges.push((&name[above.max(shared)..node.depth], offset));
        }
    }

    fn write(&mut self, node: &Open) {
        let (start, out) = (self.out.len(), &mut self.out);
        out.push(0);
        if let Some(index) = node.export {
            (self.terminal)(index).write(out);
            match out.len() - start - 1 {
                size @ ..0x80 => out[start] = size as u8,
                size => drop(out.splice(start..=start, Leb128::unsigned(size as u64).bytes().iter().copied())),
            }
        }
        out.push((self.edges.len() - node.first_edge) as u8);
        for (label, child) in self.edges.drain(node.first_edge..) {
            out.extend_from_slice(label);
            out.push(0);
            put_number(out, child as u64);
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
                put_number(out, value);
            }
            Location::Elsewhere(ordinal, name) => {
                out.push(flags | macho::EXPORT_SYMBOL_FLAGS_REEXPORT.0 as u8);
                put_number(out, ordinal);
                out.extend_from_slice(name);
                out.push(0);
            }
        }
    }
}

/// Appends an unsigned LEB128.
#[inline]
pub fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Adds a trie's exports to an interface. Gives nothing if the trie is damaged: no node may be reached twice, so the
/// walk ends whatever the bytes are.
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
            interface.add("", &name, Nature { weak, thread_local });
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
