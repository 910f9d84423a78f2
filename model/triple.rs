//! Targets as LLVM, GCC and Rust spell them.

use target_lexicon::{Aarch64Architecture, Architecture, Environment, OperatingSystem, Triple};

use super::error::{Error, problem};
use super::target::{Arch, Env, System};

/// The parts of a triple, if downhaul has a name for each. A triple may leave the C runtime unsaid.
pub fn parse(name: &str) -> Option<(System, Arch, Option<Env>)> {
    let (arch, rest) = name.split_once('-')?;
    // target-lexicon knows neither SPIR-V nor ARM64EC, nor every spelling of a system and its version.
    if arch.starts_with("spirv") {
        let system = if rest.contains("vulkan") { System::Vulkan } else { System::Opencl };
        return Some((system, Arch::Spirv, None));
    }
    let respelled = rest.replace("mingw32", "windows-gnu").replace("macosx", "darwin").replace("macos", "darwin");
    let has_version = respelled.contains("darwin") || respelled.contains("msvc");
    let rest = respelled.trim_end_matches(|c: char| has_version && (c.is_ascii_digit() || c == '.'));
    let is_ec = arch == "arm64ec";
    let triple: Triple =
        format!("{}-{rest}", arch.replace("arm64ec", "aarch64").replace("wasm32v1", "wasm32")).parse().ok()?;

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
        // target-lexicon parses an unknown system's name as a vendor, which must not make the triple freestanding.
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

/// An "unsupported" error for a name that is not in the catalog, but does name a real processor or system.
pub fn unsupported(name: &str) -> Option<Error> {
    let is_other_arch = |word: &str| {
        let is_real = word.parse().is_ok_and(|arch: Architecture| arch != Architecture::Unknown);
        is_real && parse(&format!("{word}-unknown-none")).is_none()
    };
    let is_real_system = name.parse().is_ok_and(|triple: Triple| triple.operating_system != OperatingSystem::Unknown);
    (is_real_system || name.split('-').take(2).any(is_other_arch)).then(|| {
        Error::unsupported(problem!("the target `{name}` is not supported", "`downhaul targets` lists those that are"))
    })
}

#[cfg(test)]
mod tests {
    use crate::model::target::Target;
    use crate::model::testing::assert_refused;

    #[test]
    fn triples_name_the_catalogs_targets() {
        for (triple, name) in [
            ("x86_64-unknown-linux-gnu", "linux-x86_64-gnu"),
            ("x86_64-linux-gnu", "linux-x86_64-gnu"),
            ("x86_64-redhat-linux", "linux-x86_64-gnu"),
            ("x86_64-unknown-linux-none", "linux-x86_64"),
            ("aarch64-alpine-linux-musl", "linux-aarch64-musl"),
            ("riscv64gc-unknown-linux-gnu", "linux-riscv64-gnu"),
            ("x86_64-apple-darwin", "darwin-x86_64"),
            ("arm64-apple-darwin23.4.0", "darwin-aarch64"),
            ("arm64-apple-macos13.0", "darwin-aarch64"),
            ("x86_64-apple-macosx10.15.0", "darwin-x86_64"),
            ("x86_64-pc-windows-msvc", "windows-x86_64"),
            ("x86_64-pc-windows-msvc19.33.0", "windows-x86_64"),
            ("x86_64-w64-mingw32", "windows-x86_64-gnu"),
            ("aarch64-pc-windows-gnullvm", "windows-aarch64-gnu"),
            ("arm64ec-pc-windows-msvc", "windows-arm64ec"),
            ("x86_64-unknown-uefi", "uefi-x86_64"),
            ("x86_64-unknown-none", "freestanding-x86_64"),
            ("aarch64-none-elf", "freestanding-aarch64"),
            ("aarch64-unknown-none-softfloat", "freestanding-aarch64"),
            ("riscv64-unknown-elf", "freestanding-riscv64"),
            ("riscv32imac-unknown-none-elf", "freestanding-riscv32"),
            ("wasm32-unknown-unknown", "freestanding-wasm32"),
            ("wasm32v1-none", "freestanding-wasm32"),
            ("wasm32-wasip1", "wasi-wasm32"),
            ("wasm32-wasip1-threads", "wasi-wasm32"),
            ("spirv-unknown-vulkan1.3", "vulkan-spirv"),
            ("spirv64-unknown-unknown", "opencl-spirv"),
        ] {
            assert_eq!(
                triple.parse::<Target>().map(|target| target.to_string()).ok().as_deref(),
                Some(name),
                "{triple}"
            );
        }
    }

    #[test]
    fn every_target_parses_from_its_own_name() {
        for target in
            Target::all().flat_map(|target| target.envs().iter().map(move |&env| target.with_env(env).unwrap()))
        {
            assert_eq!(target.to_string().parse::<Target>().unwrap(), target);
        }
    }

    #[test]
    fn other_targets_are_refused_by_name() {
        for name in ["", "linux", "wasm32", "x86_64-plan9", "plan9-x86_64"] {
            assert_refused(name.parse::<Target>(), 1, &[name, "downhaul targets"]);
        }
        let real =
            "wasm64 wasi-wasm64 wasm64-unknown-unknown i686-linux-gnu x86_64-linux-gnux32 x86_64-unknown-freebsd";
        for name in real.split(' ') {
            assert_refused(name.parse::<Target>(), 2, &[name, "downhaul targets"]);
        }
        assert_refused("linux-vax".parse::<Target>(), 1, &["vax", "x86_64"]);
        assert_refused("darwin-riscv64".parse::<Target>(), 1, &["riscv64", "x86_64 or aarch64"]);
        assert_refused("linux-x86_64-msvc".parse::<Target>(), 1, &["msvc", "none, gnu or musl"]);
    }
}
