//! A producer's mistakes are errors that name the place.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use downhaul::{
    Arch, Binding, Definition, Diagnostic, DiagnosticKind, Encoding, Error, Frame, Kind, Library, Link, Location,
    Member, Object, Register, Reloc, Scope, SymbolKind, TlsModel, Type, Variable,
};
use proptest::prelude::*;
use serde_json::Value;

use crate::read_back::{any_object, seeded};
use crate::{Machine, assert_refused, calling, library, returning, words, x86_object};

#[test]
fn a_diagnostic_has_a_kind_a_place_and_a_way_out() {
    let assert_parts = |found: &Diagnostic, kind, place, way_out| {
        assert_eq!((found.kind, found.place.as_deref(), found.way_out.as_deref()), (kind, place, Some(way_out)));
        assert!(!found.problem.contains(way_out), "{found}");
    };
    let mut object = x86_object();
    let absent = object.declare("absent", SymbolKind::Function).unwrap();
    object.define(calling("main").relocation(2, Reloc::Call, absent, 0)).unwrap();
    let twice = object.define(calling("main")).unwrap_err();
    assert_parts(&twice.diagnostic(), DiagnosticKind::Record, Some("function main"), "rename one");

    let undefined = Link::executable("test").object(object.clone()).run().unwrap_err();
    let way_out = "Add the object or library that defines it to the link.";
    assert_parts(&undefined.diagnostic(), DiagnosticKind::Undefined, None, way_out);

    let archive = Link::named("test", Kind::Static).object(object.clone());
    let archive = archive.configure(|it| it.entry = Some("main".into())).run().unwrap();
    assert_parts(archive.warnings()[0].diagnostic(), DiagnosticKind::NoEffect, None, "give it to the final link");

    object.define(returning("absent", 0)).unwrap();
    let carried =
        library(object).configure(|it| (it.carrier, it.max_bytes) = (Some("test.json".into()), Some(u64::MAX)));
    let limit = carried.run().unwrap_err().diagnostic();
    assert!(limit.kind == DiagnosticKind::Limit && limit.way_out.is_some(), "{limit:?}");
}

#[test]
fn an_offset_past_the_end_names_the_function() {
    let mut object = x86_object();
    let other = object.declare("other", SymbolKind::Function).unwrap();
    let int = object.add_type(Type::base("int", Encoding::Signed, 4)).unwrap();
    let variable = object.declare("variable", SymbolKind::ThreadLocal).unwrap();
    let access = object.tls_access(variable, TlsModel::InitialExec).unwrap();
    for wrong in [
        calling("f").relocation(5, Reloc::Call, other, 0),
        calling("f").relocation(u32::MAX, Reloc::Call, other, 0),
        calling("f").lines("a.toy", [(0, 1), (8, 2)]),
        calling("f").frame(Frame::new().push(9, Register::RBX)),
        calling("f").scope(Scope::block([0..1, 4..9])),
        calling("f").variable(Variable::local("x", int).during(2..9, Location::Constant(1))),
        calling("f").splice(0, &access),
    ] {
        let error = object.define(wrong).unwrap_err();
        assert!(matches!(&error, Error::Record { place, .. } if place == "function f"), "{error}");
    }
    object.define(calling("f")).expect("a refused definition should leave no trace");
}

#[test]
fn an_id_of_another_object_is_refused() {
    let (mut object, mut other) = (x86_object(), x86_object());
    let [(_, _), (symbol, ty)] = [&mut object, &mut other]
        .map(|each| (each.declare("g", SymbolKind::Function).unwrap(), each.add_type(Type::pointer(None)).unwrap()));
    assert_refused(
        object.define(calling("f").relocation(2, Reloc::Call, symbol, 0)),
        &["function f", "another object"],
    );
    assert_refused(object.define(calling("f").returns(ty)), &["function f", "another object"]);
    assert_refused(object.add_type(Type::pointer(ty)), &["another object"]);
    assert_refused(object.add_constructor(symbol, None), &["constructor", "another object"]);
}

#[test]
fn a_frame_must_balance() {
    let pushed = || Frame::new().push(1, Register::RBX);
    for (frame, problem) in [
        (pushed().epilogue(6..8), "leaves 8 bytes"),
        (pushed().epilogue(6..8).shrink(7, 8), "leaves a register saved"),
        (pushed().epilogue(6..8).pop(7, Register::RBP), "rbp, which is not saved"),
        (pushed().epilogue(5..8).pop(6, Register::RBX).shrink(7, 8), "more stack than it took"),
        (pushed().set_frame(4, Register::RBP, 0), "overwrites rbp"),
        (Frame::new().push(1, Register::X29), "no register x29"),
        (Frame::new().push(1, Register::general(Arch::X86_64, 200)), "no register"),
        (Frame::new().sign_return(4), "aarch64"),
    ] {
        assert_refused(x86_object().define(calling("f").frame(frame)), &["function f", problem]);
    }
}

#[test]
fn names_and_kinds_must_agree() {
    let mut object = x86_object();
    let variable = object.define(Definition::zeroed_thread_local("t", 4)).unwrap();
    object.define(returning("f", 1)).unwrap();
    assert_refused(object.define(returning("f", 2)), &["function f", "twice"]);
    assert_refused(object.declare("f", SymbolKind::Data), &["function f", "variable"]);
    assert_refused(object.import(Library::C, "f", SymbolKind::Function), &["function f", "imported and defined"]);
    assert_refused(object.define(returning("a\0b", 1)), &["NUL"]);
    assert_refused(object.define(calling("g").relocation(2, Reloc::Pc32, variable, 0)), &["function g", "tls_access"]);
    assert_refused(object.define(returning("own", 1).binding(Binding::Local).export()), &["function own", "local"]);
    let own = object.define(returning("own", 1).export()).unwrap();
    object.set_binding(own, Binding::Local).unwrap();
    assert_refused(library(object).run(), &["export own", "local"]);
}

#[test]
fn a_refused_import_leaves_no_symbol() {
    let mut object = x86_object();
    assert_refused(object.import(Library::Named(String::new()), "f", SymbolKind::Function), &["function f", "empty"]);
    assert_eq!(object.to_json().unwrap(), x86_object().to_json().unwrap());
}

#[test]
fn ids_hash_alike_in_every_object() {
    let hash = |mut object: Object| {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(object.declare("f", SymbolKind::Function).unwrap())
    };
    assert_eq!(hash(x86_object()), hash(x86_object()));
}

#[test]
fn errors_give_the_same_names_on_every_format() {
    for target in ["linux-x86_64", "darwin-x86_64", "windows-x86_64"] {
        let mut object = Object::new(target.parse().unwrap());
        let absent = object.declare("_absent", SymbolKind::Function).unwrap();
        object.hide(absent).unwrap();
        object.define(calling("f").relocation(2, Reloc::Call, absent, 0).export()).unwrap();
        let link = Link::shared("demo").object(object.clone());
        assert!(matches!(link.run(), Err(Error::Undefined { symbols, .. }) if symbols == ["_absent"]), "{target}");
        let twice = link.object(object).run();
        assert!(matches!(twice, Err(Error::Duplicate { symbols, .. }) if symbols == ["f"]), "{target}");
    }
}

#[test]
fn a_type_cannot_hold_itself() {
    let mut object = x86_object();
    let node = object.add_type(Type::opaque("Node")).unwrap();
    let holding = |name, inner| Type::structure(name, 8, [Member::new("next", inner, 0)]);
    assert_refused(object.complete_type(node, holding("Node", node)), &["Node", "holds itself"]);
    let outer = object.add_type(holding("Outer", node)).unwrap();
    object.complete_type(node, holding("Node", outer)).unwrap();
    assert_refused(library(object).run(), &["Node", "holds itself"]);
}

#[test]
fn a_direct_reference_to_exported_data_names_got_load() {
    let reader = |exported: bool| {
        let (mut object, data) = (x86_object(), Definition::data("bias", [1, 0, 0, 0]));
        let bias = object.define(if exported { data.export() } else { data }).unwrap();
        let code = Definition::function("read_bias", [0x8b, 0x05, 0, 0, 0, 0, 0xc3]);
        object.define(code.relocation(2, Reloc::Pc32, bias, 0).export()).unwrap();
        object
    };
    let parts = ["read_bias", "bias", "got_load"];
    assert_refused(library(reader(true)).run(), &parts);
    assert_refused(library(reader(false)).export("other=bias".parse().unwrap()).run(), &parts);
    library(reader(false)).run().unwrap();
    // Nothing takes the place of an executable's own data.
    Link::executable("test")
        .object(reader(true))
        .configure(|settings| settings.entry = Some("read_bias".into()))
        .run()
        .unwrap();
}

#[test]
fn a_direct_reference_to_imported_data_names_got_load() {
    let mut object = x86_object();
    let environ = object.import(Library::C, "environ", SymbolKind::Data).unwrap();
    let code = Definition::function("first", [0x48, 0x8b, 0x05, 0, 0, 0, 0, 0xc3]);
    object.define(code.relocation(3, Reloc::Pc32, environ, 0).export()).unwrap();
    assert_refused(library(object.clone()).run(), &["first", "environ", "got_load"]);
    // An executable would need a copy of it, of a size that nobody has told.
    let executable = Link::executable("test").target("linux-x86_64-gnu".parse().unwrap()).object(object);
    let executable = executable.configure(|settings| settings.entry = Some("first".into()));
    assert_refused(executable.run(), &["first", "environ", "got_load"]);
}

#[test]
fn a_static_executable_says_why_an_import_is_missing() {
    let mut object = x86_object();
    let exit = object.import_version(Library::C, "exit", "GLIBC_2.2.5", SymbolKind::Function).unwrap();
    object.define(calling("_start").relocation(2, Reloc::Call, exit, 0)).unwrap();
    assert_refused(Link::executable("test").object(object).run(), &["_start", "exit", "libc.so.6", "--env gnu"]);
}

#[test]
fn a_relocation_on_another_instruction_is_refused() {
    // b.eq; adr x0; ldur x0, [x0]; jal ra, and a nop; lui a0
    for (machine, code, kind, wanted) in [
        (Machine::AARCH64, &[0x5400_0000][..], Reloc::Call, "`bl` or `b`"),
        (Machine::AARCH64, &[0x1000_0000], Reloc::Page, "`adrp`"),
        (Machine::AARCH64, &[0xf840_0000], Reloc::PageOffsetMemory, "unsigned offset"),
        (Machine::RISCV64, &[0xef, 0x13], Reloc::Call, "`auipc` and `jalr`"),
        (Machine::RISCV64, &[0x537], Reloc::GotPage, "`auipc`"),
    ] {
        let mut object = Object::new(machine.target());
        let other = object.declare("other", SymbolKind::Function).unwrap();
        let wrong = Definition::function("f", words(code)).relocation(0, kind, other, 0);
        assert_refused(object.define(wrong), &["function f", wanted]);
    }
}

#[test]
fn half_of_a_riscv_pair_is_refused() {
    let mut object = Object::new(Machine::RISCV64.target());
    let data = object.define(Definition::zeroed("data", 8)).unwrap();
    object
        .define(Definition::function("f", words(&[0x0005_0513])).relocation(0, Reloc::PageOffsetAdd, data, 0))
        .unwrap();
    assert_refused(Link::named("f", Kind::Object).object(object).run(), &["function f", "follows no page"]);
}

/// Replaces the `nth` number of a document, counting down.
fn replace_number(value: &mut Value, nth: &mut isize, new: i64) {
    match value {
        Value::Number(number) => {
            if *nth == 0 {
                *number = new.into();
            }
            *nth -= 1;
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_number(item, nth, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace_number(field, nth, new)),
        _ => {}
    }
}

#[test]
fn a_record_is_checked_against_a_type_that_is_completed_later() {
    let mut object = x86_object();
    let opaque = object.add_type(Type::opaque("Pair")).unwrap();
    let pair = object.add_type(Type::typedef("pair", opaque)).unwrap();
    object.define(Definition::zeroed("early", 8).ty(pair)).unwrap();
    object.complete_type(opaque, Type::structure("Pair", 16, [])).unwrap();
    assert_refused(object.define(Definition::zeroed("late", 8).ty(pair)), &["variable late", "16 bytes"]);
    assert_refused(library(object).run(), &["variable early", "16 bytes"]);
}

/// Pieces of code: jumps, calls, returns and moves of the stack pointer, or any bytes. The first is a prologue.
fn any_code(usual: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let known = prop::sample::select(usual).prop_map(|text| hex::decode(text).unwrap());
    let pieces = prop::collection::vec(prop_oneof![3 => known, 1 => any::<[u8; 4]>().prop_map(Vec::from)], 1..24);
    pieces.prop_map(|pieces| [hex::decode(usual[0]).unwrap(), pieces.concat()].concat())
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn any_code_is_followed_or_refused_by_name(
        x86 in any_code(&["554889e5", "5d", "c3", "c9", "7402", "ebfa", "ffd0", "ffe0", "50", "4883c408", "488d0502000000", "0f0b"]),
        arm in any_code(&["fd7bbfa9fd030091", "fd7bc1a8", "c0035fd6", "600000b4", "feffff17", "00003fd6", "00001fd6", "ff4300d1", "ff430091", "40000010"]),
        riscv in any_code(&["411106e4", "a260", "4101", "8280", "19c1", "f5bf", "0295", "0285", "17050000", "4111"]),
        has_base: bool,
    ) {
        let with_base = |frame: Frame, end, base| if has_base { frame.set_frame(end, base, 0) } else { frame };
        let record = Frame::new().save(4, [Register::X29, Register::X30], -16, 16);
        for (arch, systems, code, frame) in [
            ("x86_64", &["linux", "windows", "darwin"][..], x86, with_base(Frame::new().push(1, Register::RBP), 4, Register::RBP)),
            ("aarch64", &["linux", "windows", "darwin"], arm, with_base(record, 8, Register::X29)),
            ("riscv64", &["linux"], riscv, Frame::new().grow(2, 16).save(4, [Register::RA], -8, 0)),
        ] {
            for system in systems {
                let mut object = Object::new(format!("{system}-{arch}").parse().unwrap());
                object.define(Definition::function("f", &*code).frame(frame.clone())).unwrap();
                if let Err(error) = Link::named("test", Kind::Object).object(object).run() {
                    prop_assert!(error.exit_status() == 1 && error.to_string().contains("function f"), "{error}");
                }
            }
        }
    }

    #[test]
    fn a_wrong_number_links_or_is_refused_as_the_inputs_fault(
        object in any_object(),
        nth: prop::sample::Index,
        new in prop::sample::select(vec![0, 1, 3, 8, 255, -1, -8, i32::MIN.into(), i32::MAX.into(), u32::MAX.into(), i64::MAX]),
    ) {
        let (mut json, mut count): (Value, _) = (serde_json::from_str(&object.to_json().unwrap()).unwrap(), -1);
        replace_number(&mut json, &mut count, 0);
        replace_number(&mut json, &mut (nth.index((-1 - count) as usize) as isize), new);
        let link = Link::named("test", Kind::Object).target(Machine::X86_64.target()).bytes("test.json", json.to_string());
        if let Err(error) = link.run() {
            prop_assert!(error.exit_status() == 1 && error.to_string().contains("test.json"), "{error}");
        }
    }
}
