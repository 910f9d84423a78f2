//! A dynamic library or its text stub, with all that it re-exports.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use object::macho::{self, Version};
use object::read::macho::MachHeader;

use super::{Command, Damage, LE, part};
use crate::exports::macho::{Identity, Interface, Nature, parse_version, spelled, tbd, trie};
use crate::lowering::archive::universal;
use crate::lowering::files::Store;
use crate::lowering::link::inputs::File;
use crate::lowering::link::resolve::{Mentions, Role};
use crate::lowering::macho::search;
use crate::lowering::plan::{Bond, Plan};
use crate::model::error::{Error, Result};
use crate::model::names::os_string;
use crate::model::target::Arch;

/// What a library gives a link.
#[derive(Default)]
pub struct Offers {
    /// Its own, and then those of the libraries that held some of its symbols on older systems.
    pub identities: Vec<Identity>,
    /// For each of its mentions: what it is, and in which of those libraries.
    pub symbols: Vec<(Nature, u32)>,
    /// Whether it asks to be left out where it is not used.
    pub is_strippable: bool,
}

/// One file's libraries, and what else it says.
#[derive(Default)]
struct Described {
    interfaces: Vec<Interface>,
    rpaths: Vec<OsString>,
    is_strippable: bool,
}

pub struct Reader<'a, 'f> {
    pub plan: &'a Plan,
    pub store: &'a Store,
    pub arch: Arch,
    /// The oldest macOS that the link is for.
    pub oldest: Version,
    /// The link's files, among which a re-exported library may be.
    pub files: &'f [File<'a>],
}

impl<'a> Reader<'a, '_> {
    pub fn read(&self, file: File<'a>) -> Result<(Offers, Mentions<'a>)> {
        let (mut symbols, mut offers) = (Vec::new(), Offers::default());
        let (mut waiting, mut seen) = (vec![file], HashSet::new());
        while let Some(file) = waiting.pop() {
            let Described { interfaces, rpaths, is_strippable } = self.describe(file)?;
            if offers.identities.is_empty() {
                offers =
                    Offers { identities: vec![interfaces[0].identity.clone()], symbols: Vec::new(), is_strippable };
            }
            let mut interfaces: Vec<_> = interfaces.into_iter().map(Some).collect();
            let mut inner = Vec::from_iter(interfaces[0].take());
            while let Some(Interface { identity, reexports, names, symbols: own }) = inner.pop() {
                seen.insert(identity.install_name);
                symbols.extend(spelled(self.store.keep(names), &own));
                for name in reexports.into_iter().filter(|name| seen.insert(name.clone())) {
                    match interfaces.iter_mut().find_map(|it| it.take_if(|it| it.identity.install_name == name)) {
                        Some(interface) => inner.push(interface),
                        None => waiting.push(self.find(file, &name, &rpaths)?),
                    }
                }
            }
        }
        let mentions = self.offer(symbols, &mut offers);
        Ok((offers, mentions))
    }

    fn describe(&self, file: File<'a>) -> Result<Described> {
        if tbd::is_stub(file.bytes) {
            return Ok(Described {
                interfaces: tbd::parse(file.bytes, &file.to_string(), self.arch)?,
                ..Described::default()
            });
        }
        let (header, commands) = super::open(file, self.arch)?;
        match (header.filetype(LE), file.mode.bond) {
            (macho::MH_EXECUTE | macho::MH_BUNDLE, Bond::Host) | (macho::MH_DYLIB | macho::MH_DYLIB_STUB, _) => {}
            (kind, _) => {
                return Err(Error::input(
                    file,
                    format!("it is of the type {kind:?}, which cannot be linked; leave it out"),
                ));
            }
        }
        let is_strippable = header.flags(LE).contains(macho::MH_DEAD_STRIPPABLE_DYLIB);
        let mut described = Described { interfaces: vec![Interface::default()], rpaths: Vec::new(), is_strippable };
        commands.into_iter().try_for_each(|it| described.command(it, file.bytes)).map_err(|damage| damage.of(file))?;
        if described.interfaces[0].identity.install_name.is_empty() && file.mode.bond != Bond::Host {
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
        let named = self
            .files
            .iter()
            .find(|file| file.member.is_none() && file.path.file_stem() == leaf && super::is_library(**file));
        let path =
            search::reexported(self.plan, self.store, name, paths, parent.path).or(named.map(|file| file.path.into()));
        let missing = || format!("it re-exports {}, which is not found; add its folder with -L or -F", name.display());
        let (path, bytes) = self.store.open(&path.ok_or_else(|| Error::input(parent, missing()))?)?;
        let bytes = universal::slice(bytes, self.arch).map_err(|problem| Error::input(path.display(), problem))?;
        Ok(File { path, bytes, ..parent })
    }

    /// Lists the symbols, after following those that are instructions for links that target an older system.
    fn offer(&self, mut symbols: Vec<(&'a [u8], Nature)>, offers: &mut Offers) -> Mentions<'a> {
        let instructions: Vec<_> = symbols.extract_if(.., |(name, _)| name.starts_with(b"$ld$")).collect();
        let (mut mentions, mut hidden) = (Mentions::with_capacity(symbols.len()), HashSet::new());
        let mut add = |offers: &mut Offers, name, nature, library| {
            mentions.push(name, Role::Provides);
            offers.symbols.push((nature, library));
        };
        let applies = |system: &str| {
            let version = system.strip_prefix("os").and_then(parse_version);
            version.is_some_and(|version| version.0 >> 8 == self.oldest.0 >> 8)
        };
        for (name, nature) in
            instructions.into_iter().filter_map(|(name, nature)| Some((str::from_utf8(name).ok()?, nature)))
        {
            match name.splitn(5, '$').collect::<Vec<_>>()[2..] {
                ["hide", system, symbol] if applies(system) => drop(hidden.insert(symbol.as_bytes())),
                ["add", system, symbol] if applies(system) => add(offers, symbol.as_bytes(), nature, 0),
                ["install_name", system, path] if applies(system) => offers.identities[0].install_name = path.into(),
                ["previous", path, rest] => match self.previous(path, rest, &offers.identities[0]) {
                    None => {}
                    Some((identity, "")) => offers.identities[0] = identity,
                    Some((identity, symbol)) => {
                        if offers.identities.last() != Some(&identity) {
                            offers.identities.push(identity);
                        }
                        hidden.insert(symbol.as_bytes());
                        add(offers, symbol.as_bytes(), nature, offers.identities.len() as u32 - 1);
                    }
                },
                _ => {}
            }
        }
        symbols
            .into_iter()
            .filter(|(name, _)| !hidden.contains(name))
            .for_each(|(name, nature)| add(offers, name, nature, 0));
        mentions
    }

    /// Reads `COMPATIBILITY$PLATFORM$FROM$UNTIL$SYMBOL$`. With no symbol, the whole library lay at that path.
    fn previous<'t>(&self, path: &str, rest: &'t str, present: &Identity) -> Option<(Identity, &'t str)> {
        let [version, "1", from, until, symbol] = rest.strip_suffix('$')?.splitn(5, '$').collect::<Vec<_>>()[..] else {
            return None;
        };
        let compatibility = parse_version(version).unwrap_or(present.compatibility);
        let identity = Identity { install_name: path.into(), compatibility, ..*present };
        (parse_version(from)?..parse_version(until)?).contains(&self.oldest).then_some((identity, symbol))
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
