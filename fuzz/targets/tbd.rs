//! Text stubs, in YAML and in JSON.

#![no_main]

use downhaul_fuzz::Dialect::Darwin;
use downhaul_fuzz::Way::{Args, Plan};
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = r#"--- ... - [ ] , ' '' " # targets: archs: platform: install-name: current-version: exports:
    re-exports: reexports: reexported-libraries: libraries: symbols: weak-symbols: weak-def-symbols: objc-classes:
    thread-local-symbols: objc-ivars: objc-eh-types: allowable-clients: clients: parent-umbrella: { } \x41 \u00e9 \
    $ld$weak$os11.0$_answer arm64e-macos x86_64 input @loader_path/input @rpath/input
    $ld$hide$os11.0$_answer $ld$add$os11.0$_answer $ld$install_name$os11.0$input $ld$previous$input$1$1$1.0$99.0$$"#;

fuzz!(Target {
    shape: Shape::Json { schema: "{}", words: WORDS },
    machines: &["darwin-x86_64", "darwin-aarch64"],
    ways: &[
        Args(Darwin, "@$M/flags $M/client.o input -e __start -undefined dynamic_lookup -syslibroot . -rpath ."),
        Args(Darwin, "@$M/flags -dylib $M/client.o -reexport_library input -flat_namespace -undefined warning"),
        Plan("$M/client.o input", r#""kind": "shared", "interface": "tbd", "exports": ["a,FORWARD=libseed.answer"]"#),
    ],
});
