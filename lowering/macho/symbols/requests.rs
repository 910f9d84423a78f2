//! The symbols that the settings name, spelled as in objects, with the leading underscore.

use std::fmt::{self, Display};

use crate::exports::macho::list::SymbolList;
use crate::files::Store;
use crate::lowering::constant_time::CELLS;
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::Role;
use crate::lowering::plan::macho::Listed;
use crate::lowering::runtime::darwin;
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::export::{Export, Exported, StatedAt};
use crate::model::names::text;
use crate::model::target::Kind;
use crate::model::text::to_utf8;

pub const PROGRAM_HEADER: &[u8] = b"__mh_execute_header";
/// dyld's function that binds a lazy pointer.
pub const BINDER: &[u8] = b"dyld_stub_binder";
/// Objective-C's function that sends a message.
pub const SEND: &[u8] = b"_objc_msgSend";

pub struct Requests<'a> {
    pub entry: Option<&'a [u8]>,
    pub initializer: Option<&'a [u8]>,
    required: Vec<&'a [u8]>,
    /// Pairs of an existing name and a new one.
    pub aliases: Vec<(&'a [u8], &'a [u8])>,
    pub directives: Vec<Directive<'a>>,
    pub exported: Option<SymbolList>,
    pub unexported: SymbolList,
    pub interposable: SymbolList,
    /// The names in the list of exports that are literal, and not patterns.
    pub listed: Vec<&'a [u8]>,
    pub reexported: Vec<&'a [u8]>,
    /// Names that the linker may define or use.
    own: Vec<&'a [u8]>,
}

pub struct Directive<'a> {
    pub name: &'a [u8],
    pub symbol: &'a [u8],
    /// The library that holds the symbol, if the export forwards to one.
    pub library: Option<String>,
    stated_at: StatedAt,
}

impl Display for Directive<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stated_at.mention(&text(self.name)))
    }
}

impl<'a> Requests<'a> {
    pub fn new(job: &mut Job<'a>, exports: &[Export]) -> Result<Self> {
        let (plan, options, store) = (job.plan, &job.plan.macho, job.store);
        let literal = |list: &SymbolList| store.keep_names(list.names().collect::<Vec<_>>().into_iter());
        let entry = plan.entry.as_deref().or(darwin::needs_start_up(plan).then_some(darwin::ENTRY));
        let entry = entry.map(|name| from_c(store, [name])[0]);
        let entry = entry.or(options.entry.as_deref().map(str::as_bytes)).unwrap_or(b"_main");
        let mut required = from_c(store, plan.keep.iter().map(String::as_str));
        required.extend(options.required.iter().map(String::as_bytes));
        let exported = options.exported.as_ref().map(|list| read(job, list, "-exported_symbol")).transpose()?;
        let reexported = read(job, &options.reexported, "-reexported_symbols_list")?;
        if reexported.has_patterns()
            && let Some(path) = options.reexported.files.first()
        {
            return Err(Error::unsupported(problem!("no pattern is re-exported", "list each name").at(path.display())));
        }
        let mut requests = Self {
            entry: (plan.kind == Kind::Bin).then_some(entry),
            initializer: options.initializer.as_deref().map(str::as_bytes),
            required,
            aliases: options.aliases.iter().map(|(old, new)| (old.as_bytes(), new.as_bytes())).collect(),
            directives: Vec::new(),
            listed: exported.iter().flat_map(literal).collect(),
            exported,
            unexported: read(job, &options.unexported, "-unexported_symbol")?,
            interposable: read(job, &options.interposable, "-interposable")?,
            reexported: literal(&reexported),
            own: [from_c(store, CELLS), vec![BINDER, PROGRAM_HEADER, SEND]].concat(),
        };
        requests.direct(store, exports);
        Ok(requests)
    }

    /// Replaces `directives` with those for these exports.
    pub fn direct(&mut self, store: &'a Store, exports: &[Export]) {
        fn source(export: &Export) -> (Option<&str>, &str) {
            match &export.source {
                Exported::Symbol(symbol) => (None, symbol),
                Exported::Forward(to) => {
                    to.rsplit_once('.').map_or((None, to), |(library, name)| (Some(library), name))
                }
            }
        }
        let names = from_c(store, exports.iter().map(|export| &*export.name));
        let symbols = from_c(store, exports.iter().map(|export| source(export).1));
        let directive = |((name, symbol), export): (_, &Export)| {
            let (library, stated_at) = (source(export).0.map(String::from), export.stated_at.clone());
            Directive { name, symbol, library, stated_at }
        };
        self.directives = names.into_iter().zip(symbols).zip(exports).map(directive).collect();
    }

    /// Whether the lists let a visible symbol be exported.
    pub fn shows(&self, name: &[u8]) -> bool {
        self.exported.as_ref().is_none_or(|list| list.contains(name)) && !self.unexported.contains(name)
    }

    /// The names that must be defined, each with the reason.
    pub fn needs(&self) -> impl Iterator<Item = (&'a [u8], &dyn Display)> {
        let because = |reason: &'static &str| move |name: &&'a [u8]| (*name, reason as &dyn Display);
        let own = self.directives.iter().filter(|directive| directive.library.is_none());
        (self.entry.iter().map(because(&"the entry point")))
            .chain(self.required.iter().chain(&self.initializer).map(because(&"the command line")))
            .chain(self.listed.iter().chain(&self.reexported).map(because(&"the list of exports")))
            .chain(own.map(|directive| (directive.symbol, directive as &dyn Display)))
    }

    pub fn mentions(&self) -> impl Iterator<Item = (Vec<&'a [u8]>, Role)> {
        let needs = self.needs().map(|(name, _)| name).chain(self.aliases.iter().map(|&(old, _)| old));
        let defines = self.aliases.iter().map(|&(_, new)| new);
        [(needs.collect(), Role::Needs), (defines.collect(), Role::Defines), (self.own.clone(), Role::Mentions)]
            .into_iter()
    }
}

fn from_c<'n>(store: &Store, names: impl IntoIterator<Item = &'n str>) -> Vec<&[u8]> {
    let spelled: Vec<_> = names.into_iter().map(|name| format!("_{name}")).collect();
    store.keep_names(spelled.iter().map(String::as_str))
}

/// Reads a list of symbols. `option` is the option that gives a single pattern, for messages.
fn read(job: &mut Job<'_>, listed: &Listed, option: &str) -> Result<SymbolList> {
    let mut list = SymbolList::default();
    listed.patterns.iter().for_each(|pattern| list.add(pattern, option));
    for path in &listed.files {
        let bytes = job.store.open(path)?.1;
        list.add_file(bytes, path.display());
        // ld64 accepts an empty list, but a failed generator often leaves one. A comment or /dev/null shows intent.
        if to_utf8(bytes).trim_ascii().is_empty() && !job.store.is_stream(path) {
            let problem = problem!("this list of symbols is empty", "if that is meant, put a # in it");
            job.warn(DiagnosticKind::Export, problem.at(path.display()));
        }
    }
    Ok(list)
}
