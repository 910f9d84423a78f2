//! What `.def` files and objects' directives ask of a link, beside its own options. The options have the last word.

use std::path::Path;

use hashbrown::{HashMap, HashSet};

use super::options::{PeOptions, SectionRule};
use super::read::directives::Directive;
use crate::exports::def::Image;
use crate::lowering::link::inputs::{File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::Align;
use crate::lowering::plan::Plan;
use crate::model::error::{Error, Result};
use crate::model::export::Export;
use crate::model::target::Kind;

pub struct Requests {
    pub options: PeOptions,
    /// The name by which clients load the image.
    pub name: String,
    pub entry: Option<String>,
    pub exports: Vec<Export>,
    /// Whether objects have added to the exports, so that those are no longer merged.
    pub has_new_exports: bool,
    /// Symbols to keep, each with whether it must be defined.
    pub roots: Vec<(String, bool)>,
    pub common_aligns: HashMap<String, Align>,
    /// Each key of `/FAILIFMISMATCH`, with its value and the file that gave it.
    agreed: HashMap<String, (String, String)>,
    seen_libraries: HashSet<String>,
    /// How many exports and roots have been asked for.
    demanded: [usize; 2],
}

impl Requests {
    pub fn new(plan: &Plan, inputs: &mut Inputs<'_>) -> Self {
        let mut options = plan.pe.clone();
        let mut stated_name = None;
        for Image { name, base, version, stack, heap, forwarded_data, sections } in std::mem::take(&mut inputs.images) {
            let header = &mut options.header;
            (header.image_base, header.image_version) = (header.image_base.or(base), header.image_version.or(version));
            (header.stack, header.heap) = (header.stack.or(stack), header.heap.or(heap));
            options.forwarded_data.extend(forwarded_data);
            let rules = sections.iter().flat_map(|(name, initials)| SectionRule::of(name, initials));
            options.section_rules = rules.chain(options.section_rules).collect();
            stated_name = stated_name.or(name);
        }
        let optional = plan.undefined.iter().chain(&inputs.undefined).map(|name| (name.clone(), false));
        Self {
            options,
            name: image_name(plan, stated_name),
            entry: plan.entry.clone(),
            exports: std::mem::take(&mut inputs.exports),
            has_new_exports: false,
            roots: plan.keep.iter().map(|name| (name.clone(), true)).chain(optional).collect(),
            common_aligns: HashMap::new(),
            agreed: HashMap::new(),
            seen_libraries: HashSet::new(),
            demanded: [0; 2],
        }
    }

    pub fn add(&mut self, job: &mut Job<'_>, file: File<'_>, directive: Directive<'_>) -> Result<()> {
        let options = &mut self.options;
        match directive {
            Directive::Export((export, is_data)) => {
                options.note_export(&export, is_data);
                self.exports.push(export);
                self.has_new_exports = true;
            }
            Directive::DefaultLibrary(name) => options.default_libraries.push(name.into()),
            Directive::NoDefaultLibrary(name) if name.is_empty() => options.no_default_libraries = true,
            Directive::NoDefaultLibrary(name) => options.excluded_libraries.push(name.into()),
            Directive::Include(name, is_required) => self.roots.push((name, is_required)),
            Directive::Alternate(pair) => options.alternates.push(pair),
            Directive::Agree((key, value)) => {
                let (known, source) = self.agreed.entry_ref(&key).or_insert_with(|| (value.clone(), file.to_string()));
                if *known != value {
                    let message = format!("its {key} is {value}, and that of {source} is {known}; build both alike");
                    return Err(Error::input(file, message));
                }
            }
            Directive::Merge(pair) => options.merges.push(pair),
            Directive::Section(rule) => options.section_rules.insert(0, rule),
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
            Directive::Unknown(word) => job.warn(format!("{file}: the directive `{word}` is unknown, and is ignored")),
        }
        Ok(())
    }

    /// The symbols that have been asked for since the last call.
    pub fn new_demands(&mut self) -> impl Iterator<Item = &str> + Clone {
        let [exports, roots] = std::mem::replace(&mut self.demanded, [self.exports.len(), self.roots.len()]);
        let exported = self.exports[exports..].iter().filter_map(Export::symbol_name);
        exported.chain(self.roots[roots..].iter().map(|(name, _)| &**name))
    }

    /// The same for default libraries, by their file names.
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

/// The digits after the dot in `demo-1.2` are none.
fn has_extension(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|it| it.as_encoded_bytes().first().is_some_and(u8::is_ascii_alphabetic))
}

/// An option's name, else a `.def` file's, else the output's.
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
