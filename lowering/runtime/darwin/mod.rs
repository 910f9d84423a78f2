//! macOS' runtime. dyld calls `main` itself, after the constructors and with the thread-locals set up, so only a static
//! program needs start-up code.

mod x86_64;

use super::MEMORY_FUNCTIONS;
use super::builder::{Builder, Part};
use crate::lowering::plan::Plan;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::target::{Kind, Target};

/// The entry point of a static program, as a C name.
pub const ENTRY: &str = "__static_start";

/// What compilers use unasked, besides the functions for memory.
const UNASKED: &str = "_tlv_bootstrap _tlv_atexit __cxa_atexit __stack_chk_fail __stack_chk_guard __chkstk_darwin \
    ___chkstk_darwin bzero __bzero memset_pattern16 __divti3 __udivti3 __modti3 __umodti3";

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

/// The start-up code of a static program, which only x86-64 has.
pub fn start_up(target: Target) -> Result<Object> {
    let part = |name: &str| match name {
        ENTRY => Part::listed(x86_64::START),
        "__crt_constructors" => Part::Same("__start___DATA,__mod_init_func"),
        "__crt_constructors_end" => Part::Same("__stop___DATA,__mod_init_func"),
        _ => Part::Elsewhere,
    };
    let mut builder = Builder::new(target, &part);
    builder.object.section_bounds("__DATA,__mod_init_func")?;
    builder.add(ENTRY)?;
    Ok(builder.object)
}
