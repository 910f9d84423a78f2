//! Stands a stub in for each library that neutral objects import from, so that the link needs no file of it.

use indexmap::{IndexMap, IndexSet};
use object::elf::{self, SymbolInfo, SymbolOther};
use object::write::elf::FileHeader;

use super::machine::Machine;
use crate::exports::elf::stub::{self, Definition, Home};
use crate::exports::elf::{Request, Version};
use crate::exports::version_script;
use crate::lowering::link::inputs::{File, Inputs, Origin};
use crate::lowering::link::job::Job;
use crate::lowering::neutral::Import;
use crate::lowering::plan::Mode;
use crate::model::error::{Error, Result};
use crate::model::object::symbol::SymbolKind;

/// By name and version.
type Symbols<'i> = IndexMap<(&'i str, Option<&'i str>), SymbolKind>;

/// The stubs come last, so any file of the link that has the symbol wins. A static link has only those files.
pub fn add_stubs<'a>(job: &Job<'a>, machine: &Machine, inputs: &mut Inputs<'a>) -> Result<()> {
    let mut libraries = IndexMap::<&str, Symbols<'_>>::new();
    for Import { library, name, version, kind } in inputs.imports.iter().filter(|_| !job.plan.is_static()) {
        libraries.entry(library).or_default().entry((name, version.as_deref())).or_insert(*kind);
    }
    for (library, mut symbols) in libraries {
        // Thread-local accesses call this without the producer's knowing. The C library brings it along.
        if library.starts_with("libc.so") {
            symbols.insert(("__tls_get_addr", None), SymbolKind::Function);
        }
        let (path, bytes) = job.store.hold(library, write(library, &symbols, machine)?.into());
        let mode = Mode { as_needed: true, ..Mode::default() };
        inputs.files.push(File { path, member: None, date: None, bytes, mode, origin: Origin::Imports });
    }
    Ok(())
}

fn write(library: &str, symbols: &Symbols<'_>, machine: &Machine) -> Result<Vec<u8>> {
    let names: IndexSet<_> = symbols.keys().filter_map(|&(_, version)| version).collect();
    let entries = symbols.iter().zip(0..).map(|((&(name, version), &kind), address)| {
        let (home, kind) = match kind {
            SymbolKind::Function => (Home::Code, elf::STT_FUNC),
            SymbolKind::Data => (Home::Writable, elf::STT_OBJECT),
            SymbolKind::ThreadLocal => (Home::ThreadLocal, elf::STT_TLS),
        };
        let (info, other) = (SymbolInfo::new(elf::STB_GLOBAL, kind), SymbolOther::default());
        // Hidden, so that a reference that names no version is not given this one.
        let version = version.and_then(|version| names.get_index_of(version));
        let version = version.map_or(Version::NONE, |index| Version::defined(index, true));
        let symbol = Definition { info, other, home, address, size: 0, align: 1 };
        stub::Export { name: name.as_bytes(), version, symbol }
    });
    let version = |&name: &&str| version_script::Version { name: name.into(), parents: Vec::new() };
    let versions: Vec<_> = names.iter().map(version).collect();
    let (encoder, name) = (machine.encoder(), library.as_bytes());
    let request = Request { encoder, name, versions: &versions, gnu_hash: false, sysv_hash: false };
    stub::write(request, &FileHeader { e_machine: machine.number, ..FileHeader::default() }, entries.collect())
}

/// Says why an import is among the undefined symbols of a static link.
pub fn explain(mut error: Error, job: &Job<'_>, imports: &[Import]) -> Error {
    if let Error::Undefined { symbols, message } = &mut error
        && job.plan.is_static()
    {
        let missing: IndexSet<_> = symbols.iter().map(|symbol| symbol.split('@').next()).collect();
        if let Some(Import { name, library, .. }) = imports.iter().find(|it| missing.contains(&Some(&*it.name))) {
            *message += &format!(
                "\n{name} is imported from {library}, and a static executable loads no library; \
                 for one that does, use --env gnu or --env musl, with the linkage pie or dynamic."
            );
        }
    }
    error
}
