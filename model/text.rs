//! Text inputs: their bytes, their words and their numbers.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::error::{Error, Problem, Result, problem};
use super::names::os_string;

/// The bytes of a text input that is not decoded, less the byte-order mark that some editors put first.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)
}

/// A text input's bytes, less any byte-order mark and the Ctrl-Z that `copy` appends. If the mark says UTF-16, as
/// PowerShell's does, they become UTF-8. Any others stay as they are, since a path need not be text.
pub fn to_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let bytes = bytes.strip_suffix(b"\x1a").unwrap_or(bytes);
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
            encoding.decode(bytes).0.into_owned().into_bytes().into()
        }
        _ => without_bom(bytes).into(),
    }
}

/// A text input as text, with plain line ends.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = match to_utf8(bytes) {
        Cow::Borrowed(bytes) => encoding_rs::UTF_8.decode_without_bom_handling(bytes).0,
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// Like `decode`, for a text that holds paths and may not be UTF-8. It also returns a function that turns a word of the
/// text back into its original bytes.
pub fn decode_paths(bytes: &[u8]) -> (String, fn(&str) -> OsString) {
    let bytes = to_utf8(bytes);
    if str::from_utf8(&bytes).is_ok() {
        return (decode(&bytes).into(), |word| word.into());
    }
    // Decode as Latin-1, which maps each byte to one character and back.
    let text: String = bytes.iter().copied().map(char::from).collect();
    (decode(text.as_bytes()).into(), |word| os_string(&word.chars().map(|letter| letter as u8).collect::<Vec<_>>()))
}

/// Reads a JSON document. An error names the place within it, or else `whole`.
pub fn read_json<T: DeserializeOwned>(bytes: &[u8], whole: &str) -> Result<T> {
    let bytes = to_utf8(bytes);
    if bytes.trim_ascii().is_empty() {
        return Err(Error::record(whole, problem!("it is empty", "make it again")));
    } else if bytes.iter().take(2).any(|&byte| byte == 0) {
        let problem = problem!("it is not text", "save it as UTF-8, or as UTF-16 with a byte-order mark");
        return Err(Error::record(whole, problem));
    }
    let mut reader = serde_json::Deserializer::from_slice(&bytes);
    let document = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let mut place = String::new();
        // The path's last segment is `Unknown` where a key itself is at fault.
        for step in error.path().iter().filter(|step| !matches!(step, Segment::Unknown)) {
            let dot = if place.is_empty() || matches!(step, Segment::Seq { .. }) { "" } else { "." };
            place += &format!("{dot}{step}");
        }
        let cut = if error.inner().is_eof() { "it is cut short: " } else { "" };
        Error::record(if place.is_empty() { whole } else { &place }, format_args!("{cut}{}", error.inner()))
    })?;
    reader.end().map_err(|error| Error::record(whole, error))?;
    Ok(document)
}

/// Whether a text input starts as a JSON object does.
pub fn is_json(bytes: &[u8]) -> bool {
    to_utf8(bytes).trim_ascii_start().starts_with(b"{")
}

/// A number in `radix`, or in the radix of one of these prefixes, which may be in either case.
pub fn number(word: &str, radix: u32, prefixes: &[(&str, u32)]) -> Option<u64> {
    let prefixed = prefixes.iter().find_map(|&(prefix, radix)| {
        let (start, digits) = word.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some((digits, radix))
    });
    let (digits, radix) = prefixed.unwrap_or((word, radix));
    u64::from_str_radix(digits, radix).ok()
}

/// A number as C spells it: decimal, hexadecimal after `0x`, or octal after `0`.
pub fn c_number(word: &str) -> Option<u64> {
    number(word, if word.starts_with('0') { 8 } else { 10 }, &[("0x", 16)])
}

/// A number that is hexadecimal with or without `0x`, as GNU ld's addresses and ld64's sizes are.
pub fn hex_number(word: &str) -> Option<u64> {
    number(word, 16, &[("0x", 16)])
}

/// How one small language, such as that of version scripts, is cut into tokens.
pub struct Syntax {
    /// Marks that are tokens by themselves, longest first.
    pub marks: &'static [&'static str],
    /// Sequences such as `::` that stay inside a word, though they start with a mark.
    pub joiners: &'static [&'static str],
    pub quotes: &'static [char],
    pub line_comment: char,
    /// Whether `/* */` is a comment.
    pub block_comments: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Quoted,
    Mark,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub text: &'t str,
    pub class: Class,
    pub line: usize,
}

impl Token<'_> {
    /// Whether this is that mark or keyword; quotes make any word a plain name.
    pub fn is(&self, text: &str) -> bool {
        self.class != Class::Quoted && self.text == text
    }

    pub fn is_name(&self) -> bool {
        matches!(self.class, Class::Word | Class::Quoted)
    }
}

/// Cuts a text into tokens, looking one ahead.
pub struct Scanner<'t> {
    rest: &'t str,
    file: &'t str,
    syntax: &'static Syntax,
    line: usize,
    ahead: Token<'t>,
}

impl<'t> Scanner<'t> {
    pub fn new(text: &'t str, file: &'t str, syntax: &'static Syntax) -> Result<Self> {
        let ahead = Token { text: "", class: Class::End, line: 1 };
        let mut scanner = Self { rest: text, file, syntax, line: 1, ahead };
        scanner.take()?;
        Ok(scanner)
    }

    pub fn peek(&self) -> Token<'t> {
        self.ahead
    }

    pub fn at_end(&self) -> bool {
        self.ahead.class == Class::End
    }

    pub fn take(&mut self) -> Result<Token<'t>> {
        let next = self.scan()?;
        Ok(std::mem::replace(&mut self.ahead, next))
    }

    /// The text after the token that `peek` gives.
    pub fn unscanned(&self) -> &'t str {
        self.rest
    }

    /// Takes the next token, and the first `length` bytes of `unscanned`, which the caller has read itself.
    pub fn take_with(&mut self, length: usize) -> Result<Token<'t>> {
        self.advance(length);
        self.take()
    }

    /// Takes that mark or keyword, if it is next.
    pub fn eat(&mut self, text: &str) -> Result<bool> {
        if self.ahead.is(text) { self.take().map(|_| true) } else { Ok(false) }
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text)? { Ok(()) } else { Err(self.unexpected(self.ahead, format_args!("`{text}`"))) }
    }

    /// Takes a word, quoted or not. `what` says what it should stand for.
    pub fn name(&mut self, what: &str) -> Result<Token<'t>> {
        if self.ahead.is_name() { self.take() } else { Err(self.unexpected(self.ahead, what)) }
    }

    pub fn unexpected(&self, found: Token<'_>, wanted: impl Display) -> Error {
        let shown: String = found.text.chars().take(60).flat_map(char::escape_debug).collect();
        match found.class {
            Class::End => self.error(found.line, format_args!("expected {wanted}, but the file ends")),
            _ => self.error(found.line, format_args!("expected {wanted}, but found `{shown}`")),
        }
    }

    pub fn error(&self, line: usize, message: impl Into<Problem>) -> Error {
        Error::input(format_args!("{}:{line}", self.file), message)
    }

    /// The error for valid syntax that downhaul does not support.
    pub fn unsupported(&self, line: usize, message: impl Into<Problem>) -> Error {
        Error::unsupported(message.into().at(format_args!("{}:{line}", self.file)))
    }

    fn scan(&mut self) -> Result<Token<'t>> {
        self.skip_blanks()?;
        let line = self.line;
        let (text, class) = match self.rest.chars().next() {
            None => return Ok(Token { text: "", class: Class::End, line: self.ahead.line }),
            Some(quote) if self.syntax.quotes.contains(&quote) => {
                let inside = &self.rest[1..];
                let end = inside.find([quote, '\n']).filter(|&end| inside[end..].starts_with(quote));
                let end = end.ok_or_else(|| self.error(line, "a quote is never closed"))?;
                self.advance(end + 2);
                (&inside[..end], Class::Quoted)
            }
            Some(_) => match self.word_length() {
                0 => (self.advance(self.mark(self.rest.as_bytes()).map_or(1, str::len)), Class::Mark),
                length => (self.advance(length), Class::Word),
            },
        };
        Ok(Token { text, class, line })
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.advance(self.rest.len() - self.rest.trim_ascii_start().len());
            let length = if self.rest.starts_with(self.syntax.line_comment) {
                self.rest.find('\n').unwrap_or(self.rest.len())
            } else if self.syntax.block_comments && self.rest.starts_with("/*") {
                self.rest[2..].find("*/").ok_or_else(|| self.error(self.line, "a comment is never closed"))? + 4
            } else {
                return Ok(());
            };
            self.advance(length);
        }
    }

    /// Every byte that ends a word is ASCII, so the length falls between characters.
    fn word_length(&self) -> usize {
        let mut rest = self.rest.as_bytes();
        while let [byte, tail @ ..] = rest {
            let letter = char::from(*byte);
            if letter.is_ascii_alphanumeric() || letter == '_' {
                rest = tail;
            } else if let Some(joiner) = self.syntax.joiners.iter().find(|joiner| rest.starts_with(joiner.as_bytes())) {
                rest = &rest[joiner.len()..];
            } else if letter.is_ascii_whitespace()
                || letter == self.syntax.line_comment
                || letter == '"'
                || self.syntax.block_comments && rest.starts_with(b"/*")
                || self.mark(rest).is_some()
            {
                break;
            } else {
                rest = tail;
            }
        }
        self.rest.len() - rest.len()
    }

    fn mark(&self, at: &[u8]) -> Option<&'static str> {
        self.syntax.marks.iter().copied().find(|mark| at.starts_with(mark.as_bytes()))
    }

    fn advance(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        self.rest = rest;
        taken
    }
}
