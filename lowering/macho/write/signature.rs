//! The ad-hoc signature, without which arm64 runs nothing: a hash of each page of the file.
//!
//! Pages are hashed as they are written, while their bytes are in cache. Only pages that span several writes are put
//! together afterwards.

use std::collections::BTreeMap;

use object::macho;
use object::write::macho::{CodeDirectory, CodeSignatureEncoder};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

const PAGE: usize = 4 << 10;
const HASH_SIZE: u32 = 32;
const VERSION: macho::CsVersion = macho::CS_SUPPORTSEXECSEG;
/// The outer blob's header and its one index entry, padded.
const DIRECTORY_AT: u32 = 24;

type Hash = [u8; HASH_SIZE as usize];

/// What one write adds to the signature.
pub struct Hashed {
    first_page: usize,
    whole: Vec<Hash>,
    /// The bytes before and after the whole pages, each with their offset.
    edges: [(usize, Vec<u8>); 2],
}

impl Hashed {
    pub fn new(offset: u64, bytes: &[u8]) -> Self {
        let offset = offset as usize;
        let (head, rest) = bytes.split_at(bytes.len().min(offset.next_multiple_of(PAGE) - offset));
        let (pages, tail) = rest.as_chunks::<PAGE>();
        let whole = pages.iter().map(|page| Sha256::digest(page).into()).collect();
        let edges = [(offset, head.into()), (offset + bytes.len() - tail.len(), tail.into())];
        Self { first_page: offset.div_ceil(PAGE), whole, edges }
    }

    /// Feeds the page hashes and the edges to the UUID's hasher, so that the write's bytes are not read twice.
    pub fn digest(&self, hasher: &mut blake3::Hasher) {
        hasher.update(&self.edges[0].1).update(self.whole.as_flattened()).update(&self.edges[1].1);
    }
}

/// The hash of each page of a file of this size. What no write covers is zeros.
pub fn hashes<'h>(writes: impl Iterator<Item = &'h Hashed>, size: u64) -> Vec<Hash> {
    let (size, mut shared) = (size as usize, BTreeMap::<_, Vec<_>>::new());
    let mut hashes: Vec<Hash> = vec![Sha256::digest([0; PAGE]).into(); size.div_ceil(PAGE)];
    if size % PAGE != 0 {
        shared.entry(size / PAGE).or_default();
    }
    for Hashed { first_page, whole, edges } in writes {
        hashes[*first_page..][..whole.len()].copy_from_slice(whole);
        for edge in edges.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            shared.entry(edge.0 / PAGE).or_default().push(edge);
        }
    }
    let hash = |(index, edges): (usize, Vec<&(usize, Vec<u8>)>)| {
        let mut page = [0; PAGE];
        edges.into_iter().for_each(|(offset, bytes)| page[offset % PAGE..][..bytes.len()].copy_from_slice(bytes));
        (index, Sha256::digest(&page[..PAGE.min(size - index * PAGE)]).into())
    };
    shared.into_par_iter().map(hash).collect::<Vec<_>>().into_iter().for_each(|(index, hash)| hashes[index] = hash);
    hashes
}

pub struct Signature<'a> {
    /// The name by which the system knows the code.
    pub identifier: &'a [u8],
    /// Where the signature starts, which is the end of what it covers.
    pub limit: u64,
    pub text_size: u64,
    pub is_program: bool,
}

impl Signature<'_> {
    fn hashes_at(&self) -> u32 {
        (CodeSignatureEncoder.code_directory_size(VERSION) + self.identifier.len() as u32 + 1).next_multiple_of(8)
    }

    pub fn size(&self) -> u64 {
        u64::from(DIRECTORY_AT + self.hashes_at()) + u64::from(HASH_SIZE) * self.limit.div_ceil(PAGE as u64)
    }

    pub fn write(&self, hashes: &[Hash]) -> Vec<u8> {
        let (encoder, size, mut out) = (CodeSignatureEncoder, self.size() as u32, Vec::new());
        encoder.signature_super_blob(&mut out, size, 1);
        encoder.blob_index(&mut out, macho::CSSLOT_CODEDIRECTORY, DIRECTORY_AT);
        out.resize(DIRECTORY_AT as usize, 0);
        let directory = CodeDirectory {
            length: size - DIRECTORY_AT,
            version: VERSION,
            flags: macho::CS_ADHOC | macho::CS_LINKER_SIGNED,
            hash_offset: self.hashes_at(),
            ident_offset: encoder.code_directory_size(VERSION),
            n_code_slots: hashes.len() as u32,
            code_limit: self.limit,
            hash_size: HASH_SIZE as u8,
            hash_type: macho::CS_HASHTYPE_SHA256,
            page_size: PAGE.trailing_zeros() as u8,
            exec_seg_limit: self.text_size,
            exec_seg_flags: if self.is_program { macho::CS_EXECSEG_MAIN_BINARY } else { macho::CsExecSegFlags(0) },
            ..CodeDirectory::default()
        };
        encoder.code_directory(&mut out, &directory);
        out.extend(self.identifier);
        out.resize((DIRECTORY_AT + self.hashes_at()) as usize, 0);
        out.extend(hashes.as_flattened());
        out
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn pages_hash_alike_however_they_were_written(writes in prop::collection::vec((0..3usize, 1..6usize, 0..2usize), 1..6)) {
            let (mut file, mut hashed) = (Vec::new(), Vec::new());
            for (gap, length, odd) in writes {
                file.resize(file.len() + gap * PAGE / 2, 0);
                let bytes = vec![length as u8; length * PAGE / 2 + odd];
                hashed.push(Hashed::new(file.len() as u64, &bytes));
                file.extend(bytes);
            }
            let expected: Vec<Hash> = file.chunks(PAGE).map(|page| Sha256::digest(page).into()).collect();
            prop_assert_eq!(hashes(hashed.iter(), file.len() as u64), expected);
        }
    }
}
