//! Warns of what a link was given and could make no use of.

use std::fmt::Display;

use super::inputs::File;
use super::job::Job;
use crate::model::error::{DiagnosticKind, Problem, problem};
use crate::model::target::Kind;

/// Warns of each setting that was given, by its flag. `output` completes "has no effect on", as in "a PE image".
pub fn settings<'s>(job: &mut Job<'_>, output: impl Display, settings: impl IntoIterator<Item = (bool, &'s str)>) {
    for (_, flag) in settings.into_iter().filter(|&(is_given, _)| is_given) {
        job.warn(DiagnosticKind::NoEffect, problem!("{flag} has no effect on {output}", "leave it out"));
    }
}

/// Warns of a library that came out empty, since it was given only archives and nothing asked for their members.
///
/// `inputs` are all the files. `objects` are the files that joined the link, less shared libraries and the linker's
/// own.
pub fn archives<'f>(
    job: &mut Job<'_>,
    inputs: &[File<'_>],
    mut objects: impl Iterator<Item = File<'f>>,
    has_exports: bool,
) {
    let plan = job.plan;
    let is_asked = has_exports || plan.entry.is_some() || !plan.keep.is_empty() || !plan.undefined.is_empty();
    if !matches!(plan.kind, Kind::Shared | Kind::Module) || is_asked {
        return;
    }
    // A compiler adds its start files to every link, and they extract members of its runtime archives. Neither counts.
    let is_incidental = |file: File<'_>| {
        let name = file.path.file_name().unwrap_or_default().as_encoded_bytes();
        file.mode.lazy || [&b"crt"[..], b"dllcrt", b"clang_rt.crt"].iter().any(|start| name.starts_with(start))
    };
    if let Some(member) = inputs.iter().find(|file| file.mode.lazy && file.member.is_some())
        && objects.all(is_incidental)
    {
        job.warn(
            DiagnosticKind::NoEffect,
            Problem::new(
                format!("the library is empty, since nothing asks for a member of {}", member.path.display()),
                "name what it is to offer with --export or a .def file, or take every member with --whole-archive",
            ),
        );
    }
}
