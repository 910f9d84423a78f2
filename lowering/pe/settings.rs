//! Answers each setting: a PE link honours it, refuses it or warns that it has no effect.

use hashbrown::HashSet;
use object::pe;

use super::layout::sections::Sections;
use super::symbols::entry::is_efi;
use super::symbols::program::Program;
use super::synthetic::reserved_tables::BUILD_ID_SIZE;
use crate::dwarf::compress::Compression;
use crate::lowering::link::job::Job;
use crate::lowering::link::unused;
use crate::lowering::plan::{BuildId, Plan};
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::target::{Arch, Kind};

/// Checks the plan, before any input is read.
pub fn check(job: &mut Job<'_>) -> Result<()> {
    let Plan {
        // These are honoured.
        target: _,
        infer_target: _,
        format: _,
        kind,
        linkage: _,
        inputs: _,
        allow_empty_inputs: _,
        library_paths: _,
        sysroot: _,
        output: _,
        name: _,
        entry: _,
        keep: _,
        undefined: _,
        exports: _,
        def_files: _,
        export_scope: _,
        library_version: _,
        version_scripts: _,
        excluded_archives: _,
        unresolved: _,
        wrap: _,
        gc_sections: _,
        size: _,
        allow_multiple_definition: _,
        strip: _,
        debug_file: _,
        compression,
        build_id,
        require_timing_mode: _,
        timing: _,
        interface: _,
        map: _,
        listings: _,
        fatal_warnings: _,
        wording: _,
        argument_files: _,
        pe: _,
        // Each target has one ABI and one code model, and the settings admit no other. They also refuse a layout file
        // for PE.
        abi: _,
        code_model: _,
        layout: _,
        // Only other formats' options set these, and MinGW's dialect refuses those of ELF's that would matter.
        elf: _,
        wasm: _,
        macho: _,
        isa,
        libc_version,
        rpaths,
        export_dynamic,
        any_tls,
    } = job.plan;

    if *compression == Compression::Zstd {
        return Err(Error::unsupported(problem!("no debugger reads zstd in a PE image", "use zlib")));
    } else if matches!(build_id, BuildId::Given(id) if id.len() > BUILD_ID_SIZE) {
        return Err(Error::usage(problem!("a PE image's --build-id has room for {BUILD_ID_SIZE} bytes", "shorten it")));
    }
    // `Settings::idle` warns of what no archive or object can use.
    let is_image = !matches!(kind, Kind::Static | Kind::Object);
    let unused = [
        (!rpaths.is_empty() && is_image, "--rpath"),
        (libc_version.is_some(), "--libc-version"),
        (*any_tls && is_image, "--tls any"),
        (isa.is_some(), "--isa or --ext"),
    ];
    unused::settings(job, "PE or COFF", unused);
    if *export_dynamic {
        let problem = problem!("--export-dynamic has no effect on a PE image", "use --export-all-symbols");
        job.warn(DiagnosticKind::NoEffect, problem);
    }
    if is_image && *compression != Compression::None {
        let problem =
            problem!("lldb reads no compressed DWARF in a PE image", "use gdb, or leave out --compress-debug-sections");
        job.warn(DiagnosticKind::DebugInfo, problem);
    }
    Ok(())
}

/// Checks what depends on the machine and the subsystem, once both are known.
pub fn check_image(program: &Program<'_>) -> Result<()> {
    let header = &program.options.header;
    let must_move = program.machine.arch == Arch::Aarch64 && !header.subsystem.is_some_and(is_efi);
    if must_move && (header.fixed || !header.dll_flags.contains(pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE)) {
        let options =
            if header.fixed { "/FIXED or --disable-reloc-section" } else { "/DYNAMICBASE:NO or --disable-dynamicbase" };
        let problem = problem!("Windows on aarch64 loads no image that cannot move", "leave out {options}");
        return Err(Error::usage(problem));
    }
    Ok(())
}

/// Refuses a DLL's name that is not UTF-8, since clients' import tables have to hold the name exactly.
pub fn check_name(program: &Program<'_>, name: &str) -> Result<()> {
    if program.is_dll() && name.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Error::usage(problem!("the DLL's name {name} is not UTF-8", "rename it, or give --name")));
    }
    Ok(())
}

/// Warns of attributes given to a section that does not exist: a typo would silently leave a shared section private.
pub fn check_sections(job: &mut Job<'_>, named: &[String], sections: &Sections<'_>) {
    let present: HashSet<_> = sections.list.iter().map(|section| section.name).collect();
    for name in named.iter().filter(|name| !present.contains(name.as_bytes())) {
        let problem =
            problem!("/SECTION or SECTIONS names {name}, and the image has no such section", "correct the name");
        job.warn(DiagnosticKind::NoEffect, problem);
    }
}
