//! A program that follows the manual keeps working, so no change to the public API may pass unseen.

mod source;
mod traits;

use std::path::Path;
use std::{env, fs};

use pretty_assertions::assert_eq;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap().replace("\r\n", "\n")
}

#[test]
fn the_listing_is_current() {
    let (mut listing, implemented) = (String::new(), traits::implemented());
    for (path, lines) in source::public_items() {
        listing += &format!("{path}\n");
        lines.iter().for_each(|line| listing += &format!("    {line}\n"));
        if !lines[0].starts_with("type ") {
            let traits = implemented.get(&*path).unwrap_or_else(|| panic!("add {path} to tests/api/traits.rs"));
            listing += &format!("    implements {}\n", traits.join(" + "));
        }
        listing += "\n";
    }
    if env::var_os("UPDATE_API").is_some() {
        fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/listing.txt"), &listing).unwrap();
    }
    assert_eq!(
        read("tests/api/listing.txt"),
        listing,
        "the API has changed. Only additions keep its users building; record them with `UPDATE_API=1 cargo test --test api`"
    );
}

#[test]
fn every_type_can_be_printed_and_shared_between_threads() {
    for (path, traits) in traits::implemented() {
        assert!(["Debug", "Send", "Sync"].iter().all(|wanted| traits.contains(wanted)), "{path} has only {traits:?}");
    }
}

#[test]
fn the_front_pages_show_the_example_that_is_built() {
    let example = read("examples/library.rs");
    let (_, code) = example.split_once("\n\n").unwrap();
    assert!(read("README.md").contains(code), "README.md differs from examples/library.rs");
    let front_page = read("lib.rs").replace("//! ", "").replace("//!", "");
    assert!(front_page.contains(code), "lib.rs differs from examples/library.rs");
}
