//! A section's bytes as a file of any format holds them, which may be compressed.

use std::borrow::Cow;

use object::{CompressionFormat, ObjectSection};

use crate::dwarf::compress::{Compression, check_claim, decompress};
use crate::model::error::Problem;

pub struct Stored<'a> {
    method: Compression,
    bytes: &'a [u8],
    /// The decompressed size.
    size: u64,
}

impl<'a> Stored<'a> {
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self { method: Compression::None, bytes, size: 0 }
    }

    pub fn of(section: &object::Section<'a, '_>) -> object::Result<Self> {
        let stored = section.compressed_data()?;
        let gnu_header = stored.data.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk);
        let (method, bytes, size) = match (stored.format, gnu_header) {
            (CompressionFormat::None, Some((size, stream))) if section.name()?.contains("zdebug") => {
                (Compression::Zlib, stream, u64::from_be_bytes(*size))
            }
            (CompressionFormat::None, _) => return Ok(Self::plain(stored.data)),
            (CompressionFormat::Zstandard, _) => (Compression::Zstd, stored.data, stored.uncompressed_size),
            _ => (Compression::Zlib, stored.data, stored.uncompressed_size),
        };
        Ok(Self { method, bytes, size })
    }

    /// The decompressed contents. The error is a phrase meant to follow the section's name.
    pub fn contents(&self) -> Result<Cow<'a, [u8]>, Problem> {
        let (&Self { method, bytes, size }, mut plain) = (self, Vec::new());
        if method == Compression::None {
            return Ok(bytes.into());
        }
        check_claim(method, bytes, size)?;
        decompress(method, bytes, size, &mut plain).map_err(|error| format!("does not decompress: {error}"))?;
        Ok(plain.into())
    }
}
