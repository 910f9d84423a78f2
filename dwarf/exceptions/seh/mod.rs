//! Landing pads under Microsoft's exceptions, whose runtime has no personality for them.
//!
//! MSVC's C++, and Rust beside it, leave the thrown object on the thrower's stack. So the stack is never cut back while
//! an exception is in flight: a clean-up is a *funclet*, which the unwinder calls on top of all that is there. A landing
//! pad is no funclet. It expects its function's own stack pointer, and its first call would overwrite the thrower's
//! frames and the unwinder's.
//!
//! So the object gets a personality of downhaul's own. It copies that part of the stack to the heap, and jumps to the
//! pad with the copy as the exception. Resuming puts the copy back, and returns to the unwinder as if from a funclet.
//! The personality never reads the exception, so it serves those of every language, and cannot catch any.

mod aarch64;
mod x86_64;

use super::routines::provide;
use super::stretch::{Action, Stretch};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::exceptions::RESUME;
use crate::model::object::frame::Frame;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Library};
use crate::model::target::Arch;

/// The ending asks for the table itself in the unwind data, as it does of MinGW's personalities.
const PERSONALITY: &str = "__downhaul_personality_seh0";
const NO_UNWIND: u32 = u32::MAX;

/// For each stretch of the function: its end, and its landing pad, 0 or `NO_UNWIND`. The last one never ends.
pub fn table(stretches: &[Stretch<'_>]) -> Vec<u8> {
    let rows = stretches.iter().map(|stretch| match stretch.action {
        Action::Pass => [stretch.code.end, 0],
        Action::Stop => [stretch.code.end, NO_UNWIND],
        Action::Land(pad, _) => [stretch.code.end, pad],
    });
    rows.chain([[u32::MAX, 0]]).flatten().flat_map(u32::to_le_bytes).collect()
}

/// One processor's code for the personality.
struct Runtime {
    find_pad: Vec<u8>,
    frame: Frame,
    /// Where `find_pad` calls `LocalAlloc`, `enter` and `LocalFree`.
    calls: [u32; 3],
    enter: Vec<u8>,
    leave: Vec<u8>,
}

/// Defines the personality, which it returns, and the routine that resumes.
pub fn define_runtime(object: &mut Object) -> Result<SymbolId> {
    let Runtime { find_pad, frame, calls, enter, leave } =
        if object.arch() == Arch::X86_64 { x86_64::runtime() } else { aarch64::runtime() };
    let local = |name: &str, code: Vec<u8>| Definition::function(name, code).binding(Binding::Local);
    let mut from_kernel = |name| provide(object, name, Some(Library::Named("kernel32.dll".into())));
    let (allocate, free) = (from_kernel("LocalAlloc")?, from_kernel("LocalFree")?);
    let enter = object.define(local("__downhaul_enter_landing_pad", enter))?;
    object.define(local(RESUME, leave))?;

    let mut personality = local(PERSONALITY, find_pad).frame(frame);
    for (offset, callee) in calls.into_iter().zip([allocate, enter, free]) {
        personality = personality.relocation(offset, Reloc::Call, callee, 0);
    }
    object.define(personality)
}
