//! Answers each of the plan's settings: it is honoured, refused, or warned of.

use crate::dwarf::compress::Compression;
use crate::lowering::link::job::Job;
use crate::lowering::link::unused;
use crate::lowering::plan::{Listings, Plan};
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::target::Kind;

/// The pattern lists every field, so that a new setting has to be answered here. A field that it ignores is honoured,
/// or belongs to another format's dialect.
pub fn check(job: &mut Job<'_>) -> Result<()> {
    let Plan {
        target: _,
        infer_target: _,
        format: _,
        kind,
        linkage: _,
        abi: _,
        isa,
        code_model: _,
        libc_version,
        inputs: _,
        allow_empty_inputs: _,
        library_paths: _,
        sysroot: _,
        output: _,
        name,
        rpaths,
        entry: _,
        keep: _,
        undefined: _,
        exports: _,
        def_files: _,
        export_scope: _,
        library_version: _,
        export_dynamic: _,
        version_scripts: _,
        excluded_archives,
        unresolved: _,
        wrap: _,
        layout,
        gc_sections: _,
        size: _,
        allow_multiple_definition: _,
        strip: _,
        debug_file: _,
        compression,
        build_id: _,
        any_tls,
        require_timing_mode: _,
        timing: _,
        interface,
        map: _,
        listings: Listings { inputs: _, symbols: _, gc_sections: _, map: _, dependency_file: _ },
        fatal_warnings: _,
        wording: _,
        argument_files: _,
        elf: _,
        wasm: _,
        macho: _,
        pe: _,
    } = job.plan;
    if interface.is_some() {
        let problem = problem!("wasm has no interface file, since nothing links to a module", "drop --interface");
        return Err(Error::unsupported(problem));
    }
    if *compression != Compression::None {
        let problem = problem!("debuggers read no compressed sections in wasm", "drop --compress-debug-sections");
        return Err(Error::unsupported(problem));
    }
    if name.as_ref().is_some_and(|name| name.to_str().is_none()) {
        let problem = problem!("the module's name is not UTF-8, so the name section holds another", "rename it");
        job.warn(DiagnosticKind::Usage, problem);
    }
    let (output, is_module) = match kind {
        Kind::Static => ("an archive", false),
        Kind::Object => ("a wasm object", false),
        _ => ("a wasm module", true),
    };
    // `Settings::idle` warns of what no archive or object can use.
    let settings = [
        (isa.is_some(), "--isa or --ext"),
        (!rpaths.is_empty() && is_module, "--rpath"),
        (!excluded_archives.is_empty(), "--exclude-libs"),
        (libc_version.is_some(), "--libc-version"),
        (layout.is_some(), "--layout"),
        (*any_tls && is_module, "--tls"),
    ];
    unused::settings(job, output, settings);
    Ok(())
}
