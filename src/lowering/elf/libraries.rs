//! Decides which shared libraries the image records, and checks that their own needs are met.

use super::program::Program;
use super::read::library::Library;
use super::symbol::{Place, Traits};
use crate::lowering::link::job::Job;
use crate::lowering::link::report::{Finding, undefined};
use crate::lowering::plan::Complaint;
use crate::model::error::Result;

/// `is_used` says which libraries the objects need.
pub fn settle(program: &mut Program<'_>, is_used: &[bool]) {
    let Program { libraries, globals, .. } = program;
    libraries.iter_mut().zip(is_used).for_each(|(library, &is_used)| library.is_needed |= is_used);
    // A library that uses another without saying so relies on its client to load that one.
    let mut waiting: Vec<_> = (0..libraries.len()).filter(|&index| libraries[index].is_needed).collect();
    while let Some(index) = waiting.pop() {
        for id in libraries[index].requirements().collect::<Vec<_>>() {
            let Place::Library { library, .. } = globals[id.index()].place else { continue };
            let provider = &libraries[library as usize];
            let is_loaded = |other: &Library<'_>| other.is_needed && other.needs.contains(&provider.name);
            if !provider.is_needed && !libraries.iter().any(is_loaded) {
                libraries[library as usize].is_needed = true;
                waiting.push(library as usize);
            }
        }
    }

    // Only weak references, and code that was collected, still name the symbols of the rest.
    for library in program.libraries.iter().filter(|library| !library.is_needed) {
        for id in &library.ids {
            let symbol = &mut program.globals[id.index()];
            if matches!(symbol.place, Place::Library { library, .. } if !program.libraries[library as usize].is_needed)
            {
                (symbol.place, symbol.size) = (Place::Undefined, 0);
            }
        }
    }
}

/// A library is checked only if all that it needs is in the link: the others are not searched for.
pub fn check_requirements(job: &mut Job<'_>, program: &Program<'_>) -> Result<()> {
    let complaint = program.complaint(program.plan.elf.undefined_in_libraries);
    if complaint == Complaint::Ignore {
        return Ok(());
    }
    let is_present = |name: &&[u8]| program.libraries.iter().any(|it| it.name == *name && !it.is_stand_in());
    let mut findings = Vec::new();
    for library in program.libraries.iter().filter(|library| library.is_needed && library.needs.iter().all(is_present))
    {
        for id in library.requirements() {
            let symbol = &program.globals[id.index()];
            let is_provided = || program.libraries.iter().any(|other| other.defines(program.name(id)));
            let advice = symbol.is(Traits::LOCALISED).then(|| "it is defined, but not exported".to_owned());
            if (symbol.place == Place::Undefined || advice.is_some()) && !is_provided() {
                let advice = advice.or(Some("pass --allow-shlib-undefined if it is found at run time".into()));
                findings.push(Finding { name: program.name(id), places: vec![library.file], advice });
            }
        }
    }
    match undefined(program.plan.wording, &findings, |file| file.to_string()) {
        _ if findings.is_empty() => {}
        error if complaint == Complaint::Fail => return Err(error),
        warning => job.warn(warning),
    }
    Ok(())
}
