//! Checks rewritten files by parsing them with the `object` and `rspirv` crates.

use std::io::sink;

use object::read::archive::ArchiveFile;
use object::write::{self, StandardSection};
use object::{
    Architecture, BinaryFormat, Endianness, Object as _, ObjectSection, ObjectSymbol, RelocationEncoding,
    RelocationFlags, RelocationKind, SymbolFlags, SymbolKind, SymbolScope,
};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use rspirv::binary::{Assemble, Disassemble};
use rspirv::spirv::{AddressingModel, ExecutionModel, FunctionControl, MemoryModel};

use super::field::Value;
use super::*;
use crate::lowering::archive::write::{self as archive, Member};
use crate::model::names::is_unsafe;
use crate::model::testing::{assert_refused, seeded};
use crate::{Definition, Frame, Kind, Link, Object, Register};

/// Data with a symbol, and a relocation at offset 8.
fn native(format: BinaryFormat, name: &str) -> Vec<u8> {
    let mut object = write::Object::new(format, Architecture::X86_64, Endianness::Little);
    let section = object.section_id(StandardSection::Data);
    let symbol = object.add_symbol(write::Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Data,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: write::SymbolSection::Undefined,
        flags: SymbolFlags::None,
    });
    object.add_symbol_data(symbol, section, &[0; 32], 8);
    let flags =
        RelocationFlags::Generic { kind: RelocationKind::Absolute, encoding: RelocationEncoding::Generic, size: 64 };
    object.add_relocation(section, write::Relocation { offset: 8, symbol, addend: 0, flags }).unwrap();
    object.write().unwrap()
}

/// Two empty functions, the first of them exported as `run`.
fn wasm() -> Vec<u8> {
    b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x03\x02\0\0\x07\x07\x01\x03run\0\0\x0a\x07\x02\x02\0\x0b\x02\0\x0b".into()
}

fn spirv() -> Vec<u8> {
    let mut builder = rspirv::dr::Builder::new();
    builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (file, void) = (builder.string("run.cl"), builder.type_void());
    let action = builder.type_function(void, []);
    let run = builder.begin_function(void, None, FunctionControl::NONE, action).unwrap();
    builder.begin_block(None).unwrap();
    builder.line(file, 7, 3);
    builder.ret().unwrap();
    builder.end_function().unwrap();
    builder.entry_point(ExecutionModel::Kernel, run, "run", []);
    builder.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect()
}

fn ar() -> Vec<u8> {
    let bytes = &native(BinaryFormat::Elf, "table");
    archive::write(
        &[Member { name: "table.o".into(), bytes }],
        "linux-x86_64".parse().unwrap(),
        &archive::Indexer::GLOBALS,
    )
    .unwrap()
}

/// A function with lines and a frame, linked for each format.
fn linked() -> Vec<Vec<u8>> {
    let link = |(target, kind): (&str, Kind)| {
        let mut object = Object::new(target.parse().unwrap());
        let frame = Frame::new().push(1, Register::RBP).set_frame(4, Register::RBP, 0);
        let run = Definition::function("run", *b"\x55\x48\x89\xe5\x5d\xc3").lines("run.toy", [(0, 1), (4, 2)]);
        object.define(run.frame(frame).export()).unwrap();
        Link::named("run", kind).object(object).run().unwrap().bytes().to_vec()
    };
    let targets = ["linux-x86_64", "darwin-x86_64", "windows-x86_64"];
    targets.into_iter().flat_map(|target| [(target, Kind::Object), (target, Kind::Shared)]).map(link).collect()
}

/// Writes the file from a model in which one field, the last of its name in its table, has a new value.
fn with_field(bytes: &[u8], (table, field): (&str, &str), value: Value<'static>) -> Vec<u8> {
    let mut part = Dump::file("").read(b"", Span { at: 0, bytes }, "", 0).unwrap().unwrap();
    let table = part.tables.iter_mut().find(|each| each.kind == table).unwrap();
    table.cells.iter_mut().rfind(|cell| cell.field.name == field).unwrap().value = value;
    part.to_bytes()
}

fn as_object(bytes: &[u8]) -> String {
    let file = object::File::parse(bytes).unwrap();
    let payloads = file.sections().filter(|it| it.kind() != object::SectionKind::Metadata);
    let sections = payloads.map(|it| format!("{it:?} {:?} {:?}\n", it.data(), Vec::from_iter(it.relocations())));
    let symbols = file.symbols().map(|it| format!("{:?} at {} in {:?}\n", it.name(), it.address(), it.section()));
    sections.chain(symbols).collect()
}

/// What `read` sees of the new file is what it saw of the old, with `old` replaced.
#[track_caller]
fn assert_change(
    read: fn(&[u8]) -> String,
    bytes: &[u8],
    place: (&str, &str),
    value: Value<'static>,
    [old, new]: [&str; 2],
) {
    assert_eq!(read(bytes).matches(old).count(), 1, "{}", read(bytes));
    assert_eq!(read(&with_field(bytes, place, value)), read(bytes).replace(old, new));
}

#[test]
fn a_changed_field_is_the_only_change_in_a_native_object() {
    for format in [BinaryFormat::Elf, BinaryFormat::Coff, BinaryFormat::MachO] {
        let bytes = native(format, "table");
        assert_change(as_object, &bytes, ("relocations", "offset"), 24.into(), ["[(8, ", "[(24, "]);
        assert_change(as_object, &bytes, ("symbols", "address"), 16.into(), ["table\") at 0", "table\") at 16"]);
    }
}

#[test]
fn a_changed_field_is_the_only_change_in_wasm() {
    let read = |bytes: &[u8]| {
        let file = object::File::parse(bytes).unwrap();
        file.symbols().map(|it| format!("{:?} at {}\n", it.name(), it.address())).collect()
    };
    assert_change(read, &wasm(), ("exports", "name"), "fun".into(), ["\"run\"", "\"fun\""]);
}

#[test]
fn a_changed_field_is_the_only_change_in_spirv() {
    let read = |bytes: &[u8]| rspirv::dr::load_bytes(bytes).unwrap().disassemble();
    assert_change(read, &spirv(), ("header", "bound"), 99.into(), ["Bound: 6", "Bound: 99"]);
    assert_change(read, &spirv(), ("instructions", "_word"), 4.into(), ["7 3", "7 4"]);
}

#[test]
fn a_changed_field_is_the_only_change_in_an_archive() {
    let read = |bytes: &[u8]| {
        let members = ArchiveFile::parse(bytes).unwrap().members().map(Result::unwrap);
        members
            .map(|it| format!("{:?} dated {:?} {:?} {:?}", it.name(), it.date(), it.mode(), it.data(bytes)))
            .collect()
    };
    assert_change(read, &ar(), ("entries", "date"), "1234".into(), ["dated Some(0)", "dated Some(1234)"]);
}

#[test]
fn no_control_character_is_printed() {
    let name = "a\u{1b}[2J\u{9b}\u{202e}\nb";
    let dump = Dump::bytes(name, native(BinaryFormat::Elf, name)).decode(true);
    let (mut text, mut json) = (Vec::new(), Vec::new());
    dump.write_text(&mut text).and_then(|()| dump.write_json(&mut json)).unwrap();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&json).unwrap()["symbols"][1]["name"], name);
    for printed in [text, json].map(|bytes| String::from_utf8(bytes).unwrap()) {
        assert!(!printed.contains("\nb") && !printed.replace('\n', "").contains(is_unsafe), "{printed}");
    }
}

#[test]
fn spirv_lines_count_from_their_function() {
    let mut json = Vec::new();
    Dump::bytes("run.spv", spirv()).decode(true).write_json(&mut json).unwrap();
    let expected =
        serde_json::json!([{"function": "run", "file": "run.cl", "rows": [{"offset": 44, "line": 7, "column": 3}]}]);
    let found = serde_json::from_slice::<serde_json::Value>(&json).unwrap();
    assert_eq!(found["lines"], expected);
}

#[test]
fn damage_is_named_by_its_place() {
    let bytes = with_field(&native(BinaryFormat::Elf, "table"), ("relocations", "symbol_index"), 77.into());
    assert_refused(
        Dump::bytes("bad.o", bytes).rewrite(),
        1,
        &["bad.o", "relocations in .rela.data, record 0", "symbol 77"],
    );
}

#[test]
fn a_spoiled_file_is_refused_or_comes_back_the_same() {
    let natives = [BinaryFormat::Elf, BinaryFormat::Coff, BinaryFormat::MachO].map(|format| native(format, "table"));
    let samples = [natives.into(), vec![wasm(), spirv(), ar()], linked()].concat();
    let byte = prop_oneof![Just(0), Just(0xff), Just(0x80), any::<u8>()];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), byte), 0..6);
    proptest!(ProptestConfig { cases: 2000, ..seeded() }, |(sample in 0..samples.len(), edits in edits)| {
        let mut bytes = samples[sample].clone();
        // Most of an image is padding.
        let places = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at.saturating_sub(7)..=at].iter().any(|&byte| byte != 0)));
        edits.iter().for_each(|(place, byte)| bytes[*place.get(&places)] = *byte);
        let dump = Dump::bytes("spoiled", bytes.clone());
        match dump.rewrite() {
            Ok(again) => prop_assert!(again == bytes),
            Err(error) => prop_assert!(!edits.is_empty() && error.to_string().starts_with("spoiled"), "{error}"),
        }
        let dump = dump.decode(true);
        for outcome in [dump.write_text(sink()), dump.write_json(sink())] {
            prop_assert!(outcome.is_ok() || !edits.is_empty());
        }
    });
}
