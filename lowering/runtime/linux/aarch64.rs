//! Linux's runtime on AArch64. `routines.rs` says what each function is for.

use super::forwarder::Value;
use super::routines::Routines;
use crate::lowering::runtime::code::Does::{Address, Call, Got, Outermost, Save, SetFrame};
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
    "d503245f"          Outermost;                     // bti c
    "d280001d";                                        // mov x29, 0
    "aa0003e5";                                        // mov x5, x0
    "94000000"          Call("__crt_relocate");        // bl __crt_relocate
    "d280001e";                                        // mov x30, 0
    "f94003e1";                                        // ldr x1, [sp]
    "910023e2";                                        // add x2, sp, 8
    "910003e6";                                        // mov x6, sp
    "90000004 91000084" Address("__crt_destructors");  // adrl x4, __crt_destructors
    "90000003 91000063" Address("__crt_constructors"); // adrl x3, __crt_constructors
    "90000000 91000000" Address("__crt_main");         // adrl x0, __crt_main
    "94000000"          Call("__libc_start_main");     // bl __libc_start_main
    "d4207d00";                                        // brk 1000
};

const CALL_MAIN: Listing = listing! {
    "d503245f";              // bti c
    "14000000" Call("main"); // b main
};

const START_ALONE: Listing = listing! {
    "d280001d"          Outermost;                    // mov x29, 0
    "94000000"          Call("__crt_relocate");       // bl __crt_relocate
    "f94003f3";                                       // ldr x19, [sp]
    "910023f4";                                       // add x20, sp, 8
    "8b130e95";                                       // add x21, x20, x19, lsl 3
    "910022b5";                                       // add x21, x21, 8
    "aa1503e0";                                       // mov x0, x21
    "f8408401";                                       // 1: ldr x1, [x0], 8
    "b5ffffe1";                                       // cbnz x1, 1b
    "90000001 91000021" Address("__crt_auxiliary");   // adrl x1, __crt_auxiliary
    "f9000020";                                       // str x0, [x1]
    "94000000"          Call("__crt_set_up_thread");  // bl __crt_set_up_thread
    "94000000"          Call("__crt_resolve_ifuncs"); // bl __crt_resolve_ifuncs
    "94000000"          Call("__crt_protect");        // bl __crt_protect
    "aa1303e0";                                       // mov x0, x19
    "aa1403e1";                                       // mov x1, x20
    "aa1503e2";                                       // mov x2, x21
    "94000000"          Call("__crt_constructors");   // bl __crt_constructors
    "aa1303e0";                                       // mov x0, x19
    "aa1403e1";                                       // mov x1, x20
    "aa1503e2";                                       // mov x2, x21
    "94000000"          Call("main");                 // bl main
    "94000000"          Call("__crt_exit");           // bl __crt_exit
    "d4207d00";                                       // brk 1000
};

const RELOCATE: Listing = listing! {
    // The first program header is `PT_PHDR`, which says where the headers were meant to lie.
    "90000000 91000000" Address("__ehdr_start");     // adrl x0, __ehdr_start
    "f9401001";                                      // ldr x1, [x0, 32]
    "8b010000";                                      // add x0, x0, x1
    "f9400801";                                      // ldr x1, [x0, 16]
    "cb010000";                                      // sub x0, x0, x1
    "90000001 91000021" Address("__rela_dyn_start"); // adrl x1, __rela_dyn_start
    "90000002 91000042" Address("__rela_dyn_end");   // adrl x2, __rela_dyn_end
    "eb02003f";                                      // 1: cmp x1, x2
    "540000c2";                                      // b.hs 2f
    "f9400823";                                      // ldr x3, [x1, 16]
    "8b000063";                                      // add x3, x3, x0
    "f8418424";                                      // ldr x4, [x1], 24
    "f8206883";                                      // str x3, [x4, x0]
    "17fffffa";                                      // b 1b
    "d65f03c0";                                      // 2: ret
};

/// A resolver gets `AT_HWCAP`.
const RESOLVE_IFUNCS: Listing = listing! {
    "d503245f";                                      // bti c
    "a9be7bfd"          Save("x29 x30", -32, 32);    // stp x29, x30, [sp, -32]!
    "a90153f3"          Save("x19 x20", -16, 0);     // stp x19, x20, [sp, 16]
    "910003fd"          SetFrame("x29");             // mov x29, sp
    "90000014 91000294" Address("__ehdr_start");     // adrl x20, __ehdr_start
    "f9401281";                                      // ldr x1, [x20, 32]
    "8b010294";                                      // add x20, x20, x1
    "f9400a81";                                      // ldr x1, [x20, 16]
    "cb010294";                                      // sub x20, x20, x1
    "90000013 91000273" Address("__rela_plt_start"); // adrl x19, __rela_plt_start
    "90000000 91000000" Address("__rela_plt_end");   // 1: adrl x0, __rela_plt_end
    "eb00027f";                                      // cmp x19, x0
    "54000142";                                      // b.hs 2f
    "d2800200";                                      // mov x0, 16
    "94000000"          Call("__crt_getauxval");     // bl __crt_getauxval
    "d2800001";                                      // mov x1, 0
    "f9400a62";                                      // ldr x2, [x19, 16]
    "8b140042";                                      // add x2, x2, x20
    "d63f0040";                                      // blr x2
    "f8418661";                                      // ldr x1, [x19], 24
    "f8346820";                                      // str x0, [x1, x20]
    "17fffff4";                                      // b 1b
    "a94153f3";                                      // 2: ldp x19, x20, [sp, 16]
    "a8c27bfd";                                      // ldp x29, x30, [sp], 32
    "d65f03c0";                                      // ret
};

const FIND_SEGMENT: Listing = listing! {
    "2a0003e3";                                      // mov w3, w0
    "90000000 91000000" Address("__ehdr_start");     // adrl x0, __ehdr_start
    "79407002";                                      // ldrh w2, [x0, 56]
    "f9401001";                                      // ldr x1, [x0, 32]
    "8b010000";                                      // add x0, x0, x1
    "f9400801";                                      // ldr x1, [x0, 16]
    "cb010001";                                      // sub x1, x0, x1
    "b9400004";                                      // 1: ldr w4, [x0]
    "6b03009f";                                      // cmp w4, w3
    "540000c0";                                      // b.eq 2f
    "9100e000";                                      // add x0, x0, 56
    "71000442";                                      // subs w2, w2, 1
    "54ffff61";                                      // b.ne 1b
    "90000000 91000000" Address("__crt_no_segment"); // adrl x0, __crt_no_segment
    "d65f03c0";                                      // 2: ret
};

/// The block follows the thread pointer and 16 reserved bytes.
const SET_UP_THREAD: Listing = listing! {
    "a9be7bfd"          Save("x29 x30", -32, 32);   // stp x29, x30, [sp, -32]!
    "a90153f3"          Save("x19 x20", -16, 0);    // stp x19, x20, [sp, 16]
    "910003fd"          SetFrame("x29");            // mov x29, sp
    // x19 is `PT_TLS`, and x20 the template.
    "528000e0";                                     // mov w0, 7
    "94000000"          Call("__crt_find_segment"); // bl __crt_find_segment
    "aa0003f3";                                     // mov x19, x0
    "f9400a74";                                     // ldr x20, [x19, 16]
    "8b010294";                                     // add x20, x20, x1
    // mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    "d2800000";                                     // mov x0, 0
    "a9428a61";                                     // ldp x1, x2, [x19, 40]
    "8b020421";                                     // add x1, x1, x2, lsl 1
    "91004021";                                     // add x1, x1, 16
    "d2800062";                                     // mov x2, 3
    "d2800443";                                     // mov x3, 0x22
    "92800004";                                     // mov x4, -1
    "d2800005";                                     // mov x5, 0
    "d2801bc8";                                     // mov x8, 222
    "d4000001";                                     // svc 0
    "f9401a63";                                     // ldr x3, [x19, 48]
    "d1000463";                                     // sub x3, x3, 1
    "8b030000";                                     // add x0, x0, x3
    "8a230000";                                     // bic x0, x0, x3
    "d51bd040";                                     // msr tpidr_el0, x0
    "91004000";                                     // add x0, x0, 16
    "8b030000";                                     // add x0, x0, x3
    "8a230000";                                     // bic x0, x0, x3
    "aa1403e1";                                     // mov x1, x20
    "f9401262";                                     // ldr x2, [x19, 32]
    "94000000"          Call("__crt_move");         // bl __crt_move
    // `AT_RANDOM`. A zero byte keeps a string that overflows from reading or writing the canary.
    "d2800320";                                     // mov x0, 25
    "94000000"          Call("__crt_getauxval");    // bl __crt_getauxval
    "f9400000";                                     // ldr x0, [x0]
    "9278dc00";                                     // and x0, x0, -256
    "90000001 91000021" Address("__crt_canary");    // adrl x1, __crt_canary
    "f9000020";                                     // str x0, [x1]
    "a94153f3";                                     // ldp x19, x20, [sp, 16]
    "a8c27bfd";                                     // ldp x29, x30, [sp], 32
    "d65f03c0";                                     // ret
};

const PROTECT: Listing = listing! {
    "a9be7bfd" Save("x29 x30", -32, 32);   // stp x29, x30, [sp, -32]!
    "910003fd" SetFrame("x29");            // mov x29, sp
    // `AT_PAGESZ`.
    "d28000c0";                            // mov x0, 6
    "94000000" Call("__crt_getauxval");    // bl __crt_getauxval
    "cb0003e0";                            // neg x0, x0
    "f9000be0";                            // str x0, [sp, 16]
    "529caa40";                            // mov w0, 0xe552
    "72ac8e80";                            // movk w0, 0x6474, lsl 16
    "94000000" Call("__crt_find_segment"); // bl __crt_find_segment
    "f9401402";                            // ldr x2, [x0, 40]
    "f9400800";                            // ldr x0, [x0, 16]
    "8b010000";                            // add x0, x0, x1
    "8b020001";                            // add x1, x0, x2
    "f9400be2";                            // ldr x2, [sp, 16]
    "8a020000";                            // and x0, x0, x2
    "8a020021";                            // and x1, x1, x2
    // mprotect(start, size, PROT_READ)
    "cb000021";                            // sub x1, x1, x0
    "d2800022";                            // mov x2, 1
    "d2801c48";                            // mov x8, 226
    "d4000001";                            // svc 0
    "a8c27bfd";                            // ldp x29, x30, [sp], 32
    "d65f03c0";                            // ret
};

const RUN_CONSTRUCTORS: Listing = listing! {
    "d503245f";                                        // bti c
    "a9bd7bfd"          Save("x29 x30", -48, 48);      // stp x29, x30, [sp, -48]!
    "910003fd"          SetFrame("x29");               // mov x29, sp
    "a90107e0";                                        // stp x0, x1, [sp, 16]
    "f90013e2";                                        // str x2, [sp, 32]
    "94000000"          Call("__crt_preinitialisers"); // bl __crt_preinitialisers
    "94000000"          Call("_init");                 // bl _init
    "a94107e0";                                        // ldp x0, x1, [sp, 16]
    "f94013e2";                                        // ldr x2, [sp, 32]
    "90000003 91000063" Address("__init_array_start"); // adrl x3, __init_array_start
    "90000004 91000084" Address("__init_array_end");   // adrl x4, __init_array_end
    "a8c37bfd";                                        // ldp x29, x30, [sp], 48
    "14000000"          Call("__crt_run_list");        // b __crt_run_list
};

const RUN_PREINITIALISERS: Listing = listing! {
    "90000003 91000063" Address("__preinit_array_start"); // adrl x3, __preinit_array_start
    "90000004 91000084" Address("__preinit_array_end");   // adrl x4, __preinit_array_end
    "14000000"          Call("__crt_run_list");           // b __crt_run_list
};

const RUN_LIST: Listing = listing! {
    "a9bc7bfd" Save("x29 x30", -64, 64); // stp x29, x30, [sp, -64]!
    "a90153f3" Save("x19 x20", -48, 0);  // stp x19, x20, [sp, 16]
    "910003fd" SetFrame("x29");          // mov x29, sp
    "a90207e0";                          // stp x0, x1, [sp, 32]
    "f9001be2";                          // str x2, [sp, 48]
    "aa0303f3";                          // mov x19, x3
    "aa0403f4";                          // mov x20, x4
    "eb14027f";                          // 1: cmp x19, x20
    "540000c2";                          // b.hs 2f
    "a94207e0";                          // ldp x0, x1, [sp, 32]
    "f9401be2";                          // ldr x2, [sp, 48]
    "f8408663";                          // ldr x3, [x19], 8
    "d63f0060";                          // blr x3
    "17fffffa";                          // b 1b
    "a94153f3";                          // 2: ldp x19, x20, [sp, 16]
    "a8c47bfd";                          // ldp x29, x30, [sp], 64
    "d65f03c0";                          // ret
};

const RUN_DESTRUCTORS: Listing = listing! {
    "d503245f";                                        // bti c
    "a9bf7bfd"          Save("x29 x30", -16, 16);      // stp x29, x30, [sp, -16]!
    "910003fd"          SetFrame("x29");               // mov x29, sp
    "90000000 91000000" Address("__crt_destructed");   // 1: adrl x0, __crt_destructed
    "90000001 91000021" Address("__fini_array_end");   // adrl x1, __fini_array_end
    "90000002 91000042" Address("__fini_array_start"); // adrl x2, __fini_array_start
    "f9400003";                                        // ldr x3, [x0]
    "cb030021";                                        // sub x1, x1, x3
    "eb02003f";                                        // cmp x1, x2
    "540000c9";                                        // b.ls 2f
    "91002063";                                        // add x3, x3, 8
    "f9000003";                                        // str x3, [x0]
    "f85f8021";                                        // ldr x1, [x1, -8]
    "d63f0020";                                        // blr x1
    "17fffff2";                                        // b 1b
    "a8c17bfd";                                        // 2: ldp x29, x30, [sp], 16
    "14000000"          Call("_fini");                 // b _fini
};

const ADD_HANDLER: Listing = listing! {
    "d503245f";                                    // bti c
    "90000002 91000042" Address("__crt_handlers"); // adrl x2, __crt_handlers
    "f9400043";                                    // ldr x3, [x2]
    "91004063";                                    // add x3, x3, 16
    "f144007f";                                    // cmp x3, 0x100000
    "54000082";                                    // b.hs 1f
    "f9000043";                                    // str x3, [x2]
    "8b030042";                                    // add x2, x2, x3
    "a9000440";                                    // stp x0, x1, [x2]
    "5a9f33e0";                                    // 1: csetm w0, hs
    "d65f03c0";                                    // ret
};

const RUN_HANDLERS: Listing = listing! {
    "a9bf7bfd"          Save("x29 x30", -16, 16);  // stp x29, x30, [sp, -16]!
    "910003fd"          SetFrame("x29");           // mov x29, sp
    "90000002 91000042" Address("__crt_handlers"); // 1: adrl x2, __crt_handlers
    "f9400043";                                    // ldr x3, [x2]
    "b40000e3";                                    // cbz x3, 2f
    "8b030044";                                    // add x4, x2, x3
    "d1004063";                                    // sub x3, x3, 16
    "f9000043";                                    // str x3, [x2]
    "a9400081";                                    // ldp x1, x0, [x4]
    "d63f0020";                                    // blr x1
    "17fffff7";                                    // b 1b
    "a8c17bfd";                                    // 2: ldp x29, x30, [sp], 16
    "d65f03c0";                                    // ret
};

const EXIT: Listing = listing! {
    "d503245f";                            // bti c
    "a9be7bfd" Save("x29 x30", -32, 32);   // stp x29, x30, [sp, -32]!
    "910003fd" SetFrame("x29");            // mov x29, sp
    "f9000be0";                            // str x0, [sp, 16]
    "94000000" Call("__crt_run_handlers"); // bl __crt_run_handlers
    "94000000" Call("__crt_destructors");  // bl __crt_destructors
    "f9400be0";                            // ldr x0, [sp, 16]
    "a8c27bfd";                            // ldp x29, x30, [sp], 32
    "14000000" Call("__crt_exit_at_once"); // b __crt_exit_at_once
};

/// `exit_group`.
const EXIT_AT_ONCE: Listing = listing! {
    "d503245f"; // bti c
    "d2800bc8"; // mov x8, 94
    "d4000001"; // svc 0
    "d4207d00"; // brk 1000
};

const GETAUXVAL: Listing = listing! {
    "d503245f";                                     // bti c
    "90000001 91000021" Address("__crt_auxiliary"); // adrl x1, __crt_auxiliary
    "f9400021";                                     // ldr x1, [x1]
    "a8c10c22";                                     // 1: ldp x2, x3, [x1], 16
    "eb00005f";                                     // cmp x2, x0
    "fa401844";                                     // ccmp x2, 0, 4, ne
    "54ffffa1";                                     // b.ne 1b
    "f100005f";                                     // cmp x2, 0
    "9a9f1060";                                     // csel x0, x3, xzr, ne
    "d65f03c0";                                     // ret
};

const MEMMOVE: Listing = listing! {
    "d503245f"; // bti c
    // It copies backwards if the destination starts inside the source.
    "cb010003"; // sub x3, x0, x1
    "eb02007f"; // cmp x3, x2
    "54000103"; // b.lo 3f
    "aa0003e3"; // mov x3, x0
    "b40000a2"; // 1: cbz x2, 2f
    "38401424"; // ldrb w4, [x1], 1
    "38001464"; // strb w4, [x3], 1
    "d1000442"; // sub x2, x2, 1
    "17fffffc"; // b 1b
    "d65f03c0"; // 2: ret
    "d1000442"; // 3: sub x2, x2, 1
    "38626824"; // ldrb w4, [x1, x2]
    "38226804"; // strb w4, [x0, x2]
    "b5ffffa2"; // cbnz x2, 3b
    "d65f03c0"; // ret
};

const MEMSET: Listing = listing! {
    "d503245f"; // bti c
    "b4000082"; // 1: cbz x2, 2f
    "d1000442"; // sub x2, x2, 1
    "38226801"; // strb w1, [x0, x2]
    "17fffffd"; // b 1b
    "d65f03c0"; // 2: ret
};

const MEMCMP: Listing = listing! {
    "d503245f"; // bti c
    "52800003"; // mov w3, 0
    "b40000c2"; // 1: cbz x2, 2f
    "38401403"; // ldrb w3, [x0], 1
    "38401424"; // ldrb w4, [x1], 1
    "d1000442"; // sub x2, x2, 1
    "6b040063"; // subs w3, w3, w4
    "54ffff60"; // b.eq 1b
    "2a0303e0"; // 2: mov w0, w3
    "d65f03c0"; // ret
};

const ACQUIRE_GUARD: Listing = listing! {
    "d503245f"; // bti c
    "39400000"; // ldrb w0, [x0]
    "52000000"; // eor w0, w0, 1
    "d65f03c0"; // ret
};

const RELEASE_GUARD: Listing = listing! {
    "d503245f"; // bti c
    "52800021"; // mov w1, 1
    "39000001"; // strb w1, [x0]
    "d65f03c0"; // ret
};

const TRAP: Listing = listing! {
    "d503245f"; // bti c
    "d4207d00"; // brk 1000
};

const NOTHING: Listing = listing! {
    "d503245f"; // bti c
    "d65f03c0"; // ret
};

const JUMP_UNLESS_NULL: Listing = listing! {
    "b4000050"; // cbz x16, 1f
    "d61f0200"; // br x16
    "d65f03c0"; // 1: ret
};

fn forward(moves: &[(u32, Value)], callee: &'static str) -> Code {
    let mut code = Code::default();
    code.word(0xd503_245f); // bti c
    for &(x, value) in moves {
        match value {
            Value::Register(from) => _ = code.word(0xaa00_03e0 | from << 16 | x), // mov
            Value::Constant(value) => _ = code.word(0xd280_0000 | value << 5 | x), // movz
            Value::Address(to) => code.word(0x9000_0000 | x).word(0x9100_0000 | x << 5 | x).does(Address(to)), // adrl
        }
    }
    code.word(0x9000_0010).word(0xf940_0210).does(Got(callee)); // adrp x16; ldr x16, [x16]
    code.then(JUMP_UNLESS_NULL)
}
