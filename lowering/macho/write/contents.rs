//! Copies atoms into the image, and fills in their fields.

use crate::lowering::arch::x86_64;
use crate::lowering::link::pack::{Member, Run};
use crate::lowering::link::placement::SectionId;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::relocations::Relocation;
use crate::lowering::macho::relocations::apply::{apply, explain, relax};
use crate::lowering::macho::relocations::decide::{Route, decide};
use crate::lowering::macho::symbols::sites;
use crate::model::error::Result;
use crate::model::field::aarch64::BRANCH26;

pub fn write(image: &Image<'_, '_>, section: SectionId, run: Run<'_>, out: &mut Vec<u8>) -> Result<()> {
    let is_x86_code = image.program.shape.cpu == Cpu::X86_64 && is_code(image.sections[section].flags);
    let base = out.len();
    for member in run.members {
        let start = base + (member.offset - run.start) as usize;
        out.resize(start, if is_x86_code { x86_64::NOP } else { 0 });
        let (object, atom) = image.program.object_and_atom(member.atom);
        out.extend_from_slice(object.bytes(atom));
        out.resize(start + member.size as usize, 0);
        if !atom.relocations.is_empty() {
            relocate(image, section, member, &mut out[start..])?;
        }
    }
    Ok(())
}

fn relocate(image: &Image<'_, '_>, section: SectionId, member: &Member, bytes: &mut [u8]) -> Result<()> {
    let program = image.program;
    let (object, atom) = program.object_and_atom(member.atom);
    let (start, mut minus) = (image.layout[section].address, 0);
    for relocation @ &Relocation { kind, offset, referent, addend } in object.relocations(atom) {
        let (id, symbol) = program.resolve(object, referent);
        let refuse = |problem| sites::refusal(program, member.atom, relocation, problem);
        let target =
            match decide(program, object, atom, relocation, symbol).map_err(|refusal| refuse(refusal.explain()))? {
                Route::Direct | Route::Fixup => image.address(symbol),
                Route::Hook if symbol.atom().is_some() => image.address(symbol),
                Route::Relax => {
                    relax(kind, bytes, offset as usize);
                    image.address(symbol)
                }
                Route::Got => image.got_entry(id),
                Route::Stub | Route::Hook => image.callee(id),
                Route::DtpOff => image.address(symbol).wrapping_sub(image.layout.block),
            };
        let (target, in_section) = (target.wrapping_add_signed(addend), member.offset + u64::from(offset));
        let branch = || image.sections.branch(member.atom, offset.into(), &BRANCH26, (id, addend));
        let find_thunk = || image.sections.thunk_for(&branch()).map(|it| start + it);
        let written = apply(relocation, bytes, start + in_section, target, &mut minus, find_thunk);
        written.map_err(|misfit| refuse(explain(misfit)))?;
    }
    Ok(())
}
