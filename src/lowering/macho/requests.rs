//! The names that the settings speak of, as objects spell them.

use super::objc::SEND;
use super::options::Listed;
use super::stubs::BINDER;
use super::supplied::PROGRAM_HEADER;
use crate::exports::macho::list::SymbolList;
use crate::lowering::link::job::Job;
use crate::lowering::link::resolve::Role;
use crate::lowering::timing::CELLS;
use crate::model::error::Result;
use crate::model::export::{Export, Exported};
use crate::model::target::Kind;

pub struct Requests<'a> {
    pub entry: Option<&'a [u8]>,
    required: Vec<&'a [u8]>,
    /// Each an existing name and a new one.
    pub aliases: Vec<(&'a [u8], &'a [u8])>,
    pub directives: Vec<Directive<'a>>,
    pub exported: Option<SymbolList>,
    pub unexported: SymbolList,
    /// The names in the list of exports that are no patterns.
    pub listed: Vec<&'a [u8]>,
    pub reexported: Vec<&'a [u8]>,
    /// Names that the linker may define or use.
    own: Vec<&'a [u8]>,
}

pub struct Directive<'a> {
    pub name: &'a [u8],
    pub symbol: &'a [u8],
    /// For a forwarder.
    pub library: Option<String>,
}

impl<'a> Requests<'a> {
    pub fn new(job: &Job<'a>, exports: &[Export]) -> Result<Self> {
        let (plan, options, store) = (job.plan, &job.plan.macho, job.store);
        let from_c = |names: &mut dyn Iterator<Item = &str>| {
            store.keep_names(names.map(|name| format!("_{name}")).collect::<Vec<_>>().iter().map(String::as_str))
        };
        let read = |listed: &Listed| {
            let mut list = SymbolList::default();
            listed.patterns.iter().for_each(|pattern| list.add(pattern));
            listed
                .files
                .iter()
                .try_for_each(|path| store.open(path).map(|(_, bytes)| list.add_file(bytes)))
                .map(|()| list)
        };
        let literal = |list: &SymbolList| store.keep_names(list.names().collect::<Vec<_>>().into_iter());
        let entry = plan.entry.as_deref().map(|name| from_c(&mut [name].into_iter())[0]);
        let entry = entry.or(options.entry.as_deref().map(str::as_bytes)).unwrap_or(b"_main");
        let mut required = from_c(&mut plan.keep.iter().map(String::as_str));
        required.extend(options.required.iter().map(String::as_bytes));

        fn source(export: &Export) -> (Option<&str>, &str) {
            match &export.source {
                Exported::Symbol(symbol) => (None, symbol),
                Exported::Forward(to) => {
                    to.rsplit_once('.').map_or((None, to), |(library, name)| (Some(library), name))
                }
            }
        }
        let names = from_c(&mut exports.iter().map(|export| &*export.name));
        let symbols = from_c(&mut exports.iter().map(|export| source(export).1));
        let directive =
            |((name, symbol), export)| Directive { name, symbol, library: source(export).0.map(String::from) };
        let exported = options.exported.as_ref().map(read).transpose()?;
        Ok(Self {
            entry: (plan.kind == Kind::Bin).then_some(entry),
            required,
            aliases: options.aliases.iter().map(|(old, new)| (old.as_bytes(), new.as_bytes())).collect(),
            directives: names.into_iter().zip(symbols).zip(exports).map(directive).collect(),
            listed: exported.iter().flat_map(literal).collect(),
            exported,
            unexported: read(&options.unexported)?,
            reexported: literal(&read(&options.reexported)?),
            own: [from_c(&mut CELLS.into_iter()), vec![BINDER, PROGRAM_HEADER, SEND]].concat(),
        })
    }

    /// Those that must be defined, each with the reason.
    pub fn needs(&self) -> impl Iterator<Item = (&'a [u8], &'static str)> {
        let because = |reason| move |name: &&'a [u8]| (*name, reason);
        let own = self.directives.iter().filter(|directive| directive.library.is_none());
        (self.entry.iter().map(because("the entry point")))
            .chain(self.required.iter().map(because("the command line")))
            .chain(self.listed.iter().chain(&self.reexported).map(because("the list of exports")))
            .chain(own.map(|directive| (directive.symbol, "an export")))
    }

    pub fn mentions(&self) -> impl Iterator<Item = (Vec<&'a [u8]>, Role)> {
        let needs = self.needs().map(|(name, _)| name).chain(self.aliases.iter().map(|&(old, _)| old));
        let defines = self.aliases.iter().map(|&(_, new)| new);
        [(needs.collect(), Role::Needs), (defines.collect(), Role::Defines), (self.own.clone(), Role::Mentions)]
            .into_iter()
    }
}
