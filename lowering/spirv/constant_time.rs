//! The constant-time cells. The host cannot see a module's variables, so a cell is defined only if the module imports
//! it.

use rspirv::grammar::OperandKind as Kind;
use rspirv::spirv::{Decoration, LinkageType, Op};

use super::grammar::{Instruction, Word};
use super::module::{Item, Module};
use crate::lowering::constant_time::{self, Cell};
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::job::Job;
use crate::model::error::{Error, Result, problem};

pub fn define(job: &mut Job<'_>, module: &mut Module, inputs: &Inputs<'_>) -> Result<()> {
    for Cell { name, bytes: &[value] } in constant_time::cells(job, |_| true) {
        let is_cell = |item: &Item| item.linkage() == Some(LinkageType::Import) && item.name() == name.as_bytes();
        let Some(index) = module.items.iter().position(is_cell) else { continue };
        let (homes, Item { file, head, .. }) = (module.homes(), &module.items[index]);
        let pointee = homes.get(head.at(0), Op::TypePointer).and_then(|pointer| homes.get(pointer.at(2), Op::TypeInt));
        let Some(byte) = pointee.filter(|integer| head.op == Op::Variable && integer.at(1) == 8) else {
            return Err(Error::input(inputs.files[file.index()], problem!("{name} is one byte", "declare it so")));
        };
        let (file, byte, id) = (*file, byte.at(0), module.new_id());
        let variable = &mut module.items[index];
        variable.undecorate(Decoration::LinkageAttributes);
        variable.head.words.splice(3.., [Word { kind: Kind::IdRef, value: id }]);
        let operands = [(Kind::IdResultType, byte), (Kind::IdResult, id), (Kind::LiteralInteger, value.into())];
        module.items.insert(index, Item::new(file, Instruction::new(Op::Constant, operands)));
    }
    Ok(())
}
