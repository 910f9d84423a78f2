//! What the unit tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::error::Result;

/// Property tests try the same cases every time, and write no files.
pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Text made of a language's own words in any order, which gets much further into a parser than noise does.
pub fn jumble(words: &'static [&'static str]) -> impl Strategy<Value = String> {
    let blank = prop::sample::select(&["", " ", " ", "\n"][..]);
    prop::collection::vec((prop::sample::select(words), blank), 0..16)
        .prop_map(|parts| parts.into_iter().flat_map(|(word, blank)| [word, blank]).collect())
}

/// The same text as a Windows editor might save it.
pub fn resaved(text: &str) -> String {
    format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n").replace("  ", "\t"))
}

/// Checks that a request fails with this exit status, and that the message holds each of these.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, status: u8, parts: &[&str]) {
    let error = result.expect_err("it should be refused");
    assert_eq!(error.exit_status(), status, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "`{error}` should hold {parts:?}");
}

/// Checks a schema against its file in `docs/schemas`, which `UPDATE_SCHEMAS=1` rewrites.
#[track_caller]
pub fn assert_published(name: &str, schema: &schemars::Schema) {
    let path = format!("{}/docs/schemas/{name}.v1.json", env!("CARGO_MANIFEST_DIR"));
    let schema = serde_json::to_string_pretty(schema).unwrap() + "\n";
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&path, &schema).unwrap();
    }
    let published = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    pretty_assertions::assert_eq!(published, schema, "run this test with UPDATE_SCHEMAS=1");
}
