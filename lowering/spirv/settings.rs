//! Refuses the settings that SPIR-V has no use for, or warns of them.

use crate::dwarf::compress::Compression;
use crate::lowering::link::job::Job;
use crate::lowering::link::unused;
use crate::model::error::{Error, Result, problem};
use crate::model::target::Kind;

pub fn check(job: &mut Job<'_>) -> Result<()> {
    let plan = job.plan;
    if plan.kind == Kind::Module {
        let idle = [(plan.size.folds(), "--icf"), (!plan.size.order_files.is_empty(), "--order")];
        unused::settings(job, "a SPIR-V module", idle);
    }
    let flags = [
        (plan.entry.is_some(), "--entry"),
        (plan.name.is_some(), "--name"),
        (!plan.rpaths.is_empty(), "--rpath"),
        (plan.interface.is_some(), "--interface"),
        (!plan.timing.needs_dit.is_empty(), "--needs-dit"),
        (plan.timing.report.is_some(), "--timing-report"),
        (plan.timing.denies_hazards, "--deny-timing-hazards"),
        (plan.compression != Compression::None, "--compress-debug-sections"),
    ];
    let Some((_, flag)) = flags.into_iter().find(|(given, _)| *given) else { return Ok(()) };
    Err(Error::unsupported(problem!("{flag} is not supported for SPIR-V", "leave it out")))
}
