//! The caller's choice to have files mapped.

use std::path::Path;

/// Permission to map large files into memory, in place of reading them. That is faster, and takes less memory.
///
/// Give it to [`Link::mapped`](crate::Link::mapped), or to the method of that name on what inspects a file. Where
/// the system has no mapping left to give, a file is read after all.
///
/// ```
/// use downhaul::{Link, Mapping};
///
/// // SAFETY: only this compiler writes to its build folder, and not while it links.
/// let mapping = unsafe { Mapping::new() };
/// let link = Link::shared("demo").file("build/runtime.a").mapped(mapping);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub(super) on_map: fn(&Path, &[u8]),
    pub(super) on_temporary: fn(&Path),
}

impl Mapping {
    /// # Safety
    ///
    /// No file may be written in place while it is in use; to replace it with another is safe. On Unix, one that is
    /// cut short raises `SIGBUS` in the thread that reads past its end, and a handler must then end the process.
    #[allow(unsafe_code)]
    pub unsafe fn new() -> Self {
        Self { on_map: |_, _| {}, on_temporary: |_| {} }
    }

    /// Passes each mapped file to a function before its bytes are used, so that a handler of `SIGBUS` can name it.
    #[must_use]
    pub fn on_map(self, on_map: fn(&Path, &[u8])) -> Self {
        Self { on_map, ..self }
    }

    /// Passes the path of each unfinished product to a function, so that such a handler can remove it.
    #[must_use]
    pub fn on_temporary(self, on_temporary: fn(&Path)) -> Self {
        Self { on_temporary, ..self }
    }
}
