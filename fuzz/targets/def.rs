//! Module-definition files.

#![no_main]

use downhaul_fuzz::Way::Plan;
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = "EXPORTS LIBRARY NAME DESCRIPTION VERSION HEAPSIZE STACKSIZE SECTIONS SEGMENTS IMPORTS BASE= CLASS \
    EXECUTE READ SHARED WRITE NONAME PRIVATE DATA CONSTANT @ @0 @65535 = == , ; \" ' outside outside_data seed.answer \
    other.#7 .text .data";

fuzz!(Target {
    shape: Shape::Text(WORDS),
    machines: &["windows-x86_64", "windows-aarch64", "linux-x86_64", "darwin-aarch64", "wasi-wasm32"],
    ways: &[
        Plan("$M/provider.o", r#""kind": "shared", "def_files": ["input"], "interface": "interface""#),
        Plan("$M/provider.o", r#""kind": "bin", "def_files": ["input", "input"], "entry": "outside""#),
        Plan("$M/provider.o", r#""kind": "static", "def_files": ["input"]"#),
    ],
});
