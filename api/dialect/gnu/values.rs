//! The options whose values have a grammar of their own.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::{State, help};
use crate::api::dialect::table::Value;
use crate::dwarf::compress::Compression;
use crate::files::Store;
use crate::lowering::plan::BuildId;
use crate::lowering::plan::elf::Defsym;
use crate::lowering::plan::severity::Severity::{Fail, Ignore};
use crate::model::error::{Error, Result, problem};
use crate::model::limits::MAX_ALIGNMENT;
use crate::model::target::{Arch, Env, System, Target};
use crate::model::text::{c_number, hex_number};

pub const USE_LAYOUT: &str = "place sections with `downhaul link --layout`";

pub const EMULATIONS: &[(&str, Target)] = &[
    ("elf_x86_64", linux(Arch::X86_64)),
    ("aarch64linux", linux(Arch::Aarch64)),
    ("aarch64elf", linux(Arch::Aarch64)),
    ("elf64lriscv", linux(Arch::Riscv64)),
    ("elf64lriscv_lp64", linux(Arch::Riscv64)),
    ("elf64lriscv_lp64f", linux(Arch::Riscv64)),
    ("elf32lriscv", RISCV32),
    ("elf32lriscv_ilp32", RISCV32),
    ("elf32lriscv_ilp32f", RISCV32),
];

/// The prefixes of the emulations that compilers ask for on other processors and ABIs.
const UNSUPPORTED_EMULATIONS: &str = "elf_i386 elf32_x86_64 armelf aarch64linuxb aarch64elfb elf32ppc elf64ppc \
    elf64lppc elf64_s390 elf64_sparc elf64loongarch elf32ltsmip elf32btsmip elf64ltsmip elf64btsmip";

const RISCV32: Target = Target { system: System::Freestanding, arch: Arch::Riscv32, env: Env::None };

const fn linux(arch: Arch) -> Target {
    Target { system: System::Linux, arch, env: Env::Gnu }
}

pub fn emulation(state: &mut State, value: Value<'_>) -> Result<()> {
    if matches!(value.text, "i386pe" | "thumb2pe") {
        return Err(value.unsupported("use i386pep or arm64pe"));
    } else if UNSUPPORTED_EMULATIONS.split(' ').any(|start| value.text.starts_with(start)) {
        return Err(value.unsupported("-V lists the emulations that are supported"));
    }
    state.plan.target = value.choose(EMULATIONS)?;
    state.plan.infer_target = false;
    Ok(())
}

/// Accepts any ELF format's name. The name is not needed, since each input is checked against the target anyway.
pub fn elf_format(_: &mut State, value: Value<'_>) -> Result<()> {
    let is_elf = value.text.starts_with("elf") || value.text == "default";
    if is_elf { Ok(()) } else { Err(value.unsupported("use objcopy")) }
}

pub fn input_format(state: &mut State, value: Value<'_>) -> Result<()> {
    state.mode.raw = value.text == "binary";
    if state.mode.raw { Ok(()) } else { elf_format(state, value) }
}

/// Parses `--package-metadata`. `%XX` and names such as `%[comma]` are escapes, which get JSON past shells and `-Wl,`.
pub fn package(state: &mut State, value: Value<'_>) -> Result<()> {
    let names =
        [("%[comma]", "%2c"), ("%[lbrace]", "%7b"), ("%[quot]", "%22"), ("%[rbrace]", "%7d"), ("%[space]", "%20")];
    let text = names.iter().fold(value.text.to_owned(), |text, (name, code)| text.replace(name, code));
    let (mut rest, mut json) = (text.as_bytes(), Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        let mut escaped = [0];
        if byte == b'%' && rest.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut escaped).is_ok()) {
            rest = &rest[2..];
            json.extend(escaped);
        } else {
            json.push(byte);
        }
    }
    if !json.is_empty() {
        serde_json::from_slice::<serde_json::Value>(&json)
            .map_err(|error| value.wrong(format!("expected JSON: {error}")))?;
    }
    state.plan.elf.package = Some(json).filter(|json| !json.is_empty());
    Ok(())
}

pub fn pop_state(state: &mut State, _: Value<'_>) -> Result<()> {
    state.mode = state.pushed.pop().ok_or_else(|| Error::usage("--pop-state has no --push-state before it"))?;
    Ok(())
}

pub fn verbose(state: &mut State, _: Value<'_>) -> Result<()> {
    state.invocation.banner = help::VERSION.into();
    state.plan.listings.inputs = true;
    Ok(())
}

/// A count of 0 means one thread for each processor.
pub fn threads(state: &mut State, value: Value<'_>) -> Result<()> {
    state.invocation.threads = NonZeroUsize::new(value.parse()?);
    Ok(())
}

/// Only `none` makes a difference: the other styles name a language, which a mangled name shows anyway.
pub fn demangle(state: &mut State, value: Value<'_>) -> Result<()> {
    value.only(&["auto", "gnu-v3", "rust", "none"])?;
    state.plan.wording.demangle = value.text != "none";
    Ok(())
}

/// `-R` is `--just-symbols` for a file, and else `-rpath`.
pub fn rpath_or_symbols(state: &mut State, path: PathBuf) -> Result<()> {
    if Store::default().exists(&path) {
        let path = path.display();
        return Err(Error::unsupported(problem!("-R {path} is not supported", "name a folder, or use --defsym")));
    }
    state.plan.rpaths.push(path.into());
    Ok(())
}

pub fn hash_style(state: &mut State, value: Value<'_>) -> Result<()> {
    let elf = &mut state.plan.elf;
    (elf.gnu_hash, elf.sysv_hash) =
        value.choose(&[("gnu", (true, false)), ("sysv", (false, true)), ("both", (true, true))])?;
    Ok(())
}

pub fn pack_dyn_relocs(state: &mut State, value: Value<'_>) -> Result<()> {
    value.only(&["none", "relr"])?;
    state.plan.elf.pack_relative_relocs = value.text == "relr";
    Ok(())
}

pub fn compression(state: &mut State, value: Value<'_>) -> Result<()> {
    state.plan.compression = match value.text {
        "zlib-gabi" => Compression::Zlib,
        "zlib-gnu" => return Err(value.unsupported("use zlib")),
        _ => value.parse()?,
    };
    Ok(())
}

pub fn unresolved_symbols(state: &mut State, value: Value<'_>) -> Result<()> {
    let (in_objects, in_libraries) = value.choose(&[
        ("report-all", (Fail, Fail)),
        ("ignore-all", (Ignore, Ignore)),
        ("ignore-in-object-files", (Ignore, Fail)),
        ("ignore-in-shared-libs", (Fail, Ignore)),
    ])?;
    state.plan.unresolved = Some(in_objects);
    state.plan.elf.undefined_in_libraries = Some(in_libraries);
    Ok(())
}

/// A `--build-id` style picks only the hash's length. Even `uuid` is a hash, so that links are reproducible.
pub fn build_id(value: Value<'_>) -> Result<BuildId> {
    let Some(digits) = value.text.strip_prefix("0x").or(value.text.strip_prefix("0X")) else {
        let styles = [("none", 0), ("fast", 8), ("md5", 16), ("uuid", 16), ("sha1", 20), ("tree", 20), ("sha256", 32)];
        return value.choose(&styles).map(|length| if length == 0 { BuildId::None } else { BuildId::Hash(length) });
    };
    let bytes = hex::decode(digits.replace(['-', ':'], "")).ok().filter(|bytes| !bytes.is_empty());
    bytes.map(BuildId::Given).ok_or_else(|| value.wrong("expected pairs of hexadecimal digits"))
}

pub fn page(value: Value<'_>) -> Result<u64> {
    let size = Some(value.number()?).filter(|size| size.is_power_of_two() && *size <= MAX_ALIGNMENT);
    size.ok_or_else(|| value.wrong(format!("expected a power of two, up to the limit of {MAX_ALIGNMENT:#x}")))
}

/// An address is hexadecimal even without `0x`.
pub fn address(value: Value<'_>) -> Result<u64> {
    hex_number(value.text).ok_or_else(|| value.wrong("expected a hexadecimal address"))
}

pub fn start(state: &mut State, section: &str, value: Value<'_>) -> Result<()> {
    address(value).map(|address| state.plan.elf.section_starts.push((section.into(), address)))
}

pub fn section_start(state: &mut State, value: Value<'_>) -> Result<()> {
    let start = value.text.rsplit_once('=').and_then(|(section, address)| Some((section.into(), hex_number(address)?)));
    state.plan.elf.section_starts.push(start.ok_or_else(|| value.wrong("expected SECTION=ADDRESS, in hexadecimal"))?);
    Ok(())
}

/// If a section is given several start addresses, keeps the last.
pub fn keep_last_starts(starts: &mut Vec<(String, u64)>) {
    *starts = starts.drain(..).collect::<IndexMap<_, _>>().into_iter().collect();
}

/// Parses `--defsym NAME=VALUE`, where VALUE is a sum of numbers and at most one symbol.
pub fn defsym(value: Value<'_>) -> Result<Defsym> {
    let wrong = || value.wrong("expected NAME=VALUE, where the value is a sum of numbers and at most one symbol");
    let parts = value.text.split_once('=').map(|(name, sum)| (name.trim(), sum.trim()));
    let (name, sum) = parts.filter(|(name, _)| !name.is_empty()).ok_or_else(wrong)?;
    let mut defsym = Defsym { name: name.into(), base: None, offset: 0 };
    let terms = sum.replace('-', "+-");
    for term in terms.strip_prefix('+').unwrap_or(&terms).split('+') {
        let (negative, term) = term.strip_prefix('-').map_or((false, term.trim()), |term| (true, term.trim()));
        let is_word = term.chars().all(|c| c.is_alphanumeric() || "_.$@".contains(c));
        if let Some(number) = scaled(term) {
            defsym.offset = defsym.offset.wrapping_add(if negative { number.wrapping_neg() } else { number });
        } else if is_word && term.chars().next().is_none_or(|first| first.is_ascii_digit()) {
            return Err(wrong());
        } else if !is_word || negative || defsym.base.replace(term.into()).is_some() {
            return Err(value.unsupported("use a sum of numbers and at most one symbol"));
        }
    }
    Ok(defsym)
}

/// A number, which may end in `K` or `M`.
fn scaled(term: &str) -> Option<u64> {
    let by = |suffix: [char; 2], scale| c_number(term.strip_suffix(suffix)?)?.checked_mul(scale);
    c_number(term).or_else(|| by(['K', 'k'], 1 << 10)).or_else(|| by(['M', 'm'], 1 << 20))
}
