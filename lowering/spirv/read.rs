//! Reads a module into items, and checks that its ids are in order.

use std::collections::HashMap;

use rspirv::spirv::{Decoration, LinkageType, MAGIC_NUMBER, Op};

use super::grammar::{Fault, Grammar, Id, Instruction, Section, Word, follow_line};
use super::module::{Item, Module};
use crate::lowering::link::ids::FileId;
use crate::lowering::link::inputs::File;
use crate::model::error::{Error, Problem, Result, problem};

/// SPIR-V 1.6.
const LATEST_VERSION: u32 = 0x1_0600;

/// Limits how many decorations a module's decoration groups may expand to: this many for each of its instructions.
const MOST_GROUPED: usize = 64;

pub fn read(id: FileId, file: File<'_>) -> Result<Module> {
    module(id, file.bytes).map_err(|problem| match problem {
        Fault::Unknown(what) => Error::unsupported(Problem::from(format!("{what} is not supported")).at(file)),
        Fault::Damaged(damage) => Error::input(file, problem!("{damage}", "the module is damaged, so build it again")),
    })
}

fn damaged<T>(damage: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Damaged(damage.into()))
}

fn module(file: FileId, bytes: &[u8]) -> Result<Module, Fault> {
    let word = if bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) { u32::from_le_bytes } else { u32::from_be_bytes };
    let (words, rest) = bytes.as_chunks();
    let words: Vec<_> = words.iter().copied().map(word).collect();
    let (&[_, version, _, _, _, ref words @ ..], []) = (&words[..], rest) else { return damaged("it is cut short") };
    if version > LATEST_VERSION {
        return Err(Fault::Unknown(format!("SPIR-V {}.{}", version >> 16, version >> 8 & 0xff)));
    }
    let mut all = instructions(words)?;
    let mut module = Module { version, last_id: renumber(&mut all)?, items: Vec::new() };
    let allowance = all.len() * MOST_GROUPED;
    let remarks = divide(file, all, &mut module.items)?;
    attach(&mut module, ungroup(remarks, allowance)?)?;
    if module.all(Op::MemoryModel).count() != 1 {
        return damaged("it must have one memory model");
    }
    module.items.iter().try_for_each(check_linkage)?;
    Ok(module)
}

fn instructions(words: &[u32]) -> Result<Vec<Instruction>, Fault> {
    let (mut grammar, mut all, mut at) = (Grammar::default(), Vec::new(), 0);
    while let Some(first) = words.get(at) {
        let (count, place) = (*first as usize >> 16, || format!("at offset {:#x}", 20 + 4 * at));
        let Some(operands) = words.get(at + 1..at + count) else {
            return damaged(format!("the instruction {} has an impossible length", place()));
        };
        all.push(grammar.read(first & 0xffff, operands).map_err(|problem| match problem {
            Fault::Unknown(what) => Fault::Unknown(format!("{what}, {},", place())),
            Fault::Damaged(damage) => Fault::Damaged(format!("{damage}, {}", place())),
        })?);
        at += count;
    }
    Ok(all)
}

/// Renumbers ids with no gaps, so that no table is sized by the header's untrusted bound. Returns the highest id.
fn renumber(all: &mut [Instruction]) -> Result<Id, Fault> {
    let mut numbers = HashMap::new();
    for (old, new) in all.iter().filter_map(Instruction::result).zip(1..) {
        if numbers.insert(old, new).is_some() {
            return damaged(format!("%{old} is defined twice"));
        }
    }
    for instruction in all {
        if let Some(id) = instruction.ids().find(|id| !numbers.contains_key(id)) {
            return damaged(format!("Op{:?} refers to %{id}, which is not defined", instruction.op));
        }
        instruction.rename(|id| numbers[&id]);
    }
    Ok(numbers.len() as Id)
}

/// Groups the instructions into `items`. Returns the debug names and decorations, for `attach` to give to them.
fn divide(file: FileId, all: Vec<Instruction>, items: &mut Vec<Item>) -> Result<Vec<Instruction>, Fault> {
    let (mut remarks, mut line, mut within, mut past_globals) = (Vec::new(), None, false, false);
    for instruction in all {
        let op = instruction.op;
        follow_line(&mut line, &instruction);
        match items.last_mut() {
            _ if matches!(Section::of(op), Section::Names | Section::Annotations) => remarks.push(instruction),
            Some(last) if within || is_continuation(op) => last.body.push(instruction),
            _ if matches!(op, Op::Line | Op::NoLine) => {}
            _ => {
                let item = items.push_mut(Item { line: line.clone(), ..Item::new(file, instruction) });
                // Non-semantic instructions may stand between functions, to refer to them.
                if past_globals && op == Op::ExtInst {
                    item.section = Section::Functions;
                }
            }
        }
        match (op, within) {
            (Op::Function, false) | (Op::FunctionEnd, true) => (within, past_globals) = (!within, true),
            (Op::Function | Op::FunctionEnd, _) => return damaged("its functions' starts and ends do not pair up"),
            _ => {}
        }
    }
    if within { damaged("it ends within a function") } else { Ok(remarks) }
}

fn is_continuation(op: Op) -> bool {
    matches!(
        op,
        Op::SourceContinued
            | Op::TypeStructContinuedINTEL
            | Op::ConstantCompositeContinuedINTEL
            | Op::SpecConstantCompositeContinuedINTEL
    )
}

/// Gives each target of a decoration group its own copies, so that its decorations can be compared and dropped.
fn ungroup(mut remarks: Vec<Instruction>, allowance: usize) -> Result<Vec<Instruction>, Fault> {
    let declared = remarks.extract_if(.., |remark| remark.op == Op::DecorationGroup);
    let mut groups: HashMap<_, _> = declared.map(|group| (group.at(0), Vec::new())).collect();
    let (mut plain, mut uses) = (Vec::new(), Vec::new());
    for remark in remarks {
        match (remark.op, groups.get_mut(&remark.at(0))) {
            (Op::GroupDecorate | Op::GroupMemberDecorate, _) => uses.push(remark),
            (Op::Name, Some(_)) => {}
            (_, Some(group)) => group.push(remark),
            (_, None) => plain.push(remark),
        }
    }
    for each in uses {
        let is_member = each.op == Op::GroupMemberDecorate;
        let Some(group) = groups.get(&each.at(0)) else { return damaged("a decoration group is missing") };
        for target in each.words[1..].chunks(if is_member { 2 } else { 1 }) {
            plain.extend(group.iter().map(|decoration| retarget(decoration, target)));
            if plain.len() > allowance {
                return damaged("its groups stand for too many decorations");
            }
        }
    }
    Ok(plain)
}

/// A group's decoration, applied to `target`: an id, or an id and a member's number.
fn retarget(decoration: &Instruction, target: &[Word]) -> Instruction {
    let op = match (decoration.op, target.len()) {
        (op, 1) => op,
        (Op::DecorateString, _) => Op::MemberDecorateString,
        (Op::DecorateId, _) => Op::MemberDecorateIdEXT,
        _ => Op::MemberDecorate,
    };
    Instruction { op, words: [target, &decoration.words[1..]].concat() }
}

fn attach(module: &mut Module, remarks: Vec<Instruction>) -> Result<(), Fault> {
    let homes = module.homes();
    let is_homeless = |id| homes.index(id).is_none();
    if module.items.iter().flat_map(Item::needs).chain(remarks.iter().flat_map(Instruction::ids)).any(is_homeless) {
        return damaged("a decoration group is used as a value");
    }
    let indexes: Vec<_> = remarks.iter().filter_map(|remark| homes.index(remark.at(0))).collect();
    for (remark, index) in remarks.into_iter().zip(indexes) {
        let item = &mut module.items[index];
        if remark.op.is_annotation() { &mut item.decorations } else { &mut item.names }.push(remark);
    }
    Ok(())
}

fn check_linkage(item: &Item) -> Result<(), Fault> {
    let name = || String::from_utf8_lossy(&item.name()).escape_debug().to_string();
    match item.linkage() {
        None if item.decoration(Decoration::LinkageAttributes).is_some() => {
            Err(Fault::Unknown(format!("the linkage type of `{}`", name())))
        }
        Some(_) if item.head.op != Op::Function && !item.head.is_variable() => {
            damaged(format!("`{}` has linkage, but is no function or variable", name()))
        }
        linkage if item.head.op == Op::Function && item.is_declaration() != (linkage == Some(LinkageType::Import)) => {
            damaged(format!("the function `{}` must either be imported or have a body", name()))
        }
        _ => Ok(()),
    }
}
