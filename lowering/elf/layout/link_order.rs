//! `SHF_LINK_ORDER`: metadata sections are sorted like the sections that they link to, so that they can be searched.

use object::elf;
use object::read::elf::SectionHeader as _;

use super::addresses::Layout;
use super::sections::Sections;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::placement::SectionId;
use crate::model::error::Result;

/// The input section that `id` links to with `SHF_LINK_ORDER`, if that section is in the output.
pub fn described(program: &Program<'_>, sections: &Sections<'_>, id: AtomId) -> Option<AtomId> {
    let (object, atom) = (program.object(id), program.atom(id));
    let header = if atom.is(elf::SHF_LINK_ORDER) { object.headers.get(atom.section as usize)? } else { return None };
    let described = object.atom_id(object.contents.atom_of(header.sh_link(LE) as usize)?);
    sections.has(described).then_some(described)
}

/// Sorts each `SHF_LINK_ORDER` output section. As in GNU ld, members that link to no section come first.
pub fn sort(program: &Program<'_>, sections: &mut Sections<'_>) -> Result<()> {
    let ids = (0..sections.list.len()).map(SectionId::new);
    let ids: Vec<_> = ids.filter(|&id| sections[id].is(elf::SHF_LINK_ORDER)).collect();
    if ids.is_empty() || program.shape.relocatable {
        return Ok(());
    }
    // Only the order of addresses matters here. Unrelaxed code may not fit its stated addresses, hence the fallback.
    let layout = Layout::new(program, sections).or_else(|_| Layout::on_trial(program, sections))?;
    for id in ids {
        let place = |sections: &Sections<'_>, atom| {
            let placement = sections.placement(described(program, sections, atom)?);
            Some((layout[placement.section].address, placement.section, placement.offset))
        };
        sections.reorder(program, id, place)?;
        if sections[id].members.iter().any(|member| place(sections, member.atom).is_none()) {
            let section = &mut sections[id];
            section.flags = section.flags.without(elf::SHF_LINK_ORDER);
        }
    }
    Ok(())
}
