//! Linux's runtime on RISC-V. `routines.rs` says what each function is for.
//!
//! `auipc zero, 0` is the landing pad, `lpad 0`. No instruction is compressed, so that any processor runs these.

use super::forwarder::Value;
use super::routines::Routines;
use crate::lowering::runtime::code::Does::{Address, Call, Got, Grow, Outermost, Save};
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
    tls_get_addr: Some(TLS_GET_ADDR),
    trap: TRAP,
    nothing: NOTHING,
    forward,
};

const START_IN_LIBRARY: Listing = listing! {
    "00000017"          Outermost;                     // auipc zero, 0
    "00000197 00018193" Address("__global_pointer$");  // lla gp, __global_pointer$
    "00050793";                                        // mv a5, a0
    "00000097 000080e7" Call("__crt_relocate");        // call __crt_relocate
    "00013583";                                        // ld a1, 0(sp)
    "00810613";                                        // addi a2, sp, 8
    "00010813";                                        // mv a6, sp
    "00000717 00070713" Address("__crt_destructors");  // lla a4, __crt_destructors
    "00000697 00068693" Address("__crt_constructors"); // lla a3, __crt_constructors
    "00000517 00050513" Address("__crt_main");         // lla a0, __crt_main
    "00000097 000080e7" Call("__libc_start_main");     // call __libc_start_main
    "00100073";                                        // ebreak
};

const CALL_MAIN: Listing = listing! {
    "00000017";                       // auipc zero, 0
    "00000317 00030067" Call("main"); // tail main
};

const START_ALONE: Listing = listing! {
    "00000413"          Outermost;                    // li s0, 0
    "00000197 00018193" Address("__global_pointer$"); // lla gp, __global_pointer$
    "00000097 000080e7" Call("__crt_relocate");       // call __crt_relocate
    "00013483";                                       // ld s1, 0(sp)
    "00810913";                                       // addi s2, sp, 8
    "00349993";                                       // slli s3, s1, 3
    "012989b3";                                       // add s3, s3, s2
    "00898993";                                       // addi s3, s3, 8
    "00098513";                                       // mv a0, s3
    "00053583";                                       // 1: ld a1, 0(a0)
    "00850513";                                       // addi a0, a0, 8
    "fe059ce3";                                       // bnez a1, 1b
    "00000597 00058593" Address("__crt_auxiliary");   // lla a1, __crt_auxiliary
    "00a5b023";                                       // sd a0, 0(a1)
    "00000097 000080e7" Call("__crt_set_up_thread");  // call __crt_set_up_thread
    "00000097 000080e7" Call("__crt_resolve_ifuncs"); // call __crt_resolve_ifuncs
    "00000097 000080e7" Call("__crt_protect");        // call __crt_protect
    "00048513";                                       // mv a0, s1
    "00090593";                                       // mv a1, s2
    "00098613";                                       // mv a2, s3
    "00000097 000080e7" Call("__crt_constructors");   // call __crt_constructors
    "00048513";                                       // mv a0, s1
    "00090593";                                       // mv a1, s2
    "00098613";                                       // mv a2, s3
    "00000097 000080e7" Call("main");                 // call main
    "00000097 000080e7" Call("__crt_exit");           // call __crt_exit
    "00100073";                                       // ebreak
};

const RELOCATE: Listing = listing! {
    // The first program header is `PT_PHDR`, which says where the headers were meant to lie.
    "00000517 00050513" Address("__ehdr_start");     // lla a0, __ehdr_start
    "02053583";                                      // ld a1, 32(a0)
    "00b50533";                                      // add a0, a0, a1
    "01053583";                                      // ld a1, 16(a0)
    "40b50533";                                      // sub a0, a0, a1
    "00000597 00058593" Address("__rela_dyn_start"); // lla a1, __rela_dyn_start
    "00000617 00060613" Address("__rela_dyn_end");   // lla a2, __rela_dyn_end
    "02c5f063";                                      // 1: bgeu a1, a2, 2f
    "0105b683";                                      // ld a3, 16(a1)
    "00a686b3";                                      // add a3, a3, a0
    "0005b703";                                      // ld a4, 0(a1)
    "00a70733";                                      // add a4, a4, a0
    "00d73023";                                      // sd a3, 0(a4)
    "01858593";                                      // addi a1, a1, 24
    "fe5ff06f";                                      // j 1b
    "00008067";                                      // 2: ret
};

/// A resolver gets `AT_HWCAP`, and no function to probe the processor with.
const RESOLVE_IFUNCS: Listing = listing! {
    "00000017";                                      // auipc zero, 0
    "fe010113"          Grow(32);                    // addi sp, sp, -32
    "00113c23"          Save("ra", -8, 0);           // sd ra, 24(sp)
    "00913823"          Save("s1", -16, 0);          // sd s1, 16(sp)
    "01213423"          Save("s2", -24, 0);          // sd s2, 8(sp)
    "00000917 00090913" Address("__ehdr_start");     // lla s2, __ehdr_start
    "02093583";                                      // ld a1, 32(s2)
    "00b90933";                                      // add s2, s2, a1
    "01093583";                                      // ld a1, 16(s2)
    "40b90933";                                      // sub s2, s2, a1
    "00000497 00048493" Address("__rela_plt_start"); // lla s1, __rela_plt_start
    "00000517 00050513" Address("__rela_plt_end");   // 1: lla a0, __rela_plt_end
    "02a4fa63";                                      // bgeu s1, a0, 2f
    "01000513";                                      // li a0, 16
    "00000097 000080e7" Call("__crt_getauxval");     // call __crt_getauxval
    "00000593";                                      // li a1, 0
    "0104b603";                                      // ld a2, 16(s1)
    "01260633";                                      // add a2, a2, s2
    "000600e7";                                      // jalr a2
    "0004b583";                                      // ld a1, 0(s1)
    "012585b3";                                      // add a1, a1, s2
    "00a5b023";                                      // sd a0, 0(a1)
    "01848493";                                      // addi s1, s1, 24
    "fc9ff06f";                                      // j 1b
    "01813083";                                      // 2: ld ra, 24(sp)
    "01013483";                                      // ld s1, 16(sp)
    "00813903";                                      // ld s2, 8(sp)
    "02010113";                                      // addi sp, sp, 32
    "00008067";                                      // ret
};

const FIND_SEGMENT: Listing = listing! {
    "00050693";                                      // mv a3, a0
    "00000517 00050513" Address("__ehdr_start");     // lla a0, __ehdr_start
    "03855603";                                      // lhu a2, 56(a0)
    "02053583";                                      // ld a1, 32(a0)
    "00b50533";                                      // add a0, a0, a1
    "01053583";                                      // ld a1, 16(a0)
    "40b505b3";                                      // sub a1, a0, a1
    "00056703";                                      // 1: lwu a4, 0(a0)
    "00d70c63";                                      // beq a4, a3, 2f
    "03850513";                                      // addi a0, a0, 56
    "fff60613";                                      // addi a2, a2, -1
    "fe0618e3";                                      // bnez a2, 1b
    "00000517 00050513" Address("__crt_no_segment"); // lla a0, __crt_no_segment
    "00008067";                                      // 2: ret
};

/// The block starts at the thread pointer.
const SET_UP_THREAD: Listing = listing! {
    "fe010113"          Grow(32);                   // addi sp, sp, -32
    "00113c23"          Save("ra", -8, 0);          // sd ra, 24(sp)
    "00913823"          Save("s1", -16, 0);         // sd s1, 16(sp)
    "01213423"          Save("s2", -24, 0);         // sd s2, 8(sp)
    // s1 is `PT_TLS`, and s2 the template.
    "00700513";                                     // li a0, 7
    "00000097 000080e7" Call("__crt_find_segment"); // call __crt_find_segment
    "00050493";                                     // mv s1, a0
    "0104b903";                                     // ld s2, 16(s1)
    "00b90933";                                     // add s2, s2, a1
    // mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    "00000513";                                     // li a0, 0
    "0284b583";                                     // ld a1, 40(s1)
    "0304b603";                                     // ld a2, 48(s1)
    "00c585b3";                                     // add a1, a1, a2
    "00300613";                                     // li a2, 3
    "02200693";                                     // li a3, 0x22
    "fff00713";                                     // li a4, -1
    "00000793";                                     // li a5, 0
    "0de00893";                                     // li a7, 222
    "00000073";                                     // ecall
    "0304b603";                                     // ld a2, 48(s1)
    "00c50533";                                     // add a0, a0, a2
    "fff50513";                                     // addi a0, a0, -1
    "40c00633";                                     // neg a2, a2
    "00c57533";                                     // and a0, a0, a2
    "00050213";                                     // mv tp, a0
    "00090593";                                     // mv a1, s2
    "0204b603";                                     // ld a2, 32(s1)
    "00000097 000080e7" Call("__crt_move");         // call __crt_move
    // `AT_RANDOM`. A zero byte keeps a string that overflows from reading or writing the canary.
    "01900513";                                     // li a0, 25
    "00000097 000080e7" Call("__crt_getauxval");    // call __crt_getauxval
    "00053503";                                     // ld a0, 0(a0)
    "f0057513";                                     // andi a0, a0, -256
    "00000597 00058593" Address("__crt_canary");    // lla a1, __crt_canary
    "00a5b023";                                     // sd a0, 0(a1)
    "01813083";                                     // ld ra, 24(sp)
    "01013483";                                     // ld s1, 16(sp)
    "00813903";                                     // ld s2, 8(sp)
    "02010113";                                     // addi sp, sp, 32
    "00008067";                                     // ret
};

const PROTECT: Listing = listing! {
    "ff010113"          Grow(16);                   // addi sp, sp, -16
    "00113423"          Save("ra", -8, 0);          // sd ra, 8(sp)
    "6474e537 55250513";                            // li a0, 0x6474e552
    "00000097 000080e7" Call("__crt_find_segment"); // call __crt_find_segment
    "02853603";                                     // ld a2, 40(a0)
    "01053503";                                     // ld a0, 16(a0)
    "00b50533";                                     // add a0, a0, a1
    "00c505b3";                                     // add a1, a0, a2
    "fffff637";                                     // li a2, -4096
    "00c57533";                                     // and a0, a0, a2
    "00c5f5b3";                                     // and a1, a1, a2
    // mprotect(start, size, PROT_READ)
    "40a585b3";                                     // sub a1, a1, a0
    "00100613";                                     // li a2, 1
    "0e200893";                                     // li a7, 226
    "00000073";                                     // ecall
    "00813083";                                     // ld ra, 8(sp)
    "01010113";                                     // addi sp, sp, 16
    "00008067";                                     // ret
};

const RUN_CONSTRUCTORS: Listing = listing! {
    "00000017";                                        // auipc zero, 0
    "fe010113"          Grow(32);                      // addi sp, sp, -32
    "00113c23"          Save("ra", -8, 0);             // sd ra, 24(sp)
    "00a13023";                                        // sd a0, 0(sp)
    "00b13423";                                        // sd a1, 8(sp)
    "00c13823";                                        // sd a2, 16(sp)
    "00000097 000080e7" Call("__crt_preinitialisers"); // call __crt_preinitialisers
    "00000097 000080e7" Call("_init");                 // call _init
    "00013503";                                        // ld a0, 0(sp)
    "00813583";                                        // ld a1, 8(sp)
    "01013603";                                        // ld a2, 16(sp)
    "00000697 00068693" Address("__init_array_start"); // lla a3, __init_array_start
    "00000717 00070713" Address("__init_array_end");   // lla a4, __init_array_end
    "01813083";                                        // ld ra, 24(sp)
    "02010113";                                        // addi sp, sp, 32
    "00000317 00030067" Call("__crt_run_list");        // tail __crt_run_list
};

const RUN_PREINITIALISERS: Listing = listing! {
    "00000697 00068693" Address("__preinit_array_start"); // lla a3, __preinit_array_start
    "00000717 00070713" Address("__preinit_array_end");   // lla a4, __preinit_array_end
    "00000317 00030067" Call("__crt_run_list");           // tail __crt_run_list
};

const RUN_LIST: Listing = listing! {
    "fd010113" Grow(48);           // addi sp, sp, -48
    "02113423" Save("ra", -8, 0);  // sd ra, 40(sp)
    "02913023" Save("s1", -16, 0); // sd s1, 32(sp)
    "01213c23" Save("s2", -24, 0); // sd s2, 24(sp)
    "00a13023";                    // sd a0, 0(sp)
    "00b13423";                    // sd a1, 8(sp)
    "00c13823";                    // sd a2, 16(sp)
    "00068493";                    // mv s1, a3
    "00070913";                    // mv s2, a4
    "0324f063";                    // 1: bgeu s1, s2, 2f
    "00013503";                    // ld a0, 0(sp)
    "00813583";                    // ld a1, 8(sp)
    "01013603";                    // ld a2, 16(sp)
    "0004b683";                    // ld a3, 0(s1)
    "00848493";                    // addi s1, s1, 8
    "000680e7";                    // jalr a3
    "fe5ff06f";                    // j 1b
    "02813083";                    // 2: ld ra, 40(sp)
    "02013483";                    // ld s1, 32(sp)
    "01813903";                    // ld s2, 24(sp)
    "03010113";                    // addi sp, sp, 48
    "00008067";                    // ret
};

const RUN_DESTRUCTORS: Listing = listing! {
    "00000017";                                        // auipc zero, 0
    "ff010113"          Grow(16);                      // addi sp, sp, -16
    "00113423"          Save("ra", -8, 0);             // sd ra, 8(sp)
    "00000517 00050513" Address("__crt_destructed");   // 1: lla a0, __crt_destructed
    "00000597 00058593" Address("__fini_array_end");   // lla a1, __fini_array_end
    "00000617 00060613" Address("__fini_array_start"); // lla a2, __fini_array_start
    "00053683";                                        // ld a3, 0(a0)
    "40d585b3";                                        // sub a1, a1, a3
    "00b67c63";                                        // bleu a1, a2, 2f
    "00868693";                                        // addi a3, a3, 8
    "00d53023";                                        // sd a3, 0(a0)
    "ff85b583";                                        // ld a1, -8(a1)
    "000580e7";                                        // jalr a1
    "fcdff06f";                                        // j 1b
    "00813083";                                        // 2: ld ra, 8(sp)
    "01010113";                                        // addi sp, sp, 16
    "00000317 00030067" Call("_fini");                 // tail _fini
};

const ADD_HANDLER: Listing = listing! {
    "00000017";                                    // auipc zero, 0
    "00000617 00060613" Address("__crt_handlers"); // lla a2, __crt_handlers
    "00063683";                                    // ld a3, 0(a2)
    "01068693";                                    // addi a3, a3, 16
    "00100737";                                    // li a4, 0x100000
    "00e6fe63";                                    // bgeu a3, a4, 1f
    "00d63023";                                    // sd a3, 0(a2)
    "00d60633";                                    // add a2, a2, a3
    "00a63023";                                    // sd a0, 0(a2)
    "00b63423";                                    // sd a1, 8(a2)
    "00000513";                                    // li a0, 0
    "00008067";                                    // ret
    "fff00513";                                    // 1: li a0, -1
    "00008067";                                    // ret
};

const RUN_HANDLERS: Listing = listing! {
    "ff010113"          Grow(16);                  // addi sp, sp, -16
    "00113423"          Save("ra", -8, 0);         // sd ra, 8(sp)
    "00000617 00060613" Address("__crt_handlers"); // 1: lla a2, __crt_handlers
    "00063683";                                    // ld a3, 0(a2)
    "02068063";                                    // beqz a3, 2f
    "00d60733";                                    // add a4, a2, a3
    "ff068693";                                    // addi a3, a3, -16
    "00d63023";                                    // sd a3, 0(a2)
    "00073583";                                    // ld a1, 0(a4)
    "00873503";                                    // ld a0, 8(a4)
    "000580e7";                                    // jalr a1
    "fd9ff06f";                                    // j 1b
    "00813083";                                    // 2: ld ra, 8(sp)
    "01010113";                                    // addi sp, sp, 16
    "00008067";                                    // ret
};

const EXIT: Listing = listing! {
    "00000017";                                     // auipc zero, 0
    "ff010113"          Grow(16);                   // addi sp, sp, -16
    "00113423"          Save("ra", -8, 0);          // sd ra, 8(sp)
    "00a13023";                                     // sd a0, 0(sp)
    "00000097 000080e7" Call("__crt_run_handlers"); // call __crt_run_handlers
    "00000097 000080e7" Call("__crt_destructors");  // call __crt_destructors
    "00013503";                                     // ld a0, 0(sp)
    "00813083";                                     // ld ra, 8(sp)
    "01010113";                                     // addi sp, sp, 16
    "00000317 00030067" Call("__crt_exit_at_once"); // tail __crt_exit_at_once
};

/// `exit_group`.
const EXIT_AT_ONCE: Listing = listing! {
    "00000017"; // auipc zero, 0
    "05e00893"; // li a7, 94
    "00000073"; // ecall
    "00100073"; // ebreak
};

const GETAUXVAL: Listing = listing! {
    "00000017";                                     // auipc zero, 0
    "00050613";                                     // mv a2, a0
    "00000597 00058593" Address("__crt_auxiliary"); // lla a1, __crt_auxiliary
    "0005b583";                                     // ld a1, 0(a1)
    "0005b503";                                     // 1: ld a0, 0(a1)
    "00050863";                                     // beqz a0, 2f
    "01058593";                                     // addi a1, a1, 16
    "fec51ae3";                                     // bne a0, a2, 1b
    "ff85b503";                                     // ld a0, -8(a1)
    "00008067";                                     // 2: ret
};

const MEMMOVE: Listing = listing! {
    "00000017"; // auipc zero, 0
    // It copies backwards if the destination starts inside the source.
    "00c58733"; // add a4, a1, a2
    "40b506b3"; // sub a3, a0, a1
    "02c6e263"; // bltu a3, a2, 3f
    "00050693"; // mv a3, a0
    "00e58c63"; // 1: beq a1, a4, 2f
    "0005c783"; // lbu a5, 0(a1)
    "00f68023"; // sb a5, 0(a3)
    "00158593"; // addi a1, a1, 1
    "00168693"; // addi a3, a3, 1
    "fedff06f"; // j 1b
    "00008067"; // 2: ret
    "00c506b3"; // 3: add a3, a0, a2
    "fff70713"; // 4: addi a4, a4, -1
    "fff68693"; // addi a3, a3, -1
    "00074783"; // lbu a5, 0(a4)
    "00f68023"; // sb a5, 0(a3)
    "feb718e3"; // bne a4, a1, 4b
    "00008067"; // ret
};

const MEMSET: Listing = listing! {
    "00000017"; // auipc zero, 0
    "00c50633"; // add a2, a0, a2
    "00a60863"; // 1: beq a2, a0, 2f
    "fff60613"; // addi a2, a2, -1
    "00b60023"; // sb a1, 0(a2)
    "ff5ff06f"; // j 1b
    "00008067"; // 2: ret
};

const MEMCMP: Listing = listing! {
    "00000017"; // auipc zero, 0
    "00c50633"; // add a2, a0, a2
    "00000693"; // li a3, 0
    "00c50e63"; // 1: beq a0, a2, 2f
    "00054683"; // lbu a3, 0(a0)
    "0005c703"; // lbu a4, 0(a1)
    "00150513"; // addi a0, a0, 1
    "00158593"; // addi a1, a1, 1
    "40e686b3"; // sub a3, a3, a4
    "fe0684e3"; // beqz a3, 1b
    "00068513"; // 2: mv a0, a3
    "00008067"; // ret
};

/// The argument points to a module's number, and to an offset less 0x800.
const TLS_GET_ADDR: Listing = listing! {
    "00000017"; // auipc zero, 0
    "00853503"; // ld a0, 8(a0)
    "00450533"; // add a0, a0, tp
    "40050513"; // addi a0, a0, 0x400
    "40050513"; // addi a0, a0, 0x400
    "00008067"; // ret
};

const ACQUIRE_GUARD: Listing = listing! {
    "00000017"; // auipc zero, 0
    "00054503"; // lbu a0, 0(a0)
    "00153513"; // seqz a0, a0
    "00008067"; // ret
};

const RELEASE_GUARD: Listing = listing! {
    "00000017"; // auipc zero, 0
    "00100593"; // li a1, 1
    "00b50023"; // sb a1, 0(a0)
    "00008067"; // ret
};

const TRAP: Listing = listing! {
    "00000017"; // auipc zero, 0
    "00100073"; // ebreak
};

const NOTHING: Listing = listing! {
    "00000017"; // auipc zero, 0
    "00008067"; // ret
};

const JUMP_UNLESS_NULL: Listing = listing! {
    "00030463"; // beqz t1, 1f
    "00030067"; // jr t1
    "00008067"; // 1: ret
};

fn forward(moves: &[(u32, Value)], callee: &'static str) -> Code {
    const A0: u32 = 10;
    let addi = |target: u32, source: u32, value: u32| 0x13 | target << 7 | source << 15 | value << 20;
    let mut code = Code::default();
    code.word(0x0000_0017); // lpad 0
    for &(position, value) in moves {
        let a = A0 + position;
        match value {
            Value::Register(from) => _ = code.word(addi(a, A0 + from, 0)),
            Value::Constant(value) => _ = code.word(addi(a, 0, value)),
            Value::Address(name) => code.word(0x17 | a << 7).word(addi(a, a, 0)).does(Address(name)), // lla
        }
    }
    code.word(0x0000_0317).word(0x0003_3303).does(Got(callee)); // auipc t1; ld t1, 0(t1)
    code.then(JUMP_UNLESS_NULL)
}
