use pretty_assertions::assert_eq;
use proptest::collection::vec;
use proptest::prelude::*;

use super::container::read::Container;
use super::container::write::{Layout, Stream};
use super::firsts::{Place, firsts};
use super::merge::{Base, Merged, Source};
use crate::codeview::kinds::{LF_MODIFIER, LF_STRUCTURE2, T_NOTTRANS};
use crate::codeview::record::Put;
use crate::codeview::references::Space;
use crate::model::testing::seeded;

fn record(kind: u16, fields: &[u32]) -> Vec<u8> {
    let mut out = Vec::new();
    out.halves([2 + 4 * fields.len() as u16, kind]).words(fields.iter().copied());
    out
}

fn constant(of: u32) -> Vec<u8> {
    record(LF_MODIFIER, &[of, 1])
}

/// Each source's new indexes.
fn merge(sources: &[Vec<Vec<u8>>]) -> Vec<Vec<u32>> {
    let bytes: Vec<_> = sources.iter().map(|records| records.concat()).collect();
    let merged =
        Merged::new(&Vec::from_iter(bytes.iter().map(|records| Source { records, base: Base::None }))).unwrap();
    let indexes = |source| (0x1000..).map_while(|index| merged.map(source).index(index, Space::Type)).collect();
    (0..sources.len()).map(indexes).collect()
}

#[test]
fn a_record_that_refers_to_a_later_one_is_merged_like_any_other() {
    let (backward, forward) = (vec![constant(0x74), constant(0x1000)], vec![constant(0x1001), constant(0x74)]);
    assert_eq!(merge(&[backward, forward]), [[0x1000, 0x1001], [0x1001, 0x1000]]);
}

#[test]
fn the_newer_structures_are_renumbered_and_unknown_kinds_are_left_out() {
    let structure = |fields| record(LF_STRUCTURE2, &[0, fields, 0, 0, 0x0004_0001, b'a'.into()]);
    let first = vec![constant(0x74), structure(0x1000)];
    let second = vec![record(0x1fff, &[]), constant(0x74), structure(0x1001)];
    assert_eq!(merge(&[first, second]), [vec![0x1000, 0x1001], vec![T_NOTTRANS, 0x1000, 0x1001]]);
}

#[test]
fn streams_are_read_back_wherever_the_free_page_maps_fall() {
    // The last page of the stream, the directory and its list each come to lie just before and just after the maps.
    for pages in 4085..4096 {
        let bytes: Vec<u8> = (0..pages).map(|page| [(page % 251) as u8; 4096]).collect::<Vec<_>>().into_flattened();
        let layout = Layout::new(&[Stream::default(), Stream::of(&bytes)], 0).unwrap();
        let mut file = vec![0; layout.file_size() as usize];
        let mut write = |offset: u64, bytes: &[u8]| {
            file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            Ok(())
        };
        layout.spans(layout.position(1), &bytes).try_for_each(|(offset, span)| write(offset, span)).unwrap();
        layout.write_frame(write).unwrap();
        assert!(Container::parse(&file).unwrap().stream(1).unwrap() == bytes, "{pages} pages");
    }
}

#[test]
fn pages_grow_once_there_would_be_too_many() {
    let streams = |count: usize| {
        let gibibyte = |_| {
            let mut stream = Stream::default();
            stream.push(1 << 30, |_| {});
            stream
        };
        (0..count).map(gibibyte).collect::<Vec<_>>()
    };
    let page_size = |count| Layout::new(&streams(count), 0).map(|layout| layout.position(0)).ok();
    assert_eq!([3, 4, 31, 32].map(page_size), [Some(4096), Some(8192), Some(32768), None]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_fingerprint_leads_to_the_first_of_its_equals(lists in vec(vec((0..4_u128, 0..4_u128), 0..20), 0..6)) {
        let lists: Vec<Vec<_>> = lists.iter().map(|it| it.iter().map(|(high, low)| high << 64 | low).collect()).collect();
        let found = firsts(&lists.iter().map(Vec::as_slice).collect::<Vec<_>>());
        for (fingerprint, place) in lists.iter().flatten().zip(found.concat()) {
            let list = lists.iter().position(|list| list.contains(fingerprint)).unwrap();
            prop_assert!(place == Place::new(list, lists[list].iter().position(|it| it == fingerprint).unwrap()));
        }
    }
}
