//! Reads a relocatable object, and checks every index and offset in it that a link will follow.

pub mod library;
mod linking;
pub mod object;
pub mod relocation_types;
mod relocations;
mod sections;
pub mod types;

use std::fmt::Display;

use wasmparser::BinaryReader;

pub use self::linking::RETAIN;
use self::object::Object;
pub use self::relocations::section_relocations;
use self::sections::Sections;
use super::encode::HEADER;
use crate::lowering::link::inputs::{File, is_bitcode};
use crate::lowering::link::report::{self, foreign, only_lto};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};

const MAGIC: &[u8] = b"\0asm";
const ELF: &[u8] = b"\x7fELF";

pub type Parsed<T> = std::result::Result<T, Fault>;

/// An error in an object, without the file's name, which `Fault::of` adds.
pub struct Fault(Box<(Cause, Problem)>);

enum Cause {
    Damaged,
    Unsuitable,
    Unsupported,
}

#[cold]
pub fn damaged(message: impl Into<Problem>) -> Fault {
    Fault(Box::new((Cause::Damaged, message.into())))
}

fn unsuitable(message: impl Into<Problem>) -> Fault {
    Fault(Box::new((Cause::Unsuitable, message.into())))
}

fn unsupported(message: impl Into<Problem>) -> Fault {
    Fault(Box::new((Cause::Unsupported, message.into())))
}

impl From<wasmparser::Error> for Fault {
    #[cold]
    fn from(error: wasmparser::Error) -> Self {
        damaged(error)
    }
}

impl Fault {
    /// For a caller that names the file itself.
    pub fn unplaced(self) -> Error {
        match *self.0 {
            (Cause::Damaged, message) => {
                let message = message.into_text();
                Error::new(DiagnosticKind::Input, problem!("the file is damaged ({message})", "rebuild it"))
            }
            (Cause::Unsuitable, message) => Error::new(DiagnosticKind::Input, message),
            (Cause::Unsupported, message) => Error::unsupported(message),
        }
    }

    pub fn of(self, file: impl Display) -> Error {
        match *self.0 {
            (Cause::Damaged, message) => report::damaged(file, message.into_text()),
            (Cause::Unsuitable, message) => Error::input(file, message),
            (Cause::Unsupported, message) => Error::unsupported(message.at(file)),
        }
    }
}

pub fn is_wasm(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Bitcode and ELF objects count too, so that the link gives a clear error if it needs one.
pub fn is_object(bytes: &[u8]) -> bool {
    is_wasm(bytes) || is_bitcode(bytes) || bytes.starts_with(ELF)
}

pub(super) fn object(file: File<'_>) -> Result<Object<'_>> {
    if is_bitcode(file.bytes) {
        return Err(only_lto(file, "without -flto"));
    } else if file.bytes.starts_with(ELF) {
        return Err(foreign(file, "an ELF system", "wasm32"));
    }
    parse(file).map_err(|fault| fault.of(file))
}

/// Reads an object that is part of no link. An error does not name the file.
pub fn lone_object(bytes: &[u8]) -> Result<Object<'_>> {
    parse(File { bytes, ..File::synthetic("the object") }).map_err(Fault::unplaced)
}

/// The global names that an object defines.
pub fn definitions(bytes: &[u8]) -> Result<Vec<&[u8]>> {
    let file = File { bytes, ..File::synthetic("the member") };
    Ok(object(file)?.mentions().definitions().collect())
}

fn parse(file: File<'_>) -> Parsed<Object<'_>> {
    let body = file.bytes.strip_prefix(HEADER);
    let body =
        body.ok_or_else(|| unsuitable(problem!("it is not a core module of version 1", "link relocatable objects")))?;
    if u32::try_from(file.bytes.len()).is_err() {
        return Err(unsuitable(problem!("it is larger than wasm32's limit of 4 GiB", "split it")));
    }
    let mut object = Object { file, ..Object::default() };
    let mut sections = Sections::read(BinaryReader::new(body, HEADER.len() as u64), &mut object)?;
    let linking = sections.linking.take();
    let linking =
        linking.ok_or_else(|| unsuitable(problem!("it is a linked module or cut short", "link whole objects")))?;
    linking::read(linking, &sections, &mut object)?;
    relocations::read(&sections, &mut object)?;
    Ok(object)
}
