//! The older form of fix-ups: four small programs for dyld to run, which `LC_DYLD_INFO_ONLY` points to.
//!
//! A table of fix-ups repeats itself: the same segment, the same library, the next address. So each is encoded for a
//! machine whose registers are those columns. An opcode changes one register, or says "fix up the pointer here, and
//! step over it". It takes the high 4 bits of a byte, and a small operand takes the low 4; a larger one follows as a
//! LEB128. A vtable of 15 pointers is thus rebased by one byte, once its address is set. The reference is the comments
//! on `dyld_info_command` in Apple's header `mach-o/loader.h`.
//!
//! | Program | What dyld does with it |
//! |---|---|
//! | rebase | adds the slide to each pointer into the image |
//! | bind | looks a name up in the library with a given ordinal, and stores its address |
//! | weak bind | gives all images one copy of each weak definition, by merging their lists, which are sorted by name |
//! | lazy bind | runs one entry when its function is first called, so each entry sets its own registers |
//!
//! A pointer to one of the image's own weak definitions is in two programs: it is rebased, so that it works if no other
//! image has the name, and then weakly bound. A segment is named in 4 bits, so only the first 16 can hold pointers.
//!
//! This form is used for systems before macOS 12, and where `chained_fixups.rs` cannot be.

use gimli::leb128::write::Leb128;
use object::macho;

use crate::lowering::link::ids::SymbolId;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::read::symbol::{Flags, Symbol};
use crate::lowering::macho::relocations::scan::{Fixup, LAZY};

/// The largest number that fits in an opcode's own byte.
const MOST_IMMEDIATE: u64 = 15;

#[derive(Default)]
pub struct Opcodes {
    pub rebase: Vec<u8>,
    pub bind: Vec<u8>,
    pub weak: Vec<u8>,
    pub lazy: Vec<u8>,
    /// Where each lazy pointer's part of `lazy` starts.
    pub lazy_offsets: Vec<u32>,
}

impl Opcodes {
    pub fn new(image: &Image<'_, '_>, fixups: &[Fixup]) -> Self {
        let program = image.program;
        let mut binds: Vec<_> =
            fixups.iter().filter_map(|it| Some((program.name(it.bound?), it.bound?, Some(it)))).collect();
        let overriding = program.having(Flags::OVERRIDES).filter(|(_, symbol)| symbol.is(Flags::EXPORTED));
        binds.extend(overriding.map(|(id, _)| (program.name(id), id, None)));
        // dyld walks every image's weak binds side by side, by name.
        binds.sort_by_key(|&(name, ..)| name);
        let (mut bind, mut weak) = (Binder::new(image), Binder::new(image));
        for (_, id, fixup) in binds {
            let symbol = program.symbol(id);
            let Some(fixup) = fixup else {
                weak.symbol(id, macho::BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION.0);
                continue;
            };
            if !is_own_weak(symbol) {
                bind.import(id, symbol);
                bind.pointer(fixup.at, fixup.addend);
            }
            if symbol.is_coalesced() {
                weak.symbol(id, 0);
                weak.pointer(fixup.at, fixup.addend);
            }
        }
        let slid = fixups.iter().filter(|fixup| fixup.bound.is_none_or(|id| is_own_weak(program.symbol(id))));
        let rebase = rebases(image, &slid.map(|fixup| fixup.at).collect::<Vec<_>>());
        let mut opcodes = Self { rebase, bind: bind.finish(), weak: weak.finish(), ..Self::default() };
        for (&id, address) in
            image.tables.slots.table(LAZY).iter().zip((image.start(image.tables.homes.lazy)..).step_by(8))
        {
            let mut lazy = Binder { has_type: true, ..Binder::new(image) };
            lazy.import(id, program.symbol(id));
            lazy.pointer(address, 0);
            opcodes.lazy_offsets.push(opcodes.lazy.len() as u32);
            opcodes.lazy.extend(lazy.finish());
        }
        opcodes
    }
}

/// Whether a symbol is the image's own weak definition. Pointers to it are rebased, and dyld may then bind them
/// elsewhere.
fn is_own_weak(symbol: Symbol) -> bool {
    symbol.is_coalesced() && !symbol.is_import()
}

fn rebases(image: &Image<'_, '_>, addresses: &[u64]) -> Vec<u8> {
    let (mut out, mut cursor) = (Vec::new(), None);
    let segment = |address| image.layout.locate(address).0;
    for run in addresses.chunk_by(|&a, &b| a + 8 == b && segment(a) == segment(b)) {
        if out.is_empty() {
            out.push(macho::REBASE_OPCODE_SET_TYPE_IMM.0 | macho::REBASE_TYPE_POINTER.0);
        }
        let (segment, offset) = image.layout.locate(run[0]);
        match cursor.filter(|&(current, at)| current == segment && at <= offset) {
            Some((_, at)) => with_number(&mut out, macho::REBASE_OPCODE_ADD_ADDR_ULEB.0, offset - at),
            None => with_number(&mut out, macho::REBASE_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB.0 | segment as u8, offset),
        }
        match run.len() as u64 {
            count @ ..=MOST_IMMEDIATE => out.push(macho::REBASE_OPCODE_DO_REBASE_IMM_TIMES.0 | count as u8),
            count => with_number(&mut out, macho::REBASE_OPCODE_DO_REBASE_ULEB_TIMES.0, count),
        }
        cursor = Some((segment, offset + 8 * run.len() as u64));
    }
    out.extend((!out.is_empty()).then_some(macho::REBASE_OPCODE_DONE.0));
    out
}

fn with_number(out: &mut Vec<u8>, opcode: u8, number: u64) {
    out.push(opcode);
    out.extend(Leb128::unsigned(number).bytes());
}

/// Writes bind opcodes. It tracks dyld's registers, and sets only those that have to change.
struct Binder<'i, 'p, 'a> {
    image: &'i Image<'p, 'a>,
    out: Vec<u8>,
    has_type: bool,
    ordinal: Option<i32>,
    symbol: Option<SymbolId>,
    addend: i64,
}

impl<'i, 'p, 'a> Binder<'i, 'p, 'a> {
    fn new(image: &'i Image<'p, 'a>) -> Self {
        Self { image, out: Vec::new(), has_type: false, ordinal: None, symbol: None, addend: 0 }
    }

    fn import(&mut self, id: SymbolId, symbol: Symbol) {
        let ordinal = self.image.program.ordinal(symbol).0;
        match ordinal {
            _ if self.ordinal.replace(ordinal) == Some(ordinal) => {}
            ..=0 => {
                self.out.push(macho::BIND_OPCODE_SET_DYLIB_SPECIAL_IMM.0 | ordinal as u8 & macho::BIND_IMMEDIATE_MASK)
            }
            1..=15 => self.out.push(macho::BIND_OPCODE_SET_DYLIB_ORDINAL_IMM.0 | ordinal as u8),
            _ => with_number(&mut self.out, macho::BIND_OPCODE_SET_DYLIB_ORDINAL_ULEB.0, ordinal as u64),
        }
        self.symbol(id, if symbol.is(Flags::OPTIONAL) { macho::BIND_SYMBOL_FLAGS_WEAK_IMPORT.0 } else { 0 });
    }

    fn symbol(&mut self, id: SymbolId, flags: u8) {
        if self.symbol.replace(id) != Some(id) {
            self.out.push(macho::BIND_OPCODE_SET_SYMBOL_TRAILING_FLAGS_IMM.0 | flags);
            self.out.extend(self.image.program.name(id).iter().chain([&0]));
        }
    }

    fn pointer(&mut self, address: u64, addend: i64) {
        if !std::mem::replace(&mut self.has_type, true) {
            self.out.push(macho::BIND_OPCODE_SET_TYPE_IMM.0 | macho::BIND_TYPE_POINTER.0);
        }
        if std::mem::replace(&mut self.addend, addend) != addend {
            self.out.push(macho::BIND_OPCODE_SET_ADDEND_SLEB.0);
            self.out.extend(Leb128::signed(addend).bytes());
        }
        let (segment, offset) = self.image.layout.locate(address);
        with_number(&mut self.out, macho::BIND_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB.0 | segment as u8, offset);
        self.out.push(macho::BIND_OPCODE_DO_BIND.0);
    }

    fn finish(mut self) -> Vec<u8> {
        self.out.extend((!self.out.is_empty()).then_some(macho::BIND_OPCODE_DONE.0));
        self.out
    }
}
