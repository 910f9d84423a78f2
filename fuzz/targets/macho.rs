//! Mach-O objects, archives, universal files and dylibs.

#![no_main]

use downhaul_fuzz::Dialect::Darwin;
use downhaul_fuzz::Way::{Args, Dump, Plan};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Fields,
    machines: &["darwin-x86_64", "darwin-aarch64"],
    ways: &[
        Args(Darwin, "@$M/flags -dylib input -undefined dynamic_lookup -map map -fixup_chains"),
        Args(Darwin, "@$M/flags -bundle input -undefined dynamic_lookup -no_fixup_chains -dead_strip -ObjC"),
        Args(Darwin, "@$M/flags $M/client.o input $M/library -e __start -undefined warning -no_compact_unwind"),
        Args(Darwin, "@$M/flags -dylib $M/client.o -reexport_library input -undefined dynamic_lookup"),
        Args(Darwin, "@$M/flags -static -e __start $M/client.o input $M/provider.o"),
        Plan("$M/client.o input $M/provider.o", r#""kind": "bin", "entry": "_start", "map": "map""#),
        Plan("$M/client.o input $M/provider.o", r#""kind": "shared", "no_gc_sections": true, "interface": "tbd""#),
        Plan("input", r#""kind": "static""#),
        Dump,
    ],
});
