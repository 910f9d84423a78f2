//! Windows' runtime on x86-64. `routines.rs` says what each function is for.

use super::routines::{Alone, EmulatedTls, Routines, Value};
use crate::lowering::runtime::code::Does::{Address, Call, Grow, Push, ThreadLocal};
use crate::lowering::runtime::code::{Code, Listing, listing};

pub const ROUTINES: Routines = Routines {
    start: START,
    get_arguments: GET_ARGUMENTS,
    run_destructors: RUN_DESTRUCTORS,
    alone: Some(Alone { start: START_ALONE, memmove: MEMMOVE, memset: MEMSET, memcmp: MEMCMP }),
    probe_stack: PROBE_STACK,
    check_cookie: CHECK_COOKIE,
    fail_fast: FAIL_FAST,
    emulated_tls: Some(EmulatedTls { get_address: GET_ADDRESS, free_copies: FREE_COPIES }),
    add_handler: ADD_HANDLER,
    run_handlers: RUN_HANDLERS,
    stream: STREAM,
    find_streams: FIND_STREAMS,
    setjmp: Some(SETJMP),
    widen: WIDEN,
    narrow: NARROW,
    enter_stdio: ENTER_STDIO,
    leave_stdio: LEAVE_STDIO,
    nothing: NOTHING,
    pass,
    call,
};

const START: Listing = listing! {
    "48 83 ec 48"          Grow(72);                     // sub rsp, 72
    "8b 0d 00 00 00 00"    Address("__crt_app_type");    // mov ecx, [rip + __crt_app_type]
    "e8 00 00 00 00"       Call("__crt_set_app_type");   // call __crt_set_app_type
    // `argc`, `argv` and the environment go at 40, 48 and 56. The rest asks for no wildcards and no new handler.
    "45 31 c9";                                          // xor r9d, r9d
    "48 8d 44 24 40";                                    // lea rax, [rsp + 64]
    "4c 89 08";                                          // mov [rax], r9
    "48 89 44 24 20";                                    // mov [rsp + 32], rax
    "4c 8d 44 24 38";                                    // lea r8, [rsp + 56]
    "48 8d 54 24 30";                                    // lea rdx, [rsp + 48]
    "48 8d 4c 24 28";                                    // lea rcx, [rsp + 40]
    "e8 00 00 00 00"       Call("__crt_get_arguments");  // call __crt_get_arguments
    "48 8d 0d 00 00 00 00" Address("__crt_destructors"); // lea rcx, [rip + __crt_destructors]
    "e8 00 00 00 00"       Call("__crt_atexit");         // call __crt_atexit
    "48 8d 0d 00 00 00 00" Address("__crt_xi_a");        // lea rcx, [rip + __crt_xi_a]
    "48 8d 15 00 00 00 00" Address("__crt_xi_z");        // lea rdx, [rip + __crt_xi_z]
    "e8 00 00 00 00"       Call("_initterm_e");          // call _initterm_e
    "b9 ff 00 00 00";                                    // mov ecx, 255
    "85 c0";                                             // test eax, eax
    "75 28";                                             // jnz 1f
    "48 8d 0d 00 00 00 00" Address("__crt_xc_a");        // lea rcx, [rip + __crt_xc_a]
    "48 8d 15 00 00 00 00" Address("__crt_xc_z");        // lea rdx, [rip + __crt_xc_z]
    "e8 00 00 00 00"       Call("_initterm");            // call _initterm
    "8b 4c 24 28";                                       // mov ecx, [rsp + 40]
    "48 8b 54 24 30";                                    // mov rdx, [rsp + 48]
    "4c 8b 44 24 38";                                    // mov r8, [rsp + 56]
    "e8 00 00 00 00"       Call("main");                 // call main
    "89 c1";                                             // mov ecx, eax
    "e8 00 00 00 00"       Call("exit");                 // 1: call exit
    "cc";                                                // int3
};

const GET_ARGUMENTS: Listing = listing! {
    "53"             Push("rbx");                             // push rbx
    "56"             Push("rsi");                             // push rsi
    "57"             Push("rdi");                             // push rdi
    "48 83 ec 20"    Grow(32);                                // sub rsp, 32
    "48 89 cb";                                               // mov rbx, rcx
    "48 89 d6";                                               // mov rsi, rdx
    "4c 89 c7";                                               // mov rdi, r8
    "b9 01 00 00 00";                                         // mov ecx, 1
    "e8 00 00 00 00" Call("_configure_narrow_argv");          // call _configure_narrow_argv
    "e8 00 00 00 00" Call("_initialize_narrow_environment");  // call _initialize_narrow_environment
    "e8 00 00 00 00" Call("__p___argc");                      // call __p___argc
    "8b 00";                                                  // mov eax, [rax]
    "89 03";                                                  // mov [rbx], eax
    "e8 00 00 00 00" Call("__p___argv");                      // call __p___argv
    "48 8b 00";                                               // mov rax, [rax]
    "48 89 06";                                               // mov [rsi], rax
    "e8 00 00 00 00" Call("_get_initial_narrow_environment"); // call _get_initial_narrow_environment
    "48 89 07";                                               // mov [rdi], rax
    "48 83 c4 20";                                            // add rsp, 32
    "5f";                                                     // pop rdi
    "5e";                                                     // pop rsi
    "5b";                                                     // pop rbx
    "c3";                                                     // ret
};

const RUN_DESTRUCTORS: Listing = listing! {
    "48 8d 0d 00 00 00 00" Address("__crt_xt_a"); // lea rcx, [rip + __crt_xt_a]
    "48 8d 15 00 00 00 00" Address("__crt_xt_z"); // lea rdx, [rip + __crt_xt_z]
    "e9 00 00 00 00"       Call("_initterm");     // jmp _initterm
};

/// It follows Microsoft's rules for quotes, and gives UTF-8. r8 reads the command line, r9 writes the text, r10 writes
/// `argv`, and r11 is 1 between quotes.
const START_ALONE: Listing = listing! {
    // The process's environment block leads to its parameters, and those to the command line.
    "65 4c 8b 04 25 60 00 00 00";                 // mov r8, gs:[0x60]
    "4d 8b 40 20";                                // mov r8, [r8 + 0x20]
    "4d 8b 40 78";                                // mov r8, [r8 + 0x78]
    "4c 8d 0d 00 00 00 00" Address("__crt_text"); // lea r9, [rip + __crt_text]
    "4c 8d 15 00 00 00 00" Address("__crt_argv"); // lea r10, [rip + __crt_argv]
    // Blanks are skipped, and anything else starts an argument.
    "41 0f b7 00";                                // 1: movzx eax, word ptr [r8]
    "85 c0";                                      // test eax, eax
    "0f 84 f5 00 00 00";                          // jz 11f
    "49 83 c0 02";                                // add r8, 2
    "83 f8 20";                                   // cmp eax, ' '
    "74 eb";                                      // je 1b
    "83 f8 09";                                   // cmp eax, 9
    "74 e6";                                      // je 1b
    "49 83 e8 02";                                // sub r8, 2
    "4d 89 0a";                                   // mov [r10], r9
    "49 83 c2 08";                                // add r10, 8
    "45 31 db";                                   // xor r11d, r11d
    // Backslashes are copied, and counted in ecx.
    "31 c9";                                      // 2: xor ecx, ecx
    "41 0f b7 00";                                // 3: movzx eax, word ptr [r8]
    "49 83 c0 02";                                // add r8, 2
    "83 f8 5c";                                   // cmp eax, 0x5c
    "75 0a";                                      // jne 4f
    "41 88 01";                                   // mov [r9], al
    "49 ff c1";                                   // inc r9
    "ff c1";                                      // inc ecx
    "eb e9";                                      // jmp 3b
    // A quote halves them. It is plain after an odd number, or if it is doubled between quotes.
    "83 f8 22";                                   // 4: cmp eax, 0x22
    "75 23";                                      // jne 5f
    "8d 51 01";                                   // lea edx, [rcx + 1]
    "d1 ea";                                      // shr edx, 1
    "49 29 d1";                                   // sub r9, rdx
    "f6 c1 01";                                   // test cl, 1
    "75 39";                                      // jnz 7f
    "41 83 f3 01";                                // xor r11d, 1
    "75 cf";                                      // jnz 2b
    "66 41 83 38 22";                             // cmp word ptr [r8], 0x22
    "75 c8";                                      // jne 2b
    "49 83 c0 02";                                // add r8, 2
    "41 ff c3";                                   // inc r11d
    "eb 23";                                      // jmp 7f
    // The line's end ends the argument, and so does a blank outside quotes.
    "85 c0";                                      // 5: test eax, eax
    "74 0f";                                      // jz 6f
    "45 85 db";                                   // test r11d, r11d
    "75 1a";                                      // jnz 7f
    "83 f8 20";                                   // cmp eax, ' '
    "74 05";                                      // je 6f
    "83 f8 09";                                   // cmp eax, 9
    "75 10";                                      // jne 7f
    "41 c6 01 00";                                // 6: mov byte ptr [r9], 0
    "49 ff c1";                                   // inc r9
    "49 83 e8 02";                                // sub r8, 2
    "e9 74 ff ff ff";                             // jmp 1b
    "3d 80 00 00 00";                             // 7: cmp eax, 0x80
    "73 08";                                      // jae 8f
    "41 88 01";                                   // mov [r9], al
    "49 ff c1";                                   // inc r9
    "eb 8d";                                      // jmp 2b
    // Two surrogates make one character.
    "8d 90 00 28 ff ff";                          // 8: lea edx, [rax - 0xd800]
    "81 fa 00 04 00 00";                          // cmp edx, 0x400
    "73 20";                                      // jae 9f
    "41 0f b7 08";                                // movzx ecx, word ptr [r8]
    "81 e9 00 dc 00 00";                          // sub ecx, 0xdc00
    "81 f9 00 04 00 00";                          // cmp ecx, 0x400
    "73 0e";                                      // jae 9f
    "49 83 c0 02";                                // add r8, 2
    "c1 e2 0a";                                   // shl edx, 10
    "8d 84 0a 00 00 01 00";                       // lea eax, [rdx + rcx + 0x10000]
    // cl is the number of bits that follow the first byte, and ch that byte's mark.
    "b9 06 c0 00 00";                             // 9: mov ecx, 0xc006
    "3d 00 08 00 00";                             // cmp eax, 0x800
    "72 11";                                      // jb 10f
    "b9 0c e0 00 00";                             // mov ecx, 0xe00c
    "3d 00 00 01 00";                             // cmp eax, 0x10000
    "72 05";                                      // jb 10f
    "b9 12 f0 00 00";                             // mov ecx, 0xf012
    "89 c2";                                      // 10: mov edx, eax
    "d3 ea";                                      // shr edx, cl
    "80 e2 3f";                                   // and dl, 0x3f
    "08 ea";                                      // or dl, ch
    "41 88 11";                                   // mov [r9], dl
    "49 ff c1";                                   // inc r9
    "b5 80";                                      // mov ch, 0x80
    "80 e9 06";                                   // sub cl, 6
    "79 ea";                                      // jns 10b
    "e9 27 ff ff ff";                             // jmp 2b
    // The null that ends `argv` is also an empty environment.
    "48 8d 15 00 00 00 00" Address("__crt_argv"); // 11: lea rdx, [rip + __crt_argv]
    "4d 89 d0";                                   // mov r8, r10
    "4c 89 d1";                                   // mov rcx, r10
    "48 29 d1";                                   // sub rcx, rdx
    "c1 e9 03";                                   // shr ecx, 3
    "e9 00 00 00 00"       Call("main");          // jmp main
};

/// rax is the frame's size. No register changes, as MinGW's `___chkstk_ms` promises.
const PROBE_STACK: Listing = listing! {
    "51" Grow(8);           // push rcx
    "52" Grow(8);           // push rdx
    "48 8d 4c 24 18";       // lea rcx, [rsp + 24]
    "48 89 ca";             // mov rdx, rcx
    "48 29 c2";             // sub rdx, rax
    "48 81 e9 00 10 00 00"; // 1: sub rcx, 4096
    "48 39 d1";             // cmp rcx, rdx
    "48 0f 42 ca";          // cmovb rcx, rdx
    "84 01";                // test [rcx], al
    "48 39 d1";             // cmp rcx, rdx
    "77 eb";                // ja 1b
    "5a";                   // pop rdx
    "59";                   // pop rcx
    "c3";                   // ret
};

const CHECK_COOKIE: Listing = listing! {
    "48 3b 0d 00 00 00 00" Address("__security_cookie"); // cmp rcx, [rip + __security_cookie]
    "75 01";                                             // jne 1f
    "c3";                                                // ret
    "e9 00 00 00 00"       Call("__crt_fail_fast");      // 1: jmp __crt_fail_fast
};

const FAIL_FAST: Listing = listing! {
    "b9 02 00 00 00"; // mov ecx, 2
    "cd 29";          // int 0x29
    "0f 0b";          // ud2
};

const GET_ADDRESS: Listing = listing! {
    "53"                         Push("rbx");                 // push rbx
    "56"                         Push("rsi");                 // push rsi
    "57"                         Push("rdi");                 // push rdi
    "48 83 ec 20"                Grow(32);                    // sub rsp, 32
    "48 89 cb";                                               // mov rbx, rcx
    "48 83 7b 10 00";                                         // cmp qword ptr [rbx + 16], 0
    "75 19";                                                  // jne 1f
    // Of the threads that race to number a variable, the first wins.
    "be 01 00 00 00";                                         // mov esi, 1
    "f0 48 0f c1 35 00 00 00 00" Address("__crt_numbered");   // lock xadd [rip + __crt_numbered], rsi
    "48 ff c6";                                               // inc rsi
    "31 c0";                                                  // xor eax, eax
    "f0 48 0f b1 73 10";                                      // lock cmpxchg [rbx + 16], rsi
    "48 8b 73 10";                                            // 1: mov rsi, [rbx + 16]
    "8b 05 00 00 00 00"          Address("_tls_index");       // mov eax, [rip + _tls_index]
    "65 48 8b 3c 25 58 00 00 00";                             // mov rdi, gs:[0x58]
    "48 8b 3c c7";                                            // mov rdi, [rdi + 8 * rax]
    "48 8d bf 00 00 00 00"       ThreadLocal("__crt_copies"); // lea rdi, [rdi + __crt_copies]
    "48 3b 77 08";                                            // cmp rsi, [rdi + 8]
    "72 33";                                                  // jb 3f
    // The table grows to twice the number.
    "48 8b 0f";                                               // mov rcx, [rdi]
    "48 6b d6 10";                                            // imul rdx, rsi, 16
    "41 b8 08 00 00 00";                                      // mov r8d, 8
    "e8 00 00 00 00"             Call("_aligned_realloc");    // call _aligned_realloc
    "48 85 c0";                                               // test rax, rax
    "74 3f";                                                  // jz 4f
    "48 8b 4f 08";                                            // mov rcx, [rdi + 8]
    "48 8d 14 36";                                            // lea rdx, [rsi + rsi]
    "48 89 07";                                               // mov [rdi], rax
    "48 89 57 08";                                            // mov [rdi + 8], rdx
    "48 83 24 c8 00";                                         // 2: and qword ptr [rax + 8 * rcx], 0
    "48 ff c1";                                               // inc rcx
    "48 39 d1";                                               // cmp rcx, rdx
    "72 f3";                                                  // jb 2b
    "48 8b 07";                                               // 3: mov rax, [rdi]
    "48 8d 3c f0";                                            // lea rdi, [rax + 8 * rsi]
    "48 8b 17";                                               // mov rdx, [rdi]
    "48 85 d2";                                               // test rdx, rdx
    "75 34";                                                  // jnz 7f
    // A spare byte gives an empty variable an address too.
    "48 8b 0b";                                               // mov rcx, [rbx]
    "48 ff c1";                                               // inc rcx
    "48 8b 53 08";                                            // mov rdx, [rbx + 8]
    "e8 00 00 00 00"             Call("_aligned_malloc");     // call _aligned_malloc
    "48 85 c0";                                               // test rax, rax
    "75 05";                                                  // jnz 5f
    "e8 00 00 00 00"             Call("abort");               // 4: call abort
    "48 89 07";                                               // 5: mov [rdi], rax
    "48 89 c7";                                               // mov rdi, rax
    "48 89 c2";                                               // mov rdx, rax
    "48 8b 0b";                                               // mov rcx, [rbx]
    "48 8b 73 18";                                            // mov rsi, [rbx + 24]
    "48 85 f6";                                               // test rsi, rsi
    "74 02";                                                  // jz 6f
    "f3 a4";                                                  // rep movsb
    "31 c0";                                                  // 6: xor eax, eax
    "f3 aa";                                                  // rep stosb
    "48 89 d0";                                               // 7: mov rax, rdx
    "48 83 c4 20";                                            // add rsp, 32
    "5f";                                                     // pop rdi
    "5e";                                                     // pop rsi
    "5b";                                                     // pop rbx
    "c3";                                                     // ret
};

const FREE_COPIES: Listing = listing! {
    "53"                   Push("rbx");                 // push rbx
    "56"                   Push("rsi");                 // push rsi
    "57"                   Push("rdi");                 // push rdi
    "48 83 ec 20"          Grow(32);                    // sub rsp, 32
    // `DLL_THREAD_DETACH`
    "83 fa 03";                                         // cmp edx, 3
    "75 42";                                            // jne 3f
    "8b 05 00 00 00 00"    Address("_tls_index");       // mov eax, [rip + _tls_index]
    "65 48 8b 3c 25 58 00 00 00";                       // mov rdi, gs:[0x58]
    "48 8b 3c c7";                                      // mov rdi, [rdi + 8 * rax]
    "48 8d bf 00 00 00 00" ThreadLocal("__crt_copies"); // lea rdi, [rdi + __crt_copies]
    "48 8b 37";                                         // mov rsi, [rdi]
    "48 8b 5f 08";                                      // mov rbx, [rdi + 8]
    "48 83 27 00";                                      // and qword ptr [rdi], 0
    "48 83 67 08 00";                                   // and qword ptr [rdi + 8], 0
    "eb 09";                                            // jmp 2f
    "48 8b 0c de";                                      // 1: mov rcx, [rsi + 8 * rbx]
    "e8 00 00 00 00"       Call("_aligned_free");       // call _aligned_free
    "48 ff cb";                                         // 2: dec rbx
    "79 f2";                                            // jns 1b
    "48 89 f1";                                         // mov rcx, rsi
    "e8 00 00 00 00"       Call("_aligned_free");       // call _aligned_free
    "48 83 c4 20";                                      // 3: add rsp, 32
    "5f";                                               // pop rdi
    "5e";                                               // pop rsi
    "5b";                                               // pop rbx
    "c3";                                               // ret
};

const ADD_HANDLER: Listing = listing! {
    "53"                         Push("rbx");               // push rbx
    "48 83 ec 20"                Grow(32);                  // sub rsp, 32
    "48 89 cb";                                             // mov rbx, rcx
    "b9 10 00 00 00";                                       // mov ecx, 16
    "e8 00 00 00 00"             Call("malloc");            // call malloc
    "48 89 c2";                                             // mov rdx, rax
    "83 c8 ff";                                             // or eax, -1
    "48 85 d2";                                             // test rdx, rdx
    "74 1b";                                                // jz 2f
    "48 89 5a 08";                                          // mov [rdx + 8], rbx
    "48 8b 05 00 00 00 00"       Address("__crt_handlers"); // mov rax, [rip + __crt_handlers]
    "48 89 02";                                             // 1: mov [rdx], rax
    "f0 48 0f b1 15 00 00 00 00" Address("__crt_handlers"); // lock cmpxchg [rip + __crt_handlers], rdx
    "75 f2";                                                // jne 1b
    "31 c0";                                                // xor eax, eax
    "48 83 c4 20";                                          // 2: add rsp, 32
    "5b";                                                   // pop rbx
    "c3";                                                   // ret
};

const RUN_HANDLERS: Listing = listing! {
    "53"                   Push("rbx");               // push rbx
    "48 83 ec 20"          Grow(32);                  // sub rsp, 32
    "48 8b 0d 00 00 00 00" Address("__crt_handlers"); // 1: mov rcx, [rip + __crt_handlers]
    "48 85 c9";                                       // test rcx, rcx
    "74 17";                                          // jz 2f
    "48 8b 01";                                       // mov rax, [rcx]
    "48 89 05 00 00 00 00" Address("__crt_handlers"); // mov [rip + __crt_handlers], rax
    "48 8b 59 08";                                    // mov rbx, [rcx + 8]
    "e8 00 00 00 00"       Call("free");              // call free
    "ff d3";                                          // call rbx
    "eb dd";                                          // jmp 1b
    "48 83 c4 20";                                    // 2: add rsp, 32
    "5b";                                             // pop rbx
    "c3";                                             // ret
};

const STREAM: Listing = listing! {
    "53"             Push("rbx");        // push rbx
    "48 83 ec 20"    Grow(32);           // sub rsp, 32
    "6b d9 30";                          // imul ebx, ecx, 48
    "e8 00 00 00 00" Call("__iob_func"); // call __iob_func
    "48 01 d8";                          // add rax, rbx
    "48 83 c4 20";                       // add rsp, 32
    "5b";                                // pop rbx
    "c3";                                // ret
};

const FIND_STREAMS: Listing = listing! {
    "48 83 ec 28"          Grow(40);                // sub rsp, 40
    "31 c9";                                        // xor ecx, ecx
    "e8 00 00 00 00"       Call("__acrt_iob_func"); // call __acrt_iob_func
    "48 89 05 00 00 00 00" Address("__crt_stdin");  // mov [rip + __crt_stdin], rax
    "b9 01 00 00 00";                               // mov ecx, 1
    "e8 00 00 00 00"       Call("__acrt_iob_func"); // call __acrt_iob_func
    "48 89 05 00 00 00 00" Address("__crt_stdout"); // mov [rip + __crt_stdout], rax
    "b9 02 00 00 00";                               // mov ecx, 2
    "e8 00 00 00 00"       Call("__acrt_iob_func"); // call __acrt_iob_func
    "48 89 05 00 00 00 00" Address("__crt_stderr"); // mov [rip + __crt_stderr], rax
    "48 83 c4 28";                                  // add rsp, 40
    "c3";                                           // ret
};

const SETJMP: Listing = listing! {
    "31 d2";                               // xor edx, edx
    "e9 00 00 00 00" Call("__crt_setjmp"); // jmp __crt_setjmp
};

const WIDEN: Listing = listing! {
    "48 83 ec 28" Grow(40); // sub rsp, 40
    "f3 0f 5a c0";          // cvtss2sd xmm0, xmm0
};

const NARROW: Listing = listing! {
    "f2 0f 5a c0"; // cvtsd2ss xmm0, xmm0
    "48 83 c4 28"; // add rsp, 40
    "c3";          // ret
};

const ENTER_STDIO: Listing = listing! {
    "48 83 ec 38" Grow(56); // sub rsp, 56
    "48 89 4c 24 40";       // mov [rsp + 64], rcx
    "48 89 54 24 48";       // mov [rsp + 72], rdx
    "4c 89 44 24 50";       // mov [rsp + 80], r8
    "4c 89 4c 24 58";       // mov [rsp + 88], r9
};

const LEAVE_STDIO: Listing = listing! {
    "83 c9 ff";    // or ecx, -1
    "85 c0";       // test eax, eax
    "0f 48 c1";    // cmovs eax, ecx
    "48 83 c4 38"; // add rsp, 56
    "c3";          // ret
};

const MEMMOVE: Listing = listing! {
    "48 89 c8";             // mov rax, rcx
    "49 c7 c1 01 00 00 00"; // mov r9, 1
    // It copies backwards if the destination starts inside the source.
    "49 89 ca";             // mov r10, rcx
    "49 29 d2";             // sub r10, rdx
    "4d 39 c2";             // cmp r10, r8
    "73 1c";                // jae 2f
    "4a 8d 4c 01 ff";       // lea rcx, [rcx + r8 - 1]
    "4a 8d 54 02 ff";       // lea rdx, [rdx + r8 - 1]
    "49 f7 d9";             // neg r9
    "44 8a 12";             // 1: mov r10b, [rdx]
    "44 88 11";             // mov [rcx], r10b
    "4c 01 ca";             // add rdx, r9
    "4c 01 c9";             // add rcx, r9
    "49 ff c8";             // dec r8
    "4d 85 c0";             // 2: test r8, r8
    "75 ec";                // jnz 1b
    "c3";                   // ret
};

const MEMSET: Listing = listing! {
    "48 89 c8";    // mov rax, rcx
    "eb 04";       // jmp 2f
    "42 88 14 01"; // 1: mov [rcx + r8], dl
    "49 83 e8 01"; // 2: sub r8, 1
    "73 f6";       // jae 1b
    "c3";          // ret
};

const MEMCMP: Listing = listing! {
    "31 c0";       // xor eax, eax
    "49 83 e8 01"; // 1: sub r8, 1
    "72 12";       // jb 2f
    "0f b6 01";    // movzx eax, byte ptr [rcx]
    "44 0f b6 0a"; // movzx r9d, byte ptr [rdx]
    "48 ff c1";    // inc rcx
    "48 ff c2";    // inc rdx
    "44 29 c8";    // sub eax, r9d
    "74 e8";       // jz 1b
    "c3";          // 2: ret
};

const NOTHING: Listing = listing! {
    "c3"; // ret
};

/// An argument past the fourth goes to the stack, by way of r10.
fn pass(code: &mut Code, position: u32, value: Value) {
    let register: u8 = [1, 2, 8, 9].get(position as usize).copied().unwrap_or(10); // rcx, rdx, r8, r9
    let (high, low) = (register >> 3, register & 7);
    let on_stack = |opcode, slot: u32| [0x48 | high << 2, opcode, 0x44 | low << 3, 0x24, 8 * slot as u8];
    match value {
        Value::Passed(from) => code.put(on_stack(0x8b, 8 + from)), // mov
        Value::Rest(from) => code.put(on_stack(0x8d, 8 + from)),   // lea
        Value::Number(number) => code.put([0x48 | high, 0xc7, 0xc0 | low]).put(number.to_le_bytes()), // mov
        Value::Result => code.put([0x48 | high, 0x89, 0xc0 | low]), // mov from rax
    };
    if position >= 4 {
        code.put(on_stack(0x89, position)); // mov
    }
}

fn call(code: &mut Code, function: &'static str) {
    code.put([0xe8, 0, 0, 0, 0]).does(Call(function));
}
