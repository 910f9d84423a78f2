//! The symbol table, and the directives that say what it cannot.

use object::pe::{self, IMAGE_SYM_CLASS_EXTERNAL as EXTERNAL, IMAGE_SYM_CLASS_STATIC as STATIC};
use object::read::coff::ImportType;

use super::file::{Comdat, Home, Section, To};
use super::{Emitter, FOR_LINKER};
use crate::exports::directive;
use crate::exports::pe::{TypedExport, syntax};
use crate::lowering::constant_time;
use crate::lowering::neutral::ExportStyle;
use crate::lowering::pe::machine::REL32;
use crate::lowering::pe::read::directives::WEAK_EXPORT;
use crate::lowering::pe::read::sections::CODE;
use crate::model::error::{Error, Result, problem};
use crate::model::export::Export;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Binding, Equate, Symbol, SymbolKind};
use crate::model::target::{Arch, Env, Format};

fn leads(object: &Object, id: SymbolId) -> bool {
    object.symbol(id).place.is_some_and(|place| object.sections[place.section].comdat == Some(id))
}

/// The name of a global that only this object defines, or else an empty one.
fn unique_name(object: &Object) -> &str {
    let is_alone = |it: &Symbol| it.place.is_some_and(|place| object.sections[place.section].comdat.is_none());
    let found = object.symbols.iter().find(|it| it.binding == Binding::Global && !it.common && is_alone(it));
    found.map_or("", |symbol| &symbol.name)
}

impl Emitter<'_> {
    pub(super) fn write_symbols(&mut self) {
        let (object, unique) = (self.object, unique_name(self.object));
        if object.needs_dit() {
            self.file.symbol(constant_time::MARK, Home::Absolute(1), STATIC, false);
        }
        self.symbols = vec![To::Section(0); object.symbols.len()];
        let pooled = self.pool_constants();
        // Leaders are written first, since the first symbol in a COMDAT section names the COMDAT.
        for is_leader in [true, false] {
            for (id, symbol) in object.symbols().filter(|&(id, _)| leads(object, id) == is_leader) {
                let home = match (symbol.place, object.equated(id)) {
                    (Some(place), _) if symbol.common => Some(Home::Common(place.size)),
                    (Some(place), _) if let Some(&leader) = pooled.get(&place.section) => {
                        self.symbols[id.index()] = leader;
                        continue;
                    }
                    (Some(place), _) => Some(Home::At(place.section, place.offset)),
                    (None, Some(&Equate::Absolute(value))) => Some(Home::Absolute(value as u32)),
                    (None, Some(_)) => continue,
                    (None, None) => None,
                };
                let (name, is_function) = (&*symbol.name, symbol.kind == SymbolKind::Function);
                self.symbols[id.index()] = if symbol.binding == Binding::Weak && !is_leader {
                    // A weak external's default must be global, and other linkers refuse duplicates of it.
                    let (default, is_defined) = (format!(".weak.{name}.default.{unique}"), home.is_some());
                    let default = self.file.symbol(default, home.unwrap_or(Home::Absolute(0)), EXTERNAL, is_function);
                    self.file.weak(name, default, is_defined)
                } else {
                    let class = if symbol.binding == Binding::Local { STATIC } else { EXTERNAL };
                    self.file.symbol(name, home.unwrap_or(Home::Elsewhere), class, is_function)
                };
            }
        }
        for (&id, equate) in &object.equates {
            if let Equate::Alias(target) = equate {
                self.symbols[id.index()] = self.file.weak(&object.symbol(id).name, self.symbols[target.index()], true);
            }
        }
        self.bounds();
    }

    /// States the commons' alignments, and the exports if the object is to hold those. Returns the exports whose
    /// names the directives' syntax cannot carry.
    pub(super) fn directives(&mut self, env: Env, style: ExportStyle) -> Result<Vec<Export>> {
        let (object, mut text) = (self.object, String::new());
        for symbol in object.symbols.iter().filter(|symbol| symbol.common) {
            if symbol.name.contains(['"', '\\', '\n', '\r']) || symbol.size() > i32::MAX as u64 {
                let problem = problem!("COFF has no common symbol of that name or size", "define it as zeros");
                return Err(Error::unsupported(symbol.error(problem).problem()));
            }
            let align = symbol.place.map_or(1, |place| object.sections[place.section].align);
            text += &format!(" -aligncomm:\"{}\",{}", symbol.name, align.ilog2());
        }
        let unstated = if style == ExportStyle::Stated { self.exports(env, &mut text)? } else { Vec::new() };
        if !text.is_empty() {
            self.file.add(Section::new(".drectve", FOR_LINKER, 1, text.into_bytes()));
        }
        Ok(unstated)
    }

    fn exports(&mut self, env: Env, text: &mut String) -> Result<Vec<Export>> {
        let (object, mut unstated) = (self.object, Vec::new());
        let tag = blake3::hash(unique_name(object).as_bytes()).to_hex();
        for export in directive::merge_for(Format::Coff, object.exports.clone())? {
            let id = export.symbol_name().and_then(|name| object.find(name));
            let is_data = id.is_some_and(|id| object.symbol(id).kind != SymbolKind::Function);
            let kind = if is_data { ImportType::Data } else { ImportType::Code };
            let stand_in = id.filter(|_| env == Env::Gnu).and_then(|id| self.stand_in(id, &tag[..8]));
            let replaced = stand_in.map(|name| export.clone().symbol(name));
            let typed = TypedExport { export: replaced.as_ref().unwrap_or(&export), kind };
            match syntax::directive(typed, env == Env::Gnu) {
                Some(directive) => *text += &directive,
                None => unstated.push(export),
            }
        }
        Ok(unstated)
    }

    /// GNU ld refuses to export a weak external. So this adds a plain symbol to export in its place: a jump to whichever
    /// function wins, or this object's own variable. downhaul's link sees through the name to the weak symbol.
    fn stand_in(&mut self, id: SymbolId, tag: &str) -> Option<String> {
        let (object, symbol) = (self.object, self.object.symbol(id));
        let place = symbol.place.filter(|_| symbol.binding == Binding::Weak && !leads(object, id))?;
        if object.arch() != Arch::X86_64 || symbol.name.contains('.') {
            return None;
        }
        let is_function = symbol.kind == SymbolKind::Function;
        let name = format!("{WEAK_EXPORT}{}${}", if is_function { "" } else { tag }, symbol.name);
        if self.stand_ins.insert(id) {
            let home = if is_function {
                let comdat = Some(Comdat::Leads(pe::IMAGE_COMDAT_SELECT_ANY));
                let mut jump = Section { comdat, ..Section::new(format!(".text${name}"), CODE, 1, vec![0xe9]) };
                jump.field(REL32, 4, self.symbols[id.index()], 0);
                Home::At(self.file.add(jump), 0)
            } else {
                Home::At(place.section, place.offset)
            };
            self.file.symbol(name.clone(), home, EXTERNAL, is_function);
        }
        Some(name)
    }
}
