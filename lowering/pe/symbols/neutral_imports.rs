//! The imports that neutral objects state, which need no import library.
//!
//! Such an import defines its name for the whole link, unless a file does. But an object that names a DLL always
//! reaches that DLL, even where another object imports the same name from elsewhere.

use hashbrown::HashMap;
use object::read::coff::{ImportName, ImportType};

use super::program::{Program, Symbol};
use crate::exports::pe::IMP_PREFIX;
use crate::files::Store;
use crate::lowering::libc::Libc;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::neutral;
use crate::lowering::pe::read::library::Import;
use crate::model::object::symbol::SymbolKind;

/// The DLLs that `Library::C` stands for. An import from one of them is satisfied by whichever C library the link has.
const C_LIBRARIES: [&[u8]; 2] = [b"ucrtbase.dll", b"msvcrt.dll"];

/// An import's `__imp_` name, and its plain one.
pub fn names<'a>(store: &'a Store, import: &neutral::Import) -> [&'a [u8]; 2] {
    let entry = store.keep([IMP_PREFIX, import.name.as_bytes()].concat());
    [entry, &entry[IMP_PREFIX.len()..]]
}

/// `ids` holds the ids of each import's two `names`, object by object.
pub fn bind(program: &mut Program<'_>, ids: &[SymbolId]) {
    let (first_stated, mut ids, mut indexes) = (program.imports.len(), ids.as_chunks().0.iter(), HashMap::new());
    let libc = Libc::of(program.plan.target, None);
    for object in 0..program.objects.len() {
        let mut own = HashMap::new();
        for (stated, &[entry, plain]) in std::mem::take(&mut program.objects[object].imports).into_iter().zip(&mut ids)
        {
            let kind = if stated.kind == SymbolKind::Function { ImportType::Code } else { ImportType::Data };
            let export = libc.filter(|libc| libc.has_file(&stated.library)).and_then(|it| it.export_for(&stated.name));
            let name = ImportName::Name(export.map_or(program.name(plain), str::as_bytes));
            let dll = program.store.keep(stated.library.into());
            let answers = [entry, plain].map(|id| program.globals[id.index()]);
            if answers.iter().any(|&answer| serves(program, answer, dll, first_stated)) {
                continue;
            }
            let index = *indexes.entry((dll.to_ascii_lowercase(), plain)).or_insert_with(|| {
                program.imports.push(Import { dll, name, hint: 0, kind });
                program.imports.len() as u32 - 1
            });
            if answers == [Symbol::Undefined; 2] {
                program.globals[entry.index()] = Symbol::IatEntry(index);
                if kind == ImportType::Code {
                    program.globals[plain.index()] = Symbol::ImportThunk(index);
                }
            } else {
                let own_entry = program.add_unnamed(Symbol::IatEntry(index));
                let symbol =
                    if kind == ImportType::Code { Symbol::ImportThunk(index) } else { Symbol::AutoImport(own_entry) };
                own.extend([(entry, own_entry), (plain, program.add_unnamed(symbol))]);
            }
        }
        if !own.is_empty() {
            program.objects[object].ids.iter_mut().for_each(|id| *id = own.get(id).copied().unwrap_or(*id));
        }
    }
}

/// Whether `answer`, a name's definition so far, satisfies an import of that name from `dll`. The imports before
/// `first_stated` come from files.
fn serves(program: &Program<'_>, answer: Symbol, dll: &[u8], first_stated: usize) -> bool {
    match answer {
        Symbol::Undefined => false,
        Symbol::IatEntry(index) | Symbol::ImportThunk(index) => {
            let is_from_file = (index as usize) < first_stated;
            program.imports[index as usize].dll.eq_ignore_ascii_case(dll)
                || (is_from_file && C_LIBRARIES.contains(&dll))
        }
        Symbol::At(atom, _) if program.object(atom).is_import => C_LIBRARIES.contains(&dll),
        _ => true,
    }
}
