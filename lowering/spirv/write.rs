//! Puts a module's items in the order that SPIR-V demands, and encodes them.

use std::ops::Range;

use rspirv::spirv::{MAGIC_NUMBER, Op};

use super::grammar::{Id, Instruction, Section, follow_line};
use super::module::{Item, Module};
use crate::lowering::link::inputs::Inputs;
use crate::model::error::{Error, Result, problem};
use crate::model::names::demangled;

/// An instruction's length has 16 bits, and counts its first word.
const MOST_OPERANDS: usize = 0xfffe;

/// The module's bytes, and where each item lies in them.
pub struct Written<'m> {
    pub bytes: Vec<u8>,
    pub places: Vec<(&'m Item, Range<u64>)>,
}

pub fn write<'m>(module: &'m Module, inputs: &Inputs<'_>) -> Result<Written<'m>> {
    if module.all(Op::EntryPoint).any(|entry| entry.head.words.len() > MOST_OPERANDS) {
        let problem = problem!("an entry point uses more variables than one instruction can list", "use fewer");
        return Err(Error::limit(problem));
    }
    let items = order(module, inputs)?;
    let mut numbers = vec![0; module.last_id as usize + 1];
    let defined = items.iter().flat_map(|item| item.code()).filter_map(Instruction::result);
    let bound = defined.fold(1, |next, id| {
        numbers[id as usize] = next;
        next + 1
    });
    let mut writer = Writer { numbers, words: vec![MAGIC_NUMBER, module.version, 0, bound, 0], line: None };
    let before = |section| items.partition_point(|item| item.section < section);
    let (names_at, decorations_at) = (before(Section::Names), before(Section::Annotations));

    let mut places = writer.items(&items[..names_at]);
    items.iter().flat_map(|item| &item.names).for_each(|name| writer.push(name));
    places.extend(writer.items(&items[names_at..decorations_at]));
    items.iter().flat_map(|item| &item.decorations).for_each(|decoration| writer.push(decoration));
    places.extend(writer.items(&items[decorations_at..]));
    Ok(Written { bytes: writer.words.into_iter().flat_map(u32::to_le_bytes).collect(), places })
}

/// By section, with declarations before definitions, and each variable before the globals that refer to it.
fn order<'m>(module: &'m Module, inputs: &Inputs<'_>) -> Result<Vec<&'m Item>> {
    let (homes, items) = (module.homes(), &module.items);
    // A global can precede something that it uses only if an import was bound to a later variable. So only the
    // variables, and the globals that depend on them, are "late" and get reordered.
    let mut is_late = vec![false; items.len()];
    let late_needs = |index: usize, is_late: &[bool]| {
        let needs = items[index].code().flat_map(Instruction::ids).filter_map(|id| homes.index(id));
        Vec::from_iter(
            needs.filter(|&need| items[need].head.is_variable() && need != index || need < index && is_late[need]),
        )
    };
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.section == Section::Globals) {
        is_late[index] = item.head.is_variable() || !late_needs(index, &is_late).is_empty();
    }
    let mut ordered = Vec::from_iter(items.iter().zip(&is_late).filter(|(_, late)| !**late).map(|(item, _)| item));

    // Depth first. An item is popped twice: first to push what it needs, and then to be placed.
    let mut waiting =
        Vec::from_iter((0..items.len()).rev().filter(|&index| is_late[index]).map(|index| (index, false)));
    let (mut is_started, mut is_placed) = (vec![false; items.len()], vec![false; items.len()]);
    while let Some((index, is_ready)) = waiting.pop() {
        if is_ready {
            is_placed[index] = true;
            ordered.push(&items[index]);
        } else if !std::mem::replace(&mut is_started[index], true) {
            waiting.push((index, true));
            waiting.extend(late_needs(index, &is_late).into_iter().map(|need| (need, false)));
        } else if !is_placed[index] {
            let name = demangled(&items[index].name());
            let message = problem!(
                "the initial value of {name} leads back to itself, which SPIR-V cannot state",
                "set it in code"
            );
            return Err(Error::input(inputs.files[items[index].file.index()], message));
        }
    }
    ordered.sort_by_key(|item| (item.section, !item.is_declaration()));
    Ok(ordered)
}

struct Writer {
    /// Each id's number in the output.
    numbers: Vec<Id>,
    words: Vec<u32>,
    line: Option<Instruction>,
}

impl Writer {
    fn push(&mut self, instruction: &Instruction) {
        follow_line(&mut self.line, instruction);
        self.words.extend(instruction.encoded(|id| self.numbers[id as usize]));
    }

    fn items<'m>(&mut self, items: &[&'m Item]) -> Vec<(&'m Item, Range<u64>)> {
        let place = |&item: &&'m Item| {
            let start = self.words.len() as u64 * 4;
            if item.line != self.line {
                self.push(item.line.as_ref().unwrap_or(&Instruction::new(Op::NoLine, [])));
            }
            item.code().for_each(|instruction| self.push(instruction));
            (item, start..self.words.len() as u64 * 4)
        };
        items.iter().map(place).collect()
    }
}
