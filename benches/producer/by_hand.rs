//! The library as a compiler would make it without downhaul.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use gimli::write::{
    Address, AttributeValue, CallFrameInstruction as Rule, CommonInformationEntry, DwarfUnit, EndianVec, Expression,
    FrameDescriptionEntry, FrameTable, LineProgram, LineString, Range, RangeList, RelocateWriter, RelocationTarget,
    Sections,
};
use gimli::{LittleEndian, X86_64, constants as dw};
use object::write::{Object, Relocation, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{RelocationFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf};

use crate::{CALL, CODE, FILE, Function, Result};

const ENCODING: gimli::Encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };

/// The lld that the tests use.
pub fn find_lld() -> Result<PathBuf> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/environment.bash");
    let found = Command::new("bash").args(["-c", r#"source "$0"; type -P ld.lld"#, script]).output()?;
    let path = String::from_utf8(found.stdout)?;
    if found.status.success() { Ok(path.trim().into()) } else { Err("no ld.lld; tests/setup installs it".into()) }
}

pub fn library(functions: &[Function], lld: &Path, output: &Path) -> Result<()> {
    let mut object = Object::new(object::BinaryFormat::Elf, object::Architecture::X86_64, object::Endianness::Little);
    let starts = code(functions, &mut object)?;
    let mut sections = Sections::new(Section { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    unit(functions).write(&mut sections)?;
    frames(functions.len()).write_eh_frame(&mut sections.eh_frame)?;
    add_debug_sections(&sections, &starts, &mut object)?;
    object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);

    let input = output.with_extension("o");
    std::fs::write(&input, object.write()?)?;
    let status =
        Command::new(lld).args(["-shared", "--gc-sections", "--eh-frame-hdr", "-o"]).args([output, &input]).status()?;
    std::fs::remove_file(input)?;
    if status.success() { Ok(()) } else { Err(format!("lld ended with {status}").into()) }
}

/// Gives each function a section, so that it can be collected, and returns the sections' symbols.
fn code(functions: &[Function], object: &mut Object<'_>) -> Result<Vec<SymbolId>> {
    let (mut starts, mut previous) = (Vec::new(), None);
    for function in functions {
        let section = object.add_subsection(StandardSection::Text, function.name.as_bytes());
        object.append_section_data(section, &CODE, 16);
        let own = object.add_symbol(Symbol {
            name: function.name.clone().into(),
            value: 0,
            size: CODE.len() as u64,
            kind: SymbolKind::Text,
            scope: if function.exported { SymbolScope::Dynamic } else { SymbolScope::Linkage },
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
        if let Some(symbol) = previous.replace(own) {
            let flags = RelocationFlags::Elf { r_type: elf::R_X86_64_PLT32 };
            object.add_relocation(section, Relocation { offset: CALL.into(), symbol, addend: -4, flags })?;
        }
        starts.push(object.section_symbol(section));
    }
    Ok(starts)
}

fn unit(functions: &[Function]) -> DwarfUnit {
    let (mut dwarf, size) = (DwarfUnit::new(ENCODING), CODE.len() as u64);
    let text = |text: &str| LineString::String(text.into());
    let mut lines = LineProgram::new(ENCODING, Default::default(), text("."), None, text(FILE), None);
    let (file, root, mut ranges) =
        (lines.add_file(text(FILE), lines.default_directory(), None), dwarf.unit.root(), Vec::new());
    for (symbol, function) in functions.iter().enumerate() {
        let begin = Address::Symbol { symbol, addend: 0 };
        lines.begin_sequence(Some(begin));
        for (offset, line) in function.rows {
            let row = lines.row();
            (row.address_offset, row.file, row.line) = (offset.into(), file, line.into());
            lines.generate_row();
        }
        lines.end_sequence(size);
        ranges.push(Range::StartLength { begin, length: size });

        let entry = dwarf.unit.add(root, dw::DW_TAG_subprogram);
        let entry = dwarf.unit.get_mut(entry);
        entry.set(dw::DW_AT_name, AttributeValue::String(function.name.clone().into()));
        entry.set(dw::DW_AT_external, AttributeValue::FlagPresent);
        entry.set(dw::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
        entry.set(dw::DW_AT_decl_line, AttributeValue::Udata(function.rows[0].1.into()));
        entry.set(dw::DW_AT_low_pc, AttributeValue::Address(begin));
        entry.set(dw::DW_AT_high_pc, AttributeValue::Udata(size));
        entry.set(dw::DW_AT_frame_base, AttributeValue::Exprloc(Expression::raw(vec![dw::DW_OP_call_frame_cfa.0])));
    }
    dwarf.unit.line_program = lines;
    let ranges = dwarf.unit.ranges.add(RangeList(ranges));
    let root = dwarf.unit.get_mut(root);
    root.set(dw::DW_AT_language, AttributeValue::Language(dw::DW_LANG_C11));
    root.set(dw::DW_AT_name, AttributeValue::String(FILE.into()));
    root.set(dw::DW_AT_comp_dir, AttributeValue::String(".".into()));
    root.set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    dwarf
}

fn frames(count: usize) -> FrameTable {
    let mut common = CommonInformationEntry::new(gimli::Encoding { version: 1, ..ENCODING }, 1, -8, X86_64::RA);
    common.fde_address_encoding = dw::DW_EH_PE_pcrel | dw::DW_EH_PE_sdata4;
    common.add_instruction(Rule::Cfa(X86_64::RSP, 8));
    common.add_instruction(Rule::Offset(X86_64::RA, -8));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for symbol in 0..count {
        let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, CODE.len() as u32);
        entry.add_instruction(1, Rule::CfaOffset(16));
        entry.add_instruction(1, Rule::Offset(X86_64::RBP, -16));
        entry.add_instruction(4, Rule::CfaRegister(X86_64::RBP));
        entry.add_instruction(14, Rule::Cfa(X86_64::RSP, 8));
        entry.add_instruction(14, Rule::Restore(X86_64::RBP));
        table.add_fde(common, entry);
    }
    table
}

fn add_debug_sections<'a>(sections: &'a Sections<Section>, starts: &[SymbolId], object: &mut Object<'a>) -> Result<()> {
    let mut added = HashMap::new();
    sections.for_each(|id, section| {
        if !section.bytes.slice().is_empty() {
            let (kind, align) =
                if id == gimli::SectionId::EhFrame { (SectionKind::ReadOnlyData, 8) } else { (SectionKind::Debug, 1) };
            let own = object.add_section(Vec::new(), id.name().into(), kind);
            object.append_section_data(own, section.bytes.slice(), align);
            added.insert(id, own);
        }
        Result::Ok(())
    })?;
    sections.for_each(|id, section| {
        section.relocations.iter().try_for_each(|each| {
            let symbol = match each.target {
                RelocationTarget::Symbol(index) => starts[index],
                RelocationTarget::Section(target) => object.section_symbol(added[&target]),
            };
            let r_type = match (each.eh_pe, each.size) {
                (Some(_), _) => elf::R_X86_64_PC32,
                (None, 4) => elf::R_X86_64_32,
                (None, _) => elf::R_X86_64_64,
            };
            let flags = RelocationFlags::Elf { r_type };
            Ok(object.add_relocation(
                added[&id],
                Relocation { offset: each.offset as u64, symbol, addend: each.addend, flags },
            )?)
        })
    })
}

#[derive(Clone)]
struct Section {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}
