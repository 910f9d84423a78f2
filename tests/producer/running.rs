//! Each kind of definition and reference, under the real loader.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use downhaul::{Binding, Definition, Frame, Kind, Library, Link, Object, Register, Reloc, SymbolId, SymbolKind};
use pretty_assertions::assert_eq;

use crate::common::{assert_in_order, repository};
use crate::{Machine, Scratch, calling, library, prints, returning, with_client, words, x86_object};

const HOST: &Machine = &Machine::X86_64;

/// `mov rax, [rip + SYMBOL's slot]; ret`
fn address_of(name: &str, symbol: SymbolId) -> Definition {
    Definition::function(name, [0x48, 0x8b, 0x05, 0, 0, 0, 0, 0xc3]).relocation(3, Reloc::GotLoad, symbol, 0).export()
}

/// `jmp SYMBOL`
fn jumping(name: &str, symbol: SymbolId) -> Definition {
    Definition::function(name, [0xe9, 0, 0, 0, 0]).relocation(1, Reloc::Call, symbol, 0)
}

#[test]
fn each_kind_of_data_has_its_value_and_protection() {
    let mut object = x86_object();
    let text = object.define(Definition::read_only("text", *b"abc\0")).unwrap();
    let table = object.define(Definition::read_only("table", [0; 8]).relocation(0, Reloc::Abs64, text, 1)).unwrap();
    let zeros = object.define(Definition::zeroed("zeros", 1 << 24).align(4096)).unwrap();
    let number = object.define(Definition::data("number", [7, 0, 0, 0])).unwrap();
    let distance =
        object.define(Definition::read_only("distance", [0; 4]).relocation(0, Reloc::Rel32, text, 2)).unwrap();
    for (name, symbol) in
        [("text_at", text), ("table_at", table), ("zeros_at", zeros), ("number_at", number), ("distance_at", distance)]
    {
        object.define(address_of(name, symbol)).unwrap();
    }
    let client = r#"
        #include <fcntl.h>
        #include <unistd.h>
        char *text_at(void), **table_at(void), *zeros_at(void);
        int *number_at(void), *distance_at(void);
        static int writable(void *at) { return read(open("/dev/zero", O_RDONLY), at, 1) == 1; }
        int main(void) {
          printf("%s %s %d %d %d, ", *table_at(), (char *)distance_at() + *distance_at(), *number_at(), zeros_at()[9999], (int)((long)zeros_at() % 4096));
          printf("%d %d %d %d", writable(text_at()), writable(table_at()), writable(zeros_at()), writable(number_at()));
        }"#;
    let scratch = with_client(HOST, library(object), client);
    assert_eq!(scratch.run("./main"), "bc c 7 0 0, 0 0 1 1");
    assert!(scratch.read("libtest.so").len() < 1 << 20);
}

#[test]
fn hooks_run_in_the_order_of_their_priorities() {
    let mut object = x86_object();
    let putchar = object.import(Library::C, "putchar", SymbolKind::Function).unwrap();
    for (letter, priority) in [(b'c', None), (b'b', Some(2000)), (b'a', Some(300))] {
        // mov edi, LETTER; jmp putchar
        let print = Definition::function(format!("print{letter}"), [0xbf, letter, 0, 0, 0, 0xe9, 0, 0, 0, 0]);
        let print = object.define(print.relocation(6, Reloc::Call, putchar, 0).binding(Binding::Local)).unwrap();
        object.add_constructor(print, priority).unwrap();
        object.add_destructor(print, priority).unwrap();
    }
    object.define(returning("dash", b'-').export()).unwrap();
    assert_eq!(prints(HOST, library(object), "int dash(void); int main(void) { putchar(dash()); }"), "abc-cba");
}

#[test]
fn comdat_keeps_the_first_weak_gives_way_and_the_unused_is_collected() {
    let part = |value: u8, binding| {
        let mut object = x86_object();
        let inline = object.define(returning("shared", value).comdat().lines("a.toy", [(0, 1)])).unwrap();
        object.define(Definition::data("guard", [value]).comdat_with(inline).export()).unwrap();
        object.define(jumping(&format!("through{value}"), inline).export()).unwrap();
        object.define(returning("chosen", value).binding(binding).export()).unwrap();
        object.define(Definition::function(format!("unused{value}"), *b"never called")).unwrap();
        let absent = object.declare("absent", SymbolKind::Function).unwrap();
        object.set_binding(absent, Binding::Weak).unwrap();
        object.define(address_of(&format!("absent{value}"), absent)).unwrap();
        object
    };
    let client = r#"int through1(void), through2(void), chosen(void); extern char guard; void *absent1(void);
        int main(void) { printf("%d %d %d %d %d", through1(), through2(), guard, chosen(), !absent1()); }"#;
    let scratch = with_client(HOST, library(part(1, Binding::Weak)).object(part(2, Binding::Global)), client);
    assert_eq!(scratch.run("./main"), "1 1 1 2 1");
    assert!(!scratch.read("libtest.so").windows(12).any(|bytes| bytes == b"never called"));
}

#[test]
#[cfg_attr(not(target_env = "gnu"), ignore = "needs glibc")]
fn imports_need_no_library_on_disk() {
    let mut object = x86_object();
    let cbrt = object.import(Library::Math, "cbrt", SymbolKind::Function).unwrap();
    let old = object.import_version(Library::C, "realpath", "GLIBC_2.2.5", SymbolKind::Function).unwrap();
    let stdout = object.import(Library::C, "stdout", SymbolKind::Data).unwrap();
    object.import(Library::Named("libunused.so.1".into()), "unused", SymbolKind::Function).unwrap();
    object.define(jumping("root", cbrt).export()).unwrap();
    object.define(jumping("old_realpath", old).export()).unwrap();
    object.define(address_of("stdout_at", stdout)).unwrap();
    // The first realpath took no null buffer.
    let client = r#"double root(double); char *old_realpath(const char *, char *); FILE **stdout_at(void);
        int main(void) { fprintf(*stdout_at(), "%g %d", root(27), !old_realpath("/", 0)); }"#;
    assert_eq!(prints(HOST, library(object), client), "3 1");
}

#[test]
#[cfg_attr(not(target_env = "gnu"), ignore = "needs glibc")]
fn an_executable_needs_no_c_library_on_disk() {
    let mut object = Object::new("linux-x86_64-gnu".parse().unwrap());
    let [puts, exit] = ["puts", "exit"].map(|name| object.import(Library::C, name, SymbolKind::Function).unwrap());
    let text = object.define(Definition::read_only("text", *b"hello\0")).unwrap();
    // lea rdi, [rip + text]; call puts; xor edi, edi; call exit
    let start =
        Definition::function("_start", [0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0, 0x31, 0xff, 0xe8, 0, 0, 0, 0]);
    let start = start.relocation(3, Reloc::Pc32, text, 0).relocation(8, Reloc::Call, puts, 0);
    object.define(start.relocation(15, Reloc::Call, exit, 0)).unwrap();
    let scratch = Scratch::default();
    Link::executable("main").object(object).run().unwrap().write_to(scratch.path("")).unwrap();
    assert_eq!(scratch.run("./main"), "hello\n");
}

#[test]
fn an_import_names_its_library_only_if_kept_code_uses_it() {
    let mut object = x86_object();
    let mut import = |library: &str, name, kind| object.import(Library::Named(library.into()), name, kind).unwrap();
    let [optional, absent] = ["optional", "absent"].map(|name| import("libweak.so", name, SymbolKind::Function));
    let (local, dropped) =
        (import("libtls.so", "local", SymbolKind::ThreadLocal), import("libno.so", "dropped", SymbolKind::Function));
    for (name, symbol) in [("optional_at", optional), ("absent_at", absent)] {
        object.set_binding(symbol, Binding::Weak).unwrap();
        object.define(address_of(name, symbol)).unwrap();
    }
    object.define(jumping("unused", dropped)).unwrap();
    object.add_tls_accessor("local_at", local, Default::default()).unwrap();
    object.export("local_at".parse().unwrap()).unwrap();

    let scratch = Scratch::default();
    library(object).run().unwrap().write_to(scratch.path("")).unwrap();
    scratch.write("weak.c", "void optional(void) {}");
    scratch.write("tls.c", "__thread int local = 9;");
    let client = r#"void *optional_at(void), *absent_at(void); int *local_at(void), printf(const char *, ...);
        int main(void) { printf("%d %d %d", !optional_at(), !absent_at(), *local_at()); }"#;
    scratch.write("main.c", client);
    let script = "for name in weak tls; do cc -shared -fPIC $name.c -o lib$name.so; done
        export LD_LIBRARY_PATH=.; cc main.c libtest.so -o main; ./main";
    assert_eq!(scratch.run(script), "0 1 9");
}

#[test]
fn a_definition_in_the_link_takes_an_imports_place() {
    let (mut object, mut other) = (x86_object(), x86_object());
    let seven = object.import(Library::Named("libabsent.so".into()), "seven", SymbolKind::Function).unwrap();
    object.define(jumping("through", seven).export()).unwrap();
    other.define(returning("seven", 7)).unwrap();
    let archive = Link::named("other", Kind::Static).object(other).run().unwrap();
    let client = r#"int through(void); int main(void) { printf("%d", through()); }"#;
    assert_eq!(prints(HOST, library(object).bytes("libother.a", archive.bytes()), client), "7");
}

#[test]
fn the_unwinder_calls_a_personality_with_its_data() {
    let mut object = x86_object();
    let [routine, raise] = ["routine", "raise_it"].map(|name| object.declare(name, SymbolKind::Function).unwrap());
    let data = object.define(Definition::read_only("data", *b"table\0").binding(Binding::Local)).unwrap();
    object
        .define(calling("through").relocation(2, Reloc::Call, raise, 0).personality(routine, Some(data)).export())
        .unwrap();
    let client = r#"
        #include <unwind.h>
        void through(void);
        _Unwind_Reason_Code routine(int version, _Unwind_Action phase, _Unwind_Exception_Class kind, struct _Unwind_Exception *e, struct _Unwind_Context *context) {
          printf("%s ", (char *)_Unwind_GetLanguageSpecificData(context));
          return _URC_CONTINUE_UNWIND;
        }
        void raise_it(void) { static struct _Unwind_Exception e; printf("%d", _Unwind_RaiseException(&e) == _URC_END_OF_STACK); }
        int main(void) { through(); }"#;
    assert_eq!(prints(HOST, library(object), client), "table 1");
}

#[test]
fn a_renamed_variable_follows_the_clients_copy_through_any_linker() {
    let mut object = x86_object();
    let inner = object.define(Definition::data("inner", [1, 0, 0, 0])).unwrap();
    object.define(address_of("where", inner)).unwrap();
    object.export("outer=inner".parse().unwrap()).unwrap();
    let client = r#"extern int outer; int *where(void); int main(void) { outer = 5; printf("%d", *where()); }"#;
    let scratch = with_client(HOST, library(object.clone()), client);
    assert_eq!(scratch.run("./main"), "5");
    Link::named("test", Kind::Object).object(object).run().unwrap().write_to(scratch.path("")).unwrap();
    assert_eq!(scratch.run("cc -shared test.o -o libtest.so && ./main"), "5");
}

#[test]
#[ignore = "needs python3"]
fn the_python_producer_gives_a_library() {
    let (scratch, folder) = (Scratch::default(), repository().join("examples/python"));
    scratch.run(&format!("cd '{}'; python3 producer.py curves.poly >\"$OLDPWD/curves.json\"", folder.display()));
    let link = Link::shared("test").target(HOST.target()).file(scratch.path("curves.json"));
    let client = r#"long long square(long long), cubic(long long); int main(void) { printf("%lld %lld", square(-9), cubic(10)); }"#;
    assert_eq!(prints(HOST, link, client), "81 1705");
}

/// A function that loads the second word of a table, doubles it, stores it back, and returns its address by a jump.
fn doubles_in_place(machine: &Machine, code: &[u32], kinds: &[(u32, Reloc)], identity: &[u32]) {
    let mut object = Object::new(machine.target());
    let table = object.define(Definition::data("table", words(&[0, 0, 21, 0]))).unwrap();
    let identity = object.define(Definition::function("identity", words(identity))).unwrap();
    let relocate = |definition: Definition, &(offset, kind): &(u32, Reloc)| match kind {
        Reloc::Call => definition.relocation(offset, kind, identity, 0),
        _ => definition.relocation(offset, kind, table, 8),
    };
    object.define(kinds.iter().fold(Definition::function("twice", words(code)), relocate).export()).unwrap();
    let client = r#"long *twice(void); int main(void) { twice(); printf("%ld", *twice()); }"#;
    assert_eq!(prints(machine, library(object), client), "84");
}

#[test]
#[ignore = "needs qemu-user and gcc for aarch64"]
fn aarch64_loads_stores_and_jumps() {
    use Reloc::*;
    // adrp x0; ldr x1, [x0]; add x1, x1, x1; str x1, [x0]; add x0, x0; b. Two of the fields hold stale bits.
    let code = [0x9000_0000, 0xf940_0401, 0x8b01_0021, 0xf900_0001, 0x9100_0000, 0x1400_0007];
    let kinds = [(0, Page), (4, PageOffsetMemory), (12, PageOffsetMemory), (16, PageOffsetAdd), (20, Call)];
    doubles_in_place(&Machine::AARCH64, &code, &kinds, &[0xd65f_03c0]);
}

#[test]
#[ignore = "needs qemu-user and gcc for riscv64"]
fn riscv_pairs_find_their_own_auipc() {
    use Reloc::*;
    // auipc a0; auipc a2; ld a1, (a0); add a1, a1, a1; sd a1, (a2); addi a0, a0; auipc t1; jr t1
    let code = [0x517, 0x617, 0x0005_3583, 0x00b5_85b3, 0x00b6_3023, 0x0005_0513, 0x317, 0x0003_0067];
    let kinds = [(0, Page), (4, Page), (8, PageOffsetMemory), (16, PageOffsetMemory), (20, PageOffsetAdd), (24, Call)];
    doubles_in_place(&Machine::RISCV64, &code, &kinds, &[0x8067]);
}

#[test]
#[ignore = "needs qemu-user, llvm and gcc for aarch64"]
fn stacks_are_walked_through_signed_return_addresses() {
    let mut object = Object::new(Machine::AARCH64.target());
    let mut callee = object.declare("walk", SymbolKind::Function).unwrap();
    for (name, key, frame) in
        [("key_b", 0x40, Frame::new().sign_return_with_key_b(4)), ("key_a", 0, Frame::new().sign_return(4))]
    {
        // paciasp; stp x29, x30, [sp, -16]!; bl; ldp x29, x30, [sp], 16; autiasp; ret
        let code = words(&[0xd503_233f | key, 0xa9bf_7bfd, 0x9400_0000, 0xa8c1_7bfd, 0xd503_23bf | key, 0xd65f_03c0]);
        let frame = frame.save(8, [Register::X29, Register::X30], -16, 16);
        callee = object
            .define(Definition::function(name, code).relocation(8, Reloc::Call, callee, 0).frame(frame).export())
            .unwrap();
    }
    let client = r#"
        #include <execinfo.h>
        void key_a(void), key_b(void);
        int main(void) { key_a(); }
        void walk(void) {
          char *frames[4];
          backtrace((void **)frames, 4);
          printf("%td %td %d", frames[1] - (char *)key_b, frames[2] - (char *)key_a, (size_t)(frames[3] - (char *)main) < 40);
        }"#;
    let scratch = with_client(&Machine::AARCH64, library(object), client);
    assert_eq!(scratch.run(&format!("{} ./main", Machine::AARCH64.runner)), "12 12 1");
    assert_in_order(
        &scratch.run("llvm-dwarfdump --eh-frame libtest.so"),
        &["\"zRB\"", "negate_ra_state", "negate_ra_state"],
    );
}
