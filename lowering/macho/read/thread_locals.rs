//! Thread-locals that need more alignment than dyld gives.
//!
//! dyld takes each thread's block from `malloc`, which aligns to 16 bytes. But code reaches a thread-local only by
//! calling the first word of its descriptor. So a stricter variable gets some room in the block, and its descriptor
//! becomes plain data that leads to a function of ours. The function finds the aligned place in the room, and copies
//! the variable's first value there when a thread first asks.
//!
//! | Record | Its words |
//! |---|---|
//! | a variable's descriptor | the function, the layout, the variable's offset in its atom |
//! | an atom's layout | the room's own descriptor, the first value, its size, the alignment less one |
//! | an atom's room | the aligned address, once it is known; then the padding and the bytes |

use std::collections::HashMap;

use object::macho;

use super::Damage;
use super::atoms::{Atom, Section, is_zeroed};
use super::object::Object;
use super::relocations::{Kind, Referent, Relocation};
use super::symbol::Flags;
use crate::lowering::link::pack::Align;
use crate::lowering::macho::machine::Cpu;

pub const MALLOC_ALIGNMENT: u64 = 16;

/// The function that such a descriptor leads to. Like dyld's own, it preserves every register but the result, `rdi`,
/// `x16` and `x17`.
const X86_64: &[u8] = &[
    0x56, 0x51, 0x57, // push rsi; push rcx; push rdi
    0x48, 0x8b, 0x77, 0x08, 0x48, 0x8b, 0x3e, 0xff, 0x17, // mov rsi, [rdi + 8]; mov rdi, [rsi]; call [rdi]
    0x48, 0x8b, 0x38, 0x48, 0x85, 0xff, 0x75, 0x1e, // mov rdi, [rax]; test rdi, rdi; jnz known
    0x48, 0x8b, 0x4e, 0x18, 0x48, 0x8d, 0x7c, 0x08, 0x08, // mov rcx, [rsi + 24]; lea rdi, [rax + rcx + 8]
    0x48, 0xf7, 0xd1, 0x48, 0x21, 0xcf, // not rcx; and rdi, rcx
    0x48, 0x8b, 0x4e, 0x10, 0x48, 0x8b, 0x76, 0x08, // mov rcx, [rsi + 16]; mov rsi, [rsi + 8]
    0x57, 0xf3, 0xa4, 0x5f, 0x48, 0x89, 0x38, // push rdi; rep movsb; pop rdi; mov [rax], rdi
    0x58, 0x48, 0x8b, 0x40, 0x10, 0x48, 0x01, 0xf8, // known: pop rax; mov rax, [rax + 16]; add rax, rdi
    0x59, 0x5e, 0xc3, // pop rcx; pop rsi; ret
];
const ARM64: &[[u8; 4]] = &[
    u32::to_le_bytes(0xa9be_7bfd), // stp x29, x30, [sp, -32]!
    u32::to_le_bytes(0x9100_03fd), // mov x29, sp
    u32::to_le_bytes(0xa901_0be1), // stp x1, x2, [sp, 16]
    u32::to_le_bytes(0xa940_8801), // ldp x1, x2, [x0, 8]
    u32::to_le_bytes(0xf940_0020), // ldr x0, [x1]
    u32::to_le_bytes(0xf940_0010), // ldr x16, [x0]
    u32::to_le_bytes(0xd63f_0200), // blr x16
    u32::to_le_bytes(0xf940_0010), // ldr x16, [x0]
    u32::to_le_bytes(0xb500_0190), // cbnz x16, known
    u32::to_le_bytes(0xf940_0c31), // ldr x17, [x1, 24]
    u32::to_le_bytes(0x8b11_0010), // add x16, x0, x17
    u32::to_le_bytes(0x9100_2210), // add x16, x16, 8
    u32::to_le_bytes(0x8a31_0210), // bic x16, x16, x17
    u32::to_le_bytes(0xa940_c421), // ldp x1, x17, [x1, 8]
    u32::to_le_bytes(0xb400_00b1), // cbz x17, copied
    u32::to_le_bytes(0xd100_0631), // copy: sub x17, x17, 1
    u32::to_le_bytes(0x3871_683e), // ldrb w30, [x1, x17]
    u32::to_le_bytes(0x3831_6a1e), // strb w30, [x16, x17]
    u32::to_le_bytes(0xb5ff_ffb1), // cbnz x17, copy
    u32::to_le_bytes(0xf900_0010), // copied: str x16, [x0]
    u32::to_le_bytes(0x8b02_0200), // known: add x0, x16, x2
    u32::to_le_bytes(0xa941_0be1), // ldp x1, x2, [sp, 16]
    u32::to_le_bytes(0xa8c2_7bfd), // ldp x29, x30, [sp], 32
    u32::to_le_bytes(0xd65f_03c0), // ret
];

impl<'a> Object<'a> {
    pub(super) fn align_thread_locals(&mut self) -> Result<(), Damage> {
        let is_strict = |it: &Section<'_>| it.symbol_flags == Flags::THREAD_DATA && it.align.bytes() > MALLOC_ALIGNMENT;
        if !self.sections.iter().any(is_strict) {
            return Ok(());
        }
        let code = match self.cpu {
            Cpu::X86_64 => X86_64,
            Cpu::Arm64 => ARM64.as_flattened(),
        };
        let function = Section::code(b"__text", code);
        let (function, mut layouts) = (self.add_referent(function, &[]), HashMap::new());
        let descriptors = self.sections.iter().filter(|section| section.symbol_flags == Flags::THREAD_LOCAL);
        for descriptor in descriptors.flat_map(|section| section.atoms.clone()).collect::<Vec<_>>() {
            let &[bootstrap @ Relocation { offset: 0, .. }, value @ Relocation { offset: 16, kind: Kind::Pointer, .. }] =
                self.relocations(&self.atoms[descriptor as usize])
            else {
                continue;
            };
            let Some((data, offset)) = self.home(value.referent.index()) else { continue };
            let atom = &self.atoms[data as usize];
            if !is_strict(self.section_of(atom)) || atom.align.bytes() <= MALLOC_ALIGNMENT {
                continue;
            }
            let offset = value.addend.wrapping_add(offset.into());
            // The descriptor takes the variable's alignment, since it is the descriptors of weak copies that are
            // compared.
            let align = atom.align_at(offset as u32).max(Align::of(8));
            let offset = offset.wrapping_add(atom.skew.into());
            self.atoms[descriptor as usize].align = align;
            let layout = layouts.get(&data).copied().map_or_else(|| self.add_layout(data, bootstrap), Ok)?;
            layouts.insert(data, layout);
            self.redirect(descriptor, [[pointer(0, function, 0), pointer(8, layout, 0)], number(16, layout, offset)]);
        }
        self.check_referents()
    }

    /// Like `home`, but for a thread-local's descriptor it gives the place of the variable's initial value.
    #[inline]
    pub fn storage(&self, referent: usize) -> Option<(u32, u32)> {
        let home = self.home(referent)?;
        let atom = &self.atoms[home.0 as usize];
        match self.relocations(atom) {
            [_, value] if self.section_of(atom).symbol_flags == Flags::THREAD_LOCAL => {
                let (data, offset) = self.home(value.referent.index())?;
                Some((data, offset.wrapping_add(value.addend as u32)))
            }
            _ => Some(home),
        }
    }

    /// Adds the layout and the room for the atom `data`. `bootstrap` is a descriptor's relocation to dyld's function.
    fn add_layout(&mut self, data: u32, bootstrap: Relocation) -> Result<Referent, Damage> {
        let atom @ &Atom { size, skew, align, .. } = &self.atoms[data as usize];
        let (size, has_value) = (i64::from(size) + i64::from(skew), !is_zeroed(self.section_of(atom).flags));
        let zeros = macho::S_THREAD_LOCAL_ZEROFILL.into();
        let needed =
            u32::try_from(size as u64 + align.bytes()).map_err(|_| "a thread-local is past the limit of 4 GiB")?;
        let room = Section { size: needed, ..Section::new(b"__DATA", b"__thread_bss", zeros, Align::of(8), &[]) };
        let room = self.add_referent(room, &[]);
        let flags = macho::S_THREAD_LOCAL_VARIABLES.into();
        let descriptor = Section::new(b"__DATA", b"__thread_vars", flags, Align::of(8), &[0; 24]);
        let descriptor = self.add_referent(descriptor, &[bootstrap, pointer(16, room, 0)]);
        let mut rows = vec![pointer(0, descriptor, 0)];
        if has_value {
            rows.push(pointer(8, self.atom_referent(data), -i64::from(skew)));
            rows.extend(number(16, room, size));
        }
        rows.extend(number(24, room, align.bytes() as i64 - 1));
        Ok(self.add_referent(constants(&[0; 32]), &rows))
    }

    /// Moves a descriptor out of `__thread_vars`, so that dyld leaves it alone, and gives it these relocations. It
    /// keeps its symbols, and its address in the object.
    fn redirect(&mut self, descriptor: u32, rows: [[Relocation; 2]; 2]) {
        let Section { address, bytes, symbol_flags, .. } = *self.section_of(&self.atoms[descriptor as usize]);
        let (atom, first) = (&mut self.atoms[descriptor as usize], self.relocations.len() as u32);
        self.relocations.extend(rows.as_flattened());
        (atom.section, atom.relocations) = (self.sections.len() as u32, first..self.relocations.len() as u32);
        self.sections.push(Section { address, symbol_flags, atoms: descriptor..descriptor + 1, ..constants(bytes) });
    }

    fn add_referent(&mut self, section: Section<'a>, relocations: &[Relocation]) -> Referent {
        let atom = self.add_section(section, relocations);
        self.atom_referent(atom.index)
    }
}

fn constants(bytes: &[u8]) -> Section<'_> {
    Section::new(b"__DATA", b"__const", macho::S_REGULAR.into(), Align::of(8), bytes)
}

fn pointer(offset: u32, referent: Referent, addend: i64) -> Relocation {
    Relocation { addend, offset, referent, kind: Kind::Pointer }
}

/// Relocations that store `value`: the distance from a referent to itself, plus an addend. An atom's bytes are
/// borrowed, so the number cannot be written into them.
fn number(offset: u32, referent: Referent, value: i64) -> [Relocation; 2] {
    [(Kind::Minus, 0), (Kind::Difference64, value)].map(|(kind, addend)| Relocation { addend, offset, referent, kind })
}
