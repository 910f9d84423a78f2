//! The structs, unions and enums of a PDB: where each is declared, and which definition a forward reference means.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;
use crate::codeview::read::Database;
use crate::codeview::read::types::Records;
use crate::codeview::record::{Record, Tag, string};
use crate::dwarf::prototypes::{Owner, owners, source_file};
use crate::model::interface::ChoosePublic;

/// Microsoft's linker turns each `LF_UDT_SRC_LINE` into this, whose file is an offset in `/names`.
const LF_UDT_MOD_SRC_LINE: u16 = 0x1607;

pub struct Tags<'r> {
    /// By a definition's index: its file's position in `owners`, and its line.
    declared: HashMap<u32, (usize, u32)>,
    owners: Vec<Owner>,
    pub has_choice: bool,
    /// By unique name, or else by name. `None` if the definitions disagree, and no public one settles it.
    definitions: IndexMap<&'r [u8], Option<u32>, RandomState>,
    public: Vec<u32>,
}

/// What the record of a struct, a union or an enum holds besides its names.
pub struct Body {
    pub list: u32,
    /// A struct's size, or an enum's underlying type.
    pub size_or_base: u64,
}

impl Body {
    pub fn of(record: Record<'_>) -> Reading<Self> {
        let mut fields = Fields::of(record);
        if record.kind == LF_ENUM {
            return Ok(Self { size_or_base: fields.skip(4)?.u32()?.into(), list: fields.u32()? });
        }
        let list = fields.skip(4)?.u32()?;
        fields.skip(if matches!(record.kind, LF_UNION | LF_UNION2) { 0 } else { 8 })?;
        // The newer records count their members here.
        if record.kind >= LF_CLASS2 {
            fields.number()?;
        }
        Ok(Self { list, size_or_base: fields.size()? })
    }
}

pub fn is_tagged(kind: u16) -> bool {
    matches!(kind, LF_CLASS..=LF_ENUM | LF_INTERFACE | LF_CLASS2..=LF_INTERFACE2)
}

pub fn is_unnamed(name: &str) -> bool {
    name.starts_with("<unnamed-") || name.starts_with("<anonymous-") || name == "__unnamed"
}

impl<'r> Tags<'r> {
    pub fn read(database: &Database<'_>, types: &'r Records<'_>, choose: Option<ChoosePublic<'_>>) -> Reading<Self> {
        let (ids, mut paths, mut declared) =
            (database.ids()?, IndexSet::<_, RandomState>::default(), HashMap::default());
        for (index, record) in ids.all().filter(|(_, it)| matches!(it.kind, LF_UDT_SRC_LINE | LF_UDT_MOD_SRC_LINE)) {
            let (ty, path, line) = source_line(record, database, &ids)
                .map_err(|problem| problem.after(format_args!("id record {index:#x}: ")))?;
            declared.entry(ty).or_insert((paths.insert_full(path).0, line));
        }
        if choose.is_some() {
            for module in &database.modules {
                paths.extend(module.files(database)?.into_iter().map(|file| file.name));
            }
        }
        let sources: Vec<_> = paths.into_iter().map(|path| source_file([b"", b"", path])).collect();
        let (definitions, public) = Default::default();
        let mut tags =
            Self { declared, owners: owners(&sources, choose), has_choice: choose.is_some(), definitions, public };
        for (index, record) in types.all().filter(|(_, record)| is_tagged(record.kind)) {
            tags.add(index, record, types).map_err(|it| it.after(format_args!("type record {index:#x}: ")))?;
        }
        Ok(tags)
    }

    fn add(&mut self, index: u32, record: Record<'r>, types: &Records<'_>) -> Reading<()> {
        let tag = record.tag().ok_or("it is cut short")?;
        if tag.properties & Tag::IS_DECLARATION != 0 {
            return Ok(());
        }
        let (key, is_public) = (tag.unique_name.unwrap_or(tag.name), self.owner(index) == Owner::Public);
        let name = String::from_utf8_lossy(tag.name);
        let is_listed = is_public && tag.properties & Tag::IS_SCOPED == 0;
        let known = self.definitions.get(key).copied();
        let chosen = match known {
            Some(Some(first)) if self.owner(first) == Owner::Public => Some(first),
            Some(Some(first)) if !is_public => {
                (self.marks(first, types)? == self.marks(index, types)?).then_some(first)
            }
            Some(None) if !is_public => None,
            _ => Some(index),
        };
        self.definitions.insert(key, chosen);
        // A template is public, but the library may instantiate it for its own use, with private types.
        let is_bare_enum = record.kind == LF_ENUM && is_unnamed(&name);
        if is_listed && (is_bare_enum || chosen == Some(index) && !name.contains('<')) {
            self.public.push(index);
        }
        Ok(())
    }

    /// What two definitions of one type have in common. Their lists of members differ wherever those name a type that
    /// only some units define, so the lists count only if the line is unknown.
    fn marks(&self, index: u32, types: &Records<'_>) -> Reading<(u64, u32, Option<u32>)> {
        let (body, line) = (Body::of(types.get(index)?)?, self.line(index));
        Ok((body.size_or_base, line, (line == 0).then_some(body.list)))
    }

    /// `None` if the PDB has no definition at all.
    pub fn definition(&self, tag: &Tag<'_>) -> Option<Option<u32>> {
        self.definitions.get(tag.unique_name.unwrap_or(tag.name)).copied()
    }

    pub fn owner(&self, index: u32) -> Owner {
        self.declared.get(&index).map_or(Owner::Unknown, |&(file, _)| self.owners[file])
    }

    pub fn line(&self, index: u32) -> u32 {
        self.declared.get(&index).map_or(0, |&(_, line)| line)
    }

    pub fn has_files(&self) -> bool {
        !self.owners.is_empty()
    }

    pub fn has_public_files(&self) -> bool {
        self.owners.contains(&Owner::Public)
    }

    pub fn public_types(&self) -> impl Iterator<Item = u32> {
        self.public.iter().copied()
    }
}

/// A type's index, and the file and the line that declare it.
fn source_line<'d>(
    record: Record<'_>,
    database: &'d Database<'_>,
    ids: &'d Records<'_>,
) -> Reading<(u32, &'d [u8], u32)> {
    let mut fields = Fields::of(record);
    let (ty, file, line) = (fields.u32()?, fields.u32()?, fields.u32()?);
    let path = match record.kind {
        LF_UDT_SRC_LINE => string(ids.fields(file, LF_STRING_ID)?.0, 4).ok_or("its file's name is cut short")?,
        _ => database.string(file)?,
    };
    Ok((ty, path, line))
}
