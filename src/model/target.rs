//! What a link is for.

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
}

/// A system, an architecture and a C runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub(crate) system: System,
    pub(crate) arch: Arch,
    pub(crate) env: Env,
}
