//! The settings that only a wasm link has.

use std::path::PathBuf;

/// The module that an undefined symbol is imported from, unless it names another.
pub const USUAL_MODULE: &str = "env";
pub const USUAL_MEMORY: &str = "memory";

#[derive(Clone, Debug)]
pub struct WasmOptions {
    /// Symbols to export under the names that their objects give them.
    pub exported: Vec<String>,
    /// Like `exported`, but these symbols may be undefined.
    pub exported_if_defined: Vec<String>,
    pub export_all: bool,
    /// Whether a module with no entry point is a command too, so that each export starts and ends the program.
    pub always_command: bool,
    /// Import what nothing defines, unless it is data.
    pub import_undefined: bool,
    /// Files that list more symbols to import, one on each line.
    pub import_lists: Vec<PathBuf>,
    /// Whether `-l` looks for a stub library, `libx.so`, where a shared library is allowed.
    pub finds_stubs: bool,
    pub memory: MemoryOptions,
    pub import_table: bool,
    pub export_table: bool,
    pub growable_table: bool,
    /// The first table slot that a function gets, and so the lowest function pointer.
    pub table_base: u32,
    /// The features that the module may use, in place of those that its objects do.
    pub features: Option<Vec<String>>,
    pub extra_features: Vec<String>,
    pub check_features: bool,
    /// Custom sections that stripping spares.
    pub kept_sections: Vec<String>,
}

/// Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct MemoryOptions {
    /// The module and the field to import the memory from.
    pub import: Option<(String, String)>,
    /// The name to export the memory under. A memory that is not imported is exported even without this.
    pub export: Option<String>,
    pub shared: bool,
    pub initial: Option<u64>,
    pub initial_heap: u64,
    pub maximum: Option<u64>,
    pub growable: bool,
    pub page_size: u64,
    pub stack_size: u64,
    /// Whether the stack lies below the data, so that an overflow traps.
    pub stack_first: bool,
    /// Where the data starts.
    pub global_base: Option<u64>,
    /// Whether `.data.x` and `.data.y` share a segment.
    pub merge_segments: bool,
}

impl MemoryOptions {
    pub const USUAL_PAGE: u64 = 64 << 10;

    pub fn export_name(&self) -> Option<&str> {
        self.export.as_deref().or(self.import.is_none().then_some(USUAL_MEMORY))
    }
}

impl Default for WasmOptions {
    fn default() -> Self {
        let memory = MemoryOptions {
            import: None,
            export: None,
            shared: false,
            initial: None,
            initial_heap: 0,
            maximum: None,
            growable: true,
            page_size: MemoryOptions::USUAL_PAGE,
            stack_size: 64 << 10,
            stack_first: true,
            global_base: None,
            merge_segments: true,
        };
        Self {
            exported: Vec::new(),
            exported_if_defined: Vec::new(),
            export_all: false,
            always_command: false,
            import_undefined: false,
            import_lists: Vec::new(),
            finds_stubs: false,
            memory,
            import_table: false,
            export_table: false,
            growable_table: false,
            table_base: 1,
            features: None,
            extra_features: Vec::new(),
            check_features: true,
            kept_sections: Vec::new(),
        }
    }
}
