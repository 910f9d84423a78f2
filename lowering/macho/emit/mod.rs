//! Writes a neutral object as a relocatable Mach-O object.

mod file;
mod frames;
mod hooks;
mod indirect;
pub mod kinds;
mod relocations;
mod sections;
mod symbols;

use object::macho::{RelocationInfo, RelocationType};

use self::file::{File, Group};
use self::symbols::Symbols;
use super::machine::Cpu;
use super::read::dwarf::section_name;
use super::read::object::RECORD;
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::dwarf::unit::{Conventions, ThreadLocals, describe};
use crate::lowering::neutral::record::Record;
use crate::lowering::neutral::{self, Emitted, ExportStyle, Lowering, Stated};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::Binding;
use crate::model::target::Format;

/// A thread-local's descriptor: dyld's function, a key, and the offset in each thread's block.
const DESCRIPTOR_SIZE: u64 = 24;

/// A group, and an offset in it.
type Spot = (Group, u64);

struct Emitter<'a> {
    object: &'a Object,
    cpu: Cpu,
    file: File,
    /// Where each of the object's sections lies.
    spots: Vec<Spot>,
    /// The thread-locals that the object defines, in order.
    descriptors: Vec<SymbolId>,
}

/// Each neutral section becomes an atom that starts with a symbol, so that garbage collection can drop it alone.
pub fn emit(object: &Object, lowering: Lowering<'_>) -> Result<Emitted> {
    let Lowering { target, style, .. } = lowering;
    let prepared = neutral::prepare(object, target, Format::Macho)?;
    let cpu = Cpu::of(prepared.arch())?;
    let object = &*hooks::add_runtime(indirect::lower(prepared, cpu)?, cpu)?;
    let stated = Stated::new(object, style, Format::Macho)?;
    let conventions = Conventions { thread_locals: ThreadLocals::Offset(8), address_table: true };
    let (debug, frames) = rayon::join(
        || describe(object, conventions, &|section| lowering.keeps(section)),
        || frames::Frames::new(object),
    );
    let (debug, frames) = (debug?, frames?);

    let (constructors, mut file) = (hooks::constructors(object), File::new());
    file.add(Group::CONSTRUCTORS, 8, &vec![0; 8 * constructors.len()]);
    let mut emitter = Emitter::new(object, cpu, file)?;
    frames.reserve(&mut emitter.file);
    let debug: Vec<_> =
        debug.iter().map(|it| (emitter.file.add_debug(section_name(it.id.name()), &it.bytes), it)).collect();
    // The imports always go in the object's record, so that each object's calls reach the libraries that it names.
    let record = Record::encode(object, stated.directives(object))?;
    // Even an empty record tells a later link that the relocations show each address that is taken.
    if !record.is_empty() || !debug.is_empty() || style == ExportStyle::Stated {
        emitter.file.add_debug(RECORD, if record.is_empty() { b"\n" } else { &record });
    }
    if object.needs_dit() {
        emitter.file.add_mark();
    }
    emitter.file.lay_out()?;

    let symbols = Symbols::write(&emitter, &stated, &constructors);
    (0..object.sections.len()).try_for_each(|index| emitter.relocate(index, &symbols))?;
    for (offset, hook) in (0..).step_by(8).zip(constructors) {
        emitter.file.pointer((Group::CONSTRUCTORS, offset), symbols.index(hook.function));
    }
    emitter.fill_descriptors(&symbols);
    frames.write(&mut emitter, &symbols)?;
    debug.into_iter().for_each(|(group, output)| emitter.fill_debug(group, output, &symbols));
    let exports = style.directives(object);
    Ok(Emitted { bytes: emitter.file.finish(cpu, symbols)?, exports, imports: Vec::new() })
}

impl<'a> Emitter<'a> {
    fn new(object: &'a Object, cpu: Cpu, mut file: File) -> Result<Self> {
        // A symbol at a section's very end would pass for the start of the next atom, so such a section is padded.
        let mut is_open: Vec<_> = object.sections.iter().map(|section| section.size() == 0).collect();
        let mut has_global = vec![false; object.sections.len()];
        for (symbol, place) in object.symbols.iter().filter_map(|symbol| Some((symbol, symbol.place?))) {
            is_open[place.section] |= place.offset == object.sections[place.section].size();
            has_global[place.section] |= symbol.binding != Binding::Local;
        }
        let mut spots = Vec::with_capacity(object.sections.len());
        for (index, section) in object.sections.iter().enumerate() {
            let group = sections::group(&mut file, section, !is_open[index] && !has_global[index]);
            let group = group.map_err(|problem| neutral::unsupported(object.error_in(index, problem)))?;
            spots.push(file.add(group, section.align, &section.bytes));
            // A program may walk a section of the producer's own, and would take padding for an entry.
            let padding = if is_open[index] && section.traits().name.is_none() { 4 } else { 0 };
            file.extend(group, section.size() - section.bytes.len() as u64 + padding);
        }
        let own = object.symbols().filter(|(_, symbol)| symbol.kind.is_thread_local() && symbol.place.is_some());
        let descriptors: Vec<_> = own.map(|(id, _)| id).collect();
        file.add(Group::DESCRIPTORS, 8, &vec![0; DESCRIPTOR_SIZE as usize * descriptors.len()]);
        Ok(Self { object, cpu, file, spots, descriptors })
    }

    /// Where a definition's bytes lie.
    fn contents(&self, id: SymbolId) -> Option<Spot> {
        let symbol = self.object.symbol(id);
        let place = symbol.place.filter(|_| !symbol.common)?;
        Some((self.spots[place.section].0, self.spots[place.section].1 + place.offset))
    }

    /// Where a symbol points. A thread-local's symbol points to its descriptor.
    fn spot(&self, id: SymbolId) -> Option<Spot> {
        match self.descriptors.binary_search_by_key(&id.index(), |id| id.index()) {
            Ok(index) => Some((Group::DESCRIPTORS, DESCRIPTOR_SIZE * index as u64)),
            Err(_) => self.contents(id),
        }
    }

    fn fill_descriptors(&mut self, symbols: &Symbols) {
        let Some(bootstrap) = self.object.find(hooks::BOOTSTRAP) else { return };
        for (index, offset) in (0..self.descriptors.len()).zip((0..).step_by(DESCRIPTOR_SIZE as usize)) {
            self.file.pointer((Group::DESCRIPTORS, offset), symbols.index(bootstrap));
            self.file.pointer((Group::DESCRIPTORS, offset + 16), symbols.first_value(index));
        }
    }

    /// Offsets between debug sections take no relocation, and addresses are relocated against their sections.
    fn fill_debug(&mut self, group: Group, output: &Output, symbols: &Symbols) {
        for &Fixup { offset, addend, size, value } in &output.fixups {
            let at = (group, offset.into());
            match value {
                Pending::Address(id) | Pending::Dtpoff(id) => {
                    if let Some((home, start)) = self.spot(id) {
                        self.file.local_pointer(at, (home, start + u64::from(addend)));
                    } else {
                        self.file.put(at, 8, addend.into());
                        self.file.pointer(at, symbols.index(id));
                    }
                }
                _ => self.file.put(at, size, addend.into()),
            }
        }
    }
}

/// The entry of a relocation that names a symbol.
fn against(offset: u64, symbol: u32, r_type: RelocationType, r_length: u8, r_pcrel: bool) -> RelocationInfo {
    RelocationInfo { r_address: offset as u32, r_symbolnum: symbol, r_pcrel, r_length, r_extern: true, r_type }
}
