//! Symbol versions: those that an image defines, those that it needs, and each symbol's.
//!
//! A library that changes how a function behaves would break its old clients, and a new soname would make all of them
//! relink. With versions one file holds both: glibc defines `memcpy@GLIBC_2.2.5`, which tolerates overlap, and
//! `memcpy@@GLIBC_2.14`, which does not. `@@` marks the *default*, which a link picks for a plain `memcpy`. The link
//! records its choice, so that the client gets the same definition for good, and so that the loader can refuse a
//! library that is too old at start-up, before any call is made.
//!
//! The `@` is only how objects and tools spell this. In `.dynsym` both symbols are named `memcpy`, since its layout
//! was fixed before there were versions, and three sections beside it say the rest (the Linux Standard Base Core
//! Specification, "Symbol Versioning" and its "Startup Sequence"):
//!
//! | Section | Tag | Holds |
//! |---|---|---|
//! | `.gnu.version` | `DT_VERSYM` | for each dynamic symbol, an index of 16 bits |
//! | `.gnu.version_d` | `DT_VERDEF` | a `Verdef` for each version that is defined, then its name and its parents' |
//! | `.gnu.version_r` | `DT_VERNEED` | a `Verneed` for each library, then a `Vernaux` for each version needed of it |
//!
//! An index means something only within its file. 0 is a local symbol, and 1 a global one with no version; the first
//! `Verdef` has that index, and names the image itself. The image's own versions follow from 2, and then those that it
//! needs. Between files a version goes by its name, with that name's System V hash for a quick comparison. The top bit
//! of an index *hides* a definition that is not the default, which leaves 15 bits, and so 32,767 for the last index.
//!
//! Parents, as in `V2 { ... } V1;`, are only a record for people: glibc's loader does not follow them.

use indexmap::IndexMap;
use object::elf::{self, VersionFlags, VersionIndex};
use object::write::elf::{Verdef, Vernaux, Verneed};

use super::{Encoder, Request, Strings};
use crate::model::error::{Error, Result};

/// The first index of a named version: 0 is for local symbols, and 1 is the base version.
const FIRST_INDEX: usize = 2;
const LAST_INDEX: usize = 0x7fff;

/// A symbol's version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version(u16);

impl Version {
    pub(super) const LOCAL: Self = Self(0);
    pub const NONE: Self = Self(1);
    const HIDDEN: u16 = 0x8000;

    /// A version that this image defines. A hidden one serves only the clients that were linked against it.
    pub fn defined(index: usize, hidden: bool) -> Self {
        Self((FIRST_INDEX + index) as u16 | if hidden { Self::HIDDEN } else { 0 })
    }

    /// The base version, for the clients that were linked before the image had versions.
    pub fn base(hidden: bool) -> Self {
        Self(Self::NONE.0 | if hidden { Self::HIDDEN } else { 0 })
    }

    /// The same version, as a default.
    pub fn unhidden(self) -> Self {
        Self(self.0 & !Self::HIDDEN)
    }

    pub(super) fn write(self, encoder: Encoder, out: &mut Vec<u8>) {
        encoder.gnu_versym(out, VersionIndex(self.0 & !Self::HIDDEN).versym(self.0 & Self::HIDDEN != 0));
    }
}

/// The versions that an image needs of other libraries.
pub struct Needs<'a> {
    /// Each version's index, by library and by name.
    indexes: IndexMap<&'a [u8], IndexMap<&'a [u8], usize>>,
    last: usize,
}

impl<'a> Needs<'a> {
    /// Needed versions are numbered after those that the image defines.
    pub fn new(request: Request<'_>) -> Self {
        Self { indexes: IndexMap::new(), last: FIRST_INDEX + request.versions.len() - 1 }
    }

    pub fn add(&mut self, library: &'a [u8], name: &'a [u8]) -> Version {
        Version(*self.indexes.entry(library).or_default().entry(name).or_insert_with(|| {
            self.last += 1;
            self.last
        }) as u16)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.indexes.values().flat_map(IndexMap::keys).copied()
    }
}

#[derive(Default)]
pub struct VersionTables {
    pub definitions: Vec<u8>,
    pub definition_count: u32,
    pub needs: Vec<u8>,
    pub need_count: u32,
}

impl VersionTables {
    pub fn build(request: Request<'_>, needs: &Needs<'_>, strings: &mut Strings) -> Result<Self> {
        if needs.last > LAST_INDEX {
            return Err(Error::limit(format!("the image has more symbol versions than ELF's limit of {LAST_INDEX}")));
        }
        let mut tables = Self::default();
        if !request.versions.is_empty() {
            tables.define(request, strings);
        }
        tables.require(request, needs, strings);
        Ok(tables)
    }

    pub fn is_empty(&self) -> bool {
        self.definition_count + self.need_count == 0
    }

    fn define(&mut self, request: Request<'_>, strings: &mut Strings) {
        let (encoder, out) = (request.encoder, &mut self.definitions);
        let stated = request.versions.iter().map(|version| (version.name.as_bytes(), &version.parents[..]));
        self.definition_count = request.versions.len() as u32 + 1;
        for ((name, parents), index) in [(request.name, &[][..])].into_iter().chain(stated).zip(1..) {
            let definition = Verdef {
                version: elf::VER_DEF_CURRENT,
                flags: if index == 1 { elf::VER_FLG_BASE } else { VersionFlags(0) },
                index: VersionIndex(index as u16),
                aux_count: (1 + parents.len()) as u16,
                name: strings.add(name),
                hash: elf::hash(name),
            };
            encoder.gnu_verdef(out, index < self.definition_count, &definition);
            for (parent, count) in parents.iter().zip(1..) {
                encoder.gnu_verdaux(out, count < parents.len(), strings.add(parent.as_bytes()));
            }
        }
    }

    fn require(&mut self, request: Request<'_>, needs: &Needs<'_>, strings: &mut Strings) {
        let (encoder, out, needs) = (request.encoder, &mut self.needs, &needs.indexes);
        self.need_count = needs.len() as u32;
        for ((library, versions), count) in needs.iter().zip(1..) {
            let (aux_count, file) = (versions.len() as u16, strings.add(library));
            encoder.gnu_verneed(out, count < needs.len(), &Verneed { version: elf::VER_NEED_CURRENT, aux_count, file });
            for ((name, &index), count) in versions.iter().zip(1..) {
                let (index, hash) = (VersionIndex(index as u16), elf::hash(name));
                let version = Vernaux { flags: VersionFlags(0), index, name: strings.add(name), hash };
                encoder.gnu_vernaux(out, count < versions.len(), &version);
            }
        }
    }
}
