//! toyc's library and program under real loaders and debuggers.

pub mod common;
#[path = "../examples/toyc/compiler/mod.rs"]
mod toyc;

use std::path::Path;

use common::{Mac, Machine, Scratch, assert_in_order, repository};
use downhaul::inspect::Interface;
use downhaul::{Link, Object};
use pretty_assertions::assert_eq;

const CLIENT: &str = r#"
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
int64_t fib(int64_t), additions(void), show(int64_t);
static void *other(void *out) { fib(3); *(int64_t *)out = additions(); return 0; }
int main(void) {
  pthread_t thread;
  int64_t theirs;
  show(fib(10));
  pthread_create(&thread, 0, other, &theirs);
  pthread_join(thread, 0);
  printf(" %lld", (long long)fib(90));
  printf(" %lld %lld", (long long)additions(), (long long)theirs);
}
"#;

fn demo(target: &str) -> Object {
    let (folder, text) = (repository().join("examples/toyc"), include_str!("../examples/toyc/demo.toy"));
    toyc::compile(&folder, Path::new("demo.toy"), text, target.parse().unwrap()).unwrap()
}

/// A folder with the library and a program `main` that calls it.
fn built(machine: &Machine) -> Scratch {
    let scratch = Scratch::default();
    Link::shared("demo").object(demo(machine.target)).run().unwrap().write_to(scratch.path("")).unwrap();
    scratch.write("main.c", CLIENT);
    scratch.run(&format!("{} -g -pthread main.c libdemo.so -Wl,-rpath,\"$PWD\" -o main", machine.compiler));
    scratch
}

fn runs_on(machine: &Machine) {
    assert_eq!(built(machine).run(&format!("{} ./main", machine.runner)), "55 2880067194370816120 100 3");
}

fn debugs_on(machine: &Machine) {
    let scratch = built(machine);
    scratch.run("llvm-dwarfdump --verify libdemo.so");
    let commands = [
        "break fib",
        "continue",
        "next",
        "break demo.toy:21 if left == 4",
        "continue",
        "print pair",
        "print pair.current",
        "print calls",
        "step",
        "backtrace",
        "finish",
        "next",
        "info locals",
        "print steps",
    ];
    let expected = [
        "fib (n=10) at ",
        "16\t    var pair: Pair;",
        "17\t    var left = n;",
        "21\t        var next = add(",
        "= {previous = 8, current = 13}",
        "= 13\n",
        "= 1\n",
        "#0  add (a=8, b=13) at ",
        "demo.toy:11\n#1 ",
        " in fib (n=10) at ",
        "demo.toy:21\n#2 ",
        " in main () at main.c:10",
        "Value returned is $4 = 21",
        "next = 21",
        "left = 4",
    ];
    let answers = machine.gdb(&scratch, &commands[..commands.len() - usize::from(machine.is_emulated())]);
    assert_in_order(&answers, &expected);
    // Through the emulator's stub, gdb cannot find a thread's storage.
    assert!(machine.is_emulated() || answers.contains("= 107\n"), "{answers}");
    let location = scratch.run("llvm-dwarfdump --name steps libdemo.so");
    assert!(location.contains("(DW_OP_const8u 0x0, DW_OP_form_tls_address)"), "{location}");
    machine.assert_unwinds_everywhere(&scratch, "fib");
}

#[test]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), ignore = "needs x86-64 Linux")]
fn the_library_runs() {
    runs_on(&Machine::X86_64);
}

#[test]
#[ignore = "needs gdb and llvm"]
fn gdb_steps_and_prints() {
    debugs_on(&Machine::X86_64);
}

#[test]
#[ignore = "needs qemu-user, gdb-multiarch, llvm and gcc for aarch64"]
fn the_library_runs_and_debugs_on_aarch64() {
    runs_on(&Machine::AARCH64);
    debugs_on(&Machine::AARCH64);
}

#[test]
#[ignore = "needs qemu-user, gdb-multiarch, llvm and gcc for riscv64"]
fn the_library_runs_and_debugs_on_riscv64() {
    runs_on(&Machine::RISCV64);
    debugs_on(&Machine::RISCV64);
}

#[test]
#[ignore = "needs lldb"]
fn lldb_steps_and_prints() {
    let commands = [
        "breakpoint set -n fib",
        "run",
        "next",
        "breakpoint set -f demo.toy -l 21 -c left==4",
        "continue",
        "frame variable n left pair.current",
        "target variable calls steps",
        "step",
        "bt",
    ];
    let expected = [
        "libdemo.so`fib(n=10) at demo.toy:16:5",
        "libdemo.so`fib(n=10) at demo.toy:17:5",
        "libdemo.so`fib(n=10) at demo.toy:21:9",
        "(long long) n = 10\n(long long) left = 4\n(long long) pair.current = 13",
        "(long long) calls = 1\n(long long) steps = 106",
        "(lldb) bt",
        "libdemo.so`add(a=8, b=13) at demo.toy:11:5",
        "libdemo.so`fib(n=10) at demo.toy:21:9",
        "main`main at main.c:10",
    ];
    assert_in_order(&built(&Machine::X86_64).lldb(&commands), &expected);
}

/// The client takes over the DLL's import of `putchar`, and walks the stack from there.
const WINDOWS_CLIENT: &str = r#"
#include "check.h"
long long fib(long long), additions(void), show(long long);
static DWORD other(void *out) { fib(3); *(long long *)out = additions(); return 0; }
static int walk(int digit) {
  void *frames[8];
  DWORD64 base;
  int main(void), depth = 0;
  CaptureStackBackTrace(1, 8, frames, 0);
  while (RtlLookupFunctionEntry((DWORD64)frames[depth], &base, 0) && base == (DWORD64)GetModuleHandleA("demo.dll")) depth++;
  CHECK(RtlLookupFunctionEntry((DWORD64)frames[depth], &base, 0)->BeginAddress + base == (DWORD64)main);
  return printf("%c:%d ", digit, depth);
}
int main(void) {
  char *dll = (char *)GetModuleHandleA("demo.dll");
  IMAGE_NT_HEADERS *headers = (void *)(dll + ((IMAGE_DOS_HEADER *)dll)->e_lfanew);
  void **slot = (void *)(dll + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT].VirtualAddress);
  DWORD old;
  long long theirs;
  CHECK(*slot == GetProcAddress(GetModuleHandleA("ucrtbase.dll"), "putchar") && VirtualProtect(slot, 8, PAGE_READWRITE, &old));
  *slot = walk;
  show(fib(12));
  WaitForSingleObject(CreateThread(0, 0, other, &theirs, 0, 0), INFINITE);
  printf("%lld %lld", additions(), theirs);
}
"#;

fn dll(target: &str) -> Scratch {
    let (scratch, link) = (Scratch::default(), Link::shared("demo").object(demo(target)));
    let link = link.configure(|settings| settings.interface = Some("demo.lib".into()));
    link.run().unwrap().write_to(scratch.path("")).unwrap();
    scratch.with_cases("well_formed demo.dll; verified demo.dll");
    scratch
}

#[test]
#[ignore = "needs wine, llvm, python and MinGW's gcc"]
fn the_dll_runs_on_two_threads_and_its_stack_is_walked() {
    let scratch = dll("windows-x86_64");
    scratch.write("main.c", WINDOWS_CLIENT);
    assert_eq!(scratch.under_wine("main.c demo.lib"), "1:3 4:2 4:1 12 3");
}

/// Calls `fib(10)` and then `additions()`, with a thread's block where the TLS directory says that it is sought.
const EMULATOR: &str = "
import lief, struct, unicorn, unicorn.arm64_const as arm
cpu, image = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), lief.PE.parse('demo.dll')
base, thread, blocks, block = image.optional_header.imagebase, 0x10000, 0x11000, 0x12000
cpu.mem_map(base, 0x100000)
cpu.mem_map(thread, 0x10000)
for s in image.sections: cpu.mem_write(base + s.virtual_address, bytes(s.content))
for at, value in (thread + 0x58, blocks), (blocks + 24, block): cpu.mem_write(at, struct.pack('<Q', value))
cpu.mem_write(image.tls.addressof_index, bytes([3]))
cpu.mem_write(block, bytes(image.tls.data_template))
exports = {e.name: base + e.address for e in image.get_export().entries}
for name in 'fib', 'additions':
    for register, value in (arm.UC_ARM64_REG_X0, 10), (arm.UC_ARM64_REG_X18, thread), (arm.UC_ARM64_REG_SP, 0x20000), (arm.UC_ARM64_REG_LR, thread):
        cpu.reg_write(register, value)
    cpu.emu_start(exports[name], thread, count=10000)
    print(cpu.reg_read(arm.UC_ARM64_REG_X0))
";

#[test]
#[ignore = "needs llvm, and python with lief and unicorn"]
fn the_dll_for_aarch64_computes_and_states_its_frames() {
    let scratch = dll("windows-aarch64");
    scratch.write("emulate.py", EMULATOR);
    assert_eq!(scratch.run("python emulate.py"), "55\n10\n");
    assert_in_order(
        &scratch.run("llvm-readobj --unwind demo.dll"),
        &["Prologue", "mov fp, sp", "stp x29, x30", "Epilogue"],
    );
}

/// A folder with the library, and a client that knows it only by its header.
fn with_header(target: &str) -> Scratch {
    let (scratch, library) = (Scratch::default(), Link::shared("demo").object(demo(target)).run().unwrap());
    library.write_to(scratch.path("")).unwrap();
    Interface::bytes("demo", library.bytes()).header().unwrap().write_to(scratch.path("demo.h")).unwrap();
    scratch.write("main.c", "#include <stdio.h>\n#include \"demo.h\"\nint main(void) { printf(\"%lld\", fib(90)); }");
    scratch
}

#[test]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), ignore = "needs x86-64 Linux")]
fn its_header_serves_a_client() {
    let line = "cc -std=c11 -Wall -Werror main.c libdemo.so -o main && LD_LIBRARY_PATH=. ./main";
    assert_eq!(with_header("linux-x86_64").run(line), "2880067194370816120");
}

#[test]
#[ignore = "needs wine and MinGW's gcc"]
fn its_header_serves_a_client_on_windows() {
    let printed = with_header("windows-x86_64").under_wine("-std=c11 -Wall -Werror main.c demo.dll");
    assert_eq!(printed, "2880067194370816120");
}

#[test]
#[ignore = "needs clang, ld64, unicorn and lldb"]
fn the_dylib_runs_and_lldb_finds_its_lines_types_and_variables() {
    for mac in Mac::BOTH {
        let scratch = Scratch::default();
        Link::shared("demo").object(demo(&mac.target().to_string())).run().unwrap().write_to(scratch.path("")).unwrap();
        scratch.write("main.c", CLIENT);
        let printed = mac.run(&scratch, "compile main.c; apple_program main main.o libdemo.dylib; macho-run main");
        assert_eq!(printed, "55 2880067194370816120 100 3");
        let questions =
            "'breakpoint set -f demo.toy -l 21' 'type lookup Pair' 'target variable calls' 'image lookup -vn fib'";
        let answers = mac.run(
            &scratch,
            &format!("llvm-dwarfdump --verify libdemo.dylib; debugger libdemo.dylib {questions}; cat lldb.txt"),
        );
        let expected = [
            "libdemo.dylib`fib + ",
            " at demo.toy:21:9",
            "long long current;",
            "(long long) calls = 0",
            r#"name = "fib""#,
        ];
        assert_in_order(&answers, &expected);
    }
}

/// A folder with the program `squares`, linked from nothing but toyc's object.
fn program(target: &str) -> Scratch {
    let (scratch, target) = (Scratch::default(), target.parse().unwrap());
    let text = include_str!("../examples/toyc/squares.toy");
    let object = toyc::compile(Path::new(""), Path::new("squares.toy"), text, target).unwrap();
    let linked = Link::executable("squares").target(target).object(object).run().unwrap();
    assert!(linked.warnings().is_empty(), "{:?}", linked.warnings());
    linked.write_to(scratch.path("")).unwrap();
    scratch
}

#[test]
#[ignore = "needs musl, qemu-user, gcc for aarch64 and riscv64, wine and unicorn"]
fn the_program_runs_on_every_system() {
    let runs = |target: &str, command: &str| {
        let printed = program(target).with_cases(&format!("{command} two three || echo $?"));
        assert_eq!(printed.trim(), "9 4 1 14", "on {target}");
    };
    runs("linux-x86_64-gnu", "./squares");
    runs("linux-x86_64-musl", "./squares");
    for machine in [Machine::AARCH64, Machine::RISCV64] {
        runs(&format!("{}-gnu", machine.target), &format!("{} ./squares", machine.runner));
    }
    for target in ["darwin-x86_64", "darwin-aarch64"] {
        runs(target, &format!("{:?} squares", repository().join("tests/acceptance/support/macho-run")));
    }
    for target in ["windows-x86_64-msvc", "windows-x86_64-gnu"] {
        runs(target, "under_wine true; wine squares.exe");
    }
    program("windows-aarch64").with_cases("well_formed squares.exe");
}

#[test]
fn its_json_links_to_the_same_bytes() {
    let (object, link) = (demo("linux-x86_64"), Link::shared("demo").target("linux-x86_64".parse().unwrap()));
    let through_json = link.clone().bytes("demo.json", object.to_json().unwrap()).run().unwrap();
    assert!(link.object(object).run().unwrap().bytes() == through_json.bytes());
}

#[test]
fn every_back_end_gives_a_valid_object() {
    for system in ["linux", "darwin", "windows"] {
        for arch in ["x86_64", "aarch64"] {
            let json = demo(&format!("{system}-{arch}")).to_json().unwrap();
            assert_eq!(Object::from_json(json.as_bytes()).unwrap().to_json().unwrap(), json);
        }
    }
}

#[test]
fn a_mistake_in_the_source_is_placed() {
    let error = toyc::compile(Path::new(""), Path::new("a.toy"), "fn f() {\n  x = 1;\n}", Machine::X86_64.target());
    assert_eq!(error.unwrap_err().to_string(), "a.toy:2:3: there is no such variable as x");
}
