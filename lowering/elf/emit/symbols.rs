//! The symbol table.

use foldhash::HashMap;
use object::elf::{self, SymbolOther};
use object::write::elf::Sym;

use super::file::{File, plain};
use super::relocations::Numbering;
use crate::lowering::constant_time::MARK;
use crate::lowering::neutral::{Import, Stated};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Binding, Equate, SectionKind, Symbol, SymbolKind, Visibility};
use crate::model::target::Arch;

/// The ELF symbol table index of each neutral symbol.
pub struct Symbols {
    /// By neutral symbol: the index of its own entry, and that of the entry which relocations name (maybe an alias).
    indices: Vec<[u32; 2]>,
    /// By section: the index of the label on its first `auipc`.
    first_labels: Vec<u32>,
    /// By leader: the signatures of the COMDAT groups that have a name of their own.
    signatures: HashMap<SymbolId, u32>,
}

impl Symbols {
    pub fn write(object: &Object, numbering: &Numbering, stated: &Stated, imports: &[Import], file: &mut File) -> Self {
        let absolute = |kind, st_value| Sym { st_shndx: elf::SHN_ABS, st_value, ..plain(elf::STB_LOCAL, kind) };
        for content in 0..file.content_count() {
            file.symbol(&[], Some(content), plain(elf::STB_LOCAL, elf::STT_SECTION));
        }
        if let Some(unit) = object.units.first() {
            file.symbol(&[&unit.name], None, absolute(elf::STT_FILE, 0));
        }
        if object.needs_dit() {
            file.symbol(&[MARK], None, absolute(elf::STT_NOTYPE, 1));
        }
        let first_labels = labels(object, numbering, file);
        let mut signatures = HashMap::default();
        for (index, section) in object.sections.iter().enumerate() {
            if let (Some(leader), Some(name)) = (section.comdat, &section.traits().comdat_name) {
                signatures.insert(leader, file.symbol(&[name], Some(index), plain(elf::STB_LOCAL, elf::STT_NOTYPE)));
            }
        }

        let mut indices = vec![[0; 2]; object.symbols.len()];
        let is_local =
            |&(id, symbol): &(SymbolId, &Symbol)| symbol.binding == Binding::Local && bound(object, id).is_none();
        for (id, symbol) in object.symbols().filter(is_local) {
            indices[id.index()] = [add(file, object, &[&symbol.name], id, false); 2];
        }
        let mut imports = imports.iter();
        for (id, symbol) in object.symbols().filter(|each| !is_local(each)) {
            let hidden = (symbol.hidden || symbol.place.is_some() || symbol.generated) && !stated.visible[id.index()];
            let index = match symbol.import.as_ref().and_then(|_| imports.next()?.version.as_ref()) {
                Some(version) => add(file, object, &[&symbol.name, "@", version], id, hidden),
                None if let Some(name) = bound(object, id) => {
                    let st_other = SymbolOther::default().with_visibility(elf::STV_HIDDEN);
                    file.symbol(&name, None, Sym { st_other, ..plain(elf::STB_GLOBAL, elf::STT_NOTYPE) })
                }
                None => add(file, object, &[&symbol.name], id, hidden),
            };
            indices[id.index()] = [index; 2];
        }
        for (name, id) in &stated.aliases {
            let (symbol, [own, used]) = (object.symbol(*id), &mut indices[id.index()]);
            let alias = add(file, object, &[name], *id, false);
            // A copy relocation preempts only the exported name, so the object's own references must use that name.
            if symbol.kind == SymbolKind::Data && own == used && !stated.visible[id.index()] {
                *used = alias;
            }
        }
        stated.foreign.iter().for_each(|name| _ = file.symbol(&[name], None, plain(elf::STB_GLOBAL, elf::STT_NOTYPE)));
        Self { indices, first_labels, signatures }
    }

    /// The symbol of a section with contents.
    pub fn section(content: usize) -> u32 {
        1 + content as u32
    }

    pub fn own(&self, id: SymbolId) -> u32 {
        self.indices[id.index()][0]
    }

    /// The symbol that names the group which `id` leads.
    pub fn signature(&self, id: SymbolId) -> u32 {
        self.signatures.get(&id).copied().unwrap_or(self.own(id))
    }

    /// The symbol and addend for this object's own bytes of `id`, whichever definition wins; or `id` if it has none.
    pub fn definition(&self, object: &Object, id: SymbolId) -> (u32, u64) {
        let Symbol { place, common, .. } = object.symbol(id);
        place.filter(|_| !common).map_or((self.own(id), 0), |place| (Self::section(place.section), place.offset))
    }

    /// The index that relocations use to refer to the symbol `id`.
    pub fn used(&self, id: SymbolId) -> u32 {
        self.indices[id.index()][1]
    }

    /// The symbol and addend through which the object calls the function `id`.
    ///
    /// A call names the section's symbol, so the loader cannot preempt it. Taking the function's address still names
    /// the function, so that the address is the same in every image.
    pub fn callee(&self, object: &Object, id: SymbolId) -> (u32, i64) {
        match object.symbol(id) {
            Symbol { visibility: Visibility::Interposable, .. } | Symbol { indirect: true, .. } => (self.used(id), 0),
            Symbol { binding: Binding::Global, kind: SymbolKind::Function, place: Some(place), .. }
                if object.sections[place.section].comdat.is_none() =>
            {
                (Self::section(place.section), place.offset as i64)
            }
            _ => (self.used(id), 0),
        }
    }

    pub fn first_label(&self, section: usize) -> u32 {
        self.first_labels.get(section).copied().unwrap_or(0)
    }
}

/// The parts of the name by which linkers define a symbol that is a section's bound.
#[inline]
fn bound(object: &Object, id: SymbolId) -> Option<[&str; 2]> {
    match object.equated(id)? {
        Equate::Start(section) => Some(["__start_", section]),
        Equate::End(section) => Some(["__stop_", section]),
        Equate::Absolute(_) | Equate::Alias(_) => None,
    }
}

fn add(file: &mut File, object: &Object, name: &[&str], id: SymbolId, hidden: bool) -> u32 {
    let symbol = object.symbol(id);
    let binding = match symbol.binding {
        Binding::Global => elf::STB_GLOBAL,
        Binding::Local => elf::STB_LOCAL,
        Binding::Weak => elf::STB_WEAK,
    };
    let kind = match (symbol.kind, symbol.place) {
        (SymbolKind::ThreadLocal, _) => elf::STT_TLS,
        (_, None) => elf::STT_NOTYPE,
        (SymbolKind::Function, _) if symbol.indirect => elf::STT_GNU_IFUNC,
        (SymbolKind::Function, _) => elf::STT_FUNC,
        (SymbolKind::Data, _) => elf::STT_OBJECT,
    };
    if symbol.indirect {
        file.use_gnu_abi();
    }
    let visibility = match symbol.visibility {
        Visibility::Protected => elf::STV_PROTECTED,
        _ if hidden => elf::STV_HIDDEN,
        _ => elf::STV_DEFAULT,
    };
    let (content, st_shndx, st_value) = match (symbol.place, object.equated(id)) {
        (Some(place), _) if symbol.common => (None, elf::SHN_COMMON, object.sections[place.section].align),
        (Some(place), _) => (Some(place.section), elf::SHN_UNDEF, place.offset),
        (None, Some(&Equate::Absolute(value))) => (None, elf::SHN_ABS, value),
        (None, _) => (None, elf::SHN_UNDEF, 0),
    };
    let (st_other, st_size) = (SymbolOther::default().with_visibility(visibility), symbol.size());
    file.symbol(name, content, Sym { st_other, st_shndx, st_value, st_size, ..plain(binding, kind) })
}

/// Adds AArch64's `$x` mapping symbols, and a label on each RISC-V `auipc`. Returns each section's first label.
fn labels(object: &Object, numbering: &Numbering, file: &mut File) -> Vec<u32> {
    let mut firsts = Vec::new();
    for (index, section) in object.sections.iter().enumerate().filter(|_| object.arch() != Arch::X86_64) {
        let mut label = |name, offset: u32| {
            file.symbol(&[name], Some(index), Sym { st_value: offset.into(), ..plain(elf::STB_LOCAL, elf::STT_NOTYPE) })
        };
        if object.arch() == Arch::Aarch64 && section.kind == SectionKind::Code {
            label("$x", 0);
        }
        let anchors = section.relocations.iter().filter(|each| numbering.is_anchor(each.kind));
        firsts.push(anchors.map(|each| label(".Lpcrel_hi", each.offset)).min().unwrap_or(0));
    }
    firsts
}
