//! Version scripts, and the other files that list symbols.

#![no_main]

use downhaul_fuzz::Dialect::{Darwin, Gnu, Wasm};
use downhaul_fuzz::Way::Args;
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = r#"{ } }; ; global: local: extern "C" "C++" "Java" * ? [a-z] [!a] [^ ] \ /* */ # " :: *a*a*a*b V1"#;

fuzz!(Target {
    shape: Shape::Text(WORDS),
    machines: &["linux-x86_64"],
    ways: &[
        Args(Gnu, "-shared $M/names.o --version-script input --undefined-version"),
        Args(Gnu, "-shared $M/names.o $M/provider.o --version-script input --no-undefined-version"),
        Args(Gnu, "-shared $M/provider.o --dynamic-list input --export-dynamic-symbol-list input"),
        Args(Gnu, "-shared $M/provider.o --retain-symbols-file input"),
        Args(Gnu, "-m i386pep -shared windows-x86_64/provider.o --version-script input"),
        Args(Darwin, "@darwin-aarch64/flags -dylib darwin-aarch64/provider.o -exported_symbols_list input"),
        Args(Darwin, "@darwin-aarch64/flags -dylib darwin-aarch64/provider.o -order_file input"),
        Args(Gnu, "-shared $M/provider.o --symbol-ordering-file input --icf=safe"),
        Args(Wasm, "wasi-wasm32/client.o --allow-undefined-file input"),
        Args(Wasm, "wasi-wasm32/client.o input"),
        Args(Darwin, "@darwin-aarch64/flags -dylib darwin-aarch64/provider.o -unexported_symbols_list input"),
    ],
});
