//! The methods that say where a definition lies and how a link treats it, and those that add symbols with no bytes.

use super::definition::Definition;
use super::ids::SymbolId;
use super::section::{Difference, Merge, Selection, Width};
use super::symbol::{Binding, Equate, Place, SectionKind, SymbolKind, Visibility};
use super::{Object, check};
use crate::model::error::{Error, Result, problem};

impl Definition {
    /// Zeros that other objects may state under the same name, as in C's tentative definitions. The largest wins, and
    /// any other definition wins over them all.
    pub fn common(name: impl Into<String>, size: u64) -> Self {
        let mut definition = Self::zeroed(name, size);
        definition.symbol.common = true;
        definition
    }

    /// Bytes that stay in the file, in a section called `name`, and that a program does not see in its memory.
    ///
    /// `name` is also that of a local symbol. For a second part of one section, choose another and call
    /// [`section`](Self::section).
    pub fn unloaded(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::apart(SectionKind::Unloaded, name.into(), bytes.into()).align(1)
    }

    /// An ELF note of this `owner` and `kind`, which tools and loaders find through the program headers. `name` is as
    /// in [`unloaded`](Self::unloaded), and by custom starts with `.note.`.
    pub fn note(name: impl Into<String>, owner: &str, kind: u32, contents: impl AsRef<[u8]>) -> Self {
        let (owner, contents) = ([owner.as_bytes(), &[0]].concat(), contents.as_ref());
        let mut bytes = [owner.len() as u32, contents.len() as u32, kind].map(u32::to_le_bytes).concat();
        for part in [&owner[..], contents] {
            bytes.extend_from_slice(part);
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
        Self::apart(SectionKind::Note, name.into(), bytes).align(4)
    }

    fn apart(kind: SectionKind, name: String, bytes: Vec<u8>) -> Self {
        let mut definition = Self::read_only(name.clone(), bytes).binding(Binding::Local).section(name);
        definition.section.kind = kind;
        definition
    }

    /// Puts this in the output section of that name, beside what other objects put there.
    ///
    /// A C identifier serves on every format, and what lies there is [kept](Self::keep):
    /// [`Object::section_bounds`] finds it. Any other name is one format's own, such as `__DATA,__mine` or `.CRT$XCU`.
    pub fn section(mut self, name: impl Into<String>) -> Self {
        self.section.traits_mut().name = Some(name.into());
        self
    }

    /// Keeps this in the image though nothing refers to it.
    pub fn keep(mut self) -> Self {
        self.section.traits_mut().kept = true;
        self
    }

    /// Lets a link store each piece of this constant once among all that are equal. A reference reaches only the piece
    /// in which its symbol lies.
    ///
    /// It sets the alignment to a character's or a constant's, so call [`align`](Self::align) after it for more.
    pub fn mergeable(mut self, merge: Merge) -> Self {
        self.section.traits_mut().merge = Some(merge);
        self.align(1 << merge.unit().max(1).trailing_zeros())
    }

    /// Like [`comdat`](Self::comdat), with a rule for which copy wins.
    pub fn comdat_by(mut self, selection: Selection) -> Self {
        self.section.traits_mut().selection = selection;
        self.comdat()
    }

    /// Exports this, and binds every reference in the image to it, whatever else is loaded.
    pub fn protected(mut self) -> Self {
        self.symbol.visibility = Visibility::Protected;
        self.export()
    }

    /// Exports this, and lets another image replace it: even this object's calls then reach the other.
    pub fn interposable(mut self) -> Self {
        self.symbol.visibility = Visibility::Interposable;
        self.export()
    }

    /// Makes the field at `offset` hold `to - from + addend`. This object must define `from`.
    ///
    /// Every format has the cases of a jump table: `from` lies in this definition, or in the same one as `to`.
    pub fn difference(mut self, offset: u32, width: Width, to: SymbolId, from: SymbolId, addend: i64) -> Self {
        self.section.traits_mut().differences.push(Difference { offset, width, to, from, addend });
        self
    }
}

impl Object {
    /// Adds another name for `target`, or a label `offset` bytes into it. Like any symbol, it can then be
    /// [made weak or local](Self::set_binding) and [exported](Self::export).
    ///
    /// A label needs its target defined already. An alias of another object's symbol is for Windows and macOS alone.
    pub fn add_alias(&mut self, name: &str, target: SymbolId, offset: u64) -> Result<SymbolId> {
        let error = |problem| Error::record(format!("alias {}", name.escape_debug()), problem);
        let original = self.own(target).map_err(error)?;
        check::alias(original, name, offset).map_err(error)?;
        let (place, indirect) = (original.place, original.indirect);
        let id = self.declare(name, original.kind)?;
        check::undefined(self.symbol(id)).map_err(error)?;
        match place {
            Some(place) => {
                let place = Place { offset: place.offset + offset, size: place.size - offset, ..place };
                self.place_alias(id, target, place, indirect);
            }
            None => self.equate(id, Equate::Alias(target))?,
        }
        Ok(id)
    }

    /// Adds a function whose code `resolver` chooses as the image is loaded. That is defined here already, takes
    /// nothing, and returns the code's address.
    pub fn add_indirect(&mut self, name: &str, resolver: SymbolId) -> Result<SymbolId> {
        let error = |problem| Error::record(format!("function {}", name.escape_debug()), problem);
        self.expect(resolver, SymbolKind::Function).map_err(error)?;
        let found = self.symbol(resolver);
        if found.place.is_none() || found.indirect {
            return Err(error(problem!("its resolver has no code in this object", "define that first")));
        }
        let id = self.add_alias(name, resolver, 0)?;
        self.symbol_mut(id).indirect = true;
        Ok(id)
    }

    /// Adds a symbol whose address is this number, wherever the image is loaded.
    pub fn add_absolute(&mut self, name: &str, value: u64) -> Result<SymbolId> {
        let id = self.find(name).map_or_else(|| self.declare(name, SymbolKind::Data), Ok)?;
        self.equate(id, Equate::Absolute(value)).map(|()| id)
    }

    /// The symbols at the start and at the end of all that the link's objects put in the [section](Definition::section)
    /// of this name. They are equal if there is nothing.
    pub fn section_bounds(&mut self, section: &str) -> Result<(SymbolId, SymbolId)> {
        check::name(section).map_err(|problem| Error::record("section bounds", problem))?;
        let mut bound = |prefix: &str, equate: Equate| {
            let id = self.declare(&format!("{prefix}{section}"), SymbolKind::Data)?;
            if self.equates.get(&id) != Some(&equate) {
                self.equate(id, equate)?;
                self.symbol_mut(id).binding = Binding::Local;
            }
            Ok::<_, Error>(id)
        };
        Ok((bound("__start_", Equate::Start(section.into()))?, bound("__stop_", Equate::End(section.into()))?))
    }

    /// Defines a declared symbol by something other than bytes.
    pub(crate) fn equate(&mut self, id: SymbolId, equate: Equate) -> Result<()> {
        let symbol = self.symbol(id);
        check::equate(self, symbol, &equate).map_err(|problem| symbol.error(problem))?;
        self.symbol_mut(id).generated = true;
        self.equates.insert(id, equate);
        Ok(())
    }

    /// Puts `alias` at a place in the definition of `target`.
    pub(crate) fn place_alias(&mut self, alias: SymbolId, target: SymbolId, place: Place, indirect: bool) {
        let signature = self.symbol(target).signature.clone();
        let symbol = self.symbol_mut(alias);
        (symbol.place, symbol.indirect, symbol.generated, symbol.signature) = (Some(place), indirect, false, signature);
    }

    /// What defines a symbol that has no bytes, if anything does.
    #[inline]
    pub(crate) fn equated(&self, id: SymbolId) -> Option<&Equate> {
        self.equates.get(&id)
    }
}
