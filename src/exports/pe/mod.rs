//! A PE image's exports: the table, the import library, and the syntax in which objects and options state them.

pub mod automatic;
pub mod library;
pub mod syntax;
pub mod table;

use crate::model::export::Export;

/// Before a name, it names the slot that holds the address.
pub const SLOT_PREFIX: &[u8] = b"__imp_";

/// An export, and what its definition has shown.
#[derive(Clone, Copy)]
pub struct Offer<'e> {
    pub export: &'e Export,
    pub is_data: bool,
}
