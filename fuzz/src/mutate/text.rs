//! Changes to the words and lines of a text.

use std::sync::LazyLock;

use downhaul::{Dialect, Link};
use fastrand::Rng;

use super::awkward_number;

/// Every word of every dialect's help.
pub static OPTIONS: LazyLock<String> = LazyLock::new(|| {
    let help = |dialect, args: &str| Link::from_args(dialect, args.split(' ')).unwrap().banner().to_owned();
    let pages = [
        help(Dialect::Gnu, "--help"),
        help(Dialect::Gnu, "-m i386pep --help"),
        help(Dialect::Link, "/help"),
        help(Dialect::Darwin, "-help"),
        help(Dialect::Wasm, "--help"),
    ];
    pages.join(" ").replace(',', " ")
});

pub fn word(bytes: &mut Vec<u8>, words: &str, rng: &mut Rng) {
    let is_mark = |byte: &u8| byte.is_ascii_whitespace() || b",;:=@(){}[]\"'".contains(byte);
    let around = |at: usize, is_edge: &dyn Fn(&u8) -> bool| {
        let start = bytes[..at].iter().rposition(is_edge).map_or(0, |edge| edge + 1);
        start..bytes[at..].iter().position(is_edge).map_or(bytes.len(), |edge| at + edge)
    };
    let (here, there) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
    let (word, line) = (around(here, &is_mark), around(here, &|&byte| byte == b'\n'));
    let other_line = &bytes[around(there, &|&byte| byte == b'\n')];
    let (known, number) = (any_word(words, rng), awkward_number(0, rng));
    let (place, new) = match rng.u8(..9) {
        0 => (word, bytes[around(there, &is_mark)].to_vec()),
        1 => (word, known.into()),
        2 => (word, number.to_string().into()),
        3 => (word, format!("{number:#x}").into()),
        4 => (word.end..word.end, format!(" {known}").into()),
        5 => (line.end..line.end, format!("\n{known}{}{number:#x}", rng.choice([' ', '=', ':']).unwrap()).into()),
        6 => (line.end..line.end, [b"\n", other_line].concat()),
        7 => (line, Vec::new()),
        _ => (word, Vec::new()),
    };
    bytes.splice(place, new);
}

pub fn any_word<'w>(words: &'w str, rng: &mut Rng) -> &'w str {
    let at = words.floor_char_boundary(rng.usize(..=words.len()));
    let start = words[..at].trim_end_matches(|letter: char| !letter.is_whitespace()).len();
    words[start..].split_whitespace().next().unwrap_or_default()
}
