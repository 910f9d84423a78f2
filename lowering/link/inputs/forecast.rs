//! Leaves what a link drops out of its neutral objects' debug information.
//!
//! A neutral object is lowered before garbage collection, so the neutral objects' own references are followed to
//! forecast which sections will be dropped. Native objects can make the forecast wrong. The format's driver therefore
//! checks it after garbage collection, and if it was wrong, the link starts again, with the objects lowered for what
//! was really dropped.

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
    /// By section: whether it is expected to be dropped. Sections past the end of this list are kept.
    pub dropped: Vec<bool>,
}

/// What is needed to check the forecast, and to restart the link if it was wrong.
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

    /// Checks the forecast, and returns whether it was wrong. The format's driver then has to return at once, so that
    /// the link can start again.
    ///
    /// `taken` gives each object in the link, with the C names of its definitions that were dropped, whether by garbage
    /// collection or in favour of another object's copy. Only the names of neutral objects are read.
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

/// Whether the symbol has debug information.
fn is_described(symbol: &Symbol) -> bool {
    !symbol.lines.is_empty() || symbol.description.is_some()
}

/// Marks as dropped each section that no kept section, constructor, destructor or name in `roots` leads to.
pub fn predict<'n>(objects: &mut [Neutral], roots: impl Iterator<Item = &'n str>) {
    if !objects.iter().any(|neutral| neutral.object.symbols.iter().any(is_described)) {
        return;
    }
    let graph = Graph::new(objects.iter().map(|neutral| &*neutral.object).collect());
    let mut dropped: Vec<_> = graph.objects.iter().map(|object| vec![true; object.sections.len()]).collect();
    let mut waiting: Vec<_> = roots.filter_map(|name| graph.named(name)).collect();
    for (owner, object) in graph.objects.iter().enumerate() {
        waiting.extend(object.constructors.iter().chain(&object.destructors).map(|hook| (owner, hook.function)));
        let is_kept = |place: Place| object.sections[place.section].is_kept();
        waiting.extend(object.symbols().filter(|(_, it)| it.place.is_some_and(is_kept)).map(|(id, _)| (owner, id)));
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
                section.traits().differences.iter().for_each(|difference| reach(difference.to));
                section.splices.iter().for_each(|splice| reach(splice.variable));
                symbol.handler.iter().flat_map(|it| [Some(it.personality), it.data]).flatten().for_each(reach);
            }
            Some(_) => {}
        }
    }
    objects.iter_mut().zip(dropped).for_each(|(neutral, dropped)| neutral.dropped = dropped);
}

/// An object's index in `Graph::objects`, and one of its symbols.
type Node = (usize, SymbolId);

struct Graph<'o> {
    objects: Vec<&'o Object>,
    /// The winning definition of each global name. Empty if there is only one object, whose own symbol table is
    /// searched instead.
    globals: HashMap<&'o str, Node>,
    /// The thread-local variable that each accessor function refers to.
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
