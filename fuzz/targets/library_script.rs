//! The scripts that stand in for libraries, and thin archives.

#![no_main]

use downhaul_fuzz::Dialect::Gnu;
use downhaul_fuzz::Way::{Args, Dump, Plan};
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = r#"GROUP( INPUT( AS_NEEDED( SEARCH_DIR( EXTERN( OUTPUT_FORMAT( OUTPUT_ARCH( TARGET( ENTRY( SECTIONS
    MEMORY INCLUDE PROVIDE( ( ) { } , ; = /* */ # " input -l:input -lseed =/linux-x86_64 $SYSROOT linux-x86_64/library"#;

fuzz!(Target {
    shape: Shape::Text(WORDS),
    machines: &["linux-x86_64"],
    ways: &[
        Args(Gnu, "-shared -nostdlib -L. $M/client.o input --trace"),
        Args(Gnu, "-static -nostdlib --sysroot=. -L$M $M/client.o --whole-archive input"),
        Plan("input", r#""kind": "static""#),
        Plan("$M/client.o input", r#""kind": "shared", "carrier": "carrier", "library_paths": ["."]"#),
        Dump,
    ],
});
