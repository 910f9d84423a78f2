//! A variable fits where it is said to be, and operations use only what is there to use.

use gimli::{EndianSlice, LittleEndian, UnitOffset};

use super::types::fits;
use super::{Checked, name, require};
use crate::model::object::Object;
use crate::model::object::call::Argument;
use crate::model::object::layout::Layout;
use crate::model::object::operation::Operation;
use crate::model::object::register::{Bank, Machine, Register};
use crate::model::object::storage::{Held, MAX_CONSTANT, Piece};
use crate::model::object::symbol::{Section, Symbol};
use crate::model::target::Arch;

/// Where a debugger evaluates a location, and so what the location may use.
pub struct Site<'a> {
    pub object: &'a Object,
    in_function: bool,
    may_name_symbols: bool,
    has_cfa: bool,
    has_frame_base: bool,
    /// How many locals a wasm function has, with its parameters, if that can be told yet.
    locals: Option<u64>,
}

impl<'a> Site<'a> {
    pub fn of_global(object: &'a Object) -> Self {
        Self { object, in_function: false, may_name_symbols: true, has_cfa: false, has_frame_base: false, locals: None }
    }

    /// An array's length is evaluated in whichever function has the array.
    pub fn of_type(object: &'a Object) -> Self {
        Self { object, in_function: true, may_name_symbols: false, has_cfa: true, has_frame_base: true, locals: None }
    }

    pub fn of_function(object: &'a Object, function: &Symbol, section: &Section) -> Self {
        let locals = if object.arch == Arch::Wasm32 { count_locals(function, section) } else { None };
        let has_cfa = function.frame.is_some();
        Self { object, in_function: true, may_name_symbols: true, has_cfa, has_frame_base: has_cfa, locals }
    }

    pub fn set_frame_base(&mut self, operations: &[Operation]) -> Checked {
        Self { has_frame_base: false, ..*self }.operations(operations)?;
        self.has_frame_base = true;
        Ok(())
    }

    /// For a function whose frame base is not the CFA, and cannot be stated.
    pub fn forget_frame_base(&mut self) {
        self.has_frame_base = false;
    }

    pub fn machine(&self) -> &'static Machine {
        Machine::of(self.object.arch)
    }

    pub fn storage(&self, storage: &Held, layout: Layout) -> Checked {
        let size = layout.size().unwrap_or(0);
        match storage {
            &Held::Register(register) | &Held::EntryValue(register) => self.holds(register, size),
            &Held::Memory { register, .. } => {
                self.holds(register, 0)?;
                require!(self.machine().is_general(register), "{register} cannot hold an address");
                Ok(())
            }
            Held::Cfa(_) => self.operation(&Operation::Cfa),
            Held::Stack(_) => self.operation(&Operation::StackPointer),
            Held::Frame(_) => self.operation(&Operation::FrameBase),
            &Held::LocalMemory { local, .. } => self.local(Some(local), 0),
            &Held::Local(local) => self.local(Some(local), size),
            Held::Operand(_) => self.local(None, size),
            &Held::Constant(number) => {
                require!(size <= MAX_CONSTANT, "its {size} bytes are past the limit of {MAX_CONSTANT} for a constant");
                fits(number, layout)
            }
            Held::Bytes(bytes) => {
                require!(size == 0 || bytes.len() as u64 == size, "it has {size} bytes, and {} are given", bytes.len());
                Ok(())
            }
            Held::Symbol { name: symbol, .. } => name(symbol),
            Held::PointerTo { .. } => self.needs_function(),
            Held::Computed(operations) | Held::Addressed(operations) => self.operations(operations),
            Held::Pieces(pieces) => self.pieces(pieces, size),
            Held::Dwarf(bytes) => self.dwarf(bytes, true),
        }
    }

    fn needs_function(&self) -> Checked {
        require!(self.in_function, "only a function's variable can be there");
        Ok(())
    }

    fn holds(&self, register: Register, size: u64) -> Checked {
        self.machine().check(register)?;
        // A variable may fill the widest register of that number: zmm for `xmm`, and q for `d`.
        let room = match register.bank {
            Bank::X86Vector => 64,
            Bank::ArmDouble => 16,
            _ => self.machine().size(register).into(),
        };
        require!(size <= room, "its {size} bytes do not fit in {register}");
        Ok(())
    }

    /// Checks a wasm local, or with `None` a value of the operand stack.
    fn local(&self, local: Option<u32>, size: u64) -> Checked {
        require!(self.object.arch == Arch::Wasm32, "only wasm has locals and an operand stack");
        if let Some((local, count)) = local.zip(self.locals) {
            require!(u64::from(local) < count, "the function has no local {local}");
        }
        require!(size <= 16, "its {size} bytes do not fit in a local");
        self.needs_function()
    }

    /// A `size` of 0 is not known.
    fn pieces(&self, pieces: &[Piece], size: u64) -> Checked {
        require!(!pieces.is_empty(), "it is in no pieces", "give it no location");
        let mut end = 0;
        for &Piece { bit_offset, bits, ref location } in pieces {
            require!(
                bits > 0 && bit_offset >= end,
                "the piece at bit {bit_offset} is empty, or not after the one before"
            );
            end = bit_offset.saturating_add(bits);
            require!(size == 0 || end.div_ceil(8) <= size, "the piece at bit {bit_offset} runs past its {size} bytes");
            require!(!matches!(location, Held::Pieces(_)), "a piece is in pieces", "list them all together");
            let checked = self.storage(location, Layout::Bytes(bits.div_ceil(8)));
            checked.map_err(|problem| problem.after(format_args!("the piece at bit {bit_offset}: ")))?;
        }
        Ok(())
    }

    pub fn argument(&self, argument: &Argument) -> Checked {
        match (&argument.location, argument.omitted) {
            (Some(location @ (Held::Register(_) | Held::Stack(_))), None) => self.storage(location, Layout::Void)?,
            (None, Some(_)) => {}
            _ => return Err("an argument is in a register, on the stack or omitted".into()),
        }
        self.operations(&argument.value)
    }

    pub fn operations(&self, operations: &[Operation]) -> Checked {
        // The depth of the stack is not known after DWARF's own operations.
        let mut depth = Some(0);
        for (index, operation) in operations.iter().enumerate() {
            self.operation(operation)?;
            depth = match (depth, operation.effect()) {
                (Some(depth), Some((taken, given))) => {
                    require!(depth >= taken, "operation {index} needs {taken} values, and the stack has {depth}");
                    Some(depth - taken + given)
                }
                _ => None,
            };
        }
        require!(depth != Some(0), "its operations leave no value");
        Ok(())
    }

    fn operation(&self, operation: &Operation) -> Checked {
        let (arch, word) = (self.object.arch, self.machine().word);
        match *operation {
            Operation::Register(register) | Operation::EntryValue(register) => self.holds(register, 0)?,
            Operation::TypedRegister(register, _, size) => self.holds(register, size.into())?,
            Operation::StackPointer => require!(self.machine().has_frames(), "{arch} has no stack pointer"),
            Operation::Cfa => require!(self.has_cfa, "only a frame says where the CFA is", "give one"),
            Operation::FrameBase => require!(self.has_frame_base, "there is no frame base", "give one, or a frame"),
            Operation::Local(local) => self.local(Some(local), 0)?,
            Operation::Operand(_) => self.local(None, 0)?,
            Operation::OmittedArgument(_) => self.needs_function()?,
            Operation::Symbol(ref symbol) => {
                require!(self.may_name_symbols, "a type names a symbol", "give the length a variable");
                name(symbol)?;
            }
            Operation::Load(size) => require!((1..=word).contains(&size), "a load takes 1 to {word} bytes, not {size}"),
            Operation::Convert(_, 0) | Operation::Reinterpret(_, 0) | Operation::TypedLoad(_, 0) => {
                return Err("a number has no bytes".into());
            }
            Operation::TypedConstant(_, ref bytes) => {
                require!((1..256).contains(&bytes.len()), "a typed constant has 1 to 255 bytes");
            }
            Operation::Dwarf(ref bytes) => self.dwarf(bytes, false)?,
            _ => {}
        }
        Ok(())
    }

    /// The producer's own bytes are copied as they are, so they must need nothing filled in. Only a whole description
    /// may say where a value is.
    fn dwarf(&self, bytes: &[u8], is_whole: bool) -> Checked {
        use gimli::Operation as Op;
        require!(!bytes.is_empty(), "its DWARF expression is empty");
        let encoding =
            gimli::Encoding { address_size: self.machine().word, format: gimli::Format::Dwarf32, version: 5 };
        let mut waiting = vec![(EndianSlice::new(bytes, LittleEndian), is_whole)];
        while let Some((bytes, is_whole)) = waiting.pop() {
            for operation in gimli::Expression(bytes).operations(encoding) {
                match operation.map_err(|error| format!("its DWARF expression is damaged: {error}"))? {
                    Op::EntryValue { expression } => waiting.push((expression, true)),
                    Op::FrameOffset { .. } => self.operation(&Operation::FrameBase)?,
                    Op::Register { .. } | Op::Piece { .. } | Op::StackValue | Op::ImplicitValue { .. } => {
                        require!(is_whole, "its DWARF operations state a location", "give a whole description");
                    }
                    other => require!(
                        !needs_filling(&other),
                        "its DWARF expression holds an address or refers to an entry",
                        "use the operations for symbols and types"
                    ),
                }
            }
        }
        Ok(())
    }
}

fn needs_filling(operation: &gimli::Operation<EndianSlice<'_, LittleEndian>>) -> bool {
    use gimli::Operation as Op;
    match *operation {
        Op::Address { .. } | Op::AddressIndex { .. } | Op::ConstantIndex { .. } | Op::TLS | Op::WasmGlobal { .. } => {
            true
        }
        Op::Call { .. } | Op::VariableValue { .. } | Op::ImplicitPointer { .. } | Op::ParameterRef { .. } => true,
        Op::Deref { base_type, .. }
        | Op::RegisterOffset { base_type, .. }
        | Op::TypedLiteral { base_type, .. }
        | Op::Convert { base_type }
        | Op::Reinterpret { base_type } => base_type != UnitOffset(0),
        _ => false,
    }
}

fn count_locals(function: &Symbol, section: &Section) -> Option<u64> {
    let code = section.bytes.get(function.place?.offset as usize..)?.get(..function.size() as usize)?;
    let parameters = function.signature.as_ref()?.parameters().len() as u64;
    let groups = wasmparser::FunctionBody::new(wasmparser::BinaryReader::new(code, 0)).get_locals_reader().ok()?;
    groups.into_iter().try_fold(parameters, |count, group| Some(count + u64::from(group.ok()?.0)))
}
