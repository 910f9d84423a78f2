//! Thread-local accesses in code that moves to another format.
//!
//! A compiler schedules other work into most sequences, so they cannot be replaced. Two are calls, and only what they
//! call has to change: ELF's general-dynamic one on x86-64, and Mach-O's. The rest are refused.

use foldhash::HashMap;

use crate::inspection::lift::faults::refused;
use crate::inspection::lift::input::{Form, Home, Input, Symbol};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::frame::Frame;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::{Refers, Reloc};
use crate::model::object::symbol::{Binding, TlsModel};
use crate::model::target::Arch;

/// `data16 lea rdi, [rip + ...]`, which starts the general-dynamic sequence.
const LEA_RDI: [u8; 4] = [0x66, 0x48, 0x8d, 0x3d];
/// Eleven bytes of no-ops and a `call`, whose operand lies where that of the sequence's own call does.
const PADDED_CALL: [u8; 12] = [0x0f, 0x1f, 0x44, 0, 0, 0x66, 0x0f, 0x1f, 0x44, 0, 0, 0xe8];

pub fn move_accesses(input: &mut Input<'_>) -> Result<()> {
    let Input { sections, symbols, arch, to, .. } = input;
    let mut made = HashMap::default();
    for section in sections.iter_mut().filter(|section| section.is_content()) {
        let mut rest = std::mem::take(&mut section.relocations).into_iter().peekable();
        while let Some(mut each) = rest.next() {
            let (variable, at) = (each.symbol, each.offset as usize);
            let (kind, home) = match each.form {
                Form::Plain(Reloc::TlsVariable) if *arch == Arch::X86_64 => {
                    (Reloc::GotLoad, Home::Descriptor(variable))
                }
                Form::Plain(Reloc::TlsVariable) => (Reloc::GotPage, Home::Descriptor(variable)),
                Form::Plain(Reloc::TlsVariableLoad) => (Reloc::GotOffsetLoad, Home::Descriptor(variable)),
                Form::Plain(Reloc::TlsGeneralDynamic)
                    if section
                        .bytes
                        .get(at.wrapping_sub(4)..at + 12)
                        .is_some_and(|code| code.starts_with(&LEA_RDI))
                        && let Some(call) = rest.next_if(|next| next.offset as usize == at + 8) =>
                {
                    section.bytes.to_mut()[at - 4..at + 8].copy_from_slice(&PADDED_CALL);
                    each.offset = call.offset;
                    (Reloc::Call, Home::Accessor(variable))
                }
                Form::Plain(kind) if matches!(kind.refers(), Refers::ThreadLocal | Refers::ThreadLocalGot) => {
                    let (name, place) = (&symbols[variable].name, section.name);
                    return Err(refused(format_args!(
                        "{to} has no form for the access to the thread-local {name} at {place}+{at:#x} ({kind})"
                    )));
                }
                _ => {
                    section.relocations.push(each);
                    continue;
                }
            };
            each.symbol = *made.entry((variable, kind == Reloc::Call)).or_insert_with(|| {
                let suffix = if kind == Reloc::Call { "address" } else { "descriptor" };
                symbols.push(Symbol::label(format!("{}.{suffix}", symbols[variable].name), home));
                symbols.len() - 1
            });
            each.form = Form::Plain(kind);
            section.relocations.push(each);
        }
    }
    Ok(())
}

/// Defines what Mach-O's sequence expects: a pointer to a function that returns the variable's address, and changes
/// no register that dyld's would keep.
pub fn descriptor(object: &mut Object, [name, function]: [String; 2], variable: SymbolId) -> Result<SymbolId> {
    let access = object.tls_access(variable, TlsModel::InitialExec)?;
    let (before, after): (&[u8], &[u8]) = match object.arch() {
        // mov rdi, r11; ...; mov r11, rdi; ret
        Arch::X86_64 => (&[0x4c, 0x89, 0xdf], &[0x49, 0x89, 0xfb, 0xc3]),
        // mov x17, x1; ...; mov x1, x17; ret
        _ => (&[0xf1, 0x03, 0x01, 0xaa], &[0xe1, 0x03, 0x11, 0xaa, 0xc0, 0x03, 0x5f, 0xd6]),
    };
    let code = Definition::function(function, [before, access.bytes(), after].concat());
    let function =
        object.define(code.splice(before.len() as u32, &access).frame(Frame::new()).binding(Binding::Local))?;
    object.define(Definition::read_only(name, [0; 8]).relocation(0, Reloc::Abs64, function, 0).binding(Binding::Local))
}
