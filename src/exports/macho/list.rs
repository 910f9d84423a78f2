//! ld64's lists of symbols: one name or wildcard pattern a line, and `#` comments.

use crate::exports::patterns::{Candidate, Language, Pattern, Patterns};
use crate::model::text::decode;

#[derive(Debug, Default)]
pub struct SymbolList(Patterns<()>);

impl SymbolList {
    pub fn add(&mut self, text: &str) {
        self.0.add(Pattern { text, quoted: false, language: Language::C, local: false }, ());
    }

    pub fn add_file(&mut self, bytes: &[u8]) {
        lines(&decode(bytes)).for_each(|line| self.add(line));
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.0.contains(&Candidate::new(name))
    }

    /// Those that are stated outright.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.names()
    }
}

/// The lines that say something, less their comments.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).filter_map(|line| line.split('#').next()).map(str::trim).filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_holds_names_and_patterns_however_it_was_saved() {
        let mut list = SymbolList::default();
        list.add_file(b"\xef\xbb\xbf_a\r\n# _b\r\n\r\n  _c?  # note\r\n_d*");
        let held = ["_a", "_b", "_c", "_c1", "_door"].map(|name| list.contains(name.as_bytes()));
        assert_eq!(held, [true, false, false, true, true]);
        assert_eq!(list.names().collect::<Vec<_>>(), ["_a"]);
    }
}
