//! Turns Mach-O's relocations, whose addends lie in the code or in a second entry, into rows that stand alone.

use object::macho::{self, RelocationInfo};

use super::atoms::{Atom, Class, Section};
use super::object::Object;
use super::{Damage, LE};
use crate::lowering::macho::machine::Cpu;

/// What a relocation names: the index of one of the object's symbols, or the number of symbols plus an atom's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Referent([u8; 3]);

impl Referent {
    pub const LIMIT: usize = 1 << 24;

    #[inline]
    pub fn new(index: usize) -> Self {
        let [a, b, c, _] = (index as u32).to_le_bytes();
        Self([a, b, c])
    }

    #[inline]
    pub fn index(self) -> usize {
        let [a, b, c] = self.0;
        u32::from_le_bytes([a, b, c, 0]) as usize
    }
}

/// What a relocation computes, and in which field. `Tlv` kinds load the address of a thread-local's descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pointer,
    Absolute32,
    /// The symbol that the `Difference` after it subtracts: Mach-O's `SUBTRACTOR`.
    Minus,
    Difference32,
    Difference64,
    /// PC-relative, from the field's first byte. On x86-64 the addend allows for the rest of the instruction.
    Relative32,
    Relative64,
    /// From the referent to the field, as an FDE finds its CIE.
    Backward32,
    /// From the field to the referent's GOT entry.
    Got32,
    // x86-64's instructions.
    Call,
    GotLoad,
    TlvLoad,
    // arm64's instructions. A page and the offset in it are two halves of one address.
    Branch,
    Page,
    PageOffset,
    GotPage,
    GotPageOffset,
    TlvPage,
    TlvPageOffset,
}

impl Kind {
    #[inline]
    pub fn size(self) -> u32 {
        if matches!(self, Self::Pointer | Self::Difference64 | Self::Relative64) { 8 } else { 4 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub addend: i64,
    /// The offset of its field in its atom.
    pub offset: u32,
    pub referent: Referent,
    pub kind: Kind,
}

impl Relocation {
    #[inline]
    pub fn new(offset: u32, kind: Kind, referent: Referent, addend: i64) -> Self {
        Self { addend, offset, referent, kind }
    }
}

const MOV: u8 = 0x8b;

impl Object<'_> {
    pub(super) fn read_relocations(&mut self) -> Result<(), Damage> {
        let is_plain = |section: &&Section<'_>| section.class == Class::Plain;
        let mut all = Vec::with_capacity(self.sections.iter().filter(is_plain).map(|it| it.relocations.len()).sum());
        for index in 0..self.sections.len() {
            let (section, mut next) = (&self.sections[index], all.len());
            if !is_plain(&section) || section.relocations.is_empty() {
                continue;
            }
            self.decode(section, &mut all)?;
            for atom in section.atoms.clone() {
                let (first, &Atom { start, size, .. }) = (next, &self.atoms[atom as usize]);
                while let Some(row) = all.get_mut(next).filter(|row| row.offset < start + size) {
                    if row.offset + row.kind.size() > start + size {
                        return Err(self.damaged(section, row.offset, "a symbol divides a relocation's field"));
                    }
                    row.offset -= start;
                    next += 1;
                }
                self.atoms[atom as usize].relocations = first as u32..next as u32;
            }
        }
        self.relocations = all;
        Ok(())
    }

    #[inline]
    pub fn atom_referent(&self, atom: u32) -> Referent {
        Referent::new(self.syms.len() + atom as usize)
    }

    #[inline]
    pub fn relocations(&self, atom: &Atom) -> &[Relocation] {
        &self.relocations[atom.relocations.start as usize..atom.relocations.end as usize]
    }

    /// Appends a section's relocations, in order, with offsets from the section's start.
    pub fn decode(&self, section: &Section<'_>, out: &mut Vec<Relocation>) -> Result<(), Damage> {
        let (first, mut decoder) = (out.len(), Decoder { object: self, section, near: 0 });
        let mut entries = section.relocations.iter().map(|entry| entry.info(LE));
        while let Some(entry) = entries.next() {
            let decoded = match (self.cpu, entry.r_type) {
                (Cpu::X86_64, macho::X86_64_RELOC_SUBTRACTOR) | (Cpu::Arm64, macho::ARM64_RELOC_SUBTRACTOR) => {
                    decoder.difference(entry, entries.next()).map(|rows| out.extend(rows))
                }
                (Cpu::X86_64, _) => decoder.x86_64(entry).map(|row| out.push(row)),
                (Cpu::Arm64, macho::ARM64_RELOC_ADDEND) => {
                    let addend = (entry.r_symbolnum << 8) as i32 >> 8;
                    entries.next().and_then(|entry| decoder.arm64(entry, addend)).map(|row| out.push(row))
                }
                (Cpu::Arm64, _) => decoder.arm64(entry, 0).map(|row| out.push(row)),
            };
            let problem = || format!("a relocation of type {} is not valid", entry.r_type.0);
            decoded.ok_or_else(|| self.damaged(section, entry.r_address, &problem()))?;
        }
        // Assemblers list relocations in descending order of offset.
        let rows = &mut out[first..];
        rows.reverse();
        if !rows.is_sorted_by_key(|row| row.offset) {
            rows.sort_by_key(|row| row.offset);
        }
        Ok(())
    }
}

struct Decoder<'o, 'a> {
    object: &'o Object<'a>,
    section: &'o Section<'a>,
    /// The atom that the previous section-relative entry led to, as a hint for `locate_near`.
    near: u32,
}

impl Decoder<'_, '_> {
    /// `value` is an addend if the entry names a symbol, and an address if it names a section.
    #[inline]
    fn row(&mut self, entry: RelocationInfo, kind: Kind, value: i64) -> Option<Relocation> {
        let (object, number) = (self.object, entry.r_symbolnum as usize);
        let (referent, addend) = if entry.r_extern {
            (Some(number).filter(|&index| object.syms.get(index).is_some_and(|sym| !sym.n_type.is_stab()))?, value)
        } else {
            // The top byte of a pointer may be a tag.
            let tag = if kind == Kind::Pointer { value & (0xff << 56) } else { 0 };
            let tag = if tag >> 56 == -1 { 0 } else { tag };
            let (atom, offset) =
                object.locate_near(object.sections.get(number.checked_sub(1)?)?, (value ^ tag) as u64, self.near)?;
            self.near = atom;
            (object.syms.len() + atom as usize, offset.wrapping_add(tag))
        };
        Some(Relocation { addend, offset: entry.r_address, referent: Referent::new(referent), kind })
    }

    /// A `SUBTRACTOR` and the `UNSIGNED` after it. The rows come last first, since `decode` reverses all.
    fn difference(&mut self, minus: RelocationInfo, plus: Option<RelocationInfo>) -> Option<[Relocation; 2]> {
        let plus =
            plus.filter(|it| it.r_type.0 == 0 && (it.r_address, it.r_length) == (minus.r_address, minus.r_length))?;
        let kind = if plus.r_length == 3 { Kind::Difference64 } else { Kind::Difference32 };
        let mut value = field(self.section, plus)?;
        // If the `SUBTRACTOR` names a section, the field holds only the distance, and the base is unknown. The field's
        // own address serves as the base, which is right if both lie in one atom.
        let place = self.section.address.wrapping_add(minus.r_address.into()) as i64;
        if !minus.r_extern {
            value = value.wrapping_add(place);
        }
        Some([self.row(plus, kind, value)?, self.row(minus, Kind::Minus, if minus.r_extern { 0 } else { place })?])
    }

    fn absolute(&mut self, entry: RelocationInfo) -> Option<Relocation> {
        let kind = if entry.r_length == 3 { Kind::Pointer } else { Kind::Absolute32 };
        if entry.r_pcrel { None } else { self.row(entry, kind, field(self.section, entry)?) }
    }

    #[inline]
    fn x86_64(&mut self, entry: RelocationInfo) -> Option<Relocation> {
        let is_load = || self.section.bytes.get((entry.r_address as usize).wrapping_sub(2)) == Some(&MOV);
        let (kind, immediate) = match entry.r_type {
            macho::X86_64_RELOC_UNSIGNED => return self.absolute(entry),
            macho::X86_64_RELOC_SIGNED => (Kind::Relative32, 0),
            macho::X86_64_RELOC_SIGNED_1 => (Kind::Relative32, 1),
            macho::X86_64_RELOC_SIGNED_2 => (Kind::Relative32, 2),
            macho::X86_64_RELOC_SIGNED_4 => (Kind::Relative32, 4),
            macho::X86_64_RELOC_BRANCH => (Kind::Call, 0),
            _ if !entry.r_extern => return None,
            macho::X86_64_RELOC_GOT_LOAD if is_load() => (Kind::GotLoad, 0),
            macho::X86_64_RELOC_GOT_LOAD | macho::X86_64_RELOC_GOT => (Kind::Got32, 0),
            macho::X86_64_RELOC_TLV if is_load() => (Kind::TlvLoad, 0),
            _ => return None,
        };
        let value = if entry.r_pcrel && entry.r_length == 2 { field(self.section, entry)? } else { return None };
        let end =
            if entry.r_extern { 0 } else { self.section.address.wrapping_add(entry.r_address.into()).wrapping_add(4) };
        let row = self.row(entry, kind, (value + immediate).wrapping_add(end as i64))?;
        Some(Relocation { addend: row.addend.wrapping_sub(4 + immediate), ..row })
    }

    #[inline]
    fn arm64(&mut self, entry: RelocationInfo, addend: i32) -> Option<Relocation> {
        let is_load = || field(self.section, entry).is_some_and(|instruction| instruction as u32 >> 22 == 0x3e5);
        let kind = match entry.r_type {
            macho::ARM64_RELOC_UNSIGNED => return self.absolute(entry),
            macho::ARM64_RELOC_BRANCH26 => Kind::Branch,
            macho::ARM64_RELOC_PAGE21 => Kind::Page,
            macho::ARM64_RELOC_PAGEOFF12 => Kind::PageOffset,
            _ if addend != 0 => return None,
            macho::ARM64_RELOC_GOT_LOAD_PAGE21 => Kind::GotPage,
            macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12 if is_load() => Kind::GotPageOffset,
            macho::ARM64_RELOC_TLVP_LOAD_PAGE21 => Kind::TlvPage,
            macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12 if is_load() => Kind::TlvPageOffset,
            macho::ARM64_RELOC_POINTER_TO_GOT if entry.r_pcrel => Kind::Got32,
            _ => return None,
        };
        let fits =
            entry.r_extern && entry.r_length == 2 && u64::from(entry.r_address) + 4 <= self.section.bytes.len() as u64;
        if fits { self.row(entry, kind, addend.into()) } else { None }
    }
}

#[inline]
fn field(section: &Section<'_>, entry: RelocationInfo) -> Option<i64> {
    let rest = section.bytes.get(entry.r_address as usize..)?;
    match entry.r_length {
        2 => rest.first_chunk().map(|&bytes| i32::from_le_bytes(bytes).into()),
        3 => rest.first_chunk().map(|&bytes| i64::from_le_bytes(bytes)),
        _ => None,
    }
}
