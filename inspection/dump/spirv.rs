//! SPIR-V: the instructions, and the sections, symbols, exports and imports that they amount to.

use std::collections::HashMap;

use indexmap::IndexMap;
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind as Kind};
use rspirv::spirv::{self, Decoration, LinkageType, Op};

use super::field::{KIND, NAME, OFFSET, SIZE, WORD, layouts};
use super::model::{Part, Reading};
use super::records::Lines;
use crate::lowering::spirv::grammar::{Fault, Grammar, Instruction, Section, Word, enumerant, follow_line};
use crate::model::names::text;
use crate::model::object::source::Line;

layouts! {
    HEADER { _magic: U32, version: U32 => Hex, generator: U32 => Hex, bound: U32, schema: U32 }
    INSTRUCTION {
        op: Bits(4, 0, 16) => Named(|opcode, _| Some(INSTRUCTION_TABLE.lookup_opcode(opcode as u32)?.opname)),
        _count: Bits(4, 16, 16),
    }
    ID { id: U32 }
    OPERANDS { operands: Terminated }
}

/// A known instruction, with the byte offsets of its start and end.
struct Placed {
    start: u64,
    end: u64,
    instruction: Instruction,
}

pub fn read(part: &mut Part) -> Reading {
    instructions(part).map(drop)
}

fn instructions(part: &mut Part) -> Reading<Vec<Placed>> {
    let mut rest = part.span;
    part.style.big_endian = rest.bytes.first() == Some(&7);
    part.single("header", &mut rest, HEADER)?;
    let (mut table, mut grammar, mut all) = (part.table("instructions", b""), Grammar::default(), Vec::new());
    while !rest.is_empty() {
        let start = rest.at - part.span.at;
        let [opcode, count @ (1..)] =
            table.start()?.note(OFFSET, start).read(&mut rest, INSTRUCTION)?.numbers(["op", "_count"])
        else {
            return Err(table.fault("it has a length of zero"));
        };
        let values = (1..count).map(|_| Ok(table.next(&mut rest, WORD)? as u32)).collect::<Reading<Vec<_>>>()?;
        match grammar.read(opcode as u32, &values) {
            Ok(instruction) => {
                instruction.result().map(|id| table.note(ID, u64::from(id)));
                table.note(OPERANDS, operands(&instruction));
                all.push(Placed { start, end: start + count * 4, instruction });
            }
            Err(Fault::Unknown(_)) => {
                _ = table.note(OPERANDS, values.iter().map(u32::to_string).collect::<Vec<_>>().join(" "))
            }
            Err(Fault::Damaged(damage)) => return Err(table.fault(damage)),
        }
    }
    let count = |op| all.iter().filter(|placed| placed.instruction.op == op).count();
    if count(Op::MemoryModel) == 0 || count(Op::Function) != count(Op::FunctionEnd) {
        return Err(table.fault("the module ends before its memory model, or within a function"));
    }
    outline(part, &all)?;
    part.add([table]);
    Ok(all)
}

/// The rows of each function's `OpLine`s. An offset counts bytes from its `OpFunction`.
pub fn lines(part: &Part) -> Reading<Vec<Lines>> {
    let all = instructions(&mut Part::new(part.format, part.name, part.span))?;
    let (names, mut groups) = (names(&all), IndexMap::<_, Vec<_>>::new());
    let (mut function, mut line, mut stated) = (None, None, None);
    for Placed { start, instruction, .. } in &all {
        match instruction.op {
            Op::Function => (function, stated) = (Some((instruction.at(1), *start)), None),
            Op::FunctionEnd => function = None,
            _ => {}
        }
        let starts_row = !matches!(instruction.op, Op::Line | Op::NoLine) && line != stated;
        if starts_row && let Some((id, first)) = function {
            let [file, number, column] =
                [0, 1, 2].map(|index| line.as_ref().map_or(0, |line: &Instruction| line.at(index)));
            let file = stated.filter(|_| line.is_none()).map_or(file, |earlier| earlier.at(0));
            groups.entry((id, file)).or_default().push(Line::new((start - first) as u32, number).column(column));
            stated = line.clone();
        }
        follow_line(&mut line, instruction);
    }
    let name = |id: u32| names.get(&id).map_or_else(|| format!("%{id}"), |name| text(name).into_owned());
    let lines = |((function, file), rows)| Lines { function: name(function), file: name(file), rows };
    Ok(groups.into_iter().map(lines).collect())
}

fn operands(instruction: &Instruction) -> Vec<u8> {
    let mut text = Vec::new();
    let continues = |a: &Word, _: &Word| a.kind == Kind::LiteralString && !a.value.to_le_bytes().contains(&0);
    for words in instruction.words.chunk_by(continues).filter(|words| words[0].kind != Kind::IdResult) {
        let Word { kind, value } = words[0];
        text.extend((!text.is_empty()).then_some(b' '));
        if kind == Kind::LiteralString {
            let bytes = words.iter().flat_map(|word| word.value.to_le_bytes()).take_while(|&byte| byte != 0);
            text.extend([b'"'].into_iter().chain(bytes).chain([b'"']));
        } else {
            let sigil = if words[0].is_id() { "%" } else { "" };
            text.extend(enumerant(words[0]).unwrap_or_else(|| format!("{sigil}{value}")).bytes());
        }
    }
    text
}

/// The name of each id: its linkage or entry point name if it has one, and else its `OpName` or `OpString`.
fn names(all: &[Placed]) -> HashMap<u32, Vec<u8>> {
    let mut names = HashMap::new();
    for Placed { instruction, .. } in all {
        match instruction.op {
            Op::Name | Op::String => _ = names.entry(instruction.at(0)).or_insert_with(|| instruction.text()),
            Op::EntryPoint => _ = names.insert(instruction.at(1), instruction.text()),
            _ if instruction.is_decoration(Decoration::LinkageAttributes) => {
                _ = names.insert(instruction.at(0), instruction.text())
            }
            _ => {}
        }
    }
    names
}

fn outline(part: &mut Part, all: &[Placed]) -> Reading {
    let [mut sections, mut symbols, mut exports, mut imports] =
        ["sections", "symbols", "exports", "imports"].map(|kind| part.table(kind, b""));
    let (mut names, mut kinds, mut extents) = (names(all), HashMap::new(), Vec::<(Section, u64, u64)>::new());
    for Placed { start, end, instruction } in all {
        let section = Section::of(instruction.op);
        match extents.last_mut() {
            Some(last) if last.0 >= section => last.2 = *end,
            _ => extents.push((section, *start, *end)),
        }
        let kind = match instruction.op {
            Op::Function => "function",
            _ if instruction.is_variable() && instruction.at(2) != spirv::StorageClass::Function as u32 => "data",
            _ => continue,
        };
        let id = instruction.at(1);
        let name = names.remove(&id).unwrap_or_default();
        symbols.start()?.note(ID, u64::from(id)).note(OFFSET, *start).note(KIND, kind).note(NAME, name);
        kinds.insert(id, kind);
    }
    for (section, start, end) in extents {
        sections.numbered(0)?.note(NAME, format!("{section:?}")).note(OFFSET, start).note(SIZE, end - start);
    }
    for Placed { instruction, .. } in all {
        let (table, id, kind) = match instruction.first(Kind::LinkageType) {
            Some(linkage) => {
                let table = if linkage == LinkageType::Import as u32 { &mut imports } else { &mut exports };
                (table, instruction.at(0), kinds.get(&instruction.at(0)).copied().unwrap_or_default())
            }
            None if instruction.op == Op::EntryPoint => (&mut exports, instruction.at(1), "entry_point"),
            None => continue,
        };
        table.start()?.note(ID, u64::from(id)).note(KIND, kind).note(NAME, instruction.text());
    }
    part.add([sections, symbols, exports, imports]);
    Ok(())
}
