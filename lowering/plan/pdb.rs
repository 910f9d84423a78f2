//! What a link can ask of a program database, and the paths that follow from that.

use std::path::{Component, Path, PathBuf, is_separator};

use super::Plan;
use crate::files;

/// The options of link.exe and of MinGW.
#[derive(Clone, Debug, Default)]
pub struct PdbOptions {
    pub is_wanted: bool,
    /// By default the PDB lies beside the image, and is named after it. A path that ends in a slash is its folder.
    pub path: Option<PathBuf>,
    /// `/PDBALTPATH`: the path that the image records.
    pub alternate_path: Option<String>,
    /// `/PDBSOURCEPATH`: the folder that relative paths are taken to start from.
    pub source_folder: Option<String>,
    pub visualisers: Vec<PathBuf>,
    pub source_links: Vec<PathBuf>,
    /// The least size of a page.
    pub page_size: u32,
    pub asks_for_stripped: bool,
}

/// A PDB that is to be written.
pub struct Pdb {
    pub path: PathBuf,
    /// The path that the image records.
    pub recorded: Vec<u8>,
    /// The folder that relative paths are joined to. With none, the PDB is the same wherever the link runs.
    pub folder: Option<Vec<u8>>,
}

impl Plan {
    pub fn pdb(&self) -> Option<Pdb> {
        let options = &self.pe.pdb;
        if let Some(path) = self.pdb_file() {
            return Some(Pdb { path: path.into(), recorded: file_name(path), folder: None });
        } else if !options.is_wanted {
            return None;
        }
        let usual = || files::beside(&self.output, |it| it.with_extension("pdb"));
        let path = match &options.path {
            Some(folder) if folder.to_string_lossy().ends_with(is_separator) => folder.join(usual()?.file_name()?),
            Some(path) => path.clone(),
            None => usual()?,
        };
        let alternate = options.alternate_path.as_deref().filter(|pattern| !pattern.is_empty());
        let recorded = alternate.map_or_else(|| absolute(&path), |pattern| expand(pattern, &path, &self.output));
        let folder = options.source_folder.clone().map_or_else(|| absolute(Path::new(".")), String::into_bytes);
        Some(Pdb { path, recorded, folder: Some(folder) })
    }
}

impl Pdb {
    /// The path that the PDB gives for a source file. It may be in the style of Unix or of Windows, on either.
    pub fn source_path(&self, path: &[u8]) -> Vec<u8> {
        let is_absolute = matches!(path, [] | [b'/' | b'\\', ..] | [_, b':', ..]);
        let Some(folder) = self.folder.as_ref().filter(|folder| !is_absolute && !folder.is_empty()) else {
            return path.into();
        };
        let is_separator = |byte: &u8| matches!(byte, b'/' | b'\\');
        let (root, folder) = folder.split_at(folder.iter().take_while(|byte| is_separator(byte)).count());
        let mut parts: Vec<&[u8]> = Vec::new();
        for part in folder.split(is_separator).chain(path.split(is_separator)) {
            match (part, parts.last()) {
                (b"" | b".", _) => {}
                (b"..", Some(last)) if !matches!(last, [b'.', b'.'] | [_, b':']) => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        let is_unix = root.starts_with(b"/") || (root.is_empty() && !folder.iter().any(|byte| b":\\".contains(byte)));
        [root, &parts.join(if is_unix { &b'/' } else { &b'\\' })].concat()
    }

    /// The path that the PDB gives for one of the link's inputs.
    pub fn input_path(&self, path: &Path) -> Vec<u8> {
        if self.folder.is_none() { file_name(path) } else { self.source_path(path.as_os_str().as_encoded_bytes()) }
    }
}

fn file_name(path: &Path) -> Vec<u8> {
    path.file_name().unwrap_or_default().as_encoded_bytes().into()
}

fn absolute(path: &Path) -> Vec<u8> {
    let path: PathBuf = files::absolute(path).components().filter(|part| *part != Component::CurDir).collect();
    path.into_os_string().into_encoded_bytes()
}

/// Replaces `%_PDB%` with the PDB's file name, and `%_EXT%` with the image's extension.
fn expand(pattern: &str, pdb: &Path, image: &Path) -> Vec<u8> {
    let (name, extension) = (file_name(pdb), image.extension().unwrap_or_default().as_encoded_bytes());
    let (mut rest, mut out) = (pattern.as_bytes(), Vec::new());
    while !rest.is_empty() {
        let starts_with = |word: &[u8]| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let variable =
            [(b"%_PDB%", &name[..]), (b"%_EXT%", extension)].into_iter().find(|(word, _)| starts_with(*word));
        let (length, value) = variable.map_or((1, &rest[..1]), |(word, value)| (word.len(), value));
        out.extend_from_slice(value);
        rest = &rest[length..];
    }
    out
}
