//! The options that an object holds for the linker, in `.drectve`, and the quoting that Windows gives arguments.

use std::borrow::Cow;

use object::read::coff::ImportType;

use crate::exports::pe::syntax;
use crate::files::Store;
use crate::lowering::link::inputs::File;
use crate::lowering::plan::pe::{SectionRule, Sizes};
use crate::lowering::plan::pe_syntax::{self, Parsed};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::export::Export;
use crate::model::text::without_bom;

pub enum Directive<'a> {
    /// An export, and its type if that is stated.
    Export((Export, Option<ImportType>)),
    /// The object holds the export table of a DLL with this name.
    ExportTable(String),
    DefaultLibrary(Cow<'a, str>),
    /// A default library to ignore. An empty name means all of them.
    NoDefaultLibrary(Cow<'a, str>),
    /// A library that conflicts with the object.
    DisallowLibrary(Cow<'a, str>),
    /// A symbol to keep, and whether it must be defined.
    Include(String, bool),
    Alternate((String, String)),
    /// `/FAILIFMISMATCH`: a key, and the value that every object must give it.
    Agree((String, String)),
    Merge((String, String)),
    Section(SectionRule),
    /// A common symbol, and the logarithm of its alignment.
    AlignCommon(String, u8),
    ExcludeSymbols(Cow<'a, str>),
    Entry(String),
    Subsystem(String),
    Stack(Sizes),
    Heap(Sizes),
    ManifestDependency(String),
    Checksum,
    Unknown(Cow<'a, str>),
}

/// Starts the name of a symbol that a neutral object exports in place of a weak one, whose name follows the first `$`.
pub const WEAK_EXPORT: &str = "__weak_export";

/// These matter only to edit and continue, to incremental links, and to warnings of link.exe's own.
const IGNORED: &[&str] = &["editandcontinue", "guardsym", "throwingnew", "inferasanlibs", "ignore"];

pub fn parse<'a>(file: File<'_>, section: &'a [u8], store: &'a Store) -> Result<Vec<Directive<'a>>> {
    let wrong = |word: &str, problem| Error::input(file, problem!("the directive `{word}`: {problem}", "rebuild it"));
    let text = str::from_utf8(without_bom(section)).unwrap_or_else(|_| store.keep_text(ansi(without_bom(section))));
    let parsed = words(text).map(|word| directive(&word).map_err(|problem| wrong(&word, problem)));
    parsed.filter_map(Result::transpose).collect()
}

/// Decodes directives that are not valid UTF-8. Microsoft's compiler writes them in the system's code page, and no file
/// says which that was. Windows-1252 gives every byte a letter, so texts that differ stay different.
fn ansi(bytes: &[u8]) -> String {
    let western = |bytes| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0;
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid().into(), western(chunk.invalid())]).collect()
}

fn directive<'a>(word: &Cow<'a, str>) -> Result<Option<Directive<'a>>, Cow<'static, str>> {
    let (key, value) = word.split_once(':').unwrap_or((word, ""));
    let kept = || match *word {
        Cow::Borrowed(word) => Cow::Borrowed(&word[word.len() - value.len()..]),
        Cow::Owned(_) => Cow::Owned(value.into()),
    };
    Ok(Some(match key.strip_prefix(['-', '/']).unwrap_or_default().to_ascii_lowercase().as_str() {
        "export" => export(value)?,
        "defaultlib" => Directive::DefaultLibrary(kept()),
        "nodefaultlib" => Directive::NoDefaultLibrary(kept()),
        "disallowlib" => Directive::DisallowLibrary(kept()),
        "include" => Directive::Include(value.into(), true),
        "includeoptional" => Directive::Include(value.into(), false),
        "alternatename" => Directive::Alternate(pe_syntax::pair(value)?),
        "failifmismatch" => Directive::Agree(pe_syntax::pair(value)?),
        "merge" => Directive::Merge(pe_syntax::pair(value)?),
        "section" => Directive::Section(SectionRule::parse(value)?),
        "aligncomm" => align_common(value)?,
        "exclude-symbols" => Directive::ExcludeSymbols(kept()),
        "entry" => Directive::Entry(value.into()),
        "subsystem" => Directive::Subsystem(value.into()),
        "stack" => Directive::Stack(pe_syntax::sizes(value)?),
        "heap" => Directive::Heap(pe_syntax::sizes(value)?),
        "manifestdependency" => Directive::ManifestDependency(value.into()),
        "release" => Directive::Checksum,
        key if IGNORED.contains(&key) => return Ok(None),
        _ => Directive::Unknown(word.clone()),
    }))
}

fn export<'a>(value: &str) -> Result<Directive<'a>, String> {
    let (export, kind) = syntax::parse(value).map_err(Problem::into_text)?;
    let weak =
        export.symbol_name().and_then(|name| Some(name.strip_prefix(WEAK_EXPORT)?.split_once('$')?.1.to_owned()));
    Ok(Directive::Export((if let Some(weak) = weak { export.symbol(weak) } else { export }, kind)))
}

fn align_common<'a>(value: &str) -> Parsed<Directive<'a>> {
    let parts = value.rsplit_once(',').and_then(|(name, power)| Some((name, power.parse().ok()?)));
    let (name, power) = parts.filter(|&(_, power)| power <= 16).ok_or("expected a name and a power up to 16")?;
    Ok(Directive::AlignCommon(name.into(), power))
}

/// Splits a command line as Windows does. White space separates words, except within double quotes. Backslashes are
/// literal unless a quote follows them: then each pair stands for one, and an odd one makes the quote literal.
pub fn words(mut text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let is_blank = |letter: char| letter.is_ascii_whitespace() || letter == '\0';
    std::iter::from_fn(move || {
        text = Some(text.trim_start_matches(is_blank)).filter(|text| !text.is_empty())?;
        let (plain, rest) = text.split_at(text.find(is_blank).unwrap_or(text.len()));
        if !plain.contains('"') {
            text = rest;
            return Some(plain.into());
        }
        let (mut word, mut quoted, mut slashes) = (String::new(), false, 0);
        let mut letters = text.chars();
        while let Some(letter) = letters.next().filter(|&letter| letter != '\n' && (quoted || !is_blank(letter))) {
            if letter == '"' {
                word.truncate(word.len() - (slashes - slashes / 2));
            }
            match letter {
                '"' if slashes % 2 == 1 => word.push('"'),
                '"' if quoted && letters.as_str().starts_with('"') => word.extend(letters.next()),
                '"' => quoted = !quoted,
                '\r' => {}
                _ => word.push(letter),
            }
            slashes = if letter == '\\' { slashes + 1 } else { 0 };
        }
        text = letters.as_str();
        Some(word.into())
    })
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    #[test]
    fn quotes_and_backslashes_are_windowss() {
        let found: Vec<_> = words(r#" /a:"b c"d  C:\x\y "C:\z\\" a\"b "" "say ""hi""" \\server"#).collect();
        assert_eq!(found, ["/a:b cd", r"C:\x\y", r"C:\z\", "a\"b", "", "say \"hi\"", r"\\server"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_arguments_survive_quoting(args in prop::collection::vec(r#"[aé \t"\\]{0,6}"#, 0..5)) {
            let quoted = |arg: &String| {
                let doubled = |part: &str| part.to_owned() + &part[part.trim_end_matches('\\').len()..];
                format!("\"{}\"\r\n", arg.split('"').map(doubled).collect::<Vec<_>>().join("\\\""))
            };
            let text: String = args.iter().map(quoted).collect();
            prop_assert_eq!(words(&text).collect::<Vec<_>>(), args);
        }
    }
}
