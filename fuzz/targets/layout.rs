//! Layout files.

#![no_main]

use downhaul_fuzz::Way::Plan;
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = "region run-region load-region section base offset size fill = , # r rw rx rwx .text .rodata .data \
    .bss .tdata .tbss .got .eh_frame .init_array .comment mine 0b1 0o7";
const FILES: &str = "$M/client.o $M/plain.o $M/provider.o";

fuzz!(Target {
    shape: Shape::Text(WORDS),
    machines: &["freestanding-x86_64", "freestanding-aarch64", "freestanding-riscv32", "linux-riscv64"],
    ways: &[
        Plan(FILES, r#""kind": "bin", "layout": "input", "map": "map""#),
        Plan(FILES, r#""kind": "bin", "layout": "input", "format": "flat""#),
        Plan(FILES, r#""kind": "shared", "layout": "input", "tls": "any""#),
    ],
});
