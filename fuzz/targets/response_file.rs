//! `@file`s, and with them each dialect's options.

#![no_main]

use downhaul_fuzz::Dialect::{Darwin, Gnu, Link, Wasm};
use downhaul_fuzz::Way::Args;
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Arguments,
    machines: &["linux-x86_64"],
    ways: &[
        Args(Gnu, "@input"),
        Args(Link, "@input"),
        Args(Darwin, "@input"),
        Args(Wasm, "@input"),
        Args(Wasm, "--rsp-quoting=windows @input"),
        Args(Darwin, "@darwin-aarch64/flags -dylib -filelist input"),
    ],
});
