//! Call sites, as the tables that personality routines read.
//!
//! An unwinder knows frames and nothing of languages. In each frame it calls the function's *personality* routine, which
//! looks the call up in the function's table and says where to land, if anywhere. So call sites are lowered to what a
//! producer could have stated by hand: a constant, and a personality with that constant for its data.
//!
//! ELF, Mach-O and MinGW share one table, `lsda`, and their runtimes have personalities for it. Microsoft's runtime has
//! none that can enter a landing pad, so `seh` brings its own.

mod lsda;
mod routines;
mod seh;
mod stretch;

use self::routines::{gnu_personality, provide, unwinder};
use self::stretch::stretches;
use crate::model::error::{Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::exceptions::{CallSite, RESUME};
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Handler};
use crate::model::target::{Arch, Env, System, Target};

/// The symbol of the table that a function's call sites are lowered to.
pub fn table_name(function: &str) -> String {
    format!("{function}.call_sites")
}

/// Replaces the object's call sites with tables and personalities.
pub fn lower(object: &mut Object, target: Target) -> Result<()> {
    let functions = std::mem::take(&mut object.call_sites);
    let Some(&first) = functions.keys().next() else { return Ok(()) };
    if target.arch == Arch::Wasm32 {
        return Err(refusal(object, first, "wasm has no call sites", "catch with the code's own `try_table`"));
    } else if target.system == System::Uefi {
        return Err(refusal(object, first, "UEFI has no unwinder to read call sites", "leave them out"));
    }
    let is_microsoft = target.system == System::Windows && target.env != Env::Gnu && !has_gnu_runtime(object);
    if !is_microsoft && object.find(RESUME).is_some() {
        provide(object, RESUME, unwinder(target))?;
    }
    let mut seh_personality = None;
    for (&function, sites) in &functions {
        let stretches = stretches(sites, object.symbol(function).size() as u32);
        let own = object.symbol(function).handler.map(|handler| handler.personality);
        let (personality, table) = match own {
            Some(personality) => (personality, lsda::table(&stretches)),
            None if is_microsoft => {
                check_microsoft(object, function, sites)?;
                let personality = seh_personality.map_or_else(|| seh::define_runtime(object), Ok)?;
                (*seh_personality.insert(personality), (seh::table(&stretches), Vec::new()))
            }
            None => (gnu_personality(object, sites, target)?, lsda::table(&stretches)),
        };
        let data = Some(define_table(object, function, table)?);
        object.symbol_mut(function).handler = Some(Handler { personality, data });
    }
    Ok(())
}

/// Whether the producer has chosen an unwinder of GCC's kind: by a personality, or by saying where `RESUME` is.
fn has_gnu_runtime(object: &Object) -> bool {
    let handlers = object.symbols.iter().filter_map(|symbol| symbol.handler);
    let resume = object.find(RESUME).map(|id| object.symbol(id));
    resume.is_some_and(|resume| resume.place.is_some() || resume.import.is_some())
        || handlers.map(|it| &object.symbol(it.personality).name).any(|name| name.ends_with("_seh0"))
}

fn check_microsoft(object: &Object, function: SymbolId, sites: &[CallSite]) -> Result<()> {
    let what = if !matches!(object.arch(), Arch::X86_64 | Arch::Aarch64) {
        "call sites under MSVC's exceptions are supported only on x86_64 and aarch64"
    } else if sites.iter().any(|site| !site.catches.is_empty()) {
        "a call site cannot catch under MSVC's exceptions"
    } else {
        return Ok(());
    };
    Err(refusal(object, function, what, "link for MinGW's runtime, with --env gnu"))
}

fn refusal(object: &Object, function: SymbolId, what: &str, way_out: &str) -> Error {
    let name = &object.symbol(function).name;
    Error::unsupported(problem!("function {name}: {what}", "{way_out}"))
}

/// A table reaches each type through a pointer, since the type may lie in another image.
fn define_table(object: &mut Object, function: SymbolId, (bytes, types): lsda::Table) -> Result<SymbolId> {
    let local = |name: String, bytes: Vec<u8>| Definition::read_only(name, bytes).binding(Binding::Local);
    let function = object.symbol(function);
    let mut table = local(table_name(&function.name), bytes).align(4);
    table.section.comdat = function.place.and_then(|place| object.sections[place.section].comdat);
    for (offset, ty) in types {
        let name = format!("{}.caught", object.symbol(ty).name);
        let pointer = match object.find(&name) {
            Some(pointer) => pointer,
            None if object.arch() == Arch::Riscv32 => {
                object.define(local(name, vec![0; 4]).relocation(0, Reloc::Abs32, ty, 0))?
            }
            None => object.define(local(name, vec![0; 8]).relocation(0, Reloc::Abs64, ty, 0))?,
        };
        table = table.relocation(offset, Reloc::Rel32, pointer, 0);
    }
    object.define(table)
}
