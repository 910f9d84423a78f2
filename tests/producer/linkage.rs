//! Sections of a producer's own, the rarer symbols, differences, and the rarer relocations.

use downhaul::inspect::Interface;
use downhaul::{Arch, Binding, Definition, Export, Kind, Library, Link, Merge, Object, Reloc, Selection};
use downhaul::{SymbolId, SymbolKind, Target, Width};
use pretty_assertions::assert_eq;

use crate::common::{Mac, Machine, Scratch};
use crate::{assert_refused, assert_unsupported, library, prints, returning, words, x86_object};

const LONG_NAME: &str = "a_registry_with_a_long_name";

fn object_for(target: &str) -> Object {
    Object::new(target.parse().unwrap())
}

/// An exported array of addresses.
fn pointers(name: &str, symbols: &[SymbolId]) -> Definition {
    let table = Definition::data(name, vec![0; 8 * symbols.len()]).export();
    (0..).step_by(8).zip(symbols).fold(table, |table, (at, &symbol)| table.relocation(at, Reloc::Abs64, symbol, 0))
}

fn greeting(object: &mut Object) -> SymbolId {
    let text = Definition::read_only("greeting", *b"a greeting\0").mergeable(Merge::Strings(1));
    object.define(text.binding(Binding::Local)).unwrap()
}

/// Two objects with all that every format holds. The first has been through JSON.
fn portable(target: Target) -> [Object; 2] {
    let [mut first, mut second] = [target; 2].map(Object::new);
    let entry = |name, value: u32| Definition::read_only(name, value.to_le_bytes()).binding(Binding::Local);
    first.define(entry("one", 1).section("roster")).unwrap();
    first.define(Definition::zeroed("none", 4).section("roster")).unwrap();
    second.define(entry("twenty", 20).section(LONG_NAME)).unwrap();
    second.define(Definition::data("hundred", 300u32.to_le_bytes()).section("roster")).unwrap();
    for object in [&mut first, &mut second] {
        object.define(Definition::data("inline", 4000u32.to_le_bytes()).section("roster").comdat()).unwrap();
    }
    let bounds = ["roster", LONG_NAME, "nobody"].map(|name| <[_; 2]>::from(first.section_bounds(name).unwrap()));
    first.define(pointers("bounds", bounds.as_flattened())).unwrap();
    first.define(Definition::read_only("version", *b"kept for good").keep()).unwrap();
    first.define(Definition::read_only("garbage", *b"dropped as garbage")).unwrap();

    let letters = first.define(Definition::read_only("letters", *b"abcdef\0")).unwrap();
    let tail = first.add_alias("tail", letters, 4).unwrap();
    first.set_binding(tail, Binding::Weak).unwrap();
    let table = first.declare("table", SymbolKind::Data).unwrap();
    let middle = first.add_alias("middle", letters, 2).unwrap();
    let entries = Definition::read_only("table", [0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0, 0, 0])
        .difference(0, Width::Bits8, middle, letters, 5)
        .difference(4, Width::Bits32, letters, table, 1)
        .difference(8, Width::Uleb128, middle, letters, 127);
    first.define(entries).unwrap();

    let small = first.define(Definition::common("shared", 4)).unwrap();
    let large = second.define(Definition::common("shared", 4096).align(64)).unwrap();
    let texts = [greeting(&mut first), greeting(&mut second)];
    first.define(pointers("firsts", &[texts[0], small, tail, table])).unwrap();
    second.define(pointers("seconds", &[texts[1], large])).unwrap();
    [Object::from_json(first.to_json().unwrap()).unwrap(), second]
}

/// A native object's entry in the registry.
const NATIVE: &str = r#"
    #ifdef __APPLE__
    __attribute__((used, section("__DATA,roster")))
    #else
    __attribute__((used, retain, section("roster")))
    #endif
    static int entry = 50000;"#;

const CLIENT: &str = r#"
    int printf(const char *, ...);
    #ifdef _WIN32
    #define extern __declspec(dllimport) extern
    #endif
    extern int *bounds[6];
    extern char *firsts[4], *seconds[2];
    int main(void) {
      for (int i = 0; i < 6; i += 2) {
        int sum = 0;
        for (int *p = bounds[i]; p < bounds[i + 1]; p++) sum += *p;
        printf("%d in %d, ", sum, (int)(bounds[i + 1] - bounds[i]));
      }
      unsigned char *table = (unsigned char *)firsts[3];
      seconds[1][4095] = 1;
      printf("%s %d %d %s ", firsts[0], firsts[0] == seconds[0], firsts[1] == seconds[1], firsts[2]);
      printf("%d %s %d", table[0], table + ((int *)table)[1], table[8] - 128 + table[9] * 128);
    }"#;
const PRINTED: &str = "54301 in 5, 20 in 1, 0 in 0, a greeting 1 1 ef 7 bcdef 129";

/// Writes the two objects as `first.o` and `second.o`, the C sources, and the library with `native.o` in it.
fn link_portable(target: Target, compile: impl Fn(&Scratch) -> String) -> Scratch {
    let (scratch, objects) = (Scratch::default(), portable(target));
    scratch.write("native.c", NATIVE);
    scratch.write("main.c", CLIENT);
    compile(&scratch);
    for (name, object) in ["first.o", "second.o"].into_iter().zip(objects.clone()) {
        scratch.write(name, Link::named("part", Kind::Object).target(target).object(object).run().unwrap().bytes());
    }
    let start = || Link::shared("test").target(target).file(scratch.path("native.o"));
    let lowered = start().file(scratch.path("first.o")).file(scratch.path("second.o")).run().unwrap();
    let direct = objects.into_iter().fold(start(), Link::object).run().unwrap();
    for linked in [&lowered, &direct] {
        let count = |text: &str| linked.bytes().windows(text.len()).filter(|it| *it == text.as_bytes()).count();
        assert_eq!(["kept for good", "dropped as garbage", "a greeting"].map(count), [1, 0, 1]);
    }
    direct.write_to(scratch.path("")).unwrap();
    scratch
}

#[test]
#[ignore = "needs cross compilers and qemu"]
fn what_is_portable_works_on_elf_through_either_linker() {
    for machine in [Machine::X86_64, Machine::AARCH64, Machine::RISCV64] {
        let Machine { compiler, runner, .. } = machine;
        let scratch = link_portable(machine.target(), |it| it.run(&format!("{compiler} -c native.c")));
        let run = format!("{compiler} main.c libtest.so -Wl,-rpath,\"$PWD\" -o main && {runner} ./main");
        assert_eq!(scratch.run(&run), PRINTED);
        let theirs = format!("{compiler} -shared -Wl,--gc-sections first.o second.o native.o -o libtest.so");
        assert_eq!(scratch.run(&format!("{theirs} && grep -qa 'kept for good' libtest.so && {run}")), PRINTED);
    }
}

#[test]
#[ignore = "needs clang, ld64 and unicorn"]
fn what_is_portable_works_on_macos_through_either_linker() {
    for mac in Mac::BOTH {
        let scratch = link_portable(mac.target(), |it| mac.run(it, "compile native.c main.c"));
        let run = "apple_program main main.o libtest.dylib; macho-run main";
        assert_eq!(mac.run(&scratch, run), PRINTED);
        let theirs = "apple_dylib libtest.dylib first.o second.o native.o -dead_strip";
        assert_eq!(mac.run(&scratch, &format!("{theirs}; grep -qa 'kept for good' libtest.dylib; {run}")), PRINTED);
    }
}

#[test]
#[ignore = "needs wine and MinGW's gcc"]
fn what_is_portable_works_on_windows_through_either_linker() {
    let target = "x86_64-pc-windows-gnu".parse().unwrap();
    let scratch = link_portable(target, |it| it.run("x86_64-w64-mingw32-gcc -w -c native.c"));
    assert_eq!(scratch.under_wine("main.c test.dll"), PRINTED);
    scratch.write("native.c", NATIVE.replace("(\"roster\")", "(\"roster$b\")"));
    scratch.run("x86_64-w64-mingw32-gcc -w -shared first.o second.o native.c -o test.dll");
    assert_eq!(scratch.under_wine("main.c test.dll"), PRINTED);
}

#[test]
#[ignore = "needs wine and MinGW's gcc"]
fn mingws_linker_exports_the_weak_function_that_wins() {
    let (scratch, mut object) = (Scratch::default(), object_for("x86_64-pc-windows-gnu"));
    object.define(returning("replaced", 1).binding(Binding::Weak).export()).unwrap();
    object.define(Definition::data("level", [3, 0, 0, 0]).binding(Binding::Weak).export()).unwrap();
    scratch.write("weak.o", Link::named("weak", Kind::Object).object(object).run().unwrap().bytes());
    scratch.write("strong.c", "int replaced(void) { return 2; }");
    let declared = "int printf(const char *, ...), replaced(void); __declspec(dllimport) int level;";
    scratch.write("main.c", format!("{declared} int main(void) {{ printf(\"%d %d\", replaced(), level); }}"));
    scratch.run("x86_64-w64-mingw32-gcc -c strong.c");
    for linker in ["x86_64-w64-mingw32-gcc -shared", "$DOWNHAUL link -t x86_64-pc-windows-gnu -k shared"] {
        scratch.run(&format!("{linker} weak.o strong.o -o weak.dll"));
        assert_eq!(scratch.under_wine("main.c weak.dll"), "2 3");
    }
}

fn jump(name: &str, to: SymbolId) -> Definition {
    Definition::function(name, [0xe9, 0, 0, 0, 0]).relocation(1, Reloc::Call, to, 0).export()
}

/// Adds the exported indirect function `chosen`, which returns 9, and `calls_chosen`.
fn add_chosen(object: &mut Object) {
    let (quick, choose);
    if object.arch() == Arch::X86_64 {
        quick = object.define(returning("quick", 9)).unwrap();
        choose =
            Definition::function("choose", [0x48, 0x8d, 0x05, 0, 0, 0, 0, 0xc3]).relocation(3, Reloc::Pc32, quick, 0);
    } else {
        quick = object.define(Definition::function("quick", words(&[0x5280_0120, 0xd65f_03c0]))).unwrap();
        choose = Definition::function("choose", words(&[0x9000_0000, 0x9100_0000, 0xd65f_03c0]))
            .relocation(0, Reloc::Page, quick, 0)
            .relocation(4, Reloc::PageOffsetAdd, quick, 0);
    }
    let choose = object.define(choose).unwrap();
    let chosen = object.add_indirect("chosen", choose).unwrap();
    object.export(Export::new("chosen")).unwrap();
    let arm =
        Definition::function("calls_chosen", words(&[0x1400_0000])).relocation(0, Reloc::Call, chosen, 0).export();
    object.define(if object.arch() == Arch::X86_64 { jump("calls_chosen", chosen) } else { arm }).unwrap();
}

#[test]
fn visibility_says_whose_definition_a_library_reaches() {
    let [mut object, mut other] = [(); 2].map(|()| x86_object());
    let usual = object.define(returning("usual", 1).export()).unwrap();
    let open = object.define(returning("open", 1).interposable()).unwrap();
    let closed = object.define(returning("closed", 1).protected()).unwrap();
    let page = object.add_absolute("page", 4096).unwrap();
    object.define(pointers("addresses", &[closed, page])).unwrap();
    object.define(jump("calls_usual", usual)).unwrap();
    object.define(jump("calls_open", open)).unwrap();
    add_chosen(&mut object);
    let open = other.declare("open", SymbolKind::Function).unwrap();
    other.define(jump("other_calls_open", open)).unwrap();
    let client = r#"
        int usual(void) { return 2; } int open(void) { return 2; } int closed(void) { return 2; }
        int calls_usual(void), calls_open(void), other_calls_open(void), chosen(void), calls_chosen(void);
        extern int (*addresses[2])(void);
        int main(void) {
          printf("%d %d %d %d ", calls_usual(), calls_open(), other_calls_open(), addresses[0]());
          printf("%ld %d %d", (long)addresses[1], chosen(), calls_chosen());
        }"#;
    let joined = Link::named("both", Kind::Object).object(object.clone()).object(other.clone()).run().unwrap();
    let lowered = Link::shared("test").target(Machine::X86_64.target()).bytes("both.o", joined.bytes());
    for link in [library(object).object(other), lowered] {
        assert_eq!(prints(&Machine::X86_64, link, client), "1 2 2 1 4096 9 9");
    }
}

#[test]
#[ignore = "needs clang, ld64 and unicorn"]
fn macos_has_indirect_functions_any_difference_and_foreign_aliases() {
    for mac in Mac::BOTH {
        let (scratch, [mut object, mut other]) = (Scratch::default(), [mac.target(); 2].map(Object::new));
        add_chosen(&mut object);
        other.define(Definition::read_only("theirs", *b"theirs\0")).unwrap();
        let theirs = object.declare("theirs", SymbolKind::Data).unwrap();
        let alias = object.add_alias("alias", theirs, 0).unwrap();
        let base = object.define(Definition::data("base", [0]).section("__DATA,__mine,regular,no_dead_strip")).unwrap();
        let far = object.define(Definition::data("far", [0; 8]).difference(0, Width::Bits64, theirs, base, 1)).unwrap();
        object.define(pointers("found", &[alias, base, far])).unwrap();
        library(object).object(other).run().unwrap().write_to(scratch.path("")).unwrap();
        let declared = "int printf(const char *, ...), chosen(void), calls_chosen(void); extern char *found[];";
        let body = r#"printf("%d %d %s %s", chosen(), calls_chosen(), found[0], found[1] + *(long *)found[2]);"#;
        scratch.write("main.c", format!("{declared} int main(void) {{ {body} }}"));
        let run = "compile main.c; apple_program main main.o libtest.dylib; macho-run main";
        assert_eq!(mac.run(&scratch, run), "9 9 theirs heirs");
    }
}

#[test]
#[ignore = "needs riscv64-linux-gnu-gcc and qemu"]
fn riscv_has_any_difference_and_a_low_part_before_its_auipc() {
    let mut object = Object::new(Machine::RISCV64.target());
    let base = object.define(Definition::read_only("base", [1; 4])).unwrap();
    let text = object.define(Definition::read_only("text", *b"text\0").align(1)).unwrap();
    let table = Definition::data("table", [0xff, 0xff, 0x80, 0]).difference(0, Width::Bits16, text, base, 1);
    let table = object.define(table.difference(2, Width::Uleb128, text, base, 0)).unwrap();
    object.define(pointers("found", &[base, table])).unwrap();
    let own = object.declare("text_at", SymbolKind::Function).unwrap();
    // j 2f; 1: addi a0, a0, low; ret; 2: auipc a0, text; c.j 1b
    let code = [words(&[0x6f, 0x0005_0513, 0x8067, 0x0517]), vec![0x01, 0xa0]].concat();
    let text_at = Definition::function("text_at", code)
        .relocation(0, Reloc::Branch, own, 12)
        .relocation(4, Reloc::Paired, own, 12)
        .relocation(12, Reloc::Page, text, 2)
        .relocation(16, Reloc::ShortBranch, own, 4);
    object.define(text_at.interposable()).unwrap();
    let client = r#"
        extern char *found[], *text_at(void);
        int main(void) { printf("%s %s %s", found[0] + *(short *)found[1], found[0] + (found[1][2] & 127), text_at()); }"#;
    assert_eq!(prints(&Machine::RISCV64, library(object), client), "ext text xt");
}

#[test]
fn a_distance_may_lead_to_an_imports_stub_or_address() {
    let mut object = x86_object();
    let abs = object.import(Library::C, "abs", SymbolKind::Function).unwrap();
    let table = Definition::read_only("table", [0; 8]).relocation(0, Reloc::Plt32, abs, 0);
    let table = object.define(table.relocation(4, Reloc::GotRel32, abs, 4)).unwrap();
    object.define(pointers("found", &[table])).unwrap();
    let client = r#"
        extern char *found[]; typedef int (*F)(int);
        int main(void) { int *at = (int *)*found; printf("%d %d", ((F)(*found + at[0]))(-1), (*(F *)(*found + at[1]))(-2)); }"#;
    assert_eq!(prints(&Machine::X86_64, library(object), client), "1 2");
}

/// What a program at a fixed address prints, with this object linked into it by downhaul.
fn prints_at_fixed_address(machine: &Machine, object: Object, client: &str) -> String {
    let (scratch, Machine { compiler, runner, .. }) = (Scratch::default(), machine);
    scratch.write("part.o", Link::named("part", Kind::Object).object(object).run().unwrap().bytes());
    scratch.write("main.c", format!("#include <stdio.h>\n{client}"));
    scratch.run(&format!("ln -s \"$DOWNHAUL\" ld; {compiler} -B. -no-pie main.c part.o -o main; {runner} ./main"))
}

#[test]
#[ignore = "needs cross compilers and qemu"]
fn each_code_model_finds_the_same_address() {
    use Reloc::*;
    let large = |rest: &[u8]| {
        // lea rcx, [rip + the GOT]; movabs rax, ...
        [&[0x48, 0x8d, 0x0d, 0, 0, 0, 0, 0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0][..], rest].concat()
    };
    let x86 = vec![
        (vec![0x48, 0xc7, 0xc0, 0, 0, 0, 0, 0xc3], vec![(3, Abs32Signed)]),
        (large(&[0x48, 0x01, 0xc8, 0xc3]), vec![(3, GotBase32), (9, FromGot64)]),
        (large(&[0x48, 0x8b, 0x04, 0x01, 0xc3]), vec![(3, GotBase32), (9, GotEntry64)]),
    ];
    let ret = 0xd65f_03c0;
    let arm = vec![
        (words(&[0x1000_0000, ret]), vec![(0, Near)]),
        (words(&[0x5800_0000, ret]), vec![(0, GotNear)]),
        (words(&[0xd2c0_0000, 0xf2a0_0000, 0xf280_0000, ret]), vec![(0, AbsMoveTop), (4, AbsMove), (8, AbsMove)]),
    ];
    let riscv = vec![(words(&[0x0537, 0x0005_0513, 0x8067]), vec![(0, AbsHigh), (4, AbsLow)])];
    for (machine, ways) in [(Machine::X86_64, x86), (Machine::AARCH64, arm), (Machine::RISCV64, riscv)] {
        let (mut object, count) = (Object::new(machine.target()), ways.len());
        let text = object.define(Definition::read_only("text", *b"ab\0")).unwrap();
        let got = object.declare("_GLOBAL_OFFSET_TABLE_", SymbolKind::Data).unwrap();
        let mut functions = Vec::new();
        for (index, (code, fields)) in ways.into_iter().enumerate() {
            let relocate = |function: Definition, (at, kind)| match kind {
                GotBase32 => function.relocation(at, kind, got, -4),
                _ => function.relocation(at, kind, text, 0),
            };
            let function = fields.into_iter().fold(Definition::function(format!("way{index}"), code), relocate);
            functions.push(object.define(function).unwrap());
        }
        object.define(pointers("ways", &functions)).unwrap();
        let body = format!(r#"for (int i = 0; i < {count}; i++) printf("%s", ways[i]());"#);
        let client = format!("extern char *(*ways[])(void); int main(void) {{ {body} }}");
        assert_eq!(prints_at_fixed_address(&machine, object, &client), "ab".repeat(count));
    }
}

#[test]
fn what_is_portable_survives_an_archive() {
    for target in ["windows-x86_64", "windows-aarch64", "darwin-aarch64", "linux-x86_64"] {
        let target: Target = target.parse().unwrap();
        let [mut first, second] = portable(target);
        let page = first.add_absolute("page", 0x1234_5678).unwrap();
        first.define(pointers("page_at", &[page])).unwrap();
        let archive = Link::named("parts", Kind::Static).target(target).object(first).object(second).run().unwrap();
        let link = Link::shared("test").target(target).bytes("parts.a", archive.bytes());
        let linked = link.configure(|settings| settings.keep = vec!["firsts".into(), "seconds".into()]).run().unwrap();
        let count = |text: &[u8]| linked.bytes().windows(text.len()).filter(|it| *it == text).count();
        assert_eq!([&b"kept for good"[..], b"dropped as garbage", b"a greeting"].map(count), [1, 0, 1], "{target}");
        assert_ne!(count(&0x1234_5678_u64.to_le_bytes()), 0, "{target}");
    }
}

#[test]
fn notes_and_unloaded_sections_reach_the_file() {
    let (scratch, mut object) = (Scratch::default(), x86_object());
    object.define(Definition::unloaded(".metadata", *b"about")).unwrap();
    object.define(Definition::note(".note.toy", "Toy", 0x77, [1, 2, 3])).unwrap();
    library(object).run().unwrap().write_to(scratch.path("")).unwrap();
    let tables = scratch.run("readelf -WSln libtest.so | tr -s ' '");
    for wanted in [".metadata PROGBITS 0000000000000000", "Toy 0x00000003", "01 02 03", " NOTE 0x"] {
        assert!(tables.contains(wanted), "{wanted} is not in {tables}");
    }
}

#[test]
fn the_stored_object_links_as_it_does_once_written_again() {
    let object = Object::from_json(include_str!("../stored/0.2.0/linkage.json")).unwrap();
    let again = Object::from_json(object.to_json().unwrap()).unwrap();
    let [first, second] = [object, again].map(|it| library(it).target(Machine::X86_64.target()).run().unwrap());
    assert!(first.bytes() == second.bytes());
    let rows = Interface::bytes("libtest.so", first.bytes()).exports().unwrap().rows;
    assert_eq!(rows.iter().map(|row| &row.name).collect::<Vec<_>>(), ["choose", "chosen", "other", "page", "scratch"]);
}

#[test]
fn what_a_format_cannot_hold_is_named() {
    let data = || Definition::data("item", [0; 8]);
    for (target, definition, part) in [
        ("windows-x86_64", Definition::note("item", "Toy", 1, []), "no notes"),
        ("darwin-x86_64", Definition::unloaded("item", [1]), "loads every section"),
        ("windows-x86_64", returning("item", 1).interposable(), "replace"),
        ("linux-x86_64", data().comdat_by(Selection::Largest), "largest"),
        ("linux-x86_64", data().section(".CRT$XCU"), ".CRT$XCU"),
        ("windows-x86_64", data().section(".init_array"), ".init_array"),
        ("darwin-x86_64", data().section(".mine"), ".mine"),
        ("darwin-x86_64", data().section("__DATA,__thread_vars"), "in use"),
        ("darwin-x86_64", Definition::thread_local("item", [0]).section("mine"), "thread-local"),
    ] {
        let mut object = object_for(target);
        object.define(definition).unwrap();
        assert_unsupported(library(object).run(), &["item", part]);
    }
    for (target, kind) in
        [("linux-x86_64", Reloc::ImageRel32), ("windows-x86_64", Reloc::Rel64), ("darwin-x86_64", Reloc::FromGot64)]
    {
        let mut object = object_for(target);
        let own = object.declare("item", SymbolKind::Data).unwrap();
        object.define(data().relocation(0, kind, own, 0)).unwrap();
        assert_unsupported(library(object).run(), &["item", &kind.to_string()]);
    }
    let mut object = object_for("windows-x86_64");
    add_chosen(&mut object);
    assert_unsupported(library(object).run(), &["chosen", "indirect"]);

    let mut object = x86_object();
    let [to, from] = ["to", "from"].map(|name| object.define(Definition::zeroed(name, 1)).unwrap());
    object.define(data().difference(0, Width::Bits32, to, from, 0)).unwrap();
    assert_unsupported(library(object).run(), &["item", "difference"]);
}

#[test]
fn false_records_are_refused() {
    let mut object = x86_object();
    let text = object.define(Definition::read_only("text", [0; 300])).unwrap();
    let item = |bytes: &[u8]| Definition::read_only("item", bytes);
    for (definition, part) in [
        (item(b"ab").mergeable(Merge::Strings(1)), "end with a zero"),
        (item(b"ab").mergeable(Merge::Constants(0)), "multiple"),
        (item(&[0; 8]).mergeable(Merge::Constants(8)).relocation(0, Reloc::Abs64, text, 0), "relocations"),
        (item(&[0x80]).difference(0, Width::Uleb128, text, text, 0), "past the end"),
        (item(&[0; 8]).difference(2, Width::Bits8, text, text, 0).relocation(0, Reloc::Abs64, text, 0), "overlap"),
        (Definition::common("item", 4).binding(Binding::Local), "common"),
    ] {
        assert_refused(object.define(definition), &["item", part]);
    }
    assert_refused(object.add_alias("beyond", text, 301), &["beyond", "301"]);
    assert_refused(object.add_indirect("chosen", text), &["chosen", "not a function"]);
    let end = object.add_alias("end", text, 300).unwrap();
    object.define(item(&[0]).difference(0, Width::Bits8, end, text, 0)).unwrap();
    assert_refused(library(object).run(), &["item", "300", "does not fit"]);
}
