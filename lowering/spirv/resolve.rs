//! Takes the modules that the link needs, and binds each import to the export of its name.

use foldhash::HashSet;
use indexmap::IndexMap;
use rspirv::spirv::{LinkageType, Op};

use super::grammar::{Id, enumerant};
use super::module::{Homes, Item, Module};
use super::{bridge, merge, read};
use crate::lowering::link::extract::all_at_once::Resolver;
use crate::lowering::link::ids::FileId;
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::report::{gather, refuse_duplicates};
use crate::lowering::plan::wording::Wording;
use crate::model::error::{Error, Result, problem};
use crate::model::names::demangled;
use crate::model::target::System;

/// The modules that are named, and the archive members that they or the `wanted` names need, in order.
pub fn take_files<'a>(job: &Job<'a>, inputs: &Inputs<'a>, wanted: &[&'a [u8]]) -> Result<Vec<Module>> {
    let modules = try_map(inputs.select(|_| true), |id| read::read(id, inputs.files[id.index()]))?;
    let store = job.store;
    let mentions = |file: FileId| {
        let mut mentions = Mentions::default();
        for (item, linkage) in modules[file.index()].items.iter().filter_map(|item| Some((item, item.linkage()?))) {
            let role = if linkage == LinkageType::Import { Role::Needs } else { Role::Defines };
            mentions.push(store.keep(item.name()), role);
        }
        mentions
    };
    let mut resolver = Resolver::new();
    for file in inputs.select(|file| file.mode.lazy) {
        resolver.add_lazy_symbols(&Vec::from_iter(mentions(file).definitions().map(|name| (name, file))))?;
    }
    resolver.mention(wanted, Role::Needs)?;
    resolver.extract(inputs.select(|file| !file.mode.lazy), |file| Ok(((), mentions(file))))?;
    let taken: HashSet<_> = resolver.finish().1.iter().map(|taken| taken.file.index()).collect();
    Ok(modules.into_iter().enumerate().filter(|(file, _)| taken.contains(file)).map(|(_, module)| module).collect())
}

/// Merges what means the same, and leaves one item for each name: its export, or else its first import.
pub fn bind(module: &mut Module, inputs: &Inputs<'_>, system: System) -> Result<()> {
    let mut equals = merge::equals(module, |_| false)?;
    // Vulkan's reflection tools read debug names, so structures of one shape but different names are merged only if
    // they are part of a linked symbol's type.
    if system == System::Vulkan {
        let shared = symbol_types(module, &equals);
        equals = merge::equals(module, |id| !shared.contains(&equals[id as usize]))?;
    }
    module.replace(&equals);

    let (homes, mut chosen, mut bridges) = (module.homes(), Vec::from_iter(0..=module.last_id), Vec::new());
    for (name, claims) in claims(module, inputs)? {
        let winner = &module.items[claims[0]];
        for (index, loser) in claims[1..].iter().map(|&index| (index, &module.items[index])) {
            let (from, to) = (loser.symbol_type(), winner.symbol_type());
            if from == to {
                chosen[loser.head.at(1) as usize] = winner.head.at(1);
            } else if system == System::Opencl
                && let Some(signature) = bridge::signature(&homes, from, to)
            {
                let returns_value = homes.get(signature.0, Op::TypeVoid).is_none();
                bridges.push((index, winner.head.at(1), signature, returns_value));
            } else {
                return Err(mismatch(&homes, inputs, &name, loser, winner));
            }
        }
    }
    for (index, callee, signature, returns_value) in bridges {
        bridge::build(module, index, callee, signature, returns_value);
    }
    chosen.extend(chosen.len() as Id..=module.last_id);
    module.replace(&chosen);
    Ok(())
}

/// The types that make up the types of symbols with linkage, each as its representative in `equals`.
fn symbol_types(module: &Module, equals: &[Id]) -> HashSet<Id> {
    let (homes, mut found) = (module.homes(), HashSet::default());
    let mut waiting: Vec<_> =
        module.items.iter().filter(|item| item.linkage().is_some()).map(Item::symbol_type).collect();
    while let Some(id) = waiting.pop() {
        if found.insert(equals[id as usize]) {
            waiting.extend(homes.item(id).into_iter().flat_map(Item::needs));
        }
    }
    found
}

/// For each name, the indexes of the items that have it, the winner first.
fn claims(module: &Module, inputs: &Inputs<'_>) -> Result<IndexMap<Vec<u8>, Vec<usize>>> {
    let mut claims = IndexMap::<_, Vec<_>>::new();
    for linkage in [LinkageType::Export, LinkageType::LinkOnceODR, LinkageType::Import] {
        for (index, item) in module.items.iter().enumerate().filter(|(_, item)| item.linkage() == Some(linkage)) {
            claims.entry(item.name()).or_default().push(index);
        }
    }
    let exports = module.items.iter().filter(|item| item.linkage() == Some(LinkageType::Export));
    let exports: Vec<_> = exports.map(|item| (item.name(), inputs.files[item.file.index()])).collect();
    let places = gather(exports.iter().map(|(name, file)| (&name[..], file)));
    refuse_duplicates(Wording::default(), places, ToString::to_string)?;
    Ok(claims)
}

fn mismatch(homes: &Homes<'_>, inputs: &Inputs<'_>, name: &[u8], loser: &Item, winner: &Item) -> Error {
    let [own, other] = [loser, winner].map(|item| spell(homes, item.symbol_type(), 4));
    let other = if own == other { "has other decorations or deeper parts".into() } else { format!("is {other}") };
    let (name, place) = (demangled(name), inputs.files[winner.file.index()]);
    let message = problem!("the type of {name} is {own}, but in {place} it {other}", "declare it alike in both");
    Error::input(inputs.files[loser.file.index()], message)
}

/// A type for people to read, to some depth.
fn spell(homes: &Homes<'_>, id: Id, depth: usize) -> String {
    let Some(head) = homes.item(id).map(|item| &item.head).filter(|_| depth > 0) else { return "...".into() };
    let part = |index| spell(homes, head.at(index), depth - 1);
    let list = |first| Vec::from_iter((first..head.words.len()).take(12).map(part)).join(", ");
    match head.op {
        Op::TypeInt => format!("{}{}", if head.at(2) == 0 { "int" } else { "signed int" }, head.at(1)),
        Op::TypeFloat => format!("float{}", head.at(1)),
        Op::TypeVector | Op::TypeMatrix => format!("{}x{}", part(1), head.at(2)),
        Op::TypeArray => format!("{}[{}]", part(1), part(2)),
        Op::TypeRuntimeArray => format!("{}[]", part(1)),
        Op::TypeStruct => format!("{{{}}}", list(1)),
        Op::TypePointer => format!("{} {}*", enumerant(head.words[1]).unwrap_or_default(), part(2)),
        Op::TypeFunction => format!("{}({})", part(1), list(2)),
        Op::Constant => head.at(2).to_string(),
        op => format!("{op:?}").trim_start_matches("Type").to_lowercase(),
    }
}
