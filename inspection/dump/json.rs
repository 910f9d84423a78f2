//! Prints the model as JSON, a record on each line. `docs/schemas/dump.v1.json` gives its shape.
//!
//! A large library has millions of records, so they are streamed, and a name that needs no escape is only copied.

use std::io::{self, Write};

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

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

/// Writes a part's JSON object, except for the opening brace.
fn write_part(part: &Part, out: &mut dyn Write) -> io::Result<()> {
    let mut line = br#""name":"#.to_vec();
    push_string(part.name, &mut line)?;
    write!(line, r#","format":"{}""#, part.format)?;
    let kinds = part.tables.iter().map(|table| table.kind).filter(|kind| !kind.starts_with('_'));
    for kind in kinds.chain(ALWAYS).collect::<IndexSet<_>>() {
        let is_list = !kind.ends_with("header");
        write!(line, ",\n\"{kind}\":{}", if is_list { "[" } else { "" })?;
        let tables = part.tables.iter().filter(|table| table.kind == kind);
        let records = tables.flat_map(|table| table.records().map(move |record| (table, record)));
        for (index, (table, record)) in records.take(if is_list { usize::MAX } else { 1 }).enumerate() {
            line.extend_from_slice(if index == 0 { b"\n" } else { b",\n" });
            push_record(table, record, &mut line)?;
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
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        record.serialize(&mut Serializer::with_formatter(&mut *out, Escapes::Short))?;
    }
    out.write_all(b"]")
}

fn push_record(table: &Table, record: Record, out: &mut Vec<u8>) -> io::Result<()> {
    out.push(b'{');
    if !table.title.is_empty() {
        out.extend_from_slice(br#""table":"#);
        push_string(table.title, out)?;
        out.push(b',');
    }
    for cell in shown(record.0) {
        out.push(b'"');
        out.extend_from_slice(cell.field.name.as_bytes());
        out.extend_from_slice(b"\":");
        push_cell(cell, table.style.machine, out)?;
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.push(b'}');
    Ok(())
}

fn push_cell(cell: &Cell, machine: u32, out: &mut Vec<u8>) -> io::Result<()> {
    let is_bytes = matches!(cell.value, Value::Bytes(_) | Value::Owned(_));
    match (cell.field.look, is_bytes) {
        (Look::Hex, true) | (Look::Named(_), false) => {
            out.push(b'"');
            push_value(cell, machine, out);
            out.push(b'"');
        }
        (_, true) => push_string(cell.value.bytes(), out)?,
        (Look::Hex, _) => push_number::<10>(cell.value.number(), out),
        (Look::Plain | Look::Signed, _) => push_value(cell, machine, out),
        (Look::Flags(_), _) => {
            let mut names = Vec::new();
            push_value(cell, machine, &mut names);
            out.push(b'[');
            for name in names.split(|&byte| byte == b'|').filter(|name| !name.is_empty()) {
                push_string(name, out)?;
                out.push(b',');
            }
            out.pop_if(|last| *last == b',');
            out.push(b']');
        }
    }
    Ok(())
}

fn push_string(name: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    if !is_plain(name) {
        return Ok(String::from_utf8_lossy(name).serialize(&mut Serializer::with_formatter(out, Escapes::Numeric))?);
    }
    out.push(b'"');
    out.extend_from_slice(name);
    out.write_all(b"\"")
}

/// Has serde_json also escape what JSON allows but a terminal acts on, such as a change of the text's direction.
enum Escapes {
    /// A line feed is `\n`, as in a neutral object.
    Short,
    /// A line feed is `\u000a`, like any other control character.
    Numeric,
}

impl Formatter for Escapes {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        fragment.chars().try_for_each(|character| match is_unsafe(character) {
            true => write!(out, "\\u{:04x}", u32::from(character)),
            false => out.write_all(character.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }

    fn write_char_escape<W: ?Sized + Write>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        let control = match (&self, escape) {
            (Self::Numeric, CharEscape::Backspace) => 0x08,
            (Self::Numeric, CharEscape::Tab) => b'\t',
            (Self::Numeric, CharEscape::LineFeed) => b'\n',
            (Self::Numeric, CharEscape::FormFeed) => 0x0c,
            (Self::Numeric, CharEscape::CarriageReturn) => b'\r',
            (_, escape) => return CompactFormatter.write_char_escape(out, escape),
        };
        CompactFormatter.write_char_escape(out, CharEscape::AsciiControl(control))
    }
}
