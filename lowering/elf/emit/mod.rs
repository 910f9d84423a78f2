//! Writes a neutral object as a relocatable ELF object.

mod file;
pub mod kinds;
mod relocations;
mod sections;
mod symbols;

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::fast::RandomState;
use gimli::SectionId;
use indexmap::IndexSet;
use object::elf::{self, SectionFlags, SectionType};
use object::write::elf::{Rel, SectionHeader, Sym};

use self::file::{File, plain};
use self::relocations::Numbering;
use self::sections::{Groups, header};
use self::symbols::Symbols;
use super::machine::Machine;
use super::read::Rela;
use super::read::properties::gnu_note;
use crate::dwarf::frame::cfi::{self, Table};
use crate::dwarf::names;
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::dwarf::unit::{Conventions, ThreadLocals, describe};
use crate::lowering::constant_time::MARK;
use crate::lowering::neutral::record::{Record, SECTION};
use crate::lowering::neutral::{self, Emitted, ExportStyle, Lowering, Stated};
use crate::lowering::plan::Plan;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::Hook;
use crate::model::target::{Arch, Format, Target};

/// Each neutral section becomes its own ELF section, so that garbage collection can drop it alone.
pub fn emit(object: &Object, lowering: Lowering<'_>, plan: &Plan) -> Result<Emitted> {
    write(object, lowering, plan.abi.as_deref(), Extras { is_indexed: plan.elf.debug_names, properties: &[] })
}

/// Emits a runtime object of downhaul's own, with a property note that claims every kind of branch protection. The
/// notes are ANDed, so an object without one would turn protection off for the whole image.
pub fn emit_runtime(object: &Object, target: Target, machine: &Machine, abi: Option<&str>) -> Result<Vec<u8>> {
    let property = [machine.features.0, 4, machine.known_features, 0].map(u32::to_le_bytes);
    let lowering = Lowering { target, style: ExportStyle::Directed, dropped: &[] };
    let properties = &gnu_note(elf::NT_GNU_PROPERTY_TYPE_0, property.as_flattened());
    Ok(write(object, lowering, abi, Extras { is_indexed: false, properties })?.bytes)
}

/// What only some objects get.
struct Extras<'e> {
    /// Whether its DWARF has a `.debug_names`.
    is_indexed: bool,
    /// The bytes of `.note.gnu.property`.
    properties: &'e [u8],
}

fn write(object: &Object, lowering: Lowering<'_>, abi: Option<&str>, extras: Extras<'_>) -> Result<Emitted> {
    let (Lowering { target, style, .. }, Extras { is_indexed, properties }) = (lowering, extras);
    let object = &*neutral::prepare(object, target, Format::Elf)?;
    let numbering = Numbering::of(target, abi)?;
    let imports = neutral::imports(object, target)?;
    let stated = Stated::new(object, style, Format::Elf)?;
    // Other linkers refuse a DTPREL relocation in AArch64's debug sections.
    let locates_thread_locals = style == ExportStyle::Directed || target.arch != Arch::Aarch64;
    let thread_locals =
        if locates_thread_locals { ThreadLocals::Offset(numbering.word) } else { ThreadLocals::Unlocated };
    let conventions = Conventions { thread_locals, address_table: false };
    let framed: Vec<_> = object.symbols().filter(|(_, symbol)| symbol.frame.is_some()).map(|(id, _)| id).collect();
    let (debug, frames) = rayon::join(
        || describe(object, conventions, &|section| lowering.keeps(section)),
        || cfi::table(object, &framed, Table::Runtime),
    );
    let mut records = debug?;
    if is_indexed {
        records.extend(names::of_object(&records)?);
    }
    records.extend(Some(frames?).filter(|frames| !frames.bytes.is_empty()));

    let handlers = framed.iter().filter_map(|&id| object.symbol(id).handler);
    let personalities: IndexSet<_, RandomState> = handlers.map(|handler| handler.personality).collect();
    let tables = pointer_tables(object, &personalities);
    let (groups, only_bounded) = (Groups::new(object), sections::only_bounded(object));
    let record = Record::encode(object, stated.directives(object))?;
    let plain = |flags| header(elf::SHT_PROGBITS, flags, 1);
    let notes = [
        // Even an empty record tells a later link that the object's hidden symbols may be exported.
        (style == ExportStyle::Stated || !record.is_empty()).then(|| (SECTION, plain(elf::SHF_EXCLUDE), &record[..])),
        (!properties.is_empty()).then(|| (".note.gnu.property", header(elf::SHT_NOTE, elf::SHF_ALLOC, 8), properties)),
        object.needs_dit().then(|| (MARK, plain(elf::SHF_EXCLUDE), &[1][..])),
        Some((".note.GNU-stack", plain(SectionFlags(0)), &[])),
    ];
    let count =
        object.sections.len() + records.len() + tables.len() + only_bounded.len() + notes.iter().flatten().count();
    let mut file = File::new(&numbering, groups.members.len(), count);
    let own = object.sections.iter().map(|section| (section.bytes.len(), section.relocations.len()));
    let parts = own.chain(records.iter().map(|output| (output.bytes.len(), output.fixups.len())));
    let size = parts.map(|(bytes, relocations)| bytes.next_multiple_of(8) + relocations * size_of::<Rela>()).sum();
    file.reserve(object.symbols.len() + 3, size);
    let symbols = Symbols::write(object, &numbering, &stated, &imports, &mut file);
    let mut emitter = Emitter { object, numbering: &numbering, file, symbols, records: &records, personalities };
    emitter.sections(style, groups)?;
    records.iter().for_each(|output| emitter.record(output));
    tables.iter().for_each(|table| emitter.pointers(table));
    for name in only_bounded {
        emitter.file.use_gnu_abi();
        emitter.file.section([name, ""], plain(elf::SHF_ALLOC | elf::SHF_GNU_RETAIN), &[], []);
    }
    for (name, header, bytes) in notes.into_iter().flatten() {
        emitter.file.section([name, ""], header, bytes, []);
    }
    let exports = style.directives(object);
    Ok(Emitted { bytes: emitter.file.finish()?, exports, imports })
}

/// Wraps a raw file in an object: its bytes in `.data`, and the symbols `_binary_PATH_start`, `_end` and `_size`.
pub fn wrap(path: &Path, bytes: &[u8], target: Target, abi: Option<&str>) -> Result<Vec<u8>> {
    let letter = |&byte: &u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' };
    let name: String = path.as_os_str().as_encoded_bytes().iter().map(letter).collect();
    let (mut file, size) = (File::new(&Numbering::of(target, abi)?, 0, 1), bytes.len() as u64);
    let symbol = Sym { st_shndx: elf::SHN_ABS, ..plain(elf::STB_GLOBAL, elf::STT_NOTYPE) };
    for (suffix, section, st_value) in [("_start", Some(0), 0), ("_end", Some(0), size), ("_size", None, size)] {
        file.symbol(&["_binary_", &name, suffix], section, Sym { st_value, ..symbol });
    }
    file.section([".data", ""], header(elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE, 1), bytes, []);
    file.finish()
}

/// A section that holds only addresses.
struct Pointers {
    name: String,
    kind: SectionType,
    targets: Vec<SymbolId>,
}

/// The pointers to personality routines that `.eh_frame` refers to, if any; then the init and fini arrays.
fn pointer_tables(object: &Object, personalities: &IndexSet<SymbolId, RandomState>) -> Vec<Pointers> {
    // Each has a section of its own: GNU ld ignores the addend when it compares the personalities of two CIEs.
    let slot =
        |&routine: &SymbolId| Pointers { name: ".data.rel.ro".into(), kind: elf::SHT_PROGBITS, targets: vec![routine] };
    let mut tables: Vec<_> = personalities.iter().map(slot).collect();
    let lists = [
        (".init_array", elf::SHT_INIT_ARRAY, &object.constructors),
        (".fini_array", elf::SHT_FINI_ARRAY, &object.destructors),
    ];
    for (stem, kind, hooks) in lists {
        let mut by_priority = BTreeMap::<_, Vec<_>>::new();
        hooks.iter().for_each(|&Hook { function, priority }| by_priority.entry(priority).or_default().push(function));
        tables.extend(by_priority.into_iter().map(|(priority, targets)| Pointers {
            name: priority.map_or(stem.into(), |priority| format!("{stem}.{priority:05}")),
            kind,
            targets,
        }));
    }
    tables
}

/// Writes the sections with contents, in this order: the object's own, the DWARF records, and the pointer tables.
struct Emitter<'a> {
    object: &'a Object,
    numbering: &'a Numbering,
    file: File,
    symbols: Symbols,
    records: &'a [Output],
    personalities: IndexSet<SymbolId, RandomState>,
}

impl Emitter<'_> {
    fn sections(&mut self, style: ExportStyle, mut groups: Groups) -> Result<()> {
        // Name each section after its first symbol: other linkers merge same-named sections under -r, and their scripts
        // and maps go by section names.
        let mut names = vec![""; if style == ExportStyle::Stated { self.object.sections.len() } else { 0 }];
        for symbol in self.object.symbols.iter().rev().filter(|symbol| !symbol.name.starts_with("rel.ro")) {
            if let Some(name) = symbol.place.and_then(|place| names.get_mut(place.section)) {
                *name = &symbol.name;
            }
        }
        let (object, arch, mut relocations) = (self.object, self.object.arch(), Vec::new());
        for (index, section) in object.sections.iter().enumerate() {
            let ((stem, mut header), group) = (sections::describe(section, arch), groups.of(index, section));
            if group.is_some() {
                header.sh_flags.insert(elf::SHF_GROUP);
            }
            if section.is_kept() {
                self.file.use_gnu_abi();
            }
            self.numbering.translate(object, index, &self.symbols, &mut relocations)?;
            let suffix = if section.traits().name.is_none() { names.get(index).unwrap_or(&"") } else { "" };
            let (written, bytes) = self.file.section([&stem, suffix], header, &section.bytes, relocations.drain(..));
            relocations::clear_fields(section, arch, bytes);
            group.into_iter().for_each(|members| members.extend(written.into_iter().flatten()));
        }
        for (&id, members) in &groups.members {
            let is_comdat =
                object.symbol(id).place.is_some_and(|place| object.sections[place.section].comdat.is_some());
            self.file.group(self.symbols.signature(id), is_comdat, members);
        }
        Ok(())
    }

    fn record(&mut self, output: &Output) {
        let Self { object, numbering, records, personalities, symbols, .. } = self;
        let header = match output.id {
            SectionId::EhFrame => header(elf::SHT_PROGBITS, elf::SHF_ALLOC, numbering.word.into()),
            SectionId::DebugStr | SectionId::DebugLineStr => {
                SectionHeader { sh_entsize: 1, ..header(elf::SHT_PROGBITS, elf::SHF_MERGE | elf::SHF_STRINGS, 1) }
            }
            _ => header(elf::SHT_PROGBITS, SectionFlags(0), 1),
        };
        let definition = |id| symbols.definition(object, id);
        let after_own = |index| Symbols::section(object.sections.len() + index);
        let relocations = output.fixups.iter().map(|&Fixup { offset, addend, size, value }| {
            let (r_type, (r_sym, start)) = match value {
                Pending::Address(id) => (numbering.absolute(size), definition(id)),
                Pending::Distance(id) => (numbering.distance, definition(id)),
                Pending::GotDistance(id) => {
                    let slot = personalities.get_index_of(&id).unwrap_or(0);
                    (numbering.distance, (after_own(records.len() + slot), 0))
                }
                Pending::Dtpoff(id) => {
                    let (r_type, bias) = numbering.dtpoff;
                    (r_type, (symbols.own(id), bias))
                }
                Pending::Offset(id) => {
                    let index = records.iter().position(|other| other.id == id).unwrap_or(0);
                    (numbering.absolute(size), (after_own(index), 0))
                }
            };
            Rel { r_offset: offset.into(), r_sym, r_type, r_addend: (start + u64::from(addend)) as i64 }
        });
        self.file.section([output.id.name(), ""], header, &output.bytes, relocations);
    }

    fn pointers(&mut self, Pointers { name, kind, targets }: &Pointers) {
        let (word, r_type) = (u64::from(self.numbering.word), self.numbering.absolute(self.numbering.word));
        let pointer = |(index, &id)| {
            let (r_sym, r_addend) = self.symbols.callee(self.object, id);
            Rel { r_offset: index * word, r_sym, r_type, r_addend }
        };
        let (header, zeros) =
            (header(*kind, elf::SHF_ALLOC | elf::SHF_WRITE, word), vec![0; targets.len() * word as usize]);
        self.file.section([name, ""], header, &zeros, (0u64..).zip(targets).map(pointer));
    }
}
