//! Module-definition (`.def`) files, as link.exe and MinGW take them.

use crate::model::error::Result;
use crate::model::export::{Export, Exported, is_forwarder, parse_ordinal};
use crate::model::text::{Class, Scanner, Syntax, Token, c_number, decode};

const SYNTAX: Syntax =
    Syntax { marks: &["==", "=", ","], joiners: &[], quotes: &['"', '\''], line_comment: ';', block_comments: false };

/// In capitals and unquoted, these end a list of exports.
const STATEMENTS: &[&str] = &[
    "EXPORTS",
    "LIBRARY",
    "NAME",
    "DESCRIPTION",
    "VERSION",
    "HEAPSIZE",
    "STACKSIZE",
    "SECTIONS",
    "SEGMENTS",
    "IMPORTS",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Definitions {
    /// What `LIBRARY` or `NAME` says, as written.
    pub library: Option<String>,
    pub exports: Vec<Export>,
}

pub fn parse(bytes: &[u8], file: &str) -> Result<Definitions> {
    let text = decode(bytes);
    let mut scanner = Scanner::new(&text, file, &SYNTAX)?;
    let mut definitions = Definitions::default();
    while !scanner.at_end() {
        let keyword = scanner.take()?;
        match keyword.text.to_ascii_uppercase().as_str() {
            "EXPORTS" => {
                while !scanner.at_end() && !is_statement(scanner.peek()) {
                    definitions.exports.push(export(&mut scanner)?);
                }
            }
            "LIBRARY" | "NAME" => definitions.library = image_name(&mut scanner, keyword.line)?,
            // These fill fields that only a PE header has.
            "DESCRIPTION" | "VERSION" => drop(scanner.name("a value")?),
            "HEAPSIZE" | "STACKSIZE" => {
                number(&mut scanner)?;
                if scanner.eat(",")? {
                    number(&mut scanner)?;
                }
            }
            "SECTIONS" | "SEGMENTS" | "IMPORTS" => {
                return Err(scanner.unsupported(keyword.line, format!("{} is not supported; remove it", keyword.text)));
            }
            _ => return Err(scanner.unexpected(keyword, "a statement such as LIBRARY or EXPORTS")),
        }
    }
    Ok(definitions)
}

fn is_statement(token: Token<'_>) -> bool {
    STATEMENTS.iter().any(|statement| token.is(statement))
}

/// `[name] [BASE=address]`
fn image_name(scanner: &mut Scanner<'_>, line: usize) -> Result<Option<String>> {
    let next = scanner.peek();
    let is_named = next.line == line && next.is_name() && !next.is("BASE") && !is_statement(next);
    let name = if is_named { Some(scanner.take()?.text.into()) } else { None };
    if scanner.eat("BASE")? {
        scanner.expect("=")?;
        number(scanner)?;
    }
    Ok(name)
}

fn number(scanner: &mut Scanner<'_>) -> Result<u64> {
    let token = scanner.take()?;
    c_number(token.text).ok_or_else(|| scanner.unexpected(token, "a number"))
}

/// `name[=symbol|=library.name] [@ordinal] [NONAME] [DATA] [CONSTANT] [PRIVATE] [==table_name]`
fn export(scanner: &mut Scanner<'_>) -> Result<Export> {
    let head = name(scanner)?;
    let source = match scanner.eat("=")?.then(|| name(scanner)).transpose()? {
        Some(to) if is_forwarder(to.text) => Exported::Forward(to.text.into()),
        symbol => Exported::Symbol(symbol.unwrap_or(head).text.into()),
    };
    let mut export = Export { name: head.text.into(), source, ordinal: None, noname: false, private: false };
    // On a later line, `data` is the next export.
    while scanner.peek().line == head.line && scanner.peek().class != Class::Quoted {
        let next = scanner.peek();
        match next.text.to_ascii_uppercase().as_str() {
            "NONAME" => export.noname = true,
            "PRIVATE" => export.private = true,
            // Code or data follows from the definition.
            "DATA" | "CONSTANT" | "," => {}
            "==" => {
                scanner.take()?;
                export.name = name(scanner)?.text.into();
                continue;
            }
            word if word.starts_with('@') => {
                scanner.take()?;
                let digits = if word == "@" { scanner.name("an ordinal")?.text } else { &next.text[1..] };
                export.ordinal = Some(parse_ordinal(digits).map_err(|problem| scanner.error(next.line, problem))?);
                continue;
            }
            _ => break,
        }
        scanner.take()?;
    }
    Ok(export)
}

fn name<'t>(scanner: &mut Scanner<'t>) -> Result<Token<'t>> {
    let token = scanner.name("a symbol's name")?;
    if token.text.is_empty() || token.text.contains('\0') {
        return Err(scanner.unexpected(token, "a symbol's name"));
    }
    Ok(token)
}
