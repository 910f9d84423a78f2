//! What a link is for.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use super::catalog::{self, ABI_INTERPRETERS, INTERPRETERS, ROWS, Row};
use super::error::{Error, Result, problem};
use super::triple;
use super::words::{as_text, choices, spelled};

/// A processor architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arch {
    /// 64-bit x86.
    X86_64,
    /// 64-bit Arm.
    Aarch64,
    /// 64-bit Arm code that shares a Windows process with x86 code.
    Arm64ec,
    /// 64-bit RISC-V.
    Riscv64,
    /// 32-bit RISC-V.
    Riscv32,
    /// WebAssembly with 32-bit memory.
    Wasm32,
    /// SPIR-V.
    Spirv,
}

/// What loads the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum System {
    /// Linux.
    Linux,
    /// macOS.
    Darwin,
    /// Windows.
    Windows,
    /// UEFI firmware.
    Uefi,
    /// No system at all.
    Freestanding,
    /// The WebAssembly System Interface.
    Wasi,
    /// Vulkan.
    Vulkan,
    /// OpenCL.
    Opencl,
}

/// The C runtime that the output runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Env {
    /// None in particular.
    None,
    /// glibc on Linux, MinGW on Windows.
    Gnu,
    /// musl.
    Musl,
    /// Microsoft's.
    Msvc,
}

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// ELF.
    Elf,
    /// COFF objects and PE images.
    Coff,
    /// Mach-O.
    Macho,
    /// WebAssembly.
    Wasm,
    /// SPIR-V.
    Spirv,
    /// The sections' bytes alone.
    Flat,
}

/// What a link makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// An executable.
    Bin,
    /// A shared object, DLL or dylib.
    Shared,
    /// An archive of the inputs.
    Static,
    /// A wasm or SPIR-V module that names its own entry points.
    Module,
    /// A relocatable object.
    Object,
}

/// How an executable is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// At any address.
    Pie,
    /// At a fixed address, with shared libraries.
    Dynamic,
    /// At a fixed address, with none.
    Static,
    /// On Linux: at any address, with no shared library and no loader.
    StaticPie,
}

/// How far apart code and data may lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodeModel {
    /// Within reach of a 32-bit offset.
    Small,
    /// On RISC-V, within 2 GiB of address zero.
    Medlow,
    /// On RISC-V, within any one range of 2 GiB.
    Medany,
}

spelled!(Arch as "architecture" {
    X86_64 = "x86_64", Aarch64 = "aarch64", Arm64ec = "arm64ec", Riscv64 = "riscv64", Riscv32 = "riscv32",
    Wasm32 = "wasm32", Spirv = "spirv",
});
spelled!(System as "system" {
    Linux = "linux", Darwin = "darwin", Windows = "windows", Uefi = "uefi", Freestanding = "freestanding",
    Wasi = "wasi", Vulkan = "vulkan", Opencl = "opencl",
});
spelled!(Env as "env" { None = "none", Gnu = "gnu", Musl = "musl", Msvc = "msvc" });
spelled!(Format as "format" {
    Elf = "elf", Coff = "coff", Macho = "macho", Wasm = "wasm", Spirv = "spirv", Flat = "flat",
});
spelled!(Kind as "kind" { Bin = "bin", Shared = "shared", Static = "static", Module = "module", Object = "object" });
spelled!(Linkage as "linkage" { Pie = "pie", Dynamic = "dynamic", Static = "static", StaticPie = "static-pie" });
spelled!(CodeModel as "code model" { Small = "small", Medlow = "medlow", Medany = "medany" });

/// A system, an architecture and a C runtime.
///
/// It parses from `<system>-<architecture>`, with an optional `-<env>`, or from an LLVM or Rust triple.
///
/// ```
/// # use downhaul::Target;
/// assert_eq!("x86_64-unknown-linux-musl".parse::<Target>()?.to_string(), "linux-x86_64-musl");
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub(crate) system: System,
    pub(crate) arch: Arch,
    pub(crate) env: Env,
}

impl Target {
    /// A system on an architecture, with its default C runtime. It fails if the system does not run there.
    pub fn new(system: System, arch: Arch) -> Result<Self> {
        catalog::find(system, arch).map(Self::of_row).ok_or_else(|| {
            let known = choices(ROWS.iter().filter(|row| row.system == system).map(|row| row.arch));
            Error::usage(problem!("{system} has no architecture {arch}", "use {known}"))
        })
    }

    /// Every target, each with its default C runtime.
    pub fn all() -> impl Iterator<Item = Self> {
        ROWS.iter().map(Self::of_row)
    }

    /// The same target with another C runtime, which must be one of [`Self::envs`].
    pub fn with_env(self, env: Env) -> Result<Self> {
        Ok(Self { env: self.offered("env", env, self.envs())?, ..self })
    }

    /// What loads the output.
    pub fn system(self) -> System {
        self.system
    }

    /// The processor architecture.
    pub fn arch(self) -> Arch {
        self.arch
    }

    /// The C runtime.
    pub fn env(self) -> Env {
        self.env
    }

    /// The C runtimes of this system, the default first.
    pub fn envs(self) -> &'static [Env] {
        self.row().envs
    }

    /// The formats of an output, the default first.
    pub fn formats(self) -> &'static [Format] {
        self.row().formats
    }

    /// What a link can make.
    pub fn kinds(self) -> &'static [Kind] {
        self.row().kinds
    }

    /// How an executable can be loaded, the default first.
    pub fn linkages(self) -> &'static [Linkage] {
        if (self.system, self.env) == (System::Linux, Env::None) {
            catalog::WITHOUT_LOADER
        } else {
            self.row().linkages
        }
    }

    /// The code models, the default first.
    pub fn code_models(self) -> &'static [CodeModel] {
        self.row().code_models
    }

    /// The loader that an ELF executable names. `abi` is given where the architecture has several.
    pub(crate) fn interpreter(self, abi: Option<&str>) -> Option<&'static str> {
        let special = ABI_INTERPRETERS.iter().find(|row| (Some(row.0), row.1) == (abi, self.env));
        let row = INTERPRETERS.iter().find(|row| (System::Linux, row.0, row.1) == (self.system, self.arch, self.env));
        special.map(|row| row.2).or(row.map(|row| row.2))
    }

    /// Where libraries are looked for last. `=` stands for the system's root. Compilers leave `/usr/local/lib` to this.
    pub(crate) fn library_folders(self) -> impl Iterator<Item = PathBuf> {
        let Self { system, arch, env } = self;
        let own = match (system, env) {
            (System::Linux, Env::Musl) => format!("lib/{arch}-linux-musl"),
            (System::Linux, _) => format!("lib/{arch}-linux-gnu"),
            _ => format!("lib/{arch}-{system}"),
        };
        let leaves = [own, "lib64".into(), "lib".into()].into_iter();
        leaves.flat_map(|leaf| ["=/usr/local", "=", "=/usr"].map(|root| format!("{root}/{leaf}").into()))
    }

    /// The symbol at which an executable starts.
    pub(crate) fn entry(self) -> &'static str {
        self.row().entry
    }

    /// Returns `choice` if it is among `offers`. The error lists them.
    pub(crate) fn offered<T: Display + PartialEq>(self, noun: &str, choice: T, offers: &[T]) -> Result<T> {
        if offers.contains(&choice) {
            return Ok(choice);
        }
        let way_out = if offers.is_empty() { "leave it out".into() } else { format!("use {}", choices(offers)) };
        Err(Error::usage(problem!("{self} has no {noun} {choice}", "{way_out}")))
    }

    fn of_row(row: &Row) -> Self {
        Self { system: row.system, arch: row.arch, env: row.envs[0] }
    }

    fn row(self) -> &'static Row {
        // Every `Target` is made from a row of the catalog, so the search never fails.
        catalog::find(self.system, self.arch).unwrap_or(&catalog::LINUX)
    }
}

as_text!(Target);

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = |error| triple::unsupported(name).unwrap_or(error);
        let mut parts = name.splitn(3, '-');
        let (system, arch, env) = match (parts.next().map(str::parse), parts.next(), parts.next()) {
            (Some(Ok(system)), Some(arch), env) => {
                (system, arch.parse().map_err(unknown)?, env.map(str::parse).transpose()?)
            }
            _ => triple::parse(name).ok_or_else(|| {
                let way_out = "give a triple or <system>-<architecture>, as `downhaul targets` lists them";
                unknown(Error::usage(problem!("unknown target `{name}`", "{way_out}")))
            })?,
        };
        let target = Self::new(system, arch)?;
        env.map_or(Ok(target), |env| target.with_env(env))
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { system, arch, env } = self;
        let is_default = self.envs().first() == Some(env);
        f.pad(&if is_default { format!("{system}-{arch}") } else { format!("{system}-{arch}-{env}") })
    }
}
