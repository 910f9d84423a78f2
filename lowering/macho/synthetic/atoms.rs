//! The synthetic sections whose bytes are known early. They join the linker's own object, and are linked like any atom.

use object::macho;

use super::objc;
use crate::lowering::constant_time;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::pack::Align;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::atoms::Section;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Referent, Relocation};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::symbols::linker_defined::provide;
use crate::lowering::macho::symbols::program::{Program, undefined};
use crate::lowering::macho::symbols::requests::{Requests, SEND};
use crate::model::error::{DiagnosticKind, Error, Problem, Result};

pub fn add<'a>(job: &mut Job<'a>, program: &mut Program<'a>, requests: &Requests<'a>) -> Result<()> {
    let Program { options, names, globals, objects, linker_defined, .. } = program;
    let Some((own, inputs)) = objects.split_last_mut() else { return Ok(()) };
    let wanted = [SEND, requests.initializer.unwrap_or(SEND)].map(|name| names.find(name).unwrap_or_default());
    let [send, first] = own.refer_to(wanted);
    if requests.initializer.is_some() {
        initializer(own, first);
    }
    probes(job, own, names, globals);
    linker_defined.extend(cells(job, own, names, globals));
    if let Some(info) = objc::image_info(inputs)? {
        own.add_root(b"__DATA", b"__objc_imageinfo", Align::of(4), job.store.keep(info));
    }
    linker_defined.extend(objc::selector_stubs(job, own, names, globals, send));
    for ((segment, name), path) in &options.created {
        let bytes = path.as_ref().map_or(Ok(&[][..]), |path| job.store.open(path).map(|(_, bytes)| bytes))?;
        if bytes.len() > u32::MAX as usize {
            return Err(Error::limit(format!("the section {segment},{name} is past the limit of 4 GiB")));
        }
        own.add_root(segment.as_bytes(), name.as_bytes(), Align::BYTE, bytes);
    }
    Ok(())
}

/// Makes `-init`'s function the first constructor.
fn initializer(own: &mut Object<'_>, function: Referent) {
    let flags = macho::S_MOD_INIT_FUNC_POINTERS.into();
    let pointer = Section::new(b"__DATA", b"__mod_init_func", flags, Align::of(8), &[0; 8]);
    let atom = own.add_section(pointer, &[Relocation::new(0, Kind::Pointer, function, 0)]);
    own.priorities.push((atom.index, 0));
}

/// Code calls DTrace probes, and their is-enabled tests, as undefined functions. This defines them all as one function
/// that returns 0, which is how they behave until DTrace attaches.
fn probes(job: &mut Job<'_>, own: &mut Object<'_>, names: &Names<'_>, globals: &mut [Symbol]) {
    let code: &[u8] = match own.cpu {
        Cpu::X86_64 => &[0x31, 0xc0, 0xc3],                        // xor eax, eax; ret
        Cpu::Arm64 => &[0, 0, 0x80, 0xd2, 0xc0, 0x03, 0x5f, 0xd6], // mov x0, 0; ret
    };
    let mut function = None;
    for (_, name, symbol) in undefined(names, globals) {
        if name.starts_with(b"___dtrace_") && name.contains(&b'$') {
            let atom = *function.get_or_insert_with(|| own.add_section(Section::code(b"__text", code), &[]));
            *symbol = Symbol::hidden(Place::Atom(atom, 0));
        }
    }
    if function.is_some() && !job.plan.macho.omit_probes {
        let problem = "DTrace will not see the image's probes, since no table of them is made";
        job.warn(DiagnosticKind::DebugInfo, Problem::new(problem, "-no_dtrace_dof accepts that"));
    }
}

/// Adds the constant-time cells, and returns their symbols.
fn cells(job: &mut Job<'_>, own: &mut Object<'_>, names: &Names<'_>, globals: &mut [Symbol]) -> Vec<SymbolId> {
    let spelled = |name: &str| format!("_{name}").into_bytes();
    let is_used = |name: &str| names.find(&spelled(name)).is_some_and(|id| globals[id.index()].is(Flags::USED));
    let define = constant_time::cells(job, is_used).into_iter().filter_map(|cell| {
        let atom = own.add_root(b"__TEXT", b"__const", Align::BYTE, cell.bytes);
        provide(names, globals, &spelled(cell.name), Symbol::hidden(Place::Atom(atom, 0)))
    });
    define.collect()
}
