//! ELF's symbols, groups and relocations. Sections and symbols keep their indexes.

use foldhash::HashSet;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Crel, FileHeader, SectionHeader as _, SectionTable, Sym as _, SymbolTable};
use object::{LittleEndian, LittleEndian as LE, SymbolIndex};

use super::shared::{self, forget_ordinary_names, misplaced, symbol_name, unstatable};
use super::{elf_sections, riscv};
use crate::inspection::lift::faults::{Omissions, damaged, refused};
use crate::inspection::lift::input::{Form, Group, Home, Input, Reach, Relocation, Role, Section, Symbol};
use crate::lowering::elf::emit::kinds;
use crate::model::error::Result;
use crate::model::export::Export;
use crate::model::field::Around;
use crate::model::object::reloc::Reloc;
use crate::model::object::section::Selection;
use crate::model::object::symbol::{Binding, SectionKind, SymbolKind};
use crate::model::target::{Arch, Format, Target};

/// `STO_AARCH64_VARIANT_PCS` and `STO_RISCV_VARIANT_CC`.
const VARIANT_CALLS: u8 = 0x80;
/// `SHN_X86_64_LCOMMON`.
const LARGE_COMMON: u16 = 0xff02;

pub fn read<'a>(bytes: &'a [u8], to: Option<Target>, omitted: &mut Omissions) -> Result<Input<'a>> {
    match bytes.get(4..6) {
        Some([1 | 2, 2]) => Err(shared::foreign("a big-endian machine")),
        Some([1, _]) => read_class::<FileHeader32<LittleEndian>>(bytes, to, omitted),
        _ => read_class::<FileHeader64<LittleEndian>>(bytes, to, omitted),
    }
}

fn read_class<'a, Elf>(bytes: &'a [u8], to: Option<Target>, omitted: &mut Omissions) -> Result<Input<'a>>
where
    Elf: FileHeader<Endian = LittleEndian>,
{
    let header = Elf::parse(bytes).map_err(damaged)?;
    if header.e_type(LE) != elf::ET_REL {
        return Err(shared::not_relocatable());
    }
    let arch = match (header.e_machine(LE), header.is_type_64()) {
        (elf::EM_X86_64, true) => Arch::X86_64,
        (elf::EM_AARCH64, true) => Arch::Aarch64,
        (elf::EM_RISCV, true) => Arch::Riscv64,
        (elf::EM_RISCV, false) => Arch::Riscv32,
        (machine, is_wide) => {
            return Err(shared::foreign(format_args!("{}-bit {machine:?}", if is_wide { 64 } else { 32 })));
        }
    };
    let sections = header.sections(LE, bytes).map_err(damaged)?;
    let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(damaged)?;
    let mut input = Input::new(Format::Elf, to.map(|to| to.formats()[0]), arch);
    for header in sections.iter() {
        let name = shared::section_name(sections.section_name(LE, header).map_err(damaged)?)?;
        let section = elf_sections::read::<Elf>(&mut input, name, header, bytes, to, omitted)?;
        input.sections.push(section);
    }
    let mut reader = Reader { input, bytes, sections, symbols };
    for (index, sym) in reader.symbols.enumerate() {
        let symbol = reader.symbol(index, sym)?;
        reader.input.symbols.push(symbol);
    }
    reader.groups()?;
    let (mut rows, mut input) = (reader.relocations()?, reader.input);
    if matches!(arch, Arch::Riscv64 | Arch::Riscv32) {
        riscv::note_abi(arch, header.e_flags(LE), omitted);
        riscv::settle(&mut input, &mut rows)?;
    }
    for (section, rows) in input.sections.iter_mut().zip(rows) {
        rows.iter().try_for_each(|row| translate(arch, section, row, omitted))?;
    }
    forget_ordinary_names(&mut input, elf_sections::ORDINARY);
    export_versions(&mut input);
    Ok(input)
}

/// A definition named `f@@V` or `f@V` is an export of `f` with that version. The first is also what `f` means in a link.
fn export_versions(input: &mut Input<'_>) {
    let is_definition = |symbol: &Symbol<'_>| symbol.binding != Binding::Local && symbol.home != Home::Undefined;
    if !input.symbols.iter().any(|symbol| is_definition(symbol) && symbol.name.contains('@')) {
        return;
    }
    let defined: HashSet<_> =
        input.symbols.iter().filter(|it| is_definition(it)).map(|it| it.name.to_string()).collect();
    let mut renamed = Vec::new();
    for symbol in input.symbols.iter_mut().filter(|symbol| is_definition(symbol)) {
        let whole = symbol.name.to_string();
        let Some((name, version)) = whole.split_once('@') else { continue };
        let default = version.strip_prefix('@');
        if default.is_some() && !defined.contains(name) {
            // The symbol table keeps the whole name too, as it does when the object itself is linked.
            renamed.push(Symbol { binding: Binding::Local, ..symbol.clone() });
            symbol.name = name.to_owned().into();
        }
        if symbol.is_exported() {
            let export = Export::new(name).symbol(&*symbol.name);
            input.exports.push(if let Some(version) = default {
                export.since(version)
            } else {
                export.compat(version)
            });
            symbol.reach = if symbol.name == name { symbol.reach } else { Reach::Unstated };
        }
    }
    input.symbols.extend(renamed.into_iter().filter(|symbol| !symbol.is_common));
}

struct Reader<'a, Elf: FileHeader> {
    input: Input<'a>,
    bytes: &'a [u8],
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
}

impl<'a, Elf: FileHeader<Endian = LittleEndian>> Reader<'a, Elf> {
    fn symbol(&mut self, index: SymbolIndex, sym: &'a Elf::Sym) -> Result<Symbol<'a>> {
        let binding = match sym.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_WEAK | elf::STB_GNU_UNIQUE => Binding::Weak,
            _ => Binding::Global,
        };
        let name = symbol_name(self.symbols.symbol_name(LE, sym).map_err(damaged)?, binding)?;
        let (value, size): (u64, u64) = (sym.st_value(LE).into(), sym.st_size(LE).into());
        let kind = match sym.st_type() {
            elf::STT_FUNC | elf::STT_GNU_IFUNC => Some(SymbolKind::Function),
            elf::STT_OBJECT | elf::STT_COMMON => Some(SymbolKind::Data),
            elf::STT_TLS => Some(SymbolKind::ThreadLocal),
            _ => None,
        };
        let is_common = sym.st_shndx(LE) == elf::SHN_COMMON || sym.st_shndx(LE).0 == LARGE_COMMON;
        let home = match self.symbols.symbol_section(LE, sym, index).map_err(damaged)? {
            Some(section) if section.0 < self.sections.len() => Home::At { section: section.0, offset: value },
            _ if name == "__gnu_lto_slim" => return Err(shared::only_lto()),
            _ if sym.st_type() == elf::STT_FILE => Home::Nowhere,
            _ if is_common && kind == Some(SymbolKind::ThreadLocal) => {
                return Err(refused(format_args!("the thread-local {name} is common, which cannot be stated")));
            }
            _ if is_common => self.input.add_common(SectionKind::Zeroed, size, value.max(1)),
            _ if sym.st_shndx(LE) == elf::SHN_ABS => Home::Absolute(value),
            _ if index.0 == 0 => Home::Absolute(0),
            _ if sym.st_shndx(LE) == elf::SHN_UNDEF => Home::Undefined,
            _ => return Err(damaged(format_args!("the symbol {name} is in no section"))),
        };
        if sym.st_type() == elf::STT_SECTION {
            return Ok(Symbol::label("", home));
        }
        let reach = match sym.st_visibility() {
            elf::STV_DEFAULT => Reach::Exported,
            elf::STV_PROTECTED if home != Home::Undefined => Reach::Protected,
            _ => Reach::Hidden,
        };
        if sym.st_other().0 & VARIANT_CALLS != 0 && binding != Binding::Local && reach != Reach::Hidden {
            return Err(refused(format_args!("{name} has a variant calling convention, which cannot be stated")));
        }
        let is_mapping = self.input.arch != Arch::X86_64 && (name.starts_with("$x") || name.starts_with("$d"));
        let is_label = match binding {
            Binding::Local => {
                name.is_empty() || name.starts_with(".L") || is_mapping || !matches!(home, Home::At { .. })
            }
            _ => name == "_GLOBAL_OFFSET_TABLE_" && home == Home::Undefined,
        };
        let size = (size != 0 || kind == Some(SymbolKind::Data)).then_some(size);
        let is_indirect = sym.st_type() == elf::STT_GNU_IFUNC && home != Home::Undefined;
        Ok(Symbol { size, kind, reach, is_indirect, is_common, is_label, ..Symbol::new(name, home, binding) })
    }

    fn groups(&mut self) -> Result<()> {
        let Input { sections, symbols, groups, .. } = &mut self.input;
        for (index, header) in self.sections.enumerate() {
            if sections[index.0].name.starts_with(".gnu.linkonce.") {
                sections[index.0].group = Some(groups.len());
                groups.push(Group { signature: sections[index.0].name.into(), selection: Selection::Any });
            }
            let Some((flags, members)) = header.group(LE, self.bytes).map_err(damaged)? else { continue };
            if !flags.contains(elf::GRP_COMDAT) {
                continue;
            }
            let signature = match symbols.get(header.sh_info(LE) as usize) {
                Some(Symbol { name, home: Home::At { section, .. }, .. }) if name.is_empty() => {
                    sections[*section].name.into()
                }
                Some(symbol) => symbol.name.clone(),
                None => return Err(damaged("a group has no signature")),
            };
            for member in members {
                let member = sections.get_mut(member.get(LE) as usize);
                member.ok_or_else(|| damaged("a group lists a section that is not there"))?.group = Some(groups.len());
            }
            groups.push(Group { signature, selection: Selection::Any });
        }
        // An `SHF_LINK_ORDER` section goes with its target, even if the compiler left it out of the group.
        for (index, header) in self.sections.enumerate().filter(|(_, it)| it.sh_flags(LE).contains(elf::SHF_LINK_ORDER))
        {
            let group = sections.get(header.sh_link(LE) as usize).and_then(|target| target.group);
            sections[index.0].group = sections[index.0].group.or(group);
        }
        Ok(())
    }

    /// Each section's relocations.
    fn relocations(&self) -> Result<Vec<Vec<Crel>>> {
        let mut all: Vec<Vec<Crel>> = self.input.sections.iter().map(|_| Vec::new()).collect();
        for header in
            self.sections.iter().filter(|it| matches!(it.sh_type(LE), elf::SHT_RELA | elf::SHT_CREL | elf::SHT_REL))
        {
            let index = header.sh_info(LE) as usize;
            let section = self.input.sections[..self.sections.len()].get(index);
            let section = section.ok_or_else(|| damaged("some relocations are for no section"))?;
            let rows = &mut all[index];
            if section.role == Role::Dropped {
                continue;
            } else if header.sh_type(LE) == elf::SHT_REL || !rows.is_empty() {
                return Err(damaged(format_args!("{} cannot take its relocations", section.name)));
            } else if let Some((relas, _)) = header.rela(LE, self.bytes).map_err(damaged)? {
                rows.extend(relas.iter().map(|rela| Crel::from_rela(rela, LE, false)));
            } else if let Some((compact, _)) = header.crel(LE, self.bytes).map_err(damaged)? {
                // CREL stores deltas, whose running sums wrap at the size of an address.
                let unused = if self.input.arch == Arch::Riscv32 { 32 } else { 0 };
                for row in compact {
                    let row = row.map_err(damaged)?;
                    let (r_offset, r_addend) = (row.r_offset << unused >> unused, row.r_addend << unused >> unused);
                    rows.push(Crel { r_offset, r_addend, ..row });
                }
            }
            let end = section.bytes.len().min(u32::MAX as usize) as u64;
            if let Some(row) = rows.iter().find(|it| it.r_offset > end || it.r_sym as usize >= self.input.symbols.len())
            {
                return Err(misplaced(section, row.r_offset));
            }
        }
        Ok(all)
    }
}

/// What RISC-V adds to a thread-local's offset in DWARF, since its relocation takes that much off.
const DTPREL_BIAS: i64 = 0x800;

fn translate(
    arch: Arch,
    section: &mut Section<'_>,
    &Crel { r_offset, r_sym, r_type, r_addend }: &Crel,
    omitted: &mut Omissions,
) -> Result<()> {
    let (is_debug, is_riscv) = (matches!(section.role, Role::Debug(_)), matches!(arch, Arch::Riscv64 | Arch::Riscv32));
    let unbiased = if r_addend >= DTPREL_BIAS { -DTPREL_BIAS } else { 0 };
    let code = Around::new(&section.bytes, r_offset).filter(|_| section.kind == SectionKind::Code);
    let found = match r_type {
        elf::RelocationType(0) => return Ok(()),
        elf::R_X86_64_DTPOFF32 if is_debug && arch == Arch::X86_64 => Some((Reloc::Abs32, 0)),
        elf::R_AARCH64_TLS_DTPREL if is_debug && arch == Arch::Aarch64 => Some((Reloc::Abs64, 0)),
        elf::R_RISCV_TLS_DTPREL64 if is_debug && is_riscv => Some((Reloc::Abs64, unbiased)),
        elf::R_RISCV_TLS_DTPREL32 if is_debug && is_riscv => Some((Reloc::Abs32, unbiased)),
        _ => kinds::neutral(arch, r_type, code),
    };
    let Some((kind, bias)) = found else {
        let name = match arch {
            Arch::X86_64 => elf::NAMES_R_X86_64.name(r_type),
            _ if is_riscv => elf::NAMES_R_RISCV.name(r_type),
            _ => elf::NAMES_R_AARCH64.name(r_type),
        };
        return match name {
            None => Err(misplaced(section, r_offset)),
            Some(name) if !is_debug => Err(unstatable(section, r_offset, name)),
            Some(name) => {
                omitted.debug(&format!("addresses in DWARF that {name} gives"), 1);
                Ok(())
            }
        };
    };
    let (offset, symbol, addend) = (r_offset as u32, r_sym as usize, r_addend.wrapping_add(bias));
    section.relocations.push(Relocation { offset, form: Form::Plain(kind), symbol, addend });
    Ok(())
}
