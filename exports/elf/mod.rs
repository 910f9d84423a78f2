//! ELF's dynamic symbols: their order and names, the hash tables that find them, and their versions.

mod hash;
pub mod stub;
mod versions;

use object::LittleEndian;
use object::elf;
use object::write::elf::GnuHashTable;
use rayon::prelude::*;

pub use self::versions::{Needs, Version, VersionTables};
use super::version_script;
use crate::model::error::{Error, Result, problem};

pub type Encoder = object::write::elf::Encoder<LittleEndian>;

const SYMBOLS_PER_BUCKET: u32 = 4;
const BLOOM_BITS_PER_SYMBOL: u64 = 12;
const BLOOM_SHIFT: u32 = 26;

/// A dynamic symbol; `symbol` is the caller's handle for it. `Tables::build` fetches names separately, to avoid a cache
/// miss in the passes that need no name.
#[derive(Clone, Copy)]
pub struct Entry<T> {
    pub version: Version,
    /// Whether the loader's look-ups should find this symbol, which puts it in `.gnu.hash`.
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

/// The inputs to the dynamic tables, other than the symbols.
#[derive(Clone, Copy)]
pub struct Request<'r> {
    pub encoder: Encoder,
    /// The image's own name, which is its base version.
    pub name: &'r [u8],
    pub versions: &'r [version_script::Version],
    pub gnu_hash: bool,
    pub sysv_hash: bool,
}

/// A symbol of the table.
#[derive(Clone, Copy)]
pub struct Row<T> {
    /// The name's offset in `.dynstr`.
    pub name: u32,
    hash: u32,
    pub version: Version,
    pub symbol: T,
}

/// Everything about the dynamic symbols that does not depend on an address.
pub struct Tables<T> {
    encoder: Encoder,
    /// In the order of the table, after its null entry.
    pub rows: Vec<Row<T>>,
    /// The first part of `.dynstr`. The caller writes the symbols' names after it, in the order given to `build`.
    /// They are most of a large table, so they are not copied here.
    pub strings: Vec<u8>,
    /// The offset in `.dynstr` of each name, in the order given to `build`, followed by the size of `.dynstr`.
    pub name_starts: Vec<u32>,
    gnu_hash: Option<GnuHashTable>,
    pub sysv_hash: Vec<u8>,
    pub versions: VersionTables,
}

impl<T: Copy + Send + Sync> Tables<T> {
    /// `name` and `entry` describe each of `count` symbols by index. `strings` holds the strings that `.dynamic` uses.
    pub fn build<'a>(
        request: Request<'_>,
        count: usize,
        name: impl Fn(usize) -> &'a [u8] + Sync,
        entry: impl Fn(usize) -> Entry<T> + Sync,
        needs: &Needs<'_>,
        mut strings: Strings,
    ) -> Result<Self> {
        let (encoder, versions) = (request.encoder, VersionTables::build(request, needs, &mut strings)?);
        let indexes = || (0..count).into_par_iter().with_min_len(1 << 11);
        let findable = indexes().filter(|&index| entry(index).is_findable).count() as u32;
        let buckets = (findable / SYMBOLS_PER_BUCKET).max(1);
        // The GNU table covers the end of the symbol table, sorted by bucket.
        let key = |index: usize| {
            let hash = hash::gnu_hash(name(index));
            (if entry(index).is_findable { hash % buckets + 1 } else { 0 }, hash)
        };
        let (keys, hashes): (Vec<_>, Vec<_>) = indexes().map(key).unzip();
        let lengths = (0..count).map(|index| name(index).len() + 1);
        let (order, name_starts) =
            rayon::join(move || hash::order_by(&keys, buckets + 1), || name_starts(strings.0.len(), lengths));
        let name_starts = name_starts?;
        let row = |&index: &u32| {
            let Entry { version, symbol, .. } = entry(index as usize);
            Row { name: name_starts[index as usize], hash: hashes[index as usize], version, symbol }
        };
        let rows = order.par_iter().with_min_len(1 << 12).map(row).collect();

        let (count, bloom_bytes) = (count as u32, u64::from(findable) * BLOOM_BITS_PER_SYMBOL / 8);
        let gnu_hash = request.gnu_hash.then(|| GnuHashTable {
            bucket_count: buckets,
            bloom_count: (bloom_bytes / encoder.address_size()).next_power_of_two() as u32,
            bloom_shift: BLOOM_SHIFT,
            symbol_base: 1 + count - findable,
            symbol_count: findable,
        });
        let mut sysv_hash = Vec::new();
        if request.sysv_hash {
            let hashes: Vec<_> = indexes().map(|index| elf::hash(name(index))).collect();
            let hash = |index: u32| Some(hashes[order[index.checked_sub(1)? as usize] as usize]);
            encoder.hash_table(&mut sysv_hash, count | 1, count + 1, hash);
        }
        Ok(Self { encoder, rows, strings: strings.0, name_starts, gnu_hash, sysv_hash, versions })
    }

    pub fn strings_size(&self) -> u64 {
        self.name_starts[self.rows.len()].into()
    }

    pub fn gnu_hash_size(&self) -> u64 {
        let size = |it: &GnuHashTable| self.encoder.gnu_hash_size(it.bloom_count, it.bucket_count, it.symbol_count);
        self.gnu_hash.as_ref().map_or(0, size)
    }

    pub fn write_gnu_hash(&self, out: &mut Vec<u8>) {
        if let Some(table) = &self.gnu_hash {
            let findable = &self.rows[table.symbol_base as usize - 1..];
            self.encoder.gnu_hash_table(out, table, |index| findable[index as usize].hash);
        }
    }

    /// Writes `.gnu.version`: the version of each symbol, the null symbol included.
    pub fn write_versions(&self, out: &mut Vec<u8>) {
        let versions = self.rows.iter().map(|row| row.version);
        [Version::LOCAL].into_iter().chain(versions).for_each(|version| version.write(self.encoder, out));
    }
}

fn name_starts(first: usize, lengths: impl ExactSizeIterator<Item = usize>) -> Result<Vec<u32>> {
    let (mut starts, mut end) = (Vec::with_capacity(lengths.len() + 1), 0);
    for length in [first].into_iter().chain(lengths) {
        end += length;
        let too_long = |_| Error::limit(problem!("the dynamic symbols' names pass the limit of 4 GiB", "export fewer"));
        starts.push(u32::try_from(end).map_err(too_long)?);
    }
    Ok(starts)
}
