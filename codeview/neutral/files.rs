//! The object's source files: their paths, and the checksums by which lines name them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::output::Output;
use crate::codeview::kinds::*;
use crate::codeview::record::Put;

const CHKSUM_TYPE_NONE: u8 = 0;
const CHKSUM_TYPE_SHA_256: u8 = 3;

pub struct Files<'a> {
    /// The text of source files, by path.
    sources: &'a BTreeMap<String, String>,
    /// The folder of the unit being written.
    pub directory: &'a str,
    /// The offset of each file's checksum, by the folder and the path that were stated.
    known: HashMap<(&'a str, &'a str), u32>,
    strings: Output,
    checksums: Output,
}

impl<'a> Files<'a> {
    pub fn new(sources: &'a BTreeMap<String, String>) -> Self {
        let (known, mut strings, checksums) = (HashMap::default(), Output::default(), Output::default());
        strings.u8(0);
        Self { sources, directory: "", known, strings, checksums }
    }

    /// The number by which lines name a file. Only a file whose text the object embeds has a checksum.
    pub fn number(&mut self, file: &'a str) -> u32 {
        *self.known.entry((self.directory, file)).or_insert_with(|| {
            let number = self.checksums.bytes.len() as u32;
            self.checksums.u32(self.strings.bytes.len() as u32);
            self.strings.put(joined(self.directory, file).as_bytes()).u8(0);
            match self.sources.get(file).map(|text| Sha256::digest(text.as_bytes())) {
                Some(hash) => self.checksums.u8(hash.len() as u8).u8(CHKSUM_TYPE_SHA_256).put(&hash).align(),
                None => self.checksums.u8(0).u8(CHKSUM_TYPE_NONE).align(),
            };
            number
        })
    }

    pub fn finish(self, out: &mut Output) {
        out.subsection(DEBUG_S_FILECHKSMS, &self.checksums);
        out.subsection(DEBUG_S_STRINGTABLE, &self.strings);
    }
}

/// CodeView has no folder for paths to start from, so each is made whole.
pub fn joined<'p>(directory: &str, file: &'p str) -> Cow<'p, str> {
    let has_drive = |path: &str| matches!(path.as_bytes(), [drive, b':', ..] if drive.is_ascii_alphabetic());
    if matches!(directory, "" | ".") || file.starts_with(['/', '\\']) || has_drive(file) {
        return file.into();
    }
    let (directory_stem, file) = (directory.trim_end_matches(['/', '\\']), file.trim_start_matches("./"));
    if has_drive(directory) || directory.starts_with('\\') {
        format!("{directory_stem}\\{file}").replace('/', "\\").into()
    } else {
        format!("{directory_stem}/{file}").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_path_is_joined_in_its_folders_style() {
        for (directory, file, path) in [
            ("/src/", "./lib/a.toy", "/src/lib/a.toy"),
            ("/", "a.toy", "/a.toy"),
            ("C:/src", "lib/a.toy", r"C:\src\lib\a.toy"),
            (r"\\server\src", "a.toy", r"\\server\src\a.toy"),
            ("/src", r"D:\a.toy", r"D:\a.toy"),
            (r"C:\src", "/rustc/a.rs", "/rustc/a.rs"),
            ("", "a.toy", "a.toy"),
        ] {
            assert_eq!(joined(directory, file), path);
        }
    }
}
