//! What Objective-C and Swift need of a linker, beyond keeping their metadata.

use object::macho;

use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::pack::Align;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::atoms::{Atom, Class, Section};
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::{Kind, Referent, Relocation};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::symbols::program::{Program, undefined};
use crate::lowering::macho::symbols::requests::SEND;
use crate::model::error::{Error, Result, problem};

/// In `__objc_imageinfo`: that categories have class properties, and the version of Swift's ABI.
const CLASS_PROPERTIES: u32 = 1 << 6;
const SWIFT_ABI: u32 = 0xff << 8;

/// Merges the objects' `__objc_imageinfo` records, which describe their metadata, into the one that the runtime reads.
pub fn image_info(objects: &[Object<'_>]) -> Result<Option<Vec<u8>>> {
    let mut merged = None;
    for object in objects {
        let Some(section) = object.sections.iter().find(|section| section.name == b"__objc_imageinfo") else {
            continue;
        };
        let [0, 0, 0, 0, a, b, c, d] = *section.bytes else {
            let problem = problem!("its __objc_imageinfo is of no known version", "rebuild it");
            return Err(Error::input(object.file, problem));
        };
        let (new, old) = (u32::from_le_bytes([a, b, c, d]), merged.unwrap_or(CLASS_PROPERTIES));
        if old & SWIFT_ABI != 0 && new & SWIFT_ABI != 0 && (old ^ new) & SWIFT_ABI != 0 {
            let problem = problem!("it is for another Swift ABI than the objects before it", "rebuild it");
            return Err(Error::input(object.file, problem));
        }
        merged = Some(old & new & CLASS_PROPERTIES | (old & !0xff).max(new & !0xff));
    }
    Ok(merged.map(|flags| (u64::from(flags) << 32).to_le_bytes().into()))
}

/// The key by which equal constant `CFString`s are folded: the class, the flags, the length and the characters.
pub fn cfstring(program: &Program<'_>, object: &Object<'_>, atom: &Atom) -> Option<Vec<u8>> {
    const UTF16: u8 = 0xd0;
    let [class @ Relocation { offset: 0, addend: 0, .. }, text @ Relocation { offset: 16, .. }] =
        object.relocations(atom)
    else {
        return None;
    };
    let ([_, flags, _, length], []) = object.bytes(atom).as_chunks::<8>() else { return None };
    let Place::Atom(home, offset) = program.resolve(object, text.referent).1.place else { return None };
    let (owner, home) = program.object_and_atom(home);
    let start = usize::try_from(text.addend.checked_add(offset.into())?).ok()?;
    let size = usize::try_from(u64::from_le_bytes(*length)).ok()?.checked_mul(if flags[0] == UTF16 { 2 } else { 1 })?;
    let characters = owner.bytes(home).get(start..)?.get(..size)?;
    Some([&object.id_of(class.referent.index()).0.to_le_bytes(), &flags[..], length, characters].concat())
}

/// Defines each `_objc_msgSend$SELECTOR` that compilers call, as a stub that loads the selector and jumps to `SEND`.
pub fn selector_stubs<'a>(
    job: &Job<'a>,
    own: &mut Object<'a>,
    names: &Names<'a>,
    globals: &mut [Symbol],
    send: Referent,
) -> Vec<SymbolId> {
    let mut defined = Vec::new();
    for (id, name, symbol) in undefined(names, globals) {
        if let Some([b'$', selector @ ..]) = name.strip_prefix(SEND) {
            *symbol = Symbol::hidden(Place::Atom(stub(own, job.store.keep([selector, &[0]].concat()), send), 0));
            defined.push(id);
        }
    }
    if !defined.is_empty() {
        globals[own.id_of(send.index()).index()].flags |= Flags::USED;
    }
    defined
}

fn stub<'a>(own: &mut Object<'a>, selector: &'a [u8], send: Referent) -> AtomId {
    // mov rsi, [selector]; jmp
    const X86_64: &[u8] = &[0x48, 0x8b, 0x35, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0];
    // adrp x1; ldr x1, [x1]; b
    const ARM64: &[u8] = &[0x01, 0, 0, 0x90, 0x21, 0, 0x40, 0xf9, 0, 0, 0, 0x14];
    let row = Relocation::new;
    let name = Section::new(b"__TEXT", b"__objc_methname", macho::S_CSTRING_LITERALS.into(), Align::BYTE, selector);
    let name = own.add_section(Section { class: Class::Strings, ..name }, &[]);
    let pointer = Section::new(b"__DATA", b"__objc_selrefs", macho::S_LITERAL_POINTERS.into(), Align::of(8), &[0; 8]);
    let pointer = own.add_section(pointer, &[row(0, Kind::Pointer, own.atom_referent(name.index), 0)]);
    let selref = own.atom_referent(pointer.index);
    let (code, rows): (_, &[_]) = match own.cpu {
        Cpu::X86_64 => (X86_64, &[row(3, Kind::Relative32, selref, -4), row(8, Kind::Call, send, -4)]),
        Cpu::Arm64 => (
            ARM64,
            &[row(0, Kind::Page, selref, 0), row(4, Kind::PageOffset, selref, 0), row(8, Kind::Branch, send, 0)],
        ),
    };
    own.add_section(Section::code(b"__objc_stubs", code), rows)
}
