//! Makes a module of each object, and lists the bytes of the image that each owns.

use super::types::Types;
use crate::codeview::pdb::NO_STREAM;
use crate::codeview::pdb::dbi::Contribution;
use crate::codeview::pdb::file::too_many_modules;
use crate::codeview::pdb::merge::Map;
use crate::codeview::pdb::module::{Builder, Module};
use crate::lowering::link::parallel::try_map_with;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::codeview::{Sections, Symbols};
use crate::lowering::pe::read::object::{Entry, External, Object};
use crate::lowering::pe::read::sections::Relocation;
use crate::lowering::pe::symbols::program::Symbol;
use crate::lowering::plan::pdb::Pdb;
use crate::model::error::Result;

/// The contributions give the linker's own module the index after the last of these.
pub fn gather<'a>(
    pdb: &Pdb,
    image: Image<'_, 'a>,
    objects: &[Sections<'a>],
    types: &Types<'_>,
) -> Result<(Vec<Module<'a>>, Vec<Contribution>)> {
    if objects.len() >= NO_STREAM.into() {
        return Err(too_many_modules());
    }
    let make = |scratch: &mut (Scratch, Module<'a>), object: &Object<'a>| {
        let (file, index) = (object.file, object.id.index());
        let mut module = translate(image, object, &objects[index].symbols, types.map(index), scratch)?;
        module.files.iter_mut().for_each(|(_, path)| *path = pdb.source_path(path));
        let container = pdb.input_path(file.path);
        Ok(Module { name: file.member.unwrap_or(&container).into(), container, ..module })
    };
    let (modules, contributions) = rayon::join(|| try_map_with(image.program.inputs(), make), || contributions(image));
    Ok((modules?, contributions))
}

/// A relocated section, and the offsets of its fields that refer to what is not in the image.
#[derive(Default)]
struct Scratch {
    bytes: Vec<u8>,
    dropped: Vec<usize>,
}

fn translate<'a>(
    image: Image<'_, 'a>,
    object: &Object<'a>,
    sections: &[Symbols<'a>],
    map: Option<Map<'_>>,
    (scratch, module): &mut (Scratch, Module<'a>),
) -> Result<Module<'a>> {
    if sections.is_empty() {
        return Ok(Module::default());
    }
    let builder = Builder::new(object.id.index() as u16 + 1, map, sections.iter().map(|section| section.bytes), module);
    let mut builder = builder.map_err(|(index, damage)| sections[index].damaged(object, damage))?;
    for section in sections {
        relocate(image, object, section, scratch)?;
        builder.add(&scratch.bytes, &scratch.dropped).map_err(|damage| section.damaged(object, damage))?;
    }
    // Most of an object is CodeView, of which only the types that are new will be read again.
    image.program.store.release(object.file.path, object.file.bytes);
    Ok(builder.finish())
}

fn relocate(image: Image<'_, '_>, object: &Object<'_>, section: &Symbols<'_>, scratch: &mut Scratch) -> Result<()> {
    let (program, Scratch { bytes, dropped }) = (image.program, scratch);
    section.bytes.clone_into(bytes);
    dropped.clear();
    for relocation in section.relocations {
        // Records describe the object's own code, since another copy may have been compiled differently. But code that
        // is kept uses whichever copy of a variable was chosen.
        let target = match program.symbol(object, own_definition(object, relocation)) {
            own @ Symbol::At(atom, _) if image.sections.has(atom) || program.is_code(own) => own,
            _ => program.target(object, relocation),
        };
        if !image.relocate_codeview(section.atom, relocation, target, bytes)? {
            dropped.push(relocation.virtual_address.get(LE) as usize);
        }
    }
    dropped.sort_unstable();
    Ok(())
}

/// What a relocation names within the object. A weak definition is the default of a weak external.
fn own_definition(object: &Object<'_>, relocation: &Relocation) -> Entry {
    let entry = object.own_entry(relocation.symbol_table_index.get(LE));
    match entry {
        Entry::Global(mention) if let External::Weak { default } = object.externals[mention as usize] => {
            object.own_entry(default)
        }
        _ => entry,
    }
}

/// Folded code belongs to the module whose copy was kept.
fn contributions(image: Image<'_, '_>) -> Vec<Contribution> {
    let mut all = Vec::new();
    for section in image.loaded() {
        all.extend(section.members.iter().filter(|member| member.size != 0).map(|member| Contribution {
            section: section.number,
            offset: member.offset as u32,
            size: member.size as u32,
            flags: image.program.atom(member.atom).flags.0,
            module: member.atom.object.index() as u16,
        }));
    }
    all
}
