//! Carriers, and the plans that they hold.

#![no_main]

use downhaul_fuzz::Way::{AsPlan, Verify, VerifySealed};
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = "linux-x86_64 linux-riscv64 darwin-aarch64 windows-x86_64 uefi-aarch64 freestanding-aarch64 \
    wasi-wasm32 opencl-spirv bin shared static module object flat pie dynamic gnu musl zlib zstd any rv64imac \
    armv8.4-a x86-64-v2 bti zba lp64d medany outside a=outside,@2,NONAME . .. / input 0.0.1";

fuzz!(Target {
    shape: Shape::Json { schema: include_str!("../../docs/schemas/build.v1.json"), words: WORDS },
    machines: &["linux-x86_64"],
    ways: &[VerifySealed, VerifySealed, Verify, AsPlan],
});
