//! COFF objects with their directives, resources, archives, import libraries and images.

#![no_main]

use downhaul_fuzz::Dialect::{Gnu, Link};
use downhaul_fuzz::Way::{Args, Dump, Plan};
use downhaul_fuzz::{Shape, Target, fuzz};

fuzz!(Target {
    shape: Shape::Fields,
    machines: &["windows-x86_64", "windows-aarch64"],
    ways: &[
        Args(Link, "/dll /noentry input /force /debug:dwarf /map /out:out.dll"),
        Args(Link, "/dll /noentry input input /force /guard:cf /opt:ref /out:out.dll"),
        Args(Link, "$M/client.o input $M/provider.o /entry:_start /subsystem:console /manifest:embed /release"),
        Args(Link, "$M/client.o input $M/provider.o /entry:_start /subsystem:console /force /delayload:seed.dll"),
        Args(Gnu, "-m i386pep -shared $M/client.o input $M/provider.o -e _start --export-all --out-implib lib"),
        Args(Gnu, "-m arm64pe $M/client.o input $M/library -e _start --noinhibit-exec --gc-sections"),
        Args(Gnu, "-m i386pep $M/client.o input $M/library -e _start --noinhibit-exec --gc-sections"),
        Plan("$M/client.o input $M/provider.o", r#""kind": "shared", "compress_debug_sections": "zlib""#),
        Plan("input", r#""kind": "static""#),
        Dump,
    ],
});
