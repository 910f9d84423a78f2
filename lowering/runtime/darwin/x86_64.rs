//! The entry point of a static program for macOS on x86-64.

use crate::lowering::runtime::code::Does::{Address, Call, Outermost};
use crate::lowering::runtime::code::{Listing, listing};

/// The stack holds `argc`, and then the lists of arguments and of the environment, each with a null at its end.
pub const START: Listing = listing! {
    "31 ed"                Outermost;                         // xor ebp, ebp
    "4c 8b 24 24";                                            // mov r12, [rsp]
    "4c 8d 6c 24 08";                                         // lea r13, [rsp + 8]
    "4f 8d 74 e5 08";                                         // lea r14, [r13 + 8 * r12 + 8]
    "48 83 e4 f0";                                            // and rsp, -16
    "48 8d 1d 00 00 00 00" Address("__crt_constructors");     // lea rbx, [rip + __crt_constructors]
    "4c 8d 3d 00 00 00 00" Address("__crt_constructors_end"); // lea r15, [rip + __crt_constructors_end]
    "44 89 e7";                                               // 1: mov edi, r12d
    "4c 89 ee";                                               // mov rsi, r13
    "4c 89 f2";                                               // mov rdx, r14
    "4c 39 fb";                                               // cmp rbx, r15
    "73 08";                                                  // jae 2f
    "ff 13";                                                  // call [rbx]
    "48 83 c3 08";                                            // add rbx, 8
    "eb ea";                                                  // jmp 1b
    "e8 00 00 00 00"       Call("main");                      // 2: call main
    // exit(status)
    "89 c7";                                                  // mov edi, eax
    "b8 01 00 00 02";                                         // mov eax, 0x2000001
    "0f 05";                                                  // syscall
    "f4";                                                     // hlt
};
