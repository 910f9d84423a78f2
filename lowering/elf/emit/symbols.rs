//! The symbol table.

use object::elf::{self, SymbolOther};
use object::write::elf::Sym;

use super::file::{File, plain};
use super::relocations::Numbering;
use crate::lowering::constant_time::MARK;
use crate::lowering::neutral::{Import, Stated};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Binding, SectionKind, Symbol, SymbolKind};
use crate::model::target::Arch;

/// The ELF symbol table index of each neutral symbol.
pub struct Symbols {
    /// By neutral symbol: the index of its own entry, and that of the entry which relocations name (maybe an alias).
    indices: Vec<[u32; 2]>,
    /// By section: the index of the label on its first `auipc`.
    first_labels: Vec<u32>,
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

        let mut indices = vec![[0; 2]; object.symbols.len()];
        for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.binding == Binding::Local) {
            indices[id.index()] = [add(file, &[&symbol.name], symbol, false); 2];
        }
        let mut imports = imports.iter();
        for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.binding != Binding::Local) {
            let hidden = (symbol.hidden || symbol.place.is_some()) && !stated.visible[id.index()];
            let index = match symbol.import.as_ref().and_then(|_| imports.next()?.version.as_ref()) {
                Some(version) => add(file, &[&symbol.name, "@", version], symbol, hidden),
                None => add(file, &[&symbol.name], symbol, hidden),
            };
            indices[id.index()] = [index; 2];
        }
        for (name, id) in &stated.aliases {
            let (symbol, [own, used]) = (object.symbol(*id), &mut indices[id.index()]);
            let alias = add(file, &[name], symbol, false);
            // A copy relocation preempts only the exported name, so the object's own references must use that name.
            if symbol.kind == SymbolKind::Data && own == used && !stated.visible[id.index()] {
                *used = alias;
            }
        }
        stated.foreign.iter().for_each(|name| _ = file.symbol(&[name], None, plain(elf::STB_GLOBAL, elf::STT_NOTYPE)));
        Self { indices, first_labels }
    }

    /// The symbol of a section with contents.
    pub fn section(content: usize) -> u32 {
        1 + content as u32
    }

    pub fn own(&self, id: SymbolId) -> u32 {
        self.indices[id.index()][0]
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

fn add(file: &mut File, name: &[&str], symbol: &Symbol, hidden: bool) -> u32 {
    let binding = match symbol.binding {
        Binding::Global => elf::STB_GLOBAL,
        Binding::Local => elf::STB_LOCAL,
        Binding::Weak => elf::STB_WEAK,
    };
    let kind = match (symbol.kind, symbol.place) {
        (SymbolKind::ThreadLocal, _) => elf::STT_TLS,
        (_, None) => elf::STT_NOTYPE,
        (SymbolKind::Function, _) => elf::STT_FUNC,
        (SymbolKind::Data, _) => elf::STT_OBJECT,
    };
    let st_other = SymbolOther::default().with_visibility(if hidden { elf::STV_HIDDEN } else { elf::STV_DEFAULT });
    let (st_value, st_size) = symbol.place.map_or((0, 0), |place| (place.offset, place.size));
    let content = symbol.place.map(|place| place.section);
    file.symbol(name, content, Sym { st_other, st_value, st_size, ..plain(binding, kind) })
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
