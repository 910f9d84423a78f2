//! What the linker itself has to tell a debugger: the public symbols, and a module for the code that it made.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use object::pe::ImageSectionHeader;
use rayon::prelude::*;

use crate::codeview::kinds::{S_COFFGROUP, S_COMPILE3, S_END, S_ENVBLOCK, S_OBJNAME, S_SECTION, S_THUNK32, SIGNATURE};
use crate::codeview::pdb::globals::add_public;
use crate::codeview::pdb::module::Module;
use crate::codeview::record::{Put, set_word};
use crate::lowering::link::parallel::cut;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::layout::sections::Section;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::symbols::program::{Symbol, is_mingw};
use crate::lowering::pe::synthetic::reserved_tables::Synthetics;
use crate::lowering::plan::pdb::Pdb;
use crate::model::target::Arch;

const NAME: &[u8] = b"* Linker *";

/// How many names one task lists.
const PART: usize = 1 << 12;

/// A symbol's section number and offset, if it is loaded.
fn place(image: Image<'_, '_>, symbol: Symbol) -> Option<(u16, u32)> {
    let Symbol::At(atom, value) = symbol else { return None };
    let (section, offset) = image.sections.locate(atom, value.into()).filter(|(it, _)| !it.is_debug && it.size != 0)?;
    Some((section.number, offset as u32))
}

/// The record of each global name in the image, whether or not its object has CodeView.
pub fn publics(image: Image<'_, '_>, synthetics: &Synthetics) -> Vec<Vec<u8>> {
    let (program, names) = (image.program, image.program.names.all());
    let part = |ids: std::ops::Range<usize>| {
        let mut out = Vec::new();
        // Names that start with a dot are compilers' own labels.
        for id in ids.filter(|&id| !matches!(names[id], [] | [b'.', ..])) {
            let symbol = match program.globals[id] {
                // Code may call an import's thunk, and never name its entry.
                Symbol::IatEntry(import) => synthetics.imports.iat_entries[import as usize],
                symbol => symbol,
            };
            if let Some(place) = place(image, symbol) {
                add_public(&mut out, names[id], place, program.is_code(symbol));
            }
        }
        out
    };
    cut(0..names.len(), PART).collect::<Vec<_>>().into_par_iter().map(part).collect()
}

pub fn module<'a>(
    pdb: &Pdb,
    image: Image<'_, 'a>,
    synthetics: &Synthetics,
    sections: &[ImageSectionHeader],
) -> Module<'a> {
    const LANGUAGE_LINK: u32 = 7;
    // Visual Studio shows no local variables if the linker's version seems old, so this is one of link.exe's.
    const VERSION: [u16; 4] = [14, 10, 25019, 0];
    let processor = if image.program.machine.arch == Arch::X86_64 { 0xd0 } else { 0xf6 };
    let mut out = SIGNATURE.to_le_bytes().to_vec();
    out.symbol(S_OBJNAME, |out| out.words([0]), NAME);
    out.symbol(
        S_COMPILE3,
        |out| out.words([LANGUAGE_LINK]).halves([processor, 0, 0, 0, 0]).halves(VERSION),
        b"downhaul",
    );
    let folder = pdb.folder.as_deref().map(|folder| [b"cwd\0", folder, b"\0"].concat()).unwrap_or_default();
    out.symbol(S_ENVBLOCK, |out| out.put(&[0]), &[&folder[..], b"pdb\0", &pdb.recorded, b"\0"].concat());
    import_thunks(image, synthetics, &mut out);

    let align = image.program.options.header.section_align.trailing_zeros() as u16;
    let mut loaded = image.loaded();
    for (section, number) in sections.iter().zip(1..=u16::MAX) {
        let fields = [section.virtual_address.get(LE), section.virtual_size.get(LE), section.characteristics.get(LE).0];
        out.symbol(S_SECTION, |out| out.halves([number, align]).words(fields), section.raw_name());
        loaded.next().into_iter().for_each(|section| groups(image, section, &mut out));
    }
    Module { name: NAME.into(), symbols: out, ..Module::default() }
}

/// Where the input sections of each name, such as `.CRT$XCU`, lie in an output section.
fn groups(image: Image<'_, '_>, section: &Section<'_>, out: &mut Vec<u8>) {
    let (program, mut extents) = (image.program, IndexMap::<_, _, RandomState>::default());
    for member in section.members.iter().filter(|member| member.size != 0) {
        let atom = program.atom(member.atom);
        // MinGW's compilers name a section after each function.
        let name = if is_mingw(program.plan) && atom.is_ordinary() { atom.stem() } else { atom.name };
        extents.entry(name).or_insert(member.offset..member.end()).end = member.end();
    }
    for (name, extent) in extents {
        let fields = [(extent.end - extent.start) as u32, section.flags.0, extent.start as u32];
        out.symbol(S_COFFGROUP, |out| out.words(fields).halves([section.number]), name);
    }
}

/// A debugger steps through what the PDB calls a thunk.
fn import_thunks(image: Image<'_, '_>, synthetics: &Synthetics, out: &mut Vec<u8>) {
    let (program, size) = (image.program, image.program.machine.import_thunk.code.len() as u16);
    let mut thunks: HashSet<_> = synthetics.imports.thunks.iter().flatten().collect();
    for (name, symbol) in program.names.all().iter().zip(&program.globals).filter(|(_, it)| thunks.remove(it)) {
        let Some((section, offset)) = place(image, *symbol) else { continue };
        let start = out.len();
        out.symbol(S_THUNK32, |out| out.words([0, 0, 0, offset]).halves([section, size]).put(&[0]), name);
        let end = out.len() as u32;
        set_word(out, start + 8, end);
        out.halves([2, S_END]);
    }
}
