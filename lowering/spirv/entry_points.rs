//! Checks the entry points' names, and completes their lists of interface variables once modules are joined.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use rspirv::grammar::OperandKind as Kind;
use rspirv::spirv::{Op, StorageClass};

use super::grammar::{Instruction, VERSION_1_4, Word};
use super::module::{Homes, Item, Module};
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::report::{Finding, refuse_duplicates};
use crate::lowering::plan::wording::Wording;
use crate::model::error::Result;

/// No two entry points of one execution model may share a name.
pub fn check_names(module: &Module, inputs: &Inputs<'_>) -> Result<()> {
    let mut places = IndexMap::<_, Vec<_>>::new();
    for entry in module.all(Op::EntryPoint) {
        places.entry((entry.head.at(0), entry.head.text())).or_default().push(inputs.files[entry.file.index()]);
    }
    let findings = places.iter().map(|((_, name), places)| Finding {
        name,
        places: places.clone(),
        advice: Some("each entry point needs a name of its own".into()),
    });
    refuse_duplicates(Wording::default(), findings.collect(), ToString::to_string)
}

/// Adds to each entry point's interface the variables that its calls reach: all of them since SPIR-V 1.4, and before
/// that only inputs and outputs.
pub fn list_interfaces(module: &mut Module) {
    let is_listed = |head: &Instruction| {
        let class = StorageClass::from_u32(head.at(2));
        head.is_variable()
            && (module.version >= VERSION_1_4 || matches!(class, Some(StorageClass::Input | StorageClass::Output)))
    };
    let (homes, items) = (module.homes(), module.items.iter().enumerate());
    let variables = items.clone().filter(|(_, item)| is_listed(&item.head)).map(|(index, _)| index);
    let ways = ways_to(module, &homes, variables.collect());
    let relist = |(index, entry): (usize, &Item)| {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![index]);
        while let Some(from) = waiting.pop() {
            waiting.extend(ways[from].iter().filter(|&&to| reached.insert(to)));
        }
        let heads = reached.into_iter().map(|index| &module.items[index].head);
        let reached = heads.filter(|head| is_listed(head)).map(|head| head.at(1));
        let listed: IndexSet<_> = entry.head.ids().skip(1).chain(reached).collect();
        let start = entry.head.words.iter().enumerate().filter(|(at, word)| *at < 2 || !word.is_id());
        let interface = listed.into_iter().map(|value| Word { kind: Kind::IdRef, value });
        (index, start.map(|(_, word)| *word).chain(interface).collect())
    };
    for (index, words) in Vec::from_iter(items.filter(|(_, item)| item.head.op == Op::EntryPoint).map(relist)) {
        module.items[index].head.words = words;
    }
}

/// By item: the items that it refers to and that lead to one of the `goals`. This spares each entry point a walk
/// through shared code that reaches no goal.
fn ways_to(module: &Module, homes: &Homes<'_>, mut goals: Vec<usize>) -> Vec<Vec<usize>> {
    let mut users = vec![Vec::new(); module.items.len()];
    for (index, item) in module.items.iter().enumerate() {
        item.needs().filter_map(|id| homes.index(id)).for_each(|used| users[used].push(index));
    }
    let mut ways = vec![Vec::new(); module.items.len()];
    while let Some(goal) = goals.pop() {
        for user in std::mem::take(&mut users[goal]) {
            ways[user].push(goal);
            goals.push(user);
        }
    }
    ways
}
