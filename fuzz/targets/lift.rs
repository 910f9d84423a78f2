//! Relocatable objects of every format, lifted.

#![no_main]

use downhaul_fuzz::Way::{Lift, LiftTo};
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
    ways: &[Lift, LiftTo("linux"), LiftTo("windows"), LiftTo("darwin")],
});
