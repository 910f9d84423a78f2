//! The TLS directory, from which Windows' loader learns of an image's thread-locals and of its callbacks.

use object::pe;

/// The names by which a runtime offers the directory, and the word in which the loader stores the image's index.
pub const DIRECTORY: &str = "_tls_used";
pub const INDEX: &str = "_tls_index";

/// Sections with this stem make up the template of each thread's block.
pub const TEMPLATE: &[u8] = b".tls";
/// Sections that start so list the functions that the loader calls as processes and threads come and go.
pub const CALLBACKS: &[u8] = b".CRT$XL";

pub const DIRECTORY_SIZE: usize = size_of::<pe::ImageTlsDirectory64>();
const FLAGS: usize = std::mem::offset_of!(pe::ImageTlsDirectory64, characteristics);

/// The values of a TLS callback's `reason` argument.
pub const PROCESS_DETACH: u8 = 0;
pub const PROCESS_ATTACH: u8 = 1;

/// What the four address fields of a TLS directory point to. Its other fields are zero.
pub struct Directory<T> {
    pub start: T,
    pub end: T,
    pub index: T,
    /// The null-terminated array of callbacks.
    pub callbacks: T,
}

impl<T> Directory<T> {
    pub fn addresses(self) -> [T; 4] {
        [self.start, self.end, self.index, self.callbacks]
    }
}

/// The offset and the new bytes that make a directory state its block's alignment, which only the link knows.
pub fn alignment_field(align: u64) -> (usize, [u8; 4]) {
    (FLAGS, ((align.trailing_zeros() + 1) << 20).to_le_bytes())
}
