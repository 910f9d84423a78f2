//! Version scripts and dynamic lists.
//!
//! A symbol may match several patterns, and libraries rely on how GNU ld chooses. The first version that names it
//! outright wins, `global:` before `local:`. Then come the last global glob, any local glob, the last global `*`
//! and a local `*`.
//!
//! Export directives state versions too, with `SINCE` and `COMPAT`. Those join the scripts' versions here.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::patterns::{Candidate, Language, Pattern, Patterns, SYNTAX, parse_block, refuse_stray};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::export::{Export, SymbolVersion};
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

/// Where a pattern stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    /// Indexes into `VersionScript::versions` and `VersionScript::files`.
    version: u32,
    file: u32,
    line: u32,
}

/// All the version scripts of a link.
#[derive(Debug, Default)]
pub struct VersionScript {
    versions: Vec<Version>,
    /// Each version's index, by its name.
    indexes: HashMap<String, usize>,
    files: Vec<String>,
    /// Whether there is an anonymous version block, which rules out named ones.
    anonymous: bool,
    /// The patterns of all blocks.
    global: Patterns<Site>,
    local: Patterns<Site>,
    /// For each version that a script defines, its own global and local patterns.
    own: Vec<[Patterns<()>; 2]>,
}

impl VersionScript {
    pub fn add(&mut self, bytes: &[u8], file: &str) -> Result<()> {
        let text = decode(bytes);
        let mut scanner = open(&text, file)?;
        while !scanner.at_end() {
            self.block(&mut scanner)?;
        }
        self.files.push(file.into());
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
        let (version, file) = (self.versions.len() as u32, self.files.len() as u32);
        for &pattern in &patterns {
            let site = Site { version, file, line: pattern.line as u32 };
            if pattern.local { &mut self.local } else { &mut self.global }.add(pattern, site);
        }
        match name {
            Some(name) => self.version(name, &patterns, scanner)?,
            None => self.anonymous = true,
        }
        scanner.expect(";")
    }

    fn version(&mut self, name: Token<'_>, patterns: &[Pattern<'_>], scanner: &mut Scanner<'_>) -> Result<()> {
        refuse_stray(scanner, name, SymbolVersion::allows)?;
        let is_known = |name: &str| self.indexes.contains_key(name);
        if is_known(name.text) {
            let problem = Problem::new(format!("the version `{}` is defined twice", name.text), "join the two");
            return Err(scanner.error(name.line, problem));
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
        self.define(name.text, parents).map_err(|problem| scanner.error(name.line, problem))
    }

    fn define(&mut self, name: &str, parents: Vec<String>) -> Result<(), Problem> {
        if self.versions.len() == MAX_VERSIONS {
            return Err(problem!("there are more versions than ELF's limit of {MAX_VERSIONS}", "join some"));
        }
        self.indexes.insert(name.into(), self.versions.len());
        self.versions.push(Version { name: name.into(), parents });
        Ok(())
    }

    /// Defines the versions that the directives name and no script defines, and refuses a directive that a script
    /// contradicts. Each new version inherits from the one that sorts just before it.
    pub fn add_directives(&mut self, directives: &[Export]) -> Result<()> {
        if !self.files.is_empty() {
            directives.iter().try_for_each(|export| self.check(export))?;
        }
        let stated: Vec<_> = directives.par_chunks(1 << 13).flat_map_iter(version_names).collect();
        if stated.is_empty() {
            return Ok(());
        }
        let mut all: Vec<_> = stated.into_iter().map(String::from).chain(self.indexes.keys().cloned()).collect();
        all.sort_unstable_by(|one, other| release_order(one, other));
        all.dedup();
        for (at, name) in all.iter().enumerate() {
            if !self.indexes.contains_key(name) {
                self.define(name, all[..at].last().cloned().into_iter().collect()).map_err(Error::limit)?;
            }
        }
        Ok(())
    }

    /// A directive names its export outright, so it wins over any glob. Only the same name can contradict it.
    fn check(&self, export: &Export) -> Result<()> {
        let (name, symbol) = (&export.name, Candidate::new(export.name.as_bytes()));
        let Some((assignment, site)) = self.outright(&symbol) else { return Ok(()) };
        let place = || self.place(site);
        // A script names a symbol in each version that has a definition of it.
        let is_in = |version: &str| {
            let own = self.index(version).and_then(|index| self.own.get(index));
            own.is_some_and(|[global, _]| global.exact(&symbol).is_some())
        };
        let what = match (assignment, export.version.as_deref()) {
            (Assignment::Local, version) if version.is_some() || export.stated_at.line != 0 => {
                format!("`{name}` is exported, but {} makes it local", place())
            }
            (Assignment::Version(index), Some(SymbolVersion { name: since, is_compat: false })) if !is_in(since) => {
                format!("`{name}` has the version {since}, but {} gives it {}", place(), self.versions[index].name)
            }
            _ => return Ok(()),
        };
        Err(export.stated_at.error(Problem::new(what, "make the two agree, or take the name out of the script")))
    }

    /// `FILE:LINE` of the pattern that names this symbol outright.
    pub fn place_of(&self, name: &[u8]) -> Option<String> {
        self.outright(&Candidate::new(name)).map(|(_, site)| self.place(site))
    }

    fn place(&self, site: Site) -> String {
        format!("{}:{}", self.files[site.file as usize], site.line)
    }

    /// A version's index in `versions`.
    pub fn index(&self, name: &str) -> Option<usize> {
        self.indexes.get(name).copied()
    }

    /// The versions that have a name, in order.
    pub fn versions(&self) -> &[Version] {
        &self.versions
    }

    /// What the scripts say about a symbol, if anything.
    pub fn assign(&self, name: &[u8]) -> Option<Assignment> {
        let symbol = Candidate::new(name);
        (self.outright(&symbol).map(|(assignment, _)| assignment))
            .or_else(|| self.global.glob(&symbol).map(|site| self.exported_at(site)))
            .or_else(|| self.local.glob(&symbol).map(|_| Assignment::Local))
            .or(self.global.everything().map(|site| self.exported_at(site)))
            .or(self.local.everything().map(|_| Assignment::Local))
    }

    /// What the first pattern that names a symbol outright says.
    fn outright(&self, symbol: &Candidate<'_>) -> Option<(Assignment, Site)> {
        match (self.global.exact(symbol), self.local.exact(symbol)) {
            (Some(site), local) if local.is_none_or(|local| site.version <= local.version) => {
                Some((self.exported_at(site), site))
            }
            (_, local) => local.map(|site| (Assignment::Local, site)),
        }
    }

    fn exported_at(&self, site: Site) -> Assignment {
        if self.anonymous { Assignment::Global } else { Assignment::Version(site.version as usize) }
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

fn version_names(directives: &[Export]) -> HashSet<&str> {
    directives.iter().filter_map(|export| Some(&*export.version.as_ref()?.name)).collect()
}

/// Orders versions' names with their numbers compared as numbers, so that `V1.9` comes before `V1.10`.
fn release_order(one: &str, other: &str) -> Ordering {
    fn runs(name: &str) -> impl Iterator<Item = (bool, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
            if !run[0].is_ascii_digit() {
                return (true, 0, run);
            }
            // With no leading zeros, the longer number is the greater, however long they are.
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (false, digits.len(), digits)
        })
    }
    runs(one).cmp(runs(other)).then_with(|| one.cmp(other))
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
        self.patterns.add(Pattern { text: glob, quoted: false, language: Language::C, local: false, line: 0 }, ());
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
    fn a_directives_version_inherits_from_the_one_that_sorts_before_it() {
        let mut script = script("V1.9 { a; };").unwrap();
        let names = ["V1.10", "V1.9", "V1.2", "V1.100000000000000000000", "V1.2", "V1.2.1"];
        script.add_directives(&names.map(|name| Export::new("b").since(name))).unwrap();
        let shown: Vec<_> = script.versions().iter().map(|it| format!("{}<{}", it.name, it.parents.concat())).collect();
        assert_eq!(shown, ["V1.9<", "V1.2<", "V1.2.1<V1.2", "V1.10<V1.9", "V1.100000000000000000000<V1.10"]);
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
