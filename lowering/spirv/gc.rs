//! Garbage collection: drops the items that nothing uses, and reports the imports that are still needed.

use rspirv::spirv::{Decoration, LinkageType, Op};

use super::exports::Definitions;
use super::grammar::Section;
use super::module::{Homes, Item, Module};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::report::{Finding, undefined};
use crate::lowering::plan::wording::Wording;
use crate::model::error::Result;
use crate::model::names::demangled;

/// Tells, by its index, whether an item is one of the roots or is needed by one.
fn reach(module: &Module, homes: &Homes<'_>, roots: &[usize]) -> impl Fn(usize) -> bool + use<> {
    let atom = |index: usize| AtomId { object: ObjectId(0), index: index as u32 };
    let live = Live::reachable(
        [module.items.len()].into_iter(),
        1,
        |_, marker| roots.iter().for_each(|&root| marker.keep(atom(root))),
        |from, marker| {
            let needed = module.items[from.index as usize].needs().filter_map(|id| homes.index(id));
            needed.for_each(|index| marker.keep(atom(index)));
        },
    );
    move |index| live.has(atom(index))
}

/// Drops the unreachable items. `kept` are the indexes of further roots. With `keep_all`, only unused imports are
/// dropped.
pub fn sweep(module: &mut Module, kept: &[usize], keep_all: bool) {
    let is_root = |item: &Item| match item.head.op {
        _ if item.linkage() == Some(LinkageType::Import) => false,
        _ if keep_all || item.section < Section::Globals => true,
        // The host may refer to a specialisation constant, a built-in or a bound resource that no code uses.
        op if op.is_constant() || op == Op::Variable => [Decoration::SpecId, Decoration::BuiltIn, Decoration::Binding]
            .into_iter()
            .any(|it| item.decoration(it).is_some()),
        op => !op.is_type() && !matches!(op, Op::Function | Op::Undef),
    };
    let homes = module.homes();
    let roots = (0..module.items.len()).filter(|&index| is_root(&module.items[index])).chain(kept.iter().copied());
    let is_live = reach(module, &homes, &roots.collect::<Vec<_>>());
    let stays = |(index, item): (usize, &Item)| match item.head.op {
        Op::TypeForwardPointer => homes.index(item.head.at(0)).is_some_and(&is_live),
        _ => is_live(index),
    };
    let mut staying = Vec::from_iter(module.items.iter().enumerate().map(stays)).into_iter();
    module.items.retain(|_| staying.next() == Some(true));
}

/// Whether the item is an unresolved import. Built-in variables stay imports, for the GPU's driver to provide.
fn is_missing(item: &Item) -> bool {
    item.linkage() == Some(LinkageType::Import) && item.decoration(Decoration::BuiltIn).is_none()
}

pub fn check_imports(module: &Module, inputs: &Inputs<'_>, definitions: &Definitions) -> Result<()> {
    let missing: Vec<_> = module.items.iter().filter(|item| is_missing(item)).map(|item| (item, item.name())).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let homes = module.homes();
    let mut users = vec![Vec::new(); module.items.len()];
    for (index, user) in module.items.iter().enumerate().filter(|(_, user)| user.head.op != Op::EntryPoint) {
        for used in user.needs().filter_map(|id| homes.index(id)).filter(|&used| used != index) {
            users[used].pop_if(|last| *last == index);
            users[used].push(index);
        }
    }
    let findings = missing.iter().enumerate().map(|(count, (item, name))| {
        let places = homes.index(item.head.at(1)).map(|index| users[index].clone()).unwrap_or_default();
        let advice = (count == 0).then(|| definitions.near_miss(name)).flatten();
        Finding { name, places, advice }
    });
    Err(undefined(Wording::default(), &findings.collect::<Vec<_>>(), |&user| {
        let (file, name) = (inputs.files[module.items[user].file.index()], module.items[user].name());
        if name.is_empty() { file.to_string() } else { format!("{file}, in {}", demangled(&name)) }
    }))
}
