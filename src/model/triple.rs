//! Targets as LLVM, GCC and Rust spell them.

use target_lexicon::{Aarch64Architecture, Architecture, Environment, OperatingSystem, Triple};

use super::target::{Arch, Env, System};

/// The parts of a triple, if downhaul has a name for each. A triple may leave the C runtime unsaid.
pub fn parse(name: &str) -> Option<(System, Arch, Option<Env>)> {
    let (arch, rest) = name.split_once('-')?;
    // target-lexicon knows neither SPIR-V nor ARM64EC, nor the older names of two systems.
    if arch.starts_with("spirv") {
        let system = if rest.contains("vulkan") { System::Vulkan } else { System::Opencl };
        return Some((system, Arch::Spirv, None));
    }
    let rest = rest.replace("mingw32", "windows-gnu").replace("macosx", "macos").replace("macos", "darwin");
    let rest =
        if rest.contains("darwin") { rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') } else { &rest };
    let is_ec = arch == "arm64ec";
    let triple: Triple = format!("{}-{rest}", if is_ec { "aarch64" } else { arch }).parse().ok()?;

    let arch = match triple.architecture {
        _ if is_ec => Arch::Arm64ec,
        Architecture::X86_64 | Architecture::X86_64h => Arch::X86_64,
        Architecture::Aarch64(Aarch64Architecture::Aarch64) => Arch::Aarch64,
        Architecture::Riscv64(_) => Arch::Riscv64,
        Architecture::Riscv32(_) => Arch::Riscv32,
        Architecture::Wasm32 => Arch::Wasm32,
        _ => return None,
    };
    let system = match triple.operating_system {
        OperatingSystem::Linux => System::Linux,
        OperatingSystem::Darwin(_) => System::Darwin,
        OperatingSystem::Windows => System::Windows,
        OperatingSystem::Uefi => System::Uefi,
        OperatingSystem::Wasi | OperatingSystem::WasiP1 | OperatingSystem::WasiP2 => System::Wasi,
        OperatingSystem::None_ => System::Freestanding,
        // Any word passes for a vendor, so a system that nobody knows must not pass for none.
        OperatingSystem::Unknown if rest.ends_with("unknown") || rest.ends_with("elf") => System::Freestanding,
        _ => return None,
    };
    let env = match triple.environment {
        Environment::Gnu | Environment::GnuLlvm => Some(Env::Gnu),
        Environment::Unknown if system == System::Linux => Some(Env::Gnu),
        Environment::Musl => Some(Env::Musl),
        Environment::Msvc => Some(Env::Msvc),
        Environment::Unknown | Environment::None | Environment::Softfloat | Environment::Threads => None,
        _ => return None,
    };
    Some((system, arch, env))
}
