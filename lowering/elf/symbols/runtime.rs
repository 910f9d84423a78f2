//! Adds to an ELF link what `lowering/runtime` finds lacking, and the stubs of the libraries that it imports from.

use object::elf::{STB_WEAK, SymbolInfo};

use super::imports;
use super::program::Program;
use crate::lowering::elf::emit::emit_runtime;
use crate::lowering::elf::machine::Machine;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::inputs::{File, Origin, RUNTIME};
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::Standing;
use crate::lowering::link::names::Names;
use crate::lowering::neutral::{self, Import};
use crate::lowering::plan::{Mode, Plan};
use crate::lowering::runtime::{Standings, linux};
use crate::model::error::Result;
use crate::model::target::Kind;

/// The files that come after all the inputs. The runtime's own imports are added to `imports`.
pub fn files<'a>(
    job: &Job<'a>,
    machine: &Machine,
    standing: Standings<'_>,
    imports: &mut Vec<Import>,
) -> Result<Vec<File<'a>>> {
    let mut files = Vec::new();
    if let Some(object) = linux::object(job.plan, job.target, standing, imports)? {
        let is_new = |import: &Import| {
            matches!(standing(&import.name), Standing::Unknown | Standing::Needed)
                && imports.iter().all(|other| other.name != import.name)
        };
        let more: Vec<_> = neutral::imports(&object, job.target)?.into_iter().filter(is_new).collect();
        imports.extend(more);
        let bytes = emit_runtime(&object, job.target, machine, job.plan.abi.as_deref())?;
        let (path, bytes) = job.store.hold(RUNTIME, bytes.into());
        let mode = Mode { lazy: true, ..Mode::default() };
        files.push(File { path, bytes, mode, origin: Origin::Neutral, ..File::default() });
    }
    files.extend(imports::stubs(job, machine, imports)?);
    Ok(files)
}

/// Whether start-up code finds the program's segments through the file's headers, as a C library's does, and downhaul's.
pub fn reads_headers(program: &Program<'_>) -> bool {
    let is_supplied = program.plan.kind == Kind::Bin && program.objects.iter().any(|object| object.file.is_runtime());
    is_supplied || program.defined(linux::LIBC_START).is_some()
}

/// Makes an undefined `__gxx_personality_v0` weak if no code catches or cleans up, so that the library loads without
/// the C++ runtime.
///
/// A destructor's `noexcept` is enough to refer to the personality routine. A process that has it still binds it.
pub fn loosen_personality(plan: &Plan, names: &Names<'_>, globals: &mut [Symbol]) {
    let find = |name: &str| names.find(name.as_bytes());
    let landing_calls = ["_Unwind_Resume", "__cxa_begin_catch", "__cxa_call_unexpected", "__cxa_call_terminate"];
    if let Some(id) = find("__gxx_personality_v0")
        && let symbol @ Symbol { place: Place::Undefined, .. } = &mut globals[id.index()]
        && plan.elf.supplies_runtime
        && plan.kind == Kind::Shared
        && landing_calls.into_iter().all(|name| find(name).is_none())
    {
        symbol.info = SymbolInfo::new(STB_WEAK, symbol.kind());
        symbol.traits.remove(Traits::STRONG);
    }
}
