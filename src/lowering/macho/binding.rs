//! What the image exports, what it leaves to dyld, and which libraries it loads.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use object::macho;
use rayon::prelude::*;

use super::made::PROGRAM_HEADER;
use super::objc::SEND;
use super::options::{Listed, Undefined};
use super::program::{Offer, Program};
use super::resolve::{self, Provider};
use super::stubs::BINDER;
use super::symbol::{Flags, Place, Symbol};
use crate::exports::macho::list::SymbolList;
use crate::exports::macho::{Identity, Nature, SYSTEM_LIBRARY};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::report::{Finding, near_miss, undefined};
use crate::lowering::link::resolve::Role;
use crate::lowering::timing::CELLS;
use crate::model::error::{Error, Result};
use crate::model::export::{Export, Exported};
use crate::model::names::{demangled, text};
use crate::model::target::Kind;

/// The names that the settings speak of, as objects spell them.
pub struct Wishes<'a> {
    entry: Option<&'a [u8]>,
    required: Vec<&'a [u8]>,
    /// Each an existing name and a new one.
    pub aliases: Vec<(&'a [u8], &'a [u8])>,
    directives: Vec<Directive<'a>>,
    exported: Option<SymbolList>,
    unexported: SymbolList,
    /// The names in the list of exports that are no patterns.
    listed: Vec<&'a [u8]>,
    reexported: Vec<&'a [u8]>,
    /// Names that the linker may define or use.
    own: Vec<&'a [u8]>,
}

struct Directive<'a> {
    name: &'a [u8],
    symbol: &'a [u8],
    /// For a forwarder.
    library: Option<String>,
}

impl<'a> Wishes<'a> {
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
    fn needs(&self) -> impl Iterator<Item = (&'a [u8], &'static str)> {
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

pub fn bind<'a>(
    job: &mut Job<'_>,
    program: &mut Program<'a>,
    wishes: &Wishes<'a>,
    providers: &[Provider],
) -> Result<()> {
    leave_undefined(job, program);
    require(program, wishes)?;
    let is_shown = |symbol: &Symbol, name: &[u8]| {
        let is_listed = wishes.exported.as_ref().map_or(!symbol.is(Flags::UNSHARED), |list| list.contains(name));
        is_listed && !wishes.unexported.contains(name)
    };
    program.globals.par_iter_mut().zip(program.names.all()).with_min_len(1 << 12).for_each(|(symbol, name)| {
        let is_own = matches!(symbol.place, Place::Piece(..) | Place::Absolute(_) | Place::Header);
        symbol.flags.set(Flags::EXPORTED, is_own && !symbol.is(Flags::HIDDEN) && is_shown(symbol, name));
    });
    offer(job, program, wishes, providers)?;
    let is_flat = program.options.flat_namespace && !program.shape.is_program();
    let may_move = |symbol: &&mut Symbol| symbol.is(Flags::EXPORTED) && (is_flat || symbol.is(Flags::WEAK));
    for symbol in program.globals.iter_mut().filter(may_move).filter(|symbol| symbol.piece().is_some()) {
        symbol.flags.set(Flags::REPLACEABLE, program.shape.dynamic);
    }
    Ok(())
}

/// Settles the symbols that may go without a definition.
fn leave_undefined(job: &mut Job<'_>, program: &mut Program<'_>) {
    let options = program.options;
    let looked_up: HashSet<_> = options.looked_up.iter().map(String::as_bytes).collect();
    let all = program.globals.iter_mut().zip(program.names.all());
    for (symbol, name) in all.filter(|(symbol, _)| symbol.place == Place::Undefined && symbol.is(Flags::USED)) {
        if options.undefined != Undefined::Fail || looked_up.contains(name) {
            symbol.place = Place::LookedUp;
            if options.undefined == Undefined::Warn {
                job.warn(format_args!("undefined symbol: {}", demangled(name)));
            }
        } else if symbol.is(Flags::OPTIONAL) && !options.define_weak_references {
            *symbol = Symbol::hidden(Place::Absolute([0; 8]));
        }
    }
}

fn require(program: &mut Program<'_>, wishes: &Wishes<'_>) -> Result<()> {
    let mut findings = Vec::new();
    for (name, reason) in wishes.needs() {
        match program.names.find(name).filter(|&id| program.symbol(id).place != Place::Undefined) {
            Some(id) => program.roots.push(id),
            None => {
                let advice = findings.is_empty().then(|| near_miss(name, program.defined_names())).flatten();
                findings.push(Finding { name, places: vec![reason], advice });
            }
        }
    }
    program.entry = wishes.entry.and_then(|name| program.names.find(name));
    if findings.is_empty() { Ok(()) } else { Err(undefined(&findings, |reason| reason.to_string())) }
}

/// Follows the directives, and passes on the libraries' symbols that the lists name.
fn offer<'a>(job: &mut Job<'_>, program: &mut Program<'a>, wishes: &Wishes<'a>, providers: &[Provider]) -> Result<()> {
    let (mut offered, mut by_library) = (HashSet::new(), HashMap::new());
    for &Directive { name, symbol: source, ref library } in &wishes.directives {
        let (id, symbol) = match library {
            Some(library) => {
                let symbols = by_library.entry(library).or_insert_with(|| symbols_of(program, providers, library));
                let found = program.names.find(source).and_then(|id| Some((id, *symbols.get(&id)?)));
                let [name, source] = [name, source].map(|name| text(&name[1..]));
                let missing =
                    || format!("the export {name} forwards to {library}.{source}, which no linked library has");
                found.ok_or_else(|| Error::usage(format!("{}; add {library}.dylib to the link", missing())))?
            }
            None => program.names.find(source).map(|id| (id, program.symbol(id))).unwrap_or_default(),
        };
        let is_plain = name == source && !symbol.is_import();
        if let Some(namesake) = program.names.find(name) {
            program.globals[namesake.index()].flags.set(Flags::EXPORTED, is_plain);
        }
        if !is_plain && offered.insert(name) {
            let flags = symbol.flags & if symbol.is_import() { Flags::all() } else { Flags::THREAD_LOCAL };
            program.offers.push(Offer { name, id, symbol: Symbol { flags, ..symbol } });
        }
    }
    for (name, id) in
        wishes.listed.iter().chain(&wishes.reexported).filter_map(|&it| Some((it, program.names.find(it)?)))
    {
        match program.symbol(id) {
            symbol if symbol.is_import() && offered.insert(name) => program.offers.push(Offer { name, id, symbol }),
            symbol if symbol.is(Flags::HIDDEN) => {
                job.warn(format_args!("{} is hidden, so it is not exported", demangled(name)))
            }
            _ => {}
        }
    }
    match program.offers.iter().find(|offer| offer.symbol.is_import() && program.ordinal(offer.symbol).0 < 0) {
        Some(offer) => Err(Error::usage(format!(
            "the export {} lies in no library that can be named; define it",
            text(offer.name)
        ))),
        None => Ok(()),
    }
}

/// Of the library whose file's name, less its extension, is `stem`.
fn symbols_of(program: &Program<'_>, providers: &[Provider], stem: &str) -> HashMap<SymbolId, Symbol> {
    let has_stem = |path: &String| Path::new(path).file_stem() == Some(stem.as_ref());
    let Some(index) = program.libraries.iter().position(|(name, it)| has_stem(&it.file) || has_stem(name)) else {
        return HashMap::new();
    };
    let all = providers.iter().flat_map(|provider| provider.ids.iter().zip(&provider.symbols));
    let symbol = |(&id, &(nature, library)): (_, &(Nature, u32))| {
        let flags = if nature.thread_local { Flags::THREAD_LOCAL } else { Flags::empty() };
        (library as usize == index).then_some((id, Symbol { place: Place::Library(library), flags }))
    };
    all.filter_map(symbol).collect()
}

/// Numbers the libraries that the image loads, given the symbols that it imports.
pub fn settle_libraries(program: &mut Program<'_>, imports: &[SymbolId]) -> Result<()> {
    let used = imports.iter().map(|&id| program.symbol(id)).chain(program.offers.iter().map(|offer| offer.symbol));
    let mut all_optional = vec![None; program.libraries.len()];
    for symbol in used {
        if let Place::Library(index) = symbol.place {
            *all_optional[index as usize].get_or_insert(true) &= symbol.is(Flags::OPTIONAL);
        }
    }
    for (library, all_optional) in program.libraries.values_mut().zip(all_optional) {
        library.needed = !library.host && (library.needed || all_optional.is_some());
        library.weak |= all_optional == Some(true) && library.identity.install_name != SYSTEM_LIBRARY;
    }
    let first_needed = program.libraries.values().find(|library| library.needed);
    let is_system =
        program.plan.name.as_ref().is_some_and(|name| name == SYSTEM_LIBRARY || name.starts_with("/usr/lib/system/"));
    match first_needed {
        Some(library) if !program.shape.dynamic => {
            return Err(Error::input(&library.file, "a static program cannot load a library; leave it out"));
        }
        // dyld refuses an image that loads nothing.
        None if program.shape.dynamic && !is_system => {
            let index = resolve::library(&mut program.libraries, SYSTEM_LIBRARY, Identity::named(SYSTEM_LIBRARY));
            program.libraries[index as usize].needed = true;
        }
        _ => {}
    }
    program
        .libraries
        .values_mut()
        .filter(|library| library.needed)
        .zip(1..)
        .for_each(|(it, ordinal)| it.ordinal = ordinal);
    if program.loaded().count() > macho::MAX_LIBRARY_ORDINAL.into() {
        return Err(Error::usage(format!(
            "an image can load at most {} libraries; join some",
            macho::MAX_LIBRARY_ORDINAL
        )));
    }
    Ok(())
}
