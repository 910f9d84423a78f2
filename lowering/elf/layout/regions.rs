//! An image that a layout file places in memory regions: which sections it has, their order, and the segments that
//! result.

use std::collections::BTreeMap;

use foldhash::HashSet;
use object::elf;
use object::write::elf::ProgramHeader;

use super::addresses::Placed;
use super::placement::{self, Zone};
use super::segments;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::InputSection;
use crate::lowering::elf::symbols::linker_defined::{LinkerDefined, SMALL_DATA, present};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::symbols::runtime;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::{Align, within_limit};
use crate::lowering::link::report::near_miss;
use crate::lowering::regions::place::{Item, Space};
use crate::lowering::regions::{Access, LayoutFile};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::target::{Format, System};

/// Warns of section names in the layout file that no input has. That is no error, since several images may share a
/// layout, but a name other than the standard ones may be a typo.
pub fn warn_of_typos(job: &mut Job<'_>, program: &Program<'_>) {
    /// Limits the near-miss searches, each of which reads every section name.
    const MOST_SEARCHES: usize = 20;
    let Some(file) = &program.layout_file else { return };
    let atoms = program.objects.iter().flat_map(Object::atoms).filter(|(_, atom)| atom.is(elf::SHF_ALLOC));
    let homes: BTreeMap<_, _> = atoms.map(|(_, it)| (placement::home(program, it).0, it.is(elf::SHF_TLS))).collect();
    let likely = || homes.keys().copied().filter(|home| !file.names(home) || placement::is_stem(home));
    let near = |name: &[u8]| near_miss(program.plan.wording, name, likely());
    let mut searches = 0..MOST_SEARCHES;
    for (name, line) in file.named() {
        let problem = match homes.get(name) {
            Some(true) if name != b".tdata" => {
                Problem::new(format!("{} lies with all thread-locals", text(name)), "name .tdata")
            }
            None if !placement::is_stem(name) && !Synthetic::has_name(name) => {
                let advice = searches.next().and_then(|_| near(name).or_else(|| near(&[b".", name].concat())));
                let advice = advice.as_deref().unwrap_or("correct the name, or remove this line");
                Problem::new(format!("no input has a section {}", text(name)), advice)
            }
            _ => continue,
        };
        job.tolerate(file.error(line, problem));
    }
}

/// Whether the layout file assigns every address. Otherwise it only orders the sections of an ordinary image.
pub fn is_in_charge(program: &Program<'_>, file: &LayoutFile) -> bool {
    program.target.system == System::Freestanding || file.has_regions()
}

/// The output section under a layout file. A name in the file collects `name.*` too, as `.text` does.
pub fn home<'a>(file: &LayoutFile, atom: &InputSection<'a>, usual: &'a [u8]) -> &'a [u8] {
    let shortest = if placement::is_stem(usual) { usual.len() } else { 1 };
    let ends = (shortest..=atom.name.len()).rev().filter(|&end| atom.name.get(end).is_none_or(|&next| next == b'.'));
    let named = ends.map(|end| &atom.name[..end]).find(|name| file.names(name));
    let larger = SMALL_DATA.iter().find(|(small, _)| small.as_bytes() == usual).map(|(_, larger)| larger.as_bytes());
    named.or(larger).unwrap_or(usual)
}

/// All TLS sections go by `.tdata` in a layout file, so that they stay together.
fn name_in_layout<'a>(placed: &Placed<'_, 'a>) -> &'a [u8] {
    if placed.section.is(elf::SHF_TLS) { b".tdata" } else { placed.section.name }
}

pub fn order(program: &Program<'_>, file: &LayoutFile, all: &mut [Placed<'_, '_>]) -> Result<()> {
    let line = |placed: &Placed<'_, '_>| file.order(name_in_layout(placed)).filter(|_| placed.zone != Zone::Unloaded);
    let protected = all.iter().filter(|it| it.zone.is_relro() && !is_in_charge(program, file));
    if let Some((name, line)) = protected.filter_map(|it| Some((text(it.section.name), line(it)?))).next() {
        return Err(file.error(line, problem!("{name} has to lie with what the loader protects", "remove this line")));
    }
    all.sort_by_key(|placed| line(placed).unwrap_or(usize::MAX));
    Ok(())
}

/// Gives every loaded section its addresses, and returns the image's base.
pub fn place(program: &Program<'_>, file: &LayoutFile, all: &mut [Placed<'_, '_>]) -> Result<u64> {
    let (machine, is_bare) = (program.machine, program.target.system == System::Freestanding);
    if program.shape.has_dynamic_section() {
        let problem = problem!("regions are for an image at a fixed address with no loader", "use --linkage static");
        return Err(Error::placement(problem));
    }
    if !is_bare && runtime::reads_headers(program) {
        let problem = "the start-up code reads the file's headers, which lie in no region";
        return Err(Error::placement(problem!("{problem}", "state no region, or bring start-up code of your own")));
    }
    let items = all.iter().take_while(|placed| placed.zone != Zone::Unloaded).map(|placed| {
        let (section, mut access) = (placed.section, Access::empty());
        access.set(if section.is(elf::SHF_EXECINSTR) { Access::RUN } else { Access::READ }, true);
        // On bare metal there is no loader to write RELRO sections or `.got.plt`, so they can lie in ROM.
        let is_constant = is_bare && (placed.zone == Zone::Relro || section.name == b".got.plt");
        access.set(Access::WRITE, section.is(elf::SHF_WRITE | elf::SHF_TLS) && !is_constant);
        let size = if placed.zone == Zone::ThreadZeros { 0 } else { section.size };
        Item { name: name_in_layout(placed), size, align: placed.align, access, has_bytes: !section.is_zeroed() }
    });
    let space = Space {
        usual_base: if program.plan.format == Format::Flat { 0 } else { machine.image_base },
        end: if machine.word == 8 { u64::MAX } else { 1 << 32 },
        page: if is_bare { Align::BYTE } else { Align::of(machine.max_page_size) },
    };
    let (base, homes) = file.place(&items.collect::<Vec<_>>(), &space)?;
    let mut thread_end = 0;
    for (placed, home) in all.iter_mut().zip(homes) {
        (placed.spot.address, placed.spot.load_shift) = (home.run, home.load.wrapping_sub(home.run));
        if placed.zone == Zone::ThreadZeros {
            placed.spot.address = placed.align.up(if thread_end == 0 { home.run } else { thread_end });
        }
        if placed.section.is(elf::SHF_TLS) && placed.section.size != 0 {
            let end = placed.spot.address.checked_add(placed.section.size);
            let too_high = || problem!("the thread-locals pass the last address", "place them lower");
            thread_end = end.ok_or_else(|| Error::placement(too_high()))?;
        }
    }
    Ok(base)
}

/// Gives placed sections their offsets, after the headers. Returns the segments, and where their bytes end.
pub fn segments(program: &Program<'_>, sections: &mut [Placed<'_, '_>]) -> Result<(Vec<ProgramHeader>, u64)> {
    let (machine, encoder) = (program.machine, program.machine.encoder());
    let mut order: Vec<_> = (0..sections.len()).filter(|&index| sections[index].zone != Zone::ThreadZeros).collect();
    order.sort_by_key(|&index| sections[index].spot.address);
    let follows = |before: &Placed<'_, '_>, after: &Placed<'_, '_>| {
        (segments::access(before.section), before.spot.load_shift)
            == (segments::access(after.section), after.spot.load_shift)
            && after.spot.address == after.align.up(before.spot.address + before.spot.size)
            && (after.section.is_zeroed() || !before.section.is_zeroed())
    };
    let runs: Vec<_> = order.chunk_by(|&before, &after| follows(&sections[before], &sections[after])).collect();
    let others = segments::choose(program, sections, false);
    let mut end = encoder.file_header_size() + (runs.len() + others.len()) as u64 * encoder.program_header_size();
    let p_align =
        if program.target.system == System::Freestanding { machine.common_page_size } else { machine.max_page_size };

    let mut loads = Vec::new();
    for run in runs {
        let Placed { spot, section, .. } = sections[run[0]];
        let (p_vaddr, p_paddr, p_flags) = (spot.address, spot.load_address(), segments::access(section));
        let (p_offset, mut p_memsz) = (end + p_vaddr.wrapping_sub(end) % p_align, 0);
        end = p_offset;
        for &index in run {
            let Placed { spot, section, .. } = &mut sections[index];
            p_memsz = spot.address + spot.size - p_vaddr;
            spot.offset = if section.is_zeroed() { end } else { p_offset + (spot.address - p_vaddr) };
            end = if section.is_zeroed() { end } else { spot.offset + spot.size };
            within_limit("the image", end)?;
        }
        let (p_type, p_filesz) = (elf::PT_LOAD, end - p_offset);
        loads.push(ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align });
    }
    if program.target.system != System::Freestanding {
        refuse_shared_pages(&loads)?;
    }
    sections.iter_mut().filter(|it| it.zone == Zone::ThreadZeros).for_each(|it| it.spot.offset = end);
    Ok((segments::finish(program, None, loads.into_iter(), &others, sections), end))
}

/// A system maps whole pages, so the later of two segments would take the page from the earlier.
fn refuse_shared_pages(loads: &[ProgramHeader]) -> Result<()> {
    let mapping = |load: &ProgramHeader| (load.p_flags, load.p_vaddr.wrapping_sub(load.p_offset));
    for [low, high] in loads.array_windows() {
        let shares_page = Align::of(low.p_align).up(low.p_vaddr + low.p_memsz) > high.p_vaddr;
        if shares_page && (mapping(low) != mapping(high) || high.p_filesz == 0) {
            let problem = format!("what lies at {:#x} shares a page with another region", high.p_vaddr);
            let way_out = format!("start each at a multiple of {}", low.p_align);
            return Err(Error::placement(Problem::new(problem, way_out)));
        }
    }
    Ok(())
}

/// The subset of `names` that the image will have as output sections.
pub fn existing<'a>(program: &Program<'a>, names: HashSet<&'a [u8]>) -> HashSet<&'a [u8]> {
    let synthetic: Vec<_> = names.iter().copied().filter(|name| Synthetic::has_name(name)).collect();
    let mut found = present(program, names, |it| it.is(elf::SHF_ALLOC).then(|| placement::home(program, it).0));
    found.extend(synthetic);
    found
}

/// Roots for garbage collection: the members of output sections that `__run_start_X` and its like refer to, and of
/// non-standard sections that the layout file lists or gives an offset.
pub fn roots<'a>(program: &Program<'a>) -> Vec<AtomId> {
    let section = |it: &LinkerDefined<'a>| if let LinkerDefined::Address(name, _) = it { Some(*name) } else { None };
    let asked: HashSet<_> = program.linker_defined.iter().filter_map(section).collect();
    if asked.is_empty() && program.layout_file.is_none() {
        return Vec::new();
    }
    let is_root = |home: &[u8]| {
        asked.contains(home)
            || program.layout_file.as_ref().is_some_and(|it| it.singles_out(home) && !placement::is_stem(home))
    };
    let atoms = program.objects.iter().flat_map(Object::atoms).filter(|(_, it)| !it.is(elf::SHF_LINK_ORDER));
    atoms.filter(|(_, it)| is_root(placement::home(program, it).0)).map(|(id, _)| id).collect()
}
