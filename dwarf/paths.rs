//! `.debug_line_str`: each path and each embedded text of an object, once.
//!
//! Paths go here because debugedit can rewrite a path to one of another length only in this section.

use std::collections::BTreeMap;

use foldhash::HashMap;
use gimli::SectionId;

use super::output::Output;

pub struct Paths<'a> {
    /// The text of source files, by path.
    sources: &'a BTreeMap<String, String>,
    paths: HashMap<&'a str, u32>,
    /// The offset of each embedded text. The key is the file's path, to avoid hashing the whole text.
    texts: HashMap<&'a str, u32>,
    out: Output,
}

impl<'a> Paths<'a> {
    pub fn new(sources: &'a BTreeMap<String, String>) -> Self {
        let out = Output::new(SectionId::DebugLineStr);
        Self { sources, paths: HashMap::default(), texts: HashMap::default(), out }
    }

    pub fn offset(&mut self, path: &'a str) -> u32 {
        *self.paths.entry(path).or_insert_with(|| append(&mut self.out, path))
    }

    /// The offset of a file's text, which is empty if it has none.
    pub fn text_offset(&mut self, file: &'a str) -> u32 {
        match self.sources.get(file) {
            Some(text) => *self.texts.entry(file).or_insert_with(|| append(&mut self.out, text)),
            None => self.offset(""),
        }
    }

    pub fn finish(self) -> Output {
        self.out
    }
}

fn append(out: &mut Output, text: &str) -> u32 {
    let offset = out.position();
    out.text(text);
    offset
}

/// The directory and the name of a file whose path is absolute, on Unix or on Windows.
pub fn split_absolute(path: &str) -> Option<(&str, &str)> {
    let (last, root) = match path.as_bytes() {
        [b'/', ..] => (path.rfind('/')?, 1),
        [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => (path.rfind(['/', '\\'])?, 3),
        [b'\\', b'\\', ..] => (path.rfind(['/', '\\'])?, 2),
        _ => return None,
    };
    // Some readers take an empty name for the end of the file table, so a path that ends in a separator is not split.
    (last + 1 < path.len()).then(|| (&path[..last.max(root)], &path[last + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_absolute_paths_are_split() {
        for (path, parts) in [
            ("/src/lib/a.toy", Some(("/src/lib", "a.toy"))),
            ("/a.toy", Some(("/", "a.toy"))),
            (r"C:\src\a.toy", Some((r"C:\src", "a.toy"))),
            (r"C:\a.toy", Some((r"C:\", "a.toy"))),
            ("lib/a.toy", None),
            ("<prelude>", None),
            ("/", None),
        ] {
            assert_eq!(split_absolute(path), parts, "{path}");
        }
    }
}
