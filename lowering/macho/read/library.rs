//! A dynamic library or its text stub, with all that it re-exports.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::macho::{self, Version};
use object::read::macho::MachHeader;

use super::history::{Era, History};
use super::{Command, Damage, LE, clients, part, search};
use crate::exports::macho::{Clients, Identity, Interface, Nature, spelled, tbd, trie};
use crate::files::Store;
use crate::lowering::link::ids::FileId;
use crate::lowering::link::inputs::File;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::macho::machine::Cpu;
use crate::lowering::plan::{LoadKind, Plan};
use crate::lowering::universal;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::os_string;

/// What a library gives a link.
#[derive(Default)]
pub struct Dylib {
    /// Its own identity, and then those of the libraries that held some of its symbols on older systems.
    pub identities: Vec<Identity>,
    /// For each symbol: its nature, and the index in `identities` of the library that holds it.
    pub symbols: Vec<(Nature, u32)>,
    /// `MH_DEAD_STRIPPABLE_DYLIB`: the image need not load the library unless it uses a symbol from it.
    pub is_strippable: bool,
    pub clients: Clients,
    /// The deployment targets for which the library would read the same: see `history.rs`.
    pub versions: Range<Version>,
}

/// What one file describes. A text stub may hold several libraries, of which the first is its own.
#[derive(Default)]
struct Described {
    interfaces: Vec<Interface>,
    rpaths: Vec<OsString>,
    is_strippable: bool,
}

pub struct Reader<'a, 'f> {
    pub plan: &'a Plan,
    pub store: &'a Store,
    pub cpu: Cpu,
    /// The oldest macOS that the link is for.
    pub oldest: Version,
    /// The link's files, among which a re-exported library may be.
    pub files: &'f [File<'a>],
    /// How many of `files` the settings name. Objects' linker options asked for the rest.
    pub named: usize,
}

impl<'a> Reader<'a, '_> {
    /// The library, and the names of its symbols.
    pub fn read(&self, id: FileId) -> Result<(Dylib, Vec<&'a [u8]>)> {
        let file = self.files[id.index()];
        let (dylib, names) = self.gather(file)?;
        match clients::refusal(self.plan, &dylib.clients) {
            None => Ok((dylib, names)),
            // A library that an object asked for is only a hint, so it is skipped and not refused. Swift's objects ask
            // for frameworks' private parts too.
            Some(_) if id.index() >= self.named => {
                Ok((Dylib { versions: dylib.versions, ..Dylib::default() }, Vec::new()))
            }
            Some(problem) => Err(Error::input(file, problem)),
        }
    }

    fn gather(&self, file: File<'a>) -> Result<(Dylib, Vec<&'a [u8]>)> {
        let (mut dylib, mut all, mut era) = (Dylib::default(), Vec::new(), Era::new(self.oldest));
        let (mut waiting, mut seen, mut outer) = (vec![file], HashSet::new(), None);
        while let Some(file) = waiting.pop() {
            let Described { mut interfaces, rpaths, is_strippable } = self.describe(file)?;
            let rest = interfaces.drain(1..).rev();
            let mut included: HashMap<_, _> = rest.map(|it| (it.identity.install_name.clone(), it)).collect();
            while let Some(Interface { identity, clients, reexports, names, symbols }) = interfaces.pop() {
                let mut symbols = spelled(self.store.keep(names), &symbols).collect();
                let history = History::extract(&mut symbols, &identity, &mut era);
                if outer.is_none() {
                    (dylib.clients, dylib.is_strippable) = (clients, is_strippable);
                }
                // A re-exported library may have been a public one of its own at the deployment target.
                let is_renamed = history.identity.install_name != identity.install_name;
                let stands_alone = outer.is_none() || is_renamed && history.identity.is_public();
                let library = if stands_alone { dylib.index_of(&history.identity) } else { 0 };
                dylib.add(&mut all, library, symbols, &history, outer.as_ref());
                outer.get_or_insert(history);
                seen.insert(identity.install_name);
                for name in reexports.into_iter().filter(|name| seen.insert(name.clone())) {
                    match included.remove(&name) {
                        Some(interface) => interfaces.push(interface),
                        None => waiting.push(self.find(file, &name, &rpaths)?),
                    }
                }
            }
        }
        Ok((Dylib { versions: era.same, ..dylib }, all))
    }

    fn describe(&self, file: File<'a>) -> Result<Described> {
        if tbd::is_stub(file.bytes) {
            let interfaces = tbd::parse(file.bytes, &file.to_string(), self.cpu.arch())?;
            return Ok(Described { interfaces, ..Described::default() });
        }
        let (header, commands) = super::open(file, self.cpu)?;
        match (header.filetype(LE), file.mode.load_kind) {
            (macho::MH_EXECUTE | macho::MH_BUNDLE, LoadKind::Host) | (macho::MH_DYLIB | macho::MH_DYLIB_STUB, _) => {}
            (kind, _) => {
                let problem = problem!("it is of the type {kind:?}, which cannot be linked", "leave it out");
                return Err(Error::input(file, problem));
            }
        }
        let is_strippable = header.flags(LE).contains(macho::MH_DEAD_STRIPPABLE_DYLIB);
        let mut described = Described { interfaces: vec![Interface::default()], rpaths: Vec::new(), is_strippable };
        commands.into_iter().try_for_each(|it| described.command(it, file.bytes)).map_err(|damage| damage.of(file))?;
        if described.interfaces[0].identity.install_name.is_empty() && file.mode.load_kind != LoadKind::Host {
            return Err(Damage::from("it has no install name").of(file));
        }
        Ok(described)
    }

    /// The file of a library that `parent` re-exports.
    fn find(&self, parent: File<'a>, name: &OsStr, rpaths: &[OsString]) -> Result<File<'a>> {
        let beside = |path: &Path| match path.strip_prefix("@loader_path").or(path.strip_prefix("@executable_path")) {
            Ok(rest) => parent.path.with_file_name(".").join(rest),
            Err(_) => PathBuf::from(path),
        };
        let paths = match Path::new(name).strip_prefix("@rpath") {
            Ok(rest) => rpaths.iter().map(|folder| beside(folder.as_ref()).join(rest)).collect(),
            Err(_) => vec![beside(name.as_ref())],
        };
        let leaf = Path::new(name).file_stem();
        let is_named = |it: &&File<'a>| it.member.is_none() && it.path.file_stem() == leaf && super::is_library(**it);
        let found = search::reexported(self.plan, self.store, name, paths, parent.path);
        let Some(path) = found.or_else(|| self.files.iter().find(is_named).map(|file| file.path.into())) else {
            let problem = format!("it re-exports {}, which is not found", name.display());
            return Err(Error::input(parent, Problem::new(problem, "add its folder with -L or -F")));
        };
        let (path, bytes) = self.store.open(&path)?;
        let bytes =
            universal::slice(bytes, self.cpu.arch()).map_err(|problem| Error::input(path.display(), problem))?;
        Ok(File { path, bytes, ..parent })
    }
}

impl Dylib {
    pub fn mentions<'a>(&self, names: Vec<&'a [u8]>) -> Mentions<'a> {
        let mut mentions = Mentions::with_capacity(names.len());
        for (name, (nature, _)) in names.into_iter().zip(&self.symbols) {
            // ld64 keeps searching past a library's weak definition, and extracts any member that defines the name.
            mentions.push(name, if nature.weak { Role::Mentions } else { Role::Provides });
        }
        mentions
    }

    fn index_of(&mut self, identity: &Identity) -> u32 {
        if self.identities.last() != Some(identity) {
            self.identities.push(identity.clone());
        }
        self.identities.len() as u32 - 1
    }

    /// Lists one library's symbols. `outer` is the history of the library that re-exports it, whose hidden and weak
    /// symbols apply here too.
    fn add<'a>(
        &mut self,
        names: &mut Vec<&'a [u8]>,
        library: u32,
        symbols: Vec<(&'a [u8], Nature)>,
        history: &History<'a>,
        outer: Option<&History<'a>>,
    ) {
        let histories = || [history].into_iter().chain(outer);
        let added = history.added.iter().map(|(name, nature, former)| (*name, *nature, former.as_ref()));
        let shown = symbols.into_iter().filter(|(name, _)| histories().all(|it| !it.hidden.contains(name)));
        for (name, nature, former) in added.chain(shown.map(|(name, nature)| (name, nature, None))) {
            names.push(name);
            let nature = Nature { optional: histories().any(|it| it.optional.contains(name)), ..nature };
            let library = former.map_or(library, |former| self.index_of(former));
            self.symbols.push((nature, library));
        }
    }
}

impl Described {
    fn command(&mut self, command: Command<'_>, file: &[u8]) -> Result<(), Damage> {
        let interface = &mut self.interfaces[0];
        let string = |string| command.string(LE, string).map(os_string);
        let mut exports = |offset: u32, size: u32| -> Result<(), Damage> {
            let bytes = part(file, offset, size.into(), "the export trie")?;
            trie::read(bytes, interface).ok_or_else(|| "the export trie is damaged".into())
        };
        match command.cmd() {
            macho::LC_ID_DYLIB => {
                let it = &command.data::<macho::DylibCommand<_>>()?.dylib;
                let (current, compatibility) = (it.current_version.get(LE), it.compatibility_version.get(LE));
                interface.identity = Identity { install_name: string(it.name)?, current, compatibility };
            }
            macho::LC_REEXPORT_DYLIB => {
                interface.reexports.push(string(command.data::<macho::DylibCommand<_>>()?.dylib.name)?)
            }
            macho::LC_SUB_FRAMEWORK => {
                let name = string(command.data::<macho::SubFrameworkCommand<_>>()?.umbrella)?;
                interface.clients.umbrella = Some(name.to_string_lossy().into());
            }
            macho::LC_SUB_CLIENT => {
                let name = string(command.data::<macho::SubClientCommand<_>>()?.client)?;
                interface.clients.allowed.push(name.to_string_lossy().into());
            }
            macho::LC_RPATH => self.rpaths.push(string(command.data::<macho::RpathCommand<_>>()?.path)?),
            macho::LC_DYLD_INFO | macho::LC_DYLD_INFO_ONLY => {
                let it: &macho::DyldInfoCommand<_> = command.data()?;
                exports(it.export_off.get(LE), it.export_size.get(LE))?;
            }
            macho::LC_DYLD_EXPORTS_TRIE => {
                let it: &macho::LinkeditDataCommand<_> = command.data()?;
                exports(it.dataoff.get(LE), it.datasize.get(LE))?;
            }
            _ => {}
        }
        Ok(())
    }
}
