//! Replaces macros by their bodies (C11, section 6.10.3).

use std::borrow::Cow;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::tokens::tokens;
use crate::model::limits::MAX_TYPE_NESTING;

/// The limit on the bytes that one macro's expansion passes through. A few macros can double each other without end.
const MOST_BYTES: usize = 1 << 16;

type Token<'a> = Cow<'a, str>;

/// The tokens that a use of `name` comes to. `None` if they are malformed or too many.
pub fn expand<'a>(name: &'a str, definition: &dyn Fn(&str) -> Option<&'a str>) -> Option<Vec<Token<'a>>> {
    Expander { definition, active: IndexSet::default(), room: MOST_BYTES }.scan(vec![name.into()], 0)
}

enum Step<'a> {
    Token(Token<'a>),
    /// The end of the latest active macro's body.
    Leave,
}

struct Expander<'e, 'a> {
    definition: &'e dyn Fn(&str) -> Option<&'a str>,
    /// The macros whose bodies are being scanned. Their names are not replaced again.
    active: IndexSet<Token<'a>, RandomState>,
    room: usize,
}

impl<'a> Expander<'_, 'a> {
    fn scan(&mut self, input: Vec<Token<'a>>, depth: usize) -> Option<Vec<Token<'a>>> {
        (depth < MAX_TYPE_NESTING).then_some(())?;
        let (mut pending, mut output) = (Vec::from_iter(input.into_iter().rev().map(Step::Token)), Vec::new());
        while let Some(name) = self.next(&mut pending) {
            self.spend(&name)?;
            let Some(rest) = (self.definition)(&name).filter(|_| !self.active.contains(&name)) else {
                output.push(name);
                continue;
            };
            self.spend(rest)?;
            let body = match rest.strip_prefix('(') {
                None => self.substitute(rest, &[], &[], depth)?,
                Some(rest) => {
                    let after = self.next(&mut pending);
                    if after.as_deref() != Some("(") {
                        pending.extend(after.map(Step::Token));
                        output.push(name);
                        continue;
                    }
                    let (parameters, body) = rest.split_once(')')?;
                    let parameters: Vec<_> = parameters.split(',').map(str::trim).collect();
                    let arguments = self.arguments(&mut pending, &parameters)?;
                    self.substitute(body, &parameters, &arguments, depth)?
                }
            };
            self.active.insert(name);
            pending.push(Step::Leave);
            pending.extend(body.into_iter().rev().map(Step::Token));
        }
        Some(output)
    }

    fn spend(&mut self, text: &str) -> Option<()> {
        self.room.checked_sub(text.len()).map(|room| self.room = room)
    }

    fn next(&mut self, pending: &mut Vec<Step<'a>>) -> Option<Token<'a>> {
        loop {
            match pending.pop()? {
                Step::Token(token) => return Some(token),
                Step::Leave => _ = self.active.pop(),
            }
        }
    }

    /// Takes a call's arguments, up to its closing parenthesis.
    fn arguments(&mut self, pending: &mut Vec<Step<'a>>, parameters: &[&str]) -> Option<Vec<Vec<Token<'a>>>> {
        let (mut arguments, mut nesting) = (vec![Vec::new()], 0);
        loop {
            let token = self.next(pending)?;
            match &*token {
                ")" if nesting == 0 => return Some(arguments),
                "," if nesting == 0 && parameters.get(arguments.len() - 1) != Some(&"...") => {
                    arguments.push(Vec::new())
                }
                other => {
                    nesting += i32::from(other == "(") - i32::from(other == ")");
                    arguments.last_mut()?.push(token);
                }
            }
        }
    }

    /// A macro's body, with its arguments in place and its tokens pasted.
    fn substitute(
        &mut self,
        body: &'a str,
        parameters: &[&str],
        arguments: &[Vec<Token<'a>>],
        depth: usize,
    ) -> Option<Vec<Token<'a>>> {
        let (body, mut output) = (Vec::from_iter(tokens(body)), Vec::<Token<'a>>::new());
        for (at, &token) in body.iter().enumerate().filter(|(_, token)| **token != "##") {
            let (joins_last, joins_next) = (body[..at].last() == Some(&"##"), body.get(at + 1) == Some(&"##"));
            let name = if token == "__VA_ARGS__" { "..." } else { token };
            let mut replacement = match parameters.iter().position(|&parameter| parameter == name) {
                None => vec![token.into()],
                Some(index) if joins_last || joins_next => arguments.get(index)?.clone(),
                Some(index) => self.scan(arguments.get(index)?.clone(), depth + 1)?,
            };
            replacement.iter().try_for_each(|token| self.spend(token))?;
            // An empty token holds the place of an empty argument, so that nothing else is pasted instead.
            replacement.resize(replacement.len().max(1), "".into());
            if joins_last {
                output.last_mut()?.to_mut().push_str(&replacement.remove(0));
            }
            output.extend(replacement);
        }
        output.retain(|token| !token.is_empty());
        Some(output)
    }
}
