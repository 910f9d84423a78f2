//! The files that a link has read, which no product may replace.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::inputs::archive::is_archive;
use crate::files::{self, Store};
use crate::lowering::plan::{Plan, Source};
use crate::model::target::Kind;
use crate::model::text::to_utf8;

#[derive(Default)]
pub struct Protected {
    arguments: Vec<PathBuf>,
    inputs: Vec<Input>,
}

struct Input {
    path: PathBuf,
    size: u64,
    /// Whether the main output may replace this input, as when an archive is updated in place.
    yields: bool,
}

impl Protected {
    pub fn new(plan: &Plan, store: &Store) -> Self {
        let named: HashSet<_> = (plan.inputs.iter())
            .filter_map(|input| match &input.source {
                Source::File(path) if plan.kind == Kind::Shared || input.mode.raw => Some(path.as_os_str()),
                _ => None,
            })
            .collect();
        let input = |(path, bytes): (&Path, &[u8])| {
            let yields = match plan.kind {
                Kind::Static => is_archive(bytes),
                // A relocatable output contains its inputs, and `-l` may have found an earlier build of the shared
                // library.
                Kind::Object | Kind::Shared => !named.contains(path.as_os_str()) && is_native(bytes),
                _ => false,
            };
            Input { path: path.into(), size: bytes.len() as u64, yields }
        };
        Self { arguments: plan.argument_files.clone(), inputs: store.files().map(input).collect() }
    }

    /// Whether a product at this path would destroy what the link has read.
    pub fn would_lose(&self, path: &Path, is_main_output: bool) -> bool {
        let Some(size) = files::size(path) else { return false };
        // Comparing sizes first avoids the system calls of `is_same` for thousands of inputs.
        let inputs = self.inputs.iter().filter(|input| input.size == size && !(input.yields && is_main_output));
        inputs.map(|input| &input.path).chain(&self.arguments).any(|input| files::is_same(input, path))
    }
}

/// Whether this is an object or an image, and not an archive or a script: every format's header has a NUL.
fn is_native(bytes: &[u8]) -> bool {
    !is_archive(bytes) && to_utf8(&bytes[..bytes.len().min(64)]).contains(&0)
}
