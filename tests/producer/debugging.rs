//! Types, scopes, units and sources, as debuggers show them.

use downhaul::{
    Arch, Definition, Encoding, Frame, Language, Location, Member, Object, Register, Scope, Type, Unit, Variable,
};

use crate::common::assert_in_order;
use crate::{Machine, Scratch, library, returning, with_client, x86_object};

const HOST: &Machine = &Machine::X86_64;

#[track_caller]
pub fn verified(object: Object, client: &str) -> Scratch {
    let scratch = with_client(HOST, library(object), client);
    let report =
        scratch.run("llvm-dwarfdump --verify libtest.so 2>&1; readelf --debug-dump libtest.so 2>&1 >/dev/null");
    // As with gcc, a unit's own file is listed as both 0 and 1, for the sake of binutils.
    let mut warnings = report.lines().filter(|line| line.to_lowercase().contains("warning"));
    assert!(warnings.all(|line| line.ends_with("file_names[1] is a duplicate of file_names[0]")), "{report}");
    scratch
}

/// `outer(x)` is `square(x + 1) + 2`, with `square` inlined.
fn with_inlined_call() -> Scratch {
    let mut object = x86_object();
    let int = object.add_type(Type::base("int", Encoding::Signed, 4)).unwrap();
    let [rax, rdi] = [0, 7].map(|number| Location::Register(Register::general(Arch::X86_64, number)));
    // lea eax, [rdi + 1]; nop; imul eax, eax; add eax, 2; ret
    let code = [0x8d, 0x47, 0x01, 0x90, 0x0f, 0xaf, 0xc0, 0x83, 0xc0, 0x02, 0xc3];
    let block = Scope::block(Some(4..7)).variable(Variable::local("power", int).at(Location::Constant(2)));
    let square = Scope::inlined("square", ("math.toy", 30), ("outer.toy", 6, 12), Some(3..7));
    let outer = Definition::function("outer", code)
        .lines("outer.toy", [(0, 5), (7, 7)])
        .lines("math.toy", [(3, 31), (4, 32)])
        .frame(Frame::new())
        .variable(Variable::parameter("x", int).at(rdi))
        .variable(Variable::local("sum", int).during(7..11, rax))
        .scope(square.variable(Variable::parameter("side", int).at(rax)).scope(block));
    object.define(outer.returns(int).export()).unwrap();
    verified(object, "int outer(int); int main(void) { return outer(8); }")
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn an_inlined_call_is_a_frame() {
    let scratch = with_inlined_call();
    let answers = HOST.gdb(
        &scratch,
        &["break math.toy:32", "continue", "backtrace", "info locals", "up", "print sum", "stepi", "print sum"],
    );
    let expected = [
        "#0  square (side=9) at ",
        "math.toy:32\n#1  outer (x=8) at ",
        "outer.toy:6\n#2 ",
        " main ",
        "power = 2",
        "<optimized out>",
        "= 81",
    ];
    assert_in_order(&answers, &expected);
    let answers = scratch.lldb(&["breakpoint set -f math.toy -l 32", "run", "bt"]);
    assert_in_order(
        &answers,
        &["(lldb) bt", "square(side=9) at math.toy:32", "outer(x=8) at outer.toy:6:12", "main`main"],
    );
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn each_kind_of_type_prints() {
    let mut object = x86_object();
    let node = object.add_type(Type::opaque("Node")).unwrap();
    let mut add = |ty| object.add_type(ty).unwrap();
    let (int, byte) =
        (add(Type::base("int", Encoding::Signed, 4)), add(Type::base("unsigned char", Encoding::UnsignedChar, 1)));
    let (float, pair) = (add(Type::base("float", Encoding::Float, 4)), add(Type::array(int, 2)));
    let colour = add(Type::enumeration("Colour", byte, [("RED", 1), ("ANY", -1)]));
    let either = add(Type::union("", 4, [Member::new("bits", int, 0), Member::new("real", float, 0)]));
    let (fixed, function) = (add(Type::constant(node)), add(Type::variadic_function(None, [int])));
    let (next, pointer) = (add(Type::pointer(fixed)), add(Type::pointer(function)));
    let callback = add(Type::typedef("Callback", pointer));
    let members = [
        Member::new("next", next, 0),
        Member::new("call", callback, 8),
        Member::new("pair", pair, 16),
        Member::new("either", either, 24),
        Member::new("low", int, 28).bit_field(0, 3),
        Member::new("high", int, 28).bit_field(3, 5),
        Member::new("colour", colour, 29),
    ];
    object.complete_type(node, Type::structure("Node", 32, members)).unwrap();
    let bytes = [&[0; 16][..], &[1, 0, 0, 0, 2, 0, 0, 0], &1.5f32.to_le_bytes(), &[9 << 3 | 0b110, 255, 0, 0]].concat();
    object.define(Definition::data("head", bytes).ty(node).export()).unwrap();
    object
        .define(returning("log_it", 0).returns(None).variable(Variable::parameter("", int)).variadic().export())
        .unwrap();
    let scratch = verified(object, "void log_it(int, ...); int main(void) { log_it(1); }");

    let answers = HOST.gdb(&scratch, &["print head", "whatis head.next", "ptype Callback", "ptype log_it"]);
    let value = "{next = 0x0, call = 0x0, pair = {1, 2}, either = {bits = 1069547520, real = 1.5}, low = -2, high = 9, colour = ANY}";
    assert_in_order(&answers, &[value, "const struct Node *", "void (*)(int, ...)", "void (int, ...)"]);
    let answers = scratch.lldb(&["breakpoint set -n main", "run", "target variable head"]);
    assert_in_order(&answers, &["(Node) head", "[1] = 2", "real = 1.5", "low = -2", "high = 9", "colour = ANY"]);
}

#[test]
#[ignore = "needs gdb and llvm"]
fn units_have_their_own_language_files_and_types() {
    let mut object = x86_object();
    let int = object.add_type(Type::base("int", Encoding::Signed, 4)).unwrap();
    object.add_unit(Unit::new("first.c").directory("/src")).unwrap();
    let second = object.add_unit(Unit::new("second.cc").directory("/other").language(Language::Cpp)).unwrap();
    object.add_unit(Unit::new("empty.c")).unwrap();
    object.define(returning("plain", 1).lines("first.c", [(0, 3)]).export()).unwrap();
    let mangled = returning("_Z6answerv", 42).source_name("answer").returns(int).unit(second);
    object.define(mangled.lines("second.cc", [(0, 8)]).export()).unwrap();
    let scratch = verified(object, "int _Z6answerv(void); int main(void) { return _Z6answerv(); }");
    let answers = HOST.gdb(&scratch, &["break second.cc:answer", "continue", "show language", "finish"]);
    assert_in_order(&answers, &["answer () at ", "second.cc:8", "currently c++", "= 42"]);
    let places = scratch.run("addr2line -fe libtest.so $(nm -D libtest.so | awk '$2 == \"T\" { print $1 }')");
    assert_in_order(&places, &["_Z6answerv\n/other/second.cc:8\nplain\n/src/first.c:3"]);
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn lines_alone_give_breakpoints_and_embedded_text_is_shown() {
    let mut object = x86_object();
    object.embed_source("<repl>", "fn seven() {\n  return 3 + 4\n}\n").unwrap();
    object.define(returning("seven", 7).lines("<repl>", [(0, 1), (5, 2)]).export()).unwrap();
    let scratch = with_client(HOST, library(object), "int seven(void); int main(void) { return seven(); }");
    scratch.run("llvm-dwarfdump --verify libtest.so");
    assert_in_order(
        &scratch.lldb(&["breakpoint set -f <repl> -l 2", "run", "source list -n seven"]),
        &["seven at <repl>:2", "return 3 + 4"],
    );
    let place = scratch.run("addr2line -fe libtest.so $(nm -D libtest.so | awk '$3 == \"seven\" { print $1 }')");
    assert_in_order(&place, &["seven\n", "<repl>:1"]);
    assert_in_order(&HOST.gdb(&scratch, &["break '<repl>':2", "continue"]), &["seven () at ", "<repl>:2"]);
}

#[test]
#[ignore = "needs llvm"]
fn the_records_of_collected_functions_point_at_no_live_code() {
    let mut object = x86_object();
    let long = Definition::function("dropped", [0x90; 0x4000]).lines("a.toy", [(0, 1), (0x800, 2)]);
    object.define(long.scope(Scope::block([0x10..0x20, 0x100..0x3000]))).unwrap();
    object.define(returning("kept", 1).lines("a.toy", [(0, 9)]).export()).unwrap();
    let scratch = with_client(HOST, library(object), "int main(void) {}");
    let place = scratch.run("llvm-symbolizer -se libtest.so 0x$(nm -D libtest.so | awk '$3 == \"kept\" { print $1 }')");
    assert_in_order(&place, &["kept\na.toy:9"]);
}
