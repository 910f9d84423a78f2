//! macOS' runtime. dyld calls `main` itself, after the constructors and with the thread-locals set up, so only a static
//! program needs start-up code.

mod x86_64;

use super::builder::{Builder, Part};
use super::{CXX_FUNCTIONS, MEMORY_FUNCTIONS, Standings, linux, windows};
use crate::lowering::link::mentions::Standing;
use crate::lowering::plan::Plan;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::target::{Kind, Target};

/// The entry point of a static program, as a C name.
pub const ENTRY: &str = "__static_start";

/// What compilers use unasked, besides the functions for memory.
const UNASKED: &str = "_tlv_bootstrap _tlv_atexit __cxa_atexit __stack_chk_fail __stack_chk_guard __chkstk_darwin \
    ___chkstk_darwin bzero __bzero memset_pattern16 __divti3 __udivti3 __modti3 __umodti3";

/// What a static program may use, besides the functions for memory and for C++.
const ALONE: &str = "exit _exit _Exit atexit __cxa_atexit __stack_chk_fail __stack_chk_guard __chkstk_darwin \
    ___chkstk_darwin bcmp bzero __bzero memset_pattern16";

/// Whether the link stands in for a compiler's driver. Only ld64's dialect has a debug map.
pub fn is_offered(plan: &Plan) -> bool {
    plan.macho.debug_map.is_none()
}

/// The C names that come from libSystem if nothing else has them.
pub fn unasked() -> impl Iterator<Item = &'static str> {
    MEMORY_FUNCTIONS.into_iter().chain(UNASKED.split(' '))
}

pub fn needs_start_up(plan: &Plan) -> bool {
    is_offered(plan) && plan.kind == Kind::Bin && plan.is_static() && plan.entry.is_none()
}

/// The start-up code of a static program, which only x86-64 has, and what else the program lacks.
pub fn start_up(target: Target, standing: Standings<'_>) -> Result<Object> {
    let part = |name: &str| part(name, standing);
    let mut builder = Builder::new(target, &part);
    builder.object.section_bounds("__DATA,__mod_init_func")?;
    builder.object.section_bounds("__DATA,__mod_term_func")?;
    builder.add(ENTRY)?;
    let offered = MEMORY_FUNCTIONS.into_iter().chain(CXX_FUNCTIONS).chain(ALONE.split(' '));
    for name in offered.filter(|name| standing(name) == Standing::Needed) {
        builder.add(name)?;
    }
    Ok(builder.object)
}

fn part(name: &str, standing: Standings<'_>) -> Part {
    match name {
        "_fini" => Part::Instead("__crt_nothing"),
        _ if standing(name).is_defined() => Part::Elsewhere,
        ENTRY => Part::listed(x86_64::START),
        "__crt_constructors" => Part::Same("__start___DATA,__mod_init_func"),
        "__crt_constructors_end" => Part::Same("__stop___DATA,__mod_init_func"),
        "__fini_array_start" => Part::Instead("__start___DATA,__mod_term_func"),
        "__fini_array_end" => Part::Instead("__stop___DATA,__mod_term_func"),
        "__crt_draw_canary" if standing("__stack_chk_guard") == Standing::Needed => Part::listed(x86_64::DRAW_CANARY),
        "__crt_draw_canary" => Part::Same("__crt_nothing"),
        "__crt_exit_at_once" => Part::listed(x86_64::EXIT_AT_ONCE),
        "__chkstk_darwin" | "___chkstk_darwin" => Part::listed(windows::PROBE_STACK_X86_64),
        "bzero" | "__bzero" => Part::listed(x86_64::BZERO),
        "memset_pattern16" => Part::listed(x86_64::MEMSET_PATTERN16),
        _ => linux::portable_x86_64_part(name, standing),
    }
}
