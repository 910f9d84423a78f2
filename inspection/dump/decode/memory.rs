//! A file's sections at their addresses. An object has no addresses, so its sections are laid end to end and relocated.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use object::read::{Object, ObjectSection, ObjectSymbol};
use object::{
    Architecture, BinaryFormat, ObjectKind, Relocation, RelocationFlags, RelocationKind, RelocationTarget,
    SectionIndex, SectionKind, SymbolIndex, elf, wasm,
};

use crate::inspection::dump::model::Reading;
use crate::inspection::stored::Stored;
use crate::model::names::text;

pub struct Memory<'a> {
    pub file: object::File<'a>,
    pub sections: Vec<Section<'a>>,
    /// For an object: the address assigned to each section, to add to its symbols' values.
    shifts: HashMap<SectionIndex, u64>,
    /// The sections that are loaded, by address.
    loaded: BTreeMap<u64, usize>,
}

pub struct Section<'a> {
    index: SectionIndex,
    pub name: Cow<'a, str>,
    pub address: u64,
    /// The raw contents, not decompressed or relocated.
    bytes: &'a [u8],
    is_code: bool,
}

/// What a relocation does to its field.
#[derive(Clone, Copy)]
enum Effect {
    Set,
    Add,
    Subtract,
    Distance,
}

impl Section<'_> {
    /// Whether this is the section that ELF or COFF calls `name`, in any spelling, such as
    /// `__debug_info` or `.zdebug_info`.
    fn is(&self, name: &str) -> bool {
        let (own, name) = (self.name.split('$').next().unwrap_or_default(), name.trim_start_matches('.'));
        let stem = own.trim_start_matches(['.', '_']);
        let stem = if stem.starts_with("zdebug") { &stem[1..] } else { stem };
        // Mach-O cuts a name at 16 bytes.
        stem == name || own.starts_with("__") && own.len() == 16 && name.starts_with(stem)
    }
}

impl<'a> Memory<'a> {
    pub fn new(bytes: &'a [u8]) -> object::Result<Self> {
        let file = object::File::parse(bytes)?;
        let format = file.format();
        let is_unplaced =
            file.kind() == ObjectKind::Relocatable && matches!(format, BinaryFormat::Elf | BinaryFormat::Coff);
        let (mut sections, mut shifts, mut loaded, mut next) = (Vec::new(), HashMap::new(), BTreeMap::new(), 16);
        for section in file.sections() {
            let (index, name, bytes) = (section.index(), text(section.name_bytes()?), section.data()?);
            let (is_code, mut address) = (section.kind() == SectionKind::Text, section.address());
            let is_debug = name.contains("debug_") && !is_code;
            if is_unplaced && !is_debug {
                shifts.insert(index, next);
                address = address.wrapping_add(next);
                next = (next + bytes.len() as u64 + 1).next_multiple_of(16);
            }
            if !bytes.is_empty() && (is_code || address != 0 && format != BinaryFormat::Wasm) && !is_debug {
                loaded.insert(address, sections.len());
            }
            sections.push(Section { index, name, address, bytes, is_code });
        }
        Ok(Self { file, sections, shifts, loaded })
    }

    /// The sections that have this name in ELF or COFF, or its form in another format.
    pub fn named(&self, name: &str) -> impl DoubleEndedIterator<Item = &Section<'a>> {
        self.sections.iter().filter(move |section| section.is(name))
    }

    /// The section that holds an address, and the offset in it.
    fn find(&self, address: u64) -> Option<(&Section<'a>, usize)> {
        let section = &self.sections[*self.loaded.range(..=address).next_back()?.1];
        Some((section, usize::try_from(address - section.address).ok().filter(|&offset| offset < section.bytes.len())?))
    }

    /// From an address to the end of its section, not relocated.
    pub fn at(&self, address: u64) -> &'a [u8] {
        self.find(address).map_or(&[], |(section, offset)| &section.bytes[offset..])
    }

    /// Whether `address` lies in code, which tombstones of dropped code do not. WebAssembly's tombstone may be 0:
    /// that is inside the code section, but holds the function count and no code.
    pub fn is_code(&self, address: u64) -> bool {
        (address != 0 || self.file.format() != BinaryFormat::Wasm)
            && self.find(address).is_some_and(|found| found.0.is_code)
    }

    /// Names code that has no symbol.
    pub fn describe(&self, address: u64) -> String {
        match self.find(address) {
            Some((section, offset)) if self.shifts.contains_key(&section.index) => {
                format!("{}+{offset:#x}", section.name)
            }
            _ => format!("{address:#x}"),
        }
    }

    pub fn address_of(&self, symbol: &object::Symbol<'a, '_>) -> u64 {
        let shift = symbol.section_index().and_then(|index| self.shifts.get(&index));
        symbol.address().wrapping_add(shift.map_or(0, |shift| *shift))
    }

    /// A section's contents: decompressed and, if the file is an object, relocated.
    pub fn contents(&self, section: &Section<'a>) -> Reading<Cow<'a, [u8]>> {
        let fault = |error: &dyn std::fmt::Display| format!("{}: {error}", section.name.escape_debug());
        let native = self.file.section_by_index(section.index).map_err(|error| fault(&error))?;
        let stored = Stored::of(&native).map_err(|error| fault(&error))?;
        let mut bytes = stored.contents().map_err(|problem| fault(&problem.after("it ").into_text()))?;
        if self.file.kind() != ObjectKind::Relocatable {
            return Ok(bytes);
        }
        for (offset, relocation) in native.relocations() {
            let done = self.relocate(bytes.to_mut(), section.address, offset, &relocation);
            done.ok_or_else(|| fault(&format!("the relocation at {offset:#x} is out of bounds")))?;
        }
        Ok(bytes)
    }

    fn relocate(&self, bytes: &mut [u8], start: u64, offset: u64, relocation: &Relocation) -> Option<()> {
        // Where a Mach-O relocation refers to a section, not a symbol, the field holds its value already.
        let (RelocationTarget::Symbol(symbol), Some((effect, bits))) = (relocation.target(), self.effect(relocation))
        else {
            return Some(());
        };
        let address = |index: SymbolIndex| Some(self.address_of(&self.file.symbol_by_index(index).ok()?));
        let field = bytes.get_mut(usize::try_from(offset).ok()?..)?.get_mut(..usize::from(bits).div_ceil(8))?;
        let old = field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let value = address(symbol)?.wrapping_sub(relocation.subtractor().map_or(Some(0), address)?);
        let value = value.wrapping_add_signed(relocation.addend());
        let value = value.wrapping_add(if relocation.has_implicit_addend() { old } else { 0 });
        let new = match effect {
            Effect::Set => value,
            Effect::Add => old.wrapping_add(value),
            Effect::Subtract => old.wrapping_sub(value),
            Effect::Distance => value.wrapping_sub(start.wrapping_add(offset)),
        };
        let mask = u64::MAX >> (64 - bits);
        field.iter_mut().zip((old & !mask | new & mask).to_le_bytes()).for_each(|(to, from)| *to = from);
        Some(())
    }

    /// What a relocation does, and its field's size in bits. Gives nothing for a kind that lines and frames do not depend on.
    fn effect(&self, relocation: &Relocation) -> Option<(Effect, u8)> {
        use {Effect::*, RelocationKind as Kind};
        let is_riscv = matches!(self.file.architecture(), Architecture::Riscv32 | Architecture::Riscv64);
        // Consecutive RISC-V types for 8, 16, 32 and perhaps 64 bits: the first type, its effect,
        // and how many there are.
        let runs = [(elf::R_RISCV_ADD8, Add, 4), (elf::R_RISCV_SUB8, Subtract, 4), (elf::R_RISCV_SET8, Set, 3)];
        match (relocation.kind(), relocation.size(), relocation.flags()) {
            (Kind::Absolute | Kind::ImageOffset | Kind::SectionOffset, bits @ 1..=64, _) => Some((Set, bits)),
            (Kind::Relative, bits @ 1..=64, _) => Some((Distance, bits)),
            (.., RelocationFlags::Wasm { r_type: wasm::R_WASM_FUNCTION_OFFSET_I32 }) => Some((Set, 32)),
            (.., RelocationFlags::Wasm { r_type: wasm::R_WASM_SECTION_OFFSET_I32 }) => Some((Set, 32)),
            (.., RelocationFlags::Elf { r_type }) if is_riscv => match r_type {
                elf::R_RISCV_32_PCREL => Some((Distance, 32)),
                elf::R_RISCV_SET6 => Some((Set, 6)),
                elf::R_RISCV_SUB6 => Some((Subtract, 6)),
                _ => runs.iter().find_map(|&(first, effect, count)| {
                    Some((effect, 8 << r_type.0.checked_sub(first.0).filter(|n| *n < count)?))
                }),
            },
            _ => None,
        }
    }
}
