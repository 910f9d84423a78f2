//! What differs between architectures: the relocation types, and the code that a link adds.
//!
//! Each relocation type is a `Row` in its machine's `rows`, at the index of its number. A row says what the symbol is
//! measured from and which field takes the result, and `relocations/apply.rs` does the rest, so a new type starts here.

use object::pe::{self, RelocationType};

use crate::lowering::arch::x86_64::TRAP;
use crate::model::field::aarch64::{ADR, ADRP, BRANCH14, BRANCH19, BRANCH26, HIGH12, low12_of};
use crate::model::field::{Field, Misfit};
use crate::model::object::frame::Frame;
use crate::model::object::register::Register;
use crate::model::target::Arch;

pub const REL32: RelocationType = pe::IMAGE_REL_AMD64_REL32;
pub const BRANCH: RelocationType = pe::IMAGE_REL_ARM64_BRANCH26;
/// The parts of an address on AArch64: its page for `adrp`, and the offset in that for `add` or for a load.
pub const PAGE: RelocationType = pe::IMAGE_REL_ARM64_PAGEBASE_REL21;
pub const LOW: RelocationType = pe::IMAGE_REL_ARM64_PAGEOFFSET_12A;
pub const LOAD: RelocationType = pe::IMAGE_REL_ARM64_PAGEOFFSET_12L;

pub struct Machine {
    pub arch: Arch,
    pub number: pe::Machine,
    /// Fills the gaps in code.
    pub trap: u8,
    /// The relocation types for a 64-bit address, for an RVA, and for an offset in a section.
    pub address: RelocationType,
    pub rva: RelocationType,
    pub section_offset: RelocationType,
    /// The relocation types, by number.
    rows: &'static [Option<Row>],
    /// Jumps to the address in an entry of the import address table.
    pub import_thunk: Stub,
    /// TLS callbacks that jump to their operand for one reason only. The reason is the index: process detach, or
    /// attach.
    pub callbacks: [Stub; 2],
    /// Jumps to the second operand, with the first operand's address as the first argument.
    pub call_with: Stub,
    /// Like `call_with`, but passes the address in a scratch register, rax or x17, leaving the caller's arguments
    /// alone.
    pub jump_with: Stub,
    /// A DLL's entry point that only reports success.
    pub succeed: Stub,
    /// The first version of Windows for this machine, as major and minor.
    pub first_windows: [u16; 2],
    /// The room that a hot patch needs before a function.
    pub patch_size: usize,
}

/// Code, with the offset and type of each field and the index of the operand that it refers to.
pub struct Stub {
    pub code: &'static [u8],
    pub fields: &'static [(u32, RelocationType, usize)],
}

/// A stub that calls functions, with the description of its frame from which its unwind data is made.
pub type Framed = (Stub, fn() -> Frame);

/// What a relocation does: it measures a symbol from a base, and adds that to what its field holds.
#[derive(Clone, Copy)]
pub struct Row {
    pub base: Base,
    pub shape: Shape,
}

/// What a relocation measures its symbol from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Zero,
    Image,
    /// This many bytes after the field's start.
    Place(u8),
    Page,
    Section,
    /// The value is the number of the symbol's section, and not an address.
    SectionNumber,
}

/// The field that a relocation fills.
#[derive(Clone, Copy)]
pub enum Shape {
    Nothing,
    Long,
    /// Four bytes. The `Field` gives the range that the value must lie in.
    Word(&'static Field),
    /// A branch, which a thunk can extend.
    Branch(&'static Field),
    /// The field that takes the result, and the field as which the addend is read. They differ for `adrp`.
    Bits(&'static Field, &'static Field),
    /// An offset in a page, scaled as the instruction says.
    Low12,
}

const SIGNED: Shape = Shape::Word(&Field::signed(4));
const UNSIGNED: Shape = Shape::Word(&Field::unsigned(4));
const EITHER: Shape = Shape::Word(&Field::either(4));
const SHORT: Shape = Shape::Bits(&Field::unsigned(2), &Field::unsigned(2));

const fn row(base: Base, shape: Shape) -> Option<Row> {
    Some(Row { base, shape })
}

const X86_64: Machine = Machine {
    arch: Arch::X86_64,
    number: pe::IMAGE_FILE_MACHINE_AMD64,
    trap: TRAP,
    address: pe::IMAGE_REL_AMD64_ADDR64,
    rva: pe::IMAGE_REL_AMD64_ADDR32NB,
    section_offset: pe::IMAGE_REL_AMD64_SECREL,
    rows: &[
        row(Base::Image, Shape::Nothing), // ABSOLUTE
        row(Base::Zero, Shape::Long),     // ADDR64
        row(Base::Zero, UNSIGNED),        // ADDR32
        row(Base::Image, EITHER),         // ADDR32NB
        row(Base::Place(4), SIGNED),      // REL32, then REL32_1 to REL32_5
        row(Base::Place(5), SIGNED),
        row(Base::Place(6), SIGNED),
        row(Base::Place(7), SIGNED),
        row(Base::Place(8), SIGNED),
        row(Base::Place(9), SIGNED),
        row(Base::SectionNumber, SHORT), // SECTION
        row(Base::Section, EITHER),      // SECREL
    ],
    // jmp [entry]
    import_thunk: Stub { code: &[0xff, 0x25, 0, 0, 0, 0, TRAP, TRAP], fields: &[(2, REL32, 0)] },
    // cmp edx, reason; je function; ret
    callbacks: [
        Stub { code: &[0x83, 0xfa, 0, 0x0f, 0x84, 0, 0, 0, 0, 0xc3], fields: &[(5, REL32, 0)] },
        Stub { code: &[0x83, 0xfa, 1, 0x0f, 0x84, 0, 0, 0, 0, 0xc3], fields: &[(5, REL32, 0)] },
    ],
    // lea rcx, argument; jmp function
    call_with: Stub {
        code: &[0x48, 0x8d, 0x0d, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0],
        fields: &[(3, REL32, 0), (8, REL32, 1)],
    },
    // lea rax, argument; jmp function
    jump_with: Stub {
        code: &[0x48, 0x8d, 0x05, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0],
        fields: &[(3, REL32, 0), (8, REL32, 1)],
    },
    // mov eax, 1; ret
    succeed: Stub { code: &[0xb8, 1, 0, 0, 0, 0xc3], fields: &[] },
    first_windows: [6, 0],
    patch_size: 6,
};

const ADDRESS_AND_BRANCH: &[(u32, RelocationType, usize)] = &[(0, PAGE, 0), (4, LOW, 0), (8, BRANCH, 1)];

const AARCH64: Machine = Machine {
    arch: Arch::Aarch64,
    number: pe::IMAGE_FILE_MACHINE_ARM64,
    trap: 0,
    address: pe::IMAGE_REL_ARM64_ADDR64,
    rva: pe::IMAGE_REL_ARM64_ADDR32NB,
    section_offset: pe::IMAGE_REL_ARM64_SECREL,
    rows: &[
        row(Base::Image, Shape::Nothing),                  // ABSOLUTE
        row(Base::Zero, UNSIGNED),                         // ADDR32
        row(Base::Image, EITHER),                          // ADDR32NB
        row(Base::Place(0), Shape::Branch(&BRANCH26)),     // BRANCH26
        row(Base::Page, Shape::Bits(&ADRP, &ADR)),         // PAGEBASE_REL21
        row(Base::Place(0), Shape::Bits(&ADR, &ADR)),      // REL21
        row(Base::Zero, Shape::Low12),                     // PAGEOFFSET_12A
        row(Base::Zero, Shape::Low12),                     // PAGEOFFSET_12L
        row(Base::Section, EITHER),                        // SECREL
        row(Base::Section, Shape::Low12),                  // SECREL_LOW12A
        row(Base::Section, Shape::Bits(&HIGH12, &HIGH12)), // SECREL_HIGH12A
        row(Base::Section, Shape::Low12),                  // SECREL_LOW12L
        None,                                              // TOKEN
        row(Base::SectionNumber, SHORT),                   // SECTION
        row(Base::Zero, Shape::Long),                      // ADDR64
        row(Base::Place(0), Shape::Branch(&BRANCH19)),     // BRANCH19
        row(Base::Place(0), Shape::Branch(&BRANCH14)),     // BRANCH14
        row(Base::Place(4), SIGNED),                       // REL32
    ],
    // adrp x16, entry; ldr x16, [x16, entry]; br x16
    import_thunk: Stub {
        code: instructions![0x9000_0010, 0xf940_0210, 0xd61f_0200],
        fields: &[(0, PAGE, 0), (4, LOAD, 0)],
    },
    // cmp w1, reason; b.ne 1f; b function; 1: ret
    callbacks: [
        Stub { code: instructions![0x7100_003f, 0x5400_0041, 0x1400_0000, 0xd65f_03c0], fields: &[(8, BRANCH, 0)] },
        Stub { code: instructions![0x7100_043f, 0x5400_0041, 0x1400_0000, 0xd65f_03c0], fields: &[(8, BRANCH, 0)] },
    ],
    // adrp x0, argument; add x0, x0, argument; b function
    call_with: Stub { code: instructions![0x9000_0000, 0x9100_0000, 0x1400_0000], fields: ADDRESS_AND_BRANCH },
    // adrp x17, argument; add x17, x17, argument; b function
    jump_with: Stub { code: instructions![0x9000_0011, 0x9100_0231, 0x1400_0000], fields: ADDRESS_AND_BRANCH },
    // mov w0, 1; ret
    succeed: Stub { code: instructions![0x5280_0020, 0xd65f_03c0], fields: &[] },
    first_windows: [6, 2],
    // One branch takes the place of the first instruction.
    patch_size: 0,
};

/// An AArch64 frame of this size that starts with x29 and x30, and is undone by the instruction at `epilogue`.
pub fn record_frame(size: u32, epilogue: u32) -> Frame {
    let record = [Register::X29, Register::X30];
    let prologue = Frame::new().save(4, record, -(size as i32), size).set_frame(8, Register::X29, 0);
    prologue.epilogue(epilogue..epilogue + 8).restore(epilogue + 4, record, size)
}

/// The bytes of AArch64 instructions.
macro_rules! instructions {
    ($($word:expr),* $(,)?) => { [$(u32::to_le_bytes($word)),*].as_flattened() };
}
pub(super) use instructions;

impl Machine {
    pub fn of(arch: Arch) -> Option<&'static Self> {
        [&X86_64, &AARCH64].into_iter().find(|machine| machine.arch == arch)
    }

    #[inline]
    pub fn row(&self, kind: RelocationType) -> Option<&'static Row> {
        self.rows.get(usize::from(kind.0))?.as_ref()
    }
}

impl Row {
    /// A COFF relocation has no addend of its own: this reads it from the field to be filled.
    #[inline(always)]
    pub fn addend(&self, bytes: &[u8], at: u64) -> Result<i64, Misfit> {
        let rest = || bytes.get(at as usize..).unwrap_or_default();
        match self.shape {
            Shape::Word(_) => rest().first_chunk().map(|&word| i32::from_le_bytes(word).into()).ok_or(Misfit::Outside),
            Shape::Long => rest().first_chunk().map(|&long| i64::from_le_bytes(long)).ok_or(Misfit::Outside),
            Shape::Branch(field) | Shape::Bits(_, field) => field.read(bytes, at),
            Shape::Low12 => low12_of(bytes, at)?.read(bytes, at),
            Shape::Nothing => Ok(0),
        }
    }

    /// The size of the absolute address that the relocation stores, if any. Such a field needs a base relocation.
    #[inline]
    pub fn address_size(&self) -> Option<u8> {
        match (self.base, self.shape) {
            (Base::Zero, Shape::Long) => Some(8),
            (Base::Zero, Shape::Word(_)) => Some(4),
            _ => None,
        }
    }
}
