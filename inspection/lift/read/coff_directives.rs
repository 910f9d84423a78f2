//! The options that a COFF object holds for the linker, in `.drectve`.

use foldhash::{HashMap, HashSet};

use crate::exports::pe::{automatic, syntax};
use crate::inspection::lift::faults::{Omissions, damaged, refused};
use crate::inspection::lift::input::{Input, Reach, Role, Section};
use crate::lowering::pe::read::directives::words;
use crate::model::error::{DiagnosticKind, Result};
use crate::model::object::symbol::SectionKind;
use crate::model::text::without_bom;

/// Exports and the alignment of commons are stated in the model's terms. The other options stay in a `.drectve`.
pub fn read(input: &mut Input<'_>, sections: &[&[u8]], omitted: &mut Omissions) -> Result<()> {
    let text = sections.iter().map(|bytes| String::from_utf8_lossy(without_bom(bytes))).collect::<Vec<_>>().join(" ");
    let (mut rest, mut alignments, mut excluded, mut included) =
        (String::new(), HashMap::default(), HashSet::default(), HashSet::default());
    for word in words(&text) {
        let (key, value) = word.split_once(':').unwrap_or((&word, ""));
        let wrong = || damaged(format_args!("the directive `{word}` is not valid"));
        match key.get(1..).unwrap_or_default().to_ascii_lowercase().as_str() {
            "export" => input.exports.push(syntax::parse(value).map_err(|_| wrong())?.0),
            "aligncomm" => {
                let parts = value
                    .rsplit_once(',')
                    .and_then(|(name, power)| Some((name, 1u64.checked_shl(power.parse().ok()?)?)));
                let (name, align) = parts.ok_or_else(wrong)?;
                alignments.insert(name.to_owned(), align);
            }
            _ if !input.moves() => rest += &quoted(&word),
            "exclude-symbols" => excluded.extend(value.split(',').map(str::to_owned)),
            "include" | "includeoptional" => _ = included.insert(value.to_owned()),
            "alternatename" | "merge" | "section" | "entry" => {
                return Err(refused(format_args!("only Windows has the directive `{word}`")));
            }
            _ => omitted.add(DiagnosticKind::Input, "directives for Windows' linkers", 1),
        }
    }
    // Where nothing is exported by name, MinGW exports every global. A link for another system has to be told so.
    let exports_all = input.moves() && input.exports.is_empty();
    for symbol in &mut input.symbols {
        let Some(section) = symbol.section().map(|index| &mut input.sections[index]) else { continue };
        if symbol.is_common {
            section.align = alignments.get(&*symbol.name).copied().unwrap_or(section.align);
        }
        section.kept |= included.contains(&*symbol.name);
        if exports_all && !excluded.contains(&*symbol.name) && !automatic::is_runtime_symbol(&symbol.name) {
            symbol.reach = Reach::Exported;
        }
    }
    if !rest.is_empty() {
        let (size, bytes, own_name) = (rest.len() as u64, rest.into_bytes().into(), Some(".drectve".into()));
        input.sections.push(Section {
            size,
            bytes,
            own_name,
            ..Section::new(".drectve", Role::Stated, SectionKind::Unloaded, &[])
        });
    }
    Ok(())
}

/// A space and the word, with its value in quotes if it needs them.
fn quoted(word: &str) -> String {
    match word.split_once(':') {
        Some((key, value)) if value.contains([' ', '\t', '"']) => {
            let doubled = |part: &str| part.to_owned() + &part[part.trim_end_matches('\\').len()..];
            format!(" {key}:\"{}\"", value.split('"').map(doubled).collect::<Vec<_>>().join("\\\""))
        }
        _ => format!(" {word}"),
    }
}
