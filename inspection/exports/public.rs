//! Chooses a library's public source files by globs.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::exports::glob::Glob;
use crate::model::error::{Error, Result, problem};
use crate::model::interface::{SourceFile, Surface};

const HOW_FILES_APPEAR: &str = "check it, and build with the flags that keep a header's macros and unused types: -g3 \
    for GCC or -fdebug-macro for clang, and -fno-eliminate-unused-debug-types";

pub struct PublicFiles {
    patterns: Vec<Pattern>,
}

struct Pattern {
    text: String,
    glob: Glob,
    has_matched: AtomicBool,
}

impl PublicFiles {
    /// `None` if there are no globs, so that nothing is private.
    pub fn new<'g>(globs: impl IntoIterator<Item = &'g String>) -> Option<Self> {
        let pattern = |text: &String| {
            // The debug information says nothing of the folder that this command runs in.
            let steps: Vec<_> = text.split('/').skip_while(|step| matches!(*step, "." | "..")).collect();
            Pattern { text: text.clone(), glob: Glob::new(&steps.join("/")), has_matched: false.into() }
        };
        let patterns: Vec<_> = globs.into_iter().map(pattern).collect();
        (!patterns.is_empty()).then_some(Self { patterns })
    }

    /// Whether each of one library's files is public.
    pub fn choose(&self, files: &[SourceFile]) -> Vec<bool> {
        let mut chosen = vec![false; files.len()];
        for pattern in &self.patterns {
            let matched: Vec<_> = (0..files.len()).filter(|&index| pattern.matches(&files[index].path)).collect();
            // `*.h` and `include/*` are not meant for the C library's headers.
            let has_own = matched.iter().any(|&index| !files[index].is_system);
            matched.iter().for_each(|&index| chosen[index] |= !(has_own && files[index].is_system));
            pattern.has_matched.fetch_or(!matched.is_empty(), Relaxed);
        }
        chosen
    }

    /// Refuses a glob that has matched in none of the libraries, and a library in which none has.
    pub fn check(&self, libraries: &[(&str, &Surface)]) -> Result<()> {
        if let Some(Pattern { text, .. }) = self.patterns.iter().find(|pattern| !pattern.has_matched.load(Relaxed)) {
            let lack = libraries.iter().find_map(|(_, surface)| surface.lacks_types());
            let way_out = lack.unwrap_or(HOW_FILES_APPEAR);
            return Err(Error::usage(problem!(
                "`--public {text}` matches no file in the debug information",
                "{way_out}"
            )));
        }
        match libraries.iter().find(|(_, surface)| surface.public.as_ref().is_some_and(|public| !public.has_files)) {
            Some((name, _)) => {
                Err(Error::input(name, problem!("`--public` matches none of its files", "{HOW_FILES_APPEAR}")))
            }
            None => Ok(()),
        }
    }
}

impl Pattern {
    /// Tries the whole path and the file's name. A glob with a folder may start at any folder of the path.
    fn matches(&self, path: &str) -> bool {
        let tails = path.rmatch_indices('/').map(|(slash, _)| &path[slash + 1..]);
        let most = if self.text.contains('/') { usize::MAX } else { 1 };
        tails.take(most).chain([path]).any(|name| self.glob.matches(name.as_bytes()))
    }
}
