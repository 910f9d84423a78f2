//! The synthetic sections whose bytes are known early. They join the linker's own object, and are linked like any atom.

use object::macho;

use super::objc;
use crate::lowering::constant_time;
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::Align;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::atoms::Section;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Referent, Relocation};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::symbols::linker_defined::provide;
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::macho::symbols::requests::{Requests, SEND};
use crate::model::error::{DiagnosticKind, Error, Result, problem};

pub fn add<'a>(job: &mut Job<'a>, program: &mut Program<'a>, requests: &Requests<'a>) -> Result<()> {
    let [send, first] = [SEND, requests.initializer.unwrap_or(SEND)].map(|name| program.names.find(name));
    let [send, first] = program.own_object().refer_to([send, first].map(Option::unwrap_or_default));
    if requests.initializer.is_some() {
        initializer(program.own_object(), first);
    }
    probes(job, program);
    cells(job, program);
    objc::image_info(job, program)?;
    objc::selector_stubs(job, program, send);
    for ((segment, name), path) in &program.options.created {
        let bytes = path.as_ref().map_or(Ok(&[][..]), |path| job.store.open(path).map(|(_, bytes)| bytes))?;
        if bytes.len() > u32::MAX as usize {
            return Err(Error::limit(format!("the section {segment},{name} is past the limit of 4 GiB")));
        }
        program.own_object().add_root(segment.as_bytes(), name.as_bytes(), Align::BYTE, bytes);
    }
    Ok(())
}

/// Puts a function before every constructor.
fn initializer(own: &mut Object<'_>, function: Referent) {
    let flags = macho::S_MOD_INIT_FUNC_POINTERS.into();
    let pointer = Section::new(b"__DATA", b"__mod_init_func", flags, Align::of(8), &[0; 8]);
    let atom =
        own.add_section(pointer, &[Relocation { addend: 0, offset: 0, referent: function, kind: Kind::Pointer }]);
    own.priorities.push((atom.index, 0));
}

/// Code calls a DTrace probe, and the test of whether it is enabled, as functions that nothing defines. Here both
/// return 0, as they do until DTrace attaches.
fn probes(job: &mut Job<'_>, program: &mut Program<'_>) {
    // xor eax, eax; ret
    const X86_64: &[u8] = &[0x31, 0xc0, 0xc3];
    // mov x0, 0; ret
    const ARM64: &[u8] = &[0, 0, 0x80, 0xd2, 0xc0, 0x03, 0x5f, 0xd6];
    let is_probe = |name: &[u8]| name.starts_with(b"___dtrace_") && name.contains(&b'$');
    let undefined = program.having(Flags::USED).filter(|(_, symbol)| symbol.place == Place::Undefined);
    let probes: Vec<_> = undefined.map(|(id, _)| id).filter(|&id| is_probe(program.name(id))).collect();
    let (Some(own), [_, ..]) = (program.objects.last_mut(), &probes[..]) else { return };
    let code = if own.cpu == Cpu::X86_64 { X86_64 } else { ARM64 };
    let atom =
        own.add_section(Section::new(b"__TEXT", b"__text", macho::S_ATTR_PURE_INSTRUCTIONS, Align::of(4), code), &[]);
    probes.iter().for_each(|id| program.globals[id.index()] = Symbol::hidden(Place::Atom(atom, 0)));
    if !program.options.omit_probes {
        job.warn(
            DiagnosticKind::DebugInfo,
            problem!(
                "DTrace will not see the image's probes, since no table of them is made",
                "-no_dtrace_dof accepts that"
            ),
        );
    }
}

/// The cells through which constant-time code learns what the link has ensured.
fn cells(job: &mut Job<'_>, program: &mut Program<'_>) {
    let spelled = |name: &str| format!("_{name}").into_bytes();
    let is_used = |name: &str| program.names.find(&spelled(name)).is_some_and(|id| program.symbol(id).is(Flags::USED));
    for cell in constant_time::cells(job, is_used) {
        let atom = program.own_object().add_root(b"__TEXT", b"__const", Align::BYTE, cell.bytes);
        let id = provide(program, &spelled(cell.name), Symbol::hidden(Place::Atom(atom, 0)));
        program.linker_defined.extend(id);
    }
}
