//! The sections that come before the code: types, imports, functions, tables, tags, globals and exports.

use foldhash::HashMap;
use wasm_encoder::{Encode, ExportKind, InstructionSink, SectionId, ValType};

use super::numbers::{Numbers, Role, value_type};
use crate::lowering::plan::wasm::{MemoryOptions, USUAL_MODULE};
use crate::lowering::wasm::encode::{FUNCREF, I32, List, external_kind};
use crate::lowering::wasm::machine::{FUNCTION_TABLE, Space};
use crate::model::export::Export;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::signature::{GlobalType, Signature, TableType, ValueType};
use crate::model::object::symbol::{Binding, Library, Symbol, SymbolKind};

/// The only attribute of a tag.
const EXCEPTION: u8 = 0;

/// The sections, in the order of the file. `renamed` has the exports for the export section.
pub fn sections(object: &Object, numbers: &Numbers, renamed: &[(Export, SymbolId)]) -> [(SectionId, List); 7] {
    let defined = |space| {
        List::of(numbers.items.iter().filter(|item| item.space == space), |item, out| {
            let symbol = object.symbol(item.symbol);
            item_type(numbers, symbol, out);
            if let Some(Signature::Global(global)) = symbol.signature.as_deref() {
                first_value(global.ty, &object.sections[item.section].bytes, out);
            }
        })
    };
    let exports = List::of(renamed, |(export, id), out| {
        export.name.encode(out);
        ExportKind::Func.encode(out);
        (numbers.imported(Space::Function) as usize + numbers.body(*id).unwrap_or(0)).encode(out);
    });
    [
        (SectionId::Type, List::of(&numbers.types, |ty, out| out.extend_from_slice(ty))),
        (SectionId::Import, imports(object, numbers)),
        (SectionId::Function, List::of(&numbers.functions, |function, out| function.ty.encode(out))),
        (SectionId::Table, defined(Space::Table)),
        (SectionId::Tag, defined(Space::Tag)),
        (SectionId::Global, defined(Space::Global)),
        (SectionId::Export, exports),
    ]
}

/// The renamed exports that the export section can state, as it does for C's `export_name`. Unlike an alias, that
/// claims no symbol's name. But it renames every export of the body, and holds only if this definition wins.
pub fn renamed_functions(object: &Object) -> Vec<(Export, SymbolId)> {
    let defined = object.exports.iter().filter_map(|export| {
        let id = object.find(export.symbol_name()?)?;
        object.symbol(id).place.map(|place| (export, id, (place.section, place.offset)))
    });
    let mut counts = HashMap::<_, usize>::default();
    defined.clone().for_each(|(_, _, body)| *counts.entry(body).or_default() += 1);
    let stated = defined.filter(|&(export, id, body)| {
        let symbol = object.symbol(id);
        let is_firm = symbol.binding == Binding::Global && object.sections[body.0].comdat.is_none();
        export.name != symbol.name && symbol.kind == SymbolKind::Function && is_firm && counts[&body] == 1
    });
    stated.map(|(export, id, _)| (export.clone(), id)).collect()
}

fn imports(object: &Object, numbers: &Numbers) -> List {
    let mut imports = List::default();
    let memory = imports.import((USUAL_MODULE, "__linear_memory"), ExportKind::Memory);
    memory.push(0);
    u64::from(numbers.data_size).div_ceil(MemoryOptions::USUAL_PAGE).encode(memory);
    if numbers.assumes_table {
        imports.import((USUAL_MODULE, FUNCTION_TABLE), ExportKind::Table).extend([FUNCREF, 0, 0]);
    }
    for (id, symbol) in object.symbols().filter(|(_, symbol)| symbol.place.is_none()) {
        let module = match symbol.import.as_ref().map(|import| &import.library) {
            Some(Library::Named(module)) => module,
            _ => USUAL_MODULE,
        };
        let name = (module, object.import_names.get(&id.index()).unwrap_or(&symbol.name).as_str());
        match numbers.roles[id.index()] {
            Role::Function { ty, .. } => ty.encode(imports.import(name, ExportKind::Func)),
            Role::Item(space, _) => item_type(numbers, symbol, imports.import(name, external_kind(space))),
            _ => {}
        }
    }
    for symbol in numbers.got.iter().map(|&id| object.symbol(id)) {
        let module = if symbol.kind == SymbolKind::Function { "GOT.func" } else { "GOT.mem" };
        imports.import((module, &symbol.name), ExportKind::Global).extend([I32, 1]);
    }
    imports
}

/// Encodes the type of a global, a tag or a table. A global with no signature is a mutable `i32`.
fn item_type(numbers: &Numbers, symbol: &Symbol, out: &mut Vec<u8>) {
    match symbol.signature.as_deref() {
        Some(&Signature::Global(GlobalType { ty, mutable })) => {
            value_type(ty).encode(out);
            out.push(mutable.into());
        }
        Some(Signature::Tag(_)) => {
            out.push(EXCEPTION);
            numbers.tag_type(symbol).encode(out);
        }
        Some(&Signature::Table(TableType { element, minimum, maximum })) => {
            value_type(element).encode(out);
            out.push(maximum.is_some().into());
            [minimum].iter().chain(&maximum).for_each(|limit| limit.encode(out));
        }
        Some(Signature::Function { .. }) | None => out.extend([I32, 1]),
    }
}

/// Encodes the constant expression that a global starts as. Bytes that are absent count as zeros.
fn first_value(ty: ValueType, bytes: &[u8], out: &mut Vec<u8>) {
    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
    let mut sink = InstructionSink::new(out);
    match value_type(ty) {
        ValType::I32 => sink.i32_const(bits as i32),
        ValType::I64 => sink.i64_const(bits as i64),
        ValType::F32 => sink.f32_const(wasm_encoder::Ieee32::new(bits as u32)),
        ValType::F64 => sink.f64_const(wasm_encoder::Ieee64::new(bits as u64)),
        ValType::V128 => sink.v128_const(bits as i128),
        ValType::Ref(reference) => sink.ref_null(reference.heap_type),
    };
    sink.end();
}
