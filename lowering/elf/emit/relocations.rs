//! ELF's numbers for neutral relocations.

use foldhash::HashMap;
use object::elf::{self, FileFlags, RelocationType};
use object::write::elf::Rel;

use super::kinds;
use super::symbols::Symbols;
use crate::lowering::elf::read::attributes::riscv_abi;
use crate::lowering::neutral::kinds::{Row, to_native};
use crate::lowering::neutral::{clear_field, unsupported};
use crate::model::error::{Error, Result};
use crate::model::object::Object;
use crate::model::object::instruction::{instruction, riscv};
use crate::model::object::register::Machine;
use crate::model::object::reloc::{Reloc, Relocation};
use crate::model::object::section::{Difference, Width};
use crate::model::object::symbol::{Section, SymbolKind};
use crate::model::target::{Arch, System, Target};

pub struct Numbering {
    pub machine: elf::Machine,
    pub flags: FileFlags,
    pub word: u8,
    /// The 32-bit and the 64-bit absolute relocation types.
    absolute: [RelocationType; 2],
    pub distance: RelocationType,
    /// For debuggers: a thread-local's offset in its block, with the addend that cancels any bias.
    pub dtpoff: (RelocationType, u64),
    rows: &'static [Row<RelocationType>],
}

impl Numbering {
    /// If `abi` is `None`, RISC-V gets the system's default ABI.
    pub fn of(target: Target, abi: Option<&str>) -> Result<Self> {
        let (word, none) = (Machine::of(target.arch).word, FileFlags(0));
        let (machine, absolute, distance, dtpoff) = match target.arch {
            Arch::X86_64 => {
                let absolute = [elf::R_X86_64_32, elf::R_X86_64_64];
                (elf::EM_X86_64, absolute, elf::R_X86_64_PC32, (elf::R_X86_64_DTPOFF64, 0))
            }
            Arch::Aarch64 => {
                let absolute = [elf::R_AARCH64_ABS32, elf::R_AARCH64_ABS64];
                (elf::EM_AARCH64, absolute, elf::R_AARCH64_PREL32, (elf::R_AARCH64_TLS_DTPREL, 0))
            }
            Arch::Riscv64 | Arch::Riscv32 => {
                let dtpoff = if word == 8 { elf::R_RISCV_TLS_DTPREL64 } else { elf::R_RISCV_TLS_DTPREL32 };
                (elf::EM_RISCV, [elf::R_RISCV_32, elf::R_RISCV_64], elf::R_RISCV_32_PCREL, (dtpoff, 0x800))
            }
            arch @ (Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv) => {
                return Err(Error::usage(format!("ELF has no architecture {arch}")));
            }
        };
        let flags = match (abi.and_then(|abi| riscv_abi::flags(target.arch, abi)), target.system) {
            _ if machine != elf::EM_RISCV => none,
            (stated, System::Linux) => stated.unwrap_or(elf::EF_RISCV_FLOAT_ABI_DOUBLE) | elf::EF_RISCV_RVC,
            (stated, _) => stated.unwrap_or(none),
        };
        Ok(Self { machine, flags, word, absolute, distance, dtpoff, rows: kinds::rows(target.arch) })
    }

    pub fn absolute(&self, size: u8) -> RelocationType {
        self.absolute[usize::from(size == 8)]
    }

    /// Whether the relocation is on a RISC-V `auipc`, which the matching low-part relocations name by a label.
    pub fn is_anchor(&self, kind: Reloc) -> bool {
        use Reloc::*;
        self.machine == elf::EM_RISCV
            && matches!(kind, Page | GotPage | TlsGeneralDynamic | TlsInitialExec | TlsDescriptor)
    }

    /// For a RISC-V low-part relocation, the kind of relocation on the `auipc` that it pairs with.
    fn anchor_of(&self, kind: Reloc, is_thread_local: bool) -> Option<Reloc> {
        use Reloc::*;
        match kind {
            _ if self.machine != elf::EM_RISCV => None,
            PageOffsetAdd if is_thread_local => Some(TlsGeneralDynamic),
            TlsGeneralDynamicAdd => Some(TlsGeneralDynamic),
            PageOffsetAdd | PageOffsetMemory => Some(Page),
            GotOffsetLoad => Some(GotPage),
            TlsInitialExecLoad => Some(TlsInitialExec),
            TlsDescriptorLoad | TlsDescriptorAdd | TlsDescriptorCall => Some(TlsDescriptor),
            _ => None,
        }
    }

    /// Appends the relocations of one section.
    pub fn translate(&self, object: &Object, index: usize, symbols: &Symbols, out: &mut Vec<Rel>) -> Result<()> {
        let section = &object.sections[index];
        // In the order of their labels.
        let anchors: Vec<_> = section.relocations.iter().filter(|each| self.is_anchor(each.kind)).collect();
        // The latest `auipc` by kind, symbol, addend and destination register (`None` for any register).
        let (mut latest, mut passed) = (HashMap::default(), 0);
        for relocation @ &Relocation { offset, mut kind, symbol, addend } in &section.relocations {
            let error =
                |problem: &str| object.error_at(index, offset, format!("the {} relocation {problem}", relocation.kind));
            let (code, mut anchor) = (&section.bytes[offset as usize..], None);
            if self.is_anchor(kind) {
                let to = instruction(code) >> 7 & 31;
                latest.extend([Some(to), None].map(|to| ((kind, symbol, addend, to), passed)));
                passed += 1;
            } else if kind == Reloc::Paired {
                let found = paired(object, index, relocation, &anchors).ok_or_else(|| error("names no `auipc`"))?;
                (anchor, kind) = (Some(found), completing(anchors[found].kind, code));
            } else if let Some(wanted) = self.anchor_of(kind, object.symbol(symbol).kind.is_thread_local()) {
                let latest = |from| latest.get(&(wanted, symbol, addend, from));
                let found = latest(Some(instruction(code) >> 15 & 31)).or_else(|| latest(None));
                let absent = || error(&format!("follows no {wanted} of the same symbol and addend"));
                anchor = Some(*found.ok_or_else(absent)?);
            }
            let r_type = to_native(self.rows, kind, code).ok_or_else(|| unsupported(error("has no form in ELF")))?;
            let (r_sym, r_addend) = match anchor {
                Some(anchor) => (symbols.first_label(index) + anchor as u32, 0),
                None => referent(object, index, symbols, relocation),
            };
            out.push(Rel { r_offset: offset.into(), r_sym, r_type, r_addend });
        }
        if !section.traits().differences.is_empty() {
            out.extend(section.traits().differences.iter().flat_map(|each| riscv_pair(object, symbols, each)));
            out.sort_by_key(|each| each.r_offset);
        }
        Ok(())
    }
}

/// ELF's symbol and addend for a relocation in the section `index`.
#[inline]
fn referent(object: &Object, index: usize, symbols: &Symbols, relocation: &Relocation) -> (u32, i64) {
    let (&Relocation { kind, symbol, addend, .. }, target) = (relocation, object.symbol(relocation.symbol));
    // A jump table's entries lead into this object's own code, as its calls do.
    let is_jump =
        kind.is_branch() || matches!(kind, Reloc::Rel32 | Reloc::Rel64) && target.kind == SymbolKind::Function;
    let (r_sym, start) = match target.place {
        // Nothing that replaces a function has its inner labels.
        Some(place) if is_jump && addend != 0 && place.section == index && !target.indirect => {
            (Symbols::section(index), place.offset as i64)
        }
        _ if is_jump => symbols.callee(object, symbol),
        _ => (symbols.used(symbol), 0),
    };
    (r_sym, start.wrapping_add(addend).wrapping_add(kinds::bias(object.arch(), kind)))
}

/// The index among `anchors` of the `auipc` that a `Paired` relocation in the section `index` names.
fn paired(object: &Object, index: usize, relocation: &Relocation, anchors: &[&Relocation]) -> Option<usize> {
    let place = object.symbol(relocation.symbol).place.filter(|place| place.section == index)?;
    let offset = place.offset.checked_add_signed(relocation.addend)?;
    anchors.binary_search_by_key(&offset, |anchor| anchor.offset.into()).ok()
}

/// The kind whose type a `Paired` relocation has, given that of its `auipc`.
fn completing(anchor: Reloc, code: &[u8]) -> Reloc {
    match instruction(code) {
        _ if anchor != Reloc::TlsDescriptor => Reloc::Paired,
        found if riscv::LOAD.matches(found) => Reloc::TlsDescriptorLoad,
        found if riscv::JALR.matches(found) => Reloc::TlsDescriptorCall,
        _ => Reloc::TlsDescriptorAdd,
    }
}

fn riscv_pair(object: &Object, symbols: &Symbols, difference: &Difference) -> [Rel; 2] {
    let Difference { offset, width, to, from, addend } = *difference;
    let (add, subtract) = match width {
        Width::Bits8 => (elf::R_RISCV_ADD8, elf::R_RISCV_SUB8),
        Width::Bits16 => (elf::R_RISCV_ADD16, elf::R_RISCV_SUB16),
        Width::Bits32 => (elf::R_RISCV_ADD32, elf::R_RISCV_SUB32),
        Width::Bits64 => (elf::R_RISCV_ADD64, elf::R_RISCV_SUB64),
        Width::Uleb128 => (elf::R_RISCV_SET_ULEB128, elf::R_RISCV_SUB_ULEB128),
    };
    let ((target, start), (origin, at)) = (symbols.callee(object, to), symbols.definition(object, from));
    let r_offset = offset.into();
    [
        Rel { r_offset, r_sym: target, r_type: add, r_addend: start.wrapping_add(addend) },
        Rel { r_offset, r_sym: origin, r_type: subtract, r_addend: at as i64 },
    ]
}

/// Zeroes the fields that a linker adds to, or only sets bits in. `bytes` is the section's copy in the file.
#[inline]
pub fn clear_fields(section: &Section, arch: Arch, bytes: &mut [u8]) {
    if arch == Arch::Aarch64 {
        let in_code = section.relocations.iter().filter(|each| !each.kind.is_data());
        in_code.for_each(|each| clear_field(&mut bytes[each.offset as usize..]));
    }
    for difference in section.traits().differences.iter().filter(|each| each.width != Width::Uleb128) {
        bytes[difference.offset as usize..][..difference.size(&section.bytes).unwrap_or(0).into()].fill(0);
    }
}
