//! Where frameworks and re-exported libraries lie.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::files::Store;
use crate::lowering::plan::Plan;

/// The text stub for the library at `path` if there is one, or else the library itself.
fn stub_or_library(store: &Store, path: PathBuf) -> Option<PathBuf> {
    let mut stub = path.clone();
    if path.extension() == Some("dylib".as_ref()) {
        stub.set_extension("tbd")
    } else {
        stub.add_extension("tbd")
    };
    [stub, path].into_iter().find(|path| store.exists(path))
}

/// The path under the system root, if there is one.
fn rooted(plan: &Plan, path: &Path) -> Option<PathBuf> {
    Some(plan.sysroot.as_ref()?.join(path.strip_prefix("/").ok()?))
}

/// The file for a path on the command line. System libraries are not files on a Mac, so an SDK's text stub may stand
/// in.
pub fn named(store: &Store, roots: &[PathBuf], path: &Path) -> Option<PathBuf> {
    if path.extension() == Some("o".as_ref()) {
        return None;
    }
    let mut rooted = roots.iter().filter_map(|root| Some(root.join(path.strip_prefix("/").ok()?)));
    let rooted = rooted.find_map(|path| stub_or_library(store, path));
    rooted.or_else(|| stub_or_library(store, path.into()).filter(|_| !store.exists(path)))
}

/// `name` may be followed by a comma and the suffix of a variant to prefer.
pub fn framework(plan: &Plan, store: &Store, name: &str) -> Option<PathBuf> {
    let (name, suffix) = name.split_once(',').unwrap_or((name, ""));
    let within = |folder: &PathBuf| {
        let find = |leaf: String| stub_or_library(store, folder.join(format!("{name}.framework")).join(leaf));
        find(format!("{name}{suffix}")).or_else(|| find(name.into()))
    };
    plan.macho.framework_paths.iter().find_map(within)
}

/// `paths` are where dyld would look for the library of that install name, and `parent` is what re-exports it.
pub fn reexported(plan: &Plan, store: &Store, name: &OsStr, paths: Vec<PathBuf>, parent: &Path) -> Option<PathBuf> {
    if let Some((_, path)) = plan.macho.library_files.iter().find(|(known, _)| name == known.as_str()) {
        return Some(path.clone());
    }
    let leaf = Path::new(name).file_name()?;
    let in_folders = || plan.library_paths.iter().find_map(|folder| stub_or_library(store, folder.join(leaf)));
    let near = match leaf.to_str() {
        Some(leaf) if name.to_string_lossy().contains(&format!("/{leaf}.framework/")) => framework(plan, store, leaf),
        _ => in_folders(),
    };
    // With no system root, `parent` may still lie in an SDK, so the install name is tried under each folder above it.
    let roots = parent.ancestors().skip(1).filter_map(|root| Some(root.join(Path::new(name).strip_prefix("/").ok()?)));
    let paths = paths.into_iter().flat_map(|path| rooted(plan, &path).into_iter().chain([path]));
    near.or_else(|| {
        paths.chain(roots).chain([parent.with_file_name(leaf)]).find_map(|path| stub_or_library(store, path))
    })
}
