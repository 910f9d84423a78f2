//! The program headers that point the loader at particular sections.

use std::ops::Range;

use object::elf::{self, ProgramFlags, ProgramType};
use object::write::elf::ProgramHeader;

use super::addresses::Placed;
use super::placement::Zone;
use super::sections::Section;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::synthetic::sections::Synthetic;

/// A header's type, and the sections that it covers.
pub type Segment = (ProgramType, Range<usize>);

pub fn access(section: &Section<'_>) -> ProgramFlags {
    let rights = [(elf::SHF_WRITE | elf::SHF_TLS, elf::PF_W), (elf::SHF_EXECINSTR, elf::PF_X)];
    rights.into_iter().filter(|&(flag, _)| section.is(flag)).fold(elf::PF_R, |all, (_, right)| all | right)
}

/// The program headers other than `PT_LOAD`. They are chosen before addresses are, since their number decides where the
/// first section lies.
pub fn choose(program: &Program<'_>, sections: &[Placed<'_, '_>], has_relro: bool) -> Vec<Segment> {
    let covering = |kind, test: &dyn Fn(&Placed<'_, '_>) -> bool| {
        Some((kind, sections.iter().position(test)?..sections.iter().rposition(test)? + 1))
    };
    let synthetic = |kind, synthetic: Synthetic| covering(kind, &|it| it.id == synthetic.id());
    let wanted = [
        covering(elf::PT_INTERP, &|it| it.zone == Zone::Interpreter),
        synthetic(elf::PT_DYNAMIC, Synthetic::Dynamic),
        covering(elf::PT_TLS, &|it| it.section.is(elf::SHF_TLS)),
        covering(elf::PT_GNU_RELRO, &|it| has_relro && it.zone.is_relro() && it.zone != Zone::ThreadZeros),
        synthetic(elf::PT_GNU_EH_FRAME, Synthetic::EhFrameHdr),
        synthetic(elf::PT_GNU_SFRAME, Synthetic::SFrame),
        synthetic(elf::PT_GNU_PROPERTY, Synthetic::Properties),
        (!program.shape.relocatable).then_some((elf::PT_GNU_STACK, 0..0)),
    ];
    let mut segments: Vec<_> = wanted.into_iter().flatten().collect();
    // Readers step through a `PT_NOTE` by its `p_align`, so notes of each alignment get their own segment.
    let mut start = 0;
    for run in sections.chunk_by(|a, b| (a.zone, a.align) == (b.zone, b.align)) {
        if run[0].zone == Zone::Notes {
            segments.push((elf::PT_NOTE, start..start + run.len()));
        }
        start += run.len();
    }
    segments
}

/// All program headers, in order. If they are mapped, `table` is the image's base and their range in the file.
pub fn finish(
    program: &Program<'_>,
    table: Option<(u64, Range<u64>)>,
    loads: impl Iterator<Item = ProgramHeader>,
    others: &[Segment],
    sections: &[Placed<'_, '_>],
) -> Vec<ProgramHeader> {
    let own = table.map(|(base, Range { start, end })| ProgramHeader {
        p_align: program.machine.word,
        ..header(elf::PT_PHDR, start, base + start, end - start, end - start)
    });
    let others = others.iter().map(|(kind, range)| cover(program, *kind, &sections[range.clone()]));
    let (early, late): (Vec<_>, Vec<_>) = others.partition(|header| header.p_type == elf::PT_INTERP);
    // A loader fails on an empty `PT_LOAD`.
    let loads = loads.filter(|load| load.p_memsz != 0);
    own.into_iter().chain(early).chain(loads).chain(late).collect()
}

pub fn header(p_type: ProgramType, p_offset: u64, p_vaddr: u64, p_filesz: u64, p_memsz: u64) -> ProgramHeader {
    ProgramHeader { p_type, p_flags: elf::PF_R, p_offset, p_vaddr, p_paddr: p_vaddr, p_filesz, p_memsz, p_align: 1 }
}

fn cover(program: &Program<'_>, kind: ProgramType, sections: &[Placed<'_, '_>]) -> ProgramHeader {
    let (Some(first), Some(last)) = (sections.first(), sections.last()) else {
        let p_flags = elf::PF_R | elf::PF_W | if program.has_executable_stack() { elf::PF_X } else { elf::PF_R };
        return ProgramHeader { p_flags, p_align: 16, ..header(kind, 0, 0, 0, program.plan.elf.stack_size) };
    };
    let reach = |placed: &Placed<'_, '_>| (placed.spot.address + placed.spot.size).saturating_sub(first.spot.address);
    let in_file = sections.iter().rfind(|it| !it.section.is_zeroed()).map_or(0, reach);
    ProgramHeader {
        p_flags: if kind == elf::PT_DYNAMIC { access(first.section) } else { elf::PF_R },
        p_paddr: first.spot.load_address(),
        p_align: if kind == elf::PT_GNU_RELRO { 1 } else { first.align.bytes() },
        ..header(kind, first.spot.offset, first.spot.address, in_file, reach(last))
    }
}
