//! ELF objects, archives and shared libraries.

#![no_main]

use downhaul_fuzz::Dialect::Gnu;
use downhaul_fuzz::Way::{Args, Dump, Plan};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Fields,
    machines: &["linux-x86_64", "linux-aarch64", "linux-riscv64", "freestanding-riscv32"],
    ways: &[
        Args(Gnu, "-shared input -z notext --eh-frame-hdr --gdb-index --debug-names --build-id -Map map"),
        Args(Gnu, "-shared input input -z muldefs --gc-sections --print-gc-sections -z pack-relative-relocs"),
        Args(Gnu, "-static $M/client.o input $M/provider.o --emit-relocs --fix-cortex-a53-843419"),
        Args(Gnu, "-pie $M/client.o input $M/library --unresolved-symbols=ignore-all --hash-style=both"),
        Args(Gnu, "$M/client.o input $M/library --warn-unresolved-symbols --gc-sections -y answer"),
        Args(Gnu, "-r $M/client.o input"),
        Plan("$M/client.o input $M/provider.o", r#""kind": "bin", "compress_debug_sections": "zlib""#),
        Plan("$M/client.o input $M/provider.o", r#""kind": "bin", "layout": "board.layout", "map": "map""#),
        Plan("$M/client.o input", r#""kind": "shared", "tls": "any", "interface": "stub", "exports": ["a=answer"]"#),
        Plan("input", r#""kind": "static""#),
        Dump,
    ],
});
