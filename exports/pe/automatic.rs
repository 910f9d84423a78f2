//! What MinGW leaves out when it exports all of a DLL's globals: the toolchain's own files and symbols.

/// Archives, by their names up to the first dot.
const RUNTIME_ARCHIVES: &str = "libc++ libc++abi libclang_rt libg2c libgcc libgcc_eh libgcc_s libgcj libgcov \
    libmingw32 libmingwex libmoldname libmsvcrt libmsvcrt-os libobjc libstdc++ libsupc++ libucrt libucrtapp \
    libucrtbase libunwind";

const START_FILES: &str =
    "crt0.o crt1.o crt1u.o crt2.o crt2u.o crtbegin.o crtend.o dllcrt1.o dllcrt2.o gcrt0.o gcrt1.o gcrt2.o";

const PREFIXES: &[&str] =
    &[".", "__imp_", "_head_", "__nm_", "__builtin_", "__rtti_", "__profc_", "__profd_", "__profvp_", "__covrec_"];

pub fn is_runtime_archive(file_name: &str) -> bool {
    RUNTIME_ARCHIVES.split(' ').any(|name| file_name.split('.').next() == Some(name))
}

pub fn is_start_file(file_name: &str) -> bool {
    START_FILES.split(' ').any(|name| name == file_name)
}

pub fn is_runtime_symbol(name: &str) -> bool {
    let is_named = matches!(name, "DllMain" | "DllEntryPoint" | "DllMainCRTStartup" | "_DllMainCRTStartup")
        || matches!(name, "_pei386_runtime_relocator" | "do_pseudo_reloc" | "_impure_ptr" | "_fmode" | "environ")
        || matches!(name, "__dso_handle" | "_tls_used" | "_tls_index" | "_load_config_used");
    is_named || name.ends_with("_iname") || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
