//! A PE image's exports: the table, the import library, and the syntax in which objects and options state them.

pub mod automatic;
pub mod library;
pub mod syntax;
pub mod table;

use object::read::coff::ImportType;

use crate::model::export::Export;

/// `__imp_NAME` is the symbol of `NAME`'s entry in the import address table (IAT).
pub const IMP_PREFIX: &[u8] = b"__imp_";

/// An export, with the import type (code, data or const) that clients get: as stated, or else inferred from its
/// section.
#[derive(Clone, Copy)]
pub struct TypedExport<'e> {
    pub export: &'e Export,
    pub kind: ImportType,
}
