//! Symbol versions: those that an image defines, those that it needs, and each symbol's.

use indexmap::IndexMap;
use object::elf::{self, VersionFlags, VersionIndex};
use object::write::elf::{Verdef, Vernaux, Verneed};

use super::{Request, Strings, Version};
use crate::model::error::{Error, Result};

/// 0 stands for a local symbol, and 1 for the image itself.
const FIRST_INDEX: usize = 2;
const LAST_INDEX: usize = 0x7fff;

/// All are empty if no symbol has a version.
#[derive(Default)]
pub struct VersionTables {
    pub of_symbols: Vec<u8>,
    pub definitions: Vec<u8>,
    pub definition_count: u32,
    pub needs: Vec<u8>,
    pub need_count: u32,
}

/// By library and by name, the index of each version that is needed.
type Needs<'a> = IndexMap<&'a [u8], IndexMap<&'a [u8], usize>>;

impl VersionTables {
    pub fn build<'a>(
        request: Request<'a>,
        symbols: impl Iterator<Item = Version<'a>>,
        strings: &mut Strings,
    ) -> Result<Self> {
        let (mut tables, mut needs) = (Self::default(), Needs::new());
        let mut last = FIRST_INDEX + request.versions.len() - 1;
        let mut need = |library, name| {
            *needs.entry(library).or_default().entry(name).or_insert_with(|| {
                last += 1;
                last
            })
        };
        request.encoder.gnu_versym(&mut tables.of_symbols, VersionIndex(0).versym(false));
        for version in symbols {
            let (index, hidden) = match version {
                Version::None => (1, false),
                Version::Defined { index, hidden } => (FIRST_INDEX + index, hidden),
                Version::Needed { library, name } => (need(library, name), false),
            };
            request.encoder.gnu_versym(&mut tables.of_symbols, VersionIndex(index as u16).versym(hidden));
        }
        request.needs.iter().for_each(|&(library, name)| _ = need(library, name));
        if last > LAST_INDEX {
            return Err(Error::usage(format!("the image has more symbol versions than ELF's limit of {LAST_INDEX}")));
        } else if last < FIRST_INDEX {
            return Ok(Self::default());
        }
        if !request.versions.is_empty() {
            tables.define(request, strings);
        }
        tables.require(request, &needs, strings);
        Ok(tables)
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
        let (encoder, out) = (request.encoder, &mut self.needs);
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
