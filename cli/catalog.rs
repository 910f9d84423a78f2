//! `downhaul targets` and `downhaul formats`.

use std::fmt::Display;

use downhaul::Target;

pub const FORMATS: &str = "\
FORMAT  WHAT IT IS                  WHAT DOWNHAUL DOES WITH IT
elf     ELF                         links executables, shared libraries and objects
ar      archives                    reads them, thin ones too, and writes them with an index
macho   Mach-O                      links dylibs, bundles and programs, and writes neutral objects
coff    COFF objects and PE images  links DLLs, executables and UEFI images; writes objects and import libraries
wasm    WebAssembly                 links modules for wasm32, and writes neutral objects
spirv   SPIR-V                      links modules and objects for Vulkan and OpenCL
flat    the sections' bytes alone   links images for boot code and firmware

`downhaul dump` reads every format but flat.
";

const NOTES: &str = "
The first env, format, linkage and code model of each target is its default.
With the env none, a Linux executable is static.
A link for windows-arm64ec exits with status 2.
";

pub fn targets() -> String {
    let header = ["TARGET", "ENVS", "FORMATS", "KINDS", "LINKAGES", "CODE MODELS"].map(String::from);
    let rows: Vec<_> = std::iter::once(header).chain(Target::all().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len() + 2).max().unwrap_or(0);
    let line = |row: &[String; 6]| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect::<String>() + NOTES
}

fn row(target: Target) -> [String; 6] {
    let with_envs = target.envs().iter().filter_map(|&env| target.with_env(env).ok());
    let linkages = with_envs.map(Target::linkages).max_by_key(|linkages| linkages.len()).unwrap_or_default();
    let (envs, formats, kinds) = (list(target.envs()), list(target.formats()), list(target.kinds()));
    [target.to_string(), envs, formats, kinds, list(linkages), list(target.code_models())]
}

fn list(items: &[impl Display]) -> String {
    if items.is_empty() { "-".into() } else { items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",") }
}
