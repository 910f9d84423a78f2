//! The code and relocations of objects, as the timing audit reads them.

#![no_main]

use downhaul_fuzz::Way::Plan;
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Fields,
    machines: &[
        "linux-x86_64",
        "linux-aarch64",
        "linux-riscv64",
        "freestanding-riscv32",
        "windows-x86_64",
        "windows-aarch64",
        "darwin-x86_64",
        "darwin-aarch64",
        "wasi-wasm32",
    ],
    ways: &[
        Plan(
            "$M/client.o input $M/provider.o",
            r#""kind": "bin", "no_gc_sections": true, "needs_dit": ["input"], "timing_report": "report""#
        ),
        Plan(
            "$M/client.o input $M/provider.o",
            r#""kind": "bin", "strip": "all", "needs_dit": ["client.o"], "deny_timing_hazards": true"#
        ),
        Plan("input", r#""kind": "static", "needs_dit": ["input"]"#),
    ],
});
