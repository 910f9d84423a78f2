//! What the image exports, and under which versions.

use std::collections::HashMap;

use super::program::Program;
use crate::exports::elf::{Request, Version};
use crate::exports::version_script;
use crate::lowering::link::ids::SymbolId;

#[derive(Default)]
pub struct Exports<'a> {
    pub list: Vec<DynamicExport>,
    /// The names of the renamed exports, by index in `list`. They are kept apart since `list` may hold millions.
    pub renamed: HashMap<usize, &'a [u8], foldhash::fast::FixedState>,
    /// The whole name `f@@V1` of each symbol `f` that is defined with a default version, for `.symtab`.
    pub versioned_names: HashMap<SymbolId, &'a [u8], foldhash::fast::FixedState>,
    /// What `Version::defined` indexes.
    pub versions: Vec<version_script::Version>,
}

impl<'a> Exports<'a> {
    #[inline]
    pub fn name(&self, program: &Program<'a>, index: usize) -> &'a [u8] {
        let export = self.list[index];
        if export.is_renamed { self.renamed[&index] } else { program.names.all()[export.symbol.index()] }
    }
}

/// One exported name. A symbol may have several.
#[derive(Clone, Copy, Default)]
pub struct DynamicExport {
    pub symbol: SymbolId,
    pub version: Version,
    /// Whether the image's own dynamic relocations against the symbol use this name.
    pub is_primary: bool,
    pub is_renamed: bool,
}

/// The settings for building the dynamic symbol table, its hash tables and its versions.
pub fn request<'p>(program: &'p Program<'_>) -> Request<'p> {
    let plan = program.plan;
    let file_name = plan.output.file_name().unwrap_or_default().as_encoded_bytes();
    Request {
        encoder: program.machine.encoder(),
        name: plan.name.as_ref().map_or(file_name, |name| name.as_encoded_bytes()),
        versions: &program.exports.versions,
        gnu_hash: plan.elf.gnu_hash,
        sysv_hash: plan.elf.sysv_hash,
    }
}
