//! Delay-loaded imports: those of a DLL that is loaded only when one of its functions is first called.
//!
//! The loader takes no part in this. It is lazy binding, as in ELF's PLT, but done by code in the image: the stubs that
//! are made here, and `__delayLoadHelper2`, which the C runtime supplies.
//!
//! The tables mirror the ordinary ones in `imports.rs`, in `.didat` for `.idata`. An entry of the delay-load directory
//! table has eight 32-bit words (`ImgDelayDescr` in delayimp.h): 1, to say that the others are RVAs; the DLL's name; a
//! variable for its handle; its address table; its lookup table; a bound table, which is never made; an unload table;
//! and a time stamp. The address table is writable, and holds whole addresses from the start. A first call goes so:
//!
//! 1. The caller jumps through the IAT entry, which holds the address of the import's own stub.
//! 2. That puts the entry's address in a scratch register, and jumps to its DLL's loader stub.
//! 3. The loader stub saves the argument registers, and calls the helper with the directory entry and the IAT entry.
//! 4. The helper loads the DLL, finds the function by the lookup at the same index, and stores it in the IAT entry.
//! 5. The loader stub restores the arguments, and jumps to the function. Later calls go straight there.
//!
//! The helper raises an exception if the DLL or the export is missing, so the loader stub needs unwind data. To read a
//! variable runs no stub, so a DLL from which data is imported cannot be delay-loaded.

use hashbrown::HashSet;
use object::pe;
use object::read::coff::ImportType;

use super::builder::Builder;
use super::imports::{Dlls, ImportTables};
use crate::lowering::link::job::Job;
use crate::lowering::link::report::{Finding, undefined};
use crate::lowering::pe::machine::{BRANCH, Framed, LOW, PAGE, REL32, Stub, instructions, record_frame};
use crate::lowering::pe::read::sections::{CODE, CONSTANT, DATA, ZEROED};
use crate::lowering::pe::symbols::linker_defined::DELAY_HELPER;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{DiagnosticKind, Error, Result};
use crate::model::names::text;
use crate::model::object::frame::Frame;
use crate::model::target::Arch;

pub const DIRECTORY_TABLE: &[u8] = b".didat$2";

/// The loader stub. Its operands are the DLL's directory entry and `__delayLoadHelper2`.
#[rustfmt::skip]
const X86_64: Framed = (
    Stub {
        code: &[
            // push rcx, rdx, r8, r9; sub rsp, 0x68; store xmm0 to xmm3
            0x51, 0x52, 0x41, 0x50, 0x41, 0x51, 0x48, 0x83, 0xec, 0x68,
            0x0f, 0x29, 0x44, 0x24, 0x20, 0x0f, 0x29, 0x4c, 0x24, 0x30,
            0x0f, 0x29, 0x54, 0x24, 0x40, 0x0f, 0x29, 0x5c, 0x24, 0x50,
            // mov rdx, rax; lea rcx, descriptor; call helper
            0x48, 0x8b, 0xd0, 0x48, 0x8d, 0x0d, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0,
            // restore the registers and the stack; jmp rax
            0x0f, 0x28, 0x44, 0x24, 0x20, 0x0f, 0x28, 0x4c, 0x24, 0x30,
            0x0f, 0x28, 0x54, 0x24, 0x40, 0x0f, 0x28, 0x5c, 0x24, 0x50,
            0x48, 0x83, 0xc4, 0x68, 0x41, 0x59, 0x41, 0x58, 0x5a, 0x59, 0x48, 0xff, 0xe0,
        ],
        fields: &[(36, REL32, 0), (41, REL32, 1)],
    },
    || Frame::new().grow(1, 8).grow(2, 8).grow(4, 8).grow(6, 8).grow(10, 0x68),
);

#[rustfmt::skip]
const AARCH64: Framed = (
    Stub {
        code: instructions![
            // stp x29, x30, [sp, -224]!; mov x29, sp; store x0 to x8, and q0 to q7
            0xa9b2_7bfd, 0x9100_03fd, 0xa901_07e0, 0xa902_0fe2, 0xa903_17e4, 0xa904_1fe6, 0xf900_2be8,
            0xad03_07e0, 0xad04_0fe2, 0xad05_17e4, 0xad06_1fe6,
            // mov x1, x17; adrp x0, descriptor; add x0, x0, descriptor; bl helper; mov x16, x0
            0xaa11_03e1, 0x9000_0000, 0x9100_0000, 0x9400_0000, 0xaa00_03f0,
            // restore the registers and the stack; br x16
            0xad46_1fe6, 0xad45_17e4, 0xad44_0fe2, 0xad43_07e0,
            0xf940_2be8, 0xa944_1fe6, 0xa943_17e4, 0xa942_0fe2, 0xa941_07e0, 0xa8ce_7bfd, 0xd61f_0200,
        ],
        fields: &[(48, PAGE, 0), (52, LOW, 0), (56, BRANCH, 1)],
    },
    || record_frame(224, 100),
);

/// Removes the DLLs that are to be delay-loaded from `dlls`, and returns them.
pub fn choose(job: &mut Job<'_>, program: &Program<'_>, dlls: &mut Dlls) -> Dlls {
    let (names, key) = (&program.options.delay_loaded, |name: &String| name.as_bytes().to_ascii_lowercase());
    for name in names.iter().filter(|name| !dlls.contains_key(&key(name))) {
        let problem = format!("{name} is not delay-loaded: nothing is imported from it through a short import library");
        job.warn(DiagnosticKind::NoEffect, problem);
    }
    let named: HashSet<_> = names.iter().map(key).collect();
    dlls.extract_if(.., |dll, _| named.contains(dll)).collect()
}

/// Makes the tables for these DLLs' imports, and notes where each one's IAT entry is.
pub fn make(builder: &mut Builder<'_, '_>, dlls: &Dlls, iat_entries: &mut [Symbol]) -> Result<()> {
    if dlls.is_empty() {
        return Ok(());
    }
    let (program, helper) = (builder.program, helper(builder.program)?);
    let loader = if program.machine.arch == Arch::X86_64 { &X86_64 } else { &AARCH64 };
    let mut tables = ImportTables::new(builder, [DIRECTORY_TABLE, b".didat$4", b".didat$5", b".didat$6"], DATA);
    let mut code = builder.start(b".text", CODE, 16);
    // The unload table: a copy of the initial address table, which the runtime restores when it unloads a DLL.
    let mut unload = program.options.delay_unload.then(|| builder.start(b".didat$7", CONSTANT, 8));
    for imports in dlls.values() {
        let dll = program.imports[imports[0] as usize].dll;
        let loader = builder.framed(&mut code, loader, &[tables.directory.here(), helper])?;
        let (handle, name) = (Symbol::start(builder.reserve(b".bss", ZEROED, 8, 8)?), tables.name(&[], dll));
        tables.directory.word(1).rva(name).rva(handle).rva(tables.addresses.here()).rva(tables.lookups.here());
        match &unload {
            Some(unload) => tables.directory.word(0).rva(unload.here()).word(0),
            None => tables.directory.put([0; 12]),
        };
        for &index in imports {
            let (import, entry) = (&program.imports[index as usize], tables.addresses.here());
            if import.kind != ImportType::Code {
                let dll = text(import.dll);
                return Err(Error::usage(format!("{dll} cannot be delay-loaded, since data is imported from it")));
            }
            _ = tables.look_up(import);
            let stub = code.stub(&program.machine.jump_with, &[entry, loader]);
            unload.iter_mut().chain([&mut tables.addresses]).for_each(|table| _ = table.address(stub));
            iat_entries[index as usize] = entry;
        }
        tables.end_dll();
        unload.iter_mut().for_each(|unload| _ = unload.put([0; 8]));
    }
    tables.directory.put([0; size_of::<pe::ImageDelayloadDescriptor>()]);
    builder.finish(unload.into_iter().chain([code]));
    tables.finish(builder);
    Ok(())
}

fn helper(program: &Program<'_>) -> Result<Symbol> {
    let advice = Some("it is in delayimp.lib, and in MinGW's libdelayimp.a".into());
    let missing = [Finding { name: DELAY_HELPER.as_bytes(), places: vec!["the delay-loaded imports"], advice }];
    let helper = program.find(DELAY_HELPER);
    helper.atom().map(|_| helper).ok_or_else(|| undefined(program.plan.wording, &missing, |it| it.to_string()))
}
