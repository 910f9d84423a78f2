//! What a link exports to later ones.

use indexmap::IndexMap;
use rspirv::grammar::OperandKind;
use rspirv::spirv::{Decoration, LinkageType, Op};

use super::grammar::{Instruction, string};
use super::module::{Item, Module};
use crate::lowering::constant_time;
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::report::{Finding, near_miss, undefined};
use crate::lowering::plan::Plan;
use crate::lowering::plan::wording::Wording;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::export::{Export, Exported};
use crate::model::target::{Kind, System};

/// The index of the item that defines each name.
pub struct Definitions(IndexMap<Vec<u8>, usize>);

impl Definitions {
    pub fn of(module: &Module, inputs: &Inputs<'_>) -> Result<Self> {
        let named = |(index, item): (usize, &Item)| {
            let name = item.name();
            constant_time::refuse_global(inputs.files[item.file.index()], &name).map(|()| (name, index))
        };
        module
            .items
            .iter()
            .enumerate()
            .filter(|(_, item)| is_definition(item))
            .map(named)
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn near_miss(&self, name: &[u8]) -> Option<String> {
        near_miss(Wording::default(), name, self.0.keys().map(Vec::as_slice))
    }

    /// The items that define the names which the settings give.
    pub fn find_all(&self, names: &[&[u8]]) -> Result<Vec<usize>> {
        let missing = |name| {
            let finding = Finding { name, places: vec!["an export directive or --keep"], advice: self.near_miss(name) };
            undefined(Wording::default(), &[finding], ToString::to_string)
        };
        names.iter().map(|&name| self.0.get(name).copied().ok_or_else(|| missing(name))).collect()
    }
}

fn is_definition(item: &Item) -> bool {
    item.linkage().is_some_and(|linkage| linkage != LinkageType::Import)
}

/// The symbol that a directive exports.
pub fn exported<'e>(plan: &Plan, export: &'e Export) -> Result<&'e str> {
    let refuse = |why: Problem| Err(Error::unsupported(why.after(format!("the export {export} is not supported: "))));
    match (&export.source, plan.kind) {
        (Exported::Forward(_), _) => refuse("SPIR-V has no forwarders".into()),
        (_, Kind::Module) if plan.target.system == System::Vulkan => {
            refuse(problem!("Vulkan loads no module that has exports", "make a library with -k object"))
        }
        (Exported::Symbol(symbol), Kind::Object) if *symbol != export.name => {
            refuse("an object keeps its symbols' names".into())
        }
        (Exported::Symbol(symbol), _) => Ok(symbol),
    }
}

/// Removes the linkage of every definition, and then exports `exports`. `indexes` starts with their items, in order.
pub fn export_only(module: &mut Module, exports: &[Export], indexes: &[usize]) -> Result<()> {
    for item in module.items.iter_mut().filter(|item| is_definition(item)) {
        if item.names.iter().all(|name| Some(name.at(0)) != item.id()) {
            let operands = [(OperandKind::IdRef, item.head.at(1))].into_iter().chain(string(&item.name()));
            item.names.push(Instruction::new(Op::Name, operands));
        }
        item.undecorate(Decoration::LinkageAttributes);
    }
    for (export, &index) in exports.iter().zip(indexes) {
        let item = &mut module.items[index];
        if item.linkage().is_some() {
            let problem = format!("the export {export} is not supported: a SPIR-V symbol has one name");
            return Err(Error::unsupported(problem));
        }
        let start =
            [(OperandKind::IdRef, item.head.at(1)), (OperandKind::Decoration, Decoration::LinkageAttributes as u32)];
        let end = [(OperandKind::LinkageType, LinkageType::Export as u32)];
        item.decorations
            .push(Instruction::new(Op::Decorate, start.into_iter().chain(string(export.name.as_bytes())).chain(end)));
    }
    Ok(())
}
