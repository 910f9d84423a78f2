//! Compressed debug sections.

/// How debug sections are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// They are not.
    #[default]
    None,
    /// With zlib, which every debugger reads.
    Zlib,
    /// With zstd, which is faster and smaller.
    Zstd,
}
