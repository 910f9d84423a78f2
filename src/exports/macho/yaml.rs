//! The YAML of text stubs: documents of keys, each with a list of words or a list of groups of such keys.
//!
//! Every link reads the system's stubs, which run to megabytes, so the words are borrowed and nothing else of YAML is
//! understood.

use std::borrow::Cow;

pub type Word<'t> = Cow<'t, str>;

/// A document, or one item of a list in it.
#[derive(Debug, Default)]
pub struct Group<'t> {
    pub lists: Vec<(&'t str, Vec<Word<'t>>)>,
    /// With the key that each stands under.
    pub groups: Vec<(&'t str, Group<'t>)>,
}

impl<'t> Group<'t> {
    pub fn list(&self, key: &str) -> &[Word<'t>] {
        self.lists.iter().find(|(name, _)| *name == key).map_or(&[], |(_, words)| words)
    }

    pub fn word(&self, key: &str) -> Option<&str> {
        self.list(key).first().map(|word| &**word)
    }
}

/// The error is the number of the line that cannot be read.
pub fn documents(text: &str) -> Result<Vec<Group<'_>>, usize> {
    let (mut reader, mut documents) = (Reader { rest: text }, Vec::new());
    while !reader.rest.is_empty() {
        let read = reader.line(&mut documents);
        read.ok_or_else(|| 1 + text[..text.len() - reader.rest.len()].matches('\n').count())?;
    }
    Ok(documents)
}

/// A word in quotes, in which it can hold anything but a control character.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', "''"))
}

struct Reader<'t> {
    rest: &'t str,
}

impl<'t> Reader<'t> {
    fn line(&mut self, documents: &mut Vec<Group<'t>>) -> Option<()> {
        if self.eat("---") {
            documents.push(Group::default());
        } else if !self.eat("...") {
            let is_indented = !self.blanks().is_empty();
            if !matches!(self.rest.bytes().next(), None | Some(b'#' | b'\r' | b'\n')) {
                self.entry(documents.last_mut()?, is_indented)?;
            }
        }
        self.take_while(|byte| byte != b'\n');
        self.eat("\n");
        Some(())
    }

    fn entry(&mut self, document: &mut Group<'t>, is_indented: bool) -> Option<()> {
        let is_item = self.eat("- ") || self.eat("-\t");
        let (key, heading) = (self.key(), document.lists.last().map(|&(key, _)| key));
        if is_item && key.is_some() {
            document.groups.push((heading?, Group::default()));
        }
        let is_inner = (is_item || is_indented) && document.groups.last().map(|&(key, _)| key) == heading;
        let group = if is_inner { &mut document.groups.last_mut()?.1 } else { document };
        match key {
            Some(key) => group.lists.push((key, self.value()?)),
            None => group.lists.last_mut()?.1.extend(self.value()?),
        }
        Some(())
    }

    fn key(&mut self) -> Option<&'t str> {
        let mut ahead = Self { rest: self.rest.trim_start_matches([' ', '\t']) };
        let key = ahead.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        (ahead.eat(":") && ahead.rest.bytes().next().is_none_or(|byte| byte.is_ascii_whitespace())).then_some(())?;
        self.rest = ahead.rest;
        Some(key)
    }

    fn value(&mut self) -> Option<Vec<Word<'t>>> {
        self.blanks();
        if !self.eat("[") {
            return Some(Vec::from_iter(Some(self.word(false)?).filter(|word| !word.is_empty())));
        }
        let mut words = Vec::new();
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace() || byte == b',');
            match self.rest.bytes().next()? {
                b']' => return Some(words),
                b'#' => drop(self.take_while(|byte| byte != b'\n')),
                _ => words.push(self.word(true)?),
            }
        }
    }

    fn word(&mut self, in_brackets: bool) -> Option<Word<'t>> {
        if self.eat("\"") {
            let word = self.take_while(|byte| byte != b'"');
            return self.eat("\"").then_some(word.into());
        }
        if !self.eat("'") {
            let ends = |byte| matches!(byte, b'\n' | b'#') || in_brackets && matches!(byte, b',' | b']');
            return Some(self.take_while(|byte| !ends(byte)).trim_ascii_end().into());
        }
        let mut word = Word::from(self.take_while(|byte| byte != b'\''));
        while self.eat("''") {
            word.to_mut().extend(["'", self.take_while(|byte| byte != b'\'')]);
        }
        self.eat("'").then_some(word)
    }

    fn blanks(&mut self) -> &'t str {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'))
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// The test treats every byte outside ASCII alike, so that the cut falls between characters.
    #[inline]
    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'t str {
        let (taken, rest) = self.rest.split_at(self.rest.bytes().take_while(|&byte| test(byte)).count());
        self.rest = rest;
        taken
    }
}
