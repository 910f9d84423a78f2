//! The errors and warnings that a link gives only on request.

use std::collections::HashSet;

use object::macho;

use super::layout::got_and_stubs::Tables;
use super::layout::sections::Sections;
use super::read::object::Entry;
use super::read::symbol::Flags;
use super::relocations::scan::IMPORTS;
use super::symbols::libraries::Provider;
use super::symbols::program::Program;
use super::symbols::sites;
use crate::dwarf::frame::compact::needs_dwarf;
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::plan::Source;
use crate::lowering::plan::severity::Severity;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};

pub fn symbols(job: &mut Job<'_>, program: &Program<'_>, live: &Live, tables: &Tables) -> Result<()> {
    let (checks, name) = (&program.options.checks, |id| program.plan.wording.symbol(program.name(id)));
    let mut imports = tables.slots.table(IMPORTS).iter();
    if checks.refuse_weak_imports
        && let Some(&id) = imports.find(|&&id| program.symbol(id).is(Flags::OPTIONAL))
    {
        let problem = format!("{} is a weak import, which -no_weak_imports forbids", name(id));
        return Err(Error::usage(problem!("{problem}", "link for a newer macOS, or do without it")));
    }
    let Some(severity) = checks.weak_exports else { return Ok(()) };
    for (id, symbol) in program.having(Flags::WEAK | Flags::OVERRIDES) {
        let Some(atom) = symbol.atom().filter(|&atom| symbol.is(Flags::EXPORTED) && live.has(atom)) else {
            continue;
        };
        let (file, problem) =
            (program.object(atom).file, format!("the export {} is weak, or overrides a weak one", name(id)));
        if severity == Severity::Fail {
            return Err(Error::input(file, problem!("{problem}, which -no_weak_exports forbids", "hide it")));
        }
        job.warn(DiagnosticKind::Input, Problem::from(problem).at(file));
    }
    Ok(())
}

pub fn contents(job: &mut Job<'_>, program: &Program<'_>, sections: &Sections<'_>) -> Result<()> {
    let checks = &program.options.checks;
    for (_, output) in sections.iter() {
        if checks.refuse_initializers
            && output.flags.typ() == macho::S_MOD_INIT_FUNC_POINTERS
            && let Some(member) = output.members.iter().find(|member| member.size != 0)
        {
            let file = program.object(member.atom).file;
            return Err(Error::input(file, problem!("it has a constructor, which -no_inits forbids", "remove it")));
        }
        if output.flags.typ() == macho::S_MOD_INIT_FUNC_POINTERS && output.size != 0 && is_unstarted(program) {
            let problem = "the program has constructors, and nothing will call them";
            job.warn(DiagnosticKind::Loading, problem!("{problem}", "leave out --entry, and start in `main`"));
        }
        if checks.warn_compact_unwind {
            output.members.iter().for_each(|member| frames(job, program, member.atom));
        }
    }
    Ok(())
}

/// Whether the program has no dyld, starts at an entry point of its own, and does not look for its constructors.
fn is_unstarted(program: &Program<'_>) -> bool {
    let finds_them = program.boundaries.iter().any(|boundary| boundary.section == Some(b"__mod_init_func"));
    !program.shape.dynamic && program.plan.entry.is_some() && !finds_them
}

fn frames(job: &mut Job<'_>, program: &Program<'_>, atom: AtomId) {
    for frame in program.object(atom).frames(atom.index).filter(|it| needs_dwarf(program.shape.cpu.arch(), it.word)) {
        let problem = Problem::from("no compact word describes the frame, so it needs an FDE");
        job.warn(DiagnosticKind::DebugInfo, problem.at(sites::site(program, atom, frame.offset)));
    }
}

pub fn libraries(job: &mut Job<'_>, program: &Program<'_>, providers: &[Provider], uses: &[Option<bool>]) {
    let checks = &program.options.checks;
    for option in &program.options.lazy_libraries {
        let problem = problem!("{option} is loaded at launch, as with today's ld64", "to load it later, use dlopen");
        job.warn(DiagnosticKind::Loading, problem);
    }
    if checks.warn_duplicate_libraries {
        let mut seen = HashSet::new();
        for input in &program.plan.inputs {
            if let Source::Library(name) = &input.source
                && !seen.insert(name)
            {
                job.warn(DiagnosticKind::NoEffect, format_args!("-l{} is given more than once", name.display()));
            }
        }
    }
    for (library, used) in program.libraries.values().zip(uses) {
        if checks.warn_unused_libraries && used.is_none() && library.ordinal != 0 && !library.is_deliberate() {
            let problem = Problem::from("it is loaded, and nothing in it is used");
            job.warn(DiagnosticKind::NoEffect, problem.at(&library.file));
        }
    }
    if checks.warn_commons {
        commons(job, program, providers);
    }
}

/// A common symbol that a library also defines is most often a declaration that lacks `extern`.
fn commons(job: &mut Job<'_>, program: &Program<'_>, providers: &[Provider]) {
    let provided: HashSet<_> = providers.iter().flat_map(|provider| &provider.ids).collect();
    for object in &program.objects {
        for (index, sym, id) in object.globals() {
            let has_won = || program.symbol(id).place == object.own_symbol(index).place;
            if Entry::of(sym) == Entry::Common && provided.contains(&id) && has_won() {
                let name = program.plan.wording.symbol(program.name(id));
                let problem = problem!("its common symbol {name} hides a library's", "declare it extern");
                job.warn(DiagnosticKind::Duplicate, problem.at(object.file));
            }
        }
    }
}
