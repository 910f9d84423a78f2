//! Thread-local accesses in code that moves to another format.
//!
//! A compiler schedules other work into most sequences, so they cannot be replaced. But those that `-fPIC` gives on
//! ELF are calls, as Mach-O's are, and only what they call has to change. The rest are refused.

use foldhash::HashMap;

use crate::inspection::lift::faults::refused;
use crate::inspection::lift::input::{Form, Home, Input, Relocation, Role, Section, Symbol};
use crate::model::error::Result;
use crate::model::limits::MAX_IMAGE_SIZE;
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::frame::Frame;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Register;
use crate::model::object::reloc::{Refers, Reloc};
use crate::model::object::symbol::{Binding, SectionKind, TlsModel};
use crate::model::target::{Arch, Format};

/// `data16 lea rdi, [rip + ...]`, which starts the general-dynamic sequence. Local-dynamic's has no prefix.
const LEA_RDI: [u8; 4] = [0x66, 0x48, 0x8d, 0x3d];
/// Eleven bytes of no-ops and a `call`, whose operand lies where that of the sequence's own call does.
const PADDED_CALL: [u8; 12] = [0x0f, 0x1f, 0x44, 0, 0, 0x66, 0x0f, 0x1f, 0x44, 0, 0, 0xe8];
const NOP: u8 = 0x90;
/// `mrs x0, tpidr_el0` and `mov x0, 0`. The low five bits are the register.
const READ_THREAD_POINTER: u32 = 0xd53b_d040;
const SET_ZERO: u32 = 0xd280_0000;

pub fn move_accesses(input: &mut Input<'_>) -> Result<()> {
    let block = if (input.format, input.arch) == (Format::Elf, Arch::X86_64) { gather(input)? } else { None };
    let Input { sections, symbols, arch, to, .. } = input;
    let (mut made, mut has_elf_descriptors) = (HashMap::default(), false);
    for section in sections.iter_mut().filter(|section| section.is_content()) {
        let mut rest = std::mem::take(&mut section.relocations).into_iter().peekable();
        while let Some(mut each) = rest.next() {
            let (variable, at) = (each.symbol, each.offset as usize);
            let is_threaded = |kind: Reloc| matches!(kind.refers(), Refers::ThreadLocal | Refers::ThreadLocalGot);
            let old = match each.form {
                Form::Plain(kind) if is_threaded(kind) => kind,
                _ => {
                    section.relocations.push(each);
                    continue;
                }
            };
            let (kind, home) = match (old, *arch) {
                (Reloc::TlsDescriptorCall, Arch::Aarch64) => continue,
                (Reloc::TlsBlockOffset, Arch::X86_64)
                    if let Home::At { section: home, offset } = symbols[variable].home
                        && block.is_some_and(|block| symbols[block].section() == Some(home))
                        && let Some(field) = section.bytes.to_mut().get_mut(at..at + 4) =>
                {
                    field.copy_from_slice(&(offset.wrapping_add_signed(each.addend) as u32).to_le_bytes());
                    continue;
                }
                (Reloc::TlsGeneralDynamic | Reloc::TlsLocalDynamic, Arch::X86_64)
                    if let Some(wanted) = if old == Reloc::TlsLocalDynamic { block } else { Some(variable) }
                        && let Some(call) = rest.next_if(|call| reduce_to_call(section, old, at, call)) =>
                {
                    (each.offset, each.symbol) = (call.offset, wanted);
                    (Reloc::Call, Home::Accessor(wanted))
                }
                _ if let Some(kind) = descriptor_kind(old, *arch).filter(|_| each.addend == 0) => {
                    has_elf_descriptors |= old == Reloc::TlsDescriptor;
                    (kind, Home::Descriptor(variable))
                }
                _ => {
                    let (name, place) = (&symbols[variable].name, section.name);
                    return Err(refused(format_args!(
                        "{to} has no form for the access to the thread-local {name} at {place}+{at:#x} ({old})"
                    )));
                }
            };
            each.symbol = *made.entry((each.symbol, kind == Reloc::Call)).or_insert_with(|| {
                let suffix = if kind == Reloc::Call { "address" } else { "descriptor" };
                symbols.push(Symbol::label(format!("{}.{suffix}", symbols[each.symbol].name), home));
                symbols.len() - 1
            });
            section.relocations.push(Relocation { form: Form::Plain(kind), ..each });
        }
    }
    if has_elf_descriptors {
        sections.iter_mut().filter(|section| section.kind == SectionKind::Code).for_each(zero_thread_pointer);
    }
    Ok(())
}

/// The kind that reaches a stand-in for a descriptor, where this one reaches the descriptor.
fn descriptor_kind(kind: Reloc, arch: Arch) -> Option<Reloc> {
    Some(match (kind, arch) {
        (Reloc::TlsVariable, Arch::X86_64) => Reloc::GotLoad,
        (Reloc::TlsVariable, _) => Reloc::GotPage,
        (Reloc::TlsVariableLoad, _) => Reloc::GotOffsetLoad,
        (Reloc::TlsDescriptor, Arch::Aarch64) => Reloc::Page,
        (Reloc::TlsDescriptorLoad, Arch::Aarch64) => Reloc::PageOffsetMemory,
        (Reloc::TlsDescriptorAdd, Arch::Aarch64) => Reloc::PageOffsetAdd,
        _ => return None,
    })
}

/// Leaves only a direct call of the x86-64 sequence whose first field is at `at`, if `call` is its second.
fn reduce_to_call(section: &mut Section<'_>, kind: Reloc, at: usize, call: &Relocation) -> bool {
    let is_general = kind == Reloc::TlsGeneralDynamic;
    let (lea, gaps) = if is_general { (&LEA_RDI[..], 8..=8) } else { (&LEA_RDI[1..], 5..=6) };
    let (start, end) = (at.wrapping_sub(lea.len()), call.offset as usize);
    let is_whole = section.bytes.get(start..end + 4).is_some_and(|code| code.starts_with(lea));
    if !is_whole || !gaps.contains(&end.wrapping_sub(at)) {
        return false;
    }
    let code = &mut section.bytes.to_mut()[start..end];
    if is_general {
        code.copy_from_slice(&PADDED_CALL);
    } else {
        code.fill(NOP);
        code[end - start - 7..].copy_from_slice(&PADDED_CALL[5..]);
    }
    true
}

/// Local-dynamic code adds each variable's offset to the address of one block. So this joins the sections of those
/// variables, which makes the offsets constants, and returns a symbol for the block.
fn gather(input: &mut Input<'_>) -> Result<Option<usize>> {
    let relocations = input.sections.iter().filter(|section| section.is_content()).flat_map(|it| &it.relocations);
    let used = relocations.filter(|each| each.form == Form::Plain(Reloc::TlsBlockOffset));
    let own = used.map(|each| &input.symbols[each.symbol]).filter(|symbol| symbol.binding != Binding::Weak);
    let is_free = |&index: &usize| {
        let section = &input.sections[index];
        section.kind.is_thread_local() && section.is_content() && section.group.is_none()
    };
    let parts: Vec<_> = own.filter_map(Symbol::section).filter(is_free).collect();
    if parts.is_empty() {
        return Ok(None);
    }
    let mut block = Section::new(".tdata", Role::Stated, SectionKind::ThreadZeroed, &[]);
    let mut starts = HashMap::default();
    for index in parts {
        let part = &mut input.sections[index];
        if part.role == Role::Dropped {
            continue;
        }
        let start = block.size.next_multiple_of(part.align);
        (block.size, block.align) = (start + part.size, block.align.max(part.align));
        if block.size > MAX_IMAGE_SIZE.min(i32::MAX as u64) {
            return Err(refused("its thread-locals are too large to reach from one address"));
        } else if !part.kind.is_zeroed() {
            block.kind = SectionKind::ThreadData;
            block.bytes.to_mut().resize(start as usize, 0);
            block.bytes.to_mut().extend_from_slice(&part.bytes);
        }
        let moved = |each: Relocation| Relocation { offset: each.offset.saturating_add(start as u32), ..each };
        block.relocations.extend(part.relocations.drain(..).map(moved));
        part.role = Role::Dropped;
        starts.insert(index, start);
    }
    if !block.kind.is_zeroed() {
        block.bytes.to_mut().resize(block.size as usize, 0);
    }
    let joined = input.sections.len();
    input.sections.push(block);
    for symbol in &mut input.symbols {
        if let Home::At { section, offset } = symbol.home
            && let Some(start) = starts.get(&section)
        {
            symbol.home = Home::At { section: joined, offset: start + offset };
        }
    }
    Ok(Some(input.add_symbol(Symbol::label("thread_locals", Home::At { section: joined, offset: 0 }))))
}

/// AArch64 code adds ELF's thread pointer to what a descriptor's function returns. A stand-in returns the whole address.
fn zero_thread_pointer(section: &mut Section<'_>) {
    for bytes in section.bytes.to_mut().as_chunks_mut().0 {
        let word = u32::from_le_bytes(*bytes);
        if word & !31 == READ_THREAD_POINTER {
            *bytes = (SET_ZERO | word & 31).to_le_bytes();
        }
    }
}

/// Defines what the sequences of the format `from` expect of a descriptor: a pointer to a function that returns the
/// variable's address, and changes no register that the loader's would keep.
pub fn descriptor(
    object: &mut Object,
    from: Format,
    [name, function]: [String; 2],
    variable: SymbolId,
) -> Result<SymbolId> {
    let access = object.tls_access(variable, TlsModel::InitialExec)?;
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let (before, after, frame) = match (object.arch(), from) {
        // mov rdi, r11; ...; mov r11, rdi; ret
        (Arch::X86_64, _) => (vec![0x4c, 0x89, 0xdf], vec![0x49, 0x89, 0xfb, 0xc3], Frame::new()),
        // mov x17, x1; ...; mov x1, x17; ret
        (_, Format::Macho) => (words(&[0xaa01_03f1]), words(&[0xaa11_03e1, 0xd65f_03c0]), Frame::new()),
        // stp x29, x30, [sp, -16]!; mov x29, sp; stp x16, x17, [sp, -16]!; ...; the two pairs popped; ret
        _ => (
            words(&[0xa9bf_7bfd, 0x9100_03fd, 0xa9bf_47f0]),
            words(&[0xa8c1_47f0, 0xa8c1_7bfd, 0xd65f_03c0]),
            Frame::new().save(4, [Register::X29, Register::X30], -16, 16).set_frame(8, Register::X29, 0),
        ),
    };
    let code = Definition::function(function, [&before, access.bytes(), &after].concat());
    let function = object.define(code.splice(before.len() as u32, &access).frame(frame).binding(Binding::Local))?;
    let pointer = Definition::read_only(name, [0; 8]).align(8).relocation(0, Reloc::Abs64, function, 0);
    object.define(pointer.binding(Binding::Local))
}
