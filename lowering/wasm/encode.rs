//! The binary format's framing, for contents that are encoded already.

use wasm_encoder::{Encode, ExportKind, InstructionSink, SectionId};

use super::machine::Space;
use crate::model::error::{Error, Result};

pub const HEADER: &[u8] = b"\0asm\x01\0\0\0";
pub const FUNCTION_TYPE: u8 = 0x60;
pub const I32: u8 = 0x7f;
pub const FUNCREF: u8 = 0x70;
/// The type of a function that takes and returns nothing.
pub const PROCEDURE: &[u8] = &[FUNCTION_TYPE, 0, 0];

/// A wasm vector: a count, and then that many encoded items.
#[derive(Default)]
pub struct List {
    pub count: u32,
    pub bytes: Vec<u8>,
}

impl List {
    pub fn of<T>(items: impl IntoIterator<Item = T>, mut write: impl FnMut(T, &mut Vec<u8>)) -> Self {
        let mut list = Self::default();
        items.into_iter().for_each(|item| write(item, list.item()));
        list
    }

    /// Counts one more item, and returns the buffer to append it to.
    pub fn item(&mut self) -> &mut Vec<u8> {
        self.count += 1;
        &mut self.bytes
    }

    /// Starts an import. The caller appends the import's type.
    pub fn import(&mut self, (module, field): (&str, &str), kind: ExportKind) -> &mut Vec<u8> {
        let out = self.item();
        module.encode(out);
        field.encode(out);
        kind.encode(out);
        out
    }

    /// Appends the list as a section or a subsection, unless it is empty.
    pub fn section(&self, id: impl Into<u8>, out: &mut Vec<u8>) -> Result<()> {
        if self.count != 0 {
            let count = encoded(self.count);
            out.extend(heading(id, &count, self.bytes.len() as u64)?);
            out.extend_from_slice(&self.bytes);
        }
        Ok(())
    }
}

impl Encode for List {
    fn encode(&self, out: &mut Vec<u8>) {
        self.count.encode(out);
        out.extend_from_slice(&self.bytes);
    }
}

pub fn encoded(value: impl Encode) -> Vec<u8> {
    let mut out = Vec::new();
    value.encode(&mut out);
    out
}

/// The start of a section that holds `first`, and then `rest` more bytes.
pub fn heading(id: impl Into<u8>, first: &[u8], rest: u64) -> Result<Vec<u8>> {
    let mut out = vec![id.into()];
    within_limit("a section", rest + first.len() as u64)?.encode(&mut out);
    out.extend_from_slice(first);
    Ok(out)
}

pub fn custom_heading(name: &[u8], size: u64) -> Result<Vec<u8>> {
    heading(SectionId::Custom, &encoded(name), size)
}

pub fn custom_section(name: &str, contents: &[u8], out: &mut Vec<u8>) -> Result<()> {
    out.extend(custom_heading(name.as_bytes(), contents.len() as u64)?);
    out.extend_from_slice(contents);
    Ok(())
}

pub fn within_limit(what: &str, size: u64) -> Result<u32> {
    size.try_into().map_err(|_| Error::limit(format!("{what} would take {size} bytes, past wasm32's limit of 4 GiB")))
}

/// A constant expression. An address past 2 GiB is written as a negative number.
pub fn constant(value: u32, out: &mut Vec<u8>) {
    InstructionSink::new(out).i32_const(value as i32).end();
}

/// Encodes an `i32` global's type and initial value.
pub fn global(mutable: bool, value: u32) -> Vec<u8> {
    let mut out = vec![I32, mutable.into()];
    constant(value, &mut out);
    out
}

/// Encodes the body of a function with no locals, with its size in front.
pub fn body(instructions: impl FnOnce(&mut InstructionSink<'_>)) -> Vec<u8> {
    let mut code = vec![0];
    let mut sink = InstructionSink::new(&mut code);
    instructions(&mut sink);
    sink.end();
    encoded(&code[..])
}

/// The kind by which an import or an export names this space. Data is exported as a global.
pub fn external_kind(space: Space) -> ExportKind {
    match space {
        Space::Function => ExportKind::Func,
        Space::Table => ExportKind::Table,
        Space::Tag => ExportKind::Tag,
        Space::Global | Space::Data | Space::Section => ExportKind::Global,
    }
}
