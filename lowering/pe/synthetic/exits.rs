//! Runs the destructors of a program that has no C runtime, on each way out of it.
//!
//! A TLS callback alone will not do. At exit, Windows calls a program's callbacks only after its DLLs have shut down,
//! and Wine never calls them. So the destructors also run when the entry point returns, and before the program's own
//! calls that end the process.

use super::builder::{Builder, SyntheticSection};
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::link::ids::AtomId;
use crate::lowering::pe::machine::{BRANCH, Framed, LOAD, LOW, PAGE, REL32, Stub, instructions, record_frame};
use crate::lowering::pe::read::sections::{CODE, CONSTANT, DATA};
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::Result;
use crate::model::object::frame::Frame;
use crate::model::target::Arch;

/// The function that registers an exit handler, as msvcrt.dll and the UCRT name it.
const ATEXITS: [&str; 2] = ["atexit", "_crt_atexit"];

struct Code {
    /// Calls the destructors that have not run, and then jumps to the function in the scratch register, with the exit
    /// status as its argument. Its operand is the cursor, a variable that points to the next destructor in the list.
    finish: Framed,
    /// The new entry point: calls the program's own, and passes the status to `finish`, which returns it through
    /// `identity`. Its operands are the program's entry point, `identity` and `finish`.
    start: Framed,
    /// Returns its argument. `finish` jumps here when it is to return to its caller.
    identity: Stub,
}

#[rustfmt::skip]
const X86_64: Code = Code {
    finish: (
        Stub {
            code: &[
                // push rax; push rcx; sub rsp, 40
                0x50, 0x51, 0x48, 0x83, 0xec, 0x28,
                // 1: mov rax, [cursor]; mov rdx, [rax]; test rdx, rdx; jz 2f
                0x48, 0x8b, 0x05, 0, 0, 0, 0, 0x48, 0x8b, 0x10, 0x48, 0x85, 0xd2, 0x74, 0x0f,
                // add rax, 8; mov [cursor], rax; call rdx; jmp 1b
                0x48, 0x83, 0xc0, 0x08, 0x48, 0x89, 0x05, 0, 0, 0, 0, 0xff, 0xd2, 0xeb, 0xe2,
                // 2: undo the prologue; jmp rax
                0x48, 0x83, 0xc4, 0x28, 0x59, 0x58, 0x48, 0xff, 0xe0,
            ],
            fields: &[(9, REL32, 0), (28, REL32, 0)],
        },
        || Frame::new().grow(1, 8).grow(2, 8).grow(6, 40),
    ),
    start: (
        Stub {
            code: &[
                // sub rsp, 40; call entry; mov ecx, eax
                0x48, 0x83, 0xec, 0x28, 0xe8, 0, 0, 0, 0, 0x89, 0xc1,
                // lea rax, identity; add rsp, 40; jmp finish
                0x48, 0x8d, 0x05, 0, 0, 0, 0, 0x48, 0x83, 0xc4, 0x28, 0xe9, 0, 0, 0, 0,
            ],
            fields: &[(5, REL32, 0), (14, REL32, 1), (23, REL32, 2)],
        },
        || Frame::new().grow(4, 40),
    ),
    // mov eax, ecx; ret
    identity: Stub { code: &[0x89, 0xc8, 0xc3], fields: &[] },
};

#[rustfmt::skip]
const AARCH64: Code = Code {
    finish: (
        Stub {
            code: instructions![
                // stp x29, x30, [sp, -32]!; mov x29, sp; stp x0, x17, [sp, 16]
                0xa9be_7bfd, 0x9100_03fd, 0xa901_47e0,
                // 1: adrp x16, cursor; ldr x9, [x16, cursor]; ldr x10, [x9], 8; cbz x10, 2f
                0x9000_0010, 0xf940_0209, 0xf840_852a, 0xb400_008a,
                // str x9, [x16, cursor]; blr x10; b 1b
                0xf900_0209, 0xd63f_0140, 0x17ff_fffa,
                // 2: undo the prologue; br x17
                0xa941_47e0, 0xa8c2_7bfd, 0xd61f_0220,
            ],
            fields: &[(12, PAGE, 0), (16, LOAD, 0), (28, LOAD, 0)],
        },
        || record_frame(32, 44),
    ),
    start: (
        Stub {
            code: instructions![
                // stp x29, x30, [sp, -16]!; mov x29, sp; bl entry
                0xa9bf_7bfd, 0x9100_03fd, 0x9400_0000,
                // adrp x17, identity; add x17, x17, identity; undo the prologue; b finish
                0x9000_0011, 0x9100_0231, 0xa8c1_7bfd, 0x1400_0000,
            ],
            fields: &[(8, BRANCH, 0), (12, PAGE, 1), (16, LOW, 1), (24, BRANCH, 2)],
        },
        || record_frame(16, 20),
    ),
    // ret
    identity: Stub { code: instructions![0xd65f_03c0], fields: &[] },
};

/// The synthetic functions through which the destructors run.
pub struct Exits {
    /// The entry point that replaces the program's own.
    pub entry: Symbol,
    /// Runs the destructors that have not run.
    pub finish: Symbol,
    /// Registers `finish` with the C library, if the program uses `atexit`: its exit handlers have to run before the
    /// destructors.
    pub register: Option<Symbol>,
}

pub fn make(builder: &mut Builder<'_, '_>, entry: Symbol, destructors: impl Iterator<Item = Symbol>) -> Result<Exits> {
    let (program, jump_with) = (builder.program, &builder.program.machine.jump_with);
    let Code { finish, start, identity } = if program.machine.arch == Arch::X86_64 { &X86_64 } else { &AARCH64 };
    let (mut list, mut data) = (builder.start(b".rdata", CONSTANT, 8), builder.start(b".data", DATA, 8));
    let cursor = data.here();
    data.address(list.here());
    destructors.for_each(|function| _ = list.address(function));
    list.put([0; 8]);

    let (mut code, mut pointers) = (builder.start(b".text", CODE, 16), builder.start(b".rdata", CONSTANT, 8));
    let finish = builder.framed(&mut code, finish, &[cursor])?;
    let identity = code.stub(identity, &[]);
    let entry = builder.framed(&mut code, start, &[entry, identity, finish])?;
    let finish_alone = code.stub(jump_with, &[identity, finish]);
    let atexit = ATEXITS.iter().find_map(|name| imported(program, &mut code, name));
    let register = atexit.map(|atexit| code.stub(&program.machine.call_with, &[finish_alone, atexit]));
    for name in ["ExitProcess"].into_iter().chain(atexit.is_none().then_some("exit")) {
        let Some(function) = imported(program, &mut code, name) else { continue };
        let wrapper = code.stub(jump_with, &[function, finish]);
        builder.define(name, wrapper);
        builder.define([IMP_PREFIX, name.as_bytes()].concat(), pointers.here());
        pointers.address(wrapper);
    }
    builder.finish([list, data, code, pointers]);
    Ok(Exits { entry, finish: finish_alone, register })
}

/// Code that jumps to the imported function with this name, or `None` if the program does not import it.
fn imported(program: &Program<'_>, code: &mut SyntheticSection, name: &str) -> Option<Symbol> {
    let is_linkers = |atom: AtomId| atom.object.index() == program.inputs().len();
    let is_import = |atom| program.atom(atom).is_live() && (program.object(atom).is_import || is_linkers(atom));
    let find = |name: &[u8]| Some(program.find(name)).filter(|symbol| symbol.atom().is_some_and(is_import));
    let iat_entry = find(&[IMP_PREFIX, name.as_bytes()].concat());
    iat_entry.map(|entry| code.stub(&program.machine.import_thunk, &[entry])).or_else(|| find(name.as_bytes()))
}
