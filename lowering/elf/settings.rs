//! Answers every setting of a plan: it is honoured, or it draws a warning.

use crate::lowering::link::job::Job;
use crate::lowering::link::unused;
use crate::lowering::plan::Plan;
use crate::model::error::Result;
use crate::model::target::{Env, Format, Kind, System};

pub fn answer(job: &mut Job<'_>) -> Result<()> {
    // No `..`, so that a new setting cannot be passed over.
    let Plan {
        target,
        format,
        kind,
        name,
        rpaths,
        any_tls,
        libc_version,
        elf,
        // The phases honour these for every ELF output.
        infer_target: _,
        linkage: _,
        abi: _,
        isa: _,
        code_model: _,
        inputs: _,
        allow_empty_inputs: _,
        library_paths: _,
        sysroot: _,
        output: _,
        entry: _,
        keep: _,
        undefined: _,
        exports: _,
        def_files: _,
        export_scope: _,
        library_version: _,
        export_dynamic: _,
        version_scripts: _,
        excluded_archives: _,
        unresolved: _,
        wrap: _,
        layout: _,
        gc_sections: _,
        size: _,
        allow_multiple_definition: _,
        strip: _,
        debug_file: _,
        compression: _,
        build_id: _,
        require_timing_mode: _,
        timing: _,
        interface: _,
        map: _,
        listings: _,
        fatal_warnings: _,
        wording: _,
        argument_files: _,
        // Only the other formats' dialects set these.
        wasm: _,
        macho: _,
        pe: _,
    } = job.plan;
    // The GNU dialect is spared: build systems pass the same flags for every kind of output, and GNU ld does not warn.
    if !elf.supplies_runtime || !matches!(kind, Kind::Bin | Kind::Shared) {
        return Ok(());
    }
    let is_static = job.plan.has_no_loader();
    let output = match (format, kind) {
        (Format::Flat, _) => "a flat image".into(),
        (_, Kind::Bin) if is_static => "a static program".into(),
        (_, Kind::Bin) => format!("a program for {target}"),
        _ => format!("a library for {target}"),
    };
    let has_glibc = target.system == System::Linux && target.env != Env::Musl && !is_static;
    let settings = [
        (name.is_some() && is_static, "--name"),
        (!rpaths.is_empty() && is_static, "--rpath"),
        (*any_tls && *kind == Kind::Bin, "--tls"),
        (libc_version.is_some() && !has_glibc, "--libc-version"),
    ];
    unused::settings(job, output, settings);
    Ok(())
}
