//! Decides what each object's symbols stand for: a definition, an import, nothing, or a stub that traps.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use wasmparser::SymbolFlags;

use super::linker_defined::LinkerDefined;
use super::program::Program;
use crate::lowering::link::ids::{ObjectId, SymbolId};
use crate::lowering::link::inputs::Inputs;
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::try_map;
use crate::lowering::plan::wording::Wording;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Binding, Object, Symbol, Target};
use crate::lowering::wasm::read::types::type_of;
use crate::model::error::{Error, Problem, Result};
use crate::model::text::decode;

/// A trapping stub's body: its size, no locals, `unreachable` and `end`.
const TRAP: &[u8] = &[3, 0, 0x00, 0x0b];

pub fn bind<'a>(job: &Job<'_>, program: &mut Program<'a>, inputs: &Inputs<'a>) -> Result<()> {
    let listed = listed_imports(program, inputs)?;
    let wraps = job.wraps().filter_map(|(from, to)| program.names.find(from).zip(program.names.find(to))).collect();
    let binder = Binder { program, imports: imports(program, &listed), wraps };
    let bound = try_map(&program.objects, |object| binder.object(object))?;
    for (object, (bindings, stubs)) in program.objects.iter_mut().zip(bound) {
        object.bindings = bindings;
        object.atoms.extend(stubs);
    }
    Ok(())
}

/// The names that may be imported: those in stub libraries, in `import_lists`, and in a `libx.imports` beside `libx.a`.
fn listed_imports(program: &Program<'_>, inputs: &Inputs<'_>) -> Result<HashSet<SymbolId>> {
    let mut archives: Vec<_> = inputs.files.iter().filter(|it| it.member.is_some()).map(|it| it.path).collect();
    archives.dedup_by_key(|path| path.as_os_str());
    let beside = archives.iter().map(|path| path.with_extension("imports")).filter(|path| program.store.exists(path));
    let mut listed: HashSet<_> =
        program.stubs.imports().filter_map(|(name, _)| program.names.find(name.as_bytes())).collect();
    for path in program.options.import_lists.iter().cloned().chain(beside) {
        let text = decode(program.store.open(&path)?.1);
        listed.extend(text.lines().filter_map(|line| program.names.find(line.trim().as_bytes())));
    }
    Ok(listed)
}

/// The import for each undefined name. Names with the same module, field and type share one, as some tools demand.
fn imports(program: &Program<'_>, listed: &HashSet<SymbolId>) -> HashMap<SymbolId, Target> {
    let import = |id: SymbolId| {
        let (home, symbol) = program.winner(id).filter(|(_, symbol)| symbol.is(SymbolFlags::UNDEFINED))?;
        let atom = home.atom_of(symbol)?;
        // A function that is only ever referred to weakly is null, since a missing import stops the module loading.
        let is_optional = symbol.space == Space::Function && symbol.is(SymbolFlags::BINDING_WEAK);
        let is_allowed = program.options.import_undefined || listed.contains(&id);
        let ty = if symbol.space.has_signature() { home.signature(atom) } else { atom.bytes };
        let identity = (symbol.space, home.imports[atom.detail as usize], ty);
        let is_imported = !is_optional && (is_allowed || home.stated_import(symbol).is_some());
        is_imported.then(|| (id, identity, home.own_target(symbol)))
    };
    let ids = (0..program.names.all().len()).into_par_iter().with_min_len(1 << 12).map(SymbolId::new);
    let mut firsts = HashMap::default();
    let all: Vec<_> = ids.filter_map(import).collect();
    all.into_iter().map(|(id, identity, target)| (id, *firsts.entry(identity).or_insert(target))).collect()
}

/// The name that a symbol refers to after `--wrap`.
pub fn wrapped_name<'a>(program: &Program<'a>, symbol: &Symbol<'a>) -> &'a str {
    let is_wrapped = |name: &str| symbol.is_global() && program.plan.wrap.iter().any(|wrapped| wrapped == name);
    match symbol.name.strip_prefix("__real_") {
        Some(real) if is_wrapped(real) => real,
        _ if is_wrapped(symbol.name) => program.store.keep_text(format!("__wrap_{}", symbol.name)),
        _ => symbol.name,
    }
}

struct Binder<'p, 'a> {
    program: &'p Program<'a>,
    imports: HashMap<SymbolId, Target>,
    wraps: HashMap<SymbolId, SymbolId>,
}

impl<'a> Binder<'_, 'a> {
    /// The bindings, and the stubs that they add to the object's atoms.
    fn object(&self, object: &Object<'a>) -> Result<(Vec<Binding>, Vec<Atom<'a>>)> {
        let (mut bindings, mut stubs) = (Vec::with_capacity(object.symbols.len()), Vec::new());
        for symbol in &object.symbols {
            let target = self.target(object, symbol)?;
            let stub = object.atom_of(symbol).filter(|_| symbol.called).and_then(|own| {
                let why = match target.atom() {
                    Some(callee) if self.program.signature(callee) == object.signature(own) => return None,
                    Some(_) => "signature_mismatch",
                    None => "undefined",
                };
                let name = self.program.store.keep_text(format!("{why}:{}", symbol.name));
                stubs.push(Atom { signature: own.signature, ..Atom::new(Space::Function, name, TRAP) });
                Some((object.atoms.len() + stubs.len() - 1) as u32)
            });
            bindings.push(Binding { target, stub });
        }
        Ok((bindings, stubs))
    }

    fn target(&self, object: &Object<'a>, symbol: &Symbol<'a>) -> Result<Target> {
        if !symbol.is_global() {
            return Ok(if object.defines(symbol) { object.own_target(symbol) } else { Target::Missing });
        }
        let id = self.wraps.get(&symbol.id).copied().unwrap_or(symbol.id);
        let Some((home, winner)) = self.program.winner(id) else { return Ok(Target::Missing) };
        // Code may refer to `__memory_base` and `__table_base` as data symbols, as well as globals.
        if symbol.space == Space::Data && home.id == ObjectId(0) {
            match home.own_target(winner).atom() {
                Some(atom) if atom == LinkerDefined::MemoryBase.atom() => return Ok(Target::Absolute(0)),
                Some(atom) if atom == LinkerDefined::TableBase.atom() => {
                    return Ok(Target::Absolute(self.program.options.table_base));
                }
                _ => {}
            }
        }
        if !std::ptr::eq(symbol, winner) {
            agree(self.program.plan.wording, (object, symbol), (home, winner))?;
        }
        if home.defines(winner) {
            return Ok(home.own_target(winner));
        }
        let may_be_null = symbol.flags.contains(SymbolFlags::UNDEFINED | SymbolFlags::BINDING_WEAK)
            && matches!(symbol.space, Space::Function | Space::Data);
        Ok(self.imports.get(&id).copied().unwrap_or(if may_be_null { Target::Absolute(0) } else { Target::Missing }))
    }
}

/// Refuses two uses of a name that no valid module could hold together.
fn agree(
    wording: Wording,
    (object, symbol): (&Object<'_>, &Symbol<'_>),
    (home, winner): (&Object<'_>, &Symbol<'_>),
) -> Result<()> {
    let clash = |here: String, there: String| {
        let name = wording.symbol(symbol.name.as_bytes());
        let problem = format!("{name} is {here} here, and {there} in {}", home.file);
        Err(Error::input(object.file, Problem::new(problem, "make them agree")))
    };
    if symbol.space != winner.space {
        return clash(format!("a {}", symbol.space), format!("a {}", winner.space));
    }
    if let Some(there) = home.stated_import(winner)
        && let Some(here) = object.stated_import(symbol).filter(|&here| here != there)
    {
        let import = |(module, field)| format!("the import {module}.{field}");
        return clash(import(here), import(there));
    }
    if let (Space::Table | Space::Global | Space::Tag, Some(here), Some(there)) =
        (symbol.space, object.atom_of(symbol), home.atom_of(winner))
        && home.id != ObjectId(0)
    {
        let (here, there) = (type_of(object, here), type_of(home, there));
        if here != there {
            return clash(format!("a {} of type {here}", symbol.space), format!("one of type {there}"));
        }
    }
    Ok(())
}
