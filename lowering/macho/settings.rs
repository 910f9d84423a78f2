//! Answers each of the plan's settings: it is honoured, refused, or warned of.

use object::macho::Version;

use super::machine::Cpu;
use crate::dwarf::compress::Compression;
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::job::Job;
use crate::lowering::link::unused;
use crate::lowering::plan::macho::LARGEST_PAGE;
use crate::lowering::plan::{BuildId, Listings, Plan};
use crate::model::error::{Error, Result, problem};
use crate::model::export::LibraryVersion;
use crate::model::target::{Kind, Linkage};

/// Every field of the plan is named here. Those bound to `_` are honoured, or belong to another format's dialect.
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
        rpaths: _,
        entry,
        keep: _,
        undefined,
        exports: _,
        def_files: _,
        export_scope: _,
        library_version: _,
        export_dynamic: _,
        version_scripts: _,
        excluded_archives,
        unresolved,
        wrap,
        layout,
        gc_sections: _,
        size: _,
        allow_multiple_definition,
        strip: _,
        debug_file: _,
        compression,
        build_id,
        any_tls,
        require_timing_mode: _,
        timing: _,
        interface,
        map: _,
        listings: Listings { inputs: _, symbols, gc_sections: print_gc_sections, map: _, dependency_file: _ },
        fatal_warnings: _,
        wording: _,
        argument_files: _,
        elf: _,
        wasm: _,
        macho,
        pe: _,
    } = job.plan;
    let (is_image, is_dylib) = (matches!(kind, Kind::Bin | Kind::Shared), *kind == Kind::Shared && !macho.bundle);
    if *compression != Compression::None {
        let problem = "debuggers read no compressed sections in Mach-O";
        return Err(Error::unsupported(problem!("{problem}", "leave out --compress-debug-sections")));
    }
    if interface.is_some() && !is_dylib {
        return Err(Error::usage(problem!("on Mach-O only a dylib has an interface", "leave out --interface")));
    }
    if macho.alignments.iter().any(|&(_, align)| align > LARGEST_PAGE) {
        let problem = problem!("macOS aligns an image to {LARGEST_PAGE} at most", "lower -sectalign");
        return Err(Error::unsupported(problem));
    }
    let output = match kind {
        Kind::Bin => "a Mach-O program",
        Kind::Shared if is_dylib => "a dylib",
        Kind::Shared => "a bundle",
        Kind::Static => "an archive",
        _ => "a Mach-O object",
    };
    // `Settings::idle` warns of what no archive or object can use.
    let settings = [
        (isa.is_some(), "--isa or --ext"),
        (name.is_some() && is_image && !is_dylib, if macho.debug_map.is_some() { "-install_name" } else { "--name" }),
        (entry.is_some() && *kind == Kind::Shared, "--entry"),
        (macho.entry.is_some() && *kind != Kind::Bin, "-e"),
        (!undefined.is_empty(), "--undefined"),
        (!excluded_archives.is_empty(), "--exclude-libs"),
        (unresolved.is_some(), "--unresolved-symbols"),
        (!wrap.is_empty(), "--wrap"),
        (libc_version.is_some(), "--libc-version"),
        (layout.is_some(), "--layout"),
        (*allow_multiple_definition, "--allow-multiple-definition"),
        (*build_id != BuildId::None, "--build-id"),
        (*any_tls && is_image, "--tls"),
        (!symbols.is_empty(), "--trace-symbol"),
        (*print_gc_sections, "--print-gc-sections"),
    ];
    unused::settings(job, output, settings);
    Ok(())
}

/// A dylib's current and compatibility versions: those of ld64's options, or else the library's X.Y.Z and X.Y.
pub fn dylib_versions(plan: &Plan, inputs: &Inputs<'_>) -> Result<(Version, Version)> {
    let (options, mut release) = (&plan.macho, 0);
    let is_wanted = plan.kind == Kind::Shared && !options.bundle && options.current_version.is_none();
    if is_wanted && let Some((LibraryVersion([major, minor, patch]), stated_at)) = inputs.library_version(plan) {
        if minor.max(patch) > 0xff {
            let problem =
                problem!("a dylib cannot have the version {major}.{minor}.{patch}", "keep within 65535.255.255");
            return Err(stated_at.error(problem));
        }
        release = u32::from(major) << 16 | u32::from(minor) << 8 | u32::from(patch);
    }
    let current = options.current_version.unwrap_or(Version(release));
    Ok((current, options.compatibility_version.unwrap_or(Version(release & !0xff))))
}

/// Refuses a program that arm64's kernel would not run. It is called once the architecture is settled.
pub fn check_arch(plan: &Plan, cpu: Cpu) -> Result<()> {
    if cpu != Cpu::Arm64 || plan.kind != Kind::Bin {
        return Ok(());
    }
    let rule = if plan.linkage != Linkage::Pie {
        problem!("load at any address", "leave out -static and -no_pie")
    } else if plan.macho.page_zero_size.into_iter().chain(plan.macho.image_base).any(|size| size >> 32 == 0) {
        problem!("leave the first 4 GiB empty", "leave out -pagezero_size and -image_base")
    } else {
        return Ok(());
    };
    Err(Error::usage(rule.after("on arm64 macOS runs only programs that ")))
}
