//! Neutral objects as Mach-O, in the emulator that loads by dyld's rules.

use downhaul::{Arch, Binding, Definition, Frame, Kind, Library, Link, Object, Register, Reloc, SymbolId, SymbolKind};
use pretty_assertions::assert_eq;

use crate::common::Mac;
use crate::{Scratch, assert_refused, library, words};

/// What the client prints: the same with downhaul's dylib as with what Apple's ld64 makes of downhaul's object.
#[track_caller]
fn prints(mac: &Mac, object: Object, client: &str) -> String {
    let scratch = Scratch::default();
    for link in [library(object.clone()), Link::named("test", Kind::Object).object(object)] {
        link.run().unwrap().write_to(scratch.path("")).unwrap();
    }
    scratch.write("main.c", format!("#include <stdio.h>\n{client}"));
    let run =
        r#"compile -funwind-tables main.c; apple_program main main.o libtest.dylib "$(cxx_runtime)"; macho-run main"#;
    let ours = mac.run(&scratch, run);
    assert_eq!(mac.run(&scratch, &format!("apple_dylib libtest.dylib test.o -U _routine; {run}")), ours);
    ours
}

fn returning(arch: Arch, name: &str, value: u8) -> Definition {
    let arm = words(&[0x5280_0000 | u32::from(value) << 5, 0xd65f_03c0]);
    Definition::function(name, if arch == Arch::X86_64 { vec![0xb8, value, 0, 0, 0, 0xc3] } else { arm })
}

fn address_of(arch: Arch, name: &str, symbol: SymbolId) -> Definition {
    match arch {
        Arch::X86_64 => {
            Definition::function(name, [0x48, 0x8b, 0x05, 0, 0, 0, 0, 0xc3]).relocation(3, Reloc::GotLoad, symbol, 0)
        }
        _ => Definition::function(name, words(&[0x9000_0000, 0xf940_0000, 0xd65f_03c0]))
            .relocation(0, Reloc::GotPage, symbol, 0)
            .relocation(4, Reloc::GotOffsetLoad, symbol, 0),
    }
    .export()
}

#[test]
#[ignore = "needs clang, ld64 and unicorn"]
fn data_thread_locals_and_hooks_work_through_either_linker() {
    for mac in Mac::BOTH {
        let (mut object, arch) = (Object::new(mac.target()), mac.target().arch());
        let text = object.define(Definition::read_only("text", *b"abc\0")).unwrap();
        object.define(Definition::read_only("table", [0; 8]).relocation(0, Reloc::Abs64, text, 1).export()).unwrap();
        object.define(Definition::read_only("distance", [0; 8]).relocation(4, Reloc::Rel32, text, 2).export()).unwrap();
        let zeros = object.define(Definition::zeroed("zeros", 1 << 20).align(4096)).unwrap();
        object.define(address_of(arch, "zeros_at", zeros)).unwrap();
        object.define(Definition::thread_local("odd", [1]).export()).unwrap();
        let counter = object.define(Definition::thread_local("counter", [7, 0, 0, 0]).export()).unwrap();
        let aligned = object.define(Definition::zeroed_thread_local("aligned", 16).align(16)).unwrap();
        for (name, variable) in [("counter_at", counter), ("aligned_at", aligned)] {
            object.add_tls_accessor(name, variable, Default::default()).unwrap();
            object.export(name.parse().unwrap()).unwrap();
        }
        let putchar = object.import(Library::C, "putchar", SymbolKind::Function).unwrap();
        for (letter, priority) in [(b'b', None), (b'a', Some(300))] {
            let (at, code) = match arch {
                Arch::X86_64 => (6, vec![0xbf, letter, 0, 0, 0, 0xe9, 0, 0, 0, 0]),
                _ => (4, words(&[0x5280_0000 | u32::from(letter) << 5, 0x1400_0000])),
            };
            let print = Definition::function(format!("print{letter}"), code).relocation(at, Reloc::Call, putchar, 0);
            let print = object.define(print.binding(Binding::Local)).unwrap();
            object.add_constructor(print, priority).unwrap();
            object.add_destructor(print, priority).unwrap();
        }
        let client = r#"
            extern char *const table, *zeros_at(void), *aligned_at(void);
            extern int distance[], *counter_at(void);
            extern _Thread_local int counter;
            int main(void) {
              printf(" %s %s %ld %d ", table, (char *)&distance[1] + distance[1], (long)zeros_at() % 4096, zeros_at()[9999]);
              counter++;
              printf("%d %ld %d ", *counter_at(), (long)aligned_at() % 16, *aligned_at());
            }"#;
        assert_eq!(prints(mac, object, client), "ab bc c 0 0 8 0 0 ba");
    }
}

#[test]
#[ignore = "needs clang, ld64 and unicorn"]
fn the_unwinder_calls_a_personality_from_a_word_and_from_an_fde() {
    for mac in Mac::BOTH {
        let (mut object, arch) = (Object::new(mac.target()), mac.target().arch());
        let routine =
            object.import(Library::Named("@executable_path/main".into()), "routine", SymbolKind::Function).unwrap();
        let (x29, x30, rdi) = (Register::X29, Register::X30, Register::general(Arch::X86_64, 7));
        let frames = match arch {
            // push rbx or rdi; call rdi; pop; ret
            Arch::X86_64 => [
                (vec![0x53, 0xff, 0xd7, 0x5b, 0xc3], Frame::new().push(1, Register::RBX)),
                (vec![0x57, 0xff, 0xd7, 0x5f, 0xc3], Frame::new().push(1, rdi)),
            ],
            // stp x29, x30; mov x29, sp, or not; blr x0; ldp x29, x30; ret
            _ => [
                (
                    words(&[0xa9bf_7bfd, 0x9100_03fd, 0xd63f_0000, 0xa8c1_7bfd, 0xd65f_03c0]),
                    Frame::new().save(4, [x29, x30], -16, 16).set_frame(8, x29, 0),
                ),
                (
                    words(&[0xa9bf_7bfd, 0xd63f_0000, 0xa8c1_7bfd, 0xd65f_03c0]),
                    Frame::new().save(4, [x29, x30], -16, 16),
                ),
            ],
        };
        for (name, (code, frame)) in ["word", "fde"].into_iter().zip(frames) {
            let data = Definition::read_only(format!("{name}_data"), format!("{name}\0")).binding(Binding::Local);
            let data = object.define(data).unwrap();
            object
                .define(Definition::function(name, code).frame(frame).personality(routine, Some(data)).export())
                .unwrap();
        }
        let client = r#"
            #include <unwind.h>
            void word(void (*)(void)), fde(void (*)(void));
            _Unwind_Reason_Code routine(int version, _Unwind_Action phase, _Unwind_Exception_Class kind, struct _Unwind_Exception *e, struct _Unwind_Context *context) {
              printf("%s ", (char *)_Unwind_GetLanguageSpecificData(context));
              return _URC_CONTINUE_UNWIND;
            }
            static void inner(void) { static struct _Unwind_Exception e; printf("%d", _Unwind_RaiseException(&e) == _URC_END_OF_STACK); }
            static void outer(void) { fde(inner); }
            int main(void) { word(outer); }"#;
        assert_eq!(prints(mac, object, client), "fde word 1");
    }
}

#[test]
#[ignore = "needs unicorn"]
fn comdat_keeps_the_first_weak_gives_way_and_the_unused_is_collected() {
    for mac in Mac::BOTH {
        let part = |value: u8, binding| {
            let (mut object, arch) = (Object::new(mac.target()), mac.target().arch());
            object.define(returning(arch, "shared", value).comdat().lines("a.toy", [(0, 1)]).export()).unwrap();
            object.define(returning(arch, "chosen", value).binding(binding).export()).unwrap();
            object.define(Definition::function(format!("unused{value}"), *b"never called")).unwrap();
            let absent = object.declare("absent", SymbolKind::Function).unwrap();
            object.set_binding(absent, Binding::Weak).unwrap();
            object.define(address_of(arch, &format!("absent{value}"), absent)).unwrap();
            object
        };
        let (scratch, linked) =
            (Scratch::default(), library(part(1, Binding::Weak)).object(part(2, Binding::Global)).run().unwrap());
        assert!(!linked.bytes().windows(12).any(|bytes| bytes == b"never called"));
        linked.write_to(scratch.path("")).unwrap();
        let calls = "llvm-dwarfdump --verify --quiet libtest.dylib; for name in shared chosen absent1; do macho-run libtest.dylib _$name; done";
        assert_eq!(mac.run(&scratch, calls), "1\n2\n0\n");
    }
}

#[test]
fn what_mach_o_cannot_state_is_refused_with_its_place() {
    let mut object = Object::new(Mac::BOTH[0].target());
    let far = object.declare("far", SymbolKind::Data).unwrap();
    object.define(Definition::function("f", words(&[0x9000_0000])).relocation(0, Reloc::Page, far, 1 << 23)).unwrap();
    assert_refused(library(object).run(), &["function f", "24 bits"]);
}

/// Wherever an object is changed, the link ends in an image or in an error for the user.
#[test]
fn no_damage_to_an_object_is_a_fault_of_the_linker() {
    for mac in Mac::BOTH {
        let (mut object, arch) = (Object::new(mac.target()), mac.target().arch());
        let local = object.define(Definition::thread_local("local", [1; 4])).unwrap();
        let accessor = object.add_tls_accessor("local_at", local, Default::default()).unwrap();
        let table = object.define(Definition::data("table", [0; 8]).relocation(0, Reloc::Abs64, accessor, 0)).unwrap();
        object.define(address_of(arch, "get", table).lines("a.toy", [(0, 1)])).unwrap();
        // Takes a mebibyte of stack and gives it back, which no compact word can state.
        let (code, end) = match arch {
            Arch::X86_64 => (hex::decode("4881ec000010004881c400001000c3").unwrap(), 7),
            _ => (words(&[0xd144_03ff, 0x9144_03ff, 0xd65f_03c0]), 4),
        };
        object.define(Definition::function("deep", code).frame(Frame::new().grow(end, 1 << 20)).export()).unwrap();
        object.define(returning(arch, "_tlv_bootstrap", 0)).unwrap();
        let good = Link::named("test", Kind::Object).object(object).run().unwrap().bytes().to_vec();
        let link = |bytes: Vec<u8>| Link::shared("test").target(mac.target()).bytes("test.o", bytes).run();
        link(good.clone()).unwrap();
        for (at, change) in (4..good.len()).step_by(5).zip([0x01, 0x10, 0x82].into_iter().cycle()) {
            let mut bytes = good.clone();
            bytes[at] ^= change;
            assert!(link(bytes).err().is_none_or(|error| error.exit_status() == 1), "byte {at} on {arch}");
        }
    }
}
