//! Paths whose meaning depends on options that may come later.

use std::path::PathBuf;

use crate::files::{self, Store};
use crate::lowering::plan::{Plan, Source};
use crate::model::names::os_string;

/// Searches the library paths for each linker script, version script or dynamic list that is not at its given path.
/// `inputs` holds the indexes in `plan.inputs` of the linker scripts.
pub fn find_scripts(plan: &mut Plan, inputs: &[usize]) {
    let folders: Vec<_> = plan.library_paths.iter().map(|folder| plan.rooted(folder)).collect();
    let store = Store::default();
    let find = |path: &mut PathBuf| {
        if !store.exists(path)
            && let Some(found) = folders.iter().map(|folder| folder.join(&*path)).find(|path| store.exists(path))
        {
            *path = found;
        }
    };
    for &index in inputs {
        if let Source::File(path) = &mut plan.inputs[index].source {
            find(path);
        }
    }
    let lists = [&mut plan.version_scripts, &mut plan.elf.dynamic_lists, &mut plan.elf.export_dynamic_lists];
    lists.into_iter().flatten().for_each(find);
}

/// Expands `-Map`'s value: `%` stands for the output's path, and a folder for `FOLDER/OUTPUT_NAME.map`.
pub fn name_map(plan: &mut Plan) {
    let Some(map) = &mut plan.map else { return };
    let stated = map.as_os_str().as_encoded_bytes();
    if let Some(at) = stated.iter().position(|&byte| byte == b'%') {
        let suffix = if at + 1 == stated.len() { b".map" } else { &stated[at + 1..] };
        *map = os_string(&[&stated[..at], plan.output.as_os_str().as_encoded_bytes(), suffix].concat()).into();
    } else if files::is_folder(map) {
        *map = map.join(plan.output.file_name().unwrap_or_default()).with_added_extension("map");
    }
}
