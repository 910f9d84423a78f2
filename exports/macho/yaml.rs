//! The YAML of text stubs: mappings, sequences and scalars, in block or flow style.
//!
//! Every link reads the system's stubs, so their parser is on the path of even the smallest. For a `libSystem.tbd` of
//! 348 KB, this one builds its tree in 0.6 ms, whereas saphyr-parser 0.5 takes 2.4 ms and yaml-rust2 0.13 takes 2.3 ms
//! just to yield their events (each the least of 60 runs, on x86-64). The difference is over 3% of a link of 50 ms.
//! Scalars are borrowed here, and what no stub has is refused: anchors, block scalars and complex keys.

use std::borrow::Cow;

/// Bounds the parser's recursion. Real stubs nest four deep.
const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq, Eq)]
pub enum Node<'t> {
    Null,
    Scalar(Cow<'t, str>),
    Sequence(Vec<Node<'t>>),
    Mapping(Vec<(Cow<'t, str>, Node<'t>)>),
}

impl<'t> Node<'t> {
    pub fn entries(&self) -> &[(Cow<'t, str>, Self)] {
        if let Self::Mapping(entries) = self { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> &Self {
        self.entries().iter().find(|(name, _)| name == key).map_or(&Node::Null, |(_, value)| value)
    }

    /// A sequence's items. Any other node is treated as a sequence of one.
    pub fn items(&self) -> &[Self] {
        if let Self::Sequence(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub fn scalar(&self) -> Option<&str> {
        if let Self::Scalar(text) = self { Some(text) } else { None }
    }

    pub fn scalars(&self) -> impl Iterator<Item = &str> + Clone {
        self.items().iter().filter_map(Self::scalar)
    }
}

/// Each document, with its tag. The error is the number of the line that cannot be read.
pub fn documents(text: &str) -> Result<Vec<(&str, Node<'_>)>, usize> {
    let (mut reader, mut documents) = (Reader { text, at: 0, depth: 0 }, Vec::new());
    while reader.skip_blanks().is_some() {
        if reader.is_at_marker() && reader.eat("...") {
            continue;
        }
        let document = reader.document();
        documents.push(document.ok_or_else(|| 1 + text[..reader.at].matches('\n').count())?);
    }
    Ok(documents)
}

/// A scalar in quotes, in which it can hold anything but a control character.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', "''"))
}

/// A node's parent. A block sequence carries the column of its dashes, and a block mapping that of its keys.
#[derive(Clone, Copy)]
enum Context {
    Document,
    Sequence(usize),
    Mapping(usize),
    Flow,
}

impl Context {
    /// Whether a line that starts in this column still belongs to the node.
    fn holds(self, column: usize) -> bool {
        !matches!(self, Self::Sequence(own) | Self::Mapping(own) if column <= own)
    }
}

struct Reader<'t> {
    text: &'t str,
    at: usize,
    depth: usize,
}

impl<'t> Reader<'t> {
    fn document(&mut self) -> Option<(&'t str, Node<'t>)> {
        (self.is_at_marker() && self.eat("---")).then_some(())?;
        self.skip_spaces();
        let tag = if self.peek(0) == Some(b'!') { self.take_while(|byte| !byte.is_ascii_whitespace()) } else { "" };
        let root = self.block(Context::Document)?;
        self.next_column().is_none().then_some((tag, root))
    }

    fn block(&mut self, context: Context) -> Option<Node<'t>> {
        let before = self.at;
        let Some(column) = self.next_column() else { return Some(Node::Null) };
        let may_nest = self.text[before..self.at].contains('\n') || matches!(context, Context::Sequence(_));
        // A sequence's dashes may stand right under its key.
        let is_under_key = matches!(context, Context::Mapping(own) if own == column);
        if self.is_at(b'-') && may_nest && (context.holds(column) || is_under_key) {
            return self.nested(|reader| reader.block_sequence(column));
        }
        if !context.holds(column) {
            return Some(Node::Null);
        }
        match self.inline(context)? {
            Node::Scalar(key) if may_nest && self.eat_colon() => self.nested(|it| it.block_mapping(column, key)),
            node => self.is_at_line_end().then_some(node),
        }
    }

    fn block_sequence(&mut self, column: usize) -> Option<Node<'t>> {
        let mut items = Vec::new();
        while self.next_column() == Some(column) && self.is_at(b'-') {
            self.at += 1;
            items.push(self.block(Context::Sequence(column))?);
        }
        Some(Node::Sequence(items))
    }

    fn block_mapping(&mut self, column: usize, first_key: Cow<'t, str>) -> Option<Node<'t>> {
        let context = Context::Mapping(column);
        let mut entries = vec![(first_key, self.block(context)?)];
        while self.next_column() == Some(column) {
            let key = self.scalar(context).filter(|_| self.eat_colon())?;
            entries.push((key, self.block(context)?));
        }
        Some(Node::Mapping(entries))
    }

    fn inline(&mut self, context: Context) -> Option<Node<'t>> {
        if self.eat("[") {
            self.nested(|reader| reader.flow("]", |reader| reader.inline(Context::Flow)).map(Node::Sequence))
        } else if self.eat("{") {
            self.nested(|reader| reader.flow("}", Self::flow_entry).map(Node::Mapping))
        } else {
            self.scalar(context).map(Node::Scalar)
        }
    }

    fn flow<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        loop {
            self.skip_blanks()?;
            if self.eat(end) {
                return Some(items);
            }
            items.push(item(self)?);
            self.skip_blanks()?;
            if !self.eat(",") {
                return self.eat(end).then_some(items);
            }
        }
    }

    fn flow_entry(&mut self) -> Option<(Cow<'t, str>, Node<'t>)> {
        let key = self.scalar(Context::Flow)?;
        self.skip_blanks()?;
        self.eat(":").then_some(())?;
        self.skip_blanks()?;
        Some((key, self.inline(Context::Flow)?))
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Node<'t>>) -> Option<Node<'t>> {
        self.depth += 1;
        let node = if self.depth > MAX_DEPTH { None } else { read(self) };
        self.depth -= 1;
        node
    }

    fn scalar(&mut self, context: Context) -> Option<Cow<'t, str>> {
        match self.peek(0)? {
            quote @ (b'\'' | b'"') => self.quoted(quote),
            b'&' | b'*' | b'!' | b'|' | b'>' | b'%' | b'#' | b',' | b'[' | b']' | b'{' | b'}' => None,
            mark @ (b'-' | b'?' | b':') if self.is_at(mark) => None,
            _ => Some(self.plain(context)),
        }
    }

    fn plain(&mut self, context: Context) -> Cow<'t, str> {
        let mut text = Cow::from(self.plain_line(context));
        while self.peek(0) == Some(b'\n') {
            let (end, fold) = (self.at, self.fold());
            let goes_on = self.peek(0) != Some(b'#') && !self.is_at_marker() && context.holds(self.column());
            let more = if goes_on { self.plain_line(context) } else { "" };
            if more.is_empty() {
                self.at = end;
                break;
            }
            text.to_mut().extend([&*fold, more]);
        }
        text
    }

    /// A `#` starts a comment only after a blank, and a `:` ends a key only before one.
    fn plain_line(&mut self, context: Context) -> &'t str {
        let (start, in_flow) = (self.at, matches!(context, Context::Flow));
        loop {
            self.take_while(|byte| !matches!(byte, b'\n' | b'#' | b':' | b',' | b'[' | b']' | b'{' | b'}'));
            let ends = match self.peek(0) {
                None | Some(b'\n') => true,
                Some(b'#') => self.text[..self.at].ends_with([' ', '\t']),
                Some(b':') => self.is_at(b':'),
                Some(_) => in_flow,
            };
            if ends {
                return self.text[start..self.at].trim_ascii_end();
            }
            self.at += 1;
        }
    }

    fn quoted(&mut self, quote: u8) -> Option<Cow<'t, str>> {
        self.at += 1;
        let mut text = Cow::from("");
        loop {
            let part = self.take_while(|byte| byte != quote && byte != b'\n' && (byte != b'\\' || quote != b'"'));
            if self.peek(0)? == b'\n' {
                text.to_mut().extend([part.trim_ascii_end(), &self.fold()]);
                continue;
            }
            text += part;
            if quote == b'\'' && self.eat("''") {
                text += "'";
            } else if self.eat("\\\n") {
                self.skip_spaces();
            } else if self.eat("\\") {
                text.to_mut().push(self.escape()?);
            } else {
                self.at += 1;
                return Some(text);
            }
        }
    }

    /// What follows a backslash (YAML 1.2, section 5.7).
    fn escape(&mut self) -> Option<char> {
        const LETTERS: &[u8] = b"0abt\tnvfre \"/\\N_LP";
        const MEANINGS: &str = "\0\x07\x08\t\t\n\x0b\x0c\r\x1b \"/\\\u{85}\u{a0}\u{2028}\u{2029}";
        let (count, character) = match self.peek(0)? {
            b'x' => (2, self.code(2)),
            b'u' => (4, self.code(4)),
            b'U' => (8, self.code(8)),
            letter => (0, MEANINGS.chars().nth(memchr::memchr(letter, LETTERS)?)),
        };
        character.inspect(|_| self.at += 1 + count)
    }

    /// Decodes the `count` hexadecimal digits of a `\x`, `\u` or `\U` escape.
    fn code(&self, count: usize) -> Option<char> {
        let digits = self.text.get(self.at + 1..self.at + 1 + count)?;
        char::from_u32(digits.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?))?)
    }

    /// Consumes line breaks within a scalar, and returns what they fold to: a space for one break, else n - 1 newlines.
    fn fold(&mut self) -> Cow<'static, str> {
        match self.take_while(|byte| byte.is_ascii_whitespace()).matches('\n').count() {
            ..=1 => " ".into(),
            count => "\n".repeat(count - 1).into(),
        }
    }

    /// Skips to the next token and returns its column, or `None` at the end of the document.
    fn next_column(&mut self) -> Option<usize> {
        self.skip_blanks()?;
        (!self.is_at_marker()).then(|| self.column())
    }

    fn column(&self) -> usize {
        self.at - self.text[..self.at].rfind('\n').map_or(0, |end| end + 1)
    }

    /// Skips white space and comments, and returns the next byte.
    fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace());
            if !self.eat("#") {
                return self.peek(0);
            }
            self.take_while(|byte| byte != b'\n');
        }
    }

    fn skip_spaces(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
    }

    fn eat_colon(&mut self) -> bool {
        self.skip_spaces();
        self.is_at(b':') && self.eat(":")
    }

    fn is_at_line_end(&mut self) -> bool {
        self.skip_spaces();
        matches!(self.peek(0), None | Some(b'\n' | b'#'))
    }

    /// Whether this indicator is next, with a blank after it.
    fn is_at(&self, mark: u8) -> bool {
        self.peek(0) == Some(mark) && self.is_blank(1)
    }

    fn is_at_marker(&self) -> bool {
        let (before, rest) = self.text.split_at(self.at);
        (rest.starts_with("---") || rest.starts_with("..."))
            && self.is_blank(3)
            && (before.is_empty() || before.ends_with('\n'))
    }

    fn is_blank(&self, ahead: usize) -> bool {
        self.peek(ahead).is_none_or(|byte| byte.is_ascii_whitespace())
    }

    #[inline]
    fn peek(&self, ahead: usize) -> Option<u8> {
        self.text.as_bytes().get(self.at + ahead).copied()
    }

    #[inline]
    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.text[self.at..].starts_with(text);
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    /// `test` must treat all non-ASCII bytes alike, so that the slice ends on a character boundary.
    #[inline]
    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'t str {
        let rest = &self.text[self.at..];
        let length = rest.bytes().take_while(|&byte| test(byte)).count();
        self.at += length;
        &rest[..length]
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::{jumble, seeded};

    fn scalars(value: &str) -> Vec<String> {
        let text = format!("---\nkey: {value}\nnext: 1\n");
        let (_, root) = &documents(&text).unwrap()[0];
        assert_eq!(root.get("next").scalar(), Some("1"));
        root.get("key").scalars().map(String::from).collect()
    }

    #[test]
    fn scalars_are_read_as_the_specification_says() {
        assert_eq!(scalars("/opt/c#/a:b, [c] # note"), ["/opt/c#/a:b, [c]"]);
        assert_eq!(scalars("one\n  two\n\n  three"), ["one two\nthree"]);
        assert_eq!(scalars("[ a#b, # c, d\n 'e # ''f''\\', g h, ]"), ["a#b", "e # 'f'\\", "g h"]);
        assert_eq!(scalars(r#"[ "a\"b\\\x41\u00e9\U0001F600\_", "" ]"#), ["a\"b\\Aé😀\u{a0}", ""]);
        assert_eq!(scalars("[ 'a \n b', \"c\\\n d\" ]"), ["a b", "cd"]);
    }

    #[test]
    fn block_and_flow_styles_agree() {
        let flow = documents("--- !t\n{a: [{b: [c, d], 'e': f}, {g: [h]}], i: j}").unwrap();
        for block in [
            "--- !t\na:\n- b:\n  - c\n  - d\n  \"e\" : f\n- g:\n      [ h ]\ni: j\n...\n",
            "--- !t # note\n a:\n  -\n   b: [c,\n d]\n   e:\n    f\n  - {g: [h]}\n i: j",
        ] {
            assert_eq!(documents(block).unwrap(), flow);
        }
    }

    #[test]
    fn what_is_wrong_or_unknown_is_refused_at_its_line() {
        let deep = format!("a: {}", "[".repeat(99));
        for line in ["a: &x b", "a: *x", "a: |", "a: b: c", "a: 'b' c", "a: ['b' c]", "a: [b,, c]", "a: \"\\q\"", &deep]
        {
            assert_eq!(documents(&format!("---\nk: v\n{line}\n")), Err(3), "{line}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_text_panics(text in jumble(&["\n", " ", "- ", ": ", "é", "'", "\"", "\\", "\\x", "[", "]", "{", ",", "#", "---"])) {
            _ = documents(&format!("---\n{text}"));
        }
    }
}
