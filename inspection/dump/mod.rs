//! Reads any object, image or archive into one model, to print it or to write it back. No link uses this.

mod archive;
mod coff;
mod decode;
mod elf;
mod field;
mod json;
mod macho;
mod model;
mod pdb;
mod records;
mod spirv;
#[cfg(test)]
mod tests;
mod text;
mod wasm;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use model::{Part, Span};

use super::errors::{damaged, unsupported};
use super::subject::Subject;
use crate::codeview::read::is_pdb;
use crate::files::{self, Mapping, Staged};
use crate::lowering::spirv::grammar::is_spirv;
use crate::model::error::{Error, Result, problem};
use crate::model::limits::MAX_NESTING;
use crate::model::names::printable;

/// An object, an image or an archive of any format, to print or to write back.
///
/// Each method reads the file whole, and fails if it is damaged.
///
/// ```
/// # use downhaul::{Definition, Encoding, Link, Object, Type};
/// # let mut object = Object::new("linux-x86_64".parse()?);
/// # let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
/// # object.define(Definition::function("answer", [0xb8, 42, 0, 0, 0, 0xc3]).returns(int).export())?;
/// use downhaul::inspect::Dump;
///
/// let library = Link::shared("demo").object(object).run()?;
/// let dump = Dump::bytes("libdemo.so", library.bytes());
/// assert_eq!(dump.format_name()?, "elf");
/// assert_eq!(dump.rewrite()?, library.bytes());
/// dump.decode(true).write_text(std::io::stdout())?;
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Dump {
    subject: Subject,
    decode: bool,
}

impl Dump {
    /// A dump of the file at a path.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { subject: Subject::new(path.into(), None), decode: false }
    }

    /// A dump of a file in memory, with the name that the dump and any error give it.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { subject: Subject::new(name.into().into(), Some(bytes.into())), decode: false }
    }

    /// Sets whether to print lines and frames too, as a neutral object states them.
    pub fn decode(self, decode: bool) -> Self {
        Self { decode, ..self }
    }

    /// Maps the file, in place of reading it.
    pub fn mapped(mut self, mapping: Mapping) -> Self {
        self.subject.mapping = Some(mapping);
        self
    }

    /// What kind of file it is: `elf`, `coff`, `macho`, `wasm`, `spirv`, `ar` or `pdb`.
    pub fn format_name(&self) -> Result<&'static str> {
        self.with_model(|part| Ok(part.format))
    }

    /// Prints the headers, sections, symbols, relocations, exports and imports. Control characters are escaped.
    pub fn write_text(&self, out: impl Write) -> Result<()> {
        self.print(out, |part, out| text::write(part, &printable(part.name), out))
    }

    /// Prints the same as JSON, in the schema `downhaul.dump.v1`.
    pub fn write_json(&self, out: impl Write) -> Result<()> {
        self.print(out, json::write)
    }

    /// Encodes the headers, tables, symbols and relocations again from their fields, which gives the file's own bytes.
    pub fn rewrite(&self) -> Result<Vec<u8>> {
        self.with_model(|part| Ok(part.to_bytes()))
    }

    /// Writes those bytes to another file, which is replaced in one step.
    pub fn rewrite_to(&self, path: impl AsRef<Path>) -> Result<()> {
        let executable = self.subject.path_on_disk().is_some_and(files::is_executable);
        let is_input = |path: &Path| self.subject.path_on_disk().is_some_and(|input| files::is_same(input, path));
        files::commit(vec![Staged::whole(path.as_ref(), &self.rewrite()?, executable)?], is_input)
    }

    fn print(&self, out: impl Write, write: impl Fn(&Part, &mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = BufWriter::with_capacity(text::BUFFER_SIZE, out);
        let refused = |source| Error::Io { path: "the output".into(), source };
        self.with_model(|part| write(part, &mut out).and_then(|()| out.flush()).map_err(refused))
    }

    fn with_model<T>(&self, then: impl FnOnce(&Part) -> Result<T>) -> Result<T> {
        let name = self.subject.name.as_os_str().as_encoded_bytes();
        let path = printable(name);
        let unknown = problem!("it is not an object, an image or an archive", "`downhaul formats` lists those");
        self.subject.read(|bytes, _| match self.read(name, Span { at: 0, bytes }, &path, 0)? {
            Some(part) => then(&part),
            None => Err(Error::input(&path, unknown)),
        })
    }

    /// Parses `span` and its members. Returns `None` if the format is unknown. `path` names the bytes in errors.
    fn read<'a>(&self, name: &'a [u8], span: Span<'a>, path: &str, depth: usize) -> Result<Option<Part<'a>>> {
        type Reader = for<'b> fn(&mut Part<'b>) -> model::Reading<Vec<(&'b [u8], Span<'b>)>>;
        let (format, read): (_, Reader) = match span.bytes {
            [0x7f, b'E', b'L', b'F', ..] => ("elf", |part| elf::read(part).map(|()| Vec::new())),
            [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => {
                ("macho", |part| macho::read(part).map(|()| Vec::new()))
            }
            // A Java class has the same magic number, and then a version of 45 or more.
            [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 0..45, ..] => ("macho", macho::slices),
            [0, b'a', b's', b'm', _, _, 1, 0, ..] if depth == 0 => {
                return Err(unsupported(
                    path,
                    problem!("a WebAssembly component is not supported", "dump its modules"),
                ));
            }
            [0, b'a', b's', b'm', 1, ..] => ("wasm", |part| wasm::read(part).map(|()| Vec::new())),
            bytes if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => ("ar", archive::read),
            bytes if is_pdb(bytes) => ("pdb", |part| pdb::read(part).map(|()| Vec::new())),
            bytes if is_spirv(bytes) => ("spirv", |part| spirv::read(part).map(|()| Vec::new())),
            bytes if coff::is_coff(bytes) => ("coff", |part| coff::read(part).map(|()| Vec::new())),
            _ => return Ok(None),
        };
        if depth > MAX_NESTING {
            return Err(Error::input(path, problem!("archives nest past the limit of {MAX_NESTING}", "unpack some")));
        }
        let mut part = Part::new(format, name, span);
        let damaged = |fault| damaged(path, fault);
        for (name, span) in read(&mut part).map_err(damaged)? {
            part.members.extend(self.read(name, span, &format!("{path}({})", printable(name)), depth + 1)?);
        }
        if self.decode && part.decoded.is_none() {
            let big_endian = || unsupported(path, "decoding a big-endian file is not supported");
            part.decoded = Some(decode::decode(&part).map_err(damaged)?.ok_or_else(big_endian)?);
        }
        Ok(Some(part))
    }
}
