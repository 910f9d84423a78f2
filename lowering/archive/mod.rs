//! Archives of objects.

pub mod write;

use std::path::PathBuf;

use self::write::{Indexer, Member};
use super::constant_time::holds_mark;
use super::constant_time::needs_dit::NeedsDit;
use super::constant_time::section::with_mark;
use super::link::inputs::archive::Archive;
use super::link::inputs::{File, Inputs, Origin};
use super::link::job::Job;
use super::link::map::Map;
use super::link::parallel::try_map;
use crate::model::error::{Error, Result, problem};
use crate::model::names::os_string;

/// Makes the link's output an archive of its inputs.
pub fn bundle<'a>(job: &mut Job<'_>, inputs: &Inputs<'a>, indexer: &'static Indexer) -> Result<()> {
    if let Some(export) = inputs.exports.first() {
        let name = &export.name;
        return Err(Error::usage(problem!("an archive has no exports", "state {name} where it is linked")));
    }
    let (named, store) = (NeedsDit::new(job.plan, inputs.files.iter().copied())?, job.store);
    let member = |&file: &File<'a>| {
        // `strip` takes the mark's symbol from an archive, but leaves its section.
        let is_marked = named.marks(file) || holds_mark(file.bytes);
        let bytes = if is_marked { store.keep(with_mark(file)?.into_owned()) } else { file.bytes };
        let path = file.member.map_or(file.path.into(), |name| PathBuf::from(os_string(name)));
        let path = if file.origin == Origin::Neutral { path.with_extension("o") } else { path };
        Ok(Member { name: path.file_name().unwrap_or_default().as_encoded_bytes().into(), bytes })
    };
    let members = try_map(&inputs.files, member)?;
    let archive = write::write(&members, job.target, indexer)?;
    job.stage_bytes(&job.plan.output, &archive)?;
    map(job, inputs, &archive)
}

/// An archive has no addresses, so its map gives offsets in the file.
fn map(job: &mut Job<'_>, inputs: &Inputs<'_>, bytes: &[u8]) -> Result<()> {
    let Some(mut map) = Map::wanted(job) else { return Ok(()) };
    let archive = Archive::parse(bytes, true).map_err(|problem| Error::internal(problem.into_text()))?;
    let mut defined = vec![Vec::new(); archive.members.len()];
    archive.index.iter().for_each(|&(name, member)| defined[member].push(name));
    for ((member, file), names) in archive.members.iter().zip(&inputs.files).zip(defined) {
        let contents = member.bytes.unwrap_or_default();
        let offset = contents.first().and_then(|first| bytes.element_offset(first)).unwrap_or_default() as u64;
        map.section(offset, contents.len() as u64, member.name);
        map.note(offset, contents.len() as u64, &file.to_string());
        map.symbols(names.into_iter().map(|name| (offset, 0, name)).collect());
    }
    map.finish(job)
}
