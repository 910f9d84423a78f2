//! `NAME[=SYMBOL|=LIBRARY.NAME][,@ORDINAL][,NONAME][,DATA][,PRIVATE]`, as `/EXPORT` takes it.

use object::read::coff::ImportType;

use super::TypedExport;
use crate::exports::def::no_exportas;
use crate::model::error::Problem;
use crate::model::export::{Export, Exported, is_forwarder, parse_ordinal};

/// The export, and its import type if that is stated.
pub fn parse(text: &str) -> Result<(Export, Option<ImportType>), Problem> {
    let mut parts = text.split(',');
    let head = parts.next().unwrap_or_default();
    let (name, source) = match head.split_once('=') {
        Some((name, to)) if is_forwarder(to) => (name, Exported::Forward(to.into())),
        Some((name, symbol)) => (name, Exported::Symbol(symbol.into())),
        None => (head, Exported::Symbol(head.into())),
    };
    if name.is_empty() || head.ends_with('=') {
        return Err("a name is missing".into());
    }
    let (mut export, mut kind) = (Export::of(name.into(), source), None);
    for part in parts {
        match part.to_ascii_uppercase().as_str() {
            "NONAME" => export.noname = true,
            "PRIVATE" => export.private = true,
            "DATA" => kind = Some(ImportType::Data),
            "CONSTANT" => kind = Some(ImportType::Const),
            "EXPORTAS" => return Err(no_exportas()),
            _ => {
                let digits =
                    part.strip_prefix('@').ok_or("expected @ORDINAL, NONAME, DATA or PRIVATE after a comma")?;
                if export.ordinal.replace(parse_ordinal(digits)?).is_some() {
                    return Err("it has two ordinals".into());
                }
            }
        }
    }
    Ok((export, kind))
}

/// The `.drectve` text for an export, or `None` if the syntax cannot carry its names. GNU ld reads only lower case.
pub fn directive(TypedExport { export, kind }: TypedExport<'_>, lower_case: bool) -> Option<String> {
    let (Exported::Symbol(to) | Exported::Forward(to)) = &export.source;
    let is_plain = matches!(&export.source, Exported::Symbol(symbol) if *symbol == export.name);
    let head = if is_plain { to.clone() } else { format!("{}={to}", export.name) };
    let ordinal = export.ordinal.map(|ordinal| format!(",@{ordinal}")).unwrap_or_default();
    let words = [(export.noname, ",NONAME"), (kind == ImportType::Data, ",DATA"), (export.private, ",PRIVATE")];
    let tail: String = words.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
    let (key, tail) = if lower_case { ("-export", tail.to_ascii_lowercase()) } else { ("/EXPORT", tail) };
    let is_same = |back| Export { version: export.version.clone(), ..back } == *export;
    let reads_back = parse(&format!("{head}{ordinal}{tail}")).is_ok_and(|(back, _)| is_same(back));
    // GNU ld takes all that lies between two quotes for one name.
    let quoted = if lower_case && !is_plain { format!("\"{}\"=\"{to}\"", export.name) } else { format!("\"{head}\"") };
    (reads_back && !head.contains(['"', '\\', '\n', '\r'])).then(|| format!(" {key}:{quoted}{ordinal}{tail}"))
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn a_directive_is_written_only_if_it_reads_back() {
        let written =
            |text: &str| directive(TypedExport { export: &text.parse().unwrap(), kind: ImportType::Data }, false);
        assert_eq!(written("a=b,@3,NONAME").unwrap(), r#" /EXPORT:"a=b",@3,NONAME,DATA"#);
        assert_eq!(written("a,FORWARD=lib.#9").unwrap(), r#" /EXPORT:"a=lib.#9",DATA"#);
        assert_eq!((written("a=not.forwarded"), written("a\"b")), (None, None));
        assert!(["", "=a", "a=", "a,@0", "a,LOUD"].into_iter().all(|text| parse(text).is_err()));
        assert_eq!(parse("a,EXPORTAS,b").unwrap_err(), no_exportas());
    }
}
