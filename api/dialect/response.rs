//! `@file` arguments.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::files::Store;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::limits::{MAX_NESTED_FILES, MAX_NESTING};
use crate::model::names::os_string;
use crate::model::text::to_utf8;

/// Cuts a file's text into arguments, or says what is wrong with it.
pub type Split = fn(&[u8]) -> Result<Vec<OsString>, Problem>;

/// `@rpath/...` and the like are paths for dyld, not response files.
const LOADER_PATHS: &[&str] = &["rpath", "loader_path", "executable_path"];

/// Expands `@file` arguments recursively. Returns the arguments, and the response files that were read.
pub fn expand(args: Vec<OsString>, split: Split) -> Result<(Vec<OsString>, Vec<PathBuf>)> {
    let mut expanded = Vec::with_capacity(args.len());
    let mut open = vec![args.into_iter()];
    let mut files_read = Vec::new();
    while let Some(innermost) = open.last_mut() {
        let Some(arg) = innermost.next() else {
            open.pop();
            continue;
        };
        let path = arg.as_encoded_bytes().strip_prefix(b"@").map(|name| PathBuf::from(os_string(name)));
        let Some(path) = path.filter(|path| !LOADER_PATHS.iter().any(|name| path.starts_with(name))) else {
            expanded.push(arg);
            continue;
        };
        let refuse = |problem: Problem| Error::input(arg.display(), problem);
        if open.len() > MAX_NESTING {
            return Err(refuse(problem!("@files nest past the limit of {MAX_NESTING}", "does one name itself?")));
        } else if files_read.len() >= MAX_NESTED_FILES {
            return Err(refuse(problem!("there are more @files than the limit of {MAX_NESTED_FILES}", "join some")));
        }
        open.push(split(&to_utf8(&Store::default().peek(&path)?)).map_err(refuse)?.into_iter());
        files_read.push(path);
    }
    Ok((expanded, files_read))
}

/// GNU's quoting: white space separates arguments, single or double quotes keep it inside one, and a backslash
/// escapes the next byte.
pub fn split_gnu(text: &[u8]) -> Result<Vec<OsString>, Problem> {
    let mut args = Vec::new();
    let mut arg: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = (0..text.len()).filter(|&at| !text[at..].starts_with(b"\r\n")).map(|at| text[at]);
    while let Some(byte) = bytes.next() {
        match byte {
            0 => return Err(problem!("not a list of arguments", "save it as UTF-8 or UTF-16 text")),
            b'\\' => arg.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                arg.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => args.extend(arg.take().as_deref().map(os_string)),
            _ => arg.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        return Err(problem!("a quote is never closed", "close it, or put a backslash before it"));
    }
    args.extend(arg.as_deref().map(os_string));
    Ok(args)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::{assert_refused, seeded};

    #[test]
    fn quotes_and_backslashes_are_gnus() {
        let args = split_gnu(br#"a"b c"d 'it\'s' "'" x\ y "" \\"#).unwrap();
        assert_eq!(args, ["ab cd", "it's", "'", "x y", "", "\\"]);
        assert!(split_gnu(b"'open").is_err() && split_gnu(b"a\0").is_err());
    }

    #[test]
    fn files_nest_up_to_a_limit() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| format!("@{}", folder.path().join(name).display());
        let write = |name: &str, text: String| std::fs::write(folder.path().join(name), text).unwrap();
        let expand = |name: &str| expand(vec![at(name).into(), "@rpath/last".into()], split_gnu);

        write("outer", format!("\u{feff}a\r\n{:?}\r\nd", at("inner")));
        write("inner", "b\tc\n".into());
        assert_eq!(expand("outer").unwrap().0, ["a", "b", "c", "d", "@rpath/last"]);
        assert_refused(expand("gone"), 1, &["gone"]);

        write("loop", format!("{:?}", at("loop")));
        assert_refused(expand("loop"), 1, &["loop", "limit of 32"]);
        write("row", format!("{:?} ", at("inner")).repeat(101));
        write("square", format!("{:?} ", at("row")).repeat(101));
        assert_refused(expand("square"), 1, &["limit of 10000"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_arguments_survive_quoting(args in prop::collection::vec(r#"[aé@ \t\n'"\\]{0,6}"#, 0..5)) {
            let quoted = args.iter().map(|arg| format!("\"{}\"\r\n", arg.replace('\\', r"\\").replace('"', "\\\"")));
            let split = split_gnu(quoted.collect::<String>().as_bytes()).unwrap();
            prop_assert_eq!(split, args.iter().map(OsString::from).collect::<Vec<_>>());
        }
    }
}
