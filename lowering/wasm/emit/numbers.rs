//! Numbers a neutral object's types, functions, globals and segments.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use wasm_encoder::{Encode, ValType};

use crate::lowering::wasm::encode::{FUNCTION_TYPE, within_limit};
use crate::model::error::{Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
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
    /// A declared variable that code reads with `global.get`.
    Global(u32),
    Data,
}

/// A function's body, which one or more symbols name.
pub struct Function {
    pub section: usize,
    pub bytes: Range<usize>,
    pub ty: u32,
}

#[derive(Default)]
pub struct Numbers {
    pub types: IndexSet<Vec<u8>, RandomState>,
    /// By symbol.
    pub roles: Vec<Role>,
    /// How many functions are imported. They are numbered before `functions`.
    pub imported: u32,
    pub functions: Vec<Function>,
    /// Each data segment's section and address, in order of both.
    pub segments: Vec<(usize, u32)>,
    pub data_size: u32,
    pub uses_table: bool,
}

impl Numbers {
    pub fn new(object: &Object, thread_base: Option<SymbolId>) -> Result<Self> {
        let mut numbers = Self::default();
        let mut is_global = vec![false; object.symbols.len()];
        thread_base.into_iter().for_each(|base| is_global[base.index()] = true);
        for relocation in object.sections.iter().flat_map(|section| &section.relocations) {
            is_global[relocation.symbol.index()] |= relocation.kind == Reloc::Global;
            numbers.uses_table |= relocation.kind == Reloc::Signature;
        }
        let (mut globals, mut defined) = (0, Vec::new());
        let next = |count: &mut u32| std::mem::replace(count, *count + 1);
        for (id, symbol) in object.symbols() {
            let role = match (symbol.kind, symbol.place) {
                (SymbolKind::Function, None) => {
                    Role::Function { index: next(&mut numbers.imported), ty: numbers.ty(symbol) }
                }
                (SymbolKind::Function, Some(place)) => {
                    defined.push((place, id));
                    Role::Data
                }
                (SymbolKind::Data, None) if is_global[id.index()] => Role::Global(next(&mut globals)),
                _ if symbol.import.is_some() => {
                    return Err(symbol.error(problem!("wasm imports no data", "import a function")));
                }
                (_, Some(place)) if object.sections[place.section].kind == SectionKind::Code => {
                    return Err(symbol.error(problem!("wasm cannot read its code", "move it to a section of data")));
                }
                _ => Role::Data,
            };
            numbers.roles.push(role);
        }
        defined.sort_by_key(|(place, _)| (place.section, place.offset));
        defined.into_iter().try_for_each(|(place, id)| numbers.add_function(object, id, place))?;
        for (index, section) in object.sections.iter().enumerate().filter(|(_, it)| it.kind != SectionKind::Code) {
            let address = u64::from(numbers.data_size).next_multiple_of(section.align);
            numbers.data_size = within_limit("its data", address + section.size())?;
            numbers.segments.push((index, address as u32));
        }
        Ok(numbers)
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
        self.roles[id.index()] = Role::Function { index: self.imported + self.functions.len() as u32 - 1, ty };
        Ok(())
    }

    /// The index of a function's type. A function that is never called may lack a signature, and then gets `() -> ()`.
    fn ty(&mut self, symbol: &Symbol) -> u32 {
        let none = Signature::default();
        let Signature { parameters, results } = symbol.signature.as_deref().unwrap_or(&none);
        let mut encoded = vec![FUNCTION_TYPE];
        for list in [parameters, results] {
            list.len().encode(&mut encoded);
            list.iter().for_each(|&ty| value_type(ty).encode(&mut encoded));
        }
        self.types.insert_full(encoded).0 as u32
    }

    /// A defined function's place in `functions`.
    pub fn body(&self, id: SymbolId) -> Option<usize> {
        let Role::Function { index, .. } = self.roles[id.index()] else { return None };
        index.checked_sub(self.imported).map(|body| body as usize)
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

fn value_type(ty: ValueType) -> ValType {
    match ty {
        ValueType::I32 => ValType::I32,
        ValueType::I64 => ValType::I64,
        ValueType::F32 => ValType::F32,
        ValueType::F64 => ValType::F64,
        ValueType::V128 => ValType::V128,
        ValueType::FuncRef => ValType::FUNCREF,
        ValueType::ExternRef => ValType::EXTERNREF,
    }
}
