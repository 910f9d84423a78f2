//! A module as a list of items, each of which a link keeps, merges or drops whole.

use rspirv::grammar::OperandKind as Kind;
use rspirv::spirv::{Decoration, LinkageType, Op};

use super::grammar::{Id, Instruction, Section};
use crate::lowering::link::ids::FileId;

/// A module's ids count from 1 with no gaps, and each is defined once.
#[derive(Default)]
pub struct Module {
    pub version: u32,
    /// The highest id.
    pub last_id: Id,
    pub items: Vec<Item>,
}

/// A function, or an instruction outside any, with the debug names and decorations of the ids that it defines.
pub struct Item {
    pub file: FileId,
    pub section: Section,
    /// The `OpLine` that is in effect at the item's start.
    pub line: Option<Instruction>,
    pub head: Instruction,
    /// The rest of a function, or the `Op*Continued` instructions of an overlong `head`.
    pub body: Vec<Instruction>,
    pub names: Vec<Instruction>,
    pub decorations: Vec<Instruction>,
}

/// Finds the item that defines an id.
pub struct Homes<'m> {
    items: &'m [Item],
    indexes: Vec<Option<usize>>,
}

impl Module {
    pub fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn append(&mut self, mut other: Self) {
        other.rename(|id| id + self.last_id);
        self.version = self.version.max(other.version);
        self.last_id += other.last_id;
        self.items.append(&mut other.items);
    }

    pub fn rename(&mut self, mut new: impl FnMut(Id) -> Id) {
        for Item { line, head, body, names, decorations, .. } in &mut self.items {
            for instruction in line.iter_mut().chain([head]).chain(body).chain(names).chain(decorations) {
                instruction.rename(&mut new);
            }
        }
    }

    /// Drops each item whose id `chosen` maps to another, and refers to that other instead.
    pub fn replace(&mut self, chosen: &[Id]) {
        self.items.retain(|item| item.id().is_none_or(|id| chosen[id as usize] == id));
        self.rename(|id| chosen[id as usize]);
    }

    pub fn homes(&self) -> Homes<'_> {
        let mut indexes = vec![None; self.last_id as usize + 1];
        for (index, item) in self.items.iter().enumerate() {
            item.code().filter_map(Instruction::result).for_each(|id| indexes[id as usize] = Some(index));
        }
        Homes { items: &self.items, indexes }
    }

    /// The items that are one kind of instruction.
    pub fn all(&self, op: Op) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.head.op == op)
    }
}

impl Item {
    pub fn new(file: FileId, head: Instruction) -> Self {
        let (body, names, decorations) = Default::default();
        Self { file, section: Section::of(head.op), line: None, head, body, names, decorations }
    }

    pub fn id(&self) -> Option<Id> {
        self.head.result()
    }

    pub fn code(&self) -> impl Iterator<Item = &Instruction> {
        std::iter::once(&self.head).chain(&self.body)
    }

    /// Every id that the item refers to or defines.
    pub fn needs(&self) -> impl Iterator<Item = Id> {
        self.code().chain(&self.line).chain(&self.decorations).flat_map(Instruction::ids)
    }

    /// The decoration of this kind on the item's own id.
    pub fn decoration(&self, kind: Decoration) -> Option<&Instruction> {
        self.decorations.iter().find(|each| each.is_decoration(kind) && Some(each.at(0)) == self.id())
    }

    pub fn undecorate(&mut self, kind: Decoration) {
        self.decorations.retain(|each| !each.is_decoration(kind));
    }

    pub fn linkage(&self) -> Option<LinkageType> {
        LinkageType::from_u32(self.decoration(Decoration::LinkageAttributes)?.first(Kind::LinkageType)?)
    }

    /// The item's linkage name, or else its `OpName`.
    pub fn name(&self) -> Vec<u8> {
        let own = || self.names.iter().find(|name| name.op == Op::Name && Some(name.at(0)) == self.id());
        self.decoration(Decoration::LinkageAttributes).or_else(own).map(Instruction::text).unwrap_or_default()
    }

    /// The type of a function or of a variable.
    pub fn symbol_type(&self) -> Id {
        self.head.at(if self.head.op == Op::Function { 3 } else { 0 })
    }

    pub fn is_declaration(&self) -> bool {
        self.head.op == Op::Function && self.body.iter().all(|instruction| instruction.op != Op::Label)
    }
}

impl<'m> Homes<'m> {
    pub fn index(&self, id: Id) -> Option<usize> {
        *self.indexes.get(id as usize)?
    }

    /// The item whose own id this is.
    pub fn item(&self, id: Id) -> Option<&'m Item> {
        self.index(id).map(|index| &self.items[index]).filter(|item| item.id() == Some(id))
    }

    /// The instruction that defines an id, if it is of this kind.
    pub fn get(&self, id: Id, op: Op) -> Option<&'m Instruction> {
        self.item(id).map(|item| &item.head).filter(|head| head.op == op)
    }
}
