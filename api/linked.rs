//! What a link hands back.

use std::fmt::{self, Debug};
use std::path::Path;
use std::time::Duration;

use crate::files;
use crate::lowering::link::job::Report;
use crate::model::error::{Result, Warning};

/// A finished link: what it has to say and, after [`Link::run`](crate::Link::run), its files.
pub struct Linked {
    pub(super) report: Report,
}

impl Linked {
    /// The output's bytes. There are none after [`Link::write`](crate::Link::write).
    pub fn bytes(&self) -> &[u8] {
        self.files().next().map_or(&[], |(_, bytes)| bytes)
    }

    /// The output and then its companions, such as the interface and the map, each with the path that it was given.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.report.products.iter().map(|product| (&*product.path, &*product.bytes))
    }

    /// Writes the files at their paths, taken from a folder that exists. Each is replaced in one step, and a failure
    /// changes none. As for [`Link::write`](crate::Link::write), a file that the link has read is not replaced.
    pub fn write_to(&self, folder: impl AsRef<Path>) -> Result<()> {
        let staged = self.report.products.iter().map(|it| it.stage_in(folder.as_ref())).collect::<Result<_>>()?;
        let output = self.files().next().map(|(path, _)| folder.as_ref().join(path));
        files::commit(staged, |path| self.report.protected.would_lose(path, output.as_deref() == Some(path)))
    }

    /// What the link did as asked, but may not be what was meant.
    pub fn warnings(&self) -> &[Warning] {
        &self.report.warnings
    }

    /// The text that a dialect's options, such as `--trace`, asked for.
    pub fn listing(&self) -> &str {
        &self.report.listing
    }

    /// The objects in the link whose code asks for data-independent timing.
    pub fn marked_inputs(&self) -> impl Iterator<Item = &str> {
        self.report.marked.iter().map(String::as_str)
    }

    /// How long each phase took. The phases' names are for people, and may change.
    pub fn times(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.report.times.iter().copied()
    }
}

/// Gives each file's size in place of its bytes.
impl Debug for Linked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files: Vec<_> = self.files().map(|(path, bytes)| (path, bytes.len())).collect();
        f.debug_struct("Linked").field("files", &files).field("warnings", &self.warnings()).finish_non_exhaustive()
    }
}
