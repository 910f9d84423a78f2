//! The manifest that link.exe's options and objects' directives ask for: beside the image, or among its resources.

mod element;

use std::path::PathBuf;

use indexmap::IndexSet;

use self::element::Element;
use super::resources::MANIFEST;
use crate::files;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::pe::read::resource::{Key, Resource};
use crate::lowering::pe::symbols::program::Program;
use crate::lowering::plan::pe::{Habits, Manifest, ManifestHome};
use crate::model::error::{DiagnosticKind, Error, Result, problem};

const ENGLISH: Key = Key::Number(0x409);
const AS_INVOKER: &str = "level='asInvoker' uiAccess='false'";
const OPTIONS: &str = "the manifest options";

/// A manifest to merge, with the name that messages give it.
type Source<'a> = (String, &'a [u8]);

/// The path and the bytes of a manifest that lies beside the image.
pub type Beside = (PathBuf, Vec<u8>);

/// Adds the manifest to the resources, or returns the file that is to lie beside the image.
pub fn make<'a>(job: &mut Job<'_>, program: &Program<'a>, resources: &mut Vec<Resource<'a>>) -> Result<Option<Beside>> {
    let (store, output, manifest) = (program.store, &program.plan.output, &program.options.manifest);
    let open = |path: &PathBuf| Ok((path.display().to_string(), store.open(path)?.1));
    let mut sources: Vec<Source<'_>> = manifest.inputs.iter().map(open).collect::<Result<_>>()?;
    match home(program) {
        ManifestHome::Embedded(number) => {
            let name = Key::Number(number.unwrap_or(if program.is_dll() { 2 } else { 1 }).into());
            // The loader reads only one manifest, so any that the resources hold under the same name is merged in.
            let is_same = |it: &mut Resource<'_>| it.path[0] == MANIFEST && it.path[1] == name;
            let same: Vec<_> = resources.extract_if(.., is_same).collect();
            sources.extend(same.iter().map(|resource| (resource.file.to_string(), resource.bytes)));
            let (path, bytes) = ([MANIFEST, name, ENGLISH], store.keep(contents(program, &sources)?));
            resources.push(Resource { file: File::synthetic(OPTIONS), path, bytes });
            Ok(None)
        }
        ManifestHome::Beside => {
            let path =
                manifest.file.clone().or_else(|| files::beside(output, |it| it.with_added_extension("manifest")));
            path.map(|path| Ok((path, contents(program, &sources)?))).transpose()
        }
        ManifestHome::Unstated | ManifestHome::Nowhere => {
            if !sources.is_empty() {
                let problem = problem!("/MANIFESTINPUT has no effect with /MANIFEST:NO", "leave one out");
                job.warn(DiagnosticKind::NoEffect, problem);
            }
            Ok(None)
        }
    }
}

fn home(program: &Program<'_>) -> ManifestHome {
    let Manifest { home, file, inputs, dependencies, privileges } = &program.options.manifest;
    let is_needed = !dependencies.is_empty() || file.is_some() || privileges.as_ref().is_some_and(|it| !it.is_empty());
    match *home {
        ManifestHome::Unstated if !inputs.is_empty() && file.is_none() => ManifestHome::Embedded(None),
        // Only link.exe's users expect a manifest file beside the image.
        ManifestHome::Unstated if is_needed && program.options.habits != Habits::Link => ManifestHome::Embedded(None),
        ManifestHome::Unstated if is_needed => ManifestHome::Beside,
        home => home,
    }
}

fn contents(program: &Program<'_>, sources: &[Source<'_>]) -> Result<Vec<u8>> {
    let Manifest { dependencies, privileges, .. } = &program.options.manifest;
    let read = |(name, bytes): &Source<'_>| Element::parse(bytes).map_err(|problem| Error::input(name, problem));
    let roots = sources.iter().map(read).collect::<Result<Vec<_>>>()?;
    let is_stated = program.is_dll() || roots.iter().any(|root| root.holds("requestedExecutionLevel"));
    let own = own_text(privileges.as_deref().unwrap_or(if is_stated { "" } else { AS_INVOKER }), dependencies);
    let own_root = read(&(OPTIONS.into(), own.as_bytes()))?;
    let mut roots = roots.into_iter().zip(sources.iter().map(|(name, _)| &**name));
    let Some((mut merged, _)) = roots.next() else { return Ok(own.into()) };
    for (root, name) in roots.chain([(own_root, OPTIONS)]) {
        merged.merge(root).map_err(|problem| Error::input(name, problem))?;
    }
    Ok(merged.document().into())
}

fn own_text(privileges: &str, dependencies: &[String]) -> String {
    let trust = match privileges {
        "" => String::new(),
        _ => format!(
            "  <trustInfo xmlns='urn:schemas-microsoft-com:asm.v3'><security><requestedPrivileges>\n    \
             <requestedExecutionLevel {privileges} />\n  </requestedPrivileges></security></trustInfo>\n"
        ),
    };
    let dependency =
        |it| format!("  <dependency><dependentAssembly><assemblyIdentity {it} /></dependentAssembly></dependency>\n");
    let dependencies: String = dependencies.iter().collect::<IndexSet<_>>().into_iter().map(dependency).collect();
    let start = "<assembly xmlns='urn:schemas-microsoft-com:asm.v1' manifestVersion='1.0'>";
    format!("{}{start}\n{trust}{dependencies}</assembly>\n", element::DECLARATION)
}
