//! Works out what the synthetic sections hold, and gives each its size. One that has none stays out of the file.

use object::elf;

use super::sections::{Section, Sections};
use crate::dwarf::frame::header;
use crate::exports::elf::Strings;
use crate::lowering::elf::read::properties::gnu_note;
use crate::lowering::elf::relocations::needs::{Needs, Table};
use crate::lowering::elf::symbols::linker_defined::LinkerDefined;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::synthetic::copy_relocations::Copies;
use crate::lowering::elf::synthetic::dynamic::Dynamic;
use crate::lowering::elf::synthetic::dynamic_relocations::DynamicRelocations;
use crate::lowering::elf::synthetic::dynsym::DynamicSymbols;
use crate::lowering::elf::synthetic::eh_frame::Frames;
use crate::lowering::elf::synthetic::got::Got;
use crate::lowering::elf::synthetic::plt::Plt;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::elf::synthetic::sframe;
use crate::lowering::elf::synthetic::tables::Tables;
use crate::lowering::plan::elf::Interpreter;
use crate::model::error::{Error, Result, problem};

pub fn synthesize<'a>(
    program: &Program<'a>,
    needs: Needs<'a>,
    frames: &Frames,
    sections: &mut Sections<'a>,
) -> Result<Tables<'a>> {
    let Needs { slots, offset_entries, relative, symbolic, got: is_got_named } = needs;
    let is_got_named = is_got_named || program.linker_defined.contains(&LinkerDefined::Got);
    let (got, plt) = (Got::new(program, &slots, offset_entries, is_got_named), Plt::new(program, &slots));
    let copies = Copies::make(program, slots.table(Table::Copy as usize))?;
    let locate = |atom| (sections.placement(atom).section, sections.placement(atom).offset);
    let relocations = DynamicRelocations::new(program, locate, &got, &copies, [relative, symbolic]);
    let mut strings = Strings::default();
    let mut dynamic = Dynamic::new(program, &mut strings);
    let symbols = || DynamicSymbols::new(program, &slots, &copies, !relocations.packed.is_empty(), strings);
    let symbols = program.shape.has_dynamic_section().then(symbols).transpose()?;
    let mut tables = Tables { slots, got, plt, copies, relocations, symbols, dynamic: Dynamic::default() };

    for (synthetic, bytes) in fixed_contents(program, &mut tables)? {
        let section = section(sections, synthetic);
        (section.size, section.bytes) = (bytes.len() as u64, bytes);
    }
    set_sizes(program, &tables, frames, sections);
    if program.shape.has_dynamic_section() {
        let find = |name: &str| sections.find(name.as_bytes()).map(|id| (id, sections[id].size));
        section(sections, Synthetic::Dynamic).size = dynamic.finish(program, &tables, find);
    }
    section(sections, Synthetic::SFrame).kind = sframe::kind(program);
    if program.has_executable_stack() {
        section(sections, Synthetic::StackNote).flags = elf::SHF_EXECINSTR;
    }
    Ok(Tables { dynamic, ..tables })
}

fn section<'s, 'a>(sections: &'s mut Sections<'a>, synthetic: Synthetic) -> &'s mut Section<'a> {
    &mut sections[synthetic.id()]
}

fn set_sizes(program: &Program<'_>, tables: &Tables<'_>, frames: &Frames, sections: &mut Sections<'_>) {
    let Tables { got, plt, copies, relocations, .. } = tables;
    let has_got_plt = (got.is_named && program.machine.counts_from_got_plt) || !plt.symbols.is_empty();
    let has_header = program.plan.elf.eh_frame_hdr && frames.size() != 0;
    let rows = |synthetic: Synthetic, count: usize| (synthetic, sections[synthetic.id()].entry_size * count as u64);
    let symbols = tables.symbols.as_ref().map(|symbols| &symbols.tables);
    let sizes = [
        rows(Synthetic::DynSym, symbols.map_or(0, |it| it.rows.len() + 1)),
        rows(Synthetic::VerSym, symbols.filter(|it| !it.versions.is_empty()).map_or(0, |it| it.rows.len() + 1)),
        (Synthetic::DynStr, symbols.map_or(0, |it| it.strings_size())),
        (Synthetic::GnuHash, symbols.map_or(0, |it| it.gnu_hash_size())),
        rows(Synthetic::RelaDyn, relocations.count()),
        rows(Synthetic::RelaPlt, plt.symbols.len()),
        rows(Synthetic::RelrDyn, relocations.packed.len()),
        rows(Synthetic::Got, got.words.len()),
        (Synthetic::GotPlt, if has_got_plt { plt.got_size() } else { 0 }),
        (Synthetic::Plt, plt.size()),
        (Synthetic::PltSec, plt.second_size()),
        (Synthetic::SFrame, sframe::size(program, |atom| sections.has(atom))),
        (Synthetic::EhFrame, frames.size()),
        (Synthetic::EhFrameHdr, if has_header { header::size(frames.function_count) } else { 0 }),
    ];
    sizes.into_iter().for_each(|(synthetic, size)| section(sections, synthetic).size = size);
    for (synthetic, room) in Copies::SECTIONS.into_iter().zip(copies.rooms) {
        let section = section(sections, synthetic);
        (section.size, section.align) = room;
    }
}

/// The contents of the synthetic sections that depend on no address.
fn fixed_contents(program: &Program<'_>, tables: &mut Tables<'_>) -> Result<Vec<(Synthetic, Vec<u8>)>> {
    // A note that nobody asked for would take room in a region, and move the sections after it.
    let has_regions = program.layout_file.as_ref().is_some_and(|file| file.has_regions());
    let id =
        if has_regions && program.plan.elf.build_id_is_default { None } else { program.plan.build_id.placeholder() };
    let build_id = id.map(|id| gnu_note(elf::NT_GNU_BUILD_ID, &id));
    let mut contents = vec![
        (Synthetic::Interpreter, interpreter(program)?.map(|path| [path, &[0]].concat()).unwrap_or_default()),
        (Synthetic::Properties, program.properties.note(program.machine)),
        (Synthetic::BuildId, build_id.unwrap_or_default()),
    ];
    if let Some(DynamicSymbols { tables, .. }) = &mut tables.symbols {
        let parts = [
            (Synthetic::SysvHash, &mut tables.sysv_hash),
            (Synthetic::VerDef, &mut tables.versions.definitions),
            (Synthetic::VerNeed, &mut tables.versions.needs),
        ];
        contents.extend(parts.map(|(synthetic, bytes)| (synthetic, std::mem::take(bytes))));
    }
    Ok(contents)
}

fn interpreter<'a>(program: &Program<'a>) -> Result<Option<&'a [u8]>> {
    let target = program.target;
    match &program.plan.elf.interpreter {
        _ if program.shape.shared || !program.shape.loaded => Ok(None),
        Interpreter::None => Ok(None),
        Interpreter::Named(path) => Ok(Some(path.as_encoded_bytes())),
        Interpreter::Usual => {
            target.interpreter(program.attributes.abi).map(|path| Some(path.as_bytes())).ok_or_else(|| {
                Error::usage(problem!("{target} has no loader for shared libraries", "name a C runtime with --env"))
            })
        }
    }
}
