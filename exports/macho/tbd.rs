//! Text stubs, which stand in for libraries in an SDK: YAML up to version 4, and JSON in version 5.

use std::borrow::Cow;
use std::fmt::Write;

use object::macho::Version;
use serde_json::Value;

use super::yaml::{self, Node, quoted};
use super::{Identity, Interface, Nature, parse_version, spelled, version_text};
use crate::model::error::{Error, Result, problem};
use crate::model::names::text;
use crate::model::target::Arch;
use crate::model::text::{decode, to_utf8};

const USUAL_VERSION: Version = Version(1 << 16);
const UNKNOWN_VERSION: &str = "it is no text stub of a version from 1 to 5";

pub fn is_stub(bytes: &[u8]) -> bool {
    let text = to_utf8(bytes);
    let bytes = text.trim_ascii_start();
    // A JSON stub has either its version first or its keys sorted, so its first key is one of three.
    let first_key = bytes.strip_prefix(b"{").map_or(&[][..], <[u8]>::trim_ascii_start);
    let keys = [r#""tapi_tbd_version""#, r#""main_library""#, r#""libraries""#];
    bytes.starts_with(b"---") || keys.iter().any(|key| first_key.starts_with(key.as_bytes()))
}

/// Returns the stub's main library, followed by the re-exported libraries that the stub inlines.
pub fn parse(bytes: &[u8], file: &str, arch: Arch) -> Result<Vec<Interface>> {
    let text = decode(bytes);
    let libraries = if text.trim_start().starts_with('{') { json(&text, arch) } else { yaml(&text, arch) };
    let libraries = libraries.map_err(|problem| Error::input(file, problem!("{problem}", "get the stub again")))?;
    match libraries.first() {
        Some((_, true)) => Ok(libraries.into_iter().map(|(interface, _)| interface).collect()),
        _ => Err(Error::input(file, problem!("it describes no library for macOS on {arch}", "use another SDK"))),
    }
}

/// The architecture names in a stub that can serve `arch`, best first. Recent SDKs list only arm64e.
fn arch_names(arch: Arch) -> impl Iterator<Item = &'static str> {
    const NAMES: [(Arch, &str); 3] = [(Arch::X86_64, "x86_64"), (Arch::Aarch64, "arm64"), (Arch::Aarch64, "arm64e")];
    NAMES.into_iter().filter(move |row| row.0 == arch).map(|(_, name)| name)
}

/// Picks the best macOS target for `arch` among a library's `targets`. The rest are ignored, even unknown ones.
fn choose<'t>(targets: impl Iterator<Item = &'t str> + Clone, arch: Arch) -> Option<&'t str> {
    let is_for = |target: &str, name: &str| matches!(target.strip_prefix(name), Some("" | "-macos"));
    arch_names(arch).find_map(|name| targets.clone().find(|target| is_for(target, name)))
}

fn identity(name: Option<&str>, current: Option<&str>, compatibility: Option<&str>) -> Result<Identity, String> {
    let version = |text: Option<&str>| {
        text.map_or(Ok(USUAL_VERSION), |text| parse_version(text).ok_or_else(|| format!("`{text}` is no version")))
    };
    let install_name = name.ok_or("a library has no install name")?.into();
    Ok(Identity { install_name, current: version(current)?, compatibility: version(compatibility)? })
}

/// Adds `word`, an item of the stub's list named `key`, to `interface`. The keys of all stub versions are accepted.
fn add(interface: &mut Interface, key: &str, word: &str) {
    let plain = Nature::default();
    let (prefixes, nature): (&[&str], _) = match key {
        "symbols" | "global" => (&[""], plain),
        "weak-symbols" | "weak-def-symbols" | "weak" => (&[""], Nature { weak: true, ..plain }),
        "thread-local-symbols" | "thread_local" => (&[""], Nature { thread_local: true, ..plain }),
        "objc-classes" | "objc_class" => (&["_OBJC_CLASS_$_", "_OBJC_METACLASS_$_"], plain),
        "objc-eh-types" | "objc_eh_type" => (&["_OBJC_EHTYPE_$_"], plain),
        "objc-ivars" | "objc_ivar" => (&["_OBJC_IVAR_$_"], plain),
        "re-exports" | "libraries" | "names" => return interface.reexports.push(word.into()),
        "allowed-clients" | "allowable-clients" | "clients" => return interface.clients.allowed.push(word.into()),
        "parent-umbrella" | "umbrella" => return interface.clients.umbrella = Some(word.into()),
        _ => return,
    };
    prefixes.iter().for_each(|prefix| interface.add(prefix, word.as_bytes(), nature));
}

/// Parses a YAML stub into its libraries, each with whether it supports macOS on `arch`.
fn yaml(text: &str, arch: Arch) -> Result<Vec<(Interface, bool)>, String> {
    let text = with_spaces(text);
    let documents = yaml::documents(&text).map_err(|line| format!("line {line} cannot be read"))?;
    documents.iter().map(|(tag, document)| yaml_library(tag, document, arch)).collect()
}

/// Re-indents a stub with spaces if an editor saved it with tabs, which YAML forbids. A line's form gives its depth:
/// a group's first key follows a dash, its other keys line up with the first, and list items lie deeper.
fn with_spaces(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\t', text.as_bytes()).is_none() || !text.contains("\n\t") {
        return text.into();
    }
    let has_key = |item: &str| item.split_ascii_whitespace().next().is_some_and(|word| word.ends_with(':'));
    let indent = |line: &str| match line.trim_ascii_start().split_once([' ', '\t']) {
        Some(("-", item)) if has_key(item) => format!("  - {}\n", item.trim_ascii_start()),
        Some(("-", item)) => format!("      - {item}\n"),
        _ if !line.starts_with([' ', '\t']) => format!("{line}\n"),
        _ => format!("{}{}\n", if has_key(line) { "    " } else { "      " }, line.trim_ascii_start()),
    };
    text.lines().map(indent).collect()
}

fn yaml_library(tag: &str, document: &Node<'_>, arch: Arch) -> Result<(Interface, bool), String> {
    fn targets<'n>(group: &'n Node<'_>) -> impl Iterator<Item = &'n str> + Clone {
        group.get("targets").scalars().chain(group.get("archs").scalars())
    }
    let word = |key: &str| document.get(key).scalar();
    let is_early = match (tag, word("tbd-version")) {
        ("" | "!tapi-tbd-v1" | "!tapi-tbd-v2", None) => true,
        ("!tapi-tbd-v3", None) | ("!tapi-tbd", None | Some("4")) => false,
        _ => return Err(UNKNOWN_VERSION.into()),
    };
    let identity = identity(word("install-name"), word("current-version"), word("compatibility-version"))?;
    let mut interface = Interface { identity, ..Interface::default() };
    interface.clients.umbrella = word("parent-umbrella").map(String::from);
    let is_macos = matches!(word("platform"), None | Some("macosx" | "zippered"));
    let target = if is_macos { choose(targets(document), arch) } else { None };
    let headings =
        ["exports", "reexports", "re-exports", "reexported-libraries", "allowable-clients", "parent-umbrella"];
    let groups = document.entries().iter().filter(|(heading, _)| headings.contains(&&**heading));
    for group in groups.flat_map(|(_, groups)| groups.items()) {
        if targets(group).any(|each| Some(each) == target) {
            for (key, words) in group.entries() {
                // Before version 3, the names of classes and their variables start with an underscore.
                let has_underscore = is_early && key.starts_with("objc-");
                for word in words.scalars() {
                    add(
                        &mut interface,
                        key,
                        if has_underscore { word.strip_prefix('_').unwrap_or(word) } else { word },
                    );
                }
            }
        }
    }
    Ok((interface, target.is_some()))
}

fn json(text: &str, arch: Arch) -> Result<Vec<(Interface, bool)>, String> {
    fn items(list: &Value) -> std::slice::Iter<'_, Value> {
        list.as_array().map_or(&[][..], Vec::as_slice).iter()
    }
    let stub: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if stub["tapi_tbd_version"] != 5 {
        return Err(UNKNOWN_VERSION.into());
    }
    let library = |library: &Value| {
        let target = choose(items(&library["target_info"]).filter_map(|info| info["target"].as_str()), arch);
        let applies = |group: &&Value| {
            group.get("targets").is_none_or(|targets| items(targets).any(|each| each.as_str() == target))
        };
        let groups = |heading: &str| items(&library[heading]).filter(applies);
        let word = |heading: &str, key: &str| groups(heading).next()?[key].as_str();
        let versions = ["current_versions", "compatibility_versions"].map(|heading| word(heading, "version"));
        let identity = identity(word("install_names", "name"), versions[0], versions[1])?;
        let mut interface = Interface { identity, ..Interface::default() };
        interface.clients.umbrella = word("parent_umbrellas", "umbrella").map(String::from);
        let symbols = groups("exported_symbols").chain(groups("reexported_symbols"));
        let lists = symbols
            .flat_map(|group| [&group["text"], &group["data"]])
            .chain(groups("reexported_libraries"))
            .chain(groups("allowable_clients"));
        for (key, words) in lists.filter_map(Value::as_object).flatten().filter(|_| target.is_some()) {
            items(words).filter_map(Value::as_str).for_each(|word| add(&mut interface, key, word));
        }
        Ok((interface, target.is_some()))
    };
    [&stub["main_library"]].into_iter().chain(items(&stub["libraries"])).map(library).collect()
}

/// A stub of version 4, which every linker since 2020 reads.
pub fn write(interface: &Interface, arch: Arch) -> Result<String> {
    let word = |name: &[u8]| match str::from_utf8(name) {
        Ok(word) if !word.contains(char::is_control) => Ok(quoted(word)),
        _ => {
            let name = text(name).escape_debug().to_string();
            Err(Error::export(problem!("a text stub cannot hold the name {name}", "rename it")))
        }
    };
    let (identity, targets) =
        (&interface.identity, format!("targets: [ {}-macos ]", arch_names(arch).next().unwrap_or_default()));
    let mut out = format!("--- !tapi-tbd\ntbd-version: 4\n{targets}\n");
    _ = writeln!(out, "install-name: {}", word(identity.install_name.as_encoded_bytes())?);
    _ = writeln!(out, "current-version: {}", version_text(identity.current));
    _ = writeln!(out, "compatibility-version: {}", version_text(identity.compatibility));
    let list = |out: &mut String, key: &str, names: &mut dyn Iterator<Item = &[u8]>| {
        let words = names.map(word).collect::<Result<Vec<_>>>()?;
        if !words.is_empty() {
            _ = writeln!(out, "    {key}: [\n      {} ]", words.join(",\n      "));
        }
        Ok::<_, Error>(())
    };
    if !interface.reexports.is_empty() {
        _ = writeln!(out, "reexported-libraries:\n  - {targets}");
        list(&mut out, "libraries", &mut interface.reexports.iter().map(|name| name.as_encoded_bytes()))?;
    }
    if !interface.symbols.is_empty() {
        _ = writeln!(out, "exports:\n  - {targets}");
    }
    let keys = ["symbols", "weak-symbols", "thread-local-symbols"];
    for key in keys {
        let belongs = |nature: Nature| keys[if nature.thread_local { 2 } else { nature.weak.into() }] == key;
        let symbols = spelled(&interface.names, &interface.symbols);
        list(&mut out, key, &mut symbols.filter(|&(_, nature)| belongs(nature)).map(|(name, _)| name))?;
    }
    Ok(out + "...\n")
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;
    use crate::model::testing::assert_refused;

    const THREE: &str = "--- !tapi-tbd-v3\narchs: [ x86_64, arm64 ]\nplatform: macosx\ninstall-name: /usr/lib/liba.dylib\n\
        current-version: 2.1\nexports:\n  - archs: [ arm64 ]\n    re-exports: [ /b ]\n    symbols: [ _a,\n  # note\n   \
        'it''s' ]\n    objc-classes:\n      - C\n    weak-def-symbols: [ _w ]\n  - archs: [ x86_64 ]\n    symbols: [ _x ]\n...\n";
    const ONE: &str = "---\narchs: [ arm64 ]\nplatform: macosx\ninstall-name: /usr/lib/liba.dylib\ncurrent-version: 2.1\n\
        exports:\n- archs: [ arm64 ]\n  re-exports: [ /b ]\n  symbols: [ _a, \"it\\x27s\" ]\n  objc-classes: [ _C ]\n  \
        weak-def-symbols: [ _w ]\n";
    const FIVE: &str = r#"{"main_library": {"target_info": [{"target": "arm64e.x1-macos"}, {"target": "arm64e-macos"}],
        "install_names": [{"name": "/usr/lib/liba.dylib"}], "current_versions": [{"version": "2.1"}],
        "reexported_libraries": [{"names": ["/b"]}],
        "exported_symbols": [{"text": {"global": ["_a", "it's"]}, "data": {"objc_class": ["C"], "weak": ["_w"]}},
          {"targets": ["arm64e.x1-macos"], "text": {"global": ["_x"]}}]}, "tapi_tbd_version": 5}"#;

    fn sample() -> Interface {
        let identity = identity(Some("/usr/lib/liba.dylib"), Some("2.1"), None).unwrap();
        let mut interface = Interface { identity, reexports: vec!["/b".into()], ..Interface::default() };
        for name in ["_a", "it's", "_OBJC_CLASS_$_C", "_OBJC_METACLASS_$_C", "_w"] {
            interface.add("", name.as_bytes(), Nature { weak: name == "_w", ..Nature::default() });
        }
        interface
    }

    #[test]
    fn every_version_reads_alike_however_it_was_saved() {
        for text in
            [ONE, &ONE.replace("---", "--- !tapi-tbd-v2"), THREE, FIVE, &write(&sample(), Arch::Aarch64).unwrap()]
        {
            for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
                assert!(is_stub(text.as_bytes()));
                assert_eq!(parse(text.as_bytes(), "a.tbd", Arch::Aarch64).unwrap(), [sample()]);
            }
        }
    }

    #[test]
    fn a_stub_that_is_cut_or_for_another_target_is_refused() {
        assert_refused(parse(FIVE.as_bytes(), "a.tbd", Arch::X86_64), 1, &["a.tbd", "x86_64"]);
        assert_refused(parse(&THREE.as_bytes()[..30], "a.tbd", Arch::X86_64), 1, &["a.tbd", "line 2"]);
    }
}
