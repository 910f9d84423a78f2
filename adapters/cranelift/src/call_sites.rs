//! The handlers of `try_call` as call sites.
//!
//! Cranelift gives each handler its own block, and a call site has one landing pad. So a call with several handlers gets
//! a pad after the function's code, which branches on the selector.
//!
//! So does a call in the convention `tail`. The callee may have left by a tail call with more or fewer arguments on the
//! stack, and an unwinder cannot know that. The pad finds the stack pointer again from the frame pointer.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use cranelift_codegen::ir::{ExceptionTag, Function};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::{CompiledCode, FinalizedMachExceptionHandler};
use cranelift_module::{DataId, FuncOrDataId};
use downhaul::{Arch, CallSite, SymbolId};

use crate::symbols::Symbols;

/// Which of the system's exceptions enter a handler of `try_call`. Its block gets the exception as the first payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Handler {
    /// All, on their way to whatever catches them. The block ends by passing the exception to `_Unwind_Resume`.
    Cleanup,
    /// Those of a type, which it catches. The data is a C++ `std::type_info`.
    Catch(DataId),
    /// All, which it catches.
    CatchAll,
}

/// By tag, or `None` for the default handler.
pub type Handlers = HashMap<Option<ExceptionTag>, Handler>;

/// The function's call sites. Any pads that they need are appended to `code`.
pub fn call_sites(
    symbols: &Symbols,
    handlers: &Handlers,
    (function, compiled): (&Function, &CompiledCode),
    code: &mut Vec<u8>,
) -> Result<Vec<CallSite>> {
    let (mut sites, mut selectors) = (Vec::new(), HashMap::<Option<SymbolId>, u32>::new());
    let mut tried = function.dfg.exception_tables.values().map(|table| &function.dfg.signatures[table.signature()]);
    let may_lose_stack = tried.any(|signature| signature.call_conv == CallConv::Tail);
    for call in compiled.buffer.call_sites() {
        // What each handler catches, if anything, with its selector and its block.
        let mut arms = Vec::new();
        for (handler, block) in call.exception_handlers.iter().filter_map(|each| meaning(handlers, each)) {
            let ty = match handler {
                Handler::Catch(ty) => Some(symbols.expect(FuncOrDataId::Data(ty))?),
                Handler::Cleanup | Handler::CatchAll => None,
            };
            let next = selectors.len() as u32 + 1;
            let selector = if handler == Handler::Cleanup { 0 } else { *selectors.entry(ty).or_insert(next) };
            arms.push(Arm { ty, selector, block });
            if ty.is_none() {
                break;
            }
        }
        let Some((last, others)) = arms.split_last() else { continue };
        let pad = match (call.frame_offset.filter(|_| may_lose_stack), others) {
            (None, []) => last.block,
            (depth, _) => dispatch(symbols.object.arch(), code, depth, others, last)?,
        };
        let site = CallSite::landing(call.ret_addr - 1..call.ret_addr, pad);
        sites.push(arms.iter().fold(site, |site, arm| match (arm.ty, arm.selector) {
            (Some(ty), selector) => site.catch(ty, selector),
            (None, 0) => site.cleanup(),
            (None, selector) => site.catch_all(selector),
        }));
    }
    Ok(sites)
}

struct Arm {
    ty: Option<SymbolId>,
    selector: u32,
    block: u32,
}

/// A handler with its block's offset, unless it is only for the compiler's own runtime.
fn meaning(handlers: &Handlers, handler: &FinalizedMachExceptionHandler) -> Option<(Handler, u32)> {
    match *handler {
        FinalizedMachExceptionHandler::Tag(tag, block) => Some((*handlers.get(&Some(tag))?, block)),
        FinalizedMachExceptionHandler::Default(block) => {
            Some((*handlers.get(&None).unwrap_or(&Handler::Cleanup), block))
        }
        FinalizedMachExceptionHandler::Context(_) => None,
    }
}

/// Appends a pad that resets the stack to any `depth`, and jumps to the arm with the selector, or else to `last`.
/// Returns its offset.
fn dispatch(arch: Arch, code: &mut Vec<u8>, depth: Option<u32>, others: &[Arm], last: &Arm) -> Result<u32> {
    if arch != Arch::X86_64 {
        code.resize(code.len().next_multiple_of(4), 0);
    }
    let pad = code.len() as u32;
    if arch == Arch::Aarch64 {
        // bti j
        code.extend(0xd503_249f_u32.to_le_bytes());
    }
    code.extend(depth.into_iter().flat_map(|depth| reset_stack(arch, depth)));
    for &Arm { selector, block, .. } in others {
        ensure!(selector < 2048, "a function that catches more than 2,047 types is not supported");
        // Each compares the selector, and skips the jump that follows unless it is equal.
        match arch {
            Arch::X86_64 => code.extend([0x81, 0xfa].into_iter().chain(selector.to_le_bytes()).chain([0x75, 5])),
            Arch::Aarch64 => code.extend([0x7100_003f | selector << 10, 0x5400_0041].map(u32::to_le_bytes).concat()),
            _ => code.extend([0x0000_0293 | selector << 20, 0x0055_9463].map(u32::to_le_bytes).concat()),
        }
        jump(arch, code, block)?;
    }
    jump(arch, code, last.block)?;
    Ok(pad)
}

/// The instructions that set the stack pointer `depth` bytes below the frame pointer.
fn reset_stack(arch: Arch, depth: u32) -> Vec<u8> {
    let offset = depth.wrapping_neg();
    let words = match arch {
        // lea rsp, [rbp - depth]
        Arch::X86_64 => return [&[0x48, 0x8d, 0xa5][..], &offset.to_le_bytes()].concat(),
        // sub sp, x29, depth
        Arch::Aarch64 if depth < 4096 => vec![0xd100_03bf | depth << 10],
        // movz x16; movk x16; sub sp, x29, x16
        Arch::Aarch64 => vec![0xd280_0010 | (depth & 0xffff) << 5, 0xf2a0_0010 | depth >> 16 << 5, 0xcb30_63bf],
        // addi sp, s0, -depth
        _ if depth <= 2048 => vec![0x0004_0113 | offset << 20],
        // lui t0; addi t0; sub sp, s0, t0
        _ => vec![0x0000_02b7 | (depth + 0x800) & !0xfff, 0x0002_8293 | depth << 20, 0x4054_0133],
    };
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Appends a jump back to `target`.
fn jump(arch: Arch, code: &mut Vec<u8>, target: u32) -> Result<()> {
    let back = code.len() as u32 - target;
    let distance = back.wrapping_neg();
    let (word, reach) = match arch {
        Arch::X86_64 => {
            code.push(0xe9);
            (distance.wrapping_sub(5), 1 << 30)
        }
        Arch::Aarch64 => (0x1400_0000 | distance >> 2 & 0x03ff_ffff, 1 << 27),
        _ => (0x8000_006f | (distance & 0x7fe) << 20 | (distance & 0x800) << 9 | distance & 0xf_f000, 1 << 20),
    };
    ensure!(back <= reach, "a handler lies more than {reach} bytes before its function's end, which is not supported");
    code.extend(word.to_le_bytes());
    Ok(())
}
