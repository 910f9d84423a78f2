//! Linker-defined symbols, which lie in an object of the linker's own. They give way to any input's, and are left out
//! unless something uses them.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use wasmparser::SymbolFlags;

use crate::lowering::constant_time;
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::plan::wasm::{USUAL_MODULE, WasmOptions};
use crate::lowering::wasm::encode::{FUNCTION_TYPE, I32, PROCEDURE};
use crate::lowering::wasm::machine::{FUNCTION_TABLE, Space, THREAD_BASE};
use crate::lowering::wasm::read::object::{Atom, Object, Symbol, Traits};

pub const CALL_CONSTRUCTORS: &str = "__wasm_call_ctors";
/// The C library defines this function, and the linker only calls it.
pub const CALL_DESTRUCTORS: &str = "__wasm_call_dtors";
pub const START_PREFIX: &str = "__start_";
pub const STOP_PREFIX: &str = "__stop_";

macro_rules! linker_defined {
    ($($variant:ident $space:ident $name:expr,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum LinkerDefined { $($variant,)* }

        const ROWS: &[(Space, &str)] = &[$((Space::$space, $name),)*];
    };
}

linker_defined! {
    CallConstructors Function CALL_CONSTRUCTORS,
    InitThread Function "__wasm_init_tls",
    Table Table FUNCTION_TABLE,
    StackPointer Global "__stack_pointer",
    ThreadBase Global THREAD_BASE,
    ThreadSize Global "__tls_size",
    ThreadAlign Global "__tls_align",
    MemoryBase Global "__memory_base",
    TableBase Global "__table_base",
    Handle Data "__dso_handle",
    DataStart Data "__global_base",
    DataEnd Data "__data_end",
    StackLow Data "__stack_low",
    StackHigh Data "__stack_high",
    HeapStart Data "__heap_base",
    HeapEnd Data "__heap_end",
    FirstPageEnd Data "__wasm_first_page_end",
}

impl LinkerDefined {
    pub fn atom(self) -> AtomId {
        AtomId { object: ObjectId(0), index: self as u32 }
    }
}

/// The linker's own object. Its symbols have no ids yet, and its atoms no contents.
pub fn object<'a>(options: &WasmOptions) -> Object<'a> {
    let types = vec![PROCEDURE, &[FUNCTION_TYPE, 1, I32, 0]];
    let mut own = Object { file: File::synthetic("<linker>"), types, ..Object::default() };
    ROWS.iter().for_each(|&(space, name)| _ = define(&mut own, name, atom(space, name)));
    own.atoms[LinkerDefined::InitThread as usize].signature = 1;
    if !options.memory.shared {
        own.symbols.remove(LinkerDefined::InitThread as usize);
    }
    if options.import_table {
        own.imports.push((USUAL_MODULE, FUNCTION_TABLE));
        own.atoms[LinkerDefined::Table as usize].traits = Traits::IMPORT;
    }
    own
}

fn atom(space: Space, name: &str) -> Atom<'_> {
    Atom { traits: if space == Space::Data { Traits::MARKER } else { Traits::empty() }, ..Atom::new(space, name, &[]) }
}

fn define<'a, 'o>(own: &'o mut Object<'a>, name: &'a str, atom: Atom<'a>) -> &'o mut Symbol<'a> {
    let (space, atom) = (atom.space, own.add_atom(atom));
    own.symbols.push_mut(Symbol::new(space, name, SymbolFlags::VISIBILITY_HIDDEN, Some(atom.index)))
}

/// Defines `__start_x` and `__stop_x`, where they are mentioned, for each segment `x` that C can name.
pub fn define_boundaries<'a>(job: &Job<'a>, objects: &mut [Object<'a>], names: &Names<'a>) {
    let atoms = objects[1..].iter().flat_map(|object| &object.atoms);
    let segments = atoms.filter(|atom| atom.space == Space::Data && !atom.is(Traits::THREAD_LOCAL));
    let is_identifier = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let segments: IndexSet<_, RandomState> = segments.map(|atom| atom.name).filter(is_identifier).collect();
    for name in segments.iter().flat_map(|segment| [START_PREFIX, STOP_PREFIX].map(|end| format!("{end}{segment}"))) {
        if let Some(id) = names.find(name.as_bytes()) {
            let name = job.store.keep_text(name);
            define(&mut objects[0], name, atom(Space::Data, name)).id = id;
        }
    }
}

/// If the atom is a `__start_x` or a `__stop_x`, the segment's name `x`.
pub fn bounded<'a>(atom: &Atom<'a>) -> Option<&'a str> {
    let name = atom.is(Traits::MARKER).then_some(atom.name)?;
    name.strip_prefix(START_PREFIX).or(name.strip_prefix(STOP_PREFIX))
}

/// Defines the constant-time cells.
pub fn define_cells<'a>(job: &mut Job<'a>, objects: &mut [Object<'a>], names: &Names<'a>) {
    for cell in constant_time::cells(job, |name| names.find(name.as_bytes()).is_some()) {
        let atom = Atom { traits: Traits::RETAINED, ..Atom::new(Space::Data, ".rodata", cell.bytes) };
        match names.find(cell.name.as_bytes()) {
            Some(id) => define(&mut objects[0], cell.name, atom).id = id,
            None => _ = objects[0].add_atom(atom),
        }
    }
}
