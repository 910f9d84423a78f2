//! `--needs-dit`, which marks inputs by name.

use crate::exports::glob::{Glob, GlobSet};
use crate::lowering::link::inputs::File;
use crate::lowering::plan::Plan;
use crate::model::error::{DiagnosticKind, Error, Result, problem};

pub struct NeedsDit(GlobSet<usize>);

impl NeedsDit {
    /// Fails if a glob matches none of these objects and members.
    pub fn new<'f>(plan: &Plan, files: impl Iterator<Item = File<'f>>) -> Result<Self> {
        let (globs, mut this) = (&plan.timing.needs_dit, Self(GlobSet::default()));
        if globs.is_empty() {
            return Ok(this);
        }
        globs.iter().enumerate().for_each(|(index, glob)| this.0.push(Glob::new(glob), index));
        let mut is_used = vec![false; globs.len()];
        files.flat_map(names).flat_map(|name| this.0.matches(name)).for_each(|&index| is_used[index] = true);
        let Some((glob, _)) = globs.iter().zip(is_used).find(|(_, is_used)| !is_used) else { return Ok(this) };
        let problem = problem!("--needs-dit {glob} matches no input", "name an object, an archive or a member of one");
        Err(Error::new(DiagnosticKind::ConstantTime, problem))
    }

    pub fn marks(&self, file: File<'_>) -> bool {
        self.0.count() != 0 && names(file).any(|name| self.0.last_match(name).is_some())
    }
}

/// The file's path and its member's, each with and without its folders. The linker's own object has none.
fn names(file: File<'_>) -> impl Iterator<Item = &[u8]> {
    let paths = [Some(file.path.as_os_str().as_encoded_bytes()), file.member].into_iter().flatten();
    let paths = paths.filter(move |_| !file.bytes.is_empty());
    paths.flat_map(|path| [path, path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or(path)])
}
