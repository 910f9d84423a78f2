//! Gives the linker's own globals and table their contents, and adds the globals that hold addresses: the GOT, and
//! those that stand for exported data.

use wasm_encoder::{RefType, TableType};

use crate::lowering::link::job::Job;
use crate::lowering::wasm::encode::{encoded, global};
use crate::lowering::wasm::layout::addresses::Memory;
use crate::lowering::wasm::layout::numbering::{Got, Numbering};
use crate::lowering::wasm::machine::{FUNCTION_TABLE, Space};
use crate::lowering::wasm::read::object::{Atom, Object, Target, Traits};
use crate::lowering::wasm::relocations::scan::Needs;
use crate::lowering::wasm::symbols::exports::Exports;
use crate::lowering::wasm::symbols::linker_defined::LinkerDefined;
use crate::lowering::wasm::symbols::program::Program;

pub fn fill<'a>(job: &Job<'a>, own: &mut Object<'a>, numbering: &Numbering<'a>, memory: &Memory<'a>) {
    let (options, block) = (&job.plan.wasm, memory.thread_block());
    // In a shared memory, `__tls_base` starts as 0. The instance that loads the data then sets it to the first block.
    let thread_base = if options.memory.shared { 0 } else { memory.thread_base() };
    let size = u64::from(options.table_base) + numbering.table().len() as u64;
    let maximum = (!options.growable_table && !options.import_table).then_some(size);
    let table = TableType { element_type: RefType::FUNCREF, table64: false, minimum: size, maximum, shared: false };
    for (symbol, bytes) in [
        (LinkerDefined::Table, encoded(table)),
        (LinkerDefined::StackPointer, global(true, memory.stack_top)),
        (LinkerDefined::ThreadBase, global(true, thread_base)),
        (LinkerDefined::ThreadSize, global(false, block.map_or(0, |block| block.contents.size as u32))),
        (LinkerDefined::ThreadAlign, global(false, block.map_or(1, |block| block.contents.align.bytes() as u32))),
        (LinkerDefined::MemoryBase, global(false, 0)),
        (LinkerDefined::TableBase, global(false, options.table_base)),
    ] {
        own.atoms[symbol as usize].bytes = job.store.keep(bytes);
    }
}

pub fn add_got<'a>(program: &mut Program<'a>, numbering: &mut Numbering<'a>, needs: &[Needs]) -> Got {
    let mut got = Got::default();
    for &target in needs.iter().flat_map(|needs| &needs.got) {
        got.entry(target).or_insert_with(|| {
            let is_function = target.atom().is_some_and(|atom| program.atom(atom).space == Space::Function);
            let value =
                program.place(target).and_then(|it| if is_function { numbering.table_index(it) } else { Some(it) });
            let mutable = program.options.memory.shared && program.is(target, Traits::THREAD_LOCAL);
            let bytes = program.store.keep(global(mutable, value.unwrap_or(0)));
            let atom = numbering.add(&mut program.objects[0], Atom::new(Space::Global, "", bytes));
            program.atom(atom).place
        });
    }
    got
}

/// Turns each export of data into one of an immutable global that holds its address. Where threads share the memory,
/// a thread-local has no one address, so its global holds its offset from `__tls_base`.
///
/// Also exports the function table for `--export-all`, since only numbering tells whether there is one.
pub fn add_exported<'a>(
    program: &mut Program<'a>,
    numbering: &mut Numbering<'a>,
    memory: &Memory<'a>,
    exports: &mut Exports<'_>,
) {
    let table = Target::Atom(LinkerDefined::Table.atom(), 0);
    if program.options.export_all && !program.options.import_table && program.is(table, Traits::KEPT) {
        exports.entry(FUNCTION_TABLE).or_insert(table);
    }
    let thread_base = if program.options.memory.shared { memory.thread_base() } else { 0 };
    for target in exports.values_mut() {
        if target.atom().is_none_or(|atom| program.atom(atom).space == Space::Data) {
            let base = if program.is(*target, Traits::THREAD_LOCAL) { thread_base } else { 0 };
            let bytes = program.store.keep(global(false, program.place(*target).unwrap_or(0).wrapping_sub(base)));
            *target = Target::Atom(numbering.add(&mut program.objects[0], Atom::new(Space::Global, "", bytes)), 0);
        }
    }
}
