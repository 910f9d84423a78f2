//! The options whose values have a grammar of their own.

use object::pe::{self, DllFlags, FileFlags};

use super::State;
use crate::api::dialect::table::Value;
use crate::codeview::pdb::container::write::PAGE_SIZES;
use crate::exports::pe::syntax;
use crate::lowering::plan::pe::{Guard, ManifestHome, Padding};
use crate::lowering::plan::pe_syntax::{Parsed, image_base};
use crate::lowering::plan::severity::Severity;
use crate::lowering::plan::size::{Icf, OrderSyntax};
use crate::lowering::plan::{BuildId, Strip};
use crate::model::error::Result;
use crate::model::target::Arch;
use crate::model::words::choices;

pub fn parsed<T>(value: Value<'_>, parse: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
    parse(value.text).map_err(|problem| value.wrong(problem))
}

/// Looks the value up in `words`, ignoring case.
pub fn word<T: Copy>(value: Value<'_>, words: &[(&str, T)]) -> Result<T> {
    lookup(value, value.text, words)
}

fn lookup<T: Copy>(value: Value<'_>, text: &str, words: &[(&str, T)]) -> Result<T> {
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, meaning)| meaning);
    let known = words.iter().map(|(word, _)| word).filter(|word| !word.is_empty());
    found.ok_or_else(|| value.wrong(format!("expected {}", choices(known))))
}

/// Looks each comma-separated part of the value up in `words`, ignoring case.
fn each_word<T: Copy>(value: Value<'_>, words: &[(&str, T)]) -> Result<Vec<T>> {
    value.text.split(',').map(|text| lookup(value, text, words)).collect()
}

pub fn is_on(value: Value<'_>) -> Result<bool> {
    word(value, &[("", true), ("yes", true), ("no", false)])
}

pub fn build_id(value: Value<'_>) -> Result<BuildId> {
    Ok(if is_on(value)? { BuildId::Hash(16) } else { BuildId::None })
}

pub fn dll_flag(state: &mut State, value: Value<'_>, flag: DllFlags) -> Result<()> {
    is_on(value).map(|on| state.plan.pe.header.set_dll_flag(flag, on))
}

/// For options such as `/ALLOWBIND`, whose header flag (`NO_BIND`) has the opposite sense.
pub fn allow(state: &mut State, value: Value<'_>, flag: DllFlags) -> Result<()> {
    is_on(value).map(|on| state.plan.pe.header.set_dll_flag(flag, !on))
}

pub fn file_flag(state: &mut State, value: Value<'_>, flag: FileFlags) -> Result<()> {
    is_on(value).map(|on| state.plan.pe.header.set_file_flag(flag, on))
}

pub fn swap_run(state: &mut State, value: Value<'_>) -> Result<()> {
    let flags = [("cd", pe::IMAGE_FILE_REMOVABLE_RUN_FROM_SWAP), ("net", pe::IMAGE_FILE_NET_RUN_FROM_SWAP)];
    each_word(value, &flags)?.into_iter().for_each(|flag| state.plan.pe.header.set_file_flag(flag, true));
    Ok(())
}

pub fn machine(state: &mut State, value: Value<'_>) -> Result<()> {
    let built = [("x64", Arch::X86_64), ("amd64", Arch::X86_64), ("arm64", Arch::Aarch64)];
    let is_known = ["x86", "i386", "arm", "arm64ec", "arm64x"].contains(&&*value.text.to_ascii_lowercase());
    state.plan.target.arch =
        word(value, &built).map_err(|it| if is_known { value.unsupported("use x64 or arm64") } else { it })?;
    state.plan.infer_target = false;
    Ok(())
}

pub fn no_default_library(state: &mut State, value: Value<'_>) -> Result<()> {
    match value.text {
        "" => state.plan.pe.no_default_libraries = true,
        name => state.plan.pe.excluded_libraries.push(name.into()),
    }
    Ok(())
}

pub fn whole_archive(state: &mut State, value: Value<'_>) -> Result<()> {
    match value.text {
        "" => state.all_whole = true,
        name => state.whole_archives.push(name.into()),
    }
    Ok(())
}

/// Parses `/DEBUG`.
/// The kinds that ask for a PDB keep DWARF but add no symbol table, since rustc passes `/DEBUG` even when optimising.
pub fn debug(state: &mut State, value: Value<'_>) -> Result<()> {
    // Each word's meaning is [keep DWARF, write a symbol table, want a PDB].
    let (pdb, dwarf) = ([true, false, true], [true, true, false]);
    let words = [("full", pdb), ("fastlink", pdb), ("ghash", pdb), ("noghash", pdb), ("dwarf", dwarf)];
    let words =
        [&words[..], &[("symtab", [false, true, false]), ("nodwarf", [false; 3]), ("none", [false; 3])]].concat();
    let meanings = each_word(value, &words)?;
    let [dwarf, symbols, pdb] = [0, 1, 2].map(|index| meanings.iter().any(|meaning| meaning[index]));
    let dwarf = dwarf && !value.text.split(',').any(|word| word.eq_ignore_ascii_case("nodwarf"));
    state.plan.strip = match (dwarf, symbols) {
        (true, _) => Strip::Nothing,
        (false, true) => Strip::Debug,
        (false, false) => Strip::All,
    };
    (state.plan.pe.no_symbols, state.plan.pe.pdb.is_wanted) = (!symbols, pdb);
    Ok(())
}

pub fn pdb_page_size(state: &mut State, value: Value<'_>) -> Result<()> {
    let size = value.number()?;
    let size = PAGE_SIZES.into_iter().find(|&known| u64::from(known) == size);
    state.plan.pe.pdb.page_size = size.ok_or_else(|| value.wrong("it must be 4096, 8192, 16384 or 32768"))?;
    Ok(())
}

pub fn optimise(state: &mut State, value: Value<'_>) -> Result<()> {
    for word in value.text.to_ascii_lowercase().split(',') {
        match word.split('=').next().unwrap_or_default() {
            "ref" | "noref" => state.gc_sections = Some(word == "ref"),
            "icf" => state.icf = Some(Icf::All),
            "safeicf" => state.icf = Some(Icf::Safe),
            "noicf" => state.icf = Some(Icf::None),
            "lbr" | "nolbr" => {}
            word if word.starts_with("lld") || word.starts_with("nolld") => {}
            _ => return Err(value.wrong("expected ref, noref, icf, safeicf, noicf, lbr or nolbr")),
        }
    }
    Ok(())
}

pub fn order(state: &mut State, value: Value<'_>) -> Result<()> {
    let path = value.text.strip_prefix('@').ok_or_else(|| value.wrong("expected @FILE"))?;
    state.plan.size.order_files = vec![(path.into(), OrderSyntax::LinkExe)];
    Ok(())
}

pub fn guard(state: &mut State, value: Value<'_>) -> Result<()> {
    type Change = fn(Guard) -> Guard;
    let words: [(&str, Change); 6] = [
        ("no", |_| Guard::default()),
        ("cf", |guard| Guard { calls: true, long_jumps: true, ..guard }),
        ("longjmp", |guard| Guard { calls: true, long_jumps: true, ..guard }),
        ("nolongjmp", |guard| Guard { calls: true, long_jumps: false, ..guard }),
        ("ehcont", |guard| Guard { calls: true, continuations: true, ..guard }),
        ("noehcont", |guard| Guard { continuations: false, ..guard }),
    ];
    state.plan.pe.guard =
        each_word(value, &words)?.into_iter().fold(state.plan.pe.guard, |guard, change| change(guard));
    Ok(())
}

pub fn export(state: &mut State, value: Value<'_>) -> Result<()> {
    let (export, kind) = syntax::parse(value.text).map_err(|problem| value.wrong(problem))?;
    state.plan.pe.note_export(&export, kind);
    state.plan.exports.push(export);
    Ok(())
}

pub fn force(state: &mut State, value: Value<'_>) -> Result<()> {
    let [multiple, unresolved] =
        word(value, &[("", [true; 2]), ("multiple", [true, false]), ("unresolved", [false, true])])?;
    state.plan.allow_multiple_definition |= multiple;
    state.plan.unresolved = state.plan.unresolved.or(unresolved.then_some(Severity::Warn));
    Ok(())
}

/// `ADDRESS[,SIZE]`
pub fn base(state: &mut State, value: Value<'_>) -> Result<()> {
    let (base, size) = value.text.split_once(',').map_or((value.text, None), |(base, size)| (base, Some(size)));
    state.plan.pe.header.image_base = Some(parsed(value, |_| image_base(base))?);
    state.plan.pe.header.expected_size = size.map(|size| value.part(size).number()).transpose()?;
    Ok(())
}

/// `/DELAY:NOBIND` changes nothing, since no image is ever bound.
pub fn delay(state: &mut State, value: Value<'_>) -> Result<()> {
    word(value, &[("nobind", false), ("unload", true)]).map(|unload| state.plan.pe.delay_unload |= unload)
}

pub fn function_padding(state: &mut State, value: Value<'_>) -> Result<()> {
    let bytes = || u16::try_from(value.number()?).map_err(|_| value.wrong("expected a number up to 65535"));
    state.plan.pe.function_padding =
        Some(if value.text.is_empty() { Padding::Usual } else { Padding::Bytes(bytes()?) });
    Ok(())
}

pub fn dependent_load_flags(state: &mut State, value: Value<'_>) -> Result<()> {
    let flags = u16::try_from(value.number()?).map_err(|_| value.wrong("expected a number up to 0xffff"))?;
    state.plan.pe.header.dependent_load_flags = Some(flags).filter(|&flags| flags != 0);
    Ok(())
}

/// `NO`, `EMBED[,ID=N]` or nothing.
pub fn manifest(state: &mut State, value: Value<'_>) -> Result<()> {
    let text = value.text.to_ascii_lowercase();
    state.plan.pe.manifest.home = match (&*text, text.strip_prefix("embed,id=").and_then(|id| id.parse().ok())) {
        ("", _) => ManifestHome::Beside,
        ("no", _) => ManifestHome::Nowhere,
        ("embed", id) | (_, id @ Some(_)) => ManifestHome::Embedded(id),
        _ => return Err(value.wrong("expected no, embed or embed,id=NUMBER")),
    };
    Ok(())
}

/// `NO`, or `level='...'` and `uiAccess='...'`.
pub fn privileges(state: &mut State, value: Value<'_>) -> Result<()> {
    if value.text.eq_ignore_ascii_case("no") {
        state.plan.pe.manifest.privileges = Some(String::new());
        return Ok(());
    }
    let (mut level, mut access) = ("asInvoker", "false");
    for attribute in value.text.split_whitespace() {
        let (key, text) = attribute.split_once('=').unwrap_or_default();
        match (&*key.to_ascii_lowercase(), text.trim_matches(['\'', '"'])) {
            ("level", text @ ("asInvoker" | "highestAvailable" | "requireAdministrator")) => level = text,
            ("uiaccess", text @ ("true" | "false")) => access = text,
            _ => return Err(value.wrong("expected no, or level='LEVEL' and uiAccess='true' or 'false'")),
        }
    }
    // Project files always pass the defaults, so those count as unset and an input's `/MANIFESTUAC` can override them.
    let is_usual = (level, access) == ("asInvoker", "false");
    state.plan.pe.manifest.privileges = (!is_usual).then(|| format!("level='{level}' uiAccess='{access}'"));
    Ok(())
}

pub fn map(state: &mut State, value: Value<'_>) -> Result<()> {
    (state.has_map, state.plan.map) = (true, Some(value.text).filter(|path| !path.is_empty()).map(Into::into));
    Ok(())
}

pub fn verbose(state: &mut State, value: Value<'_>) -> Result<()> {
    let listings = &mut state.plan.listings;
    *if value.text.eq_ignore_ascii_case("ref") { &mut listings.gc_sections } else { &mut listings.inputs } = true;
    Ok(())
}
