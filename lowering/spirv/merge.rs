//! Finds the types, constants and other items that mean the same.
//!
//! Two items are the same if their words and decorations are, ids being compared in the same way. Types may refer to
//! themselves through pointers, so all pointers start out alike, and each round tells more of them apart.

use foldhash::{HashMap, HashSet};
use rspirv::grammar::OperandKind as Kind;
use rspirv::spirv::{Decoration, Op, StorageClass};

use super::grammar::{Id, Instruction};
use super::module::{Item, Module};
use crate::model::error::{Error, Result, problem};

/// Each level of pointers in a type may take a round.
const MOST_ROUNDS: usize = 256;

/// For each id, the first id that means the same. `by_name` says which structure types must also have equal debug
/// names.
pub fn equals(module: &Module, by_name: impl Fn(Id) -> bool) -> Result<Vec<Id>> {
    let mut is_pointer = vec![false; module.last_id as usize + 1];
    module.all(Op::TypePointer).for_each(|pointer| is_pointer[pointer.head.at(0) as usize] = true);
    let items = module.items.iter().filter(|item| can_merge(item));
    let (mut earlier, mut firsts) = (vec![0; is_pointer.len()], Vec::from_iter(0..=module.last_id));
    for _ in 0..MOST_ROUNDS {
        let mut seen = HashMap::default();
        for (item, own) in items.clone().filter_map(|item| Some((item, item.id()?))) {
            let named = match item.head.op {
                Op::TypeStruct => by_name(own),
                _ => item.head.is_variable() && item.decoration(Decoration::BuiltIn).is_none(),
            };
            let class = |id: Id| if is_pointer[id as usize] { earlier[id as usize] } else { firsts[id as usize] };
            let key = key(item, named, |id| if id == own { 0 } else { class(id) });
            firsts[own as usize] = *seen.entry((earlier[own as usize], key)).or_insert(own);
        }
        if firsts == earlier {
            return Ok(firsts);
        }
        earlier.clone_from(&firsts);
    }
    Err(Error::limit(problem!("pointer types nest past the limit of {MOST_ROUNDS}", "simplify them")))
}

fn can_merge(item: &Item) -> bool {
    match item.head.op {
        // Such variables stand for something outside the module, which an entry point may list only once.
        Op::Variable if item.linkage().is_none() => {
            let places = [Decoration::BuiltIn, Decoration::Location, Decoration::Binding];
            item.head.at(2) == StorageClass::PushConstant as u32
                || places.into_iter().any(|place| item.decoration(place).is_some())
        }
        op => op.is_type() || op.is_constant() || matches!(op, Op::Undef | Op::String | Op::ExtInstImport),
    }
}

fn key(item: &Item, named: bool, class: impl Fn(Id) -> Id) -> Vec<u32> {
    let encode = |instruction: &Instruction| instruction.encoded(&class).collect::<Vec<_>>();
    let names = if named { &item.names[..] } else { &[] };
    let mut remarks: Vec<_> = item.decorations.iter().chain(names).map(encode).collect();
    remarks.sort_unstable();
    remarks.dedup();
    item.code().flat_map(|instruction| instruction.encoded(&class)).chain(remarks.into_iter().flatten()).collect()
}

/// Cleans up after ids were merged: drops duplicate items, and forward pointers whose types are already defined.
pub fn tidy(module: &mut Module) {
    let (mut stated, mut defined) = (HashSet::default(), HashSet::default());
    module.items.retain(|item| match item.id() {
        Some(id) => defined.insert(id),
        None if item.head.op == Op::TypeForwardPointer && defined.contains(&item.head.at(0)) => false,
        None => stated.insert(item.code().cloned().collect::<Vec<_>>()),
    });

    // `OpCopyLogical` is invalid between equal types, which merging may have made of its two.
    if module.items.iter().flat_map(Item::code).any(|instruction| instruction.op == Op::CopyLogical) {
        let typed = |instruction: &Instruction| instruction.result().zip(instruction.first(Kind::IdResultType));
        let types: HashMap<_, _> = module.items.iter().flat_map(Item::code).filter_map(typed).collect();
        for copy in module.items.iter_mut().flat_map(|item| &mut item.body) {
            if copy.op == Op::CopyLogical && types.get(&copy.at(2)) == Some(&copy.at(0)) {
                copy.op = Op::CopyObject;
            }
        }
    }
}
