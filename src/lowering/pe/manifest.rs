//! The manifest that link.exe's options ask for: beside the image, or among its resources.

use indexmap::IndexSet;

use super::options::{Manifest, ManifestHome};
use super::program::Program;
use super::read::resource::{Key, Resource};
use super::resources::MANIFEST;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::model::error::{Error, Result};

const ENGLISH: Key = Key::Number(0x409);
const AS_INVOKER: &str = "level='asInvoker' uiAccess='false'";

pub fn embed(program: &mut Program<'_>) -> Result<()> {
    if let ManifestHome::Embedded(number) = program.options.manifest.home {
        let number = number.unwrap_or(if program.is_dll() { 2 } else { 1 });
        let (path, bytes) = ([MANIFEST, Key::Number(number.into()), ENGLISH], program.store.keep(contents(program)?));
        program.resources.push(Resource { file: File::made("the manifest options"), path, bytes });
    }
    Ok(())
}

pub fn write(job: &mut Job<'_>, program: &Program<'_>) -> Result<()> {
    let manifest = &program.options.manifest;
    if manifest.home != ManifestHome::Beside {
        return Ok(());
    }
    let path = manifest.file.clone().unwrap_or_else(|| job.plan.output.with_added_extension("manifest"));
    job.stage_bytes(&path, &contents(program)?)
}

fn contents(program: &Program<'_>) -> Result<Vec<u8>> {
    let Manifest { inputs, dependencies, privileges, .. } = &program.options.manifest;
    let trust = |attributes: &str| match attributes {
        "" => String::new(),
        _ => format!(
            "  <trustInfo xmlns='urn:schemas-microsoft-com:asm.v3'><security><requestedPrivileges>\n    \
             <requestedExecutionLevel {attributes} />\n  </requestedPrivileges></security></trustInfo>\n"
        ),
    };
    let dependency =
        |it| format!("  <dependency><dependentAssembly><assemblyIdentity {it} /></dependentAssembly></dependency>\n");
    let dependencies: String = dependencies.iter().collect::<IndexSet<_>>().into_iter().map(dependency).collect();
    match &inputs[..] {
        [] => {
            let trust = trust(privileges.as_deref().unwrap_or(if program.is_dll() { "" } else { AS_INVOKER }));
            let start = "<?xml version='1.0' encoding='UTF-8' standalone='yes'?>\n\
                         <assembly xmlns='urn:schemas-microsoft-com:asm.v1' manifestVersion='1.0'>";
            Ok(format!("{start}\n{trust}{dependencies}</assembly>\n").into())
        }
        [input] if dependencies.is_empty() && privileges.as_ref().is_none_or(String::is_empty) => {
            Ok(program.store.open(input)?.1.into())
        }
        _ => Err(Error::unsupported("merging manifests is not supported; put everything in one /MANIFESTINPUT")),
    }
}
