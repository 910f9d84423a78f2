//! Numbers a neutral object's symbols, types, functions, globals, tags, tables and segments.

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use wasm_encoder::{Encode, RefType, ValType};

use super::sections::is_producers;
use super::uses::Uses;
use crate::lowering::wasm::encode::{FUNCTION_TYPE, within_limit};
use crate::lowering::wasm::machine::Space;
use crate::model::error::{Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::signature::{Signature, ValueType};
use crate::model::object::symbol::{Place, SectionKind, Symbol, SymbolKind};

const END: u8 = 0x0b;

/// What a symbol is to wasm.
#[derive(Clone, Copy)]
pub enum Role {
    Function {
        index: u32,
        ty: u32,
    },
    /// A global, a tag or a table, and its index.
    Item(Space, u32),
    Data,
    /// A declared function that only lends its type to `Reloc::Signature`. The symbol table leaves it out.
    Type(u32),
    /// A place in a custom section: its place in `Numbers::customs`, and an offset. The section's symbol stands for it.
    Custom(u32, u32),
    /// A place in `producers`, to which nothing can refer.
    Absent,
}

/// A function's body, which one or more symbols name.
pub struct Function {
    pub section: usize,
    pub bytes: Range<usize>,
    pub ty: u32,
}

/// A defined global, tag or table, with the first of its symbols.
pub struct Item {
    pub section: usize,
    pub space: Space,
    pub symbol: SymbolId,
}

#[derive(Default)]
pub struct Numbers {
    pub types: IndexSet<Vec<u8>, RandomState>,
    /// By symbol.
    pub roles: Vec<Role>,
    /// By symbol: its index in the symbol table.
    entries: Vec<u32>,
    /// How many of the object's symbols the table lists.
    pub listed: u32,
    /// How many functions, tables, globals and tags are imported. Definitions are numbered after them.
    imported: [u32; 4],
    pub functions: Vec<Function>,
    pub items: Vec<Item>,
    /// Each data segment's section and address, in order of both.
    pub segments: Vec<(usize, u32)>,
    pub data_size: u32,
    /// The sections that are not loaded, in order.
    pub customs: Vec<usize>,
    /// The symbols whose addresses code takes from globals. Those are the last globals to be imported.
    pub got: IndexSet<SymbolId, RandomState>,
    /// Whether the function table is imported as table 0, with no symbol.
    pub assumes_table: bool,
}

impl Numbers {
    pub fn new(object: &Object, thread_base: Option<SymbolId>) -> Result<Self> {
        let uses = Uses::find(object, thread_base)?;
        let customs = object.sections.iter().enumerate().filter(|(_, section)| section.kind == SectionKind::Unloaded);
        let customs = customs.filter(|(_, section)| !is_producers(section)).map(|(index, _)| index).collect();
        let mut numbers = Self { assumes_table: uses.assumes_table, customs, ..Self::default() };
        let (mut functions, mut items) = (Vec::new(), Vec::new());
        for (id, symbol) in object.symbols() {
            let role = match (symbol.place, space(symbol)) {
                (None, _) => numbers.declaration(symbol, id, &uses)?,
                (Some(place), Space::Data) if object.sections[place.section].kind == SectionKind::Code => {
                    return Err(symbol.error(problem!("wasm cannot read its code", "move it to a section of data")));
                }
                (Some(place), Space::Data) if let Ok(custom) = numbers.customs.binary_search(&place.section) => {
                    Role::Custom(custom as u32, place.offset as u32)
                }
                (Some(place), Space::Data) if is_producers(&object.sections[place.section]) => Role::Absent,
                // What has an index gets it below, after the imports.
                (Some(place), space) => {
                    match space {
                        Space::Function => functions.push((place, id)),
                        Space::Data | Space::Section => {}
                        Space::Global | Space::Tag | Space::Table => items.push((place.section, id)),
                    }
                    Role::Data
                }
            };
            numbers.roles.push(role);
            numbers.entries.push(numbers.listed);
            numbers.listed += u32::from(!matches!(role, Role::Type(_) | Role::Custom(..) | Role::Absent));
        }
        numbers.got = uses.got;
        numbers.imported[Space::Global as usize] += numbers.got.len() as u32;
        functions.sort_by_key(|(place, _)| (place.section, place.offset));
        functions.into_iter().try_for_each(|(place, id)| numbers.add_function(object, id, place))?;
        let owners = numbers.add_items(object, items)?;
        for (index, section) in object.sections.iter().enumerate() {
            if !matches!(section.kind, SectionKind::Code | SectionKind::Unloaded) && !owners.contains_key(&index) {
                let address = u64::from(numbers.data_size).next_multiple_of(section.align);
                numbers.data_size = within_limit("its data", address + section.size())?;
                numbers.segments.push((index, address as u32));
            }
        }
        Ok(numbers)
    }

    fn declaration(&mut self, symbol: &Symbol, id: SymbolId, uses: &Uses) -> Result<Role> {
        let space = match space(symbol) {
            Space::Function if uses.only_lends_type(id) => return Ok(Role::Type(self.ty(symbol))),
            Space::Data if symbol.kind == SymbolKind::Data && uses.is_global(id) => Space::Global,
            Space::Data if symbol.import.is_some() => {
                return Err(symbol.error(problem!("wasm imports no data", "import a function or a global")));
            }
            Space::Data => return Ok(Role::Data),
            space => space,
        };
        let index = next(&mut self.imported[space as usize]);
        if space == Space::Tag {
            self.ty(symbol);
        }
        Ok(if space == Space::Function {
            Role::Function { index, ty: self.ty(symbol) }
        } else {
            Role::Item(space, index)
        })
    }

    fn add_function(&mut self, object: &Object, id: SymbolId, Place { section, offset, size }: Place) -> Result<()> {
        let (symbol, bytes) = (object.symbol(id), offset as usize..(offset + size) as usize);
        if symbol.signature.is_none() {
            return Err(symbol.error(problem!("a wasm function needs a signature", "give it one")));
        }
        if !matches!(object.sections[section].bytes[bytes.clone()], [_, .., END]) {
            return Err(symbol.error(format!("its {size} bytes are not a body: its locals, instructions and `end`")));
        }
        let ty = self.ty(symbol);
        match self.functions.last().filter(|last| last.section == section && last.bytes.end > bytes.start) {
            Some(last) if (&last.bytes, last.ty) == (&bytes, ty) => {}
            Some(_) => return Err(symbol.error("it overlaps another function, with another size or signature")),
            None => self.functions.push(Function { section, bytes, ty }),
        }
        let index = self.imported(Space::Function) + self.functions.len() as u32 - 1;
        self.roles[id.index()] = Role::Function { index, ty };
        Ok(())
    }

    /// Numbers the defined globals, tags and tables. Returns the first symbol of each, by its section.
    fn add_items(&mut self, object: &Object, items: Vec<(usize, SymbolId)>) -> Result<HashMap<usize, SymbolId>> {
        let (mut owners, mut counts) = (HashMap::default(), self.imported);
        for (section, id) in items {
            let (symbol, owner) = (object.symbol(id), *owners.entry(section).or_insert(id));
            if owner == id {
                let space = space(symbol);
                let index = next(&mut counts[space as usize]);
                if space == Space::Tag {
                    self.ty(symbol);
                }
                self.items.push(Item { section, space, symbol: id });
                self.roles[id.index()] = Role::Item(space, index);
            }
            self.roles[id.index()] = self.roles[owner.index()];
        }
        for symbol in object.symbols.iter().take_while(|_| !owners.is_empty()) {
            let owner = symbol.place.and_then(|place| owners.get(&place.section)).map(|&id| object.symbol(id));
            if let Some(Symbol { name, .. }) = owner.filter(|owner| owner.signature != symbol.signature) {
                return Err(symbol.error(problem!("it has another signature than {name}", "give it its own section")));
            }
        }
        Ok(owners)
    }

    /// Adds the type of a function or a tag, and returns its index.
    fn ty(&mut self, symbol: &Symbol) -> u32 {
        self.types.insert_full(function_type(symbol)).0 as u32
    }

    /// The index of a tag's type.
    pub fn tag_type(&self, tag: &Symbol) -> usize {
        self.types.get_index_of(&function_type(tag)).unwrap_or(0)
    }

    pub fn imported(&self, space: Space) -> u32 {
        self.imported[space as usize]
    }

    /// A symbol's index in the symbol table.
    pub fn entry(&self, id: SymbolId) -> u32 {
        self.entries[id.index()]
    }

    /// The index of the global that holds a symbol's address.
    pub fn got_entry(&self, id: SymbolId) -> u32 {
        self.imported(Space::Global) - (self.got.len() - self.got.get_index_of(&id).unwrap_or(0)) as u32
    }

    /// A defined function's place in `functions`.
    pub fn body(&self, id: SymbolId) -> Option<usize> {
        let Role::Function { index, .. } = self.roles[id.index()] else { return None };
        index.checked_sub(self.imported(Space::Function)).map(|body| body as usize)
    }

    /// The segment that a section of data became.
    pub fn segment(&self, section: usize) -> Option<usize> {
        self.segments.binary_search_by_key(&section, |&(section, _)| section).ok()
    }

    /// A variable's address in the object's own data, or 0 for any other symbol.
    pub fn address(&self, symbol: &Symbol) -> u32 {
        let address = |place: Place| Some(self.segments[self.segment(place.section)?].1 + place.offset as u32);
        symbol.place.and_then(address).unwrap_or(0)
    }
}

fn next(count: &mut u32) -> u32 {
    std::mem::replace(count, *count + 1)
}

fn space(symbol: &Symbol) -> Space {
    match symbol.signature.as_deref() {
        _ if symbol.kind == SymbolKind::Function => Space::Function,
        _ if symbol.is_wasm_global() => Space::Global,
        Some(Signature::Tag(_)) => Space::Tag,
        Some(Signature::Table(_)) => Space::Table,
        _ => Space::Data,
    }
}

/// Encodes the type of a function or a tag. A function that is never called may lack a signature, and gets `() -> ()`.
fn function_type(symbol: &Symbol) -> Vec<u8> {
    let (parameters, results): (&[ValueType], &[ValueType]) = match symbol.signature.as_deref() {
        Some(Signature::Function { parameters, results }) => (parameters, results),
        Some(other) => (other.parameters(), &[]),
        None => (&[], &[]),
    };
    let mut encoded = vec![FUNCTION_TYPE];
    for list in [parameters, results] {
        list.len().encode(&mut encoded);
        list.iter().for_each(|&ty| value_type(ty).encode(&mut encoded));
    }
    encoded
}

pub fn value_type(ty: ValueType) -> ValType {
    match ty {
        ValueType::I32 => ValType::I32,
        ValueType::I64 => ValType::I64,
        ValueType::F32 => ValType::F32,
        ValueType::F64 => ValType::F64,
        ValueType::V128 => ValType::V128,
        ValueType::FuncRef => ValType::FUNCREF,
        ValueType::ExternRef => ValType::EXTERNREF,
        ValueType::ExnRef => ValType::Ref(RefType::EXNREF),
    }
}
