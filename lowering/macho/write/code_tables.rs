//! The tables of `__LINKEDIT` that describe the image's code.

use gimli::leb128::write::Leb128;
use rayon::prelude::*;

use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::read::LE;
use crate::lowering::macho::read::atoms::is_code;

/// `LC_FUNCTION_STARTS`: the distance from each function to the next, by which tools find functions in a stripped
/// image.
pub fn function_starts(image: &Image<'_, '_>) -> Vec<u8> {
    let (mut out, mut last) = (Vec::new(), image.layout.base);
    let mut add = |address: u64| {
        if address > last {
            out.extend(Leb128::unsigned(address - std::mem::replace(&mut last, address)).bytes());
        }
    };
    for &id in image.layout.order.iter().filter(|&&id| is_code(image.sections[id].flags)) {
        for member in image.sections[id].members.iter().filter(|member| member.size != 0) {
            let (start, inner) = (image.layout[id].address + member.offset, &image.program.object(member.atom).inner);
            add(start);
            let own = inner[inner.partition_point(|&(atom, _)| atom < member.atom.index)..].iter();
            own.take_while(|&&(atom, _)| atom == member.atom.index)
                .for_each(|&(_, offset)| add(start + u64::from(offset)));
        }
    }
    out.push(0);
    out
}

/// The stretches of code sections that are not instructions, for disassemblers.
pub fn data_in_code(image: &Image<'_, '_>) -> Vec<u8> {
    let entries = image.program.objects.par_iter().flat_map_iter(|object| {
        object.data_in_code.iter().filter_map(move |entry| {
            let (atom, offset) = object.locate_anywhere(entry.offset.get(LE).into())?;
            let address = Some(image.atom_address(object.atom_id(atom))).filter(|&address| address != 0)?;
            Some(((address - image.layout.base + offset as u64) as u32, entry))
        })
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|&(offset, _)| offset);
    // Folded twins state the same stretches.
    entries.dedup_by_key(|&mut (offset, entry)| (offset, entry.length.get(LE)));
    let bytes = |&(offset, entry): &(u32, _)| {
        offset.to_le_bytes().into_iter().chain(object::bytes_of(entry)[4..].iter().copied())
    };
    entries.iter().flat_map(bytes).collect()
}
