//! Joins a declaration to a definition that differs from it only in what some pointers point to.
//!
//! LLVM's pointers have no pointee type. So in a declaration clang gives each pointer a pointee of bytes, while in a
//! definition it infers the pointee from the pointer's uses. Such a declaration gets a body that casts its arguments
//! and calls the definition.

use rspirv::grammar::OperandKind as Kind;
use rspirv::spirv::{Decoration, FunctionControl, Op};

use super::grammar::{Id, Instruction};
use super::module::{Homes, Module};

/// The type of a function's result, and those of its parameters.
pub type Signature = (Id, Vec<Id>);

/// The signature of the function type `to`, if it differs from `from` only where one of them has a pointer to bytes.
pub fn signature(homes: &Homes<'_>, from: Id, to: Id) -> Option<Signature> {
    let parts = |function| Some(Vec::from_iter(homes.get(function, Op::TypeFunction)?.ids().skip(1)));
    let (from, to) = (parts(from)?, parts(to)?);
    let is_byte = |id| homes.get(id, Op::TypeInt).is_some_and(|integer| integer.at(1) == 8);
    let casts = |(&from, &to): (&Id, &Id)| match [from, to].map(|id| homes.get(id, Op::TypePointer)) {
        [Some(from), Some(to)] if from.at(1) == to.at(1) && (is_byte(from.at(2)) || is_byte(to.at(2))) => true,
        _ => from == to,
    };
    let (&result, parameters) = to.split_first()?;
    (from.len() == to.len() && from.iter().zip(&to).all(casts)).then(|| (result, parameters.into()))
}

/// Gives the declaration at `index` a body that casts its arguments and calls `callee`.
pub fn build(module: &mut Module, index: usize, callee: Id, (result, wanted): Signature, returns_value: bool) {
    let own_result = module.items[index].head.at(0);
    let mut body = std::mem::take(&mut module.items[index].body);
    body.retain(|instruction| instruction.op == Op::FunctionParameter);
    let parameters: Vec<_> = body.iter().map(|parameter| (parameter.at(0), parameter.at(1))).collect();
    body.push(Instruction::new(Op::Label, [(Kind::IdResult, module.new_id())]));
    let mut compute = |op, kind: Id, operands: &[Id]| {
        let (id, operands) = (module.new_id(), operands.iter().map(|&operand| (Kind::IdRef, operand)));
        body.push(Instruction::new(op, [(Kind::IdResultType, kind), (Kind::IdResult, id)].into_iter().chain(operands)));
        id
    };
    let mut operands = vec![callee];
    for (&(kind, id), wanted) in parameters.iter().zip(wanted) {
        operands.push(if kind == wanted { id } else { compute(Op::Bitcast, wanted, &[id]) });
    }
    let value = compute(Op::FunctionCall, result, &operands);
    let value = if result == own_result { value } else { compute(Op::Bitcast, own_result, &[value]) };
    let exit = returns_value.then(|| Instruction::new(Op::ReturnValue, [(Kind::IdRef, value)]));
    body.extend([exit.unwrap_or(Instruction::new(Op::Return, [])), Instruction::new(Op::FunctionEnd, [])]);

    let item = &mut module.items[index];
    item.undecorate(Decoration::LinkageAttributes);
    let own = item.id();
    item.decorations.retain(|each| Some(each.at(0)) == own || parameters.iter().any(|&(_, id)| id == each.at(0)));
    item.head.words[2].value = FunctionControl::INLINE.bits();
    (item.body, item.names) = (body, Vec::new());
}
