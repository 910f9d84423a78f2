//! The code that the linker writes: it loads data, sets up a thread, and runs constructors.

use wasm_encoder::{BlockType, InstructionSink, MemArg, MemArgTarget};

use crate::lowering::link::ids::AtomId;
use crate::lowering::wasm::encode::{PROCEDURE, body};
use crate::lowering::wasm::layout::addresses::{Loading, Memory};
use crate::lowering::wasm::layout::numbering::{Got, Numbering};
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Object, Target, Traits};
use crate::lowering::wasm::read::types::{function_type, type_of};
use crate::lowering::wasm::symbols::exports::Exports;
use crate::lowering::wasm::symbols::linker_defined::{CALL_DESTRUCTORS, LinkerDefined};
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::target::System;

/// By WASI's convention, the host calls this export before any other.
const INITIALIZE: &str = "_initialize";
const WORD: MemArg = MemArg { offset: 0, align: 2, target: MemArgTarget::Memory(0), ordering: None };
/// The states of `Memory::flag`, which is 0 until an instance starts to load the data.
const LOADING: i32 = 1;
const LOADED: i32 = 2;

/// What the linker has to do about constructors.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    None,
    /// Run them before each export, and the destructors after it.
    Wrap,
    /// Export them for the host to run.
    Export,
    /// Run them as the module is instantiated.
    Start,
}

pub struct Startup {
    constructors: Vec<AtomId>,
    destructors: Option<AtomId>,
    duty: Duty,
}

impl Startup {
    pub fn plan(program: &Program<'_>) -> Result<Self> {
        let constructors = constructors(program)?;
        let is_command = Program::is_command(program.plan);
        let destructors = if is_command && !program.constructors_are_called { destructors(program)? } else { None };
        let duty = match () {
            _ if program.constructors_are_called || constructors.is_empty() && destructors.is_none() => Duty::None,
            _ if is_command => Duty::Wrap,
            // A start function runs before the host can see the exported memory, so it could make no WASI call.
            _ if program.plan.target.system == System::Wasi => Duty::Export,
            _ => Duty::Start,
        };
        Ok(Self { constructors, destructors, duty })
    }

    /// Keeps `__wasm_call_ctors` if the linker is to call it. This has to be done before anything is numbered.
    pub fn keep(&self, own: &mut Object<'_>) {
        if self.duty != Duty::None {
            own.atoms[LinkerDefined::CallConstructors as usize].traits |= Traits::KEPT;
        }
    }

    /// Writes the functions, and returns the index of the one that starts the module.
    pub fn write<'a>(
        &self,
        program: &mut Program<'a>,
        numbering: &mut Numbering<'a>,
        (memory, got): (&Memory<'a>, &Got),
        exports: &mut Exports<'_>,
    ) -> Result<Option<u32>> {
        let call_constructors = LinkerDefined::CallConstructors.atom();
        let bodies = [self.call_constructors(program), init_thread(program, memory, got)];
        for (atom, body) in [call_constructors, LinkerDefined::InitThread.atom()].into_iter().zip(bodies) {
            let body = program.store.keep(body);
            program.atom_mut(atom).set_body(body);
        }
        if self.duty == Duty::Wrap {
            exports.values_mut().for_each(|target| self.wrap(program, numbering, target));
        }
        if self.duty == Duty::Export && exports.insert(INITIALIZE, Target::Atom(call_constructors, 0)).is_some() {
            let problem = format!("the module has constructors, and its {INITIALIZE} does not run them");
            return Err(Error::usage(problem!("{problem}", "have it call __wasm_call_ctors")));
        }
        let constructors = (self.duty == Duty::Start).then_some(program.atom(call_constructors).place);
        if memory.segments.iter().all(|segment| matches!(segment.loading, Loading::Active | Loading::Needless)) {
            return Ok(constructors);
        }
        let code = body(|code| {
            init_memory(code, program, memory);
            constructors.into_iter().for_each(|index| _ = code.call(index));
        });
        let start =
            numbering.add_function(&mut program.objects[0], "__wasm_init_memory", PROCEDURE, program.store.keep(code));
        Ok(Some(program.atom(start).place))
    }

    fn call_constructors(&self, program: &Program<'_>) -> Vec<u8> {
        body(|code| {
            for &constructor in &self.constructors {
                code.call(program.atom(constructor).place);
                function_type(program.signature(constructor)).results().iter().for_each(|_| _ = code.drop());
            }
        })
    }

    fn wrap<'a>(&self, program: &mut Program<'a>, numbering: &mut Numbering<'a>, export: &mut Target) {
        let Some(function) = export.atom().filter(|&atom| program.atom(atom).space == Space::Function) else {
            return;
        };
        let (ty, index) = (program.signature(function), |atom| program.atom(atom).place);
        let code = body(|code| {
            if !self.constructors.is_empty() {
                code.call(index(LinkerDefined::CallConstructors.atom()));
            }
            (0..function_type(ty).params().len() as u32).for_each(|parameter| _ = code.local_get(parameter));
            [function].into_iter().chain(self.destructors).for_each(|function| _ = code.call(index(function)));
        });
        let name = program.store.keep_text(format!("{}.command_export", program.atom(function).name));
        *export = Target::Atom(numbering.add_function(&mut program.objects[0], name, ty, program.store.keep(code)), 0);
    }
}

/// The constructors, by priority and then in link order.
fn constructors(program: &Program<'_>) -> Result<Vec<AtomId>> {
    let mut all = Vec::new();
    for object in program.objects.iter().filter(|object| object.is_present) {
        for constructor in &object.constructors {
            let index = constructor.symbol_index as usize;
            let wrong = |problem: Problem| {
                let name = program.plan.wording.symbol(object.symbols[index].name.as_bytes());
                Err(Error::input(object.file, problem.after(format!("the constructor {name} "))))
            };
            match object.bindings[index].target {
                _ if object.is_discarded(&object.symbols[index]) => {}
                Target::Atom(atom, _) if function_type(program.signature(atom)).params().is_empty() => {
                    all.push((constructor.priority, atom));
                }
                Target::Atom(..) => return wrong(problem!("has parameters, and wasm passes it none", "remove them")),
                Target::Missing => return wrong(problem!("is undefined", "add the object that defines it")),
                Target::Absolute(_) => {}
            }
        }
    }
    all.sort_by_key(|&(priority, _)| priority);
    Ok(all.into_iter().map(|(_, atom)| atom).collect())
}

fn destructors(program: &Program<'_>) -> Result<Option<AtomId>> {
    let Some((object, symbol)) = program.definition(CALL_DESTRUCTORS) else { return Ok(None) };
    match object.atom_of(symbol).filter(|atom| atom.space == Space::Function) {
        Some(atom) if object.signature(atom) == PROCEDURE => Ok(object.own_target(symbol).atom()),
        other => {
            let found = other.map_or(format!("a {}", symbol.space), |atom| type_of(object, atom));
            Err(Error::input(object.file, problem!("{CALL_DESTRUCTORS} is {found}", "make it a function () -> ()")))
        }
    }
}

/// The first instance on a shared memory loads the data. Any other waits until that is done.
fn init_memory(code: &mut InstructionSink<'_>, program: &Program<'_>, memory: &Memory<'_>) {
    let Some(flag) = memory.flag.map(u32::cast_signed) else { return load(code, program, memory) };
    code.block(BlockType::Empty).block(BlockType::Empty).block(BlockType::Empty);
    code.i32_const(flag).i32_const(0).i32_const(LOADING).i32_atomic_rmw_cmpxchg(WORD).br_table([0, 1], 2).end();
    load(code, program, memory);
    code.i32_const(flag).i32_const(LOADED).i32_atomic_store(WORD);
    code.i32_const(flag).i32_const(-1).memory_atomic_notify(WORD).drop().br(1).end();
    code.i32_const(flag).i32_const(LOADING).i64_const(-1).memory_atomic_wait32(WORD).drop().end();
    let spent = memory.in_file().zip(0..).filter(|(segment, _)| !segment.is_thread_local());
    spent.for_each(|(_, index)| _ = code.data_drop(index));
}

fn load(code: &mut InstructionSink<'_>, program: &Program<'_>, memory: &Memory<'_>) {
    let mut index = 0;
    for segment in &memory.segments {
        let (address, size) = (segment.address as i32, segment.contents.size as i32);
        match segment.loading {
            Loading::Passive => _ = code.i32_const(address).i32_const(0).i32_const(size).memory_init(0, index),
            Loading::Filled => _ = code.i32_const(address).i32_const(0).i32_const(size).memory_fill(0),
            Loading::Active | Loading::Needless => {}
        }
        index += u32::from(segment.is_in_file());
    }
    let base = program.place(Target::Atom(LinkerDefined::ThreadBase.atom(), 0));
    if let (Some(base), Some(block)) = (base, memory.thread_block()) {
        code.i32_const(block.address as i32).global_set(base);
    }
}

/// The body of `__wasm_init_tls`, whose parameter is the address of a new thread's block.
fn init_thread(program: &Program<'_>, memory: &Memory<'_>, got: &Got) -> Vec<u8> {
    body(|code| {
        if let Some(base) = program.place(Target::Atom(LinkerDefined::ThreadBase.atom(), 0)) {
            code.local_get(0).global_set(base);
        }
        let Some(block) = memory.thread_block() else { return };
        if block.is_in_file() {
            code.local_get(0).i32_const(0).i32_const(block.contents.size as i32).memory_init(0, 0);
        }
        for (&target, &global) in got.iter().filter(|&(&target, _)| program.is(target, Traits::THREAD_LOCAL)) {
            let offset = program.place(target).unwrap_or(0).wrapping_sub(block.address);
            code.local_get(0).i32_const(offset as i32).i32_add().global_set(global);
        }
    })
}
