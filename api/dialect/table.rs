//! The argument parser that every dialect shares. A dialect supplies rows of options, and the state that they update.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use hashbrown::HashMap;

use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::os_string;
use crate::model::text::c_number;
use crate::model::words::choices;

/// How a dialect spells its options.
pub struct Style {
    /// What starts an option, longest first.
    pub prefixes: &'static [&'static str],
    /// What joins a value to an option's name.
    pub separator: u8,
    /// The prefix after which a one-letter option may have its value attached, as in `-lc`.
    pub short_prefix: Option<&'static str>,
    /// One-letter options that win over any longer name with that first letter: with `o`, `-omagic` is `-o magic`.
    pub greedy: &'static [u8],
    /// The text that messages put before an option's name, such as `-z `.
    pub context: &'static str,
}

/// An option's names, separated by spaces, and its action. A final `*` means that the value is attached, as in `l*`.
pub type Row<S> = (&'static str, Action<S>);

pub enum Action<S> {
    Flag(fn(&mut S)),
    /// Takes any path, joined or as the next argument.
    Path(fn(&mut S, PathBuf)),
    /// Like `Path`, but the handler may reject the value.
    CheckedPath(fn(&mut S, PathBuf) -> Result<()>),
    /// Takes any text, joined or as the next argument.
    Text(fn(&mut S, String)),
    /// Like `Text`, but the handler may reject the value.
    Checked(fn(&mut S, Value<'_>) -> Result<()>),
    /// Takes the given number of following arguments.
    Several(usize, fn(&mut S, &[Value<'_>]) -> Result<()>),
    /// Takes a joined value, never the next argument. The string is the default value.
    Optional(&'static str, fn(&mut S, Value<'_>) -> Result<()>),
    /// Accepted with no effect, since the option asks only for an optimisation or for the default behaviour. A joined
    /// value is ignored too.
    Ignored,
    /// Like `Ignored`, but requires a value, joined or as the next argument.
    IgnoredValue,
    /// Fails as unsupported. The string is the error's advice on what to do instead.
    Refused(&'static str),
}

/// The advice for a `Refused` option that has no alternative.
pub const REMOVE: &str = "leave it out";

impl<S> Action<S> {
    pub fn needs_value(&self) -> bool {
        matches!(self, Self::Path(_) | Self::CheckedPath(_) | Self::Text(_) | Self::Checked(_) | Self::IgnoredValue)
    }
}

/// Joins the options' help lines: first the supported options, then the ignored ones. Refused options are left out.
pub fn help_lists<'a, S: 'a>(lines: impl Iterator<Item = (&'a Action<S>, String)>) -> String {
    let (mut supported, mut ignored) = (String::new(), String::new());
    for (action, line) in lines {
        match action {
            Action::Refused(_) => {}
            Action::Ignored | Action::IgnoredValue => ignored += &line,
            _ => supported += &line,
        }
    }
    format!("{supported}\nThese are accepted, and have no effect:\n{ignored}")
}

pub struct Parser<S: 'static> {
    style: &'static Style,
    actions: HashMap<&'static [u8], &'static Action<S>>,
}

/// An argument that names an option.
struct Match<'a, S: 'static> {
    /// The option's name with its prefix, as typed.
    name: &'a [u8],
    joined: Option<&'a [u8]>,
    action: &'static Action<S>,
}

impl<S> Parser<S> {
    pub fn new(style: &'static Style, tables: &[&'static [Row<S>]]) -> Self {
        Self::of(style, tables.iter().copied().flatten())
    }

    pub fn of(style: &'static Style, rows: impl Iterator<Item = &'static Row<S>>) -> Self {
        let named =
            rows.flat_map(|(names, action)| names.split_whitespace().map(move |name| (name.as_bytes(), action)));
        Self { style, actions: named.collect() }
    }

    /// Applies the arguments in order, and passes each that is not an option to `input`.
    pub fn run(&self, args: &[OsString], state: &mut S, input: fn(&mut S, PathBuf)) -> Result<()> {
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let bytes = arg.as_encoded_bytes();
            match self.style.prefixes.iter().find(|prefix| bytes.starts_with(prefix.as_bytes())) {
                None => input(state, arg.into()),
                Some(prefix) => {
                    let found = self.find(bytes, prefix).or_else(|| self.find_stem(bytes, prefix));
                    let found = found.ok_or_else(|| self.unknown(arg))?;
                    self.apply(&found, &mut args, state)?;
                }
            }
        }
        Ok(())
    }

    /// Applies one argument, ignoring the case of its name. Any value must be joined.
    /// Returns false if the argument is not a known option.
    pub fn apply_in_any_case(&self, arg: &OsStr, state: &mut S) -> Result<bool> {
        let bytes = arg.as_encoded_bytes();
        let mut parts = bytes.splitn(2, |&byte| byte == self.style.separator);
        let (name, joined) = (parts.next().unwrap_or_default(), parts.next());
        let key = self.style.prefixes.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()));
        let Some(action) = key.and_then(|key| self.actions.get(&key.to_ascii_lowercase()[..])) else {
            return Ok(false);
        };
        self.apply(&Match { name, joined, action }, &mut [].iter(), state).map(|()| true)
    }

    /// Matches `arg` as `NAME`, as `NAME` with a separator and a value, or as one letter with an attached value.
    fn find<'a>(&self, arg: &'a [u8], prefix: &str) -> Option<Match<'a, S>> {
        let start = prefix.len();
        let split = |end: usize, joined| {
            Some(Match { name: &arg[..end], joined, action: *self.actions.get(arg.get(start..end)?)? })
        };
        let short = || {
            let joined =
                arg.get(start + 1..).filter(|rest| !rest.is_empty() && self.style.short_prefix == Some(prefix));
            split(start + 1, Some(joined?)).filter(|short| short.action.needs_value())
        };
        let long = || match arg.iter().position(|&byte| byte == self.style.separator) {
            // In `-L=lib` the `=` is part of the value, not a separator.
            Some(at) if at == start + 1 => None,
            Some(at) => split(at, Some(&arg[at + 1..])),
            None => split(arg.len(), None),
        };
        if self.style.greedy.contains(arg.get(start)?) { short().or_else(long) } else { long().or_else(short) }
    }

    /// Matches `arg` against the names that end in `*`. The longest wins.
    fn find_stem<'a>(&self, arg: &'a [u8], prefix: &str) -> Option<Match<'a, S>> {
        let stems = self.actions.iter().filter_map(|(name, &action)| {
            let joined = arg[prefix.len()..].strip_prefix(name.strip_suffix(b"*")?)?;
            let stem = &arg[..arg.len() - joined.len()];
            Some(Match { name: stem.strip_suffix(b"=").unwrap_or(stem), joined: Some(joined), action })
        });
        stems.max_by_key(|found| found.name.len())
    }

    fn apply(&self, found: &Match<'_, S>, rest: &mut std::slice::Iter<'_, OsString>, state: &mut S) -> Result<()> {
        let option = &format!("{}{}", self.style.context, String::from_utf8_lossy(found.name));
        let mut raw = || {
            let raw = found.joined.map(os_string).or_else(|| rest.next().cloned());
            raw.ok_or_else(|| Error::usage(format!("{option} needs a value")))
        };
        let utf8 = |raw: OsString| {
            raw.into_string().map_err(|raw| Error::usage(format!("{option} {}: the value is not UTF-8", raw.display())))
        };
        match *found.action {
            Action::Flag(_) if found.joined.is_some() => return Err(Error::usage(format!("{option} takes no value"))),
            Action::Flag(set) => set(state),
            Action::Path(set) => set(state, raw()?.into()),
            Action::CheckedPath(set) => set(state, raw()?.into())?,
            Action::Text(set) => set(state, utf8(raw()?)?),
            Action::Optional(text, set) if found.joined.is_none() => set(state, Value { option, text })?,
            Action::Checked(set) | Action::Optional(_, set) => set(state, Value { option, text: &utf8(raw()?)? })?,
            Action::Several(count, set) => {
                let missing = |_| Error::usage(format!("{option} needs {count} values"));
                let texts = (0..count).map(|_| utf8(raw().map_err(missing)?)).collect::<Result<Vec<_>>>()?;
                set(state, &texts.iter().map(|text| Value { option, text }).collect::<Vec<_>>())?;
            }
            Action::Ignored => {}
            Action::IgnoredValue => drop(raw()?),
            Action::Refused(way_out) => {
                return Err(Error::unsupported(problem!("{option} is not supported", "{way_out}")));
            }
        }
        Ok(())
    }

    fn unknown(&self, arg: &OsStr) -> Error {
        let (context, arg) = (self.style.context, arg.display());
        Error::usage(problem!("unknown option {context}{arg}", "--help lists the options"))
    }
}

/// An option's value, kept with the option's name so that error messages can quote both.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    option: &'a str,
    pub text: &'a str,
}

impl<'a> Value<'a> {
    /// Wraps `text`, a substring of the value, under the same option's name.
    pub fn part(self, text: &'a str) -> Self {
        Self { text, ..self }
    }

    pub fn wrong(self, problem: impl Into<Problem>) -> Error {
        Error::usage(problem.into().after(format!("{} {}: ", self.option, self.text)))
    }

    pub fn unsupported(self, way_out: impl Display) -> Error {
        Error::unsupported(Problem::new(format!("{} {} is not supported", self.option, self.text), way_out))
    }

    pub fn number(self) -> Result<u64> {
        c_number(self.text).ok_or_else(|| self.wrong("expected a number"))
    }

    pub fn parse<T: FromStr<Err: Display>>(self) -> Result<T> {
        self.text.parse().map_err(|problem| self.wrong(problem))
    }

    /// Looks the value up in `words`. The error lists the words.
    pub fn choose<T: Clone>(self, words: &[(&str, T)]) -> Result<T> {
        let chosen = words.iter().find(|(word, _)| *word == self.text).map(|(_, meaning)| meaning.clone());
        chosen.ok_or_else(|| self.wrong(format!("expected {}", choices(words.iter().map(|(word, _)| word)))))
    }

    /// Accepts the value if it is among `words`, and otherwise fails as unsupported.
    pub fn only(self, words: &[&str]) -> Result<()> {
        if words.contains(&self.text) { Ok(()) } else { Err(self.unsupported(format!("use {}", choices(words)))) }
    }
}
