//! What a release is allowed, and what is asked of it.

use std::path::PathBuf;

use crate::exports::c::accepted::Accepted;
use crate::files::Store;
use crate::model::error::Result;

/// The terms on which a new release is judged, for [`Interface::diff_with`](crate::inspect::Interface::diff_with).
///
/// ```no_run
/// use downhaul::inspect::{Gate, Interface};
///
/// let old = Interface::file("release/libdemo.so").public("demo.h");
/// let gate = Gate::new().accept("DEMO_VERSION_*").require_types(true);
/// old.diff_with(&Interface::file("libdemo.so"), &gate)?.check()?;
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Gate {
    globs: Vec<String>,
    lists: Vec<PathBuf>,
    pub(super) requires_types: bool,
}

impl Gate {
    /// A gate that stops whatever can break an old client.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the changes pass of the exports, types and constants that a glob matches.
    pub fn accept(mut self, glob: impl Into<String>) -> Self {
        self.globs.push(glob.into());
        self
    }

    /// Accepts each glob in a file, which has one a line. `#` starts a comment.
    pub fn accept_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.lists.push(path.into());
        self
    }

    /// Also stops a release if either library lacks the type of an export that is not accepted.
    pub fn require_types(mut self, is_required: bool) -> Self {
        self.requires_types = is_required;
        self
    }

    pub(crate) fn accepted(&self) -> Result<Accepted> {
        let (mut accepted, store) = (Accepted::default(), Store::new(None));
        self.globs.iter().for_each(|glob| accepted.add(glob, None));
        for path in &self.lists {
            accepted.add_list(&path.display().to_string(), store.open(path)?.1)?;
        }
        Ok(accepted)
    }
}
