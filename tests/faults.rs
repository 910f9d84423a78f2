//! What keeps a link from harming the process that runs it.

pub mod common;

use std::sync::Barrier;
use std::{fs, thread};

use downhaul::{Dialect, Link};
use pretty_assertions::assert_eq;

use common::Scratch;

const AT_ONCE: usize = 16;

/// Each format's object, with the target, the kind and the settings of its link.
const PLANS: [(&str, &str); 6] = [
    ("elf.o", r#""target": "linux-x86_64", "kind": "shared", "compress_debug_sections": "zstd""#),
    ("elf.o", r#""target": "linux-x86_64", "kind": "static""#),
    ("macho.o", r#""target": "darwin-aarch64", "kind": "shared""#),
    ("coff.o", r#""target": "windows-x86_64", "kind": "shared", "exports": ["add"]"#),
    ("wasm.o", r#""target": "freestanding-wasm32", "kind": "module", "exports": ["add"]"#),
    ("spirv.o", r#""target": "opencl-spirv", "kind": "module""#),
];

const COMMAND_LINES: [(&str, Dialect, &str); 5] = [
    ("elf.o", Dialect::Gnu, "-shared --build-id --gdb-index"),
    ("coff.o", Dialect::Gnu, "-m i386pep --shared"),
    ("coff.o", Dialect::Link, "/dll /noentry /noimplib /export:add /debug:dwarf"),
    ("macho.o", Dialect::Darwin, "-dylib"),
    ("wasm.o", Dialect::Wasm, "--no-entry --export=add"),
];

#[test]
#[ignore = "needs clang"]
fn sixteen_links_at_once_give_the_bytes_that_each_gives_alone() {
    let scratch = Scratch::default();
    let acceptance = common::repository().join("tests/acceptance");
    scratch.run(&format!("ACCEPTANCE={acceptance:?}; source \"$ACCEPTANCE/support/faults.bash\"; objects"));
    let planned =
        PLANS.map(|(file, settings)| (file, Link::from_plan(format!(r#"{{{settings}, "inputs": []}}"#).as_bytes())));
    let parsed = COMMAND_LINES.map(|(file, dialect, line)| (file, Link::from_args(dialect, line.split(' '))));
    let kinds: Vec<_> =
        planned.into_iter().chain(parsed).map(|(file, link)| link.unwrap().file(scratch.path(file))).collect();

    let outputs: Vec<_> = (0..AT_ONCE).map(|index| scratch.path(&format!("output-{index}"))).collect();
    let links: Vec<_> = kinds.iter().cycle().zip(&outputs).map(|(link, path)| link.clone().output(path)).collect();
    let alone: Vec<_> = links.iter().map(|link| link.run().unwrap()).collect();

    let start = Barrier::new(AT_ONCE);
    thread::scope(|scope| {
        for ((link, path), alone) in links.iter().zip(&outputs).zip(&alone) {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                for _ in 0..8 {
                    assert!(link.run().unwrap().bytes() == alone.bytes(), "{link:?}");
                    link.write().unwrap();
                    assert!(fs::read(path).unwrap() == alone.bytes(), "{link:?}");
                }
            });
        }
    });
}

/// The manifest denies `unsafe` wherever it is not allowed, and clippy demands a reason for each block.
#[test]
fn unsafe_code_is_confined() {
    let allowed =
        common::output(common::command("grep").args(["-rl", "unsafe_code", "src"]).current_dir(common::repository()));
    let is_expected = |path: &&str| path.starts_with("src/cli/") || path.starts_with("src/lowering/files/");
    assert_eq!(allowed.lines().filter(|path| !is_expected(path)).collect::<Vec<_>>(), [""; 0]);
}
