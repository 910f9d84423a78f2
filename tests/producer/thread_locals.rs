//! Every model's instructions find each thread's own variable.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use downhaul::{Arch, Definition, Kind, Link, Object, Reloc, TlsModel, TlsPolicy};
use pretty_assertions::assert_eq;

use crate::{Machine, Scratch, assert_refused, library, prints, words, x86_object};

const CLIENT: &str = r#"
    #include <pthread.h>
    #include <stdio.h>
    int *spliced(void), *accessor(void), *zeroed(void);
    extern __thread int counter;
    static void *visit(void *step) {
      *spliced() += (long)step, *zeroed() += (long)step;
      printf("%d %d %d,", *accessor(), *zeroed(), &counter == spliced());
      return 0;
    }
    int main(void) {
      pthread_t thread;
      visit((void *)1);
      pthread_create(&thread, 0, visit, (void *)20);
      pthread_join(thread, 0);
      visit((void *)1);
    }"#;
const EXPECTED: &str = "8 1 1,27 20 1,9 2 1,";

fn counters(machine: &Machine, model: TlsModel) -> Object {
    let mut object = Object::new(machine.target());
    object.define(Definition::thread_local("before", [1; 24]).export()).unwrap();
    let counter = object.define(Definition::thread_local("counter", [7, 0, 0, 0]).export()).unwrap();
    let zeros = object.define(Definition::zeroed_thread_local("zeros", 4)).unwrap();
    let access = object.tls_access(counter, model).unwrap();
    // Each keeps the stack aligned and the return address safe.
    let (before, after) = match object.arch() {
        Arch::X86_64 => (vec![0x53], vec![0x5b, 0xc3]),
        Arch::Aarch64 => (words(&[0xa9bf_7bfd]), words(&[0xa8c1_7bfd, 0xd65f_03c0])),
        _ => (words(&[0xff01_0113, 0x0011_3423]), words(&[0x0081_3083, 0x0101_0113, 0x8067])),
    };
    let spliced = Definition::function("spliced", [&before, access.bytes(), &after].concat());
    object.define(spliced.splice(before.len() as u32, &access).export()).unwrap();
    for (name, variable) in [("accessor", counter), ("zeroed", zeros)] {
        object.add_tls_accessor(name, variable, model).unwrap();
        object.export(name.parse().unwrap()).unwrap();
    }
    object
}

fn check(machine: &Machine, models: &[TlsModel]) {
    for &model in models {
        let object = counters(machine, model);
        if model != TlsModel::LocalExec {
            let link = library(object.clone()).configure(|settings| settings.tls = Some(TlsPolicy::Any));
            assert_eq!(prints(machine, link, CLIENT), EXPECTED, "{model:?} in a library");
        }
        // The system's linker rewrites each sequence for an executable, and accepts only the psABI's spelling.
        let scratch = Scratch::default();
        Link::named("test", Kind::Object).object(object).run().unwrap().write_to(scratch.path("")).unwrap();
        scratch.write("main.c", CLIENT);
        let line = format!(
            "{} -pthread -Wl,--fatal-warnings main.c test.o -o main && {} ./main",
            machine.compiler, machine.runner
        );
        assert_eq!(scratch.run(&line), EXPECTED, "{model:?} in an executable");
    }
}

const MODELS: [TlsModel; 5] = [
    TlsModel::InitialExec,
    TlsModel::LocalExec,
    TlsModel::GeneralDynamic,
    TlsModel::LocalDynamic,
    TlsModel::Descriptor,
];

#[test]
fn every_model_works_on_x86_64() {
    check(&Machine::X86_64, &MODELS);
}

#[test]
#[ignore = "needs qemu-user and gcc for aarch64"]
fn every_model_works_on_aarch64() {
    check(&Machine::AARCH64, &MODELS);
}

/// Debian 12's loader and linker know no descriptors on RISC-V.
#[test]
#[ignore = "needs qemu-user and gcc for riscv64"]
fn every_model_but_descriptors_works_on_riscv64() {
    check(&Machine::RISCV64, &MODELS[..4]);
}

#[test]
fn a_library_takes_a_dynamic_model_only_on_request() {
    assert_refused(
        library(counters(&Machine::X86_64, TlsModel::GeneralDynamic)).run(),
        &["spliced", "counter", "--tls any"],
    );
}

#[test]
fn an_access_tells_what_it_changes() {
    let mut object = x86_object();
    let variable = object.define(Definition::zeroed_thread_local("variable", 4)).unwrap();
    let [plain, call] =
        [TlsModel::InitialExec, TlsModel::GeneralDynamic].map(|model| object.tls_access(variable, model).unwrap());
    assert_eq!((plain.result().unwrap().to_string(), plain.clobbers(), plain.calls()), ("rax".into(), &[][..], false));
    assert_eq!(call.fixups().collect::<Vec<_>>(), [(4, Reloc::TlsGeneralDynamic), (12, Reloc::Call)]);
    assert!(call.calls() && call.clobbers().iter().any(|register| register.to_string() == "rdi"));
}

#[test]
fn room_in_json_is_padded_or_refused() {
    let with_room = |size: usize| {
        let json = serde_json::json!({
            "schema": "downhaul.object.v1",
            "arch": "x86_64",
            "sections": [
                {"name": "code", "kind": "code", "bytes": "cc".repeat(size) + "c3"},
                {"name": "vars", "kind": "thread_data", "bytes": "2a000000"},
            ],
            "symbols": [
                {"name": "find", "kind": "function", "section": "code", "size": size + 1},
                {"name": "answer", "kind": "thread_local", "section": "vars", "size": 4},
            ],
            "tls_accesses": [{"section": "code", "offset": 0, "size": size, "variable": "answer"}],
            "exports": [{"symbol": "find"}],
        });
        Link::shared("test").target(Machine::X86_64.target()).bytes("room.json", json.to_string())
    };
    assert_eq!(
        prints(&Machine::X86_64, with_room(32), r#"int *find(void); int main(void) { printf("%d", *find()); }"#),
        "42"
    );
    assert_refused(with_room(8).run(), &["room.json", "function find", "needs 16"]);
}

/// LLVM leaves a `movn` for the top of a signed value, and GNU's assembler a `movz`.
#[test]
fn the_link_chooses_between_movn_and_movz() {
    for first in [0x92a0_0008, 0xd2a0_0008] {
        let mut object = Object::new("linux-aarch64".parse().unwrap());
        let variable = object.define(Definition::zeroed_thread_local("variable", 8)).unwrap();
        let start = Definition::function("_start", crate::words(&[first, 0xf280_0008]));
        let moved =
            |start: Definition, offset| start.relocation(offset, downhaul::Reloc::TlsLocalExecMove, variable, 0);
        object.define([0, 4].into_iter().fold(start, moved)).unwrap();
        let linked = downhaul::Link::executable("test").object(object).run().unwrap();
        // movz x8, 0, lsl 16; movk x8, 16
        assert!(linked.bytes().windows(8).any(|code| code == crate::words(&[0xd2a0_0008, 0xf280_0208])));
    }
}
