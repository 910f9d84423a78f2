//! The symbols that a debugger looks up by name. *Globals* come from the objects' CodeView, and *publics* from the
//! linker's own table of symbols. Their records share a stream, and each kind has a hash table of offsets in it.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::container::write::Stream;
use super::firsts::{Place, firsts};
use super::hash::{self, fingerprint};
use crate::codeview::kinds::S_PUB32;
use crate::codeview::record::{Put, Record, half, records, word};

const BUCKETS: usize = 4096;
const HASH_VERSION: u32 = 0xeffe_0000 + 19990810;

/// One module's globals.
#[derive(Clone, Default)]
pub struct Globals {
    records: Vec<u8>,
    fingerprints: Vec<u128>,
}

impl Globals {
    pub fn clear(&mut self) {
        self.records.clear();
        self.fingerprints.clear();
    }

    pub fn add(&mut self, record: &[u8]) {
        self.records.put(record);
        self.fingerprints.push(fingerprint(record));
    }

    /// Adds a reference to the procedure at an offset in a module's stream.
    pub fn refer(&mut self, kind: u16, module: u16, offset: usize, name: &[u8]) {
        let start = self.records.len();
        self.records.symbol(kind, |out| out.words([0, offset as u32]).halves([module]), name);
        self.fingerprints.push(fingerprint(&self.records[start..]));
    }
}

/// Appends a public symbol's record.
pub fn add_public(out: &mut Vec<u8>, name: &[u8], (section, offset): (u16, u32), is_function: bool) {
    const IS_FUNCTION: u32 = 2;
    out.symbol(S_PUB32, |out| out.words([if is_function { IS_FUNCTION } else { 0 }, offset]).halves([section]), name);
}

/// The globals' table, the publics' table, and the records. `publics` are records, in any number of parts.
pub fn streams(globals: Vec<Globals>, publics: Vec<Vec<u8>>) -> [Stream<'static>; 3] {
    let publics_size = publics.iter().map(Vec::len).sum();
    let index_globals = || {
        let globals = distinct(globals);
        (hash_table(&mut entries(&globals, publics_size)), globals)
    };
    let ((table, globals), publics_table) = rayon::join(index_globals, || publics_table(entries(&publics, 0)));
    let records = publics.into_iter().chain(globals).fold(Stream::default(), Stream::and);
    [Stream::of(table), Stream::of(publics_table), records]
}

/// Each module's records, less those that an earlier one has. Every object repeats its headers' typedefs and constants.
fn distinct(globals: Vec<Globals>) -> Vec<Vec<u8>> {
    let firsts = firsts(&globals.iter().map(|it| &it.fingerprints[..]).collect::<Vec<_>>());
    let keep = |(module, (globals, firsts)): (usize, (Globals, Vec<Place>))| {
        let all = records(&globals.records, 0).flatten().enumerate();
        let kept = all.filter(|&(index, _)| firsts[index] == Place::new(module, index));
        kept.map(|(_, record)| record.bytes).collect::<Vec<_>>().concat()
    };
    globals.into_par_iter().zip(firsts).enumerate().map(keep).collect()
}

struct Entry<'a> {
    bucket: u16,
    name: &'a [u8],
    offset: u32,
    /// A public's section and offset.
    address: (u16, u32),
}

/// Lists the records of these parts, the first of which lies at `start` in the stream.
fn entries(parts: &[Vec<u8>], start: usize) -> Vec<Entry<'_>> {
    let starts: Vec<_> =
        parts.iter().scan(start, |next, part| Some(std::mem::replace(next, *next + part.len()))).collect();
    let entries = parts.par_iter().zip(starts).flat_map_iter(|(part, start)| {
        records(part, 0).flatten().map(move |record @ Record { offset, bytes, .. }| {
            let (name, address) = (record.symbol_name().unwrap_or_default(), half(bytes, 12).zip(word(bytes, 8)));
            let bucket = (hash::of_name(name) as usize % BUCKETS) as u16;
            Entry { bucket, name, offset: (start + offset) as u32, address: address.unwrap_or_default() }
        })
    });
    entries.collect()
}

/// A debugger stops searching a bucket once it is past the name. Names are ordered by length, and then without regard
/// to case, unless they are not ASCII.
fn chain_order(a: &Entry<'_>, b: &Entry<'_>) -> Ordering {
    fn folded(name: &[u8]) -> impl Iterator<Item = u8> {
        let is_ascii = name.is_ascii();
        name.iter().map(move |&byte| if is_ascii { byte.to_ascii_lowercase() } else { byte })
    }
    let by_name = || if a.name == b.name { Ordering::Equal } else { folded(a.name).cmp(folded(b.name)) };
    (a.bucket, a.name.len()).cmp(&(b.bucket, b.name.len())).then_with(by_name).then(a.offset.cmp(&b.offset))
}

fn hash_table(entries: &mut [Entry<'_>]) -> Vec<u8> {
    entries.par_sort_unstable_by(chain_order);
    let (mut is_used, mut starts, mut count) = ([0; BUCKETS / 32 + 1], Vec::new(), 0);
    for chain in entries.chunk_by(|a, b| a.bucket == b.bucket) {
        is_used[usize::from(chain[0].bucket / 32)] |= 1 << (chain[0].bucket % 32);
        // The offset counts in the 12 bytes that an entry took in the memory of a 32-bit debugger.
        starts.push((12 * count) as u32);
        count += chain.len();
    }
    let mut out = Vec::with_capacity(8 * count + 5 * BUCKETS);
    out.words([u32::MAX, HASH_VERSION, (8 * count) as u32, 4 * (is_used.len() + starts.len()) as u32]);
    out.words(entries.iter().flat_map(|entry| [entry.offset.wrapping_add(1), 1])).words(is_used).words(starts);
    out
}

/// The hash table, and then the publics in order of address. The header's zeros describe an incremental link's thunks.
fn publics_table(mut entries: Vec<Entry<'_>>) -> Vec<u8> {
    let (table, mut out) = (hash_table(&mut entries), Vec::new());
    entries.par_sort_unstable_by_key(|entry| (entry.address, entry.name, entry.offset));
    out.words([table.len() as u32, (4 * entries.len()) as u32, 0, 0, 0, 0, 0]).put(&table);
    out.words(entries.iter().map(|entry| entry.offset));
    out
}
