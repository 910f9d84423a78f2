//! Linux's runtime on x86-64. `routines.rs` says what each function is for.

use super::forwarder::Value;
use super::routines::Routines;
use crate::lowering::runtime::code::Does::{Address, Call, Got, Grow, Outermost, Push};
use crate::lowering::runtime::code::{Code, Listing, listing};

pub const ROUTINES: Routines = Routines {
    start_in_library: START_IN_LIBRARY,
    call_main: CALL_MAIN,
    start_alone: START_ALONE,
    relocate: RELOCATE,
    resolve_ifuncs: RESOLVE_IFUNCS,
    find_segment: FIND_SEGMENT,
    set_up_thread: SET_UP_THREAD,
    protect: PROTECT,
    run_constructors: RUN_CONSTRUCTORS,
    run_preinitialisers: RUN_PREINITIALISERS,
    run_list: RUN_LIST,
    run_destructors: RUN_DESTRUCTORS,
    add_handler: ADD_HANDLER,
    run_handlers: RUN_HANDLERS,
    exit: EXIT,
    exit_at_once: EXIT_AT_ONCE,
    getauxval: GETAUXVAL,
    memmove: MEMMOVE,
    memset: MEMSET,
    memcmp: MEMCMP,
    acquire_guard: ACQUIRE_GUARD,
    release_guard: RELEASE_GUARD,
    trap: TRAP,
    nothing: NOTHING,
    tls_get_addr: None,
    forward,
};

const START_IN_LIBRARY: Listing = listing! {
    "f3 0f 1e fa"          Outermost;                     // endbr64
    "31 ed";                                              // xor ebp, ebp
    "e8 00 00 00 00"       Call("__crt_relocate");        // call __crt_relocate
    "49 89 d1";                                           // mov r9, rdx
    "5e";                                                 // pop rsi
    "48 89 e2";                                           // mov rdx, rsp
    "48 83 e4 f0";                                        // and rsp, -16
    "50";                                                 // push rax
    "54";                                                 // push rsp
    "4c 8d 05 00 00 00 00" Address("__crt_destructors");  // lea r8, [rip + __crt_destructors]
    "48 8d 0d 00 00 00 00" Address("__crt_constructors"); // lea rcx, [rip + __crt_constructors]
    "48 8d 3d 00 00 00 00" Address("__crt_main");         // lea rdi, [rip + __crt_main]
    "e8 00 00 00 00"       Call("__libc_start_main");     // call __libc_start_main
    "f4";                                                 // hlt
};

const CALL_MAIN: Listing = listing! {
    "f3 0f 1e fa";                 // endbr64
    "e9 00 00 00 00" Call("main"); // jmp main
};

const START_ALONE: Listing = listing! {
    "31 ed"                Outermost;                    // xor ebp, ebp
    "e8 00 00 00 00"       Call("__crt_relocate");       // call __crt_relocate
    "4c 8b 24 24";                                       // mov r12, [rsp]
    "4c 8d 6c 24 08";                                    // lea r13, [rsp + 8]
    "4f 8d 74 e5 08";                                    // lea r14, [r13 + 8 * r12 + 8]
    "4c 89 f0";                                          // mov rax, r14
    "48 83 c0 08";                                       // 1: add rax, 8
    "48 83 78 f8 00";                                    // cmp qword ptr [rax - 8], 0
    "75 f5";                                             // jne 1b
    "48 89 05 00 00 00 00" Address("__crt_auxiliary");   // mov [rip + __crt_auxiliary], rax
    "e8 00 00 00 00"       Call("__crt_set_up_thread");  // call __crt_set_up_thread
    "e8 00 00 00 00"       Call("__crt_resolve_ifuncs"); // call __crt_resolve_ifuncs
    "e8 00 00 00 00"       Call("__crt_protect");        // call __crt_protect
    "44 89 e7";                                          // mov edi, r12d
    "4c 89 ee";                                          // mov rsi, r13
    "4c 89 f2";                                          // mov rdx, r14
    "e8 00 00 00 00"       Call("__crt_constructors");   // call __crt_constructors
    "44 89 e7";                                          // mov edi, r12d
    "4c 89 ee";                                          // mov rsi, r13
    "4c 89 f2";                                          // mov rdx, r14
    "e8 00 00 00 00"       Call("main");                 // call main
    "89 c7";                                             // mov edi, eax
    "e8 00 00 00 00"       Call("__crt_exit");           // call __crt_exit
    "f4";                                                // hlt
};

const RELOCATE: Listing = listing! {
    // The first program header is `PT_PHDR`, which says where the headers were meant to lie.
    "48 8d 15 00 00 00 00" Address("__ehdr_start");     // lea rdx, [rip + __ehdr_start]
    "48 03 52 20";                                      // add rdx, [rdx + 32]
    "48 2b 52 10";                                      // sub rdx, [rdx + 16]
    "48 8d 35 00 00 00 00" Address("__rela_dyn_start"); // lea rsi, [rip + __rela_dyn_start]
    "48 8d 3d 00 00 00 00" Address("__rela_dyn_end");   // lea rdi, [rip + __rela_dyn_end]
    "48 39 fe";                                         // 1: cmp rsi, rdi
    "73 14";                                            // jae 2f
    "48 8b 46 10";                                      // mov rax, [rsi + 16]
    "48 01 d0";                                         // add rax, rdx
    "48 8b 0e";                                         // mov rcx, [rsi]
    "48 89 04 11";                                      // mov [rcx + rdx], rax
    "48 83 c6 18";                                      // add rsi, 24
    "eb e7";                                            // jmp 1b
    "c3";                                               // 2: ret
};

const RESOLVE_IFUNCS: Listing = listing! {
    "f3 0f 1e fa";                                      // endbr64
    "53"                   Push("rbx");                 // push rbx
    "41 54"                Push("r12");                 // push r12
    "41 55"                Push("r13");                 // push r13
    "4c 8d 25 00 00 00 00" Address("__ehdr_start");     // lea r12, [rip + __ehdr_start]
    "4d 03 64 24 20";                                   // add r12, [r12 + 32]
    "4d 2b 64 24 10";                                   // sub r12, [r12 + 16]
    "48 8d 1d 00 00 00 00" Address("__rela_plt_start"); // lea rbx, [rip + __rela_plt_start]
    "4c 8d 2d 00 00 00 00" Address("__rela_plt_end");   // lea r13, [rip + __rela_plt_end]
    "4c 39 eb";                                         // 1: cmp rbx, r13
    "73 16";                                            // jae 2f
    "48 8b 43 10";                                      // mov rax, [rbx + 16]
    "4c 01 e0";                                         // add rax, r12
    "ff d0";                                            // call rax
    "48 8b 0b";                                         // mov rcx, [rbx]
    "4a 89 04 21";                                      // mov [rcx + r12], rax
    "48 83 c3 18";                                      // add rbx, 24
    "eb e5";                                            // jmp 1b
    "41 5d";                                            // 2: pop r13
    "41 5c";                                            // pop r12
    "5b";                                               // pop rbx
    "c3";                                               // ret
};

const FIND_SEGMENT: Listing = listing! {
    "48 8d 15 00 00 00 00" Address("__ehdr_start");     // lea rdx, [rip + __ehdr_start]
    "0f b7 4a 38";                                      // movzx ecx, word ptr [rdx + 56]
    "48 03 52 20";                                      // add rdx, [rdx + 32]
    "48 89 d0";                                         // mov rax, rdx
    "48 2b 52 10";                                      // sub rdx, [rdx + 16]
    "39 38";                                            // 1: cmp [rax], edi
    "74 0f";                                            // je 2f
    "48 83 c0 38";                                      // add rax, 56
    "ff c9";                                            // dec ecx
    "75 f4";                                            // jnz 1b
    "48 8d 05 00 00 00 00" Address("__crt_no_segment"); // lea rax, [rip + __crt_no_segment]
    "c3";                                               // 2: ret
};

/// The block ends at the thread pointer. Above that lie the pointer itself and, at 40, the canary.
const SET_UP_THREAD: Listing = listing! {
    "53"                   Push("rbx");                // push rbx
    "41 54"                Push("r12");                // push r12
    "41 55"                Push("r13");                // push r13
    // rbx is `PT_TLS`, r12 the template, and r13 the block's size, rounded up to its alignment.
    "bf 07 00 00 00";                                  // mov edi, 7
    "e8 00 00 00 00"       Call("__crt_find_segment"); // call __crt_find_segment
    "48 89 c3";                                        // mov rbx, rax
    "4c 8b 63 10";                                     // mov r12, [rbx + 16]
    "49 01 d4";                                        // add r12, rdx
    "48 8b 4b 30";                                     // mov rcx, [rbx + 48]
    "4c 8b 6b 28";                                     // mov r13, [rbx + 40]
    "4d 8d 6c 0d ff";                                  // lea r13, [r13 + rcx - 1]
    "49 8d 74 0d 40";                                  // lea rsi, [r13 + rcx + 64]
    "48 f7 d9";                                        // neg rcx
    "49 21 cd";                                        // and r13, rcx
    // mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    "31 ff";                                           // xor edi, edi
    "ba 03 00 00 00";                                  // mov edx, 3
    "41 ba 22 00 00 00";                               // mov r10d, 0x22
    "49 83 c8 ff";                                     // or r8, -1
    "45 31 c9";                                        // xor r9d, r9d
    "b8 09 00 00 00";                                  // mov eax, 9
    "0f 05";                                           // syscall
    "48 8b 4b 30";                                     // mov rcx, [rbx + 48]
    "48 8d 7c 08 ff";                                  // lea rdi, [rax + rcx - 1]
    "48 f7 d9";                                        // neg rcx
    "48 21 cf";                                        // and rdi, rcx
    "49 01 fd";                                        // add r13, rdi
    "4c 89 e6";                                        // mov rsi, r12
    "48 8b 4b 20";                                     // mov rcx, [rbx + 32]
    "f3 a4";                                           // rep movsb
    "4d 89 6d 00";                                     // mov [r13], r13
    // `AT_RANDOM`. A zero byte keeps a string that overflows from reading or writing the canary.
    "bf 19 00 00 00";                                  // mov edi, 25
    "e8 00 00 00 00"       Call("__crt_getauxval");    // call __crt_getauxval
    "48 8b 00";                                        // mov rax, [rax]
    "30 c0";                                           // xor al, al
    "49 89 45 28";                                     // mov [r13 + 40], rax
    "48 89 05 00 00 00 00" Address("__crt_canary");    // mov [rip + __crt_canary], rax
    // arch_prctl(ARCH_SET_FS, pointer)
    "bf 02 10 00 00";                                  // mov edi, 0x1002
    "4c 89 ee";                                        // mov rsi, r13
    "b8 9e 00 00 00";                                  // mov eax, 158
    "0f 05";                                           // syscall
    "41 5d";                                           // pop r13
    "41 5c";                                           // pop r12
    "5b";                                              // pop rbx
    "c3";                                              // ret
};

const PROTECT: Listing = listing! {
    "50"             Grow(8);                    // push rax
    "bf 52 e5 74 64";                            // mov edi, 0x6474e552
    "e8 00 00 00 00" Call("__crt_find_segment"); // call __crt_find_segment
    "48 03 50 10";                               // add rdx, [rax + 16]
    "48 8b 70 28";                               // mov rsi, [rax + 40]
    "48 01 d6";                                  // add rsi, rdx
    "48 81 e6 00 f0 ff ff";                      // and rsi, -4096
    "48 81 e2 00 f0 ff ff";                      // and rdx, -4096
    // mprotect(start, size, PROT_READ)
    "48 89 d7";                                  // mov rdi, rdx
    "48 29 d6";                                  // sub rsi, rdx
    "ba 01 00 00 00";                            // mov edx, 1
    "b8 0a 00 00 00";                            // mov eax, 10
    "0f 05";                                     // syscall
    "58";                                        // pop rax
    "c3";                                        // ret
};

const RUN_CONSTRUCTORS: Listing = listing! {
    "f3 0f 1e fa";                                        // endbr64
    "48 83 ec 18"          Grow(24);                      // sub rsp, 24
    "48 89 3c 24";                                        // mov [rsp], rdi
    "48 89 74 24 08";                                     // mov [rsp + 8], rsi
    "48 89 54 24 10";                                     // mov [rsp + 16], rdx
    "e8 00 00 00 00"       Call("__crt_preinitialisers"); // call __crt_preinitialisers
    "e8 00 00 00 00"       Call("_init");                 // call _init
    "48 8b 3c 24";                                        // mov rdi, [rsp]
    "48 8b 74 24 08";                                     // mov rsi, [rsp + 8]
    "48 8b 54 24 10";                                     // mov rdx, [rsp + 16]
    "48 8d 0d 00 00 00 00" Address("__init_array_start"); // lea rcx, [rip + __init_array_start]
    "4c 8d 05 00 00 00 00" Address("__init_array_end");   // lea r8, [rip + __init_array_end]
    "48 83 c4 18";                                        // add rsp, 24
    "e9 00 00 00 00"       Call("__crt_run_list");        // jmp __crt_run_list
};

const RUN_PREINITIALISERS: Listing = listing! {
    "48 8d 0d 00 00 00 00" Address("__preinit_array_start"); // lea rcx, [rip + __preinit_array_start]
    "4c 8d 05 00 00 00 00" Address("__preinit_array_end");   // lea r8, [rip + __preinit_array_end]
    "e9 00 00 00 00"       Call("__crt_run_list");           // jmp __crt_run_list
};

const RUN_LIST: Listing = listing! {
    "53"    Push("rbx"); // push rbx
    "41 54" Push("r12"); // push r12
    "41 55" Push("r13"); // push r13
    "41 56" Push("r14"); // push r14
    "41 57" Push("r15"); // push r15
    "41 89 fc";          // mov r12d, edi
    "49 89 f5";          // mov r13, rsi
    "49 89 d6";          // mov r14, rdx
    "48 89 cb";          // mov rbx, rcx
    "4d 89 c7";          // mov r15, r8
    "4c 39 fb";          // 1: cmp rbx, r15
    "73 11";             // jae 2f
    "44 89 e7";          // mov edi, r12d
    "4c 89 ee";          // mov rsi, r13
    "4c 89 f2";          // mov rdx, r14
    "ff 13";             // call [rbx]
    "48 83 c3 08";       // add rbx, 8
    "eb ea";             // jmp 1b
    "41 5f";             // 2: pop r15
    "41 5e";             // pop r14
    "41 5d";             // pop r13
    "41 5c";             // pop r12
    "5b";                // pop rbx
    "c3";                // ret
};

const RUN_DESTRUCTORS: Listing = listing! {
    "f3 0f 1e fa";                                        // endbr64
    "53"                   Push("rbx");                   // push rbx
    "48 8d 1d 00 00 00 00" Address("__crt_destructed");   // lea rbx, [rip + __crt_destructed]
    "48 8d 05 00 00 00 00" Address("__fini_array_end");   // 1: lea rax, [rip + __fini_array_end]
    "48 2b 03";                                           // sub rax, [rbx]
    "48 8d 0d 00 00 00 00" Address("__fini_array_start"); // lea rcx, [rip + __fini_array_start]
    "48 39 c8";                                           // cmp rax, rcx
    "76 09";                                              // jbe 2f
    "48 83 03 08";                                        // add qword ptr [rbx], 8
    "ff 50 f8";                                           // call [rax - 8]
    "eb e1";                                              // jmp 1b
    "5b";                                                 // 2: pop rbx
    "e9 00 00 00 00"       Call("_fini");                 // jmp _fini
};

const ADD_HANDLER: Listing = listing! {
    "f3 0f 1e fa";                                    // endbr64
    "48 8d 0d 00 00 00 00" Address("__crt_handlers"); // lea rcx, [rip + __crt_handlers]
    "48 8b 11";                                       // mov rdx, [rcx]
    "48 83 c2 10";                                    // add rdx, 16
    "83 c8 ff";                                       // or eax, -1
    "48 81 fa 00 00 10 00";                           // cmp rdx, 0x100000
    "73 0e";                                          // jae 1f
    "48 89 11";                                       // mov [rcx], rdx
    "48 89 3c 11";                                    // mov [rcx + rdx], rdi
    "48 89 74 11 08";                                 // mov [rcx + rdx + 8], rsi
    "31 c0";                                          // xor eax, eax
    "c3";                                             // 1: ret
};

const RUN_HANDLERS: Listing = listing! {
    "53"                   Push("rbx");               // push rbx
    "48 8d 1d 00 00 00 00" Address("__crt_handlers"); // lea rbx, [rip + __crt_handlers]
    "48 8b 03";                                       // 1: mov rax, [rbx]
    "48 85 c0";                                       // test rax, rax
    "74 0e";                                          // jz 2f
    "48 83 2b 10";                                    // sub qword ptr [rbx], 16
    "48 8b 7c 03 08";                                 // mov rdi, [rbx + rax + 8]
    "ff 14 03";                                       // call [rbx + rax]
    "eb ea";                                          // jmp 1b
    "5b";                                             // 2: pop rbx
    "c3";                                             // ret
};

const EXIT: Listing = listing! {
    "f3 0f 1e fa";                               // endbr64
    "53"             Push("rbx");                // push rbx
    "89 fb";                                     // mov ebx, edi
    "e8 00 00 00 00" Call("__crt_run_handlers"); // call __crt_run_handlers
    "e8 00 00 00 00" Call("__crt_destructors");  // call __crt_destructors
    "89 df";                                     // mov edi, ebx
    "5b";                                        // pop rbx
    "e9 00 00 00 00" Call("__crt_exit_at_once"); // jmp __crt_exit_at_once
};

/// `exit_group`.
const EXIT_AT_ONCE: Listing = listing! {
    "f3 0f 1e fa";    // endbr64
    "b8 e7 00 00 00"; // mov eax, 231
    "0f 05";          // syscall
    "f4";             // hlt
};

const GETAUXVAL: Listing = listing! {
    "f3 0f 1e fa";                                     // endbr64
    "48 8b 0d 00 00 00 00" Address("__crt_auxiliary"); // mov rcx, [rip + __crt_auxiliary]
    "48 8b 01";                                        // 1: mov rax, [rcx]
    "48 85 c0";                                        // test rax, rax
    "74 0d";                                           // jz 2f
    "48 83 c1 10";                                     // add rcx, 16
    "48 39 f8";                                        // cmp rax, rdi
    "75 ef";                                           // jne 1b
    "48 8b 41 f8";                                     // mov rax, [rcx - 8]
    "c3";                                              // 2: ret
};

const MEMMOVE: Listing = listing! {
    "f3 0f 1e fa"; // endbr64
    "48 89 f8";    // mov rax, rdi
    "48 89 d1";    // mov rcx, rdx
    // It copies backwards if the destination starts inside the source.
    "49 89 f8";    // mov r8, rdi
    "49 29 f0";    // sub r8, rsi
    "49 39 d0";    // cmp r8, rdx
    "72 03";       // jb 1f
    "f3 a4";       // rep movsb
    "c3";          // ret
    "8a 54 0e ff"; // 1: mov dl, [rsi + rcx - 1]
    "88 54 0f ff"; // mov [rdi + rcx - 1], dl
    "48 ff c9";    // dec rcx
    "75 f3";       // jnz 1b
    "c3";          // ret
};

const MEMSET: Listing = listing! {
    "f3 0f 1e fa"; // endbr64
    "49 89 f8";    // mov r8, rdi
    "89 f0";       // mov eax, esi
    "48 89 d1";    // mov rcx, rdx
    "f3 aa";       // rep stosb
    "4c 89 c0";    // mov rax, r8
    "c3";          // ret
};

const MEMCMP: Listing = listing! {
    "f3 0f 1e fa";    // endbr64
    "31 c0";          // xor eax, eax
    "31 c9";          // xor ecx, ecx
    "48 39 d1";       // 1: cmp rcx, rdx
    "74 11";          // je 2f
    "0f b6 04 0f";    // movzx eax, byte ptr [rdi + rcx]
    "44 0f b6 04 0e"; // movzx r8d, byte ptr [rsi + rcx]
    "48 ff c1";       // inc rcx
    "44 29 c0";       // sub eax, r8d
    "74 ea";          // jz 1b
    "c3";             // 2: ret
};

const ACQUIRE_GUARD: Listing = listing! {
    "f3 0f 1e fa"; // endbr64
    "31 c0";       // xor eax, eax
    "38 07";       // cmp [rdi], al
    "0f 94 c0";    // sete al
    "c3";          // ret
};

const RELEASE_GUARD: Listing = listing! {
    "f3 0f 1e fa"; // endbr64
    "c6 07 01";    // mov byte ptr [rdi], 1
    "c3";          // ret
};

const TRAP: Listing = listing! {
    "f3 0f 1e fa"; // endbr64
    "0f 0b";       // ud2
};

const NOTHING: Listing = listing! {
    "f3 0f 1e fa"; // endbr64
    "c3";          // ret
};

const JUMP_UNLESS_NULL: Listing = listing! {
    "4d 85 db"; // test r11, r11
    "74 03";    // jz 1f
    "41 ff e3"; // jmp r11
    "c3";       // 1: ret
};

/// It leaves `rax` alone, in which a variadic function gets its count of vector registers.
fn forward(moves: &[(u32, Value)], callee: &'static str) -> Code {
    const ARGUMENTS: [u8; 5] = [7, 6, 2, 1, 8]; // rdi, rsi, rdx, rcx, r8
    let mut code = Code::default();
    code.put([0xf3, 0x0f, 0x1e, 0xfa]); // endbr64
    for &(position, value) in moves {
        let (high, low) = (ARGUMENTS[position as usize] >> 3, ARGUMENTS[position as usize] & 7);
        match value {
            // mov
            Value::Register(from) => _ = code.put([0x48 | high, 0x89, 0xc0 | ARGUMENTS[from as usize] << 3 | low]),
            Value::Constant(value) => _ = code.put([0x40 | high, 0xb8 | low]).word(value),
            // lea
            Value::Address(name) => code.put([0x48 | high << 2, 0x8d, 0x05 | low << 3]).word(0).does(Address(name)),
        }
    }
    code.put([0x4c, 0x8b, 0x1d]).word(0).does(Got(callee)); // mov r11, [rip + callee@GOTPCREL]
    code.then(JUMP_UNLESS_NULL)
}
