//! Leaves what a link drops out of its neutral objects' debug information.
//!
//! An object is lowered before garbage collection, so the neutral objects' own references are followed
//! to forecast what will go. Native objects can make the forecast wrong. The format's driver therefore checks it after
//! garbage collection, and if it failed, the link starts again from objects that are lowered for what was really dropped.

use std::sync::Arc;

use foldhash::HashMap;

use super::{File, Inputs};
use crate::lowering::link::ids::FileId;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Binding, Place, Symbol};

/// A neutral object among the inputs.
#[derive(Clone)]
pub struct Neutral {
    pub file: FileId,
    pub object: Arc<Object>,
    /// By section. Those past the end are kept.
    pub dropped: Vec<bool>,
}

/// What a second attempt would start from.
#[derive(Default)]
pub struct Forecast<'a> {
    inputs: Option<Inputs<'a>>,
    objects: Vec<Neutral>,
    has_failed: bool,
}

impl<'a> Forecast<'a> {
    pub fn new(inputs: &Inputs<'a>, mut objects: Vec<Neutral>) -> Self {
        objects.retain(|neutral| neutral.object.symbols.iter().any(is_described));
        Self { inputs: (!objects.is_empty()).then(|| inputs.clone()), objects, has_failed: false }
    }

    /// Whether the link must start again, so that its driver is to return at once.
    ///
    /// Each object that was taken comes with the C names of the symbols that it defines in what was dropped, whether
    /// by garbage collection or for another object's copy. Only the names of neutral objects are read.
    pub fn fails<'n, Names: IntoIterator<Item = &'n [u8]>>(
        &mut self,
        taken: impl IntoIterator<Item = (File<'a>, Names)>,
    ) -> bool {
        let Some(inputs) = &self.inputs else { return false };
        // Each lowered object has a path of its own in the store, even where their names are equal.
        let key = |file: File<'_>| std::ptr::from_ref(file.path).cast::<u8>();
        let mut objects: HashMap<_, _> =
            std::mem::take(&mut self.objects).into_iter().map(|it| (key(inputs.files[it.file.index()]), it)).collect();
        for (file, names) in taken {
            let Some(mut neutral) = objects.remove(&key(file)) else { continue };
            let object = &*neutral.object;
            let mut dropped = vec![false; object.sections.len()];
            let symbols = names.into_iter().filter_map(|name| object.find(str::from_utf8(name).ok()?));
            symbols.filter_map(|id| object.symbol(id).place).for_each(|place| dropped[place.section] = true);
            let is_wrong = |place: Place| dropped[place.section] != (neutral.dropped.get(place.section) == Some(&true));
            if object.symbols.iter().filter(|symbol| is_described(symbol)).filter_map(|it| it.place).any(is_wrong) {
                neutral.dropped = dropped;
                self.objects.push(neutral);
            }
        }
        self.has_failed = !self.objects.is_empty();
        if !self.has_failed {
            self.inputs = None;
        }
        self.has_failed
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// After a failure: the inputs as they were loaded, and the objects to lower again.
    pub fn take_correction(&mut self) -> Option<(Inputs<'a>, Vec<Neutral>)> {
        let Self { inputs, objects, has_failed } = std::mem::take(self);
        has_failed.then_some((inputs?, objects))
    }
}

fn is_described(symbol: &Symbol) -> bool {
    !symbol.lines.is_empty() || symbol.description.is_some()
}

/// Marks as dropped each section that neither a hook nor one of these names leads to.
pub fn predict<'n>(objects: &mut [Neutral], roots: impl Iterator<Item = &'n str>) {
    if !objects.iter().any(|neutral| neutral.object.symbols.iter().any(is_described)) {
        return;
    }
    let graph = Graph::new(objects.iter().map(|neutral| &*neutral.object).collect());
    let mut dropped: Vec<_> = graph.objects.iter().map(|object| vec![true; object.sections.len()]).collect();
    let mut waiting: Vec<_> = roots.filter_map(|name| graph.named(name)).collect();
    for (owner, object) in graph.objects.iter().enumerate() {
        waiting.extend(object.constructors.iter().chain(&object.destructors).map(|hook| (owner, hook.function)));
    }
    while let Some((owner, id)) = waiting.pop() {
        let Some((owner, id)) = graph.definition(owner, id) else { continue };
        let (object, symbol) = (graph.objects[owner], graph.objects[owner].symbol(id));
        let mut reach = |id| waiting.push((owner, id));
        match symbol.place {
            None => graph.accessed.get(&(owner, id)).copied().into_iter().for_each(reach),
            Some(place) if std::mem::take(&mut dropped[owner][place.section]) => {
                let section = &object.sections[place.section];
                section.relocations.iter().for_each(|relocation| reach(relocation.symbol));
                section.splices.iter().for_each(|splice| reach(splice.variable));
                symbol.handler.iter().flat_map(|it| [Some(it.personality), it.data]).flatten().for_each(reach);
            }
            Some(_) => {}
        }
    }
    objects.iter_mut().zip(dropped).for_each(|(neutral, dropped)| neutral.dropped = dropped);
}

/// A symbol, with its object's place in the graph.
type Node = (usize, SymbolId);

struct Graph<'o> {
    objects: Vec<&'o Object>,
    /// The definition that wins each name. One object needs none, since it has a table of its own.
    globals: HashMap<&'o str, Node>,
    /// The thread-local that each accessor reaches.
    accessed: HashMap<Node, SymbolId>,
}

impl<'o> Graph<'o> {
    fn new(objects: Vec<&'o Object>) -> Self {
        let (mut globals, mut accessed) = (HashMap::default(), HashMap::default());
        let bindings: &[_] = if objects.len() > 1 { &[Binding::Global, Binding::Weak] } else { &[] };
        for &binding in bindings {
            for (owner, object) in objects.iter().enumerate() {
                let defined = object.symbols().filter(|(_, it)| it.place.is_some() || it.generated);
                for (id, symbol) in defined.filter(|(_, symbol)| symbol.binding == binding) {
                    globals.entry(&*symbol.name).or_insert((owner, id));
                }
            }
        }
        for (owner, object) in objects.iter().enumerate() {
            accessed.extend(object.accessors.iter().map(|accessor| ((owner, accessor.function), accessor.variable)));
        }
        Self { objects, globals, accessed }
    }

    fn named(&self, name: &str) -> Option<Node> {
        match self.objects[..] {
            [only] => only.find(name).map(|id| (0, id)),
            _ => self.globals.get(name).copied(),
        }
    }

    fn definition(&self, owner: usize, id: SymbolId) -> Option<Node> {
        let symbol = self.objects[owner].symbol(id);
        if self.objects.len() == 1 || symbol.binding == Binding::Local {
            Some((owner, id))
        } else {
            self.named(&symbol.name)
        }
    }
}
