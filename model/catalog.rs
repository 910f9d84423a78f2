//! Every target, as rows of data. In each list the default comes first.

use super::target::{Arch, CodeModel, Env, Format, Kind, Linkage, System};

/// What one system offers on one architecture.
#[derive(Debug)]
pub struct Row {
    pub system: System,
    pub arch: Arch,
    pub envs: &'static [Env],
    pub formats: &'static [Format],
    pub kinds: &'static [Kind],
    /// How an executable can be loaded. Linux with no C runtime has no loader, so `Target::linkages` gives only
    /// `WITHOUT_LOADER`.
    pub linkages: &'static [Linkage],
    pub code_models: &'static [CodeModel],
    /// The default entry symbol. Empty where a module names its own entry points.
    pub entry: &'static str,
}

const WITH_LIBRARIES: &[Kind] = &[Kind::Bin, Kind::Shared, Kind::Static, Kind::Object];
const WITHOUT_LIBRARIES: &[Kind] = &[Kind::Bin, Kind::Static, Kind::Object];
pub const WITHOUT_LOADER: &[Linkage] = &[Linkage::Static, Linkage::StaticPie];
const USUAL_LINKAGES: &[Linkage] = &[Linkage::Pie, Linkage::Dynamic, Linkage::Static];

pub const LINUX: Row = Row {
    system: System::Linux,
    arch: Arch::X86_64,
    envs: &[Env::None, Env::Gnu, Env::Musl],
    formats: &[Format::Elf],
    kinds: WITH_LIBRARIES,
    linkages: &[Linkage::Pie, Linkage::Dynamic, Linkage::Static, Linkage::StaticPie],
    code_models: &[CodeModel::Small],
    entry: "_start",
};
const DARWIN: Row = Row {
    system: System::Darwin,
    envs: &[Env::None],
    formats: &[Format::Macho],
    linkages: USUAL_LINKAGES,
    entry: "main",
    ..LINUX
};
const WINDOWS: Row = Row {
    system: System::Windows,
    envs: &[Env::Msvc, Env::Gnu],
    formats: &[Format::Coff],
    linkages: USUAL_LINKAGES,
    entry: "mainCRTStartup",
    ..LINUX
};
const UEFI: Row = Row {
    system: System::Uefi,
    envs: &[Env::None],
    kinds: WITHOUT_LIBRARIES,
    linkages: &[Linkage::Pie],
    entry: "efi_main",
    ..WINDOWS
};
const FREESTANDING: Row = Row {
    system: System::Freestanding,
    envs: &[Env::None],
    formats: &[Format::Elf, Format::Flat],
    kinds: WITHOUT_LIBRARIES,
    linkages: &[Linkage::Static],
    ..LINUX
};
const WASM: Row = Row {
    arch: Arch::Wasm32,
    formats: &[Format::Wasm],
    kinds: &[Kind::Bin, Kind::Static, Kind::Module, Kind::Object],
    code_models: &[],
    ..FREESTANDING
};
const VULKAN: Row = Row {
    system: System::Vulkan,
    arch: Arch::Spirv,
    envs: &[Env::None],
    formats: &[Format::Spirv],
    kinds: &[Kind::Module, Kind::Object],
    linkages: &[],
    code_models: &[],
    entry: "",
};

pub const ROWS: &[Row] = &[
    LINUX,
    Row { arch: Arch::Aarch64, ..LINUX },
    Row { arch: Arch::Riscv64, code_models: &[CodeModel::Medany], ..LINUX },
    DARWIN,
    Row { arch: Arch::Aarch64, linkages: &[Linkage::Pie], ..DARWIN },
    WINDOWS,
    Row { arch: Arch::Aarch64, linkages: &[Linkage::Pie], ..WINDOWS },
    Row { arch: Arch::Arm64ec, linkages: &[Linkage::Pie], ..WINDOWS },
    UEFI,
    Row { arch: Arch::Aarch64, ..UEFI },
    FREESTANDING,
    Row { arch: Arch::Aarch64, ..FREESTANDING },
    Row { arch: Arch::Riscv64, code_models: &[CodeModel::Medlow, CodeModel::Medany], ..FREESTANDING },
    Row { arch: Arch::Riscv32, code_models: &[CodeModel::Medlow], ..FREESTANDING },
    Row { system: System::Wasi, ..WASM },
    WASM,
    VULKAN,
    Row { system: System::Opencl, ..VULKAN },
];

/// The loader of each Linux C runtime.
pub const INTERPRETERS: &[(Arch, Env, &str)] = &[
    (Arch::X86_64, Env::Gnu, "/lib64/ld-linux-x86-64.so.2"),
    (Arch::X86_64, Env::Musl, "/lib/ld-musl-x86_64.so.1"),
    (Arch::Aarch64, Env::Gnu, "/lib/ld-linux-aarch64.so.1"),
    (Arch::Aarch64, Env::Musl, "/lib/ld-musl-aarch64.so.1"),
    (Arch::Riscv64, Env::Gnu, "/lib/ld-linux-riscv64-lp64d.so.1"),
    (Arch::Riscv64, Env::Musl, "/lib/ld-musl-riscv64.so.1"),
];

/// The loaders of RISC-V's ABIs other than the usual lp64d.
pub const ABI_INTERPRETERS: &[(&str, Env, &str)] = &[
    ("lp64", Env::Gnu, "/lib/ld-linux-riscv64-lp64.so.1"),
    ("lp64f", Env::Gnu, "/lib/ld-linux-riscv64-lp64f.so.1"),
    ("lp64", Env::Musl, "/lib/ld-musl-riscv64-sf.so.1"),
    ("lp64f", Env::Musl, "/lib/ld-musl-riscv64-sp.so.1"),
];

/// The psABI's names for the ABIs of an architecture.
pub fn abis(arch: Arch) -> &'static [&'static str] {
    match arch {
        Arch::X86_64 | Arch::Aarch64 => &["lp64"],
        Arch::Riscv64 => &["lp64", "lp64f", "lp64d"],
        Arch::Riscv32 => &["ilp32", "ilp32f", "ilp32d", "ilp32e"],
        Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv => &[],
    }
}

pub fn find(system: System, arch: Arch) -> Option<&'static Row> {
    ROWS.iter().find(|row| (row.system, row.arch) == (system, arch))
}
