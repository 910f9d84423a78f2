//! Gives everything in a header a legal and unique name.

use foldhash::{HashMap, HashSet};

use super::standard::{is_cpp_keyword, is_reserved, typedef_header};

/// The length to which a name made from a non-identifier, such as a generic type's, is truncated.
const LONGEST: usize = 200;
const MOST_LISTED: usize = 20;

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_word_character)
}

pub fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether a name may be declared as it is in C.
pub fn is_free(name: &str) -> bool {
    is_identifier(name) && !is_reserved(name) && typedef_header(name, false).is_none()
}

/// The nearest name that C takes: `Pair<u8, i32>` gives `Pair_u8_i32`, and `default` gives `default_`.
pub fn legal(name: &str) -> String {
    let mut word = name.to_owned();
    if !is_identifier(name) {
        let parts = name.split(|character| !is_word_character(character)).filter(|part| !part.is_empty());
        word = parts.collect::<Vec<_>>().join("_");
        word.truncate(LONGEST);
    }
    [word.clone(), format!("{word}_")].into_iter().find(|word| is_free(word)).unwrap_or_else(|| format!("x{word}"))
}

/// Percent-escapes text for a C comment, so that it cannot end the comment, open one or continue a line.
pub fn inert(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"*/\\%".contains(&byte);
    text.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

/// Joins the first `MOST_LISTED` names for a message, and counts the rest.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_LISTED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[derive(Default)]
pub struct Names {
    /// Exports, typedefs and enumerators.
    pub ordinary: HashSet<String>,
    pub typedefs: HashSet<String>,
    tags: HashSet<String>,
    /// The source's own type names, which invented names must avoid.
    pub avoided: HashSet<String>,
    counts: HashMap<String, usize>,
}

impl Names {
    pub fn ordinary(&mut self, wanted: &str) -> String {
        let name = portable(wanted);
        if self.ordinary.insert(name.clone()) { name } else { self.invent(&name) }
    }

    pub fn tag(&mut self, wanted: &str) -> String {
        let name = portable(wanted);
        // C++ has one namespace for tags and typedefs.
        // Typedefs already avoid the source's tags, but not a respelled tag.
        if (name == wanted || !self.ordinary.contains(&name)) && self.tags.insert(name.clone()) {
            name
        } else {
            self.invent(&name)
        }
    }

    /// Reserves a name based on `like` that is unused both as a tag and as an ordinary identifier.
    pub fn invent(&mut self, like: &str) -> String {
        let stem = portable(like);
        let count = self.counts.entry(stem.clone()).or_default();
        loop {
            *count += 1;
            let name = if *count == 1 { stem.clone() } else { format!("{stem}_{count}") };
            if ![&self.ordinary, &self.tags, &self.avoided].iter().any(|taken| taken.contains(&name)) {
                self.ordinary.insert(name.clone());
                self.tags.insert(name.clone());
                return name;
            }
        }
    }
}

fn portable(name: &str) -> String {
    let name = legal(name);
    if is_cpp_keyword(&name) { name + "_" } else { name }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::{jumble, seeded};

    const PIECES: &[&str] =
        &["*/", "/*", "\\", "??/", "int", "class", "__", "_", "9", "é", "FILE", "DOWNHAUL_", "<", "a"];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_text_becomes_code(texts in prop::collection::vec(jumble(PIECES), 1..8)) {
            let (mut names, mut seen) = (Names::default(), HashSet::default());
            for text in texts.iter().chain(&texts) {
                let name = names.ordinary(text);
                prop_assert!(is_free(&name) && !is_cpp_keyword(&name) && seen.insert(name));
                prop_assert!(!inert(text).contains(['*', '/', '\\', '\n']));
            }
        }
    }
}
