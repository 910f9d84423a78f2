//! Refuses the settings that SPIR-V has no use for.

use crate::dwarf::compress::Compression;
use crate::lowering::plan::Plan;
use crate::model::error::{Error, Result, problem};

pub fn check(plan: &Plan) -> Result<()> {
    let flags = [
        (plan.entry.is_some(), "--entry"),
        (plan.name.is_some(), "--name"),
        (!plan.rpaths.is_empty(), "--rpath"),
        (plan.interface.is_some(), "--interface"),
        (plan.compression != Compression::None, "--compress-debug-sections"),
    ];
    let Some((_, flag)) = flags.into_iter().find(|(given, _)| *given) else { return Ok(()) };
    Err(Error::unsupported(problem!("{flag} is not supported for SPIR-V", "leave it out")))
}
