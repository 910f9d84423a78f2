//! The types of functions, globals, tags and tables, and the first values of globals.

use wasmparser::{BinaryReader, FromReader, Global, Operator, Table, TableInit, ValType};

use crate::inspection::lift::faults::{damaged, refused};
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object as Native};
use crate::lowering::wasm::read::types::{function_type, vector_value};
use crate::model::error::Result;
use crate::model::object::signature::{GlobalType, Signature, TableType, ValueType};

/// An atom's signature. Data and custom sections have none.
pub fn of_atom(native: &Native<'_>, atom: &Atom<'_>) -> Result<Option<Box<Signature>>> {
    let (space, name) = (atom.space, atom.name);
    let signature = match space {
        Space::Data | Space::Section => return Ok(None),
        Space::Function => function(native.signature(atom)),
        Space::Tag => function(native.signature(atom)).map(|it| Signature::Tag(it.parameters().into())),
        Space::Global => global(decode(atom)?),
        Space::Table => table(decode(atom)?),
    };
    let unstated = || refused(format!("the type of the {space} {name} cannot be stated"));
    signature.map(|signature| Some(Box::new(signature))).ok_or_else(unstated)
}

/// Decodes a function type, unless it holds a reference that the model lacks.
pub fn function(encoded: &[u8]) -> Option<Signature> {
    let (ty, list) = (function_type(encoded), |types: &[ValType]| types.iter().map(value_type).collect::<Option<_>>());
    Some(Signature::Function { parameters: list(ty.params())?, results: list(ty.results())? })
}

fn global(global: wasmparser::GlobalType) -> Option<Signature> {
    let ty = value_type(&global.content_type)?;
    (!global.shared).then_some(Signature::Global(GlobalType { ty, mutable: global.mutable }))
}

fn table(Table { ty, init }: Table<'_>) -> Option<Signature> {
    let element = value_type(&ty.element_type.into())?;
    let (minimum, maximum) = (ty.initial.try_into().ok()?, ty.maximum.map(u32::try_from).transpose().ok()?);
    let is_plain = !ty.shared && !ty.table64 && matches!(init, TableInit::RefNull);
    is_plain.then_some(Signature::Table(TableType { element, minimum, maximum }))
}

fn value_type(ty: &ValType) -> Option<ValueType> {
    Some(match *ty {
        ValType::I32 => ValueType::I32,
        ValType::I64 => ValueType::I64,
        ValType::F32 => ValueType::F32,
        ValType::F64 => ValueType::F64,
        ValType::V128 => ValueType::V128,
        ValType::FUNCREF => ValueType::FuncRef,
        ValType::EXTERNREF => ValueType::ExternRef,
        ValType::EXNREF => ValueType::ExnRef,
        ValType::Ref(_) => return None,
    })
}

/// The bytes that a defined global starts as.
pub fn first_value(atom: &Atom<'_>) -> Result<Vec<u8>> {
    if let Some(value) = vector_value(atom.bytes) {
        return Ok(value.into());
    }
    let operators = decode::<Global<'_>>(atom)?.init_expr.get_operators_reader();
    let operators: Vec<_> = operators.into_iter().collect::<Result<_, _>>().map_err(damaged)?;
    Ok(match &operators[..] {
        [Operator::I32Const { value }, Operator::End] => value.to_le_bytes().into(),
        [Operator::I64Const { value }, Operator::End] => value.to_le_bytes().into(),
        [Operator::F32Const { value }, Operator::End] => value.bits().to_le_bytes().into(),
        [Operator::F64Const { value }, Operator::End] => value.bits().to_le_bytes().into(),
        [Operator::RefNull { .. }, Operator::End] => Vec::new(),
        _ => return Err(refused(format!("the first value of the global {} is no plain constant", atom.name))),
    })
}

fn decode<'a, T: FromReader<'a>>(atom: &Atom<'a>) -> Result<T> {
    BinaryReader::new(atom.bytes, 0).read().map_err(damaged)
}
