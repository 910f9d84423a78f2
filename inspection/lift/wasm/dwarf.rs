//! Relocates an object's DWARF into an image.
//!
//! wasm has no one space of addresses, so this makes one up: each section and each undefined symbol gets a place in it.

use std::borrow::Cow;

use foldhash::HashMap;

use super::relocations;
use super::sections::is_dwarf;
use crate::inspection::lift::faults::refused;
use crate::inspection::lift::image::Image;
use crate::inspection::lift::places::Places;
use crate::lowering::wasm::read::object::Object as Native;
use crate::lowering::wasm::read::relocation_types::{Operand, Relocation};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::target::Format;

/// The room before each place, so that no place is at 0 and no end is another's start.
const GAP: u64 = 16;

pub fn image<'a>(native: &Native<'a>, symbols: &[Option<SymbolId>], object: &Object) -> Result<(Image<'a>, Places)> {
    let mut end = 0;
    let mut allot = |size: u64| {
        end += GAP + size;
        end - size
    };
    let starts: Vec<_> = object.sections.iter().map(|section| allot(section.size())).collect();
    let addresses = object.symbols.iter().map(|symbol| match symbol.place {
        Some(place) => starts[place.section] + place.offset,
        None => allot(0),
    });
    let addresses: Vec<_> = addresses.collect();
    if u32::try_from(end + GAP).is_err() {
        return Err(refused("its code and data together are past the limit of 4 GiB"));
    }
    let debug = relocate(native, |symbol| symbols[symbol].map(|id| addresses[id.index()] as u32))?;
    let undefined = object.symbols().filter(|(_, it)| it.place.is_none()).map(|(id, _)| (addresses[id.index()], id));
    let image = Image { format: Format::Wasm, debug, sections: Vec::new(), pointers: HashMap::default() };
    Ok((image, Places::new(object, &starts, undefined)))
}

/// Joins DWARF's sections by name, and fills their fields. `address` takes the index of a native symbol.
fn relocate<'a>(native: &Native<'a>, address: impl Fn(usize) -> Option<u32>) -> Result<HashMap<String, Cow<'a, [u8]>>> {
    let atoms = || native.atoms.iter().enumerate().filter(|(_, atom)| is_dwarf(atom));
    let (mut sizes, mut starts) = (HashMap::<_, u32>::default(), vec![0; native.atoms.len()]);
    for (index, atom) in atoms() {
        let size = sizes.entry(atom.name).or_default();
        starts[index] = *size;
        *size += atom.bytes.len() as u32;
    }
    let mut joined = HashMap::<String, Cow<'a, [u8]>>::default();
    for (index, atom) in atoms() {
        let bytes = joined.entry(atom.name.into()).or_default().to_mut();
        bytes.extend_from_slice(atom.bytes);
        let bytes = &mut bytes[starts[index] as usize..];
        for Relocation { offset, index, addend, operand, field } in relocations::of_atom(native, atom)? {
            let value = match operand {
                Operand::Type => None,
                Operand::SectionOffset => native.symbols[index as usize].atom.map(|atom| starts[atom as usize]),
                _ => address(index as usize),
            };
            field.write(&mut bytes[offset as usize..], value.map_or(0, |value| value.wrapping_add_signed(addend)));
        }
    }
    Ok(joined)
}
