//! Locations and computations as DWARF expressions (DWARF 5, sections 2.5 and 2.6).

use gimli::SectionId;
use gimli::constants::{self as dw, DwOp};

use super::conventions::{Conventions, ThreadLocals};
use super::references::{Field, Later, PADDED, Reference};
use crate::dwarf::codes::PLAIN_OPERATIONS;
use crate::dwarf::output::{Output, Pending};
use crate::model::object::Object;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::SymbolId;
use crate::model::object::operation::Operation;
use crate::model::object::register::Machine;
use crate::model::object::storage::{Held, Piece};

/// The kinds of `DW_OP_WASM_location`. The last has a global's index in four bytes, which a link can rewrite.
const WASM_LOCAL: u8 = 0;
const WASM_OPERAND: u8 = 2;
const WASM_GLOBAL: u8 = 3;

#[derive(Clone, Copy)]
pub enum Expression<'e> {
    /// Where a variable of this size is.
    Storage(&'e Held, u64),
    /// Where a symbol is.
    Symbol(SymbolId),
    Value(&'e [Operation]),
    /// With no operations, the CFA.
    FrameBase(&'e [Operation]),
    /// From an object's address to that of a base whose offset lies this far below the virtual table.
    VirtualBase(u64),
    /// A method's index in its virtual table.
    Slot(u32),
}

/// What an expression means depends on the object, the format and the function being written.
pub struct Context<'a> {
    pub object: &'a Object,
    pub conventions: Conventions,
    pub function: Option<SymbolId>,
    /// Whether `DW_OP_fbreg` counts from the CFA.
    pub base_is_cfa: bool,
    /// The references still to be filled in.
    pub references: Vec<Reference>,
}

impl Context<'_> {
    /// Only gdb reads implicit pointers and omitted arguments.
    fn has_gdb(&self) -> bool {
        !self.conventions.has_only_lldb(self.object.arch())
    }

    /// Whether the format's debuggers can find a value that is there.
    pub fn can_locate(&self, storage: &Held) -> bool {
        match storage {
            Held::PointerTo { .. } => self.has_gdb(),
            Held::Symbol { name, .. } => self.can_name(name),
            Held::Computed(operations) | Held::Addressed(operations) => self.can_compute(operations),
            _ => true,
        }
    }

    pub fn can_compute(&self, operations: &[Operation]) -> bool {
        operations.iter().all(|operation| match operation {
            Operation::Symbol(name) => self.can_name(name),
            Operation::OmittedArgument(_) => self.has_gdb(),
            _ => true,
        })
    }

    fn can_name(&self, name: &str) -> bool {
        self.object.find(name).is_some_and(|id| self.can_address(id))
    }

    pub fn can_address(&self, id: SymbolId) -> bool {
        !self.object.symbol(id).kind.is_thread_local()
            || !matches!(self.conventions.thread_locals, ThreadLocals::Unlocated)
    }

    /// Writes an expression's length, and then the expression.
    pub fn write(&mut self, expression: Expression<'_>, out: &mut Output) {
        let (start, fixups, references) = (out.bytes.len(), out.fixups.len(), self.references.len());
        out.byte(0);
        Encoder { context: self, out }.expression(expression);
        let length = out.bytes.len() - start - 1;
        if length < 0x80 {
            out.bytes[start] = length as u8;
            return;
        }
        // The length takes more than one byte, which moves every field after it.
        out.bytes.truncate(start);
        out.fixups.truncate(fixups);
        self.references.truncate(references);
        out.unsigned(length as u64);
        Encoder { context: self, out }.expression(expression);
    }
}

struct Encoder<'w, 'a> {
    context: &'w mut Context<'a>,
    out: &'w mut Output,
}

impl Encoder<'_, '_> {
    fn machine(&self) -> &'static Machine {
        Machine::of(self.context.object.arch())
    }

    fn put(&mut self, opcode: DwOp) {
        self.out.byte(opcode.0);
    }

    fn expression(&mut self, expression: Expression<'_>) {
        match expression {
            Expression::Storage(storage, size) => self.storage(storage, size),
            Expression::Symbol(id) => self.in_symbol(id, 0),
            Expression::Value(operations) => self.operations(operations),
            Expression::FrameBase([]) => self.put(dw::DW_OP_call_frame_cfa),
            Expression::FrameBase(&[Operation::Register(register)]) => self.in_register(register.dwarf()),
            Expression::FrameBase([Operation::StackPointer]) => self.in_register(self.machine().stack_pointer),
            Expression::FrameBase(operations) => {
                self.operations(operations);
                // wasm's debuggers expect a frame base to be marked as a value, as clang marks it.
                if !self.machine().has_frames() {
                    self.put(dw::DW_OP_stack_value);
                }
            }
            // gdb knows a slot only by this operation.
            Expression::Slot(slot) => {
                self.put(dw::DW_OP_constu);
                self.out.unsigned(slot);
            }
            Expression::VirtualBase(below) => {
                self.out.put(&[dw::DW_OP_dup.0, dw::DW_OP_deref.0, dw::DW_OP_constu.0]);
                self.out.unsigned(below);
                self.out.put(&[dw::DW_OP_minus.0, dw::DW_OP_deref.0, dw::DW_OP_plus.0]);
            }
        }
    }

    fn storage(&mut self, storage: &Held, size: u64) {
        match *storage {
            Held::Register(register) => self.in_register(register.dwarf()),
            Held::Memory { register, offset } => self.register_plus(register.dwarf(), offset.into()),
            Held::Stack(offset) => self.register_plus(self.machine().stack_pointer, offset.into()),
            Held::Cfa(offset) if !self.context.base_is_cfa => {
                self.operations(&[Operation::Cfa, Operation::Constant(offset.into()), Operation::Add]);
            }
            Held::Cfa(offset) | Held::Frame(offset) => self.frame_base_plus(offset.into()),
            Held::LocalMemory { local, offset } => {
                self.wasm(WASM_LOCAL, local);
                self.plus(offset.into());
            }
            Held::Local(local) => self.value(&[Operation::Local(local)]),
            Held::Operand(index) => self.value(&[Operation::Operand(index)]),
            Held::EntryValue(register) => self.value(&[Operation::EntryValue(register)]),
            // Values on DWARF's stack are address-sized and debuggers zero-extend them, so a wider constant is given as
            // bytes.
            Held::Constant(value) if size > self.machine().word.into() => {
                let bytes = value.to_le_bytes().into_iter().chain(std::iter::repeat((value >> 63) as u8));
                self.bytes(&bytes.take(size as usize).collect::<Vec<_>>());
            }
            Held::Constant(value) => self.value(&[Operation::Constant(value)]),
            Held::Bytes(ref bytes) => self.bytes(bytes),
            Held::Symbol { ref name, offset } => {
                if let Some(id) = self.context.object.find(name) {
                    self.in_symbol(id, offset);
                }
            }
            Held::Computed(ref operations) => self.value(operations),
            Held::Addressed(ref operations) => self.operations(operations),
            Held::Pieces(ref pieces) => self.pieces(pieces, size),
            Held::PointerTo { variable, offset } => {
                self.put(dw::DW_OP_implicit_pointer);
                self.refer(Field::Fixup(self.out.fixups.len()), Later::Variable(self.context.function, variable));
                self.out.pending(4, Pending::Offset(SectionId::DebugInfo), 0);
                self.out.signed(offset);
            }
            Held::Dwarf(ref bytes) => self.out.put(bytes),
        }
    }

    fn value(&mut self, operations: &[Operation]) {
        self.operations(operations);
        self.put(dw::DW_OP_stack_value);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.put(dw::DW_OP_implicit_value);
        self.out.unsigned(bytes.len() as u64);
        self.out.put(bytes);
    }

    /// A piece with no location stands for each gap. Without one at the end, gdb takes the rest for a synthetic pointer.
    fn pieces(&mut self, pieces: &[Piece], size: u64) {
        let mut end = 0;
        for piece in pieces {
            if self.context.can_locate(&piece.location) {
                self.end_piece(piece.bit_offset - end);
                self.storage(&piece.location, piece.bits.div_ceil(8));
                self.end_piece(piece.bits);
                end = piece.bit_offset.saturating_add(piece.bits);
            }
        }
        self.end_piece(size.saturating_mul(8).saturating_sub(end));
    }

    fn end_piece(&mut self, bits: u64) {
        if !bits.is_multiple_of(8) {
            self.put(dw::DW_OP_bit_piece);
            self.out.unsigned(bits);
            self.out.byte(0);
        } else if bits > 0 {
            self.put(dw::DW_OP_piece);
            self.out.unsigned(bits / 8);
        }
    }

    fn in_symbol(&mut self, id: SymbolId, offset: u32) {
        self.symbol(id, offset);
        if self.context.object.symbol(id).is_wasm_global() {
            self.put(dw::DW_OP_stack_value);
        }
    }

    fn symbol(&mut self, id: SymbolId, offset: u32) {
        let (symbol, word) = (self.context.object.symbol(id), self.machine().word);
        if symbol.is_wasm_global() {
            return self.wasm_global(id);
        }
        if !symbol.kind.is_thread_local() {
            self.put(dw::DW_OP_addr);
            return self.out.pending(word, Pending::Address(id), offset);
        }
        match self.context.conventions.thread_locals {
            ThreadLocals::Unlocated => {}
            ThreadLocals::Offset(size) => {
                self.put(if size == 4 { dw::DW_OP_const4u } else { dw::DW_OP_const8u });
                self.out.pending(size, Pending::Dtpoff(id), 0);
                self.put(dw::DW_OP_form_tls_address);
            }
            ThreadLocals::FromGlobal(base) => {
                self.wasm_global(base);
                self.put(dw::DW_OP_addr);
                self.out.pending(word, Pending::Dtpoff(id), 0);
                self.put(dw::DW_OP_plus);
            }
        }
        if offset > 0 {
            self.plus(offset.into());
        }
    }

    fn operations(&mut self, mut operations: &[Operation]) {
        use Operation::{Add, Constant, FrameBase, StackPointer};
        loop {
            // DWARF has shorter forms for adding a constant.
            operations = match operations {
                [] => return,
                [base @ (Operation::Register(_) | StackPointer | FrameBase), Constant(offset), Add, rest @ ..] => {
                    self.base_plus(base, *offset);
                    rest
                }
                [first, rest @ ..] => {
                    self.operation(first);
                    rest
                }
            };
        }
    }

    fn base_plus(&mut self, base: &Operation, offset: i64) {
        match base {
            Operation::Register(register) => self.register_plus(register.dwarf(), offset),
            Operation::StackPointer => self.register_plus(self.machine().stack_pointer, offset),
            _ => self.frame_base_plus(offset),
        }
    }

    fn operation(&mut self, operation: &Operation) {
        match *operation {
            Operation::Constant(small @ 0..32) => self.out.byte(dw::DW_OP_lit0.0 + small as u8),
            Operation::Constant(value) => {
                self.put(if value < 0 { dw::DW_OP_consts } else { dw::DW_OP_constu });
                if value < 0 { self.out.signed(value) } else { self.out.unsigned(value as u64) }
            }
            Operation::Register(_) | Operation::StackPointer | Operation::FrameBase => self.base_plus(operation, 0),
            Operation::Local(local) => self.wasm(WASM_LOCAL, local),
            Operation::Operand(index) => self.wasm(WASM_OPERAND, index),
            Operation::Symbol(ref name) => {
                if let Some(id) = self.context.object.find(name) {
                    self.symbol(id, 0);
                }
            }
            Operation::EntryValue(register) => {
                self.out.put(&[dw::DW_OP_entry_value.0, if register.dwarf() < 32 { 1 } else { 2 }]);
                self.in_register(register.dwarf());
            }
            Operation::OmittedArgument(number) => {
                self.put(dw::DW_OP_GNU_parameter_ref);
                let field = self.out.reserve();
                self.refer(Field::Fixed(field), Later::OmittedArgument(number));
            }
            Operation::Load(size) if size == self.machine().word => self.put(dw::DW_OP_deref),
            Operation::Load(size) => self.out.put(&[dw::DW_OP_deref_size.0, size]),
            Operation::Pick(0) => self.put(dw::DW_OP_dup),
            Operation::Pick(above) => self.out.put(&[dw::DW_OP_pick.0, above]),
            Operation::ConvertToWord => self.out.put(&[dw::DW_OP_convert.0, 0]),
            Operation::ReinterpretAsWord => self.out.put(&[dw::DW_OP_reinterpret.0, 0]),
            Operation::Convert(encoding, size) => self.typed(&[dw::DW_OP_convert.0], encoding, size),
            Operation::Reinterpret(encoding, size) => self.typed(&[dw::DW_OP_reinterpret.0], encoding, size),
            Operation::TypedLoad(encoding, size) => self.typed(&[dw::DW_OP_deref_type.0, size], encoding, size),
            Operation::TypedRegister(register, encoding, size) => {
                self.typed(&[dw::DW_OP_regval_type.0, register.dwarf()], encoding, size);
            }
            Operation::TypedConstant(encoding, ref bytes) => {
                self.typed(&[dw::DW_OP_const_type.0], encoding, bytes.len() as u8);
                self.out.byte(bytes.len() as u8);
                self.out.put(bytes);
            }
            Operation::Dwarf(ref bytes) => self.out.put(bytes),
            _ => {
                let found = PLAIN_OPERATIONS.iter().find(|(plain, _)| plain == operation);
                self.out.bytes.extend(found.map(|(_, opcode)| opcode.0));
            }
        }
    }

    /// Writes the start of an operation, and then the offset of its base type.
    fn typed(&mut self, start: &[u8], encoding: Encoding, size: u8) {
        self.out.put(start);
        self.refer(Field::Padded(self.out.bytes.len()), Later::Number(encoding, size));
        self.out.put(&[0; PADDED]);
    }

    fn refer(&mut self, field: Field, entry: Later) {
        self.context.references.push(Reference { is_in_list: self.out.id == SectionId::DebugLocLists, field, entry });
    }

    fn numbered(&mut self, short: DwOp, long: DwOp, number: u8) {
        match number {
            ..32 => self.out.byte(short.0 + number),
            _ => self.out.put(&[long.0, number]),
        }
    }

    fn in_register(&mut self, number: u8) {
        self.numbered(dw::DW_OP_reg0, dw::DW_OP_regx, number);
    }

    fn register_plus(&mut self, number: u8, offset: i64) {
        self.numbered(dw::DW_OP_breg0, dw::DW_OP_bregx, number);
        self.out.signed(offset);
    }

    fn frame_base_plus(&mut self, offset: i64) {
        self.put(dw::DW_OP_fbreg);
        self.out.signed(offset);
    }

    fn plus(&mut self, offset: u64) {
        self.put(dw::DW_OP_plus_uconst);
        self.out.unsigned(offset);
    }

    fn wasm(&mut self, kind: u8, index: u32) {
        self.out.put(&[dw::DW_OP_WASM_location.0, kind]);
        self.out.unsigned(index);
    }

    fn wasm_global(&mut self, id: SymbolId) {
        self.out.put(&[dw::DW_OP_WASM_location.0, WASM_GLOBAL]);
        self.out.pending(4, Pending::Address(id), 0);
    }
}
