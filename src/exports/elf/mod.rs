//! ELF's dynamic symbols: their order and names, the hash tables that find them, and their versions.

pub mod stub;
mod versions;

use object::LittleEndian;
use object::elf;
use object::write::elf::GnuHashTable;
use rayon::prelude::*;

pub use self::versions::VersionTables;
use super::version_script;
use crate::model::error::{Error, Result};

pub type Encoder = object::write::elf::Encoder<LittleEndian>;

const SYMBOLS_PER_BUCKET: u32 = 4;
const BLOOM_BITS_PER_SYMBOL: u64 = 12;
const BLOOM_SHIFT: u32 = 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version<'a> {
    None,
    /// One of this image's own. A hidden one serves only the clients that were linked against it.
    Defined {
        index: usize,
        hidden: bool,
    },
    Needed {
        library: &'a [u8],
        name: &'a [u8],
    },
}

/// A dynamic symbol, with whatever its caller knows it by.
#[derive(Clone, Copy)]
pub struct Entry<'a, T> {
    pub name: &'a [u8],
    pub version: Version<'a>,
    /// Whether a loader that looks for this name is to find it here.
    pub is_findable: bool,
    pub symbol: T,
}

/// A string table.
pub struct Strings(pub Vec<u8>);

impl Default for Strings {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Strings {
    pub fn add(&mut self, name: &[u8]) -> u32 {
        let offset = self.0.len() as u32;
        self.0.extend_from_slice(name);
        self.0.push(0);
        offset
    }
}

/// What the tables say besides their symbols.
#[derive(Clone, Copy)]
pub struct Request<'r> {
    pub encoder: Encoder,
    /// The image's own name, which is its base version.
    pub name: &'r [u8],
    pub versions: &'r [version_script::Version],
    /// Libraries and versions that are needed although no symbol names them.
    pub needs: &'r [(&'r [u8], &'r [u8])],
    pub gnu_hash: bool,
    pub sysv_hash: bool,
}

/// Everything about the dynamic symbols that does not depend on an address.
pub struct Tables<T> {
    /// Each symbol's name in `strings`, in the order of the table, after its null entry.
    pub rows: Vec<(u32, T)>,
    pub strings: Vec<u8>,
    pub gnu_hash: Vec<u8>,
    pub sysv_hash: Vec<u8>,
    pub versions: VersionTables,
}

impl<T: Copy + Send + Sync> Tables<T> {
    /// `strings` holds those that the dynamic section names.
    pub fn build(request: Request<'_>, entries: &[Entry<'_, T>], mut strings: Strings) -> Result<Self> {
        let findable = entries.iter().filter(|entry| entry.is_findable).count() as u32;
        let buckets = (findable / SYMBOLS_PER_BUCKET).max(1);
        // The GNU table covers the end of the symbol table, sorted by bucket.
        let key = |(index, entry): (usize, &Entry<'_, T>)| {
            let hash = elf::gnu_hash(entry.name);
            (u64::from(if entry.is_findable { hash % buckets + 1 } else { 0 }) << 32 | index as u64, hash)
        };
        let mut order: Vec<_> = entries.par_iter().with_min_len(1 << 10).enumerate().map(key).collect();
        order.par_sort_unstable_by_key(|&(key, _)| key);
        let sorted = |position: usize| &entries[order[position].0 as u32 as usize];

        // Names are laid down in the order given, in which they also lie in the inputs.
        strings.0.reserve(entries.iter().map(|entry| entry.name.len() + 1).sum());
        let names: Vec<_> = entries.iter().map(|entry| strings.add(entry.name)).collect();
        let row = |&(key, _): &(u64, u32)| (names[key as u32 as usize], entries[key as u32 as usize].symbol);
        let rows = order.par_iter().with_min_len(1 << 12).map(row).collect();
        let versions = VersionTables::build(request, (0..entries.len()).map(|at| sorted(at).version), &mut strings)?;
        if u32::try_from(strings.0.len()).is_err() {
            return Err(Error::usage("the dynamic symbols' names pass the limit of 4 GiB; export fewer"));
        }

        let (encoder, count) = (request.encoder, entries.len() as u32);
        let (mut gnu_hash, mut sysv_hash) = (Vec::new(), Vec::new());
        if request.gnu_hash {
            let bloom_bytes = u64::from(findable) * BLOOM_BITS_PER_SYMBOL / 8;
            let table = GnuHashTable {
                bucket_count: buckets,
                bloom_count: (bloom_bytes / encoder.address_size()).next_power_of_two() as u32,
                bloom_shift: BLOOM_SHIFT,
                symbol_base: 1 + count - findable,
                symbol_count: findable,
            };
            encoder.gnu_hash_table(&mut gnu_hash, &table, |index| order[(count - findable + index) as usize].1);
        }
        if request.sysv_hash {
            let hash = |index: u32| Some(elf::hash(sorted(index.checked_sub(1)? as usize).name));
            encoder.hash_table(&mut sysv_hash, count | 1, count + 1, hash);
        }
        Ok(Self { rows, strings: strings.0, gnu_hash, sysv_hash, versions })
    }
}
