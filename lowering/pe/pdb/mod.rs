//! Writes the program database of an image that has been laid out. `/codeview/pdb` has the format.

mod linker;
mod modules;
mod types;
mod write;

use std::io;
use std::path::PathBuf;

use object::pe::ImageSectionHeader;

use self::types::Types;
use crate::codeview::pdb::container::write::Layout;
use crate::codeview::pdb::file::{self, Contents};
use crate::codeview::pdb::{INFO_STREAM, hash, info};
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::try_map;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::read::codeview::Sections;
use crate::lowering::pe::synthetic::reserved_tables::Synthetics;
use crate::lowering::plan::pdb::PdbOptions;
use crate::model::error::{DiagnosticKind, Error, Result, problem};

/// Stages the PDB, if one is wanted, once the image is staged. `id` is the offset of the image's GUID and the hash that
/// lies there, unless the GUID was given.
///
/// That hash is replaced by one that covers the PDB too, since two links may differ in nothing that is loaded.
pub fn write(
    job: &mut Job<'_>,
    image: Image<'_, '_>,
    synthetics: &Synthetics,
    sections: &[ImageSectionHeader],
    id: Option<&mut (u64, Vec<u8>)>,
) -> Result<()> {
    let Some(pdb) = &job.plan.pdb() else { return Ok(()) };
    job.lap("write the image");
    let (program, options) = (image.program, &image.program.options.pdb);
    if options.asks_for_stripped {
        job.warn(DiagnosticKind::NoEffect, problem!("/PDBSTRIPPED writes no second PDB", "leave it out"));
    }
    let read = |path: &PathBuf| program.store.open(path).map(|(path, bytes)| (pdb.input_path(path), bytes));
    let visualisers = options.visualisers.iter().map(read).collect::<Result<_>>()?;
    let source_links = options.source_links.iter().map(|path| Ok(read(path)?.1)).collect::<Result<_>>()?;

    let objects = try_map(program.inputs(), Sections::of)?;
    let types = Types::merge(job, pdb, program, &objects)?;
    job.lap("merge types");

    let (mut modules, contributions) = modules::gather(pdb, image, &objects, &types)?;
    modules.push(linker::module(pdb, image, synthetics, sections));
    let (machine, types, publics) = (program.machine.number, &types.merged, linker::publics(image, synthetics));
    job.lap("gather modules");

    let contents = Contents { machine, sections, types, modules, contributions, publics, visualisers, source_links };
    let streams = file::streams(contents)?;
    let layout = Layout::new(&streams, options.page_size)?;
    job.lap("index symbols");

    let staged = job.stage(&pdb.path, layout.file_size(), false).map_err(|error| blame_option(error, options))?;
    let digests = write::write(&streams, &layout, staged)?;
    let guid = match &id {
        Some((_, image)) => hash::fingerprint(&[&image[..], &digests].concat()).to_le_bytes(),
        None => synthetics.guid(program),
    };
    write::write_at(staged, &layout, layout.position(INFO_STREAM) + info::IDENTITY_AT, &info::identity(guid))?;
    let Some((offset, id)) = id else { return Ok(()) };
    *id = guid.into();
    job.staged(&job.plan.output)?.write_at(*offset, id)
}

/// A `/PDB` or a `--pdb` that names a folder that does not exist is a wrong command line.
fn blame_option(error: Error, options: &PdbOptions) -> Error {
    match error {
        Error::Io { path, source } if options.path.is_some() && source.kind() == io::ErrorKind::NotFound => {
            Error::input(path.display(), problem!("its folder does not exist", "make the folder, or name another"))
        }
        error => error,
    }
}
