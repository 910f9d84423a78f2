//! Archives of objects.

pub mod read;
pub mod universal;
pub mod write;

use std::path::Path;

use self::write::Member;
use super::link::inputs::{File, Inputs, Origin};
use super::link::job::Job;
use crate::model::error::{Error, Result};
use crate::model::names::text;

/// Makes the link's output an archive of its inputs. `check` refuses a file that is not an object for the target.
pub fn bundle<'a>(job: &mut Job<'_>, inputs: &Inputs<'a>, check: impl Fn(File<'a>) -> Result<()>) -> Result<()> {
    if let Some(export) = inputs.exports.first() {
        return Err(Error::usage(format!("an archive has no exports; state {} where it is linked", export.name)));
    }
    let member = |&file: &File<'a>| {
        check(file)?;
        let path = file.member.map_or(file.path.into(), |name| Path::new(&*text(name)).to_owned());
        let path = if file.origin == Origin::Neutral { path.with_extension("o") } else { path };
        Ok(Member { name: path.file_name().unwrap_or_default().display().to_string(), bytes: file.bytes })
    };
    let members = inputs.files.iter().map(member).collect::<Result<Vec<_>>>()?;
    job.stage_bytes(&job.plan.output, &write::write(&members, job.plan.target)?)
}
