//! The source files that each unit names, and whose they are.

use foldhash::fast::RandomState;
use gimli::AttributeValue;
use gimli::constants as dw;
use indexmap::IndexSet;

use super::units::{Die, Units};
use crate::model::interface::{ChoosePublic, SourceFile};
use crate::model::names::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// The C library or the compiler.
    System,
    Public,
    Private,
    /// No public files were chosen, or the entry names no file.
    Unknown,
}

pub struct Sources {
    /// By unit, and then by the file's index in the unit's line table: its place in `owners`.
    files: Vec<Vec<Option<usize>>>,
    owners: Vec<Owner>,
    /// Whether public files were chosen at all.
    pub has_choice: bool,
}

impl Sources {
    pub fn read(units: &Units<'_, '_>, choose: Option<ChoosePublic<'_>>) -> Self {
        let mut paths = IndexSet::<[&[u8]; 3], RandomState>::default();
        let mut files = Vec::new();
        for unit in (0..units.count()).map(|index| units.unit(index)) {
            let own = files.push_mut(Vec::new());
            let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { continue };
            // Before DWARF 5, the table's first file has the index 1.
            own.extend((0..=header.file_names().len() as u64).map(|index| {
                let file = header.file(index)?;
                let [folder, name] =
                    [file.directory(header), Some(file.path_name())].map(|part| unit.attr_string(part?).ok());
                let parts = [unit.comp_dir, folder, name].map(|part| part.map_or(&[][..], |part| part.slice()));
                Some(paths.insert_full(parts).0)
            }));
        }
        let sources: Vec<_> = paths.into_iter().map(source_file).collect();
        Self { files, owners: owners(&sources, choose), has_choice: choose.is_some() }
    }

    pub fn has_public(&self) -> bool {
        self.owners.contains(&Owner::Public)
    }

    pub fn owner(&self, unit: usize, file: u64) -> Owner {
        let place = usize::try_from(file).ok().and_then(|file| *self.files[unit].get(file)?);
        place.map_or(Owner::Unknown, |place| self.owners[place])
    }

    /// The owner of the file that declares an entry.
    pub fn owner_of(&self, die: &Die) -> Owner {
        match die.value(dw::DW_AT_decl_file) {
            Some(AttributeValue::FileIndex(file)) => self.owner(die.at.unit, file),
            _ => Owner::Unknown,
        }
    }
}

pub fn owners(sources: &[SourceFile], choose: Option<ChoosePublic<'_>>) -> Vec<Owner> {
    let chosen = choose.map(|choose| choose(sources));
    let owner = |(index, source): (usize, &SourceFile)| match &chosen {
        Some(chosen) if chosen[index] => Owner::Public,
        _ if source.is_system => Owner::System,
        Some(_) => Owner::Private,
        None => Owner::Unknown,
    };
    sources.iter().enumerate().map(owner).collect()
}

/// Joins the folder that the compiler ran in, the file's folder and its name.
pub fn source_file(parts: [&[u8]; 3]) -> SourceFile {
    let parts = parts.map(|part| format!("{:.4096}", text(part)).replace('\\', "/"));
    let is_absolute = |part: &String| part.starts_with('/') || part.get(1..3) == Some(":/");
    let parts = &parts[parts.iter().rposition(is_absolute).unwrap_or(0)..];
    let (joined, mut steps) = (parts.join("/"), Vec::new());
    for step in joined.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if step != ".." || steps.pop_if(|last| *last != "..").is_none() {
            steps.push(step);
        }
    }
    let root = if parts[0].starts_with('/') { "/" } else { "" };
    SourceFile { path: root.to_owned() + &steps.join("/"), is_system: is_system_header(&joined) }
}

/// DWARF does not mark a system header, but toolchains keep theirs in a few kinds of place.
fn is_system_header(path: &str) -> bool {
    let folders: Vec<_> = path.split('/').collect();
    let is_root = |folder: &str| {
        matches!(folder, "usr" | "libc" | "ucrt64" | "clang64")
            || ["mingw", "sysroot", "musl", "-linux-gnu"].iter().any(|word| folder.contains(word))
    };
    let toolchains = ["/lib/gcc", "/lib/clang/", "/lib64/gcc/", "/Windows Kits/", "/MSVC/"];
    folders.windows(2).any(|pair| pair[1] == "include" && is_root(pair[0]))
        || toolchains.iter().any(|place| path.contains(place))
}
