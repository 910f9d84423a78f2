//! Neutral objects as wasm modules.

use downhaul::ValueType::{ExternRef, F32, F64, FuncRef, I32, I64, V128};
use downhaul::{
    Binding, Definition, Dialect, Encoding, Kind, Library, Link, Location, Merge, Object, Reloc, SymbolId, SymbolKind,
    TlsModel, Type, Variable,
};
use pretty_assertions::assert_eq;
use proptest::prelude::*;

use crate::assert_refused;
use crate::common::{Scratch, repository};
use crate::read_back::seeded;

const END: u8 = 0x0b;
const CALL: u8 = 0x10;
const CALL_INDIRECT: u8 = 0x11;
const LOCAL_GET: u8 = 0x20;
const GLOBAL_GET: u8 = 0x23;
const LOAD: u8 = 0x28;
const STORE: u8 = 0x36;
const CONST: u8 = 0x41;
const ADD: u8 = 0x6a;
const SUBTRACT: u8 = 0x6b;
const DIVIDE: u8 = 0x6d;

/// A body with no locals.
struct Body(Vec<u8>, Vec<(u32, Reloc, SymbolId)>);

impl Body {
    fn new() -> Self {
        Self(vec![0], Vec::new())
    }

    fn plain(mut self, code: &[u8]) -> Self {
        self.0.extend(code);
        self
    }

    fn field(mut self, start: &[u8], kind: Reloc, symbol: SymbolId) -> Self {
        self.1.push(((self.0.len() + start.len()) as u32, kind, symbol));
        self.plain(start).plain(&[0; 5])
    }

    /// Of `parameters` integers, which returns one.
    fn function(self, name: &str, parameters: usize) -> Definition {
        self.untyped(name).signature(&vec![I32; parameters], &[I32])
    }

    fn untyped(self, name: &str) -> Definition {
        let function = Definition::function(name, [&self.0[..], &[END]].concat());
        self.1.into_iter().fold(function, |function, (at, kind, symbol)| function.relocation(at, kind, symbol, 0))
    }
}

fn empty(system: &str) -> Object {
    Object::new(format!("{system}-wasm32").parse().unwrap())
}

fn module(object: Object) -> Link {
    Link::named("test", Kind::Module).object(object)
}

/// `top(x)` calls `share(x)` through a pointer, and that divides by `x`.
fn dividing() -> downhaul::Result<Object> {
    let mut object = empty("freestanding");
    let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
    object.define(Body::new().plain(&[CONST, 1]).function("unused", 0).lines("unused.toy", [(0, 90), (1, 91)]))?;
    let whole = object.define(Definition::data("whole", 100u32.to_le_bytes()).ty(int).export())?;
    let share = Body::new().field(&[CONST, 0, LOAD, 2], Reloc::MemoryOffset, whole).plain(&[LOCAL_GET, 0, DIVIDE]);
    let share = share.function("share", 1).lines("share.toy", [(0, 1), (1, 2), (12, 3), (13, 4)]);
    let share = object.define(share.variable(Variable::parameter("parts", int).at(Location::Local(0))).returns(int))?;
    let pointer = object.define(Definition::read_only("pointer", [0; 4]).relocation(0, Reloc::Abs32, share, 0))?;
    let middle = Body::new().plain(&[LOCAL_GET, 0]).field(&[CONST], Reloc::I32Const, pointer).plain(&[LOAD, 2, 0]);
    let middle = middle.field(&[CALL_INDIRECT], Reloc::Signature, share).plain(&[0]).function("middle", 1);
    let middle = object.define(middle.binding(Binding::Local).lines("top.toy", [(0, 10), (12, 11), (19, 12)]))?;
    let top = Body::new().plain(&[LOCAL_GET, 0]).field(&[CALL], Reloc::Call, middle).function("top", 1);
    object.define(top.lines("top.toy", [(0, 20), (3, 21), (9, 22)]).export())?;
    object.export("again=top".parse()?)?;
    Ok(object)
}

/// Runs a line that may use the helpers of the wasm cases, in a folder with the link's output.
#[track_caller]
fn with_module(link: Link, line: &str) -> String {
    let (scratch, support) = (Scratch::default(), repository().join("tests/acceptance/support"));
    link.run().unwrap().write_to(scratch.path("")).unwrap();
    let support = support.display();
    scratch.run(&format!("PATH='{support}':$PATH LD_WASM=; source lib.bash; source wasm.bash; {line}"))
}

fn in_node(script: &str) -> String {
    format!("in_node <<'END'\n{script}\nEND")
}

#[test]
#[ignore = "needs wasmtime, llvm and jq"]
fn each_frame_of_a_trap_maps_to_its_line() {
    let line = "verified test.wasm; wasm-run call test.wasm again 4; trap_lines test.wasm top 0
        llvm-dwarfdump --name parts test.wasm | grep -o 'DW_OP_WASM.*value'
        llvm-dwarfdump --debug-info --debug-line test.wasm >dwarf.txt; lacks dwarf.txt unused";
    let expected = "25\nshare share.toy:3\nmiddle top.toy:11\ntop top.toy:21\n\
        DW_OP_WASM_location 0x0 0x0, DW_OP_stack_value\n";
    assert_eq!(with_module(module(dividing().unwrap()), line), expected);
}

#[test]
#[ignore = "needs wasm-ld, wasmtime, llvm and jq"]
fn another_linker_takes_the_relocatable_object() {
    let line = "verified test.o; wasm-ld --no-entry test.o -o test.wasm; wasm-run call test.wasm again 4
        trap_lines test.wasm top 0";
    let link = Link::named("test", Kind::Object).object(dividing().unwrap());
    assert_eq!(with_module(link, line), "25\nshare share.toy:3\nmiddle top.toy:11\ntop top.toy:21\n");
}

/// A constructor sets a thread-local from the host, and `sum` adds that to the stack pointer.
fn starting(system: &str) -> downhaul::Result<Object> {
    let mut object = empty(system);
    let seed = object.import(Library::Named("host".into()), "seed", SymbolKind::Function)?;
    object.set_signature(seed, &[], &[I32])?;
    object.define(Definition::thread_local("before", [1; 8]).export())?;
    let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
    let mine = object.define(Definition::zeroed_thread_local("mine", 4).ty(int))?;
    let access = object.tls_access(mine, TlsModel::default())?;
    let setup = Body::new().plain(access.bytes()).field(&[CALL], Reloc::Call, seed).plain(&[STORE, 2, 0]);
    let setup = object.define(setup.untyped("setup").signature(&[], &[]).splice(1, &access).comdat())?;
    object.add_constructor(setup, None)?;
    let accessor = object.add_tls_accessor("address", mine, TlsModel::default())?;
    let stack = object.declare("__stack_pointer", SymbolKind::Data)?;
    let sum = Body::new().field(&[CALL], Reloc::Call, accessor).plain(&[LOAD, 2, 0]);
    object.define(sum.field(&[GLOBAL_GET], Reloc::Global, stack).plain(&[ADD]).function("sum", 0).export())?;
    Ok(object)
}

#[test]
#[ignore = "needs node"]
fn a_modules_constructors_run_once_as_its_system_expects() {
    let load = "let calls = 0; const m = load('test.wasm', {host: {seed: () => ++calls}});";
    let report = "console.log(m.sum(), m.sum(), calls, i32(m.memory, m.before.value).toString(16))";
    for (system, start) in [("freestanding", "eq(calls, 1);"), ("wasi", "eq(calls, 0); m._initialize();")] {
        let printed = with_module(module(starting(system).unwrap()), &in_node(&format!("{load} {start} {report}")));
        assert_eq!(printed, "65537 65537 1 1010101\n");
    }
}

#[test]
#[ignore = "needs wasm-ld and llvm"]
fn a_thread_local_is_located_whichever_linker_takes_it() {
    let location = "verified test.wasm; llvm-dwarfdump --name mine test.wasm | grep -o 'DW_OP.*plus'";
    // `__tls_base` follows the stack pointer, and `mine` follows `before`.
    let expected = "DW_OP_WASM_location 0x3 0x1, DW_OP_addr 0x8, DW_OP_plus\n";
    assert_eq!(with_module(module(starting("freestanding").unwrap()), location), expected);
    let link = Link::named("test", Kind::Object).object(starting("freestanding").unwrap());
    assert_eq!(with_module(link, &format!("wasm-ld --no-entry test.o -o test.wasm; {location}")), expected);
}

/// A global of each type, and `sum`, which adds up a registry through its bounds as position-independent code would.
fn registry() -> downhaul::Result<Object> {
    let mut object = empty("freestanding");
    object.define(Definition::global("wide", I64, (-2i64).to_le_bytes()).export())?;
    object.define(Definition::immutable_global("half", F32, 0.5f32.to_le_bytes()).export())?;
    object.define(Definition::global("third", F64, (1.0f64 / 3.0).to_le_bytes()).comdat().export())?;
    object.define(Definition::global("nothing", ExternRef, []).export())?;
    object.define(Definition::tag("fault", &[I32, F64]).comdat().export())?;
    let entry = object.define(Definition::read_only("entry", 40u32.to_le_bytes()).section("roster"))?;
    object.define(Definition::zeroed("blank", 4).section("roster").binding(Binding::Local))?;
    let ((start, end), (none, none_end)) = (object.section_bounds("roster")?, object.section_bounds("nobody")?);
    let base = object.declare_immutable_global("__memory_base", I32)?;
    let sum = Body::new().field(&[GLOBAL_GET], Reloc::Global, base).field(&[CONST], Reloc::BaseOffset, start);
    let sum = [(end, start), (none_end, none)].into_iter().fold(sum.plain(&[ADD, LOAD, 2, 0]), |sum, (to, from)| {
        sum.field(&[GLOBAL_GET], Reloc::GotLoad, to).field(&[CONST], Reloc::I32Const, from).plain(&[SUBTRACT, ADD])
    });
    let sum = object.define(sum.function("sum", 0).export())?;
    object.add_alias("total", sum, 0)?;
    object.export("total".parse()?)?;
    for name in ["one", "two"] {
        object.define(Definition::read_only(name, *b"text\0").mergeable(Merge::Strings(1)).export())?;
    }
    object.define(Definition::read_only("unreferenced", *b"still here").keep())?;
    object.define(Definition::unloaded("toy.index", [0; 4]).relocation(0, Reloc::Abs32, entry, 0))?;
    Ok(object)
}

#[test]
#[ignore = "needs node and wasm-ld"]
fn globals_and_named_sections_reach_the_module_by_any_linker() {
    let check = in_node(
        "const m = load('test.wasm'), [index] = WebAssembly.Module.customSections(compile('test.wasm'), 'toy.index');
        eq([m.wide.value, m.half.value, m.third.value, m.nothing.value], [-2n, 0.5, 1 / 3, null]);
        assert.throws(() => m.half.value = 1, TypeError);
        eq(new WebAssembly.Exception(m.fault, [1, 2.5]).getArg(m.fault, 1), 2.5);
        ok(Buffer.from(m.memory.buffer).includes('still here'));
        console.log(m.sum(), m.total(), m.one.value == m.two.value, i32(m.memory, new Int32Array(index)[0]))",
    );
    // wasm-ld cannot read a global of this type.
    let mut with_vector = registry().unwrap();
    with_vector.define(Definition::global("lanes", V128, [1; 16]).keep()).unwrap();
    assert_eq!(with_module(module(with_vector), &check), "48 48 true 40\n");
    let link = Link::named("test", Kind::Object).object(registry().unwrap());
    assert_eq!(with_module(link, &format!("wasm-ld --no-entry test.o -o test.wasm; {check}")), "48 48 true 40\n");
}

#[test]
fn only_wasm_has_globals_tags_tables_and_features() {
    let mut object = crate::x86_object();
    assert_refused(object.define(Definition::global("g", I32, [0; 4])), &["g", "global, which only wasm has"]);
    assert_refused(object.declare_tag("t", &[]), &["t", "tag, which only wasm has"]);
    assert_refused(object.declare_table("t", FuncRef, 0, None), &["t", "table, which only wasm has"]);
    assert_refused(object.use_feature("simd128"), &["feature simd128", "only wasm"]);
    let function = object.declare("f", SymbolKind::Function).unwrap();
    assert_refused(object.import_as(function, "host", "g"), &["function f", "only wasm"]);
}

#[test]
fn a_section_that_wasm_cannot_hold_is_not_supported() {
    for (definition, name) in [
        (Definition::unloaded("linking", [2]), "linking"),
        (Body::new().function("f", 0).section("roster"), "roster"),
        (Definition::thread_local("mine", [1]).section("roster"), "roster"),
    ] {
        let mut object = empty("freestanding");
        object.define(definition).and_then(|_| object.section_bounds("roster")).unwrap();
        let error = module(object).run().unwrap_err();
        assert!(error.exit_status() == 2 && error.to_string().contains(name), "{error}");
    }
}

#[test]
fn a_relocation_on_the_wrong_instruction_is_refused() {
    for (opcode, kind, wanted) in [
        (CONST, Reloc::Call, "`call`"),
        (CALL, Reloc::I32Const, "`i32.const`"),
        (LOCAL_GET, Reloc::Global, "`global.get`"),
        (CALL, Reloc::Signature, "indirect call"),
        (CALL, Reloc::Tag, "`throw`"),
        (CONST, Reloc::GotLoad, "`global.get`"),
        (CONST, Reloc::Abs32, "i32_const"),
    ] {
        let mut object = empty("freestanding");
        let other = object.declare("other", SymbolKind::Function).unwrap();
        let refused = object.define(Body::new().field(&[opcode], kind, other).function("f", 0));
        assert_refused(refused, &["function f", "offset 2", wanted]);
    }
}

#[test]
fn json_links_to_the_same_bytes() {
    for object in [dividing().unwrap(), starting("freestanding").unwrap(), registry().unwrap()] {
        let from_json = Link::named("test", Kind::Module).target("freestanding-wasm32".parse().unwrap());
        let from_json = from_json.bytes("test.json", object.to_json().unwrap()).run().unwrap();
        assert_eq!(from_json.bytes(), module(object).run().unwrap().bytes());
    }
}

#[test]
fn what_wasm_cannot_state_is_refused() {
    let linked = |define: fn(&mut Object) -> downhaul::Result<SymbolId>| {
        let mut object = empty("freestanding");
        define(&mut object).and_then(|_| module(object).run())
    };
    assert_refused(linked(|it| it.define(Body::new().untyped("f"))), &["function f", "signature"]);
    assert_refused(linked(|it| it.define(Definition::function("f", [0, 0]).signature(&[], &[]))), &["f", "`end`"]);
    assert_refused(linked(|it| it.import(Library::Named("host".into()), "x", SymbolKind::Data)), &["x", "no data"]);
    let calls_untyped = |object: &mut Object| {
        let callee = object.declare("callee", SymbolKind::Function)?;
        object.define(Body::new().field(&[CALL], Reloc::Call, callee).function("f", 0))
    };
    assert_refused(linked(calls_untyped), &["function f", "offset 2", "signature of callee"]);
    let assumes_table = |object: &mut Object| {
        let callee = object.define(Body::new().function("callee", 0))?;
        object.declare_table("handles", ExternRef, 0, None)?;
        object.define(Body::new().field(&[CALL_INDIRECT], Reloc::Signature, callee).plain(&[0]).function("f", 0))
    };
    assert_refused(linked(assumes_table), &["function f", "__indirect_function_table"]);
    let in_memory = |it: &mut Object| it.define(Definition::zeroed("x", 4)).and_then(|_| it.declare_global("x", I32));
    assert_refused(linked(in_memory), &["x", "defined in memory"]);
    let two_signatures = |object: &mut Object| {
        let declared = object.declare("f", SymbolKind::Function)?;
        object.set_signature(declared, &[F64], &[])?;
        object.define(Body::new().function("f", 0))
    };
    assert_refused(linked(two_signatures), &["function f", "two signatures"]);
    assert_refused(crate::x86_object().define(crate::returning("f", 1).signature(&[], &[])), &["only a wasm function"]);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_damaged_object_links_or_is_refused(starts: bool, changes: [(prop::sample::Index, u8); 2], small: bool) {
        let object = if starts { starting("wasi") } else { dividing() }?;
        let mut bytes = Link::named("test", Kind::Object).object(object).run()?.bytes().to_vec();
        for (at, byte) in &changes[usize::from(small)..] {
            *at.get_mut(&mut bytes) = if small { byte % 8 } else { *byte };
        }
        let link = Link::from_args(Dialect::Wasm, ["--no-entry", "--export-all", "--allow-undefined", "-M"])?;
        if let Err(error) = link.bytes("damaged.o", bytes).run() {
            prop_assert!(!matches!(error, downhaul::Error::Internal { .. }), "{}", error);
        }
    }
}
