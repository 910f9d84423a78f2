//! Mach-O's relocations, whose addends lie in the field or in a second entry, and its descriptors of thread-locals.

use foldhash::HashMap;
use object::LittleEndian as LE;
use object::macho::{self, RelocationInfo};

use super::macho_sections::Divided;
use super::shared::{misplaced, unstatable};
use crate::inspection::lift::faults::damaged;
use crate::inspection::lift::input::{Form, Home, Input, Relocation, Role, Symbol};
use crate::lowering::macho::emit::kinds;
use crate::lowering::macho::machine::Cpu;
use crate::model::error::Result;
use crate::model::field::{Around, Field};
use crate::model::object::reloc::Reloc;
use crate::model::object::section::Width;
use crate::model::object::symbol::{SectionKind, SymbolKind};

/// Where a descriptor holds the address of its variable's first value.
const VALUE_OFFSET: u64 = 16;

/// `count` is the number of symbols in the file's table.
pub fn read<'a>(input: &mut Input<'a>, cpu: Cpu, sections: &[Divided<'a>], count: usize) -> Result<()> {
    let first_label = input.symbols.len();
    input.symbols.extend((0..input.sections.len()).map(|section| Symbol::label("", Home::At { section, offset: 0 })));
    let mut decoder = Decoder { cpu, sections, count, first_label, values: HashMap::default() };
    for section in sections.iter().filter(|section| section.holds_descriptors) {
        for each in decoder.decode(input, section)? {
            if let Home::At { section: atom, offset } = input.symbols[each.symbol].home
                && input.sections[atom].kind.is_thread_local()
            {
                let descriptor = (section.address() + u64::from(each.offset)).wrapping_sub(VALUE_OFFSET);
                decoder.values.insert(descriptor, (atom, offset.wrapping_add_signed(each.addend)));
            }
        }
    }
    decoder.move_thread_locals(input)?;
    for section in sections.iter().filter(|section| section.whole.role != Role::Dropped) {
        for each in decoder.decode(input, section)? {
            let (atom, offset) = section.locate(input, section.address() + u64::from(each.offset));
            input.sections[atom].relocations.push(Relocation { offset: offset as u32, ..each });
            keep_aligned(input, sections, &each);
        }
    }
    Ok(())
}

/// An atom is aligned as its start was. Where code refers to a better aligned constant inside it, it gets a skew.
fn keep_aligned(input: &mut Input<'_>, sections: &[Divided<'_>], each: &Relocation) {
    let Home::At { section: index, offset } = input.symbols[each.symbol].home else { return };
    let (atom, inner) = (&mut input.sections[index], offset.wrapping_add_signed(each.addend));
    let Some(whole) = sections.get(sections.partition_point(|it| it.atoms.end <= index)) else { return };
    let start = atom.address.unwrap_or(0) - whole.address();
    let needed = 1 << (start.wrapping_add(inner) | whole.whole.align).trailing_zeros();
    let is_anonymous = input.symbols[each.symbol].is_label || atom.kind == SectionKind::Rodata;
    if is_anonymous
        && atom.kind != SectionKind::Code
        && atom.own_name.is_none()
        && inner < atom.size
        && needed > atom.align
        && needed <= 64
    {
        (atom.align, atom.skew) = (needed, start % needed);
    }
}

struct Decoder<'d, 'a> {
    cpu: Cpu,
    sections: &'d [Divided<'a>],
    count: usize,
    /// The symbol that stands for the first atom. The others follow it.
    first_label: usize,
    /// By a descriptor's address: the atom and the offset of its variable's first value.
    values: HashMap<u64, (usize, u64)>,
}

impl Decoder<'_, '_> {
    /// A thread-local's symbol names its descriptor, and in a neutral object its first value.
    fn move_thread_locals(&self, input: &mut Input<'_>) -> Result<()> {
        let descriptors: Vec<_> =
            self.sections.iter().filter(|it| it.holds_descriptors).map(|it| it.atoms.start).collect();
        for index in 0..self.count {
            let (address, symbol) = (input.address_of(index), &mut input.symbols[index]);
            if symbol.section().is_some_and(|section| descriptors.contains(&section)) {
                match self.values.get(&address) {
                    Some(&(section, offset)) => {
                        (symbol.home, symbol.kind) = (Home::At { section, offset }, Some(SymbolKind::ThreadLocal))
                    }
                    None if symbol.is_label => {}
                    None => return Err(damaged(format_args!("the thread-local {} has no first value", symbol.name))),
                }
            }
        }
        Ok(())
    }

    /// A section's relocations in rising order, with offsets from its start.
    fn decode(&self, input: &Input<'_>, section: &Divided<'_>) -> Result<Vec<Relocation>> {
        let mut entries = section.relocations.iter().map(|entry| entry.info(LE));
        let mut rows = Vec::with_capacity(section.relocations.len());
        while let Some(entry) = entries.next() {
            let wrong = || misplaced(&section.whole, entry.r_address.into());
            rows.push(match (self.cpu, entry.r_type) {
                (Cpu::X86_64, macho::X86_64_RELOC_SUBTRACTOR) | (Cpu::Arm64, macho::ARM64_RELOC_SUBTRACTOR) => {
                    entries.next().and_then(|to| self.difference(input, section, entry, to)).ok_or_else(wrong)?
                }
                (Cpu::Arm64, macho::ARM64_RELOC_ADDEND) => {
                    let addend = (entry.r_symbolnum << 8) as i32 >> 8;
                    self.plain(input, section, entries.next().ok_or_else(wrong)?, addend.into())?
                }
                _ => self.plain(input, section, entry, 0)?,
            });
        }
        rows.sort_by_key(|row| row.offset);
        Ok(rows)
    }

    fn plain(
        &self,
        input: &Input<'_>,
        section: &Divided<'_>,
        entry: RelocationInfo,
        stated: i64,
    ) -> Result<Relocation> {
        let (whole, at) = (&section.whole, u64::from(entry.r_address));
        let held = held(section, entry).ok_or_else(|| misplaced(whole, at))?;
        let code = Around::new(&whole.bytes, at).filter(|_| whole.kind == SectionKind::Code);
        let found = kinds::neutral(self.cpu, entry.r_type, entry.r_length, entry.r_pcrel, code);
        let (kind, bias) = found.ok_or_else(|| unstatable(whole, at, format_args!("of type {}", entry.r_type.0)))?;
        let value = if self.cpu == Cpu::X86_64 || entry.r_type.0 == 0 { held } else { stated };
        // An immediate after the field is no part of the address, which picks the atom.
        let immediate = match (self.cpu, entry.r_type) {
            (Cpu::X86_64, macho::X86_64_RELOC_SIGNED_1) => 1,
            (Cpu::X86_64, macho::X86_64_RELOC_SIGNED_2) => 2,
            (Cpu::X86_64, macho::X86_64_RELOC_SIGNED_4) => 4,
            _ => 0,
        };
        let end = if entry.r_pcrel && !entry.r_extern { (section.address() + at + 4) as i64 } else { 0 };
        // The top byte of a pointer may be a tag.
        let tag = if kind == Reloc::Abs64 && value >> 56 != -1 { value & (0xff << 56) } else { 0 };
        let found = self.referent(input, entry, (value ^ tag).wrapping_add(end + immediate));
        let (symbol, addend) = found.ok_or_else(|| misplaced(whole, at))?;
        let addend = addend.wrapping_add(tag).wrapping_add(bias - immediate);
        Ok(Relocation { offset: entry.r_address, form: Form::Plain(kind), symbol, addend })
    }

    /// A `SUBTRACTOR`, and the `UNSIGNED` after it.
    fn difference(
        &self,
        input: &Input<'_>,
        section: &Divided<'_>,
        from: RelocationInfo,
        to: RelocationInfo,
    ) -> Option<Relocation> {
        if to.r_type.0 != 0 || (to.r_address, to.r_length) != (from.r_address, from.r_length) {
            return None;
        }
        // If the `SUBTRACTOR` names a section, the field holds only the distance. Its own address serves as the base.
        let base = if from.r_extern { 0 } else { (section.address() + u64::from(from.r_address)) as i64 };
        let (symbol, addend) = self.referent(input, to, held(section, to)?.wrapping_add(base))?;
        let (from, from_addend) = self.referent(input, from, base)?;
        let width = *[Width::Bits8, Width::Bits16, Width::Bits32, Width::Bits64].get(usize::from(to.r_length))?;
        let addend = addend.wrapping_sub(from_addend);
        Some(Relocation { offset: to.r_address, form: Form::Difference(width, from), symbol, addend })
    }

    /// The symbol and the addend. `value` is an addend if the entry names a symbol, and an address if it names a section.
    fn referent(&self, input: &Input<'_>, entry: RelocationInfo, value: i64) -> Option<(usize, i64)> {
        let number = entry.r_symbolnum as usize;
        if entry.r_extern {
            return (number < self.count).then_some((number, value));
        }
        let section = self.sections.get(number.checked_sub(1)?)?;
        let (atom, offset) = match self.values.get(&(value as u64)) {
            Some(&(atom, offset)) if section.holds_descriptors => (atom, offset as i64),
            _ => section.locate(input, value as u64),
        };
        Some((self.first_label + atom, offset))
    }
}

/// The number that a relocation's field holds.
fn held(section: &Divided<'_>, entry: RelocationInfo) -> Option<i64> {
    Field::signed(1 << (entry.r_length & 3)).read(&section.whole.bytes, entry.r_address.into()).ok()
}
