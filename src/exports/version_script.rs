//! Version scripts and dynamic lists.
//!
//! A symbol may match several patterns, and libraries rely on how GNU ld chooses. The first version that names it
//! outright wins, `global:` before `local:`. Then come the last global glob, any local glob, the last global `*`
//! and a local `*`.

use super::patterns::{Candidate, Language, Pattern, Patterns, SYNTAX, parse_block};
use crate::model::error::Result;
use crate::model::text::{Scanner, Token, decode};

/// A version's index is 15 bits, and the first two have fixed meanings.
const MAX_VERSIONS: usize = 0x7ffe;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub name: String,
    pub parents: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    Local,
    /// Exported, with no version.
    Global,
    /// An index into `VersionScript::versions`.
    Version(usize),
}

/// All the version scripts of a link.
#[derive(Debug, Default)]
pub struct VersionScript {
    versions: Vec<Version>,
    /// Whether there is a block with no name; then there is no other kind.
    anonymous: bool,
    /// The patterns of all blocks, each with its version's index.
    global: Patterns<usize>,
    local: Patterns<usize>,
    /// For each version, its own global and local patterns.
    own: Vec<[Patterns<()>; 2]>,
}

impl VersionScript {
    pub fn add(&mut self, bytes: &[u8], file: &str) -> Result<()> {
        let text = decode(bytes);
        let mut scanner = Scanner::new(&text, file, &SYNTAX)?;
        while !scanner.at_end() {
            self.block(&mut scanner)?;
        }
        Ok(())
    }

    /// `[name] { patterns } [parents];`
    fn block(&mut self, scanner: &mut Scanner<'_>) -> Result<()> {
        let first = scanner.peek();
        let name = if first.is("{") { None } else { Some(scanner.name("a version's name or `{`")?) };
        if if name.is_some() { self.anonymous } else { !self.versions.is_empty() } {
            return Err(scanner.error(first.line, "a version with no name cannot stand beside named ones; name it"));
        }
        scanner.expect("{")?;
        let patterns = parse_block(scanner)?;
        for &pattern in &patterns {
            if pattern.local { &mut self.local } else { &mut self.global }.add(pattern, self.versions.len());
        }
        match name {
            Some(name) => self.version(name, &patterns, scanner)?,
            None => self.anonymous = true,
        }
        scanner.expect(";")
    }

    fn version(&mut self, name: Token<'_>, patterns: &[Pattern<'_>], scanner: &mut Scanner<'_>) -> Result<()> {
        let is_known = |name: &str| self.versions.iter().any(|version| version.name == name);
        if is_known(name.text) {
            return Err(scanner.error(name.line, format!("the version `{}` is defined twice; join the two", name.text)));
        }
        if self.versions.len() == MAX_VERSIONS {
            return Err(scanner.error(name.line, format!("ELF has room for only {MAX_VERSIONS} versions")));
        }
        let mut parents = Vec::new();
        while scanner.peek().is_name() {
            let parent = scanner.take()?;
            if !is_known(parent.text) {
                return Err(scanner.unexpected(parent, "`;` or a version that is defined earlier"));
            }
            parents.push(parent.text.into());
        }
        let mut own = <[Patterns<()>; 2]>::default();
        for &pattern in patterns {
            own[usize::from(pattern.local)].add(pattern, ());
        }
        self.own.push(own);
        self.versions.push(Version { name: name.text.into(), parents });
        Ok(())
    }

    /// Those that have a name, in order.
    pub fn versions(&self) -> &[Version] {
        &self.versions
    }

    /// What the scripts say about a symbol, if anything.
    pub fn assign(&self, name: &[u8]) -> Option<Assignment> {
        let symbol = Candidate::new(name);
        let global = |index| if self.anonymous { Assignment::Global } else { Assignment::Version(index) };
        match (self.global.exact(&symbol), self.local.exact(&symbol)) {
            (Some(version), local) if local.is_none_or(|local| version <= local) => Some(global(version)),
            (_, Some(_)) => Some(Assignment::Local),
            _ => (self.global.glob(&symbol).map(global))
                .or_else(|| self.local.glob(&symbol).map(|_| Assignment::Local))
                .or(self.global.everything().map(global))
                .or(self.local.everything().map(|_| Assignment::Local)),
        }
    }

    /// Whether a version hides a name that `.symver` put in it: its own `local:` matches, and its `global:` does not.
    pub fn hides_in(&self, version: usize, name: &[u8]) -> bool {
        let symbol = Candidate::new(name);
        self.own.get(version).is_some_and(|[global, local]| local.contains(&symbol) && !global.contains(&symbol))
    }

    /// The C names that are made global outright.
    pub fn exact_names(&self) -> impl Iterator<Item = &str> {
        self.global.names()
    }

    pub fn is_empty(&self) -> bool {
        self.versions.is_empty() && self.global.is_empty() && self.local.is_empty()
    }
}

/// The symbols that dynamic lists and `--export-dynamic-symbol` name.
#[derive(Debug, Default)]
pub struct NameSet {
    patterns: Patterns<()>,
}

impl NameSet {
    /// Reads blocks of the form `{ patterns };`.
    pub fn add_list(&mut self, bytes: &[u8], file: &str) -> Result<()> {
        let text = decode(bytes);
        let mut scanner = Scanner::new(&text, file, &SYNTAX)?;
        while !scanner.at_end() {
            let line = scanner.peek().line;
            scanner.expect("{")?;
            for pattern in parse_block(&mut scanner)? {
                if pattern.local {
                    return Err(scanner.error(line, "a dynamic list has no `local:`; use a version script"));
                }
                self.patterns.add(pattern, ());
            }
            scanner.expect(";")?;
        }
        Ok(())
    }

    pub fn add_glob(&mut self, glob: &str) {
        self.patterns.add(Pattern { text: glob, quoted: false, language: Language::C, local: false }, ());
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.patterns.contains(&Candidate::new(name))
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }
}
