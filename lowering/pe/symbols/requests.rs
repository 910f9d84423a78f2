//! What `.def` files and objects' directives ask of a link, beside its own options. The link's options take precedence.

use std::path::Path;

use hashbrown::{HashMap, HashSet};

use crate::exports::def::Image;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::{File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::pack::Align;
use crate::lowering::pe::read::directives::Directive;
use crate::lowering::plan::Plan;
use crate::lowering::plan::pe::{PeOptions, SectionRule};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::export::{Export, LibraryVersion};
use crate::model::target::Kind;

#[derive(Default)]
pub struct Requests {
    pub options: PeOptions,
    /// The name by which clients load the image.
    pub name: String,
    /// Whether a `.def` file states the name.
    has_name: bool,
    pub entry: Option<String>,
    pub exports: Vec<Export>,
    /// Whether objects have added to the exports, which then have to be merged again.
    pub has_new_exports: bool,
    /// Symbols to keep, each with whether it must be defined.
    pub roots: Vec<(String, bool)>,
    /// The sections that options and `.def` files give attributes to.
    pub named_sections: Vec<String>,
    pub common_aligns: HashMap<String, Align>,
    /// The default libraries that were not found.
    pub missing_libraries: Vec<String>,
    /// Each key of `/FAILIFMISMATCH`, with its value and the file that gave it.
    agreed: HashMap<String, (String, String)>,
    seen_libraries: HashSet<String>,
    /// Each library that an object conflicts with, and that object.
    disallowed: HashMap<String, String>,
    /// The `/SECTION` directives of objects, in order.
    section_rules: Vec<SectionRule>,
    /// How many of `exports` and of `roots` have been returned by `new_demands`.
    demanded: [usize; 2],
}

impl Requests {
    pub fn new(plan: &Plan, inputs: &mut Inputs<'_>) -> Self {
        let mut options = plan.pe.clone();
        let (mut stated_name, mut section_rules) = (None, Vec::new());
        let version = inputs.library_version(plan).map(|(LibraryVersion([major, minor, _]), _)| [major, minor]);
        options.header.image_version = options.header.image_version.or(version);
        for Image { name, base, version: _, stack, heap, kinds, sections } in std::mem::take(&mut inputs.images) {
            let header = &mut options.header;
            header.image_base = header.image_base.or(base);
            (header.stack, header.heap) = (header.stack.or(stack), header.heap.or(heap));
            options.export_kinds.extend(kinds);
            let rules = sections.iter().flat_map(|(name, initials)| SectionRule::of(name, initials));
            section_rules.extend(rules);
            stated_name = stated_name.or(name);
        }
        section_rules.append(&mut options.section_rules);
        let named_sections = section_rules.iter().map(|rule| rule.name.clone()).collect();
        options.section_rules = section_rules;
        let has_name = stated_name.is_some();
        let optional = plan.undefined.iter().chain(&inputs.undefined).map(|name| (name.clone(), false));
        Self {
            options,
            name: image_name(plan, stated_name),
            has_name,
            named_sections,
            entry: plan.entry.clone(),
            exports: std::mem::take(&mut inputs.exports),
            roots: plan.keep.iter().map(|name| (name.clone(), true)).chain(optional).collect(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, job: &mut Job<'_>, file: File<'_>, directive: Directive<'_>) -> Result<()> {
        let options = &mut self.options;
        match directive {
            Directive::Export((export, kind)) => {
                options.note_export(&export, kind);
                self.exports.push(export);
                self.has_new_exports = true;
            }
            // The tool that wrote the `.exp` file has also written the import library, so none is written by default.
            Directive::ExportTable(name) => {
                options.usual_interface = None;
                options.automatic.wanted.get_or_insert(false);
                if !self.has_name {
                    self.name = image_name(job.plan, Some(name).filter(|name| !name.is_empty()));
                }
            }
            Directive::DisallowLibrary(name) => {
                self.disallowed.entry(library_file(name.into()).to_lowercase()).or_insert_with(|| file.to_string());
            }
            Directive::DefaultLibrary(name) => options.default_libraries.push(name.into()),
            Directive::NoDefaultLibrary(name) if name.is_empty() => options.no_default_libraries = true,
            Directive::NoDefaultLibrary(name) => options.excluded_libraries.push(name.into()),
            Directive::Include(name, is_required) => self.roots.push((name, is_required)),
            Directive::Alternate(pair) => options.alternates.push(pair),
            Directive::Agree((key, value)) => {
                let (known, source) = self.agreed.entry_ref(&key).or_insert_with(|| (value.clone(), file.to_string()));
                if *known != value {
                    let message = problem!("its {key} is {value}, and that of {source} is {known}", "build both alike");
                    return Err(Error::input(file, message));
                }
            }
            Directive::Merge(pair) => options.merges.push(pair),
            Directive::Section(rule) => self.section_rules.push(rule),
            Directive::AlignCommon(name, power) => {
                let align = self.common_aligns.entry(name).or_default();
                *align = Align::of(1 << power).max(*align);
            }
            Directive::ExcludeSymbols(names) => {
                options.automatic.excluded_symbols.extend(names.split(',').map(String::from));
            }
            Directive::Entry(name) => _ = self.entry.get_or_insert(name),
            Directive::Subsystem(_) if options.header.subsystem.is_some() => {}
            Directive::Subsystem(text) => options.header.set_subsystem(&text).map_err(|it| Error::input(file, it))?,
            Directive::Stack(sizes) => _ = options.header.stack.get_or_insert(sizes),
            Directive::Heap(sizes) => _ = options.header.heap.get_or_insert(sizes),
            Directive::ManifestDependency(attributes) => options.manifest.dependencies.push(attributes),
            Directive::Checksum => options.header.checksum = true,
            Directive::Unknown(word) => {
                let problem = Problem::from(format_args!("the directive `{word}` is unknown, and is ignored"));
                job.warn(DiagnosticKind::NoEffect, problem.at(file));
            }
        }
        Ok(())
    }

    /// The names that have to be defined, each with what needs it.
    pub fn required(&self, names: &Names<'_>) -> impl Iterator<Item = (SymbolId, &'static str)> {
        let kept = self.roots.iter().filter(|(_, is_required)| *is_required).map(|it| (&it.0, "a request to keep it"));
        let named = self.entry.iter().map(|name| (name, "the entry point")).chain(kept);
        named.filter_map(|(name, what)| Some((names.find(name.as_bytes())?, what)))
    }

    /// The options, once every directive has been read. Of several rules for a section, the last wins.
    pub fn take_options(&mut self) -> PeOptions {
        let mut options = std::mem::take(&mut self.options);
        options.section_rules.splice(..0, self.section_rules.drain(..).rev());
        options
    }

    /// Microsoft's runtimes forbid each other with `/DISALLOWLIB`, since a program that mixes them has two heaps.
    pub fn warn_of_conflicts(&mut self, job: &mut Job<'_>, files: &[File<'_>]) {
        if self.disallowed.is_empty() {
            return;
        }
        for archive in files.chunk_by(|a, b| std::ptr::eq(a.path, b.path)) {
            let (path, name) = (archive[0].path.display(), archive[0].path.file_name().unwrap_or_default());
            if let Some(object) = self.disallowed.remove(&name.to_string_lossy().to_lowercase()) {
                let problem =
                    problem!("{object} conflicts with {path}", "build all for one runtime, or use /NODEFAULTLIB");
                job.warn(DiagnosticKind::Input, problem);
            }
        }
    }

    /// The symbols that have been asked for since the last call.
    pub fn new_demands(&mut self) -> impl Iterator<Item = &str> + Clone {
        let [exports, roots] = std::mem::replace(&mut self.demanded, [self.exports.len(), self.roots.len()]);
        let exported = self.exports[exports..].iter().filter_map(Export::symbol_name);
        exported.chain(self.roots[roots..].iter().map(|(name, _)| &**name))
    }

    /// The file names of the default libraries that have been asked for since the last call.
    pub fn new_libraries(&mut self) -> Vec<String> {
        let options = &mut self.options;
        self.seen_libraries.extend(options.excluded_libraries.drain(..).map(|it| library_file(it).to_lowercase()));
        let named = options.default_libraries.drain(..).map(library_file);
        named.filter(|name| !options.no_default_libraries && self.seen_libraries.insert(name.to_lowercase())).collect()
    }
}

fn library_file(name: String) -> String {
    if has_extension(&name) { name } else { name + ".lib" }
}

/// An extension starts with a letter, so `demo-1.2` has none.
fn has_extension(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|it| it.as_encoded_bytes().first().is_some_and(u8::is_ascii_alphabetic))
}

/// The name that an option gives the image, else the one in a `.def` file, else the output's file name.
fn image_name(plan: &Plan, stated: Option<String>) -> String {
    let own = plan.output.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_stem = |name: &str| plan.output.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name));
    let named = plan.name.as_ref().map(|name| name.to_string_lossy().into_owned());
    match (named.filter(|name| *name != own), stated.filter(|name| !is_stem(name))) {
        (Some(name), _) => name,
        (None, Some(name)) if has_extension(&name) => name,
        (None, Some(name)) => name + if plan.kind == Kind::Shared { ".dll" } else { ".exe" },
        (None, None) => own,
    }
}
