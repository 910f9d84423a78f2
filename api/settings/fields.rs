// The library and the program both include this list, each with its own `settings!`. So the builder's fields, the
// keys of a plan and the flags cannot drift apart, and yet the library's API owes nothing to the argument parser.
settings! {
    #[non_exhaustive]
    pub struct Settings {
        /// The file to make.
        #[arg(short, long, required = true, value_name = "FILE")]
        pub output: Option<PathBuf>,
        /// What to link for: SYSTEM-ARCHITECTURE, or an LLVM or Rust triple.
        #[arg(short, long, required = true)]
        pub target: Option<Target>,
        /// What to make: bin, shared, static, module or object.
        #[arg(short, long, required = true)]
        pub kind: Option<Kind>,
        /// The C runtime, which picks the interpreter: none, gnu, musl or msvc.
        #[arg(long)]
        pub env: Option<Env>,
        /// The oldest glibc to be served, which picks the version of each import that names none; by default 2.28.
        #[arg(long, value_name = "X.Y")]
        pub libc_version: Option<String>,
        /// The output's format, where the target has several.
        #[arg(long)]
        pub format: Option<Format>,
        /// How an executable is loaded: pie, dynamic, static or static-pie.
        #[arg(long)]
        pub linkage: Option<Linkage>,
        /// How far apart code and data may lie: small, medlow or medany.
        #[arg(long, value_name = "MODEL")]
        pub code_model: Option<CodeModel>,
        /// The ABI, by its psABI's name, such as lp64d.
        #[arg(long)]
        pub abi: Option<String>,
        /// The most that the inputs may need of the processor, such as x86-64-v2, armv8.4-a or rv64imac.
        #[arg(long)]
        pub isa: Option<String>,
        /// Extensions that the inputs may need besides, such as bti or zba.
        #[arg(long = "ext", value_name = "EXTENSION")]
        pub extensions: Vec<String>,
        /// Folders in which to look for libraries, in order.
        #[arg(short = 'L', long = "library-path", value_name = "FOLDER")]
        pub library_paths: Vec<PathBuf>,
        /// The target's root folder. Its library folders are searched last, and a leading `=` in a folder stands for it.
        #[arg(long, value_name = "FOLDER")]
        pub sysroot: Option<PathBuf>,
        /// The symbol at which the output starts.
        #[arg(long, value_name = "SYMBOL")]
        pub entry: Option<String>,
        /// Symbols to keep, even if nothing uses them.
        #[arg(long, value_name = "SYMBOL")]
        pub keep: Vec<String>,
        /// Keep the sections that nothing uses.
        #[arg(long)]
        pub no_gc_sections: bool,
        /// Store identical functions once: none (the default), safe (unless their addresses may be compared) or all.
        #[arg(long, value_name = "WHICH")]
        pub icf: Option<Icf>,
        /// A file that lists the functions to lay out first, by their C names, one a line.
        #[arg(long, value_name = "FILE")]
        pub order: Option<PathBuf>,
        /// A library's soname, install name or DLL name; by default, from the output's file name.
        #[arg(long)]
        pub name: Option<String>,
        /// Folders in which the loader looks for libraries.
        #[arg(long = "rpath", value_name = "FOLDER")]
        pub rpaths: Vec<String>,
        /// Exports, each as `NAME[=SYMBOL][,@ORDINAL][,NONAME][,PRIVATE][,FORWARD=LIBRARY.NAME][,SINCE=V|,COMPAT=V]`.
        #[arg(long = "export", value_name = "EXPORT")]
        pub exports: Vec<Export>,
        /// Module-definition files that list exports.
        #[arg(long = "def", value_name = "FILE")]
        pub def_files: Vec<PathBuf>,
        /// What is exported: listed (only what directives name; the default with --def) or visible.
        #[arg(long, value_name = "SCOPE")]
        pub export_scope: Option<ExportScope>,
        /// The release's version, for a dylib or a PE image; by default a .def file's VERSION.
        #[arg(long, value_name = "X.Y[.Z]")]
        pub library_version: Option<String>,
        /// A file that states the memory's regions, and where sections lie.
        #[arg(long, value_name = "FILE")]
        pub layout: Option<PathBuf>,
        /// Also write what clients link against: a stub library, a .tbd or an import library.
        #[arg(long, value_name = "FILE")]
        pub interface: Option<PathBuf>,
        /// Also write a map of where everything lies.
        #[arg(long, value_name = "FILE")]
        pub map: Option<PathBuf>,
        /// Also write a carrier: one record of the inputs and the outputs, from which `verify` links again.
        #[arg(long, value_name = "FILE")]
        pub carrier: Option<PathBuf>,
        /// The most bytes that the carrier may take; by default 16 MiB.
        #[arg(long, value_name = "N")]
        pub max_bytes: Option<u64>,
        /// The thread-local models that an ELF shared library may use: initial-exec (the default) or any.
        #[arg(long, value_name = "MODELS")]
        pub tls: Option<TlsPolicy>,
        /// How to compress debug sections: none (the default), zlib or zstd.
        #[arg(long, value_name = "METHOD")]
        pub compress_debug_sections: Option<Compression>,
        /// In a COFF object or archive, write neutral objects' debug information as CodeView, for a later link's PDB.
        #[arg(long)]
        pub codeview: bool,
        /// How to compress chosen ELF sections that are not loaded, each as `GLOB=METHOD[:LEVEL]`; the last match decides.
        #[arg(long, value_name = "RULE")]
        pub compress_sections: Vec<String>,
        /// Give ELF's debug information one index of names, from the inputs' own and from neutral objects.
        #[arg(long)]
        pub debug_names: bool,
        /// The id that ties an image to its debug information: hash (the default, except for firmware) or none.
        #[arg(long, value_name = "KIND")]
        pub build_id: Option<BuildId>,
        /// What to leave out of the image: debug (its debug information) or all (its symbol table too).
        #[arg(long, value_name = "WHAT")]
        pub strip: Option<Strip>,
        /// Move the debug information to this file, or on Mach-O to this .dSYM bundle.
        #[arg(long, value_name = "PATH")]
        pub debug_file: Option<PathBuf>,
        /// Refuse a symbol that is neither defined nor imported, in an ELF library too.
        #[arg(long)]
        pub no_undefined: bool,
        /// Bind a library's own code to its own exported functions, whatever else is loaded.
        #[arg(long)]
        pub bind_local: bool,
        /// Version scripts, in GNU ld's syntax, for an ELF image.
        #[arg(long = "version-script", value_name = "FILE")]
        pub version_scripts: Vec<PathBuf>,
        /// Archives to link with all their members.
        #[arg(long = "whole-archive", value_name = "ARCHIVE")]
        pub whole_archives: Vec<PathBuf>,
        /// The size of the first thread's stack, in bytes.
        #[arg(long, value_name = "N", value_parser = number)]
        pub stack_size: Option<u64>,
        /// What runs a PE image, such as console, windows, native or efi_application.
        #[arg(long, value_name = "NAME")]
        pub subsystem: Option<String>,
        /// The oldest macOS or Windows that the image is for.
        #[arg(long, value_name = "X.Y")]
        pub os_version: Option<String>,
        /// Tell the runtime not to start without the processor's constant-time mode.
        #[arg(long)]
        pub require_timing_mode: bool,
        /// Mark as constant-time the inputs whose file name, archive's name or member's name matches.
        #[arg(long, value_name = "GLOB")]
        pub needs_dit: Vec<String>,
        /// Where to list, as JSON, what the timing mode does not cover in marked code and in all that it calls.
        #[arg(long, value_name = "FILE")]
        pub timing_report: Option<PathBuf>,
        /// Fail if marked code has a timing hazard.
        #[arg(long)]
        pub deny_timing_hazards: bool,
        /// Pass the timing hazards whose function or target matches.
        #[arg(long = "allow-timing-hazard", value_name = "GLOB")]
        pub allow_timing_hazards: Vec<String>,
    }
}
