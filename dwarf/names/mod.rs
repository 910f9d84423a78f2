//! `.debug_names`, the index that leads a debugger from a name to its entries (DWARF 5, 6.1.1).
//!
//! A compiler writes one index for each object. End to end they are valid, but a debugger has to ask every one for
//! every name. So `read` takes them apart, `Index::append` joins them, and `write` makes one hash table of them all.
//! A debugger scans the units that no index lists.

mod neutral;
mod read;
mod write;

use foldhash::fast::FixedState;
use gimli::DwTag;
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

pub use self::neutral::of_object;
pub use self::read::read;

pub const SECTION: &[u8] = b".debug_names";

#[derive(Default)]
pub struct Index<'a> {
    /// The offsets in `.debug_info` of the compilation units, and of the type units.
    units: Vec<u32>,
    local_types: Vec<u32>,
    /// The signatures of the type units that lie in `.dwo` files.
    foreign_types: IndexSet<u64, FixedState>,
    names: IndexMap<&'a [u8], Name, FixedState>,
    entries: Vec<Entry>,
}

struct Name {
    /// Where its text lies in `.debug_str`.
    offset: u32,
    /// Positions in `Index::entries`.
    entries: SmallVec<[u32; 4]>,
}

#[derive(Clone, Copy)]
struct Entry {
    tag: DwTag,
    unit: Unit,
    /// The debugging entry's offset in its unit.
    offset: u32,
    parent: Parent,
}

/// A unit, by its position in one of the index's lists.
#[derive(Clone, Copy)]
enum Unit {
    Compilation(u32),
    LocalType(u32),
    /// Each `.dwo` file has its own copy of a type unit, with its own offsets. `skeleton` says which copy is meant.
    ForeignType {
        number: u32,
        skeleton: Option<u32>,
    },
}

#[derive(Clone, Copy)]
enum Parent {
    Unstated,
    /// The entry lies in nothing that the index lists.
    None,
    /// A position in `Index::entries`.
    Entry(u32),
}

impl<'a> Index<'a> {
    fn add(&mut self, name: &'a [u8], offset: u32, entry: Entry) {
        let name = self.names.entry(name).or_insert_with(|| Name { offset, entries: SmallVec::new() });
        name.entries.push(self.entries.len() as u32);
        self.entries.push(entry);
    }

    pub fn append(&mut self, other: Self) {
        let [units, types, entries] = [self.units.len(), self.local_types.len(), self.entries.len()].map(|n| n as u32);
        let foreign = other.foreign_types.into_iter().map(|it| self.foreign_types.insert_full(it).0 as u32);
        let foreign: Vec<_> = foreign.collect();
        self.units.extend(other.units);
        self.local_types.extend(other.local_types);
        self.entries.extend(other.entries.into_iter().map(|entry| {
            let unit = match entry.unit {
                Unit::Compilation(number) => Unit::Compilation(units + number),
                Unit::LocalType(number) => Unit::LocalType(types + number),
                Unit::ForeignType { number, skeleton } => {
                    Unit::ForeignType { number: foreign[number as usize], skeleton: skeleton.map(|it| units + it) }
                }
            };
            let parent = if let Parent::Entry(it) = entry.parent { Parent::Entry(entries + it) } else { entry.parent };
            Entry { unit, parent, ..entry }
        }));
        for (text, Name { offset, entries: own }) in other.names {
            let name = self.names.entry(text).or_insert_with(|| Name { offset, entries: SmallVec::new() });
            name.entries.extend(own.into_iter().map(|it| entries + it));
        }
    }
}
