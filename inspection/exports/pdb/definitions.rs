//! The functions and variables of a PDB, and which of them stands behind each export.

use foldhash::HashMap;

use crate::codeview::fields::{Reading, split_name};
use crate::codeview::kinds::*;
use crate::codeview::read::symbols::{Detail, Place, Symbol};
use crate::codeview::read::{Database, Module};
use crate::model::interface::{ExportKind, ImageExport};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    C,
    Cpp,
    Rust,
}

#[derive(Default)]
pub struct Definition {
    /// As the source has it, with its namespaces.
    name: String,
    is_external: bool,
    pub is_function: bool,
    pub ty: u32,
    pub language: Language,
    /// Whether the compiler always states a function's type. Others give `void f(void)` where they know none.
    pub is_always_typed: bool,
    /// The names of the variables that are marked as parameters.
    pub parameters: Vec<String>,
    /// The names of the variables in its frame. Unoptimised, Microsoft's compiler marks none, but lists parameters first.
    pub in_frame: Vec<String>,
}

/// Everything goes by its address in the image.
#[derive(Default)]
pub struct Definitions {
    all: HashMap<u64, Vec<Definition>>,
    publics: HashMap<u64, Vec<String>>,
    /// An incremental link exports each function through a thunk. This leads from that to the function.
    thunks: HashMap<u64, u64>,
    /// The shortest typedef of each type record.
    pub typedefs: HashMap<u32, String>,
}

/// More definitions than this at one address are not searched for a name.
const MOST_FOLDED: usize = 1 << 12;

impl Definitions {
    pub fn read(database: &Database<'_>, sections: &[u64]) -> Reading<Self> {
        let address =
            |(section, offset): Place| sections.get(usize::from(section).checked_sub(1)?)?.checked_add(offset.into());
        let mut definitions = Self::default();
        for module in &database.modules {
            definitions.add_module(module, &address)?;
        }
        database.each_global(|symbol| {
            definitions.add_global(symbol.place.and_then(address), symbol);
            Ok(())
        })?;
        Ok(definitions)
    }

    fn add_global(&mut self, address: Option<u64>, Symbol { kind, name, ty, .. }: Symbol) {
        match (kind, address, ty) {
            (S_PUB32, Some(address), _) => self.publics.entry(address).or_default().push(name),
            (S_GDATA32, Some(address), Some(ty)) => {
                let variable = Definition { name, is_external: true, ty, ..Definition::default() };
                self.all.entry(address).or_default().push(variable);
            }
            // Each tag has such a record too, under its own name.
            (S_UDT, _, Some(ty @ FIRST_INDEX..)) if !name.contains(['<', ':']) => {
                let rank = |name: &str| (name.starts_with('_'), name.len());
                let known = self.typedefs.entry(ty).or_insert_with(|| name.clone());
                if (rank(&name), &name) < (rank(known), &*known) {
                    *known = name;
                }
            }
            _ => {}
        }
    }

    fn add_module(&mut self, module: &Module<'_>, address: &impl Fn(Place) -> Option<u64>) -> Reading<()> {
        let (mut language, mut is_always_typed, mut is_open) = (Language::C, false, false);
        let mut functions = Vec::<(u64, Definition)>::new();
        module.each_symbol(|Symbol { kind, depth, name, place, ty, detail, .. }| {
            let (place, ty) = (place.and_then(address), ty.unwrap_or(T_NOTYPE));
            is_open &= depth > 0;
            let function = functions.last_mut().filter(|_| is_open && depth == 1).map(|(_, function)| function);
            match (kind, detail, function) {
                (_, Detail::Language(code), _) => {
                    language = Language::of(code, &name);
                    let is_known = name.contains("clang version") || name.contains("Optimizing Compiler");
                    is_always_typed = is_known && language != Language::Rust;
                }
                (_, Detail::Target(target), _) => self.thunks.extend(place.zip(address(target))),
                (S_GPROC32 | S_LPROC32, ..) if let Some(place) = place => {
                    let (is_external, rest) = (kind == S_GPROC32, Definition::default());
                    let function =
                        Definition { name, is_external, is_function: true, ty, language, is_always_typed, ..rest };
                    functions.push((place, function));
                    is_open = true;
                }
                // The pointer to room for the result.
                _ if name.starts_with("__$") => {}
                (_, Detail::Parameter, Some(function)) => function.parameters.push(name),
                (S_REGREL32 | S_BPREL32 | S_REGISTER, _, Some(function)) => function.in_frame.push(name),
                _ => {}
            }
            Ok(())
        })?;
        // If two differ, the module's compiler was asked for types.
        let has_types = functions.windows(2).any(|pair| pair[0].1.ty != pair[1].1.ty);
        for (address, mut function) in functions {
            function.is_always_typed |= has_types && function.language == Language::Rust;
            self.all.entry(address).or_default().push(function);
        }
        Ok(())
    }

    /// An export's definition, with its symbol. A linker may fold functions of different types into one, and some of
    /// those may have no description. So an export gets a definition of another name only if nothing else is there.
    pub fn behind<'d>(&'d self, export: &'d ImageExport) -> Option<(&'d str, &'d Definition)> {
        let address = export.address.map(|address| self.thunks.get(&address).copied().unwrap_or(address))?;
        let (here, publics) = (self.all.get(&address)?, self.publics.get(&address).map_or(&[][..], Vec::as_slice));
        let mut here =
            here.iter().take(MOST_FOLDED).filter(|it| it.is_function == (export.kind == ExportKind::Function));
        if let Some(exact) = here.clone().find(|it| it.is_external && it.name == export.name) {
            return Some((&export.name, exact));
        }
        let mut named = here.clone().filter(|it| is_symbol_of(&export.name, it));
        if let Some(first) = named.next() {
            return named.all(|other| other.ty == first.ty).then_some((export.name.as_str(), first));
        }
        let only = here.next().filter(|first| here.all(|other| (&other.name, other.ty) == (&first.name, first.ty)))?;
        match publics {
            [] => Some((&only.name, only)),
            [symbol] if only.is_external => Some((symbol, only)),
            _ => None,
        }
    }
}

/// Whether a symbol may be the definition's. A PDB does not record that, but a mangled name starts with the source's.
fn is_symbol_of(symbol: &str, definition: &Definition) -> bool {
    let own = split_name(&definition.name).1;
    let rest = symbol.strip_prefix('?').unwrap_or(symbol).strip_prefix(own);
    definition.is_external && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
}

impl Language {
    /// `code` is a `CV_CFL_LANG`. Older versions of rustc give the assembler's.
    fn of(code: u8, compiler: &str) -> Self {
        match code {
            _ if compiler.contains("rustc") => Self::Rust,
            1 => Self::Cpp,
            _ => Self::C,
        }
    }
}
