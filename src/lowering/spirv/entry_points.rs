//! Keeps what each entry point says about itself true, now that it reaches into other modules.

use indexmap::{IndexMap, IndexSet};
use rspirv::grammar::OperandKind as Kind;
use rspirv::spirv::{Op, StorageClass};

use super::collect::reach;
use super::grammar::{Instruction, VERSION_1_4, Word};
use super::module::{Item, Module};
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::report::{Finding, Wording, refuse_duplicates};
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

/// An entry point lists the variables that its calls reach: all since SPIR-V 1.4, and before that only inputs and outputs.
pub fn list_interfaces(module: &mut Module) {
    let is_listed = |head: &Instruction| {
        let class = StorageClass::from_u32(head.at(2));
        head.is_variable()
            && (module.version >= VERSION_1_4 || matches!(class, Some(StorageClass::Input | StorageClass::Output)))
    };
    let (homes, items) = (module.homes(), module.items.iter().enumerate());
    let variables: Vec<_> = items.clone().filter(|(_, item)| is_listed(&item.head)).collect();
    let relist = |(index, entry): (usize, &Item)| {
        let is_reached = reach(module, &homes, &[index]);
        let reached = variables.iter().filter(|(index, _)| is_reached(*index)).map(|(_, item)| item.head.at(1));
        let listed: IndexSet<_> = entry.head.ids().skip(1).chain(reached).collect();
        let start = entry.head.words.iter().enumerate().filter(|(at, word)| *at < 2 || !word.is_id());
        let interface = listed.into_iter().map(|value| Word { kind: Kind::IdRef, value });
        (index, start.map(|(_, word)| *word).chain(interface).collect())
    };
    for (index, words) in Vec::from_iter(items.filter(|(_, item)| item.head.op == Op::EntryPoint).map(relist)) {
        module.items[index].head.words = words;
    }
}
