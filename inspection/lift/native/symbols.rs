//! States definitions, undefined symbols, imports and exports.

use foldhash::HashSet;

use super::{Anchor, Lifter, threads};
use crate::inspection::lift::faults::{damaged, refused};
use crate::inspection::lift::input::{self, Home, Reach};
use crate::lowering::constant_time::MARK;
use crate::lowering::libc::glibc;
use crate::model::error::Result;
use crate::model::export::Export;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Binding, Equate, Library, SectionKind, Symbol, SymbolKind, TlsModel, Visibility};
use crate::model::target::Format;

impl Lifter<'_> {
    /// States the symbols that a section defines.
    pub(super) fn state_members(&mut self, section: usize) -> Result<()> {
        let (input, members) = (self.input, self.members[section].clone());
        let home = &input.sections[section];
        let offset = |index: usize| input.address_of(index) - home.address.unwrap_or(0);
        // A local with no type is a label in the function before it, unless that has ended or there is none.
        let (mut kinds, mut covered) = (Vec::with_capacity(members.len()), 0);
        for same in members.chunk_by(|&a, &b| offset(a) == offset(b)) {
            let starts_function = same.iter().any(|&index| input.symbols[index].kind == Some(SymbolKind::Function));
            let is_inner = offset(same[0]) < covered && !starts_function;
            for (symbol, start) in same.iter().map(|&index| (&input.symbols[index], offset(index))) {
                let is_function = match symbol.kind {
                    _ if home.kind != SectionKind::Code => false,
                    None => symbol.binding != Binding::Local || !is_inner && start < home.size,
                    kind => kind == Some(SymbolKind::Function),
                };
                if is_function {
                    covered = symbol.size.map_or(home.size, |size| start + size);
                }
                kinds.push(if is_function { SymbolKind::Function } else { self.data_kind(section) });
            }
        }
        let is_start =
            |&(_, &kind): &(&usize, &SymbolKind)| kind == SymbolKind::Function || home.kind != SectionKind::Code;
        let starts: Vec<_> = members.iter().zip(&kinds).filter(is_start).map(|(&index, _)| offset(index)).collect();
        for (index, kind) in members.iter().zip(&kinds) {
            let start = offset(*index);
            let end = starts.get(starts.partition_point(|&other| other <= start)).copied().unwrap_or(home.size);
            let size = input.symbols[*index].size.unwrap_or(if is_start(&(index, kind)) { end - start } else { 0 });
            self.ids[*index] = Some(self.define(&input.symbols[*index], *kind, section, start, size)?);
        }
        Ok(())
    }

    /// The kind of a symbol in this section that is not a function.
    pub(super) fn data_kind(&self, section: usize) -> SymbolKind {
        if self.input.sections[section].kind.is_thread_local() { SymbolKind::ThreadLocal } else { SymbolKind::Data }
    }

    fn define(
        &mut self,
        from: &input::Symbol<'_>,
        kind: SymbolKind,
        section: usize,
        offset: u64,
        size: u64,
    ) -> Result<SymbolId> {
        let place = Some(self.place(section, offset, size)?);
        let id = self.add(
            from,
            Symbol { place, indirect: from.is_indirect, common: from.is_common, ..Symbol::new(String::new(), kind) },
        )?;
        let is_preemptible = from.is_exported() && self.format == Format::Elf;
        let is_unique =
            from.binding == Binding::Global && self.input.sections[section].group.is_none() && !from.is_common;
        let is_fixed = !from.is_indirect && (from.binding == Binding::Local || is_unique && !is_preemptible);
        self.anchors.entry((section, offset)).or_default().push(Anchor { id, is_fixed });
        Ok(id)
    }

    /// A new local symbol with no size.
    pub(super) fn label(&mut self, section: usize, offset: u64, name: &str, kind: SymbolKind) -> Result<SymbolId> {
        let name = if name.is_empty() {
            format!(".L{}", self.input.sections[section].name.trim_start_matches(['.', '_']))
        } else {
            name.into()
        };
        self.define(&input::Symbol::label(name, Home::At { section, offset }), kind, section, offset, 0)
    }

    /// Adds a definition, with the name and the binding of an input symbol.
    fn add(&mut self, from: &input::Symbol<'_>, symbol: Symbol) -> Result<SymbolId> {
        let name = match from.binding {
            Binding::Local => {
                self.names.fresh(&self.object, if from.name.is_empty() { ".Lconstant" } else { &from.name })
            }
            _ if self.object.find(&from.name).is_some() => {
                return Err(damaged(format_args!("it defines {} twice", from.name)));
            }
            _ => from.name.to_string(),
        };
        let visibility = if from.reach == Reach::Protected && from.is_exported() {
            Visibility::Protected
        } else {
            Visibility::Default
        };
        self.object.add_symbol(Symbol { name, binding: from.binding, visibility, ..symbol })
    }

    /// States the symbols that lie in no section. An undefined one that nothing uses still draws on archives.
    pub(super) fn state_placeless(&mut self) -> Result<()> {
        let input = self.input;
        let is_mark =
            |it: &input::Symbol<'_>| it.name == MARK && it.binding == Binding::Local && it.home == Home::Absolute(1);
        self.object.set_needs_dit(input.symbols.iter().any(is_mark) || input.sections.iter().any(|it| it.name == MARK));
        for import in &input.imports {
            if self.object.find(&import.name).is_none() {
                let library = Library::Named(import.library.clone());
                match &import.version {
                    Some(version) => self.object.import_version(library, &import.name, version, import.kind)?,
                    None => self.object.import(library, &import.name, import.kind)?,
                };
            }
        }
        // Definitions go first, so that a reference to the same name finds them.
        let stated = || input.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_label);
        let defined = stated().filter(|(_, symbol)| matches!(symbol.home, Home::Absolute(_) | Home::Alias(_)));
        let undefined = stated().filter(|(_, symbol)| symbol.home == Home::Undefined && !input.moves());
        defined.chain(undefined).try_for_each(|(index, _)| self.id(index, None).map(drop))
    }

    /// The neutral symbol for an input symbol. `used_as` tells an undefined one's kind.
    pub(super) fn id(&mut self, index: usize, used_as: Option<SymbolKind>) -> Result<SymbolId> {
        let id = match self.ids[index] {
            Some(id) => id,
            None => self.state(index)?,
        };
        self.ids[index] = Some(id);
        let symbol = self.object.symbol(id);
        let is_unknown = symbol.kind == SymbolKind::Data && symbol.place.is_none() && !symbol.generated;
        if let (Some(kind), true) = (used_as, is_unknown) {
            self.object.symbol_mut(id).kind = kind;
        }
        Ok(id)
    }

    fn state(&mut self, index: usize) -> Result<SymbolId> {
        let from = &self.input.symbols[index];
        let mut kind = from.kind.unwrap_or(SymbolKind::Data);
        let equate = match from.home {
            Home::At { section, offset } => {
                self.section(section)?;
                return self.ids[index].map_or_else(|| self.exact_anchor(section, offset, &from.name), Ok);
            }
            Home::Undefined => return self.declare(from, kind),
            Home::Absolute(value) => Equate::Absolute(value),
            Home::Alias(target) if self.input.symbols[target].home == Home::Undefined => {
                // The target's kind may not change once the alias has it, and most aliases are of functions.
                let target = self.id(target, Some(from.kind.unwrap_or(SymbolKind::Function)))?;
                kind = self.object.symbol(target).kind;
                Equate::Alias(target)
            }
            Home::Alias(_) => {
                return Err(refused(format_args!("{} is an alias of an alias, which cannot be stated", from.name)));
            }
            Home::Accessor(variable) => {
                let (variable, name) =
                    (self.id(variable, Some(SymbolKind::ThreadLocal))?, self.names.fresh(&self.object, &from.name));
                let id = self.object.add_tls_accessor(&name, variable, TlsModel::GeneralDynamic)?;
                return self.object.set_binding(id, Binding::Local).map(|()| id);
            }
            Home::Descriptor(variable) => {
                let variable = self.id(variable, Some(SymbolKind::ThreadLocal))?;
                let names =
                    ["", ".function"].map(|suffix| self.names.fresh(&self.object, &format!("{}{suffix}", from.name)));
                return threads::descriptor(&mut self.object, self.input.format, names, variable);
            }
            Home::Nowhere => return Err(damaged("a relocation names no symbol")),
        };
        let id = self.add(from, Symbol::new(String::new(), kind))?;
        self.object.equate(id, equate).map(|()| id)
    }

    fn declare(&mut self, from: &input::Symbol<'_>, kind: SymbolKind) -> Result<SymbolId> {
        let versioned = from.name.split_once('@').filter(|_| self.input.format == Format::Elf);
        let name = versioned.map_or(&*from.name, |(name, _)| name);
        let id = match (self.object.find(name), versioned) {
            (Some(id), None) if self.object.symbol(id).import.is_none() => return Ok(id),
            (Some(id), _) if self.object.symbol(id).import.is_some() => id,
            (None, Some((_, version))) if version.starts_with("GLIBC_") && !self.input.moves() => {
                let mut known = glibc::versions(name, self.input.arch);
                let home = known.find(|known| known.name().as_deref() == Some(version));
                let library = home.map_or(Library::C, |home| Library::Named(home.library().into()));
                self.object.import_version(library, name, version, kind)?
            }
            (_, Some(_)) => {
                return Err(refused(format_args!(
                    "it refers to {}, and only an import from a known library has a version",
                    from.name
                )));
            }
            _ => self
                .object
                .add_symbol(Symbol { hidden: from.reach == Reach::Hidden, ..Symbol::new(name.into(), kind) })?,
        };
        if let Some(bound) = self.bound(name) {
            self.object.symbol_mut(id).binding = Binding::Local;
            return self.object.equate(id, bound).map(|()| id);
        }
        self.object.set_binding(id, from.binding).map(|()| id)
    }

    /// The start or the end of a section, if the name is this format's for one and the code moves to another.
    fn bound(&self, name: &str) -> Option<Equate> {
        let [start, end] = match self.input.format {
            _ if !self.input.moves() => return None,
            Format::Elf => ["__start_", "__stop_"],
            Format::Macho => ["\u{1}section$start$__DATA$", "\u{1}section$end$__DATA$"],
            _ => return None,
        };
        let start = name.strip_prefix(start).map(|section| Equate::Start(section.into()));
        start.or_else(|| name.strip_prefix(end).map(|section| Equate::End(section.into())))
    }

    pub(super) fn state_exports(&mut self) -> Result<()> {
        let input = self.input;
        self.object.set_exports_as_symbols(input.exports.is_empty() && input.to != Format::Coff);
        let visible = input.symbols.iter().zip(&self.ids).filter(|(symbol, id)| symbol.is_exported() && id.is_some());
        let all = input.exports.iter().cloned().chain(visible.map(|(symbol, _)| Export::new(&*symbol.name)));
        let mut seen = HashSet::default();
        all.filter(|export| export.is_compat() || seen.insert(export.name.clone()))
            .try_for_each(|export| self.object.export(export))
    }
}
