//! What a static program for macOS on x86-64 cannot share with Linux's.

use crate::lowering::runtime::code::Does::{Address, Call, Outermost};
use crate::lowering::runtime::code::{Listing, listing};

/// The stack holds `argc`, and then the lists of arguments and of the environment, each with a null at its end.
pub const START: Listing = listing! {
    "31 ed"                Outermost;                         // xor ebp, ebp
    "4c 8b 24 24";                                            // mov r12, [rsp]
    "4c 8d 6c 24 08";                                         // lea r13, [rsp + 8]
    "4f 8d 74 e5 08";                                         // lea r14, [r13 + 8 * r12 + 8]
    "48 83 e4 f0";                                            // and rsp, -16
    "e8 00 00 00 00"       Call("__crt_draw_canary");         // call __crt_draw_canary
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
    "89 c7";                                                  // mov edi, eax
    "e8 00 00 00 00"       Call("__crt_exit");                // call __crt_exit
    "f4";                                                     // hlt
};

pub const EXIT_AT_ONCE: Listing = listing! {
    "b8 01 00 00 02"; // mov eax, 0x2000001
    "0f 05";          // syscall
    "f4";             // hlt
};

pub const DRAW_CANARY: Listing = listing! {
    // getentropy(canary, 8). A zero byte keeps a string that overflows from reading or writing the canary.
    "48 8d 3d 00 00 00 00" Address("__crt_canary"); // lea rdi, [rip + __crt_canary]
    "be 08 00 00 00";                               // mov esi, 8
    "b8 f4 01 00 02";                               // mov eax, 0x20001f4
    "0f 05";                                        // syscall
    "c6 07 00";                                     // mov byte ptr [rdi], 0
    "c3";                                           // ret
};

pub const BZERO: Listing = listing! {
    "48 89 f1"; // mov rcx, rsi
    "31 c0";    // xor eax, eax
    "f3 aa";    // rep stosb
    "c3";       // ret
};

pub const MEMSET_PATTERN16: Listing = listing! {
    "31 c9";    // xor ecx, ecx
    "eb 0e";    // jmp 2f
    "89 c8";    // 1: mov eax, ecx
    "83 e0 0f"; // and eax, 15
    "8a 04 06"; // mov al, [rsi + rax]
    "88 04 0f"; // mov [rdi + rcx], al
    "48 ff c1"; // inc rcx
    "48 39 d1"; // 2: cmp rcx, rdx
    "72 ed";    // jb 1b
    "c3";       // ret
};
