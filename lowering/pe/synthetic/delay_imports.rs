//! Imports from DLLs that are loaded on first use.
//!
//! Each slot starts as the address of a stub, which hands the slot to its DLL's loader. That saves the arguments, has
//! the runtime's helper fill the slot, and jumps to what the helper found.

use hashbrown::HashSet;
use object::pe::{
    self, IMAGE_REL_AMD64_REL32 as REL32, IMAGE_REL_ARM64_BRANCH26 as BRANCH, IMAGE_REL_ARM64_PAGEBASE_REL21 as PAGE,
    IMAGE_REL_ARM64_PAGEOFFSET_12A as LOW,
};
use object::read::coff::ImportType;

use super::imports::Tables;
use crate::lowering::link::job::Job;
use crate::lowering::link::report::{Finding, undefined};
use crate::lowering::pe::machine::{Stub, instructions};
use crate::lowering::pe::read::sections::{CODE, CONSTANT, DATA, ZEROED};
use crate::lowering::pe::symbols::linker_defined::DELAY_HELPER;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{DiagnosticKind, Error, Result};
use crate::model::names::text;
use crate::model::object::frame::Frame;
use crate::model::object::register::Register;
use crate::model::target::Arch;

pub const DESCRIPTORS: &[u8] = b".didat$2";

struct Code {
    /// Takes the slot and the loader.
    stub: Stub,
    /// Takes the descriptor and the helper.
    loader: Stub,
    /// The loader's. The helper raises an exception if the DLL or the export is missing.
    frame: fn() -> Frame,
}

#[rustfmt::skip]
const X86_64: Code = Code {
    // lea rax, slot; jmp loader
    stub: Stub { code: &[0x48, 0x8d, 0x05, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0], fields: &[(3, REL32, 0), (8, REL32, 1)] },
    loader: Stub {
        code: &[
            // push rcx, rdx, r8, r9; sub rsp, 0x68; store xmm0 to xmm3
            0x51, 0x52, 0x41, 0x50, 0x41, 0x51, 0x48, 0x83, 0xec, 0x68,
            0x0f, 0x29, 0x44, 0x24, 0x20, 0x0f, 0x29, 0x4c, 0x24, 0x30,
            0x0f, 0x29, 0x54, 0x24, 0x40, 0x0f, 0x29, 0x5c, 0x24, 0x50,
            // mov rdx, rax; lea rcx, descriptor; call helper
            0x48, 0x8b, 0xd0, 0x48, 0x8d, 0x0d, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0,
            // undo the first; jmp rax
            0x0f, 0x28, 0x44, 0x24, 0x20, 0x0f, 0x28, 0x4c, 0x24, 0x30,
            0x0f, 0x28, 0x54, 0x24, 0x40, 0x0f, 0x28, 0x5c, 0x24, 0x50,
            0x48, 0x83, 0xc4, 0x68, 0x41, 0x59, 0x41, 0x58, 0x5a, 0x59, 0x48, 0xff, 0xe0,
        ],
        fields: &[(36, REL32, 0), (41, REL32, 1)],
    },
    frame: || Frame::new().grow(1, 8).grow(2, 8).grow(4, 8).grow(6, 8).grow(10, 0x68),
};

#[rustfmt::skip]
const AARCH64: Code = Code {
    // adrp x17, slot; add x17, x17, slot; b loader
    stub: Stub { code: instructions![0x9000_0011, 0x9100_0231, 0x1400_0000], fields: &[(0, PAGE, 0), (4, LOW, 0), (8, BRANCH, 1)] },
    loader: Stub {
        code: instructions![
            // stp x29, x30, [sp, -224]!; mov x29, sp; store x0 to x8, and q0 to q7
            0xa9b2_7bfd, 0x9100_03fd, 0xa901_07e0, 0xa902_0fe2, 0xa903_17e4, 0xa904_1fe6, 0xf900_2be8,
            0xad03_07e0, 0xad04_0fe2, 0xad05_17e4, 0xad06_1fe6,
            // mov x1, x17; adrp x0, descriptor; add x0, x0, descriptor; bl helper; mov x16, x0
            0xaa11_03e1, 0x9000_0000, 0x9100_0000, 0x9400_0000, 0xaa00_03f0,
            // undo the first; br x16
            0xad46_1fe6, 0xad45_17e4, 0xad44_0fe2, 0xad43_07e0,
            0xf940_2be8, 0xa944_1fe6, 0xa943_17e4, 0xa942_0fe2, 0xa941_07e0, 0xa8ce_7bfd, 0xd61f_0200,
        ],
        fields: &[(48, PAGE, 0), (52, LOW, 0), (56, BRANCH, 1)],
    },
    frame: || {
        let record = [Register::X29, Register::X30];
        Frame::new().save(4, record, -224, 224).set_frame(8, Register::X29, 0).epilogue(100..108).restore(104, record, 224)
    },
};

/// Makes the tables for these DLLs' imports, and notes where each one's slot is.
pub fn bind(job: &mut Job<'_>, program: &mut Program<'_>, dlls: &[Vec<u32>], slots: &mut [Symbol]) -> Result<()> {
    let used: HashSet<_> =
        dlls.iter().map(|imports| program.imports[imports[0] as usize].dll.to_ascii_lowercase()).collect();
    for name in &program.options.delay_loaded {
        if !used.contains(&name.as_bytes().to_ascii_lowercase()) {
            job.warn(
                DiagnosticKind::NoEffect,
                format!("{name} is not delay-loaded: nothing is imported from it through a short import library"),
            );
        }
    }
    if dlls.is_empty() {
        return Ok(());
    }
    let (arch, helper) = (program.machine.arch, helper(program)?);
    let Code { stub, loader, frame } = if arch == Arch::X86_64 { &X86_64 } else { &AARCH64 };

    let mut tables = Tables::new(program, [DESCRIPTORS, b".didat$4", b".didat$5", b".didat$6"], DATA);
    let mut code = program.draft(b".text", CODE, 16);
    // A copy of the slots as they start, from which the runtime restores them when it unloads a DLL.
    let mut unload = program.options.delay_unload.then(|| program.draft(b".didat$7", CONSTANT, 8));
    for imports in dlls {
        let start = program.framed(&mut code, loader, &frame(), &[tables.descriptors.here(), helper])?;
        let handle = Symbol::start(program.reserve(b".bss", ZEROED, 8, 8)?);
        let name = tables.dll_name(&program.imports[imports[0] as usize]);
        let Tables { descriptors, lookups, slots: addresses, .. } = &mut tables;
        // The first word says that the others count from the image's base.
        descriptors.word(1).relative(name).relative(handle).relative(addresses.here()).relative(lookups.here());
        match &unload {
            Some(unload) => descriptors.word(0).relative(unload.here()).word(0),
            None => descriptors.put([0; 12]),
        };
        for &index in imports {
            let (import, slot) = (&program.imports[index as usize], tables.slots.here());
            if import.kind != ImportType::Code {
                let dll = text(import.dll);
                return Err(Error::usage(format!("{dll} cannot be delay-loaded, since data is imported from it")));
            }
            _ = tables.look_up(import);
            let stub = code.stub(stub, &[slot, start]);
            unload.iter_mut().chain([&mut tables.slots]).for_each(|table| _ = table.address(stub));
            slots[index as usize] = slot;
        }
        tables.end_dll();
        unload.iter_mut().for_each(|unload| _ = unload.put([0; 8]));
    }
    tables.descriptors.put([0; size_of::<pe::ImageDelayloadDescriptor>()]);
    unload.into_iter().chain([code]).try_for_each(|draft| program.finish(draft).map(drop))?;
    tables.finish(program)
}

fn helper(program: &Program<'_>) -> Result<Symbol> {
    let advice = Some("it is in delayimp.lib, and in MinGW's libdelayimp.a".into());
    let missing = [Finding { name: DELAY_HELPER.as_bytes(), places: vec!["the delay-loaded imports"], advice }];
    Some(program.find(DELAY_HELPER))
        .filter(|it| it.atom().is_some())
        .ok_or_else(|| undefined(program.plan.wording, &missing, |it| it.to_string()))
}
