//! Says where in the inputs something lies, as in `main.o in f at main.c:3 (.text+0x1c)`.
//!
//! Each format's `symbols/sites.rs` finds the parts. That takes a search through an object's symbols and debug
//! information, so it is done only for the messages that are shown.

use std::collections::HashMap;
use std::fmt::Display;

use crate::dwarf::locate::{self, Source};
use crate::lowering::plan::wording::Wording;
use crate::model::names::text;

/// `owner` is the symbol that holds the byte, and `section` the input section's name with the byte's offset in it.
pub fn describe(
    wording: Wording,
    file: impl Display,
    owner: Option<&[u8]>,
    source: Option<String>,
    section: Option<(&[u8], u64)>,
) -> String {
    let owner = owner.map(|name| format!(" in {}", wording.symbol(name))).unwrap_or_default();
    let source = source.map(|source| format!(" at {source}")).unwrap_or_default();
    let section = section.map(|(name, offset)| format!(" ({}+{offset:#x})", text(name))).unwrap_or_default();
    format!("{file}{owner}{source}{section}")
}

/// The source file and line of an address, from one object's DWARF sections: their names, and their relocated bytes.
pub fn source_line<'a>(sections: impl Iterator<Item = (&'a [u8], impl AsRef<[u8]>)>, address: u64) -> Option<String> {
    let sections: HashMap<_, _> = sections.collect();
    locate::source_of(&|name| sections.get(name.as_bytes()).map_or(&[][..], AsRef::as_ref), address)
}

/// Like `source_line`, for many addresses of code.
pub fn source_lines<'a>(
    sections: impl Iterator<Item = (&'a [u8], impl AsRef<[u8]>)>,
    addresses: impl Iterator<Item = u64>,
) -> Vec<Option<Source>> {
    let sections: HashMap<_, _> = sections.collect();
    locate::sources_of(&|name| sections.get(name.as_bytes()).map_or(&[][..], AsRef::as_ref), addresses)
}
