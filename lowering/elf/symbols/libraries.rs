//! Decides which shared libraries the image records, and checks that the needs of all that it loads are met.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::program::Program;
use crate::lowering::elf::read::library::Library;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::report::refuse_undefined;
use crate::lowering::plan::severity::Severity;
use crate::model::error::{DiagnosticKind, Problem, Result};
use crate::model::names::text;

/// Which library needs which, by their indexes.
struct Graph<'g, 'a> {
    libraries: &'g [Library<'a>],
    by_name: HashMap<&'a [u8], usize>,
}

impl<'g, 'a> Graph<'g, 'a> {
    fn new(libraries: &'g [Library<'a>]) -> Self {
        let mut by_name = HashMap::default();
        for (index, library) in libraries.iter().enumerate() {
            library.names().for_each(|name| _ = by_name.entry(name).or_insert(index));
        }
        Self { libraries, by_name }
    }

    /// Sets `is_loaded` for a library and all that it needs, transitively. Appends the newly marked ones to `loaded`.
    fn load(&self, library: usize, is_loaded: &mut [bool], loaded: &mut Vec<usize>) {
        let mut waiting = vec![library];
        while let Some(index) = waiting.pop() {
            if !std::mem::replace(&mut is_loaded[index], true) {
                loaded.push(index);
                waiting.extend(self.libraries[index].needs.iter().filter_map(|name| self.by_name.get(name)));
            }
        }
    }

    /// By library: whether it needs, even indirectly, a library that is missing or only a stub. Its undefined symbols
    /// then cannot be checked.
    fn in_doubt(&self) -> Vec<bool> {
        let (mut clients, mut waiting) = (vec![Vec::new(); self.libraries.len()], Vec::new());
        for (index, library) in self.libraries.iter().enumerate() {
            for name in &library.needs {
                match self.by_name.get(name) {
                    Some(&needed) if !self.libraries[needed].is_import_stub() => clients[needed].push(index),
                    _ => waiting.push(index),
                }
            }
        }
        let mut in_doubt = vec![false; self.libraries.len()];
        while let Some(index) = waiting.pop() {
            in_doubt[index] = true;
            waiting.append(&mut clients[index]);
        }
        in_doubt
    }
}

/// Decides which libraries get a `DT_NEEDED` entry. `is_used` says which ones the objects need.
pub fn settle(is_used: &[bool], libraries: &mut [Library<'_>], globals: &mut [Symbol]) {
    let graph = Graph::new(libraries);
    let mut is_needed: Vec<_> = libraries.iter().zip(is_used).map(|(it, &is_used)| it.is_needed || is_used).collect();
    let (mut is_loaded, mut loaded) = (vec![false; libraries.len()], Vec::new());
    (0..libraries.len()).filter(|&index| is_needed[index]).for_each(|it| graph.load(it, &mut is_loaded, &mut loaded));
    // If a library uses a symbol of another that its `DT_NEEDED` omits, the output has to record that other library.
    while let Some(index) = loaded.pop() {
        for (_, id) in libraries[index].requirements().filter(|&(at, _)| libraries[index].version(at).is_none()) {
            let Some(library) = globals[id.index()].library() else { continue };
            let provider = &libraries[library];
            // `by_name` has only the first file of a library that was given twice.
            let is_there = is_loaded[library] || is_loaded[graph.by_name[provider.name]];
            // The provider stayed dormant during resolution, so some other library must define the symbol too.
            let is_spare = provider.is_dormant && !provider.is_loaded && !provider.is_import_stub();
            if !is_there && !is_spare {
                is_needed[library] = true;
                graph.load(library, &mut is_loaded, &mut loaded);
            }
        }
    }
    for (index, library) in libraries.iter_mut().enumerate() {
        (library.is_needed, library.is_loaded) = (is_needed[index], is_loaded[index]);
    }

    // Symbols bound to an unneeded library become undefined. Only weak references and dead code refer to them.
    for id in libraries.iter().filter(|library| !library.is_needed).flat_map(|library| &library.ids) {
        let symbol = &mut globals[id.index()];
        if symbol.library().is_some_and(|library| !is_needed[library]) && symbol.is(Traits::USED) {
            (symbol.place, symbol.size) = (Place::Undefined, 0);
            // The loader cannot be asked for a version of a library that the image does not record.
            symbol.traits.set(Traits::PREEMPTIBLE, symbol.is(Traits::PREEMPTIBLE) && !symbol.is(Traits::VERSIONED));
        }
    }
}

/// Reports the undefined symbols of the loaded libraries that nothing will define at run time.
pub fn check_requirements(job: &mut Job<'_>, program: &Program<'_>) -> Result<()> {
    let severity = program.severity(program.plan.elf.undefined_in_libraries);
    if severity == Severity::Ignore {
        return Ok(());
    }
    let graph = Graph::new(&program.libraries);
    warn_of_missing(job, &graph);
    let checked = program.libraries.iter().zip(graph.in_doubt()).filter(|(it, in_doubt)| it.is_loaded && !in_doubt);
    // By name, the references that the link's chosen definition does not satisfy, each with its version and its file.
    let mut open = IndexMap::<_, Vec<_>, foldhash::fast::FixedState>::default();
    for (library, _) in checked {
        for (index, id) in library.requirements() {
            if !is_met(program, id, library.version(index)) {
                open.entry(program.name(id)).or_default().push((library.version(index), library.file));
            }
        }
    }
    if open.is_empty() {
        return Ok(());
    }
    for library in program.libraries.iter().filter(|library| library.is_loaded) {
        for (name, version) in library.definitions() {
            open.get_mut(name).into_iter().for_each(|needs| needs.retain(|&(needed, _)| !serves(version, needed)));
        }
    }
    let spell = |name: &[u8], version: Option<&[u8]>| {
        job.store.keep(version.map_or(name.into(), |version| [name, b"@", version].concat()))
    };
    let unmet = open.iter().flat_map(|(name, needs)| needs.iter().map(|&(version, file)| (spell(name, version), file)));
    let traits =
        |name: &[u8]| program.names.find(name).map_or(Traits::empty(), |id| program.globals[id.index()].traits);
    let unmet = unmet.filter(|(name, _)| !traits(name).contains(Traits::EXPORTED));
    let advice = |name: &[u8]| match traits(name).contains(Traits::LOCALISED) {
        true => Some("it is defined, but not exported".into()),
        false => Some("pass --allow-shlib-undefined if it is found at run time".into()),
    };
    job.tolerate_unless(
        severity == Severity::Fail,
        refuse_undefined(program.plan.wording, unmet, advice, ToString::to_string),
    )
}

/// Whether the definition that the link chose for a name meets a library's need for it.
fn is_met(program: &Program<'_>, id: SymbolId, version: Option<&[u8]>) -> bool {
    let symbol = &program.globals[id.index()];
    let Place::Library { library, index } = symbol.place else { return symbol.is(Traits::EXPORTED) };
    let library = &program.libraries[library as usize];
    library.is_loaded && serves(library.version(index as usize), version)
}

/// The loader compares versions only if both the definition and the reference have one.
fn serves(defined: Option<&[u8]>, needed: Option<&[u8]>) -> bool {
    defined.zip(needed).is_none_or(|(defined, needed)| defined == needed)
}

fn warn_of_missing(job: &mut Job<'_>, graph: &Graph<'_, '_>) {
    // If the system's folders are not searched, it is no surprise that the system's libraries are missing.
    let system = ["libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so", "libgcc_s.so", "ld-linux", "ld-musl"];
    let plan = job.plan;
    let is_excused = |name: &[u8]| {
        plan.name.as_ref().is_some_and(|own| own.as_encoded_bytes() == name)
            || (!plan.elf.searches_system && system.iter().any(|start| name.starts_with(start.as_bytes())))
    };
    let mut missing = IndexMap::new();
    for library in graph.libraries.iter().filter(|library| library.is_loaded) {
        for &name in library.needs.iter().filter(|name| !graph.by_name.contains_key(*name) && !is_excused(name)) {
            missing.entry(name).or_insert(library.file);
        }
    }
    for (name, client) in missing {
        let name = text(name);
        let problem =
            format!("{client} needs {name}, which was not found, so what that uses is neither checked nor exported");
        job.warn(DiagnosticKind::Loading, Problem::new(problem, "add its folder with -L"));
    }
}
