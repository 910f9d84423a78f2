//! What a module states once: its memory model, and whether it has linkage.

use rspirv::grammar::OperandKind as Kind;
use rspirv::spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op};

use super::grammar::{Instruction, VERSION_1_4, enumerant};
use super::module::{Item, Module};
use crate::lowering::link::inputs::Inputs;
use crate::model::error::{Error, Result, problem};
use crate::model::target::{System, Target};

/// Checks that the modules are for the target and for one another, and gives them all the same memory model.
pub fn agree(module: &mut Module, inputs: &Inputs<'_>, target: Target) -> Result<()> {
    let file = |item: &Item| inputs.files[item.file.index()];
    let spell = |item: &Item| Vec::from_iter(item.head.words.iter().filter_map(|&word| enumerant(word))).join(" ");
    // `PhysicalStorageBuffer64` only extends logical addressing, so the two can be linked together.
    let addressing = |item: &Item| match AddressingModel::from_u32(item.head.at(0)) {
        Some(AddressingModel::PhysicalStorageBuffer64) => AddressingModel::Logical as u32,
        _ => item.head.at(0),
    };
    let Some(first) = module.all(Op::MemoryModel).next() else {
        return Err(Error::usage(problem!("no module is in the link", "name one")));
    };
    for item in module.all(Op::MemoryModel) {
        let system = if item.head.at(1) == MemoryModel::OpenCL as u32 { System::Opencl } else { System::Vulkan };
        if system != target.system {
            let problem = problem!("it is for {system}-spirv, not {target}", "check -t, or rebuild it");
            return Err(Error::input(file(item), problem));
        }
        if (addressing(item), item.head.at(1)) != (addressing(first), first.head.at(1)) {
            let (own, other, place) = (spell(item), spell(first), file(first));
            let message = problem!("its memory model is {own}, but that of {place} is {other}", "compile both alike");
            return Err(Error::input(file(item), message));
        }
    }
    let is_old = |item: &&Item| module.version >= VERSION_1_4 && item.decoration(Decoration::BufferBlock).is_some();
    if let Some(item) = module.items.iter().find(is_old) {
        let message = problem!(
            "it uses BufferBlock, which SPIR-V 1.4 removed, and another input is of 1.4 or later",
            "compile all for one version"
        );
        return Err(Error::input(file(item), message));
    }
    let widest = module.all(Op::MemoryModel).map(|item| item.head.at(0)).max().unwrap_or_default();
    let models = module.items.iter_mut().filter(|item| item.head.op == Op::MemoryModel);
    models.for_each(|item| item.head.words[0].value = widest);
    Ok(())
}

/// Drops the `Linkage` capability from a finished module that no longer needs it.
pub fn settle_linkage(module: &mut Module) -> Result<()> {
    if module.items.iter().all(|item| item.linkage().is_none()) {
        if module.all(Op::EntryPoint).next().is_none() {
            let problem = problem!("the module has no entry point", "link one in, or make a library with -k object");
            return Err(Error::usage(problem));
        }
        let linkage = Instruction::new(Op::Capability, [(Kind::Capability, Capability::Linkage as u32)]);
        module.items.retain(|item| item.head != linkage);
    }
    Ok(())
}
