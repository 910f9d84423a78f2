//! Lines, subprograms and ELF's frames, through gimli.

use std::collections::HashMap;

use gimli::write::{
    Address, AttributeValue, CallFrameInstruction as Rule, CommonInformationEntry, DwarfUnit, EndianVec, Expression,
    FrameDescriptionEntry, FrameTable, LineProgram, LineString, Range, RangeList, RelocateWriter, RelocationTarget,
    Sections,
};
use gimli::{LittleEndian, SectionId, X86_64, constants as dw};
use object::write::{Object, StandardSection, StandardSegment};
use object::{BinaryFormat, RelocationKind, SectionKind};

use super::{Start, relocate};
use crate::{CODE, FILE, Function, Result};

const ENCODING: gimli::Encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };

pub fn describe(functions: &[Function], starts: &[Start], object: &mut Object<'_>) -> Result<()> {
    let format = object.format();
    let mut sections = Sections::new(Section { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    unit(functions).write(&mut sections)?;
    if format == BinaryFormat::Elf {
        frames(functions.len()).write_eh_frame(&mut sections.eh_frame)?;
    }
    let mut added = HashMap::new();
    sections.for_each_mut(|id, section| {
        if !section.bytes.slice().is_empty() {
            added.insert(id, add_section(id, section.bytes.take(), object));
        }
        Result::Ok(())
    })?;
    sections.for_each(|id, section| {
        section.relocations.iter().try_for_each(|each| {
            let ((symbol, start), kind) = match (each.target, each.eh_pe, format) {
                (RelocationTarget::Symbol(index), None, _) => (starts[index].spot, RelocationKind::Absolute),
                (RelocationTarget::Symbol(index), Some(_), _) => (starts[index].spot, RelocationKind::Relative),
                // Mach-O's debug sections name each other by plain offsets.
                (RelocationTarget::Section(_), _, BinaryFormat::MachO) => {
                    let field = &mut object.section_mut(added[&id]).data_mut()[each.offset..][..4];
                    field.copy_from_slice(&(each.addend as u32).to_le_bytes());
                    return Ok(());
                }
                (RelocationTarget::Section(target), _, BinaryFormat::Coff) => {
                    ((object.section_symbol(added[&target]), 0), RelocationKind::SectionOffset)
                }
                (RelocationTarget::Section(target), ..) => {
                    ((object.section_symbol(added[&target]), 0), RelocationKind::Absolute)
                }
            };
            relocate(object, (added[&id], each.offset as u64), kind, each.size, (symbol, start + each.addend))
        })
    })
}

fn add_section(id: SectionId, bytes: Vec<u8>, object: &mut Object<'_>) -> object::write::SectionId {
    let (section, align) = if id == SectionId::EhFrame {
        (object.section_id(StandardSection::EhFrame), 8)
    } else {
        let name = if object.format() == BinaryFormat::MachO { id.name().replace('.', "__") } else { id.name().into() };
        (object.add_section(object.segment_name(StandardSegment::Debug).into(), name.into(), SectionKind::Debug), 1)
    };
    object.set_section_data(section, bytes, align);
    section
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
