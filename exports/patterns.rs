//! The lists of names in version scripts and dynamic lists: their grammar, and finding a symbol in them.

use std::cell::OnceCell;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::glob::{Glob, GlobSet};
use crate::model::error::{Result, problem};
use crate::model::names::demangle_cxx;
use crate::model::text::{Class, Scanner, Syntax, Token};

pub const SYNTAX: Syntax =
    Syntax { marks: &["{", "}", ";", ":"], joiners: &["::"], quotes: &['"'], line_comment: '#', block_comments: true };

/// Which spelling of a symbol a pattern is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

#[derive(Clone, Copy, Debug)]
pub struct Pattern<'t> {
    pub text: &'t str,
    /// A quoted pattern is matched literally, with no wildcards.
    pub quoted: bool,
    pub language: Language,
    /// Whether it stands under `local:`.
    pub local: bool,
    pub line: usize,
}

/// Parses a block's patterns, from after its `{` through its `}`.
pub fn parse_block<'t>(scanner: &mut Scanner<'t>) -> Result<Vec<Pattern<'t>>> {
    let mut patterns = Vec::new();
    let mut local = false;
    let mut languages = vec![Language::C];
    while let Some(&language) = languages.last() {
        if scanner.eat("}")? {
            languages.pop();
        } else if !scanner.eat(";")? {
            let word = scanner.name("a symbol's name or `}`")?;
            if (word.is("global") || word.is("local")) && scanner.eat(":")? {
                local = word.is("local");
            } else if word.is("extern") && scanner.peek().class == Class::Quoted {
                languages.push(parse_language(scanner)?);
                scanner.expect("{")?;
            } else {
                refuse_stray(scanner, word, |mark| is_in_pattern(mark, word.text, language))?;
                let Token { text, class, line } = word;
                patterns.push(Pattern { text, quoted: class == Class::Quoted, language, local, line });
                if !scanner.peek().is("}") {
                    scanner.expect(";")?;
                }
            }
        }
    }
    Ok(patterns)
}

/// Refuses an unquoted word with punctuation that `is_allowed` rejects, since the typo would silently match nothing.
pub fn refuse_stray(scanner: &Scanner<'_>, word: Token<'_>, is_allowed: impl Fn(char) -> bool) -> Result<()> {
    let Token { text, class: Class::Word, line } = word else { return Ok(()) };
    let Some(mark) = text.chars().find(|&mark| !mark.is_alphanumeric() && !is_allowed(mark)) else { return Ok(()) };
    let mark = if mark.is_ascii_graphic() { format!("`{mark}`") } else { format!("U+{:04X}", u32::from(mark)) };
    Err(scanner.error(line, problem!("{mark} strays into `{text}`", "remove it, or put the name in double quotes")))
}

fn is_in_pattern(mark: char, pattern: &str, language: Language) -> bool {
    let is_in_cxx = || "~<>()&=+/%|".contains(mark) || (mark == ',' && pattern.contains(['<', '(']));
    "_.$-:*?[]!^\\".contains(mark) || (language == Language::Cxx && is_in_cxx())
}

fn parse_language(scanner: &mut Scanner<'_>) -> Result<Language> {
    let name = scanner.take()?;
    match name.text.to_ascii_uppercase().as_str() {
        "C" => Ok(Language::C),
        "C++" => Ok(Language::Cxx),
        _ => Err(scanner.unexpected(name, r#"the language "C" or "C++""#)),
    }
}

/// A symbol to look up. It is demangled at most once, and only if some pattern is for C++.
pub struct Candidate<'n> {
    name: &'n [u8],
    demangled: OnceCell<Option<String>>,
}

impl<'n> Candidate<'n> {
    pub fn new(name: &'n [u8]) -> Self {
        Self { name, demangled: OnceCell::new() }
    }

    fn spelled(&self, language: Language) -> &[u8] {
        match language {
            Language::C => self.name,
            Language::Cxx => {
                self.demangled.get_or_init(|| demangle_cxx(self.name)).as_ref().map_or(self.name, String::as_bytes)
            }
        }
    }
}

/// Patterns, each with a value.
#[derive(Debug)]
pub struct Patterns<T> {
    /// The literal names, indexed by `Language`. A repeated name keeps its first value.
    exact: [IndexMap<Box<[u8]>, T, RandomState>; 2],
    /// The globs, indexed by `Language`. Each has a sequence number across both languages, to find the last match.
    globs: [GlobSet<(usize, T)>; 2],
    /// The value of the last lone `*`.
    everything: Option<T>,
}

impl<T> Default for Patterns<T> {
    fn default() -> Self {
        Self { exact: Default::default(), globs: Default::default(), everything: None }
    }
}

impl<T: Copy + Ord> Patterns<T> {
    pub fn add(&mut self, pattern: Pattern<'_>, value: T) {
        let exact = &mut self.exact[pattern.language as usize];
        if pattern.quoted || !pattern.text.contains(['*', '?', '[', '\\']) {
            exact.entry(pattern.text.as_bytes().into()).or_insert(value);
        } else if pattern.text == "*" {
            self.everything = Some(value);
        } else {
            let glob = Glob::new(pattern.text);
            match glob.literal() {
                Some(name) => drop(exact.entry(name.into()).or_insert(value)),
                None => {
                    let place = self.globs.iter().map(GlobSet::count).sum();
                    self.globs[pattern.language as usize].push(glob, (place, value));
                }
            }
        }
    }

    /// The least value among the literal patterns that match the symbol.
    pub fn exact(&self, symbol: &Candidate<'_>) -> Option<T> {
        let tables = self.exact.iter().zip([Language::C, Language::Cxx]).filter(|(names, _)| !names.is_empty());
        tables.filter_map(|(names, language)| names.get(symbol.spelled(language)).copied()).min()
    }

    /// The value of the last glob that matches, a lone `*` aside.
    pub fn glob(&self, symbol: &Candidate<'_>) -> Option<T> {
        let sets = self.globs.iter().zip([Language::C, Language::Cxx]).filter(|(set, _)| set.count() > 0);
        sets.filter_map(|(set, language)| set.last_match(symbol.spelled(language))).max().map(|&(_, value)| value)
    }

    pub fn everything(&self) -> Option<T> {
        self.everything
    }

    pub fn contains(&self, symbol: &Candidate<'_>) -> bool {
        self.everything.or_else(|| self.exact(symbol)).or_else(|| self.glob(symbol)).is_some()
    }

    /// The C patterns that are literal names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.exact[Language::C as usize].keys().filter_map(|name| str::from_utf8(name).ok())
    }
}
