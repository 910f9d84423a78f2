//! Version scripts and dynamic lists.
//!
//! A symbol may match several patterns, and libraries rely on how GNU ld chooses. The first version that names it
//! outright wins, `global:` before `local:`. Then come the last global glob, any local glob, the last global `*`
//! and a local `*`.

use std::collections::HashSet;

use super::patterns::{Candidate, Language, Pattern, Patterns, SYNTAX, parse_block, refuse_stray};
use crate::model::error::{Problem, Result, problem};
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
    names: HashSet<String>,
    /// Whether there is an anonymous version block, which rules out named ones.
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
        let mut scanner = open(&text, file)?;
        while !scanner.at_end() {
            self.block(&mut scanner)?;
        }
        Ok(())
    }

    /// `[name] { patterns } [parents];`
    fn block(&mut self, scanner: &mut Scanner<'_>) -> Result<()> {
        let first = scanner.peek();
        let name = if first.is("{") { None } else { Some(scanner.name("a version's name or `{`")?) };
        if name.is_some() && self.anonymous || name.is_none() && !self.versions.is_empty() {
            let problem = problem!("a version with no name cannot stand beside named ones", "name it");
            return Err(scanner.error(first.line, problem));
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
        refuse_stray(scanner, name, |mark| "_.$-+".contains(mark))?;
        let is_known = |name: &str| self.names.contains(name);
        if is_known(name.text) {
            let problem = Problem::new(format!("the version `{}` is defined twice", name.text), "join the two");
            return Err(scanner.error(name.line, problem));
        }
        if self.versions.len() == MAX_VERSIONS {
            let message = problem!("there are more versions than ELF's limit of {MAX_VERSIONS}", "join some");
            return Err(scanner.error(name.line, message));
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
        self.names.insert(name.text.into());
        self.versions.push(Version { name: name.text.into(), parents });
        Ok(())
    }

    /// The versions that have a name, in order.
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

    /// The literal C names that the scripts make global.
    pub fn exact_names(&self) -> impl Iterator<Item = &str> {
        self.global.names()
    }
}

/// Starts scanning a script. An empty file is refused: a failed generator leaves one, and it would export everything.
fn open<'t>(text: &'t str, file: &'t str) -> Result<Scanner<'t>> {
    let scanner = Scanner::new(text, file, &SYNTAX)?;
    if scanner.at_end() {
        return Err(scanner.error(1, problem!("it is empty", "make it again, or leave it out")));
    }
    Ok(scanner)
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
        let mut scanner = open(&text, file)?;
        while !scanner.at_end() {
            let line = scanner.peek().line;
            scanner.expect("{")?;
            for pattern in parse_block(&mut scanner)? {
                if pattern.local {
                    return Err(scanner.error(line, problem!("a dynamic list has no `local:`", "use a version script")));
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
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Assignment::{Global, Local, Version as In};
    use super::*;
    use crate::model::testing::{assert_refused, jumble, resaved, seeded};

    fn script(text: &str) -> Result<VersionScript> {
        let mut script = VersionScript::default();
        script.add(text.as_bytes(), "x.map").map(|()| script)
    }

    #[test]
    fn a_name_beats_a_glob_and_a_glob_beats_a_star() {
        let text = "# Comments of\nA { global: api_*; both; local: api_secret; tmp_*; *; };\n/* both\nkinds. */\n\
                    B {\n  api_new*; tmp_kept; both; \"odd*\"; global; esc\\*; } A;\n";
        for script in [script(text).unwrap(), script(&resaved(text)).unwrap()] {
            assert_eq!(script.versions()[1], Version { name: "B".into(), parents: vec!["A".into()] });
            let cases = [("api_old", In(0)), ("api_newer", In(1)), ("api_secret", Local), ("both", In(0))];
            let more = [("tmp_kept", In(1)), ("tmp_x", Local), ("odd*", In(1)), ("odder", Local), ("global", In(1))];
            for (name, assignment) in cases.into_iter().chain(more) {
                assert_eq!(script.assign(name.as_bytes()), Some(assignment), "{name}");
            }
            assert_eq!(script.exact_names().collect::<Vec<_>>(), ["both", "tmp_kept", "odd*", "global", "esc*"]);
        }
    }

    #[test]
    fn a_local_glob_beats_a_global_star_and_silence_assigns_nothing() {
        let script = script("{global:*;local:_*;};").unwrap();
        assert_eq!([script.assign(b"a"), script.assign(b"_a")], [Some(Global), Some(Local)]);
        assert_eq!(self::script("V { a; };").unwrap().assign(b"b"), None);
    }

    #[test]
    fn cxx_patterns_match_names_as_gnu_ld_demangles_them() {
        let text = r#"{ extern "C++" { geo::*; "f(int, char const*)"; vtable?for?geo::*; "typeinfo for geo::Box";
                        non-virtual?thunk?to?geo::*; plain }; local: *; };"#;
        let script = script(text).unwrap();
        for name in ["_ZN3geo4areaEv", "_Z1fiPKc", "_ZTVN3geo3BoxE", "_ZTIN3geo3BoxE", "_ZThn8_N3geo3Box1fEv", "plain"]
        {
            assert_eq!(script.assign(name.as_bytes()), Some(Global), "{name}");
        }
        assert_eq!(script.assign(b"_Z1fi"), Some(Local));
        assert_eq!(script.exact_names().count(), 0);
    }

    #[test]
    fn only_a_versions_own_patterns_hide_what_symver_put_there() {
        let script = script("A { global: kept; local: *; }; B { };").unwrap();
        assert_eq!(
            [script.hides_in(0, b"x"), script.hides_in(0, b"kept"), script.hides_in(1, b"x")],
            [true, false, false]
        );
    }

    #[test]
    fn errors_name_the_line() {
        assert_refused(script("A {\n a\n b; };"), 1, &["x.map:3", "`;`"]);
        assert_refused(script("A { a; };\nA { b; };"), 1, &["x.map:2", "twice"]);
        assert_refused(script("A { a; } Z;"), 1, &["x.map:1", "`Z`"]);
        assert_refused(script("{ a; };\nA { b; };"), 1, &["x.map:2", "no name"]);
        assert_refused(script("{ extern \"Ada\" { a; }; };"), 1, &["Ada"]);
        assert_refused(script("A { a;\n/* b"), 1, &["x.map:2", "comment"]);
        assert_refused(script(&format!("{{ {}", "extern \"C\" {".repeat(100_000))), 1, &["file ends"]);
    }

    #[test]
    fn a_stray_mark_is_no_part_of_a_name() {
        let cxx = r#"extern "C++" { geo::a,geo::b; }"#;
        for names in ["a,b", "'a'", "\u{a0}*", "a\u{200b}", "\u{201c}a\u{201d}", "+a", "a()", "a@V1", cxx] {
            assert_refused(script(&format!("{{\n{names}; }};")), 1, &["x.map:2", "quotes"]);
        }
        assert_refused(script("V1, { a; };"), 1, &["x.map:1", "`,`"]);
        assert_refused(script("# nothing\n"), 1, &["x.map:1", "empty"]);
        let script = script(r#"{ "a,b"; größe; c.d$-1; extern "C++" { Box::~Box*; pair<int,*>::*; }; };"#).unwrap();
        assert_eq!(script.exact_names().collect::<Vec<_>>(), ["a,b", "größe", "c.d$-1"]);
    }

    #[test]
    fn a_dynamic_list_is_a_set() {
        let mut set = NameSet::default();
        set.add_list(b"{ a; b*; }; { extern \"C++\" { geo::*; }; };", "x.list").unwrap();
        set.add_glob("c?");
        let names: [&[u8]; 5] = [b"a", b"bb", b"cc", b"_ZN3geo4areaEv", b"ab"];
        assert_eq!(names.map(|name| set.contains(name)), [true, true, true, true, false]);
        assert_refused(set.add_list(b"{ local: a; };", "x.list"), 1, &["x.list:1", "local"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_versions_that_exist_or_names_the_file(
            text in jumble(&["a;", "*;", "[é;", "};", "B {", "local:", ":", "::", "extern \"C++\" {", "\"", "/*", "#"])
        ) {
            match script(&format!("A {{ {text} }};")) {
                Ok(script) => prop_assert!(!matches!(script.assign(b"a"), Some(In(at)) if at >= script.versions().len())),
                Err(error) => prop_assert!(error.to_string().starts_with("x.map:")),
            }
        }
    }
}
