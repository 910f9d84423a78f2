//! Limits far above real use. Past one, a link fails before it allocates. `docs/command-line.md` states them.

/// How deep `@file`s, scripts and archives may nest.
pub const MAX_NESTING: usize = 32;

/// How many `@file`s one command line may read, and how many scripts and inner archives one input may lead to.
pub const MAX_NESTED_FILES: usize = 10_000;

/// The files in a link, archive members too.
pub const MAX_FILES: usize = 2_000_000;

/// The bytes of an output file.
pub const MAX_IMAGE_SIZE: u64 = 64 << 30;

/// The bytes of a PE image, in memory and as a file: the format's own limit.
pub const MAX_PE_SIZE: u64 = 2 << 30;

/// The alignment of a section, a symbol or a page.
pub const MAX_ALIGNMENT: u64 = 1 << 30;

/// The bytes of one compressed section, once decompressed.
pub const MAX_DECOMPRESSED_SIZE: u64 = 16 << 30;

/// How deep the types in a library's DWARF may nest. The count starts again within each struct.
pub const MAX_TYPE_NESTING: usize = 128;

/// The bytes of a carrier, whatever `--max-bytes` says.
pub const MAX_CARRIER_SIZE: u64 = 1 << 30;
