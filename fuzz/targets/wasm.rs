//! wasm objects, archives and modules.

#![no_main]

use downhaul_fuzz::Dialect::Wasm;
use downhaul_fuzz::Way::{Args, Dump, Plan};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Sections,
    machines: &["wasi-wasm32"],
    ways: &[
        Args(Wasm, "input --no-entry --export-all --allow-undefined -Map map --build-id"),
        Args(Wasm, "input input --no-entry --allow-undefined --no-gc-sections -z muldefs --no-merge-data-segments"),
        Args(Wasm, "$M/client.o input --allow-undefined --shared-memory --max-memory=1048576 --no-check-features"),
        Args(Wasm, "$M/client.o input --warn-unresolved-symbols --import-memory --import-table --print-gc-sections"),
        Plan("$M/client.o input $M/provider.o", r#""kind": "bin""#),
        Plan("input $M/provider.o", r#""kind": "module", "exports": ["a=answer", "counter"]"#),
        Plan("input", r#""kind": "static""#),
        Dump,
    ],
});
