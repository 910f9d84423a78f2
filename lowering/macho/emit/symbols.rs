//! The symbol table.

use foldhash::{HashMap, HashSet};
use object::macho::{self, SymbolDesc, SymbolFlags};
use object::write::macho::Nlist;

use super::file::{File, Group};
use super::relocations::is_distance;
use super::{Emitter, Spot, sections};
use crate::lowering::constant_time::MARK;
use crate::lowering::macho::encode::ENCODER;
use crate::lowering::macho::read::atoms::PRIORITY_LABEL;
use crate::lowering::neutral::Stated;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Equate, Hook, SectionKind, Symbol, Visibility};

const LOCAL: SymbolFlags = SymbolFlags(0);
/// Starts a name that is to get no underscore, as it does in LLVM.
const LITERAL: char = '\x01';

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
        let scope = |id: SymbolId| if stated.visible[id.index()] { macho::N_EXT } else { macho::N_EXT | macho::N_PEXT };
        for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.binding == Binding::Local) {
            table.definition(emitter, id, symbol, LOCAL);
        }
        let locals = table.count();
        for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.binding != Binding::Local) {
            table.definition(emitter, id, symbol, scope(id));
        }
        for (name, id, spot) in stated.aliases.iter().filter_map(|(name, id)| Some((name, *id, emitter.spot(*id)?))) {
            table.define(file, &["_", name], spot, macho::N_EXT, desc(emitter, object.symbol(id)));
        }
        let (defined, code_names) = (table.count(), code_names(object));
        for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.place.is_none() || symbol.common) {
            table.reference(object, id, symbol, scope(id), &code_names);
        }
        stated.foreign.iter().for_each(|name| _ = table.add(&["_", name], macho::N_EXT, 0, SymbolDesc(0), 0));
        table.strings.resize(table.strings.len().next_multiple_of(8), 0);
        Self { counts: [locals, defined - locals, table.count() - defined], ..table }
    }

    /// Adds a symbol if it is absolute or lies in a section.
    #[inline]
    fn definition(&mut self, emitter: &Emitter<'_>, id: SymbolId, symbol: &Symbol, scope: SymbolFlags) {
        let is_merged = symbol.place.is_some_and(|it| emitter.object.sections[it.section].traits().merge.is_some());
        // ld64 merges a literal only if its symbol is an assembler's label.
        let is_label = is_merged && symbol.binding == Binding::Local && symbol.description.is_none();
        let name = if is_label { ["l_", spelled(&symbol.name)[1]] } else { spelled(&symbol.name) };
        if let Some(spot) = emitter.spot(id) {
            self.indices[id.index()] = self.define(&emitter.file, &name, spot, scope, desc(emitter, symbol));
        } else if let Some(&Equate::Absolute(value)) = emitter.object.equated(id) {
            self.indices[id.index()] = self.add(&name, macho::N_ABS | scope, 0, SymbolDesc(0), value);
        }
    }

    /// Adds a symbol that the link is to place. `scope` is for one that this object defines all the same.
    fn reference(&mut self, object: &Object, id: SymbolId, symbol: &Symbol, scope: SymbolFlags, code: &HashSet<&str>) {
        const MOST_COMMON_ALIGNMENT: u32 = 15;
        let (name, none) = (spelled(&symbol.name), SymbolDesc(0));
        self.indices[id.index()] = match (symbol.place, object.equated(id)) {
            (Some(place), _) => {
                let power = object.sections[place.section].align.ilog2().min(MOST_COMMON_ALIGNMENT);
                self.add(&name, scope, 0, none.with_common_alignment(power as u8), place.size)
            }
            (None, Some(Equate::Absolute(_))) => return,
            (None, Some(&Equate::Alias(target))) => {
                let target = self.string(&spelled(&object.symbol(target).name));
                self.add(&name, macho::N_INDR | scope, 0, none, target.into())
            }
            (None, Some(bound @ (Equate::Start(section) | Equate::End(section)))) => {
                let side = if matches!(bound, Equate::Start(_)) { "section$start$" } else { "section$end$" };
                let (segment, section) = sections::names(section, code.contains(&**section));
                self.add(&[side, segment, "$", &section], macho::N_EXT, 0, none, 0)
            }
            (None, None) => {
                let desc = if symbol.binding == Binding::Weak { macho::N_WEAK_REF } else { none };
                self.add(&name, macho::N_EXT, 0, desc, 0)
            }
        };
    }

    /// A section needs a label if no symbol starts it, if a `SUBTRACTOR` is to name its start, or to mark it as kept.
    fn label_sections(&mut self, Emitter { object, file, spots, .. }: &Emitter<'_>) {
        let mut needs_label = vec![true; object.sections.len()];
        for place in object.symbols.iter().filter_map(|symbol| symbol.place) {
            needs_label[place.section] &= place.offset != 0;
        }
        let differences = object.sections.iter().flat_map(|section| &section.traits().differences);
        differences.filter_map(|it| object.symbol(it.from).place).for_each(|place| needs_label[place.section] = true);
        for (index, section) in object.sections.iter().enumerate() {
            self.labels.push(self.count());
            let is_kept = section.is_kept();
            if needs_label[index] || is_kept || section.relocations.iter().any(|each| is_distance(each.kind)) {
                let desc = if is_kept { macho::N_NO_DEAD_STRIP } else { SymbolDesc(0) };
                self.define(file, &["l_section", &index.to_string()], spots[index], LOCAL, desc);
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
        let n_strx = self.string(name);
        ENCODER.nlist(&mut self.entries, &Nlist { n_strx, n_type, n_sect, n_desc, n_value });
        self.count() - 1
    }

    fn string(&mut self, parts: &[&str]) -> u32 {
        let start = self.strings.len() as u32;
        parts.iter().chain(&["\0"]).for_each(|part| self.strings.extend_from_slice(part.as_bytes()));
        start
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

fn spelled(name: &str) -> [&str; 2] {
    name.strip_prefix(LITERAL).map_or(["_", name], |literal| ["", literal])
}

/// The names of the sections that the object puts code in. Such a section lies in another segment than data does.
fn code_names(object: &Object) -> HashSet<&str> {
    let code = object.sections.iter().filter(|section| section.kind == SectionKind::Code);
    code.filter_map(|section| section.traits().name.as_deref()).collect()
}

/// `N_ALT_ENTRY` for a symbol past its section's start, so that linkers do not split the section there.
fn inner(symbol: &Symbol) -> SymbolDesc {
    if symbol.place.is_some_and(|place| place.offset != 0) { macho::N_ALT_ENTRY } else { SymbolDesc(0) }
}

/// Mach-O has no COMDAT groups. So a group's globals become weak definitions, and its locals are left to garbage
/// collection. An interposable symbol is weak too, since dyld binds all uses of those to one definition.
fn desc(emitter: &Emitter<'_>, symbol: &Symbol) -> SymbolDesc {
    let is_grouped = symbol.place.is_some_and(|place| emitter.object.sections[place.section].comdat.is_some());
    let is_weak = symbol.binding == Binding::Weak
        || symbol.binding == Binding::Global && (is_grouped || symbol.visibility == Visibility::Interposable);
    let position = if symbol.kind.is_thread_local() { SymbolDesc(0) } else { inner(symbol) };
    if is_weak { position | macho::N_WEAK_DEF } else { position }
}
