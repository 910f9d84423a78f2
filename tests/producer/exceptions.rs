//! C++ throws and Rust panics through a function with call sites.

use downhaul::{Arch, CallSite, Definition, Frame, Kind, Library, Link, Object, Register, Reloc, SymbolKind};
use downhaul::{System, Target};
use pretty_assertions::assert_eq;

use crate::common::Mac;
use crate::{Machine, Scratch, assert_refused, library, words, x86_object};

/// `int NAME(void)`, which returns 0 after `work()`. Its landing pad returns `landed(exception, selector)`, and resumes
/// if that is 0.
fn guard(object: &mut Object, target: Target, name: &str) -> Definition {
    let [work, landed] = ["work", "landed"].map(|name| object.declare(name, SymbolKind::Function).unwrap());
    let (function, calls) = if target.arch() == Arch::X86_64 {
        let [first, second] = if target.system() == System::Windows { [1, 2] } else { [7, 6] };
        // push rbx; sub rsp, 32; call work; xor eax, eax; add rsp, 32; pop rbx; ret
        let body = [0x53, 0x48, 0x83, 0xec, 32, 0xe8, 0, 0, 0, 0, 0x31, 0xc0, 0x48, 0x83, 0xc4, 32, 0x5b, 0xc3];
        // mov rbx, rax; mov FIRST, rax; mov SECOND, edx; call landed; test eax, eax; jne to the epilogue
        let pad =
            [0x48, 0x89, 0xc3, 0x48, 0x89, 0xc0 | first, 0x89, 0xd0 | second, 0xe8, 0, 0, 0, 0, 0x85, 0xc0, 0x75, 0xe9];
        // mov FIRST, rbx; call resume; int3
        let code = [&body[..], &pad, &[0x48, 0x89, 0xd8 | first, 0xe8, 0, 0, 0, 0, 0xcc]].concat();
        (Definition::function(name, code).frame(Frame::new().push(1, Register::RBX).grow(5, 32)), [6, 27, 39])
    } else {
        // stp x29, x30, [sp, -32]!; str x19, [sp, 16]; mov x29, sp; bl work; mov w0, 0; ldr x19; ldp x29, x30; ret
        let body = [0xa9be7bfd, 0xf9000bf3, 0x910003fd, 0x94000000, 0x52800000, 0xf9400bf3, 0xa8c27bfd, 0xd65f03c0];
        // mov x19, x0; bl landed; cbnz w0, to the epilogue; mov x0, x19; bl resume; brk
        let pad = [0xaa0003f3, 0x94000000, 0x35ffff60, 0xaa1303e0, 0x94000000, 0xd4200000];
        let frame = Frame::new().save(4, [Register::X29, Register::X30], -32, 32);
        let frame = frame.save(8, [Register::general(Arch::Aarch64, 19)], -16, 0).set_frame(12, Register::X29, 0);
        (Definition::function(name, [words(&body), words(&pad)].concat()).frame(frame), [12, 36, 48])
    };
    let calls = calls.into_iter().zip([work, landed, object.declare_resume().unwrap()]);
    calls.fold(function, |function, (offset, callee)| function.relocation(offset, Reloc::Call, callee, 0))
}

/// A `guard` for each kind of call site that is named.
fn guards(target: &str, names: &[&str]) -> Object {
    let target: Target = target.parse().unwrap();
    let (call, pad) = if target.arch() == Arch::X86_64 { (5..10, 18) } else { (12..16, 32) };
    let mut object = Object::new(target);
    for &name in names {
        let landing = CallSite::landing(call.clone(), pad);
        let mut ty = |name| object.declare(name, SymbolKind::Data).unwrap();
        let site = match name {
            "cleans" => landing.cleanup(),
            "catches" => landing.catch(ty("_ZTIi"), 2).catch(ty("_ZTIc"), 1).cleanup(),
            "catches_all" => landing.catch(ty("_ZTIi"), 1).catch_all(2),
            "stops" => CallSite::no_unwind(call.clone()),
            _ => CallSite::no_unwind(0..1),
        };
        let function = guard(&mut object, target, name).call_site(site);
        object.define(function.export()).unwrap();
    }
    // So every test goes through the JSON too.
    Object::from_json(object.to_json().unwrap()).unwrap()
}

fn link(target: &str, names: &[&str], kind: Kind) -> Link {
    Link::named("test", kind).target(target.parse().unwrap()).object(guards(target, names))
}

const ALL: &[&str] = &["cleans", "catches", "catches_all", "stops", "passes"];

const CXX: &str = r#"
extern "C" {
int printf(const char *, ...), fflush(void *), cleans(), catches(), catches_all(), stops(), passes();
void *__cxa_begin_catch(void *) noexcept, __cxa_end_catch(), _Exit(int);
}
namespace std { void (*set_terminate(void (*)()) noexcept)(); }
static int thrown;
extern "C" void work() {
  struct Inner { ~Inner() { printf("~"); } } inner;
  if (thrown == 'i') throw 7;
  if (thrown == 'c') throw 'c';
  if (thrown == 'd') throw 1.5;
}
extern "C" int landed(void *exception, int selector) {
  printf("<%d>", selector);
  if (selector) __cxa_begin_catch(exception), __cxa_end_catch();
  return selector;
}
static void run(int (*function)(), int what) {
  thrown = what;
  try { printf("%d ", function()); } catch (int value) { printf("int%d ", value); } catch (double) { printf("double "); }
}
int main() {
  run(cleans, 0), run(cleans, 'i'), run(passes, 'i');
  run(catches, 'i'), run(catches, 'c'), run(catches, 'd'), run(catches_all, 'i'), run(catches_all, 'd');
  std::set_terminate([] { printf("stopped"); fflush(0); _Exit(0); });
  run(stops, 'i');
}"#;

/// Whether the thrower's destructor runs before the program is ended is the runtime's choice.
#[track_caller]
fn assert_cxx_saw_all(printed: &str) {
    let expected = "~0 ~<0>int7 ~int7 ~<2>2 ~<1>1 ~<0>double ~<1>1 ~<2>2 stopped";
    assert_eq!(printed.replace("~stopped", "stopped"), expected);
}

const RUST: &str = r#"
struct Loud(&'static str);
impl Drop for Loud { fn drop(&mut self) { print!("{} ", self.0) } }
extern "C-unwind" { fn cleans() -> i32; }
#[no_mangle] extern "C-unwind" fn work() { let _inner = Loud("inner"); std::panic::resume_unwind(Box::new(7)) }
#[no_mangle] extern "C" fn landed(_: *mut u8, selector: i32) -> i32 { print!("landed "); selector }
#[no_mangle] pub extern "C" fn run() {
    let caught = std::panic::catch_unwind(|| { let _outer = Loud("outer"); unsafe { cleans() } });
    println!("{:?}", caught.unwrap_err().downcast::<i32>().unwrap());
}
#[allow(dead_code)] fn main() { run() }"#;

fn on_linux(machine: &Machine, cxx: &str, rustc: &str) {
    let (scratch, Machine { target, compiler, runner, .. }) = (Scratch::default(), machine);
    scratch.write("main.cc", CXX);
    scratch.write("main.rs", RUST);
    link(target, ALL, Kind::Shared).run().unwrap().write_to(scratch.path("")).unwrap();
    assert_cxx_saw_all(&scratch.run(&format!("{cxx} main.cc libtest.so -Wl,-rpath,$PWD -o main; {runner} ./main")));

    link(target, &["cleans"], Kind::Shared).run().unwrap().write_to(scratch.path("")).unwrap();
    assert_eq!(scratch.run("llvm-objdump -p libtest.so | awk '/NEEDED/ { print $2 }'"), "libgcc_s.so.1\n");
    let build = format!("{rustc} -Clinker={compiler} -L. -ltest -Clink-arg=-Wl,-E,-rpath,$PWD main.rs");
    assert_eq!(scratch.run(&format!("{build}; {runner} ./main")), "inner landed outer 7\n");
}

#[test]
#[ignore = "needs g++ and llvm"]
fn cxx_and_rust_unwind_on_x86_64() {
    on_linux(&Machine::X86_64, "g++", "rustc");
}

#[test]
#[ignore = "needs qemu-user, llvm, and g++ and Rust for aarch64"]
fn cxx_and_rust_unwind_on_aarch64() {
    on_linux(
        &Machine::AARCH64,
        "aarch64-linux-gnu-g++",
        "$CACHE/rust-arm/bin/rustc --target aarch64-unknown-linux-gnu",
    );
}

#[test]
#[ignore = "needs clang, ld64 and unicorn"]
fn cxx_unwinds_on_macos() {
    for mac in Mac::BOTH {
        let scratch = Scratch::default();
        link(&mac.target().to_string(), ALL, Kind::Object).run().unwrap().write_to(scratch.path("")).unwrap();
        scratch.write("main.cc", CXX.replace("_Exit", "exit"));
        let run = r#"compile main.cc; apple_program main main.o test.o "$(cxx_runtime)"; macho-run main"#;
        assert_cxx_saw_all(&mac.run(&scratch, run));
    }
}

#[test]
#[ignore = "needs wine and MinGW's g++"]
fn cxx_unwinds_with_mingw() {
    let scratch = Scratch::default();
    link("windows-x86_64-gnu", ALL, Kind::Object).output(scratch.path("test.o")).write().unwrap();
    scratch.write("main.cc", CXX);
    assert_cxx_saw_all(&scratch.under_wine("-static main.cc test.o -lstdc++"));
    assert_cxx_saw_all(&scratch.linked_under_wine("main.cc test.o"));
}

/// The thrown object lies on the stack that the landing pad uses, and the pad throws and catches another.
const MICROSOFT_CXX: &str = r#"
extern "C" { int putchar(int), cleans(), passes(), stops(); void exit(int); }
const void *type_info_table __asm__("??_7type_info@@6B@");
static void say(const char *text) { while (*text) putchar(*text++); }
struct Loud { char name[64]; ~Loud() { say(name); } };
static int depth;
extern "C" void work() {
  Loud inner{"inner "};
  if (depth++ == 0) cleans();
  throw Loud{"thrown "};
}
extern "C" int landed(void *, int selector) {
  volatile char litter[3000];
  for (volatile char &each : litter) each = '?';
  try { throw 1; } catch (int) { say("landed "); }
  return selector;
}
extern "C" void start() {
  try { Loud outer{"outer "}; cleans(); } catch (Loud &caught) { say("caught "), say(caught.name); }
  try { passes(); } catch (...) { say("passed "); }
  exit(0);
}
extern "C" void stop() {
  try { depth = 1, stops(); } catch (...) {}
  exit(0);
}"#;

#[test]
#[ignore = "needs wine and clang"]
fn cxx_unwinds_with_microsofts_runtime() {
    let (scratch, target) = (Scratch::default(), "windows-x86_64-msvc");
    scratch.write("main.cc", MICROSOFT_CXX);
    scratch.run("clang -target x86_64-pc-windows-msvc -O1 -c main.cc -o main.obj");
    let mut object = guards(target, &["cleans", "passes", "stops"]);
    for name in ["putchar", "exit", "memcpy", "memset", "_CxxThrowException", "__CxxFrameHandler3"] {
        object.import(Library::C, name, SymbolKind::Function).unwrap();
    }
    for entry in ["start", "stop"] {
        let link = Link::executable(entry).target(target.parse().unwrap()).object(object.clone());
        let link = link.file(scratch.path("main.obj")).configure(|settings| settings.entry = Some(entry.into()));
        link.run().unwrap().write_to(scratch.path("")).unwrap();
    }
    let printed = scratch.with_cases("under_wine wine start.exe; cat out.txt");
    assert_eq!(printed, "inner landed inner landed outer caught thrown thrown inner passed thrown ");
    // The low byte of STATUS_STACK_BUFFER_OVERRUN, with which a process fails fast.
    scratch.with_cases("WINEDLLOVERRIDES=winedbg.exe=d exits 9 timeout 60 wine stop.exe");
}

#[test]
#[ignore = "needs wine, clang, MinGW's gcc and Rust for Windows"]
fn rust_unwinds_with_microsofts_runtime() {
    let scratch = Scratch::default();
    link("windows-x86_64-msvc", &["cleans"], Kind::Object).output(scratch.path("test.obj")).write().unwrap();
    scratch.write("panics.rs", RUST);
    scratch.write("main.c", "void run(void); int main(void) { run(); }");
    scratch.with_cases(
        "rust_runtime; ln -s $DOWNHAUL link
         $CACHE/rust/bin/rustc --target x86_64-pc-windows-msvc --crate-type cdylib -Clinker=./link -L. \
           -Clink-arg=test.obj panics.rs",
    );
    assert_eq!(scratch.under_wine("main.c panics.dll.lib"), "inner landed outer 7\n");
}

#[test]
#[ignore = "needs unicorn and lief"]
fn microsofts_unwinder_runs_clean_ups_on_aarch64() {
    let (scratch, target) = (Scratch::default(), "windows-aarch64-msvc");
    let mut object = guards(target, &["cleans", "passes", "stops"]);
    for name in ["work", "landed"] {
        object.define(Definition::function(name, words(&[0xd65f03c0])).export()).unwrap();
    }
    let link = Link::shared("test").target(target.parse().unwrap()).object(object);
    link.run().unwrap().write_to(scratch.path("")).unwrap();
    scratch.write("unwinder.py", include_str!("arm64_unwinder.py.in"));
    assert_eq!(
        scratch.run("python unwinder.py"),
        "cleans 0:\ncleans 2: LocalAlloc landed LocalFree\ncleans 34:\npasses 2:\nstops 2: failed\n"
    );
}

#[test]
fn what_a_system_cannot_do_is_refused_by_name() {
    let mut wasm = Object::new("freestanding-wasm32".parse().unwrap());
    let function = Definition::function("cleans", [0, 0x0b]).signature(&[], &[]);
    wasm.define(function.call_site(CallSite::no_unwind(0..2)).export()).unwrap();
    for (link, expected) in [
        (Link::named("test", Kind::Module).object(wasm), "function cleans: wasm has no call sites"),
        (link("windows-x86_64-msvc", ALL, Kind::Object), "function catches: a call site cannot catch"),
        (link("windows-aarch64-msvc", ALL, Kind::Object), "function catches: a call site cannot catch"),
        (link("uefi-x86_64", ALL, Kind::Object), "function cleans: UEFI has no unwinder"),
    ] {
        let error = link.run().unwrap_err();
        assert!(error.exit_status() == 2 && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn call_sites_that_cannot_be_true_are_refused() {
    let mut object = x86_object();
    let [int, table] = ["_ZTIi", "table"].map(|name| object.declare(name, SymbolKind::Data).unwrap());
    let personality = object.declare("__gcc_personality_v0", SymbolKind::Function).unwrap();
    let function = guard(&mut object, Machine::X86_64.target(), "f");
    let (landing, stop) = (|| CallSite::landing(5..10, 18), || CallSite::no_unwind(5..10));
    let with = |site| function.clone().call_site(site);
    for (definition, problem) in [
        (with(CallSite::no_unwind(5..45)), "between offset 0 and the end, at 44"),
        (with(stop()).call_site(CallSite::no_unwind(9..12)), "between offset 10 and the end"),
        (with(CallSite::landing(5..10, 0).cleanup()), "its landing pad, at 0"),
        (with(CallSite::landing(5..10, 44).cleanup()), "its landing pad, at 44"),
        (with(landing()), "nothing lands"),
        (with(stop().cleanup()), "must not unwind"),
        (with(landing().catch_all(1).catch(int, 2)), "never matches"),
        (with(landing().catch(int, 0)), "selector 0 is out of range"),
        (with(landing().catch(int, 1).catch_all(1)), "selector 1 stands for two types"),
        (with(landing().catch(personality, 1)), "not a variable"),
        (with(stop()).personality(personality, Some(table)), "both call sites and"),
        (with(stop()).personality(personality, None), "do more than clean up"),
        (Definition::function("f", [0xc3]).call_site(CallSite::no_unwind(0..1)), "with a frame"),
    ] {
        assert_refused(object.define(definition), &["function f", problem]);
    }
    object.define(with(stop()).export()).unwrap();
    let json = object.to_json().unwrap();
    assert_refused(
        Object::from_json(json.replace("no_unwind", "cleanup")),
        &["call_sites[0]", "either landing_pad or"],
    );
    library(object).run().unwrap();
}

#[test]
fn the_stored_call_sites_link() {
    let link = Link::shared("test").target(Machine::X86_64.target());
    let linked = link.bytes("call-sites.json", include_str!("../stored/0.2.0/call-sites.json")).run().unwrap();
    assert!(linked.bytes().windows(20).any(|window| window == b"__gxx_personality_v0"));
}
