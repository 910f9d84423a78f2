//! A constant that is the built-in `WorkgroupSize` overrides the size of every entry point in its module. A link must
//! not let it override the entry points of another input.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};

use super::merge;
use super::module::{Homes, Item, Module};
use crate::lowering::link::inputs::Inputs;
use crate::model::error::{Error, Result, problem};

pub fn confine(module: &mut Module, inputs: &Inputs<'_>) -> Result<()> {
    if overreach(module)?.is_none() {
        return Ok(());
    }
    let homes = module.homes();
    let needless = Vec::from_iter(module.items.iter().map(|item| is_size(item) && is_repeated(module, &homes, item)));
    for (item, _) in module.items.iter_mut().zip(needless).filter(|(_, needless)| *needless) {
        item.undecorate(Decoration::BuiltIn);
    }
    let Some([file, other]) = overreach(module)?.map(|items| items.map(|item| inputs.files[item.file.index()])) else {
        return Ok(());
    };
    let problem = format!("its WorkgroupSize would override that of the entry points in {other}");
    Err(Error::input(file, problem!("{problem}", "compile for SPIR-V 1.6, or link them apart")))
}

/// Finds a `WorkgroupSize` constant, and an entry point that it would wrongly override, whose file has no equal
/// constant.
fn overreach(module: &Module) -> Result<Option<[&Item; 2]>> {
    let sizes = Vec::from_iter(module.items.iter().filter(|item| is_size(item)));
    if sizes.is_empty() {
        return Ok(None);
    }
    let equals = merge::equals(module, |_| false)?;
    let class = |size: &Item| equals[size.head.at(1) as usize];
    Ok(sizes.iter().find_map(|&size| {
        let agrees = |entry: &Item| sizes.iter().any(|own| own.file == entry.file && class(own) == class(size));
        Some([size, entry_points(module).find(|entry| !agrees(entry))?])
    }))
}

fn is_size(item: &Item) -> bool {
    let built_in = item.decoration(Decoration::BuiltIn).map(|decoration| decoration.at(2));
    item.head.op.is_constant() && built_in == Some(BuiltIn::WorkgroupSize as u32)
}

/// Whether each entry point of the constant's file states the same size itself, as glslang's do.
fn is_repeated(module: &Module, homes: &Homes<'_>, constant: &Item) -> bool {
    let size = Vec::from_iter(constant.head.ids().skip(2).map(|id| Some(homes.get(id, Op::Constant)?.at(2))));
    let states_it = |entry: &Item| {
        module.all(Op::ExecutionMode).map(|mode| &mode.head).any(|mode| {
            [mode.at(0), mode.at(1)] == [entry.head.at(1), ExecutionMode::LocalSize as u32]
                && size == [2, 3, 4].map(|index| Some(mode.at(index)))
        })
    };
    entry_points(module).filter(|entry| entry.file == constant.file).all(states_it)
}

/// The entry points that run in workgroups.
fn entry_points(module: &Module) -> impl Iterator<Item = &Item> {
    use ExecutionModel::{GLCompute, Kernel, MeshEXT, MeshNV, TaskEXT, TaskNV};
    let models = [GLCompute, Kernel, TaskNV, MeshNV, TaskEXT, MeshEXT].map(|model| model as u32);
    module.all(Op::EntryPoint).filter(move |entry| models.contains(&entry.head.at(0)))
}
