//! Libraries that only some images may link against.

use std::path::Path;

use crate::exports::macho::Clients;
use crate::lowering::plan::Plan;
use crate::model::error::{Problem, problem};

/// The error to give if a library that allows only these clients may not be linked into this output.
pub fn refusal(plan: &Plan, clients: &Clients) -> Option<Problem> {
    let path = plan.name.as_deref().map_or(&*plan.output, Path::new);
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    // `libfoo.1.dylib` and its variant `libfoo_debug.1.dylib` are both `foo`.
    let stem = file.strip_prefix("lib").unwrap_or(&file).split('.').next().unwrap_or_default();
    let own = stem.split('_').next().unwrap_or_default();
    let name = plan.macho.client_name.as_deref().unwrap_or(own);
    let is_family =
        |umbrella: &String| umbrella == own || umbrella == stem || plan.macho.umbrella.as_ref() == Some(umbrella);
    // As in ld64, the output's name need only be a prefix of an allowed client's.
    let is_listed = !name.is_empty() && clients.allowed.iter().any(|client| client.starts_with(name));
    match &clients.umbrella {
        _ if is_listed => None,
        Some(umbrella) if is_family(umbrella) => None,
        Some(umbrella) => Some(problem!("it is a private part of {umbrella}", "link against that instead")),
        None if clients.allowed.is_empty() => None,
        None => {
            let problem = format!("only {} may link against it, and this is {name}", clients.allowed.join(", "));
            Some(Problem::new(problem, "leave it out, or name a client with -client_name"))
        }
    }
}
