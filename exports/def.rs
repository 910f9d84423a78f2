//! Module-definition (`.def`) files, as link.exe and MinGW take them.

use std::sync::Arc;

use foldhash::HashMap;
use object::read::coff::ImportType;

use crate::model::error::{Problem, Result, problem};
use crate::model::export::{Export, Exported, LibraryVersion, StatedAt, SymbolVersion, is_forwarder, parse_ordinal};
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

/// `EXPORTAS` would give an export one name in the DLL and another in the import library.
pub fn no_exportas() -> Problem {
    problem!("EXPORTAS is not supported", "rename the export with NAME=SYMBOL")
}

const AFTER_EXPORT: [&str; 11] =
    ["SINCE", "COMPAT", "NONAME", "PRIVATE", "DATA", "CONSTANT", "RESIDENTNAME", "NODATA", "EXPORTAS", ",", "=="];

const ATTRIBUTES: [&str; 4] = ["EXECUTE", "READ", "SHARED", "WRITE"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Definitions {
    pub image: Image,
    pub exports: Vec<Export>,
}

/// The statements about the image as a whole. All but `VERSION` matter only to PE.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// What `LIBRARY` or `NAME` says, as written.
    pub name: Option<String>,
    pub base: Option<u64>,
    pub version: Option<(LibraryVersion, StatedAt)>,
    /// The bytes that are reserved, and those that are committed.
    pub stack: Option<(u64, Option<u64>)>,
    pub heap: Option<(u64, Option<u64>)>,
    /// The exports that are said to be `DATA` or `CONSTANT`.
    pub kinds: Vec<(String, ImportType)>,
    /// Sections' names, each with the initials of its attributes.
    pub sections: Vec<(String, String)>,
}

pub fn parse(bytes: &[u8], file: &str) -> Result<Definitions> {
    let text = decode(bytes);
    let mut scanner = Scanner::new(&text, file, &SYNTAX)?;
    let mut definitions = Definitions::default();
    let mut list = List { file: Arc::new(file.into()), versions: Default::default(), line: 0 };
    if scanner.at_end() {
        let problem = problem!("the file is empty", "make it again, or write EXPORTS alone to name no export");
        return Err(scanner.error(1, problem));
    }
    while !scanner.at_end() {
        let keyword = scanner.take()?;
        match keyword.text.to_ascii_uppercase().as_str() {
            "EXPORTS" => {
                while !scanner.at_end() && !is_statement(scanner.peek()) {
                    definitions.exports.push(list.export(&mut scanner, &mut definitions.image)?);
                }
            }
            "LIBRARY" | "NAME" => image_name(&mut scanner, keyword.line, &mut definitions.image)?,
            "DESCRIPTION" => drop(scanner.name("a text")?),
            "VERSION" => {
                let version = library_version(&mut scanner, &definitions.image)?;
                definitions.image.version = Some((version, list.at(keyword.line)));
            }
            "HEAPSIZE" => definitions.image.heap = Some(sizes(&mut scanner)?),
            "STACKSIZE" => definitions.image.stack = Some(sizes(&mut scanner)?),
            "SECTIONS" | "SEGMENTS" => {
                while !scanner.at_end() && !is_statement(scanner.peek()) {
                    definitions.image.sections.push(section(&mut scanner)?);
                }
            }
            "IMPORTS" => {
                let problem = Problem::new(format!("{} is not supported", keyword.text), "remove it");
                return Err(scanner.unsupported(keyword.line, problem));
            }
            _ => return Err(scanner.unexpected(keyword, "a statement such as LIBRARY or EXPORTS")),
        }
    }
    Ok(definitions)
}

/// Refuses lists that state different `VERSION`s.
pub fn check_versions(images: &[Image]) -> Result<()> {
    let mut stated = images.iter().filter_map(|image| image.version.as_ref());
    let Some((version, first)) = stated.next() else { return Ok(()) };
    let Some((_, other)) = stated.find(|(other, _)| other != version) else { return Ok(()) };
    let first = first.place().unwrap_or_default();
    Err(other.error(problem!("{first} states another VERSION", "keep one")))
}

fn is_statement(token: Token<'_>) -> bool {
    STATEMENTS.iter().any(|statement| token.is(statement))
}

/// `[name] [BASE=address]`
fn image_name(scanner: &mut Scanner<'_>, line: usize, image: &mut Image) -> Result<()> {
    let next = scanner.peek();
    let is_named = next.line == line && next.is_name() && !next.is("BASE") && !is_statement(next);
    image.name = if is_named { Some(unmarked(scanner, "a file's name")?.text.into()) } else { None };
    if scanner.eat("BASE")? {
        scanner.expect("=")?;
        image.base = Some(number(scanner)?);
    }
    image.name.take_if(|name| name.is_empty());
    Ok(())
}

/// `name [CLASS 'name'] {EXECUTE|READ|SHARED|WRITE}...`
fn section(scanner: &mut Scanner<'_>) -> Result<(String, String)> {
    let name = unmarked(scanner, "a section's name")?.text.into();
    if scanner.eat("CLASS")? {
        scanner.name("a class")?;
    }
    let mut initials = String::new();
    while let Some(word) = ATTRIBUTES.iter().find(|word| scanner.peek().text.eq_ignore_ascii_case(word)) {
        scanner.take()?;
        scanner.eat(",")?;
        initials.push_str(&word[..1]);
    }
    if initials.is_empty() {
        return Err(scanner.unexpected(scanner.peek(), "EXECUTE, READ, SHARED or WRITE"));
    }
    Ok((name, initials))
}

/// `major[.minor[.patch]]`
fn library_version(scanner: &mut Scanner<'_>, image: &Image) -> Result<LibraryVersion> {
    let token = scanner.take()?;
    let wrong = || scanner.unexpected(token, "a version such as 1.2 or 1.2.3, with no number above 65535");
    let version = LibraryVersion::parse(token.text).ok_or_else(wrong)?;
    if let Some((_, StatedAt { line, .. })) = image.version.as_ref().filter(|(earlier, _)| *earlier != version) {
        return Err(scanner.error(token.line, problem!("line {line} states another VERSION", "keep one")));
    }
    Ok(version)
}

/// `reserve[,commit]`
fn sizes(scanner: &mut Scanner<'_>) -> Result<(u64, Option<u64>)> {
    Ok((number(scanner)?, scanner.eat(",")?.then(|| number(scanner)).transpose()?))
}

fn number(scanner: &mut Scanner<'_>) -> Result<u64> {
    let token = scanner.take()?;
    c_number(token.text).ok_or_else(|| scanner.unexpected(token, "a number"))
}

/// What the exports of one file share.
struct List<'t> {
    file: Arc<String>,
    /// By name: the versions that have come after `SINCE`, and those after `COMPAT`.
    versions: [HashMap<&'t str, Arc<SymbolVersion>>; 2],
    /// The line on which the last export ended.
    line: usize,
}

impl<'t> List<'t> {
    fn at(&self, line: usize) -> StatedAt {
        StatedAt { file: Some(self.file.clone()), line: u32::try_from(line).unwrap_or(u32::MAX) }
    }

    /// `name[=symbol|=library.name] [@ordinal] [NONAME] [DATA] [CONSTANT] [PRIVATE] [SINCE=v|COMPAT=v] [==table_name]`
    fn export(&mut self, scanner: &mut Scanner<'t>, image: &mut Image) -> Result<Export> {
        let head = self.head(scanner)?;
        let source = match scanner.eat("=")?.then(|| name(scanner)).transpose()? {
            Some(to) if is_forwarder(to.text) => Exported::Forward(to.text.into()),
            symbol => Exported::Symbol(symbol.unwrap_or(head).text.into()),
        };
        // `until=V1.0` is a mistaken attribute, and no forwarder: no export's name starts with a digit.
        if let Exported::Forward(to) = &source
            && head.line == self.line
            && to.rsplit('.').next().is_some_and(|name| name.starts_with(|first: char| first.is_ascii_digit()))
        {
            return Err(scanner.error(head.line, no_attribute(head.text)));
        }
        let mut export = Export { stated_at: self.at(head.line), ..Export::of(head.text.into(), source) };
        let mut kind = None;
        self.line = head.line;
        while let Some(word) = attribute(scanner.peek(), self.line) {
            let token @ Token { line, .. } = scanner.peek();
            self.line = line;
            if let "SINCE" | "COMPAT" = word {
                if export.version.replace(self.version(scanner, word)?).is_some() {
                    let name = head.text;
                    return Err(
                        scanner.error(line, problem!("`{name}` has two versions", "give each a line of its own"))
                    );
                }
                continue;
            }
            scanner.take()?;
            match word {
                "@" => {
                    let digits = if token.text == "@" { scanner.name("an ordinal")?.text } else { &token.text[1..] };
                    let ordinal = parse_ordinal(digits).map_err(|problem| scanner.error(line, problem))?;
                    if export.ordinal.replace(ordinal).is_some() {
                        let name = head.text;
                        return Err(scanner.error(line, problem!("`{name}` has two ordinals", "keep one")));
                    }
                }
                "NONAME" => export.noname = true,
                "PRIVATE" => export.private = true,
                "DATA" => kind = Some(ImportType::Data),
                "CONSTANT" => kind = Some(ImportType::Const),
                "EXPORTAS" => return Err(scanner.unsupported(line, no_exportas())),
                "==" => export.name = name(scanner)?.text.into(),
                // Only 16-bit Windows had a use for `RESIDENTNAME` and `NODATA`.
                _ => {}
            }
        }
        image.kinds.extend(kind.filter(|_| !export.is_compat()).map(|kind| (export.name.clone(), kind)));
        Ok(export)
    }

    /// Takes an export's name. A line may hold several, so a misspelt `SINCE=V1.0` could pass for a forwarder.
    fn head(&self, scanner: &mut Scanner<'t>) -> Result<Token<'t>> {
        let head @ Token { text, class, line } = name(scanner)?;
        if head.is("SINCE") || head.is("COMPAT") {
            let problem = problem!("{text} follows no export", "put it after one, or in quotes if it is a name");
            return Err(scanner.error(line, problem));
        }
        if line == self.line && class == Class::Word && looks_like_attribute(text, scanner.peek().is("=")) {
            return Err(scanner.error(line, no_attribute(text)));
        }
        Ok(head)
    }

    /// Takes `SINCE=name` or `COMPAT=name`, as `word` says.
    fn version(&mut self, scanner: &mut Scanner<'t>, word: &str) -> Result<Arc<SymbolVersion>> {
        let is_compat = word == "COMPAT";
        let known = &mut self.versions[usize::from(is_compat)];
        // Most lines end in a version that an earlier line has, which need not be cut into tokens again.
        if let Some(rest) = scanner.unscanned().strip_prefix('=')
            && let Some(end) = rest.bytes().position(|byte| !SymbolVersion::allows(byte.into()) || !byte.is_ascii())
            && rest.as_bytes()[end] == b'\n'
            && let Some(version) = known.get(&rest[..end])
        {
            return scanner.take_with(1 + end).map(|_| version.clone());
        }
        let line = scanner.take()?.line;
        if !scanner.eat("=")? || !scanner.peek().is_name() || scanner.peek().line != line {
            let way_out = format!("write {word}=VERSION, or put {word} in quotes if it is a name");
            return Err(scanner.error(line, Problem::new(format!("{word} names no version"), way_out)));
        }
        let name = scanner.take()?.text;
        let version = known.entry(name).or_insert_with(|| SymbolVersion::new(name, is_compat));
        version.check().map_err(|problem| scanner.error(line, problem))?;
        Ok(version.clone())
    }
}

fn no_attribute(word: &str) -> Problem {
    problem!("`{word}` is no attribute", "correct it, or give an export a line of its own")
}

/// Whether a word that follows an export on its line is likelier a mistaken attribute than another export.
fn looks_like_attribute(word: &str, has_value: bool) -> bool {
    let is_capitals = word.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_near = || {
        let word = word.to_ascii_uppercase();
        AFTER_EXPORT.iter().any(|known| known.len() > 2 && strsim::osa_distance(&word, known) == 1)
    };
    (is_capitals && has_value) || ((is_capitals || has_value) && is_near())
}

/// The attribute that `token` starts, if it belongs to the current export, whose last token was on `line`: a word of
/// `AFTER_EXPORT`, or `@`. On a later line, `data` and `@fast@8` are the names of new exports.
fn attribute(token: Token<'_>, line: usize) -> Option<&'static str> {
    let is_same_line = token.line == line;
    let is_number = |digits: &str| digits.is_empty() || c_number(digits).is_some() || digits.parse::<u64>().is_ok();
    let is_word = |word: &&str| token.text == *word || (is_same_line && token.text.eq_ignore_ascii_case(word));
    match token.text.strip_prefix('@') {
        _ if token.class == Class::Quoted => None,
        Some(digits) => (is_same_line || is_number(digits)).then_some("@"),
        None => AFTER_EXPORT.iter().copied().find(is_word),
    }
}

/// Takes a name, refusing stray characters from a word processor or a web page, which would silently become part of it.
fn unmarked<'t>(scanner: &mut Scanner<'t>, what: &str) -> Result<Token<'t>> {
    let token = scanner.name(what)?;
    // Fast path for plain names. It has no early exit, so that the compiler can vectorize it.
    let is_plain = |byte: u8| byte.is_ascii_graphic() & (byte != b'\'') & (byte != b'`');
    if token.text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        return Ok(token);
    }
    let is_stray = |letter: char| match letter {
        '\'' | '`' => token.class == Class::Word,
        // Other quotes, dashes, blanks and invisible marks, their full-width forms, and bytes that are not text.
        '\u{80}'..='\u{a0}' | '«' | '»' | '´' | '\u{ad}' | '\u{2000}'..='\u{206f}' | '\u{3000}'..='\u{3002}' => true,
        '\u{feff}'..='\u{ff0f}' | '\u{ff1a}'..='\u{ff20}' | char::REPLACEMENT_CHARACTER => true,
        _ => letter.is_control(),
    };
    let Some(stray) = token.text.chars().find(|&letter| is_stray(letter)).map(u32::from) else { return Ok(token) };
    Err(scanner.error(token.line, problem!("{what} holds the stray mark U+{stray:04X}", "remove it")))
}

fn name<'t>(scanner: &mut Scanner<'t>) -> Result<Token<'t>> {
    let token = unmarked(scanner, "a symbol's name")?;
    if token.text.is_empty() {
        return Err(scanner.unexpected(token, "a symbol's name"));
    }
    Ok(token)
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::{assert_refused, jumble, resaved, seeded};

    const WHOLE: &str = r#"; The interface; it's "stable".
LIBRARY demo-1.2.dll BASE=0x10000000
DESCRIPTION 'A demo'
VERSION 1.2
HEAPSIZE 0x1000, 4096
EXPORTS first
  second @2 NONAME ; a comment
  data
  table DATA
  text = text_v2 @ 4 PRIVATE
  "VERSION"
  "two words"=plain
  ?area@Shape@@QEBANXZ @7
  @fast@8 RESIDENTNAME NODATA
  pid = kernel32.GetCurrentProcessId
  inner == outer
STACKSIZE 65536
EXPORTS
  last,@9,private
"#;

    #[test]
    fn the_whole_grammar_reads_the_same_however_it_is_saved() {
        let definitions = parse(WHOLE.as_bytes(), "x.def").unwrap();
        assert_eq!(definitions.image.name.as_deref(), Some("demo-1.2.dll"));
        assert_eq!(definitions.image.version.as_ref().unwrap().0, LibraryVersion([1, 2, 0]));
        assert_eq!(definitions.image.heap, Some((4096, Some(4096))));
        assert_eq!(
            definitions.exports.iter().map(Export::to_string).collect::<Vec<_>>().join(" | "),
            "first | second,@2,NONAME | data | table | text=text_v2,@4,PRIVATE | VERSION | two words=plain | \
             ?area@Shape@@QEBANXZ,@7 | @fast@8 | pid,FORWARD=kernel32.GetCurrentProcessId | outer=inner | last,@9,PRIVATE"
        );
        assert_eq!(parse(resaved(WHOLE).as_bytes(), "x.def").unwrap(), definitions);
    }

    #[test]
    fn an_export_may_carry_a_version() {
        let text = "EXPORTS\na SINCE=V1\nb SINCE=V1\nb=c compat = \"V1\" DATA\nd\n SINCE=V1\n@3\n\"SINCE\"=e\nsince\n";
        for text in [text.to_owned(), resaved(text)] {
            let exports = parse(text.as_bytes(), "x.def").unwrap().exports;
            let shown: Vec<_> = exports.iter().map(Export::to_string).collect();
            assert_eq!(shown, ["a,SINCE=V1", "b,SINCE=V1", "b=c,COMPAT=V1", "d,@3,SINCE=V1", "SINCE=e", "since"]);
        }
    }

    #[test]
    fn a_library_may_have_no_name() {
        for text in ["LIBRARY\nEXPORTS f", "LIBRARY EXPORTS f", "library BASE=4096\nexports f"] {
            let definitions = parse(text.as_bytes(), "x.def").unwrap();
            assert_eq!((definitions.image.name, definitions.exports.len()), (None, 1), "{text}");
        }
    }

    #[test]
    fn an_export_may_go_on_over_several_lines() {
        let text = "EXPORTS\nadd\n@5\nsub\n= minus\n@ 6\nNONAME private\nprivate\nRESIDENTNAME\n@fast@8\nmul, div";
        let exports = parse(text.as_bytes(), "x.def").unwrap().exports;
        let shown: Vec<_> = exports.iter().map(Export::to_string).collect();
        assert_eq!(shown, ["add,@5", "sub=minus,@6,NONAME,PRIVATE", "private", "@fast@8", "mul", "div"]);
    }

    #[test]
    fn stray_marks_and_empty_files_are_refused() {
        for line in
            ["\u{a0}a=b", "a\u{a0}=b", "“a”=b", "`a'=b", "a=lib.b\u{200b}", "a\u{ff0c}b=c", "LIBRARY a.dll\u{a0}"]
        {
            assert_refused(parse(format!("EXPORTS\n{line}").as_bytes(), "x.def"), 1, &["x.def:2", "U+"]);
        }
        assert_refused(parse(b"EXPORTS\ncaf\xe9=a", "x.def"), 1, &["x.def:2", "U+FFFD"]);
        assert_refused(parse(b"EXPORTS\na @1\n@2", "x.def"), 1, &["x.def:3", "two ordinals"]);
        assert_refused(parse(b"EXPORTS\na\nEXPORTAS b", "x.def"), 2, &["x.def:3", "EXPORTAS"]);
        for text in ["", "\u{feff}\r\n", "; nothing\n"] {
            assert_refused(parse(text.as_bytes(), "x.def"), 1, &["x.def", "empty"]);
        }
    }

    #[test]
    fn errors_name_the_line() {
        assert_refused(parse(b"EXPORTS\na\nb @70000", "x.def"), 1, &["x.def:3", "70000"]);
        assert_refused(parse(b"\nEXPORT a", "x.def"), 1, &["x.def:2", "EXPORT`"]);
        assert_refused(parse(b"EXPORTS\na =", "x.def"), 1, &["x.def:2", "file ends"]);
        assert_refused(parse(b"EXPORTS\n\"a\nb", "x.def"), 1, &["x.def:2", "quote"]);
        assert_refused(parse(b"EXPORTS a\nSECTIONS .x SHRED", "x.def"), 1, &["x.def:2", "SHRED"]);
        assert_refused(parse(b"EXPORTS a\nIMPORTS b.c", "x.def"), 2, &["x.def:2", "IMPORTS"]);
        assert_refused(parse(b"EXPORTS\na EXPORTAS b", "x.def"), 2, &["x.def:2", "EXPORTAS"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_named_exports_or_names_the_file(
            text in jumble(&["a", "é", "a.b", "@", "@1", "=", "==", ",", "\"", "'", ";", "DATA", "LIBRARY", "BASE", "SINCE", "COMPAT=a"])
        ) {
            match parse(format!("EXPORTS {text}").as_bytes(), "x.def") {
                Ok(definitions) => prop_assert!(definitions.exports.iter().all(|export| !export.name.is_empty())),
                Err(error) => prop_assert!(error.to_string().starts_with("x.def:")),
            }
        }
    }
}
