//! An instruction set, as a ceiling on what a link's inputs may need.

pub mod riscv;

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use super::error::{Error, Result, problem};
use super::target::Arch;
use super::words::choices;

/// A processor that has all the names on the left of a pair has those on the right too.
type Implications = &'static [(&'static str, &'static str)];

const X86_LEVELS: &str = "x86-64 x86-64-v2 x86-64-v3 x86-64-v4";
const X86_V2: &str = "x86-64 cx16 sahf popcnt sse3 ssse3 sse4.1 sse4.2";
const X86_V3: &str = "x86-64-v2 avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave";
const X86_V4: &str = "x86-64-v3 avx512f avx512bw avx512cd avx512dq avx512vl";
const X86: Implications = &[
    ("x86-64-v2", X86_V2),
    (X86_V2, "x86-64-v2"),
    ("x86-64-v3", X86_V3),
    (X86_V3, "x86-64-v3"),
    ("x86-64-v4", X86_V4),
    (X86_V4, "x86-64-v4"),
];

const ARM_LEVELS: &str = "\
    armv8-a armv8.1-a armv8.2-a armv8.3-a armv8.4-a armv8.5-a armv8.6-a armv8.7-a armv8.8-a armv8.9-a \
    armv9-a armv9.1-a armv9.2-a armv9.3-a armv9.4-a armv9.5-a armv9.6-a";
const ARM: Implications = &[("armv8.3-a", "pauth"), ("armv8.5-a", "bti"), ("armv9.4-a", "gcs")];

const RISCV: Implications = &[
    ("g", "i m a f d zicsr zifencei"),
    ("i", "e"),
    ("m", "zmmul"),
    ("a", "zaamo zalrsc"),
    ("zaamo zalrsc", "a"),
    ("q", "d"),
    ("d", "f"),
    ("f", "zicsr"),
    ("c", "zca"),
    ("c d", "zcd"),
    ("c f", "zcf"),
    ("zca", "c"),
    ("zce", "zcb zcmp zcmt"),
    ("zcb", "zca"),
    ("zcmp", "zca"),
    ("zcmt", "zca zicsr"),
    ("b", "zba zbb zbs"),
    ("zba zbb zbs", "b"),
    ("zfh", "zfhmin"),
    ("zfhmin", "f"),
    ("zdinx", "zfinx"),
    ("zfinx", "zicsr"),
    ("zicntr", "zicsr"),
    ("zihpm", "zicsr"),
    ("zk", "zkn zkr zkt"),
    ("zkn", "zbkb zbkc zbkx zkne zknd zknh"),
    ("zks", "zbkb zbkc zbkx zksed zksh"),
    ("v", "zve64d zvl128b"),
    ("zve64d", "d zve64f"),
    ("zve64f", "zve32f zve64x"),
    ("zve64x", "zve32x zvl64b"),
    ("zve32f", "f zve32x"),
    ("zve32x", "zicsr zvl32b"),
    ("zvl1024b", "zvl512b"),
    ("zvl512b", "zvl256b"),
    ("zvl256b", "zvl128b"),
    ("zvl128b", "zvl64b"),
    ("zvl64b", "zvl32b"),
    ("zvbb", "zvkb"),
    ("zvkn", "zvkned zvknhb zvkb zvkt"),
    ("zvks", "zvksed zvksh zvkb zvkt"),
];

#[derive(Clone, Debug)]
pub struct Isa {
    spelling: String,
    /// Its levels and extensions, with all that they imply.
    names: BTreeSet<String>,
}

impl Isa {
    /// `isa` is by default the architecture's usual one. Either may list more extensions after `+` or `,`.
    pub fn new(arch: Arch, isa: Option<&str>, extensions: &[String]) -> Result<Self> {
        let (levels, implications) = match arch {
            Arch::X86_64 => (X86_LEVELS, X86),
            Arch::Aarch64 | Arch::Arm64ec => (ARM_LEVELS, ARM),
            Arch::Riscv64 => ("rv64gc rv64imac", RISCV),
            Arch::Riscv32 => ("rv32gc rv32imac", RISCV),
            Arch::Wasm32 | Arch::Spirv => {
                return Err(Error::usage(problem!("{arch} has no choice of ISA", "leave out --isa and --ext")));
            }
        };
        let levels: Vec<_> = levels.split(' ').collect();
        let stated = [isa.unwrap_or(levels[0])].into_iter().chain(extensions.iter().map(String::as_str));
        let stated = stated.collect::<Vec<_>>().join("+").to_lowercase();
        let words: Vec<_> = stated.split(['+', ',']).map(str::trim).filter(|word| !word.is_empty()).collect();
        let (&base, extensions) = words.split_first().unwrap_or((&"", &[]));
        let is_riscv = implications == RISCV;
        let names: Option<BTreeSet<_>> = if is_riscv {
            riscv::parse(base).filter(|it| it.0 == arch).map(|it| it.1.into_iter().map(|it| it.name).collect())
        } else {
            levels.iter().position(|&it| it == base).map(|at| levels[..=at].iter().map(|&it| it.into()).collect())
        };
        let way_out = format!("{} {}", if is_riscv { "use one such as" } else { "use" }, choices(levels));
        let mut names = names.ok_or_else(|| Error::usage(problem!("{arch} has no ISA {base}", "{way_out}")))?;
        let is_word = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        let is_name = if is_riscv { riscv::is_name } else { is_word };
        if let Some(wrong) = extensions.iter().find(|name| !is_name(name)) {
            let problem = problem!("{arch} has no extension {wrong}", "name it as a compiler's -march does");
            return Err(Error::usage(problem));
        }
        names.extend(extensions.iter().map(|&name| name.into()));
        let adds = |names: &BTreeSet<String>, (given, implied): &(&str, &str)| {
            given.split(' ').all(|name| names.contains(name)) && !implied.split(' ').all(|name| names.contains(name))
        };
        while let Some((_, implied)) = implications.iter().find(|implication| adds(&names, implication)) {
            names.extend(implied.split(' ').map(String::from));
        }
        Ok(Self { spelling: words.join("+"), names })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

impl Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}
