//! The instructions that find a thread-local, for producers that do not want to know them.

mod accessor;
mod coff;
mod elf;
mod macho;

pub use self::accessor::accessor;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Register;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Splice, SymbolKind, TlsModel};
use crate::model::target::{Arch, Format};

/// The instructions that compute a thread-local's address, for one format, architecture and model.
#[derive(Clone, Debug, Default)]
pub struct Sequence {
    pub code: Vec<u8>,
    pub fields: Vec<(u32, Reloc, Operand)>,
    /// The registers that the sequence changes, besides the result and the flags.
    pub clobbers: Vec<Register>,
    pub calls: bool,
}

/// What a field of a sequence refers to.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Variable,
    /// A symbol that the loader or the runtime defines.
    Runtime(&'static str, SymbolKind),
}

impl Sequence {
    pub fn new(format: Format, arch: Arch, model: TlsModel) -> Result<Self> {
        match (format, arch) {
            (Format::Elf | Format::Flat, Arch::X86_64) => Ok(elf::x86_64(model)),
            (Format::Elf | Format::Flat, Arch::Aarch64) => Ok(elf::aarch64(model)),
            (Format::Elf | Format::Flat, Arch::Riscv64 | Arch::Riscv32) => Ok(elf::riscv(arch, model)),
            (Format::Wasm, _) => Ok(Self::wasm()),
            (Format::Macho, Arch::X86_64) => Ok(macho::x86_64()),
            (Format::Macho, Arch::Aarch64) => Ok(macho::aarch64()),
            (Format::Coff, Arch::X86_64) => Ok(coff::x86_64()),
            (Format::Coff, Arch::Aarch64) => Ok(coff::aarch64()),
            (Format::Macho | Format::Coff, Arch::Riscv64 | Arch::Riscv32)
            | (_, Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv)
            | (Format::Spirv, _) => {
                Err(Error::unsupported(format!("thread-local access is not supported for {format} on {arch}")))
            }
        }
    }

    /// `global.get __tls_base; i32.const offset; i32.add`
    fn wasm() -> Self {
        const PADDED_ZERO: [u8; 5] = [0x80, 0x80, 0x80, 0x80, 0];
        let base = Operand::Runtime("__tls_base", SymbolKind::Data);
        let start = Self::default().plain([0x23]).field(PADDED_ZERO, Reloc::Global, base);
        start.plain([0x41]).field(PADDED_ZERO, Reloc::TlsBlockOffset, Operand::Variable).plain([0x6a])
    }

    /// Adds instructions that need no relocation.
    fn plain(mut self, code: impl AsRef<[u8]>) -> Self {
        self.code.extend(code.as_ref());
        self
    }

    /// Adds code with a relocation at its first byte.
    fn field(mut self, code: impl AsRef<[u8]>, kind: Reloc, operand: Operand) -> Self {
        self.fields.push((self.code.len() as u32, kind, operand));
        self.plain(code)
    }

    /// Adds an instruction of four bytes, which may refer to the variable.
    fn word(self, instruction: u32, kind: impl Into<Option<Reloc>>) -> Self {
        match kind.into() {
            Some(kind) => self.field(instruction.to_le_bytes(), kind, Operand::Variable),
            None => self.plain(instruction.to_le_bytes()),
        }
    }

    /// Adds an x86 instruction whose last four bytes refer to the variable.
    fn ending(self, opcode: &[u8], kind: Reloc) -> Self {
        self.plain(opcode).field([0; 4], kind, Operand::Variable)
    }

    /// Adds the registers with these numbers to `clobbers`. `bank` is a constructor such as `Register::general`.
    fn clobbering(mut self, arch: Arch, bank: fn(Arch, u8) -> Register, numbers: impl IntoIterator<Item = u8>) -> Self {
        self.clobbers.extend(numbers.into_iter().map(|number| bank(arch, number)));
        self
    }

    fn calling(self) -> Self {
        Self { calls: true, ..self }
    }

    /// Writes the sequence at the start of `room`, and pads the rest with no-ops.
    pub fn fill(&self, arch: Arch, room: &mut [u8]) -> Result<(), Problem> {
        let (size, needed) = (room.len(), self.code.len());
        if size < needed {
            return Err(format!("it has {size} bytes of room, and this target needs {needed}").into());
        }
        let nop: &[u8] = match arch {
            Arch::X86_64 => &[0x90],
            Arch::Aarch64 | Arch::Arm64ec => &[0x1f, 0x20, 0x03, 0xd5],
            Arch::Riscv64 | Arch::Riscv32 if size.is_multiple_of(4) => &[0x13, 0, 0, 0],
            Arch::Riscv64 | Arch::Riscv32 => &[0x01, 0],
            Arch::Wasm32 => &[0x01],
            Arch::Spirv => &[],
        };
        room.iter_mut().zip(self.code.iter().chain(nop.iter().cycle())).for_each(|(byte, new)| *byte = *new);
        Ok(())
    }
}

/// Instructions that leave the address of this thread's copy of a variable in a register.
///
/// Put its [`bytes`](Self::bytes) in a function's code, and say where with [`Definition::splice`].
///
/// ```
/// use downhaul::{Definition, Object, TlsModel};
///
/// let mut object = Object::new("darwin-x86_64".parse()?);
/// let hits = object.define(Definition::thread_local("hits", [0; 4]))?;
/// let access = object.tls_access(hits, TlsModel::default())?;
/// assert_eq!(access.result(), Some("rax".parse()?));
/// // push rcx, to align the stack; the access; inc dword [rax]; pop rcx; ret
/// let code = [&[0x51], access.bytes(), &[0xff, 0x00, 0x59, 0xc3]].concat();
/// object.define(Definition::function("hit", code).splice(1, &access))?;
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TlsAccess {
    arch: Arch,
    variable: SymbolId,
    model: TlsModel,
    sequence: Sequence,
}

impl TlsAccess {
    /// The instructions, with their fields left for the link to fill.
    pub fn bytes(&self) -> &[u8] {
        &self.sequence.code
    }

    /// The offset and kind of each field that the link fills in. [`Definition::splice`] adds their relocations.
    pub fn fixups(&self) -> impl Iterator<Item = (u32, Reloc)> {
        self.sequence.fields.iter().map(|&(offset, kind, _)| (offset, kind))
    }

    /// Where the address is afterwards: the register in which a C function returns a pointer. There is none on
    /// wasm, which leaves the address on the stack.
    pub fn result(&self) -> Option<Register> {
        match self.arch {
            Arch::X86_64 | Arch::Aarch64 | Arch::Arm64ec => Some(Register::general(self.arch, 0)),
            Arch::Riscv64 | Arch::Riscv32 => Some(Register::general(self.arch, 10)),
            Arch::Wasm32 | Arch::Spirv => None,
        }
    }

    /// The other registers that it may change. It may change the flags too.
    pub fn clobbers(&self) -> &[Register] {
        &self.sequence.clobbers
    }

    /// Whether it makes a call, so that the stack must be aligned for one, with nothing kept below the stack pointer.
    pub fn calls(&self) -> bool {
        self.sequence.calls
    }
}

impl Object {
    /// The way to a thread-local on the target that this object was made for.
    pub fn tls_access(&self, variable: SymbolId, model: TlsModel) -> Result<TlsAccess> {
        let error = |problem| Error::record("thread-local access", problem);
        self.expect(variable, SymbolKind::ThreadLocal).map_err(error)?;
        let target =
            self.target.ok_or_else(|| error(problem!("an object from JSON has no target", "use add_tls_accessor")))?;
        let sequence = Sequence::new(target.formats()[0], target.arch, model)?;
        Ok(TlsAccess { arch: target.arch, variable, model, sequence })
    }
}

impl Definition {
    /// Says that the bytes of `access` lie at `offset` in this function's code.
    pub fn splice(mut self, offset: u32, access: &TlsAccess) -> Self {
        let TlsAccess { variable, model, .. } = *access;
        self.section.splices.push(Splice { offset, size: access.bytes().len() as u32, variable, model });
        self
    }
}
