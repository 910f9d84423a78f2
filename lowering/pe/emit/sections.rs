//! The object's own sections, and the empty ones that bound a section of the producer's.

use std::borrow::Cow;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use object::pe::{self, SectionFlags};

use super::file::{Comdat, Home, Section, To};
use super::{Emitter, FOR_LINKER};
use crate::lowering::pe::read::sections::{CODE, CONSTANT, DATA, DISCARDABLE, InputSection, KEPT_SUFFIX, ZEROED};
use crate::model::object::ids::SymbolId;
use crate::model::object::section::{Selection, Spelling};
use crate::model::object::symbol::{self, Binding, Equate, SectionKind};

impl Emitter<'_> {
    /// GNU ld takes two COMDATs for one only if their sections' names match too, and MinGW's compilers put the leader's
    /// name in those.
    pub(super) fn sections(&mut self) {
        let object = self.object;
        for (index, section) in object.sections.iter().enumerate() {
            let comdat = section.comdat.map(|leader| match object.symbol(leader).place {
                Some(place) if place.section != index => Comdat::With(place.section),
                _ => Comdat::Leads(selection(section.traits().selection)),
            });
            let (mut name, flags) = describe(section, comdat);
            let is_plain = section.traits().name.is_none() && !section.is_kept();
            if let Some(leader) = section.comdat.filter(|_| self.is_for_mingw && is_plain) {
                name = format!("{name}${}", object.symbol(leader).name).into();
            }
            let (zeros, bytes) = (section.zeros, section.bytes[..].into());
            self.file.add(Section { zeros, comdat, bytes, ..Section::new(name, flags, section.align, Vec::new()) });
        }
    }

    /// COFF merges nothing but COMDATs. So a mergeable constant becomes one that is named for its bytes, as in
    /// Microsoft's compiler, if only local symbols lead to it, and only to its start. Returns each one's new leader.
    pub(super) fn pool_constants(&mut self) -> HashMap<usize, To> {
        let object = self.object;
        let is_free = |it: &symbol::Section| {
            it.traits().merge.is_some() && it.traits().name.is_none() && it.comdat.is_none() && !it.is_kept()
        };
        let free: Vec<_> = (0..object.sections.len()).filter(|&index| is_free(&object.sections[index])).collect();
        if free.is_empty() {
            return HashMap::default();
        }
        let pins = object.symbols.iter().filter_map(|symbol| {
            let is_pinned = symbol.binding != Binding::Local || symbol.description.is_some();
            symbol.place.filter(|place| is_pinned || place.offset != 0).map(|place| place.section)
        });
        let (pinned, mut leaders) = (pins.collect::<HashSet<_>>(), HashMap::default());
        let pool = |index: usize| {
            let symbol::Section { align, bytes, .. } = &object.sections[index];
            let name = format!("__constant@{align}@{}", &blake3::hash(bytes).to_hex()[..32]);
            let leader = leaders.entry(name.clone()).or_insert_with(|| {
                self.file.sections[index].comdat = Some(Comdat::Leads(pe::IMAGE_COMDAT_SELECT_ANY));
                self.file.symbol(name, Home::At(index, 0), pe::IMAGE_SYM_CLASS_EXTERNAL, false)
            });
            (index, *leader)
        };
        free.into_iter().filter(|index| !pinned.contains(index)).map(pool).collect()
    }

    /// Linkers sort a section's parts by what follows the `$` in their names, so nothing comes before `NAME$`, and
    /// nothing after `NAME$~`.
    pub(super) fn bounds(&mut self) {
        let object = self.object;
        let mut wanted = IndexMap::<&str, Vec<(SymbolId, &str)>, RandomState>::default();
        for (&id, equate) in &object.equates {
            match equate {
                Equate::Start(name) => wanted.entry(name).or_default().push((id, "$")),
                Equate::End(name) => wanted.entry(name).or_default().push((id, "$~")),
                Equate::Absolute(_) | Equate::Alias(_) => {}
            }
        }
        if wanted.is_empty() {
            return;
        }
        // lld joins only parts with equal flags.
        let named = object.sections.iter().enumerate().filter_map(|(index, section)| {
            Some((section.traits().name.as_deref()?.split('$').next()?, self.file.sections[index].flags))
        });
        let own: HashMap<_, _> = named.collect();
        for (name, bounds) in wanted {
            let usual = if Spelling::of(name) == Spelling::Portable { DATA } else { CONSTANT };
            for (id, suffix) in bounds {
                let flags = own.get(name).copied().unwrap_or(usual);
                let section = self.file.add(Section::new(format!("{name}{suffix}"), flags, 1, Vec::new()));
                let (name, home) = (&*object.symbol(id).name, Home::At(section, 0));
                self.symbols[id.index()] = self.file.symbol(name, home, pe::IMAGE_SYM_CLASS_STATIC, false);
            }
        }
    }
}

fn selection(selection: Selection) -> pe::ComdatSelection {
    match selection {
        Selection::Any => pe::IMAGE_COMDAT_SELECT_ANY,
        Selection::SameSize => pe::IMAGE_COMDAT_SELECT_SAME_SIZE,
        Selection::ExactMatch => pe::IMAGE_COMDAT_SELECT_EXACT_MATCH,
        Selection::Largest => pe::IMAGE_COMDAT_SELECT_LARGEST,
    }
}

#[inline]
fn describe(section: &symbol::Section, comdat: Option<Comdat>) -> (Cow<'static, str>, SectionFlags) {
    let (stem, flags) = match section.kind {
        SectionKind::Code => (".text", CODE),
        SectionKind::Data => (".data", DATA),
        SectionKind::Rodata | SectionKind::Note => (".rdata", CONSTANT),
        SectionKind::Unloaded => (".rdata", DISCARDABLE),
        SectionKind::Zeroed => (".bss", ZEROED),
        SectionKind::ThreadData => (".tls$", DATA),
        SectionKind::ThreadZeroed => (".tls$", ZEROED),
    };
    let Some(traits) = &section.traits else { return (stem.into(), flags) };
    let (mut name, flags) = match traits.name.as_deref() {
        None => (stem.to_owned(), flags),
        Some(".drectve") => return (".drectve".into(), FOR_LINKER),
        // All the data under one portable name is writable, so that every linker puts it between the bounds.
        Some(name) if Spelling::of(name) == Spelling::Portable => {
            (format!("{name}$m"), if flags == CONSTANT { DATA } else { flags })
        }
        Some(name) => (name.to_owned(), flags),
    };
    // A section of the producer's own stays unless it is a COMDAT, and an associative one goes with its leader.
    let may_be_dropped = match comdat {
        None => traits.name.is_none() || InputSection::new(name.as_bytes(), flags, 1, &[]).is_ordinary(),
        Some(Comdat::Leads(_)) => true,
        Some(Comdat::With(_)) => false,
    };
    if section.is_kept() && may_be_dropped {
        name = format!("{name}{}{KEPT_SUFFIX}", if name.contains('$') { "" } else { "$" });
    }
    (name.into(), flags)
}
