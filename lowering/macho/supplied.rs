//! The symbols and sections that the linker supplies, and the further names that symbols are given.

use std::collections::HashMap;

use object::macho;

use super::objc;
use super::program::{Boundary, Program};
use super::read::atoms::Section;
use super::read::object::Object;
use super::read::relocations::{Kind, Referent, Relocation};
use super::requests::Requests;
use super::symbol::{Flags, Place, Symbol};
use crate::lowering::constant_time;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::Align;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::target::Arch;

pub const PROGRAM_HEADER: &[u8] = b"__mh_execute_header";

pub fn define<'a>(job: &mut Job<'a>, program: &mut Program<'a>, requests: &Requests<'a>) -> Result<()> {
    let [send, first] = [objc::SEND, requests.initializer.unwrap_or(objc::SEND)].map(|name| program.names.find(name));
    let own = program.objects.len() - 1;
    let [send, first] = program.objects[own].refer_to([send, first].map(Option::unwrap_or_default));
    if requests.initializer.is_some() {
        initializer(&mut program.objects[own], first);
    }
    headers(program);
    boundaries(program)?;
    probes(job, program);
    cells(job, program);
    objc::image_info(job, program)?;
    objc::selector_stubs(job, program, send);
    for ((segment, name), path) in &program.options.created {
        let bytes = path.as_ref().map_or(Ok(&[][..]), |path| job.store.open(path).map(|(_, bytes)| bytes))?;
        if bytes.len() > u32::MAX as usize {
            return Err(Error::limit(format!("the section {segment},{name} is past the limit of 4 GiB")));
        }
        add(program, segment.as_bytes(), name.as_bytes(), Align::BYTE, bytes);
    }
    aliases(program, requests)
}

/// Adds a section that is never collected.
pub fn add<'a>(program: &mut Program<'a>, segment: &'a [u8], name: &'a [u8], align: Align, bytes: &'a [u8]) -> AtomId {
    let own = program.objects.len() - 1;
    program.objects[own].add_section(Section::new(segment, name, macho::S_ATTR_NO_DEAD_STRIP, align, bytes), &[])
}

/// Defines a name, unless an object does.
fn provide(program: &mut Program<'_>, name: &[u8], symbol: Symbol) -> Option<SymbolId> {
    let id = program.names.find(name)?;
    let old = &mut program.globals[id.index()];
    (old.place == Place::Undefined || old.is_import()).then(|| *old = symbol).map(|()| id)
}

fn headers(program: &mut Program<'_>) {
    let hidden = Symbol::hidden(Place::Header);
    provide(program, b"___dso_handle", hidden);
    let listed = match program.shape.file_type {
        macho::MH_DYLIB => provide(program, b"__mh_dylib_header", hidden),
        macho::MH_BUNDLE => provide(program, b"__mh_bundle_header", hidden),
        _ => provide(program, PROGRAM_HEADER, Symbol { place: Place::Header, flags: Flags::REFERENCED_DYNAMICALLY }),
    };
    program.supplied.extend(listed);
}

/// `section$start$SEGMENT$SECTION`, `segment$end$SEGMENT` and the like.
fn boundaries(program: &mut Program<'_>) -> Result<()> {
    let all = program.globals.iter_mut().zip(program.names.all());
    for (symbol, name) in all.filter(|(symbol, _)| symbol.place == Place::Undefined && symbol.is(Flags::USED)) {
        let (side, segment, section) = match name.splitn(4, |&byte| byte == b'$').collect::<Vec<_>>()[..] {
            [b"section", side @ (b"start" | b"end"), segment, section] => (side, segment, Some(section)),
            [b"segment", side @ (b"start" | b"end"), segment] => (side, segment, None),
            _ => continue,
        };
        if segment.len().max(section.map_or(0, <[u8]>::len)) > 16 || matches!(segment, b"__PAGEZERO" | b"__LINKEDIT") {
            return Err(Error::usage(Problem::new(
                format!("{} names a section that no image can have", text(name)),
                "rename it",
            )));
        }
        *symbol = Symbol::hidden(Place::Boundary(program.boundaries.len() as u32));
        program.boundaries.push(Boundary { segment, section, is_end: side == b"end" });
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
    let code = if own.arch == Arch::X86_64 { X86_64 } else { ARM64 };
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

fn cells(job: &mut Job<'_>, program: &mut Program<'_>) {
    let spelled = |name: &str| format!("_{name}").into_bytes();
    let is_used = |name: &str| program.names.find(&spelled(name)).is_some_and(|id| program.symbol(id).is(Flags::USED));
    for cell in constant_time::cells(job, is_used) {
        let atom = add(program, b"__TEXT", b"__const", Align::BYTE, cell.bytes);
        let id = provide(program, &spelled(cell.name), Symbol::hidden(Place::Atom(atom, 0)));
        program.supplied.extend(id);
    }
}

fn aliases(program: &mut Program<'_>, requests: &Requests<'_>) -> Result<()> {
    let stated =
        requests.aliases.iter().filter_map(|&(old, new)| Some((program.names.find(new)?, program.names.find(old)?)));
    let own = program.objects.iter().flat_map(|it| it.alias_targets().map(|(index, target)| (it.id_of(index), target)));
    let all: Vec<_> = stated.chain(own).collect();
    if let Some(&(alias, _)) = all.iter().find(|(alias, _)| program.symbol(*alias).atom().is_some()) {
        return Err(Error::usage(Problem::new(
            format!("the alias {} is already defined", text(program.name(alias))),
            "rename it",
        )));
    }
    let mut waiting: HashMap<_, _> = all.iter().copied().collect();
    for &(first, _) in &all {
        // One alias may stand for another.
        let (mut chain, mut target) = (Vec::new(), first);
        while let Some(next) = waiting.remove(&target) {
            chain.push(std::mem::replace(&mut target, next));
        }
        let Symbol { place, flags } = program.symbol(target);
        if let (Some(&alias), Place::Undefined | Place::Library(_)) = (chain.last(), place) {
            let [alias, target] = [alias, target].map(|id| text(program.name(id)));
            return Err(Error::usage(problem!(
                "the alias {alias} stands for {target}, which no object defines",
                "add one"
            )));
        }
        for alias in chain {
            let (new, kind) = (&mut program.globals[alias.index()], Flags::THREAD_LOCAL | Flags::THREAD_DATA);
            *new = Symbol { place, flags: flags & kind | new.flags & Flags::HIDDEN };
            program.supplied.push(alias);
        }
    }
    Ok(())
}
