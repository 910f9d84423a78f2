//! Compressed debug sections.
//!
//! A section is compressed in shards, each on its own, and the shards are joined into one valid stream. zstd frames can
//! simply be concatenated. For zlib, each shard is raw deflate data that ends on a byte boundary, and the shards'
//! checksums are combined.

use std::io::{self, Read, Write};

use flate2::write::DeflateEncoder;
use zlib_rs::adler32::{adler32, adler32_combine};

use crate::model::error::{Problem, problem};
use crate::model::limits::MAX_DECOMPRESSED_SIZE;

/// How debug sections are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

/// A smaller shard compresses worse, and a larger one falls out of the cache.
pub const SHARD_SIZE: u64 = 1 << 20;

/// A method, and how hard it tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Codec {
    pub method: Compression,
    pub level: u8,
}

impl From<Compression> for Codec {
    /// On DWARF, zstd's default level takes 50% longer than level 1, and saves only a fifteenth of the bytes.
    fn from(method: Compression) -> Self {
        Self { method, level: 1 }
    }
}

const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
const EMPTY_FINAL_BLOCK: [u8; 2] = [0x03, 0x00];

pub struct Shard {
    bytes: Vec<u8>,
    checksum: u32,
    plain_size: u64,
}

/// What one thread reuses from shard to shard. They must all have one codec.
#[derive(Default)]
pub struct Compressor {
    zstd: Option<zstd::bulk::Compressor<'static>>,
    buffer: Vec<u8>,
}

impl Compressor {
    pub fn shard(&mut self, Codec { method, level }: Codec, plain: &[u8]) -> io::Result<Shard> {
        self.buffer.clear();
        let mut checksum = 1;
        let bytes = match method {
            Compression::None => plain.to_vec(),
            Compression::Zlib => {
                checksum = adler32(checksum, plain);
                let mut encoder = DeflateEncoder::new(&mut self.buffer, flate2::Compression::new(level.into()));
                encoder.write_all(plain)?;
                encoder.flush()?;
                // Taken before the encoder is dropped, which would end the stream.
                encoder.get_ref().to_vec()
            }
            Compression::Zstd => {
                let zstd = match &mut self.zstd {
                    Some(zstd) => zstd,
                    none => none.insert(zstd::bulk::Compressor::new(level.into())?),
                };
                self.buffer.reserve(zstd::zstd_safe::compress_bound(plain.len()));
                zstd.compress_to_buffer(plain, &mut self.buffer)?;
                self.buffer.clone()
            }
        };
        Ok(Shard { bytes, checksum, plain_size: plain.len() as u64 })
    }
}

/// The parts that, end to end, are the whole stream.
pub fn join(method: Compression, shards: Vec<Shard>) -> Vec<Vec<u8>> {
    let checksum = shards.iter().fold(1, |sum, shard| adler32_combine(sum, shard.checksum, shard.plain_size));
    let mut parts: Vec<_> = shards.into_iter().map(|shard| shard.bytes).collect();
    if method == Compression::Zlib {
        parts.insert(0, ZLIB_HEADER.into());
        parts.push([&EMPTY_FINAL_BLOCK[..], &checksum.to_be_bytes()].concat());
    }
    parts
}

/// Refuses an impossible uncompressed `size`, before it is allocated. The error is worded to follow the section's name.
pub fn check_claim(method: Compression, stream: &[u8], size: u64) -> Result<(), Problem> {
    // At best, zstd spends four bytes on a block of 128 KiB, and deflate two bits on 258 bytes.
    let best_ratio = if method == Compression::Zstd { 1 << 15 } else { 1032 };
    let (limit, length) = (MAX_DECOMPRESSED_SIZE >> 30, stream.len() as u64);
    if size > MAX_DECOMPRESSED_SIZE {
        Err(format!("claims {size} bytes, past the limit of {limit} GiB on a decompressed section").into())
    } else if size / best_ratio > length {
        Err(problem!("claims {size} bytes, more than its {length} compressed bytes could hold", "rebuild it"))
    } else {
        Ok(())
    }
}

/// Appends the `size` bytes that the stream holds. `out` grows only as they arrive, since `size` may be a lie.
pub fn decompress(method: Compression, stream: &[u8], size: u64, out: &mut Vec<u8>) -> io::Result<()> {
    let reader: Box<dyn Read> = match method {
        Compression::None => Box::new(stream),
        Compression::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(stream)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(stream)?),
    };
    if reader.take(size.saturating_add(1)).read_to_end(out)? as u64 != size {
        return Err(io::Error::other(format!("it does not hold the {size} bytes that it claims")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn joined_shards_are_one_stream() {
        let plain: Vec<u8> = (0..100_000u32).flat_map(|n| (n / 7).to_le_bytes()).collect();
        for method in [Compression::Zlib, Compression::Zstd] {
            let mut compressor = Compressor::default();
            let shards = plain.chunks(70_001).map(|part| compressor.shard(method.into(), part).unwrap()).collect();
            let (stream, mut back) = (join(method, shards).concat(), Vec::new());
            decompress(method, &stream, plain.len() as u64, &mut back).unwrap();
            assert_eq!(back, plain);
            assert!(decompress(method, &stream, 5, &mut back).is_err());
        }
    }
}
