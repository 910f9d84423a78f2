//! The constant-time cells, as an image records them.
//!
//! Each format keeps the one byte of `to_byte` where `strip` leaves it alone. docs/constant-time.md says where.

use serde::Serialize;

/// ELF's note section, and the note's owner. The byte is the note's description.
pub const NOTE_SECTION: &str = ".note.downhaul";
pub const NOTE_OWNER: &[u8] = b"downhaul";
pub const NOTE_TYPE: u32 = u32::from_le_bytes(*b"TIME");
/// wasm's custom section, which holds the byte.
pub const RECORD: &str = "downhaul.timing";
/// Mach-O's tool in `LC_BUILD_VERSION`, whose version is the byte. LLVM's strip refuses an image with an `LC_NOTE`.
pub const TOOL: u32 = u32::from_le_bytes(*b"dhtm");
/// In an image for a macOS too old for that command, what starts the header's reserved word, and where.
pub const HEADER_TAG: (usize, &[u8; 3]) = (28, b"dht");
/// On PE, what follows the DOS program, and where. The byte follows either tag.
pub const STUB_TAG: (usize, &[u8; 2]) = (69, b"dh");

/// The values of the constant-time cells in an image that downhaul linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Timing {
    /// Whether some of its code is marked as constant-time.
    pub dit_required: bool,
    /// Whether it must not run without the processor's timing mode.
    pub timing_mode_required: bool,
}

impl Timing {
    /// A digit, so that it can be part of a name.
    pub(crate) fn to_byte(self) -> u8 {
        b'0' | u8::from(self.dit_required) | u8::from(self.timing_mode_required) << 1
    }

    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        matches!(byte, b'0'..=b'3').then_some(Self { dit_required: byte & 1 != 0, timing_mode_required: byte & 2 != 0 })
    }

    pub(crate) fn cells(self) -> [bool; 2] {
        [self.dit_required, self.timing_mode_required]
    }
}
