//! Finds a library that another one needs, where GNU ld looks for it.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use object::elf;
use object::read::elf::FileHeader as _;

use super::library::Library;
use super::{FileHeader, LE};
use crate::exports::glob::Glob;
use crate::files::Store;
use crate::lowering::link::inputs::{File, Origin};
use crate::lowering::link::job::Job;
use crate::lowering::plan::severity::Severity;
use crate::lowering::plan::{Mode, Plan};
use crate::model::limits::MAX_NESTING;
use crate::model::names::os_string;
use crate::model::target::{Kind, Target};

/// Whether the libraries' own `DT_NEEDED` libraries are read: for an executable, or if asked to check their symbols.
pub fn reads_indirect_libraries(plan: &Plan) -> bool {
    plan.kind == Kind::Bin || plan.elf.undefined_in_libraries.is_some_and(|it| it != Severity::Ignore)
}

pub struct Search<'a> {
    plan: &'a Plan,
    store: &'a Store,
    target: Target,
    /// The folders of `ld.so.conf` and the target's defaults. They are read lazily, since most links never need them.
    system_folders: OnceCell<Vec<PathBuf>>,
}

impl<'a> Search<'a> {
    pub fn new(job: &Job<'a>) -> Self {
        Self { plan: job.plan, store: job.store, target: job.target, system_folders: OnceCell::new() }
    }

    /// The first shared library of this name that is for this machine.
    pub fn find(&self, name: &[u8], client: &Library<'a>) -> Option<File<'a>> {
        let (plan, path) = (self.plan, PathBuf::from(os_string(name)));
        if !reads_indirect_libraries(plan) || plan.name.as_ref().is_some_and(|own| *own == *path) {
            return None;
        }
        if name.contains(&b'/') {
            return self.first_of([self.in_sysroot(&path), path.clone()].into_iter());
        }
        let (home, output) = (folder_of(client.file.path), folder_of(&plan.output));
        let mut folders = Vec::new();
        for list in &plan.elf.link_paths {
            folders.extend(entries(list.as_encoded_bytes()).map(|entry| plan.rooted(&expand(entry, home))));
        }
        for origin in [output, home] {
            plan.rpaths.iter().for_each(|list| folders.extend(self.run_path(list.as_encoded_bytes(), origin)));
        }
        if let Some(list) = &plan.elf.loader_path {
            folders.extend(entries(list.as_encoded_bytes()).map(|entry| expand(entry, home)));
        }
        folders.extend(self.run_path(client.run_path, home));
        if let Some(file) = self.first_of(folders.iter().map(|folder| folder.join(&path))) {
            return Some(file);
        }

        // Unlike GNU ld, fall back on the `-L` folders and the client's own folder: a carrier's replay has no others.
        let last = plan.library_paths.iter().map(|folder| plan.rooted(folder)).chain([home.into()]);
        let folders = self.system_folders.get_or_init(|| self.read_system_folders()).iter().cloned().chain(last);
        self.first_of(folders.map(|folder| folder.join(&path)))
    }

    fn first_of(&self, paths: impl Iterator<Item = PathBuf>) -> Option<File<'a>> {
        // Unreadable files are skipped, as the loader skips them.
        let mut found = paths.filter(|path| self.store.exists(path));
        let (path, bytes) = found.find_map(|path| self.store.open_if(&path, |bytes| self.fits(bytes)))?;
        let mode = Mode { lazy: true, as_needed: true, ..Mode::default() };
        Some(File { path, bytes, mode, origin: Origin::Indirect, ..File::default() })
    }

    fn fits(&self, bytes: &[u8]) -> bool {
        let file = File { bytes, ..File::default() };
        // A system may strip the section headers of libraries that are only to be loaded.
        FileHeader::parse(bytes).is_ok_and(|header| header.e_type(LE) == elf::ET_DYN && header.e_shoff(LE) != 0)
            && super::arch(file).is_ok_and(|arch| arch == Ok(self.target.arch))
    }

    /// The folders of a run path. Absolute ones are taken to lie in the sysroot.
    fn run_path(&self, list: &[u8], origin: &Path) -> impl Iterator<Item = PathBuf> {
        entries(list).map(move |entry| match entry.starts_with(b"/") {
            true => self.in_sysroot(&expand(entry, origin)),
            false => expand(entry, origin),
        })
    }

    fn in_sysroot(&self, path: &Path) -> PathBuf {
        match (&self.plan.sysroot, path.strip_prefix("/")) {
            (Some(root), Ok(inside)) => root.join(inside),
            _ => path.into(),
        }
    }

    fn read_system_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if self.plan.elf.searches_system {
            self.read_configuration(self.in_sysroot("/etc/ld.so.conf".as_ref()), 0, &mut HashSet::new(), &mut folders);
            folders.extend(self.target.library_folders().map(|folder| self.plan.rooted(&folder)));
        }
        folders
    }

    /// Each line of `ld.so.conf` is a folder, or `include` and the patterns of more such files.
    fn read_configuration(&self, path: PathBuf, depth: usize, seen: &mut HashSet<PathBuf>, folders: &mut Vec<PathBuf>) {
        if depth > MAX_NESTING || !self.store.exists(&path) || !seen.insert(path.clone()) {
            return;
        }
        for line in self.store.peek(&path).unwrap_or_default().split(|&byte| byte == b'\n') {
            let line = line.split(|&byte| byte == b'#').next().unwrap_or_default();
            let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            let rooted = |word: &[u8]| self.in_sysroot(os_string(word).as_ref());
            match words.next() {
                Some(b"include") => {
                    let pattern = |word: &[u8]| match word.starts_with(b"/") {
                        true => rooted(word),
                        false => folder_of(&path).join(os_string(word)),
                    };
                    for file in words.flat_map(|word| self.matches(&pattern(word))) {
                        self.read_configuration(file, depth + 1, seen, folders);
                    }
                }
                // What follows `=` is the kind of the folder's libraries.
                Some(word) => folders.extend(word.split(|&byte| byte == b'=').next().map(rooted)),
                None => {}
            }
        }
    }

    /// The files whose names the last part of the path matches, in order.
    fn matches(&self, pattern: &Path) -> Vec<PathBuf> {
        let glob = Glob::new(&pattern.file_name().unwrap_or_default().to_string_lossy());
        let mut names = self.store.names_in(folder_of(pattern)).unwrap_or_default();
        names.retain(|name| glob.matches(name.as_encoded_bytes()));
        names.sort();
        names.into_iter().map(|name| folder_of(pattern).join(name)).collect()
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// An empty list has no folders, but an empty entry is the current one.
fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b':').take(if list.is_empty() { 0 } else { usize::MAX })
}

/// Expands `$ORIGIN` and `$LIB`.
fn expand(entry: &[u8], origin: &Path) -> PathBuf {
    let origin = origin.as_os_str().as_encoded_bytes();
    let tokens: [(&[u8], &[u8]); 4] =
        [(b"ORIGIN", origin), (b"{ORIGIN}", origin), (b"LIB", b"lib64"), (b"{LIB}", b"lib64")];
    let mut parts = entry.split(|&byte| byte == b'$');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let known = tokens.iter().find_map(|&(token, value)| Some([value, part.strip_prefix(token)?]));
        path.extend(known.unwrap_or([b"$", part]).concat());
    }
    os_string(&path).into()
}
