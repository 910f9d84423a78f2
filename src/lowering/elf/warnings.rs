//! What is reported only on request, about a link that works.

use std::collections::HashMap;

use object::elf;

use super::image::Image;
use super::options::Hazard;
use super::program::Program;
use super::symbol::Place;
use crate::lowering::link::job::Job;
use crate::model::error::{Error, Result};
use crate::model::names::text;

pub fn report(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let (program, options) = (image.program, &image.program.plan.elf);
    if options.warn_common {
        shared_commons(job, program);
    }
    if program.shape.relocatable {
        return Ok(());
    }
    let stack = match options.exec_stack {
        None => program.objects.iter().find(|object| object.contents.wants_executable_stack).map(|object| {
            format!("{} asks for an executable stack; if it needs none, pass -z noexecstack", object.file)
        }),
        // Whoever asks for one is told only on asking for that too.
        Some(is_executable) => (is_executable && options.executable_stack.is_reported == Some(true))
            .then(|| "-z execstack makes the stack executable".to_owned()),
    };
    complain(job, options.executable_stack, stack)?;
    let mut loaded = image.layout.order[..image.layout.loaded].iter().map(|&id| &image.sections[id]);
    let code = loaded.find(|section| section.flags.contains(elf::SHF_WRITE | elf::SHF_EXECINSTR));
    let code = code.map(|it| format!("{} is both writable and executable; part its code from its data", text(it.name)));
    complain(job, options.writable_code, code)
}

fn complain(job: &mut Job<'_>, hazard: Hazard, message: Option<String>) -> Result<()> {
    match message.filter(|_| hazard.is_reported.unwrap_or(hazard.is_fatal)) {
        Some(message) if hazard.is_fatal => return Err(Error::usage(message)),
        Some(message) => job.warn(message),
        None => {}
    }
    Ok(())
}

/// The common symbols that another object defines too, which may be two variables that share a name by chance.
fn shared_commons(job: &mut Job<'_>, program: &Program<'_>) {
    let mut first = HashMap::new();
    for (object, &index) in program.objects.iter().flat_map(|it| it.commons.iter().map(move |index| (it, index))) {
        let id = object.ids[index - object.first_global];
        let other = match program.globals[id.index()].place {
            Place::Piece(piece) if piece.object.index() + 1 < program.objects.len() => program.object(piece),
            _ => *first.entry(id).or_insert(object),
        };
        if other.id != object.id {
            let (name, here, there) = (program.plan.wording.symbol(program.name(id)), object.file, other.file);
            job.warn(format!("{name} is common in {here}, and also defined in {there}; declare it extern in one"));
        }
    }
}
