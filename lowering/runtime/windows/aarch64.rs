//! Windows' runtime on AArch64. `routines.rs` says what each function is for.

use super::routines::{Routines, Value};
use crate::lowering::runtime::code::Does::{Address, Call, Save, SetFrame};
use crate::lowering::runtime::code::{Code, Listing, listing};

pub const ROUTINES: Routines = Routines {
    start: START,
    get_arguments: GET_ARGUMENTS,
    run_destructors: RUN_DESTRUCTORS,
    probe_stack: PROBE_STACK,
    check_cookie: CHECK_COOKIE,
    fail_fast: FAIL_FAST,
    add_handler: ADD_HANDLER,
    run_handlers: RUN_HANDLERS,
    stream: STREAM,
    find_streams: FIND_STREAMS,
    widen: WIDEN,
    narrow: NARROW,
    enter_stdio: ENTER_STDIO,
    leave_stdio: LEAVE_STDIO,
    nothing: NOTHING,
    alone: None,
    emulated_tls: None,
    setjmp: None,
    pass,
    call,
};

const START: Listing = listing! {
    "a9bd7bfd"          Save("x29 x30", -48, 48);     // stp x29, x30, [sp, -48]!
    "910003fd"          SetFrame("x29");              // mov x29, sp
    "90000000 91000000" Address("__crt_app_type");    // adrl x0, __crt_app_type
    "b9400000";                                       // ldr w0, [x0]
    "94000000"          Call("__crt_set_app_type");   // bl __crt_set_app_type
    // `argc`, `argv` and the environment go at 16, 24 and 32. The rest asks for no wildcards and no new handler.
    "9100a3e4";                                       // add x4, sp, 40
    "f900009f";                                       // str xzr, [x4]
    "d2800003";                                       // mov x3, 0
    "910083e2";                                       // add x2, sp, 32
    "910063e1";                                       // add x1, sp, 24
    "910043e0";                                       // add x0, sp, 16
    "94000000"          Call("__crt_get_arguments");  // bl __crt_get_arguments
    "90000000 91000000" Address("__crt_destructors"); // adrl x0, __crt_destructors
    "94000000"          Call("__crt_atexit");         // bl __crt_atexit
    "90000000 91000000" Address("__crt_xi_a");        // adrl x0, __crt_xi_a
    "90000001 91000021" Address("__crt_xi_z");        // adrl x1, __crt_xi_z
    "94000000"          Call("_initterm_e");          // bl _initterm_e
    "7100001f";                                       // cmp w0, 0
    "52801fe0";                                       // mov w0, 255
    "54000121";                                       // b.ne 1f
    "90000000 91000000" Address("__crt_xc_a");        // adrl x0, __crt_xc_a
    "90000001 91000021" Address("__crt_xc_z");        // adrl x1, __crt_xc_z
    "94000000"          Call("_initterm");            // bl _initterm
    "b94013e0";                                       // ldr w0, [sp, 16]
    "a9418be1";                                       // ldp x1, x2, [sp, 24]
    "94000000"          Call("main");                 // bl main
    "94000000"          Call("exit");                 // 1: bl exit
    "d43e0000";                                       // brk 0xf000
};

const GET_ARGUMENTS: Listing = listing! {
    "a9bd7bfd" Save("x29 x30", -48, 48);                // stp x29, x30, [sp, -48]!
    "910003fd" SetFrame("x29");                         // mov x29, sp
    "a90107e0";                                         // stp x0, x1, [sp, 16]
    "f90013e2";                                         // str x2, [sp, 32]
    "52800020";                                         // mov w0, 1
    "94000000" Call("_configure_narrow_argv");          // bl _configure_narrow_argv
    "94000000" Call("_initialize_narrow_environment");  // bl _initialize_narrow_environment
    "94000000" Call("__p___argc");                      // bl __p___argc
    "b9400000";                                         // ldr w0, [x0]
    "f9400be1";                                         // ldr x1, [sp, 16]
    "b9000020";                                         // str w0, [x1]
    "94000000" Call("__p___argv");                      // bl __p___argv
    "f9400000";                                         // ldr x0, [x0]
    "f9400fe1";                                         // ldr x1, [sp, 24]
    "f9000020";                                         // str x0, [x1]
    "94000000" Call("_get_initial_narrow_environment"); // bl _get_initial_narrow_environment
    "f94013e1";                                         // ldr x1, [sp, 32]
    "f9000020";                                         // str x0, [x1]
    "a8c37bfd";                                         // ldp x29, x30, [sp], 48
    "d65f03c0";                                         // ret
};

const RUN_DESTRUCTORS: Listing = listing! {
    "90000000 91000000" Address("__crt_xt_a"); // adrl x0, __crt_xt_a
    "90000001 91000021" Address("__crt_xt_z"); // adrl x1, __crt_xt_z
    "14000000"          Call("_initterm");     // b _initterm
};

/// x15 is the frame's size, in units of 16 bytes. Only x16 and x17 change.
const PROBE_STACK: Listing = listing! {
    "cb2f73f0"; // sub x16, sp, x15, lsl 4
    "910003f1"; // mov x17, sp
    "d1400631"; // 1: sub x17, x17, 4096
    "eb10023f"; // cmp x17, x16
    "9a908231"; // csel x17, x17, x16, hi
    "3940023f"; // ldrb wzr, [x17]
    "54ffff88"; // b.hi 1b
    "d65f03c0"; // ret
};

const CHECK_COOKIE: Listing = listing! {
    "90000010 91000210" Address("__security_cookie"); // adrl x16, __security_cookie
    "f9400210";                                       // ldr x16, [x16]
    "eb10001f";                                       // cmp x0, x16
    "54000041";                                       // b.ne 1f
    "d65f03c0";                                       // ret
    "14000000"          Call("__crt_fail_fast");      // 1: b __crt_fail_fast
};

const FAIL_FAST: Listing = listing! {
    "d2800040"; // mov x0, 2
    "d43e0060"; // brk 0xf003
};

const ADD_HANDLER: Listing = listing! {
    "a9be7bfd"          Save("x29 x30", -32, 32);  // stp x29, x30, [sp, -32]!
    "910003fd"          SetFrame("x29");           // mov x29, sp
    "f9000be0";                                    // str x0, [sp, 16]
    "d2800200";                                    // mov x0, 16
    "94000000"          Call("malloc");            // bl malloc
    "aa0003e1";                                    // mov x1, x0
    "12800000";                                    // mov w0, -1
    "b4000161";                                    // cbz x1, 2f
    "90000002 91000042" Address("__crt_handlers"); // adrl x2, __crt_handlers
    "f9400be4";                                    // ldr x4, [sp, 16]
    // No other store may come between the exclusive pair, so the node is filled in first.
    "f9400043";                                    // 1: ldr x3, [x2]
    "a9001023";                                    // stp x3, x4, [x1]
    "c85f7c45";                                    // ldxr x5, [x2]
    "eb0300bf";                                    // cmp x5, x3
    "54ffff81";                                    // b.ne 1b
    "c800fc41";                                    // stlxr w0, x1, [x2]
    "35ffff40";                                    // cbnz w0, 1b
    "a8c27bfd";                                    // 2: ldp x29, x30, [sp], 32
    "d65f03c0";                                    // ret
};

const RUN_HANDLERS: Listing = listing! {
    "a9be7bfd"          Save("x29 x30", -32, 32);  // stp x29, x30, [sp, -32]!
    "910003fd"          SetFrame("x29");           // mov x29, sp
    "90000001 91000021" Address("__crt_handlers"); // 1: adrl x1, __crt_handlers
    "f9400020";                                    // ldr x0, [x1]
    "b4000100";                                    // cbz x0, 2f
    "a9400c02";                                    // ldp x2, x3, [x0]
    "f9000022";                                    // str x2, [x1]
    "f9000be3";                                    // str x3, [sp, 16]
    "94000000"          Call("free");              // bl free
    "f9400be3";                                    // ldr x3, [sp, 16]
    "d63f0060";                                    // blr x3
    "17fffff6";                                    // b 1b
    "a8c27bfd";                                    // 2: ldp x29, x30, [sp], 32
    "d65f03c0";                                    // ret
};

const STREAM: Listing = listing! {
    "a9be7bfd" Save("x29 x30", -32, 32); // stp x29, x30, [sp, -32]!
    "910003fd" SetFrame("x29");          // mov x29, sp
    "b90013e0";                          // str w0, [sp, 16]
    "94000000" Call("__iob_func");       // bl __iob_func
    "b94013e1";                          // ldr w1, [sp, 16]
    "52800602";                          // mov w2, 48
    "9ba20020";                          // umaddl x0, w1, w2, x0
    "a8c27bfd";                          // ldp x29, x30, [sp], 32
    "d65f03c0";                          // ret
};

const FIND_STREAMS: Listing = listing! {
    "a9bf7bfd"          Save("x29 x30", -16, 16); // stp x29, x30, [sp, -16]!
    "910003fd"          SetFrame("x29");          // mov x29, sp
    "52800000";                                   // mov w0, 0
    "94000000"          Call("__acrt_iob_func");  // bl __acrt_iob_func
    "90000001 91000021" Address("__crt_stdin");   // adrl x1, __crt_stdin
    "f9000020";                                   // str x0, [x1]
    "52800020";                                   // mov w0, 1
    "94000000"          Call("__acrt_iob_func");  // bl __acrt_iob_func
    "90000001 91000021" Address("__crt_stdout");  // adrl x1, __crt_stdout
    "f9000020";                                   // str x0, [x1]
    "52800040";                                   // mov w0, 2
    "94000000"          Call("__acrt_iob_func");  // bl __acrt_iob_func
    "90000001 91000021" Address("__crt_stderr");  // adrl x1, __crt_stderr
    "f9000020";                                   // str x0, [x1]
    "a8c17bfd";                                   // ldp x29, x30, [sp], 16
    "d65f03c0";                                   // ret
};

const WIDEN: Listing = listing! {
    "a9bf7bfd" Save("x29 x30", -16, 16); // stp x29, x30, [sp, -16]!
    "910003fd" SetFrame("x29");          // mov x29, sp
    "1e22c000";                          // fcvt d0, s0
};

const NARROW: Listing = listing! {
    "1e624000"; // fcvt s0, d0
    "a8c17bfd"; // ldp x29, x30, [sp], 16
    "d65f03c0"; // ret
};

const ENTER_STDIO: Listing = listing! {
    "a9bb7bfd" Save("x29 x30", -80, 80); // stp x29, x30, [sp, -80]!
    "910003fd" SetFrame("x29");          // mov x29, sp
    "a90107e0";                          // stp x0, x1, [sp, 16]
    "a9020fe2";                          // stp x2, x3, [sp, 32]
    "a90317e4";                          // stp x4, x5, [sp, 48]
    "a9041fe6";                          // stp x6, x7, [sp, 64]
};

const LEAVE_STDIO: Listing = listing! {
    "7100001f"; // cmp w0, 0
    "5a9fa000"; // csinv w0, w0, wzr, ge
    "a8c57bfd"; // ldp x29, x30, [sp], 80
    "d65f03c0"; // ret
};

const NOTHING: Listing = listing! {
    "d65f03c0"; // ret
};

fn pass(code: &mut Code, x: u32, value: Value) {
    code.word(match value {
        Value::Passed(from) => 0xf940_03e0 | (2 + from) << 10 | x, // ldr from the stack
        Value::Rest(from) => 0x9100_03e0 | (16 + 8 * from) << 10 | x, // add to sp
        Value::Number(number @ ..0) => 0x9280_0000 | (!number as u32) << 5 | x, // movn
        Value::Number(number) => 0xd280_0000 | (number as u32) << 5 | x, // movz
        Value::Result => 0xaa00_03e0 | x,                          // mov from x0
    });
}

fn call(code: &mut Code, function: &'static str) {
    code.word(0x9400_0000).does(Call(function)); // bl
}
