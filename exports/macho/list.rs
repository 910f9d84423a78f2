//! ld64's lists of symbols: one name or wildcard pattern a line, and `#` comments.

use std::fmt::Display;

use crate::exports::patterns::{Candidate, Language, Pattern, Patterns};
use crate::model::error::{Error, Result, problem};
use crate::model::names::text;
use crate::model::text::decode;

#[derive(Debug, Default)]
pub struct SymbolList {
    patterns: Patterns<()>,
    /// The entries that contain an `is_stray` character, each with where it was given.
    doubtful: Vec<(String, String)>,
    has_patterns: bool,
}

impl SymbolList {
    /// `place` says where the entry was given.
    pub fn add(&mut self, text: &str, place: impl Display) {
        self.patterns.add(Pattern { text, quoted: false, language: Language::C, local: false, line: 0 }, ());
        self.has_patterns |= text.contains(['*', '?', '[']);
        if text.contains(is_stray) {
            self.doubtful.push((text.into(), place.to_string()));
        }
    }

    pub fn add_file(&mut self, bytes: &[u8], file: impl Display) {
        lines(&decode(bytes)).for_each(|(number, line)| self.add(line, format_args!("{file}:{number}")));
    }

    /// Refuses an entry that would have matched one of `names` but for a stray comma, quote or the like. Symbol names
    /// may contain such characters, so only a near miss shows that an entry is a mistake.
    pub fn refuse_stray_marks<'n>(&self, mut names: impl Iterator<Item = &'n [u8]>) -> Result<()> {
        let meant = |entries: &[(String, String)]| {
            let (mut list, words) = (Self::default(), entries.iter().flat_map(|(entry, _)| entry.split(is_stray)));
            words.for_each(|word| list.add(word, ""));
            list
        };
        if self.doubtful.is_empty() {
            return Ok(());
        }
        let all = meant(&self.doubtful);
        let Some(name) = names.find(|name| all.contains(name) && !self.contains(name)) else { return Ok(()) };
        self.doubtful.chunks(1).filter(|entry| meant(entry).contains(name)).flatten().try_for_each(|(entry, place)| {
            let problem = format!("a stray mark keeps `{}` from matching {}", entry.escape_default(), text(name));
            Err(Error::input(place, problem!("{problem}", "write one bare name or pattern on each line")))
        })
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.patterns.contains(&Candidate::new(name))
    }

    pub fn has_patterns(&self) -> bool {
        self.has_patterns
    }

    /// The entries that are plain names, and not patterns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.patterns.names()
    }
}

/// A character that separates or quotes names in other kinds of list, or that is invisible.
fn is_stray(character: char) -> bool {
    character.is_whitespace()
        || character.is_control()
        || matches!(character, ',' | ';' | '"' | '\'' | '`' | '\u{200b}'..='\u{200f}' | '\u{2018}'..='\u{201f}' | '\u{2060}' | '\u{feff}')
}

/// The lines that say something, less their comments, each with its number.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines().filter_map(|line| line.split('#').next()).map(str::trim))
        .filter(|(_, line)| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_holds_names_and_patterns_however_it_was_saved() {
        let mut list = SymbolList::default();
        list.add_file(b"\xef\xbb\xbf_a\r\n# _b\r\n\r\n  _c?  # note\r\n_d*", "list");
        let held = ["_a", "_b", "_c", "_c1", "_door"].map(|name| list.contains(name.as_bytes()));
        assert_eq!(held, [true, false, false, true, true]);
        assert_eq!(list.names().collect::<Vec<_>>(), ["_a"]);
    }
}
