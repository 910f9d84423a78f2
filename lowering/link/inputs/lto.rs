//! Fat objects, which hold LLVM's bitcode beside their machine code. The link takes the machine code.

use std::fmt::Display;

use memchr::memmem;

use crate::model::error::{Error, Result, problem};

/// Refuses a fat object that was compiled with `-fsanitize=cfi`, since only link-time optimisation emits its checks.
///
/// Bitcode holds its callees' names as plain bytes. A check calls a type test, and a trap or a handler if that fails.
pub fn check_fat_object(file: impl Display, bitcode: &[u8]) -> Result<()> {
    let calls_any = |names: &[&str]| names.iter().any(|name| memmem::find(bitcode, name.as_bytes()).is_some());
    if calls_any(&["llvm.type.test", "llvm.type.checked.load"])
        && calls_any(&["llvm.ubsantrap", "__ubsan_handle_cfi_check_fail", "__cfi_slowpath"])
    {
        return Err(Error::unsupported(problem!(
            "{file} has its checks of control flow only in LTO code, and link-time optimisation is not supported",
            "compile it with -fsanitize=kcfi, or without -fsanitize=cfi"
        )));
    }
    Ok(())
}
