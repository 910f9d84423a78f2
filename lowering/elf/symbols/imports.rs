//! Makes a stub library for each library that neutral objects import from, so that the link needs no file of it.

use indexmap::{IndexMap, IndexSet};
use object::elf::{self, SymbolInfo, SymbolOther};
use object::write::elf::FileHeader;

use super::program::Program;
use crate::exports::elf::stub::{self, Definition, Home};
use crate::exports::elf::{Request, Version};
use crate::exports::version_script;
use crate::lowering::elf::machine::Machine;
use crate::lowering::elf::read::symbol::Traits;
use crate::lowering::libc::variables::{self, Variable};
use crate::lowering::libc::{Libc, glibc};
use crate::lowering::link::inputs::{File, Origin};
use crate::lowering::link::job::Job;
use crate::lowering::neutral::Import;
use crate::lowering::plan::libc::Release;
use crate::lowering::plan::{Mode, Plan};
use crate::lowering::runtime::linux::LIBC_START;
use crate::model::error::{DiagnosticKind, Error, Problem, Result};
use crate::model::object::symbol::SymbolKind;

/// A stub's symbols, by name and version: the kind, and whether unversioned references bind to this version.
type Symbols<'i> = IndexMap<(&'i str, Option<String>), (SymbolKind, bool)>;

/// Makes the stub libraries. They come last, so that any real file that defines a symbol wins. A static link gets none.
pub fn stubs<'a>(job: &Job<'a>, machine: &Machine, imports: &[Import]) -> Result<Vec<File<'a>>> {
    if job.plan.has_no_loader() {
        return Ok(Vec::new());
    }
    let (mut libraries, answers) = (IndexMap::<&str, Symbols<'_>>::new(), answers(imports));
    for import in imports {
        let (library, version) = home(job, import);
        let is_answer = std::ptr::eq(import, answers[&*import.name]);
        let symbols = libraries.entry(library).or_default();
        symbols.entry((&import.name, version)).or_insert((import.kind, false)).1 |= is_answer;
    }
    for import in imports {
        for &alias in variable(&import.library, &import.name, import.kind).iter().flat_map(|it| it.names) {
            if let Some((library, version)) = alias_home(job, import, alias) {
                let is_answer = !answers.contains_key(alias);
                libraries.entry(library).or_default().entry((alias, version)).or_insert((import.kind, is_answer));
            }
        }
    }
    let stub = |(library, mut symbols): (&str, Symbols<'_>)| {
        // Lowered TLS accesses call `__tls_get_addr`, which no producer imports. Loading the C library provides it.
        if library.starts_with("libc.so") {
            symbols.insert(("__tls_get_addr", None), (SymbolKind::Function, true));
        }
        let (path, bytes) = job.store.hold(library, write(library, &symbols, machine)?.into());
        let mode = Mode { as_needed: true, ..Mode::default() };
        Ok(File { path, member: None, date: None, bytes, mode, origin: Origin::Imports })
    };
    libraries.into_iter().map(stub).collect()
}

/// By name, the import that unversioned references bind to: the first with no version, or else the first of all.
fn answers(imports: &[Import]) -> IndexMap<&str, &Import> {
    let mut answers = IndexMap::new();
    for import in imports.iter().filter(|import| import.version.is_none()).chain(imports) {
        answers.entry(&*import.name).or_insert(import);
    }
    answers
}

/// The library and version that an import binds to. glibc is several libraries, and symbols have moved between them.
fn home<'i>(job: &Job<'_>, import: &'i Import) -> (&'i str, Option<String>) {
    let (name, arch) = (&import.name, job.target.arch);
    let known = match &import.version {
        _ if !glibc::is_library(&import.library) => None,
        Some(_) => glibc::versions(name, arch).find(|version| version.name() == import.version),
        None => glibc::default(name, arch, Release::served(job.plan.libc_version, arch)),
    };
    known.map_or_else(|| (&*import.library, import.version.clone()), |version| (version.library(), version.name()))
}

/// The same for another name of an imported variable, if the library has that name.
fn alias_home<'i>(job: &Job<'_>, import: &'i Import, alias: &str) -> Option<(&'i str, Option<String>)> {
    let arch = job.target.arch;
    match glibc::default(alias, arch, Release::served(job.plan.libc_version, arch)) {
        _ if alias == &*import.name => None,
        _ if !glibc::is_library(&import.library) => Some((&*import.library, None)),
        known => known.map(|version| (version.library(), version.name())),
    }
}

/// What is known of a name, if it is a variable of the C library.
fn variable(library: &str, name: &str, kind: SymbolKind) -> Option<Variable> {
    let is_in_libc = || glibc::is_library(library) || library == "libc.so" || library.starts_with("ld-linux");
    (kind == SymbolKind::Data && is_in_libc()).then(|| variables::find(name))?
}

fn write(library: &str, symbols: &Symbols<'_>, machine: &Machine) -> Result<Vec<u8>> {
    let names: IndexSet<_> = symbols.keys().filter_map(|(_, version)| version.as_deref()).collect();
    let entries = symbols.iter().zip(0..).map(|(((name, version), &(kind, is_answer)), address)| {
        let (address, size, align) = match variable(library, name, kind) {
            Some(Variable { number, size, .. }) => ((symbols.len() + number) as u64, size, size),
            None => (address, 0, 1),
        };
        let (home, kind) = match kind {
            SymbolKind::Function => (Home::Code, elf::STT_FUNC),
            SymbolKind::Data => (Home::Writable, elf::STT_OBJECT),
            SymbolKind::ThreadLocal => (Home::ThreadLocal, elf::STT_TLS),
        };
        let (info, other) = (SymbolInfo::new(elf::STB_GLOBAL, kind), SymbolOther::default());
        let version = version.as_deref().and_then(|version| names.get_index_of(version));
        let version = version.map_or(Version::base(!is_answer), |index| Version::defined(index, !is_answer));
        let symbol = Definition { info, other, home, address, size, align };
        stub::Export { name: name.as_bytes(), version, symbol }
    });
    let version = |&name: &&str| version_script::Version { name: name.into(), parents: Vec::new() };
    let versions: Vec<_> = names.iter().map(version).collect();
    let (encoder, name) = (machine.encoder(), library.as_bytes());
    let request = Request { encoder, name, versions: &versions, gnu_hash: false, sysv_hash: false };
    stub::write(request, &FileHeader { e_machine: machine.number, ..FileHeader::default() }, entries.collect())
}

/// Checks the unversioned imports that resolved to a stub: each must come from one library, and the C library must
/// have its own.
pub fn check(job: &mut Job<'_>, program: &Program<'_>, imports: &[Import]) -> Result<()> {
    let (answers, libc) = (answers(imports), Libc::of(job.target, job.plan.libc_version));
    for import in imports.iter().filter(|import| import.version.is_none()) {
        let Some(symbol) = program.names.find(import.name.as_bytes()).map(|id| program.symbol(id)) else { continue };
        if !symbol.library().is_some_and(|library| program.libraries[library].is_import_stub()) {
            continue;
        }
        let (name, answer) = (&import.name, answers[&*import.name]);
        let is_glibc = glibc::is_library(&import.library);
        if import.library != answer.library && !(is_glibc && glibc::is_library(&answer.library)) {
            let both = format!("{name} is imported from both {} and {}", answer.library, import.library);
            let problem = format!("{both}, and an ELF loader finds a name in whichever library comes first");
            return Err(Error::usage(Problem::new(problem, "import it from one, or give each import its version")));
        }
        if let Some(libc) = libc.filter(|libc| libc.has_file(&import.library))
            && std::ptr::eq(import, answer)
            && symbol.is(Traits::STRONG)
            && let Some(warning) = libc.check(name)?
        {
            job.warn(DiagnosticKind::Loading, warning);
        }
    }
    Ok(())
}

/// Says why an import, or the C library's start-up function, is among the undefined symbols of a static link.
pub fn explain(error: Error, plan: &Plan, imports: &[Import]) -> Error {
    if let Error::Undefined { symbols, .. } = &error
        && plan.has_no_loader()
    {
        let missing: IndexSet<_> = symbols.iter().map(|symbol| symbol.split('@').next()).collect();
        if missing.contains(&Some(LIBC_START)) {
            let advice =
                "A static program takes its C library from libc.a; name that, or leave out --env to do without.";
            return error.amended(|problem| problem.and(advice));
        } else if let Some(Import { name, library, .. }) = imports.iter().find(|it| missing.contains(&Some(&*it.name)))
        {
            let advice = format!(
                "{name} is imported from {library}, and a static executable loads no library; for one that does, use \
                 --env gnu or --env musl, with the linkage pie or dynamic."
            );
            return error.amended(|problem| problem.and(advice));
        }
    }
    error
}
