//! What keeps a link from harming the process that runs it.

pub mod common;

use std::sync::Barrier;
use std::{fs, thread};

use downhaul::{Definition, Dialect, Error, Link, Object, Reloc, SymbolKind};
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
    scratch.run(&format!("ACCEPTANCE={acceptance:?}; source \"$ACCEPTANCE/support/products.bash\"; objects"));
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

#[test]
#[cfg(target_os = "linux")]
fn an_input_that_is_cut_during_a_link_does_not_harm_it() {
    let scratch = Scratch::default();
    scratch.write("table.c", "char table[100000] = {7};");
    scratch.run("cc -c table.c && echo 'int late;' | cc -c -x c - -o other.o && mkfifo late.o");
    let link = |second| {
        Link::from_args(Dialect::Gnu, ["-shared", "-s"])
            .unwrap()
            .file(scratch.path("table.o"))
            .file(scratch.path(second))
    };
    let expected = link("other.o").run().unwrap();

    // On one thread, the link opens table.o and then waits at the pipe.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let linked = thread::scope(|scope| {
        scope.spawn(|| scratch.run("{ : >table.o; cat other.o; } >late.o"));
        pool.install(|| link("late.o").run())
    });
    assert!(linked.unwrap().bytes() == expected.bytes());
}

#[test]
fn a_link_in_memory_is_not_written_over_its_input() {
    let scratch = Scratch::default();
    let json = r#"{"schema": "downhaul.object.v1", "arch": "x86_64"}"#;
    scratch.write("module.json", json);
    let link = Link::shared("demo").target("linux-x86_64".parse().unwrap()).file(scratch.path("module.json"));
    let error = link.output("module.json").run().unwrap().write_to(scratch.path(".")).unwrap_err();
    assert!(error.to_string().contains("both an input and a product"), "{error}");
    assert_eq!(fs::read_to_string(scratch.path("module.json")).unwrap(), json);
}

#[test]
fn an_error_escapes_a_name_in_its_message_alone() {
    let mut object = Object::new("darwin-x86_64".parse().unwrap());
    let absent = object.declare("a\x1b[2J\nb", SymbolKind::Function).unwrap();
    object.define(Definition::function("main", [0xe9, 0, 0, 0, 0]).relocation(1, Reloc::Call, absent, 0)).unwrap();
    let error = Link::executable("demo").object(object).run().unwrap_err();
    assert!(error.to_string().starts_with(r"undefined symbol: _a\x1b[2J\nb"), "{error}");
    assert!(matches!(error, Error::Undefined { symbols, .. } if symbols == ["a\x1b[2J\nb"]));
}

/// The manifest denies `unsafe` wherever it is not allowed, and clippy demands a reason for each block.
#[test]
fn unsafe_code_is_confined() {
    let search = [
        "-rl",
        "unsafe_code",
        "lib.rs",
        "api",
        "codeview",
        "dwarf",
        "exports",
        "files",
        "inspection",
        "lowering",
        "model",
        "tls",
    ];
    let allowed = common::output(common::command("grep").args(search).current_dir(common::repository()));
    let is_expected = |path: &&str| path.starts_with("files/");
    assert_eq!(allowed.lines().filter(|path| !is_expected(path)).collect::<Vec<_>>(), [""; 0]);
}
