//! Writes a neutral object as a COFF object.

mod codeview;
mod file;
mod frames;
pub mod kinds;
mod last_call;
mod relocations;
mod sections;
mod symbols;

use foldhash::{HashMap, HashSet};
use object::pe;

use self::file::{File, MAX_ALIGN, Section, To};
use super::machine::Machine;
use super::read::hook_lists::List;
use super::read::sections::{CONSTANT, DISCARDABLE};
use crate::dwarf::frame::cfa;
use crate::dwarf::frame::cfi::{self, Table};
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::dwarf::unit::{Conventions, ThreadLocals, describe};
use crate::lowering::constant_time::MARK;
use crate::lowering::constant_time::section::COFF_FLAGS;
use crate::lowering::neutral::record::{self, Record};
use crate::lowering::neutral::{self, Emitted, ExportStyle, Lowering};
use crate::model::error::{Error, Result};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Hook, Symbol};
use crate::model::target::{Env, Format, System, Target};

const FOR_LINKER: pe::SectionFlags = pe::IMAGE_SCN_LNK_INFO.with(pe::IMAGE_SCN_LNK_REMOVE);

struct Emitter<'o> {
    object: &'o Object,
    machine: &'static Machine,
    /// The file's first sections are the neutral object's, with the same indexes.
    file: File<'o>,
    /// Each neutral symbol's COFF symbol, by `SymbolId`.
    symbols: Vec<To>,
    /// The pointer that holds each symbol's address, which serves as its GOT entry.
    got_entries: HashMap<SymbolId, To>,
    /// Whether GNU ld may link the file.
    is_for_mingw: bool,
    /// The weak symbols that have a second, to export in their place.
    stand_ins: HashSet<SymbolId>,
}

/// Each neutral section becomes a COFF section of its own, so that garbage collection can drop it alone.
///
/// The debug information is DWARF, unless it is wanted `as_codeview`.
pub fn emit(object: &Object, lowering: Lowering<'_>, as_codeview: bool) -> Result<Emitted> {
    let Lowering { target, style, .. } = lowering;
    check(object, target)?;
    let object = &*neutral::prepare(object, target, Format::Coff)?;
    let machine = Machine::of(target.arch).ok_or_else(|| Error::unsupported(format!("{target} is not supported")))?;
    let framed: Vec<_> = object.symbols().filter(|(_, symbol)| symbol.frame.is_some()).map(|(id, _)| id).collect();
    let debug = || {
        let conventions = Conventions { thread_locals: ThreadLocals::Offset(4), address_table: false };
        let keeps = |section| lowering.keeps(section);
        let (mut records, codeview) = match as_codeview {
            true => (Vec::new(), crate::codeview::neutral::describe(object, &keeps, &|id| cfa::rows(object, id))?),
            false => (describe(object, conventions, &keeps)?, None),
        };
        let is_kept = |id: &SymbolId| object.symbol(*id).place.is_some_and(|place| lowering.keeps(place.section));
        let framed: Vec<_> = framed.iter().copied().filter(is_kept).collect();
        records.extend(object.dwarf_frames.then(|| cfi::table(object, &framed, Table::Debugger)).transpose()?);
        Ok::<_, Error>((records, codeview))
    };
    let is_for_mingw = target.env == Env::Gnu && style == ExportStyle::Stated;
    let (emitter, records) = rayon::join(|| Emitter::with_code(object, machine, &framed, is_for_mingw), debug);
    let (mut emitter, (records, codeview)) = (emitter?, records?);
    emitter.debug(records)?;
    codeview.into_iter().for_each(|described| emitter.codeview(described));
    emitter.hooks(target.env);
    let unstated = emitter.directives(target.env, style)?;
    let exports = if style == ExportStyle::Directed { object.exports.clone() } else { Vec::new() };
    // The imports always go in the object's `.neutral` record, so that each object's calls reach the DLLs that it
    // names.
    neutral::imports(object, target)?;
    if object.needs_dit() {
        emitter.file.add(Section::new(MARK, COFF_FLAGS, 1, vec![1]));
    }
    emitter.file.add(Section::new(record::SECTION, FOR_LINKER, 1, Record::encode(object, unstated)?));
    Ok(Emitted { bytes: emitter.file.finish(machine.number)?, exports, imports: Vec::new() })
}

/// Refuses what Windows or UEFI has no form for.
fn check(object: &Object, target: Target) -> Result<()> {
    if let Some(index) = object.sections.iter().position(|section| section.align > MAX_ALIGN) {
        return Err(object.error_at(index, 0, format!("its alignment is past COFF's limit of {MAX_ALIGN}")));
    }
    let is_uefi = target.system == System::Uefi;
    let unreachable = |it: &Symbol| it.kind.is_thread_local() && (is_uefi || it.import.is_some());
    if let Some((_, symbol)) = object.symbols().find(|(_, symbol)| unreachable(symbol)) {
        let what = if is_uefi { "thread-locals" } else { "way to another image's thread-local" };
        return Err(symbol.error(format!("{target} has no {what}")));
    }
    match object.constructors.iter().chain(&object.destructors).next() {
        Some(hook) if is_uefi => {
            Err(object.symbol(hook.function).error(format!("{target} calls no constructor or destructor")))
        }
        _ => Ok(()),
    }
}

impl<'o> Emitter<'o> {
    fn with_code(
        object: &'o Object,
        machine: &'static Machine,
        framed: &[SymbolId],
        is_for_mingw: bool,
    ) -> Result<Self> {
        let (file, symbols, got_entries, stand_ins) = Default::default();
        let mut emitter = Self { object, machine, file, symbols, got_entries, is_for_mingw, stand_ins };
        emitter.sections();
        emitter.write_symbols();
        (0..object.sections.len()).try_for_each(|index| emitter.relocate(index))?;
        emitter.frames(framed)?;
        Ok(emitter)
    }

    /// A symbol's definition in this object, as a section and an offset; or the symbol itself if it is undefined.
    fn own(&self, id: SymbolId) -> (To, u64) {
        let Symbol { place, common, .. } = self.object.symbol(id);
        place
            .filter(|_| !common)
            .map_or((self.symbols[id.index()], 0), |place| (To::Section(place.section), place.offset))
    }

    fn debug(&mut self, mut records: Vec<Output>) -> Result<()> {
        records.retain(|record| !record.bytes.is_empty());
        let (first, ids) = (self.file.sections.len(), records.iter().map(|record| record.id).collect::<Vec<_>>());
        for Output { id, mut bytes, fixups } in records {
            let mut relocations = Vec::with_capacity(fixups.len());
            for Fixup { offset, addend, size, value } in fixups {
                let (kind, (to, start)) = match value {
                    Pending::Address(id) => (self.machine.address, self.own(id)),
                    Pending::Dtpoff(id) => (self.machine.section_offset, self.own(id)),
                    Pending::Offset(id) if let Some(index) = ids.iter().position(|&it| it == id) => {
                        (self.machine.section_offset, (To::Section(first + index), 0))
                    }
                    _ => return Err(Error::internal(format!("{} holds a field that COFF cannot fill", id.name()))),
                };
                let size = usize::from(size);
                bytes[offset as usize..][..size].copy_from_slice(&(start + u64::from(addend)).to_le_bytes()[..size]);
                relocations.push((offset, kind, to));
            }
            self.file.add(Section { relocations, ..Section::new(id.name(), DISCARDABLE, 1, bytes) });
        }
        Ok(())
    }

    /// Puts the constructors and destructors in the lists that the environment's own runtime runs.
    fn hooks(&mut self, env: Env) {
        let lists = match env {
            Env::Gnu => [List::GnuConstructors, List::GnuDestructors],
            _ => [List::MsvcConstructors, List::MsvcDestructors],
        };
        let mut hooks = Vec::new();
        for (list, added) in lists.into_iter().zip([&self.object.constructors, &self.object.destructors]) {
            let start = hooks.len();
            hooks.extend(added.iter().map(|&Hook { function, priority }| (list.section(priority), function)));
            if list.runs_backwards() || list.holds_destructors() {
                hooks[start..].reverse();
            }
        }
        hooks.sort_by(|a, b| a.0.cmp(&b.0));
        for same in hooks.chunk_by(|a, b| a.0 == b.0) {
            let mut list = Section::new(same[0].0.clone(), CONSTANT, 8, Vec::new());
            same.iter()
                .for_each(|(_, function)| list.field(self.machine.address, 8, self.symbols[function.index()], 0));
            self.file.add(list);
        }
    }
}
