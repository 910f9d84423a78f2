//! Sees to it that every constructor and destructor runs, once and by priority.
//!
//! No loader knows of the hook lists, and each runtime runs only some. A runtime brackets a list with *sentinels*, such
//! as `.CRT$XCA` and `.CRT$XCZ`, but that proves nothing: Microsoft's DLL runtime brackets `.CRT$XT*` and never runs
//! it. So a list counts as run only if live code refers to its sentinels. The hooks of any other list move to one that
//! is run; failing that they are registered with `atexit`, or become TLS callbacks.

use std::cmp::Reverse;

use foldhash::HashSet;
use object::pe;

use super::builder::Builder;
use super::exits;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::report::damaged;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::hook_lists::List;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, Class, Hold, State};
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::names::text;
use crate::tls::pe::{DIRECTORY, PROCESS_ATTACH, PROCESS_DETACH};

const ATEXIT: &str = "atexit";

/// The lists' sections, before garbage collection.
#[derive(Default)]
pub struct Survey {
    /// The sections that hold pointers to hooks, in order.
    entries: Vec<(List, AtomId)>,
    /// The sections that lie at a list's start or end.
    sentinels: Vec<(List, AtomId)>,
    /// The sentinels that belong in the image even if unreferenced. `take` lets them go, and `settle` makes them live.
    kept: HashSet<AtomId>,
}

/// Which hooks have to move, and the lists that they move to.
pub struct Hooks {
    /// The sections whose functions move to another list, in the order of the inputs.
    moved: Vec<(List, AtomId)>,
    constructors: List,
    destructors: Home,
    /// Whether the image has TLS callbacks.
    pub has_callbacks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    List(List),
    Atexit,
}

/// A function, with its priority.
type Hook = (Option<u16>, Symbol);

impl Survey {
    /// Finds the lists' sections, and lets only references keep the sentinels. Garbage collection then shows which
    /// lists are run.
    pub fn take(program: &mut Program<'_>) -> Self {
        let found = program.objects.iter().filter(|object| object.has_hook_lists).flat_map(|object| {
            let atoms = object.atoms().filter(|(_, it)| it.class == Class::Loaded && it.state != State::Discarded);
            atoms.filter_map(|(id, atom)| Some((List::of(atom.name)?.0, id)))
        });
        let mut survey = Self::default();
        for (list, id) in found.collect::<Vec<_>>() {
            let atom = program.atom_mut(id);
            // `.CRT$XCA`, `.CRT$XCZ` and the like are sentinels even if a runtime puts a function pointer in them.
            let is_end = matches!(List::of(atom.name), Some((_, b"A" | b"Z"))) && list != List::Callbacks;
            if atom.relocations.is_empty() {
                if std::mem::replace(&mut atom.hold, Hold::Need) != Hold::Need {
                    survey.kept.insert(id);
                }
            } else if !is_end {
                survey.entries.push((list, id));
                continue;
            }
            survey.sentinels.push((list, id));
        }
        survey
    }

    /// Adds `atexit` to the roots if destructors may need it. Removes any root that lies in a sentinel, since an export
    /// or `/INCLUDE` of a sentinel does not show that its list is run.
    pub fn amend_roots(&self, program: &Program<'_>, roots: &mut Vec<SymbolId>) {
        if self.entries.iter().any(|(list, _)| list.holds_destructors()) {
            roots.extend(program.find_defined(ATEXIT));
        }
        roots.retain(|id| !program.globals[id.index()].atom().is_some_and(|atom| self.kept.contains(&atom)));
    }

    /// After garbage collection: sees which lists are run, and decides where the other lists' hooks go.
    pub fn settle(mut self, job: &mut Job<'_>, program: &mut Program<'_>) -> Result<Hooks> {
        let mut run: Vec<_> = self.sentinels.iter().filter(|it| program.atom(it.1).is_live()).map(|it| it.0).collect();
        run.sort_unstable();
        run.dedup();
        self.kept.iter().for_each(|&id| program.atom_mut(id).state = State::Live);
        self.entries.retain(|&(_, id)| program.atom(id).is_live());

        let first_run = |lists: [List; 2]| lists.into_iter().find(|list| run.contains(list));
        let constructors = first_run([List::GnuConstructors, List::MsvcConstructors]).unwrap_or(List::Callbacks);
        // downhaul's own `atexit` is run by a destructor, and so cannot run the destructors.
        let atexit = program.find(ATEXIT).atom().filter(|&atom| !program.object(atom).file.is_runtime());
        let has_atexit = constructors != List::Callbacks && atexit.is_some();
        let destructors = match first_run([List::GnuDestructors, List::MsvcDestructors]) {
            None if has_atexit => Home::Atexit,
            list => Home::List(list.unwrap_or(List::Callbacks)),
        };
        let mut hooks = Hooks { moved: Vec::new(), constructors, destructors, has_callbacks: false };
        self.choose(job, program, &run, &mut hooks)?;
        Ok(hooks)
    }

    /// Decides which sections' hooks move. Neutral objects' always do, which gives them one order under every runtime.
    fn choose(&self, job: &mut Job<'_>, program: &Program<'_>, run: &[List], hooks: &mut Hooks) -> Result<()> {
        let is_neutral = |id: AtomId| program.object(id).is_neutral;
        let has_neutral = self.entries.iter().chain(&self.sentinels).any(|&(_, id)| is_neutral(id));
        // A runtime is linked in, but the entry point bypasses its start-up code. Compilers' constructors would find
        // that runtime uninitialised, so they are not run.
        let is_bypassed = hooks.constructors == List::Callbacks
            && self.sentinels.iter().any(|&(list, id)| list.holds_constructors() && self.kept.contains(&id));
        let can_call_back =
            has_loader(program) && (run.contains(&List::Callbacks) || program.find(DIRECTORY) == Symbol::Undefined);
        let mut idle = None;
        for &(list, id) in &self.entries {
            let name = program.atom(id).name;
            // clang names prioritised destructors' sections so that the lowest priority would run first. To be ordered
            // with neutral objects' destructors, or by downhaul's start-up code, they have to move too.
            let is_misplaced =
                has_neutral && list == List::MsvcDestructors && name.last().is_some_and(u8::is_ascii_digit);
            if run.contains(&list) && !is_neutral(id) && !is_misplaced {
                hooks.has_callbacks |= list == List::Callbacks && has_loader(program);
                continue;
            }
            let is_callback = hooks.home(list) == Home::List(List::Callbacks);
            if is_callback && !can_call_back && is_neutral(id) {
                let problem =
                    problem!("nothing in this image would run its constructors and destructors", "link a C runtime");
                return Err(Error::input(program.object(id).file, problem));
            } else if list == List::Initialisers || (is_callback && !can_call_back) || (is_bypassed && !is_neutral(id))
            {
                idle.get_or_insert(id);
            } else {
                hooks.has_callbacks |= is_callback;
                hooks.moved.extend((list != List::Callbacks).then_some((list, id)));
            }
        }
        if let Some(id) = idle {
            let section = text(program.atom(id).name);
            let problem =
                problem!("nothing runs the functions in {section}", "start the image in a C runtime that does");
            job.warn(DiagnosticKind::Loading, problem.at(program.object(id).file));
        }
        Ok(())
    }
}

/// Whether the loader calls TLS callbacks, which it does not for drivers and firmware.
fn has_loader(program: &Program<'_>) -> bool {
    let subsystem = program.options.header.subsystem;
    matches!(subsystem, Some(pe::IMAGE_SUBSYSTEM_WINDOWS_GUI | pe::IMAGE_SUBSYSTEM_WINDOWS_CUI))
}

impl Hooks {
    fn home(&self, list: List) -> Home {
        match list {
            _ if list.holds_constructors() => Home::List(self.constructors),
            _ if list.holds_destructors() => self.destructors,
            _ => Home::List(list),
        }
    }

    /// Puts the hooks in their lists, and returns the image's entry point, which may be synthetic.
    pub fn place(&self, builder: &mut Builder<'_, '_>, entry_name: Option<&str>) -> Result<Option<Symbol>> {
        let (program, mut entry) = (builder.program, entry_name.map(|name| builder.program.find(name)));
        // The loader skips the TLS callbacks of a DLL that has no entry point, so the DLL gets a trivial one.
        if entry.is_none() && self.has_callbacks {
            let mut code = builder.start(b".text", CODE, 16);
            entry = Some(code.stub(&program.machine.succeed, &[]));
            builder.finish([code]);
        }
        if self.moved.is_empty() {
            return Ok(entry);
        }
        let mut constructors = functions(program, self.moved.iter().filter(|(list, _)| list.holds_constructors()))?;
        let mut destructors = functions(program, self.moved.iter().rev().filter(|(list, _)| list.holds_destructors()))?;
        constructors.sort_by_key(|&(priority, _)| (priority.is_none(), priority));
        destructors.sort_by_key(|&(priority, _)| Reverse((priority.is_none(), priority)));
        self.moved.iter().for_each(|&(_, id)| builder.edit(id).state = State::Unused);

        match self.destructors {
            Home::List(List::Callbacks)
                if let Some(entry) = &mut entry
                    && !program.is_dll()
                    && !destructors.is_empty() =>
            {
                let exits = exits::make(builder, *entry, destructors.iter().map(|&(_, function)| function))?;
                constructors.splice(..0, exits.register.map(|register| (Some(0), register)));
                write(builder, List::Callbacks, vec![(None, exits.finish)], PROCESS_DETACH);
                *entry = exits.entry;
            }
            Home::List(list) => write(builder, list, destructors, PROCESS_DETACH),
            // `atexit` runs its handlers last first, so the destructors are registered in reverse.
            Home::Atexit => {
                let (atexit, mut code) = (program.find(ATEXIT), builder.start(b".text", CODE, 16));
                let register =
                    |&(_, function): &Hook| (Some(0), code.stub(&program.machine.call_with, &[function, atexit]));
                constructors = destructors.iter().rev().map(register).chain(constructors).collect();
                builder.finish([code]);
            }
        }
        write(builder, self.constructors, constructors, PROCESS_ATTACH);
        Ok(entry)
    }
}

/// The functions that these sections list, each section's in the order in which they would run.
fn functions<'p>(program: &Program<'_>, atoms: impl Iterator<Item = &'p (List, AtomId)>) -> Result<Vec<Hook>> {
    let mut hooks = Vec::new();
    for &(list, id) in atoms {
        let (object, atom) = (program.object(id), program.atom(id));
        let priority = List::of(atom.name).and_then(|(_, rest)| list.priority(rest));
        let mut relocations = atom.relocations.to_vec();
        relocations.sort_by_key(|relocation| relocation.virtual_address.get(LE));
        if list.runs_backwards() {
            relocations.reverse();
        }
        for relocation in &relocations {
            let row = program.machine.row(relocation.typ.get(LE)).filter(|row| row.address_size() == Some(8));
            let addend = row.and_then(|row| row.addend(atom.bytes, relocation.virtual_address.get(LE).into()).ok());
            match (program.target(object, relocation), addend) {
                (Symbol::At(home, _), _) if !program.atom(home).is_live() => {}
                (Symbol::At(home, value), Some(addend)) => {
                    hooks.push((priority, Symbol::At(home, value.wrapping_add(addend as u32))));
                }
                (Symbol::Absolute(0), Some(0)) => {}
                _ => return Err(damaged(object.file, format_args!("{} lists what is no function", text(atom.name)))),
            }
        }
    }
    Ok(hooks)
}

/// Adds hooks to a list, to run in this order. The loader calls a TLS callback for every event, so each hook in that
/// list is wrapped in a stub that runs it only for `reason`.
fn write(builder: &mut Builder<'_, '_>, list: List, mut hooks: Vec<Hook>, reason: u8) {
    if list == List::Callbacks {
        let (stub, mut code) = (&builder.program.machine.callbacks[reason as usize], builder.start(b".text", CODE, 16));
        hooks.iter_mut().for_each(|hook| *hook = (None, code.stub(stub, &[hook.1])));
        builder.finish([code]);
    } else if list.runs_backwards() {
        hooks.reverse();
    }
    for same in hooks.chunk_by(|a, b| a.0 == b.0) {
        let mut section = builder.start(builder.program.store.keep(list.section(same[0].0).into()), CONSTANT, 8);
        same.iter().for_each(|&(_, function)| _ = section.address(function));
        builder.finish([section]);
    }
}
