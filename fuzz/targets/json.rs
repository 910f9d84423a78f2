//! Neutral objects.

#![no_main]

use downhaul_fuzz::Way::Plan;
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = "rax rbx rbp rsp rdi r12 r15 xmm6 xmm15 x0 x19 x20 x28 x29 x30 sp d8 d9 v8 ra s0 s1 fs0 fresh other.name \
    aarch64 riscv64 wasm32 __mach_needs_dit __mach_dit_required __stack_pointer _start";

fuzz!(Target {
    shape: Shape::Json { schema: include_str!("../../docs/schemas/object.v1.json"), words: WORDS },
    machines: &[
        "linux-x86_64",
        "linux-aarch64",
        "linux-riscv64",
        "freestanding-riscv32",
        "darwin-x86_64",
        "darwin-aarch64",
        "windows-x86_64",
        "windows-aarch64",
        "wasi-wasm32",
    ],
    ways: &[
        Plan("input", r#""kind": "object""#),
        Plan("input $M/provider.o", r#""kind": "shared", "interface": "interface", "tls": "any""#),
        Plan("input $M/provider.o", r#""kind": "bin", "entry": "outside", "no_gc_sections": true"#),
        Plan("input $M/provider.o", r#""kind": "module", "carrier": "carrier""#),
        Plan("input $M/provider.o", r#""kind": "shared", "carrier": "carrier""#),
    ],
});
