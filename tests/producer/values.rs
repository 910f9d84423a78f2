//! Tagged unions, slices, classes, and values that are in pieces or nowhere, as debuggers show them.

use downhaul::{
    Arch, DebugCall, Definition, Encoding, Frame, Language, Location, Member, Object, Operation, Register, Reloc,
};
use downhaul::{Storage, Type, TypeId, Unit, Variable, Variant};

use crate::common::assert_in_order;
use crate::debugging::verified;
use crate::{Machine, Scratch, assert_refused, library, returning, with_client, x86_object};

const HOST: &Machine = &Machine::X86_64;
const RAX: Register = Register::general(Arch::X86_64, 0);
const RSI: Register = Register::general(Arch::X86_64, 6);
const RDI: Register = Register::general(Arch::X86_64, 7);

fn unsigned(object: &mut Object, size: u8) -> TypeId {
    object.add_type(Type::base(format!("u{}", 8 * size), Encoding::Unsigned, size)).unwrap()
}

/// `sum` takes a slice in two registers, and the library has a tagged union and one with a niche.
fn with_unions_and_a_slice(language: Language) -> Scratch {
    let mut object = x86_object();
    object.add_unit(Unit::new("sum.toy").language(language)).unwrap();
    let geo = object.add_type(Type::namespace("geo")).unwrap();
    let [u16, u32] = [2, 4].map(|size| unsigned(&mut object, size));
    let variants = [
        Variant::new("Dot", 0, []),
        Variant::new("Circle", 1, [Member::new("radius", u32, 4)]),
        Variant::new("Box", 2, [Member::new("wide", u16, 2), Member::new("high", u16, 4)]),
    ];
    let shape = object.add_type(Type::tagged_union("Shape", 8, Member::new("", u16, 0), variants)).unwrap();
    let fields = [Member::new("count", u32, 0), Member::new("id", u32, 4)];
    let variants = [Variant::new("None", 0, []), Variant::new("Some", None, fields)];
    let option = object.add_type(Type::tagged_union("Maybe", 8, Member::new("", u32, 4), variants)).unwrap();
    let slice = object.add_type(Type::slice("&[u32]", u32)).unwrap();
    for (name, ty, words) in [("round", shape, [1, 5]), ("some", option, [6, 77]), ("none", option, [6, 0])] {
        let bytes = words.map(u32::to_le_bytes).concat();
        object.define(Definition::data(format!("{name}_one"), bytes).ty(ty).within(geo).export()).unwrap();
    }
    let halves = Storage::pieces([(0..8, Location::Register(RDI)), (8..16, Location::Register(RSI))]);
    let mixed = Storage::pieces([(0..2, Location::Constant(1)), (4..8, Location::Register(RSI))]);
    let sum = returning("sum", 0)
        .lines("sum.toy", [(0, 1)])
        .variable(Variable::parameter("items", slice).stored(halves))
        .variable(Variable::local("made", shape).stored_during(0..5, mixed));
    object.define(sum.returns(u32).within(geo).export()).unwrap();
    verified(object, "int sum(int *, long); int main(void) { return sum((int[]){10, 20, 30}, 3); }")
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn a_tagged_union_a_slice_and_pieces_print_as_rust() {
    let scratch = with_unions_and_a_slice(Language::Rust);
    let prints = ["round_one", "some_one", "none_one", "items", "items[1]"].map(|it| format!("print {it}"));
    let commands: Vec<_> = ["break sum.toy:1", "continue"].into_iter().chain(prints.iter().map(|it| &**it)).collect();
    let expected = [
        "= Shape::Circle{radius: 5}",
        "= Maybe::Some{count: 6, id: 77}",
        "= Maybe::None\n",
        "= &[u32] [10, 20, 30]",
        "= 20\n",
    ];
    assert_in_order(&HOST.gdb(&scratch, &commands), &expected);
    let answers = scratch.lldb(&["b sum", "run", "target variable round_one", "v items items.data_ptr[1] made"]);
    assert_in_order(&answers, &["$discr$ = 1", "radius = 5", "length = 3", "data_ptr[1] = 20", "radius = 3"]);
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn a_tagged_union_a_slice_and_pieces_print_in_every_other_language() {
    for language in [Language::C, Language::Cpp, Language::Fortran] {
        let scratch = with_unions_and_a_slice(language);
        let commands = ["break sum.toy:1", "continue", "print round_one", "print none_one.tag", "print some_one.Some"];
        let answers =
            HOST.gdb(&scratch, &[&commands[..], &["print *items.data_ptr@items.length", "print made"]].concat());
        let circle = "Circle, Circle = {radius = ";
        assert_in_order(&answers, &[circle, "5}", "None\n", "{count = 6, id = 77}", "{10, 20, 30}", circle, "3}"]);
        let answers =
            scratch.lldb(&["b sum", "run", "target variable round_one none_one", "v items items.data_ptr[1] made"]);
        let expected =
            ["tag = Circle", "radius = 5", "tag = None", "length = 3", "[1] = 20", "tag = Circle", "radius = 3"];
        assert_in_order(&answers, &expected);
    }
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn values_that_are_nowhere_are_computed() {
    let mut object = x86_object();
    let int = object.add_type(Type::base("int", Encoding::Signed, 4)).unwrap();
    let [pointer, row] = [Type::pointer(int), Type::variable_array(int, 1)].map(|ty| object.add_type(ty).unwrap());
    object.define(Definition::data("table", [2, 5, 6].map(i32::to_le_bytes).concat()).export()).unwrap();
    object.define(Definition::thread_local("depth", 9i32.to_le_bytes()).export()).unwrap();
    let local = |name, storage| Variable::local(name, int).stored(storage);
    let doubled = [Operation::Register(RAX), Operation::Constant(2), Operation::Multiply];
    // Over 127 bytes, with a reference to a type in each step.
    let widened = (0..30).map(|_| Operation::Convert(Encoding::Signed, 8));
    let widened = [Operation::Constant(-3)].into_iter().chain(widened).chain([Operation::Convert(Encoding::Signed, 4)]);
    let half = Operation::TypedConstant(Encoding::Float, 6.5f64.to_le_bytes().into());
    // lea eax, [rdi + 1]; xor edi, edi; ret
    let inner = Definition::function("inner", [0x8d, 0x47, 0x01, 0x31, 0xff, 0xc3])
        .lines("a.toy", [(0, 1), (5, 2)])
        .frame(Frame::new())
        .variable(
            Variable::parameter("x", int).during(0..5, Location::Register(RDI)).during(5..6, Location::EntryValue(RDI)),
        )
        .variable(local("twice", Storage::computed(doubled)))
        .variable(local("second", Storage::symbol("table", 4)))
        .variable(local("own", Storage::symbol("depth", 0)))
        .variable(Variable::local("long", int).stored_during(0..6, Storage::computed(widened)))
        .variable(local("whole", Storage::computed([half, Operation::Convert(Encoding::Signed, 4)])))
        // DW_OP_lit7; DW_OP_stack_value
        .variable(local("raw", Storage::dwarf([0x37, 0x9f])))
        .variable(local("count", Storage::symbol("table", 0)).id(1))
        .variable(local("known", Storage::bytes(3i32.to_le_bytes())))
        .variable(local("unpassed", Storage::computed([Operation::OmittedArgument(1)])))
        .variable(Variable::local("at", pointer).stored(Storage::pointer_to(1, 0)))
        .variable(Variable::local("row", row).stored(Storage::symbol("table", 0)));
    let inner = object.define(inner.returns(int)).unwrap();
    let call = DebugCall::direct(6..11, "inner").argument(Location::Register(RDI), [Operation::Constant(20)]);
    // push rbx; mov edi, 20; call inner; pop rbx; ret
    let outer = Definition::function("outer", [0x53, 0xbf, 20, 0, 0, 0, 0xe8, 0, 0, 0, 0, 0x5b, 0xc3])
        .relocation(7, Reloc::Call, inner, 0)
        .lines("a.toy", [(0, 5)])
        .frame(Frame::new().push(1, Register::RBX))
        .debug_call(call.omitted_argument(1, [Operation::Constant(8)]));
    object.define(outer.export()).unwrap();
    // LLVM's verifier does not know GNU's operation for an omitted argument.
    let scratch = with_client(HOST, library(object), "int outer(void); int main(void) { return outer(); }");

    let expected =
        ["=20) at ", "twice = 42", "second = 5", "own = 9", "long = -3", "raw = 7", "count = 2", "known = 3"];
    let answers = HOST.gdb(&scratch, &["break a.toy:2", "continue", "info locals", "print *at", "print whole"]);
    assert_in_order(&answers, &[&expected[..], &["unpassed = 8", "row = {2, 5}", "= 2\n", "= 6\n"]].concat());
    let answers = scratch.lldb(&["b a.toy:2", "run", "v twice second own long raw count known row"]);
    assert_in_order(&answers, &[&expected[..], &["[1] = 5"]].concat());
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn a_class_in_a_namespace_has_its_base_and_its_method() {
    let mut object = x86_object();
    let unit = object.add_unit(Unit::new("box.cc").language(Language::Cpp)).unwrap();
    let mut add = |ty| object.add_type(ty).unwrap();
    let (int, geo) = (add(Type::base("int", Encoding::Signed, 4)), add(Type::namespace("geo")));
    let (base, class) =
        (add(Type::structure("Base", 4, [Member::new("id", int, 0)]).within(geo)), add(Type::opaque("Box<int>")));
    let (this, lanes, reference) = (add(Type::pointer(class)), add(Type::vector(int, 4)), add(Type::reference(int)));
    let (method, symbol) = (add(Type::function(int, [this])), "_ZN3geo3BoxIiE4sizeEv");
    let members = [
        Member::base(base, 0),
        Member::new("lanes", lanes, 16).private(),
        Member::method("size", method).linkage_name(symbol),
        Member::constant("sides", int, 6),
    ];
    object.complete_type(class, Type::class("Box<int>", 32, members).within(geo).generic("T", int)).unwrap();
    object.add_global(unit, Variable::global("limit", int).within(geo).at(Location::Constant(99))).unwrap();
    let size = returning(symbol, 0)
        .source_name("size")
        .linkage_name(symbol)
        .member(class, 2)
        .lines("box.cc", [(0, 3)])
        .variable(Variable::parameter("this", this).artificial().at(Location::Register(RDI)))
        .variable(Variable::local("first", reference).at(Location::Register(RDI)));
    object.define(size.returns(int).export()).unwrap();
    let client =
        format!("int {symbol}(int *); int main(void) {{ return {symbol}((int[]){{7, 0, 0, 0, 1, 2, 3, 4}}); }}");
    let scratch = verified(object, &client);

    let commands = [
        "tbreak -source box.cc -function geo::Box<int>::size",
        "continue",
        "print *this",
        "print id",
        "print first",
        "print geo::limit",
        "ptype *this",
    ];
    let value = "{<geo::Base> = {id = 7}, lanes = {1, 2, 3, 4}, static sides = 6}";
    let expected = [
        "geo::Box<int>::size (this=",
        value,
        "= 7\n",
        "(int &) @0x",
        "= 99",
        "[with T = int] : public geo::Base",
        "T size(void);",
    ];
    assert_in_order(&HOST.gdb(&scratch, &commands), &expected);
    let answers = scratch.lldb(&["b geo::Box<int>::size", "run", "v *this", "target variable geo::limit"]);
    assert_in_order(&answers, &["(geo::Box<int>) *this", "id = 7", "lanes = (1, 2, 3, 4)", "limit = 99"]);
}

#[test]
#[ignore = "needs gdb, lldb and llvm"]
fn a_cold_part_has_its_functions_name_and_variables() {
    let mut object = x86_object();
    let u32 = unsigned(&mut object, 4);
    let cold = object.define(returning("hot.cold", 0).lines("a.toy", [(0, 9)])).unwrap();
    let hot = Definition::function("hot", [0xe9, 0, 0, 0, 0])
        .relocation(1, Reloc::Call, cold, 0)
        .lines("a.toy", [(0, 1)])
        .frame(Frame::new())
        .part("hot.cold")
        .label("rare", 5)
        .variable(Variable::parameter("x", u32).during(0..10, Location::Register(RDI)));
    object.define(hot.export()).unwrap();
    let scratch = verified(object, "int hot(int); int main(void) { return hot(4); }");
    assert_in_order(&HOST.gdb(&scratch, &["break hot:rare", "continue"]), &["hot (x=4) at ", "a.toy:9"]);
    assert_in_order(&scratch.lldb(&["b a.toy:9", "run"]), &["hot(x=4) at a.toy:9"]);
}

#[test]
fn a_location_that_cannot_be_true_is_refused() {
    let mut object = x86_object();
    let u32 = unsigned(&mut object, 4);
    let with = |storage| returning("f", 0).variable(Variable::local("x", u32).stored(storage));
    let rax = Location::Register(RAX);
    for (storage, problem) in [
        (Storage::pieces([(2..4, rax), (0..2, rax)]), "not after the one before"),
        (Storage::pieces([(2..6, rax)]), "runs past its 4 bytes"),
        (Storage::pieces([(0..4, Storage::pieces([(0..4, rax)]))]), "a piece is in pieces"),
        (Storage::computed([Operation::Constant(1), Operation::Add]), "operation 1 needs 2 values"),
        (Storage::computed([Operation::Constant(1), Operation::Drop]), "leave no value"),
        (Storage::addressed([Operation::StackPointer, Operation::Load(9)]), "1 to 8 bytes"),
        (Storage::bytes([1, 2]), "4 bytes, and 2 are given"),
        (Storage::pointer_to(3, 0), "has the id 3"),
        (Storage::dwarf([0x03, 0, 0, 0, 0, 0, 0, 0, 0]), "holds an address"),
        (Storage::dwarf([0x10]), "damaged"),
        (Location::Operand(0).into(), "only wasm"),
    ] {
        assert_refused(object.define(with(storage)), &["function f", "variable x", problem]);
    }
    assert_refused(
        object.define(returning("f", 0).debug_call(DebugCall::direct(2..7, "g"))),
        &["calls[0]", "not within the code"],
    );
    assert_refused(object.define(returning("f", 0).part("g")), &["its part g", "define that first"]);
    object.define(with(Storage::symbol("absent", 0)).export()).unwrap();
    assert_refused(library(object).run(), &["function f", "variable x", "does not define absent"]);
}

#[test]
fn a_type_that_cannot_be_true_is_refused() {
    let mut object = x86_object();
    let u8 = unsigned(&mut object, 1);
    let [space, record] = [Type::namespace("n"), Type::structure("S", 0, [])].map(|ty| object.add_type(ty).unwrap());
    let tagged = |values: [Option<i64>; 2]| {
        Type::tagged_union("T", 1, Member::new("", u8, 0), values.map(|value| Variant::new("V", value, [])))
    };
    for (ty, problem) in [
        (tagged([Some(255), Some(-1)]), "value of an earlier one"),
        (tagged([None, None]), "has none"),
        (tagged([Some(256), None]), "256 does not fit"),
        (Type::tagged_union("T", 1, None, [Variant::new("V", 1, [])]), "has no tag"),
        (Type::tagged_union("T", 1, Member::new("", record, 0), []), "neither an integer nor an enum"),
        (Type::tagged_union("T", 1, None, [Variant::new("V", None, [Member::new("a", u8, 1)])]), "past the end"),
        (Type::pointer(space), "namespace"),
        (Type::opaque("O").within(u8), "cannot hold it"),
        (Type::structure("S", 0, [Member::method("m", u8)]), "not a method's"),
        (Type::pointer(u8).generic("T", u8), "only a struct or a union"),
    ] {
        assert_refused(object.add_type(ty), &[problem]);
    }
    assert_refused(object.define(returning("f", 0).member(record, 0)), &["function f", "no member 0"]);
    let inner = object.add_type(Type::opaque("Inner")).unwrap();
    object.complete_type(inner, Type::structure("Inner", 0, []).within(inner)).unwrap();
    assert_refused(library(object).run(), &["Inner", "within itself"]);
}
