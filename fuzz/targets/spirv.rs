//! SPIR-V modules, and archives of them.

#![no_main]

use downhaul_fuzz::Way::{Dump, Plan};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Fields,
    machines: &["opencl-spirv", "vulkan-spirv"],
    ways: &[
        Plan("input", r#""kind": "object""#),
        Plan("input $M/client.o", r#""kind": "object""#),
        Plan("$M/client.o input", r#""kind": "module", "map": "map", "require_timing_mode": true"#),
        Plan("input $M/provider.o", r#""kind": "module", "no_gc_sections": true"#),
        Plan("input $M/provider.o", r#""kind": "module", "exports": ["a=answer"]"#),
        Plan("input", r#""kind": "static""#),
        Dump,
    ],
});
