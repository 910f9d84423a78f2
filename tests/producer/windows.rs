//! Neutral objects as DLLs, under Wine.

use downhaul::{
    Arch, Binding, Definition, Frame, Kind, Library, Link, Object, Register, Reloc, SymbolKind, Target, TlsModel,
};
use object::{Object as _, ObjectSection};
use pretty_assertions::assert_eq;

use crate::{Scratch, assert_refused, assert_unsupported, calling, library, returning, words};

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

fn windows_object() -> Object {
    Object::new(target("x86_64-pc-windows-gnu"))
}

/// What a program prints that loads `test.dll` as `dll`.
#[track_caller]
fn prints(link: Link, body: &str) -> String {
    let scratch = Scratch::default();
    link.run().unwrap().write_to(scratch.path("")).unwrap();
    scratch.write("main.c", format!("#include \"check.h\"\nHMODULE dll;\n{body}"));
    scratch.under_wine("main.c")
}

#[test]
#[ignore = "needs wine and MinGW's gcc"]
fn thread_locals_hooks_and_imports_need_no_runtime_and_no_import_library() {
    let mut object = windows_object();
    object.define(Definition::thread_local("odd", [1])).unwrap();
    let counter = object.define(Definition::thread_local("counter", [7, 0, 0, 0]).align(16)).unwrap();
    let zeros = object.define(Definition::zeroed_thread_local("zeros", 5000)).unwrap();
    for (name, variable) in [("counter_at", counter), ("zeros_at", zeros)] {
        object.add_tls_accessor(name, variable, TlsModel::InitialExec).unwrap();
        object.export(name.parse().unwrap()).unwrap();
    }
    let putchar = object.import(Library::C, "putchar", SymbolKind::Function).unwrap();
    for (letter, priority) in [(b'c', None), (b'a', Some(1)), (b'b', Some(300))] {
        // mov ecx, LETTER; jmp putchar
        let mut printer = |letter: u8| {
            let code = [0xb9, letter, 0, 0, 0, 0xe9, 0, 0, 0, 0];
            object.define(Definition::function(char::from(letter), code).relocation(6, Reloc::Call, putchar, 0))
        };
        let (first, last) = (printer(letter).unwrap(), printer(letter.to_ascii_uppercase()).unwrap());
        object.add_constructor(first, priority).unwrap();
        object.add_destructor(last, priority).unwrap();
    }
    let body = r#"
        DWORD visit(void *step) {
          int *counter = (int *)GetProcAddress(dll, "counter_at")(), *zeros = (int *)GetProcAddress(dll, "zeros_at")();
          CHECK((INT_PTR)counter % 16 == 0);
          return printf(" %d %d ", *counter += (INT_PTR)step, zeros[1249] += (INT_PTR)step);
        }
        int main(void) {
          CHECK(dll = LoadLibraryA("test.dll"));
          visit((void *)1);
          WaitForSingleObject(CreateThread(0, 0, visit, (void *)20, 0, 0), INFINITE);
          visit((void *)1);
          CHECK(FreeLibrary(dll));
        }"#;
    assert_eq!(prints(library(object), body), "abc 8 1  27 20  9 2 CBA");
}

#[test]
#[ignore = "needs wine and MinGW's gcc"]
fn slots_weak_symbols_and_comdats_resolve_across_objects() {
    let mut objects = [windows_object(), windows_object()];
    for (object, value) in objects.iter_mut().zip(1..) {
        object.define(returning("inline", value).comdat()).unwrap();
        object.define(returning("weak", value).binding(Binding::Weak).export()).unwrap();
    }
    let [mut first, mut second] = objects;
    second.define(Definition::data("other", [9, 0, 0, 0])).unwrap();
    let own = first.define(Definition::data("own", [8, 0, 0, 0])).unwrap();
    let (other, absent) =
        (first.declare("other", SymbolKind::Data), first.declare("absent", SymbolKind::Data).unwrap());
    first.set_binding(absent, Binding::Weak).unwrap();
    let imported = first.import(Library::Named("msvcrt.dll".into()), "__argc", SymbolKind::Data).unwrap();
    for (symbol, index) in [own, other.unwrap(), imported, absent].into_iter().zip(0..) {
        // mov rax, [slot]; ret
        let function = Definition::function(format!("at{index}"), [0x48, 0x8b, 0x05, 0, 0, 0, 0, 0xc3]);
        first.define(function.relocation(3, Reloc::GotLoad, symbol, 0).export()).unwrap();
    }
    let body = r#"
        #define AT(n) ((int *)GetProcAddress(dll, "at" #n)())
        int main(void) {
          CHECK(dll = LoadLibraryA("test.dll"));
          printf("%d %d %d %d %d", *AT(0), *AT(1), *AT(2), !AT(3), CALL(dll, "weak"));
        }"#;
    let link = library(first).object(second).configure(|settings| settings.no_gc_sections = true);
    assert_eq!(prints(link, body), "8 9 1 1 1");
}

/// Each frame's function overwrites rbx, and the system has to find the caller's from every instruction.
#[test]
#[ignore = "needs wine and MinGW's gcc"]
fn frames_of_other_conventions_unwind_from_every_instruction() {
    let (rbp, rbx) = (Register::RBP, Register::RBX);
    let framed = || Frame::new().push(1, rbp).set_frame(4, rbp, 0);
    let functions = [
        // push rbp; mov rbp, rsp; push rbx; sub rsp, 24; xor ebx, ebx; mov rbx, [rbp - 8]; leave; ret
        ("554889e5534883ec1831db488b5df8c9c3", framed().push(5, rbx).grow(9, 24)),
        // push rbp; mov rbp, rsp; sub rsp, 32; mov [rsp + 8], rbx; xor ebx, ebx; push rbx; mov rbx, [rbp - 24]; leave; ret
        ("554889e54883ec2048895c240831db53488b5de8c9c3", framed().grow(8, 32).save(13, [rbx], -40, 0)),
        // mov [rsp + 8], rbx; sub rsp, 40; xor ebx, ebx; mov rbx, [rsp + 48]; add rsp, 40; ret
        ("48895c24084883ec2831db488b5c24304883c428c3", Frame::new().save(5, [rbx], 0, 0).grow(9, 40)),
    ];
    let (mut object, scratch) = (windows_object(), Scratch::default());
    for ((code, frame), index) in functions.into_iter().zip(0..) {
        object
            .define(Definition::function(format!("f{index}"), hex::decode(code).unwrap()).frame(frame).export())
            .unwrap();
    }
    library(object).run().unwrap().write_to(scratch.path("")).unwrap();
    let steps = scratch.with_cases(
        "wine_stepper; for f in f0 f1 f2; do under_wine wine stepper.exe test.dll $f; cut -d' ' -f3 out.txt; done",
    );
    assert_eq!(steps, "8\n9\n6\n");
}

#[test]
fn an_object_with_more_sections_than_16_bits_count_links() {
    let mut object = windows_object();
    let mut last = object.define(returning("f", 1)).unwrap();
    for index in 0..22_000 {
        last = object.define(calling(&format!("f{index}")).relocation(2, Reloc::Call, last, 0).comdat()).unwrap();
    }
    object.export("f21999".parse().unwrap()).unwrap();
    let relocatable = Link::named("test", Kind::Object).object(object).run().unwrap();
    assert!(matches!(object::File::parse(relocatable.bytes()), Ok(object::File::CoffBig(_))));
    let dll =
        Link::shared("test").target(target("windows-x86_64")).bytes("test.obj", relocatable.bytes()).run().unwrap();
    let frames = object::File::parse(dll.bytes()).unwrap().section_by_name(".pdata").map(|section| section.size());
    assert_eq!(frames, Some(12 * 22_000));
}

#[test]
fn what_coff_cannot_state_is_refused() {
    let mut object = windows_object();
    let counter = object.define(Definition::thread_local("counter", [0; 4])).unwrap();
    let elf = Definition::function("reader", [0; 8]).relocation(4, Reloc::TlsLocalExec, counter, 0);
    let mut exporting = object.clone();
    exporting.export("counter".parse().unwrap()).unwrap();
    assert_refused(library(exporting).run(), &["counter", "thread-local"]);
    assert_refused(
        Link::executable("a").target(target("uefi-x86_64")).object(object.clone()).run(),
        &["counter", "uefi"],
    );
    object.define(elf).unwrap();
    assert_unsupported(library(object).run(), &["reader", "tls_local_exec"]);

    let mut object = Object::new(target("windows-aarch64"));
    // stp x19, x21, [sp, -16]!; udf
    let frame = Frame::new().save(4, [19, 21].map(|number| Register::general(Arch::Aarch64, number)), -16, 16);
    object.define(Definition::function("odd", words(&[0xa9bf_57f3, 0])).frame(frame)).unwrap();
    assert_refused(library(object).run(), &["odd", "ends at 4"]);
}
