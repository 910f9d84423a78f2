//! The symbol table, its strings, and the table that says which symbol each stub and GOT entry is for.
//!
//! It holds the local symbols, the exported ones and then the imports. Each object's share of those is first measured
//! and later written straight to the file, so that the table is never whole in memory.

use std::collections::HashMap;

use object::macho::{self, SymbolDesc};
use object::write::macho::Nlist;
use rayon::prelude::*;

use super::debug_map::{self, Note};
use super::prelinked;
use crate::lowering::constant_time::MARK;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::output::Chunk;
use crate::lowering::macho::encode::ENCODER;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::object::{Entry, Object};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::relocations::scan::{GOT, IMPORTS, LAZY, STUBS};
use crate::lowering::plan::Strip;

pub const ENTRY_SIZE: u64 = 16;
/// The start of the string table, which makes the name at offset 1 empty.
const FIRST_STRINGS: &[u8] = b" \0";
const NO_NAME: u32 = 1;

/// The order of the tables in the list of indirect symbols.
pub const INDIRECT: [usize; 3] = [GOT, STUBS, LAZY];

/// Numbers of entries, and of the strings' bytes.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub locals: u64,
    pub exports: u64,
    pub strings: u64,
}

/// One object's share of the table.
#[derive(Default)]
struct Part {
    /// The object's entries in the debug map, other than those made from its symbols.
    heading: Vec<Note>,
    /// Whether the debug map names the object itself, so that its symbols get entries there.
    is_mapped: bool,
    /// The counts of all earlier objects, and of this one.
    before: Counts,
    own: Counts,
    /// The exports that have a stub or a GOT entry, each with its index among the object's exports.
    indirect: Vec<(SymbolId, u64)>,
}

/// A definition that the table lists.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub name: &'a [u8],
    pub symbol: Symbol,
    /// `None` for a local symbol or an export's alias.
    id: Option<SymbolId>,
}

pub struct Symtab<'p, 'a> {
    image: Image<'p, 'a>,
    parts: Vec<Part>,
    pub total: Counts,
    /// A `.dSYM` lists every definition, whatever the image is stripped of, and nothing else.
    is_for_dsym: bool,
}

/// Visits the object's definitions that are in the image. For the linker's own object, it also visits the
/// linker-defined symbols and the aliases.
#[inline]
pub fn each<'a>(image: &Image<'_, 'a>, object: &Object<'a>, mut visit: impl FnMut(Listed<'a>)) {
    let program = image.program;
    for (index, sym) in object.syms.iter().enumerate() {
        if !matches!(Entry::of(sym), Entry::Definition | Entry::Common) || object.is_label(index) {
            continue;
        }
        let (id, own) = (object.id_of(index), object.own_symbol(index));
        match program.globals.get(id.index()) {
            _ if own.place == Place::Undefined || !image.has(own) => {}
            Some(&symbol) if symbol.place == own.place => {
                visit(Listed { name: program.name(id), symbol, id: Some(id) })
            }
            None if !object.is_constant_time || object.name(index) != MARK.as_bytes() => {
                visit(Listed { name: object.name(index), symbol: own, id: None })
            }
            _ => {}
        }
    }
    if object.id.index() + 1 == program.objects.len() {
        let defined = program.linker_defined.iter().map(|&id| (program.name(id), program.symbol(id), Some(id)));
        let renamed = program.export_aliases.iter().filter(|alias| !alias.symbol.is_import());
        let renamed = renamed.map(|alias| (alias.name, Symbol { flags: Flags::EXPORTED, ..alias.symbol }, None));
        for (name, symbol, id) in defined.chain(renamed).filter(|&(_, symbol, _)| image.has(symbol)) {
            visit(Listed { name, symbol, id });
        }
    }
}

impl<'p, 'a> Symtab<'p, 'a> {
    pub fn measure(image: Image<'p, 'a>) -> Self {
        Self::new(image, false)
    }

    pub fn measure_for_dsym(image: Image<'p, 'a>) -> Self {
        Self::new(image, true)
    }

    fn new(image: Image<'p, 'a>, is_for_dsym: bool) -> Self {
        let total = Counts { strings: FIRST_STRINGS.len() as u64, ..Counts::default() };
        let mut table = Self { image, parts: Vec::new(), total, is_for_dsym };
        table.parts = image.program.objects.par_iter().map(|object| table.part(object)).collect();
        for Part { before, own, .. } in &mut table.parts {
            *before = table.total;
            table.total.locals += own.locals;
            table.total.exports += own.exports;
            table.total.strings += own.strings;
        }
        table
    }

    fn part(&self, object: &Object<'a>) -> Part {
        let program = self.image.program;
        let (heading, is_mapped) = match &program.options.debug_map {
            _ if self.is_for_dsym || program.plan.strip != Strip::Nothing => (Vec::new(), false),
            Some(options) if object.id.index() + 1 == program.objects.len() => {
                (debug_map::modules(options).collect(), false)
            }
            Some(options) if let Some(heading) = debug_map::heading(program, object, options) => (heading.into(), true),
            _ if object.is_prelinked() => (prelinked::notes(&self.image, object), false),
            _ => (Vec::new(), false),
        };
        let strings = heading.iter().map(|note| note.name.len() as u64 + 1).sum();
        let part = Part { heading, is_mapped, ..Part::default() };
        let mut own = Counts { locals: part.heading.len() as u64 + u64::from(is_mapped), exports: 0, strings };
        let mut indirect = Vec::new();
        self.walk(object, &part, |listed, _| {
            own.strings += listed.name.len() as u64 + 1;
            own.locals += self.stabs(&part, listed.symbol) + u64::from(self.is_local(listed));
            if listed.symbol.is(Flags::EXPORTED) {
                indirect.extend(listed.id.filter(|&id| self.image.tables.slots.has(id)).map(|id| (id, own.exports)));
                own.exports += 1;
            }
        });
        Part { own, indirect, ..part }
    }

    /// Visits those of an object's symbols that have an entry, with the offset of each one's name.
    #[inline]
    fn walk(&self, object: &Object<'a>, part: &Part, mut visit: impl FnMut(Listed<'a>, u32)) {
        let mut name = part.before.strings + part.heading.iter().map(|note| note.name.len() as u64 + 1).sum::<u64>();
        each(&self.image, object, |listed| {
            if listed.symbol.is(Flags::EXPORTED) || self.is_local(listed) || self.stabs(part, listed.symbol) != 0 {
                visit(listed, name as u32);
                name += listed.name.len() as u64 + 1;
            }
        });
    }

    fn is_local(&self, listed: Listed<'_>) -> bool {
        !listed.symbol.is(Flags::EXPORTED) && (self.is_for_dsym || !self.image.program.options.omit_locals)
    }

    /// How many entries a symbol has in the debug map: a function's second gives its size.
    fn stabs(&self, part: &Part, symbol: Symbol) -> u64 {
        let Some(atom) = symbol.atom().filter(|_| part.is_mapped) else { return 0 };
        let (object, atom) = self.image.program.object_and_atom(atom);
        1 + u64::from(is_code(object.section_of(atom).flags))
    }

    pub fn imports(&self) -> &'p [SymbolId] {
        if self.is_for_dsym { &[] } else { self.image.tables.slots.table(IMPORTS) }
    }

    pub fn strings_size(&self) -> u64 {
        self.total.strings + self.imports().iter().map(|&id| self.image.program.name(id).len() as u64 + 1).sum::<u64>()
    }

    pub fn indirect(&self) -> Vec<u8> {
        let (slots, Counts { locals, exports, .. }) = (&self.image.tables.slots, self.total);
        let mut own = HashMap::new();
        for part in &self.parts {
            own.extend(part.indirect.iter().map(|&(id, index)| (id, locals + part.before.exports + index)));
        }
        let entry = |id: &SymbolId| match (slots.index(*id, IMPORTS), own.get(id), self.image.program.symbol(*id)) {
            (Some(index), ..) => (locals + exports + index) as u32,
            (_, Some(&index), symbol) if symbol.is_bound() => index as u32,
            (.., Symbol { place: Place::Absolute(_), .. }) => {
                (macho::INDIRECT_SYMBOL_LOCAL | macho::INDIRECT_SYMBOL_ABS).0
            }
            _ => macho::INDIRECT_SYMBOL_LOCAL.0,
        };
        INDIRECT.iter().flat_map(|&table| slots.table(table)).flat_map(|id| entry(id).to_le_bytes()).collect()
    }

    /// `entries` and `strings` are the file offsets of the symbol table and of the string table.
    pub fn chunks(&self, entries: u64, strings: u64) -> Vec<Chunk<'_>> {
        let chunk = |offset, size, fill: fn(&Self, &Object<'a>, &Part, &mut Vec<u8>), object: &'p Object<'a>| {
            Chunk::new(offset, size, move |out| {
                fill(self, object, &self.parts[object.id.index()], out);
                Ok(())
            })
        };
        let mut chunks = vec![Chunk::bytes(strings, FIRST_STRINGS)];
        for (object, Part { before, own, .. }) in self.image.program.objects.iter().zip(&self.parts) {
            let [locals, exports] =
                [before.locals, self.total.locals + before.exports].map(|it| entries + ENTRY_SIZE * it);
            chunks.push(chunk(locals, ENTRY_SIZE * own.locals, Self::write_locals, object));
            chunks.push(chunk(exports, ENTRY_SIZE * own.exports, Self::write_exports, object));
            chunks.push(chunk(strings + before.strings, own.strings, Self::write_strings, object));
        }
        let (mut imports, mut names) = (Vec::new(), Vec::new());
        for &id in self.imports() {
            ENCODER.nlist(&mut imports, &self.import(id, (self.total.strings + names.len() as u64) as u32));
            names.extend(self.image.program.name(id).iter().chain([&0]));
        }
        chunks.push(Chunk::bytes(entries + ENTRY_SIZE * (self.total.locals + self.total.exports), imports));
        chunks.push(Chunk::bytes(strings + self.total.strings, names));
        chunks
    }

    fn write_strings(&self, object: &Object<'a>, part: &Part, out: &mut Vec<u8>) {
        let mut write = |name: &[u8]| {
            out.extend_from_slice(name);
            out.push(0);
        };
        part.heading.iter().for_each(|note| write(&note.name));
        self.walk(object, part, |listed, _| write(listed.name));
    }

    fn write_exports(&self, object: &Object<'a>, part: &Part, out: &mut Vec<u8>) {
        self.walk(object, part, |listed, name| {
            if listed.symbol.is(Flags::EXPORTED) {
                ENCODER.nlist(out, &self.definition(listed, name));
            }
        });
    }

    fn write_locals(&self, object: &Object<'a>, part: &Part, out: &mut Vec<u8>) {
        let (mut name, mut plain) = (part.before.strings as u32, Vec::new());
        for note in &part.heading {
            let entry = stab(note.kind, name, note.section, note.value);
            ENCODER.nlist(out, &Nlist { n_desc: SymbolDesc(note.desc), ..entry });
            name = name.wrapping_add(note.name.len() as u32 + 1);
        }
        self.walk(object, part, |listed, name| {
            let entry @ Nlist { n_sect, n_value, .. } = self.definition(listed, name);
            match (self.stabs(part, listed.symbol), listed.symbol.place) {
                (2, Place::Atom(atom, offset)) => {
                    ENCODER.nlist(out, &stab(macho::N_FUN, name, n_sect, n_value));
                    ENCODER.nlist(out, &stab(macho::N_FUN, NO_NAME, 0, object.extent(atom.index, offset).into()));
                }
                // Readers find an exported variable by its name.
                (1, _) if listed.symbol.is(Flags::EXPORTED) => ENCODER.nlist(out, &stab(macho::N_GSYM, name, 0, 0)),
                (1, _) => ENCODER.nlist(out, &stab(macho::N_STSYM, name, n_sect, n_value)),
                _ => {}
            }
            if self.is_local(listed) {
                ENCODER.nlist(if part.is_mapped { &mut plain } else { &mut *out }, &entry);
            }
        });
        if part.is_mapped {
            ENCODER.nlist(out, &stab(macho::N_SO, NO_NAME, 1, 0));
            out.extend(plain);
        }
    }

    #[inline]
    fn definition(&self, Listed { symbol, id, .. }: Listed<'_>, n_strx: u32) -> Nlist {
        let is_absolute = matches!(symbol.place, Place::Absolute(_)) || self.image.layout.order.is_empty();
        let (kind, n_sect) =
            if is_absolute { (macho::N_ABS, 0) } else { (macho::N_SECT, self.image.section_number(symbol)) };
        let (mut scope, mut n_desc) = (if id.is_some() { macho::N_PEXT } else { macho::SymbolFlags(0) }, SymbolDesc(0));
        if symbol.is(Flags::EXPORTED) {
            scope = macho::N_EXT;
            n_desc = bit(symbol, Flags::WEAK, macho::N_WEAK_DEF)
                | bit(symbol, Flags::REFERENCED_DYNAMICALLY, macho::REFERENCED_DYNAMICALLY);
        }
        Nlist { n_strx, n_type: kind | scope, n_sect, n_desc, n_value: self.image.address(symbol) }
    }

    fn import(&self, id: SymbolId, n_strx: u32) -> Nlist {
        let (program, symbol) = (self.image.program, self.image.program.symbol(id));
        let library = if program.options.flat_namespace { 0 } else { program.ordinal(symbol).0 as u8 };
        let n_desc = bit(symbol, Flags::OPTIONAL, macho::N_WEAK_REF) | bit(symbol, Flags::WEAK, macho::N_REF_TO_WEAK);
        let n_desc = n_desc.with_library(macho::SymbolLibrary(library));
        Nlist { n_strx, n_type: macho::N_UNDF | macho::N_EXT, n_sect: 0, n_desc, n_value: 0 }
    }
}

fn stab(kind: macho::SymbolStab, n_strx: u32, n_sect: u8, n_value: u64) -> Nlist {
    Nlist { n_strx, n_type: macho::SymbolFlags(kind.0), n_sect, n_desc: SymbolDesc(0), n_value }
}

fn bit(symbol: Symbol, flag: Flags, desc: SymbolDesc) -> SymbolDesc {
    if symbol.is(flag) { desc } else { SymbolDesc(0) }
}
