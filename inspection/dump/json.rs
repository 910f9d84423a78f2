//! Prints the model as JSON, a record on each line. It streams, and escapes more than serde_json does.

use std::io::{self, Write};

use indexmap::IndexSet;
use serde::Serialize;

use super::field::{Look, Value};
use super::model::{Cell, Part, Record, Table};
use super::text::{push_number, push_value, shown};
use crate::model::names::{is_plain, is_unsafe};

/// These keys are there for every file, so that a script need not know the format.
const ALWAYS: [&str; 5] = ["sections", "symbols", "relocations", "exports", "imports"];

pub fn write(part: &Part, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(br#"{"schema":"downhaul.dump.v1","#)?;
    write_part(part, out)?;
    out.write_all(b"\n")
}

/// All of a part's object but the opening brace.
fn write_part(part: &Part, out: &mut dyn Write) -> io::Result<()> {
    let mut line = br#""name":"#.to_vec();
    push_string(part.name.bytes(), &mut line);
    write!(line, r#","format":"{}""#, part.format)?;
    let kinds = part.tables.iter().map(|table| table.kind).filter(|kind| !kind.starts_with('_'));
    for kind in kinds.chain(ALWAYS).collect::<IndexSet<_>>() {
        let is_list = !kind.ends_with("header");
        write!(line, ",\n\"{kind}\":{}", if is_list { "[" } else { "" })?;
        let tables = part.tables.iter().filter(|table| table.kind == kind);
        let records = tables.flat_map(|table| table.records().map(move |record| (table, record)));
        for (index, (table, record)) in records.take(if is_list { usize::MAX } else { 1 }).enumerate() {
            line.extend_from_slice(if index == 0 { b"\n" } else { b",\n" });
            push_record(table, record, &mut line);
            out.write_all(&line)?;
            line.clear();
        }
        line.extend(is_list.then_some(b']'));
    }
    out.write_all(&line)?;
    if let Some(decoded) = &part.decoded {
        write_records("lines", &decoded.lines, out)?;
        write_records("frames", &decoded.frames, out)?;
    }
    out.write_all(b",\n\"members\":[")?;
    for (index, member) in part.members.iter().enumerate() {
        out.write_all(if index == 0 { b"\n{" } else { b",\n{" })?;
        write_part(member, out)?;
    }
    out.write_all(b"]}")
}

fn write_records(key: &str, records: &[impl Serialize], out: &mut dyn Write) -> io::Result<()> {
    write!(out, ",\n\"{key}\":[")?;
    for (index, record) in records.iter().enumerate() {
        let mut line = if index == 0 { b"\n".to_vec() } else { b",\n".to_vec() };
        serde_json::to_string(record)?.chars().for_each(|character| push_character(character, &mut line));
        out.write_all(&line)?;
    }
    out.write_all(b"]")
}

fn push_record(table: &Table, record: Record, out: &mut Vec<u8>) {
    out.push(b'{');
    if !table.title.is_empty() {
        out.extend_from_slice(br#""table":"#);
        push_string(table.title, out);
        out.push(b',');
    }
    for cell in shown(record.0) {
        out.push(b'"');
        out.extend_from_slice(cell.field.name.as_bytes());
        out.extend_from_slice(b"\":");
        push_cell(cell, table.style.machine, out);
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.push(b'}');
}

fn push_cell(cell: &Cell, machine: u32, out: &mut Vec<u8>) {
    let is_bytes = matches!(cell.value, Value::Bytes(_) | Value::Made(_));
    match (cell.field.look, is_bytes) {
        (Look::Hex, true) | (Look::Named(_), false) => {
            out.push(b'"');
            push_value(cell, machine, out);
            out.push(b'"');
        }
        (_, true) => push_string(cell.value.bytes(), out),
        (Look::Hex, _) => push_number::<10>(cell.value.number(), out),
        (Look::Plain | Look::Signed, _) => push_value(cell, machine, out),
        (Look::Flags(_), _) => {
            let mut names = Vec::new();
            push_value(cell, machine, &mut names);
            out.push(b'[');
            for name in names.split(|&byte| byte == b'|').filter(|name| !name.is_empty()) {
                push_string(name, out);
                out.push(b',');
            }
            out.pop_if(|last| *last == b',');
            out.push(b']');
        }
    }
}

fn push_string(name: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    if is_plain(name) {
        out.extend_from_slice(name);
    } else {
        for character in String::from_utf8_lossy(name).chars() {
            match character {
                '"' | '\\' => out.extend([b'\\', character as u8]),
                _ => push_character(character, out),
            }
        }
    }
    out.push(b'"');
}

fn push_character(character: char, out: &mut Vec<u8>) {
    if is_unsafe(character) {
        out.extend(format!("\\u{:04x}", u32::from(character)).bytes());
    } else {
        out.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
}
