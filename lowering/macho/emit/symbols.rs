//! The symbol table.

use foldhash::HashMap;
use object::macho::{self, SymbolDesc, SymbolFlags};
use object::write::macho::Nlist;

use super::file::{File, Group};
use super::{Emitter, Spot};
use crate::lowering::constant_time::MARK;
use crate::lowering::macho::encode::ENCODER;
use crate::lowering::macho::read::atoms::PRIORITY_LABEL;
use crate::lowering::neutral::Stated;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Hook, Symbol};

const LOCAL: SymbolFlags = SymbolFlags(0);

#[derive(Default)]
pub struct Symbols {
    pub entries: Vec<u8>,
    pub strings: Vec<u8>,
    /// The numbers of local, of defined and of undefined symbols.
    pub counts: [u32; 3],
    /// Each neutral symbol's index in the table.
    indices: Vec<u32>,
    /// For each neutral section, the index of the label at its start. It is meaningless if the section needs no label.
    labels: Vec<u32>,
    /// The labels by which the object calls the functions that it exports.
    callees: HashMap<SymbolId, u32>,
    /// The index of the first `$tlv$init` symbol. Those name the thread-locals' initial values.
    first_values: u32,
}

impl Symbols {
    pub fn write(emitter: &Emitter<'_>, stated: &Stated, constructors: &[Hook]) -> Self {
        let Emitter { object, file, .. } = emitter;
        let mut table = Self { strings: vec![0], indices: vec![0; object.symbols.len()], ..Self::default() };
        if object.needs_dit() {
            table.add(&[MARK], macho::N_ABS.into(), 0, SymbolDesc(0), 1);
        }
        table.label_sections(emitter);
        table.label_priorities(emitter, constructors);
        table.label_callees(emitter);
        table.first_values = table.count();
        for (symbol, spot) in
            emitter.descriptors.iter().filter_map(|&id| Some((object.symbol(id), emitter.contents(id)?)))
        {
            table.define(file, &["_", &symbol.name, "$tlv$init"], spot, LOCAL, inner(symbol));
        }
        let defined = || object.symbols().filter_map(|(id, symbol)| Some((id, symbol, emitter.spot(id)?)));
        for (id, symbol, spot) in defined().filter(|(_, symbol, _)| symbol.binding == Binding::Local) {
            table.indices[id.index()] = table.define(file, &["_", &symbol.name], spot, LOCAL, desc(emitter, symbol));
        }
        let locals = table.count();
        for (id, symbol, spot) in defined().filter(|(_, symbol, _)| symbol.binding != Binding::Local) {
            let scope = if stated.visible[id.index()] { macho::N_EXT } else { macho::N_EXT | macho::N_PEXT };
            table.indices[id.index()] = table.define(file, &["_", &symbol.name], spot, scope, desc(emitter, symbol));
        }
        for (name, id, spot) in stated.aliases.iter().filter_map(|(name, id)| Some((name, *id, emitter.spot(*id)?))) {
            table.define(file, &["_", name], spot, macho::N_EXT, desc(emitter, object.symbol(id)));
        }
        let defined = table.count();
        for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.place.is_none()) {
            let desc = if symbol.binding == Binding::Weak { macho::N_WEAK_REF } else { SymbolDesc(0) };
            table.indices[id.index()] = table.add(&["_", &symbol.name], macho::N_EXT, 0, desc, 0);
        }
        stated.foreign.iter().for_each(|name| _ = table.add(&["_", name], macho::N_EXT, 0, SymbolDesc(0), 0));
        table.strings.resize(table.strings.len().next_multiple_of(8), 0);
        Self { counts: [locals, defined - locals, table.count() - defined], ..table }
    }

    /// A section needs a label if no symbol starts it, or if it has a `Rel32`, whose `SUBTRACTOR` names the label.
    fn label_sections(&mut self, Emitter { object, file, spots, .. }: &Emitter<'_>) {
        let mut is_started = vec![false; object.sections.len()];
        for place in object.symbols.iter().filter_map(|symbol| symbol.place) {
            is_started[place.section] |= place.offset == 0;
        }
        for (index, section) in object.sections.iter().enumerate() {
            self.labels.push(self.count());
            if !is_started[index] || section.relocations.iter().any(|relocation| relocation.kind == Reloc::Rel32) {
                self.define(file, &["l_section", &index.to_string()], spots[index], LOCAL, SymbolDesc(0));
            }
        }
    }

    fn label_priorities(&mut self, emitter: &Emitter<'_>, constructors: &[Hook]) {
        for (hook, index) in constructors.iter().zip(0..) {
            if let Some(priority) = hook.priority {
                let (name, spot) = (format!("{PRIORITY_LABEL}{priority}${index}"), (Group::CONSTRUCTORS, 8 * index));
                self.define(&emitter.file, &[&name], spot, LOCAL, SymbolDesc(0));
            }
        }
    }

    /// Gives a local label to each export that the object calls. In a flat namespace, or where exports are
    /// interposable, a call by the export's own name might lead to another image.
    fn label_callees(&mut self, emitter: &Emitter<'_>) {
        let object = emitter.object;
        let mut is_called = vec![false; object.symbols.len()];
        let relocations = object.sections.iter().flat_map(|section| &section.relocations);
        relocations.filter(|it| it.kind == Reloc::Call).for_each(|it| is_called[it.symbol.index()] = true);
        if !is_called.contains(&true) {
            return;
        }
        for id in object.exports.iter().filter_map(|export| object.find(export.symbol_name()?)) {
            let desc = desc(emitter, object.symbol(id));
            if std::mem::take(&mut is_called[id.index()])
                && !desc.contains(macho::N_WEAK_DEF)
                && let Some(spot) = emitter.spot(id)
            {
                let label = self.define(&emitter.file, &["l_own", &id.index().to_string()], spot, LOCAL, desc);
                self.callees.insert(id, label);
            }
        }
    }

    fn define(&mut self, file: &File, name: &[&str], spot: Spot, scope: SymbolFlags, desc: SymbolDesc) -> u32 {
        self.add(name, macho::N_SECT | scope, file.number(spot.0), desc, file.address(spot))
    }

    fn add(&mut self, name: &[&str], n_type: SymbolFlags, n_sect: u8, n_desc: SymbolDesc, n_value: u64) -> u32 {
        ENCODER.nlist(&mut self.entries, &Nlist { n_strx: self.strings.len() as u32, n_type, n_sect, n_desc, n_value });
        name.iter().chain(&["\0"]).for_each(|part| self.strings.extend_from_slice(part.as_bytes()));
        self.count() - 1
    }

    fn count(&self) -> u32 {
        (self.entries.len() as u64 / ENCODER.nlist_size()) as u32
    }

    pub fn index(&self, id: SymbolId) -> u32 {
        self.indices[id.index()]
    }

    pub fn callee(&self, id: SymbolId) -> u32 {
        self.callees.get(&id).copied().unwrap_or(self.index(id))
    }

    pub fn label(&self, section: usize) -> u32 {
        self.labels[section]
    }

    /// The `$tlv$init` symbol of the thread-local whose descriptor has this index.
    pub fn first_value(&self, descriptor: usize) -> u32 {
        self.first_values + descriptor as u32
    }
}

/// `N_ALT_ENTRY` for a symbol past its section's start, so that linkers do not split the section there.
fn inner(symbol: &Symbol) -> SymbolDesc {
    if symbol.place.is_some_and(|place| place.offset != 0) { macho::N_ALT_ENTRY } else { SymbolDesc(0) }
}

/// Mach-O has no COMDAT groups. So a group's globals become weak definitions, and its locals are left to garbage
/// collection.
fn desc(emitter: &Emitter<'_>, symbol: &Symbol) -> SymbolDesc {
    let is_grouped = symbol.place.is_some_and(|place| emitter.object.sections[place.section].comdat.is_some());
    let is_weak = symbol.binding == Binding::Weak || symbol.binding == Binding::Global && is_grouped;
    let position = if symbol.kind.is_thread_local() { SymbolDesc(0) } else { inner(symbol) };
    if is_weak { position | macho::N_WEAK_DEF } else { position }
}
